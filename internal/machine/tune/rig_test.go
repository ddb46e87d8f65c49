package tune

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A machine is a made-up problem whose knobs run from -1 to 1 and start at 0.
type machine struct {
	Problem
	readings    func(x []float64) []float64
	constrained func(x []float64) []float64
	forbidden   func(x []float64) bool
	noise       float64
	optimum     []float64 // without constraints
	random      *rand.Rand
}

// newMachine gives shape coupled coordinates, which are 0 at the optimum and 1 long at the start.
func newMachine(seed uint64, knobs, evaluations int, condition, noise float64, shape func(u []float64) []float64) *machine {
	m := &machine{noise: noise, random: rand.New(rand.NewPCG(seed, 77)), optimum: make([]float64, knobs)}
	m.Problem = Problem{Low: slices.Repeat([]float64{-1}, knobs), High: slices.Repeat([]float64{1}, knobs), Start: make([]float64, knobs),
		Combine: Mean, Evaluations: evaluations}
	var qr mat.QR
	var mix mat.Dense
	qr.Factorize(mat.NewDense(knobs, knobs, normals(m.random, knobs*knobs)))
	qr.QTo(&mix)
	for i := range knobs {
		m.optimum[i] = 1.4 * (m.random.Float64() - 0.5)
		floats.Scale(math.Pow(condition, -float64(i)/float64(knobs)), mix.RawRowView(i))
	}
	mix.Scale(1/floats.Norm(times(&mix, m.optimum), 2), &mix)
	m.readings = func(x []float64) []float64 {
		return shape(times(&mix, floats.SubTo(make([]float64, knobs), x, m.optimum)))
	}
	return m
}

func normals(random *rand.Rand, n int) []float64 {
	all := make([]float64, n)
	for i := range all {
		all[i] = random.NormFloat64()
	}
	return all
}

func times(a *mat.Dense, x []float64) []float64 {
	var product mat.VecDense
	product.MulVec(a, mat.NewVecDense(len(x), x))
	return product.RawVector().Data
}

func bowl(u []float64) []float64     { return []float64{floats.Dot(u, u)} }
func gaussian(u []float64) []float64 { return []float64{-math.Exp(-2.5 * floats.Dot(u, u))} }

// residuals are many readings, slightly curved, that cannot all be 0.
func residuals(knobs, readings int) func([]float64) []float64 {
	random := rand.New(rand.NewPCG(5, 5))
	response, rest := mat.NewDense(readings, knobs, normals(random, readings*knobs)), normals(random, readings)
	return func(u []float64) []float64 {
		all := times(response, u)
		for i, r := range all {
			all[i] = r + 0.15*r*r + 0.05*rest[i]
		}
		return all
	}
}

// constrain adds a reading that is 0 at the start and 1 at the optimum.
func (m *machine) constrain(band Band) *machine {
	normal := floats.AddScaledTo(make([]float64, len(m.optimum)), m.optimum, 0.25, normals(m.random, len(m.optimum)))
	floats.Scale(1/floats.Dot(normal, m.optimum), normal)
	m.Constraints = []Band{band}
	m.constrained = func(x []float64) []float64 { return []float64{floats.Dot(normal, x)} }
	return m
}

func (m *machine) observe(x []float64, noise float64) Observation {
	o := Observation{X: x, Offsets: m.readings(x)}
	floats.AddScaled(o.Offsets, noise, normals(m.random, len(o.Offsets)))
	if m.constrained != nil {
		o.Constrained = m.constrained(x)
		floats.AddScaled(o.Constrained, noise, normals(m.random, len(o.Constrained)))
	}
	return o
}

// An outcome is how a search went.
type outcome struct {
	*Search
	points     []Observation
	trips      [][]float64
	violations int
}

func (m *machine) search() outcome {
	out := outcome{Search: NewSearch(m.Problem)}
	for x := out.Ask(); x != nil; x = out.Ask() {
		if m.forbidden != nil && m.forbidden(x) {
			out.Forbid(x, 2)
			out.trips = append(out.trips, x)
			continue
		}
		if !m.Holds(m.observe(x, 0)) {
			out.violations++
		}
		out.points = append(out.points, m.observe(x, m.noise))
		out.Tell(out.points[len(out.points)-1])
	}
	return out
}

// left is the share of the way from the start's objective to the optimum's that remains at x.
func (m *machine) left(x []float64) float64 {
	of := func(x []float64) float64 { return m.Combine.Of(m.readings(x)) }
	return (of(x) - of(m.optimum)) / (of(m.Start) - of(m.optimum))
}
