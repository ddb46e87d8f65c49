package molecule

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// words splits a line at spaces and semicolons, and at commas unless they are decimal ones.
func words(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	found := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == ';' || r == '"' })
	if len(found) == 0 || len(found) >= 4 && !strings.Contains(found[0], ",") && !strings.HasSuffix(found[1], ",") {
		return found
	}
	if split := strings.Fields(strings.ReplaceAll(strings.Join(found, " "), ",", " ")); len(split) <= 4 {
		return split
	}
	return found
}

func xyzAtom(line string, number int) (Atom, error) {
	w := words(line)
	if len(w) < 4 {
		return Atom{}, fmt.Errorf("%.60q is not an element and three coordinates", strings.TrimSpace(line))
	}
	if _, err := strconv.Atoi(w[0]); err == nil && len(w) > 4 {
		return Atom{}, errors.New("it starts with a number and has more than four columns, so the element's column is not known")
	}
	return atomOf(w[0], w[1:], number)
}

// mayBeShifted reports whether a line fits GAMESS, which puts the nuclear charge before x, or Gaussian, which may put 0 or -1 there.
func mayBeShifted(w []string, atom Atom) bool {
	_, err := coordinate(w[len(w)-1])
	return len(w) == 5 && err == nil && (atom.At[0] == float64(atom.Number) || w[1] == "0" || w[1] == "-1")
}

func atomCount(line string) (int, bool) {
	w := words(line)
	if len(w) == 0 || len(w) > 2 || len(w) == 2 && !strings.EqualFold(w[1], "atoms") {
		return 0, false
	}
	count, err := strconv.Atoi(w[0])
	return count, err == nil
}

// xyzFrames takes a frame to run from one atom count to the next, so a wrong count spoils only its own frame.
func xyzFrames(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var first, from, number, at, comment int
		for line := range strings.Lines(text) {
			number++
			_, counted := atomCount(line)
			if counted && number != comment || first == 0 && len(words(line)) > 0 { // a comment may be a number
				if first > 0 && !yield(first, text[from:at-1]) {
					return
				}
				if first, from = number, at; counted {
					comment = number + 1
				}
			}
			at += len(line)
		}
		if first > 0 {
			yield(first, text[from:])
		}
	}
}

// frame reads lines whose first has the given number. The count and the comment may be left out.
func frame(lines []string, first int, name string) (m Molecule, err error) {
	count, counted := atomCount(lines[0])
	start := 0
	if counted {
		start = 1
	}
	if counted && len(lines) > 1 {
		if _, notAtom := xyzAtom(lines[1], 0); notAtom != nil {
			m.Title, start = strings.TrimSpace(lines[1]), 2
		}
	}
	if err := cmp.Or(checkExtended(m.Title), m.readComment()); err != nil {
		return m, Bad.New("%s line %d: %s", name, first+1, err)
	}
	allShifted, allNumbered := true, true
	for i := start; i < len(lines); i++ {
		w := words(lines[i])
		if len(w) == 0 {
			continue
		}
		if counted && count == len(m.Atoms) && isQM9Trailer(lines[i:]) {
			break
		}
		atom, err := xyzAtom(lines[i], first+i)
		if err != nil && i == 0 {
			return m, Bad.New("%s line %d is neither a count of atoms nor an atom: %s", name, first, err)
		} else if err != nil {
			return m, Bad.New("%s line %d: %s", name, first+i, err)
		}
		allShifted = allShifted && mayBeShifted(w, atom)
		allNumbered = allNumbered && unicode.IsDigit(rune(w[0][0]))
		if m.Atoms = append(m.Atoms, atom); len(m.Atoms) > MostAtoms {
			return m, Bad.New("%s line %d: a molecule may have at most %d atoms", name, first+i, MostAtoms)
		}
	}
	if counted && count != len(m.Atoms) {
		return m, Bad.New("%s line %d: the count of atoms is %d, but %d follow", name, first, count, len(m.Atoms))
	}
	if len(m.Atoms) == 0 {
		return m, Bad.New("%s line %d: it has no atoms", name, first)
	}
	if allShifted && len(m.Atoms) > 1 {
		return m, Bad.New("%s line %d: every atom has four numbers, of which the first could be x, a nuclear charge or a flag", name, m.Atoms[0].Line).
			WithHint("Keep only the element and its three coordinates.")
	}
	if allNumbered && m.hasTypeNumbers() {
		return m, Bad.New("%s line %d: the first column seems to number the types of atom, as LAMMPS does, and not their elements", name, m.Atoms[0].Line).
			WithHint("Write each element's symbol there.")
	}
	m.readPair()
	return m, m.checkDistances(name)
}

// isQM9Trailer reports whether lines are what QM9 puts after the atoms: the frequencies, and then SMILES and InChI.
func isQM9Trailer(lines []string) bool {
	var rows [][]string
	for _, line := range lines {
		if w := strings.Fields(line); len(w) > 0 {
			rows = append(rows, w)
		}
	}
	notDecimal := func(word string) bool {
		_, err := coordinate(word)
		return err != nil || !strings.Contains(word, ".")
	}
	notNames := func(w []string) bool { return len(w) > 2 || !notDecimal(w[0]) || w[0][0] == '$' }
	return len(rows) <= 3 && !slices.ContainsFunc(rows[0], notDecimal) && !slices.ContainsFunc(rows[1:], notNames)
}

// hasTypeNumbers reports whether the atoms' numbers are 1, 2 and so on without a gap, which few molecules' elements are.
func (m Molecule) hasTypeNumbers() bool {
	seen, highest := map[int]bool{}, 0
	for _, atom := range m.Atoms {
		seen[atom.Number], highest = true, max(highest, atom.Number)
	}
	byLAMMPS := strings.HasPrefix(m.Title, "Atoms. Timestep")
	return byLAMMPS || len(m.Atoms) > 2 && highest > 1 && len(seen) == highest
}
