package coding

import (
	"context"
	"fmt"
	"slices"

	"tandem/internal/block"
	"tandem/internal/coding/worktree"
	"tandem/internal/gate"
	"tandem/internal/run"
)

// reviewOpening starts the message that carries a reviewer's comment. The energy and the fixes are counted anew from it.
const reviewOpening = "A reviewer has read your change, and sends it back with this comment:"

// mostComments is more than anyone sends back in one run.
const mostComments = 1000

func reviewMessage(comment string) string {
	return reviewOpening + "\n\n" + comment + "\n\nThe files still show your changes. Go on from there, and end with a summary of the whole change."
}

// A revision is a job that has answered a reviewer's comment.
type revision struct {
	run.Run
	comment string
}

// revisions has a job's conversation answer, in turn, each comment that a run's approvals were sent back with. That may park the run.
func (e *Engine) revisions(ctx context.Context, a *run.Active, jobID string) (all []revision, err error) {
	from := e.runs.DB.Read(ctx)
	approvals, err := gate.Approvals(from, gate.ApprovalFilter{All: true, Run: a.ID, Limit: mostComments})
	approvals = slices.DeleteFunc(approvals, func(ap gate.Approval) bool { return !ap.SentBack })
	if err != nil || len(approvals) == 0 {
		return nil, err
	}
	first, err := run.Get(from, jobID)
	if err != nil {
		return nil, err
	}
	var j job
	if err := first.Decode(&j); err != nil {
		return nil, err
	}
	j.Baseline = recall[outcome](first).Baseline
	for _, ap := range slices.Backward(approvals) {
		j.Comment = ap.Comment
		child, err := a.Await(j.spec("revision-"+ap.ID, first.Thread))
		if err != nil {
			return nil, err
		}
		all = append(all, revision{child, ap.Comment})
	}
	return all, nil
}

// whyNoChange says why a job has left no change to judge, or "".
func whyNoChange(child run.Run, out outcome) string {
	switch {
	case child.Error != nil:
		return child.Error.Message
	case out.Blocked != nil:
		return "the model gave up: " + run.Headline(out.Blocked.Reason)
	case len(out.Set.Changes) == 0:
		return "it changed nothing"
	}
	return ""
}

// unfit says why a job's change cannot be put to a person, or "".
func unfit(child run.Run) string {
	out := recall[outcome](child)
	if why := whyNoChange(child, out); why != "" {
		return why
	}
	switch {
	case out.Objection != "":
		return out.Objection
	case out.Tests.Against(out.Baseline) == worktree.NewFailures:
		return testsInWords(out.Tests, out.Baseline)
	}
	return ""
}

// latestFit returns the last revision that can be put to a person, or else the first job, and what became of each comment.
func latestFit(first run.Run, revisions []revision) (run.Run, []block.Block) {
	var notes []string
	for _, r := range revisions {
		why := unfit(r.Run)
		if why == "" {
			first = r.Run
		}
		notes = append(notes, r.note(why))
	}
	return first, reviewBlocks(notes)
}

// note says what became of the comment. failed is why the revision does not count, or "".
func (r revision) note(failed string) string {
	if failed != "" {
		return fmt.Sprintf("NOT revised after %q, because run %s failed: %s", run.Headline(r.comment), r.ID, failed)
	}
	return fmt.Sprintf("The model has answered %q.", run.Headline(r.comment))
}

func reviewBlocks(notes []string) []block.Block {
	if len(notes) == 0 {
		return nil
	}
	return []block.Block{block.OfLines("Review", notes...)}
}

// reviseBranch puts the answers to a push's comments on its branch, each as a further commit, and returns the change as it then stands.
func (e *Engine) reviseBranch(ctx context.Context, a *run.Active, s site, pushed Change) (Change, []block.Block, error) {
	change := changeOf(a.Run)
	revisions, err := e.revisions(ctx, a, pushed.Job)
	if err != nil {
		return change, nil, err
	}
	latest, notes := latestFit(run.Run{}, revisions)
	if latest.ID == "" || latest.ID == change.Job {
		return change, notes, nil
	}
	out := recall[outcome](latest)
	edits, err := editsBetween(ctx, s.Repo, change.Commit, out.Commit)
	if err != nil {
		return change, nil, err
	}
	if len(edits) > 0 {
		commit, err := s.Commit(ctx, change.Commit, edits, commitMessage("Revise: "+change.Title, out.Set.Rationale, a.ID))
		if err == nil {
			err = e.moveBranch(ctx, a, change.Branch, change.Commit, commit, false)
		}
		if err != nil {
			return change, nil, err
		}
		change.Earlier, change.Commit = append(change.Earlier, change.Commit), commit
	}
	change.takeFrom(latest)
	keep(a, change)
	return change, notes, tell(a, "revised", "%s is now at %s.", change.Branch, short(change.Commit))
}

// Advance executes a run and its jobs here until it has ended or asks a person again.
func (e *Engine) Advance(ctx context.Context, id string) error {
	for {
		open, err := run.List(e.runs.DB.Read(ctx), run.Filter{Root: id, Open: true})
		next := slices.IndexFunc(open, func(r run.Run) bool { return r.State == run.Queued })
		if err != nil || next < 0 {
			return err
		}
		if err := e.runs.Execute(ctx, open[next].ID); err != nil {
			return err
		}
	}
}
