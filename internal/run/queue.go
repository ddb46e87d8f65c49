package run

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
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

// wayBackQueue holds the runs that undo or finish another, and those that are midway through their own changes.
const wayBackQueue = "way_back"

// wayBackSlots is so many that neither slow undos nor long continuations hold up another undo.
const wayBackSlots = 1000

// slotsOf is how many slots a queue has in a worker that has been given a number.
func slotsOf(queue string, given int) int {
	if queue == wayBackQueue {
		return wayBackSlots
	}
	return given
}

// queueOf gives each kind of run a queue of its own, so that a backlog of tasks never delays an approved plan.
// No new work of any kind delays a way back.
func queueOf(r Run) string {
	if r.Subject != "" || r.Effects {
		return wayBackQueue
	}
	return r.Kind
}

func (rs *Runs) enqueue(tx *store.Tx, r Run) error {
	client, err := rs.inserter.client(rs.DB)
	if err != nil {
		return err
	}
	inserted, err := client.InsertTx(tx.Ctx, tx.SQL, ticket{r.ID}, &river.InsertOpts{Queue: queueOf(r), MaxAttempts: 1})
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
		// River announces only one ticket of a queue within a cooldown.
		config := &river.Config{Logger: slog.New(slog.DiscardHandler), FetchCooldown: river.FetchCooldownMin}
		i.river, i.err = river.NewClient(db.Queue(), config)
	})
	return i.river, i.err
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

// WhyQueued says, by id, what each of the runs that are queued is waiting for.
func WhyQueued(from store.Reader, runs []Run) (map[string]string, error) {
	type announcement struct {
		slots int
		full  []string
	}
	workers, err := store.All(from, func(w *announcement) []any { return []any{&w.slots, store.JSON(&w.full)} },
		`SELECT slots, full_queues FROM workers WHERE alive_until > $1`, time.Now())
	reasons := map[string]string{}
	for _, r := range runs {
		slots, full := 0, true
		for _, w := range workers {
			slots, full = slots+slotsOf(queueOf(r), w.slots), full && slices.Contains(w.full, queueOf(r))
		}
		switch {
		case r.State != Queued:
		case !r.Detached:
			reasons[r.ID] = "it belongs to the command that started it; if that has gone, `tandem runs watch " + r.ID + "` executes it"
		case len(workers) == 0:
			reasons[r.ID] = "no worker is running; start `tandem serve` or `tandem worker`"
		case full:
			reasons[r.ID] = fmt.Sprintf("every slot of the %s queue is taken (%d in all); server.workers sets their number", queueOf(r), slots)
		default:
			reasons[r.ID] = "a worker has a free slot, and is about to take it"
		}
	}
	return reasons, err
}
