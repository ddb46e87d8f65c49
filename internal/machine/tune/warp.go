package tune

import "math"

// A warp straightens a cost before it is modelled. It takes the cost from 0 at its lowest to 1 at its highest, and has
// the slope (1+a·u)^(1/power). The power -1 makes a Gaussian peak a parabola, -1/2 a Lorentzian one, and 1 a sum in quadrature.
type warp struct{ a, power, top float64 }

// newWarp is exp(steepness) times as steep at 1 as at 0.
func newWarp(steepness, power float64) warp {
	// The formulas divide by zero at these powers, and are smooth across them.
	for _, pole := range []float64{0, -1} {
		if math.Abs(power-pole) < 1e-3 {
			power = pole + 1e-3
		}
	}
	w := warp{a: math.Expm1(power * steepness), power: power, top: 1}
	if math.Abs(w.a) < 1e-9 {
		return warp{}
	}
	w.top = w.apply(1)
	return w
}

// apply keeps 0 and 1 where they are.
func (w warp) apply(u float64) float64 {
	if w.a == 0 {
		return u
	}
	exponent := 1 + 1/w.power
	return (math.Pow(1+w.a*u, exponent) - 1) / (w.a * exponent * w.top)
}

func (w warp) slope(u float64) float64 {
	if w.a == 0 {
		return 1
	}
	return math.Pow(1+w.a*u, 1/w.power) / w.top
}

// undo is the inverse of apply, continued beyond 0 and 1 as a straight line.
func (w warp) undo(z float64) float64 {
	switch {
	case w.a == 0:
		return z
	case z <= 0:
		return z / w.slope(0)
	case z >= 1:
		return 1 + (z-1)/w.slope(1)
	}
	exponent := 1 + 1/w.power
	return (math.Pow(1+z*w.a*exponent*w.top, 1/exponent) - 1) / w.a
}
