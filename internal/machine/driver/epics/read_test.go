package epics_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/drivertest"
	"tandem/internal/testenv/ioc"
)

func TestTheDriverSuitePassesOnARealIOC(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, awkward+`record(ao, "speed") { field(EGU, "mm/second") field(PINI, "YES") alias("pace") }`, ioc.Access(rules))
		drivertest.Run(t, drivertest.Fixture{
			Open:   func(*testing.T) channel.Driver { return r.with(nil).driver },
			Number: "speed", Units: "mm/second", Spellings: []string{"speed.", "speed.VAL"}, Aliases: []string{"pace", "pace.VAL"},
			Missing: "absent", Integer: "count", Text: "note", Enum: "mode", Array: "four",
			// pvAccess does not tell access rights before a write.
			ReadOnly: map[string]string{"ca": "guarded", "pva": "locked"}[p.name],
			Change:   func(_ *testing.T, x float64) { r.ioc.Put("speed", x) },
			Restart: func(_ *testing.T, whileDown func()) {
				r.ioc.Stop()
				defer r.ioc.Restart()
				whileDown()
			},
			Suspend: func(_ *testing.T, whileFrozen func()) {
				r.ioc.Suspend()
				defer r.ioc.Resume()
				whileFrozen()
			},
		})
	})
}

func TestEveryTypeArrivesAsWritten(t *testing.T) {
	types := map[string][]float64{
		"CHAR": {127, 0}, "UCHAR": {127, 1}, "SHORT": {-32768, 32767}, "USHORT": {65535, 0}, "LONG": {-2147483648, 2147483647},
		"ULONG": {4294967295, 0}, "INT64": {-1e14, 1}, "UINT64": {1e14, 1}, "FLOAT": {-1.5, 0.25}, "DOUBLE": {-1e-300, 0.1},
	}
	db := `record(waveform, "STRING") { field(FTVL, "STRING") field(NELM, "3") }`
	for name := range types {
		db += fmt.Sprintf(`record(waveform, "%[1]s") { field(FTVL, "%[1]s") field(NELM, "3") field(EGU, "V") }
			record(waveform, "%[1]s:1") { field(FTVL, "%[1]s") field(NELM, "1") field(INP, [0]) field(PINI, "YES") }`, name)
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, db)
		for name, items := range types {
			if empty := r.read(name); !empty.Value.Equal(numbers(nil)) || empty.Units != "V" {
				t.Errorf("%s starts as %+v", name, empty)
			}
			r.writes(name, numbers(items), fmt.Sprintf("3 %.15g %.15g 0", items[0], items[1]))
			if err := r.write(name+":1", number(items[0])); err != nil || r.read(name+":1").Value.Number != items[0] {
				t.Errorf("one %s: %v, %+v", name, err, r.read(name+":1"))
			}
		}
		r.writes("STRING", channel.Texts([]string{"one", "two"}), "3 one two")
		for _, value := range []channel.Value{numbers([]float64{0.1}), numbers(nil)} {
			if err := r.write("FLOAT", value); err != nil || !r.read("FLOAT").Value.Equal(value) {
				t.Errorf("FLOAT = %s: %v, %s", value, err, r.read("FLOAT").Value)
			}
		}
	})
}

func TestALargeArrayArrivesWhole(t *testing.T) {
	items := make([]float64, 300_000)
	for i := range items {
		items[i] = math.Sqrt(float64(i))
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, `record(waveform, "trace") { field(FTVL, "DOUBLE") field(NELM, "400000") }`)
		if err := r.write("trace", numbers(items)); err != nil {
			t.Fatal(err)
		}
		r.holds("trace.NORD", "300000")
		r.holds("trace.[250000]", "500")
		for _, got := range []channel.Reading{r.read("trace"), receive(r, r.driver.Watch(t.Context(), []string{"trace"}))} {
			if !got.Value.Equal(numbers(items)) {
				t.Errorf("got %s, %v", got.Value, got.Err)
			}
		}
	})
}

