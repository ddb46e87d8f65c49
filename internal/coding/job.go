package coding

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/coding/backlog"
	"tandem/internal/coding/changeset"
	"tandem/internal/coding/worktree"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/git"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

// What a job's model is to hand in.
const (
	wantChanges = "changes"
	wantTasks   = "tasks"
	wantPrompt  = "prompt"
)

// A job is one conversation about one commit. It writes no branch; its parent decides what comes of it.
type job struct {
	Name         string          `json:"name"` // of its worktree
	Title        string          `json:"title"`
	Want         string          `json:"want"`
	Model        string          `json:"model"`
	Constitution string          `json:"constitution"`
	Message      string          `json:"message"`
	Base         string          `json:"base"`
	Rules        changeset.Rules `json:"rules"`
	Plan         *changeset.Set  `json:"plan,omitempty"` // the first draft, which needs no model
	Checks       checks          `json:"checks"`         // with no Test, nothing is committed or run
	Fixes        int             `json:"fixes"`
	Energy       int             `json:"energy"`
	Tokens       int64           `json:"tokens"`

	Commands          bool              `json:"commands,omitempty"`            // the model may run some
	AllowsOldFailures bool              `json:"allows_old_failures,omitempty"` // tests that fail on the base too do not count against the change
	Baseline          *worktree.Verdict `json:"baseline,omitempty"`            // the base's tests, if they have been run
	IsAttempt         bool              `json:"is_attempt,omitempty"`          // at an improvement
	NeedsTest         bool              `json:"needs_test,omitempty"`          // that fails before the change and passes after it
	Comment           string            `json:"comment,omitempty"`             // of a reviewer, with which the conversation goes on
}

// An outcome is a job's result, however it ended.
type outcome struct {
	trial
	Set        changeset.Set  `json:"set,omitzero"`
	Commit     string         `json:"commit,omitempty"`
	Lines      int            `json:"lines,omitempty"`
	Flags      []string       `json:"flags,omitempty"`
	Blocked    *blockage      `json:"blocked,omitempty"`
	Tasks      []backlog.Task `json:"tasks,omitempty"`
	Prompt     string         `json:"prompt,omitempty"`
	Question   string         `json:"question,omitempty"`
	Fixes      int            `json:"fixes"`
	ModelCalls int            `json:"model_calls"`
	ToolCalls  int            `json:"tool_calls"`

	Baseline  *worktree.Verdict `json:"baseline,omitempty"`
	Objection string            `json:"objection,omitempty"` // why an attempt proves nothing, although its tests pass
	Withheld  []string          `json:"withheld,omitempty"`  // its changes to what judges it
	Proof     []string          `json:"proof,omitempty"`     // the tests that it mends
}

func (o outcome) energy() int { return o.ModelCalls + o.ToolCalls }

// spec describes a job's run. Another with the same thread takes its conversation up where it stopped.
func (j job) spec(key, thread string) run.Spec {
	return run.Spec{Kind: KindJob, Key: key, Thread: thread, Summary: j.Name + ": " + j.Title, Input: j}
}

// newJob fills in what the workspace says about every job.
func (e *Engine) newJob(repo *git.Repo, want, model string) (j job, err error) {
	code := e.config.Code
	j = job{Want: want, Rules: e.rules(repo, nil), Fixes: code.Fixes, Energy: code.Energy, Tokens: code.Tokens, Commands: want == wantChanges}
	if j.Constitution, err = e.constitution(); err == nil {
		j.Model, err = e.model(model)
	}
	return j, err
}

// A session is a job under way.
type session struct {
	job
	outcome outcome
	engine  *Engine
	active  *run.Active
	draft   *changeset.Draft
	model   llm.Provider
}

func (e *Engine) job(ctx context.Context, a *run.Active) error {
	s := &session{engine: e, active: a}
	defer func() { keep(a, s.outcome) }()
	repo, err := e.repo(ctx)
	if err = cmp.Or(err, a.Decode(&s.job)); err != nil {
		return err
	}
	s.draft = &changeset.Draft{Rules: s.Rules}
	if s.draft.Tree, err = repo.Tree(ctx, s.Base); err == nil && s.Plan != nil {
		err = s.draft.Add(ctx, *s.Plan)
	}
	if err != nil {
		return err
	}
	begun, err := s.replay(ctx)
	if err == nil {
		err = s.testBase(ctx)
	}
	if err == nil && !begun && s.Plan == nil {
		begun, err = true, s.say(s.opening())
	}
	if err != nil {
		return err
	}
	return s.work(ctx, repo, begun)
}

// work lets the model edit, and hands failed checks back until it has had its fixes or changes nothing more.
func (s *session) work(ctx context.Context, repo *git.Repo, begun bool) (err error) {
	var verified []changeset.File
	for o := &s.outcome; ; o.Fixes++ {
		if begun {
			err = s.converse(ctx)
		}
		files := s.draft.Files()
		if verified != nil && slices.Equal(files, verified) {
			return err
		}
		o.Set, o.Flags, o.Lines = s.draft.Set(), s.flags(ctx), changeset.Lines(files)
		o.Set.Rationale = cmp.Or(o.Set.Rationale, strings.TrimSpace(s.active.Reply))
		if err != nil || s.Checks.Test == "" && s.Comment == "" || len(files) == 0 {
			return err
		}
		o.Commit, err = repo.Commit(ctx, s.Base, changeset.Edits(files), commitMessage(s.Title, o.Set.Rationale, s.active.Root))
		if err != nil || o.Blocked != nil || s.Checks.Test == "" {
			return err
		}
		if err := s.verify(ctx); err != nil {
			return err
		}
		complaint := s.complaint()
		if complaint == "" || o.Fixes >= s.Fixes {
			return nil
		}
		if !begun {
			complaint += s.planNote()
		}
		if err := s.say(complaint); err != nil {
			return err
		}
		begun, verified = true, files
	}
}

