//go:build unix

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var trusting = Host{Audit: func(context.Context, []string) error { return nil }}

// TestMain lets this executable play the programs, and Tandem too.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "play" {
		os.Exit(m.Run())
	}
	var err error
	switch args := os.Args[3:]; os.Args[2] {
	case "echo":
		folder, _ := os.Getwd()
		fmt.Printf("%q %s %s ", args, filepath.Base(folder), os.Getenv("EXTRA"))
		_, err = io.Copy(os.Stdout, os.Stdin)
	case "fail":
		err = errors.New(strings.Repeat("noise ", 50_000) + "no licence")
	case "linger": // until the test hangs up
		var line net.Conn
		if line, err = net.Dial("tcp", args[0]); err == nil {
			_, err = io.Copy(line, line)
		}
	case "parent": // until its input ends
		for _, sent := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1} { // its group's leader must outlive these
			signal.Ignore(sent)
			_ = syscall.Kill(0, sent)
		}
		if err = exec.Command(os.Args[0], "play", "linger", args[0]).Start(); err == nil {
			_, err = io.Copy(io.Discard, os.Stdin)
		}
	case "tandem":
		if _, err = trusting.Start(context.Background(), play("parent", args[0])); err == nil {
			_, err = trusting.Launch(context.Background(), play("linger", args[1]), "")
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(3)
	}
}

func play(args ...string) Command {
	return Command{Argv: append([]string{os.Args[0], "play"}, args...)}
}

// listen gives an address for "linger", and a connection that lasts as long as that process.
func listen(t *testing.T) (address string, accept func() net.Conn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	deadline := time.Now().Add(30 * time.Second)
	_ = listener.SetDeadline(deadline)
	return listener.Addr().String(), func() net.Conn {
		line, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = line.Close() })
		_ = line.SetDeadline(deadline)
		return line
	}
}

func start(ctx context.Context, t *testing.T, h Host, c Command) *Process {
	p, err := h.Start(ctx, c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func TestArgumentsArriveAsTheyWereAudited(t *testing.T) {
	args := []string{"$(id); `id` | *", "", "a 'b' \"c\"\n"}
	var audited []string
	c := play(append([]string{"echo"}, args...)...)
	c.Dir, c.Env, c.Argv[0] = t.TempDir(), []string{"EXTRA=x"}, "./program"
	if err := os.Symlink(os.Args[0], filepath.Join(c.Dir, "program")); err != nil {
		t.Fatal(err)
	}
	p := start(t.Context(), t, Host{Audit: func(_ context.Context, argv []string) error { audited = argv; return nil }}, c)
	_, err := io.WriteString(p, "input")
	if err = errors.Join(err, p.CloseInput(), p.Wait()); err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(p); string(got) != fmt.Sprintf("%q %s x input", args, filepath.Base(c.Dir)) {
		t.Errorf("the program saw %s", got)
	}
	if audited[0] != filepath.Join(c.Dir, "program") || !slices.Equal(audited[1:], c.Argv[1:]) {
		t.Errorf("audited %q", audited)
	}
}

func TestNothingStartsWithoutAnAudit(t *testing.T) {
	full := errors.New("the disk is full")
	for _, h := range []Host{{}, {Audit: func(context.Context, []string) error { return full }}} {
		p, startErr := h.Start(t.Context(), play("echo"))
		launched, launchErr := h.Launch(t.Context(), play("echo"), "")
		if p != nil || launched.PID != 0 || startErr == nil || launchErr == nil || h.Audit != nil && !errors.Is(startErr, full) {
			t.Errorf("%v, %v", startErr, launchErr)
		}
	}
}

func TestAFailureSaysWhy(t *testing.T) {
	for _, argv := range [][]string{nil, {""}, {"no-such-program"}, {"true; true"}} {
		if _, err := trusting.Start(t.Context(), Command{Argv: argv}); !errors.Is(err, NotStarted) {
			t.Errorf("%q: %v", argv, err)
		}
	}
	err := start(t.Context(), t, trusting, play("fail")).Wait()
	if !errors.Is(err, ProgramFailed) || !strings.HasSuffix(err.Error(), "no licence") || len(err.Error()) > 1500 {
		t.Errorf("%.2000v", err)
	}
	log := filepath.Join(t.TempDir(), "log")
	launched, err := trusting.Launch(t.Context(), play("fail"), log)
	if err != nil || !errors.Is(<-launched.Ended, ProgramFailed) {
		t.Fatal(err)
	}
	if said, _ := os.ReadFile(log); !strings.HasSuffix(string(said), "no licence\n") {
		t.Error("the log lacks what was printed")
	}
}

func TestAProgramsChildrenEndWithIt(t *testing.T) {
	for _, how := range []string{"context", "close", "exit"} {
		address, accept := listen(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		p, want := start(ctx, t, trusting, play("parent", address)), context.Canceled
		child := accept()
		switch how {
		case "context":
			cancel()
		case "close":
			_ = p.Close()
		default:
			want = p.CloseInput()
		}
		if _, err := io.ReadAll(child); err != nil || !errors.Is(p.Wait(), want) {
			t.Errorf("%s: the child: %v; the program: %v", how, err, p.Wait())
		}
	}
}

func TestKillingTandemEndsWhatItStartedButNotWhatItLaunched(t *testing.T) {
	startedAddress, started := listen(t)
	launchedAddress, launched := listen(t)
	tandem := exec.Command(os.Args[0], "play", "tandem", startedAddress, launchedAddress)
	_, err := tandem.StdinPipe()
	if err = errors.Join(err, tandem.Start()); err != nil {
		t.Fatal(err)
	}
	grandchild, window := started(), launched()
	_ = tandem.Process.Kill()
	_ = tandem.Wait()
	if _, err := io.ReadAll(grandchild); err != nil {
		t.Errorf("the started program's child lives on: %v", err)
	}
	_, err = window.Write([]byte{1})
	if _, echo := window.Read(make([]byte, 1)); err != nil || echo != nil {
		t.Errorf("the launched program is gone: %v, %v", err, echo)
	}
}
