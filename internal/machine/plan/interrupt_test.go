package plan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
)

const (
	// giveUp fails a plan.
	giveUp = `{type: wait, until: {channel: ` + fofb + `, equals: never}, timeout: 1ms}`
	ramps  = `{type: write, channel: ` + h1 + `, value: 1}, {type: write, channel: ` + h2 + `, value: -1}`
	scan   = `[{type: scan, channel: ` + h1 + `, start: 0.1, stop: 0.5, steps: 5, read: ` + bpm + `}]`
)

func TestAFailureRollsBackInReverseUnderTheSameLimits(t *testing.T) {
	r := simRig(t)
	r.set(fofb, "On")
	e := r.start(`[{type: write, channel: `+fofb+`, value: "Off"}, `+ramps+`, {type: write, channel: SHUTTER:CMD, value: Close}, `+giveUp+`]`).
		ends(run.Failed, "plan.wait_timed_out", "but it is Off")
	r.wrote(fofb+"=Off", h1+"=0.5", h1+"=1", h2+"=-0.5", h2+"=-1", "SHUTTER:CMD=Close", h2+"=-0.5", h2+"=0", h1+"=0.5", h1+"=0", fofb+"=On")
	e.left("SHUTTER:CMD=skipped", h2+"=restored", h1+"=restored", fofb+"=restored")
	r.says(r.audited(e.ID), "tandem:plan.rollback ada:plan.ended ada:run.failed")
	r.locked(0)
}

func TestTheWayBackFollowsTheActionsThatWereChosen(t *testing.T) {
	r := simRig(t)
	j := r.propose(`[{type: write, channel: ` + h2 + `, value: 0.1}, ` + two[1:len(two)-1] + `, ` + giveUp + `]`)
	r.ok(j.decide(gate.Edit{Only: []int{2, 3, 4}}))
	j.ends(run.Failed)
	r.wrote(h1+"=0.5", h2+"=0.25", h2+"=0", h1+"=0")
}

func TestRollbackLeavesAChannelThatSomeoneElseChanged(t *testing.T) {
	r := simRig(t)
	r.after(3, func() { r.set(h1, 0.75) })
	e := r.start(`[`+ramps+`, `+giveUp+`]`).ends(run.Failed, "NOT PUT BACK: "+h1+" (something else has changed it").left(h2+"=restored", h1+"=skipped")
	r.reads(h1, "0.75")
	r.locked(2)

	undo := r.undoNow(e.ID).ends(run.Done)
	r.says(strings.Join(undo.result.Notes, " "), "Left alone: 1 channel")
	r.reads(h1, "0.75")
	r.locked(1)
}

func TestAValueThatWasOnlyReadIsNotTakenForTheRunsOwn(t *testing.T) {
	r := simRig(t)
	r.after(2, func() { r.set(h1, 7) })
	r.start(`[`+two[1:len(two)-1]+`, {type: write, channel: `+h1+`, value: 1}]`).ends(run.Failed, "from 0.5 to 7 A", "NOT PUT BACK").left(h2+"=restored", h1+"=skipped")
	r.reads(h1, "7")
}

func TestAScanEndsRatherThanWriteOverSomeoneElsesValue(t *testing.T) {
	r := simRig(t)
	r.onRead(bpm, 4, func() { r.set(h1, 0.3) }) // after those of the two checks, and the one before the first move
	r.start(`[{type: scan, channel: `+h1+`, values: [0.1, 0.2], read: `+bpm+`, samples: 2, interval: 30ms}]`).ends(run.Failed, "plan.disturbed").left(h1 + "=skipped")
	r.wrote(h1 + "=0.1")
}

func TestRollbackHeedsRequiredConditions(t *testing.T) {
	r := simRig(t)
	r.start(`[`+ramps+`, {type: write, channel: `+fofb+`, value: "On"}, `+giveUp+`]`).ends(run.Failed).left(fofb+"=restored", h2+"=restored", h1+"=restored")
	r.after(1, func() { r.set(fofb, "On") })
	r.start(`[{type: write, channel: `+h1+`, value: 0.5}, `+giveUp+`]`).ends(run.Failed, "needs "+fofb+" is Off").left(h1 + "=skipped")
	r.reads(h1, "0.5")
}

