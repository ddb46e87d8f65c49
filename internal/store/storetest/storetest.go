// Package storetest gives tests an empty store on each database that Tandem supports.
package storetest

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"tandem/internal/store"
	"tandem/internal/testenv"
)

// The one PostgreSQL server of this test binary.
var server struct {
	sync.Mutex
	url    string
	folder string
	cmd    *exec.Cmd
	launch func(testing.TB) // starts it, and returns once it is ready
}

// Main runs a package's tests and then ends the PostgreSQL server, if they started one.
func Main(m *testing.M) {
	defer Shutdown()
	m.Run()
}

// Shutdown ends the PostgreSQL server, for a TestMain that cannot use Main.
func Shutdown() {
	if server.cmd != nil {
		_ = server.cmd.Process.Signal(syscall.SIGQUIT)
		_ = server.cmd.Wait()
		_ = os.RemoveAll(server.folder)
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
	server.Lock()
	defer server.Unlock()
	if server.url == "" {
		start(t)
	}
	admin, err := sql.Open("pgx", server.url+"postgres")
	check(t, err)
	defer admin.Close()
	name := store.NewID("test")
	_, err = admin.Exec("CREATE DATABASE " + name)
	check(t, err)
	return server.url + name
}

func start(t testing.TB) {
	var err error
	server.folder, err = os.MkdirTemp("", "tandem-postgres")
	check(t, err)
	var asUser []string
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root, and the checkout may be where only root can read
		nobody, err := user.Lookup("nobody")
		check(t, err)
		id, _ := strconv.Atoi(nobody.Uid)
		check(t, os.Chown(server.folder, id, -1))
		asUser = []string{"setpriv", "--reuid", nobody.Uid, "--regid", nobody.Gid, "--clear-groups", "--pdeathsig", "QUIT",
			"--inh-caps", "+dac_override", "--ambient-caps", "+dac_override", "--securebits", "+no_setuid_fixup"}
	}
	command := func(name string, args ...string) *exec.Cmd {
		line := append(append(asUser, testenv.Program(t, name), "-D", server.folder), args...)
		return exec.Command(line[0], line[1:]...)
	}
	if out, err := command("initdb", "-U", "tandem", "-A", "trust", "-E", "UTF8", "--locale", "C", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	port := testenv.FreePort(t)
	server.launch = func(t testing.TB) { launch(t, port, command) }
	server.launch(t)
}

// Restart shuts the PostgreSQL server down as a service manager would, and starts it again. That hits every test of this binary.
func Restart(t testing.TB) {
	t.Helper()
	server.Lock()
	defer server.Unlock()
	check(t, server.cmd.Process.Signal(syscall.SIGINT))
	check(t, server.cmd.Wait())
	server.launch(t)
}

func launch(t testing.TB, port int, command func(string, ...string) *exec.Cmd) {
	cmd := command("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", "", "-c", "max_connections=300", "-c", "fsync=off")
	log, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	server.cmd = cmd
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		said.WriteString(lines.Text() + "\n")
		if strings.Contains(lines.Text(), "ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			server.url = fmt.Sprintf("postgres://tandem@127.0.0.1:%d/", port)
			return
		}
	}
	t.Fatalf("PostgreSQL did not start:\n%s", &said)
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
