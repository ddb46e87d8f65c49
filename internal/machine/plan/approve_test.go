package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/machine/limits"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
)

const example = `{"description": "Scan a corrector against the orbit",
 "actions": [
   {"type": "read",  "channels": ["SR-DI-DCCT-01:SIGNAL"]},
   {"type": "write", "channel": "SR01A-PC-Q1D-01:SETI", "value": 70.5},
   {"type": "wait",  "seconds": 0.01},
   {"type": "scan",  "channel": "SR01A-PC-HSTR-01:SETI", "start": -1, "stop": 1, "steps": 5,
    "dwell": 0.001, "read": ["SR01C-DI-EBPM-01:SA:X"]}]}`

func TestAPlanIsShownApprovedCarriedOutAndAudited(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		r := simRigAt(t, address)
		j := r.propose(example)
		_, p := j.asks()
		r.says(shown(p), "2 | "+quad+" | 70 A | 70.5 A | +0.5 A | 50 to 90 A", "-1 to 1, ends at 0", "on the simulator")
		r.wrote()
		r.locked(0)

		e := j.approve().ends(run.Done)
		r.wrote(quad+"=70.5", h1+"=-0.5", h1+"=-1", h1+"=-0.5", h1+"=0", h1+"=0.5", h1+"=1", h1+"=0.5", h1+"=0")
		if rows := e.table("scan-4.csv"); !slices.Equal(rows[0], []string{h1, bpm, "time"}) || e.column("scan-4.csv", 0) != "-1 -0.5 0 0.5 1" {
			t.Errorf("the table is %v", rows)
		}
		folder := "runs/" + e.ID + "/"
		if want := []string{folder + "read-1.csv", folder + "scan-4.csv", folder + "scan-4.png", folder + "run.json"}; !slices.Equal(e.Artifacts, want) {
			t.Errorf("the artifacts are %v", e.Artifacts)
		}
		if len(e.result.Reads) != 1 || len(e.result.Writes) != 1 || e.result.Writes[0].State != "confirmed" {
			t.Errorf("the result is %+v", e.result)
		}
		r.says(r.audited(e.ID), "ada:approval.requested bob:approval.approved ada:plan.started ada:plan.action ada:plan.action ada:plan.ended ada:run.done")
		r.locked(0)
		_, err := gate.Verify(r.from(), "")
		r.ok(err)
	})
}

const two = `[{type: write, channel: ` + h1 + `, value: 0.5}, {type: write, channel: ` + h2 + `, value: 0.25}]`

func TestTheWholePlanIsCheckedBeforeAnyoneIsAsked(t *testing.T) {
	r := simRig(t)
	r.set(h3, 7)
	for action, words := range map[string]string{
		`{type: write, channel: ` + h2 + `, value: 7}`:                            "action 2: " + h2 + " = 7 A is above its limit of 5 A (safety_limits.toml line 9). Nothing was written.",
		`{type: scan, channel: ` + h2 + `, start: 0, stop: 5.5, steps: 12}`:       "5.5 A is above",
		`{type: scan, channel: ` + h2 + `, values: [0, -6, 1]}`:                   "-6 A is below",
		`{type: write, channel: ` + h1 + `, value: 4.6, relative: true}`:          "5.1 A is above",
		`{type: write, channel: ` + h3 + `, value: 4}`:                            "on the way from 7 to 4",
		`{type: cycle, channel: ` + h2 + `, high: 6}`:                             "6 A is above",
		`{type: write, channel: ` + h2 + `, value: .nan}`:                         "is not a number",
		`{type: write, channel: ` + h2 + `, value: "NaN"}`:                        "is not a number",
		`{type: write, channel: ` + h2 + `, value: 0x1}`:                          "is not a number",
		`{type: write, channel: ` + h2 + `, value: [1]}`:                          "is not a number",
		`{type: write, channel: SR24A-PC-VSTR-01:SETI, value: 0}`:                 "not writable",
		`{type: write, for_each: "SR2*-PC-VSTR-01:SETI", value: 0}`:               "SR24A-PC-VSTR-01:SETI is not writable",
		`{type: write, channel: SR-DI-DCCT-01:SIGNAL, value: 0}`:                  "limits.not_listed",
		`{type: write, channel: SHUTTER:CMD, value: Open}`:                        "not among its allowed values",
		`{type: write, channel: SR-CS-FILL-01:PATTERN, value: [1,1,1,1,1,1,1,2]}`: "item 8",
	} {
		r.propose(`[{type: write, channel: `+h1+`, value: 0.5}, `+action+`]`).ends(run.Refused, words)
	}
	e := r.propose(`[{type: write, channel: `+h1+`, value: 0.5}, {type: read, channels: NO:SUCH}]`).ends(run.Failed, "NO:SUCH")
	r.says(r.audited(e.ID), "ada:run.failed")
	r.wrote()
	if asked, err := gate.Approvals(r.from(), gate.ApprovalFilter{All: true}); len(asked) > 0 || err != nil {
		t.Fatalf("someone was asked: %v (%v)", asked, err)
	}
}

