package scenario_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/history"
	"tandem/internal/scenario"
)

const (
	lifetime = "SR-DI-DCCT-01:LIFETIME"
	status   = "SR-RF-CAV-01:STA"
)

type ring struct {
	*testing.T
	*scenario.Scenario
	app    *app.App
	driver channel.Driver
}

func stage(t *testing.T, name string, seed uint64, adjust ...func(*scenario.Scenario)) ring {
	t.Helper()
	s, err := scenario.New(name, seed, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range adjust {
		f(s)
	}
	c := config.Default()
	c.Dir, c.Control.Catalog, c.Control.Timeout.Duration = t.TempDir(), []string{scenario.CatalogFile}, time.Minute
	if err := s.Stage(t.Context(), c.Dir); err != nil {
		t.Fatal(err)
	}
	a, err := app.Open(&c, app.Kit{Drivers: map[string]func(channel.Setup) (channel.Driver, error){"sim": sim.Open}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	driver, err := sim.Open(channel.Setup{StateDir: a.Runs.State})
	if err != nil {
		t.Fatal(err)
	}
	return ring{t, s, a, driver}
}

func (r ring) put(name string, value channel.Value) {
	r.Helper()
	done, err := r.driver.Put(r.Context(), name, value)
	if err == nil {
		err = <-done
	}
	if err != nil {
		r.Fatal(err)
	}
}

func (r ring) now(name string) channel.Value {
	return r.driver.Read(r.Context(), []string{name})[0].Value
}

func (r ring) at(name string, at time.Time) float64 {
	r.Helper()
	readings, err := r.app.Archived(r.Context(), []string{name}, at)
	if err != nil || readings[0].Err != nil {
		r.Fatal(err, readings)
	}
	return readings[0].Value.Number
}

func (r ring) series(name string, from time.Time, bin float64) history.Series {
	r.Helper()
	all, err := r.app.History(r.Context(), history.Span{Channels: []string{name}, From: from, To: time.Now(), Bin: bin})
	if err != nil {
		r.Fatal(err)
	}
	return all[0]
}

func (r ring) log() string {
	text, _ := os.ReadFile(sim.LogPath(r.app.Runs.State))
	return string(text)
}

func TestHistoryEndsAtThePresentValuesInEveryScenario(t *testing.T) {
	for _, name := range scenario.Names() {
		r := stage(t, name, 3)
		r.put(scenario.Magnet("VSTR", 5), channel.Number(0.4))
		present, err := r.app.Get(t.Context(), []string{"*"})
		past, pastErr := r.app.Archived(t.Context(), []string{"*"}, time.Now())
		if err != nil || pastErr != nil || len(present) < 280 {
			t.Fatal(name, err, pastErr, len(present))
		}
		noise := map[string]float64{"mm": 0.01, "mA": 3.5, "h": 0.2, "pm rad": 0.3, "": 2e-4, "mbar": 1e-10, "degC": 0.2, "l/min": 0.5} // and a top-up
		for i, p := range present {
			if past[i].Err != nil || past[i].Severity != p.Severity || past[i].Value.Text != p.Value.Text || math.Abs(past[i].Value.Number-p.Value.Number) > noise[p.Units] {
				t.Errorf("%s: %s reads %v, and its history ends with %+v", name, p.Channel, p.Value, past[i])
			}
		}
	}
}

func TestTheSeedPicksTheDeviceAndNoFileOrLogNamesIt(t *testing.T) {
	quiet := stage(t, "quiet", 1)
	for _, name := range []string{"reversed-bpm", "weak-corrector", "changed-magnet", "vacuum-burst", "cavity-trip", "lagging-readings"} {
		devices := map[string]bool{}
		for seed := range uint64(20) {
			s, _ := scenario.New(name, seed, time.Now())
			again, _ := scenario.New(strings.ToUpper(strings.ReplaceAll(name, "-", "_")), seed, time.Now())
			if devices[s.Device] = true; s.Device != again.Device {
				t.Errorf("%s with seed %d has %s, and then %s", name, seed, s.Device, again.Device)
			}
		}
		r := stage(t, name, 1)
		if device, _, _ := strings.Cut(r.Device, ":"); len(devices) < 4 || strings.Contains(r.log(), device) {
			t.Errorf("%s has the devices %v, and for %s the log\n%s", name, devices, device, r.log())
		}
		files, _ := filepath.Glob(filepath.Join(r.app.Config.Dir, "[^.]*"))
		for _, file := range files {
			ours, _ := os.ReadFile(file)
			if usual, err := os.ReadFile(quiet.app.Config.Path(filepath.Base(file))); err != nil || string(ours) != string(usual) {
				t.Errorf("%s has its own %s: %v", name, file, err)
			}
		}
		if len(files) != 3 {
			t.Errorf("%s has the files %v", name, files)
		}
	}
}

func TestOnlyTheFaultyDeviceDepartsFromTheDesignResponse(t *testing.T) {
	for _, name := range []string{"reversed-bpm", "weak-corrector"} {
		r := stage(t, name, 2)
		for cell := 1; cell <= scenario.Cells; cell++ {
			magnet := scenario.Magnet("HSTR", cell)
			before, _ := sim.Exact(t.Context(), r.app.Runs.State)
			r.put(magnet, channel.Number(before[magnet].Number+1))
			after, _ := sim.Exact(t.Context(), r.app.Runs.State)
			r.put(magnet, before[magnet])
			for at := 1; at <= scenario.Cells; at++ {
				bpm := scenario.BPM("X", at)
				want := sim.Response(magnet, bpm)
				switch r.Device {
				case bpm:
					want = -want
				case magnet:
					want *= r.Script.Flaws.Strength
				}
				if got := after[bpm].Number - before[bpm].Number; math.Abs(got-want) > 0.05 {
					t.Errorf("%s: %s moves %s by %v, not %v", name, magnet, bpm, got, want)
				}
			}
		}
	}
}

func TestALaggingBPMFollowsLateInItsHistoryToo(t *testing.T) {
	moved := time.Now().Add(-time.Hour).Truncate(time.Minute).Add(time.Second)
	var magnet string
	r := stage(t, "lagging-readings", 1, func(s *scenario.Scenario) {
		magnet = s.Device[:4] + "A-PC-HSTR-01:SETI"
		s.Move(moved, magnet, 1)
	})
	before := r.at(r.Device, moved.Add(-time.Second))
	soon, late := r.at(r.Device, moved.Add(time.Second))-before, r.at(r.Device, moved.Add(3*time.Second))-before
	if math.Abs(soon) > 0.01 || math.Abs(late-sim.Response(magnet, r.Device)) > 0.06 {
		t.Errorf("it has moved by %v after 1 s, and by %v after 3 s", soon, late)
	}
}

func TestABurstRaisesItsCellMostAndShortensTheLifetime(t *testing.T) {
	r := stage(t, "vacuum-burst", 1)
	before, during := r.Onset.Add(-time.Minute), r.Onset.Add(2*time.Minute)
	if was, worst, is := r.at(lifetime, before), r.at(lifetime, during), r.now(lifetime).Number; !(worst < is/2 && is < 0.8*was) {
		t.Errorf("the lifetime went from %v by %v to %v h", was, worst, is)
	}
	for cell := 1; cell <= scenario.Cells; cell++ {
		if gauge := scenario.Gauge(cell); gauge != r.Device && r.now(gauge).Number > r.now(r.Device).Number/2 {
			t.Errorf("%s reads %v, and %s %v", gauge, r.now(gauge), r.Device, r.now(r.Device))
		}
	}
}

func TestTheCavityWarmsTripsAtItsLimitAndHoldsAtALowerVoltage(t *testing.T) {
	r := stage(t, "cavity-trip", 1)
	samples := r.series(status, r.Onset, 0).Samples
	if len(samples) != 2 || samples[1].Value.Text != "Tripped" {
		t.Fatalf("its status was %v", samples)
	}
	trip, sensor := samples[1].Time, "SR-RF-CAV-01:TEMP"+r.Device[13:14]
	if peak := r.series(sensor, r.Onset, 0).Summary().Max; math.Abs(peak.Value.Number-60) > 0.1 || peak.Time.Sub(trip).Abs() > 30*time.Second || trip.Sub(r.Onset) < 15*time.Minute {
		t.Errorf("the flow fell at %v, the trip was at %v, and the temperature peaked with %+v", r.Onset, trip, peak)
	}
	r.put("SR-CS-FILL-01:INJECT", channel.Text("Inject"))
	if r.at(sim.BeamCurrent, trip.Add(-time.Second)) < 295 || r.at(sim.BeamCurrent, trip) != 0 || r.now(sim.BeamCurrent).Number != 0 {
		t.Error("the beam does not follow the trip")
	}

	for voltage, want := range map[float64]string{2.5: "Tripped", 1.8: "On"} {
		r := stage(t, "cavity-trip", 1, func(s *scenario.Scenario) {
			s.Script.Flaws.Blockage.Time = s.HoursAgo(20, 20)
			s.Set(s.HoursAgo(10, 10), scenario.Voltage, channel.Number(voltage))
			s.Set(s.HoursAgo(9, 9), "SR-RF-CAV-01:RESET", channel.Text("Reset"))
		})
		if got := r.now(status).Text; got != want || !strings.Contains(r.log(), "was reset") {
			t.Errorf("nine hours after a reset at %v MV it is %s", voltage, got)
		}
	}
}

func TestWhatFallsDueWhileTheRingRunsIsLoggedOnce(t *testing.T) {
	first := stage(t, "cavity-trip", 1)
	warming := first.series(status, first.Onset, 0).Samples[1].Time.Sub(first.Onset)
	r := stage(t, "cavity-trip", 1, func(s *scenario.Scenario) {
		s.Script.Flaws.Blockage.Time = time.Now().Add(300*time.Millisecond - warming)
	})
	for reading := range r.driver.Watch(t.Context(), []string{status}) {
		if reading.Value.Text == "Tripped" {
			break
		}
	}
	if r.now(sim.BeamCurrent).Number != 0 || strings.Count(r.log(), "tripped") != 1 || strings.Count(r.log(), "Beam lost") != 1 {
		t.Errorf("the log is\n%s", r.log())
	}
}

func TestHistoryIsTheSameWhenAskedAgainAndItsBinsAreMeans(t *testing.T) {
	r := stage(t, "changed-magnet", 1)
	short, long := r.series(lifetime, r.Onset, 0).Samples, r.series(lifetime, r.Onset.Add(-time.Minute), 0).Samples
	if !slices.ContainsFunc(long, func(s history.Sample) bool { return reflect.DeepEqual(s, short[1]) }) {
		t.Errorf("%v is not among %v", short[1], long[:10])
	}
	hour, was, is := r.Onset.Truncate(time.Hour), r.Script.Settings[r.Device].Number, r.now(r.Device).Number
	bins := r.series(r.Device, hour.Add(-time.Hour), 3600).Samples
	for i, want := range []float64{was, is + (was-is)*r.Onset.Sub(hour).Hours(), is} {
		if middle := hour.Add(time.Duration(2*i-1) * 30 * time.Minute); math.Abs(bins[i].Value.Number-want) > 1e-9 || !bins[i].Time.Equal(middle) {
			t.Errorf("bin %d is %+v, not %v at %v", i, bins[i], want, middle)
		}
	}
	early, err := r.app.Archived(t.Context(), []string{r.Device, "NO:SUCH"}, time.Now().Add(-72*time.Hour))
	if err != nil || !errors.Is(early[0].Err, history.NotArchived) || !errors.Is(early[1].Err, history.NotArchived) {
		t.Errorf("before the past began: %v, %v", early, err)
	}
}

func TestWhatAKilledWriterLeftInTheJournalIsNotHistory(t *testing.T) {
	r, magnet := stage(t, "quiet", 1), scenario.Magnet("HSTR", 1)
	journal, err := os.OpenFile(filepath.Join(r.app.Runs.State, "sim-journal.jsonl"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer journal.Close()
	if _, err := journal.WriteString(`{"time":"2020-01-01T00:00:00Z","channel":"` + magnet + `","value":3}` + "\n" + strings.Repeat(`{"ti`, 50)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []float64{r.now(magnet).Number, 0.25} {
		if got := r.at(magnet, time.Now()); got != want {
			t.Errorf("its history ends at %v, not %v", got, want)
		}
		r.put(magnet, channel.Number(0.25))
	}
}

func TestARingWithNoScenarioHasNoHistoryAndNoFurtherChannel(t *testing.T) {
	dir := t.TempDir()
	driver, err := sim.Open(channel.Setup{StateDir: dir})
	if err != nil || sim.IsStaged(dir) || driver.Read(t.Context(), []string{status})[0].Err == nil || strings.Contains(sim.Catalog(), status) {
		t.Error("a plain ring is like a scenario's", err)
	}
}
