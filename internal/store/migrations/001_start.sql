-- Times are milliseconds since 1970, and 0 for none. JSON is kept as text.

-- +goose Up
CREATE TABLE runs (
    id          TEXT PRIMARY KEY,
    seq         BIGINT NOT NULL UNIQUE,
    kind        TEXT NOT NULL,
    state       TEXT NOT NULL,
    summary     TEXT NOT NULL,
    operator    TEXT NOT NULL,
    login       TEXT NOT NULL,
    parent      TEXT NOT NULL,
    root        TEXT NOT NULL,
    subject     TEXT NOT NULL,
    project     TEXT NOT NULL,
    thread      TEXT NOT NULL,
    agent_type  TEXT NOT NULL,
    once_key    TEXT UNIQUE,
    input       TEXT NOT NULL,
    outcome     TEXT,
    error       TEXT,
    request     TEXT NOT NULL DEFAULT '',
    detached    BOOLEAN NOT NULL,
    effects     BOOLEAN NOT NULL DEFAULT FALSE,
    lapses      BIGINT NOT NULL DEFAULT 0,
    job         BIGINT NOT NULL DEFAULT 0,
    owner       TEXT NOT NULL DEFAULT '',
    claim       TEXT NOT NULL DEFAULT '',
    lease_until BIGINT NOT NULL DEFAULT 0,
    created_at  BIGINT NOT NULL,
    moved_at    BIGINT NOT NULL,
    started_at  BIGINT NOT NULL DEFAULT 0,
    ended_at    BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX runs_state ON runs (state);
CREATE INDEX runs_parent ON runs (parent);
CREATE INDEX runs_root ON runs (root);
CREATE INDEX runs_subject ON runs (subject);
CREATE INDEX runs_thread ON runs (thread);

CREATE TABLE events (
    seq  BIGINT PRIMARY KEY,
    run  TEXT NOT NULL,
    root TEXT NOT NULL,
    type TEXT NOT NULL,
    at   BIGINT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX events_root ON events (root, seq);

CREATE TABLE artifacts (
    run     TEXT NOT NULL REFERENCES runs (id),
    name    TEXT NOT NULL,
    content BYTEA,
    PRIMARY KEY (run, name)
);

CREATE TABLE audit (
    seq      BIGINT PRIMARY KEY,
    at       BIGINT NOT NULL,
    operator TEXT NOT NULL,
    login    TEXT NOT NULL,
    action   TEXT NOT NULL,
    run      TEXT NOT NULL,
    summary  TEXT NOT NULL,
    detail   TEXT NOT NULL,
    hash     TEXT NOT NULL
);
CREATE INDEX audit_run ON audit (run, seq);

CREATE TABLE audit_head (seq BIGINT NOT NULL, hash TEXT NOT NULL);
INSERT INTO audit_head VALUES (0, '');

CREATE TABLE approvals (
    id         TEXT PRIMARY KEY,
    seq        BIGINT NOT NULL UNIQUE,
    run        TEXT NOT NULL REFERENCES runs (id),
    kind       TEXT NOT NULL,
    state      TEXT NOT NULL,
    summary    TEXT NOT NULL,
    hash       TEXT NOT NULL,
    payload    TEXT NOT NULL,
    authors    TEXT NOT NULL,
    decided_by TEXT NOT NULL DEFAULT '',
    comment    TEXT NOT NULL DEFAULT '',
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    decided_at BIGINT NOT NULL DEFAULT 0,
    used_at    BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX approvals_run ON approvals (run, seq);
CREATE INDEX approvals_open ON approvals (state, used_at);

CREATE TABLE stops (
    id          TEXT PRIMARY KEY,
    scope       TEXT NOT NULL,
    target      TEXT NOT NULL,
    reason      TEXT NOT NULL,
    operator    TEXT NOT NULL,
    at          BIGINT NOT NULL,
    released_at BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX stops_latched ON stops (released_at);

CREATE TABLE spend (
    id         TEXT PRIMARY KEY,
    run        TEXT NOT NULL REFERENCES runs (id),
    project    TEXT NOT NULL,
    thread     TEXT NOT NULL,
    agent_type TEXT NOT NULL,
    model      TEXT NOT NULL,
    day        TEXT NOT NULL,
    at         BIGINT NOT NULL,
    reserved   BOOLEAN NOT NULL,
    tokens     BIGINT NOT NULL,
    usd        DOUBLE PRECISION NOT NULL
);
CREATE INDEX spend_day ON spend (day);
CREATE INDEX spend_thread ON spend (thread);
CREATE INDEX spend_run ON spend (run);

CREATE TABLE budgets (project TEXT PRIMARY KEY, allowance TEXT NOT NULL);

CREATE TABLE locks (
    channel TEXT NOT NULL,
    run     TEXT NOT NULL REFERENCES runs (id),
    PRIMARY KEY (channel, run)
);
CREATE INDEX locks_run ON locks (run);

CREATE TABLE journal (
    run      TEXT NOT NULL REFERENCES runs (id),
    channel  TEXT NOT NULL,
    position BIGINT NOT NULL,
    entry    TEXT NOT NULL,
    PRIMARY KEY (run, channel)
);

CREATE TABLE limits_seen (digest TEXT NOT NULL, content TEXT NOT NULL);

CREATE TABLE messages (
    thread  TEXT NOT NULL,
    seq     BIGINT NOT NULL,
    run     TEXT NOT NULL REFERENCES runs (id),
    at      BIGINT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (thread, seq)
);
