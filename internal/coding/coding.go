// Package coding lets a model change a repository, under the same gate as everything else.
//
// A model only ever edits a draft. Tandem turns that into whole files, checks them, builds the commit itself, and tests it in
// the sandbox. A branch is written last, in one step, and only below agent/. The user's working tree,
// index and hooks take no part.
package coding

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/coding/backlog"
	"tandem/internal/coding/changeset"
	"tandem/internal/coding/worktree"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/git"
	"tandem/internal/machine/limits"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/userfile"
)

// The kinds of run. Kind is also the kind of all their approvals, and their key in the policy.
const (
	Kind        = "code"
	KindJob     = "code_job"
	KindLoop    = "code_loop"
	KindPush    = "code_push"
	KindSplit   = "code_split"
	KindImprove = "improve"
)

// EventProgress says how the work is going. The data is an agent.Text.
const EventProgress = "code.progress"

// ConstitutionFile holds a workspace's own articles.
const ConstitutionFile = "CONSTITUTION.md"

const branchPrefix = "agent/"

// testLog is the artifact with the output of a change's tests.
const testLog = "tests.log"

//go:embed constitution.md
var constitution string

// Faults of this package.
var (
	NeedsModel = fault.Define("code.needs_model", fault.Invalid, "Configure a model (docs/models.md) or, with no workspace, give --model anthropic/NAME or openai/NAME. A --plan-file needs none.")
	NoTests    = fault.Define("code.no_tests", fault.Invalid, "Set code.test in tandem.toml.")
	NoChange   = fault.Define("code.no_change", fault.Failed, "Say more in the task about what must change.")
	Red        = fault.Define("code.tests_failed", fault.Failed, "tests.log has their output. No branch was written, and nothing was pushed.")
	Protected  = fault.Define("code.protected_branch", fault.Refused, "Give the task another id.")
	Spent      = fault.Define("code.budget_spent", fault.Refused, "Split the work, or raise code.energy or code.tokens in tandem.toml.")
	NotPushed  = fault.Define("code.not_pushed", fault.Failed, "The branch is whole on this machine. `tandem code push TASK` tries again.")
)

// An Engine carries out a workspace's coding runs.
type Engine struct {
	loop   *agent.Loop
	runs   *run.Runs
	gate   *gate.Gate
	config *config.Config
	bench  *worktree.Bench
}

// Register makes them kinds of run.
func Register(loop *agent.Loop, bench *worktree.Bench) *Engine {
	e := &Engine{loop: loop, runs: loop.Runs, gate: loop.Gate, config: loop.Config, bench: bench}
	for kind, carryOut := range map[string]run.Func{Kind: e.change, KindJob: e.job, KindLoop: e.workThrough, KindPush: e.push, KindSplit: e.split, KindImprove: e.improve} {
		allowed := func(ctx context.Context, a *run.Active) error {
			hideFromGit(e.runs.State, filepath.Join(e.runs.Dir, "runs", a.ID))
			if err := e.gate.Allows(e.runs.DB.Read(ctx), Kind); err != nil {
				return err
			}
			return carryOut(ctx, a)
		}
		e.runs.Kinds[kind] = run.Kind{Run: allowed, Undo: undoSpec, Policy: Kind}
	}
	e.gate.Revisers[Kind] = chooseAttempt
	e.runs.OnMove = append(e.runs.OnMove, run.NoteUndoing(Kind))
	return e
}

// hideFromGit keeps Tandem's own records out of the status of a repository that holds the workspace.
func hideFromGit(folders ...string) {
	for _, folder := range folders {
		if file := filepath.Join(folder, ".gitignore"); !exists(file) && os.MkdirAll(folder, 0o770) == nil {
			_ = os.WriteFile(file, []byte("*\n"), 0o640) // the run reports a folder that cannot be written
		}
	}
}

