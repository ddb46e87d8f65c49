package xtb

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/compute/job"
	"tandem/internal/compute/molecule"
	"tandem/internal/fault"
	"tandem/internal/sandbox"
	"tandem/internal/userfile"
)

// Faults of the program.
var (
	Failed       = fault.Define("job.xtb_failed", fault.Failed, "The run's xtb.log has its output. Check the geometry, the charge and the spin.")
	NotConverged = fault.Define("job.not_converged", fault.Failed, "Start again from the run's last.xyz, or allow more with --cycles.")
)

// xtb keeps its matrices on the stack, and crashes on large molecules with the usual 8 MB.
const withStack = `ulimit -s "$(ulimit -H -s)"; exec "$@"`

// Prepare implements job.Job.
func (r *request) Prepare(_ context.Context, b *job.Bench) error {
	own := b.Config.Jobs
	path, err := sandbox.Find(own.XTB, b.Config.Dir)
	if err == nil {
		r.program, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return job.NoProgram.New("%s is not installed on the host that runs the job", own.XTB).
			WithHint("Install it with `conda install -c conda-forge xtb` or `sudo apt-get install xtb`, or set jobs.xtb in tandem.toml to its path.")
	}
	prefix := filepath.Dir(filepath.Dir(r.program))
	b.Sandbox.ReadOnly = []string{r.program, filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib64")}
	for _, folder := range b.Config.Sandbox.Read {
		b.Sandbox.ReadOnly = append(b.Sandbox.ReadOnly, b.Config.Path(folder))
	}
	b.Sandbox.Env = slices.DeleteFunc(b.Sandbox.Env, func(v string) bool { return strings.HasPrefix(v, "OMP_NUM_THREADS=") })
	b.Sandbox.Env = append(b.Sandbox.Env, fmt.Sprintf("OMP_NUM_THREADS=%d", own.Threads), fmt.Sprintf("OMP_STACKSIZE=%dM", max(1, own.MemoryMB/4/own.Threads)),
		"GFORTRAN_UNBUFFERED_PRECONNECTED=y")
	return nil
}

// A log keeps what xtb prints, and passes on the cycles of an optimisation.
type log struct {
	bench *job.Bench
	text  bytes.Buffer
	said  time.Time
}

func (l *log) Write(p []byte) (int, error) {
	if _, rest, found := bytes.Cut(p, []byte("CYCLE ")); found && time.Since(l.said) > time.Second {
		if cycle, _, whole := bytes.Cut(bytes.TrimLeft(rest, " "), []byte(" ")); whole {
			l.bench.Say("Optimising: cycle " + string(cycle))
			l.said = time.Now()
		}
	}
	return l.text.Write(p)
}

// call runs xtb once, and returns what it printed. It gets Tandem's own plain file and an empty
// folder, since it would take up what an earlier call left there.
func (r *request) call(ctx context.Context, l *log, m molecule.Molecule, flags ...string) (string, error) {
	b := l.bench
	left, err := os.ReadDir(b.Sandbox.Work)
	for _, entry := range left {
		err = errors.Join(err, os.RemoveAll(b.Path(entry.Name())))
	}
	if err := errors.Join(err, os.WriteFile(b.Path("in.xyz"), []byte(m.XYZ()), 0o644), os.Chmod(b.Path("in.xyz"), 0o644)); err != nil {
		return "", err
	}
	argv := []string{"/bin/sh", "-c", withStack, "sh", r.program, "in.xyz", "--gfn", r.Method[3:],
		"--chrg", strconv.Itoa(*r.molecule.Charge), "--uhf", strconv.Itoa(*r.molecule.Unpaired)}
	if r.Solvent != "" {
		argv = append(argv, "--alpb", r.Solvent)
	}
	start := l.text.Len()
	status, err := b.Execute(ctx, l, l, append(argv, flags...)...)
	printed := l.text.String()[start:]
	if err == nil && status != 0 {
		err = explain(printed, status, b.Config.Jobs.MemoryMB)
	}
	return printed, err
}

func explain(printed string, status, memoryMB int) error {
	lower := strings.ToLower(printed)
	if slices.ContainsFunc([]string{"allocat", "failed to map segment", "out of memory"}, func(sign string) bool { return strings.Contains(lower, sign) }) {
		return job.OverLimit.New("xtb needs more memory than jobs.memory_mb, which is %d MB", memoryMB)
	}
	// Its errors are numbered down to -1-, which is the first cause.
	_, cause, _ := strings.Cut(printed[max(0, strings.LastIndex(printed, "[ERROR]")):], "\n-1- ")
	if cause == "" && status > 128 {
		return Failed.New("xtb crashed with signal %d, as it does when jobs.memory_mb (%d MB) is too little", status-128, memoryMB)
	}
	printed = strings.TrimSpace(printed)
	cause, _, _ = strings.Cut(cmp.Or(cause, printed[strings.LastIndex(printed, "\n")+1:]), "\n")
	return Failed.New("xtb ended with status %d: %.200s", status, strings.TrimSpace(cause))
}

// read takes in a file that xtb should have left.
func read[T any](b *job.Bench, name string, parse func(io.Reader) (T, error)) (value T, err error) {
	file, err := b.Open(name)
	if err != nil {
		return value, Failed.New("xtb left no %s", name)
	}
	defer file.Close()
	return parse(file)
}

func readGeometry(b *job.Bench, name string) (molecule.Molecule, error) {
	return read(b, name, func(from io.Reader) (m molecule.Molecule, err error) {
		text, err := userfile.ReadFrom(from, name, 1)
		if err == nil {
			m, err = molecule.ParseOne(text, name)
		}
		if err != nil {
			return m, Failed.New("xtb gave an impossible geometry: %s", err)
		}
		return m, nil
	})
}
