package ring

import (
	_ "embed"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/testenv"
)

//go:embed optics.py
var opticsScript string

// Optics are the lattice's own figures.
type Optics struct {
	MomentumCompaction float64
	Chromaticity       [2]float64
	Dispersion         []float64 // horizontal, in metres, at each BPM in turn
}

// Design asks pyAT for the optics of the ring as it starts.
func Design(t testing.TB) (optics Optics) {
	t.Helper()
	out, err := exec.Command(filepath.Join(testenv.Root(), ".tools", "ring", "bin", "python"), "-c", opticsScript).Output()
	if err == nil {
		err = json.Unmarshal(out[max(0, strings.Index(string(out), "{")):], &optics)
	}
	if err != nil {
		t.Fatal(err, string(out))
	}
	return optics
}
