-- A run's row is read and rewritten at every commit of the run, so its input, which can be megabytes, is kept apart.

-- +goose Up
CREATE TABLE run_inputs (
    run   TEXT PRIMARY KEY,
    input TEXT NOT NULL
);
INSERT INTO run_inputs (run, input) SELECT id, input FROM runs;
ALTER TABLE runs DROP COLUMN input;
