package tune

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func randomNumbers(r *rand.Rand, n int, scale float64) []float64 {
	xs := make([]float64, n)
	for i := range xs {
		xs[i] = scale * r.NormFloat64()
	}
	return xs
}

func TestNoStepWithinTheBoundsComesNearerThanTheOneTaken(t *testing.T) {
	pinned := 0
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(1, seed))
		readings, knobs := 1+r.IntN(12), 1+r.IntN(8)
		l, err := NewLinear(mat.NewDense(readings, knobs, randomNumbers(r, readings*knobs, 1)), 0, 0)
		if err != nil {
			t.Fatal(err)
		}
		wanted, low, high := randomNumbers(r, readings, 2), make([]float64, knobs), make([]float64, knobs)
		for i := range low {
			low[i], high[i] = -float64(r.IntN(3))/2, 0.1+r.Float64()
		}
		step := l.Step(wanted, low, high)
		miss := func(step []float64) float64 { return floats.Distance(l.Predict(step), wanted, 2) }
		for i, x := range step {
			if x < low[i] || x > high[i] {
				t.Fatalf("seed %d: %v leaves %v to %v", seed, step, low, high)
			}
			if x == low[i] || x == high[i] {
				pinned++
			}
		}
		for range 300 {
			other := slices.Clone(step)
			for i, change := range randomNumbers(r, knobs, 0.3*r.Float64()) {
				other[i] = min(max(other[i]+change, low[i]), high[i])
			}
			if miss(other) < miss(step)-0.01 {
				t.Fatalf("seed %d: %v misses by %v, and %v by only %v", seed, step, miss(step), other, miss(other))
			}
		}
	}
	if pinned < 100 {
		t.Errorf("only %d knobs met their bounds", pinned)
	}
}

func TestWeakModesAreLeftAloneWhenAskedOrWhenTheyAreNoise(t *testing.T) {
	response, wide := mat.NewDense(2, 2, []float64{1, 0, 0, 0.05}), []float64{100, 100}
	for _, c := range []struct {
		strongest   int
		noise, weak float64
	}{{0, 0, 20}, {1, 0, 0}, {0, 0.1, 0.6}} {
		l, err := NewLinear(response, c.strongest, c.noise)
		if err != nil {
			t.Fatal(err)
		}
		if step := l.Step([]float64{1, 1}, []float64{-100, -100}, wide); math.Abs(step[0]-1) > 0.1 || math.Abs(step[1]-c.weak) > 0.1 {
			t.Errorf("%+v: the step is %v", c, step)
		}
	}
	if _, err := NewLinear(mat.NewDense(2, 2, nil), 0, 0); err == nil {
		t.Error("a response of nothing was accepted")
	}
}
