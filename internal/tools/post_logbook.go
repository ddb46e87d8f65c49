package tools

import (
	"context"

	"tandem/internal/agent"
	"tandem/internal/machine/logbook"
	"tandem/internal/store"
)

// PostLogbook proposes a logbook entry with a run's report.
func PostLogbook(db *store.DB) agent.Tool {
	return agent.Define("post_logbook", "Propose to post a run's report, with its tables and plots, to the logbook.",
		func(ctx context.Context, call agent.Call, request struct {
			Run     string `json:"run,omitempty" jsonschema:"Its id; by default the latest plan that wrote."`
			Comment string `json:"comment,omitempty"`
		}) (agent.Output, error) {
			subject, err := lastChange(db.Read(ctx), call.Thread, request.Run)
			if err != nil {
				return agent.Output{}, err
			}
			return handOver(call, logbook.Request{Run: subject.ID, Comment: request.Comment}.Spec())
		}).OnDemand("post a run's report to the logbook")
}
