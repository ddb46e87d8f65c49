// Package python runs scripts, a model's code and other commands in the sandbox, behind the gate.
//
// What runs is the text that policy or a person allowed. It can read the machine through a pipe.
// It changes the machine only as a procedure, within an approved envelope, or by emitting a plan.
package python

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/sandbox"
)

// Kind is the kind of a confined run and of its approval, and its key in the policy.
const Kind = "execute"

// MaxSourceMB bounds a script.
const MaxSourceMB = 1

// mostInstalls bounds how often one script goes back for packages.
const mostInstalls = 3

// Faults of confined code.
var (
	Exited  = fault.Define("execute.exited", fault.Failed, "Its output says why.")
	Blocked = fault.Define("execute.blocked", fault.Refused, "Do without those imports and calls. Code reaches the machine only through tandem.machine and emit_plan.")
)

// A Request is Python source with its arguments or, with no Name, a command.
type Request struct {
	Name   string   `json:"name,omitempty"` // of the script's file
	Source string   `json:"source,omitempty"`
	Args   []string `json:"args,omitempty"`
	Folder string   `json:"folder,omitempty"` // below scripts/, if that is where it lies; it can import its neighbours
	Stream string   `json:"stream,omitempty"` // from Attach

	Files map[string]string `json:"files,omitempty"` // further sources by their file names, which it can import
	Needs []string          `json:"needs,omitempty"` // requirements that the environment must meet first

	Origins map[string]string `json:"origins,omitempty"` // where in the workspace each of Files is from
}

// Spec describes the run that executes it.
func (r Request) Spec() run.Spec { return run.Spec{Kind: Kind, Input: r, Summary: r.summary()} }

func (r Request) summary() string { return strings.TrimSpace(r.Name + " " + strings.Join(r.Args, " ")) }

// A Result is how confined code ended.
type Result struct {
	Status  int      `json:"status"` // -1 if it did not end by itself
	Sandbox string   `json:"sandbox"`
	Output  string   `json:"output,omitempty"` // its start and its end; output.txt has all of a long one
	Plan    *Emitted `json:"plan,omitempty"`

	Missing  []string `json:"missing,omitempty"`  // packages that it is waiting for
	Installs int      `json:"installs,omitempty"` // that it has asked for
}

