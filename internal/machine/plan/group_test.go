package plan

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
)

const (
	correctors = `
record(ao, "C:1")  { field(VAL, "0") field(PINI, "YES") }
record(ao, "C:2")  { field(VAL, "0") field(PINI, "YES") }
record(ao, "C:3")  { field(VAL, "0") field(PINI, "YES") }
record(ao, "BEAM") { field(VAL, "1") field(PINI, "YES") }
`
	unequalSteps = "[\"C:*\"]\nmin = -9\nmax = 9\n[\"C:1\"]\nmax_step = 0.25\n[\"C:2\"]\nmax_step = 3\n"
	bump         = `{type: write, writes: [{channel: C:1, value: 1}, {channel: C:2, value: -4}, {channel: C:3, value: 2}]}`
	forAnHour    = `{type: wait, seconds: 1h}`
)

// keptToTheLine checks that no put left the bump's members more than one of its four rounds apart, and where they ended.
func (r *rig) keptToTheLine(endShare float64) {
	r.Helper()
	kicks, shares := map[string]float64{"C:1": 1, "C:2": -4, "C:3": 2}, map[string]float64{}
	for _, put := range r.sent() {
		shares[put.name] = put.value.Number / kicks[put.name]
		a, b, c := shares["C:1"], shares["C:2"], shares["C:3"]
		if max(a, b, c)-min(a, b, c) > 0.25+1e-9 {
			r.Fatalf("%s opened the bump, in %v", put, r.sent())
		}
	}
	for name := range kicks {
		if math.Abs(shares[name]-endShare) > 1e-9 {
			r.Fatalf("%s ended at %v of its way, in %v", name, shares[name], r.sent())
		}
	}
}

func TestAGroupKeepsToItsLineOnEveryWayBack(t *testing.T) {
	for name, way := range map[string]func(r *rig){
		"undo": func(r *rig) { r.undoNow(r.start(list(bump)).ends(run.Done).ID).ends(run.Done) },
		"rollback": func(r *rig) {
			r.start(list(bump, `{type: wait, until: {channel: BEAM, above: 9}, timeout: 1ms}`)).ends(run.Failed)
		},
		"cancel": func(r *rig) { r.interrupt(r.inAdvance(list(bump, forAnHour)), 9, run.Cancel).ends(run.Cancelled) },
		"crash": func(r *rig) {
			id, wake := r.crash(list(bump), 9)
			r.undoNow(id).ends(run.Done)
			_ = wake()
		},
		"a journal of format 1": func(r *rig) {
			id := r.start(list(bump)).ends(run.Done).ID
			r.exec(`UPDATE journal SET entry = REPLACE(entry, '"group":1,', '')`)
			r.undoNow(id).ends(run.Done)
		},
		"park and return": func(r *rig) {
			r.after(12, func() { r.set("BEAM", 0) })
			r.after(24, func() { r.set("BEAM", 1) })
			r.interrupt(r.inAdvance(`{guards: [{channel: BEAM, above: 0.5, park: true}], actions: `+list(bump, forAnHour)+`}`), 36, run.Cancel).ends(run.Cancelled)
		},
		"continue": func(r *rig) {
			first := r.start(list(bump, `{type: wait, until: {channel: BEAM, above: 9}, timeout: 1ms}`)).ends(run.Failed)
			r.submit(first.ID, Request{Continue: true, ApprovedBy: &ada}).ends(run.Failed)
			if len(r.sent()) != 48 {
				r.Fatalf("it wrote %v", r.sent())
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := iocRig(t, correctors, unequalSteps)
			way(r)
			r.keptToTheLine(0)
			r.locked(0)
		})
	}
}

func TestAnUndoSaysThatItWouldSplitAGroupBeforeItMovesAnyOfIt(t *testing.T) {
	r := iocRig(t, correctors, unequalSteps)
	id := r.start(list(bump)).ends(run.Done).ID
	j := r.undo(id)
	r.says(fmt.Sprint(j.decide(gate.Edit{Only: []int{1, 2}})), "nothing was approved", "C:3, C:2 would go back without C:1")
	j.control(run.Cancel)
	j.ends(run.Cancelled)
	r.keptToTheLine(1)

	r.set("C:2", -3)
	j = r.undo(id)
	_, p := j.asks()
	r.says(shown(p), "[ ] 2. set C:2 to 0", "C:3, C:1 would go back without C:2")
	r.says(j.approve().ends(run.Done).result.Warnings[0], "A group is split")
	r.reads("C:2", "-3")
	r.reads("C:1", "0")
}

