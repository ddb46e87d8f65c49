-- +goose Up
CREATE TABLE run_tags (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    tag TEXT NOT NULL,
    PRIMARY KEY (run, tag)
);
CREATE INDEX run_tags_tag ON run_tags (tag);

-- What was learned, as a person approved it. A removed note stays, so that its removal can be undone.
CREATE TABLE notes (
    id          TEXT PRIMARY KEY,
    title       TEXT NOT NULL,
    body        TEXT NOT NULL,
    operator    TEXT NOT NULL,
    by_model    BOOLEAN NOT NULL,
    approved_by TEXT NOT NULL,
    at          BIGINT NOT NULL,
    removed     BOOLEAN NOT NULL,
    changed_by  TEXT NOT NULL -- the run that added, removed or restored it last
);
