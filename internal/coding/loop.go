package coding

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/coding/backlog"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/git"
	"tandem/internal/run"
)

// mostRestarts bounds how often a job is taken up again after its process died.
const mostRestarts = 3

// Unfinished is the fault of a loop that has parked some of its tasks, or could not start them.
var Unfinished = fault.Define("code.unfinished", fault.Failed, "The report says why. Finished branches still wait for their approvals. Set a parked task to todo to have it tried again.")

// A Loop asks for the backlog to be worked through.
type Loop struct {
	Model  string `json:"model,omitempty"`
	Tokens int64  `json:"tokens,omitempty"` // 0 for code.tokens
	NoPR   bool   `json:"no_pr,omitempty"`
}

// Spec describes its run.
func (l Loop) Spec() run.Spec {
	return run.Spec{Kind: KindLoop, Input: l, AgentType: Kind, Summary: "work through the backlog"}
}

// A charter is the payload of a loop's approval: its bounds, not its content.
type charter struct {
	Job    job           `json:"job"` // what every task's has in common, with the whole budget
	Base   git.Branch    `json:"base"`
	Tasks  []string      `json:"tasks"`
	Fetch  bool          `json:"fetch"`
	NoPR   bool          `json:"no_pr"`
	Blocks []block.Block `json:"ui_blocks"`
}

// A Step is what became of one try at a task.
type Step struct {
	Task   string   `json:"task"`
	State  string   `json:"state"` // done, parked, or blocked until a new task is done
	Why    string   `json:"why,omitempty"`
	Branch string   `json:"branch,omitempty"`
	Commit string   `json:"commit,omitempty"` // of a blocked task, its draft
	Push   string   `json:"push,omitempty"`   // the run that waits to push it, which `tandem undo` also takes
	Flags  []string `json:"flags,omitempty"`
	Fixes  int      `json:"fixes"`
	Signed bool     `json:"environment_sign,omitempty"` // the tests' own output pointed at the environment
}

const stepBlocked = "blocked"

// A Ledger is a loop's result, and all that it remembers between two tasks.
type Ledger struct {
	Steps   []Step   `json:"steps"`
	Tokens  int64    `json:"tokens"`
	Energy  int      `json:"energy"`
	Added   []string `json:"added,omitempty"` // tasks about the environment
	Fetched string   `json:"fetched,omitempty"`
	Current *current `json:"current,omitempty"`
}

// current is the task whose job is under way.
type current struct {
	Task     string `json:"task"`
	Job      job    `json:"job"`
	Into     string `json:"into"`
	Tip      string `json:"tip"`
	Restarts int    `json:"restarts"`
	Fetched  bool   `json:"fetched,omitempty"` // dependencies were downloaded for it
}

// A looping is one pass through a loop's function, which ends whenever it waits for a job.
type looping struct {
	*Engine
	charter
	Ledger
	active *run.Active
}

func (e *Engine) workThrough(ctx context.Context, a *run.Active) error {
	l := &looping{Engine: e, active: a, Ledger: recall[Ledger](a.Run)}
	ap, err := gate.Latest(e.runs.DB.Read(ctx), a.ID, Kind)
	if err == nil && !ap.Used.IsZero() {
		err = json.Unmarshal(ap.Payload, &l.charter)
	} else if ap, err = e.approved(ctx, a, &l.charter, func() (gate.Question, error) { return e.proposeLoop(ctx, a) }); err == nil {
		err = e.begin(a, ap)
	}
	if errors.Is(err, backlog.NoTask) && exists(e.Backlog()) {
		a.Blocks = []block.Block{block.OfLines("", err.Error()+".")}
		return nil
	}
	if err != nil {
		return err
	}
	for more := true; more && err == nil; {
		more, err = l.step(ctx)
	}
	if errors.Is(err, run.ErrWaiting) {
		return err
	}
	if left := l.report(); len(left) > 0 && err == nil {
		err = Unfinished.New("the loop has done what it can, and left these tasks: %s", strings.Join(left, ", "))
	}
	return cmp.Or(err, a.Keep("report.md", block.Markdown(a.Blocks)))
}

