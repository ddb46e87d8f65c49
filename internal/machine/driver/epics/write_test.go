package epics_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/testenv/ioc"
)

const longName = "a:record:whose:name:is:longer:than:an:EPICS:string"

const awkward = `
record(ao, "limited") { field(DRVL, "-10") field(DRVH, "10") field(LOPR, "-5") field(HOPR, "5") field(VAL, "1") field(PINI, "YES") alias("nickname") }
record(ao, "free") { field(LOPR, "-5") field(HOPR, "5") field(VAL, "1") field(PINI, "YES") }
record(longout, "count") { field(LOPR, "0") field(HOPR, "5") field(VAL, "1") field(PINI, "YES") }
record(longout, "percent") { field(DRVL, "0") field(DRVH, "100") field(VAL, "1") field(PINI, "YES") }
record(int64out, "wide") {}
record(mbbo, "bits") {}
record(mbbo, "mode") { field(ZRST, "Off") field(ONST, "Standby") field(THST, "On") field(PINI, "YES") }
record(bo, "bare") {}
record(stringout, "note") { field(VAL, "first") }
record(lso, "essay") { field(SIZV, "100") }
record(waveform, "four") { field(FTVL, "DOUBLE") field(NELM, "4") }
record(waveform, "ushorts") { field(FTVL, "USHORT") field(NELM, "4") }
record(waveform, "chars") { field(FTVL, "CHAR") field(NELM, "4") }
record(ao, "` + longName + `") { alias("short") }
record(ao, "cell{PS:1}I[a]") {}
record(ao, "locked") { field(DISP, "1") field(VAL, "1") }
record(ao, "guarded") { field(ASG, "LOOK") field(VAL, "1") }
record(ao, "disabled") { field(DISA, "1") field(OUT, "device PP") }
record(ao, "interlocked") { field(SDIS, "interlock") field(OUT, "device PP") }
record(bo, "interlock") {}
record(ao, "follower") { field(OMSL, "closed_loop") field(DOL, "free") }
record(ao, "gentle") { field(OROC, "1") field(OUT, "gentle:device PP") }
record(ao, "gentle:device") {}
record(ao, "pretend") { field(SIMM, "YES") }
record(ao, "device") {}
record(ao, "untouched") {}
`

const rules = `ASG(DEFAULT) { RULE(1, WRITE) } ASG(LOOK) { RULE(1, READ) }`

var number, text, numbers = channel.Number, channel.Text, channel.Numbers

