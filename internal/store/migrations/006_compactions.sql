-- +goose Up

-- What a model is sent in place of a conversation's messages up to a seq. The messages themselves stay.
CREATE TABLE compactions (
    thread TEXT NOT NULL,
    upto   BIGINT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (thread, upto)
);
