package ca

import (
	"context"
	"errors"
	"strings"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/drivertest"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

const caprotoServer = `
import os, sys, threading
from caproto import ChannelType
from caproto.server import PVGroup, pvproperty, run

class Lab(PVGroup):
    number = pvproperty(value=0.5, units="mm", lower_ctrl_limit=-2, upper_ctrl_limit=2)
    shown = pvproperty(value=0.5, lower_ctrl_limit=0, upper_ctrl_limit=1, lower_disp_limit=0, upper_disp_limit=1)
    integer = pvproperty(value=1)
    text = pvproperty(value="first", dtype=ChannelType.STRING)
    enum = pvproperty(value="Off", enum_strings=["Off", "On"], dtype=ChannelType.ENUM)
    array = pvproperty(value=[0.5, 1.5], max_length=8)
    fixed = pvproperty(value=1.5, read_only=True)
    record = pvproperty(value=0.5, record="ao", lower_ctrl_limit=-3, upper_ctrl_limit=3)
    fussy = pvproperty(value=0.5)

    @fussy.putter
    async def fussy(self, instance, value):
        raise ValueError("the pump is off")

async def serving(_):
    print("serving")

threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
run(Lab(prefix="").pvdb, interfaces=["127.0.0.1"], startup_hook=serving)
`

func open(t testing.TB, server *ioc.IOC) channel.Driver {
	driver, err := Open(channel.Setup{Getenv: server.Getenv})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { driver.Close() })
	return driver
}

func TestTheDriverSuitePassesOnCaproto(t *testing.T) {
	t.Parallel()
	server := ioc.StartPython(t, caprotoServer)
	drivertest.Run(t, drivertest.Fixture{
		Open:   func(t *testing.T) channel.Driver { return open(t, server) },
		Number: "number", Units: "mm", Spellings: []string{"number.VAL"}, Missing: "absent",
		Integer: "integer", Text: "text", Enum: "enum", Array: "array", ReadOnly: "fixed",
		Change: func(_ *testing.T, x float64) { server.Put("number", x) },
		Restart: func(_ *testing.T, whileDown func()) {
			server.Stop()
			defer server.Restart()
			whileDown()
		},
	})
}

func TestASubscriptionThatTheServerNeverServesIsMadeAgain(t *testing.T) {
	t.Parallel()
	const dropsTheFirst = `
import caproto
subscribe, asked = caproto.ChannelData.subscribe, []
async def but_the_first(self, *args):
    asked.append(self)
    if len(asked) > 1:
        await subscribe(self, *args)
caproto.ChannelData.subscribe = but_the_first
`
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	for reading := range open(t, ioc.StartPython(t, dropsTheFirst+caprotoServer)).Watch(ctx, []string{"fussy"}) {
		if reading.Err == nil && reading.Value.Number == 0.5 {
			return
		}
	}
	t.Error("the watch stayed silent")
}

func TestAServerWithoutRecordFieldsIsUsedWithACaveat(t *testing.T) {
	t.Parallel()
	driver := open(t, ioc.StartPython(t, caprotoServer))
	infos := driver.Resolve(t.Context(), []string{"number", "shown", "record", `number.{"dbnd":{"abs":1}}`, "fussy"})
	bare, shown, record, filtered := infos[0], infos[1], infos[2], infos[3]
	if !strings.Contains(bare.Caveat, "may be an alias") || bare.Drive == nil || *bare.Drive != (channel.Range{Min: -2, Max: 2}) {
		t.Errorf("with no fields: %+v", bare)
	}
	if shown.Err != nil || shown.Drive != nil {
		t.Errorf("with control limits that copy the display's: %+v", shown)
	}
	if record.Caveat != "" || record.Obstacle != "" || record.Canonical != "record" {
		t.Errorf("with fields: %+v", record)
	}
	if filtered.Canonical != "number" || !strings.Contains(filtered.Obstacle, "filter") {
		t.Errorf("with a filter: %+v", filtered)
	}
	done, err := driver.Put(t.Context(), "fussy", channel.Number(1))
	if err == nil {
		err = <-done
	}
	if !errors.Is(err, channel.PutFailed) || !strings.Contains(err.Error(), "the pump is off") {
		t.Errorf("a write that raises: %v", err)
	}
}
