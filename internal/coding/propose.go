package coding

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/coding/backlog"
	"tandem/internal/coding/changeset"
	"tandem/internal/fault"
	"tandem/internal/run"
)

// task finds the task that a request means. One that is given in words needs no backlog. id is the one that an earlier pass chose, or "".
func (e *Engine) task(s site, a *run.Active, request Request, id string) (*backlog.List, backlog.Task, error) {
	if goal := strings.TrimSpace(request.Goal); goal != "" {
		title, rest, _ := strings.Cut(goal, "\n")
		t := backlog.Task{ID: cmp.Or(id, backlog.Slug(goal)), Title: strings.TrimSpace(title), Description: strings.TrimSpace(rest)}
		if _, taken := s.branches[branchPrefix+t.ID]; taken && id == "" {
			t.ID += "-" + a.ID
		}
		return &backlog.List{}, t, nil
	}
	list, err := backlog.Load(e.Backlog())
	if err != nil {
		return nil, backlog.Task{}, err
	}
	request.Task = cmp.Or(id, request.Task)
	t, err := choose(s, list, request)
	if err != nil && request.Plan == nil && !exists(list.Path) {
		err = backlog.NoTask.New("there is no backlog to take a task from").WithHint(`Say what to do in a sentence, as in tandem code run "fix the crash on empty input".`)
	}
	return list, t, err
}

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

// A proposing is one pass through the making of a task's order.
type proposing struct {
	*Engine
	order
	active  *run.Active
	request Request
	site    site
	draft   *changeset.Draft
}

// propose makes the order for a task, from its plan or from what a model hands in. That may park the run.
func (e *Engine) propose(ctx context.Context, a *run.Active, request Request) (o order, err error) {
	s, err := e.site(ctx)
	if err != nil {
		return o, err
	}
	o.Change = recall[Change](a.Run) // the task and the commit that the model was given, if it has been asked
	list, t, err := e.task(s, a, request, o.Task)
	if err == nil && o.Parent == "" {
		o.Task, o.Title, o.Branch = t.ID, t.Title, branchPrefix+t.ID
		o.Parent, o.Into, err = s.footing(ctx, list, t, !request.DryRun)
	}
	if err = cmp.Or(err, e.writable(s, o.Branch)); err != nil {
		return o, err
	}
	draft := &changeset.Draft{Rules: e.rules(s.Repo, t.Scope)}
	if draft.Tree, err = s.Tree(ctx, o.Parent); err != nil {
		return o, err
	}
	o.Checks, o.PR = checks{Setup: e.config.Code.Setup, Test: e.bench.TestCommand(ctx, draft.Tree)}, !request.NoPR
	p := &proposing{Engine: e, order: o, active: a, request: request, site: s, draft: draft}
	var message string
	set := request.Plan
	if set == nil {
		message, set, err = brief(list, t)
	}
	switch {
	case err != nil:
	case set != nil:
		err = p.show(ctx, *set, "a plan file")
	default:
		err = p.fromModel(ctx, t, message)
	}
	return p.order, err
}

// show checks a change set, and lays the order out.
func (p *proposing) show(ctx context.Context, set changeset.Set, author string) error {
	if err := p.draft.Add(ctx, set); err != nil {
		return err
	}
	if len(p.draft.Files()) == 0 {
		return NoChange.New("the change set leaves every file as it is at %s", short(p.Parent)).WithHint("If %s has it already, there is nothing to do.", p.Branch)
	}
	if !p.request.DryRun {
		if err := saveSet(p.active, p.draft.Set()); err != nil {
			return err
		}
	}
	p.Rationale = set.Rationale
	return p.layOut(ctx, p.site, &p.order, p.draft.Files(), author, p.request.Plan == nil && !p.request.NoPush)
}

// fromModel has a model write the change, test it, and answer any comments on it.
func (p *proposing) fromModel(ctx context.Context, t backlog.Task, message string) error {
	a := p.active
	if p.request.ApprovedBy != nil {
		return fault.Usage.New("--approve is for a plan file that you have read, not for what a model has yet to write")
	}
	j, err := p.newJob(p.site.Repo, wantChanges, p.request.Model)
	if err != nil {
		return err
	}
	j.Name, j.Title, j.Message, j.Base, j.Rules.Scope = t.ID, t.Title, message, p.Parent, t.Scope
	if j.Commands = !p.request.DryRun; j.Commands {
		j.Checks, j.AllowsOldFailures = p.Checks, true
	}
	keep(a, p.Change)
	first, err := await(a, j, "write")
	if err != nil {
		return err
	}
	revisions, err := p.revisions(ctx, a, first.ID)
	if err != nil {
		return err
	}
	child, notes := latestFit(first, revisions)
	out := recall[outcome](child)
	switch {
	case out.Blocked != nil:
		return NoChange.New("the model cannot do %s: %s", t.ID, out.Blocked.Reason)
	case len(out.Set.Changes) == 0:
		return NoChange.New("the model proposed no change: %s", run.Headline(child.Reply))
	}
	if p.takeFrom(child); out.Log != "" {
		p.Checks = checks{} // these very bytes have been tested
		if err := p.copyLog(ctx, child.ID, out.Log); err != nil {
			return err
		}
	}
	if err := p.show(ctx, out.Set, "the model "+j.Model); err != nil {
		return err
	}
	said := testBlocks(out)
	if why := unfit(child); why != "" {
		a.Blocks = slices.Concat(changeset.Blocks(p.draft.Files()), said)
		return Red.New("after %d fixes, %s", out.Fixes, why)
	}
	p.Blocks = slices.Concat(notes, p.Blocks, said)
	return nil
}

// copyLog makes a job's last test log the run's own.
func (p *proposing) copyLog(ctx context.Context, jobID, name string) error {
	log, err := p.runs.OpenArtifact(p.runs.DB.Read(ctx), jobID, name)
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = p.active.Save(testLog, func(to io.Writer) error {
		_, err := io.Copy(to, log)
		return err
	})
	return err
}
