-- +goose Up

-- An approval that is given once for several runs. Its id is that of the run that asked for it.
CREATE TABLE standings (
    id          TEXT PRIMARY KEY,
    approval    TEXT NOT NULL,
    approved_by TEXT NOT NULL,
    terms       TEXT NOT NULL,
    uses        BIGINT NOT NULL DEFAULT 0,
    tokens      BIGINT NOT NULL DEFAULT 0,
    usd         DOUBLE PRECISION NOT NULL DEFAULT 0,
    revoked     BOOLEAN NOT NULL DEFAULT FALSE
);

-- The trees of runs that were started under one, with no person at hand.
CREATE TABLE standing_runs (
    root     TEXT PRIMARY KEY,
    standing TEXT NOT NULL
);
CREATE INDEX standing_runs_standing ON standing_runs (standing);

CREATE TABLE watches (
    id          TEXT PRIMARY KEY,
    seq         BIGINT NOT NULL UNIQUE,
    folded_name TEXT NOT NULL UNIQUE,
    definition  TEXT NOT NULL,
    next_at     BIGINT NOT NULL,
    armed       BOOLEAN NOT NULL DEFAULT FALSE
);

-- Rises whenever a watch is added or removed.
CREATE TABLE watch_revision (revision BIGINT NOT NULL);
INSERT INTO watch_revision VALUES (0);

-- The events that have fired and are not over, so that no later carrier fires for them again.
CREATE TABLE watch_episodes (
    watch   TEXT NOT NULL REFERENCES watches (id) ON DELETE CASCADE,
    channel TEXT NOT NULL,
    kind    TEXT NOT NULL,
    firing  TEXT NOT NULL,
    PRIMARY KEY (watch, channel, kind)
);

-- The processes that can carry the watches. The one that does has a carries_since.
CREATE TABLE watch_carriers (
    id            TEXT PRIMARY KEY,
    label         TEXT NOT NULL,
    service       BOOLEAN NOT NULL,
    carries_since BIGINT NOT NULL,
    alive_until   BIGINT NOT NULL
);

-- seq is that of its watch.fired event, and told that of its latest event.
CREATE TABLE firings (
    id      TEXT PRIMARY KEY,
    seq     BIGINT NOT NULL UNIQUE,
    told    BIGINT NOT NULL,
    told_at BIGINT NOT NULL,
    watch   TEXT NOT NULL REFERENCES watches (id) ON DELETE CASCADE,
    run     TEXT NOT NULL,
    review  TEXT NOT NULL,
    firing  TEXT NOT NULL
);
CREATE INDEX firings_watch ON firings (watch, seq);
CREATE INDEX firings_told ON firings (told);
CREATE INDEX firings_told_at ON firings (told_at);
CREATE INDEX firings_run ON firings (run);
CREATE INDEX firings_review ON firings (review);

CREATE TABLE firing_samples (
    seq     BIGINT PRIMARY KEY REFERENCES firings (seq) ON DELETE CASCADE,
    samples TEXT NOT NULL
);
