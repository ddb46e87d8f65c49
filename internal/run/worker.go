package run

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"tandem/internal/store"
)

// A worker executes queued runs, with so many slots for each queue.
type worker struct {
	*Runs
	id        string
	slots     int
	log       *slog.Logger
	executing sync.WaitGroup

	mu       sync.Mutex
	busy     map[string]int // by queue
	freed    chan struct{}  // closed when a slot is next given up
	stranded []string       // runs that the shutdown could not take back

	announced   time.Time
	announcedAs []string
}

// Work executes queued runs, up to slots of each queue at a time. It also sweeps, and reports what goes wrong to log.
//
// When ctx ends it takes no more, and returns once those that it has have let go, as Execute describes.
// It fails if one of them has left changes behind.
func (rs *Runs) Work(ctx context.Context, slots int, log *slog.Logger) error {
	if err := rs.DB.Ready(ctx); err != nil {
		return err
	}
	w := &worker{Runs: rs, id: store.NewID("w"), slots: slots, log: log, busy: map[string]int{}, freed: make(chan struct{})}
	client, err := w.start(ctx)
	if err != nil {
		return store.Unavailable.New("cannot start the queue: %w", err)
	}
	complained := ""
	for tick := time.Tick(10 * pollEvery); ctx.Err() == nil; {
		err := errors.Join(w.announce(ctx), rs.Sweep(ctx), rs.adopt(ctx))
		if err == nil {
			complained = ""
		} else if ctx.Err() == nil && err.Error() != complained {
			complained = err.Error()
			log.Warn("sweep failed", "error", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
	ctx = context.WithoutCancel(ctx)
	// If this fails, the row lapses by itself.
	_ = rs.DB.Write(ctx, func(tx *store.Tx) error { return tx.Exec(`DELETE FROM workers WHERE id = $1`, w.id) })
	err = client.Stop(ctx)
	w.executing.Wait()
	if len(w.stranded) > 0 {
		return WasInterrupted.New("the shutdown left changes behind, of %s", strings.Join(w.stranded, ", "))
	}
	return err
}

func (w *worker) start(ctx context.Context) (interface{ Stop(context.Context) error }, error) {
	handlers := river.NewWorkers()
	river.AddWorker(handlers, river.WorkFunc(func(_ context.Context, job *river.Job[ticket]) error {
		return w.take(ctx, job.Queue, job.Args.Run)
	}))
	// The store announces each ticket. The polls find one whose announcement was lost, as in a reconnection.
	queues := map[string]river.QueueConfig{wayBackQueue: {MaxWorkers: wayBackSlots, FetchPollInterval: 500 * time.Millisecond}}
	for kind := range w.Kinds {
		queues[kind] = river.QueueConfig{MaxWorkers: w.slots}
	}
	client, err := river.NewClient(w.DB.Queue(), &river.Config{
		Workers: handlers, Queues: queues, Logger: slog.New(warningsOnly{w.log.Handler()}), JobTimeout: -1,
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: 2 * time.Second, CompletedJobRetentionPeriod: time.Minute,
	})
	if err != nil {
		return nil, err
	}
	return client, client.Start(context.WithoutCancel(ctx))
}

// take starts a ticket's run, and returns when that first gives up its slot. River then brings the next ticket.
func (w *worker) take(ctx context.Context, queue, id string) error {
	if !w.acquire(ctx, queue) {
		return river.JobSnooze(0)
	}
	a, err := w.claim(w.Patient(ctx), id)
	if a == nil {
		w.occupy(queue, -1)
		if err != nil && ctx.Err() != nil {
			return river.JobSnooze(0)
		}
		return err
	}
	gaveUp := make(chan struct{})
	giveUp := sync.OnceFunc(func() { close(gaveUp) })
	a.occupy = func(change int) {
		w.occupy(queue, change)
		giveUp()
	}
	w.executing.Go(func() {
		defer a.Idle()
		w.finished(ctx, a, w.execute(ctx, a))
	})
	<-gaveUp
	return nil
}

// acquire waits for a free slot, and reports false if ctx ends first.
func (w *worker) acquire(ctx context.Context, queue string) bool {
	for ctx.Err() == nil {
		w.mu.Lock()
		freed, free := w.freed, w.busy[queue] < slotsOf(queue, w.slots)
		if free {
			w.busy[queue]++
		}
		w.mu.Unlock()
		if free {
			return true
		}
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
	return false
}

// occupy counts a slot as taken or given up. It never waits, so a queue may for a while be over its number.
func (w *worker) occupy(queue string, change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.busy[queue] += change
	if change < 0 {
		close(w.freed)
		w.freed = make(chan struct{})
	}
}

// finished logs a run whose end nobody else can tell, or that a shutdown did not take back.
func (w *worker) finished(ctx context.Context, a *Active, err error) {
	r := a.ended
	if lost, ok := errors.AsType[*Unrecorded](err); ok {
		r = lost.Run
		w.log.Error("a run's end was not recorded", "run", r.ID, "error", err, "old_values", r.Rollback)
	}
	notRestored := func(back Restoration) bool { return back.State != "restored" }
	if ctx.Err() != nil && slices.ContainsFunc(r.Rollback, notRestored) {
		w.log.Error("a run did not go back before the shutdown", "run", r.ID, "old_values", r.Rollback)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.stranded = append(w.stranded, "run "+r.ID)
	}
}

// announce tells the store that this worker lives, and which of its queues are full.
func (w *worker) announce(ctx context.Context) error {
	var full []string
	w.mu.Lock()
	for queue, busy := range w.busy {
		if busy >= slotsOf(queue, w.slots) {
			full = append(full, queue)
		}
	}
	w.mu.Unlock()
	slices.Sort(full)
	if time.Since(w.announced) < w.Lease/4 && slices.Equal(full, w.announcedAs) {
		return nil
	}
	err := w.DB.Write(ctx, func(tx *store.Tx) error {
		if err := tx.Exec(`DELETE FROM workers WHERE id = $1 OR alive_until < $2`, w.id, tx.Now); err != nil {
			return err
		}
		return tx.Exec(`INSERT INTO workers (id, slots, full_queues, alive_until) VALUES ($1, $2, $3, $4)`,
			w.id, w.slots, store.JSON(full), tx.Now.Add(w.Lease))
	})
	if err == nil {
		w.announced, w.announcedAs = time.Now(), full
	}
	return err
}

// warningsOnly drops River's routine messages.
type warningsOnly struct{ slog.Handler }

func (warningsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
