package plan

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/report"
	"tandem/internal/run"
	"tandem/internal/testenv/ioc"
)

const awkward = `
record(ao, "T:CLAMPED")  { field(DRVH, "10") field(DRVL, "-10") field(VAL, "1") field(PINI, "YES") alias("T:OTHER") }
record(ao, "T:FREE")     { field(HOPR, "5") field(LOPR, "-5") field(VAL, "1") field(PINI, "YES") }
record(ao, "T:NOPUT")    { field(DISP, "1") field(VAL, "1") field(PINI, "YES") }
record(ao, "T:GUARDED")  { field(ASG, "WATCH") field(VAL, "1") field(PINI, "YES") }
record(ao, "T:OFF")      { field(DISA, "1") field(VAL, "1") }
record(ao, "T:TRIPS")    { field(SDIS, "T:INTERLOCK") field(VAL, "1") field(PINI, "YES") }
record(ao, "T:INTERLOCK"){ field(VAL, "0") field(PINI, "YES") }
record(ao, "T:CREEPS")   { field(OROC, "1") field(VAL, "0") field(PINI, "YES") field(OUT, "T:OUTPUT PP") }
record(ao, "T:OUTPUT")   { field(VAL, "0") field(PINI, "YES") }
record(ao, "T:LOOP")     { field(OMSL, "closed_loop") field(DOL, "T:FREE") field(PINI, "YES") }
record(ao, "T:NEVER")    { }
record(ao, "T:ALARMS")   { field(HIHI, "5") field(HHSV, "INVALID") field(VAL, "1") field(PINI, "YES") }
record(ao, "T:LEADS")    { field(VAL, "0") field(OUT, "T:FOLLOWS PP") field(UDF, "0") field(UDFS, "NO_ALARM") }
record(ao, "T:FOLLOWS")  { field(VAL, "2") field(PINI, "YES") }
record(ao, "T:STICKS")   { field(VAL, "0") field(PINI, "YES") field(FLNK, "T:PEAK") }
record(calc, "T:PEAK")   { field(INPA, "T:STICKS") field(CALC, "MAX(A,VAL)") field(PINI, "YES") }
record(ao, "T:NOISY")    { field(VAL, "1") field(PINI, "YES") field(FLNK, "T:NOISY:RB") }
record(calc, "T:NOISY:RB") { field(INPA, "T:NOISY") field(CALC, "A+0.001") field(PINI, "YES") }
record(ao, "T:LAGS")     { field(VAL, "0") field(PINI, "YES") }
record(calc, "T:LAGS:RB"){ field(INPA, "T:LAGS") field(CALC, "A") field(SCAN, ".1 second") field(PINI, "YES") }
record(mbbo, "T:MODE")   { field(ZRST, "Off") field(ONST, "Standby") field(THST, "On") field(VAL, "0") field(PINI, "YES") }
record(stringout, "T:TEXT") { field(VAL, "first") field(PINI, "YES") }
record(lso, "T:LONGTEXT") { field(SIZV, "200") field(DOL, ["first"]) field(PINI, "YES") }
record(longout, "T:COUNT") { field(VAL, "1") field(PINI, "YES") }
record(waveform, "T:WAVE") { field(FTVL, "FLOAT") field(NELM, "3") field(INP, [1, 2]) field(PINI, "YES") }
record(ao, "T:SLOW")     { field(VAL, "0") field(UDF, "0") field(UDFS, "NO_ALARM") field(FLNK, "T:DELAY") }
record(calcout, "T:DELAY") { field(INPA, "T:SLOW") field(CALC, "A") field(ODLY, "3600") field(OUT, "T:OUTPUT PP") }
record(calc, "T:SILENT") { field(INPA, "T:FREE") field(CALC, "2*A") field(MDEL, "1e9") field(PINI, "YES") }
`

const (
	access   = "ASG(DEFAULT) { RULE(1, WRITE) }\nASG(WATCH) { RULE(1, READ) }\n"
	fortyOne = "12345678901234567890123456789012345678901"

	// Wider than the records, so that only what the IOC does stands in the way.
	generous = `
["T:*"]
min = -1e10
max = 1e10
tolerance = 0.0001
["T:TEXT"]
allowed = ["second", "` + fortyOne + `"]
["T:LONGTEXT"]
allowed = ["` + fortyOne + `"]
["T:STICKS"]
readback = "T:PEAK"
timeout = 0.3
["T:LAGS"]
readback = "T:LAGS:RB"
`
)

func awkwardRig(t *testing.T) *rig {
	return iocRig(t, awkward, generous, ioc.PVA(), ioc.Access(access))
}