func TestAWriteThatAnIOCWouldAlterOrIgnoreIsRefusedFirst(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, awkward, ioc.Access(rules))
		r.run("beyond the drive limits", func(r *rig) {
			r.refuses("limited", number(99), "own limits of -10 to 10")
			r.refuses("percent", number(-1), "own limits of 0 to 100")
			r.writes("limited", number(10), "10")
		})
		r.run("display limits and 0/0 are no drive limits", func(r *rig) {
			for _, name := range []string{"free", "count", "device"} {
				if info := r.resolve(name); info.Drive != nil || info.Caveat != "" {
					r.Errorf("%s: %+v", name, info)
				}
			}
			r.writes("free", number(99), "99")
			r.writes("count", number(-99), "-99")
		})
		r.run("NaN", func(r *rig) {
			r.refuses("limited", number(math.NaN()), "not a finite number")
			r.refuses("free", number(math.Inf(1)), "not a finite number")
		})
		r.run("text to a number", func(r *rig) {
			for _, s := range []string{"", "0x5", "3 volts"} {
				r.refuses("free", text(s), "is not a number")
			}
		})
		r.run("a number to an integer", func(r *rig) {
			for _, name := range []string{"count", "wide", "bits"} {
				r.refuses(name, number(2.9), "not a whole number")
			}
			r.refuses("percent", number(3e9), "does not fit")
			r.refuses("wide", number(1<<53), "does not fit")
			r.refuses("bits", number(65536), "does not fit")
			r.refuses("ushorts", numbers([]float64{-1}), "does not fit")
			r.refuses("chars", numbers([]float64{200}), "does not fit")
			r.writes("wide", number(-3e12), "-3000000000000")
		})
		r.run("enums", func(r *rig) {
			for _, value := range []channel.Value{number(7), number(2), text("on"), text("")} {
				r.refuses("mode", value, "not one of its states: Off, Standby, On")
			}
			r.writes("mode", text("On"), "On")
			r.refuses("bare", number(2), "not one of its states")
			if err := r.write("bare", number(1)); err != nil || r.read("bare").Value.Number != 1 {
				r.Errorf("a state with no label: %v", err)
			}
		})
		r.run("long text", func(r *rig) {
			r.refuses("note", text(strings.Repeat("x", 40)), "longer than the 39 bytes")
			r.refuses("note.VAL$", text(strings.Repeat("x", 40)), "longer than the 39 bytes")
			r.writes("note", text(strings.Repeat("x", 39)), strings.Repeat("x", 39))
			r.refuses("essay", text(strings.Repeat("y", 100)), "longer than the 99 bytes")
			r.refuses("essay.VAL$", text(strings.Repeat("y", 100)), "longer than the 99 bytes")
			r.writes("essay.VAL$", text(strings.Repeat("y", 99)), strings.Repeat("y", 99))
			for _, length := range []int{40, 39, 99} {
				whole := text(strings.Repeat("z", length))
				if err := r.write("essay", whole); err != nil || !r.read("essay").Value.Equal(whole) || r.ioc.Get("essay.VAL$") != whole.Text {
					r.Errorf("%d bytes without $: %v, %s", length, err, r.read("essay").Value)
				}
			}
			r.writes("essay.VAL$", text(""), "")
		})
		r.run("a long array", func(r *rig) {
			r.refuses("four", numbers([]float64{1, 2, 3, 4, 5}), "more than the 4 items")
		})
		r.run("spellings", func(r *rig) {
			for name, want := range map[string]string{
				"limited": "limited", "limited.": "limited", "limited.VAL": "limited", "nickname": "limited", "nickname.VAL": "limited",
				"note.$": "note", "nickname.DESC$": "limited.DESC", "short": longName, longName: longName, "cell{PS:1}I[a]": "cell{PS:1}I[a]",
			} {
				if info := r.resolve(name); info.Canonical != want || info.Obstacle != "" || info.Server != r.tcpAddress() {
					r.Errorf("%s: %+v, want %s", name, info, want)
				}
			}
			r.refuses("nickname.VAL", number(99), "own limits")
		})
		r.run("filters", func(r *rig) {
			for _, name := range []string{"limited.{}", "nickname.[0]", `limited.VAL{"dbnd":{"abs":1.5}}`} {
				r.refuses(name, number(2), "channel filter")
				if got := r.resolve(name).Canonical; got != "limited" {
					r.Errorf("%s is canonically %s", name, got)
				}
			}
		})
		r.run("other fields are other channels, and limits are read afresh", func(r *rig) {
			if info := r.resolve("nickname.DRVH"); info.Canonical != "limited.DRVH" || info.Drive != nil {
				r.Errorf("%+v", info)
			}
			r.ioc.Put("limited.DRVH", 3)
			r.refuses("limited", number(4), "own limits of -10 to 3")
		})
		r.run("DISP", func(r *rig) {
			r.refuses("locked", number(2), "DISP")
			if _, err := r.driver.Put(r.patiently(), "locked", number(2)); !errors.Is(err, channel.PutFailed) {
				r.Errorf("a put all the same: %v", err)
			}
			// Over pvAccess, an IOC reports success for a blocking write that it has dropped.
			unwarned := r.with(nil)
			unwarned.read("locked")
			if err := receive(r, unwarned.send("locked", number(2))); p.name == "ca" && !errors.Is(err, channel.PutFailed) {
				r.Errorf("a put with no check: %v", err)
			}
			r.holds("locked", "1")
			r.writes("locked.DISP", number(0), "0")
			r.writes("locked", number(2), "2")
		})
		r.run("no write access", func(r *rig) {
			r.refuses("guarded", number(2), map[string]string{"ca": "no write access", "pva": "not permitted"}[p.name])
		})
		r.run("a disabled record", func(r *rig) {
			r.refuses("disabled", number(5), "disabled")
			// SDIS is followed only when the record processes, so this shows only afterwards.
			r.ioc.Put("interlock", 1)
			if err := r.write("interlocked", number(5)); err != nil {
				r.Fatal(err)
			}
			if after := r.read("interlocked"); !after.Disabled || after.Status != "DISABLE" {
				r.Errorf("%+v", after)
			}
			r.holds("device", "0")
			r.refuses("interlocked", number(6), "disabled")
		})
		r.run("a closed loop", func(r *rig) { r.refuses("follower", number(5), "closed_loop") })
		r.run("a rate limit or a simulation", func(r *rig) {
			for name, want := range map[string]string{"gentle": "at most 1 each time", "pretend": "simulation mode"} {
				if got := r.resolve(name).Caveat; !strings.Contains(got, want) {
					r.Errorf("%s has the caveat %q", name, got)
				}
			}
			r.writes("gentle", number(5), "5")
			r.holds("gentle:device", "1")
		})
		r.run("never processed", func(r *rig) {
			if got := r.read("untouched"); got.Severity != channel.Invalid || got.Status != "UDF" || !got.Time.IsZero() {
				r.Errorf("%+v", got)
			}
		})
	})
}

