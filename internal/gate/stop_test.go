package gate

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func (h *host) stop() StopReport {
	h.Helper()
	report, err := h.Stop(h.ctx, bob, "smoke")
	h.ok(err)
	return report
}

func TestAStopEndsRunsOnEveryHostAndRefusesNewOnesUntilAPersonReleasesIt(t *testing.T) {
	both(t, func(h *host) {
		far := newHost(h.T, h.address)
		near, distant, waiting, approved := h.busy(run.Spec{}), far.busy(run.Spec{}), far.pending(), far.pending()
		h.ok(errors.Join(far.decide(approved, bob, yes), h.stop().Err()))
		h.step(near.ID, run.Stopped)
		h.step(distant.ID, run.Stopped)
		h.fails(far.decide(waiting, bob, yes), Stopped)
		h.fails(far.step(approved.Run, run.Refused).Error, Stopped)
		h.fails(newHost(h.T, h.address).job(map[string]any{"ApprovedBy": ada}, run.Refused).Error, Stopped)

		_, err := far.Release(h.ctx, run.Person{}, "")
		h.fails(err, fault.Usage)
		_, err = far.Release(h.ctx, cat, "s-none")
		h.fails(err, NoStop)
		h.release()
		h.ok(far.decide(waiting, bob, yes))
		h.step(waiting.Run, run.Done)
		h.audited(waiting.Run, "ada:approval.requested bob:approval.refused bob:approval.approved ada:run.done")
		if entries, _ := Entries(h.from(), AuditFilter{Action: "stop", Operator: "bob"}); len(entries) != 2 {
			h.Fatalf("the stop's entries are %v", entries)
		}
	})
}

func TestAReleaseFromAnotherWorkspaceHoldsAtOnce(t *testing.T) {
	both(t, func(h *host) {
		h.stop()
		newHost(h.T, h.address).release()
		h.ok(h.Allows(h.from(), "write"))
		h.ok(h.busy(run.Spec{}).Check())
	})
}

func TestAStopLatchesWhileTheStoreIsLockedAndIsStoredLater(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		t.Parallel()
		h := newHost(t, address)
		b := h.busy(run.Spec{})
		unlock := storetest.Lock(t, address)
		report := h.stop()
		h.fails(b.Check(), run.WasStopped)
		if report.Warning == "" || (report.Err() != nil) != h.db.Postgres {
			t.Errorf("the report is %+v", report)
		}
		unlock()
		h.ok(h.runs.Sweep(h.ctx))
		far := newHost(t, address)
		h.fails(far.Allows(far.from(), ""), Stopped)
	})
}

func TestAStopLatchesWhereverItCanAndSaysSoIfNowhere(t *testing.T) {
	both(t, func(h *host) {
		h.ok(h.db.Close())
		if report := h.stop(); report.Warning == "" {
			h.Errorf("the report is %+v", report)
		}
		h.fails(h.Allows(h.from(), ""), Stopped)

		fileless := newHost(h.T, h.address)
		h.ok(os.WriteFile(fileless.latch.state, nil, 0o600))
		if report := fileless.stop(); report.Warning == "" {
			h.Errorf("the report is %+v", report)
		}
		far := newHost(h.T, h.address)
		h.fails(far.Allows(far.from(), ""), Stopped)

		h.ok(fileless.db.Close())
		_, err := fileless.Stop(h.ctx, bob, "")
		h.fails(err, store.Unavailable)
	})
}

func TestAnEmptyStopFileIsAStop(t *testing.T) {
	both(t, func(h *host) {
		b := h.busy(run.Spec{})
		h.ok(os.WriteFile(filepath.Join(h.latch.state, "STOP"), nil, 0o600))
		h.fails(b.Check(), run.WasStopped)
		h.ok(<-b.done)
		h.release()
		h.ok(h.Allows(h.from(), ""))
	})
}

func TestAStopNamesARunThatDoesNotAnswerAndBindsItEvenAfterARelease(t *testing.T) {
	t.Parallel()
	h := newHost(t, storetest.SQLite(t))
	far, began, wake, done := newHost(t, h.address), make(chan bool), make(chan bool), make(chan error)
	far.runs.Kinds["deaf"] = run.Kind{Run: func(_ context.Context, a *run.Active) error {
		close(began)
		<-wake
		return a.Check()
	}}
	id := far.submit(run.Spec{Kind: "deaf"})
	go func() { done <- far.runs.Execute(h.ctx, id) }()
	<-began
	if report := h.stop(); !slices.Equal(report.Unacknowledged, []string{id}) || !errors.Is(report.Err(), Unacknowledged) {
		t.Errorf("the report is %+v", report)
	}
	h.release()
	close(wake)
	h.ok(<-done)
	h.step(id, run.Stopped)
}
