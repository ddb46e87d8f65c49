// Package ring runs Diamond's virtual accelerator for tests: that facility's own IOC over a pyAT lattice.
// It has real optics and 173 BPMs, whose readings lag a move while it recomputes the orbit.
// Each ring has loopback ports of its own, and none outlives its test.
package ring

import (
	_ "embed"
	"encoding/csv"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

//go:embed ring.py
var script string

// Patterns for the channels that tests use most.
const (
	HorizontalBPMs       = "SR*-DI-EBPM-*:SA:X"
	VerticalBPMs         = "SR*-DI-EBPM-*:SA:Y"
	HorizontalCorrectors = "SR*-PC-HSTR-*:SETI"
	VerticalCorrectors   = "SR*-PC-VSTR-*:SETI"
)

// A Ring is a running virtual accelerator. Its IOC gives the environment that reaches it, and EPICS's own clients.
type Ring struct {
	*ioc.IOC
	// Dir is a workspace for it, with tandem.toml, safety_limits.toml and the catalog channels.csv.
	Dir string
	t   testing.TB
}

// Start returns once the ring serves.
func Start(t testing.TB) *Ring {
	t.Helper()
	python := filepath.Join(testenv.Root(), ".tools", "ring", "bin", "python")
	if _, err := os.Stat(python); err != nil {
		t.Fatal("the virtual accelerator is missing: run scripts/setup")
	}
	r := &Ring{t: t, Dir: testenv.WriteFiles(t, t.TempDir(), settings())}
	oneThread := ioc.Setenv("OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1") // on a busy host, more would spin while they wait for each other
	r.IOC = ioc.StartPython(t, script, ioc.Python(python, filepath.Join(r.Dir, "channels.csv")), oneThread)
	return r
}

// Files returns the workspace's files by name, for a test that has a folder of its own.
func (r *Ring) Files() map[string]string {
	r.t.Helper()
	files := settings()
	catalog, err := os.ReadFile(filepath.Join(r.Dir, "channels.csv"))
	if err != nil {
		r.t.Fatal(err)
	}
	files["channels.csv"] = string(catalog)
	return files
}

func settings() map[string]string {
	var limits strings.Builder
	limit := func(name, readback, units string, low, high, step float64) {
		fmt.Fprintf(&limits, "[%q]\nmin = %.1f\nmax = %.1f\nunits = %q\nmax_step = %g\nreadback = %q\n\n", name, low, high, units, step, readback)
	}
	limit(HorizontalCorrectors, "SR*-PC-HSTR-*:I", "A", -5, 5, 0.25)
	limit(VerticalCorrectors, "SR*-PC-VSTR-*:I", "A", -5, 5, 0.25)
	limit("SR*-PC-SQUAD-*:SETI", "SR*-PC-SQUAD-*:I", "A", -5, 5, 0.5)
	limit("SR*-PC-Q*:SETI", "SR*-PC-Q*:I", "A", 0, 200, 2)
	limit("LI-RF-MOSC-01:FREQ_SET", "LI-RF-MOSC-01:FREQ", "Hz", 499_677_000, 499_687_000, 100)
	return map[string]string{
		"tandem.toml":        "[control]\nsystem = \"epics\"\ncatalog = [\"channels.csv\"]\ntimeout = \"60s\"\n",
		"safety_limits.toml": limits.String(),
	}
}

// A Channel is one row of the catalog.
type Channel struct {
	Name     string
	Position float64 // in metres along the ring
	Family   string
}

// Channels lists those that fit a pattern, in the order in which the beam passes them.
func (r *Ring) Channels(pattern string) (found []Channel) {
	r.t.Helper()
	rows, err := csv.NewReader(strings.NewReader(r.Files()["channels.csv"])).ReadAll()
	if err != nil {
		r.t.Fatal(err)
	}
	for _, row := range rows[1:] {
		if fits, _ := path.Match(pattern, row[0]); fits {
			position, _ := strconv.ParseFloat(row[4], 64) // the ring as a whole has none
			found = append(found, Channel{Name: row[0], Position: position, Family: row[5]})
		}
	}
	return found
}

// Read reads the channels that fit a pattern with caget, in the order of Channels.
func (r *Ring) Read(pattern string) (values []float64) {
	r.t.Helper()
	args := []string{"-t", "-w", "30", "-g", "15"}
	for _, c := range r.Channels(pattern) {
		args = append(args, c.Name)
	}
	for _, text := range strings.Fields(r.Client("caget", args...)) {
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			r.t.Fatal(err)
		}
		values = append(values, value)
	}
	return values
}
