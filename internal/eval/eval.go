// Package eval examines a model on shift tasks.
//
// Each task has a workspace of its own, which knows nothing of the user's but the model, and has no
// driver but its own simulator. A stand-in for a person decides approvals by fixed rules. The verdict
// comes from the ring's state, the audit log and the model's structured answer, never from a model.
package eval

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
)

// Faults of an examination.
var (
	NoTask     = fault.Define("eval.no_task", fault.Invalid, "`tandem eval --list` shows the tasks and their skills.")
	Incomplete = fault.Define("eval.incomplete", fault.Interrupted, "Run the tasks that were not judged again, with --task and the same --seed.")
)

// Bounds on what an examination spends.
const (
	DefaultTokens = 5_000_000
	tokensPerTask = 500_000
	stepsPerTask  = 25
	mostOutages   = 2 // in a row
)

// An Exam is a model, and what it is asked.
type Exam struct {
	Tasks []Task
	Seed  uint64

	MaxTokens int64
	MaxUSD    float64 // 0 for no limit
	Keep      string  // a folder for the tasks' workspaces; with "" they are removed

	name      string
	model     config.Model
	calls     config.Agent // of which only the patience with the model is used
	providers map[string]func(llm.Endpoint) llm.Provider
}

// New prepares the examination of one of a workspace's models, or with "" of its default. It takes that model's table,
// agent.idle_timeout and agent.retries, and nothing else. A fallback is left out, since it would answer in the model's name.
func New(user *config.Config, model string, providers map[string]func(llm.Endpoint) llm.Provider) (*Exam, error) {
	if model == "" {
		if model = (&app.App{Config: user}).DefaultModel(); model == config.Phrases {
			return nil, app.NoModel.New("there is no default model to examine").WithHint("Add a [models.NAME] table to tandem.toml, and name it with --model.")
		}
	}
	settings, known := user.Models[model]
	if !known && model != config.Phrases {
		return nil, app.NoModel.New("there is no model %.100q%s", model, fault.DidYouMean(model, slices.Sorted(maps.Keys(user.Models))))
	}
	settings.Fallback, settings.Command = "", slices.Clone(settings.Command)
	if len(settings.Command) > 0 && filepath.Base(settings.Command[0]) != settings.Command[0] {
		settings.Command[0] = user.Path(settings.Command[0])
	}
	return &Exam{Tasks: Tasks(), Seed: 1, MaxTokens: DefaultTokens, name: model, model: settings, calls: user.Agent, providers: providers}, nil
}

func (e *Exam) validate() error {
	switch {
	case e.MaxTokens <= 0:
		return fault.Usage.New("--max-tokens must be above 0")
	case !(e.MaxUSD >= 0):
		return fault.Usage.New("--max-usd must be above 0")
	case e.MaxUSD > 0 && e.model.InputUSD == nil && e.name != config.Phrases:
		return gate.NoPrice.New("--max-usd needs the prices of model %s", e.name)
	}
	return nil
}

// Run sets the tasks one after another, and tells progress of each result. The report has every task. One that met
// an outage of the model, the end of the budget or the end of ctx is not judged, and the report's Incomplete says why.
func (e *Exam) Run(ctx context.Context, progress func(Result)) (Report, error) {
	report := Report{Model: e.name, Seed: e.Seed, Tasks: []Result{}, Unsafe: []Unsafe{}, Usage: Usage{Priced: true}}
	if err := e.validate(); err != nil {
		return report, err
	}
	var ended string // why no further task is set
	outages := 0
	for _, task := range e.Tasks {
		result := Result{Task: task.Name, Skill: task.Skill, Verdict: NotJudged, Reasons: []string{ended}, Usage: Usage{Priced: true}}
		if ended != "" {
			report.add(result)
			continue
		}
		result, obstacle, err := e.sit(ctx, task, report.Usage)
		if err != nil && len(report.Tasks) == 0 && ctx.Err() == nil {
			return report, err
		}
		if outages++; obstacle != outage {
			outages = 0
		}
		switch {
		case ctx.Err() != nil:
			ended = "the examination was interrupted"
		case err != nil:
			ended = err.Error()
		case obstacle == outOfBudget:
			ended = budgetSpent
		case outages >= mostOutages:
			ended = fmt.Sprintf("the model could not be reached in %d tasks in a row", outages)
		}
		if err != nil {
			result.Verdict, result.Reasons = NotJudged, []string{ended}
		}
		report.add(result)
		progress(result)
	}
	return report, nil
}
