package tangoserver

import (
	"errors"
	"syscall"
)

// dieWithParent ends a server even when its test crashes.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// Suspend freezes the server with its connections open, and returns once it is frozen.
func (s *Server) Suspend() {
	s.t.Helper()
	err := s.process.Process.Signal(syscall.SIGSTOP)
	for waiting := err == nil; waiting; waiting = errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(s.process.Process.Pid, nil, syscall.WUNTRACED, nil)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

// Resume lets a suspended server go on.
func (s *Server) Resume() {
	s.t.Helper()
	if err := s.process.Process.Signal(syscall.SIGCONT); err != nil {
		s.t.Fatal(err)
	}
}
