-- +goose Up

-- What a run that has met a budget, a stop or a model's outage is waiting for. The row goes when the run moves on.
CREATE TABLE holds (
    run      TEXT PRIMARY KEY REFERENCES runs (id),
    why      TEXT NOT NULL,
    need     TEXT NOT NULL,
    retry_at BIGINT NOT NULL
);

-- The limit that caused an automatic stop, as it was then.
ALTER TABLE stops ADD COLUMN budget TEXT NOT NULL DEFAULT 'null';

-- The limits that have been warned of, in each day or conversation.
CREATE TABLE budget_warnings (
    period TEXT NOT NULL,
    meter  TEXT NOT NULL,
    PRIMARY KEY (period, meter)
);

-- A task's response waits for its decision until the year 9999.
UPDATE approvals SET expires_at = 253370764800000 WHERE kind = 'response' AND state IN ('pending', 'approved') AND used_at = 0;

-- A response that did not end its task was sent back.
UPDATE approvals SET state = 'sent_back' WHERE kind = 'response' AND state = 'rejected' AND (
    run IN (SELECT id FROM runs WHERE state <> 'rejected')
    OR EXISTS (SELECT 1 FROM approvals later WHERE later.run = approvals.run AND later.seq > approvals.seq)
);

-- A run that is done loses its progress and streaming events after a while.
ALTER TABLE runs ADD COLUMN thinned BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX runs_to_thin ON runs (state, ended_at) WHERE NOT thinned;

-- What the model calls of pruned runs cost.
CREATE TABLE spend_pruned (
    day     TEXT NOT NULL,
    project TEXT NOT NULL,
    model   TEXT NOT NULL,
    calls   BIGINT NOT NULL,
    tokens  BIGINT NOT NULL,
    usd     DOUBLE PRECISION NOT NULL
);
CREATE INDEX spend_pruned_day ON spend_pruned (day);
-- Without it, deleting a run reads every message.
CREATE INDEX messages_run ON messages (run);
