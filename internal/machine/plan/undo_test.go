package plan

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
)

// crash freezes a plan after its nth put until its lease has lapsed. wake lets it go on, and waits for its end.
func (r *rig) crash(text string, n int) (id string, wake func() error) {
	frozen, thaw := make(chan bool), make(chan bool)
	r.after(n, func() {
		close(frozen)
		select {
		case <-thaw:
		case <-r.ctx.Done():
		}
	})
	j := r.start(text)
	<-frozen
	a := r.active.Load()
	r.exec(`UPDATE runs SET lease_until = 1`)
	r.ok(r.runs.Sweep(r.ctx))
	return j.id, func() error {
		<-a.Halted().Done() // a real lapse takes longer than a poll
		close(thaw)
		return <-j.driven
	}
}

func TestUndoSkipsWhatIsBackAndUnticksWhatHasChanged(t *testing.T) {
	r := simRig(t)
	id := r.start(`[{type: write, for_each: [` + h1 + `, ` + h2 + `, ` + h3 + `], value: 0.5}, {type: write, channel: SHUTTER:CMD, value: Close}]`).ends(run.Done).ID
	r.set(h1, 0)
	r.set(h2, 0.25)
	j := r.undo(id)
	_, p := j.asks()
	r.says(shown(p), "[x] 1. set "+h3+" to 0", "[ ] 2. set "+h2+" to 0", "2 | "+h2+" | 0.25 A | 0 A", "SHUTTER:CMD is left as it is")
	r.says(fmt.Sprint(j.decide(gate.Edit{Set: map[string]any{"1.value": 9.0}})), "cannot be edited")
	r.says(strings.Join(j.approve().ends(run.Done).result.Notes, " "), "SHUTTER:CMD is left as it is")
	r.reads(h2, "0.25")

	j = r.undo(id)
	r.ok(j.decide(gate.Edit{Only: []int{1}}))
	last := j.ends(run.Done)
	r.says(strings.Join(r.undo(id).ends(run.Done).result.Notes, " "), "There is nothing to put back")
	r.undoNow(last.ID).ends(run.Done)
	r.wrote(h1+"=0.5", h2+"=0.5", h3+"=0.5", "SHUTTER:CMD=Close", h3+"=0", h2+"=0", h2+"=0.25")
}

func TestAfterALapsedLeaseUndoTicksEverythingAndTheSleeperWritesNoMore(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		r := simRigAt(t, address)
		id, wake := r.crash(`[`+ramps+`]`, 1)
		r.set(h2, 0.25)
		r.start(two).ends(run.Refused, "ended interrupted")
		j := r.undo(id)
		_, p := j.asks()
		r.says(shown(p), "[x] 1. set "+h2, "[x] 2. set "+h1, "may be someone else's")
		j.approve().ends(run.Done)
		r.locked(0)
		if err := wake(); !errors.Is(err, run.WasInterrupted) {
			t.Errorf("the sleeper ended with %v", err)
		}
		r.wrote(h1+"=0.5", h2+"=0", h1+"=0")
	})
}

func TestUndoReachesAnOldValueOutsideTodaysLimitsButNoClosedChannel(t *testing.T) {
	r := simRig(t)
	r.set(h1, -1)
	id := r.interrupt(r.inAdvance(two), 4, run.Stop).ends(run.Stopped).ID
	r.setLimits(strings.Replace(simLimits, "min = -5", "min = 0", 1) + `["` + h2 + "\"]\nwritable = false")
	j := r.undo(id)
	_, p := j.asks()
	r.says(shown(p), "goes back to -1 A, which is outside today's limits", h2+" cannot go back to 0")
	j.approve().ends(run.Failed, h2+" could not be put back")
	r.wrote(h1+"=-0.5", h1+"=0", h1+"=0.5", h2+"=0.25", h1+"=0", h1+"=-0.5", h1+"=-1")
	r.locked(1)
	r.undoNow(id).ends(run.Refused, "not writable")
}

func TestAnUndoThatDoesNotFinishLeavesTheLocksToTheNext(t *testing.T) {
	r := simRig(t)
	id := r.interrupt(r.inAdvance(`[`+ramps+`]`), 3, run.Stop).ends(run.Stopped).ID
	for request, state := range map[run.Request]run.State{run.Cancel: run.Cancelled, run.Stop: run.Stopped} {
		j := r.undo(id)
		r.after(1, func() { j.control(request); r.heard() })
		j.approve().ends(state)
		r.start(two).ends(run.Refused, "plan.locked")
	}
	r.undoNow(id).ends(run.Done)
	r.reads(h1, "0")
	r.reads(h2, "0")
	r.locked(0)
}

func TestOnlyAPersonReleasesLocksEvenWithNothingToWrite(t *testing.T) {
	r := simRig(t)
	r.config.Policy.Write = config.Allow
	id := r.interrupt(r.inAdvance(two), 1, run.Stop).ends(run.Stopped).ID
	r.set(h1, 0)
	j := r.undo(id)
	j.asks()
	r.locked(2)
	j.approve().ends(run.Done)
	r.locked(0)
}

