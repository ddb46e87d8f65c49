package orbital

import (
	"context"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"tandem/internal/fault"
)

const (
	// MostPoints keeps a cube file under 220 MB, which a shared store can carry between hosts.
	MostPoints = 16_000_000
	// negligible is the size below which a primitive's share of a value is left out.
	negligible = 1e-8
	// tolerance is how far from 1 an orbital's square may integrate.
	tolerance = 0.004
)

// Coarse is the fault of an orbital that no grid of the allowed size holds.
var Coarse = fault.Define("job.coarse_grid", fault.Failed, "Run it without cubes, or bring distant fragments closer together.")

// A Grid is a box of evenly spaced points. Its values run through z fastest, then y, then x.
type Grid struct {
	Origin  [3]float64
	Spacing float64
	Points  [3]int
}

func (g Grid) size() float64 {
	return float64(g.Points[0]) * float64(g.Points[1]) * float64(g.Points[2])
}

// Around centres a grid on the atoms, with at least margin to spare on every side.
func (w Wavefunction) Around(spacing, margin float64) Grid {
	g := Grid{Spacing: spacing}
	for axis := range 3 {
		low, high := math.Inf(1), math.Inf(-1)
		for _, atom := range w.Atoms {
			low, high = min(low, atom.At[axis]), max(high, atom.At[axis])
		}
		steps := math.Ceil((high - low + 2*margin) / spacing)
		g.Points[axis], g.Origin[axis] = int(steps)+1, (low+high-steps*spacing)/2
	}
	return g
}

// Norm integrates the square of an orbital's values.
func (g Grid) Norm(values []float32) (sum float64) {
	for _, v := range values {
		sum += float64(v) * float64(v)
	}
	return sum * g.Spacing * g.Spacing * g.Spacing
}

// Sample evaluates the orbitals on a grid where the square of each integrates to 1. That is one of
// 0.2 bohr with 6 to spare, unless the functions are too diffuse or too tight, or the molecule too large.
func (w Wavefunction) Sample(ctx context.Context) (Grid, [][]float32, error) {
	margin := 6.0
	for _, shell := range w.Shells {
		for _, p := range shell.Primitives {
			margin = max(margin, math.Sqrt((3+1.5*float64(shell.L))/p.Exponent))
		}
	}
	g := w.Around(0.2, margin)
	for g.size() > MostPoints {
		g = w.Around(g.Spacing*1.05, margin)
	}
	for {
		var all [][]float32
		worst := 1.0
		for _, orbital := range w.Orbitals {
			values := w.Evaluate(ctx, g, orbital)
			if norm := g.Norm(values); math.Abs(norm-1) > math.Abs(worst-1) {
				worst = norm
			}
			all = append(all, values)
		}
		if ctx.Err() != nil || math.Abs(worst-1) <= tolerance {
			return g, all, context.Cause(ctx)
		}
		if g = w.Around(g.Spacing*0.7, margin); g.size() > MostPoints {
			return g, nil, Coarse.New("on the finest grid of at most %d points, an orbital's square integrates to %.4f and not to 1", MostPoints, worst)
		}
	}
}

// A term is one primitive's share of an orbital: a polynomial times a Gaussian, which is a product of one factor for each axis.
type term struct {
	c            [10]float64 // of 1, x, y, z, xx, yy, zz, xy, xz, yz
	l            int
	reach2       float64      // the square of the distance beyond which it is negligible
	offset, fall [3][]float64 // at each point of an axis: the distance from the atom, and the Gaussian's factor
}

func (w Wavefunction) terms(g Grid, orbital []float64) (terms []term) {
	for _, shell := range w.Shells {
		own := orbital[:shell.functions()]
		orbital = orbital[len(own):]
		var offset [3][]float64
		for axis := range 3 {
			offset[axis] = make([]float64, g.Points[axis])
			for i := range offset[axis] {
				offset[axis][i] = g.Origin[axis] + float64(i)*g.Spacing - w.Atoms[shell.Atom].At[axis]
			}
		}
		for _, p := range shell.Primitives {
			t, size := term{l: shell.L, offset: offset}, 0.0
			for i, c := range own {
				if c *= p.Coefficient; i >= 3 { // xy, xz and yz have a smaller norm than xx
					c *= math.Sqrt(3)
				}
				t.c[shell.L*shell.L+i], size = c, size+math.Abs(c)
			}
			if size <= negligible {
				continue
			}
			for range 4 { // size * r^l * exp(-exponent * r²) = negligible
				t.reach2 = (math.Log(size/negligible) + float64(shell.L)/2*math.Log(max(1, t.reach2))) / p.Exponent
			}
			for axis := range 3 {
				t.fall[axis] = make([]float64, g.Points[axis])
				for i, d := range offset[axis] {
					if d*d <= t.reach2 {
						t.fall[axis][i] = math.Exp(-p.Exponent * d * d)
					}
				}
			}
			terms = append(terms, t)
		}
	}
	return terms
}

// Evaluate gives an orbital's value at every point, working on all cores. If ctx ends, some are left at 0.
func (w Wavefunction) Evaluate(ctx context.Context, g Grid, orbital []float64) []float32 {
	terms, area := w.terms(g, orbital), g.Points[1]*g.Points[2]
	values := make([]float32, g.Points[0]*area)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			plane := make([]float64, area)
			for i := int(next.Add(1) - 1); i < g.Points[0] && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				clear(plane)
				for t := range terms {
					terms[t].addTo(plane, g, i)
				}
				for k, v := range plane {
					values[i*area+k] = float32(v)
				}
			}
		})
	}
	workers.Wait()
	return values
}

// within gives the range of an axis's points whose squared distance from the atom is at most square.
func (t *term) within(g Grid, axis int, square float64) (from, to int) {
	reach, first, n := math.Sqrt(max(0, square)), t.offset[axis][0], float64(g.Points[axis])
	from = int(min(n, max(0, math.Ceil((-reach-first)/g.Spacing))))
	return from, max(from, int(min(n, max(0, (reach-first)/g.Spacing+1))))
}

func (t *term) addTo(plane []float64, g Grid, i int) {
	x, c := t.offset[0][i], &t.c
	if x*x > t.reach2 {
		return
	}
	for j, end := t.within(g, 1, t.reach2-x*x); j < end; j++ {
		y, xy := t.offset[1][j], t.fall[0][i]*t.fall[1][j]
		from, to := t.within(g, 2, t.reach2-x*x-y*y)
		row := plane[j*g.Points[2]+from : j*g.Points[2]+to]
		fall, offset := t.fall[2][from:][:len(row)], t.offset[2][from:][:len(row)]
		c0, c1, c2 := xy*(c[0]+x*(c[1]+c[4]*x+c[7]*y)+y*(c[2]+c[5]*y)), xy*(c[3]+c[8]*x+c[9]*y), xy*c[6]
		switch t.l {
		case 0:
			for k, f := range fall {
				row[k] += f * c0
			}
		case 1:
			for k, f := range fall {
				row[k] += f * (c0 + c1*offset[k])
			}
		default:
			for k, f := range fall {
				row[k] += f * (c0 + offset[k]*(c1+c2*offset[k]))
			}
		}
	}
}
