package plan

import (
	"fmt"
	"strings"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/run"
)

const supplies = `
record(ao, "S:A")     { field(VAL, "0") field(PINI, "YES") }
record(ao, "S:B")     { field(VAL, "0") field(PINI, "YES") field(FLNK, "S:B:RB") }
record(calc, "S:B:RB") { field(INPA, "S:B") field(CALC, "A") field(HIHI, "3") field(HHSV, "MAJOR") field(PINI, "YES") }
record(ao, "S:Q")     { field(VAL, "100") field(PINI, "YES") }
record(ao, "S:Q:RB")  { field(VAL, "100") field(PINI, "YES") }
record(ao, "S:SLOW")  { field(VAL, "0") field(PINI, "YES") }
record(calc, "S:SLOW:RB") { field(INPA, "S:SLOW") field(CALC, "MIN(4,VAL+MAX(-0.1,MIN(0.1,A-VAL)))") field(SCAN, ".1 second") field(PINI, "YES") }
`

const supplyLimits = `
["S:*"]
min = -100
max = 200
["S:B"]
readback = "S:B:RB"
["S:Q"]
readback = "S:Q:RB"
timeout = 0.3
["S:SLOW"]
readback = "S:SLOW:RB"
tolerance = 0.01
`

func TestAChannelThatChangesUnderThePlanFailsItAndIsLeftAlone(t *testing.T) {
	const inner = `type: scan, channel: S:B, values: [1, 2], read: S:B:RB`
	for name, actions := range map[string]string{
		"an earlier write":       list(write("S:A", "1"), "{"+inner+"}"),
		"a grid's outer channel": list("{" + inner + ", outer: {channel: S:A, values: [1, 2]}}"),
		"before the last write":  list(write("S:A", "1"), write("S:B", "1")),
	} {
		t.Run(name, func(t *testing.T) {
			r := iocRig(t, supplies, supplyLimits)
			r.after(map[bool]int{true: 3, false: 2}[strings.Contains(actions, "outer")], func() { r.set("S:A", -7) })
			e := r.start(actions).ends(run.Failed, "plan.disturbed", "S:A was changed from 1 to -7")
			r.reads("S:A", "-7")
			r.reads("S:B", "0")
			for _, table := range e.result.Tables {
				if table.Points > 1 {
					t.Errorf("it recorded %v", e.table("scan-"+fmt.Sprint(table.Action)+".csv"))
				}
			}
		})
	}
}

func TestARestartOfTheIOCUnderThePlanFailsIt(t *testing.T) {
	r := iocRig(t, supplies, supplyLimits)
	j := r.start(list(write("S:A", "5"), `{type: wait, until: {channel: S:B, above: 0.5}, timeout: 1h}`))
	j.at(2)
	r.ioc.Restart()
	r.set("S:B", 1)
	j.ends(run.Failed, "S:A was changed from 5 to 0")
}

func TestATrimBelowTheToleranceIsConfirmedOnlyByAReadbackThatMoves(t *testing.T) {
	r := iocRig(t, supplies, supplyLimits)
	stuck := r.start(list(write("S:Q", "100.19"))).ends(run.Done).result
	if stuck.Writes[0].State != "accepted" || !strings.Contains(stuck.Warnings[0], "did not follow") {
		t.Errorf("with a readback that stood still it reports %+v", stuck)
	}
	if moved := r.start(list(write("S:B", "0.19"))).ends(run.Done).result; moved.Writes[0].State != "confirmed" || len(moved.Warnings) > 0 {
		t.Errorf("with one that followed it reports %+v", moved)
	}
}

func TestAnAlarmThatAWriteBringsOnStandsFirstInTheReport(t *testing.T) {
	r := iocRig(t, supplies, supplyLimits)
	for _, actions := range []string{`[{type: scan, channel: S:B, values: [1, 4, 2]}]`, list(write("S:B", "4"))} {
		r.says(r.start(actions).ends(run.Done).Blocks[0].Lines[0], "WARNING", "S:B set to 4", "S:B:RB is in MAJOR alarm (HIHI)")
	}
}

func TestASlowSupplyIsWaitedForUntilItStallsUnlessItHasATimeout(t *testing.T) {
	for name, c := range map[string]struct {
		value, limits string
		state         run.State
		words         string
	}{
		"on its way": {"3", "", run.Done, ""},
		"stalled":    {"5", "", run.Failed, "S:SLOW:RB reads 4"},
		"a timeout":  {"3", "timeout = 0.5", run.Failed, "plan.not_confirmed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := iocRig(t, supplies, supplyLimits+c.limits)
			r.machine.Router.Timeout = 2e9 // less than the 3 s that it takes
			r.start(list(write("S:SLOW", c.value))).ends(c.state, c.words)
		})
	}
}

