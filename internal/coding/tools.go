package coding

import (
	"context"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"tandem/internal/agent"
	"tandem/internal/coding/backlog"
	"tandem/internal/coding/changeset"
)

// mostTasks bounds what one goal is split into.
const mostTasks = 50

// A blockage is a model's word that it cannot finish.
type blockage struct {
	Cause  string `json:"cause"`
	Reason string `json:"reason" jsonschema:"What is missing, in one sentence."`
}

const causeEnvironment = "environment"

// tool defines one that needs nothing of its call but the arguments, and shows nothing.
func tool[A any](name, description string, do func(context.Context, A) (summary string, data any, err error), adjust ...func(*jsonschema.Schema)) agent.Tool {
	return agent.Define(name, description, func(ctx context.Context, _ agent.Call, arguments A) (out agent.Output, err error) {
		out.Summary, out.Data, err = do(ctx, arguments)
		return out, err
	}, adjust...)
}

// handIns are the tools by which the model gives its answer. They change only the session, so a transcript can be played through them again.
func (s *session) handIns() []agent.Tool {
	const accepted = "Accepted. If that is all, end with a short summary."
	switch s.Want {
	case wantTasks:
		return []agent.Tool{tool("propose_tasks", "Propose all the tasks at once. A person approves them.",
			func(_ context.Context, a struct {
				Tasks []backlog.Task `json:"tasks"`
			}) (string, any, error) {
				if len(a.Tasks) == 0 || len(a.Tasks) > mostTasks {
					return "", nil, agent.BadArguments.New("propose from 1 to %d tasks", mostTasks)
				}
				for i := range a.Tasks {
					t := &a.Tasks[i]
					t.Status, t.Plan, t.Unblocks, t.Note = backlog.Todo, "", "", ""
				}
				list, err := backlog.Load(s.engine.Backlog())
				if err == nil {
					err = list.Add(a.Tasks, false)
				}
				if err == nil {
					s.outcome.Tasks = a.Tasks
				}
				return accepted, nil, err
			}, func(s *jsonschema.Schema) {
				task := s.Properties["tasks"].Items
				agent.Withhold(task, "status", "plan", "unblocks", "note")
				task.Required = []string{"id", "title", "scope", "done_when"}
			})}
	case wantPrompt:
		return []agent.Tool{
			tool("write_prompt", "Write the prompt that every attempt will be given.",
				func(_ context.Context, a struct {
					Prompt string `json:"prompt"`
				}) (string, any, error) {
					s.outcome.Prompt, s.outcome.Question = strings.TrimSpace(a.Prompt), ""
					return accepted, nil, nil
				}),
			tool("ask_person", "Ask what the goal means, if it is too unclear to start.",
				func(_ context.Context, a struct {
					Question string `json:"question"`
				}) (string, any, error) {
					s.outcome.Prompt, s.outcome.Question = "", strings.TrimSpace(a.Question)
					return "It will be asked. End your turn now.", nil, nil
				})}
	}
	return append(s.editingTools(),
		tool("propose_changes", "Write or delete whole files. The set is checked whole, and adds to your earlier changes.",
			func(ctx context.Context, set changeset.Set) (string, any, error) {
				if len(set.Changes) == 0 || strings.TrimSpace(set.Rationale) == "" {
					return "", nil, agent.BadArguments.New("a change set needs a rationale, and at least one change")
				}
				err := s.draft.Add(ctx, set)
				return accepted + s.flagged(ctx), nil, err
			}, func(s *jsonschema.Schema) {
				change := s.Properties["changes"].Items
				change.Properties["action"].Enum = []any{"create", "update", "create_or_update", "delete"}
				agent.Withhold(change, "moved_from")
				change.Properties["content"].Description = "The whole file."
				s.Required, change.Required = []string{"rationale", "changes"}, []string{"path", "action"}
			}),
		tool("report_blocked", "Say that you cannot finish. The cause is the environment (a missing dependency, a config error), or else it needs a person.",
			func(_ context.Context, b blockage) (string, any, error) {
				s.outcome.Blocked = &b
				return "Noted. End your turn now.", nil, nil
			}, func(s *jsonschema.Schema) { s.Properties["cause"].Enum = []any{causeEnvironment, "person"} }))
}
