-- +goose Up
ALTER TABLE runs ADD COLUMN asked_by TEXT NOT NULL DEFAULT '';
-- Names the run's latest transaction, so that its process can tell whether a commit that got no answer was made.
ALTER TABLE runs ADD COLUMN last_write TEXT NOT NULL DEFAULT '';

ALTER TABLE approvals ADD COLUMN edited BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE approvals ADD COLUMN withdrawn TEXT NOT NULL DEFAULT '';
UPDATE approvals SET edited = TRUE WHERE EXISTS (
    SELECT 1 FROM audit
    WHERE audit.run = approvals.run AND audit.action = 'approval.edited' AND audit.detail LIKE '%"' || approvals.id || '"%'
);

-- What has been written so far of an artifact that is still growing, for other hosts.
CREATE TABLE artifact_parts (
    run      TEXT NOT NULL,
    name     TEXT NOT NULL,
    position BIGINT NOT NULL,
    content  BYTEA NOT NULL,
    PRIMARY KEY (run, name, position),
    FOREIGN KEY (run, name) REFERENCES artifacts (run, name) ON DELETE CASCADE
);

-- The processes that execute queued runs.
CREATE TABLE workers (
    id          TEXT PRIMARY KEY,
    slots       BIGINT NOT NULL,
    full_queues TEXT NOT NULL,
    alive_until BIGINT NOT NULL
);
