package agent

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/fault"
)

// DefaultType is the agent type of a task that names none.
const DefaultType = "general"

// NoType is the fault of an agent type that is neither shipped nor configured.
var NoType = fault.Define("agent.unknown_type", fault.Invalid, "Choose one of those, or add an [agents.NAME] table to tandem.toml.")

var shippedTypes = map[string]config.AgentType{
	DefaultType: {Description: "Anything that the chat can do, plans included",
		Prompt: "You are working on a queued task. Nobody can answer questions, so state what you assumed. End with a report that stands on its own."},
	"device_search": {Description: "Finds the channels for a purpose", Tools: []string{"search_device", "get_parameter"},
		Prompt: "Find the channels that the task asks for. Try other words if a search finds little, and read a sample to confirm that it exists. " +
			"Answer with exact names or a pattern, tell setpoints from readbacks, and say what you could not find."},
	"log_analysis": {Description: "Builds a timeline of events from logs and history", Tools: []string{"read_log", "read_history", "search_device"},
		Prompt: "Work out from the logs and any history what happened. Give a timeline that quotes its entries. " +
			"Separate the first event from its consequences, and what the logs show from what you infer."},
	"diagnostics": {Description: "Looks for the cause of a fault, and changes nothing",
		Tools: []string{"get_parameter", "search_device", "read_log", "read_history", "find_changes", "list_alarms", "search_memory"},
		Prompt: "Look for the cause of the fault that the task describes. Compare setpoints with readbacks, and check alarms, changed settings and recent log entries. " +
			"Give the likeliest causes in order, each with its evidence and the check that would settle it."},
}

// Purposes says what each agent type is for, by its name.
func Purposes(c *config.Config) map[string]string {
	purposes := map[string]string{}
	for _, types := range []map[string]config.AgentType{shippedTypes, c.Agents} {
		for name, t := range types {
			purposes[name] = t.Description
		}
	}
	return purposes
}

// Types returns the shipped agent types, and the config's, which replace those of the same name.
// A shipped one lists only the tools that this workspace has.
func (l *Loop) Types() map[string]config.AgentType {
	types := map[string]config.AgentType{}
	for name, t := range shippedTypes {
		if name == DefaultType {
			t.Tools = names(l.Offered())
		} else {
			t.Tools = slices.DeleteFunc(names(l.Tools()), func(tool string) bool { return !slices.Contains(t.Tools, tool) })
		}
		types[name] = t
	}
	maps.Copy(types, l.Config.Agents)
	return types
}

// CheckBudgets refuses a budget for no agent type, which would limit nothing.
func (l *Loop) CheckBudgets() error {
	for name := range l.Config.Budget.Agents {
		if all := slices.Sorted(maps.Keys(Purposes(l.Config))); !slices.Contains(all, name) {
			return config.Bad.New("%s: budget.agents.%s names no agent type%s", config.FileName, name, fault.DidYouMean(name, all))
		}
	}
	return nil
}

// Type returns an agent type with its model named: the one given, else its own, else the default.
func (l *Loop) Type(name, model string) (config.AgentType, error) {
	types := l.Types()
	chosen, known := types[name]
	if !known {
		all := slices.Sorted(maps.Keys(types))
		return chosen, NoType.New("there is no agent type %.100q%s; these are: %s", name, fault.DidYouMean(name, all), strings.Join(all, ", "))
	}
	chosen.Model = cmp.Or(model, chosen.Model)
	brief, err := l.BriefFor(chosen)
	chosen.Model = brief.Model.Name
	return chosen, err
}

// BriefFor is what an agent type works with.
func (l *Loop) BriefFor(agent config.AgentType) (brief Brief, err error) {
	if brief.Model, err = l.Model(agent.Model); err != nil {
		return brief, err
	}
	if brief.Tools, err = l.Pick(agent.Tools); err != nil {
		return brief, err
	}
	if slices.Contains(agent.Tools, "load_skill") {
		all, err := l.Skills()
		if err != nil {
			return brief, err
		}
		if len(all) > 0 {
			agent.Prompt += "\n\n# Skills\n\nWhen one fits the request, call load_skill and follow it."
		}
		for _, skill := range all {
			agent.Prompt += "\n- " + skill.Name + ": " + skill.Description
		}
	}
	brief.System, _, err = l.Prompt(strings.TrimSpace(agent.Prompt))
	return brief, err
}
