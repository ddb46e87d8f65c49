package plan

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv/ioc"
)

//go:embed testdata/motor.py
var motorServer string

const motorLimits = "[\"[MN]\"]\nmin = -50\nmax = 50\n"

func (s spy) Interrupt(ctx context.Context, name string, value channel.Value) error {
	s.rig.mu.Lock()
	s.rig.puts = append(s.rig.puts, sent{name, value, time.Now()})
	s.rig.mu.Unlock()
	return channel.Interrupt(ctx, s.Driver, name, value)
}

func motorRig(t *testing.T) *rig {
	t.Parallel()
	return newRig(t, storetest.SQLite(t), "epics", motorLimits, epicsOpeners(ioc.StartPython(t, motorServer).Getenv))
}

// until waits for a channel's number to meet a condition.
func (r *rig) until(name string, holds func(float64) bool) {
	r.Helper()
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	for reading := range r.others.Watch(ctx, []string{name}) {
		if reading.Err == nil && holds(reading.Value.Number) {
			return
		}
	}
	r.Fatalf("%s never got there", name)
}

func above(least float64) func(float64) bool { return func(x float64) bool { return x > least } }

// stop presses the emergency stop, and returns its words about motions.
func (r *rig) stop(g *gate.Gate) string {
	r.Helper()
	report, err := g.Stop(r.ctx, bob, "smoke")
	r.ok(errors.Join(err, report.Err()))
	return fmt.Sprint(report.Motions)
}

func (r *rig) release() {
	r.Helper()
	_, err := r.gate.Release(r.ctx, bob, "")
	r.ok(err)
}

func (r *rig) forgetPuts() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.puts = nil
}

func TestAStopHaltsAMotorRecordBeforeItReturns(t *testing.T) {
	r := motorRig(t)
	for i, name := range []string{"M", "M.VAL", "pva://M", "pva://M.VAL"} {
		r.set("M.VELO", 0.1)
		r.forgetPuts()
		j := r.propose(list(write("N", "1"), write(name, "7")))
		_, p := j.asks()
		r.says(shown(p), "is halted by a stop, a cancel or a guard, which writes "+strings.TrimSuffix(name, ".VAL")+".STOP = 1", "takes at least 1m10s")
		j.approve()
		r.until("M.RBV", above(0.01))
		said := r.stop([]*gate.Gate{r.gate, r.elsewhere()}[i%2])
		r.reads("M.DMOV", "1")
		position := r.read("M.RBV")
		r.says(said, name+" was halted at "+position.String())
		r.wrote("N=1", strings.TrimPrefix(name, "pva://")+"=7", "M.STOP=1")
		e := j.ends(run.Stopped).left(name+"=skipped", "N=skipped")
		if e.Rollback[0].Now != position.Number {
			t.Fatalf("the report has %v, and the motor is at %s", e.Rollback[0].Now, position)
		}
		r.says(r.audited(j.id), "tandem:plan.halt")
		r.release()
		r.set("M.VELO", 20)
		r.undoNow(j.id).ends(run.Done)
		r.reads("M.RBV", "0")
		r.locked(0)
	}
}

func TestACancelHaltsMotorsAndThenTakesThemBack(t *testing.T) {
	r := motorRig(t)
	r.set("M.VELO", 0.1)
	r.set("N.VELO", 0.1)
	j := r.start(`[{type: write, writes: [{channel: M, value: 7}, {channel: "pva://N", value: 7}]}]`)
	r.until("N.RBV", above(0.01))
	j.control(run.Cancel)
	j.ends(run.Cancelled).left("pva://N=restored", "M=restored")
	puts := cells(r.sent(), sent.String)
	slices.Sort(puts[2:4])
	r.says(strings.Join(puts, " "), "M=7 N=7 M.STOP=1 N.STOP=1 N=0 M=0")
	r.says(r.audited(j.id), "tandem:plan.halt tandem:plan.halt tandem:plan.rollback")
	r.reads("M.RBV", "0")
	r.locked(0)
}

