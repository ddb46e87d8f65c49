package run

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"tandem/internal/store"
)

// A ticket tells a worker that a run is queued. The run's row is the truth: a ticket
// that arrives twice, or for a run that has moved on, does nothing.
type ticket struct {
	Run string `json:"run"`
}

func (ticket) Kind() string { return "run" }

// Each kind of run has a queue of its own, so that a backlog of tasks never delays an approved plan.
func (rs *Runs) enqueue(tx *store.Tx, r Run) error {
	client, err := rs.inserter.client(rs.DB)
	if err != nil {
		return err
	}
	inserted, err := client.InsertTx(tx.Ctx, tx.SQL, ticket{r.ID}, &river.InsertOpts{Queue: r.Kind, MaxAttempts: 1})
	if err != nil {
		return store.Unavailable.New("cannot queue run %s: %w", r.ID, err)
	}
	return tx.Exec(`UPDATE runs SET job = $2, moved_at = $3 WHERE id = $1`, r.ID, inserted.Job.ID, tx.Now)
}

type inserter struct {
	once  sync.Once
	river *river.Client[*sql.Tx]
	err   error
}

func (i *inserter) client(db *store.DB) (*river.Client[*sql.Tx], error) {
	i.once.Do(func() {
		i.river, i.err = river.NewClient(db.Queue(), &river.Config{Logger: slog.New(slog.DiscardHandler)})
	})
	return i.river, i.err
}

// Work executes queued runs, up to slots of each kind at a time, until ctx ends and
// they have let go. It also sweeps, and reports what goes wrong to log.
func (rs *Runs) Work(ctx context.Context, slots int, log *slog.Logger) error {
	if err := rs.DB.Ready(ctx); err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[ticket]) error {
		if ctx.Err() != nil {
			return river.JobSnooze(0)
		}
		err := rs.Execute(ctx, job.Args.Run)
		if lost, ok := errors.AsType[*Unrecorded](err); ok {
			log.Error("a run's end was not recorded", "run", lost.Run.ID, "error", err, "old_values", lost.Run.Rollback)
		}
		return err
	}))
	queues := map[string]river.QueueConfig{}
	for kind := range rs.Kinds {
		queues[kind] = river.QueueConfig{MaxWorkers: slots}
	}
	client, err := river.NewClient(rs.DB.Queue(), &river.Config{
		Workers: workers, Queues: queues, Logger: slog.New(warningsOnly{log.Handler()}), JobTimeout: -1, PollOnly: true,
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: 2 * pollEvery, CompletedJobRetentionPeriod: time.Minute,
	})
	if err == nil {
		err = client.Start(context.WithoutCancel(ctx))
	}
	if err != nil {
		return store.Unavailable.New("cannot start the queue: %w", err)
	}
	for tick := time.Tick(10 * pollEvery); ctx.Err() == nil; {
		select {
		case <-tick:
		case <-ctx.Done():
			continue
		}
		for _, tidy := range []func(context.Context) error{rs.Sweep, rs.adopt} {
			if err := tidy(ctx); err != nil && ctx.Err() == nil {
				log.Warn("sweep failed", "error", err)
			}
		}
	}
	return client.Stop(context.WithoutCancel(ctx))
}

// adopt gives a new ticket to each run that has been queued for a whole lease without
// one: its foreground command has gone, or a worker died holding the ticket.
func (rs *Runs) adopt(ctx context.Context) error {
	const stranded = ` WHERE state = 'queued' AND moved_at < $1
		AND NOT EXISTS (SELECT 1 FROM river_job WHERE river_job.id = runs.job AND river_job.state = 'available')`
	if runs, err := selectBrief(rs.DB.Read(ctx), stranded, time.Now().Add(-rs.Lease)); len(runs) == 0 {
		return err
	}
	return rs.DB.Write(ctx, func(tx *store.Tx) error {
		runs, err := selectBrief(tx, stranded, tx.Now.Add(-rs.Lease))
		for i := 0; i < len(runs) && err == nil; i++ {
			if err = tx.Exec(`UPDATE runs SET detached = TRUE WHERE root = $1`, runs[i].Root); err == nil {
				err = rs.enqueue(tx, runs[i])
			}
		}
		return err
	})
}

// warningsOnly drops River's routine messages.
type warningsOnly struct{ slog.Handler }

func (warningsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
