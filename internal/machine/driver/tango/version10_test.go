package tango

import (
	_ "embed"
	"strings"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/drivertest"
	"tandem/internal/testenv/tangoserver"
)

//go:embed testdata/every_type.py
var everyTypeScript string

func TestAVersion10Server(t *testing.T) {
	t.Parallel()
	s := tangoserver.StartPython(t, tangoserver.StartDatabase(t), everyTypeScript, "EveryType", "lab/types/1")
	r := newRig(t, s.Getenv)
	if got := s.Python(`f'{device.get_idl_version()} {device.info().version_info["cppTango"]}'`); !strings.HasPrefix(got, "6 10.") {
		t.Fatalf("the server's interface and library are %s", got)
	}
	t.Run("PyTangoSeesWhatWasWritten", func(t *testing.T) { writeEveryType(r.on(t), s) })
	t.Run("AnotherClientsLockRefusesAWriteAndNoRead", func(t *testing.T) {
		r, name := r.on(t), s.Name("double_scalar")
		r.set(name, channel.Number(1))
		s.Python(`[setattr(tango, "locker", device), device.lock(600)]`) // a lock ends with its proxy
		wantFault(t, r.put(name, channel.Number(2)), channel.PutFailed, "API_DeviceLocked")
		if got := r.get(name).Value.Number; got != 1 {
			t.Errorf("it reads %v", got)
		}
		s.Python(`tango.locker.unlock()`)
		r.set(name, channel.Number(2))
	})
	t.Run("DriverSuite", func(t *testing.T) { drivertest.Run(t, fixture(s)) })
}
