package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/report"
)

// GetParameter reads channels.
func GetParameter(read func(context.Context, []string) ([]channel.Reading, error)) agent.Tool {
	const most = 1000
	return agent.Define("get_parameter", "Read the present value, units and alarm state of channels.",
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
			summary := fmt.Sprintf("Read %d channels.", len(readings))
			if len(readings) > most {
				readings, summary = readings[:most], fmt.Sprintf("Read %d channels; these are the first %d.", len(readings), most)
			}
			if r := readings[0]; len(readings) == 1 && r.Err != nil {
				return agent.Output{}, r.Err
			} else if len(readings) == 1 {
				summary = strings.TrimSpace(fmt.Sprintf("%s = %s %s", r.Channel, r.Value, r.Units))
			}
			failed := !slices.ContainsFunc(readings, func(r channel.Reading) bool { return r.Err == nil })
			return agent.Output{Summary: summary, Data: readings, Failed: failed, Blocks: []block.Block{report.Readings("", readings)}}, nil
		})
}
