package tune

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// mostTelling is the safe setting near an optimum whose reading would say most about where that optimum really is.
//
// An error g in the cost's gradient misplaces the optimum at a cost of gᵀH⁻¹g/2, where H is the curvature.
// A reading is worth as much as it is expected to take off that.
func (s *Search) mostTelling(optimum []float64) []float64 {
	n, flatness := len(optimum), s.flatness(optimum)
	m := s.onTheWay()
	forObjective, forMargin := s.worthToObjective(optimum, flatness), s.worthToMargin(optimum, flatness)
	worth := func(x []float64) float64 { return forObjective(x) + forMargin(x) }
	tolerated := s.breach(optimum, m, nil, 0)
	outside := !s.holdsAt(s.best.x, margin{})
	if outside { // the models may be wrong about where the way in lies
		tolerated = 2 * s.breach(s.best.x, m, nil, 0)
	}
	chosen, most := optimum, worth(optimum)
	tries := s.affordable(1.5e7, 30, 300)
	for try := range tries {
		step := make([]float64, n)
		for i := range step {
			step[i] = s.random.NormFloat64()
		}
		if try%2 == 0 {
			blas64.Gemv(blas.Trans, 1, flatness.RawMatrix(), vector(slices.Clone(step)), 0, vector(step))
		}
		// The first third look everywhere, and the rest improve on the best of those.
		from, length := optimum, s.radius*math.Pow(0.1, s.random.Float64()*s.random.Float64())
		if try > tries/3 {
			from, length = chosen, length/3
		}
		x := floats.AddScaledTo(make([]float64, n), from, length/floats.Norm(step, 2), step)
		x = s.snap(between(optimum, x, min(1, s.radius/floats.Distance(x, optimum, 2))))
		if len(s.limits) > 0 && !outside {
			x = s.snap(s.inwards(x, m))
		}
		if floats.Distance(x, optimum, 2) > 1.5*s.radius || s.hazardous(x) {
			continue
		}
		if got := worth(x); got > most && s.breach(x, m, nil, 0) <= tolerated {
			chosen, most = x, got
		}
	}
	return chosen
}

// inwards takes a few Newton steps from x towards where the constraints hold with a margin.
func (s *Search) inwards(x []float64, m margin) []float64 {
	for range 3 {
		gradient := make([]float64, len(x))
		breach := s.breach(x, m, gradient, 1)
		steepness := floats.Dot(gradient, gradient)
		if steepness == 0 {
			break
		}
		x = floats.AddScaledTo(gradient, x, -2.3*breach/steepness, gradient)
	}
	return x
}

// flatness is a matrix F for which FᵀF is the inverse of the cost's curvature. A direction that curves too little,
// or the wrong way, counts as one of the flattest.
func (s *Search) flatness(x []float64) *mat.Dense {
	n, scale := len(x), s.objective.frame.scale
	here, differences := make([]float64, n), mat.NewDense(n, n, nil)
	s.smoothCost(x, here)
	for i := range n {
		beside := slices.Clone(x)
		beside[i] += scale / 100
		s.smoothCost(beside, differences.RawRowView(i))
		floats.Sub(differences.RawRowView(i), here)
	}
	curvature := mat.NewSymDense(n, nil)
	for i := range n {
		for j := i; j < n; j++ {
			curvature.SetSym(i, j, (differences.At(i, j)+differences.At(j, i))*50/scale)
		}
	}
	var eigen mat.EigenSym
	flatness := mat.NewDense(n, n, nil)
	if !eigen.Factorize(curvature, true) {
		flatness.Copy(mat.NewDiagDense(n, slices.Repeat([]float64{scale}, n)))
		return flatness
	}
	var directions mat.Dense
	eigen.VectorsTo(&directions)
	values := eigen.Values(nil)
	floor := max(floats.Norm(values, math.Inf(1))/100, 1e-9)
	for i, value := range values {
		floats.ScaleTo(flatness.RawRowView(i), 1/math.Sqrt(max(value, floor)), mat.Col(nil, i, &directions))
	}
	return flatness
}

// worthToObjective gives the smooth cost that a reading would save by placing the optimum better.
func (s *Search) worthToObjective(optimum []float64, flatness *mat.Dense) func(x []float64) float64 {
	m, n := s.objective, len(optimum)
	there := m.at(optimum)
	slopes := mat.NewDense(m.factor.N, n, nil)
	for i, point := range m.frame.points {
		m.kernel.addSlope(slopes.RawRowView(i), 1, there.u, point)
	}
	blas64.Trsm(blas.Left, blas.Trans, 1, m.factor, slopes.RawMatrix())

	// Where readings are combined, an error in their slopes counts by what is left of them, and so does one in their levels.
	bySlope, byLevel := 1/(m.frame.scale*m.frame.scale), 0.0
	if readings := float64(len(there.means)); !m.warped {
		bySlope *= floats.Dot(there.means, there.means) / (m.spread * m.spread * readings * readings)
		byLevel = min(float64(n)/readings, 1)
	}
	slope, weighed := make([]float64, n), make([]float64, n)
	return func(x []float64) float64 {
		p := m.at(x)
		_, stretch := p.unwarped()
		uncertainty := math.Hypot(p.deviation(), stretch*m.noise()) / m.spread
		clear(slope)
		m.kernel.addSlope(slope, 1, there.u, p.u)
		blas64.Gemv(blas.Trans, -1, slopes.RawMatrix(), vector(p.whitened()), 1, vector(slope))
		blas64.Gemv(blas.NoTrans, 1, flatness.RawMatrix(), vector(slope), 0, vector(weighed))
		level := there.covariance(p)
		return (bySlope*floats.Dot(weighed, weighed) + byLevel*level*level) / (2 * uncertainty * uncertainty)
	}
}

// worthToMargin gives the smooth cost that a reading would save by narrowing the margin of the tightest constraint.
func (s *Search) worthToMargin(optimum []float64, flatness *mat.Dense) func(x []float64) float64 {
	var there *prediction
	tightest, least := 0, 1.5
	for _, l := range s.limits {
		p := l.at(optimum)
		for i, mean := range p.means {
			if margins := l.slack(mean) / s.onTheWay().width(p); margins < least {
				there, tightest, least = p, i, margins
			}
		}
	}
	if there == nil {
		return func([]float64) float64 { return 0 }
	}
	pull, normal, only := mat.NewVecDense(len(optimum), nil), mat.NewVecDense(len(optimum), nil), make([]float64, len(there.means))
	only[tightest] = 1
	s.smoothCost(optimum, pull.RawVector().Data)
	there.addGradient(normal.RawVector().Data, only, 0)
	pull.MulVec(flatness, pull)
	normal.MulVec(flatness, normal)
	price := math.Abs(mat.Dot(pull, normal)) / (mat.Dot(normal, normal) + 1e-300) // the Lagrange multiplier
	before := there.deviation()
	return func(x []float64) float64 {
		p := there.at(x)
		uncertainty := math.Hypot(p.deviation(), p.noise())
		learned := there.covariance(p) * p.spread * p.spread / uncertainty
		return price * endMargin * (before - math.Sqrt(max(before*before-learned*learned, 0)))
	}
}
