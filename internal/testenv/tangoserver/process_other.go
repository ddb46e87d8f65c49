//go:build !linux

package tangoserver

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }

// Suspend needs Linux.
func (s *Server) Suspend() { s.t.Fatal("suspending a TANGO server needs Linux") }

// Resume needs Linux.
func (s *Server) Resume() { s.t.Fatal("resuming a TANGO server needs Linux") }
