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
		`"run": {"type": "string", "description": "Its id; by default the latest plan that wrote."}, "comment": {"type": "string"}`, nil,
		func(ctx context.Context, call agent.Call, request logbook.Request) (agent.Output, error) {
			subject, err := lastChange(db.Read(ctx), call.Thread, request.Run)
			if err != nil {
				return agent.Output{}, err
			}
			request.Run = subject.ID
			return handOver(call, request.Spec())
		})
}
