package coding

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"tandem/internal/block"
	"tandem/internal/coding/changeset"
	"tandem/internal/gate"
	"tandem/internal/git"
	"tandem/internal/run"
)

// A Change is one commit on a task's branch, and how far it has gone. It is the result of every run that lands one.
type Change struct {
	Task        string   `json:"task"`
	Title       string   `json:"title"`
	Rationale   string   `json:"rationale,omitempty"`
	Branch      string   `json:"branch"`
	Into        string   `json:"into,omitempty"` // what it is to be merged into
	Parent      string   `json:"parent"`
	Commit      string   `json:"commit,omitempty"` // once the branch has it
	Files       []string `json:"files,omitempty"`
	Flags       []string `json:"flags,omitempty"`  // ways in which it may weaken tests
	Passed      string   `json:"passed,omitempty"` // the test command, if it was run and passed
	Pushed      bool     `json:"pushed"`
	PullRequest string   `json:"pull_request,omitempty"`
	Link        string   `json:"link,omitempty"` // to the page that opens one

	Tests   string   `json:"tests,omitempty"`   // how they stand, if they were run and did not pass
	Job     string   `json:"job,omitempty"`     // the run whose conversation wrote it
	Earlier []string `json:"earlier,omitempty"` // its commits from before a revision
}

// takeFrom notes what a job has said and found about the change.
func (c *Change) takeFrom(job run.Run) {
	out := recall[outcome](job)
	c.Job, c.Rationale, c.Passed, c.Tests = job.ID, out.Set.Rationale, "", ""
	if out.Tests.Green() {
		c.Passed = out.Tests.Command
	} else {
		c.Tests = testsInWords(out.Tests, out.Baseline)
	}
}

// testsFail reports whether a person must judge the change's tests, whatever the policy.
func (c Change) testsFail() bool { return c.Tests != "" }

// An order is the payload of a change's approval: all that will be written, run and sent.
type order struct {
	Change
	Edits  []git.Edit    `json:"edits,omitempty"` // none if the branch has its commit already
	Tip    string        `json:"tip,omitempty"`   // where the branch must still be
	Checks checks        `json:"checks"`
	Remote string        `json:"remote,omitempty"` // "" if nothing leaves this machine
	PR     bool          `json:"pull_request_wanted"`
	Blocks []block.Block `json:"ui_blocks"`

	Revisable bool `json:"revisable,omitempty"` // as gate.Approval.Revisable reads it
}

func (o order) summary() string {
	verb := "commit to "
	switch {
	case o.Edits == nil && o.Remote == "":
		verb = "accept "
	case o.Edits == nil:
		verb = "push "
	case o.Remote != "":
		verb = "commit to and push "
	}
	warning := ""
	if len(o.Flags) > 0 {
		warning = ", which may weaken tests"
	}
	if o.testsFail() {
		warning += ", whose tests fail as its base's do"
	}
	return verb + o.Branch + warning + ": " + run.Headline(o.Title)
}

// testCommands are those that decide how a commit is tested.
func (e *Engine) testCommands(ctx context.Context, tree *git.Tree) []string {
	return append(changeset.NpmRunners(ctx, tree), e.config.Code.Setup, e.config.Code.Test)
}

// layOut completes an order, and shows it. The facts are the runtime's, and the rationale is marked as its author's.
func (e *Engine) layOut(ctx context.Context, s site, o *order, files []changeset.File, author string, online bool) error {
	parent, err := s.Tree(ctx, o.Parent)
	if err != nil {
		return err
	}
	o.Files, o.Flags, o.Tip = nil, changeset.Weakens(files, e.testCommands(ctx, parent)...), s.branches[o.Branch].Commit
	for _, f := range files {
		o.Files = append(o.Files, f.Path)
	}
	if o.Commit == "" {
		o.Edits = changeset.Edits(files)
	}
	facts := []string{fmt.Sprintf("Branch %s, on top of %s. Files: %d. Lines added or removed: %d.", o.Branch, short(o.Parent), len(files), changeset.Lines(files))}
	switch {
	case o.Passed != "":
		facts = append(facts, "`"+o.Passed+"` has passed on it, in the sandbox.")
	case o.testsFail():
		facts = append(facts, o.Tests)
	case o.Checks.Test != "":
		facts = append(facts, "The branch is written only if `"+o.Checks.Test+"` passes, in the sandbox.")
	default:
		facts = append(facts, "No test is run on it.")
	}
	remote := e.config.Code.Remote
	address, err := s.RemoteURL(ctx, remote)
	unsent, failed := e.unsent(ctx, s, o.Change)
	switch {
	case err != nil || failed != nil:
		return cmp.Or(err, failed)
	case !online:
		facts = append(facts, "Nothing leaves this machine.")
	case address == "":
		facts = append(facts, "Nothing leaves this machine: the repository has no remote "+remote+".")
	case len(unsent) > 0 && o.Edits != nil:
		facts = append(facts, "Nothing leaves this machine: it stands on a change to "+unsent[0].Branch+", which has not been pushed. `tandem code push` shows that and asks.")
	default:
		o.Remote = remote
		facts = append(facts, fmt.Sprintf("It is pushed to %s (%s)%s.", remote, git.Shown(address), map[bool]string{true: ", with a pull request"}[o.PR]))
		below, err := s.Unpushed(ctx, remote, o.Parent)
		if err != nil {
			return err
		}
		if held := o.heldBack(unsent); held != "" {
			facts = append(facts, "It stands on "+held+", which must be pushed first.")
		} else if len(below) > 0 {
			facts = append(facts, "The push also sends what lies below it and is not known to be there yet, such as: "+strings.Join(below, "; "))
		}
	}
	if o.Revisable = o.Job != ""; o.Revisable {
		facts = append(facts, "A rejection with a comment sends it back to the model.")
	}
	o.Blocks = []block.Block{block.OfLines(run.Headline(o.Title), facts...)}
	if len(o.Flags) > 0 {
		o.Blocks = append(o.Blocks, block.OfLines("This may weaken tests", o.Flags...))
	}
	if o.Rationale != "" {
		o.Blocks = append(o.Blocks, paragraph("The rationale, from "+author, o.Rationale))
	}
	o.Blocks = append(o.Blocks, changeset.Blocks(files)...)
	return nil
}

