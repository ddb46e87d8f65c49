package tools

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/machine/channel"
)

const (
	mostReadings = 20_000
	mostShown    = 1000
	longestValue = 300 // bytes, in a summary
)

// GetParameter reads channels.
func GetParameter(read func(context.Context, []string) ([]channel.Reading, error)) agent.Tool {
	return agent.Define("get_parameter", "Read the present value, units and alarm state of channels. Many are summed up by family.",
		func(ctx context.Context, _ agent.Call, a struct {
			Channels channel.Names `json:"channels" jsonschema:"Exact names, or patterns with *."`
			Channel  channel.Names
		}) (agent.Output, error) {
			names := append(a.Channels, a.Channel...)
			if len(names) == 0 {
				return agent.Output{}, agent.BadArguments.New(`get_parameter needs "channels"`)
			}
			readings, err := read(ctx, names)
			if err != nil {
				return agent.Output{}, err
			}
			// A channel that several names or patterns gave must not count twice.
			readings = channel.DistinctBy(readings, func(r channel.Reading) string { return r.Channel })
			if len(readings) == 1 && readings[0].Err != nil {
				return agent.Output{}, readings[0].Err
			}
			output := agent.Output{Summary: fmt.Sprintf("Read %d channels.", len(readings)), Warnings: troubles(readings),
				Data:   readings[:min(len(readings), mostReadings)],
				Failed: !slices.ContainsFunc(readings, func(r channel.Reading) bool { return r.Err == nil }),
				Blocks: readingBlocks(readings)}
			switch r := readings[0]; {
			case len(readings) == 1:
				output.Summary = strings.TrimSpace(fmt.Sprintf("%s = %s %s", r.Channel, block.Clip(r.Value.String(), longestValue), r.Units))
			case len(readings) > mostReadings:
				output.Warnings = append(output.Warnings, fmt.Sprintf("The data covers only the first %d channels.", mostReadings))
			}
			return output, nil
		}).ReadOnly()
}

// troubles counts the readings that failed or are in alarm, and names a few of each kind.
func troubles(readings []channel.Reading) (warnings []string) {
	names := map[string][]string{}
	for _, r := range readings {
		switch {
		case r.Err != nil:
			names["Not read"] = append(names["Not read"], r.Channel)
		case r.Severity != channel.NoAlarm:
			kind := "In " + string(r.Severity) + " alarm"
			names[kind] = append(names[kind], r.Channel)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(names)) {
		warnings = append(warnings, fmt.Sprintf("%s (%d): %s.", kind, len(names[kind]), block.Some(names[kind], ", ")))
	}
	return warnings
}