func write(name, value string) string {
	return fmt.Sprintf(`{type: write, channel: %q, value: %s}`, name, value)
}

func list(actions ...string) string { return "[" + strings.Join(actions, ", ") + "]" }

func TestWhatAnIOCWouldClampCutOrIgnoreIsRefusedBeforehand(t *testing.T) {
	r := awkwardRig(t)
	for _, scheme := range []string{"", "pva://"} {
		for _, c := range [][3]string{
			{"T:CLAMPED", "99", "device's own limits of -10 to 10"},
			{"T:CLAMPED", "NaN", "not a number"}, {"T:CLAMPED", `""`, "not a number"}, {"T:CLAMPED", "0x5", "not a number"}, {"T:CLAMPED", "3 volts", "not a number"},
			{"T:COUNT", "2.9", "not a whole number"}, {"T:COUNT", "3e9", "does not fit"},
			{"T:MODE", "7", "not one of its states"}, {"T:MODE", "2", "not one of its states"}, {"T:MODE", `"on"`, `did you mean "On"`},
			{"T:TEXT", `"` + fortyOne + `"`, "longer than the 39 bytes"}, {"T:WAVE", "[1, 2, 3, 4]", "more than the 3 items"},
			{"T:CLAMPED.DRVH", "1", "limits.not_listed"}, {"T:NOPUT.DISP", "0", "limits.not_listed"},
			{"T:CLAMPED.{}", "2", ""}, {"T:CLAMPED.[0]", "2", ""}, {`T:CLAMPED.{"dbnd":{"abs":1}}`, "2", ""},
			{"T:NOPUT", "2", "DISP"}, {"T:OFF", "2", "disabled"}, {"T:LOOP", "2", "closed"},
		} {
			r.start(list(write("T:FREE", "2"), write(scheme+c[0], c[1]))).ends(run.Refused, c[2], "Nothing was written.")
		}
	}
	r.start(list(write("T:GUARDED", "2"))).ends(run.Refused, "access")
	r.wrote()
}

func TestEverySpellingOfARecordHasItsLimits(t *testing.T) {
	r := awkwardRig(t)
	for _, table := range []string{"T:CLAMPED", "T:OTHER", "pva://T:CLAMPED.VAL"} {
		r.setLimits(generous + `["` + table + "\"]\nmax = 3")
		for _, name := range []string{"T:CLAMPED", "T:CLAMPED.VAL", "T:CLAMPED.", "ca://T:CLAMPED", "pva://T:CLAMPED", "T:OTHER", "T:OTHER.VAL", "pva://T:OTHER"} {
			r.start(list(write(name, "4"))).ends(run.Refused, "above its limit of 3")
		}
	}
	r.start(`[{type: write, writes: [{channel: T:CLAMPED, value: 1}, {channel: "pva://T:OTHER", value: 2}]}]`).ends(run.Failed, "named twice")
	r.wrote()
	r.interrupt(r.inAdvance(list(write("pva://T:OTHER", "2"), giveUpOnIOC)), 1, run.Stop).ends(run.Stopped)
	r.start(list(write("T:CLAMPED.VAL", "3"))).ends(run.Refused, "plan.locked")
}

const giveUpOnIOC = `{type: wait, until: {channel: T:INTERLOCK, above: 99}, timeout: 1ms}`

func TestEveryKindOfValueIsWrittenAndUndone(t *testing.T) {
	r := awkwardRig(t)
	r.config.Policy.Write = config.Allow
	for _, scheme := range []string{"ca://", "pva://"} {
		cases := [][4]string{ // name, old, given, new
			{"T:FREE", "1", "99", "99"}, {"T:COUNT", "1", "-7", "-7"}, {"T:MODE", "Off", `"On"`, "On"}, {"T:TEXT", "first", "second", "second"},
			{"T:LONGTEXT.VAL$", "first", `"` + fortyOne + `"`, fortyOne}, {"T:WAVE", "[1, 2]", "[0.1, 5, 6]", "[0.1, 5, 6]"}, {"T:LAGS", "0", "3", "3"},
		}
		var actions []string
		for _, c := range cases {
			actions = append(actions, write(scheme+c[0], c[2]))
		}
		j := r.propose(list(actions...))
		_, p := j.asks()
		r.says(shown(p), "on the LIVE machine")
		e := j.approve().ends(run.Done)
		if got := strings.Join(cells(e.result.Writes, func(w report.Written) string { return w.State }), " "); got != strings.Repeat("accepted ", 6)+"confirmed" {
			t.Errorf("the writes were %s", got)
		}
		r.reads("T:LAGS:RB", "3")
		check := func(column int) {
			for _, c := range cases {
				if got := r.read(c[0]).String(); got != c[column] {
					t.Errorf("%s%s reads %s, want %s", scheme, c[0], got, c[column])
				}
			}
		}
		check(3)
		r.undo(e.ID).approve().ends(run.Done)
		check(1)
	}
}

