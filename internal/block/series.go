package block

import (
	"encoding/json"
	"math"
	"slices"
)

// spelt is a Series as JSON has it, which has no NaN.
type spelt struct {
	Name string     `json:"name"`
	X    []*float64 `json:"x"`
	Y    []*float64 `json:"y"`
}

// Finite reports whether a number can be drawn. Any other is a gap.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// MarshalJSON writes a gap as null.
func (s Series) MarshalJSON() ([]byte, error) {
	withNulls := func(numbers []float64) []*float64 {
		all := make([]*float64, len(numbers))
		for i := range numbers {
			if Finite(numbers[i]) {
				all[i] = &numbers[i]
			}
		}
		return all
	}
	return json.Marshal(spelt{s.Name, withNulls(s.X), withNulls(s.Y)})
}

// UnmarshalJSON reads null as a gap. Left to itself, encoding/json would read it as 0.
func (s *Series) UnmarshalJSON(text []byte) error {
	withGaps := func(numbers []*float64) (all []float64) {
		for _, number := range numbers {
			if number == nil {
				number = new(math.NaN())
			}
			all = append(all, *number)
		}
		return all
	}
	var read spelt
	err := json.Unmarshal(text, &read)
	*s = Series{Name: read.Name, X: withGaps(read.X), Y: withGaps(read.Y)}
	return err
}

// Thinned returns at most about limit points of the series, in order: the ends, and
// the lowest and highest of each stretch, so that no spike is lost. It drops gaps.
func (s Series) Thinned(limit int) Series {
	thin, _ := s.Drawn(limit)
	return thin
}

// Drawn is Thinned, and also says of each point whether a line joins it to the one before.
func (s Series) Drawn(limit int) (thin Series, joined []bool) {
	usable := make([]int, 0, len(s.X))
	for i := range min(len(s.X), len(s.Y)) {
		if Finite(s.X[i]) && Finite(s.Y[i]) {
			usable = append(usable, i)
		}
	}
	thin, last := Series{Name: s.Name}, -1
	keep := func(places ...int) {
		for _, i := range places {
			if i > last {
				joined = append(joined, last >= 0 && !slices.ContainsFunc(s.Y[last:i], func(y float64) bool { return !Finite(y) }))
				thin.X, thin.Y, last = append(thin.X, s.X[i]), append(thin.Y, s.Y[i]), i
			}
		}
	}
	if len(usable) <= max(limit, 0) {
		keep(usable...)
		return thin, joined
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
	return thin, joined
}
