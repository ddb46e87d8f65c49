package run

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"tandem/internal/fault"
	"tandem/internal/store"
)

// trustFor is how long what the store last said about a run is acted on.
const trustFor = 250 * time.Millisecond

// Active is a run that this process is executing. Its function fills in Outcome.
type Active struct {
	Run
	runs   *Runs
	cancel context.CancelCauseFunc
	halted context.Context
	halt   context.CancelCauseFunc
	parked bool
	atEnd  []func(*store.Tx) error

	mu       sync.Mutex
	asked    Request
	polled   time.Duration // on the clock of uptime
	deadline time.Duration // of the lease, likewise
}

// Halted ends on a stop or a lost lease, but not on a cancel: it bounds the way back.
func (a *Active) Halted() context.Context { return a.halted }

// Asked is the request in force.
func (a *Active) Asked() Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.asked
}

// Check returns nil only if the run may act on the world right now: no stop is
// latched, and the store has lately confirmed a lease that has not run out. It is
// cheap enough to call before every write.
func (a *Active) Check() error {
	a.mu.Lock()
	stale := uptime()-a.polled > trustFor
	a.mu.Unlock()
	if stale {
		a.poll()
	}
	a.checkLocally()
	return context.Cause(a.halted)
}

func (a *Active) checkLocally() {
	a.mu.Lock()
	lapsed := uptime() >= a.deadline
	a.mu.Unlock()
	if lapsed {
		a.halt(leaseLost())
	}
	if err := a.runs.Halt(); err != nil {
		a.halt(WasStopped.New("%s", err))
	}
}

func leaseLost() error {
	return WasInterrupted.New("the run lost its lease: its process was suspended or cut off from the store")
}

func (a *Active) poll() {
	began := uptime()
	r, err := Brief(a.runs.DB.Read(a.halted), a.ID)
	if err != nil {
		_ = a.LostStore(err) // Check returns it
		return
	}
	a.heed(r)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.polled = max(a.polled, began)
}

// heed acts on the run's row.
func (a *Active) heed(r Run) {
	a.mu.Lock()
	a.asked = r.Request
	a.mu.Unlock()
	switch {
	case r.claim != a.claim:
		a.halt(leaseLost())
	case r.Request == Stop:
		a.halt(WasStopped.New("%s", cmp.Or(a.runs.Halt(), errors.New("the run was stopped"))))
	case r.Request == Cancel:
		a.cancel(fault.Cancelled.New("the run was cancelled"))
	}
}

// LostStore halts the run, which can no longer record what it does, and returns the cause.
func (a *Active) LostStore(err error) error {
	a.halt(WasStopped.New("the run lost its store, so it acts as stopped: %s", err).WithHint("%s", WasInterrupted.Hint))
	return context.Cause(a.halted)
}

// watch keeps the lease and the requests fresh until done is closed.
func (a *Active) watch(done <-chan struct{}) {
	every := func(period time.Duration, do func()) {
		tick := time.NewTicker(period)
		defer tick.Stop()
		for {
			select {
			case <-done:
				return
			case <-tick.C:
				do()
			}
		}
	}
	go every(2*pollEvery, func() { a.checkLocally(); a.poll() })
	// A failed renewal needs no handling: the lease runs out, and Check says so.
	go every(a.runs.Lease/4, func() { _ = a.Write(func(*store.Tx) error { return nil }) })
}

// Write changes the store, and renews the lease, only if the lease still holds.
func (a *Active) Write(change func(*store.Tx) error) error {
	began := uptime()
	err := a.runs.DB.Write(context.Background(), func(tx *store.Tx) error {
		held, err := tx.Count(`UPDATE runs SET lease_until = $4 WHERE id = $1 AND claim = $2 AND lease_until > $3`,
			a.ID, a.claim, tx.Now, tx.Now.Add(a.runs.Lease))
		if err != nil {
			return err
		}
		if held == 0 {
			a.halt(leaseLost())
			return leaseLost()
		}
		return change(tx)
	})
	if err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		if uptime() < a.deadline {
			a.deadline = max(a.deadline, a.runs.deadlineFrom(began))
		}
	}
	return err
}

