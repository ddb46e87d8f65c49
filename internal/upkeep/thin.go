// Package upkeep keeps a store that runs for months from growing without end.
//
// It never touches the audit log, a run that is open or holds locks, or anything that a run which stays depends on.
package upkeep

import (
	"context"
	"time"

	"tandem/internal/agent"
	"tandem/internal/compute/job"
	"tandem/internal/machine/plan"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/store"
)

const (
	// followersGrace is how long after a run's end someone may still be reading its events, or resume doing so.
	followersGrace = 10 * time.Minute
	// thinAtOnce keeps the transaction short, since a plan may be waiting to write.
	thinAtOnce = 10
)

// Register makes every sweep drop the progress and streaming events that a run's result has made redundant.
func Register(runs *run.Runs) {
	runs.Sweeps = append(runs.Sweeps, func(ctx context.Context) error {
		if runs.DB.KeepRoom() != nil {
			return nil //nolint:nilerr // deleting takes room too, and what is left is for going back
		}
		return thin(ctx, runs.DB, time.Now().Add(-followersGrace))
	})
}

// thin does some of the runs that were done before a time. Any other run keeps its events, since its
// result may hold less than they do, and a plan that ended midway is continued from them.
func thin(ctx context.Context, db *store.DB, before time.Time) error {
	due, err := store.All(db.Read(ctx), func(r *run.Run) []any { return []any{&r.ID, &r.Root} },
		`SELECT id, root FROM runs WHERE state = 'done' AND NOT thinned AND ended_at < $1 ORDER BY ended_at LIMIT $2`, before, thinAtOnce)
	if err != nil || len(due) == 0 {
		return err
	}
	return db.Write(ctx, func(tx *store.Tx) error {
		for _, r := range due {
			err := tx.Exec(`DELETE FROM events WHERE root = $1 AND run = $2 AND type IN ($3, $4, $5, $6)`,
				r.Root, r.ID, plan.EventProgress, job.EventProgress, agent.EventText, python.EventOutput)
			if err != nil {
				return err
			}
			if err := tx.Exec(`UPDATE runs SET thinned = TRUE WHERE id = $1`, r.ID); err != nil {
				return err
			}
		}
		return nil
	})
}
