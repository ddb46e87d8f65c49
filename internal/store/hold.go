package store

import (
	"context"
	"database/sql/driver"
	"time"
)

// Hold waits until no other host holds a name, and holds it until release is called or this process dies.
// It does nothing on SQLite, whose users all share one workspace and can lock a file.
func (db *DB) Hold(ctx context.Context, name string) (release func(), err error) {
	for db.Postgres {
		release, held, err := db.tryHold(ctx, name)
		if held || err != nil {
			return release, err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return func() {}, nil
}

func (db *DB) tryHold(ctx context.Context, name string) (release func(), held bool, err error) {
	conn, err := db.SQL.Conn(ctx)
	if err != nil {
		return nil, false, unavailable(err)
	}
	err = conn.QueryRowContext(ctx, `SELECT pg_try_advisory_lock(hashtextextended($1, 0))`, name).Scan(&held)
	if err != nil || !held {
		_ = conn.Close()
		return nil, false, unavailable(err)
	}
	// The lock is the session's, so the connection is ended and does not go back to the pool.
	return func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }, true, nil
}
