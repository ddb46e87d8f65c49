package tools

import (
	"context"
	"maps"
	"slices"
	"strings"

	"tandem/internal/agent"
)

// SpawnSubagent hands a piece of work to an agent with fewer tools and a context of its own.
func SpawnSubagent(purposes map[string]string) agent.Tool {
	description := "Hand a piece of work to a subagent, and get back only its answer. Use it when the work would fill your context. Several calls in one reply run at the same time. The agents:"
	for _, name := range slices.Sorted(maps.Keys(purposes)) {
		if name != agent.DefaultType {
			description += "\n- " + name + ": " + purposes[name]
		}
	}
	tool := agent.Define("spawn_subagent", description,
		func(_ context.Context, call agent.Call, a struct {
			Agent  string         `json:"agent"`
			Task   string         `json:"task" jsonschema:"All that it needs to know: it sees none of this conversation."`
			Schema map[string]any `json:"result_schema,omitempty" jsonschema:"A JSON Schema that its result must fit."`
		}) (agent.Output, error) {
			if strings.TrimSpace(a.Task) == "" {
				return agent.Output{}, agent.BadArguments.New(`spawn_subagent needs a "task"`)
			}
			return handOver(call, agent.Errand{Agent: a.Agent, Task: a.Task, Schema: a.Schema, Model: call.Model, Tools: call.Tools}.Spec())
		})
	tool.Parallel = true
	return tool.OnDemand("hand work that would fill your context to another agent")
}
