//go:build unix

package main

import (
	"syscall"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/testenv/ioc"
)

// The stage takes 100 s for a unit, and HALTS counts the writes that stop it.
const stageDB = `
record(ao, "STAGE") { field(VAL, "0") field(PINI, "YES") }
record(calc, "STAGE:AT") { field(SCAN, ".1 second") field(INPA, "STAGE") field(CALC, "MIN(A,VAL+0.001)") field(PINI, "YES") }
record(bo, "STAGE:STOP") { field(FLNK, "HALTS") }
record(calc, "HALTS") { field(CALC, "VAL+1") field(FLNK, "HOLD") }
record(calcout, "HOLD") { field(INPA, "STAGE:AT") field(CALC, "A") field(OUT, "STAGE PP") }
`

func movingStage(t *testing.T) (*workspace, *ioc.IOC, *process) {
	t.Parallel()
	machine := ioc.Start(t, stageDB)
	w := newWorkspace(t, map[string]string{
		"tandem.toml":        "[control]\nsystem = \"epics\"\ntimeout = 20\n",
		"safety_limits.toml": "[STAGE]\nmin = 0\nmax = 9\nreadback = 'STAGE:AT'\nhalt = { channel = 'STAGE:STOP', value = 1 }\n",
		"move.yaml":          "actions: [{type: write, channel: STAGE, value: 9}]",
	}, machine.Env()...)
	p := w.start("plans", "run", "move.yaml", "--approve").expect("which writes STAGE:STOP = 1")
	until(t, "the stage to move", func() bool { return machine.Get("STAGE:AT") != "0" })
	return w, machine, p
}

func TestAStopFromAnotherProcessHaltsADeviceAndSaysWhere(t *testing.T) {
	w, machine, p := movingStage(t)
	said := w.run(0, "stop")
	equal(t, "the halts", machine.Get("HALTS"), "1")
	contains(t, said, "STAGE was halted at 0.")
	p.exits(5)
	contains(t, w.run(0, "audit", "list"), "halting STAGE with STAGE:STOP = 1")
}

func TestAStopHaltsWhatAKilledPlanLeftMovingOnce(t *testing.T) {
	w, machine, p := movingStage(t)
	if err := p.cmd.Process.Signal(syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	<-p.done
	equal(t, "the devices that the stop names", len(ask[gate.StopReport](w, 0, "stop").Motions), 1)
	w.run(0, "stop")
	equal(t, "the halts", machine.Get("HALTS"), "1")
}
