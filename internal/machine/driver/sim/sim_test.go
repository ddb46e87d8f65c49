package sim_test

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/drivertest"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/limits"
)

const (
	corrector = "SR01A-PC-HSTR-01:SETI"
	quad      = "SR01A-PC-Q1D-01:SETI"
	bpm       = "SR01C-DI-EBPM-01:SA:X"
	inject    = "SR-CS-FILL-01:INJECT"
	tuneX     = "SR23C-DI-TMBF-01:X:TUNE"
	tuneY     = "SR23C-DI-TMBF-01:Y:TUNE"
	emittance = "SR-DI-EMIT-01:VEMIT"
)

type ring struct {
	testing.TB
	channel.Driver
}

func open(t testing.TB, dir string) ring {
	t.Helper()
	driver, err := sim.Open(channel.Setup{StateDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { driver.Close() })
	return ring{t, driver}
}

func (r ring) put(name string, v channel.Value) {
	r.Helper()
	done, err := r.Put(r.Context(), name, v)
	if err == nil {
		err = <-done
	}
	if err != nil {
		r.Error(err)
	}
}

func (r ring) set(name string, x float64) { r.put(name, channel.Number(x)) }

func (r ring) read(name string) channel.Reading { return r.Read(r.Context(), []string{name})[0] }

func (r ring) get(name string) float64 {
	r.Helper()
	reading := r.read(name)
	if reading.Err != nil {
		r.Fatal(reading.Err)
	}
	return reading.Value.Number
}

func (r ring) near(name string, want, within float64) {
	r.Helper()
	if got := r.get(name); !(math.Abs(got-want) <= within) {
		r.Errorf("%s = %v, want %v within %v", name, got, want, within)
	}
}

func TestItPassesTheDriverSuite(t *testing.T) {
	for name, dir := range map[string]string{"InMemory": "", "InAFolder": t.TempDir()} {
		t.Run(name, func(t *testing.T) {
			f := drivertest.Fixture{
				Open:   func(t *testing.T) channel.Driver { return open(t, dir).Driver },
				Number: corrector, Units: "A", Spellings: []string{corrector + ".VAL"}, Missing: "SR25A-PC-HSTR-01:SETI",
				Text: "SR-CS-MSG-01:TEXT", Enum: "SR-CS-FOFB-01:MODE", Array: "SR-CS-FILL-01:PATTERN", ReadOnly: bpm,
			}
			if dir != "" {
				f.Change = func(t *testing.T, x float64) { open(t, dir).set(corrector, x) }
			}
			drivertest.Run(t, f)
		})
	}
}

func TestTheOrbitResponseMatchesTheBetaFunctionFormula(t *testing.T) {
	r := open(t, "")
	var bpms []string
	for cell := 1; cell <= 24; cell++ {
		bpms = append(bpms, fmt.Sprintf("SR%02dC-DI-EBPM-01:SA:X", cell), fmt.Sprintf("SR%02dC-DI-EBPM-01:SA:Y", cell))
	}
	var squares, largest float64
	for i := range 48 {
		magnet := fmt.Sprintf("SR%02dA-PC-%cSTR-01:SETI", i/2+1, "HV"[i%2])
		r.set(magnet, 1)
		high := r.Read(t.Context(), bpms)
		r.set(magnet, -1)
		low := r.Read(t.Context(), bpms)
		r.set(magnet, 0)
		for j, name := range bpms {
			want := sim.Response(magnet, name)
			miss := (high[j].Value.Number-low[j].Value.Number)/2 - want
			squares, largest = squares+miss*miss, max(largest, want)
		}
	}
	// The difference of two readings, halved, has 1/√2 of one reading's noise.
	if ratio := math.Sqrt(squares/(48*48)) / (sim.BPMNoise / math.Sqrt2); !(ratio > 0.85 && ratio < 1.15) || largest < 0.5 {
		t.Errorf("the misses are %v times the noise; the largest response is %v mm/A", ratio, largest)
	}
	if !math.IsNaN(sim.Response(quad, bpm)) || !math.IsNaN(sim.Response(corrector, tuneX)) {
		t.Error("channels that are no corrector or no BPM have a response")
	}
	r.near(sim.BeamCurrent, 300, 5)
}

func TestAQuadrupoleMovesTheTunesOppositeWays(t *testing.T) {
	r := open(t, "")
	r.near(tuneX, 0.22, 2e-4)
	r.near(tuneY, 0.36, 2e-4)
	r.set(quad, 71)
	if dx, dy := r.get(tuneX)-0.22, r.get(tuneY)-0.36; dx > -5e-4 || dy < 3e-3 || dy > 7e-3 {
		t.Errorf("1 A moved the tunes by %v and %v", dx, dy)
	}
}

func TestAHigherFrequencyMovesTheOrbitInwards(t *testing.T) {
	r := open(t, "")
	before := r.get(bpm)
	r.set("LI-RF-MOSC-01:FREQ_SET", 499.659)
	if moved := r.get(bpm) - before; moved > -0.3 || moved < -1.5 {
		t.Errorf("5 kHz moved the orbit by %v mm", moved)
	}
}

func TestSkewQuadrupolesCanLowerTheEmittanceAtTheCostOfLifetime(t *testing.T) {
	r := open(t, "")
	r.near(emittance, 21, 3)
	lifetime := r.get("SR-DI-DCCT-01:LIFETIME")
	r.set("SR01A-PC-SQUAD-01:SETI", 1.5)
	r.set("SR07A-PC-SQUAD-01:SETI", -1.2)
	r.near(emittance, 8, 0.3)
	if now := r.get("SR-DI-DCCT-01:LIFETIME"); now > lifetime-2 {
		t.Errorf("the lifetime went from %v to %v h", lifetime, now)
	}
}

func TestFeedbackHoldsTheOrbit(t *testing.T) {
	r := open(t, "")
	r.put("SR-CS-FOFB-01:MODE", channel.Text("On"))
	r.set(corrector, 2)
	r.near(bpm, 0, 0.05)
}

func logOf(t *testing.T, dir string) (messages []string) {
	t.Helper()
	text, err := os.ReadFile(sim.LogPath(dir))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		var e struct{ Time, Level, Source, Message string }
		if err := json.Unmarshal([]byte(line), &e); err != nil || e.Time == "" || e.Level == "" || e.Source == "" {
			t.Fatalf("log line %q: %v", line, err)
		}
		messages = append(messages, e.Message)
	}
	return messages
}

