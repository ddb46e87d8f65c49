package tune

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
)

// endMargin is the model's share of the margin at the point that is kept.
const endMargin = 2

// A margin is how far inside its band a reading must be expected, in standard deviations of the model and of the noise.
type margin struct{ model, noise float64 }

func (m margin) width(p *prediction) float64 {
	noise := max(p.noise(), p.spread/1000) // even a quiet reading is not left on its bound
	if m.model == 0 {
		return m.noise * noise
	}
	return math.Hypot(m.model*p.deviation(), m.noise*noise)
}

func (s *Search) onTheWay() margin { return s.unlessOutside(margin{3, 2}) }

// atEnd leaves more room for noise as the chances run out to read that the constraints hold.
func (s *Search) atEnd(chances int) margin { return margin{endMargin, max(4-float64(chances), 1)} }

// unlessOutside drops the model's share of a margin while no point keeps to the constraints. Caution would hold the search there.
func (s *Search) unlessOutside(m margin) margin {
	if !s.holdsAt(s.best.x, margin{}) {
		m.model = 0
	}
	return m
}

func (s *Search) holdsAt(x []float64, m margin) bool { return s.breach(x, m, nil, 0) == 0 }

// breach sums the squares of how far the constraints are expected to be from holding with a margin.
// If gradient is not nil, it gains a multiple of that sum's gradient.
func (s *Search) breach(x []float64, m margin, gradient []float64, multiple float64) (sum float64) {
	for _, l := range s.limits {
		p := l.at(x)
		width, widening := m.width(p), 0.0
		if m.model > 0 {
			widening = m.model * m.model * p.deviation() / width
		}
		byMeans, byDeviation, before := make([]float64, len(p.means)), 0.0, sum
		for i, mean := range p.means {
			high, low := max(mean+width-l.Below, 0)/l.spread, max(l.Above-mean+width, 0)/l.spread
			sum += high*high + low*low
			byMeans[i] = 2 * multiple * (high - low) / l.spread
			byDeviation += 2 * multiple * (high + low) * widening / l.spread
		}
		if gradient != nil && sum > before {
			p.addGradient(gradient, byMeans, byDeviation)
		}
	}
	return sum
}

// smoothCost has its minimum where the expected cost has, and is close to a parabola. It is of order 1 across the frame.
// If gradient is not nil, it gains the gradient.
func (s *Search) smoothCost(x, gradient []float64) (cost float64) {
	p := s.objective.at(x)
	byMeans := make([]float64, len(p.means))
	if p.warped {
		cost, byMeans[0] = (p.means[0]-p.offsets[0])/p.spread, 1/p.spread
	} else {
		order, unit := 2.0, s.sign()/(p.spread*p.spread*float64(len(p.means)))
		if s.problem.Combine == MaxAbs {
			order, unit = 50, s.sign()/(p.spread*p.spread)
		}
		if largest := floats.Norm(p.means, math.Inf(1)); largest > 0 {
			floats.ScaleTo(byMeans, 1/largest, p.means)
			norm := largest * floats.Norm(byMeans, order)
			cost = unit * norm * norm / 2
			for i, mean := range p.means {
				byMeans[i] = unit * mean * math.Pow(math.Abs(mean)/norm, order-2)
			}
		}
	}
	if gradient != nil {
		p.addGradient(gradient, byMeans, 0)
	}
	return cost
}

// trespass sums the squares of how far x lies outside the box and the trust region, and beyond a wall before each hazard.
// The gradient gains a multiple of that sum's.
func (s *Search) trespass(x, gradient []float64, multiple float64) (sum float64) {
	beyond := func(distance float64, direction []float64) {
		if distance > 0 {
			sum += distance * distance
			floats.AddScaled(gradient, 2*multiple*distance/floats.Norm(direction, 2), direction)
		}
	}
	outside := make([]float64, len(x))
	for i := range x {
		outside[i] = x[i] - min(max(x[i], 0), 1)
	}
	beyond(floats.Norm(outside, 2), outside)
	step := floats.SubTo(make([]float64, len(x)), x, s.best.x)
	beyond(floats.Norm(step, 2)-s.radius, step)
	for _, h := range s.hazards {
		beyond(h.beyondWall(s.best.x, x))
	}
	return sum
}

// descend finds the models' optimum within the trust region. Where the constraints cannot hold, it comes as near as it can.
func (s *Search) descend(m margin) []float64 {
	n, reach := len(s.best.x), min(s.radius, s.objective.frame.scale)
	slope := make([]float64, n)
	s.smoothCost(s.best.x, slope)
	unit := max(floats.Norm(slope, 2)*reach, 0.1*reach*reach/(s.objective.frame.scale*s.objective.frame.scale))
	// A penalty is reached from outside, so it aims a little further in.
	wider := margin{m.model * 1.1, m.noise * 1.1}
	place := func(step []float64) []float64 { return floats.AddScaledTo(make([]float64, n), s.best.x, reach, step) }
	step := make([]float64, n)
	for _, stiffness := range []float64{10, 1000, 1e5} {
		var at []float64
		var merit float64
		gradient := make([]float64, n)
		evaluate := func(step []float64) float64 {
			if slices.Equal(step, at) {
				return merit
			}
			x, wall := place(step), 10*stiffness*unit/(reach*reach)
			clear(gradient)
			merit = s.smoothCost(x, gradient) + wall*s.trespass(x, gradient, wall) + stiffness*unit*s.breach(x, wider, gradient, stiffness*unit)
			at, merit = slices.Clone(step), merit/unit
			return merit
		}
		problem := optimize.Problem{Func: evaluate, Grad: func(to, step []float64) {
			evaluate(step)
			floats.ScaleTo(to, reach/unit, gradient)
		}}
		settings := &optimize.Settings{FuncEvaluations: s.affordable(5e6, 15, 80), GradientThreshold: 1e-5}
		// An error only says that it could get no further, and the result is still the best that it found.
		if result, _ := optimize.Minimize(problem, step, settings, &optimize.BFGS{}); result != nil && result.F < math.Inf(1) {
			step = result.X
		}
	}
	return s.retreat(place(step), m)
}

// affordable is how many predictions of every model fit into some operations.
func (s *Search) affordable(work float64, least, most int) int {
	points, knobs := float64(len(s.samples)), float64(len(s.best.x))
	each := points * (float64(1+len(s.limits))*(points+6*knobs+50) + 2*float64(len(s.best.values)))
	return min(max(int(work/each), least), most)
}

// retreat draws x back towards the best point until it is within the trust region, clear of hazards, and no less safe than that.
func (s *Search) retreat(x []float64, m margin) []float64 {
	tolerated := s.breach(s.best.x, m, nil, 0)
	for share := min(1, s.radius/floats.Distance(x, s.best.x, 2)); share > 0.01; share *= 0.85 {
		nearer := s.snap(between(s.best.x, x, share))
		if !s.hazardous(nearer) && s.breach(nearer, m, nil, 0) <= tolerated {
			return nearer
		}
	}
	return s.best.x
}
