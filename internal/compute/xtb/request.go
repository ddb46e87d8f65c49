// Package xtb runs the xtb program, and catches the cases in which it ends well with a wrong answer.
package xtb

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/compute/job"
	"tandem/internal/compute/molecule"
	"tandem/internal/fault"
)

const (
	heaviest   = 86 // radon
	mostCycles = 10_000
	solvents   = "acetone acetonitrile aniline benzaldehyde benzene ch2cl2 chcl3 cs2 dioxane dmf dmso ethanol ether ethylacetate furane " +
		"hexadecane hexane methanol nitromethane octanol phenol thf toluene water woctanol"
)

// Solvents lists those that xtb knows.
func Solvents() []string { return strings.Fields(solvents) }

// Impossible is the fault of a charge or a spin that the molecule cannot have.
var Impossible = fault.Define("job.impossible_state", fault.Invalid, "Give the charge with --charge, and the unpaired electrons with --uhf.")

// Kind describes the job.
func Kind() job.Kind {
	return job.Kind{Name: "xtb", About: "A molecule's energy, gap, dipole, geometry and orbitals, by xtb", Molecular: true,
		Scalars: []string{"energy_hartree", "gap_ev", "dipole_debye", "homo_ev", "lumo_ev"}, New: func() job.Job { return &request{} }}
}

type request struct {
	XYZ     string `json:"xyz" doc:"the molecule as XYZ or MOL text, in ångström"`
	Name    string `json:"name" doc:"what to call the molecule"`
	Charge  *int   `json:"charge" alias:"chrg" doc:"the total charge (default: the file's, else 0)"`
	UHF     *int   `json:"uhf" doc:"unpaired electrons (default: the file's, else 0)"`
	Method  string `json:"method" doc:"gfn2 (the default) or gfn1"`
	Solvent string `json:"solvent" doc:"an implicit solvent (ALPB), such as water"`
	Opt     bool   `json:"opt" doc:"optimise the geometry first"`
	Cycles  int    `json:"cycles" doc:"the most cycles of an optimisation"`
	Cubes   bool   `json:"cubes" doc:"save homo.cube and lumo.cube"`

	molecule  molecule.Molecule // with its charge and spin
	electrons int               // of the valence shells
	program   string
}

// valence counts the electrons that the GFN methods treat. Lanthanides keep their f electrons in the core.
func valence(number int) int {
	for _, row := range [][2]int{{80, 78}, {72, 68}, {57, number - 3}, {55, 54}, {48, 46}, {37, 36}, {30, 28}, {19, 18}, {11, 10}, {3, 2}} {
		if from, core := row[0], row[1]; number >= from {
			return number - core
		}
	}
	return number
}

// mostOrbitals bounds the size of an atom's basis.
func (r *request) mostOrbitals(number int) int {
	switch {
	case number == 1 && r.Method == "gfn2":
		return 1
	case number <= 9:
		return 4
	}
	return 9
}

// Check implements job.Job.
func (r *request) Check() (summary string, err error) {
	if strings.TrimSpace(r.XYZ) == "" {
		return "", molecule.Bad.New("xyz is empty: it must hold the molecule's text")
	}
	if r.molecule, err = molecule.ParseOne(r.XYZ, cmp.Or(fmt.Sprintf("%.80s", r.Name), "xyz")); err != nil {
		return "", err
	}
	m := &r.molecule
	m.Charge, m.Unpaired = cmp.Or(r.Charge, m.Charge, new(0)), cmp.Or(r.UHF, m.Unpaired, new(0))
	if err := cmp.Or(r.checkOptions(), r.checkElectrons()); err != nil {
		return "", err
	}
	parts := []string{m.Formula(), r.Method}
	if r.Name != "" {
		parts[0] = fmt.Sprintf("%.60s (%s)", r.Name, parts[0])
	}
	add := func(holds bool, text string) {
		if holds {
			parts = append(parts, text)
		}
	}
	add(*m.Charge != 0, fmt.Sprintf("charge %+d", *m.Charge))
	add(*m.Unpaired != 0, fmt.Sprintf("%d unpaired", *m.Unpaired))
	add(r.Solvent != "", "in "+r.Solvent)
	add(r.Opt, "optimised")
	add(r.Cubes, "cubes")
	return strings.Join(parts, ", "), nil
}

func (r *request) checkOptions() error {
	method := strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(cmp.Or(r.Method, "2")), "-xtb"), "gfn")
	if method != "1" && method != "2" {
		return job.Bad.New("the method %.40q is neither gfn2 nor gfn1", r.Method)
	}
	r.Method = "gfn" + method
	solvent := strings.ToLower(strings.ReplaceAll(r.Solvent, " ", ""))
	solvent = cmp.Or(map[string]string{"h2o": "water", "chloroform": "chcl3", "dichloromethane": "ch2cl2", "dcm": "ch2cl2", "furan": "furane"}[solvent], solvent)
	if known := Solvents(); solvent == "none" || solvent == "gas" {
		solvent = ""
	} else if solvent != "" && !slices.Contains(known, solvent) {
		return job.Bad.New("xtb has no solvent %.40q%s", r.Solvent, fault.DidYouMean(solvent, known)).WithHint("It has these: %s.", strings.Join(known, ", "))
	}
	if r.Solvent = solvent; r.Cycles < 0 || r.Cycles > mostCycles || r.Cycles > 0 && !r.Opt {
		return job.Bad.New("cycles must be from 1 to %d, and goes with opt", mostCycles)
	}
	return nil
}

func (r *request) checkElectrons() error {
	m, neutral, orbitals := r.molecule, 0, 0
	for _, atom := range m.Atoms {
		if atom.Number > heaviest {
			return molecule.Bad.New("xtb has no parameters for %s (element %d): they end at radon", atom.Symbol(), atom.Number).WithHint("Use another program for this molecule.")
		}
		neutral, orbitals = neutral+valence(atom.Number), orbitals+r.mostOrbitals(atom.Number)
	}
	charge, unpaired := *m.Charge, *m.Unpaired
	switch r.electrons = neutral - charge; {
	case charge >= neutral:
		return Impossible.New("a charge of %+d leaves %s no valence electrons", charge, m.Formula())
	case charge < neutral-2*orbitals:
		return Impossible.New("at a charge of %+d, %s has more electrons than its basis can hold", charge, m.Formula())
	case unpaired < 0 || unpaired > r.electrons || (r.electrons-unpaired)%2 != 0:
		return Impossible.New("at a charge of %d, %s has %d valence electrons, so it cannot have %d unpaired", charge, m.Formula(), r.electrons, unpaired)
	}
	return r.fits(orbitals)
}

// occupied counts the orbitals that hold an electron of the majority spin. The last is the HOMO.
func (r *request) occupied() int { return (r.electrons + *r.molecule.Unpaired) / 2 }

func (r *request) fits(orbitals int) error {
	if r.occupied() > orbitals {
		return Impossible.New("%d valence electrons with %d unpaired need %d orbitals, which is more than the basis of %s has",
			r.electrons, *r.molecule.Unpaired, r.occupied(), r.molecule.Formula())
	}
	return nil
}