func TestABadSettingWithinTheLimitsLosesTheBeamUntilInjection(t *testing.T) {
	set, err := limits.Parse(sim.Limits(), "sim")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name  string
		bad   float64
		cause string
	}{
		{corrector, 5, "horizontal orbit"}, {"SR05A-PC-VSTR-01:SETI", -5, "vertical orbit"}, {quad, 90, "vertical tune is unstable"},
		{"SR-RF-CAV-01:VOLT_SET", 1, "RF voltage"}, {"LI-RF-MOSC-01:FREQ_SET", 499.684, "horizontal orbit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if rule, err := set.Rule("sim", c.name); err != nil || rule.Check(c.name, channel.Number(c.bad)) != nil {
				t.Fatalf("the limits forbid %v: %v", c.bad, err)
			}
			dir := t.TempDir()
			r := open(t, dir)
			good := r.get(c.name)
			r.set(c.name, c.bad)
			r.put(inject, channel.Text("Inject"))
			r.set(c.name, good)
			r.near(sim.BeamCurrent, 0, 0)
			if r.read(bpm).Severity != channel.Invalid {
				t.Error("a BPM is valid with no beam")
			}
			r.put(inject, channel.Text("Inject"))
			r.near(sim.BeamCurrent, 300, 1)
			log := logOf(t, dir)
			if last := log[len(log)-3:]; !strings.HasPrefix(last[0], "Beam lost") || !strings.Contains(last[0], c.cause) ||
				!strings.HasPrefix(last[1], "Injection failed") || !strings.HasPrefix(last[2], "Injected from 0.0") {
				t.Errorf("the log ends %q", last)
			}
		})
	}
}

func TestTheCatalogPlacesDevicesAsTheLatticeDoes(t *testing.T) {
	rows, err := csv.NewReader(strings.NewReader(sim.Catalog())).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	positions := map[string]string{}
	for _, row := range rows {
		positions[row[0]] = row[4]
	}
	for name, want := range map[string]string{"name": "position", "SR01C-DI-EBPM-01:SA:X": "0", "SR24C-DI-EBPM-01:SA:Y": "276",
		"SR02A-PC-HSTR-01:SETI": "12", "SR02A-PC-VSTR-01:I": "18", "SR02A-PC-Q2D-01:I": "12", "SR02A-PC-Q1D-01:SETI": "18",
		"SR07A-PC-SQUAD-01:SETI": "72", "SR12A-VA-IMG-01:P": "135", sim.BeamCurrent: ""} {
		if positions[name] != want {
			t.Errorf("%s is at %q, and not at %q", name, positions[name], want)
		}
	}
}

