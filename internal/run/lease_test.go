package run

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func nothing(*store.Tx) error { return nil }

func TestALapsedLeaseIsNeverRenewedEvenIfNobodyHasNoticed(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		h := newHost(t, address, nil)
		a := h.hold(h.submit(Spec{Kind: "job"}))
		h.ok(errors.Join(a.Check(), a.Write(nothing)))
		h.lapse(a.ID)
		err := a.Write(func(*store.Tx) error { t.Error("it wrote without a lease"); return nil })
		if !errors.Is(err, WasInterrupted) || !errors.Is(a.Check(), WasInterrupted) {
			t.Fatalf("Write gave %v, and Check %v", err, a.Check())
		}
		h.ok(h.Sweep(h.ctx))
		h.is(a.ID, Interrupted)
	})
}

func TestAProcessThatWakesAfterItsDeadlineMayNotActWhateverTheStoreSays(t *testing.T) {
	h := newHost(t, storetest.SQLite(t), nil)
	a := h.hold(h.submit(Spec{Kind: "job"}))
	a.deadline = uptime()
	h.ok(a.Write(nothing))
	if !errors.Is(a.Check(), WasInterrupted) {
		t.Fatalf("Check gave %v", a.Check())
	}
}

func TestOnlyDetachedWorkWithoutEffectsIsRetried(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		h, other := newHost(t, address, nil), newHost(t, address, nil)
		for _, c := range []struct {
			detached, effects bool
			request           Request
			want              State
		}{
			{true, false, Carry, Queued}, {true, true, Carry, Interrupted}, {false, false, Carry, Interrupted},
			{true, false, Cancel, Cancelled}, {true, true, Cancel, Interrupted}, {true, false, Stop, Interrupted},
		} {
			a := h.hold(h.submit(Spec{Kind: "job", Detached: c.detached}))
			if c.effects {
				h.ok(a.Write(a.TakeEffect))
			}
			h.ok(errors.Join(h.ask(a.ID, c.request), other.Sweep(h.ctx)))
			h.is(a.ID, Running)
			h.lapse(a.ID)
			h.ok(other.Sweep(h.ctx))
			if h.is(a.ID, c.want); c.want == Queued {
				other.hold(a.ID)
			}
			if a.Write(nothing) == nil {
				t.Errorf("%+v: the first executor can still write", c)
			}
		}
	})
}

func TestARunThatKeepsKillingItsWorkerIsGivenUp(t *testing.T) {
	h := newHost(t, storetest.SQLite(t), nil)
	id := h.submit(Spec{Kind: "job", Detached: true})
	for range mostLapses + 1 {
		h.lapse(h.hold(id).ID)
		h.ok(h.Sweep(h.ctx))
	}
	h.is(id, Interrupted)
}

func TestADeadNeighboursRunIsTakenBackBeforeItsLeaseLapses(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		h, neighbour := newHost(t, address, nil), newHost(t, address, nil)
		neighbour.State = h.State
		a := h.hold(h.submit(Spec{Kind: "job"}))
		h.ok(neighbour.Sweep(h.ctx))
		h.is(a.ID, Running)
		h.ok(h.presence.lock.Close()) // as the system does when a process dies
		h.ok(neighbour.Sweep(h.ctx))
		h.is(a.ID, Interrupted)
	})
}

func TestALiveExecutorRenewsItsLeaseUnasked(t *testing.T) {
	var h host
	h = newHost(t, storetest.SQLite(t), map[string]Func{"job": func(ctx context.Context, a *Active) error {
		return h.Until(ctx, func(from store.Reader) (bool, error) {
			r, err := Brief(from, a.ID)
			return r.leaseUntil.After(a.leaseUntil), err
		})
	}})
	t.Parallel()
	h.Lease = 8 * time.Second
	id := h.submit(Spec{Kind: "job"})
	h.ok(h.Drive(h.ctx, id))
	h.is(id, Done)
}

func TestAnEndThatCannotBeStoredIsStillReported(t *testing.T) {
	var h host
	h = newHost(t, storetest.SQLite(t), map[string]Func{"job": func(_ context.Context, a *Active) error {
		a.Rollback = []Restoration{{Channel: "A", Value: 1}}
		return h.DB.Close()
	}})
	lost, is := errors.AsType[*Unrecorded](h.Drive(h.ctx, h.submit(Spec{Kind: "job"})))
	if !is || lost.Run.ExitStatus() != 5 || len(lost.Run.Rollback) != 1 {
		t.Fatalf("got %+v", lost)
	}
}

func TestWorkersExecuteEachQueuedRunOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		var seen sync.Map
		kinds := map[string]Func{"job": func(_ context.Context, a *Active) error {
			if _, again := seen.LoadOrStore(a.ID, true); again {
				t.Errorf("%s ran twice", a.ID)
			}
			return nil
		}}
		h := newHost(t, address, kinds)
		h.work()
		newHost(t, address, kinds).work()
		var ids []string
		for range 30 {
			id := h.submit(Spec{Kind: "job", Detached: true})
			h.ok(h.DB.Write(h.ctx, func(tx *store.Tx) error { return h.enqueue(tx, Run{ID: id, Kind: "job"}) })) // a second delivery
			ids = append(ids, id)
		}
		for _, id := range ids {
			h.reaches(id, Done)
		}
		events, err := Events(h.from(), EventFilter{})
		if h.ok(err); len(events) != 90 || events[89].Seq != 90 {
			t.Fatalf("there are %d events, the last numbered %d", len(events), events[len(events)-1].Seq)
		}
	})
}

func TestAWorkerAdoptsARunThatWasLeftQueued(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		h := newHost(t, address, map[string]Func{"job": func(context.Context, *Active) error { return nil }})
		foreground, ticketless, fresh := h.submit(Spec{Kind: "job"}), h.submit(Spec{Kind: "job", Detached: true}), h.submit(Spec{Kind: "job"})
		h.exec(`DELETE FROM river_job`)
		h.exec(`UPDATE runs SET moved_at = 1 WHERE id <> $1`, fresh)
		h.work()
		h.reaches(foreground, Done)
		h.reaches(ticketless, Done)
		h.is(fresh, Queued)
	})
}

func TestAWorkerThatShutsDownHandsBackOnlyWorkWithoutEffects(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		var second atomic.Bool
		began := make(chan bool, 2)
		h := newHost(t, address, map[string]Func{"job": func(ctx context.Context, a *Active) error {
			if second.Load() {
				return nil
			}
			if a.Summary == "effects" {
				_ = a.Write(a.TakeEffect)
			}
			began <- true
			<-ctx.Done()
			return ctx.Err()
		}})
		harmless, effects := h.submit(Spec{Kind: "job", Detached: true}), h.submit(Spec{Kind: "job", Summary: "effects", Detached: true})
		shutDown := h.work()
		<-began
		<-began
		shutDown()
		h.is(harmless, Queued)
		second.Store(true)
		h.work()
		h.reaches(harmless, Done)
		if r := h.is(effects, Cancelled); !r.Error.Is(WasShutDown) {
			t.Errorf("the cause is %v", r.Error)
		}
	})
}
