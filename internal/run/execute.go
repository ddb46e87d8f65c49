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
	began := uptime()
	err = rs.DB.Write(ctx, func(tx *store.Tx) error {
		r, err := Get(tx, id)
		if err != nil || r.State != Queued {
			return err
		}
		r.owner, r.claim, r.leaseUntil = owner, store.NewID("c"), tx.Now.Add(rs.Lease)
		err = rs.move(tx, &r, Running)
		a = &Active{Run: r, runs: rs, polled: began, deadline: rs.deadlineFrom(began)}
		return err
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

// Execute carries a queued run to its end or its next wait, and does nothing if
// another process has taken it. When ctx ends, a detached run without effects goes
// back to the queue, and any other acts as stopped.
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
	a.halted, a.halt = context.WithCancelCause(context.WithoutCancel(process))
	defer a.halt(nil)
	shutdown := WasInterrupted.New("the process that was executing the run was shut down")
	defer context.AfterFunc(process, func() { a.halt(shutdown) })()
	var ctx context.Context
	ctx, a.cancel = context.WithCancelCause(a.halted)
	a.heed(a.Run)
	done := make(chan struct{})
	defer close(done)
	a.watch(done)

	why := a.call(ctx)
	if a.parked {
		return nil
	}
	if errors.Is(why, context.Canceled) && ctx.Err() != nil {
		why = context.Cause(ctx)
	}
	err := a.Write(func(tx *store.Tx) error {
		r, err := Brief(tx, a.ID)
		if err == nil {
			err = a.save(tx)
		}
		switch {
		case err != nil:
			return err
		case errors.Is(why, shutdown) && r.Detached && !r.Effects && r.Request != Stop:
			return rs.move(tx, &r, Queued)
		}
		return rs.end(tx, &r, why)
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
			err = WasInterrupted.New("a fault in Tandem ended the run: %v", cause)
		}
	}()
	carryOut := a.runs.Kinds[a.Kind]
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
