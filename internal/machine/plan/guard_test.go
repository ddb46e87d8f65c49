package plan

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"tandem/internal/machine/channel"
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

// overheard tells of each reading that a monitor has passed on.
type overheard struct {
	channel.Driver
	passed chan float64
}

func (o overheard) Watch(ctx context.Context, names []string) <-chan channel.Reading {
	out := make(chan channel.Reading)
	go func() {
		defer close(out)
		for reading := range o.Driver.Watch(ctx, names) {
			out <- reading
			o.passed <- reading.Value.Number
		}
	}()
	return out
}

func TestAGuardsMonitorCatchesALossThatComesAndGoesBetweenTwoPuts(t *testing.T) {
	r := iocRig(t, beamline, beamLimits+"max_step = 1\n")
	open, passed := r.machine.Router.Openers["ca"], make(chan float64, 100)
	r.machine.Router.Openers["ca"] = func() (channel.Driver, error) {
		driver, err := open()
		return overheard{driver, passed}, err
	}
	r.after(2, func() { // the plan stands still meanwhile, so none of its own reads can see the loss
		<-passed
		// The later values push the loss through the router's buffer.
		for _, current := range []int{0, 100, 101, 102} {
			r.set("B:CURRENT", current)
			<-passed
		}
	})
	j := r.start(`{guards: [{channel: B:CURRENT, above: 10, hold: 5m}], actions: ` + list(write("B:KNOB", "4")) + `}`)
	j.reaches(run.Paused)
	r.wrote("B:KNOB=1", "B:KNOB=2")
	j.control(run.Cancel)
	j.ends(run.Cancelled).left("B:KNOB=restored")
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

func TestParkingNeverWritesOverSomeoneElsesValue(t *testing.T) {
	r := iocRig(t, beamline, beamLimits)
	r.after(2, func() { r.set("B:KNOB", 50); r.set("B:CURRENT", 0) })
	r.start(`{guards: [{channel: B:CURRENT, above: 10, park: true}], actions: `+list(write("B:KNOB", "1"), write("B:SECOND", "5"), write("B:KNOB", "2"))+`}`).
		ends(run.Failed, "plan.disturbed", "from 1 to 50").left("B:SECOND=restored", "B:KNOB=skipped")
	r.wrote("B:KNOB=1", "B:SECOND=5", "B:SECOND=0")
}

// aperture loses the beam for as long as its knob is at 0.3 or more, and counts how often that happens.
const aperture = `
record(ao, "A:KNOB")   { field(VAL, "0") field(PINI, "YES") field(FLNK, "A:COST") }
record(calc, "A:COST") { field(INPA, "A:KNOB") field(CALC, "(A-0.2)**2") field(FLNK, "A:LOSS") }
record(calc, "A:LOSS") { field(INPA, "A:KNOB") field(CALC, "A") field(FLNK, "A:TRIPS") }
record(calc, "A:TRIPS") { field(INPA, "A:KNOB") field(CALC, "VAL+(A>=0.3)") }
`

func withinAperture(actions ...string) string {
	return `{guards: [{channel: A:LOSS, below: 0.3, park: true}], actions: ` + list(actions...) + `}`
}

func TestAPointThatTripsAGuardTwiceEndsThePlanAndIsNamed(t *testing.T) {
	for name, actions := range map[string][]string{
		"a scan":               {`{type: scan, channel: A:KNOB, values: [0.1, 0.5, 0.2], read: A:COST}`},
		"a write, then a wait": {write("A:KNOB", "0.5"), `{type: wait, seconds: 1h}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := iocRig(t, aperture, "[\"A:KNOB\"]\nmin = -2\nmax = 2")
			r.start(withinAperture(actions...)).ends(run.Failed, "plan.point_trips_guard", "A:KNOB = 0.5").left("A:KNOB=restored")
			r.reads("A:TRIPS", "2")
		})
	}
}

func TestAnOptimisationLeavesOutAPointThatTripsAGuardAndGoesOn(t *testing.T) {
	r := iocRig(t, aperture, "[\"A:KNOB\"]\nmin = -2\nmax = 2")
	e := r.start(withinAperture(`{type: optimize, knobs: [{channel: A:KNOB, min: -1, max: 1}], objective: {goal: minimize, read: A:COST}, max_evaluations: 30}`)).ends(run.Done)
	r.says(strings.Join(e.result.Warnings, " "), "tripped a guard twice", "forbidden")
	visits := map[float64]int{}
	for _, put := range r.sent() {
		if visits[put.value.Number]++; put.value.Number >= 0.3 && visits[put.value.Number] > 2 {
			t.Errorf("it went to %s more than twice", put)
		}
	}
	if end := r.read("A:KNOB").Number; math.Abs(end-0.2) > 0.05 {
		t.Errorf("it ended at %v", end)
	}
}

func TestOutsideLossesAtDifferentPointsEachPauseAndResume(t *testing.T) {
	r := iocRig(t, beamline, beamLimits)
	for _, put := range []int{1, 4, 7} { // each point's own put, then one to park and one to return
		r.after(put, func() { r.set("B:CURRENT", 0) })
		r.after(put+1, func() { r.set("B:CURRENT", 100) })
	}
	e := r.start(`{guards: [{channel: B:CURRENT, above: 10, park: true}], actions: [{type: scan, channel: B:KNOB, values: [1, 2, 3], read: B:SIGNAL}]}`).ends(run.Done)
	if got := e.column("scan-1.csv", 1); got != "100 200 300" || e.result.Pauses != 3 {
		t.Errorf("it read %s, with %d pauses", got, e.result.Pauses)
	}
}

func TestOnlyTripsThatThePointMayHaveCausedCountAgainstIt(t *testing.T) {
	type trip struct{ after, recovery time.Duration }
	for name, c := range map[string]struct {
		trips   []trip
		tooMany bool
	}{
		"prompt, with a slow refill":     {[]trip{{time.Second, time.Hour}, {time.Second, time.Hour}}, true},
		"late, but cleared by parking":   {[]trip{{time.Minute, time.Second}, {time.Hour, time.Second}}, true},
		"after the same build-up":        {[]trip{{time.Minute, time.Hour}, {70 * time.Second, time.Hour}}, true},
		"hours apart in one long wait":   {[]trip{{time.Hour, time.Minute}, {time.Hour, time.Minute}, {time.Hour, time.Minute}}, false},
		"one prompt, and one much later": {[]trip{{time.Second, time.Minute}, {time.Hour, time.Minute}}, false},
	} {
		var counted trips
		for _, trip := range c.trips {
			counted.note(1, trip.after)
			counted.recovered(trip.recovery)
		}
		if counted.tooMany() != c.tooMany {
			t.Errorf("%s: %+v", name, counted)
		}
	}
}