func TestARollbackReportsTheMemberThatItsGroupWentBackWithout(t *testing.T) {
	r := iocRig(t, correctors, unequalSteps)
	j := r.start(list(bump, forAnHour))
	j.at(2)
	r.set("C:2", -3)
	j.control(run.Cancel)
	e := j.ends(run.Cancelled, "cancelled by bob").left("C:3=restored", "C:2=skipped", "C:1=restored")
	r.says(e.result.Warnings[0], "C:1, C:3 went back without C:2")
}

func TestARollbackReportsAMemberThatAnsweredTooLateToGoBackWithItsGroup(t *testing.T) {
	const slowToAnswer = `
record(ao, "C:3") { field(FLNK, "SLOW") }
record(calcout, "SLOW") { field(INPA, "C:3") field(CALC, "A") field(OOPT, "When Non-zero") field(ODLY, "3") }`
	r := iocRig(t, correctors+slowToAnswer, unequalSteps+"[\"C:3\"]\ntimeout = 1\n")
	r.after(4, func() { r.eventually("SLOW.DLYA", "0") }) // the first put of the way back
	e := r.start(list(bump)).ends(run.Failed, "not answered")
	r.says(strings.Join(e.result.Warnings, " "), "A group is split: C:1, C:2 went back without C:3")
	r.reads("C:3", "0")
}

func TestARollbackReportsASplitEvenIfNoMemberIsConfirmedBack(t *testing.T) {
	const readbacks = `
record(calc, "R:1") { field(INPA, "C:1 CP") field(CALC, "MAX(A,VAL)") }
record(calc, "R:2") { field(INPA, "C:2 CP") field(CALC, "A>-0.5?VAL:A") }`
	limits := "[\"C:*\"]\nmin = -9\nmax = 9\nreadback = \"R:*\"\ntimeout = 2\n[\"C:1\"]\nmax_step = 0.25\n"
	r := iocRig(t, correctors+readbacks, limits)
	pair := `{type: write, writes: [{channel: C:1, value: 1}, {channel: C:2, value: -4}]}`
	e := r.start(list(pair, `{type: wait, until: {channel: BEAM, above: 9}, timeout: 1ms}`)).ends(run.Failed).left("C:2=failed", "C:1=failed")
	r.reads("C:1", "0.75")
	r.reads("C:2", "0")
	r.says(strings.Join(e.result.Warnings, " "), "C:2 went back without C:1")
}

func TestAHundredMagnetsGoBackInAsManyRoundsAsTheyCame(t *testing.T) {
	var db string
	var writes []string
	for i := range 100 {
		db += fmt.Sprintf(`record(ao, "M:%d") { field(VAL, "0") field(PINI, "YES") }`+"\n", i)
		writes = append(writes, fmt.Sprintf("{channel: M:%d, value: 1}", i))
	}
	r := iocRig(t, db, "[\"M:*\"]\nmin = -9\nmax = 9\nmax_step = 0.5\nmax_rate = 20")
	r.start(list(`{type: write, writes: `+list(writes...)+`}`, `{type: wait, until: {channel: M:0, above: 9}, timeout: 1ms}`)).ends(run.Failed)
	want := strings.Repeat("0.5 ", 100) + strings.Repeat("1 ", 100) + strings.Repeat("0.5 ", 100) + strings.Repeat("0 ", 100)
	if r.values()+" " != want {
		t.Errorf("it wrote %s", r.values())
	}
}

func TestLimitsThatTightenBindARunningPlanAtItsNextWrite(t *testing.T) {
	for name, c := range map[string]struct {
		limits string
		state  run.State
		values string
		left   string
	}{
		"the range":   {"min = -9\nmax = 2.5\nmax_step = 1", run.Refused, "1 2 1 0", writer.Restored},
		"the step":    {"min = -9\nmax = 9\nmax_step = 0.5", run.Done, "1 2 2.5 3 3.5 4", ""},
		"looser":      {"min = -99\nmax = 99", run.Done, "1 2 3 4", ""},
		"broken":      {"min = ", run.Failed, "1 2 1 0", writer.Restored},
		"closed":      {"writable = false", run.Failed, "1 2", writer.Failed},
		"a condition": {"min = -9\nmax = 9\nmax_step = 1\nrequires = [{channel = \"BEAM\", above = 5}]", run.Cancelled, "1 2", writer.Skipped},
	} {
		t.Run(name, func(t *testing.T) {
			r := iocRig(t, correctors, "[\"C:1\"]\nmin = -9\nmax = 9\nmax_step = 1")
			r.after(2, func() { r.setLimits("[\"C:1\"]\n" + c.limits) })
			j := r.start(list(write("C:1", "4")))
			if c.state == run.Cancelled {
				j.reaches(run.Paused)
				j.control(run.Cancel)
			}
			if e := j.ends(c.state); r.values() != c.values || c.left != "" && e.Rollback[0].State != c.left {
				t.Errorf("it wrote %s, and left %+v", r.values(), e.Rollback)
			}
		})
	}
}
