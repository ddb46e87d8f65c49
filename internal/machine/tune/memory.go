package tune

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A sample is one evaluation, or the mean of several close ones. Like all settings inside a search, x lies in the unit box.
type sample struct {
	x      []float64
	values []float64 // what the objective's model is given, and then the constrained readings
	count  float64
	// setting is x as the caller gave it. It is nil for a mean of different settings, where nothing was ever measured.
	setting []float64
}

// remember adds a sample. To keep their number bounded, it forgets one that is far from the best, or else merges the closest two.
func (s *Search) remember(fresh *sample) {
	s.samples = append(s.samples, fresh)
	if len(s.samples) <= s.capacity {
		return
	}
	older := s.samples[:len(s.samples)-1]
	far, farthest := 0, 0.0
	for i, other := range older {
		if d := squaredDistance(other.x, s.best.x); d > farthest {
			far, farthest = i, d
		}
	}
	if math.Sqrt(farthest) > 4*s.radius {
		s.samples = slices.Delete(s.samples, far, far+1)
		return
	}
	var into, from *sample
	least := math.Inf(1)
	for i, a := range older {
		for _, b := range older[:i] {
			if loss := squaredDistance(a.x, b.x) * a.count * b.count / (a.count + b.count); loss < least && a != s.best && b != s.best {
				into, from, least = a, b, loss
			}
		}
	}
	into.absorb(from)
	s.samples = slices.DeleteFunc(s.samples, func(other *sample) bool { return other == from })
}

func (s *sample) absorb(other *sample) {
	if !slices.Equal(s.x, other.x) {
		s.setting = nil
	}
	share := other.count / (s.count + other.count)
	s.x, s.values, s.count = between(s.x, other.x, share), between(s.values, other.values, share), s.count+other.count
}

// between is the point that lies a share of the way from a to b.
func between(a, b []float64, share float64) []float64 {
	return floats.AddScaledTo(make([]float64, len(a)), a, share, floats.SubTo(make([]float64, len(a)), b, a))
}

// A hazard is a setting that must not be visited again, nor anything within its radius.
type hazard struct {
	x      []float64
	radius float64
}

// beyondWall is how far x lies beyond a wall that stands between a safe setting and the hazard, and the direction of that.
func (h hazard) beyondWall(safe, x []float64) (distance float64, towards []float64) {
	towards = floats.SubTo(make([]float64, len(x)), h.x, safe)
	away := floats.Norm(towards, 2)
	wall := max(min(away-1.05*h.radius, away/2), 0)
	return (floats.Dot(x, towards)-floats.Dot(safe, towards))/away - wall, towards
}

// nearestSample is the distance from x to the nearest setting that could be measured.
func (s *Search) nearestSample(x []float64) float64 {
	least := math.Inf(1)
	for _, other := range s.samples {
		least = min(least, squaredDistance(x, other.x))
	}
	return math.Sqrt(least)
}

// hazardous reports whether x is within a hazard's radius or beyond its wall, or nearer to it than to any measured setting.
func (s *Search) hazardous(x []float64) bool {
	if len(s.hazards) == 0 {
		return false
	}
	nearest := s.nearestSample(x)
	return slices.ContainsFunc(s.hazards, func(h hazard) bool {
		beyond, _ := h.beyondWall(s.best.x, x)
		return beyond > h.radius/100 || floats.Distance(x, h.x, 2) <= max(h.radius, nearest)
	})
}
