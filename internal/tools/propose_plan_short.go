package tools

import (
	"strings"

	"tandem/internal/agent"
	"tandem/internal/llm"
	"tandem/internal/machine/action"
)

// withShortForm gives propose_plan the form that every request carries. It covers the common
// actions and only names the rest, so that a new type of action costs a request only its name.
func withShortForm(tool agent.Tool) agent.Tool {
	var types []string
	for _, t := range action.Types() {
		types = append(types, t.Name)
	}
	tool.Short = &llm.Tool{Name: tool.Name,
		Description: `Propose a plan. It is checked, shown to a person and, if they approve, run. ` +
			`read: channels. write: channel, value; relative adds to the present value. ` +
			`scan: channel, start, stop, steps (points), read, relative. Lists may hold patterns. ` +
			`The types are ` + strings.Join(types, ", ") + `. For the others, guards, several channels at once or a response matrix, get its manual from use_tool.`,
		Schema: agent.Compact(`{"type": "object", "required": ["description", "actions"], "additionalProperties": true, "properties": {
			"description": {"type": "string"},
			"actions": {"type": "array", "items": {"type": "object", "required": ["type"], "additionalProperties": true, "properties": {
				"type": {"type": "string", "enum": ["` + strings.Join(types, `","`) + `"]}}}},
			"guards": {"type": "array", "items": {"type": "object", "additionalProperties": true}}}}`)}
	return tool
}
