package coding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/coding/backlog"
	"tandem/internal/coding/changeset"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/git"
	"tandem/internal/run"
	"tandem/internal/userfile"
)

// A Request asks for one change set, or with the run's Subject for the way back from one.
type Request struct {
	Task   string `json:"task,omitempty"` // "" for the backlog's next
	Model  string `json:"model,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	NoPR   bool   `json:"no_pr,omitempty"`

	// Plan makes it offline: no model is called, and nothing is pushed. PlanName stands in for a task where there is none.
	Plan     *changeset.Set `json:"plan,omitempty"`
	PlanName string         `json:"plan_name,omitempty"`

	ApprovedBy *run.Person `json:"approved_by,omitempty"`
}

// Spec describes the request's run.
func (r Request) Spec() run.Spec {
	return run.Spec{Kind: Kind, Input: r, AgentType: Kind, Summary: "change the code: " + cmp.Or(r.Task, r.PlanName, "the next task")}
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
		return gate.Question{Summary: o.summary(), Payload: o, ApprovedBy: request.ApprovedBy}, err
	})
	if err != nil {
		return err
	}
	return e.land(ctx, a, ap, o)
}

// choose finds the task that a request means.
func choose(s site, list *backlog.List, request Request) (backlog.Task, error) {
	if request.Task == "" {
		if next, found := list.Next(s.built); found {
			return next, nil
		} else if request.Plan == nil {
			return next, backlog.NoTask.New("%s has no task that can start", filepath.Base(list.Path))
		}
	}
	t, err := list.Get(cmp.Or(request.Task, request.PlanName))
	if err != nil && request.Plan != nil {
		t.ID = cmp.Or(request.Task, backlog.Slug(request.PlanName))
		t.Title, _, _ = strings.Cut(cmp.Or(strings.TrimSpace(request.Plan.Rationale), t.ID), "\n")
		err = backlog.CheckID(t.ID)
	}
	return t, err
}

// propose makes the order for a task, from its plan or from what a model hands in. That may park the run.
func (e *Engine) propose(ctx context.Context, a *run.Active, request Request) (o order, err error) {
	s, err := e.site(ctx)
	if err != nil {
		return o, err
	}
	list, err := backlog.Load(e.Backlog())
	if err != nil {
		return o, err
	}
	o.Change = recall[Change](a.Run) // the task and the commit that the model was given, if it has been asked
	request.Task = cmp.Or(o.Task, request.Task)
	t, err := choose(s, list, request)
	if err == nil && o.Parent == "" {
		o.Task, o.Title, o.Branch = t.ID, t.Title, branchPrefix+t.ID
		o.Parent, o.Into, err = s.footing(ctx, list, t, !request.DryRun)
	}
	if err = cmp.Or(err, e.writable(s, o.Branch)); err != nil {
		return o, err
	}
	draft, set, author := &changeset.Draft{Rules: e.rules(s.Repo, t.Scope)}, request.Plan, "a plan file"
	var message string
	if set == nil {
		message, set, err = brief(list, t)
	}
	if err == nil && set == nil {
		if request.ApprovedBy != nil {
			return o, fault.Usage.New("--approve is for a plan file that you have read, not for what a model has yet to write")
		}
		keep(a, o.Change)
		set, author, err = e.ask(a, s, request.Model, t, message, o.Parent)
	}
	if err == nil {
		draft.Tree, err = s.Tree(ctx, o.Parent)
	}
	if err == nil {
		err = draft.Add(ctx, *set)
	}
	if err != nil {
		return o, err
	}
	if len(draft.Files()) == 0 {
		return o, NoChange.New("the change set leaves every file as it is at %s", short(o.Parent)).WithHint("If %s has it already, there is nothing to do.", o.Branch)
	}
	if !request.DryRun {
		err = saveSet(a, draft.Set())
	}
	o.Rationale, o.Checks, o.PR = set.Rationale, checks{Setup: e.config.Code.Setup, Test: e.bench.TestCommand(draft.Tree)}, !request.NoPR
	return o, cmp.Or(err, e.layOut(ctx, s, &o, draft.Files(), author, request.Plan == nil))
}

// ask has a model write a task's change set, which is neither committed nor run.
func (e *Engine) ask(a *run.Active, s site, model string, t backlog.Task, message, base string) (*changeset.Set, string, error) {
	j, err := e.newJob(s.Repo, wantChanges, model)
	if err != nil {
		return nil, "", err
	}
	j.Name, j.Title, j.Message, j.Base, j.Rules.Scope = t.ID, t.Title, message, base, t.Scope
	child, err := await(a, j, "write")
	if err != nil {
		return nil, "", err
	}
	switch out := recall[outcome](child); {
	case out.Blocked != nil:
		return nil, "", NoChange.New("the model cannot do %s: %s", t.ID, out.Blocked.Reason)
	case len(out.Set.Changes) == 0:
		return nil, "", NoChange.New("the model proposed no change: %s", run.Headline(child.Reply))
	default:
		return &out.Set, "the model " + j.Model, nil
	}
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
