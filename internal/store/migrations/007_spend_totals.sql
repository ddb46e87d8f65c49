-- Settled spend, summed for each day and for each conversation, so that a budget's check does not grow with the calls before it.

-- +goose Up
CREATE TABLE spend_totals (
    period     TEXT NOT NULL, -- a day, or "thread " and its id
    project    TEXT NOT NULL,
    agent_type TEXT NOT NULL,
    tokens     BIGINT NOT NULL,
    usd        DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (period, project, agent_type)
);
INSERT INTO spend_totals SELECT day, project, agent_type, SUM(tokens), SUM(usd) FROM spend WHERE NOT reserved GROUP BY 1, 2, 3;
INSERT INTO spend_totals SELECT 'thread ' || thread, project, agent_type, SUM(tokens), SUM(usd) FROM spend WHERE NOT reserved GROUP BY 1, 2, 3;
CREATE INDEX spend_reserved ON spend (id) WHERE reserved;

-- Nor does the start of a turn grow with the turns before it.
DROP INDEX runs_thread;
CREATE INDEX runs_thread ON runs (thread, seq);
CREATE INDEX runs_thread_state ON runs (thread, state);
