package tango

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/testenv"
	"tandem/internal/testenv/tangoserver"
)

const frontScript = `
from tango.server import Device, attribute
class Front(Device):
    knob = attribute(name="knob", label="knob", forwarded=True)
Front.run_server()
`

func TestDatabase(t *testing.T) {
	t.Parallel()
	database, second := tangoserver.StartDatabase(t), tangoserver.StartDatabase(t)
	s := tangoserver.Start(t, database, "lab/test/1", "lab/test/2")
	r := newRig(t, s.Getenv)
	const gap = "lab/test/1/double_scalar_w"
	deadHost := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))

	t.Run("TheSameNameElsewhereIsAnotherChannel", func(t *testing.T) {
		r := r.on(t)
		tangoserver.Start(t, second, "lab/test/1", "far/test/1")
		direct := tangoserver.Start(t, nil, "lab/test/1")
		local := strings.Replace(second.Host, "127.0.0.1", "LocalHost", 1)
		for name, want := range map[string]string{
			database.Host + "/" + gap:      gap,
			local + "/" + gap:              second.Host + "/" + gap,
			local + "/far/test/1/State":    second.Host + "/far/test/1/state",
			direct.Name("double_scalar_w"): direct.Address() + "/" + gap,
		} {
			if got := r.info(name).Canonical; got != want {
				t.Errorf("%s is %s, want %s", name, got, want)
			}
		}
		unsure := newRig(t, tangoHost(deadHost))
		unsure.get(direct.Name("State"))
		wantFault(t, unsure.Resolve(r.ctx, []string{direct.Name("State")})[0].Err, channel.Unreachable, "may or may not")
	})
	t.Run("TheNextDatabaseServerIsTried", func(t *testing.T) {
		if got := newRig(t, tangoHost(deadHost+", "+database.Host)).info(database.Host + "/" + gap).Canonical; got != gap {
			t.Error(got)
		}
	})
	t.Run("WhatIsMissingIsNamed", func(t *testing.T) {
		r := r.on(t)
		readings := r.Read(r.ctx, []string{"no/such/device/x", "no_alias", "no_alias/x", "sys/tg_test/1/State"})
		wantFault(t, readings[0].Err, channel.BadName, "not defined in the database")
		wantFault(t, readings[1].Err, channel.BadName, "no alias")
		wantFault(t, readings[2].Err, channel.BadName, "no alias")
		wantFault(t, readings[3].Err, channel.Unreachable, `not running ("TangoTest/test")`)
	})
	t.Run("AnAliasThatMovedIsNotWritten", func(t *testing.T) {
		r := r.on(t)
		s.Python(`tango.Database().put_attribute_alias(args[0], "gap")`, gap)
		r.info("gap")
		s.Python(`[(d.delete_attribute_alias("gap"), d.put_attribute_alias("lab/test/2/ampli", "gap")) for d in [tango.Database()]]`)
		s.Put("lab/test/2/ampli", 9)
		for reading := range r.Watch(t.Context(), []string{"gap"}) {
			if reading.Value.Number == 9 {
				break
			}
		}
		wantFault(t, r.put("gap", channel.Number(1)), channel.PutFailed, "now stands for lab/test/2/ampli")
	})
	t.Run("ARestartedDeviceIsFoundAgain", func(t *testing.T) {
		r := r.on(t)
		r.get(gap)
		s.Python(`tango.DeviceProxy(device.adm_name()).DevRestart("lab/test/1")`)
		if got := r.info(database.Host + "/" + gap).Canonical; got != gap {
			t.Error(got)
		}
		r.set(gap, channel.Number(4))
	})
	t.Run("ALockedDeviceRefuses", func(t *testing.T) {
		r := r.on(t)
		s.Python(`globals().setdefault("holder", device).lock(600)`)
		wantFault(t, r.put(gap, channel.Number(5)), channel.PutFailed, "API_DeviceLocked")
		s.Python(`holder.unlock()`)
	})
	t.Run("AForwardedAttributeIsItsRoot", func(t *testing.T) {
		r := r.on(t)
		s.Python(`tango.Database().put_device_attribute_property("lab/front/1", {"knob": {"__root_att": [args[0]]}})`, gap)
		tangoserver.StartPython(t, database, frontScript, "Front", "lab/front/1")
		if got := r.info("lab/front/1/knob").Canonical; got != gap {
			t.Error(got)
		}
		if r.set("lab/front/1/knob", channel.Number(6)); s.Get(gap) != "6.0" {
			t.Error("the write did not reach the root")
		}
		s.Python(`tango.Database().put_device_alias("lab/test/1", "first")`)
		found, err := r.Aliases(r.ctx, []string{"lab/front/1/knob"}, []string{"first/double_scalar_w", "first/ampli", second.Host + "/" + gap})
		if err != nil || !slices.Equal(found[gap], []string{"first/double_scalar_w"}) {
			t.Error(found, err)
		}
	})
	t.Run("ListGivesRunningDevicesAttributes", func(t *testing.T) {
		r := r.on(t)
		s.Python(`[(setattr(c, "unit", "V"), device.set_attribute_config(c)) for c in [device.get_attribute_config("float_scalar")]]`)
		tangoserver.Start(t, database, "lab/dead/1").Stop()
		all, err := List(r.ctx, channel.Setup{Getenv: s.Getenv}, "tango://")
		want := Attribute{Name: "tango://lab/test/1/float_scalar", Description: "A float attribute", Subsystem: "lab/test", Units: "V"}
		if err != nil || !slices.Contains(all.Attributes, want) || !slices.Contains(all.Silent, "lab/dead/1") {
			t.Errorf("%v; %d attributes; silent: %v", err, len(all.Attributes), all.Silent)
		}
		one, err := List(r.ctx, channel.Setup{Getenv: tangoHost("")}, "tango://"+database.Host+"/lab/t*/2")
		if err != nil || fmt.Sprint(len(one.Attributes)) != s.Python("len(device.get_attribute_list())") {
			t.Fatalf("%v; %d attributes", err, len(one.Attributes))
		}
		r.get(strings.TrimPrefix(one.Attributes[0].Name, "tango://"))
		_, err = List(r.ctx, channel.Setup{Getenv: s.Getenv}, "tango://lab/dead/*")
		wantFault(t, err, channel.Unreachable, "lab/dead/1")
		_, err = List(r.ctx, channel.Setup{Getenv: s.Getenv}, "tango://"+deadHost)
		wantFault(t, err, channel.Unreachable, "database")
	})
	t.Run("AConnectedDeviceOutlivesTheDatabase", func(t *testing.T) {
		r := r.on(t)
		database.Stop()
		r.set(gap, channel.Number(7))
	})
}
