package testenv

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Patience is how long a test waits for a program that should answer.
const Patience = 60 * time.Second

// Command prepares a program with further variables. On Linux it ends even when its test crashes.
func Command(env []string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), env...), dieWithParent()
	return cmd
}

// Getenv looks a name up among NAME=VALUE pairs.
func Getenv(env []string, name string) string {
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// A Process is a running server.
type Process struct {
	t     testing.TB
	cmd   *exec.Cmd
	ended chan struct{}
}

// Serve starts a server, and returns once it has printed ready. Hear, if not nil, gets the lines after that.
func Serve(t testing.TB, cmd *exec.Cmd, ready string, hear func(line string)) *Process {
	t.Helper()
	return ServeWithin(t, 3*Patience, cmd, ready, hear)
}

// ServeWithin is Serve for a server that takes longer to start.
func ServeWithin(t testing.TB, patience time.Duration, cmd *exec.Cmd, ready string, hear func(line string)) *Process {
	t.Helper()
	output, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	p, serving := &Process{t, cmd, make(chan struct{})}, make(chan struct{})
	var said strings.Builder
	go func() {
		defer close(p.ended)
		lines := bufio.NewScanner(output)
		for lines.Scan() {
			if said.WriteString(lines.Text() + "\n"); strings.Contains(lines.Text(), ready) {
				close(serving)
				break
			}
		}
		for hear != nil && lines.Scan() {
			hear(lines.Text())
		}
		_, _ = io.Copy(io.Discard, output)
		_ = cmd.Wait() // it was killed
	}()
	select {
	case <-serving:
		return p
	case <-p.ended:
	case <-time.After(patience):
	}
	p.Stop()
	t.Fatalf("%s did not start:\n%s", cmd.Args, &said)
	return nil
}

// Stop kills the server, if there is one, and waits until it is gone.
func (p *Process) Stop() {
	if p != nil {
		_ = p.cmd.Process.Kill() // it may have ended already
		<-p.ended
	}
}
