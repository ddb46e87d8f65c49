package tune

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/mat"
)

// A Linear correction finds the step of some knobs that best cancels an error in some readings, given their response.
type Linear struct {
	// Singular lists the response's singular values, largest first. The first Used of them take part in a step.
	Singular []float64
	Used     int

	response  *mat.Dense
	projector *mat.Dense    // from an error to the pull on each knob
	curvature *mat.SymDense // of the cost that a step minimises
}

const (
	// weakestMode is the share of the largest singular value at which a mode is damped by half, even with no noise.
	weakestMode = 2e-3
	// unusedCost is how much more a step along an unused mode costs than one along the strongest.
	unusedCost = 1e4
)

// NewLinear decomposes a response that has a row for each reading and a column for each knob.
// It keeps at most the strongest modes, or all if that is 0. noise is the standard deviation of the response's
// elements: modes that noise alone could have made are damped, so that a step does not chase them.
func NewLinear(response *mat.Dense, strongest int, noise float64) (*Linear, error) {
	readings, knobs := response.Dims()
	var svd mat.SVD
	if !svd.Factorize(response, mat.SVDThinU|mat.SVDFullV) {
		return nil, errors.New("the response has no singular value decomposition")
	}
	l := &Linear{Singular: svd.Values(nil), response: response}
	if l.Singular[0] == 0 {
		return nil, errors.New("no reading responds to any knob")
	}
	if l.Used = len(l.Singular); strongest > 0 {
		l.Used = min(l.Used, strongest)
	}
	var u, v mat.Dense
	svd.UTo(&u)
	svd.VTo(&v)
	damping := max(weakestMode*l.Singular[0], noise*(math.Sqrt(float64(readings))+math.Sqrt(float64(knobs))))

	l.projector, l.curvature = mat.NewDense(knobs, readings, nil), mat.NewSymDense(knobs, nil)
	for mode := range knobs {
		cost := damping * damping
		switch {
		case mode < l.Used:
			cost += l.Singular[mode] * l.Singular[mode]
			l.projector.RankOne(l.projector, l.Singular[mode], v.ColView(mode), u.ColView(mode))
		case mode < len(l.Singular):
			cost += unusedCost * l.Singular[0] * l.Singular[0]
		}
		l.curvature.SymRankOne(l.curvature, cost, v.ColView(mode))
	}
	return l, nil
}

// Step is the change of the knobs, each from low to high, that comes nearest to changing the readings by wanted.
// Every range must hold 0. Where a knob reaches its bound, the others make up for it as far as they can.
func (l *Linear) Step(wanted, low, high []float64) []float64 {
	var pull mat.VecDense
	pull.MulVec(l.projector, mat.NewVecDense(len(wanted), wanted))
	step, pinned := make([]float64, len(low)), make([]bool, len(low))
	// Each turn pins or frees one knob and lowers the cost, so whatever the last turn leaves is a sound step.
	for range 10 * (len(step) + 1) {
		goal := l.bestOfFree(&pull, step, pinned)
		if blocked := advance(step, goal, low, high); blocked >= 0 {
			pinned[blocked] = true
			continue
		}
		freed := l.mostHeldBack(&pull, step, pinned, low, high)
		if freed < 0 {
			break
		}
		pinned[freed] = false
	}
	return step
}

// bestOfFree is the step with the least cost, if the pinned knobs stay as they are and the others have no bounds.
func (l *Linear) bestOfFree(pull *mat.VecDense, step []float64, pinned []bool) []float64 {
	goal := append([]float64{}, step...)
	var free []int
	var rest []float64
	for i := range step {
		if pinned[i] {
			continue
		}
		left := pull.AtVec(i)
		for j := range step {
			if pinned[j] {
				left -= l.curvature.At(i, j) * step[j]
			}
		}
		free, rest = append(free, i), append(rest, left)
	}
	if len(free) == 0 {
		return goal
	}
	var part mat.SymDense
	part.SubsetSym(l.curvature, free)
	var factors mat.Cholesky
	var solved mat.VecDense
	if !factors.Factorize(&part) || factors.SolveVecTo(&solved, mat.NewVecDense(len(rest), rest)) != nil {
		return goal // the damping rules this out, and staying put is safe
	}
	for place, i := range free {
		goal[i] = solved.AtVec(place)
	}
	return goal
}

// advance moves step towards goal until a knob meets its bound. It returns that knob, or -1.
func advance(step, goal, low, high []float64) (blocked int) {
	share, blocked := 1.0, -1
	for i := range step {
		if end := min(max(goal[i], low[i]), high[i]); end != goal[i] {
			if reach := (end - step[i]) / (goal[i] - step[i]); reach <= share {
				share, blocked = reach, i
			}
		}
	}
	for i := range step {
		step[i] = min(max(step[i]+share*(goal[i]-step[i]), low[i]), high[i])
	}
	if blocked >= 0 {
		step[blocked] = min(max(goal[blocked], low[blocked]), high[blocked])
	}
	return blocked
}

// mostHeldBack is the pinned knob that would lower the cost fastest by leaving its bound, or -1.
func (l *Linear) mostHeldBack(pull *mat.VecDense, step []float64, pinned []bool, low, high []float64) int {
	var downhill mat.VecDense
	downhill.MulVec(l.curvature, mat.NewVecDense(len(step), step))
	downhill.SubVec(pull, &downhill)
	knob, strongest := -1, 1e-9*mat.Norm(pull, math.Inf(1))
	for i := range step {
		slope := downhill.AtVec(i)
		inward := slope > 0 && step[i] < high[i] || slope < 0 && step[i] > low[i]
		if pinned[i] && inward && math.Abs(slope) > strongest {
			knob, strongest = i, math.Abs(slope)
		}
	}
	return knob
}

// Predict is the change of the readings that a step should bring.
func (l *Linear) Predict(step []float64) []float64 {
	var change mat.VecDense
	change.MulVec(l.response, mat.NewVecDense(len(step), step))
	return change.RawVector().Data
}
