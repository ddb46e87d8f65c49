// Package storetest gives tests an empty store on each database that Tandem supports.
package storetest

import (
	"database/sql"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"tandem/internal/store"
)

// The PostgreSQL server that the tests of this binary share.
var shared struct {
	sync.Mutex
	*Server
}

// Main runs a package's tests and then ends the PostgreSQL server, if they started one.
func Main(m *testing.M) {
	defer Shutdown()
	m.Run()
}

// Shutdown ends the PostgreSQL server, for a TestMain that cannot use Main.
func Shutdown() {
	if shared.Server != nil {
		shared.end()
	}
}

// Each runs test on SQLite and on PostgreSQL, with the address of an empty store.
func Each(t *testing.T, test func(t *testing.T, address string)) {
	t.Helper()
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns the path of a store that does not exist yet.
func SQLite(t testing.TB) string { return filepath.Join(t.TempDir(), "tandem.db") }

// Open opens a store for the length of the test.
func Open(t testing.TB, address string) *store.DB {
	t.Helper()
	db, err := store.Open(address)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Lock keeps every writer out of a store, as a hung process would, until the function returned is called.
func Lock(t testing.TB, address string) (unlock func()) {
	t.Helper()
	db := Open(t, address)
	locked, release := make(chan error), make(chan struct{})
	go func() {
		locked <- db.Write(t.Context(), func(tx *store.Tx) (err error) {
			if db.Postgres {
				err = tx.Exec(`SET LOCAL idle_in_transaction_session_timeout = 0`)
			}
			locked <- err
			<-release
			return nil
		})
	}()
	check(t, <-locked)
	unlock = sync.OnceFunc(func() { close(release); <-locked })
	t.Cleanup(unlock)
	return unlock
}

// Postgres returns the URL of a new database on a real server.
func Postgres(t testing.TB) string {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.Server == nil {
		shared.Server = newServer(t)
	}
	return shared.Database(t)
}

// Restart restarts the shared server, which hits every test of this binary.
func Restart(t testing.TB) {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	shared.Restart(t)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Outage ends every connection to a PostgreSQL database and refuses new ones, as a restart does, until the
// function returned is called. A SQLite store is locked for that time.
func Outage(t testing.TB, address string) (end func()) {
	t.Helper()
	if !store.IsPostgres(address) {
		return Lock(t, address)
	}
	at := strings.LastIndex(address, "/") + 1
	admin, err := sql.Open("pgx", address[:at]+"postgres")
	check(t, err)
	do := func(statement string) {
		_, err := admin.Exec(strings.ReplaceAll(statement, "NAME", address[at:]))
		check(t, err)
	}
	do(`ALTER DATABASE NAME ALLOW_CONNECTIONS false`)
	do(`SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'NAME'`)
	end = sync.OnceFunc(func() {
		do(`ALTER DATABASE NAME ALLOW_CONNECTIONS true`)
		_ = admin.Close()
	})
	t.Cleanup(end)
	return end
}
