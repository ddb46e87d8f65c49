package coding

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/coding/backlog"
	"tandem/internal/coding/changeset"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/git"
	"tandem/internal/run"
	"tandem/internal/store"
)

// mostRemembered bounds the runs of each kind that are searched for a branch's history.
const mostRemembered = 1000

// OutOfTurn is the fault of a push that would take along a branch which has its own approval to wait for.
var OutOfTurn = fault.Define("code.out_of_turn", fault.Refused, "Push that one first. This one is waiting for approval again.")

// A Push asks for a finished branch to leave the machine.
type Push struct {
	Change
	NoPR bool `json:"no_pr,omitempty"`
	// ReviewOnly is for a repository with no remote: the branch waits for a comment or an approval, and stays here.
	ReviewOnly bool `json:"review_only,omitempty"`
}

// Spec describes the run in which the branch waits for its approval.
func (p Push) Spec() run.Spec {
	verb := "push "
	if p.ReviewOnly {
		verb = "review "
	}
	return run.Spec{Kind: KindPush, Input: p, AgentType: Kind, Summary: verb + p.Branch + ": " + p.Title}
}

// waitsToPush reports whether approving a run would push its branch.
func waitsToPush(r run.Run) bool {
	var push Push
	return r.Kind == KindPush && !r.State.Ended() && r.Decode(&push) == nil && !push.ReviewOnly
}

// PushOf returns a task's push that is waiting, or else describes a new one for what Tandem last committed to its branch.
func (e *Engine) PushOf(ctx context.Context, task string) (waiting run.Run, push Push, err error) {
	s, err := e.site(ctx)
	if err != nil {
		return waiting, push, err
	}
	name := branchPrefix + strings.TrimPrefix(task, branchPrefix)
	b, exists := s.branches[name]
	if !exists {
		return waiting, push, backlog.NoTask.New("there is no branch %.100s", name).WithHint("Name a task whose change has been committed.")
	}
	runs, err := e.landings(ctx)
	if err != nil {
		return waiting, push, err
	}
	runs = slices.DeleteFunc(runs, func(r run.Run) bool { c := changeOf(r); return c.Commit != b.Commit || c.Branch != b.Name })
	if len(runs) == 0 {
		return waiting, push, backlog.NoTask.New("the last commit of %s is not Tandem's, or the run that made it has been pruned", name).
			WithHint("Push it with git.")
	}
	if i := slices.IndexFunc(runs, waitsToPush); i >= 0 {
		waiting = runs[i]
	}
	push.Change = changeOf(runs[0])
	push.Pushed, push.PullRequest, push.Link, push.NoPR = false, "", "", strings.HasPrefix(push.Title, revertPrefix) // an undo is not tested
	return waiting, push, nil
}

// JobsOfPushes gives, by the id of each push, the run whose conversation a comment on that push would continue.
func JobsOfPushes(from store.Reader) (map[string]string, error) {
	pushes, err := run.List(from, run.Filter{Kind: KindPush, Limit: mostRemembered})
	jobs := map[string]string{}
	for _, r := range pushes {
		var push Push
		if r.Decode(&push) == nil && push.Job != "" {
			jobs[r.ID] = push.Job
		}
	}
	return jobs, err
}

// landings returns the runs that have committed or pushed a change, or wait to push one.
func (e *Engine) landings(ctx context.Context) (found []run.Run, err error) {
	for _, kind := range []string{KindPush, Kind, KindImprove} {
		runs, err := run.List(e.runs.DB.Read(ctx), run.Filter{Kind: kind, Limit: mostRemembered})
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(runs, func(r run.Run) bool { return changeOf(r).Commit == "" })...)
	}
	return found, nil
}

// unsent returns Tandem's changes below another, oldest first, that its push would take along although nobody has let them go.
// It goes by commits, since their branches may have moved or gone. A person who merges a change lets it go; one who checks it out does not.
func (e *Engine) unsent(ctx context.Context, s site, c Change) (below []Change, err error) {
	runs, err := e.landings(ctx)
	if err != nil {
		return nil, err
	}
	made, isTarget := map[string]Change{}, c.Into == s.base.Name
	for _, b := range s.branches {
		if strings.HasPrefix(b.Name, branchPrefix) {
			made[b.Commit] = Change{Branch: b.Name}
		}
	}
	var gone []string
	for _, r := range runs {
		change := changeOf(r)
		for _, commit := range change.Earlier {
			made[commit] = change
		}
		if made[change.Commit], isTarget = change, isTarget || change.Into == s.base.Name; change.Pushed {
			gone = append(gone, change.Commit)
		}
	}
	if isTarget && s.base.Name != "" && !strings.HasPrefix(s.base.Name, branchPrefix) {
		gone = append(gone, s.base.Commit)
	}
	commits, err := s.OnlyHere(ctx, e.config.Code.Remote, c.Parent, gone)
	for _, commit := range commits {
		if change, ours := made[commit]; ours {
			below = append(below, change)
		}
	}
	return below, err
}

