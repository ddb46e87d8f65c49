package plan

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/tango"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv/tangoserver"
)

//go:embed testdata/tango_motor.py
var tangoMotor string

const (
	tangoLimits = "[\"*/*\"]\nmin = -20\nmax = 20\n[\"t/m/1/Names\"]\nallowed = [\"a\"]\n[\"t/m/1/Position\"]\n"
	tangoHalt   = `halt = { channel = "t/m/1/Stop()" }`
)

func tangoRig(t *testing.T, server *tangoserver.Server, limitsText string) *rig {
	open := func() (channel.Driver, error) { return tango.Open(channel.Setup{Getenv: server.Getenv}) }
	return newRig(t, storetest.SQLite(t), "tango", limitsText, map[string]channel.Opener{"tango": open})
}

func tangoMotorRig(t *testing.T, limitsText string) (r *rig, name func(string) string) {
	t.Parallel()
	server := tangoserver.StartPython(t, nil, tangoMotor, "Motor", "t/m/1")
	return tangoRig(t, server, limitsText), server.Name
}

func TestATangoMotorIsWaitedForAndConfirmedByItsReadValue(t *testing.T) {
	r, name := tangoMotorRig(t, tangoLimits)
	position := name("Position")
	e := r.start(fmt.Sprintf(`[{type: scan, channel: %[1]q, values: [1, 2, 3], read: [%[1]q]}]`, position)).ends(run.Done)
	r.says(e.column("scan-1.csv", 1), "1 2 3")
	r.start(list(write(position, "9"))).ends(run.Failed, "its device is in ALARM, at 8").left(position + "=restored")

	r.setLimits(strings.Replace(tangoLimits, "max = 20", "max = 20\ntimeout = 1", 1))
	r.start(list(write(name("Current"), "5"))).ends(run.Failed, "reads 3").left(name("Current") + "=restored")
	r.set(name("Slip"), 0.5)
	r.set(position, 1) // the read value now differs from the set value before the plan, too
	r.eventually(name("State"), "ON")
	r.start(list(write(position, "2"))).ends(run.Failed, "reads 1.5")

	r.set(name("Trip()"), nil)
	r.forgetPuts()
	r.start(list(write(name("Speed"), "5"))).ends(run.Failed, "its device is in FAULT")
	r.wrote()
}

func TestATangoMotorIsHaltedByItsCommand(t *testing.T) {
	r, name := tangoMotorRig(t, tangoLimits+tangoHalt)
	position := name("Position")
	r.set(name("Speed"), 0.2)
	j := r.start(list(write(position, "7")))
	r.until(position, above(0.05))
	j.control(run.Cancel)
	j.ends(run.Cancelled).left(position + "=restored")
	r.reads(position, "0")

	j = r.start(list(write(position, "7")))
	r.until(position, above(0.05))
	r.stop(r.gate)
	r.reads(name("State"), "ON")
	if e := j.ends(run.Stopped); e.Rollback[0].Now != r.read(position).Number {
		t.Fatalf("the report has %+v, and the motor is at %s", e.Rollback, r.read(position))
	}
	r.release()
	r.set(name("Speed"), 20)
	r.undoNow(j.id).ends(run.Done)
	r.reads(position, "0")
}

func TestATangoMotorWithNoHaltEndsItsMoveBeforeItGoesBack(t *testing.T) {
	r, name := tangoMotorRig(t, tangoLimits)
	position := name("Position")
	r.set(name("Speed"), 5)
	twoMoves := r.inAdvance(list(write(position, "5"), write(position, "6")))
	r.interrupt(twoMoves, 1, run.Cancel).ends(run.Cancelled).left(position + "=restored")

	r.set(name("Speed"), 0.2)
	j := r.start(list(write(position, "7")))
	r.until(position, above(0.05))
	r.says(r.stop(r.gate), "has no halt in the limits, and may go on to 7")
	j.ends(run.Stopped)
}

func TestATangoAttributeWhoseReadValueIsItsOwnIsWrittenWithAWarning(t *testing.T) {
	t.Parallel()
	server := tangoserver.Start(t, nil)
	r := tangoRig(t, server, tangoLimits)
	e := r.start(list(write(server.Name("double_scalar"), "5"))).ends(run.Done)
	r.says(fmt.Sprint(e.result.Warnings, e.result.Writes), "only its set value was checked", "accepted")
}

func TestAnEmptyArrayIsAValueOnTango(t *testing.T) {
	r, name := tangoMotorRig(t, tangoLimits)
	for attribute, full := range map[string]string{"Items": "[2]", "Names": `["a"]`} {
		r.start(list(write(name(attribute), full), write(name(attribute), "[]"))).ends(run.Done)
		r.reads(name(attribute), "[]")
		r.undoNow(r.start(list(write(name(attribute), full))).ends(run.Done).ID).ends(run.Done)
		r.reads(name(attribute), "[]")
	}
}
