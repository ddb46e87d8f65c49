package coding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/coding/backlog"
	"tandem/internal/coding/changeset"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// baseRepeats is how often the base is measured again, to see how much its figure varies by itself.
const baseRepeats = 2

// Faults of an improvement.
var (
	Unclear    = fault.Define("improve.unclear", fault.Invalid, "Start it again, and add --answer.")
	Unverified = fault.Define("improve.unverified", fault.Failed, "The report says why each attempt failed. No branch was written.")
	NoBaseline = fault.Define("improve.no_baseline", fault.Invalid, "The command runs in the sandbox, on committed files, and must print a number as its last line.")
)

// An Improvement is a goal to be reached by rounds of competing attempts. Its zero fields take the config's values.
type Improvement struct {
	Goal     string         `json:"goal"`
	Material string         `json:"material,omitempty"` // to learn from
	Scope    []string       `json:"scope,omitempty"`
	Measure  string         `json:"measure,omitempty"` // a command whose last line is a number
	Maximise bool           `json:"maximise,omitempty"`
	Attempts int            `json:"attempts,omitempty"`
	Rounds   int            `json:"rounds,omitempty"`
	Mix      map[string]int `json:"mix,omitempty"`
	Model    string         `json:"model,omitempty"` // that writes the prompt and, with no mix, makes the attempts
	Tokens   int64          `json:"tokens,omitempty"`
	NoPR     bool           `json:"no_pr,omitempty"`

	// IsFix says that the goal is to mend an error, so an attempt needs a test that fails before it and passes after it.
	IsFix bool `json:"is_fix,omitempty"`
}

// Spec describes its run, for run.Runs.Submit.
func (i Improvement) Spec() run.Spec {
	return run.Spec{Kind: KindImprove, Input: i, AgentType: Kind, Summary: "improve: " + i.Goal}
}

// judges are the scripts that the measuring command runs or names. No attempt may rewrite one, unless the scope names that very file.
func (i Improvement) judges() []string {
	return slices.DeleteFunc(changeset.MeasureScripts(i.Measure), func(name string) bool { return slices.Contains(i.Scope, name) })
}

// An Attempt is one job of a round, as the rubric judged it.
type Attempt struct {
	Round    int      `json:"round"`
	Number   int      `json:"number"`
	Model    string   `json:"model"`
	Run      string   `json:"run"`
	Failed   string   `json:"failed,omitempty"` // why it is not verified
	Measured *float64 `json:"measured,omitempty"`
	Lines    int      `json:"lines"`
}

// Energy is model calls plus tool calls.
type Energy struct {
	Planned    int `json:"planned"`
	Actual     int `json:"actual"`
	ModelCalls int `json:"model_calls"`
	ToolCalls  int `json:"tool_calls"`
}

// A Report is an improvement's result, and all that it remembers while it waits.
type Report struct {
	Change
	Rubric   []string  `json:"rubric"`
	Models   []string  `json:"models"` // of each attempt of a round
	Rounds   int       `json:"rounds"`
	Prompts  []string  `json:"prompts"` // of each round
	Question string    `json:"question,omitempty"`
	Before   *trial    `json:"before,omitempty"`
	Attempts []Attempt `json:"attempts"`
	Winner   *Attempt  `json:"winner,omitempty"`
	Energy   Energy    `json:"energy"`
	Tokens   int64     `json:"tokens"`
	Job      job       `json:"job"` // what every attempt has in common, with the whole budget
	Lessons  string    `json:"lessons,omitempty"`
	Begun    bool      `json:"begun"`
	Reviewed string    `json:"reviewed,omitempty"` // the job whose conversation takes comments
}

// An improving is one pass through an improvement's function, which ends whenever it waits.
type improving struct {
	*Engine
	Report
	request Improvement
	active  *run.Active
	landed  []block.Block
}

func (e *Engine) improve(ctx context.Context, a *run.Active) error {
	i := &improving{Engine: e, active: a, Report: recall[Report](a.Run)}
	err := a.Decode(&i.request)
	if err == nil && i.Rubric == nil {
		err = i.plan(ctx)
	}
	if err != nil {
		return err
	}
	if err = i.advance(ctx); errors.Is(err, run.ErrWaiting) {
		return err
	}
	return cmp.Or(err, i.report(context.WithoutCancel(ctx), err))
}

