// Package molecule reads molecules from XYZ, SDF and CSV manifests, and refuses those
// for which a quantum chemistry program would quietly give a wrong answer.
package molecule

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tandem/internal/fault"
)

// Limits on what is read.
const (
	MostAtoms     = 2000
	MostMolecules = 100_000
	MaxFileMB     = 256
	mostLines     = 10_000_000

	closest  = 0.5 // Å; the shortest bond, that of H2, is 0.74
	farthest = 1e4 // Å from the origin
)

// Bad is the fault of a molecule that cannot be read in just one way, or cannot exist.
var Bad = fault.Define("molecule.bad", fault.Invalid, "Correct the file, and run it again.")

// An Atom has a position in ångström.
type Atom struct {
	Number int
	At     [3]float64
	Line   int // of its file
}

// A Molecule is one geometry. Charge and Unpaired are nil unless its file states them.
type Molecule struct {
	Title            string
	Atoms            []Atom
	Charge, Unpaired *int
}

// A Record is one molecule of a file, or why it cannot be used.
type Record struct {
	Molecule
	Err error
}

var symbols = sync.OnceValue(func() []string {
	return strings.Fields(`- H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr
		Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn
		Fr Ra Ac Th Pa U Np Pu Am Cm Bk Cf Es Fm Md No Lr`)
})

// Symbol is the atom's element.
func (a Atom) Symbol() string { return symbols()[a.Number] }

// element reads a symbol in any letter case, a label such as O1, or an atomic number.
func element(label string) (int, error) {
	if number, err := strconv.Atoi(label); err == nil && number >= 1 && number < len(symbols()) {
		return number, nil
	}
	letters := label
	if end := strings.IndexAny(label, "0123456789_('"); end > 0 {
		letters = label[:end]
	}
	number := slices.IndexFunc(symbols(), func(symbol string) bool { return strings.EqualFold(symbol, letters) })
	switch {
	case letters == "D" || letters == "T":
		return 1, nil
	case number < 1:
		return 0, fmt.Errorf("%.20q is not an element", label)
	// In the atom names of proteins and force fields, CA is a carbon and HG a hydrogen.
	case len(letters) == 2 && strings.Contains("CA CD CE CM HE HG HO NA NB ND NE NO OS PA PB", letters):
		return 0, fmt.Errorf("%.20q could be %s or a name for an atom of %c; write one of those", label, symbols()[number], letters[0])
	}
	return number, nil
}

// coordinate reads a number as people, Fortran and Mathematica write it.
func coordinate(word string) (float64, error) {
	plain := strings.Map(func(r rune) rune {
		switch r {
		case ',':
			return '.'
		case '−':
			return '-'
		case 'd', 'D':
			return 'e'
		}
		return r
	}, strings.Replace(word, "*^", "e", 1))
	value, err := strconv.ParseFloat(plain, 64)
	if err != nil || strings.Trim(plain, "0123456789+-.eE") != "" {
		return 0, fmt.Errorf("the coordinate %.20q is not a finite number", word)
	}
	if math.Abs(value) > farthest {
		return 0, fmt.Errorf("the coordinate %.20q is beyond %g Å", word, float64(farthest))
	}
	return value, nil
}

func atomOf(label string, at []string, line int) (atom Atom, err error) {
	atom.Line = line
	atom.Number, err = element(label)
	for i := 0; i < 3 && err == nil; i++ {
		atom.At[i], err = coordinate(at[i])
	}
	return atom, err
}

// Formula is in Hill's order.
func (m Molecule) Formula() string {
	counts := map[string]int{}
	for _, atom := range m.Atoms {
		counts[atom.Symbol()]++
	}
	order := slices.Sorted(maps.Keys(counts))
	if counts["C"] > 0 {
		order = append([]string{"C", "H"}, order...)
	}
	var formula strings.Builder
	for _, symbol := range order {
		if counts[symbol] > 0 {
			formula.WriteString(symbol)
		}
		if counts[symbol] > 1 {
			formula.WriteString(strconv.Itoa(counts[symbol]))
		}
		delete(counts, symbol)
	}
	return formula.String()
}

// XYZ writes the molecule in the plainest form, with its charge and spin as the comment.
func (m Molecule) XYZ() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d\n%s", len(m.Atoms), m.Formula())
	if m.Charge != nil {
		fmt.Fprintf(&text, " charge=%d", *m.Charge)
	}
	if m.Unpaired != nil {
		fmt.Fprintf(&text, " multiplicity=%d", *m.Unpaired+1)
	}
	for _, atom := range m.Atoms {
		fmt.Fprintf(&text, "\n%-2s %16.10f %16.10f %16.10f", atom.Symbol(), atom.At[0], atom.At[1], atom.At[2])
	}
	return text.String() + "\n"
}

// A format finds the text of each molecule, with the number of its first line, and reads such a text's lines.
type format struct {
	find func(text string) iter.Seq2[int, string]
	read func(lines []string, first int, name string) (Molecule, error)
}

var xyz, sdf = format{xyzFrames, frame}, format{sdfRecords, mol}

func (f format) parse(text, name string) (records []Record) {
	text = strings.ReplaceAll(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"), "\r", "\n")
	count := 0
	for range f.find(text) { // before any takes memory
		if count++; count > MostMolecules {
			return tooMany(name)
		}
	}
	if count == 0 {
		return []Record{{Err: Bad.New("%s is empty", name)}}
	}
	for first, one := range f.find(text) {
		m, err := f.read(strings.Split(one, "\n"), first, name)
		records = append(records, Record{m, err})
	}
	return records
}

func blank(line string) bool { return strings.TrimSpace(line) == "" }

// Parse reads the molecules of an XYZ, SDF or MOL text, which messages call name. There is at least one record.
func Parse(text, name string) []Record {
	if max(strings.Count(text, "\n"), strings.Count(text, "\r")) > mostLines { // before each takes memory
		return []Record{{Err: Bad.New("%s has more than %d lines", name, mostLines).WithHint("Split it.")}}
	}
	if isSDF(text) {
		return sdf.parse(text, name)
	}
	return xyz.parse(text, name)
}

// ParseOne is Parse for a text that must hold just one molecule.
func ParseOne(text, name string) (Molecule, error) {
	records := Parse(text, name)
	if len(records) > 1 && records[0].Err == nil {
		if last := records[len(records)-1]; last.Err != nil {
			return Molecule{}, last.Err
		}
		return Molecule{}, Bad.New("%s holds %d molecules, and a job takes one", name, len(records)).WithHint("`tandem jobs run` makes a job of each.")
	}
	return records[0].Molecule, records[0].Err
}

func tooMany(name string) []Record {
	return []Record{{Err: Bad.New("%s holds more than %d molecules", name, MostMolecules).WithHint("Split it.")}}
}
