package agent

import (
	"cmp"
	"context"
	"slices"

	"tandem/internal/fault"
	"tandem/internal/run"
)

// KindSubagent is the kind of run in which one agent works for another. It has a transcript of its
// own, but its parent's conversation as far as budgets, stops and the work folder go.
const KindSubagent = "subagent"

// deepest is how many subagents may stand above one another.
const deepest = 2

// TooDeep is the fault of a subagent that would stand below too many others.
var TooDeep = fault.Define("agent.too_deep", fault.Refused, "Do this work with your own tools.")

// An Errand is what a subagent is asked to do.
type Errand struct {
	Agent  string         `json:"agent"`
	Task   string         `json:"task"`
	Schema map[string]any `json:"result_schema,omitempty"`

	// Of the agent that asks, if it is one of Tandem's. A subagent never has a tool that its parent lacks.
	Model string   `json:"model,omitempty"`
	Tools []string `json:"tools,omitempty"`
}

// Spec describes the subagent's run.
func (e Errand) Spec() run.Spec {
	return run.Spec{Kind: KindSubagent, Input: e, AgentType: e.Agent, Summary: e.Agent + ": " + e.Task}
}

// transcriptOf names the transcript that a run adds to.
func transcriptOf(r run.Run) string {
	if r.Kind == KindSubagent {
		return r.ID
	}
	return r.Thread
}

func (l *Loop) subagent(ctx context.Context, a *run.Active) error {
	var errand Errand
	err := a.Decode(&errand)
	depth := 1
	for above := a.Run; above.Parent != "" && err == nil; {
		if above, err = run.Brief(l.Runs.DB.Read(ctx), above.Parent); above.Kind == KindSubagent {
			depth++
		}
	}
	if err != nil {
		return err
	}
	if depth > deepest {
		return TooDeep.New("subagents go no more than %d deep", deepest)
	}
	kind, err := l.Type(errand.Agent, cmp.Or(l.Types()[errand.Agent].Model, errand.Model))
	if err != nil {
		return err
	}
	if errand.Tools != nil {
		kind.Tools = slices.DeleteFunc(slices.Clone(kind.Tools), func(name string) bool { return !slices.Contains(errand.Tools, name) })
	}
	brief, err := l.BriefFor(kind)
	if err == nil {
		errand.Schema, err = l.SchemaOf(kind, errand.Schema)
	}
	if err == nil {
		err = brief.Expect(errand.Schema)
	}
	if err == nil {
		err = l.open(a, brief.Asking(errand.Task), false)
	}
	if err != nil {
		return err
	}
	return l.Converse(ctx, a, brief)
}