func TestAfterAnEditTheTitleAndTheAuditLogSayWhatRan(t *testing.T) {
	r := simRig(t)
	j := r.propose(`{description: "set it to 0.5", actions: ` + two + `}`)
	r.ok(j.decide(gate.Edit{Only: []int{1}, Set: map[string]any{"1.value": 0.125}}))
	e := j.ends(run.Done)
	entries, err := gate.Entries(r.from(), gate.AuditFilter{Run: e.ID, Action: "run.done"})
	r.ok(err)
	for _, title := range []string{e.Summary, entries[0].Summary} {
		if want := "set " + h1 + " to 0.125 (edited by bob, approved by bob; left out: action 2)"; title != want {
			t.Errorf("it is called %q", title)
		}
	}
	r.says(fmt.Sprint(e.Blocks), "Left out: action 2 (set "+h2+" to 0.25)")
}

func TestAPauseNamesItsPerson(t *testing.T) {
	r := simRig(t)
	j := r.interrupt(r.inAdvance(two), 1, run.Pause)
	j.reaches(run.Paused)
	j.control(run.Carry)
	entries, err := gate.Entries(r.from(), gate.AuditFilter{Run: j.ends(run.Done).ID, Action: "plan"})
	r.ok(err)
	r.says(strings.Join(cells(entries, func(e gate.Entry) string { return e.Summary }), "; "), "paused by bob", "resumed by bob")
}

func TestARunSaysWhatBecameOfItInPlaceOfItsStopAndItsLocks(t *testing.T) {
	for what, after := range map[string]func(r *rig, id string) (by string){
		"undone": func(r *rig, id string) string { return r.undoNow(id).ends(run.Done).ID },
		"continued": func(r *rig, id string) string {
			return r.submit(id, Request{Continue: true, ApprovedBy: &ada}).ends(run.Done).ID
		},
		"kept": func(r *rig, id string) string {
			_, err := r.runner.Keep(r.ctx, id, bob)
			r.ok(err)
			return "bob"
		},
	} {
		t.Run(what, func(t *testing.T) {
			r := simRig(t)
			j := r.start(list(write(h1, "0.5"), `{type: wait, until: {channel: `+h2+`, above: 0.1}, timeout: 1h}`))
			j.at(2)
			_, err := r.gate.Stop(r.ctx, bob, "smoke")
			r.ok(err)
			j.ends(run.Stopped, "tandem release")
			_, err = r.gate.Release(r.ctx, bob, "")
			r.ok(err)
			r.set(h2, 0.2)
			by := after(r, j.id)
			now, err := run.Get(r.from(), j.id)
			r.ok(err)
			r.says(now.Blocks[0].Lines[0], what, by)
			all := fmt.Sprint(now.Error.Message, now.Error.Hint, now.Blocks, string(now.Result))
			if now.Sequel.What != what || strings.Contains(all, "stop is on") || strings.Contains(all, "locked") || strings.Contains(all, "tandem release") {
				t.Errorf("it still says %s", all)
			}
		})
	}
}

func TestAResultNamesOnlyTheScannedChannelsThatAreBack(t *testing.T) {
	r := simRig(t)
	sweep := func(name string) string { return `{type: scan, channel: ` + name + `, values: [0.1, 0.2]}` }
	e := r.start(`[` + write(h2, "0.3") + `, ` + sweep(h1) + `, ` + sweep(h2) + `, ` + sweep(h3) + `, ` + write(h3, "0.4") + `]`).ends(run.Done)
	var back []string
	for _, one := range e.result.WentBack {
		back = append(back, one.Channel+"="+one.Value.String())
	}
	if got := strings.Join(back, " "); got != h2+"=0.3 "+h1+"=0" {
		t.Errorf("it says that these went back: %s", got)
	}
}

func TestACorrectionThatStaysIsNotSaidToHaveGoneBackHoweverSmall(t *testing.T) {
	r := simRig(t)
	knobs := `[{channel: [` + h1 + `, ` + h2 + `, ` + h3 + `], min: -1, max: 1}]`
	correct := `[{type: correct, knobs: ` + knobs + `, read: ["SR*-DI-EBPM-01:SA:X"], target: 0, probe: 0.2, max_iterations: 1}]`
	r.start(correct).ends(run.Done)
	r.start(`[` + write(h1, "0.3") + `]`).ends(run.Done)
	e := r.start(correct).ends(run.Done) // it moves the other two by less than their tolerance
	if len(e.result.Writes) != 3 || len(e.result.WentBack) > 0 {
		t.Errorf("it wrote %v, and says that these went back: %v", e.result.Writes, e.result.WentBack)
	}
}
