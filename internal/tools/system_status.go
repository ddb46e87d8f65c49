package tools

import (
	"context"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"tandem/internal/agent"
	"tandem/internal/system"
)

// SystemStatus reports on the host.
func SystemStatus(read func(context.Context, []string) (system.Report, error)) agent.Tool {
	return agent.Define("system_status", "Report on the computer that Tandem runs on.",
		func(ctx context.Context, _ agent.Call, a struct {
			Topic string `json:"topic,omitempty"`
		}) (agent.Output, error) {
			report, err := read(ctx, strings.Fields(a.Topic))
			return agent.Output{Summary: strings.Join(report.Sentences(), " "), Data: report, Blocks: report.Tables()}, err
		}, func(s *jsonschema.Schema) {
			for _, topic := range system.Topics {
				s.Properties["topic"].Enum = append(s.Properties["topic"].Enum, topic)
			}
		}).ReadOnly().OnDemand("this computer's disks, memory and load")
}
