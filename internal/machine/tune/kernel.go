package tune

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A frame gives the models their coordinates: from the best point so far, in units of the points' typical distance from it.
type frame struct {
	centre []float64
	scale  float64
	points [][]float64
	counts []float64 // of the evaluations that each point stands for
	pairs  []pair    // of every point with itself and each later one
}

func newFrame(samples []*sample, centre []float64) *frame {
	f := &frame{centre: centre}
	for _, s := range samples {
		f.scale += squaredDistance(s.x, centre) / float64(len(samples))
	}
	f.scale = max(math.Sqrt(f.scale), 1e-9)
	for _, s := range samples {
		f.points, f.counts = append(f.points, f.local(s.x)), append(f.counts, s.count)
	}
	f.pairs = make([]pair, 0, len(samples)*(len(samples)+1)/2)
	for i, a := range f.points {
		for _, b := range f.points[i:] {
			f.pairs = append(f.pairs, pairOf(a, b))
		}
	}
	return f
}

func (f *frame) local(x []float64) []float64 {
	u := floats.SubTo(make([]float64, len(x)), x, f.centre)
	floats.Scale(1/f.scale, u)
	return u
}

// A pair is all that a kernel needs to know of two points.
type pair struct{ dot, squares, lengths, distance float64 }

func pairOf(a, b []float64) (p pair) {
	var aa, bb, apart float64
	for i, x := range a {
		y := b[i]
		p.dot += x * y
		p.squares += x * x * y * y
		aa, bb, apart = aa+x*x, bb+y*y, apart+(x-y)*(x-y)
	}
	p.lengths, p.distance = aa*bb, math.Sqrt(apart)
	return p
}

func squaredDistance(a, b []float64) (sum float64) {
	for i := range a {
		sum += (a[i] - b[i]) * (a[i] - b[i])
	}
	return sum
}

// A kernel is the prior covariance of a reading: a quadratic, plus a Matérn 5/2 remainder. All but reach are variances.
type kernel struct {
	linear   float64
	bowl     float64 // of the curvature that all directions share
	diagonal float64 // of each knob's own curvature
	coupled  float64 // of every second derivative
	rest     float64
	reach    float64 // the remainder's correlation length
}

// level is the variance of a reading's constant part.
const level = 4

func (k kernel) of(p pair) float64 {
	r := p.distance / k.reach
	return level + k.linear*p.dot + k.bowl*p.lengths + k.diagonal*p.squares + k.coupled*p.dot*p.dot + k.rest*(1+r+r*r/3)*math.Exp(-r)
}

// addSlope adds to sum a multiple of the kernel's gradient with respect to a.
func (k kernel) addSlope(sum []float64, weight float64, a, b []float64) {
	r := math.Sqrt(squaredDistance(a, b)) / k.reach
	rest := -k.rest * (1 + r) * math.Exp(-r) / (3 * k.reach * k.reach)
	alongA, alongB := 2*k.bowl*floats.Dot(b, b)+rest, k.linear+2*k.coupled*floats.Dot(a, b)-rest
	for i := range sum {
		sum[i] += weight * (a[i]*(alongA+2*k.diagonal*b[i]*b[i]) + b[i]*alongB)
	}
}
