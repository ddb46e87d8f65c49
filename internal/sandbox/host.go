// Package sandbox starts every child process of Tandem.
//
// A Host runs the programs that a workspace configures, with the user's own rights:
// by argument list, never through a shell, and only once the start has been audited.
package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"tandem/internal/fault"
)

// Faults of programs on the host.
var (
	NotStarted    = fault.Define("program.not_started", fault.Failed, "Install the program, or give its full path in tandem.toml.")
	ProgramFailed = fault.Define("program.failed", fault.Failed, "Run the program by hand to see what it needs.")
)

// A Host starts programs unconfined. What a model wrote must never reach it as a program.
type Host struct {
	// Audit records a start before it happens. If it is nil or fails, nothing starts.
	Audit func(ctx context.Context, argv []string) error
}

// A Command is a program and its arguments, each of which arrives exactly as it is.
type Command struct {
	Argv []string // the program is a name on PATH, or a path that is absolute or relative to Dir
	Dir  string   // "" for Tandem's own
	Env  []string // NAME=value, added to Tandem's own environment

	Input string // for Output alone
}

// prepare finds the program and audits it by its full path.
func (h Host) prepare(ctx context.Context, c Command) (*exec.Cmd, error) {
	if len(c.Argv) == 0 {
		return nil, NotStarted.New("no program was named")
	}
	path, err := Find(c.Argv[0], c.Dir)
	if err != nil {
		return nil, NotStarted.New("%w", err)
	}
	if h.Audit == nil {
		return nil, fault.Unexpected.New("%s was not started: there is no audit log to record it in", path)
	}
	cmd := exec.Command(path, slices.Clone(c.Argv[1:])...)
	cmd.Dir = c.Dir
	cmd.Env = append(cmd.Environ(), c.Env...)
	if err = h.Audit(ctx, slices.Clone(cmd.Args)); err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s was not started: %w", path, err)
	}
	return cmd, nil
}

// Find returns the full path of a program, as a Command in dir would start it.
func Find(program, dir string) (path string, err error) {
	if filepath.Base(program) != program && !filepath.IsAbs(program) && program != "" {
		if program, err = filepath.Abs(filepath.Join(dir, program)); err != nil {
			return "", err
		}
	}
	if path, err = exec.LookPath(program); err != nil {
		return "", err
	}
	if kind := strings.ToLower(filepath.Ext(path)); runtime.GOOS == "windows" && (kind == ".bat" || kind == ".cmd") {
		return "", fmt.Errorf("%s is a batch file, whose arguments Windows hands to a shell: name the program that it runs", path)
	}
	return path, nil
}

// A Launched program belongs to the user: it outlives both its context and Tandem.
type Launched struct {
	PID int
	// Ended gets one answer if the program ends while Tandem runs: nil, or a ProgramFailed
	// fault. Many launchers end at once, having started or told another process.
	Ended <-chan error
}

// Launch starts a program with a window, away from Tandem's terminal and its signals.
// What it prints is added to the file at log, or dropped if that is "".
func (h Host) Launch(ctx context.Context, c Command, log string) (Launched, error) {
	cmd, err := h.prepare(ctx, c)
	if err != nil {
		return Launched{}, err
	}
	if log != "" {
		output, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return Launched{}, NotStarted.New("%s was not started: %w", cmd.Path, err).WithHint("Check that the folder of its log can be written.")
		}
		defer output.Close()
		cmd.Stdout, cmd.Stderr = output, output
	}
	cmd.SysProcAttr = detached()
	if err := cmd.Start(); err != nil {
		return Launched{}, NotStarted.New("%w", err)
	}
	ended := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		if err != nil {
			failed := ProgramFailed.New("%s ended: %w", cmd.Path, err)
			if log != "" {
				failed = failed.WithHint("What it printed is in %s.", log)
			}
			err = failed
		}
		ended <- err
	}()
	return Launched{PID: cmd.Process.Pid, Ended: ended}, nil
}
