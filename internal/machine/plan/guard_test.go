package plan

import (
	"fmt"
	"testing"
	"time"

	"tandem/internal/run"
	"tandem/internal/testenv/ioc"
)

const beamline = `
record(ao, "B:KNOB")    { field(VAL, "0") field(PINI, "YES") field(FLNK, "B:SIGNAL") }
record(ao, "B:SECOND")  { field(VAL, "0") field(PINI, "YES") }
record(ao, "B:CURRENT") { field(VAL, "100") field(PINI, "YES") field(FLNK, "B:SIGNAL") field(LOLO, "-1") field(LLSV, "INVALID") }
record(calc, "B:SIGNAL") { field(INPA, "B:KNOB") field(INPB, "B:CURRENT") field(CALC, "A*B") field(PINI, "YES") }
`

const beamLimits = "[\"B:*\"]\nmin = -9\nmax = 9\n"

func guarded(guard string) string {
	return `{guards: [{channel: B:CURRENT, ` + guard + `}], actions: [` + write("B:SECOND", "5") + `, {type: scan, channel: B:KNOB, values: [1, 2, 3], read: B:SIGNAL}]}`
}

func TestAGuardParksAScanThroughABeamLossAndRetakesThePoint(t *testing.T) {
	r := iocRig(t, beamline, beamLimits)
	r.after(3, func() { r.set("B:CURRENT", 0) })
	j := r.start(guarded("above: 10, park: true, hold: 0.2"))
	j.reaches(run.Paused)
	r.eventually("B:SECOND", "0")
	r.reads("B:KNOB", "0")
	recovered := time.Now()
	r.set("B:CURRENT", 100)
	e := j.ends(run.Done)
	r.wrote("B:SECOND=5", "B:KNOB=1", "B:KNOB=2", "B:KNOB=0", "B:SECOND=0", "B:SECOND=5", "B:KNOB=2", "B:KNOB=3", "B:KNOB=0")
	if got, held := e.column("scan-2.csv", 1), r.sent()[5].at.Sub(recovered); got != "100 200 300" || held < 200*time.Millisecond {
		t.Errorf("it read %s, and held for %s", got, held)
	}
}

func TestAGuardCatchesALossThatIsOverBeforeItLooks(t *testing.T) {
	r := iocRig(t, beamline, beamLimits)
	g := watchGuards(r.ctx, r.machine.Router, r.parse(guarded("above: 10")).Guards)
	r.ok(g.check(r.ctx, nil))
	for g.tripped.Load() == nil && r.ctx.Err() == nil {
		r.set("B:CURRENT", 0)
		r.set("B:CURRENT", 100)
	}
	r.says(fmt.Sprint(g.check(r.ctx, nil)), "but it is 0")
}

func TestAGuardThatDoesNotRecoverOrCannotBeReadCancelsThePlan(t *testing.T) {
	r := iocRig(t, beamline, beamLimits)
	for current, words := range map[int]string{50: "it is 50", -5: "it is INVALID"} {
		r.set("B:CURRENT", 0)
		r.after(2, func() { r.set("B:CURRENT", current) })
		r.start(guarded("below: 10, max_pause: 0.1")).ends(run.Cancelled, "plan.guard_timed_out", words).left("B:KNOB=restored", "B:SECOND=restored")
	}
}

func TestAGuardWhoseServerIsGoneHasTripped(t *testing.T) {
	r := simRig(t)
	server := ioc.Start(t, beamline)
	r.machine.Router.Timeout = 2 * time.Second
	r.machine.Router.Openers["ca"] = epicsOpeners(server.Getenv)["ca"]
	frozen, gone := make(chan bool), make(chan bool)
	r.after(2, func() { close(frozen); <-gone })
	j := r.start(`{guards: [{channel: "ca://B:CURRENT", above: 10}], actions: ` + scan + `}`)
	<-frozen
	server.Stop()
	close(gone)
	j.reaches(run.Paused)
	r.wrote(h1+"=0.1", h1+"=0.2")
	server.Restart()
	if got := j.ends(run.Done).column("scan-1.csv", 0); got != "0.1 0.2 0.3 0.4 0.5" {
		t.Errorf("the points are %s", got)
	}
}

func TestARequiredConditionBindsEveryPlanBeforeAndWhileItRuns(t *testing.T) {
	r := simRig(t)
	on := write(fofb, `"On"`)
	r.start(list(on, write(h1, "0.5"))).ends(run.Refused, "plan.condition_unmet", "the plan sets it to On")
	r.start(`[{type: write, writes: [{channel: `+fofb+`, value: "On"}, {channel: `+h1+`, value: 0.5}]}]`).ends(run.Refused, "plan.condition_unmet")
	r.after(1, func() { r.set(fofb, "On") })
	j := r.start(list(write(h1, "1")))
	j.reaches(run.Paused)
	r.wrote(h1 + "=0.5")
	r.set(fofb, "Off")
	j.ends(run.Done)
	r.wrote(h1+"=0.5", h1+"=1")
}

func TestACommandIsNotSentAgainAfterAPause(t *testing.T) {
	r := simRig(t)
	j := r.interrupt(r.inAdvance(`[{type: scan, channel: SHUTTER:CMD, values: [Close], dwell: 1ms, read: SHUTTER:STA}]`), 1, run.Pause)
	j.reaches(run.Paused)
	j.control(run.Carry)
	j.ends(run.Done)
	r.wrote("SHUTTER:CMD=Close")
}

func TestAParkedChannelReturnsToThePlansOwnValueAndNotToSomeoneElses(t *testing.T) {
	r := iocRig(t, beamline, beamLimits)
	r.after(2, func() { r.set("B:KNOB", 50); r.set("B:CURRENT", 0) })
	r.after(4, func() { r.set("B:CURRENT", 100) })
	r.start(`{guards: [{channel: B:CURRENT, above: 10, park: true}], actions: ` + list(write("B:KNOB", "1"), write("B:SECOND", "5"), write("B:KNOB", "2")) + `}`).ends(run.Done)
	r.says(fmt.Sprint(r.sent()), "[B:KNOB=1 B:SECOND=5 B:SECOND=0 B:KNOB=0 B:KNOB=1 ", " B:KNOB=2]") // a late monitor may park it again
}
