# A server, two workers and PostgreSQL. It has never been started: docs/install.md says what it needs.
name: tandem

x-tandem: &tandem
  build:
    context: ..
    dockerfile: packaging/Dockerfile
  # Channel Access and pvAccess search by UDP, which does not cross a container's own network.
  network_mode: host
  user: "${TANDEM_UID:?the id of the workspace's owner}"
  env_file:
    - {path: tandem.env, required: false}
  environment:
    TANDEM_DIR: /workspace
    TANDEM_STORE_URL: postgres://tandem:${POSTGRES_PASSWORD:?choose one of letters and digits}@127.0.0.1:5433/tandem
  volumes:
    - "${TANDEM_WORKSPACE:?the workspace's folder}:/workspace"
  depends_on:
    postgres: {condition: service_healthy}
  init: true
  # Runs that are writing go back before a container ends.
  stop_grace_period: 1h
  restart: unless-stopped

services:
  server:
    <<: *tandem
    command: [serve, --workers, "0"]
  worker:
    <<: *tandem
    command: [worker]
    deploy: {replicas: 2}
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: tandem
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    ports: ["127.0.0.1:5433:5432"]
    volumes: [store:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tandem]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  store:
