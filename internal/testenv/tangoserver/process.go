package tangoserver

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const patience = 60 * time.Second

type process struct {
	*exec.Cmd
	ended chan struct{}
}

func command(env []string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.SysProcAttr = append(append(os.Environ(), "OPENBLAS_NUM_THREADS=1"), env...), dieWithParent()
	return cmd
}

// start returns once the server says that it serves.
func start(t testing.TB, folder string, env []string, argv ...string) *process {
	t.Helper()
	p := &process{Cmd: command(env, argv...), ended: make(chan struct{})}
	output, err := p.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	p.Dir, p.Stderr = folder, p.Stdout
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	serving := make(chan struct{})
	var said strings.Builder
	go func() {
		defer close(p.ended)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if strings.Contains(lines.Text(), "Ready to accept request") {
				close(serving)
				break
			}
			said.WriteString(lines.Text() + "\n")
		}
		_, _ = io.Copy(io.Discard, output)
		_ = p.Wait() // it was killed
	}()
	select {
	case <-serving:
		return p
	case <-p.ended:
	case <-time.After(patience):
	}
	p.kill()
	t.Fatalf("%s did not start:\n%s", argv, &said)
	return nil
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended by itself
	<-p.ended
}