func TestAStopDuringARollbackHaltsTheWayBack(t *testing.T) {
	r := motorRig(t)
	j := r.start(list(write("M", "7"), `{type: wait, seconds: 3600}`))
	j.at(2)
	r.set("M.VELO", 0.1)
	j.control(run.Cancel)
	r.until("M.RBV", func(x float64) bool { return x < 6.99 })
	r.says(r.stop(r.gate), "M was halted at 6.")
	r.wrote("M=7", "M=0", "M.STOP=1")
	j.ends(run.Stopped, "while rolling back").left("M=skipped")
	r.locked(1)
}

func TestAStopSaysSoWhenAHaltDoesNotWork(t *testing.T) {
	r := motorRig(t)
	r.set("M.VELO", 0.1)
	r.set("M.DEAF", 1)
	j := r.start(list(write("M", "7")))
	r.until("M.RBV", above(0.01))
	report, err := r.gate.Stop(r.ctx, bob, "")
	r.ok(err)
	r.says(fmt.Sprint(report.Err()), "M was told to halt, but was still moving at 0.")
	e := j.ends(run.Stopped).left("M=unknown")
	if now := e.Rollback[0].Now.(float64); now > 6 {
		t.Fatalf("the report gives the target, %v, for the position", now)
	}
}

func TestWhatAMotorRecordWouldNotDoIsRefusedBeforehand(t *testing.T) {
	r := motorRig(t)
	for _, name := range []string{"M", "pva://M.VAL"} {
		r.start(list(write(name, "11"))).ends(run.Refused, "-10 to 10", "soft limits")
		for field, states := range map[string][3]string{"M.SET": {"Set", "Use", "Set mode"}, "M.SPMG": {"Pause", "Go", "SPMG is Pause"}} {
			r.set(field, states[0])
			r.start(list(write(name, "1"))).ends(run.Refused, states[2])
			r.set(field, states[1])
		}
	}
	r.setLimits(motorLimits + "timeout = 0.1")
	r.start(list(write("M", "5"))).ends(run.Refused, "needs 0.25 s")
	r.wrote()
}

func TestAMotorThatIsPutInSetModeMidwayIsNotWritten(t *testing.T) {
	r := motorRig(t)
	j := r.start(list(write("M", "1"), `{type: wait, until: {channel: N.SET, equals: Set}, timeout: 60}`, write("M", "2")))
	j.at(2)
	r.set("M.SET", "Set")
	r.set("N.SET", "Set")
	j.ends(run.Failed, "plan.device_not_ready", "Set mode").left("M=failed")
	r.wrote("M=1")
}

func TestAMotorOnALimitSwitchFailsAndGoesBack(t *testing.T) {
	r := motorRig(t)
	r.start(list(write("M", "9"))).ends(run.Failed, "on its high limit switch, at 8").left("M=restored")
	r.set("M", 9)
	r.start(list(write("M", "8.5"))).ends(run.Refused, "on its high limit switch")
	if e := r.start(list(write("M", "7"))).ends(run.Done); e.result.Writes[0].State != "confirmed" {
		t.Fatalf("got %+v", e.result.Writes)
	}
}

func TestAMotorThatSomeoneElseStoppedIsNotDrivenBack(t *testing.T) {
	r := motorRig(t)
	r.set("M.VELO", 0.1)
	j := r.start(list(write("M", "7")))
	r.until("M.RBV", above(0.01))
	r.set("M.STOP", 1)
	j.ends(run.Failed, "it was stopped").left("M=skipped")
	r.wrote("M=7")
}

// Both writes stay open for an hour, and the IOC would queue any other write with completion behind them.
const busyDevices = `
record(ao, "STAGE") { field(VAL, "0") field(UDF, "0") field(UDFS, "NO_ALARM") }
record(bo, "STAGE:STOP") { field(ZNAM, "Go") field(ONAM, "Stop") }
record(bo, "ACQUIRE") { field(ZNAM, "Done") field(ONAM, "Acquire") field(UDF, "0") field(UDFS, "NO_ALARM") field(FLNK, "EXPOSURE") }
record(calcout, "EXPOSURE") { field(INPA, "ACQUIRE") field(CALC, "A") field(ODLY, "3600") }
`

const busyLimits = `
["STAGE"]
min = 0
max = 9
halt = { channel = "STAGE:STOP", value = "Stop" }
["ACQUIRE"]
allowed = ["Acquire"]
halt = { channel = "%sACQUIRE", value = "Done" }
`

