// Package tune is the mathematics of tuning a machine. It reads and writes nothing: its caller asks it for a
// setting, measures there, and tells it the readings.
//
// A Search spends a fixed number of noisy evaluations on the best setting within a box:
//
//   - It fits a Gaussian process to the points, which also estimates their noise. An objective that combines readings
//     by rms or max_abs has a model of each reading, and so needs little more than one point for each knob.
//   - It steps to the models' optimum within a trust region while that promises more than the noise. Otherwise it
//     measures wherever it would learn most about where the optimum is.
//   - It keeps inside each constraint by a margin that shrinks with the model's uncertainty.
//   - It keeps the point that the models think best, never the one with the best reading, and measures that again.
//
// The same readings always lead to the same points. The work for a point is bounded, however many came before it.
package tune

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A Combine makes one figure of several readings.
type Combine string

// The ways to combine readings.
const (
	Mean   Combine = "mean"
	Sum    Combine = "sum"
	RMS    Combine = "rms"
	MaxAbs Combine = "max_abs"
)

// Of combines readings, each less its target.
func (c Combine) Of(offsets []float64) float64 {
	n := float64(len(offsets))
	switch c {
	case Sum:
		return floats.Sum(offsets)
	case RMS:
		return floats.Norm(offsets, 2) / math.Sqrt(n)
	case MaxAbs:
		return floats.Norm(offsets, math.Inf(1))
	}
	return floats.Sum(offsets) / n
}

func (c Combine) linear() bool { return c != RMS && c != MaxAbs }

// A Band is where a constrained reading must lie. A side that is open is infinite.
type Band struct{ Above, Below float64 }

// slack is how far inside the band a value lies. It is negative outside.
func (b Band) slack(value float64) float64 { return min(value-b.Above, b.Below-value) }

// A Problem is what a search is asked to do.
type Problem struct {
	Low, High, Start []float64
	// Nearest is the setting nearest to x that the knobs can take. It may be nil.
	Nearest func(x []float64) []float64

	Combine     Combine
	Maximize    bool
	Constraints []Band
	Evaluations int
}

// An Observation is what was read at one setting. All its numbers are finite.
type Observation struct {
	X           []float64
	Offsets     []float64 // the objective's readings, each less its target
	Constrained []float64 // a reading for each constraint
}

// Holds reports whether every constraint was read to hold.
func (p Problem) Holds(o Observation) bool {
	for i, band := range p.Constraints {
		if band.slack(o.Constrained[i]) <= 0 {
			return false
		}
	}
	return true
}
