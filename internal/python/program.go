package python

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/run"
	"tandem/internal/sandbox"
)

// Raised is the fault of a procedure whose code has failed.
var Raised = fault.Define("procedure.failed", fault.Failed, "Its output has the traceback.")

// launcherFile holds the script that starts sealed code.
const launcherFile = ".launch.py"

// Sealed is code that can import no file but its own, and starts in an empty folder.
type Sealed struct {
	Name     string            // for messages
	Launcher string            // one of Tandem's scripts. It says through the pipe what the code returned.
	Files    map[string]string // by their paths beside the launcher
	Args     []string
}

// sealedBench writes the code to a folder of its own, and sets the sandbox up around it.
func (r *Runner) sealedBench(ctx context.Context, code Sealed) (*bench, error) {
	if err := r.gate.Allows(r.runs.DB.Read(ctx), Kind); err != nil {
		return nil, err
	}
	e, err := r.environment(ctx)
	if err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp("", "tandem-procedure")
	if err != nil {
		return nil, run.ArtifactFailed.New("%w", err)
	}
	folder, work := filepath.Join(home, "code"), filepath.Join(home, "work")
	b := &bench{Confined: r.Confine(work), planFile: ".plan", kept: map[string]keptFile{}, began: time.Now()}
	b.close = func() {
		if b.root != nil {
			_ = b.root.Close()
		}
		_ = os.RemoveAll(home)
	}
	files := map[string]string{launcherFile: code.Launcher}
	maps.Copy(files, code.Files)
	err = cmp.Or(os.Chmod(home, 0o711), os.Mkdir(work, 0o755))
	for path, text := range files {
		path = filepath.Join(folder, path)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	if err == nil {
		b.root, err = os.OpenRoot(work)
	}
	if err != nil {
		b.close()
		return nil, run.ArtifactFailed.New("the code cannot be laid out for the sandbox: %w", err)
	}
	sources := slices.DeleteFunc(slices.Sorted(maps.Keys(code.Files)), func(path string) bool { return filepath.Ext(path) != ".py" })
	b.name(folder+"/", "")
	for _, source := range sources {
		b.name(filepath.Join(folder, source), r.knownAs("procedures", source, code.Files[source]))
	}
	b.show(r.config, e.Interpreter, folder)
	b.load(r.config.Sandbox, e.Interpreter, append([]string{filepath.Join(folder, launcherFile)}, code.Args...), sources)
	return b, nil
}

// verdict says why sealed code has not returned, if it has not.
func (p *pipe) verdict(name string, b *bench, exit sandbox.Exit, printed string) error {
	const signalled = 128
	last := block.Clip(printed[strings.LastIndex(strings.TrimSpace(printed), "\n")+1:], 300)
	switch {
	case exit.Status == 0 && p.returned != nil:
		return nil
	case b.refused():
		return Blocked.New("%s was not run: %s", name, strings.TrimSpace(printed))
	case b.missing() != nil:
		packages := strings.Join(b.missing(), " ")
		return Lacking.New("%s needs packages that are not installed: %s", name, packages).WithHint("Run `tandem env add %s`.", packages)
	case exit.Status > signalled:
		return Raised.New("%s was killed by signal %d", name, exit.Status-signalled).WithHint("Look at its output.")
	}
	if e, found := b.raised(""); found {
		e.File = cmp.Or(e.File, name)
		return explained(Raised.New("%s", e), e)
	}
	return Raised.New("%s ended with status %d before it had returned%s", name, exit.Status, strings.TrimRight(": "+last, ": \n")).
		WithHint("Look at its output.")
}

// Evaluate runs sealed code that can only read the machine, and gives what it returned.
func (r *Runner) Evaluate(ctx context.Context, code Sealed) (json.RawMessage, error) {
	b, err := r.sealedBench(ctx, code)
	if err != nil {
		return nil, err
	}
	defer b.close()
	printed, p := &sandbox.Ends{Tail: keptAtEnds}, r.readingPipe()
	b.Stdout, b.Stderr = printed, printed
	exit, err := p.run(ctx, b.Confined)
	if err == nil {
		err = p.verdict(code.Name, b, exit, printed.Joined(""))
	}
	if failure := fault.From(err); errors.Is(err, Raised) { // there is no run to keep its output
		advice := "Mend the code."
		if failure.Exception != nil {
			advice = failure.Hint
		}
		err = failure.WithHint("%s Nothing was written.", advice)
	}
	return p.returned, err
}

// A Driving says how sealed code is to drive a writer.
type Driving struct {
	// Within is the run that keeps its output and its files, or nil.
	Within *run.Active
	// Approved code reads at full speed, and its time is bounded by its envelope alone.
	Approved bool
}

// program implements action.Program.
type program struct {
	calls   chan action.Call
	answers chan answer
	kill    context.CancelFunc
	ended   chan struct{}

	ending action.Ending
	err    error
}

type answer struct {
	result any
	err    error
}

// Drive starts sealed code, whose reads, moves and rows become the program's calls.
func (r *Runner) Drive(ctx context.Context, code Sealed, how Driving) (action.Program, error) {
	b, err := r.sealedBench(ctx, code)
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancel(ctx)
	running := &program{calls: make(chan action.Call), answers: make(chan answer, 1), kill: kill, ended: make(chan struct{})}
	p := &pipe{machine: r.Machine, drive: running.forward, pace: gentlePace()}
	if how.Approved {
		p.pace, b.Limits.Timeout = nil, 365*24*time.Hour
	}
	go func() {
		defer close(running.ended)
		defer close(running.calls)
		defer b.close()
		running.ending, running.err = p.drives(ctx, code, b, how.Within)
	}()
	return running, nil
}

// drives runs the code to its end, and keeps what it leaves.
func (p *pipe) drives(ctx context.Context, code Sealed, b *bench, within *run.Active) (ending action.Ending, err error) {
	if within == nil {
		printed := &sandbox.Ends{Tail: keptAtEnds}
		b.Stdout, b.Stderr = printed, printed
		exit, err := p.run(ctx, b.Confined)
		return action.Ending{Returned: p.returned}, cmp.Or(err, p.verdict(code.Name, b, exit, printed.Joined("")))
	}
	b.reserved = []string{outputFile, run.MetricsFile}
	for _, path := range slices.Sorted(maps.Keys(code.Files)) {
		name := strings.ReplaceAll(path, "/", "-")
		if _, err := keep(within, name, strings.NewReader(code.Files[path])); err != nil {
			return ending, err
		}
		b.reserved = append(b.reserved, name)
	}
	out := newOutput(within, false)
	b.Stdout, b.Stderr = out, out
	exit, err := p.run(ctx, b.Confined)
	output, saved := out.close(err != nil || exit.Status != 0)
	ending = action.Ending{Returned: p.returned, Output: output}
	if err != nil { // a way back must not wait for its files
		return ending, err
	}
	return ending, cmp.Or(p.verdict(code.Name, b, exit, output), saved, b.collect(within))
}

func (p *program) forward(ctx context.Context, call action.Call) (any, error) {
	select {
	case p.calls <- call:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case a := <-p.answers:
		return a.result, a.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *program) Calls() <-chan action.Call { return p.calls }

func (p *program) Answer(result any, err error) { p.answers <- answer{result, err} }

func (p *program) End() (action.Ending, error) {
	p.kill()
	<-p.ended
	return p.ending, p.err
}
