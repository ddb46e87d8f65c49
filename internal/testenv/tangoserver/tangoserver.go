// Package tangoserver runs real TANGO servers on loopback for tests, and PyTango as a
// second client. Tests may run in parallel, and no process outlives its test.
package tangoserver

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tandem/internal/testenv"
)

// Device is the first device of TangoTest.
const Device = "sys/tg_test/1"

// A Server is one device server. Call its methods from the goroutine of a test.
type Server struct {
	*testenv.Process
	t        testing.TB
	database *Database
	client   *client
	command  []string
	folder   string
	devices  []string
	port     int
}

// A Database is a database server, pytango-db, with a file of its own.
type Database struct {
	*testenv.Process
	Host    string // its host:port
	t       testing.TB
	client  *client
	servers int
}

func command(env []string, argv ...string) *exec.Cmd {
	return testenv.Command(append(env, "OPENBLAS_NUM_THREADS=1"), argv...)
}

func start(t testing.TB, folder string, env []string, argv ...string) *testenv.Process {
	t.Helper()
	cmd := command(env, argv...)
	cmd.Dir = folder
	return testenv.Serve(t, cmd, "Ready to accept request", nil)
}

// StartDatabase starts an empty database.
func StartDatabase(t testing.TB) *Database {
	t.Helper()
	d := &Database{t: t, Host: fmt.Sprint("127.0.0.1:", testenv.FreePort(t))}
	d.client = newClient(t, d.Env())
	d.Process = start(t, t.TempDir(), d.Env(), testenv.Program(t, "python"), "-u", "-m", "databaseds.database", "2")
	t.Cleanup(d.Stop)
	return d
}

// Env is what to add to a child's environment so that it uses this database and no other.
func (d *Database) Env() []string { return []string{"TANGO_HOST=" + d.Host} }

// Start runs TangoTest with the given devices, or else with Device. It registers them
// in the database; with a nil database they have direct addresses.
func Start(t testing.TB, database *Database, devices ...string) *Server {
	t.Helper()
	program := "/usr/lib/tango/TangoTest" // Debian's tango-test keeps it off PATH
	if _, err := os.Stat(program); err != nil {
		program = testenv.Program(t, "TangoTest")
	}
	if len(devices) == 0 {
		devices = []string{Device}
	}
	return open(t, database, t.TempDir(), "TangoTest", []string{program}, devices)
}

// StartPython is Start for a PyTango script, which must define a device class and call its run_server.
func StartPython(t testing.TB, database *Database, script, class string, devices ...string) *Server {
	t.Helper()
	folder := testenv.WriteFiles(t, t.TempDir(), map[string]string{"server.py": script})
	return open(t, database, folder, class, []string{testenv.Program(t, "python"), "-u", "server.py"}, devices)
}

func open(t testing.TB, database *Database, folder, class string, command, devices []string) *Server {
	t.Helper()
	s := &Server{t: t, database: database, folder: folder, devices: devices, port: testenv.FreePort(t)}
	if database == nil {
		s.client = newClient(t, s.Env())
		s.command = append(command, "test", "-nodb", "-dlist", strings.Join(devices, ","))
	} else {
		database.servers++
		instance := fmt.Sprint("server", database.servers)
		s.client, s.command = database.client, append(command, instance)
		s.client.eval(t, "register(*args)", class, instance, devices)
	}
	t.Cleanup(func() { s.Stop() }) // whichever process it is by then
	s.Restart()
	return s
}

// Env is what to add to a child's environment so that Name's names reach this server.
func (s *Server) Env() []string {
	if s.database == nil {
		return []string{"TANGO_HOST="}
	}
	return s.database.Env()
}

// Getenv looks a name up in Env, for channel.Setup.
func (s *Server) Getenv(name string) string { return testenv.Getenv(s.Env(), name) }

// Address is the ip:port that the server listens on.
func (s *Server) Address() string { return fmt.Sprint("127.0.0.1:", s.port) }

// Name is the channel name, without a scheme, of an attribute or a command such as "Init()".
// It is the first device's, unless member starts with a device's name.
func (s *Server) Name(member string) string {
	if !strings.Contains(member, "/") {
		member = s.devices[0] + "/" + member
	}
	if s.database == nil {
		return s.Address() + "/" + member + "#dbase=no"
	}
	return member
}

// Restart stops the server, if it runs, and starts it with its first values. With a
// database it takes a new port, as real servers do.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	if s.database != nil {
		s.port = testenv.FreePort(s.t)
	}
	s.Process = start(s.t, s.folder, s.Env(), slices.Concat(s.command, []string{"-ORBendPoint", "giop:tcp:" + s.Address()})...)
}

// Python evaluates an expression and returns its value as text. In scope are tango, args,
// and device, which is a DeviceProxy for the first device.
func (s *Server) Python(expression string, args ...any) string {
	s.t.Helper()
	device := strings.Replace(s.Name("State"), "/State", "", 1)
	return s.client.eval(s.t, fmt.Sprintf("(lambda device: %s)(tango.DeviceProxy(%q))", expression, device), args...)
}

// Get reads an attribute with PyTango, and returns its set value if it has one, else its
// read value. A number is in Python's spelling, an enum is its index and an array a list.
func (s *Server) Get(attribute string) string {
	s.t.Helper()
	return s.client.eval(s.t, "get(*args)", s.Name(attribute))
}

// Put writes an attribute with PyTango.
func (s *Server) Put(attribute string, value any) {
	s.t.Helper()
	s.client.eval(s.t, "put(*args)", s.Name(attribute), value)
}