// deadlineFrom ends a lease here well before any other process may take it as lapsed.
func (rs *Runs) deadlineFrom(began time.Duration) time.Duration { return began + rs.Lease*4/5 }

// Emit appends one event in a transaction of its own.
func (a *Active) Emit(eventType string, data any) error {
	return a.Write(func(tx *store.Tx) error { return Emit(tx, a.Run, eventType, data) })
}

// Proceed returns the run's row, or the cause if it has been asked to cancel or stop.
// It closes the gap that polling leaves, for a transaction that starts or parks work.
func (a *Active) Proceed(tx *store.Tx) (Run, error) {
	r, err := Brief(tx, a.ID)
	if err != nil {
		return r, err
	}
	a.heed(r)
	if r.Request == Cancel && a.halted.Err() == nil {
		return r, fault.Cancelled.New("the run was cancelled")
	}
	return r, context.Cause(a.halted)
}

// TakeEffect records that the run is about to change something outside Tandem. From
// then on it is never repeated by itself.
func (a *Active) TakeEffect(tx *store.Tx) error {
	return tx.Exec(`UPDATE runs SET effects = TRUE WHERE id = $1`, a.ID)
}

// Show moves the run between Running and Paused, with an event that says why.
func (a *Active) Show(state State, eventType string, data any) error {
	return a.Write(func(tx *store.Tx) error {
		r, err := Brief(tx, a.ID)
		if err == nil && r.State != state {
			err = a.runs.move(tx, &r, state)
		}
		if err != nil {
			return err
		}
		return Emit(tx, r, eventType, data)
	})
}

// Park runs prepare and, if that says to wait, gives up the lease in the same
// transaction and returns ErrWaiting. The run's function must then return that.
func (a *Active) Park(prepare func(*store.Tx) (wait bool, err error)) error {
	wait := false
	err := a.Write(func(tx *store.Tx) error {
		r, err := a.Proceed(tx)
		if err != nil {
			return err
		}
		if wait, err = prepare(tx); err != nil || !wait {
			return err
		}
		if err := a.save(tx); err != nil {
			return err
		}
		return a.runs.move(tx, &r, Waiting)
	})
	if err != nil || !wait {
		return err
	}
	a.parked = true
	return ErrWaiting
}

// Await returns the child run that spec.Key names once it has ended. Until then
// it creates it if need be, parks this run and returns ErrWaiting.
func (a *Active) Await(spec Spec) (child Run, err error) {
	spec.Parent = &a.Run
	err = a.Park(func(tx *store.Tx) (bool, error) {
		child, _, err = a.runs.Create(tx, spec)
		return !child.State.Ended(), err
	})
	return child, err
}

// Spawn creates the child run that spec.Key names, unless it exists, and does not wait. A later Await must.
func (a *Active) Spawn(spec Spec) (child Run, err error) {
	spec.Parent = &a.Run
	err = a.Park(func(tx *store.Tx) (bool, error) {
		child, _, err = a.runs.Create(tx, spec)
		return false, err
	})
	return child, err
}

// HasChild reports whether Await has made a run for a key.
func (a *Active) HasChild(from store.Reader, key string) (bool, error) {
	n, err := store.Scalar[int](from, `SELECT COUNT(*) FROM runs WHERE once_key = $1`, onceKey(a.ID, key))
	return n > 0, err
}

// AtEnd adds to the transaction that ends or parks the run.
func (a *Active) AtEnd(change func(*store.Tx) error) { a.atEnd = append(a.atEnd, change) }

func (a *Active) save(tx *store.Tx) error {
	for _, change := range a.atEnd {
		if err := change(tx); err != nil {
			return err
		}
	}
	if err := a.runs.share(tx, a.ID); err != nil {
		return err
	}
	return tx.Exec(`UPDATE runs SET outcome = $2 WHERE id = $1`, a.ID, store.JSON(a.Outcome))
}