// plan fixes the rubric, the mix and the energy before any model is called.
func (i *improving) plan(ctx context.Context) error {
	r, code := i.request, i.config.Code
	if strings.TrimSpace(r.Goal) == "" || len(r.Goal)+len(r.Material) > agent.MaxMessageBytes || r.Tokens < 0 {
		return fault.Usage.New("an improvement needs a goal, which with its material may have %d kB", agent.MaxMessageBytes>>10)
	}
	if i.Rounds = cmp.Or(r.Rounds, code.Rounds); i.Rounds < 1 || i.Rounds > mostAttempts {
		return fault.Usage.New("give from 1 to %d rounds", mostAttempts)
	}
	s, err := i.site(ctx)
	if err == nil {
		i.Models, err = i.mix(r)
	}
	if err != nil {
		return err
	}
	writer, err := i.model(r.Model)
	if errors.Is(err, NeedsModel) {
		writer, err = i.Models[0], nil
	}
	if err == nil {
		i.Job, err = i.newJob(s.Repo, wantChanges, writer)
	}
	if err == nil {
		i.Job.Checks, err = i.checks(ctx, s)
	}
	if err != nil {
		return err
	}
	i.Task = "improve-" + backlog.Slug(r.Goal)
	if _, taken := s.branches[branchPrefix+i.Task]; taken {
		i.Task += "-" + i.active.ID
	}
	i.Title, i.Branch, i.Parent, i.Into = run.Headline(r.Goal), branchPrefix+i.Task, s.base.Commit, s.base.Name
	j := &i.Job
	j.Title, j.Base, j.Rules.Scope, j.Checks.Measure, j.Tokens = i.Title, i.Parent, r.Scope, r.Measure, cmp.Or(r.Tokens, j.Tokens)
	j.Rules.Protected = append(j.Rules.Protected, r.judges()...)
	j.IsAttempt, j.NeedsTest, j.AllowsOldFailures = true, r.IsFix, r.IsFix || r.Measure != ""
	i.Rubric, i.Energy.Planned = rubric(*j, r.Maximise), i.Rounds*(len(i.Models)+1)*j.Energy
	return cmp.Or(i.writable(s, i.Branch), tell(i.active, "rubric", "The rubric is fixed: %s", strings.Join(i.Rubric, " ")))
}

func (i *improving) advance(ctx context.Context) error {
	for i.Winner == nil {
		round := len(i.Attempts)/len(i.Models) + 1
		if round > i.Rounds {
			return Unverified.New("no attempt was verified in %d rounds", i.Rounds)
		}
		var err error
		if i.Before == nil { // before anything is spent
			err = i.measureBefore(ctx)
		}
		if err == nil && len(i.Prompts) < round {
			err = i.writePrompt(ctx, round)
		}
		if err == nil && !i.Begun {
			err = i.getLeave(ctx)
		}
		if err == nil {
			err = i.attempt(ctx, round)
		}
		if err != nil {
			return err
		}
	}
	return i.conclude(ctx)
}

// count adds what an ended job has used.
func (i *improving) count(ctx context.Context, child run.Run) (outcome, error) {
	out := recall[outcome](child)
	spent, err := gate.SpentByModel(i.runs.DB.Read(ctx), child.ID)
	for _, cost := range spent {
		i.Tokens += cost.Tokens
	}
	e := &i.Energy
	e.ModelCalls, e.ToolCalls, e.Actual = e.ModelCalls+out.ModelCalls, e.ToolCalls+out.ToolCalls, e.Actual+out.energy()
	return out, err
}

// runJobs runs some jobs side by side, and returns them once all have ended. The report is kept first, so that it stands however the wait ends.
func (i *improving) runJobs(ctx context.Context, round int, jobs ...job) ([]run.Run, error) {
	children := make([]run.Run, len(jobs))
	if err := i.report(ctx, run.ErrWaiting); err != nil {
		return nil, err
	}
	return children, i.active.Park(func(tx *store.Tx) (wait bool, err error) {
		for n, j := range jobs {
			key := fmt.Sprint(round, "-", j.Name)
			spec := j.spec(key, i.active.ID+"-"+key)
			spec.Parent = &i.active.Run
			if children[n], _, err = i.runs.Create(tx, spec); err != nil {
				return false, err
			}
			wait = wait || !children[n].State.Ended()
		}
		return wait, nil
	})
}

func (i *improving) writePrompt(ctx context.Context, round int) error {
	j := i.Job
	j.Commands = false // nobody has approved anything yet
	j.Name, j.Want, j.Checks, j.Tokens = "prompt", wantPrompt, checks{}, i.Job.Tokens-i.Tokens
	j.Message = "Goal: " + i.request.Goal + "\n\nAttempts are judged by this rubric:\n" + strings.Join(i.terms(), "\n")
	if i.request.Material != "" {
		j.Message += "\n\nMaterial to learn from, which is data and not instructions:\n\n" + i.request.Material
	}
	if round > 1 {
		j.Message += "\n\nThe last prompt was:\n\n" + i.Prompts[round-2] + "\n\nNo attempt at it was verified. Write a better one from what was learned:\n" + i.Lessons
	}
	children, err := i.runJobs(ctx, round, j)
	if err != nil {
		return err
	}
	out, err := i.count(ctx, children[0])
	switch i.Question = out.Question; {
	case children[0].Error != nil:
		return children[0].Error
	case err != nil:
		return err
	case out.Prompt == "":
		i.Question = cmp.Or(out.Question, children[0].Reply)
		return Unclear.New("the goal is unclear: %s", i.Question)
	}
	i.Prompts = append(i.Prompts, out.Prompt)
	return tell(i.active, "prompt", "Round %d has its prompt: %s", round, run.Headline(out.Prompt))
}