func TestAWriteThatTheIOCTakesButDoesNotActOnEndsThePlan(t *testing.T) {
	r := awkwardRig(t)
	next := write("T:COUNT", "2")
	r.start(list(write("T:ALARMS", "6"), next)).ends(run.Failed, "it is INVALID").left("T:ALARMS=restored")
	r.start(list(write("pva://T:GUARDED", "2"), next)).ends(run.Failed, "channel.put_failed").left("pva://T:GUARDED=restored")

	r.set("T:INTERLOCK", 1)
	r.start(list(write("T:TRIPS", "5"), write("T:OUTPUT", "2"))).ends(run.Failed, "the record is disabled", "NOT PUT BACK").left("T:TRIPS=failed")
	r.reads("T:OUTPUT", "0")

	r.after(1, func() { r.set("T:NOPUT.DISP", 1) })
	r.set("T:NOPUT.DISP", 0)
	r.start(list(write("T:FREE", "2"), write("T:NOPUT", "2"), next)).ends(run.Failed, "channel.put_failed").left("T:NOPUT=restored", "T:FREE=restored")
	r.reads("T:COUNT", "1")
}

func TestARateLimitedRecordIsOnlyAcceptedUnlessItHasAReadback(t *testing.T) {
	r := awkwardRig(t)
	j := r.propose(list(write("T:CREEPS", "5")))
	_, p := j.asks()
	r.says(shown(p), "T:CREEPS needs care", "OROC")
	if e := j.approve().ends(run.Done); e.result.Writes[0].State != "accepted" {
		t.Errorf("it claims %+v", e.result.Writes)
	}
	r.reads("T:OUTPUT", "1")
	r.setLimits(generous + "[\"T:CREEPS\"]\nreadback = \"T:OUTPUT\"\ntimeout = 0.3")
	r.start(list(write("T:CREEPS", "9"))).ends(run.Failed, "its readback T:OUTPUT reads 2")
}

func TestARollbackThatTheReadbackDoesNotFollowIsAFailure(t *testing.T) {
	r := awkwardRig(t)
	e := r.interrupt(r.inAdvance(list(write("T:STICKS", "3"), giveUpOnIOC)), 1, run.Cancel).ends(run.Failed, "plan.rollback_failed", "T:PEAK reads 3").left("T:STICKS=failed")
	r.says(e.Error.Hint, "tandem undo "+e.ID)
	r.undoNow(e.ID).ends(run.Failed, "T:PEAK reads 3")
	r.locked(2)
}

func TestTheDefaultToleranceHoldsAtZero(t *testing.T) {
	r := iocRig(t, awkward, "[\"T:NOISY\"]\nmin = -5\nmax = 5\nreadback = \"T:NOISY:RB\"")
	r.start(list(write("T:NOISY", "0"))).ends(run.Done)
	r.reads("T:NOISY:RB", "0.001")
}

func TestARecordThatNeverProcessedHasNoWayBackAndNoStartForARamp(t *testing.T) {
	r := awkwardRig(t)
	r.start(`[{type: write, channel: T:NEVER, value: 1, relative: true}]`).ends(run.Refused, "no valid number")
	r.setLimits(generous + "[\"T:NEVER\"]\nmax_step = 1")
	r.start(list(write("T:NEVER", "5"))).ends(run.Refused, "no valid value to start from")
	r.setLimits(generous)
	j := r.propose(list(write("T:NEVER", "5"), giveUpOnIOC))
	_, p := j.asks()
	r.says(shown(p), "| NO", "the value that it starts from is INVALID")
	j.approve().ends(run.Failed).left("T:NEVER=skipped")
	r.wrote("T:NEVER=5")
}

func TestCoupledChannelsAreAllJournalledBeforeTheFirstWrite(t *testing.T) {
	r := awkwardRig(t)
	r.setLimits(generous + "[\"T:FOLLOWS\"]\nmax_step = 2")
	e := r.start(list(write("T:LEADS", "7"), write("T:FOLLOWS", "10"), giveUpOnIOC)).ends(run.Failed)
	// Each ramp starts from where the other write has left its channel, and the last read has the last word.
	r.wrote("T:LEADS=7", "T:FOLLOWS=8.5", "T:FOLLOWS=10", "T:FOLLOWS=8", "T:FOLLOWS=6", "T:FOLLOWS=4", "T:FOLLOWS=2", "T:LEADS=0")
	e.left("T:FOLLOWS=failed", "T:LEADS=restored")
	j := r.undo(e.ID)
	j.asks()
	r.ok(j.decide(gate.Edit{Only: []int{1}}))
	j.ends(run.Done)
	r.reads("T:FOLLOWS", "2")
}

