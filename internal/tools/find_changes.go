package tools

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/machine/changes"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/history"
)

// mostSpeltOut bounds the changes that a summary gives with all their digits.
const mostSpeltOut = 20

// FindChanges compares settings with an earlier time, or lists what moved around one.
func FindChanges(machine *changes.Machine) agent.Tool {
	return agent.Define("find_changes", "List the settings that anyone has changed since a time (default 8h), with old values and who did it.",
		func(ctx context.Context, _ agent.Call, a struct {
			Since    string        `json:"since,omitempty"`
			Around   string        `json:"around,omitempty" jsonschema:"In place of since: what moved near this time, readings too."`
			Channels channel.Names `json:"channels,omitempty"`

			Within envelope.Seconds `json:"within,omitempty" jsonschema:"Seconds to either side."`
		}) (agent.Output, error) {
			at, err := history.ParseTime(cmp.Or(a.Around, a.Since, "8h"), time.Now())
			if err != nil {
				return agent.Output{}, err
			}
			if a.Around != "" {
				moves, err := machine.Moved(ctx, changes.Around{Time: at, Seconds: float64(a.Within), Channels: a.Channels})
				return agent.Output{Summary: moves.Summary(), Warnings: moves.Warnings, Data: moves.Moves, Blocks: moves.Blocks()}, err
			}
			report, err := machine.Find(ctx, changes.Query{Since: at, Channels: a.Channels})
			return agent.Output{Summary: report.Summary() + speltOut(report.Changes), Warnings: report.Warnings, Blocks: report.Blocks(),
				Data: map[string]any{"changes": report.Changes, "uncompared": report.Uncompared}}, err
		}).ReadOnly()
}

// speltOut gives old numbers exactly, since data may reach a model rounded, and a plan that puts one back needs every digit.
func speltOut(all []changes.Change) (text string) {
	for _, c := range all[:min(len(all), mostSpeltOut)] {
		text += fmt.Sprintf("\n%s was %s and is %s", c.Channel, block.Clip(c.Before.String(), longestValue), block.Clip(c.Now.String(), longestValue))
		if !c.Restorable {
			text += " (Tandem cannot put it back)"
		}
	}
	if len(all) > mostSpeltOut {
		text += "\nFor the exact old values of the others, ask again with their names."
	}
	return text
}

// ListAlarms says which channels are in alarm.
func ListAlarms(machine *changes.Machine) agent.Tool {
	return agent.Define("list_alarms", "List the channels that are in alarm now; by default of all.",
		func(ctx context.Context, _ agent.Call, a struct {
			Channels channel.Names `json:"channels,omitempty"`
		}) (agent.Output, error) {
			alarms, err := machine.Alarms(ctx, a.Channels)
			return agent.Output{Summary: alarms.Summary(), Warnings: alarms.Warnings, Data: alarms.Alarms, Blocks: alarms.Blocks()}, err
		}).ReadOnly()
}
