package coding

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tandem/internal/coding/worktree"
	"tandem/internal/git"
	"tandem/internal/run"
)

// checks are the commands that judge a commit.
type checks struct {
	Setup   string `json:"setup,omitempty"`
	Test    string `json:"test,omitempty"`
	Measure string `json:"measure,omitempty"`
}

// A trial is what the checks made of a commit.
type trial struct {
	Tests    worktree.Verdict `json:"tests,omitzero"` // or the set-up, if that failed
	Measured *float64         `json:"measured,omitempty"`
	Trouble  string           `json:"trouble,omitempty"` // why nothing was measured
}

// checks are the commands for work that nobody watches, which must have tests.
func (e *Engine) checks(ctx context.Context, s site) (checks, error) {
	tree, err := s.Tree(ctx, s.base.Commit)
	c := checks{Setup: e.config.Code.Setup, Test: e.bench.TestCommand(tree)}
	if err == nil && c.Test == "" {
		err = NoTests.New("nothing could be verified, because Tandem does not know how this repository is tested")
	}
	return c, err
}

// try runs the checks on a commit, and keeps their output as an artifact.
func (e *Engine) try(ctx context.Context, a *run.Active, repo *git.Repo, name, commit string, c checks, logName string) (t trial, err error) {
	tree, err := repo.Tree(ctx, commit)
	if err != nil {
		return t, err
	}
	w, err := e.bench.Open(ctx, name, tree)
	if err != nil {
		return t, err
	}
	defer w.Close()
	log, _, err := a.Create(logName)
	if err != nil {
		return t, err
	}
	defer log.Close()
	if c.Setup != "" {
		if t.Tests, err = w.Run(ctx, c.Setup, log); err != nil || !t.Tests.Green() {
			return t, cmp.Or(err, tell(a, "tested", "%s: the set-up failed on %s.", name, short(commit)))
		}
	}
	if t.Tests, err = w.Run(ctx, c.Test, log); err == nil && c.Measure != "" {
		var measuring worktree.Verdict
		measuring, err = w.Run(ctx, c.Measure, log)
		if x, bad := strconv.ParseFloat(strings.TrimSpace(measuring.Last), 64); bad == nil && measuring.Green() && !math.IsNaN(x) && !math.IsInf(x, 0) {
			t.Measured = &x
		} else {
			t.Trouble = fmt.Sprintf("the measuring command ended with status %d, and its last line, %.100q, must be a number alone", measuring.Status, measuring.Last)
		}
	}
	if err != nil {
		return t, err
	}
	return t, tell(a, "tested", "%s: `%s` %s on %s.", name, c.Test, map[bool]string{true: "passed", false: "failed"}[t.Tests.Green()], short(commit))
}