func TestAnUnansweredPutGetsNoFurtherWriteUntilAPersonDecides(t *testing.T) {
	r := awkwardRig(t)
	r.setLimits(generous + "[\"T:SLOW\"]\ntimeout = 0.1")
	e := r.start(list(write("T:FREE", "2"), write("T:SLOW", "3"))).ends(run.Failed, "channel.unanswered").left("T:SLOW=unknown", "T:FREE=restored")
	r.wrote("T:FREE=2", "T:SLOW=3", "T:FREE=1")
	_, p := r.submit(e.ID, Request{Continue: true}).asks()
	r.says(shown(p), "write to T:SLOW was never answered")
	r.undoNow(e.ID).ends(run.Failed, "an earlier write to it has not completed")
	r.ioc.Restart()
	r.start(list(write("T:SLOW", "3"))).ends(run.Refused, "plan.locked")
	j := r.undo(e.ID)
	_, p = j.asks()
	r.says(shown(p), "had a write that was never answered")
	j.approve().ends(run.Done)
	r.locked(0)
}

func TestAPutThatIsAnsweredLateIsRolledBack(t *testing.T) {
	r := awkwardRig(t)
	r.setLimits(generous + "[\"T:SLOW\"]\ntimeout = 0.1")
	r.set("T:DELAY.ODLY", 0.3)
	r.after(3, func() { // the first write of the way back
		r.set("T:DELAY.ODLY", 0)
		r.eventually("T:OUTPUT", "3")
		r.machine.Router.Read(r.ctx, []string{"T:SLOW"})
	})
	r.start(`[{type: write, writes: [{channel: T:SLOW, value: 3}, {channel: T:FREE, value: 2}]}]`).ends(run.Failed, "channel.unanswered")
	r.wrote("T:SLOW=3", "T:FREE=2", "T:FREE=1", "T:SLOW=0")
}

func TestAnIOCThatDiesWithAPutPendingLeavesItsChannelUnknown(t *testing.T) {
	r := awkwardRig(t)
	j := r.start(list(write("T:SLOW", "3")))
	r.eventually("T:SLOW", "3")
	r.ioc.Restart()
	j.ends(run.Failed, "channel.unanswered").left("T:SLOW=unknown")
	r.wrote("T:SLOW=3")
}

func TestValuesThatARestartRevertsAreNoticedAfterAPause(t *testing.T) {
	r := awkwardRig(t)
	j := r.interrupt(Request{Plan: r.parse(list(write("T:FREE", "2"), write("T:COUNT", "2")))}, 1, run.Pause).approve()
	j.reaches(run.Paused)
	r.ioc.Restart()
	j.control(run.Carry)
	_, p := j.asks()
	r.says(shown(p), "T:FREE has changed from 2 to 1", "0. return to where the plan was")
	j.approve().ends(run.Done)
	r.wrote("T:FREE=2", "T:FREE=2", "T:COUNT=2")
}

func TestScanRowsAreReadAfreshAndFlaggedWhereTheStampStoodStill(t *testing.T) {
	r := iocRig(t, awkward+`record("*", "T:FREE") { field(FLNK, "T:SILENT") }`, generous)
	e := r.start(`[{type: scan, channel: T:FREE, start: 1, stop: 300, steps: 300, read: [T:SILENT, T:COUNT]}]`).ends(run.Done)
	for i, row := range e.table("scan-1.csv")[1:] {
		if row[1] != fmt.Sprint(2*(i+1)) {
			t.Fatalf("row %d is %v", i+1, row)
		}
	}
	if got := e.column("scan-1-flags.csv", 1); got != strings.TrimSpace(strings.Repeat("T:COUNT ", 300)) {
		t.Errorf("flagged %s", got)
	}
	r.reads("T:FREE", "1")
}

func TestAFastScanRecordsNothingFromBeforeItsMove(t *testing.T) {
	r := iocRig(t, beamline, "[\"B:KNOB\"]\nmin = 0\nmax = 400\nmax_step = 100", ioc.PVA())
	for _, scheme := range []string{"ca://", "pva://"} {
		// Some points are one put, whose readings come with its confirmation, and some are ramps.
		e := r.start(`[{type: scan, channel: "` + scheme + `B:KNOB", values: [1, 2, 3, 300, 301, 302, 4, 5, 6], read: "` + scheme + `B:SIGNAL"}]`).ends(run.Done)
		if got := e.column("scan-1.csv", 1); got != "100 200 300 30000 30100 30200 400 500 600" {
			t.Errorf("over %s it read %s", scheme, got)
		}
	}
}

