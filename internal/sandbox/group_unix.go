//go:build unix

package sandbox

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
)

// watchdogName is how this executable knows that it was started to lead a group.
const watchdogName = "tandem-watchdog"

// No system call ends a group when its parent dies. So each group is led by a second copy
// of this executable, which waits for the end of a pipe that only Tandem holds open.
func init() {
	if len(os.Args) == 1 && os.Args[0] == watchdogName && syscall.Getpgrp() == os.Getpid() {
		signal.Ignore() // a program may signal its own group
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = syscall.Kill(0, syscall.SIGKILL)
		os.Exit(1)
	}
}

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // it works even after an upgrade has replaced the file
	}
	return os.Executable()
}

// startGroup starts cmd in a new group, and returns what kills that.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	watchdog := &exec.Cmd{Path: self, Args: []string{watchdogName}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	if _, err := watchdog.StdinPipe(); err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, err
	}
	// Until its leader is waited for, the group's number cannot pass to another.
	kill = sync.OnceFunc(func() {
		_ = syscall.Kill(-watchdog.Process.Pid, syscall.SIGKILL)
		_ = watchdog.Wait()
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	return kill, nil
}

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
