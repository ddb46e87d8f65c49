// Package orbital evaluates the orbitals of xtb's Molden files on a grid, and writes Gaussian cube files.
// All lengths are in bohr.
package orbital

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/fault"
)

// BadMolden is the fault of a Molden file that is not as xtb writes them.
var BadMolden = fault.Define("job.bad_molden", fault.Failed, "Use xtb 6.5 or later.")

// An Atom is a nucleus.
type Atom struct {
	Number int
	At     [3]float64
}

// A Primitive is one Gaussian. Its coefficient holds its normalisation, as in xtb's files.
type Primitive struct{ Exponent, Coefficient float64 }

// A Shell is the functions s; or x y z; or xx yy zz xy xz yz, on one atom.
type Shell struct {
	Atom, L    int
	Primitives []Primitive
}

func (s Shell) functions() int { return (s.L + 1) * (s.L + 2) / 2 }

// A Wavefunction is a basis, and some orbitals as coefficients of its functions.
type Wavefunction struct {
	Atoms    []Atom
	Shells   []Shell
	Orbitals [][]float64
}

type moldenReader struct {
	Wavefunction
	wanted    []int
	section   string
	atom      int // whose shells follow
	awaited   int // primitives of the last shell
	functions int
	orbital   int
	inHeader  bool
}

// ReadMolden keeps only the wanted orbitals, which count from 0, since a large molecule's file has millions of coefficients.
func ReadMolden(from io.Reader, wanted ...int) (Wavefunction, error) {
	r := &moldenReader{wanted: wanted, atom: -1, orbital: -1}
	r.Orbitals = make([][]float64, len(wanted))
	lines := bufio.NewScanner(from)
	for number := 1; lines.Scan(); number++ {
		if err := r.read(strings.TrimSpace(lines.Text())); err != nil {
			return Wavefunction{}, BadMolden.New("the Molden file's line %d: %s", number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return Wavefunction{}, BadMolden.New("the Molden file: %w", err)
	}
	for i, orbital := range r.Orbitals {
		if len(orbital) != r.functions || r.functions == 0 || r.awaited > 0 {
			return Wavefunction{}, BadMolden.New("the Molden file has %d coefficients of orbital %d, for %d functions", len(orbital), wanted[i]+1, r.functions)
		}
	}
	return r.Wavefunction, nil
}

func (r *moldenReader) read(line string) error {
	switch {
	case line == "":
	case line[0] == '[':
		r.section = strings.ToUpper(strings.Join(strings.Fields(line), ""))
		if strings.HasPrefix(r.section, "[5D") || strings.HasPrefix(r.section, "[ATOMS]") && r.section != "[ATOMS]AU" {
			return errors.New("only cartesian functions and atomic units are supported")
		}
	case r.section == "[ATOMS]AU":
		n, err := numbers(strings.Fields(line)[1:], 5)
		if err != nil {
			return err
		}
		r.Atoms = append(r.Atoms, Atom{int(n[1]), [3]float64(n[2:])})
	case r.section == "[GTO]":
		return r.basis(strings.Fields(line))
	case r.section == "[MO]":
		return r.coefficient(line)
	}
	return nil
}

func numbers(words []string, count int) ([]float64, error) {
	if len(words) != count {
		return nil, fmt.Errorf("it has %d numbers, not %d", len(words), count)
	}
	values := make([]float64, count)
	for i, word := range words {
		value, err := strconv.ParseFloat(strings.Replace(word, "D", "E", 1), 64)
		if err != nil || math.IsNaN(value) || math.Abs(value) > 1e9 {
			return nil, fmt.Errorf("%.30q is not a usable number", word)
		}
		values[i] = value
	}
	return values, nil
}

func (r *moldenReader) basis(words []string) error {
	l := slices.Index([]string{"s", "p", "d"}, words[0])
	if l >= 0 && r.awaited == 0 {
		n, err := numbers(words[1:], 2)
		if err != nil || n[0] < 1 || n[1] != 1 || r.atom < 0 {
			return errors.New("it is not an unscaled shell of an atom")
		}
		r.Shells, r.awaited = append(r.Shells, Shell{Atom: r.atom, L: l}), int(n[0])
		r.functions += r.Shells[len(r.Shells)-1].functions()
		return nil
	}
	n, err := numbers(words, 2)
	switch {
	case err != nil:
		return fmt.Errorf("it is no atom, primitive or s, p or d shell: %w", err)
	case r.awaited > 0 && n[0] < 1e-6:
		return errors.New("the exponent is not positive")
	case r.awaited > 0:
		shell := &r.Shells[len(r.Shells)-1]
		shell.Primitives, r.awaited = append(shell.Primitives, Primitive{n[0], n[1]}), r.awaited-1
	case n[1] != 0 || n[0] < 1 || int(n[0]) > len(r.Atoms):
		return errors.New("it names no atom")
	default:
		r.atom = int(n[0]) - 1
	}
	return nil
}

func (r *moldenReader) coefficient(line string) error {
	header := strings.Contains(line, "=")
	if header && !r.inHeader {
		r.orbital++
	}
	r.inHeader = header
	i := slices.Index(r.wanted, r.orbital)
	if header || i < 0 {
		return nil
	}
	n, err := numbers(strings.Fields(line), 2)
	if err != nil {
		return err
	}
	if int(n[0]) != len(r.Orbitals[i])+1 {
		return errors.New("the coefficients are out of order")
	}
	r.Orbitals[i] = append(r.Orbitals[i], n[1])
	return nil
}
