package xtb

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/compute/job"
	"tandem/internal/compute/molecule"
	"tandem/internal/compute/orbital"
)

const (
	// mostForHessian is the largest molecule whose optimum is checked to be a minimum, at six gradients an atom.
	mostForHessian = 30
	mostDescents   = 3
)

// Run implements job.Job.
func (r *request) Run(ctx context.Context, b *job.Bench) (err error) {
	l := &log{bench: b}
	defer func() { err = cmp.Or(err, b.Keep("xtb.log", l.text.String())) }()
	m := r.molecule
	if err := b.Keep("input.xyz", m.XYZ()); err != nil {
		return err
	}
	var warnings []string
	if r.Opt {
		if m, warnings, err = r.optimise(ctx, l); err != nil {
			return err
		}
		if err := b.Keep("optimised.xyz", m.XYZ()); err != nil {
			return err
		}
	}
	// Always a call of its own: after --opt, the JSON holds the starting geometry's dipole.
	b.Say("Single point")
	flags := []string{"--json"}
	if r.Cubes {
		flags = append(flags, "--molden")
	}
	if _, err := r.call(ctx, l, m, flags...); err != nil {
		return err
	}
	result, err := read(b, "xtbout.json", parseOutput)
	if err != nil {
		return err
	}
	if err := r.judge(&result, m, warnings); err != nil {
		return err
	}
	if r.Cubes {
		err = r.cubes(ctx, b, &result)
	}
	result.show(b)
	b.Result, _ = json.Marshal(result) // its numbers came from JSON
	return cmp.Or(err, b.Keep("result.json", string(b.Result)+"\n"))
}

// optimise goes downhill to a minimum. From a symmetric start xtb can stop on a saddle point, and calls that converged.
func (r *request) optimise(ctx context.Context, l *log) (m molecule.Molecule, warnings []string, err error) {
	b, m := l.bench, bent(r.molecule)
	if len(m.Atoms) == 1 {
		return m, nil, nil
	}
	flags := []string{"--opt"}
	if len(m.Atoms) > 2 && len(m.Atoms) <= mostForHessian {
		flags = []string{"--ohess"}
	}
	if r.Cycles > 0 {
		flags = append(flags, "--cycles", strconv.Itoa(r.Cycles))
	}
	b.Say("Optimising")
	for descent := 1; ; descent++ {
		printed, err := r.call(ctx, l, m, flags...)
		if err == nil {
			m, err = readGeometry(b, "xtbopt.xyz")
		}
		if m.Charge, m.Unpaired = r.molecule.Charge, r.molecule.Unpaired; err != nil {
			return m, nil, err
		}
		if !strings.Contains(printed, "GEOMETRY OPTIMIZATION CONVERGED") {
			return m, nil, cmp.Or(b.Keep("last.xyz", m.XYZ()), error(NotConverged.New("the optimisation of %s did not converge", m.Formula())))
		}
		// xtb leaves this file, displaced along the imaginary modes, only if there are any.
		if _, err := os.Lstat(b.Path("xtbhess.xyz")); err != nil {
			return m, warnings, nil //nolint:nilerr // no file is the good case
		}
		if descent == mostDescents {
			return m, []string{"The optimised geometry still has an imaginary frequency, so it is not a minimum."}, nil
		}
		warnings = []string{"The first optimum was a saddle point, so the optimisation went on downhill from there."}
		if m, err = readGeometry(b, "xtbhess.xyz"); err != nil {
			return m, nil, err
		}
	}
}

// bent puts a small zigzag into atoms that lie on one line. xtb would keep them there, and reports no imaginary frequency for linear water.
func bent(m molecule.Molecule) molecule.Molecule {
	if len(m.Atoms) < 3 {
		return m
	}
	from := func(i int) (d [3]float64) {
		for axis := range d {
			d[axis] = m.Atoms[i].At[axis] - m.Atoms[0].At[axis]
		}
		return d
	}
	u := from(1)
	length := math.Hypot(u[0], math.Hypot(u[1], u[2]))
	for i := range m.Atoms {
		if v := from(i); math.Hypot(u[1]*v[2]-u[2]*v[1], math.Hypot(u[2]*v[0]-u[0]*v[2], u[0]*v[1]-u[1]*v[0])) > 0.02*length {
			return m
		}
	}
	across := slices.IndexFunc(u[:], func(part float64) bool { return math.Abs(part) < 0.6*length }) // one is at most 1/√3
	m.Atoms = slices.Clone(m.Atoms)
	for i := 1; i < len(m.Atoms); i += 2 {
		m.Atoms[i].At[across] += 0.1
	}
	return m
}

func (r *request) cubes(ctx context.Context, b *job.Bench, result *Result) error {
	b.Say("Evaluating the orbitals")
	wanted := []int{r.occupied() - 1, r.occupied()}
	if result.Gap == nil {
		wanted = wanted[:1]
	}
	w, err := read(b, "molden.input", func(from io.Reader) (orbital.Wavefunction, error) { return orbital.ReadMolden(from, wanted...) })
	if err != nil {
		return err
	}
	grid, values, err := w.Sample(ctx)
	for i := 0; i < len(values) && err == nil; i++ {
		name := []string{"HOMO", "LUMO"}[i]
		cube := Cube{File: strings.ToLower(name) + ".cube", Orbital: wanted[i] + 1, Norm: grid.Norm(values[i]), Points: grid.Points, Spacing: grid.Spacing}
		title := fmt.Sprintf("%s of %s, %s: orbital %d at %.4f eV", name, result.Formula, result.Method, cube.Orbital, result.Orbitals[wanted[i]])
		_, err = b.Save(cube.File, func(to io.Writer) error { return w.WriteCube(to, title, grid, values[i]) })
		if result.Cubes = append(result.Cubes, cube); result.degenerate(wanted[i]) {
			result.Warnings = append(result.Warnings, "The "+name+" is degenerate, so its cube is one of many equally good choices.")
		}
	}
	return err
}