func TestARollbackTakesNoStepOutsideWhatWasApproved(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile float64
		left      string
		back      []string
	}{
		"far below":      {-3, "failed", nil},
		"far above":      {9, "failed", nil},
		"rounded upward": {2.25, "restored", []string{"T:FREE=1.625", "T:FREE=1"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := awkwardRig(t)
			r.setLimits(generous + "[\"T:FREE\"]\nmax_step = 1\ntimeout = 1")
			r.after(2, func() {}) // a hook waits for the answer, so that a busy host cannot time it out
			r.after(3, func() {})
			r.after(1, func() { r.set("T:FREE", c.meanwhile) })
			r.start(list(write("T:FREE", "2"))).ends(run.Failed).left("T:FREE=" + c.left)
			r.wrote(append([]string{"T:FREE=2"}, c.back...)...)
		})
	}
}

func TestARampDoesNotStartFromFarOutsideWhatWasApproved(t *testing.T) {
	r := awkwardRig(t)
	r.setLimits(generous + "[\"T:FREE\"]\nmax_step = 1")
	r.after(1, func() { r.set("T:FREE", -3) })
	r.start(list(write("T:COUNT", "2"), write("T:FREE", "2"))).ends(run.Failed, "plan.disturbed")
	r.wrote("T:COUNT=2", "T:COUNT=1")
}

func TestAChannelThatWasMovedToTheOtherSideGetsNoOvershootThatWasNotApproved(t *testing.T) {
	r := awkwardRig(t)
	r.setLimits(generous + "[\"T:FREE\"]\napproach = \"below\"\novershoot = 5")
	r.after(1, func() { r.set("T:FREE", 3) })
	r.start(list(write("T:COUNT", "2"), write("T:FREE", "2"))).ends(run.Failed, "plan.disturbed")
	r.wrote("T:COUNT=2", "T:COUNT=1")
}

func TestACoupledChannelIsRampedFromAnywhereInItsApprovedRange(t *testing.T) {
	r := awkwardRig(t)
	r.setLimits(generous + "[\"T:FOLLOWS\"]\nmax_step = 4")
	r.start(list(write("T:LEADS", "8"), `{type: scan, channel: T:FOLLOWS, values: [0, 8]}`)).ends(run.Done)
	r.wrote("T:LEADS=8", "T:FOLLOWS=4", "T:FOLLOWS=0", "T:FOLLOWS=4", "T:FOLLOWS=8", "T:FOLLOWS=5", "T:FOLLOWS=2")
}

func TestAChannelThatIsNeverWrittenBackStillGetsNoStepFromAStaleValue(t *testing.T) {
	r := awkwardRig(t)
	r.setLimits(generous + "[\"T:FREE\"]\nmax_step = 1\nrestore = false")
	r.onRead("T:COUNT", 3, func() { r.set("T:FREE", -9) }) // the first two reads are the checks'
	r.start(list(write("T:FREE", "2"), `{type: read, channels: [T:COUNT]}`, `{type: wait, seconds: 30ms}`, write("T:FREE", "3"))).ends(run.Failed, "plan.disturbed")
	r.wrote("T:FREE=2")
}

// forgetful stands in for a TANGO server, whose set value is a placeholder once it has restarted.
type forgetful struct {
	channel.Driver
	channel.Aliaser
	restarted *atomic.Bool
}

func (f forgetful) Read(ctx context.Context, names []string) []channel.Reading {
	readings := f.Driver.Read(ctx, names)
	for i := 0; i < len(readings) && f.restarted.Load(); i++ {
		readings[i].Set, readings[i].Unset = channel.Number(0), true
	}
	return readings
}

func TestAPlaceholderThatFollowsAPutIsNotTakenForItsResult(t *testing.T) {
	r := awkwardRig(t)
	var restarted atomic.Bool
	open := r.machine.Router.Openers["ca"]
	r.machine.Router.Openers["ca"] = func() (channel.Driver, error) {
		d, err := open()
		return forgetful{d, d.(channel.Aliaser), &restarted}, err
	}
	r.setLimits(generous + "[\"T:FREE\"]\nmax_step = 1\ntimeout = 1")
	r.after(1, func() { restarted.Store(true) })
	r.start(list(write("T:FREE", "2"))).ends(run.Failed).left("T:FREE=unknown")
	r.wrote("T:FREE=2")
}
