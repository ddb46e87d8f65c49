package epics_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/drivertest"
	"tandem/internal/testenv/ioc"
)

const behindGateway = awkward + `
record(ao, "speed") { field(EGU, "mm/second") field(PINI, "YES") alias("pace") }
record(calcout, "slow") { field(CALC, "A") field(ODLY, "1") field(OUT, "slow:device PP") }
record(ao, "slow:device") {}
`

// throughGateway gives a rig on an IOC, and one that reaches it only through p4p's gateway.
func throughGateway(t *testing.T, readOnly bool) (direct, through *rig) {
	direct = protocols[1].start(t, behindGateway)
	return direct, (&rig{T: t, protocol: direct.protocol, ioc: ioc.StartGateway(t, direct.ioc, readOnly)}).with(nil)
}

func TestTheDriverSuitePassesThroughAGateway(t *testing.T) {
	t.Parallel()
	direct, r := throughGateway(t, false)
	drivertest.Run(t, drivertest.Fixture{
		Open:   func(*testing.T) channel.Driver { return r.with(nil).driver },
		Number: "speed", Units: "mm/second", Spellings: []string{"speed.", "speed.VAL"}, Aliases: []string{"pace", "pace.VAL"},
		Missing: "absent", Integer: "count", Text: "note", Enum: "mode", Array: "four", ReadOnly: "locked",
		Change: func(_ *testing.T, x float64) { direct.ioc.Put("speed", x) },
		Restart: func(_ *testing.T, whileDown func()) {
			direct.ioc.Stop()
			defer direct.ioc.Restart()
			whileDown()
		},
		Suspend: func(_ *testing.T, whileFrozen func()) {
			direct.ioc.Suspend()
			defer direct.ioc.Resume()
			whileFrozen()
		},
	})
}

func TestAGatewayHidesNothingThatBearsOnAWrite(t *testing.T) {
	t.Parallel()
	direct, r := throughGateway(t, false)
	names := []string{"limited", "nickname", "short", "free", "percent", "locked", "disabled", "follower", "gentle", "pretend", "note", "essay", "four", "chars"}
	for i, got := range r.driver.Resolve(r.patiently(), names) {
		name, want := names[i], direct.resolve(names[i])
		got.Server, want.Server = "", ""
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s is\n%+v, and without the gateway\n%+v", name, got, want)
		}
	}
}

func TestALongTextIsReadWholeThroughAGatewayTheFirstTime(t *testing.T) {
	t.Parallel()
	direct, r := throughGateway(t, false)
	essay := strings.Repeat("0123456789", 8)
	direct.ioc.Put("essay.VAL$", essay)
	direct.ioc.Put("free.DESC$", essay[:40])
	for name, want := range map[string]string{"essay": essay, "free.DESC": essay[:40]} {
		if got := r.with(nil).read(name).Value.Text; got != want {
			t.Errorf("%s reads %q", name, got)
		}
	}
}

func TestAGatewayShowsAnAliasOfANameThatItHasNotMet(t *testing.T) {
	t.Parallel()
	_, r := throughGateway(t, false)
	got, err := r.driver.(channel.Aliaser).Aliases(r.patiently(), []string{"limited"}, []string{"free", "absent", "nickname"})
	if err != nil || !reflect.DeepEqual(got, map[string][]string{"limited": {"nickname"}}) {
		t.Error(got, err)
	}
}

func TestAWriteThroughAGatewayEndsWhenTheRecordHasFinished(t *testing.T) {
	t.Parallel()
	direct, r := throughGateway(t, false)
	direct.read("slow:device")
	if err := r.write("slow.A", number(4)); err != nil {
		t.Fatal(err)
	}
	if got := direct.read("slow:device").Value.Number; got != 4 {
		t.Errorf("the write ended with the device at %v", got)
	}
}

func TestAWriteThatAGatewayForbidsIsRefused(t *testing.T) {
	t.Parallel()
	direct, r := throughGateway(t, true)
	if err := r.write("free", number(2)); !errors.Is(err, channel.PutFailed) {
		t.Errorf("%#v", err)
	}
	direct.holds("free", "1")
}

func TestAWriteWhoseIOCIsLostBehindAGatewayIsUnanswered(t *testing.T) {
	t.Parallel()
	direct, r := throughGateway(t, false)
	direct.ioc.Put("slow.ODLY", 600)
	r.resolve("slow.A")
	done := r.send("slow.A", number(4))
	for arrived := false; !arrived; {
		arrived = direct.read("slow.A").Value.Number == 4
	}
	direct.ioc.Stop()
	if err := receive(r, done); !errors.Is(err, channel.Unanswered) {
		t.Errorf("%#v", err)
	}
}
