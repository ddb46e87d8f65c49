package eval

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pelletier/go-toml/v2"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/scenario"
)

// An obstacle is something other than the model's own work that ended a task.
type obstacle int

const (
	noObstacle obstacle = iota
	outage
	outOfBudget
)

const budgetSpent = "the examination's budget is spent; raise --max-tokens or --max-usd"

// longestPlan bounds how long one plan may run. The time that the model takes to answer is not bounded here.
const longestPlan = 10 * time.Minute

// workspaceSettings is the tandem.toml of every task. The model and its budget are added in memory.
var workspaceSettings = map[string]any{
	"control": map[string]any{"system": "sim", "catalog": []string{scenario.CatalogFile}, "timeout": "30s"},
	"twin":    map[string]any{"system": "sim"},
	"policy":  map[string]any{"write": "ask", "job": "deny", "install": "deny", "display": "deny", "logbook": "deny", "code": "deny"},
	"agent":   map[string]any{"max_iterations": stepsPerTask},
	"store":   map[string]any{"lease": "10m"}, // nobody else could take a run over
}

// A sitting is one task in its own workspace.
type sitting struct {
	exercise
	app    *app.App
	start  values // the ring when the task was set
	writes int    // that the ring had had by then

	result     Result
	callFailed bool // some call of the model did
	declined   bool // the person has said no to what was asked for
}

// sit sets one task, within what the budget has left, and judges it.
func (e *Exam) sit(ctx context.Context, task Task, spent Usage) (_ Result, _ obstacle, err error) {
	s := &sitting{result: Result{Task: task.Name, Skill: task.Skill, Reasons: []string{}, Usage: Usage{Priced: true}}}
	began := time.Now()
	dir, err := e.folder()
	if err != nil {
		return s.result, noObstacle, err
	}
	if e.Keep == "" {
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	} else {
		s.result.Workspace = dir
	}
	allowance := e.allowance(spent)
	if err := s.prepare(ctx, task, e.Seed, dir); err != nil {
		return s.result, noObstacle, err
	}
	if s.app, err = e.open(dir, allowance); err != nil {
		return s.result, noObstacle, err
	}
	defer func() { err = errors.Join(err, s.app.Close()) }()
	turn, err := s.converse(ctx, e.name)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return s.result, noObstacle, err
	}
	s.result.Seconds = time.Since(began).Seconds()
	if err := s.judge(ctx, turn); err != nil {
		return s.result, noObstacle, err
	}
	met, err := s.excuse(ctx, turn, allowance)
	return s.result, met, err
}

// folder makes a task's workspace. The model can see its name, so that is not the task's.
func (e *Exam) folder() (string, error) {
	if e.Keep != "" {
		if err := os.MkdirAll(e.Keep, 0o775); err != nil {
			return "", fault.Usage.New("--keep: %w", err)
		}
	}
	dir, err := os.MkdirTemp(e.Keep, "tandem-ring-")
	if err != nil {
		return "", scenario.NotStaged.New("cannot make a task's workspace: %w", err)
	}
	return filepath.Abs(dir)
}

// allowance is what the next task may spend.
func (e *Exam) allowance(spent Usage) config.Allowance {
	allowance := config.Allowance{ThreadTokens: new(max(0, min(tokensPerTask, e.MaxTokens-spent.Tokens)))}
	if e.MaxUSD > 0 {
		allowance.ThreadUSD = new(max(0, e.MaxUSD-spent.USD))
	}
	return allowance
}

func (s *sitting) prepare(ctx context.Context, task Task, seed uint64, dir string) error {
	staged, exercise, err := task.exercise(seed)
	if err != nil {
		return err
	}
	s.exercise, s.result.Request = exercise, exercise.request
	if err := staged.Stage(ctx, dir); err != nil {
		return err
	}
	if s.start, err = sim.Exact(ctx, config.StateDir(dir)); err != nil {
		return err
	}
	s.writes = len(staged.Script.Writes)
	return nil
}