// heldBack names the first branch among some unsent changes that is not c's own, or "".
func (c Change) heldBack(below []Change) string {
	if i := slices.IndexFunc(below, func(other Change) bool { return other.Branch != c.Branch }); i >= 0 {
		return below[i].Branch
	}
	return ""
}

// changeOf is the change that a run has landed, or that it waits to push.
func changeOf(r run.Run) Change {
	var push Push
	if change := recall[Change](r); change.Commit != "" || r.Kind != KindPush || r.Decode(&push) != nil {
		return change
	}
	return push.Change
}

// offer starts a push in a run of its own, which outlasts the run that made the branch, and brings it to its question.
func (e *Engine) offer(ctx context.Context, a *run.Active, push Push) (id string, err error) {
	spec := push.Spec()
	spec.By, spec.Project, spec.Detached, spec.Key = a.Requester(), a.Project, a.Detached, a.ID+" "+push.Commit
	err = a.Write(func(tx *store.Tx) error {
		r, _, err := e.runs.Create(tx, spec)
		id = r.ID
		return err
	})
	if err != nil {
		return "", err
	}
	return id, e.runs.Execute(ctx, id)
}

// push always asks a person, whatever the policy, and waits for as long as that takes.
func (e *Engine) push(ctx context.Context, a *run.Active) error {
	var o order
	ap, err := e.approved(ctx, a, &o, func() (q gate.Question, err error) {
		var push Push
		s, err := e.site(ctx)
		if err = cmp.Or(err, a.Decode(&push)); err != nil {
			return q, err
		}
		change, notes, err := e.reviseBranch(ctx, a, s, push.Change)
		if err != nil {
			return q, err
		}
		o := order{Change: change, PR: !push.NoPR}
		below, err := e.unsent(ctx, s, o.Change)
		if err != nil {
			return q, err
		}
		from := o.Parent // or further down, where earlier changes of the same branch go along
		if i := slices.IndexFunc(below, func(c Change) bool { return c.Branch == o.Branch }); i >= 0 {
			from = cmp.Or(below[i].Parent, from)
		}
		files, err := between(ctx, s.Repo, from, o.Commit)
		if err == nil {
			err = e.layOut(ctx, s, &o, files, "its author", !push.ReviewOnly)
		}
		o.Blocks = append(notes, o.Blocks...)
		if err == nil && o.Remote == "" && !push.ReviewOnly {
			err = NotPushed.New("the repository has no remote %s", e.config.Code.Remote).WithHint("The branch %s is on this machine.", o.Branch)
		}
		return gate.Question{Summary: o.summary(), Payload: o, Live: true, Patient: true}, err
	})
	if err != nil {
		return err
	}
	if o.Remote == "" {
		a.Blocks = []block.Block{block.OfLines("", o.Branch+" stays on this machine, for you to merge.")}
		return e.land(ctx, a, ap, o)
	}
	s, err := e.site(ctx)
	if err != nil {
		return err
	}
	if s.branches[o.Branch].Commit != o.Commit { // as after an undo
		return Moved.New("%s has moved or gone since its push was proposed, so nothing was pushed", o.Branch).WithHint("`tandem code push %s` shows what it holds now.", o.Task)
	}
	below, err := e.unsent(ctx, s, o.Change)
	if held := o.heldBack(below); held != "" || err != nil {
		_, failed := e.offer(ctx, a, Push{Change: o.Change, NoPR: !o.PR})
		return cmp.Or(err, failed, error(OutOfTurn.New("%s stands on %s, which has not been pushed", o.Branch, held)))
	}
	return e.land(ctx, a, ap, o)
}

func editsBetween(ctx context.Context, repo *git.Repo, from, to string) ([]git.Edit, error) {
	files, err := between(ctx, repo, from, to)
	return changeset.Edits(files), err
}

func between(ctx context.Context, repo *git.Repo, from, to string) ([]changeset.File, error) {
	before, err := repo.Tree(ctx, from)
	if err != nil {
		return nil, err
	}
	after, err := repo.Tree(ctx, to)
	if err != nil {
		return nil, err
	}
	return changeset.Between(ctx, before, after)
}
