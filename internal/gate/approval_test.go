package gate

import (
	"errors"
	"testing"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

func TestOfRacingDecidersExactlyOneWins(t *testing.T) {
	both(t, func(h *host) {
		other := newHost(h.T, h.address)
		for range 10 {
			ap := h.pending()
			approved, rejected := make(chan error), make(chan error)
			go func() { approved <- h.decide(ap, bob, yes) }()
			go func() { rejected <- other.decide(ap, cat, Decision{}) }()
			switch a, r := <-approved, <-rejected; {
			case a == nil && errors.Is(r, Decided):
				h.step(ap.Run, run.Done)
				h.audited(ap.Run, "ada:approval.requested bob:approval.approved ada:run.done")
			case r == nil && errors.Is(a, Decided):
				h.step(ap.Run, run.Rejected)
				h.audited(ap.Run, "ada:approval.requested cat:approval.rejected ada:run.rejected")
			default:
				h.Fatalf("approving gave %v, and rejecting %v", a, r)
			}
		}
	})
}

func TestADecisionIsBoundToWhatTheDeciderSaw(t *testing.T) {
	both(t, func(h *host) {
		ap := h.pending()
		h.fails(h.decide(ap, bob, Decision{Approve: true, Hash: "other"}), Stale)
		h.fails(h.decide(ap, run.Person{Name: " "}, yes), fault.Usage)
		h.fails(h.decide(ap, bob, Decision{Approve: true, Edit: Edit{Set: map[string]any{"surprise": "it moved"}}}), Stale)
		h.fails(h.decide(ap, cat, Decision{Approve: true, Hash: ap.Hash}), Stale)
		h.step(ap.Run, run.Waiting)
		h.ok(h.decide(ap, cat, Decision{Approve: true, Hash: h.approval(ap.Run, Pending).Hash}))
		if reply := h.step(ap.Run, run.Done).Reply; reply != `"as edited"` {
			h.Fatalf("it ran %s", reply)
		}
	})
}

func TestAPayloadThatWasChangedAfterItsApprovalDoesNotRun(t *testing.T) {
	both(t, func(h *host) {
		ap := h.pending()
		h.ok(h.decide(ap, bob, yes))
		h.exec(`UPDATE approvals SET payload = '"something else"'`)
		if h.fails(h.step(ap.Run, run.Failed).Error, Stale); h.started.Load() > 0 {
			h.Fatal("it started")
		}
	})
}

func TestAnApprovalExpiresBeforeOrAfterItsDecision(t *testing.T) {
	both(t, func(h *host) {
		undecided, swept, claimed := h.pending(), h.pending(), h.pending()
		h.ok(errors.Join(h.decide(swept, bob, yes), h.decide(claimed, bob, yes)))
		h.exec(`UPDATE approvals SET expires_at = 1`)
		h.step(claimed.Run, run.Expired)
		h.fails(h.decide(undecided, bob, yes), Decided)
		h.ok(h.runs.Sweep(h.ctx))
		for _, ap := range []Approval{undecided, swept, claimed} {
			h.step(ap.Run, run.Expired)
			h.approval(ap.Run, Expired)
		}
		if h.audited(undecided.Run, "ada:approval.requested tandem:approval.expired ada:run.expired"); h.started.Load() > 0 {
			h.Fatal("it started")
		}
	})
}

func TestAnApprovalIsUsedOnceAndOnlyWithItsWork(t *testing.T) {
	both(t, func(h *host) {
		h.config.Policy.Job = config.Allow
		b := h.busy(run.Spec{})
		ap, err := h.Ask(b.Active, Question{Kind: "job", Action: "job"})
		h.ok(err)
		broken := errors.New("no intent could be recorded")
		h.fails(h.Begin(b.Active, ap, "job", func(*store.Tx) error { return broken }), broken)
		if !h.approval(b.ID, Approved).Usable() {
			h.Fatal("the approval was used up without its work")
		}
		h.fails(h.Begin(h.busy(run.Spec{}).Active, ap, "job", h.start), Stale)
		h.ok(h.Begin(b.Active, ap, "job", h.start))
		h.fails(h.Begin(b.Active, ap, "job", h.start), Stale)
	})
}

func TestCancellingAWaitingRunWithdrawsItsApproval(t *testing.T) {
	both(t, func(h *host) {
		ap := h.pending()
		_, err := h.Control(h.ctx, ap.Run, run.Cancel, bob)
		h.ok(err)
		h.fails(h.decide(ap, bob, yes), Decided)
		h.audited(ap.Run, "ada:approval.requested bob:request.cancel tandem:approval.cancelled ada:run.cancelled")
	})
}

func TestSecondPersonHoldsOnEveryPath(t *testing.T) {
	both(t, func(h *host) {
		h.config.Approval.SecondPerson = true
		h.fails(h.job(map[string]any{"ApprovedBy": bob}, run.Refused).Error, SecondPerson)
		ap := h.pending()
		h.fails(h.decide(ap, run.Person{Name: "bob"}, yes), SecondPerson)
		h.fails(h.decide(ap, run.Person{Name: "ADA", Verified: true}, yes), SecondPerson)
		h.ok(h.decide(ap, bob, Decision{Approve: true, Edit: Edit{Set: map[string]any{"1.value": 2}}}))
		h.step(ap.Run, run.Waiting)
		h.fails(h.decide(ap, bob, yes), SecondPerson)
		h.fails(h.decide(ap, cat, yes), Unseen)
		h.fails(h.decide(ap, cat, Decision{}), Unseen)
		h.fails(h.decide(ap, cat, Decision{Approve: true, Hash: ap.Hash}), Stale)
		edited, err := GetApproval(h.db.Read(h.ctx), ap.ID)
		h.ok(err)
		h.ok(h.decide(ap, cat, Decision{Approve: true, Hash: edited.Hash, Edit: Edit{Only: []int{1}}}))
		h.step(ap.Run, run.Done)
		h.audited(ap.Run, "ada:approval.requested bob:approval.refused ADA:approval.refused bob:approval.edited bob:approval.refused cat:approval.approved ada:run.done")
	})
}

func TestPolicyNeverAllowsALiveWriteAndItsRefusalsAreAudited(t *testing.T) {
	both(t, func(h *host) {
		h.config.Policy.Write, h.config.Policy.Job = config.Allow, config.Deny
		h.audited(h.job(map[string]any{"Action": "write"}, run.Done).ID, "ada:approval.allowed ada:run.done")
		live := h.job(map[string]any{"Action": "write", "Live": true}, run.Waiting)
		denied := h.job(map[string]any{"Action": "job", "ApprovedBy": ada}, run.Refused)
		h.fails(denied.Error, Denied)
		h.audited(denied.ID, "ada:run.refused")

		h.ok(h.decide(h.approval(live.ID, Pending), bob, yes))
		h.config.Policy.Write = config.Deny
		h.fails(h.step(live.ID, run.Refused).Error, Denied)
	})
}
