package tools

import (
	"context"

	"tandem/internal/agent"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/store"
)

// UndoRun proposes the way back from a run.
func UndoRun(runs *run.Runs) agent.Tool {
	return agent.Define("undo_run", "Propose to put back what a run changed. The runtime derives the writes, and a person approves them.",
		func(ctx context.Context, call agent.Call, a struct {
			Run string `json:"run,omitempty" jsonschema:"Its id; by default the latest plan that wrote."`
		}) (agent.Output, error) {
			from := runs.DB.Read(ctx)
			subject, err := lastChange(from, call.Thread, a.Run)
			if err != nil {
				return agent.Output{}, err
			}
			spec, err := runs.UndoOf(from, subject.ID, run.Undoer{Model: true})
			if err != nil {
				return agent.Output{}, err
			}
			return handOver(call, spec)
		})
}

// lastChange is the named run, or else the latest plan with effects: of this conversation if it has one.
func lastChange(from store.Reader, thread, id string) (run.Run, error) {
	if id != "" {
		return run.Brief(from, id)
	}
	for _, within := range []string{thread, ""} {
		latest, err := run.List(from, run.Filter{Kind: plan.Kind, Effects: true, Thread: within, Limit: 1})
		if len(latest) > 0 {
			return latest[0], nil
		}
		if err != nil {
			return run.Run{}, err
		}
	}
	return run.Run{}, run.NotFound.New("no plan has written anything yet")
}
