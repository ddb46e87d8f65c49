package plan

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"tandem/internal/run"
)

const (
	skew1 = "SR01A-PC-SQUAD-01:SETI"
	skew2 = "SR07A-PC-SQUAD-01:SETI"
)

func search(knobs []string, bounds, rest string) string {
	return `[{type: optimize, knobs: ` + list(cells(knobs, func(name string) string { return "{channel: " + name + ", " + bounds + "}" })...) + `, ` + rest + `}]`
}

func emittance(bounds, rest string) string {
	return search([]string{skew1, skew2}, bounds, `objective: {goal: minimise, read: SR-DI-EMIT-01:VEMIT}, `+rest)
}

func TestAnOptimisationRecoversDetunedSettings(t *testing.T) {
	r := simRig(t)
	e := r.start(emittance("min: -3, max: 3", "max_evaluations: 40")).ends(run.Done)
	a, b := r.read(skew1).Number, r.read(skew2).Number
	if t.Logf("the skews are at %.3f and %.3f", a, b); math.Hypot(a-1.5, b+1.2) > 0.4 || e.result.Tables[0].Points != 40 {
		t.Errorf("after %d points", e.result.Tables[0].Points)
	}
	r.says(fmt.Sprint(e.Artifacts), "optimize-1.csv", "optimize-1.png")

	knobs := []string{h1, h2, h3, "SR09A-PC-HSTR-01:SETI"}
	const orbit = "SR-DI-ORBIT-01:X:RMS"
	tuned := r.read(orbit).Number
	for i, kick := range []float64{0.6, -0.4, 0.5, 0.3} {
		r.set(knobs[i], kick)
	}
	before := r.read(orbit).Number
	r.start(search(knobs, "min: -1, max: 1", `objective: {goal: minimize, read: "SR*-DI-EBPM-01:SA:X", combine: rms}, max_evaluations: 100`)).ends(run.Done)
	after := r.read(orbit).Number
	if t.Logf("the orbit went from %.4f to %.4f, and was %.4f before it was detuned", before, after, tuned); after > tuned+(before-tuned)/3 {
		t.Fail()
	}
}

func TestAnOptimisationNeverLeavesItsBoundsNotEvenToApproach(t *testing.T) {
	r := simRig(t)
	r.setLimits("[\"*:SETI\"]\nmin = -5\nmax = 5\napproach = \"below\"")
	j := r.propose(emittance("min: -0.3, max: 0.7", "max_evaluations: 60"))
	_, p := j.asks()
	r.says(shown(p), "within -0.3 to 0.7")
	j.approve().ends(run.Done)
	for _, put := range r.sent() {
		if put.value.Number < -0.3 || put.value.Number > 0.7 {
			t.Fatalf("it wrote %s", put)
		}
	}
	if a, b := r.read(skew1).Number, r.read(skew2).Number; a < 0.5 || b > -0.1 {
		t.Errorf("it ended at %v and %v, far from the best corner", a, b)
	}
}

func TestAnOptimisationCanMaximiseAndGoBack(t *testing.T) {
	r := simRig(t)
	r.set(skew1, 1)
	e := r.start(search([]string{skew1}, "min: -1, max: 1", `relative: true, keep: original, max_evaluations: 30, samples: 2,
		objective: {goal: maximize, read: SR01A-PC-SQUAD-01:I}`)).ends(run.Done)
	if table := e.result.Tables[0]; table.First[skew1].Number != 1 || table.Best[skew1].Number < 1.9 {
		t.Errorf("the table is %+v", table)
	}
	r.reads(skew1, "1")
}

func TestAnOptimisationThatLosesItsObjectiveGoesBack(t *testing.T) {
	r := simRig(t)
	r.after(3, func() { r.set("SR-RF-CAV-01:VOLT_SET", 1) })
	r.start(emittance("min: -1, max: 1", "max_evaluations: 50")).ends(run.Failed, "plan.no_objective").left(skew2+"=restored", skew1+"=restored")
}

