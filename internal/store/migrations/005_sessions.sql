-- +goose Up
-- The personal token that a browser's session was started with.
ALTER TABLE tokens ADD COLUMN parent TEXT NOT NULL DEFAULT '';
