package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"tandem/internal/agent"
	"tandem/internal/config"
	"tandem/internal/machine/display"
	"tandem/internal/machine/plan"
)

// LaunchDisplay proposes a configured display, or a plot.
func LaunchDisplay(displays map[string]config.Display) agent.Tool {
	description, properties := "Show the operator a live plot of channels.", `"channels": {"type": "array", "items": {"type": "string"}}, `+timeRange
	if len(displays) > 0 {
		description += " Or open one of these displays:"
		properties += `, "display": {"type": "string"}, "macros": {"type": "object", "additionalProperties": {"type": "string"}}`
	}
	for _, name := range slices.Sorted(maps.Keys(displays)) {
		d := displays[name]
		description += "\n" + name + ": " + d.Description
		for _, macro := range slices.Sorted(maps.Keys(d.Macros)) {
			description += fmt.Sprintf(" Macro %s, by default %q.", macro, d.Macros[macro])
		}
	}
	return agent.Define("launch_display", description, properties, nil,
		func(_ context.Context, call agent.Call, a struct {
			Display, From, To string
			Macros            map[string]string
			Channels          plan.Names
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
		})
}
