-- Running totals over all ended runs, so that any process can report every worker's.

-- +goose Up
CREATE TABLE totals (
    name   TEXT NOT NULL,
    labels TEXT NOT NULL,
    value  DOUBLE PRECISION NOT NULL,
    count  BIGINT NOT NULL,
    PRIMARY KEY (name, labels)
);
