package coding

import (
	"cmp"
	"context"
	"slices"

	"tandem/internal/coding/changeset"
	"tandem/internal/fault"
	"tandem/internal/run"
)

// revertPrefix starts the subject of a commit that undoes another.
const revertPrefix = "Revert: "

// Faults of changing what has changed.
var (
	Moved         = fault.Define("code.moved", fault.Conflict, "Look at the branch with git, then start again.")
	NothingToUndo = fault.Define("code.nothing_to_undo", fault.Invalid, "Name the run that committed the change. A loop's report gives one for each task.")
)

// undoSpec describes the run that reverts what another committed.
func undoSpec(subject run.Run, by run.Undoer) run.Spec {
	return run.Spec{Kind: Kind, Input: Request{ApprovedBy: by.ApprovedBy}, AgentType: Kind, Subject: subject.ID, Summary: "undo " + subject.Summary}
}

// proposeUndo puts the old files back with a further commit, so that no history is rewritten. It is not
// tested, since the old code may be what failed, and so it opens no pull request.
func (e *Engine) proposeUndo(ctx context.Context, a *run.Active, _ Request) (o order, err error) {
	subject, err := run.Get(e.runs.DB.Read(ctx), a.Subject)
	if err != nil {
		return o, err
	}
	was := changeOf(subject)
	if was.Commit == "" {
		return o, NothingToUndo.New("run %s has committed nothing itself", subject.ID)
	}
	s, err := e.site(ctx)
	if err != nil {
		return o, err
	}
	o.Change = Change{Task: was.Task, Title: revertPrefix + was.Title, Branch: was.Branch, Into: was.Into, Parent: s.branches[was.Branch].Commit,
		Rationale: "This reverts commit " + was.Commit + ", of run " + subject.ID + "."}
	merged, err := s.Contains(ctx, s.base.Commit, was.Commit)
	if (merged || o.Parent == "") && !s.branches[was.Branch].Current {
		o.Task, o.Branch, o.Into, o.Parent = "undo-"+was.Task, branchPrefix+"undo-"+was.Task, s.base.Name, s.base.Commit
		o.Parent = cmp.Or(s.branches[o.Branch].Commit, o.Parent)
	}
	if err = cmp.Or(err, e.writable(s, o.Branch)); err != nil {
		return o, err
	}
	back, err := between(ctx, s.Repo, was.Commit, was.Parent)
	if err != nil {
		return o, err
	}
	since, err := between(ctx, s.Repo, was.Commit, o.Parent)
	if err != nil {
		return o, err
	}
	files := back[:0]
	for _, f := range back {
		switch i := slices.IndexFunc(since, func(g changeset.File) bool { return g.Path == f.Path }); {
		case i < 0:
			files = append(files, f)
		case since[i].Edit != f.Edit:
			return o, Moved.New("%s has changed again since run %s, so nothing was undone", f.Path, subject.ID).WithHint("Undo the later change first, or use `git revert %s`.", short(was.Commit))
		}
	}
	if len(files) == 0 {
		return o, NothingToUndo.New("the files of run %s are already as they were", subject.ID).WithHint("There is nothing to do.")
	}
	_, unknown := s.Resolve(ctx, "refs/remotes/"+e.config.Code.Remote+"/"+was.Branch)
	if !was.Pushed && unknown == nil {
		unpushed, _ := s.Unpushed(ctx, e.config.Code.Remote, was.Commit) // layOut fails likewise
		was.Pushed = len(unpushed) == 0
	}
	return o, e.layOut(ctx, s, &o, files, "Tandem", was.Pushed)
}
