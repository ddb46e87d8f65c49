//go:build !linux

package testenv

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }

// Suspend needs Linux.
func (p *Process) Suspend() { p.t.Fatal("suspending a server needs Linux") }

// Resume needs Linux.
func (p *Process) Resume() { p.t.Fatal("resuming a server needs Linux") }