func TestKeepReleasesOnlyAnEndedRunsLocks(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		r := simRigAt(t, address)
		j := r.interrupt(r.inAdvance(two), 1, run.Pause)
		j.reaches(run.Paused)
		if _, err := r.runner.Keep(r.ctx, j.id, bob); !errors.Is(err, run.WrongState) {
			t.Errorf("keeping an open run gave %v", err)
		}
		r.undoNow(j.id).ends(run.Refused, "is still paused")
		j.control(run.Stop)
		j.ends(run.Stopped)
		_, err := r.runner.Keep(r.ctx, j.id, bob)
		r.ok(err)
		r.says(r.audited(j.id), "bob:plan.kept")
		r.locked(0)
		r.wrote(h1 + "=0.5")
	})
}

func TestUndoOfATurnGoesBackBeforeItsFirstPlan(t *testing.T) {
	r := simRig(t)
	plans := []Request{r.inAdvance(two), r.inAdvance(`[` + ramps + `]`)}
	r.runs.Kinds["turn"] = run.Kind{Run: func(_ context.Context, a *run.Active) (err error) {
		for i := 0; i < len(plans) && err == nil; i++ {
			_, err = a.Await(run.Spec{Kind: Kind, Key: fmt.Sprint(i), Input: plans[i]})
		}
		return err
	}}
	turn, err := r.runs.Submit(r.ctx, run.Spec{Kind: "turn", By: ada})
	r.ok(errors.Join(err, r.runs.Drive(r.ctx, turn.ID)))
	r.reads(h2, "-1")
	r.undoNow(turn.ID).ends(run.Done)
	r.reads(h1, "0")
	r.reads(h2, "0")
}

func TestContinueFinishesAScanAfterAFreshApproval(t *testing.T) {
	for request, state := range map[run.Request]run.State{run.Stop: run.Stopped, run.Cancel: run.Cancelled} {
		t.Run(string(request), func(t *testing.T) {
			r := simRig(t)
			r.set(h1, 0.1)
			first := r.interrupt(r.inAdvance(`[{type: write, channel: SR-CS-FILL-01:INJECT, value: Inject}, {type: write, channel: `+h2+`, value: 0.5},
				{type: scan, channel: `+h1+`, relative: true, start: 0.1, stop: 0.5, steps: 5, dwell: 1ms, read: `+bpm+`}]`), 5, request).ends(state)
			before := len(r.sent())
			j := r.submit(first.ID, Request{Continue: true})
			_, p := j.asks()
			r.says(shown(p), "1: already done", "3. the last 3 of 5 points of: scan "+h1)
			e := j.approve().ends(run.Done)
			r.says(strings.Join(e.result.Notes, " "), "Action 3 begins with 2 points that run "+first.ID+" took")
			want := h1 + "=0.4 " + h1 + "=0.5 " + h1 + "=0.6 " + h1 + "=0.1"
			if request == run.Cancel {
				want = h2 + "=0.5 " + want
			}
			if got := strings.Join(cells(r.sent()[before:], sent.String), " "); got != want || e.column("scan-3.csv", 0) != "0.2 0.3 0.4 0.5 0.6" {
				t.Errorf("it wrote %s, and the table is %v", got, e.table("scan-3.csv"))
			}
			r.locked(0)
			r.submit(first.ID, Request{Continue: true}).ends(run.Refused, "already been undone or continued")
			r.submit(e.ID, Request{Continue: true}).ends(run.Refused, "ended midway")
			r.undoNow(e.ID).ends(run.Done)
			r.reads(h2, "0")
		})
	}
}

func TestAScanSurvivesACrashAndThenAnInterruptedContinuation(t *testing.T) {
	r := simRig(t)
	id, wake := r.crash(`[{type: scan, channel: `+h1+`, start: 0.1, stop: 0.5, steps: 5, dwell: 60ms, read: `+bpm+`}]`, 3)
	_ = wake()
	j := r.submit(id, Request{Continue: true})
	r.after(2, func() { j.control(run.Stop); r.heard() })
	j.approve().ends(run.Stopped)
	e := r.submit(j.id, Request{Continue: true, ApprovedBy: &ada}).ends(run.Done)
	if got := e.column("scan-1.csv", 0); got != "0.1 0.2 0.3 0.4 0.5" {
		t.Errorf("the points are %s", got)
	}
	r.reads(h1, "0")
	r.locked(0)
}

func TestAnUndoLeavesAloneAChangeThatAPausedPlanSaw(t *testing.T) {
	r := simRig(t)
	j := r.disturbedInPause(Request{Plan: r.parse(scan)}, true)
	ap, _ := j.asks()
	_, err := r.gate.Decide(r.ctx, ap.ID, ada, gate.Decision{})
	r.ok(err)
	j.ends(run.Interrupted)
	r.undoNow(ap.Run).ends(run.Done)
	r.reads(h1, "-0.1")
	r.locked(1)
}
