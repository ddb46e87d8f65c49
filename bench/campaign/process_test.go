//go:build linux

package campaign

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"
)

// A process is a running tandem. Read its output only once it has ended.
type process struct {
	cmd      *exec.Cmd
	out, log bytes.Buffer
	asks     chan ask // each approval that it waits for
	ended    chan struct{}

	killed, signalled atomic.Bool // by the campaign
}

type ask struct{ approval, run string }

// launch starts a command in a workspace.
func (r *rig) launch(dir string, args ...string) *process {
	p := &process{cmd: exec.Command(r.binary, append(args, "--json")...), asks: make(chan ask, 10), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout = dir, r.env, &p.out
	log, err := p.cmd.StderrPipe()
	check(r.t, errors.Join(err, p.cmd.Start()))
	go func() {
		defer close(p.ended)
		var last ask
		for lines := bufio.NewScanner(io.TeeReader(log, &p.log)); lines.Scan(); {
			var next ask
			if _, err := fmt.Sscanf(lines.Text(), "Approval %s for run %s", &next.approval, &next.run); err == nil && next != last {
				p.asks <- next
				last = next
			}
		}
		_ = p.cmd.Wait()
	}()
	return p
}

// mustEnd makes the process dump its goroutines if it hangs.
func (p *process) mustEnd() *process {
	go func() {
		select {
		case <-p.ended:
		case <-time.After(patience):
			_ = p.cmd.Process.Signal(syscall.SIGQUIT)
		}
	}()
	return p
}

func (p *process) kill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill()
	<-p.ended
}

func (p *process) signal(sent syscall.Signal) {
	p.signalled.Store(true)
	_ = p.mustEnd().cmd.Process.Signal(sent)
}

func (p *process) status() int {
	<-p.ended
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}
