package ops

import (
	"context"

	"tandem/internal/access"
	"tandem/internal/upkeep"
)

var pruneRuns = define(Info{At: "POST /api/v1/prune", ID: "prune-runs", Role: access.Admin, Tag: "runs", Says: "Remove old runs, or see which would go",
	More:     "It never touches the audit log, an open run, a run that holds locks, or a run that belongs with one of those.",
	Examples: []string{"See what would go", `{"before": "2026-01-01T00:00:00Z"}`}},
	func(ctx context.Context, s Session, in Document[upkeep.Request]) (upkeep.Pruning, error) {
		pruned, err := upkeep.Prune(ctx, s.Runs, s.By, in.Body)
		if pruned.Removed && len(pruned.Runs) > 0 {
			_ = s.Memory.Forget(ctx) // if that fails, the next search does it first
		}
		return pruned, err
	})

// Prune removes old runs, or lists those that would go.
func (s Service) Prune(ctx context.Context, request upkeep.Request) (upkeep.Pruning, error) {
	return pruneRuns.Call(ctx, s, Document[upkeep.Request]{request})
}
