package testenv

import (
	"errors"
	"syscall"
)

func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// Suspend freezes the server with its connections open, and returns once it is frozen.
func (p *Process) Suspend() {
	p.t.Helper()
	err := p.cmd.Process.Signal(syscall.SIGSTOP)
	for waiting := err == nil; waiting; waiting = errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(p.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	}
	if err != nil {
		p.t.Fatal(err)
	}
}

// Resume lets a suspended server go on.
func (p *Process) Resume() {
	p.t.Helper()
	if err := p.cmd.Process.Signal(syscall.SIGCONT); err != nil {
		p.t.Fatal(err)
	}
}
