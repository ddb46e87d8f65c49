package plan

import (
	"fmt"
	"testing"

	"tandem/internal/run"
	"tandem/internal/testenv/ioc"
)

const stateful = `
record(bo, "SHUTTER") { field(ZNAM, "Open") field(ONAM, "Close") field(VAL, "0") field(PINI, "YES") field(FLNK, "INVERT") }
record(calcout, "INVERT") { field(INPA, "SHUTTER") field(CALC, "!A") field(OUT, "STATUS PP") field(FLNK, "BEAM") }
record(bi, "STATUS") { field(ZNAM, "CLOSED") field(ONAM, "Opened") }
record(bi, "BEAM") { field(ZNAM, "Through") field(ONAM, "Blocked") field(INP, "SHUTTER") }
record(mbbo, "GAIN") { field(ZRST, "1") field(ONST, "10") field(TWST, "100") field(VAL, "2") field(PINI, "YES") field(FLNK, "FACTOR") }
record(calc, "FACTOR") { field(INPA, "GAIN") field(CALC, "10**A") field(FLNK, "INDEX") }
record(calc, "INDEX") { field(INPA, "GAIN") field(CALC, "A") }
record(ao, "LEVEL") { field(VAL, "0") field(PINI, "YES") }
record(longout, "KICK") { field(VAL, "0") field(PINI, "YES") field(FLNK, "CLEAR") }
record(calcout, "CLEAR") { field(CALC, "0") field(OUT, "KICK") }
record(bo, "PULSE") { field(ZNAM, "Idle") field(ONAM, "Fire") field(HIGH, "0.2") field(VAL, "0") field(PINI, "YES") }
`

const shutter = "[\"SHUTTER\"]\nallowed = [\"Open\", \"Close\"]\n"

func TestAReadbackMayNameAStateInOtherWords(t *testing.T) {
	r := iocRig(t, stateful, "", ioc.PVA())
	for _, scheme := range []string{"", "pva://"} {
		for _, table := range []string{`STATUS"`, `BEAM"` + "\nexpect = { Open = \"Through\", Close = \"Blocked\" }"} {
			r.setLimits(shutter + `readback = "` + scheme + table)
			e := r.start(list(write(scheme+"SHUTTER", "Close"))).ends(run.Done)
			r.says(fmt.Sprint(e.result.Writes), "confirmed")
			r.reads("SHUTTER", "Close")
			r.undoNow(e.ID).ends(run.Done)
			r.reads("SHUTTER", "Open")
		}
	}
	r.forgetPuts()
	r.setLimits(shutter + `readback = "BEAM"`)
	r.start(list(write("SHUTTER", "Close"))).ends(run.Refused, "could not be confirmed", `expect = { "Close" = ... }`)
	r.setLimits(shutter + "readback = \"BEAM\"\nexpect = { Close = \"Bloked\" }")
	r.start(list(write("SHUTTER", "Close"))).ends(run.Refused, `did you mean "Blocked"`)
	r.wrote()
	r.setLimits(shutter + "timeout = 0.3\nreadback = \"STATUS\"\nexpect = { Close = \"Opened\" }")
	r.start(list(write("SHUTTER", "Close"))).ends(run.Failed, "reads CLOSED, and not Opened").left("SHUTTER=restored")
}

func TestANumberIsNeverTakenForTheIndexOfANumberedLabel(t *testing.T) {
	r := iocRig(t, stateful, "", ioc.PVA())
	for _, name := range []string{"GAIN", "pva://GAIN"} {
		for _, readback := range []string{"", `readback = "FACTOR"`, `readback = "INDEX"`} {
			r.setLimits("[\"GAIN\"]\nallowed = [1, 10, 100]\n" + readback)
			for value, state := range map[string]string{`"1"`: "1", `"10"`: "10", "10": "10"} {
				e := r.start(list(write(name, value))).ends(run.Done)
				r.reads("GAIN", state)
				r.undoNow(e.ID).ends(run.Done)
				r.reads("GAIN", "100")
			}
		}
		for _, value := range []string{"0", "1", "2"} {
			r.start(list(write(name, value))).ends(run.Refused, `give the label in quotes: "1", "10", "100"`)
		}
	}
	for table, refused := range map[string]string{
		"allowed = [1, 100]": "10", "min = 1\nmax = 10": "100", "min = 0\nmax = 1": "10", "allowed = [0, 2]": "10",
	} {
		r.setLimits("[\"GAIN\"]\n" + table)
		r.start(list(write("GAIN", `"`+refused+`"`))).ends(run.Refused, "limits.exceeded")
		r.start(list(write("GAIN", `"1"`))).ends(run.Done)
	}
	r.set("GAIN", "10")
	r.setLimits("[\"LEVEL\"]\nmin = 0\nmax = 1\nrequires = [{channel = \"GAIN\", equals = 1}]")
	r.start(list(write("LEVEL", "1"))).ends(run.Refused, "but it is 10")
}

func TestACommandThatResetsItselfGetsAHintThatWorks(t *testing.T) {
	const commands = "[\"*\"]\nmin = 0\nmax = 1\n"
	r := iocRig(t, stateful, commands+"timeout = 0.3")
	plans := []string{
		list(write("KICK", "1")),
		list(write("PULSE", "Fire"), `{type: wait, until: {channel: PULSE, equals: Idle}, timeout: 60}`),
	}
	for _, plan := range plans {
		r.start(plan).ends(run.Failed, "resets itself, give it restore = false")
	}
	r.setLimits(commands + "restore = false")
	for _, plan := range plans {
		r.start(plan).ends(run.Done)
	}
}
