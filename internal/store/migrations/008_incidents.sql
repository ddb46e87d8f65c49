-- The errors that people and models have met, and what was done about them.

-- +goose Up
CREATE TABLE incidents (
    seq      BIGINT PRIMARY KEY,
    at       BIGINT NOT NULL,
    pattern  TEXT NOT NULL,
    code     TEXT NOT NULL,
    kind     TEXT NOT NULL,
    message  TEXT NOT NULL,
    hint     TEXT NOT NULL,
    source   TEXT NOT NULL,
    run      TEXT NOT NULL,
    operator TEXT NOT NULL,
    recovery TEXT NOT NULL
);
CREATE INDEX incidents_at ON incidents (at);
CREATE INDEX incidents_pattern ON incidents (pattern, seq);

CREATE TABLE remedies (
    pattern  TEXT PRIMARY KEY,
    task     TEXT NOT NULL,
    run      TEXT NOT NULL,
    fixed_at BIGINT NOT NULL
);

CREATE TABLE incident_reports (sent_at BIGINT NOT NULL);
INSERT INTO incident_reports VALUES (0);