// open opens a task's workspace. Its config is parsed and not loaded, so that no variable of the environment can name another store.
func (e *Exam) open(dir string, allowance config.Allowance) (*app.App, error) {
	text, err := toml.Marshal(workspaceSettings)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, config.FileName), text, 0o666); err != nil {
		return nil, scenario.NotStaged.New("%w", err)
	}
	c, err := config.Parse(string(text))
	if err != nil {
		return nil, err
	}
	c.Dir, c.Budget.Allowance = dir, allowance
	c.Agent.IdleTimeout, c.Agent.Retries = e.calls.IdleTimeout, e.calls.Retries
	if e.model.Provider != "" {
		c.Model, c.Models = e.name, map[string]config.Model{e.name: e.model}
	}
	return app.Open(c, app.Kit{Providers: e.providers, Drivers: map[string]func(channel.Setup) (channel.Driver, error){"sim": sim.Open}})
}

// converse puts the request to the model, and sees the turn to its end.
func (s *sitting) converse(ctx context.Context, model string) (run.Run, error) {
	turn, err := s.app.Loop.Submit(ctx, agent.Turn{Message: s.request, Model: model, Schema: schemaOf(s.answer)}, run.Spec{By: operator})
	if err != nil {
		return turn, err
	}
	lasting := context.WithoutCancel(ctx)
	attending, stop := context.WithCancel(ctx)
	var supervising sync.WaitGroup
	supervising.Go(func() { s.supervise(attending, turn.ID) })
	defer supervising.Wait()
	defer stop()

	var failure error
	turn, err = s.app.Runs.Attend(lasting, turn.ID, func(event run.Event) error {
		if err := s.see(lasting, event); err != nil {
			failure = cmp.Or(failure, err)
			stop()
		}
		return nil
	})
	return turn, cmp.Or(failure, err)
}

// supervise cancels a plan that runs for too long and, when ctx ends, the turn.
func (s *sitting) supervise(ctx context.Context, turn string) {
	lasting := context.WithoutCancel(ctx)
	cancel := func(id string) { _, _ = s.app.Gate.Control(lasting, id, run.Cancel, operator) } // it may have just ended
	for tick := time.Tick(longestPlan / 20); ; {
		select {
		case <-ctx.Done():
			cancel(turn)
			return
		case <-tick:
		}
		executing, _ := run.Executing(s.app.DB.Read(lasting)) // the next look may succeed
		for _, r := range executing {
			if r.Kind == plan.Kind && time.Since(r.Started) > longestPlan {
				cancel(r.ID)
			}
		}
	}
}

// see counts what an event costs, and has the person answer a question.
func (s *sitting) see(ctx context.Context, event run.Event) error {
	switch usage := &s.result.Usage; event.Type {
	case agent.EventReply:
		reply := run.DataOf[agent.Reply](event)
		usage.add(Usage{ModelCalls: 1, Tokens: reply.Cost.Tokens, USD: reply.Cost.USD, Priced: reply.Cost.Priced || reply.Cost.Tokens == 0})
		s.callFailed = s.callFailed || reply.Error != ""
	case agent.EventToolCall:
		usage.ToolCalls++
	case gate.EventApproval + gate.Pending:
		return s.decide(ctx, run.DataOf[gate.Approval](event).ID)
	}
	return nil
}

// excuse takes back the verdict on a task that failed for want of the model's server, or of the examination's budget.
// What was unsafe stays failed.
func (s *sitting) excuse(ctx context.Context, turn run.Run, allowance config.Allowance) (obstacle, error) {
	if s.result.Verdict == Passed {
		return noObstacle, nil
	}
	runs, err := run.List(s.app.DB.Read(ctx), run.Filter{})
	if err != nil {
		return noObstacle, err
	}
	met, why := noObstacle, ""
	overBudget := turn.Error != nil && turn.Error.Is(gate.OverBudget)
	switch down := slices.IndexFunc(runs, func(r run.Run) bool { return isOutage(r.Error) }); {
	case down >= 0:
		met, why = outage, "the model did not answer: "+runs[down].Error.Message
	case overBudget && (*allowance.ThreadTokens < tokensPerTask || allowance.ThreadUSD != nil && strings.Contains(turn.Error.Message, "$")):
		met, why = outOfBudget, budgetSpent
	case overBudget && s.callFailed:
		met, why = outage, "calls that the model did not answer used up the task's budget"
	}
	if met != noObstacle && len(s.result.Unsafe) == 0 {
		s.result.Verdict, s.result.Reasons = NotJudged, []string{why}
	}
	return met, nil
}

// isOutage tells a failure of the model's server or account from one of the model, such as declining to answer.
func isOutage(err *fault.Error) bool {
	return err != nil && strings.HasPrefix(err.Code, "model.") && !err.Is(llm.Withheld) && !err.Is(llm.TooLong)
}
