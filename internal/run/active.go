package run

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"tandem/internal/store"
)

// trustFor is how long what the store last said about a run is acted on.
const trustFor = 250 * time.Millisecond

// Active is a run that this process is executing. Its function fills in Outcome.
type Active struct {
	Run
	runs    *Runs
	ctx     context.Context // of its function
	cancel  context.CancelCauseFunc
	halted  context.Context
	halt    context.CancelCauseFunc
	claimed atomic.Bool // its claim has been committed
	parked  bool
	atEnd   []func(*store.Tx) error
	ended   Run              // as its end was recorded
	occupy  func(change int) // counts its worker's slot; nil in a foreground command

	writing sync.Mutex       // held for the whole of a Write
	growing map[string]int64 // how much of each such artifact the store has
	streams []string         // the artifacts that are written in place

	mu       sync.Mutex
	standing standing
	idlers   int
	polled   time.Duration // on the clock of uptime
	deadline time.Duration // of the lease, likewise
}

// standing is what a run's row says to the process that executes it.
type standing struct {
	claim   string
	request Request
	askedBy string
}

func (r Run) standing() standing { return standing{r.claim, r.Request, r.RequestedBy} }

// Halted ends on a stop or a lost lease, but not on a cancel or a shutdown: it bounds the way back.
func (a *Active) Halted() context.Context { return a.halted }

// Asked is the request in force.
func (a *Active) Asked() Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.standing.request
}

// AskedBy names the person who made the latest request, which may be to resume. It is "" if nobody has made one.
func (a *Active) AskedBy() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.standing.askedBy
}

// Idle gives up the run's slot in its worker until resume is called, for a wait on a time, a condition or a person.
// The run keeps its lease. resume never waits, so a full worker cannot hold up a way back. Calls may overlap.
func (a *Active) Idle() (resume func()) {
	a.countIdlers(1)
	return sync.OnceFunc(func() { a.countIdlers(-1) })
}

func (a *Active) countIdlers(change int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	wasIdle := a.idlers > 0
	a.idlers += change
	if isIdle := a.idlers > 0; isIdle != wasIdle && a.occupy != nil {
		a.occupy(-change)
	}
}

// Check returns nil only if the run may act on the world right now: no stop is
// latched, and the store has lately confirmed a lease that has not run out. It is
// cheap enough to call before every write. While the store is away it holds, until
// the store is back, a stop is latched or the lease has run out.
func (a *Active) Check() error {
	a.mu.Lock()
	stale := uptime()-a.polled > trustFor
	a.mu.Unlock()
	if stale {
		a.poll()
	}
	a.checkLocally(a.runs.Halt())
	return context.Cause(a.halted)
}

// checkLocally halts the run for what is known without the store. stop is the answer of Runs.Halt.
func (a *Active) checkLocally(stop error) {
	if !a.leaseLasts() {
		a.halt(leaseLost())
	}
	if stop != nil {
		a.halt(WasStopped.New("%s", stop))
	}
}

func (a *Active) leaseLasts() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return uptime() < a.deadline
}

func leaseLost() error {
	return WasInterrupted.New("the run lost its lease: its process was suspended or cut off from the store")
}

func (a *Active) poll() {
	untilHalted := store.Persist(a.halted, func(time.Duration) bool { return a.halted.Err() == nil })
	began := uptime()
	r, err := Brief(a.runs.DB.Read(untilHalted), a.ID)
	if err != nil {
		_ = a.LostStore(err) // Check returns it
		return
	}
	a.heed(r.standing(), began)
}

// heed acts on what the run's row said to a read that began at a given time.
func (a *Active) heed(now standing, began time.Duration) {
	a.mu.Lock()
	if began >= a.polled {
		a.standing, a.polled = now, began
	}
	a.mu.Unlock()
	switch {
	case now.claim != a.claim:
		a.halt(leaseLost())
	case now.request == Stop:
		a.halt(WasStopped.New("%s", cmp.Or(a.runs.Halt(), errors.New("stopped by "+cmp.Or(now.askedBy, "a person")))))
	case now.request == Cancel:
		a.cancel(cancelledBy(now.askedBy))
	}
}

// LostStore halts the run, which can no longer record what it does, and returns the cause.
func (a *Active) LostStore(err error) error {
	a.checkLocally(a.runs.Halt())
	a.halt(WasStopped.New("the run lost its store, so it acts as stopped: %s", err).WithHint("%s", WasInterrupted.Hint))
	return context.Cause(a.halted)
}

// Write changes the store, and renews the lease, only if the lease still holds. While the store is
// away and the lease lasts it tries again, so change may be called more than once. One call takes effect.
func (a *Active) Write(change func(*store.Tx) error) error {
	a.writing.Lock()
	defer a.writing.Unlock()
	name := store.NewID("t")
	var began, renewed time.Duration
	var shared map[string]int64
	mayBeMade := false
	attempt := func(tx *store.Tx) (err error) {
		if mayBeMade {
			last, err := store.Scalar[string](tx, `SELECT last_write FROM runs WHERE id = $1`, a.ID)
			if err != nil || last == name {
				return err
			}
		}
		renewed = began
		if err := a.renew(tx, name); err != nil {
			return err
		}
		if shared, err = a.shareGrowth(tx); err != nil {
			return err
		}
		mayBeMade = true
		return change(tx)
	}
	err := store.Retry(a.halted, func() error {
		began = uptime()
		return a.runs.DB.Write(context.Background(), attempt)
	})
	if err != nil {
		return err
	}
	maps.Copy(a.growing, shared)
	a.extend(renewed)
	return nil
}

// renew fences a transaction by the lease, and leaves the transaction's name in the run's row.
func (a *Active) renew(tx *store.Tx, name string) error {
	held, err := tx.Count(`UPDATE runs SET lease_until = $4, last_write = $5 WHERE id = $1 AND claim = $2 AND lease_until > $3`,
		a.ID, a.claim, tx.Now, tx.Now.Add(a.runs.Lease), name)
	if err == nil && held == 0 {
		err = leaseLost()
		a.halt(err)
	}
	return err
}

// extend notes a renewal that began at a given time, unless the lease has meanwhile run out here.
func (a *Active) extend(began time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if uptime() < a.deadline {
		a.deadline = max(a.deadline, a.runs.deadlineFrom(began))
	}
}

// deadlineFrom ends a lease here well before any other process may take it as lapsed.
func (rs *Runs) deadlineFrom(began time.Duration) time.Duration { return began + rs.Lease*4/5 }

// Emit appends one event in a transaction of its own.
func (a *Active) Emit(eventType string, data any) error {
	return a.Write(func(tx *store.Tx) error { return Emit(tx, a.Run, eventType, data) })
}

// Proceed returns the run's row, or the cause if it has been cancelled, shut down or stopped.
// It closes the gap that polling leaves, for a transaction that starts or parks work.
func (a *Active) Proceed(tx *store.Tx) (Run, error) {
	r, err := Brief(tx, a.ID)
	if err != nil {
		return r, err
	}
	a.heed(r.standing(), uptime())
	return r, cmp.Or(context.Cause(a.halted), context.Cause(a.ctx))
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
	a.shareStreams()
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
