package molecule

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A table is the connection table of a MOL record, in the V2000 or the V3000 format.
type table struct {
	atoms            []Atom
	charge, radicals []int     // by atom; a radical is 1 for a singlet, 2 for a doublet, 3 for a triplet
	bonds            []float64 // the sum of each atom's bond orders
	neighbours       []int     // how many bonds each atom has
	line             int       // being read
}

func sdfRecords(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		first, from, number, at := 1, 0, 0, 0
		for line := range strings.Lines(text) {
			if number++; strings.HasPrefix(line, "$$$$") {
				if !blank(text[from:at]) && !yield(first, text[from:at-1]) {
					return
				}
				first, from = number+1, at+len(line)
			}
			at += len(line)
		}
		if !blank(text[from:]) {
			yield(first, text[from:])
		}
	}
}

// versionless matches a counts line of any version, or none, and the first atom below it.
var versionless = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[\r\n])[ \d]{2}\d[ \d]{2}\d[^.\r\n]*\r?[\r\n](?: *-?\d+\.\d+){3} +[A-Za-z]`)
})

func isSDF(text string) bool {
	const header = 1024 // bytes; four lines of 80, and room to spare
	return strings.Contains(text, "M  END") || strings.Contains(text, " V2000") || versionless().MatchString(text[:min(len(text), header)])
}

// findTable returns the index of a record's counts line, and that of the line after its table: -1 if it has been cut short.
func findTable(lines []string) (counts, end int) {
	end = slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "M  END") })
	// Blank header lines are often lost or added, so the counts are not sought by their place.
	counts = slices.IndexFunc(lines, func(line string) bool {
		line = strings.TrimSpace(line)
		return strings.HasSuffix(line, "V2000") || strings.HasSuffix(line, "V3000")
	})
	if counts >= 0 {
		return counts, end
	}
	counts = 3
	for i := 1; i < len(lines); i++ {
		if versionless().MatchString(lines[i-1] + "\n" + lines[i]) {
			counts = i - 1
			break
		}
	}
	// The format had no end mark before it had versions.
	if end < 0 {
		end = slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, ">") })
	}
	if end < 0 {
		end = len(lines)
	}
	return counts, end
}

func mol(lines []string, first int, name string) (m Molecule, err error) {
	counts, end := findTable(lines)
	if end <= counts {
		return m, Bad.New("%s line %d: the record that starts here has no table that ends in \"M  END\"", name, first)
	}
	dimensions := ""
	if counts >= 2 {
		dimensions = column(lines[counts-2], 20, 22)
	}
	if counts >= 3 {
		m.Title = strings.TrimSpace(lines[counts-3])
	}
	t := &table{line: first + counts}
	if strings.Contains(lines[counts], "V3000") {
		err = t.readV3000(lines[counts+1 : end])
	} else {
		err = t.readV2000(lines[counts:end])
	}
	switch {
	case err != nil:
		return m, Bad.New("%s line %d: %s", name, t.line, err)
	case len(t.atoms) == 0 || len(t.atoms) > MostAtoms:
		return m, Bad.New("%s line %d: a molecule must have 1 to %d atoms", name, first+counts, MostAtoms)
	case len(t.atoms) > 1 && dimensions == "2D" || dimensions != "3D" && t.isFlattened():
		return m, Bad.New("%s line %d: it is a 2D drawing, not a geometry", name, first+max(counts-2, 0)).WithHint("Export it in 3D, with its hydrogens.")
	}
	charge, unpaired := 0, 0
	for i, atom := range t.atoms {
		charge, unpaired = charge+t.charge[i], unpaired+max(0, t.radicals[i]-1)
		if t.lacksHydrogen(i) {
			return m, Bad.New("%s line %d: this %s has too few bonds, so its hydrogens are missing", name, atom.Line, atom.Symbol()).
				WithHint("Export it with explicit hydrogens, or mark the atom as charged or as a radical.")
		}
	}
	if m.Atoms = t.atoms; charge != 0 {
		m.Charge = &charge
	}
	if unpaired > 0 {
		m.Unpaired = &unpaired
	}
	return m, m.checkDistances(name)
}

// isFlattened reports whether every z is 0 although a carbon has four neighbours, which never lie in its plane.
func (t *table) isFlattened() bool {
	tetrahedral := false
	for i, atom := range t.atoms {
		if atom.At[2] != 0 {
			return false
		}
		tetrahedral = tetrahedral || atom.Number == 6 && t.neighbours[i] == 4
	}
	return tetrahedral
}

func (t *table) lacksHydrogen(i int) bool {
	wanted := map[string]int{"C": 4, "Si": 4, "N": 3, "P": 3, "O": 2, "S": 2}[t.atoms[i].Symbol()]
	switch wanted {
	case 0:
		return false
	case 4:
		wanted -= max(t.charge[i], -t.charge[i])
	default:
		wanted += t.charge[i]
	}
	return t.radicals[i] == 0 && t.bonds[i] < float64(wanted)
}

func column(line string, from, to int) string {
	return strings.TrimSpace(line[min(from, len(line)):min(to, len(line))])
}

func integers(words ...string) ([]int, error) {
	numbers := make([]int, len(words))
	for i, word := range words {
		number, err := strconv.ParseInt(word, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("%.20q is not a whole number", word)
		}
		numbers[i] = int(number)
	}
	return numbers, nil
}

func (t *table) add(label string, at []string) error {
	atom, err := atomOf(label, at, t.line)
	t.atoms, t.charge, t.radicals, t.bonds = append(t.atoms, atom), append(t.charge, 0), append(t.radicals, 0), append(t.bonds, 0)
	t.neighbours = append(t.neighbours, 0)
	return err
}

func (t *table) bond(a, b, kind string) error {
	n, err := integers(a, b, kind)
	if err != nil || min(n[0], n[1]) < 1 || max(n[0], n[1]) > len(t.atoms) {
		return errors.New("it is not a bond between two of the atoms; check the counts of atoms and bonds")
	}
	order := 1.0
	switch n[2] {
	case 2, 3:
		order = float64(n[2])
	case 4: // aromatic
		order = 1.5
	}
	t.bonds[n[0]-1] += order
	t.bonds[n[1]-1] += order
	t.neighbours[n[0]-1]++
	t.neighbours[n[1]-1]++
	return nil
}

func (t *table) readV2000(lines []string) error {
	counts, err := integers(column(lines[0], 0, 3), column(lines[0], 3, 6))
	if err != nil {
		return fmt.Errorf("the counts of atoms and bonds: %w", err)
	}
	atoms, bonds := counts[0], counts[1]
	if atoms < 0 || bonds < 0 || atoms+bonds >= len(lines) {
		return fmt.Errorf("it counts %d atoms and %d bonds, but %d lines follow", atoms, bonds, len(lines)-1)
	}
	superseded := false
	for i, line := range lines[1:] {
		t.line++
		switch w := strings.Fields(line); {
		case i < atoms:
			err = t.atomV2000(line)
		case i < atoms+bonds:
			err = t.bond(column(line, 0, 3), column(line, 3, 6), column(line, 6, 9))
		case strings.HasPrefix(line, "M  CHG") || strings.HasPrefix(line, "M  RAD"):
			if !superseded { // these lines replace all that the atoms' own lines say
				clear(t.charge)
				clear(t.radicals)
			}
			superseded, err = true, t.property(w[1][:3], w[2:])
		case i == atoms+bonds && len(w) > 0 && strings.ContainsAny(w[0][:1], "-0123456789"):
			err = errors.New("there are more atoms or bonds than the counts say")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *table) atomV2000(line string) error {
	w := strings.Fields(line)
	if len(line) > 31 && line[5] == '.' && line[15] == '.' && line[25] == '.' { // wide numbers touch
		w = append([]string{column(line, 0, 10), column(line, 10, 20), column(line, 20, 30)}, strings.Fields(line[30:])...)
	}
	if len(w) < 4 {
		return errors.New("it is not three coordinates and an element; check the count of atoms")
	}
	if err := t.add(w[3], w[:3]); err != nil || len(w) < 6 {
		return err
	}
	code, err := integers(w[5])
	switch last := len(t.atoms) - 1; {
	case err != nil:
	case code[0] == 4:
		t.radicals[last] = 2
	case code[0] >= 1 && code[0] <= 7:
		t.charge[last] = 4 - code[0]
	}
	return err
}

func (t *table) property(key string, w []string) error {
	n, err := integers(w...)
	if err != nil || len(n) == 0 || len(n) != 1+2*n[0] {
		return fmt.Errorf("%s is not a count and that many pairs of an atom and a number", key)
	}
	for pair := range slices.Chunk(n[1:], 2) {
		if pair[0] < 1 || pair[0] > len(t.atoms) {
			return fmt.Errorf("there is no atom %d", pair[0])
		}
		map[string][]int{"CHG": t.charge, "RAD": t.radicals}[key][pair[0]-1] = pair[1]
	}
	return nil
}

func (t *table) readV3000(lines []string) (err error) {
	var section, count string
	var joined strings.Builder
	places := map[string]string{} // of atoms, by their own indices, which may have gaps
	for _, line := range lines {
		t.line++
		text, continues := strings.CutSuffix(strings.TrimRight(strings.TrimPrefix(line, "M  V30 "), " \t"), "-")
		if joined.WriteString(text); continues {
			continue
		}
		w := strings.Fields(joined.String())
		joined.Reset()
		switch {
		case len(w) < 2:
		case w[0] == "COUNTS":
			count = w[1]
		case w[0] == "BEGIN":
			section = w[1]
		case w[0] == "END":
			section = ""
		case section == "ATOM" && len(w) >= 5:
			err = t.add(w[1], w[2:5])
			places[w[0]] = strconv.Itoa(len(t.atoms))
			for _, word := range w[5:] {
				if key, value, _ := strings.Cut(word, "="); err == nil && (key == "CHG" || key == "RAD") {
					err = t.property(key, []string{"1", places[w[0]], value})
				}
			}
		case section == "BOND" && len(w) >= 4:
			err = t.bond(places[w[2]], places[w[3]], w[1])
		}
		if err != nil {
			return err
		}
	}
	if count != strconv.Itoa(len(t.atoms)) {
		return fmt.Errorf("the count of atoms is %.20q, but the table has %d", count, len(t.atoms))
	}
	return nil
}