func TestAnInterruptedOptimisationContinuesWithinItsNumberOfEvaluations(t *testing.T) {
	r := simRig(t)
	first := r.interrupt(r.inAdvance(emittance("min: -3, max: 3", "max_evaluations: 30")), 20, run.Stop).ends(run.Stopped)
	e := r.submit(first.ID, Request{Continue: true}).approve().ends(run.Done)
	if len(e.table("optimize-1.csv")) != 31 || !strings.HasPrefix(e.column("optimize-1.csv", 0), first.column("optimize-1.csv", 0)) {
		t.Errorf("the table is %v", e.table("optimize-1.csv"))
	}
	r.reads(skew1, e.result.Tables[0].Best[skew1].String())
}

func TestWhatFollowsAnOptimisationClaimsNoValueThatItHasYetToChoose(t *testing.T) {
	r := simRig(t)
	then := func(action string) string {
		return strings.TrimSuffix(emittance("min: -1, max: 1", "max_evaluations: 5"), "]") + ", " + action + "]"
	}
	r.start(then(`{type: write, channel: `+skew1+`, value: 1, relative: true}`)).ends(run.Refused, "no valid number")
	r.start(then(`{type: scan, channel: `+skew1+`, values: [1]}`)).ends(run.Refused, "has yet to choose")
	if _, p := r.propose(then(write(skew1, "2"))).asks(); !p.Actions[1].Writes[0].Now.IsZero() {
		t.Errorf("it shows %+v", p.Actions[1].Writes[0])
	}
}

// steered has two readings that three magnets move, and a loss that grows with the first of them.
const steered = `
record(ao, "S:M1")     { field(VAL, "0") field(PINI, "YES") field(FLNK, "S:X") }
record(ao, "S:M2")     { field(VAL, "0") field(PINI, "YES") field(FLNK, "S:X") }
record(ao, "S:M3")     { field(VAL, "0") field(PINI, "YES") field(FLNK, "S:X") }
record(calc, "S:X")    { field(INPA, "S:M1") field(INPB, "S:M2") field(INPC, "S:M3") field(CALC, "A-B+0.5*C") field(FLNK, "S:Y") }
record(calc, "S:Y")    { field(INPA, "S:M1") field(INPC, "S:M3") field(CALC, "0.3*A+C") field(FLNK, "S:LOSS") }
record(calc, "S:LOSS") { field(INPA, "S:X") field(CALC, "A*A") }
`

func steer(constraint string) string {
	return `{knobs: {pair: {moves: {"S:M1": 1, "S:M2": -0.5}}}, actions: [{type: optimize, max_evaluations: 30, constraints: [` + constraint + `],
		knobs: [{channel: "knob://pair", min: -1, max: 1}, {channel: "S:M3", min: -1, max: 1}],
		objective: {goal: minimize, combine: rms, read: ["S:X", "S:Y"], target: {"S:X": 0.9, "S:Y": -0.2}}}]}`
}

func TestACombinedKnobIsTunedUpToAConstraint(t *testing.T) {
	r := iocRig(t, steered, "[\"S:M*\"]\nmin = -2\nmax = 2")
	j := r.propose(steer(`{channel: "S:LOSS", below: 0.36}`))
	_, p := j.asks()
	r.says(shown(p), "S:LOSS below 0.36", "0.9 for S:X", "S:M1", "S:M2", "S:M3")
	e := j.approve().ends(run.Done)
	x, y := r.read("S:X").Number, r.read("S:Y").Number
	if x >= 0.6 || x < 0.59 || math.Abs(y+0.2) > 0.01 || math.Abs(r.read("S:M1").Number+2*r.read("S:M2").Number) > 1e-9 {
		t.Errorf("it ended at %v and %v", x, y)
	}
	if reported := e.result.Tables[0].Best["S:LOSS"].Number; reported != r.read("S:LOSS").Number {
		t.Errorf("it reports a loss of %v", reported)
	}
	r.says(fmt.Sprint(e.Artifacts), "optimize-1-constraints.png")
}

func TestAnOptimisationWhoseConstraintDoesNotHoldGoesBack(t *testing.T) {
	r := iocRig(t, steered, "[\"S:M*\"]\nmin = -2\nmax = 2")
	r.start(steer(`{channel: "S:Y", above: 1.5}`)).ends(run.Failed, "plan.constraint_unmet", "S:Y above 1.5, but read 1.3")
	for _, magnet := range []string{"S:M1", "S:M2", "S:M3"} {
		r.reads(magnet, "0")
	}
}
