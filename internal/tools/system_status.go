package tools

import (
	"context"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/system"
)

// SystemStatus reports on the host.
func SystemStatus(read func(context.Context, []string) (system.Report, error)) agent.Tool {
	return agent.Define("system_status", "Report on the computer that Tandem runs on.",
		`"topic": {"type": "string", "enum": ["`+strings.Join(system.Topics, `", "`)+`"]}`, nil,
		func(ctx context.Context, _ agent.Call, a struct{ Topic string }) (agent.Output, error) {
			report, err := read(ctx, strings.Fields(a.Topic))
			return agent.Output{Summary: strings.Join(report.Sentences(), " "), Data: report, Blocks: report.Tables()}, err
		})
}