func (e *Engine) proposeLoop(ctx context.Context, a *run.Active) (q gate.Question, err error) {
	var request Loop
	s, err := e.site(ctx)
	list, failed := backlog.Load(e.Backlog())
	if err = cmp.Or(err, failed, a.Decode(&request)); err != nil {
		return q, err
	}
	first, found := list.Next(s.built)
	if !found {
		return q, backlog.NoTask.New("%s has no task that can start", filepath.Base(list.Path))
	}
	if err := list.Set(first.ID, backlog.Todo, ""); err != nil { // a list that cannot be edited is refused before any work
		return q, err
	}
	c := charter{Base: s.base, Fetch: e.config.Policy.Install != config.Deny, NoPR: request.NoPR}
	if c.Job, err = e.newJob(s.Repo, wantChanges, request.Model); err == nil {
		c.Job.Checks, err = e.checks(ctx, s)
	}
	if err != nil {
		return q, err
	}
	c.Job.Tokens = cmp.Or(request.Tokens, c.Job.Tokens)
	var rows [][]string
	for _, t := range list.Tasks {
		if t.Status == backlog.Todo && !s.built(t) {
			c.Tasks, rows = append(c.Tasks, t.ID), append(rows, []string{t.ID, t.Title, cmp.Or(strings.Join(t.Scope, ", "), "all that is allowed")})
		}
	}
	facts := []string{fmt.Sprintf("The model %s works from %s, within %s.", c.Job.Model, short(s.base.Commit), strings.Join(c.Job.Rules.Allow, ", ")),
		fmt.Sprintf("Its code runs in the sandbox, under `%s`, with up to %d fixes a task.", c.Job.Checks.Test, c.Job.Fixes),
		fmt.Sprintf("The budget is %d tokens, and %d model calls and tool calls a task.", c.Job.Tokens, c.Job.Energy),
		"It writes branches below agent/, and statuses and tasks about the environment in " + filepath.Base(list.Path) + ".",
		"A task about the environment has no scope of its own: it may change all that is allowed.",
		"Each branch needs its own approval before it leaves this machine."}
	if c.Fetch {
		facts = append(facts, "If a dependency is missing, it downloads what that commit locks, and nothing else: in go.sum, "+e.config.Code.Lock+", uv.lock, poetry.lock or package-lock.json.")
	}
	c.Blocks = []block.Block{block.OfTable("Tasks", []string{"task", "title", "scope"}, rows), block.OfLines("", facts...)}
	return gate.Question{Summary: fmt.Sprintf("work through %d tasks in worktrees, for at most %d tokens", len(c.Tasks), c.Job.Tokens), Payload: c}, nil
}

// report shows the ledger, and returns the tasks that are not done.
func (l *looping) report() (left []string) {
	var rows [][]string
	var flags, waiting []string
	for _, step := range l.Steps {
		rows = append(rows, []string{step.Task, step.State, fmt.Sprint(step.Fixes), step.Branch, step.Push, step.Why})
		for _, flag := range step.Flags {
			flags = append(flags, step.Task+": "+flag)
		}
	}
	for _, id := range slices.Concat(l.Added, l.Tasks) {
		if !slices.ContainsFunc(l.Steps, func(step Step) bool { return step.Task == id && step.State != stepBlocked }) {
			waiting = append(waiting, id)
		}
		if !slices.ContainsFunc(l.Steps, func(step Step) bool { return step.Task == id && step.State == backlog.Done }) {
			left = append(left, id)
		}
	}
	facts := []string{fmt.Sprintf("It used %d of %d tokens, and %d model calls and tool calls.", l.Tokens, l.Job.Tokens, l.Energy),
		"Each branch needs its own approval to leave this machine. `tandem code push TASK` shows one and asks.",
		"To have a branch revised, find it with `tandem approvals list`, and reject it with a comment."}
	if len(waiting) > 0 {
		facts = append(facts, "Not finished: "+strings.Join(waiting, ", ")+".")
	}
	l.active.Blocks = []block.Block{block.OfTable("The loop's report", []string{"task", "state", "fixes", "branch", "run", "why"}, rows), block.OfLines("", facts...)}
	if len(flags) > 0 {
		l.active.Blocks = append(l.active.Blocks, block.OfLines("These may weaken tests", flags...))
	}
	keep(l.active, l.Ledger)
	return left
}
