package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"tandem/internal/agent"
	"tandem/internal/config"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/display"
)

// LaunchDisplay proposes a configured display, or a plot.
func LaunchDisplay(displays map[string]config.Display) agent.Tool {
	description := "Show the operator a live plot of channels."
	if len(displays) > 0 {
		description += " Or open one of these displays:"
	}
	for _, name := range slices.Sorted(maps.Keys(displays)) {
		d := displays[name]
		description += "\n" + name + ": " + d.Description
		for _, macro := range slices.Sorted(maps.Keys(d.Macros)) {
			description += fmt.Sprintf(" Macro %s, by default %q.", macro, d.Macros[macro])
		}
	}
	return agent.Define("launch_display", description,
		func(_ context.Context, call agent.Call, a struct {
			Channels channel.Names     `json:"channels,omitempty"`
			From     string            `json:"from,omitempty" jsonschema:"Such as \"8h\" for eight hours ago, \"yesterday 14:00\" or \"2026-03-01 14:00\"."`
			To       string            `json:"to,omitempty"`
			Display  string            `json:"display,omitempty"`
			Macros   map[string]string `json:"macros,omitempty"`
		}) (agent.Output, error) {
			from, to, err := between(cmp.Or(a.From, "10m"), cmp.Or(a.To, "now"))
			if err != nil {
				return agent.Output{}, err
			}
			request := display.Request{Display: a.Display, Macros: a.Macros, Channels: a.Channels}
			if len(a.Channels) > 0 {
				request.Span, request.End = display.Between(from, to, time.Now())
			}
			return handOver(call, request.Spec())
		}, func(s *jsonschema.Schema) {
			if len(displays) == 0 {
				agent.Withhold(s, "display", "macros")
			}
		}).OnDemand("show the operator a live plot, or open a display")
}
