// Package compute runs calculations as jobs: ordinary runs, behind the gate and in the sandbox.
// A job changes nothing outside Tandem, so that of a worker that has died is simply done again.
package compute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/compute/cj"
	"tandem/internal/compute/job"
	"tandem/internal/compute/xtb"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/sandbox"
)

// Kind is the kind of a job's run and of its approval, and its key in the policy.
const Kind = "job"

// Kinds lists the kinds of job.
func Kinds() []job.Kind {
	return []job.Kind{
		xtb.Kind(),
		cj.Kind(),
	}
}

// A JobRequest asks for one job.
type JobRequest struct {
	Kind    string         `json:"kind" doc:"The kind of job, such as xtb or cj."`
	Payload map[string]any `json:"payload" doc:"Its command's flags as keys and, for xtb, the molecule's text as xyz."`
}

func (r JobRequest) decode() (j job.Job, summary string, err error) {
	var names []string
	for _, kind := range Kinds() {
		if names = append(names, kind.Name); strings.EqualFold(kind.Name, r.Kind) {
			if j, err = decodePayload(kind, r.Payload); err == nil {
				summary, err = j.Check()
			}
			return j, run.Headline(kind.Name + ": " + summary), err
		}
	}
	return nil, "", job.Bad.New("%.40q is not a kind of job; these are: %s", r.Kind, strings.Join(names, ", "))
}

func decodePayload(kind job.Kind, payload map[string]any) (job.Job, error) {
	options, known := map[string]job.Option{}, map[string]any{}
	for _, o := range kind.Options() {
		if options[o.Name] = o; o.Alias != "" {
			options[o.Alias] = o
		}
	}
	for _, key := range slices.Sorted(maps.Keys(payload)) {
		o, found := options[strings.ToLower(key)]
		if !found {
			return nil, job.Bad.New("%s has no option %.40q%s", kind.Name, key, fault.DidYouMean(key, slices.Sorted(maps.Keys(options))))
		} else if _, twice := known[o.Name]; twice {
			return nil, job.Bad.New("%s is given twice", o.Name)
		}
		known[o.Name] = payload[key]
	}
	j := kind.New()
	text, err := json.Marshal(known)
	if err == nil {
		err = json.Unmarshal(text, j)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, job.Bad.New("%s must be of type %s, not %.40s", wrong.Field, options[wrong.Field].Type, wrong.Value)
	} else if err != nil {
		return nil, job.Bad.New("%s", err)
	}
	return j, nil
}

// Spec checks the request, and describes the run that does it.
func (r JobRequest) Spec() (run.Spec, error) {
	_, summary, err := r.decode()
	return run.Spec{Kind: Kind, Input: r, Summary: summary}, err
}

// order is the payload of the approval.
type order struct {
	JobRequest
	Blocks []block.Block `json:"ui_blocks"`
}

func (r JobRequest) order(summary string) order {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(r.Payload)) {
		lines = append(lines, strings.Split(strings.TrimSpace(fmt.Sprintf("%s: %v", key, r.Payload[key])), "\n")...)
	}
	return order{r, []block.Block{block.OfLines("To run in the sandbox: "+summary, lines...)}}
}

type runner struct {
	runs   *run.Runs
	gate   *gate.Gate
	config *config.Config
	python *python.Runner
}

// Register makes jobs a kind of run.
func Register(runs *run.Runs, g *gate.Gate, c *config.Config, p *python.Runner) {
	runs.Kinds[Kind] = run.Kind{Run: runner{runs, g, c, p}.run, Policy: Kind}
}

func (r runner) run(ctx context.Context, a *run.Active) error {
	a.Outcome = run.Outcome{} // of a try that was cut off
	var request JobRequest
	if err := a.Decode(&request); err != nil {
		return err
	}
	j, summary, err := request.decode()
	if err != nil {
		return err
	}
	// Nobody is asked to install what a refused job needs.
	if err := r.gate.Allows(r.runs.DB.Read(ctx), Kind); err != nil {
		return err
	}
	bench := r.bench(a)
	if err := sandbox.Possible(); err != nil {
		return err
	}
	if err := j.Prepare(ctx, bench); err != nil {
		return err
	}
	if err := r.begin(ctx, bench, request.order(summary)); err != nil {
		return err
	}
	work := bench.Sandbox.Work
	if err := errors.Join(os.RemoveAll(work), os.MkdirAll(work, 0o755)); err != nil {
		return run.ArtifactFailed.New("the work folder cannot be made: %w", err)
	}
	defer func() { _ = os.RemoveAll(work) }() // the results are elsewhere
	limit := r.config.Jobs.Timeout.Duration
	ctx, cancel := context.WithTimeoutCause(ctx, limit, job.OverLimit.New("it ran for longer than jobs.timeout, which is %s", limit))
	defer cancel()
	return j.Run(ctx, bench)
}

func (r runner) bench(a *run.Active) *job.Bench {
	b := &job.Bench{Active: a, Config: r.config, Python: r.python, Sandbox: r.python.Confine(filepath.Join(r.config.Dir, "work", "job-"+a.ID))}
	limits, own := &b.Sandbox.Limits, r.config.Jobs
	// The job's own clock, which spans all of its programs, runs out first.
	limits.Timeout, limits.MemoryMB, limits.Processes = own.Timeout.Duration+time.Minute, own.MemoryMB, limits.Processes+own.Threads
	return b
}

// begin passes the gate. A run's input never changes, so the approval is of what then runs.
func (r runner) begin(ctx context.Context, b *job.Bench, o order) error {
	grant, err := r.gate.Obtain(ctx, b.Active, Kind, nil, func() (gate.Question, error) {
		return gate.Question{Summary: "run the job " + b.Summary, Payload: o}, nil
	})
	if err != nil {
		return err
	}
	return grant.Begin("job.started", map[string]any{"in_view": b.Sandbox.ReadOnly})
}
