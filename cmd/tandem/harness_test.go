//go:build unix

package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
)

// patience bounds every wait for a signal, so that a broken test fails instead of hanging.
const patience = time.Minute

// The test binary is also the program under test, so these tests drive real processes.
func TestMain(m *testing.M) {
	if os.Getenv("TANDEM_TEST_AS_MAIN") != "" {
		main()
	}
	if signal.Ignored(syscall.SIGHUP) { // under nohup, Tandem would inherit that
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	storetest.Main(m)
}

// A workspace is a folder, and the environment that commands get in it.
type workspace struct {
	t   *testing.T
	dir string
	env []string

	program string // a copy of the test binary that user can reach; "" for the binary itself
	user    *syscall.Credential
}

func newWorkspace(t *testing.T, files map[string]string, env ...string) *workspace {
	home := t.TempDir()
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return slices.ContainsFunc([]string{"OPENAI_", "ANTHROPIC_", "TANDEM_", "EPICS_", "TANGO_"}, func(p string) bool { return strings.HasPrefix(v, p) })
	})
	own := []string{"TANDEM_TEST_AS_MAIN=1", "TANDEM_OPERATOR=ada", "XDG_CACHE_HOME=" + home, "TERM=xterm", "GORACE=atexit_sleep_ms=0",
		"EPICS_CA_AUTO_ADDR_LIST=NO", "EPICS_CA_ADDR_LIST=127.0.0.1", "EPICS_PVA_AUTO_ADDR_LIST=NO", "EPICS_PVA_ADDR_LIST=127.0.0.1"}
	return &workspace{t: t, dir: testenv.WriteFiles(t, t.TempDir(), files), env: slices.Concat(inherited, own, env)}
}

// with is the same workspace with more environment, such as another operator's name.
func (w *workspace) with(env ...string) *workspace {
	other := *w
	other.env = slices.Concat(w.env, env)
	return &other
}

func (w *workspace) write(name, text string) {
	testenv.WriteFiles(w.t, w.dir, map[string]string{name: text})
}

func (w *workspace) read(name string) string {
	w.t.Helper()
	return fileText(w.t, w.dir, name)
}

// A screen collects output, and lets a test wait for some.
type screen struct {
	mu      sync.Mutex
	text    bytes.Buffer
	changed chan struct{}
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.changed <- struct{}{}:
	default:
	}
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// A process is a running tandem.
type process struct {
	t        *testing.T
	cmd      *exec.Cmd
	out, log *screen
	keyboard io.Writer
	seen     int // of log, by expect
	done     chan struct{}
}

func (w *workspace) prepare(args []string) *process {
	self, _ := os.Executable()
	p := &process{t: w.t, cmd: exec.Command(cmp.Or(w.program, self), args...), out: &screen{}, log: &screen{changed: make(chan struct{}, 1)}, done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.SysProcAttr = w.dir, w.env, &syscall.SysProcAttr{Credential: w.user}
	return p
}

func (p *process) started(err error, drain func()) *process {
	if err != nil {
		p.t.Fatal(err)
	}
	go func() {
		drain()
		_ = p.cmd.Wait()
		close(p.done)
	}()
	p.t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.done
	})
	return p
}

// start runs a command with no terminal.
func (w *workspace) start(args ...string) *process { return w.pipe("", args...) }

// pipe is start with text on standard input.
func (w *workspace) pipe(input string, args ...string) *process {
	p := w.prepare(args)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(input), p.out, p.log
	return p.started(p.cmd.Start(), func() {})
}

// terminal runs a command on a pseudo-terminal, whose output is the process's log.
func (w *workspace) terminal(args ...string) *process {
	p := w.prepare(args)
	tty, err := pty.StartWithSize(p.cmd, &pty.Winsize{Rows: 50, Cols: 200})
	p.keyboard = tty
	return p.started(err, func() {
		_, _ = io.Copy(p.log, tty)
		_ = tty.Close()
	})
}

// expect waits for text to appear on the log, after whatever was last expected.
func (p *process) expect(text string) *process {
	p.t.Helper()
	for timeout, ended := time.After(patience), false; ; {
		shown := ansi.Strip(p.log.String())
		if at := strings.Index(shown[p.seen:], text); at >= 0 {
			p.seen += at + len(text)
			return p
		}
		if ended {
			p.t.Fatalf("%q never appeared in:\n%s", text, shown)
		}
		select {
		case <-p.log.changed:
		case <-p.done:
			ended = true
		case <-timeout:
			ended = true
		}
	}
}

func (p *process) press(keys string) *process {
	p.t.Helper()
	if _, err := io.WriteString(p.keyboard, keys); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// exits waits for the end, requires an exit status, and returns standard output.
func (p *process) exits(status int) string {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("%v has not ended:\n%s%s", p.cmd.Args[1:], p.out, p.log)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("%v ended with status %d, not %d:\n%s%s", p.cmd.Args[1:], got, status, p.out, p.log)
	}
	return p.out.String()
}

// run runs a command to its end, and returns standard output.
func (w *workspace) run(status int, args ...string) string {
	w.t.Helper()
	return w.start(args...).exits(status)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("not one JSON document: %v\n%s", err, text)
	}
	return value
}

// ask runs a command with --json, and decodes its answer.
func ask[T any](w *workspace, status int, args ...string) T {
	w.t.Helper()
	return decode[T](w.t, w.run(status, append([]string{"--json"}, args...)...))
}

// until looks again and again at something that sends no signal of its own.
func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end, tick := time.Now().Add(patience), time.Tick(20*time.Millisecond); !holds(); <-tick {
		if time.Now().After(end) {
			t.Fatal("never happened: " + what)
		}
	}
}

// pending waits for one approval to be pending.
func (w *workspace) pending() (ap gate.Approval) {
	w.t.Helper()
	until(w.t, "a pending approval", func() bool {
		all := ask[[]gate.Approval](w, 0, "approvals", "list")
		if len(all) > 0 {
			ap = all[0]
		}
		return len(all) > 0
	})
	return ap
}

// latest is the newest run.
func (w *workspace) latest() run.Run { return ask[[]run.Run](w, 0, "runs", "list")[0] }

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, not %v", what, got, want)
	}
}

func fileText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
