package tune

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// begin is the start or, if that is forbidden, a setting away from every hazard.
func (s *Search) begin() []float64 {
	x := s.unit(s.problem.Start)
	near := func(h hazard) bool { return floats.Distance(x, h.x, 2) <= h.radius }
	for try := 0; try < 100 && slices.ContainsFunc(s.hazards, near); try++ {
		for i := range x {
			x[i] = min(max(x[i]+firstRadius*s.random.NormFloat64(), 0), 1)
		}
		x = s.snap(x)
	}
	return x
}

// probe gives the points that come before any model: the start again, for the noise, and then a move of each knob.
// It returns nil after those.
func (s *Search) probe() []float64 {
	first := s.samples[0].x
	if len(s.samples) == 1 && len(s.hazards) == 0 && s.problem.Evaluations >= len(first)+6 {
		return first
	}
	for knob := range first {
		moved := slices.ContainsFunc(s.samples, func(other *sample) bool { return other.x[knob] != first[knob] })
		if !moved && s.spent < s.capacity {
			if x := s.probeOf(knob); x != nil {
				return x
			}
		}
	}
	if len(s.samples) < 3 {
		return s.best.x
	}
	return nil
}

// probeOf moves one knob from the best point: towards the middle if it can, and further if the knob takes only coarse values.
func (s *Search) probeOf(knob int) []float64 {
	from := s.best.x
	for _, share := range []float64{1, -1, 0.3, -0.3} {
		step, x := share*math.Copysign(s.probeLength(), 0.5-from[knob]), from
		for ; math.Abs(x[knob]-from[knob]) < 1e-5 && math.Abs(step) < 2; step *= 2 {
			x = slices.Clone(from)
			x[knob] += step
			x = s.snap(x)
		}
		if math.Abs(x[knob]-from[knob]) >= 1e-5 && !s.hazardous(x) {
			return x
		}
	}
	return nil
}

// probeLength is short enough that no constraint would break, at twice the steepest slope that it has shown.
func (s *Search) probeLength() float64 {
	length := longestProbe
	if len(s.limits) == 0 {
		return length
	}
	if s.readBreach(s.best) > 0 {
		return length
	}
	if slices.Max(s.steepest) == 0 {
		return length / 4
	}
	for _, l := range s.limits {
		for i, member := range l.members {
			length = min(length, l.slack(s.best.values[l.from+i])/(2*s.steepest[member]+1e-300))
		}
	}
	return max(length, 0.015)
}

// noteProbe goes by a point's readings alone, since there is no model yet.
func (s *Search) noteProbe(fresh *sample) {
	if length := floats.Distance(fresh.x, s.best.x, 2); length > 1e-5 {
		for _, l := range s.limits {
			for i, member := range l.members {
				s.steepest[member] = max(s.steepest[member], math.Abs(fresh.values[l.from+i]-s.best.values[l.from+i])/length)
			}
		}
	}
	if s.readsBetter(fresh, s.best) {
		s.best = fresh
	}
}

func (s *Search) readsBetter(a, b *sample) bool {
	if breachA, breachB := s.readBreach(a), s.readBreach(b); breachA != breachB {
		return breachA < breachB
	}
	return s.cost(a.values) < s.cost(b.values)
}

// readBreach is how far outside their bands a sample's readings lay.
func (s *Search) readBreach(at *sample) (sum float64) {
	for _, l := range s.limits {
		for _, value := range at.values[l.from:l.to] {
			sum += max(-l.slack(value), 0)
		}
	}
	return sum
}
