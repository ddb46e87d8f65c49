package store

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

// The migrations are numbered from 1 without gaps. A released one never changes.
// River's own run only together with ours, so an upgrade of River needs one too.
//
//go:embed migrations/*.sql
var migrations embed.FS

// Queue is River's driver for this store.
func (db *DB) Queue() riverdriver.Driver[*sql.Tx] {
	if db.Postgres {
		return riverdatabasesql.NewWithPgxListener(db.SQL, db.listeners)
	}
	return riversqlite.New(db.SQL)
}

// Ready connects and brings the schema up to date. After a failure it tries again.
func (db *DB) Ready(ctx context.Context) error {
	if db.migrated.Load() {
		return nil
	}
	db.migrating.Lock()
	defer db.migrating.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 6*patience)
	defer cancel()

	db.reserve.draw(false)                              // even reading a SQLite store makes files beside it
	files, _ := fs.Glob(migrations, "migrations/*.sql") // the pattern is well formed
	var version int
	// A store that is new, or out of reach, fails here; migrate tells which.
	_ = db.SQL.QueryRowContext(ctx, `SELECT MAX(version_id) FROM goose_db_version`).Scan(&version)
	if version > len(files) {
		return TooNew.New("the store has format %d, and this Tandem knows formats up to %d", version, len(files))
	}
	if version < len(files) {
		if err := db.migrate(ctx); err != nil {
			return unavailable(err)
		}
	}
	db.migrated.Store(true)
	return nil
}

func (db *DB) migrate(ctx context.Context) error {
	dialect, lock := goose.DialectSQLite3, db.lockSQLite
	if db.Postgres {
		dialect, lock = goose.DialectPostgres, db.lockPostgres
	}
	unlock, err := lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	queue, err := rivermigrate.New(db.Queue(), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = queue.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return err
	}
	folder, _ := fs.Sub(migrations, "migrations") // the name is well formed
	provider, err := goose.NewProvider(dialect, db.SQL, folder)
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

func (db *DB) lockSQLite(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(db.path), 0o770); err != nil {
		return nil, err
	}
	lock := flock.New(db.path+".lock", flock.SetPermissions(0o666))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	unlock = func() { _ = lock.Close() }
	if _, err := db.SQL.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (db *DB) lockPostgres(ctx context.Context) (unlock func(), err error) {
	conn, err := db.SQL.Conn(ctx)
	if err != nil {
		return nil, err
	}
	_, err = conn.ExecContext(ctx, `SELECT pg_advisory_lock($1)`, writeLock)
	unlock = func() {
		_, _ = conn.ExecContext(ctx, `SELECT pg_advisory_unlock($1)`, writeLock) // a lost session frees it too
		_ = conn.Close()
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