func TestACancelGoesBackAndKeepsThePointsTaken(t *testing.T) {
	r := simRig(t)
	e := r.interrupt(r.inAdvance(scan), 3, run.Cancel).ends(run.Cancelled).left(h1 + "=restored")
	r.wrote(h1+"=0.1", h1+"=0.2", h1+"=0.3", h1+"=0")
	r.says(e.column("scan-1.csv", 0), "0.1 0.2")
	r.locked(0)
}

func TestAPauseHoldsBeforeTheNextWriteEvenInARamp(t *testing.T) {
	r := simRig(t)
	j := r.interrupt(r.inAdvance(`[`+ramps+`]`), 1, run.Pause)
	j.reaches(run.Paused)
	r.wrote(h1 + "=0.5")
	j.control(run.Carry)
	r.says(r.audited(j.ends(run.Done).ID), "bob:request.pause tandem:plan.paused bob:request.resume tandem:plan.resumed")
	r.wrote(h1+"=0.5", h1+"=1", h2+"=-0.5", h2+"=-1")
}

// disturbedInPause pauses a scan at its third point, moves its channel, and resumes it.
func (r *rig) disturbedInPause(request Request, approve bool) *job {
	j := r.interrupt(request, 3, run.Pause)
	if approve {
		j.approve()
	}
	j.reaches(run.Paused)
	r.set(h1, -0.1)
	j.control(run.Carry)
	return j
}

func TestAChangeDuringAPauseAsksAgainAndTheScanThenGoesOn(t *testing.T) {
	for name, stance := range map[string]config.Stance{"a person": config.Ask, "policy": config.Allow} {
		t.Run(name, func(t *testing.T) {
			r := simRig(t)
			r.config.Policy.Write = stance
			j := r.disturbedInPause(Request{Plan: r.parse(scan)}, stance == config.Ask)
			if stance == config.Ask {
				_, p := j.asks()
				r.says(shown(p), "changed from 0.3 to -0.1 A during the pause", "was at 0 A when the plan first started")
				r.locked(1)
				j.approve()
			}
			e := j.ends(run.Done)
			if got := e.column("scan-1.csv", 0); got != "0.1 0.2 0.3 0.4 0.5" || len(e.result.Tables) != 1 || e.result.Puts != len(r.sent()) {
				t.Errorf("the points are %s, and the result %+v", got, e.result)
			}
			r.reads(h1, "0")
			r.locked(0)
		})
	}
}

func TestAChangeDuringAPauseEndsAPlanUnderApprove(t *testing.T) {
	r := simRig(t)
	r.disturbedInPause(r.inAdvance(scan), false).ends(run.Refused, "plan.changed").left(h1 + "=skipped")
	r.reads(h1, "-0.1")
}

func TestLimitsThatTightenDuringAPauseBindTheRest(t *testing.T) {
	r := simRig(t)
	j := r.interrupt(r.inAdvance(scan), 1, run.Pause)
	j.reaches(run.Paused)
	r.setLimits(strings.Replace(simLimits, "max = 5", "max = 0.3", 1))
	j.control(run.Carry)
	j.ends(run.Refused, "0.4 A is above")
	r.wrote(h1+"=0.1", h1+"=0")
}

func TestAPlanThatWaitsMidwayIsRolledBackByACancelUnlessAStopIsOn(t *testing.T) {
	for _, state := range []run.State{run.Cancelled, run.Stopped, run.Interrupted} {
		t.Run(string(state), func(t *testing.T) {
			r := simRig(t)
			j := r.interrupt(Request{Plan: r.parse(`[` + ramps + `]`)}, 3, run.Pause).approve()
			j.reaches(run.Paused)
			r.set(h2, 0.25)
			j.control(run.Carry)
			ap, _ := j.asks()
			switch state {
			case run.Cancelled:
				j.control(run.Cancel)
				j.ends(state).left(h2+"=skipped", h1+"=restored")
				r.reads(h2, "0.25")
				return
			case run.Stopped:
				_, err := r.elsewhere().Stop(r.ctx, bob, "")
				r.ok(err)
				j.control(run.Cancel)
			default:
				_, err := r.gate.Decide(r.ctx, ap.ID, bob, gate.Decision{})
				r.ok(err)
			}
			j.ends(state)
			r.wrote(h1+"=0.5", h1+"=1", h2+"=-0.5")
			r.locked(2)
		})
	}
}

