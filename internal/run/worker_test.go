package run

import (
	"context"
	"strings"
	"testing"

	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

// occupier is a kind whose runs last until they are cancelled: idle, if their summary says so. An undo ends at once.
func occupier(began chan<- string) map[string]Func {
	return map[string]Func{"job": func(ctx context.Context, a *Active) error {
		if a.Summary == "undo" {
			return nil
		}
		if a.Summary == "idle" {
			defer a.Idle()()
			a.Idle()() // a wait inside a wait does not take the slot back
		}
		began <- a.ID
		<-ctx.Done()
		return context.Cause(ctx)
	}}
}

func (h host) queuedBecause(id, words string) {
	h.Helper()
	h.ok(h.Until(h.ctx, func(from store.Reader) (bool, error) {
		reasons, err := WhyQueued(from, []Run{h.is(id, Queued)})
		return strings.Contains(reasons[id], words), err
	}))
}

func TestIdleRunsHoldNoSlotAndBusyOnesDoNotDelayAWayBack(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		began := make(chan string, 20)
		h := newHost(t, address, occupier(began))
		h.queuedBecause(h.submit(Spec{Kind: "job"}), "the command that started it")
		h.queuedBecause(h.submit(Spec{Kind: "job", Summary: "idle", Detached: true}), "no worker is running")
		h.work()
		idle := <-began
		for range 9 {
			h.submit(Spec{Kind: "job", Summary: "idle", Detached: true})
			<-began
		}
		var busy string
		for range 4 {
			h.submit(Spec{Kind: "job", Detached: true})
			busy = <-began
		}
		extra := h.submit(Spec{Kind: "job", Detached: true})
		h.queuedBecause(extra, "every slot of the job queue is taken (4 in all)")

		for range 5 {
			h.submit(Spec{Kind: "job", Summary: "continue", Subject: busy, Detached: true})
			<-began
		}
		h.reaches(h.submit(Spec{Kind: "job", Summary: "undo", Subject: busy, Detached: true}), Done)
		h.ok(h.ask(idle, Cancel)) // it needs a slot again, and does not wait for one
		if cause := h.reaches(idle, Cancelled).Error.Message; cause != "cancelled by ada" {
			t.Errorf("the cause is %q", cause)
		}
		h.is(extra, Queued)
		h.ok(h.ask(busy, Cancel))
		h.reaches(extra, Running)
	})
}

func TestARunKnowsWhoPausedIt(t *testing.T) {
	h := newHost(t, storetest.SQLite(t), nil)
	id := h.submit(Spec{Kind: "job"})
	h.ok(h.ask(id, Pause))
	if a := h.hold(id); a.Asked() != Pause || a.AskedBy() != "ada" {
		t.Errorf("%q was asked by %q", a.Asked(), a.AskedBy())
	}
}
