package block

import "math"

// Thinned returns at most about limit points of the series, in order: the ends, and
// the lowest and highest of each stretch, so that no spike is lost. It drops points
// that break the contract of Series, since a block may come from a script.
func (s Series) Thinned(limit int) Series {
	usable := make([]int, 0, len(s.X))
	for i := range min(len(s.X), len(s.Y)) {
		if math.Abs(s.X[i]) <= math.MaxFloat64 && math.Abs(s.Y[i]) <= math.MaxFloat64 {
			usable = append(usable, i)
		}
	}
	thin, last := Series{Name: s.Name}, -1
	keep := func(places ...int) {
		for _, i := range places {
			if i > last {
				thin.X, thin.Y, last = append(thin.X, s.X[i]), append(thin.Y, s.Y[i]), i
			}
		}
	}
	if len(usable) <= max(limit, 0) {
		keep(usable...)
		return thin
	}
	keep(usable[0])
	stretches := max(limit/2, 1)
	for n := range stretches {
		stretch := usable[n*len(usable)/stretches : (n+1)*len(usable)/stretches]
		low, high := stretch[0], stretch[0]
		for _, i := range stretch {
			if s.Y[i] < s.Y[low] {
				low = i
			}
			if s.Y[i] > s.Y[high] {
				high = i
			}
		}
		keep(min(low, high), max(low, high))
	}
	keep(usable[len(usable)-1])
	return thin
}
