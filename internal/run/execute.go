package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"tandem/internal/fault"
	"tandem/internal/store"
)

// Unrecorded is the error of a run whose end could not be stored. Run is how it
// ended in this process, which only this error can tell.
type Unrecorded struct{ Run Run }

func (u *Unrecorded) Error() string { return u.Run.Error.Error() }
func (u *Unrecorded) Unwrap() error { return u.Run.Error }

type handsOffKey struct{}

// WithHandsOff returns a context for Execute, Drive or Work, and a function that makes their
// runs act as stopped at once: no further write begins, not even of a rollback.
func WithHandsOff(ctx context.Context) (_ context.Context, handsOff func()) {
	signal, handsOff := context.WithCancel(context.Background())
	return context.WithValue(ctx, handsOffKey{}, signal), handsOff
}

// Patient returns a context under which the store may be away for the length of a lease, or until ctx ends.
func (rs *Runs) Patient(ctx context.Context) context.Context {
	return store.Persist(ctx, func(waited time.Duration) bool { return waited < rs.Lease && ctx.Err() == nil })
}

// claim takes the lease of a queued run. It returns nil if the run is not queued.
func (rs *Runs) claim(ctx context.Context, id string) (*Active, error) {
	owner, err := rs.presence.announce(rs.State)
	if err != nil {
		return nil, err
	}
	if rs.Halt() != nil {
		_ = rs.Sweep(ctx) // the stop may have been released from elsewhere; if this fails, it stands
	}
	var a *Active
	var began time.Duration
	claim := store.NewID("c")
	take := func(tx *store.Tx) error {
		r, err := Get(tx, id)
		if err != nil || r.claim == claim { // then a commit that got no answer was made
			return err
		}
		if a != nil {
			rs.letGo(a)
			a = nil
		}
		if r.State != Queued || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		r.owner, r.claim, r.leaseUntil = owner, claim, tx.Now.Add(rs.Lease)
		if err := rs.move(tx, &r, Running); err != nil {
			return err
		}
		a = rs.activate(ctx, r, began)
		rs.keep(a)
		return nil
	}
	err = store.Retry(ctx, func() error {
		began = uptime()
		return rs.DB.Write(context.Background(), take)
	})
	if a == nil {
		return nil, err
	}
	if err != nil {
		rs.letGo(a)
		return nil, err
	}
	a.claimed.Store(true)
	return a, nil
}

// activate makes the Active of a run whose lease began no earlier than a given time.
func (rs *Runs) activate(process context.Context, r Run, began time.Duration) *Active {
	a := &Active{Run: r, runs: rs, growing: map[string]int64{}, deadline: rs.deadlineFrom(began)}
	whileLeased := store.Persist(context.WithoutCancel(process), func(time.Duration) bool { return a.leaseLasts() })
	a.halted, a.halt = context.WithCancelCause(whileLeased)
	a.ctx, a.cancel = context.WithCancelCause(a.halted)
	a.heed(r.standing(), began)
	return a
}

// Execute carries a queued run to its end or its next wait, and does nothing if another process has taken it.
//
// The end of ctx is a shutdown, which the run's function sees as a cancel, so a run with effects rolls back.
// One without them goes back to the queue if it is detached, and otherwise ends as interrupted.
func (rs *Runs) Execute(ctx context.Context, id string) error {
	a, err := rs.claim(ctx, id)
	if a == nil {
		return err
	}
	return rs.execute(ctx, a)
}

func (rs *Runs) execute(process context.Context, a *Active) error {
	rs.working.Add(1)
	defer rs.working.Done()
	defer rs.letGo(a)
	defer a.halt(nil)
	const shutDown = "the process that was executing the run was shut down"
	defer context.AfterFunc(process, func() { a.cancel(WasShutDown.New(shutDown)) })()
	if signal, ok := process.Value(handsOffKey{}).(context.Context); ok {
		defer context.AfterFunc(signal, func() { a.halt(WasInterrupted.New(shutDown + ", and told not to go back")) })()
	}

	a.checkRoom(rs.DB.KeepRoom())
	why := a.call(a.ctx)
	if a.parked {
		return nil
	}
	if errors.Is(why, context.Canceled) && a.ctx.Err() != nil {
		why = context.Cause(a.ctx)
	}
	a.shareStreams()
	err := a.Write(func(tx *store.Tx) error {
		r, err := Brief(tx, a.ID)
		if err == nil {
			err = a.save(tx)
		}
		switch {
		case err != nil:
			return err
		case !errors.Is(why, WasShutDown) || r.Effects || process.Err() == nil:
			err = rs.end(tx, &r, why)
		case r.Detached && r.Request != Stop:
			err = rs.move(tx, &r, Queued)
		default:
			err = rs.end(tx, &r, WasInterrupted.New(shutDown).WithHint("%s", WasShutDown.Hint))
		}
		a.ended, a.ended.Outcome = r, a.Outcome
		return err
	})
	if err != nil {
		r := a.Run
		r.Error = WasInterrupted.New("the end of run %s could not be recorded: %w", r.ID, err)
		if why != nil {
			r.Error.Message = fmt.Sprintf("%s; %s", why, r.Error.Message)
		}
		r.State, r.Error.Hint = Interrupted, hintFor(r)
		rs.presence.abandons.Store(true)
		return &Unrecorded{r}
	}
	return nil
}

func (a *Active) call(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			raised := fault.Recovered(cause)
			err = WasInterrupted.New("a fault in Tandem ended the run: %s", raised).WithException(raised)
		}
	}()
	carryOut := a.runs.Kinds[a.Kind].Run
	if carryOut == nil {
		return fault.Unexpected.New("this Tandem cannot execute runs of kind %q", a.Kind)
	}
	return carryOut(ctx, a)
}

// Drive executes a tree's runs in this process as they become ready, until all have
// ended. It leaves detached runs to the queue's workers.
func (rs *Runs) Drive(ctx context.Context, root string) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	ctx = rs.Patient(ctx)
	var executing sync.WaitGroup
	failures := make(chan error, 1)
	swept := time.Now()
	err := rs.Until(ctx, func(from store.Reader) (bool, error) {
		if time.Since(swept) > 10*pollEvery {
			swept = time.Now()
			_ = rs.Sweep(ctx) // the next look reports a store that has failed
		}
		open, err := selectBrief(from, ` WHERE root = $1 AND `+sqlOpen, root)
		for i := 0; i < len(open) && err == nil; i++ {
			if open[i].State != Queued || open[i].Detached {
				continue
			}
			var a *Active
			if a, err = rs.claim(ctx, open[i].ID); a == nil {
				continue
			}
			executing.Go(func() {
				if err := rs.execute(ctx, a); err != nil {
					select {
					case failures <- err:
					default:
					}
					fail(err)
				}
			})
		}
		return len(open) == 0, err
	})
	fail(err)
	executing.Wait()
	select {
	case failure := <-failures:
		return failure
	default:
		return err
	}
}

// Close waits for the runs that are executing here, and withdraws this process.
func (rs *Runs) Close() {
	rs.working.Wait()
	rs.presence.withdraw()
}