func TestLimitsOfZeroHoldAndFaultyLimitsAllowNothing(t *testing.T) {
	r := simRig(t)
	for text, state := range map[string]run.State{
		"min = -1\nmax = 0": run.Refused, "min = 0\nmax = 0": run.Refused, "allowed = []": run.Refused, "min = -1": run.Refused,
		"min = -1\nmax = 1\nmax_stepp = 0.1": run.Failed, "min = -1\nmax = 1\nmax_step = 0": run.Failed, "min = -1\nmax = ": run.Failed,
	} {
		r.setLimits(`["*:SETI"]` + "\n" + text)
		r.start(two).ends(state, "limits.")
	}
	r.wrote()
}

func TestOnlyTheChosenActionsRunWithTheirEditedValues(t *testing.T) {
	r := simRig(t)
	j := r.propose(example)
	for words, edit := range map[string]gate.Edit{
		"above its limit": {Set: map[string]any{"4.stop": 9.0}}, "cannot be edited": {Set: map[string]any{"2.channel": h2}},
		"no action 5": {Only: []int{5}}, "no action is chosen": {Only: []int{}}, "whole number": {Set: map[string]any{"4.steps": 2.5}},
		"edited but not chosen": {Only: []int{1}, Set: map[string]any{"2.value": 71.0}}, "these can: value": {Set: map[string]any{"2.dwell": 1.0}},
	} {
		r.says(fmt.Sprint(j.decide(edit)), words)
	}
	r.ok(j.decide(gate.Edit{Only: []int{4, 3}, Set: map[string]any{"4.steps": 2.0, "4.start": -0.25, "4.stop": 0.25, "3.seconds": "1ms"}}))
	if e := j.ends(run.Done); !slices.Equal(e.result.Skipped, []int{1, 2}) {
		t.Errorf("skipped %v", e.result.Skipped)
	}
	r.wrote(h1+"=-0.25", h1+"=0.25", h1+"=0")
}

func TestAPlanThatIsApprovedAsReadOnlyOrRejectedWritesNothing(t *testing.T) {
	r := simRig(t)
	j := r.propose(example)
	r.ok(j.decide(gate.Edit{Only: []int{1}}))
	if e := j.ends(run.Done); len(e.result.Reads) != 1 {
		t.Errorf("read %v", e.result.Reads)
	}
	j = r.propose(example)
	ap, _ := j.asks()
	_, err := r.gate.Decide(r.ctx, ap.ID, bob, gate.Decision{Comment: "not today"})
	r.ok(err)
	j.ends(run.Rejected, "rejected by bob: not today")
	r.propose(`[{type: read, channel: "SR0*-DI-EBPM-01:SA:X"}]`).ends(run.Done)
	r.wrote()
}

func TestASubsetIsCheckedAfresh(t *testing.T) {
	r := simRig(t)
	r.set(fofb, "On")
	j := r.propose(`[{type: write, channel: ` + fofb + `, value: "Off"}, {type: write, channel: ` + h1 + `, value: 0.5}]`)
	r.says(fmt.Sprint(j.decide(gate.Edit{Only: []int{2}})), "only while "+fofb+" is Off, but it is On")
	r.set(h1, 0.125)
	r.says(fmt.Sprint(j.decide(gate.Edit{Only: []int{1, 2}})), "nothing was approved", "changed from 0 to 0.125 A")
	j.approve().ends(run.Done)
	r.wrote(fofb+"=Off", h1+"=0.5")
}