func TestAfterAStopReturnsNoWriteBeginsNotEvenARollback(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		r := simRigAt(t, address)
		for _, g := range []*gate.Gate{r.gate, r.elsewhere()} {
			scanning := make(chan bool)
			r.after(5, func() { close(scanning) })
			j := r.start(`[{type: scan, channel: ` + h1 + `, start: 0.1, stop: 0.2, steps: 10000, dwell: 5ms}]`)
			<-scanning
			report, err := g.Stop(r.ctx, bob, "smoke")
			puts := r.sent()
			r.ok(errors.Join(err, report.Err()))
			j.ends(run.Stopped).left(h1 + "=skipped")
			r.undoNow(j.id).ends(run.Refused, "stop.latched")
			if r.reads(h1, puts[len(puts)-1].value.String()); len(r.sent()) != len(puts) {
				t.Fatal("a write began after the stop")
			}
			_, err = g.Release(r.ctx, bob, "")
			r.ok(err)
			r.start(two).ends(run.Refused, "tandem undo "+j.id)
			r.undoNow(j.id).ends(run.Done)
			r.reads(h1, "0")
			r.locked(0)
		}
	})
}

func TestAStopHaltsARollback(t *testing.T) {
	r := simRig(t)
	r.interrupt(r.inAdvance(`[`+ramps+`, `+giveUp+`]`), 5, run.Stop).ends(run.Stopped, "while rolling back").left(h2+"=skipped", h1+"=skipped")
	r.wrote(h1+"=0.5", h1+"=1", h2+"=-0.5", h2+"=-1", h2+"=-0.5")
}

func TestAPlanAcknowledgesAStopWhileTheStoreIsLocked(t *testing.T) {
	r := simRig(t)
	j := r.start(`[` + ramps + `, {type: wait, seconds: 1h}]`)
	j.at(3)
	unlock := storetest.Lock(t, r.address)
	report, err := r.gate.Stop(r.ctx, bob, "")
	r.ok(errors.Join(err, report.Err()))
	unlock()
	<-j.driven
	r.wrote(h1+"=0.5", h1+"=1", h2+"=-0.5", h2+"=-1")
}

func TestAnExecutorThatLosesItsStoreActsAsStoppedAndTellsTheOldValues(t *testing.T) {
	r := simRig(t)
	r.set(h1, 0.25)
	r.after(2, func() { _ = r.db.Close() })
	lost, is := errors.AsType[*run.Unrecorded](<-r.start(`[` + ramps + `]`).driven)
	if !is || lost.Run.ExitStatus() != 5 || len(lost.Run.Rollback) != 1 || lost.Run.Rollback[0].Value.(interface{ String() string }).String() != "0.25" {
		t.Fatalf("got %+v", lost)
	}
	r.wrote(h1+"=0.625", h1+"=1")
}

func TestAShutdownWithHandsOffActsAsAStop(t *testing.T) {
	r := simRig(t)
	process, shutDown := context.WithCancel(r.ctx)
	process, handsOff := run.WithHandsOff(process)
	r.after(1, func() { shutDown(); handsOff(); <-r.active.Load().Halted().Done() })
	created, err := r.runs.Submit(r.ctx, run.Spec{Kind: Kind, By: ada, Input: r.inAdvance(two), Detached: true})
	r.ok(errors.Join(err, r.runs.Execute(process, created.ID)))
	if ended, err := run.List(r.from(), run.Filter{State: run.Interrupted}); err != nil || !slices.ContainsFunc(ended, func(e run.Run) bool { return e.ID == created.ID }) {
		t.Fatalf("it was not interrupted (%v)", err)
	}
	r.wrote(h1 + "=0.5")
	r.locked(2)
}