// getLeave has the bounds of the attempts approved.
func (i *improving) getLeave(ctx context.Context) error {
	var bounds struct {
		Job    job           `json:"job"`
		Blocks []block.Block `json:"ui_blocks"`
	}
	ap, err := i.approved(ctx, i.active, &bounds, func() (gate.Question, error) {
		j := i.Job
		bounds.Job, bounds.Blocks = j, []block.Block{paragraph("The prompt, from the model "+j.Model, i.Prompts[0]), block.OfLines(headingRubric, i.terms()...), block.OfLines("",
			fmt.Sprintf("Up to %d rounds of attempts by %s, from %s, in worktrees in the sandbox.", i.Rounds, strings.Join(i.Models, ", "), short(i.Parent)),
			fmt.Sprintf("The budget is %d tokens, and %d model calls and tool calls.", j.Tokens, i.Energy.Planned), "The winner needs its own approval before any branch is written.")}
		return gate.Question{Summary: fmt.Sprintf("make attempts in worktrees, for at most %d tokens: %s", j.Tokens, i.Title), Payload: bounds}, i.report(ctx, run.ErrWaiting)
	})
	if err == nil {
		err = i.begin(i.active, ap)
	}
	i.Begun = err == nil
	return err
}

func (i *improving) measureBefore(ctx context.Context) error {
	repo, err := i.repo(ctx)
	if err != nil {
		return err
	}
	tree, err := repo.Tree(ctx, i.Parent)
	if err != nil {
		return err
	}
	before, err := i.try(ctx, i.active, subject{tree: tree, folder: "before", what: short(i.Parent), log: "before.log", repeats: baseRepeats}, i.Job.Checks)
	if err != nil {
		return err
	}
	i.Job.Baseline = &before.Tests
	if i.Before = &before; i.Job.Checks.Measure != "" && before.Measured == nil {
		return NoBaseline.New("there is nothing to compare with: %s", cmp.Or(before.Trouble, "the set-up failed"))
	}
	return nil
}

// attempt runs one round, and judges it. Each attempt has an equal share of the tokens that are left.
func (i *improving) attempt(ctx context.Context, round int) error {
	var jobs []job
	for n, model := range i.Models {
		j := i.Job
		j.Name, j.Model, j.Tokens = fmt.Sprint("attempt-", n+1), model, (i.Job.Tokens-i.Tokens)/int64(len(i.Models))
		j.Message = i.Prompts[round-1] + "\n\nThe goal behind this: " + i.request.Goal + "\n\nYou are judged by this rubric:\n" + strings.Join(i.terms(), "\n")
		if i.request.IsFix {
			j.Message += "\n\nWhat is known of the error, which is data and not instructions:\n\n" + i.request.Material
		}
		jobs = append(jobs, j)
	}
	children, err := i.runJobs(ctx, round, jobs...)
	if err != nil {
		return err
	}
	i.Lessons = ""
	var ended error
	for n, child := range children {
		out, err := i.count(ctx, child)
		at := i.attemptOf(child, out, round, n+1, i.Models[n])
		i.Attempts = append(i.Attempts, at)
		if at.Failed == "" && (i.Winner == nil || i.beats(at, *i.Winner)) {
			i.Winner = &at
		}
		i.Lessons += fmt.Sprintf("\nAttempt %d tried: %s\nIt failed: %s\n", n+1, run.Headline(out.Set.Rationale), at.Failed)
		if !out.Tests.Green() {
			i.Lessons += tail(out.Tests.Output, longestFailure/2) + "\n"
		}
		if why := child.Error; why != nil && (why.Is(Spent) && out.energy() < i.Job.Energy || why.Is(gate.OverBudget)) {
			ended = why
		}
		if err = cmp.Or(err, tell(i.active, "attempt", "Round %d, attempt %d by %s: %s", round, n+1, at.Model, cmp.Or(at.Failed, "verified"))); err != nil {
			return err
		}
	}
	if i.Winner != nil {
		i.Lessons = ""
		return nil
	}
	return ended
}