// Emitted is a plan that the code proposed, and what came of it.
type Emitted struct {
	Plan   *plan.Plan      `json:"proposed,omitempty"` // until its run has ended
	Run    string          `json:"run,omitempty"`
	State  run.State       `json:"state,omitempty"`
	Error  *fault.Error    `json:"error,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
}

// A Runner executes confined code.
type Runner struct {
	// Machine is what the code can read.
	Machine Machine
	// Advisories says what is known against packages, given their versions.
	Advisories func(ctx context.Context, versions map[string]string) ([]Vulnerability, error)

	runs     *run.Runs
	gate     *gate.Gate
	config   *config.Config
	host     sandbox.Host
	attached sync.Map
}

// Register makes confined code and installs kinds of run.
func Register(runs *run.Runs, g *gate.Gate, c *config.Config, host sandbox.Host) *Runner {
	r := &Runner{runs: runs, gate: g, config: c, host: host}
	runs.Kinds[Kind] = run.Kind{Run: r.run, Policy: Kind}
	runs.Kinds[KindInstall] = run.Kind{Run: r.install, Undo: undoInstall, Policy: KindInstall}
	runs.OnMove = append(runs.OnMove, run.NoteUndoing(KindInstall))
	return r
}

// order is the payload of the approval.
type order struct {
	Request
	Blocks []block.Block `json:"ui_blocks"`
}

func (r *Runner) run(ctx context.Context, a *run.Active) error {
	var result Result
	var err error
	if a.Result != nil {
		err = json.Unmarshal(a.Result, &result)
	}
	// With a plan, it has run and has been waiting for that. Any other result is of a try that lacked a package, or that a shutdown cut off.
	for err == nil && result.Plan == nil {
		if err := r.supply(ctx, a, result); err != nil {
			return err
		}
		a.Result, a.Blocks = nil, nil
		installs := result.Installs
		result, err = r.execute(ctx, a)
		if result.Installs = installs; result.Missing != nil && installs < mostInstalls {
			result.Installs, err = installs+1, nil
		}
		if result.Sandbox != "" || result.Installs > 0 {
			a.Result, _ = json.Marshal(result) // it holds only plain data
		}
		if result.Installs == installs {
			break
		}
	}
	if err != nil || result.Plan == nil {
		return err
	}
	child, err := a.Await(run.Spec{Kind: plan.Kind, Key: "emitted", Summary: result.Plan.Plan.Title(), Input: plan.Request{Plan: result.Plan.Plan, ByModel: true}})
	if err != nil {
		return err
	}
	result.Plan = &Emitted{Run: child.ID, State: child.State, Error: child.Error, Result: child.Result}
	a.Result, err = json.Marshal(result)
	if err == nil && child.Error != nil { // the run ends as its plan did
		return fmt.Errorf("the code ran, but the plan that it emitted (run %s) ended %s: %w", child.ID, child.State, child.Error)
	}
	return err
}

// supply waits for the packages that the last try lacked.
func (r *Runner) supply(ctx context.Context, a *run.Active, last Result) error {
	if last.Missing == nil {
		return nil
	}
	return r.obtain(ctx, a, fmt.Sprint("install ", last.Installs), last.Missing)
}

// provide makes sure, before code is put to anyone, that the environment is built and meets what the code declares.
func (r *Runner) provide(ctx context.Context, a *run.Active, request Request) (Interpreter, error) {
	e, err := r.environment(ctx)
	if request.Name == "" { // a command may not need Python at all
		return e.Interpreter, nil
	}
	if err == nil && e.unbuilt {
		err = r.obtain(ctx, a, "build", nil)
	}
	var unmet []string
	if err == nil {
		unmet, err = r.Unmet(ctx, request.Needs)
	}
	if len(unmet) > 0 {
		err = r.obtain(ctx, a, "needs", unmet)
	}
	if err == nil && (e.unbuilt || len(unmet) > 0) {
		e, err = r.environment(ctx)
	}
	return e.Interpreter, err
}

func (r *Runner) execute(ctx context.Context, a *run.Active) (result Result, err error) {
	var o order
	from := r.runs.DB.Read(ctx)
	if err := cmp.Or(a.Decode(&o.Request), r.gate.Allows(from, Kind)); err != nil {
		return result, err
	}
	python, err := r.provide(ctx, a, o.Request)
	if err != nil {
		return result, err
	}
	grant, err := r.gate.Obtain(ctx, a, Kind, &o, func() (gate.Question, error) {
		o.Blocks = []block.Block{block.OfLines("To run in the sandbox: "+o.summary(), strings.Split(o.Source, "\n")...)}
		for _, name := range slices.Sorted(maps.Keys(o.Files)) {
			o.Blocks = append(o.Blocks, block.OfLines(name, strings.Split(o.Files[name], "\n")...))
		}
		return gate.Question{Summary: "run in the sandbox: " + a.Summary, Payload: o}, nil
	})
	if err != nil {
		return result, err
	}
	bench, err := r.prepare(ctx, a, o.Request, python)
	if err != nil {
		return result, err
	}
	defer bench.close()
	if err := grant.Begin("execute.started", map[string]any{"in_view": bench.ReadOnly}); err != nil {
		return result, err
	}
	var out *output
	if found, attached := r.attached.Load(o.Stream); attached {
		s := found.(*attachment)
		if bench.Stdin, bench.Stdout, bench.Stderr = s, s.Stdout, s.Stderr; s.spent.Load() {
			return result, Lacking.New("the package is installed now, but the first try has used up standard input").WithHint("Run the command again.")
		}
		out = newOutput(a, true)
		bench.Stdout, bench.Stderr = io.MultiWriter(s.Stdout, out), io.MultiWriter(s.Stderr, out)
	} else {
		out = newOutput(a, false)
		bench.Stdout, bench.Stderr = out, out
	}
	exit, err := r.runReading(ctx, bench, o.Name != "")
	if result = (Result{Status: exit.Status, Sandbox: exit.Backend}); err != nil {
		result.Status = -1
	}
	var saved error
	result.Output, saved = out.close(result.Status != 0)
	err = cmp.Or(err, saved)
	if errors.Is(err, sandbox.OverDisk) {
		bench.discard()
		err = fmt.Errorf("%w; the files that it wrote were removed", err)
	} else if ctx.Err() == nil {
		err = cmp.Or(err, bench.collect(a))
	}
	switch {
	case err != nil:
	case exit.Status != 0 && bench.refused():
		err = Blocked.New("%s was not run, because it imports or calls what the policy blocks", o.Name)
	case exit.Status != 0 && bench.missing() != nil:
		result.Missing, err = r.lacking(ctx, o.Name, bench.missing())
	case exit.Status != 0:
		err = bench.exited(cmp.Or(o.Name, o.summary()), exit.Status, result.Output)
	default:
		result.Plan, err = emitted(bench)
	}
	return result, err
}

// lacking gives the fault of a script that could not import something, and those of the packages that are worth proposing.
func (r *Runner) lacking(ctx context.Context, script string, packages []string) ([]string, error) {
	e, err := r.environment(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range packages {
		if !e.unbuilt && e.Versions()[name] != "" {
			return nil, Lacking.New("the package %s is installed, but does not have the module that %s imports", name, script).
				WithHint("Another package must provide it. Install that with `tandem env add`, and take this one out with `tandem env remove`.")
		}
	}
	return packages, Lacking.New("%s still lacks %s", script, strings.Join(packages, ", "))
}

func emitted(b *bench) (*Emitted, error) {
	text, err := b.read(b.planFile, plan.MaxFileMB)
	if errors.Is(err, errAbsent) {
		return nil, nil
	}
	var p plan.Plan
	if err == nil {
		p, err = plan.Parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("the plan that it emitted: %w", err)
	}
	return &Emitted{Plan: &p}, nil
}
