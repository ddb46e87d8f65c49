package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// EventHeld says why a run has begun to wait for something other than an approval. The data is a fault.Error.
const EventHeld = "run.held"

// reviewEvery is how often one process looks whether held runs can go on.
const reviewEvery = time.Second

// A hold is a run that waits until no stop is in its way, its next call fits its budgets, and a time has come.
type hold struct {
	run   string
	need  Cost
	retry time.Time
}

// Hold parks a run that has met an obstacle, and returns run.ErrWaiting. It is queued again when nothing in
// the gate is in its way, and no sooner than after a delay. A run that was stopped is held only while an
// emergency stop is on; otherwise Hold returns why.
func (g *Gate) Hold(a *run.Active, why error, delay time.Duration) error {
	if !errors.Is(why, run.WasStopped) {
		err := a.Park(func(tx *store.Tx) (bool, error) { return true, g.storeHold(tx, a.Run, why, delay) })
		if !errors.Is(err, run.WasStopped) && !errors.Is(err, store.DiskFull) {
			return err
		}
		why = err
	}
	parked, err := a.ParkAnyway(func(tx *store.Tx) (bool, error) {
		obstacle := why
		if errors.Is(why, run.WasStopped) {
			if obstacle = g.stopped(tx, nil); !errors.Is(obstacle, Stopped) {
				return false, obstacle
			}
		}
		return true, g.storeHold(tx, a.Run, obstacle, 0)
	})
	switch {
	case err != nil:
		return err
	case parked:
		return run.ErrWaiting
	}
	return why
}

func (g *Gate) storeHold(tx *store.Tx, r run.Run, why error, delay time.Duration) error {
	need := Cost{Priced: true}
	if short, ok := errors.AsType[shortfall](why); ok {
		need = short.cost
		if err := g.warn(tx, r, need); err != nil {
			return err
		}
	}
	err := tx.Exec(`INSERT INTO holds (run, why, need, retry_at) VALUES ($1, $2, $3, $4)`, r.ID, store.JSON(fault.From(why)), store.JSON(need), tx.Now.Add(delay))
	if err != nil {
		return err
	}
	// What a person has approved must not run out while the run cannot use it.
	if err := tx.Exec(`UPDATE approvals SET expires_at = $2 WHERE run = $1 AND state = 'approved' AND used_at = 0`, r.ID, Never); err != nil {
		return err
	}
	if err := run.Emit(tx, r, EventHeld, fault.From(why)); err != nil {
		return err
	}
	return Audit(tx, run.Tandem, EventHeld, r.ID, why.Error(), map[string]string{"code": fault.From(why).Code})
}

// WatchHolds makes this process lift the stops whose limits were raised, and queue the held runs that can go on.
func (g *Gate) WatchHolds() {
	var mu sync.Mutex
	var next time.Time
	g.runs.Sweeps = append(g.runs.Sweeps, func(ctx context.Context) error {
		if !mu.TryLock() {
			return nil
		}
		defer mu.Unlock()
		began := time.Now()
		if began.Before(next) {
			return nil
		}
		defer func() { next = time.Now().Add(max(reviewEvery, 10*time.Since(began))) }()
		return g.reviewHolds(ctx, run.Tandem)
	})
	g.runs.OnMove = append(g.runs.OnMove, func(tx *store.Tx, r run.Run) error {
		if r.Started.IsZero() || r.State == run.Waiting || r.State.Executing() {
			return nil
		}
		return tx.Exec(`DELETE FROM holds WHERE run = $1`, r.ID)
	})
}

// reviewHolds may wake a run that meets a new obstacle a moment later. It then only waits again.
func (g *Gate) reviewHolds(ctx context.Context, by run.Person) error {
	if g.db.KeepRoom() != nil {
		return nil //nolint:nilerr // nothing goes on until the disk has room
	}
	if err := g.liftBudgetStops(ctx, by); err != nil {
		return err
	}
	from := g.db.Read(ctx)
	holds, err := store.All(from, func(h *hold) []any { return []any{&h.run, store.JSON(&h.need), store.Time(&h.retry)} },
		`SELECT run, need, retry_at FROM holds WHERE retry_at <= $1 ORDER BY retry_at`, time.Now())
	if err != nil {
		return err
	}
	var free []string
	for _, h := range holds {
		r, err := run.Brief(from, h.run)
		if err != nil {
			return err
		}
		exhausted, _, err := g.fit(from, time.Now(), r, "", h.need)
		switch {
		case errors.Is(err, Stopped), errors.Is(err, NoPrice):
		case err != nil:
			return err
		case exhausted == nil:
			free = append(free, h.run)
		}
	}
	for batch := range slices.Chunk(free, 50) {
		if err := g.db.Write(ctx, func(tx *store.Tx) error { return g.wakeHeld(tx, batch) }); err != nil {
			return err
		}
	}
	return nil
}

// wakeHeld passes over a run that another process has woken meanwhile, since that may be waiting for a person by now.
func (g *Gate) wakeHeld(tx *store.Tx, ids []string) error {
	for _, id := range ids {
		held, err := tx.Count(`DELETE FROM holds WHERE run = $1`, id)
		if err == nil && held > 0 {
			err = g.runs.Wake(tx, id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