// land carries out an approved order: commit, test, move the branch, push, and open the pull request.
func (e *Engine) land(ctx context.Context, a *run.Active, ap gate.Approval, o order) error {
	if err := e.begin(a, ap); err != nil {
		return err
	}
	s, err := e.site(ctx)
	if err != nil {
		return err
	}
	change := o.Change
	defer func() { keep(a, change) }()
	if o.Edits != nil {
		if err := e.commit(ctx, a, s, o, &change); err != nil {
			return err
		}
		a.Blocks = append(a.Blocks, block.OfLines("", fmt.Sprintf("Committed %s to %s. `tandem undo %s` reverts it.", short(change.Commit), o.Branch, a.ID)))
	}
	if o.Remote == "" {
		return nil
	}
	if err := cmp.Or(e.writable(site{}, o.Branch), a.Check(), a.Write(a.TakeEffect)); err != nil {
		return err
	}
	if err := s.Push(ctx, o.Remote, change.Commit, o.Branch); err != nil {
		return cmp.Or(context.Cause(ctx), error(NotPushed.New("%s was not pushed: %s", o.Branch, err).WithHint("%s", strings.Replace(NotPushed.Hint, "TASK", o.Task, 1))))
	}
	change.Pushed = true
	if err := tell(a, "pushed", "Pushed %s to %s of %s.", short(change.Commit), o.Branch, o.Remote); err != nil || !o.PR {
		return err
	}
	return e.pull(ctx, a, s, o, &change)
}

func (e *Engine) commit(ctx context.Context, a *run.Active, s site, o order, change *Change) error {
	commit, err := s.Commit(ctx, o.Parent, o.Edits, commitMessage(o.Title, strings.TrimPrefix(strings.TrimSpace(o.Rationale), o.Title), a.ID))
	if err != nil {
		return err
	}
	if o.Checks.Test != "" {
		t, err := e.tryCommit(ctx, a, s.Repo, o.Task, commit, o.Checks, testLog)
		if err != nil {
			return err
		}
		if !t.Tests.Green() {
			a.Blocks = append(a.Blocks, paragraph("What the tests said", t.Tests.Output))
			return Red.New("`%s` ended with status %d", t.Tests.Command, t.Tests.Status)
		}
		change.Passed = o.Checks.Test
	}
	if err := e.moveBranch(ctx, a, o.Branch, o.Tip, commit, true); err != nil {
		return err
	}
	change.Commit = commit
	return tell(a, "committed", "%s is now at %s.", o.Branch, short(commit))
}

// moveBranch is the one place that writes a branch. It looks at the repository afresh, since tests take time.
func (e *Engine) moveBranch(ctx context.Context, a *run.Active, branch, from, to string, final bool) error {
	s, err := e.site(ctx)
	if err = cmp.Or(err, e.writable(s, branch), a.Check()); err != nil {
		return err
	}
	if s.branches[branch].Commit != from {
		return Moved.New("%s has moved since the change was made, and was left as it is", branch)
	}
	if from != "" {
		if holds, err := s.Contains(ctx, to, from); !holds {
			return cmp.Or(err, error(Moved.New("%s has work that the change does not build on, and was left as it is", branch)))
		}
	}
	if final {
		if err := a.Write(a.TakeEffect); err != nil {
			return err
		}
	}
	return s.MoveBranch(context.WithoutCancel(ctx), branch, from, to)
}
