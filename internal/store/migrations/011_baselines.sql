-- +goose Up

-- The settings as every reading from first_at to last_at found them. The content is JSON, packed with gzip.
CREATE TABLE baselines (
    first_at BIGINT PRIMARY KEY,
    last_at  BIGINT NOT NULL,
    digest   TEXT NOT NULL,
    content  BYTEA NOT NULL
);

-- When the last baseline was taken, and until when a process has the next to itself.
CREATE TABLE baseline_turn (taken_at BIGINT NOT NULL, busy_until BIGINT NOT NULL);
INSERT INTO baseline_turn VALUES (0, 0);
