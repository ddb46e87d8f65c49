//go:build unix

package ioc

import (
	"errors"
	"syscall"
)

// Suspend freezes the server with its connections open, and returns once it is frozen.
func (i *IOC) Suspend() {
	i.t.Helper()
	if err := i.process.Process.Signal(syscall.SIGSTOP); err != nil {
		i.t.Fatal(err)
	}
	for {
		_, err := syscall.Wait4(i.process.Process.Pid, nil, syscall.WUNTRACED, nil)
		if err == nil {
			return
		}
		if !errors.Is(err, syscall.EINTR) {
			i.t.Fatal(err)
		}
	}
}

// Resume lets a suspended server go on.
func (i *IOC) Resume() {
	i.t.Helper()
	if err := i.process.Process.Signal(syscall.SIGCONT); err != nil {
		i.t.Fatal(err)
	}
}
