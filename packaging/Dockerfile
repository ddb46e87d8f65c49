# Built from an unpacked release, whose top folder holds the binary.
FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3 git xtb && rm -rf /var/lib/apt/lists/*
COPY tandem /usr/local/bin/tandem
ENV HOME=/tmp/home
ENTRYPOINT ["tandem"]
