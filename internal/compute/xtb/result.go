package xtb

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/compute/job"
	"tandem/internal/compute/molecule"
)

const debyePerAtomicUnit = 2.541746

// A Result is what the job found, at the final geometry.
type Result struct {
	Formula     string     `json:"formula"`
	Method      string     `json:"method"`
	Version     string     `json:"xtb_version"`
	Charge      int        `json:"charge"`
	Unpaired    int        `json:"uhf"`
	Solvent     string     `json:"solvent,omitempty"`
	Energy      float64    `json:"energy_hartree"`
	Gap         *float64   `json:"gap_ev,omitempty"` // nil if the basis has no LUMO
	Dipole      [3]float64 `json:"dipole_vector_debye"`
	Warnings    []string   `json:"warnings,omitempty"`
	Cubes       []Cube     `json:"cubes,omitempty"`
	HOMO        int        `json:"homo"` // counting from 1
	Elements    []string   `json:"elements"`
	Charges     []float64  `json:"partial_charges"`
	Orbitals    []float64  `json:"orbital_energies_ev"`
	Occupations []float64  `json:"occupations"`
}

// A Cube describes one of the job's cube files.
type Cube struct {
	File    string  `json:"file"`
	Orbital int     `json:"orbital"`
	Norm    float64 `json:"norm"` // the integral of its square
	Points  [3]int  `json:"points"`
	Spacing float64 `json:"spacing_bohr"`
}

// parseOutput reads the JSON of xtb 6.5 to 6.7, whose keys differ in what follows a slash.
func parseOutput(from io.Reader) (r Result, err error) {
	var raw map[string]json.RawMessage
	if err := json.NewDecoder(from).Decode(&raw); err != nil {
		return r, Failed.New("xtb's results are not all numbers: %s", err)
	}
	values := map[string]json.RawMessage{}
	for key, value := range raw {
		key, _, _ = strings.Cut(key, "/")
		values[strings.TrimSpace(key)] = value
	}
	for key, into := range map[string]any{"total energy": &r.Energy, "HOMO-LUMO gap": &r.Gap, "dipole": &r.Dipole, "partial charges": &r.Charges,
		"orbital energies": &r.Orbitals, "fractional occupation": &r.Occupations, "method": &r.Method, "xtb version": &r.Version} {
		if err := json.Unmarshal(values[key], into); err != nil {
			return r, Failed.New("xtb's results lack %q", key).WithHint("Use xtb 6.5 or later.")
		}
	}
	for i := range r.Dipole {
		r.Dipole[i] *= debyePerAtomicUnit
	}
	return r, nil
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// judge holds xtb's answer against the question, and completes it.
func (r *request) judge(result *Result, m molecule.Molecule, warnings []string) error {
	result.Formula, result.Charge, result.Unpaired, result.Solvent, result.HOMO = m.Formula(), *m.Charge, *m.Unpaired, r.Solvent, r.occupied()
	for _, atom := range m.Atoms {
		result.Elements = append(result.Elements, atom.Symbol())
	}
	if err := r.fits(len(result.Orbitals)); err != nil {
		return err
	}
	if len(result.Charges) != len(m.Atoms) || math.Abs(sum(result.Charges)-float64(*m.Charge)) > 0.01 || math.Abs(sum(result.Occupations)-float64(r.electrons)) > 0.01 {
		return Failed.New("xtb answered for %d atoms with %.2f electrons and a charge of %.2f, and was asked about %d with %d and %d",
			len(result.Charges), sum(result.Occupations), sum(result.Charges), len(m.Atoms), r.electrons, *m.Charge)
	}
	if result.HOMO == len(result.Orbitals) {
		result.Gap, warnings = nil, append(warnings, "Every orbital of the basis is occupied, so there is no LUMO and no gap.")
	}
	if *m.Unpaired == 0 && slices.ContainsFunc(result.Occupations, func(n float64) bool { return n > 0.1 && n < 1.9 }) {
		warnings = append(warnings, "Some orbitals are partly filled, so this is not a closed shell. Check the unpaired electrons (uhf).")
	}
	if *m.Charge != 0 && len(m.Atoms) > 1 {
		warnings = append(warnings, "An ion's dipole depends on the origin of its coordinates.")
	}
	result.Warnings = append(r.molecule.Doubts(), warnings...)
	return nil
}

func (r *Result) degenerate(i int) bool {
	near := func(j int) bool { return j >= 0 && j < len(r.Orbitals) && math.Abs(r.Orbitals[j]-r.Orbitals[i]) < 1e-3 }
	return near(i-1) || near(i+1)
}

func (r *Result) show(b *job.Bench) {
	b.Scalars = map[string]any{}
	var rows [][]string
	add := func(key, label, format string, value float64) {
		b.Scalars[key], rows = value, append(rows, append([]string{label}, strings.Fields(fmt.Sprintf(format, value))...))
	}
	add("energy_hartree", "Energy", "%.8f Eh", r.Energy)
	add("homo_ev", "HOMO", "%.4f eV", r.Orbitals[r.HOMO-1])
	if r.Gap != nil {
		add("lumo_ev", "LUMO", "%.4f eV", r.Orbitals[r.HOMO])
		add("gap_ev", "Gap", "%.4f eV", *r.Gap)
	}
	add("dipole_debye", "Dipole", "%.3f D", math.Round(1e6*math.Hypot(r.Dipole[0], math.Hypot(r.Dipole[1], r.Dipole[2])))/1e6)
	b.Blocks = append(b.Blocks, block.OfTable(b.Summary, []string{"quantity", "value", "units"}, rows))
	b.Warn(r.Warnings)
}