const slow = `
record(calcout, "slow") { field(CALC, "A") field(ODLY, "1") field(OUT, "device PP") }
record(calcout, "stuck") { field(CALC, "A") field(ODLY, "1000") }
record(ao, "device") { field(VAL, "1") field(PINI, "YES") }
`

func TestASlowWriteIsAnsweredWhenItHasLandedHoweverLate(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, slow)
		r.resolve("slow.A")
		r.read("device")
		ctx, cancel := context.WithCancel(t.Context())
		done, err := r.driver.Put(ctx, "slow.A", number(5))
		cancel()
		if err != nil {
			t.Fatal(err)
		}
		if err := receive(r, done); err != nil {
			t.Fatal(err)
		}
		if got := r.read("device").Value; !got.Equal(number(5)) {
			t.Errorf("the write was answered while the device read %s", got)
		}
	})
}

func TestAPendingWriteBlocksTheNextAndIsUnansweredAfterARestart(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, slow)
		r.writes("device", number(7), "7")
		r.resolve("stuck.A")
		done := r.send("stuck.A", number(5))
		if _, err := r.driver.Put(r.patiently(), "stuck.A", number(6)); !errors.Is(err, channel.PutFailed) {
			t.Errorf("a second write: %v", err)
		}
		r.writes("device", number(8), "8")
		r.holds("stuck.A", "5")
		r.ioc.Restart()
		if err := receive(r, done); !errors.Is(err, channel.Unanswered) {
			t.Errorf("after the restart: %v", err)
		}
		if got := r.read("device").Value; !got.Equal(number(1)) {
			t.Errorf("the value is frozen at %s", got)
		}
		r.writes("device", number(9), "9")
	})
}

func TestCloseAnswersAPendingWriteAndEndsLaterCalls(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, slow)
		r.resolve("stuck.A")
		done := r.send("stuck.A", number(5))
		r.driver.Close()
		if err := receive(r, done); !errors.Is(err, channel.Unanswered) {
			t.Errorf("the answer: %v", err)
		}
		if got := r.driver.Read(context.Background(), []string{"device"})[0]; got.Err == nil {
			t.Errorf("read %+v", got)
		}
	})
}

func TestAValueIsFittedAgainAsItIsSent(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, awkward)
		on, _ := r.resolve("mode").Fit("mode", text("On"))
		r.ioc.Put("mode.THST", "Vent")
		r.read("mode")
		r.read("count")
		for name, value := range map[string]channel.Value{"mode": on, "count": number(2.5)} {
			if _, err := r.driver.Put(r.patiently(), name, value); !errors.Is(err, channel.Unfit) {
				t.Errorf("%s = %s: %v", name, value, err)
			}
		}
		r.holds("mode", "Off")
	})
}

func TestNoScanRowIsStale(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, `record(ao, "set") { field(FLNK, "echo") } record(calc, "echo") { field(INPA, "set") field(CALC, "A") }`)
		r.resolve("set")
		r.driver.Watch(t.Context(), []string{"echo"})
		var last time.Time
		for x := range 1000 {
			if err := receive(r, r.send("set", number(float64(x)))); err != nil {
				t.Fatal(err)
			}
			got := r.read("echo")
			if got.Value.Number != float64(x) || !got.Time.After(last) {
				t.Fatalf("row %d is %+v", x, got)
			}
			last = got.Time
		}
	})
}
