package storetest

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tandem/internal/store"
	"tandem/internal/testenv"
)

// A Server is a PostgreSQL server on loopback.
type Server struct {
	folder string
	port   int
	asUser []string // goes before each of its commands
	cmd    *exec.Cmd
}

// StartServer starts a server that only this test uses, and so may restart.
func StartServer(t testing.TB) *Server {
	t.Helper()
	s := newServer(t)
	t.Cleanup(s.end)
	return s
}

func newServer(t testing.TB) *Server {
	folder, err := os.MkdirTemp("", "tandem-postgres")
	check(t, err)
	s := &Server{folder: folder, port: testenv.FreePort(t)}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root, and the checkout may be where only root can read
		nobody, err := user.Lookup("nobody")
		check(t, err)
		id, _ := strconv.Atoi(nobody.Uid)
		check(t, os.Chown(folder, id, -1))
		s.asUser = []string{"setpriv", "--reuid", nobody.Uid, "--regid", nobody.Gid, "--clear-groups", "--pdeathsig", "QUIT",
			"--inh-caps", "+dac_override", "--ambient-caps", "+dac_override", "--securebits", "+no_setuid_fixup"}
	}
	initdb := s.command(t, "initdb", "-U", "tandem", "-A", "trust", "-E", "UTF8", "--locale", "C", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.launch(t)
	return s
}

func (s *Server) command(t testing.TB, name string, args ...string) *exec.Cmd {
	line := slices.Concat(s.asUser, []string{testenv.Program(t, name), "-D", s.folder}, args)
	return exec.Command(line[0], line[1:]...)
}

// launch returns once the server is ready.
func (s *Server) launch(t testing.TB) {
	s.cmd = s.command(t, "postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "", "-c", "max_connections=300", "-c", "fsync=off")
	log, err := s.cmd.StderrPipe()
	check(t, err)
	check(t, s.cmd.Start())
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		said.WriteString(lines.Text() + "\n")
		if strings.Contains(lines.Text(), "ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return
		}
	}
	t.Fatalf("PostgreSQL did not start:\n%s", &said)
}

func (s *Server) end() {
	_ = s.cmd.Process.Signal(syscall.SIGQUIT)
	_ = s.cmd.Wait()
	_ = os.RemoveAll(s.folder)
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://tandem@127.0.0.1:%d/%s", s.port, database)
}

// Database returns the URL of a new database.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	admin, err := sql.Open("pgx", s.url("postgres"))
	check(t, err)
	defer admin.Close()
	name := store.NewID("test")
	_, err = admin.Exec("CREATE DATABASE " + name)
	check(t, err)
	return s.url(name)
}

// Restart shuts the server down as a service manager would, and starts it again.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	check(t, s.cmd.Process.Signal(syscall.SIGINT))
	check(t, s.cmd.Wait())
	s.launch(t)
}
