package molecule

import (
	"fmt"
	"math"
	"slices"
)

// Distances as shares of a single bond's length. A triple bond, as in N2, has 0.77.
const (
	impossibleShare = 0.6
	doubtfulShare   = 0.74
)

// radii are the single-bond covalent radii of Pyykkö and Atsumi, in pm, by atomic number.
var radii = [...]float64{0, 32, 46,
	133, 102, 85, 75, 71, 63, 64, 67,
	155, 139, 126, 116, 111, 103, 99, 96,
	196, 171, 148, 136, 134, 122, 119, 116, 111, 110, 112, 118, 124, 121, 121, 116, 114, 117,
	210, 185, 163, 154, 147, 138, 128, 125, 125, 120, 128, 136, 142, 140, 140, 136, 133, 131,
	232, 196, 180, 163, 176, 174, 173, 172, 168, 169, 168, 167, 166, 165, 164, 170, 162,
	152, 146, 137, 131, 129, 122, 123, 124, 133, 144, 144, 151, 145, 147, 142,
	223, 201, 186, 175, 169, 170, 171, 172, 166, 166, 168, 168, 165, 167, 173, 176, 161,
}

// A pair is two atoms of one molecule.
type pair struct{ a, b Atom }

func (p pair) squareDistance() float64 {
	x, y, z := p.a.At[0]-p.b.At[0], p.a.At[1]-p.b.At[1], p.a.At[2]-p.b.At[2]
	return x*x + y*y + z*z
}

func (p pair) distance() float64 { return math.Sqrt(p.squareDistance()) }

func (p pair) singleBond() float64 { return (radii[p.a.Number] + radii[p.b.Number]) / 100 }

func (p pair) String() string {
	return fmt.Sprintf("%s and %s are %.2f Å apart", p.a.Symbol(), p.b.Symbol(), p.distance())
}

// tightest finds the pair whose distance is the least share of its own measure, and that share: +Inf if there is no such pair.
func (m Molecule) tightest(measure func(pair) float64) (found pair, share float64) {
	least := math.Inf(1)
	for i, second := range m.Atoms {
		for _, first := range m.Atoms[:i] {
			p := pair{first, second}
			length := measure(p)
			if square := p.squareDistance() / (length * length); square < least {
				found, least = p, square
			}
		}
	}
	return found, math.Sqrt(least)
}

// Nearest returns the two atoms that are closest together, and their distance: +Inf for a lone atom.
func (m Molecule) Nearest() (a, b Atom, distance float64) {
	p, distance := m.tightest(func(pair) float64 { return 1 })
	return p.a, p.b, distance
}

// checkDistances refuses a geometry that the named elements cannot have.
func (m Molecule) checkDistances(name string) error {
	if a, b, distance := m.Nearest(); distance < closest {
		return Bad.New("%s lines %d and %d: %s and %s overlap, being %.3g Å apart", name, a.Line, b.Line, a.Symbol(), b.Symbol(), distance).
			WithHint("Remove an atom that is there twice, and give coordinates in ångström.")
	}
	// Two atoms alone may be a point on the repulsive wall of a potential curve, so they only get a doubt.
	if p, share := m.tightest(pair.singleBond); share < impossibleShare && len(m.Atoms) > 2 {
		return Bad.New("%s lines %d and %d: %s, and a bond between those elements has about %.1f Å", name, p.a.Line, p.b.Line, p, p.singleBond()).
			WithHint("Check that the file names elements, and not a force field's atom types, such as ca for an aromatic carbon.")
	}
	return nil
}

// nobleContact is the distance in Å below which helium, neon or argon cannot be merely touching another atom. It is 0 for other pairs.
func (p pair) nobleContact() float64 {
	if noble := []int{2, 10, 18}; slices.Contains(noble, p.a.Number) || slices.Contains(noble, p.b.Number) {
		return 1.4 * p.singleBond()
	}
	return 0
}

// Doubts has a sentence for each sign that the geometry, though possible, is not that of the elements named.
func (m Molecule) Doubts() (doubts []string) {
	const advice = "Check that the file names elements and not atom types."
	if p, share := m.tightest(pair.singleBond); share < doubtfulShare {
		doubts = append(doubts, fmt.Sprintf("In the input, %s, and a single bond has about %.1f Å. %s", p, p.singleBond(), advice))
	} else if p, share := m.tightest(pair.nobleContact); share < 1 {
		doubts = append(doubts, fmt.Sprintf("In the input, %s, as if a noble gas were bonded. %s", p, advice))
	}
	hasHydrogen := slices.ContainsFunc(m.Atoms, func(a Atom) bool { return a.Number == 1 })
	if _, _, nearest := m.Nearest(); len(m.Atoms) > 1 && nearest > 1.7 && hasHydrogen {
		doubts = append(doubts, fmt.Sprintf("No two atoms of the input are closer than %.2f Å. Check that it is not in bohr.", nearest))
	}
	return doubts
}