func TestAHaltInTheLimitsPassesAWriteThatIsStillOpen(t *testing.T) {
	for _, scheme := range []string{"ca://", "pva://"} {
		t.Run(scheme[:2], func(t *testing.T) {
			r := iocRig(t, busyDevices, fmt.Sprintf(busyLimits, scheme), ioc.PVA())
			j := r.start(`[{type: scan, channel: STAGE, values: [1, 2], trigger: {channel: "` + scheme + `ACQUIRE", value: Acquire}}]`)
			r.eventually("EXPOSURE.DLYA", "1")
			_, err := r.gate.Stop(r.ctx, bob, "")
			r.ok(err)
			r.reads("ACQUIRE", "Done")
			r.reads("STAGE:STOP", "Stop") // with no readback, nothing has shown that the stage is at rest
			j.ends(run.Stopped)
			if puts := r.sent(); len(puts) != 4 {
				t.Fatalf("wrote %v", puts)
			}
		})
	}
}

func TestAWayBackIsNotHaltedExceptByAStop(t *testing.T) {
	r := iocRig(t, busyDevices, fmt.Sprintf(busyLimits, ""))
	j := r.start(list(write("STAGE", "5"), `{type: wait, seconds: 3600}`))
	j.at(2)
	j.control(run.Cancel)
	j.ends(run.Cancelled).left("STAGE=restored")
	r.wrote("STAGE=5", "STAGE:STOP=Stop", "STAGE=0")

	r.setLimits(strings.Replace(fmt.Sprintf(busyLimits, ""), `"Stop"`, `"Halt"`, 1))
	r.start(list(write("STAGE", "5"))).ends(run.Refused, "its halt", "not one of its states")
}

func TestAGuardHaltsAMotorOnItsWayAndTheMoveIsThenFinished(t *testing.T) {
	r := motorRig(t)
	r.set("M.VELO", 0.1)
	j := r.start(`{guards: [{channel: N.RBV, below: 0.5}], actions: ` + list(write("M", "7")) + `}`)
	r.until("M.RBV", above(0.01))
	r.set("N", 1)
	j.reaches(run.Paused)
	r.reads("M.DMOV", "1")
	r.wrote("M=7", "M.STOP=1")
	r.says(r.audited(j.id), "tandem:plan.halt tandem:plan.paused")
	r.set("M.VELO", 20)
	r.set("N", 0)
	j.ends(run.Done)
	r.wrote("M=7", "M.STOP=1", "M=7")
	r.reads("M.RBV", "7")
}

func TestAMotorWhoseOwnTravelTripsAGuardTwiceGoesBack(t *testing.T) {
	r := motorRig(t)
	r.set("M.VELO", 0.5)
	j := r.start(`{guards: [{channel: M.RBV, below: 0.2, park: true}], actions: ` + list(write("M", "7")) + `}`)
	j.ends(run.Failed, "plan.point_trips_guard", "M = 7").left("M=restored")
	r.reads("M.RBV", "0")
	if halts := strings.Count(r.audited(j.id), "plan.halt"); halts != 2 {
		t.Errorf("it audited %d halts, and wrote %v", halts, r.sent())
	}
}

// The stage keeps its setpoint through a halt, and its position is the test's to set.
const haltedStage = busyDevices + `
record(ao, "POSITION") { field(VAL, "0") field(PINI, "YES") }
record(ao, "BEAM") { field(VAL, "100") field(PINI, "YES") }
`

func TestADeviceThatKeepsItsSetpointThroughAGuardsHaltIsSentOnAgain(t *testing.T) {
	r := iocRig(t, haltedStage, strings.Replace(fmt.Sprintf(busyLimits, ""), "max = 9", "max = 9\nreadback = \"POSITION\"", 1))
	r.after(1, func() {
		r.set("POSITION", 2)
		r.set("BEAM", 0)
	})
	r.after(3, func() { r.set("POSITION", 5) })
	j := r.start(`{guards: [{channel: BEAM, above: 10}], actions: ` + list(write("STAGE", "5")) + `}`)
	j.reaches(run.Paused)
	r.set("BEAM", 100)
	j.ends(run.Done)
	r.wrote("STAGE=5", "STAGE:STOP=Stop", "STAGE=5")
}
