//go:build unix

package sandbox

import (
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
)

// No system call ends a group when its parent dies. So each group is led by a shell, which waits for the end
// of a pipe that only Tandem holds open. It says when it is deaf to signals, which a program may send to its own group.
const watch = `trap '' HUP INT QUIT ILL TRAP ABRT BUS FPE SEGV SYS PIPE ALRM TERM USR1 USR2 TSTP TTIN TTOU XCPU XFSZ VTALRM PROF
echo; read -r _; kill -s KILL 0`

// startGroup starts cmd in a new group, and returns what kills that.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	watchdog := &exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", watch, "tandem-watchdog"}, Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	_, err = watchdog.StdinPipe()
	ready, outErr := watchdog.StdoutPipe()
	if err = errors.Join(err, outErr); err != nil {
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
	if _, err = ready.Read(make([]byte, 1)); err != nil {
		err = fmt.Errorf("the shell that would watch over it has ended: %w", err)
	} else {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	return kill, nil
}

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
