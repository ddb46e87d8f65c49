-- +goose Up
CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    seq        BIGINT NOT NULL UNIQUE,
    hash       TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    role       TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL DEFAULT 0
);

-- The last event that the webhook has dealt with.
CREATE TABLE webhook_cursor (seq BIGINT NOT NULL);
INSERT INTO webhook_cursor VALUES (0);