func TestWhatAModelProposesIsNeverApprovedInAdvance(t *testing.T) {
	r := simRig(t)
	_, p := r.submit("", Request{Plan: r.parse(example), ByModel: true, ApprovedBy: &ada}).asks()
	r.says(shown(p), "The model's description: Scan a corrector")
	r.wrote()
}

func TestAChangeSinceThePlanWasShownAsksAgain(t *testing.T) {
	r := simRig(t)
	j := r.propose(two)
	j.asks()
	r.set(h2, 0.125)
	_, p := j.approve().asks()
	r.says(shown(p), "Asking again, because "+h2+" has changed from 0 to 0.125 A")
	r.locked(0)
	r.setLimits(strings.Replace(simLimits, "max_step = 0.5", "max_step = 0.25", 1))
	_, p = j.approve().asks()
	r.says(shown(p), "the limits of "+h1+" have changed")
	r.wrote()
	j.approve().ends(run.Done)
	r.wrote(h1+"=0.25", h1+"=0.5", h2+"=0.25")
}

func TestAChangeSinceThePlanWasCheckedRefusesItUnderApprove(t *testing.T) {
	r := simRig(t)
	load, loads := r.machine.Limits, 0
	r.machine.Limits = func(ctx context.Context) (*limits.Set, error) {
		if loads++; loads == 2 {
			r.set(h2, 0.125)
		}
		return load(ctx)
	}
	r.start(two).ends(run.Refused, "plan.changed", "Nothing was written.")
	r.wrote()
	r.locked(0)
}

func TestLocksAreTakenAllOrNoneUnderEverySpelling(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		r := simRigAt(t, address)
		holder := r.start(`[{type: write, channel: "sim://` + h2 + `.VAL", value: 0.5}, {type: wait, seconds: 1h}]`)
		holder.at(2)
		r.start(two).ends(run.Refused, h2+" is locked by run "+holder.id)
		r.locked(1)
		r.start(`[{type: write, channel: ` + h1 + `, value: 0.5}]`).ends(run.Done)
		holder.control(run.Cancel)
		holder.ends(run.Cancelled)
		r.start(two).ends(run.Done)
	})
}

func TestAReadOnlyWorkspaceShowsThePlanAndWritesNothing(t *testing.T) {
	r := simRig(t)
	r.machine.Router.ReadOnly = true
	if e := r.start(two).ends(run.Refused, "control.read_only"); len(e.Blocks) == 0 {
		t.Error("the plan was not shown")
	}
	r.start(`[{type: read, channel: ` + h1 + `}]`).ends(run.Done)
	r.wrote()
}

func TestPolicyMayAllowTheSimulatorOrDenyIt(t *testing.T) {
	r := simRig(t)
	r.config.Policy.Write = config.Deny
	r.start(two).ends(run.Refused, "policy.denied")
	r.wrote()
	r.config.Policy.Write = config.Allow
	r.propose(two).ends(run.Done)
}

func TestNothingIsWrittenIfTheJournalOrTheAuditLogCannotBe(t *testing.T) {
	for _, table := range []string{"audit", "journal"} {
		t.Run(table, func(t *testing.T) {
			r := simRig(t)
			r.exec(`CREATE TRIGGER full BEFORE INSERT ON ` + table + ` WHEN NEW.run <> '' AND EXISTS (SELECT 1 FROM locks) BEGIN SELECT RAISE(FAIL, 'disk full'); END`)
			j := r.start(two)
			<-j.driven
			r.wrote()
			if ap, err := gate.Latest(r.from(), j.id, Kind); err != nil || !ap.Used.IsZero() {
				t.Fatalf("the approval is %+v (%v)", ap, err)
			}
		})
	}
}

func TestAGroupsValuesAreEditedOneByOne(t *testing.T) {
	r := simRig(t)
	j := r.propose(`[{type: write, writes: [{channel: ` + h1 + `, value: 0.1}, {channel: ` + h2 + `, value: 0.2}]}]`)
	for path, words := range map[string]string{"1.writes.3": "writes.1 to writes.2", "1.value": "writes.1 to writes.2", "1.writes.2": "above its limit"} {
		r.says(fmt.Sprint(j.decide(gate.Edit{Set: map[string]any{path: 9.0}})), words)
	}
	r.ok(j.decide(gate.Edit{Set: map[string]any{"1.writes.2": -0.3}}))
	j.ends(run.Done)
	r.reads(h1, "0.1")
	r.reads(h2, "-0.3")
}
