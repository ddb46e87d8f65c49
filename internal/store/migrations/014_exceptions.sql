-- +goose Up
-- What the code raised, as JSON: the exception, its place and its traceback.
ALTER TABLE incidents ADD COLUMN exception TEXT NOT NULL DEFAULT 'null';
