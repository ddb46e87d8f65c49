package tango

import (
	"context"
	_ "embed"
	"errors"
	"strings"
	"testing"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/drivertest"
	"tandem/internal/testenv/tangoserver"
)

//go:embed testdata/supply.py
var supplyScript string

// A rig is a driver and the test that it fails.
type rig struct {
	testing.TB
	*driver
	ctx context.Context
}

func newRig(t testing.TB, getenv func(string) string) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	r := &rig{TB: t, driver: newDriver(getenv), ctx: ctx}
	t.Cleanup(func() { cancel(); _ = r.Close() })
	return r
}

func (r *rig) on(t testing.TB) *rig { return &rig{TB: t, driver: r.driver, ctx: r.ctx} }

func tangoHost(value string) func(string) string { return func(string) string { return value } }

func (r *rig) get(name string) channel.Reading {
	r.Helper()
	reading := r.Read(r.ctx, []string{name})[0]
	if reading.Err != nil {
		r.Fatal(reading.Err)
	}
	return reading
}

func (r *rig) info(name string) channel.Info {
	r.Helper()
	info := r.Resolve(r.ctx, []string{name})[0]
	if info.Err != nil {
		r.Fatal(info.Err)
	}
	return info
}

func (r *rig) put(name string, value channel.Value) error {
	done, err := r.Put(r.ctx, name, value)
	if err != nil {
		return err
	}
	return <-done
}

func (r *rig) set(name string, value channel.Value) {
	r.Helper()
	r.info(name)
	if err := r.put(name, value); err != nil {
		r.Fatal(err)
	}
}

func wantFault(t testing.TB, err error, code *fault.Code, words string) {
	t.Helper()
	if f, _ := errors.AsType[*fault.Error](err); f == nil || !errors.Is(f, code) || !strings.Contains(f.Message, words) {
		t.Errorf("got %#v, want %s with %q", err, code, words)
	}
}

func fixture(s *tangoserver.Server) drivertest.Fixture {
	return drivertest.Fixture{
		Open: func(t *testing.T) channel.Driver {
			d, err := Open(channel.Setup{Getenv: s.Getenv})
			if err != nil {
				t.Fatal(err)
			}
			return d
		},
		Number: s.Name("double_scalar_w"), Missing: s.Name("no_such_attribute"),
		Integer: s.Name("long_scalar"), Text: s.Name("string_scalar"), Enum: s.Name("boolean_scalar"),
		Array: s.Name("double_spectrum"), ReadOnly: s.Name("short_scalar_ro"),
		Change:  func(_ *testing.T, x float64) { s.Put("double_scalar_w", x) },
		Restart: func(_ *testing.T, whileDown func()) { s.Stop(); whileDown(); s.Restart() },
		Suspend: func(_ *testing.T, whileFrozen func()) { s.Suspend(); defer s.Resume(); whileFrozen() },
	}
}

func TestDriverSuiteWithoutADatabase(t *testing.T) {
	t.Parallel()
	f := fixture(tangoserver.Start(t, nil))
	f.Spellings = []string{strings.ToUpper(f.Number), strings.Replace(f.Number, "127.0.0.1", "localhost", 1)}
	drivertest.Run(t, f)
}

func TestDriverSuiteWithADatabase(t *testing.T) {
	t.Parallel()
	database := tangoserver.StartDatabase(t)
	s := tangoserver.Start(t, database)
	f := fixture(s)
	f.Units = "mm"
	s.Python(`[(setattr(c, "unit", "mm"), device.set_attribute_config(c)) for c in [device.get_attribute_config("double_scalar_w")]]`)
	s.Python(`tango.Database().put_device_alias(args[0], "Tester")`, tangoserver.Device)
	s.Python(`tango.Database().put_attribute_alias(args[0], "Test_Gap")`, f.Number)
	local := strings.Replace(database.Host, "127.0.0.1", "localhost", 1)
	f.Spellings = []string{strings.ToUpper(f.Number), f.Number + "#dbase=yes", database.Host + "/" + f.Number, local + "/" + f.Number, "TEST_GAP"}
	f.Aliases = []string{"tester/double_scalar_w", "test_gap", local + "/test_gap"}
	drivertest.Run(t, f)
}

func TestNamesAreRefusedWithTheCause(t *testing.T) {
	r := newRig(t, tangoHost(""))
	for name, words := range map[string]string{
		"a/b/c": "names a device", "a/b/c/d/e": "not of the form", "a//c/d": "not of the form", "On()": "not of the form",
		"a/b/c/d#dbase=no": "host:port/domain", "127.0.0.1:1/alias#dbase=no": "host:port/domain", "a/b/c/d#x": "may end only",
		"host:port/a/b/c/d": "host:port", "h:70000/a/b/c/d": "host:port", "ps*/current": "character", "a/b/c/é": "character",
	} {
		wantFault(t, r.Read(r.ctx, []string{name})[0].Err, channel.BadName, words)
	}
	wantFault(t, r.Read(r.ctx, []string{"a/b/c/d"})[0].Err, channel.Unreachable, "a/b/c/d: TANGO_HOST is not set")
	wantFault(t, newRig(t, tangoHost("nowhere")).Read(r.ctx, []string{"a/b/c/d"})[0].Err, channel.Unreachable, "not host:port")
}
