package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/access"
	"tandem/internal/chat"
	"tandem/internal/compute/xtb"
	"tandem/internal/eval"
	"tandem/internal/gate"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/watch"
)

// mostLookedThrough bounds the records from which the values that are in use are gathered.
const mostLookedThrough = 200

// flagNoun is what a flag's value is called, or "" if it is free text or a file.
func flagNoun(command *cobra.Command, flag, flagType string) string {
	switch {
	case flagType == "time":
		return "TIME"
	case flag == "format":
		return strings.ToUpper(command.Parent().Name()) + " FORMAT"
	}
	return map[string]string{"model": "MODEL", "thread": "THREAD", "tool": "TOOL", "agent": "AGENT", "run": "RUN", "context": "RUN",
		"channel": "CHANNEL", "role": "ROLE", "kind": "KIND", "state": "STATE", "system": "SYSTEM", "method": "METHOD", "solvent": "SOLVENT",
		"action": "ACTION", "operator": "OPERATOR", "project": "PROJECT", "task": "EXAM"}[flag]
}

// choices lists the values of a noun that has a fixed set of them, or some usual ones.
func choices(noun string) (words []string) {
	switch noun {
	case "ROLE":
		return []string{string(access.Viewer), string(access.Agent), string(access.Operator), string(access.Admin)}
	case "STATE":
		for _, state := range run.States {
			words = append(words, string(state))
		}
	case "EXAM":
		for _, task := range eval.Tasks() {
			words = append(words, task.Name, task.Skill)
		}
		return slices.Compact(slices.Sorted(slices.Values(words)))
	case "SOLVENT":
		return xtb.Solvents()
	case "METHOD":
		return []string{"gfn2", "gfn1"}
	case "SYSTEM":
		return []string{"epics", "tango", "doocs"}
	case "AUDIT FORMAT":
		return []string{"jsonl", "json", "csv"}
	case "SNAPSHOTS FORMAT":
		return []string{"burt", "phoebus", "autosave", "sdds"}
	case "TIME":
		return []string{"1h", "8h", "24h", "7d", "today", "yesterday"}
	case "major|minor|patch|VERSION":
		return []string{"major", "minor", "patch"}
	}
	return words
}

// recordedNouns are those that recorded can list.
var recordedNouns = []string{"KIND", "PROJECT", "ACTION", "OPERATOR", "WATCH", "FIRING", "KNOB", "NAME_OR_FILE", "ID|NAME"}

// recorded lists what a workspace or a server has of a noun. What cannot be listed just offers nothing.
func recorded(ctx context.Context, service ops.Service, noun string) (found []chat.Candidate) {
	about := map[string]string{}
	switch noun {
	case "KIND", "PROJECT":
		runs, _ := service.Runs(ctx, run.Filter{Limit: mostLookedThrough})
		for _, r := range runs {
			about[map[string]string{"KIND": r.Kind, "PROJECT": r.Project}[noun]] = ""
		}
		if noun == "KIND" && service.Here != nil {
			for kind := range service.Here.Runs.Kinds {
				about[kind] = ""
			}
		}
	case "ACTION", "OPERATOR":
		entries, _ := service.Audit(ctx, gate.AuditFilter{Limit: mostLookedThrough})
		for _, entry := range entries {
			about[map[string]string{"ACTION": entry.Action, "OPERATOR": entry.Operator}[noun]] = ""
		}
	case "WATCH":
		watches, _ := ops.ListWatches.Call(ctx, service, ops.Nothing{})
		for _, w := range watches {
			about[w.Name] = w.Channel
		}
	case "FIRING":
		firings, _ := ops.ListFirings.Call(ctx, service, watch.Filter{Limit: mostLookedThrough})
		for _, firing := range firings {
			about[firing.ID] = firing.Line()
		}
	case "KNOB":
		knobs, _ := ops.ListKnobs.Call(ctx, service, ops.Nothing{})
		for _, knob := range knobs {
			about[knob.Name] = knob.Description
		}
	case "NAME_OR_FILE":
		procedures, _ := ops.ListProcedures.Call(ctx, service, ops.Nothing{})
		for _, p := range procedures {
			about[p.Name] = ""
		}
	case "ID|NAME":
		tokens, _ := service.Tokens(ctx, access.TokenFilter{})
		for _, token := range tokens {
			about[token.Name] = string(token.Role)
		}
	}
	delete(about, "")
	for _, word := range slices.Sorted(maps.Keys(about)) {
		found = append(found, chat.Candidate{Word: word, About: about[word]})
	}
	return found
}
