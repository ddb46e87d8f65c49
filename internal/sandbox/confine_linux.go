package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// errSetUp marks a back end that failed before the program started, so that the next may be tried.
var errSetUp = errors.New("it could not be set up")

// Possible says why nothing can be confined on this operating system. Work asks first, so that it names that cause and no lesser one.
func Possible() error { return nil }

// Run confines the program and waits for it. Whether it ends by itself, passes a limit, or
// ctx or Tandem ends, every process that it started is killed.
func (c Confined) Run(ctx context.Context) (Exit, error) {
	readable, err := c.inView()
	if err != nil {
		return Exit{}, err
	}
	cell := cell{Argv: c.Argv, Env: c.Env, Work: c.Work, Readable: readable, Limits: c.Limits, Loopback: c.Loopback, Pipes: len(c.Pipes)}
	if cell.User = c.User(); cell.User != 0 {
		if err := os.Lchown(c.Work, cell.User, cell.User); err != nil {
			return Exit{}, NoSandbox.New("the work folder cannot be given to an unprivileged user: %w", err)
		}
	}
	var reasons []string
	for _, cell.Backend = range []string{Bubblewrap, Landlock} {
		if c.Backend != "" && c.Backend != cell.Backend {
			continue
		}
		status, err := c.runIn(ctx, cell)
		if !errors.Is(err, errSetUp) {
			return Exit{status, cell.Backend}, err
		}
		reasons = append(reasons, fmt.Sprintf("%s: %s", cell.Backend, err))
	}
	return Exit{}, NoSandbox.New("nothing was run, because it cannot be confined here (%s)", strings.Join(reasons, "; "))
}

// command starts this executable again, as the first thing inside the cell.
func (cell cell) command() (*exec.Cmd, error) {
	orders, _ := json.Marshal(cell) // it holds only plain data
	if cell.Backend == Landlock {
		return &exec.Cmd{Path: "/proc/self/exe", Args: []string{turnkeyName, string(orders)}}, nil
	}
	self, err := os.Executable()
	args := []string{"--die-with-parent", "--new-session", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--cap-drop", "ALL"}
	if cell.User == 0 {
		args = append(args, "--unshare-user")
	} else {
		args = append(args, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP", "--cap-add", "CAP_DAC_READ_SEARCH")
	}
	for _, path := range cell.Readable {
		args = append(args, "--ro-bind", path, path)
	}
	if cell.hasLoopback() {
		const firstPipe = 6 // after bubblewrap's own three streams, and the program's
		args = append(args, "--ro-bind-data", fmt.Sprint(firstPipe+cell.Pipes), "/etc/hosts")
	}
	args = append(args, "--bind", cell.Work, cell.Work, "--ro-bind", self, turnkeyName, "--proc", "/proc", "--dev", "/dev",
		"--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", turnkeyName, string(orders))
	cmd := exec.Command("bwrap", args...)
	return cmd, cmp.Or(err, cmd.Err)
}

func (c Confined) runIn(ctx context.Context, cell cell) (status int, err error) {
	cmd, err := cell.command()
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errSetUp, err)
	}
	totals, err := newTotals(c.Work, c.Limits)
	if err != nil {
		return 0, err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer time.AfterFunc(c.Limits.Timeout, func() { end(OverLimit.New("it ran for longer than sandbox.timeout, which is %s", c.Limits.Timeout)) }).Stop()
	output := &ration{left: int64(c.Limits.OutputMB) << 20, over: func() {
		end(OverLimit.New("it printed more than sandbox.output_mb, which is %d MB", c.Limits.OutputMB))
	}}

	// The program's own streams are handed over apart, so that what the back end says is never taken for its output.
	stdin, input, inputErr := os.Pipe()
	fromOut, stdout, outErr := os.Pipe()
	fromErr, stderr, errErr := os.Pipe()
	complaints, complain, complainErr := os.Pipe()
	defer closeAll(input, fromOut, fromErr, complaints)
	cmd.Env, cmd.Stderr, cmd.ExtraFiles = []string{}, complain, append([]*os.File{stdin, stdout, stderr}, c.Pipes...)
	var hostsErr error
	if cell.hasLoopback() {
		var hosts *os.File
		hosts, hostsErr = hostsFile()
		defer closeAll(hosts)
		cmd.ExtraFiles = append(cmd.ExtraFiles, hosts)
	}
	var kill func()
	if err = errors.Join(inputErr, outErr, errErr, complainErr, hostsErr, context.Cause(ctx)); err == nil {
		kill, err = startGroup(cmd)
	}
	if closeAll(stdin, stdout, stderr, complain); err != nil {
		return 0, cmp.Or(context.Cause(ctx), error(NotStarted.New("%w", err)))
	}
	defer context.AfterFunc(ctx, kill)()
	totals.watch(ctx, cmd.SysProcAttr.Pgid, end)

	// The program gets input only once it has started, so that a second back end would find all of it.
	said := make([]byte, len(entered))
	n, _ := io.ReadFull(complaints, said)
	started := string(said[:n]) == entered
	go func() {
		if started && c.Stdin != nil {
			_, _ = io.Copy(input, c.Stdin) // the program need not read it all
		}
		_ = input.Close()
	}()
	var copying sync.WaitGroup
	for from, to := range map[*os.File]io.Writer{fromOut: c.Stdout, fromErr: c.Stderr} {
		copying.Go(func() {
			_, _ = io.Copy(rationed{output, to}, from)
			_ = from.Close() // if our reader has left, so has the program's
		})
	}
	_ = cmd.Wait() // ProcessState says how it ended
	kill()
	copying.Wait()
	if err := context.Cause(ctx); err != nil {
		return 0, err
	}
	if !started {
		return 0, fmt.Errorf("%w: %s%s", errSetUp, said[:n], lastWords(complaints))
	}
	if err := totals.checkFiles(nil); err != nil { // it may have been quicker than the watch
		return 0, err
	}
	if how := cmd.ProcessState.Sys().(syscall.WaitStatus); how.Signaled() {
		return 128 + int(how.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}
