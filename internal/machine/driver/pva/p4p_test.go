package pva

import (
	"errors"
	"strings"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/drivertest"
	"tandem/internal/testenv/ioc"
)

const p4pServer = `
import sys
import numpy
from p4p import Type, Value
from p4p.nt import NTEnum, NTNDArray, NTScalar, NTTable
from p4p.server import Server
from p4p.server.thread import SharedPV

class Accept:
    def put(self, pv, op):
        pv.post(op.value().raw)
        op.done()

def writable(nt, initial):
    return SharedPV(handler=Accept(), nt=nt, initial=initial)

table = NTTable([("name", "s"), ("x", "d")])
pvs = {
    "number": writable(NTScalar("d", display=True, control=True),
        {"value": 0.5, "display.units": "mm", "control.limitLow": -2, "control.limitHigh": 2}),
    "integer": writable(NTScalar("h"), 1),
    "text": writable(NTScalar("s"), "first"),
    "enum": writable(NTEnum(), {"index": 0, "choices": ["Off", "On"]}),
    "array": writable(NTScalar("af"), [0.5]),
    "flag": writable(NTScalar("?"), False),
    "fixed": SharedPV(nt=NTScalar("d"), initial=1.5),
    "table": SharedPV(initial=table.wrap([{"name": "a", "x": 1.5}, {"name": "b", "x": -2}])),
    "image": SharedPV(nt=NTNDArray(), initial=numpy.array([[1, 2], [3, 4]], dtype="u2")),
    "odd": SharedPV(initial=Value(Type([("x", "d")]), {"x": 1})),
    "late": SharedPV(handler=type("Post", (), {"put": lambda _, pv, op: (pv.post(op.value()), op.done())})(),
        initial=Value(Type([(f"pad{i}", "i") for i in range(62)] + [("value", "d")]), {"pad3": 7, "value": 1})),
}

class Withdraw:
    def put(self, pv, op):
        op.done()
        pvs["text"].close()
        pvs["text"].open("second")

pvs["withdraw"] = SharedPV(handler=Withdraw(), nt=NTScalar("d"), initial=0)
with Server(providers=[pvs]):
    print("serving")
    sys.stdin.read()
`

func open(t *testing.T, server *ioc.IOC) channel.Driver {
	driver, err := Open(channel.Setup{Getenv: server.Getenv})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { driver.Close() })
	return driver
}

func put(t *testing.T, driver channel.Driver, name string, value channel.Value) error {
	driver.Read(t.Context(), []string{name})
	done, err := driver.Put(t.Context(), name, value)
	if err != nil {
		return err
	}
	return <-done
}

func TestTheDriverSuitePassesOnP4P(t *testing.T) {
	t.Parallel()
	server := ioc.StartPython(t, p4pServer)
	drivertest.Run(t, drivertest.Fixture{
		Open:   func(t *testing.T) channel.Driver { return open(t, server) },
		Number: "number", Units: "mm", Missing: "absent", Integer: "integer", Text: "text", Enum: "enum", Array: "array",
		Change: func(_ *testing.T, x float64) { server.Client("pvput", "-w", "30", "number", channel.FormatNumber(x)) },
		Restart: func(_ *testing.T, whileDown func()) {
			server.Stop()
			defer server.Restart()
			whileDown()
		},
		Suspend: func(_ *testing.T, whileFrozen func()) {
			server.Suspend()
			defer server.Resume()
			whileFrozen()
		},
	})
}

func TestTypesThatNoRecordHas(t *testing.T) {
	t.Parallel()
	server := ioc.StartPython(t, p4pServer)
	driver := open(t, server)
	for name, value := range map[string]channel.Value{"flag": channel.Text("true"), "late": channel.Number(2.5)} {
		if err := put(t, driver, name, value); err != nil {
			t.Fatal(err)
		}
		if got := server.Client("pvget", "-w", "30", name); !strings.Contains(got, value.String()) {
			t.Errorf("pvget: %s", got)
		}
	}
	for name, want := range map[string]string{"flag": "true", "late": "2.5", "table": `[name: ["a", "b"], x: [1.5, -2]]`, "image": "[1, 2, 3, 4]"} {
		if got := driver.Read(t.Context(), []string{name})[0]; got.Value.String() != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
	infos := driver.Resolve(t.Context(), []string{"table", "image", "odd", "number"})
	if infos[0].Kind != channel.KindTable || infos[0].Obstacle == "" || infos[1].Obstacle == "" || !errors.Is(infos[2].Err, channel.ReadFailed) {
		t.Errorf("%+v", infos[:3])
	}
	if got := infos[3]; got.Drive == nil || *got.Drive != (channel.Range{Min: -2, Max: 2}) || !strings.Contains(got.Caveat, "no record fields") {
		t.Errorf("%+v", got)
	}
	if err := put(t, driver, "fixed", channel.Number(2)); !errors.Is(err, channel.PutFailed) {
		t.Errorf("a write that the server refuses: %v", err)
	}
}

func TestAWithdrawnChannelIsWatchedAgain(t *testing.T) {
	t.Parallel()
	driver := open(t, ioc.StartPython(t, p4pServer))
	readings := driver.Watch(t.Context(), []string{"text"})
	for (<-readings).Value.Text != "first" {
		t.Log("not yet connected")
	}
	if err := put(t, driver, "withdraw", channel.Number(1)); err != nil {
		t.Fatal(err)
	}
	for reading := <-readings; reading.Value.Text != "second"; reading = <-readings {
		if reading.Err == nil {
			t.Errorf("%+v", reading)
		}
	}
}

func TestANameServerFindsChannelsWithNoUDP(t *testing.T) {
	t.Parallel()
	server := ioc.StartPython(t, p4pServer)
	env := map[string]string{"EPICS_PVA_AUTO_ADDR_LIST": "NO", "EPICS_PVA_NAME_SERVERS": "127.0.0.1:" + server.Getenv("EPICS_PVA_SERVER_PORT")}
	driver, err := Open(channel.Setup{Getenv: func(name string) string { return env[name] }})
	if err != nil {
		t.Fatal(err)
	}
	defer driver.Close()
	if got := driver.Read(t.Context(), []string{"number"})[0]; got.Value.Number != 0.5 {
		t.Errorf("%+v", got)
	}
}