func TestTheCatalogAndTheLimitsDescribeTheRing(t *testing.T) {
	r := open(t, "")
	rows, err := csv.NewReader(strings.NewReader(sim.Catalog())).ReadAll()
	set, parseErr := limits.Parse(sim.Limits(), "sim")
	if err != nil || parseErr != nil || len(rows) < 200 {
		t.Fatal(err, parseErr, len(rows))
	}
	used := map[string]bool{}
	for _, row := range rows[1:] {
		name := row[0]
		reading, info := r.read(name), r.Resolve(t.Context(), []string{name})[0]
		if reading.Err != nil || reading.Severity != channel.NoAlarm || reading.Units != row[3] || reading.Value.Kind != info.Kind {
			t.Errorf("%v reads %+v", row, reading)
		}
		rule, err := set.Rule("sim", name)
		if errors.Is(err, limits.NotListed) != (info.Obstacle != "") {
			t.Errorf("%s: obstacle %q, limits %v", name, info.Obstacle, err)
		}
		if err == nil && (rule.Units != info.Units || rule.Readback != "" && !r.read(rule.Readback).Value.Equal(reading.Value)) {
			t.Errorf("%s has the rule %+v", name, rule)
		}
		for _, table := range set.Explain("sim", name) {
			used[table.Name] = true
		}
	}
	if len(used) != len(set.Tables()) {
		t.Errorf("only these tables match a channel: %v", used)
	}
}

func TestACopyStartsFromThePresentAndTouchesNoFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	r := open(t, dir)
	r.set(corrector, 1)
	entries := len(logOf(t, dir))
	driver, err := sim.Copy(dir)
	if err != nil {
		t.Fatal(err)
	}
	twin := ring{t, driver}
	r.set(quad, 71)
	twin.near(corrector, 1, 0)
	twin.near(quad, 70, 0)
	twin.set(corrector, 5)
	twin.near(sim.BeamCurrent, 0, 0)
	r.near(corrector, 1, 0)
	r.near(sim.BeamCurrent, 300, 5)
	if len(logOf(t, dir)) != entries {
		t.Error("the twin wrote to the log")
	}
}

func TestConcurrentUsersLoseNoWriteAndStartOneRing(t *testing.T) {
	dir, alone := t.TempDir(), t.TempDir()
	name := func(i int) string { return fmt.Sprintf("SR%02dA-PC-HSTR-01:SETI", i+1) }
	var users sync.WaitGroup
	for i := range 6 {
		users.Go(func() {
			r := open(t, dir)
			for step := range 32 {
				r.set(name(i), float64(step+1)/256)
				r.near(name(i), float64(step+1)/256, 0)
			}
		})
	}
	users.Wait()
	for i := range 6 {
		open(t, dir).near(name(i), 0.125, 0)
	}
	open(t, alone)
	if got, want := len(logOf(t, dir)), len(logOf(t, alone)); got != want {
		t.Errorf("the log has %d entries, want %d", got, want)
	}
}

func TestAKilledWriterLeavesAWorkingRing(t *testing.T) {
	if dir := os.Getenv("SIM_TEST_WRITER"); dir != "" {
		for r, i := open(t, dir), 0; ; i++ {
			r.set(corrector, float64(i%2+1)/4)
			fmt.Println(i)
		}
	}
	dir := t.TempDir()
	for round := range 8 {
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		writer.Env = append(os.Environ(), "SIM_TEST_WRITER="+dir)
		out, err := writer.StdoutPipe()
		if err = errors.Join(err, writer.Start()); err != nil {
			t.Fatal(err)
		}
		for lines, n := bufio.NewScanner(out), 0; n <= round*3 && lines.Scan(); {
			n++
		}
		if err := writer.Process.Kill(); err != nil || writer.Wait() == nil {
			t.Fatal("the writer was not killed", err)
		}
		r := open(t, dir)
		r.near(corrector, 0.375, 0.125)
		r.set(corrector, 0)
	}
}

func TestASpoiltStateFileIsReportedAndLeftAlone(t *testing.T) {
	for _, text := range []string{"", `{"settings": {"` + corrector + `": "high"}}`} {
		dir := t.TempDir()
		path := filepath.Join(dir, "sim-state.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		r := open(t, dir)
		_, err := r.Put(t.Context(), corrector, channel.Number(1))
		if kept, _ := os.ReadFile(path); !errors.Is(err, sim.BadState) || r.read(bpm).Err == nil || string(kept) != text {
			t.Errorf("with %q: %v, and the file holds %q", text, err, kept)
		}
	}
}

func BenchmarkPutAndRead(b *testing.B) {
	for name, dir := range map[string]string{"InMemory": "", "InAFolder": b.TempDir()} {
		b.Run(name, func(b *testing.B) {
			r := open(b, dir)
			for i := 0; b.Loop(); i++ {
				r.set(corrector, float64(i%2))
				r.read(bpm)
			}
		})
	}
}
