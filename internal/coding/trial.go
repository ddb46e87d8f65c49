package coding

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"tandem/internal/block"
	"tandem/internal/coding/worktree"
	"tandem/internal/git"
	"tandem/internal/run"
)

// mostNamed bounds the tests or files that one sentence names.
const mostNamed = 10

// checks are the commands that judge a change.
type checks struct {
	Setup   string `json:"setup,omitempty"`
	Test    string `json:"test,omitempty"`
	Measure string `json:"measure,omitempty"`
}

func (c checks) withoutMeasure() checks { return checks{Setup: c.Setup, Test: c.Test} }

// A trial is what the checks made of some files.
type trial struct {
	Tests    worktree.Verdict `json:"tests,omitzero"` // or the set-up, if that failed
	Log      string           `json:"log,omitempty"`  // the artifact with all that they printed
	Measured *float64         `json:"measured,omitempty"`
	Noise    float64          `json:"noise,omitempty"`   // how far apart repeated figures lay
	Trouble  string           `json:"trouble,omitempty"` // why nothing was measured
}

// A subject is what a trial is about.
type subject struct {
	tree    *git.Tree
	folder  string // of its worktree; compilers' caches serve only the same name
	what    string // in words
	log     string
	repeats int // of the measure, after the first
}

// checks are the commands for work that nobody watches, which must have tests.
func (e *Engine) checks(ctx context.Context, s site) (checks, error) {
	tree, err := s.Tree(ctx, s.base.Commit)
	c := checks{Setup: e.config.Code.Setup, Test: e.bench.TestCommand(ctx, tree)}
	if err == nil && c.Test == "" {
		err = NoTests.New("nothing could be verified, because Tandem does not know how this repository is tested")
	}
	return c, err
}

// tryCommit is try for a commit.
func (e *Engine) tryCommit(ctx context.Context, a *run.Active, repo *git.Repo, folder, commit string, c checks, log string) (trial, error) {
	tree, err := repo.Tree(ctx, commit)
	if err != nil {
		return trial{}, err
	}
	return e.try(ctx, a, subject{tree: tree, folder: folder, what: short(commit), log: log}, c)
}

// try runs the checks, and keeps their output as an artifact.
func (e *Engine) try(ctx context.Context, a *run.Active, on subject, c checks) (t trial, err error) {
	w, err := e.bench.Open(ctx, on.folder, on.tree)
	if err != nil {
		return t, err
	}
	defer w.Close()
	log, _, err := a.Create(on.log)
	if err != nil {
		return t, err
	}
	defer log.Close()
	t.Log = on.log
	if err := announce(a, "%s: testing %s.", on.folder, on.what); err != nil {
		return t, err
	}
	if c.Setup != "" {
		if t.Tests, err = w.Run(ctx, c.Setup, log); err != nil || !t.Tests.Green() {
			return t, cmp.Or(err, tell(a, "tested", "%s: the set-up failed on %s.", on.folder, on.what))
		}
	}
	if t.Tests, err = w.Run(ctx, c.Test, log); err == nil && c.Measure != "" {
		err = t.measure(ctx, w, c.Measure, on.repeats, log)
	}
	if err != nil {
		return t, err
	}
	if t.Tests.Green() {
		return t, tell(a, "tested", "%s: `%s` passed on %s.", on.folder, c.Test, on.what)
	}
	where := on.what
	if failed := t.Tests.FailuresNotIn(worktree.Verdict{}); len(failed) > 0 {
		where += ", in " + some(failed)
	}
	return t, tell(a, "tested", "%s: `%s` failed on %s.", on.folder, c.Test, where)
}

// measure takes the middle of the range of figures that a command gives.
func (t *trial) measure(ctx context.Context, w *worktree.Worktree, command string, repeats int, log io.Writer) error {
	low, high := math.Inf(1), math.Inf(-1)
	for range repeats + 1 {
		v, err := w.Run(ctx, command, log)
		if err != nil {
			return err
		}
		x, bad := strconv.ParseFloat(strings.TrimSpace(v.Last), 64)
		if bad != nil || !v.Green() || math.IsNaN(x) || math.IsInf(x, 0) {
			t.Trouble = fmt.Sprintf("the measuring command ended with status %d, and its last line, %.100q, must be a number alone", v.Status, v.Last)
			return nil //nolint:nilerr // the trouble is the trial's result
		}
		low, high = min(low, x), max(high, x)
	}
	t.Measured, t.Noise = new(low+(high-low)/2), high-low
	return nil
}

// testsInWords says how a change's tests compare with its base's.
func testsInWords(tests worktree.Verdict, base *worktree.Verdict) string {
	command := "`" + tests.Command + "`"
	switch tests.Against(base) {
	case worktree.Passes:
		return command + " has passed on it, in the sandbox."
	case worktree.NoWorse:
		return command + " fails on it only in tests that failed before it too: " + some(tests.FailuresNotIn(worktree.Verdict{})) + "."
	case worktree.Unclear:
		return command + " fails both before and after it, and Tandem cannot tell whether for the same reasons. The change is not verified."
	}
	text := fmt.Sprintf("%s ended with status %d", command, tests.Status)
	if base != nil && len(tests.FailuresNotIn(*base)) > 0 {
		text += "; these did not fail before: " + some(tests.FailuresNotIn(*base))
	}
	return text
}

// testBlocks show a reviewer what the facts of an order leave unsaid about its tests. Failures that are just as
// they were on the base are not shown again, since their output would push the diff off the screen.
func testBlocks(out outcome) (blocks []block.Block) {
	if out.Tests.Green() {
		return nil
	}
	if out.Tests.Against(out.Baseline) != worktree.NoWorse || !failAlike(out.Tests, *out.Baseline) {
		blocks = append(blocks, paragraph("What the tests said", tail(out.Tests.Output, longestFailure)))
	}
	for _, change := range out.Set.Changes {
		if _, failed := out.Tests.Failures[change.Path]; failed && worktree.IsFile(change.Path) {
			blocks = append(blocks, block.OfLines("", change.Path+" cannot be loaded, so the tests that this change puts there were not run."))
		}
	}
	return blocks
}

// some lists names, or the first of many.
func some(names []string) string {
	if len(names) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
	}
	return strings.Join(names, ", ")
}
