// Package ioc runs real EPICS servers for tests. Each has loopback ports of its
// own, so tests may run in parallel, and none outlives its test.
package ioc

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tandem/internal/testenv"
)

// An IOC is one server. Call its methods from the goroutine of a test.
type IOC struct {
	*testenv.Process
	t       testing.TB
	program string
	args    []string
	ready   string // the server prints this once it serves
	files   map[string]string
	folder  string
	env     []string
	hear    func(line string)
	console io.Writer
}

// An Option changes how a server starts.
type Option func(*IOC)

// PVA serves pvAccess as well as Channel Access.
func PVA() Option { return func(i *IOC) { i.program = "softIocPVA" } }

// Access loads the text of an access security file.
func Access(rules string) Option {
	return func(i *IOC) {
		i.files["access.acf"] = rules
		i.args = append([]string{"-a", "access.acf"}, i.args...)
	}
}

// Python runs a script with another interpreter, and gives it arguments.
func Python(interpreter string, args ...string) Option {
	return func(i *IOC) { i.program, i.args = interpreter, append(i.args, args...) }
}

// Setenv gives the server, and its clients, further NAME=VALUE pairs.
func Setenv(pairs ...string) Option { return func(i *IOC) { i.env = append(i.env, pairs...) } }

// Hear passes on each line that the server prints once it serves.
func Hear(hear func(line string)) Option { return func(i *IOC) { i.hear = hear } }

// Command types a line at the IOC's console, and does not wait for it.
func (i *IOC) Command(line string) { fmt.Fprintln(i.console, line) }

// Start serves the records in db with softIoc, and returns once they are initialised.
func Start(t testing.TB, db string, options ...Option) *IOC {
	t.Helper()
	i := &IOC{
		t: t, program: "softIoc", args: []string{"-d", "records.db"},
		ready: "All initialization complete", files: map[string]string{"records.db": db},
	}
	for _, option := range options {
		option(i)
	}
	return i.open()
}

// StartPython runs a caproto or p4p server. The script must print "serving" once it
// does, and should end when its input closes.
func StartPython(t testing.TB, script string, options ...Option) *IOC {
	t.Helper()
	i := &IOC{t: t, program: "python", args: []string{"-u", "server.py"}, ready: "serving", files: map[string]string{"server.py": script}}
	for _, option := range options {
		option(i)
	}
	return i.open()
}

func (i *IOC) open() *IOC {
	i.t.Helper()
	// While the repeater's port is taken, EPICS starts no caRepeater, which would never end.
	repeater, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		i.t.Fatal(err)
	}
	i.t.Cleanup(func() { _ = repeater.Close() })
	set := func(value any, names ...string) {
		for _, name := range names {
			i.env = append(i.env, fmt.Sprintf("EPICS_%s=%v", name, value))
		}
	}
	set("NO", "CA_AUTO_ADDR_LIST", "CAS_AUTO_BEACON_ADDR_LIST", "PVA_AUTO_ADDR_LIST", "PVAS_AUTO_BEACON_ADDR_LIST")
	set("127.0.0.1", "CA_ADDR_LIST", "CAS_INTF_ADDR_LIST", "CAS_BEACON_ADDR_LIST", "PVA_ADDR_LIST", "PVAS_INTF_ADDR_LIST", "PVAS_BEACON_ADDR_LIST")
	set("", "CA_NAME_SERVERS", "PVA_NAME_SERVERS")
	set(repeater.LocalAddr().(*net.UDPAddr).Port, "CA_REPEATER_PORT", "CAS_BEACON_PORT")
	set(testenv.FreePort(i.t), "CA_SERVER_PORT", "CAS_SERVER_PORT")
	set(testenv.FreePort(i.t), "PVA_SERVER_PORT", "PVAS_SERVER_PORT")
	set(testenv.FreePort(i.t), "PVA_BROADCAST_PORT", "PVAS_BROADCAST_PORT")
	i.folder = testenv.WriteFiles(i.t, i.t.TempDir(), i.files)
	i.t.Cleanup(func() { i.Stop() }) // whichever process it is by then
	i.Restart()
	return i
}

// Env is what to add to a child's environment so that it reaches this server and no other.
func (i *IOC) Env() []string { return slices.Clone(i.env) }

// Getenv looks a name up in Env, for channel.Setup.
func (i *IOC) Getenv(name string) string { return testenv.Getenv(i.env, name) }

// Restart stops the server, if it runs, and starts it with its first values on the same ports.
// Only pvAccess may move to another TCP port, which its clients find by searching.
func (i *IOC) Restart() {
	i.t.Helper()
	i.Stop()
	cmd := exec.Command(testenv.Program(i.t, i.program), i.args...)
	cmd.Dir, cmd.Env = i.folder, append(os.Environ(), i.env...)
	// The server ends when its input closes, so it cannot outlive even a test that crashes.
	var err error
	if i.console, err = cmd.StdinPipe(); err != nil {
		i.t.Fatal(err)
	}
	i.Process = testenv.Serve(i.t, cmd, i.ready, i.hear)
}

// Client runs one of EPICS's own clients, such as pvget, and returns what it printed.
func (i *IOC) Client(program string, args ...string) string {
	i.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	client := exec.CommandContext(ctx, testenv.Program(i.t, program), args...)
	var complaints bytes.Buffer
	client.Env, client.Stderr = append(os.Environ(), i.env...), &complaints
	output, err := client.Output()
	if err != nil {
		i.t.Fatalf("%s %.200s: %v\n%.2000s%.2000s", program, strings.Join(args, " "), err, output, &complaints)
	}
	return strings.TrimSpace(string(output))
}

// Get reads a channel with caget: a number to 15 digits, an enum as its label, an
// array as its capacity and then that many items, and a name that ends in $ as text.
func (i *IOC) Get(name string) string {
	i.t.Helper()
	return i.Client("caget", append(clientFlags(name), "-g", "15", "--", name)...)
}

// Put writes a channel with caput, and waits for completion.
func (i *IOC) Put(name string, value any) {
	i.t.Helper()
	i.Client("caput", append(clientFlags(name), "-c", "--", name, fmt.Sprint(value))...)
}

func clientFlags(name string) []string {
	if strings.HasSuffix(name, "$") {
		return []string{"-t", "-w", "30", "-S"}
	}
	return []string{"-t", "-w", "30"}
}