func (s *session) flags(ctx context.Context) []string {
	return changeset.Weakens(s.draft.Files(), s.engine.testCommands(ctx, s.draft.Tree)...)
}

func (s *session) say(text string) error {
	return s.active.Write(func(tx *store.Tx) error {
		return agent.Append(tx, s.active.Run, llm.Message{Role: llm.User, Text: text})
	})
}

// replay rebuilds the draft and the counts from the conversation so far, adds any comment, and reports whether there is a conversation.
func (s *session) replay(ctx context.Context) (bool, error) {
	entries, err := agent.Transcript(s.engine.runs.DB.Read(ctx), s.active.Thread)
	calls, handIns := map[string]llm.Call{}, s.handIns()
	for _, entry := range entries {
		switch entry.Role {
		case llm.User:
			if strings.HasPrefix(entry.Text, redOpening) || strings.HasPrefix(entry.Text, objectionOpening) {
				s.outcome.Fixes++
			} else if strings.HasPrefix(entry.Text, reviewOpening) {
				s.startRevision()
			}
		case llm.Assistant:
			s.outcome.ModelCalls++
			for _, call := range entry.Calls {
				calls[call.ID] = call
			}
		default:
			s.outcome.ToolCalls++
			for _, tool := range handIns {
				if call := calls[entry.CallID]; err == nil && !entry.IsError && tool.Name == call.Name {
					_, err = tool.Run(ctx, agent.Call{Arguments: call.Arguments})
				}
			}
		}
	}
	if err != nil || s.Comment == "" || slices.ContainsFunc(entries, func(e agent.Entry) bool { return e.Run == s.active.ID }) {
		return len(entries) > 0, err
	}
	s.startRevision()
	if len(entries) == 0 {
		return true, s.say(reviewMessage(s.Comment) + s.planNote())
	}
	return true, s.say(reviewMessage(s.Comment))
}

// startRevision keeps the draft's files, and forgets what was said and counted about them.
func (s *session) startRevision() { s.outcome, s.draft.Rationale = outcome{}, "" }

// planNote brings in a model that has had no part in the task so far.
func (s *session) planNote() string {
	return "\n\nThe changes so far came from the task's plan, and the files already show them.\n\n" + s.Message
}

// audit records a command of the model's before it runs.
func (s *session) audit(command string) error {
	return s.active.Write(func(tx *store.Tx) error {
		return gate.Audit(tx, s.active.Requester(), "code.command", s.active.ID, run.Headline(command), nil)
	})
}

// converse runs the agent's loop, with every call counted against the job's energy and tokens.
func (s *session) converse(ctx context.Context) error {
	model, err := s.engine.loop.Model(s.Model)
	if err != nil {
		return err
	}
	s.model, model.Provider = model.Provider, s
	brief := agent.Brief{Model: model, System: s.Constitution + "\n" + s.guide(ctx)}
	tools := append(s.lookingTools(), s.handIns()...)
	if s.Commands {
		tools = append(tools, s.commandTool())
	}
	for _, tool := range tools {
		brief.Tools = append(brief.Tools, agent.Tool{Tool: tool.Tool, Run: func(ctx context.Context, call agent.Call) (agent.Output, error) {
			if s.outcome.energy() >= s.Energy {
				return agent.Output{}, s.exhausted()
			}
			s.outcome.ToolCalls++
			return tool.Run(ctx, call)
		}})
	}
	settings := *s.engine.config
	settings.Agent.MaxIterations = s.Energy + 1 // the energy ends a job first
	loop := &agent.Loop{Runs: s.engine.runs, Gate: s.engine.gate, Config: &settings, Model: s.engine.loop.Model, Tokens: s.Tokens}
	return loop.Converse(ctx, s.active, brief)
}

func (s *session) exhausted() *fault.Error {
	return Spent.New("%s has used its energy of %d model calls and tool calls", s.Name, s.Energy)
}

// Send implements llm.Provider. The most that this call can cost is reserved already, so it counts as spent.
func (s *session) Send(ctx context.Context, request llm.Request, stream func(string)) (llm.Reply, error) {
	spent, err := gate.Spent(s.engine.runs.DB.Read(ctx), s.active.Thread)
	switch {
	case err != nil:
		return llm.Reply{}, &llm.Failure{Err: fault.From(err), Unbilled: true}
	case s.outcome.energy() >= s.Energy:
		return llm.Reply{}, &llm.Failure{Err: s.exhausted(), Unbilled: true}
	case spent.Tokens > s.Tokens:
		return llm.Reply{}, &llm.Failure{Err: Spent.New("the next model call of %s may pass the %d tokens that are left for it", s.Name, s.Tokens), Unbilled: true}
	}
	s.outcome.ModelCalls++
	return s.model.Send(ctx, request, stream)
}

func commitMessage(title, rationale, runID string) string {
	return strings.ReplaceAll(fmt.Sprintf("%s\n\n%s\n\nTandem-Run: %s", run.Headline(title), strings.TrimSpace(rationale), runID), "\n\n\n\n", "\n\n")
}