func TestAReadingHasItsAlarmAndTime(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, `record(ao, "heat") { field(HIGH, "5") field(HSV, "MINOR") field(HIHI, "9") field(HHSV, "MAJOR") }`)
		for x, want := range map[int]string{1: "NO_ALARM ", 6: "MINOR HIGH", 10: "MAJOR HIHI"} {
			before := time.Now()
			r.ioc.Put("heat", x)
			got := r.read("heat")
			if fmt.Sprint(got.Severity, " ", got.Status) != want || got.Time.Before(before) || got.Time.After(time.Now()) {
				t.Errorf("at %d: %+v", x, got)
			}
		}
	})
}

func TestAnUnreadableChannelSaysWhyAtOnce(t *testing.T) {
	t.Parallel()
	r := protocols[0].start(t, `record(ao, "secret") { field(ASG, "NONE") }`, ioc.Access(rules+` ASG(NONE) { RULE(1, NONE) }`))
	got := r.driver.Read(t.Context(), []string{"secret", "", "a\x00b"})
	if !errors.Is(got[0].Err, channel.ReadFailed) || !strings.Contains(got[0].Err.Message, "no read access") {
		t.Errorf("%+v", got[0])
	}
	if !errors.Is(got[1].Err, channel.BadName) || !errors.Is(got[2].Err, channel.BadName) {
		t.Errorf("%+v", got[1:])
	}
}

func manyRecords(n int) (db string, names []string) {
	var text strings.Builder
	for i := range n {
		names = append(names, fmt.Sprintf("B:%d", i))
		fmt.Fprintf(&text, `record(ao, "B:%d") { field(VAL, "%d") field(EGU, "A") field(PINI, "YES") }`+"\n", i, i)
	}
	return text.String(), names
}

func TestThousandsOfChannelsEachGetTheirOwnValue(t *testing.T) {
	db, names := manyRecords(3000)
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, db)
		for i, got := range r.driver.Read(r.patiently(), names) {
			if got.Err != nil || got.Value.Number != float64(i) || got.Units != "A" {
				t.Fatalf("%s: %+v", names[i], got)
			}
		}
		for i, got := range r.driver.Resolve(r.patiently(), names[:200]) {
			if got.Canonical != names[i] {
				t.Fatalf("%s: %+v", names[i], got)
			}
		}
	})
}

func TestAliasesAreToldApartByRecordAndField(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, awkward)
		got, err := r.driver.(channel.Aliaser).Aliases(r.patiently(), []string{"limited", "nickname.DRVH", longName, "free"},
			[]string{"limited", "nickname", "nickname.DRVH", "nickname.DRVL", "short.VAL", "count", "absent", "nickname", ""})
		want := map[string][]string{"limited": {"nickname"}, "limited.DRVH": {"nickname.DRVH"}, longName: {"short.VAL"}}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v", got, err)
		}
		r.ioc.Suspend()
		if got, err := r.driver.(channel.Aliaser).Aliases(r.within(100*time.Millisecond), []string{"limited"}, []string{"nickname"}); err == nil {
			t.Errorf("a frozen server has the aliases %v", got)
		}
	})
}

func TestTextIsWholeInAReadAndInAWatch(t *testing.T) {
	const db = `record(lso, "essay") { field(SIZV, "100") field(PINI, "YES") }
		record(waveform, "path") { field(FTVL, "CHAR") field(NELM, "100") field(PINI, "YES") }
		record(waveform, "pixels") { field(FTVL, "CHAR") field(NELM, "3") field(PINI, "YES") }`
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.start(t, db)
		long := text(strings.Repeat("ü", 30)) // the IOC cuts it within a character
		for _, name := range []string{"essay", "path"} {
			readings := r.driver.Watch(r.patiently(), []string{name})
			<-readings
			if err := r.write(name, long); err != nil {
				t.Fatal(err)
			}
			if watched, read := <-readings, r.read(name); !watched.Value.Equal(long) || !read.Value.Equal(long) {
				t.Errorf("%s is watched as %+v, and read as %+v", name, watched, read)
			}
		}
		for _, data := range [][]float64{{65, 66, 67}, {0, 0}, {65, 0, 66}, {1, 2, 0}} {
			if err := r.write("pixels", numbers(data)); err != nil || !r.read("pixels").Value.Equal(numbers(data)) {
				t.Errorf("%v reads as %s (%v)", data, r.read("pixels").Value, err)
			}
		}
	})
}
