// Package store holds the connection to SQLite or PostgreSQL, and knows no domain.
//
// Write transactions run one at a time across every process, on both databases,
// so a check and the change that follows from it cannot be split by a race, and
// numbers taken inside one are in commit order. A commit is durable.
// Queries use $1 placeholders and SQL that both databases accept.
package store

import (
	"context"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"tandem/internal/fault"
)

// Faults of this package.
var (
	Unavailable = fault.Define("store.unavailable", fault.Failed, "Check that the store's disk has room, or that its PostgreSQL server is up.")
	BadURL      = fault.Define("store.bad_url", fault.Invalid, "Set store.url to postgres://USER@HOST/DATABASE, or to a local path.")
	TooNew      = fault.Define("store.too_new", fault.Failed, "Use the newer Tandem that last opened this store.")
)

const (
	patience  = 20 * time.Second // for one transaction or query
	writeLock = 0x74616e64656d   // the advisory lock that PostgreSQL writers share

	mostConnections = 12
)

// DB is a store. It connects, and migrates, when it is first used.
type DB struct {
	SQL      *sql.DB
	Postgres bool

	path      string        // of a SQLite store
	listeners *pgxpool.Pool // gives a worker the connection on which PostgreSQL announces tickets
	reserve   reserve
	writer    chan struct{}
	turn      turn // guarded by writer
	migrating sync.Mutex
	migrated  atomic.Bool

	mu      sync.Mutex
	changed chan struct{}
}

// IsPostgres reports whether a store's address is a PostgreSQL URL, not a path.
func IsPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// Open prepares the store at a PostgreSQL URL or an absolute local path.
func Open(address string) (*DB, error) {
	db := &DB{Postgres: IsPostgres(address), writer: make(chan struct{}, 1), changed: make(chan struct{})}
	if db.Postgres {
		pool, err := pgxpool.ParseConfig(address)
		if err != nil {
			return nil, BadURL.New("store.url is not valid: %w", err)
		}
		settings := pool.ConnConfig
		// A suspended client must not hold the write lock for ever.
		settings.RuntimeParams["idle_in_transaction_session_timeout"] = "5000"
		db.SQL = stdlib.OpenDB(*settings)
		if db.listeners, err = pgxpool.NewWithConfig(context.Background(), pool); err != nil {
			return nil, BadURL.New("store.url is not valid: %w", err)
		}
	} else {
		db.path, db.reserve = address, reserve(address+ReserveSuffix)
		location := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(address), "/"),
			RawQuery: "_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"}
		db.SQL = sql.OpenDB(sqliteFile(location.String()))
	}
	db.SQL.SetMaxOpenConns(mostConnections)
	db.SQL.SetMaxIdleConns(mostConnections)
	return db, nil
}

// Close ends all connections.
func (db *DB) Close() error {
	if db.listeners != nil {
		db.listeners.Close()
	}
	return db.SQL.Close()
}

// Changed is closed by this process's next commit. Other processes' commits must be polled for.
func (db *DB) Changed() <-chan struct{} {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.changed
}

// bounded outlasts ctx, since interrupting a query would cost its connection. A server can hang. SQLite waits
// only for its busy_timeout, and a deadline would cost it two goroutines for each statement.
func (db *DB) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if db.Postgres {
		return context.WithTimeout(context.WithoutCancel(ctx), patience)
	}
	return context.WithoutCancel(ctx), func() {}
}

// A Tx is a write transaction.
type Tx struct {
	SQL *sql.Tx
	Ctx context.Context
	Now time.Time // the store's clock, which all hosts share
}

// Write runs change in a transaction, at most once, and commits if it returns nil. Once it has
// begun, ctx cannot interrupt it. change must not call Write.
func (db *DB) Write(ctx context.Context, change func(*Tx) error) error {
	var err error
	_ = Retry(ctx, func() error { // err holds its outcome
		begun := false
		err = db.write(ctx, func(tx *Tx) error {
			begun = true
			return change(tx)
		})
		if lacksRoom(err) && db.reserve.draw(true) {
			err = Unavailable.New("%w", &outage{text: err.Error(), broken: true}) // so that whoever can try again does
		}
		if begun {
			return nil
		}
		return err
	})
	return err
}

func (db *DB) write(ctx context.Context, change func(*Tx) error) error {
	if err := db.Ready(ctx); err != nil {
		return err
	}
	select {
	case db.writer <- struct{}{}:
		defer func() { <-db.writer }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	db.turn.wait()
	db.reserve.draw(false)
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	begun, err := db.SQL.BeginTx(ctx, nil)
	if err != nil {
		return unavailable(err)
	}
	if !db.Postgres {
		defer db.turn.end(time.Now())
	}
	defer begun.Rollback() //nolint:errcheck // it fails only once the transaction has ended
	tx := &Tx{SQL: begun, Ctx: ctx, Now: time.Now()}
	if db.Postgres {
		if err := begun.QueryRowContext(ctx, `SELECT clock_timestamp() FROM pg_advisory_xact_lock($1)`, writeLock).Scan(&tx.Now); err != nil {
			return unavailable(err)
		}
	}
	tx.Now = tx.Now.UTC().Truncate(time.Millisecond)
	if err := change(tx); err != nil {
		return err
	}
	if err := begun.Commit(); err != nil {
		return unavailable(err)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	close(db.changed)
	db.changed = make(chan struct{})
	return nil
}

// Exec runs a statement.
func (tx *Tx) Exec(statement string, args ...any) error {
	_, err := tx.Count(statement, args...)
	return err
}

// Count runs a statement and returns how many rows it changed.
func (tx *Tx) Count(statement string, args ...any) (int64, error) {
	result, err := tx.SQL.ExecContext(tx.Ctx, statement, bind(args)...)
	if err != nil {
		return 0, unavailable(err)
	}
	n, err := result.RowsAffected()
	return n, unavailable(err)
}

// Backup writes a consistent copy of a SQLite store to a new file, while it is in use.
func (db *DB) Backup(ctx context.Context, path string) error {
	if err := db.Ready(ctx); err != nil {
		return err
	}
	if _, err := db.SQL.ExecContext(ctx, `VACUUM INTO $1`, path); err != nil {
		return unavailable(err)
	}
	return os.Chmod(path, 0o600)
}