// Backlog is the path of the workspace's list of tasks, for backlog.Load and backlog.Edit.
func (e *Engine) Backlog() string {
	if name := e.config.Code.Backlog; name != "" {
		return e.config.Path(name)
	}
	found := backlog.Find(e.config.Dir)
	if !exists(found) && e.config.Code.Repo != "" {
		if other := backlog.Find(e.config.Path(e.config.Code.Repo)); exists(other) {
			return other
		}
	}
	return found
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// rules are the config's, with the files that govern the agent protected under whatever names they really have.
func (e *Engine) rules(repo *git.Repo, scope []string) changeset.Rules {
	c := e.config
	rules := changeset.Rules{Allow: c.Code.Allow, Scope: scope, MaxFiles: c.Code.MaxFiles, MaxFileKB: c.Code.MaxFileKB, MaxKB: c.Code.MaxKB}
	for _, file := range []string{c.Path(config.FileName), c.Path(limits.FileName), c.Path(ConstitutionFile), c.Path("AGENT.md"), e.Backlog()} {
		folder, _ := filepath.EvalSymlinks(filepath.Dir(file)) // what does not exist has no other name
		target, _ := filepath.EvalSymlinks(file)
		for _, path := range []string{filepath.Join(folder, filepath.Base(file)), target} {
			if name, err := filepath.Rel(repo.Dir, path); err == nil && filepath.IsLocal(name) {
				rules.Protected = append(rules.Protected, filepath.ToSlash(name))
			}
		}
	}
	return rules
}

// constitution is Tandem's articles, and then the workspace's.
func (e *Engine) constitution() (string, error) {
	own, err := userfile.Read(e.config.Path(ConstitutionFile), 1)
	if errors.Is(err, fs.ErrNotExist) {
		return constitution, nil
	}
	return constitution + "\nThis workspace adds the following, which cannot loosen the articles above.\n\n" + strings.TrimSpace(own) + "\n", err
}

// model names the model that writes code, which the fixed phrases cannot.
func (e *Engine) model(name string) (string, error) {
	model, err := e.loop.Model(cmp.Or(name, e.config.Code.Model))
	if err == nil && model.Free {
		err = NeedsModel.New("writing code needs a model, and none is chosen")
	}
	return model.Name, err
}

// approved returns a run's approval for its next step, asking a person if there is none yet. Its payload is decoded into order.
func (e *Engine) approved(ctx context.Context, a *run.Active, order any, propose func() (gate.Question, error)) (gate.Approval, error) {
	grant, err := e.gate.Obtain(ctx, a, Kind, order, propose)
	return grant.Approval, err
}

// begin uses an approval up.
func (e *Engine) begin(a *run.Active, ap gate.Approval) error {
	return e.gate.Grant(a, ap).Begin("code.started", nil)
}

// tell says how the work is going, to whoever watches and to the audit log.
func tell(a *run.Active, action, format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	return a.Write(func(tx *store.Tx) error {
		return cmp.Or(run.Emit(tx, a.Run, EventProgress, agent.Text{Text: text}), gate.Audit(tx, a.Requester(), "code."+action, a.ID, text, nil))
	})
}

// announce tells whoever watches that something slow begins.
func announce(a *run.Active, format string, args ...any) error {
	return a.Write(func(tx *store.Tx) error {
		return run.Emit(tx, a.Run, EventProgress, agent.Text{Text: fmt.Sprintf(format, args...)})
	})
}

// keep makes a value the run's result.
func keep(a *run.Active, result any) {
	a.Result, _ = json.Marshal(result) // results hold only plain data
}

// recall reads a run's result back, if it has one.
func recall[T any](r run.Run) (result T) {
	_ = json.Unmarshal(r.Result, &result) // keep wrote it
	return result
}

// saveSet keeps a change set as a file that --plan-file takes.
func saveSet(a *run.Active, set changeset.Set) error {
	text, _ := json.MarshalIndent(set, "", "  ") // it holds only text
	return a.Keep("changes.json", string(text)+"\n")
}

func paragraph(title, text string) block.Block {
	return block.OfLines(title, strings.Split(strings.TrimSpace(text), "\n")...)
}

func short(commit string) string { return commit[:min(len(commit), 10)] }
