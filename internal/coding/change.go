package coding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/coding/backlog"
	"tandem/internal/coding/changeset"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/git"
	"tandem/internal/run"
	"tandem/internal/userfile"
)

// An Assignment is one coding task.
type Assignment struct {
	Goal   string `json:"goal,omitempty" doc:"What to do, in words."`
	Task   string `json:"task,omitempty" doc:"In place of a goal, a task of the backlog. With neither, its next."`
	Model  string `json:"model,omitempty"`
	DryRun bool   `json:"dry_run,omitempty" doc:"Shows the change, and runs and changes nothing."`
	NoPR   bool   `json:"no_pr,omitempty" doc:"Pushes the branch, but opens no pull request."`
	NoPush bool   `json:"no_push,omitempty" doc:"Keeps the branch on the workspace's host."`

	Plan     *changeset.Set `json:"plan,omitempty" doc:"A change set, in place of a model's. Nothing is pushed."`
	PlanName string         `json:"plan_name,omitempty" doc:"Stands in for a task where there is none."`
}

// Check refuses an assignment that says two things at once, or too much.
func (t Assignment) Check() error {
	switch {
	case t.Goal != "" && strings.TrimSpace(t.Goal) == "":
		return fault.Usage.New("the task is empty")
	case t.Goal != "" && (t.Task != "" || t.Plan != nil):
		return fault.Usage.New("a task in words cannot also have a backlog's task or a plan")
	case len(t.Goal) > agent.MaxMessageBytes:
		return fault.Usage.New("the task is longer than %d kB", agent.MaxMessageBytes>>10)
	}
	return nil
}

// A Request asks for one change set, or with the run's Subject for the way back from one.
type Request struct {
	Assignment
	ApprovedBy *run.Person `json:"approved_by,omitempty"`
}

// Spec describes the request's run.
func (r Request) Spec() run.Spec {
	return run.Spec{Kind: Kind, Input: r, AgentType: Kind, Summary: "change the code: " + cmp.Or(r.Goal, r.Task, r.PlanName, "the next task")}
}

// ReadPlan reads a change set's file.
func ReadPlan(path string) (*changeset.Set, error) {
	text, err := userfile.Read(path, changeset.MaxFileMB)
	if err != nil {
		return nil, err
	}
	set, err := changeset.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &set, nil
}

// brief returns what a model is told about a task, and the task's own change set if its plan is one.
func brief(list *backlog.List, t backlog.Task) (message string, plan *changeset.Set, err error) {
	message = "Task " + t.ID + ": " + t.Title
	if t.Description != "" {
		message += "\n\n" + t.Description
	}
	if t.DoneWhen != "" {
		message += "\n\nIt is done when: " + t.DoneWhen
	}
	if t.Plan == "" {
		return message, nil, nil
	}
	name := filepath.FromSlash(strings.ReplaceAll(t.Plan, `\`, "/"))
	if !filepath.IsLocal(name) {
		return "", nil, backlog.Bad.New("the plan of %s must lie in the backlog's folder, or below it", t.ID)
	}
	path := filepath.Join(filepath.Dir(list.Path), name)
	if slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))) {
		plan, err = ReadPlan(path)
		return message, plan, err
	}
	text, err := userfile.Read(path, 1)
	return message + "\n\nFollow this plan:\n\n" + text, nil, err
}

func (e *Engine) change(ctx context.Context, a *run.Active) error {
	var request Request
	if err := a.Decode(&request); err != nil {
		return err
	}
	propose := e.propose
	if a.Subject != "" {
		propose = e.proposeUndo
	}
	if request.DryRun {
		o, err := propose(ctx, a, request)
		if err == nil {
			keep(a, o.Change)
			a.Blocks = append(o.Blocks, block.OfLines("", "This was a dry run: nothing was changed, and no test was run."))
		}
		return err
	}
	var o order
	ap, err := e.approved(ctx, a, &o, func() (gate.Question, error) {
		o, err := propose(ctx, a, request)
		return gate.Question{Summary: o.summary(), Payload: o, ApprovedBy: request.ApprovedBy, Live: o.testsFail()}, err
	})
	if err != nil {
		return err
	}
	return e.land(ctx, a, ap, o)
}

// await runs a job below a run, and passes its failure on.
func await(a *run.Active, j job, key string) (run.Run, error) {
	child, err := a.Await(j.spec(key, a.ID+"-"+key))
	if err == nil && child.Error != nil {
		return child, child.Error
	}
	return child, err
}

// Built returns the tasks of the backlog, and which of them have a branch.
func (e *Engine) Built(ctx context.Context) (*backlog.List, func(backlog.Task) bool, error) {
	list, err := backlog.Load(e.Backlog())
	if err != nil {
		return nil, nil, err
	}
	s, err := e.site(ctx)
	if errors.Is(err, git.NoRepository) {
		err = nil
	}
	return list, s.built, err
}
