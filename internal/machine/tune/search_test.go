//go:build unix

package tune

import (
	"fmt"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
)

const seeds = 3

func below(bound float64) Band { return Band{math.Inf(-1), bound} }

func (o outcome) final() Observation { return o.points[len(o.points)-1] }

func TestASearchEndsNearTheOptimumAndReadsThatPointAgain(t *testing.T) {
	for name, c := range map[string]struct {
		knobs, evaluations int
		noise              float64
		combine            Combine
		shape              func([]float64) []float64
		within             float64
	}{
		"a quiet bowl": {3, 30, 0, Mean, bowl, 1e-4},
		"a noisy peak": {3, 40, 0.02, Sum, gaussian, 0.03},
		"an rms":       {6, 30, 0.02, RMS, residuals(6, 30), 0.03},
		"the largest":  {3, 25, 0.01, MaxAbs, residuals(3, 12), 0.03},
	} {
		for seed := range uint64(seeds) {
			m := newMachine(seed, c.knobs, c.evaluations, 5, c.noise, c.shape)
			m.Combine = c.combine
			out := m.search()
			earlier := slices.ContainsFunc(out.points[:len(out.points)-1], func(o Observation) bool { return slices.Equal(o.X, out.Kept()) })
			if len(out.points) != c.evaluations || !earlier || !slices.Equal(out.final().X, out.Kept()) || m.left(out.Kept()) > c.within {
				t.Errorf("%s, seed %d: %v is left after %d points", name, seed, m.left(out.Kept()), len(out.points))
			}
		}
	}
}

func TestALuckyReadingIsNotKeptAndTheNoiseIsEstimated(t *testing.T) {
	for seed := range uint64(seeds) {
		m := newMachine(seed, 2, 60, 2, 0.1, bowl)
		out := m.search()
		luckiest := slices.MinFunc(out.points, func(a, b Observation) int { return int(1e9 * (a.Offsets[0] - b.Offsets[0])) })
		if kept := m.left(out.Kept()); kept > 0.02 || kept > m.left(luckiest.X) || out.Noise() < 0.06 || out.Noise() > 0.15 {
			t.Errorf("seed %d: it left %v, the best reading %v, and it put the noise at %v", seed, kept, m.left(luckiest.X), out.Noise())
		}
	}
}

func TestAConstraintIsApproachedWithCareFromInsideAndIsReachedFromOutside(t *testing.T) {
	for band, mostViolations := range map[Band]int{below(0.6): 1, {0.45, 0.6}: 15, {1.2, 2}: 15} {
		for seed := range uint64(seeds) {
			m := newMachine(seed, 3, 40, 3, 0.01, bowl).constrain(band)
			out := m.search()
			slack := band.slack(m.constrained(out.Kept())[0])
			if !m.Holds(out.final()) || slack < 0 || slack > 0.06 || out.violations > mostViolations {
				t.Errorf("%v, seed %d: it ended %v inside, after %d violations", band, seed, slack, out.violations)
			}
		}
	}
}

func TestManyConstraintsShareAModelAndAllHold(t *testing.T) {
	m := newMachine(1, 3, 40, 3, 0.01, bowl)
	readings := residuals(3, 40)
	m.constrained, m.Constraints = readings, slices.Repeat([]Band{{-0.5, 0.5}}, 40)
	out := m.search()
	if !m.Holds(out.final()) || !m.Holds(m.observe(out.Kept(), 0)) || len(out.limits) != 1 || m.left(out.Kept()) > 0.7 {
		t.Errorf("it left %v, and read %v", m.left(out.Kept()), out.final().Constrained)
	}
}

func TestAForbiddenSettingAndItsNeighbourhoodAreAvoided(t *testing.T) {
	for seed := range uint64(seeds) {
		m := newMachine(seed, 2, 50, 2, 0.005, bowl)
		m.forbidden = func(x []float64) bool { return floats.Dot(x, m.optimum) > 0.8*floats.Dot(m.optimum, m.optimum) }
		out := m.search()
		if len(out.trips) == 0 || len(out.trips) > 5 || !out.AtEdge() || len(out.points)+2*len(out.trips) > 51 || m.left(out.Kept()) > 0.25 {
			t.Errorf("seed %d: it left %v after %d trips and %d points", seed, m.left(out.Kept()), len(out.trips), len(out.points))
		}
	}
}

func TestASearchGoesOnFromAForbiddenStart(t *testing.T) {
	m := newMachine(2, 2, 40, 2, 0.005, bowl)
	m.forbidden = func(x []float64) bool { return floats.Norm(x, 2) < 0.05 }
	if out := m.search(); len(out.trips) != 1 || m.left(out.Kept()) > 0.05 {
		t.Errorf("it left %v after %d trips", m.left(out.Kept()), len(out.trips))
	}
	m.forbidden = func([]float64) bool { return true }
	if out := m.search(); out.Kept() != nil {
		t.Errorf("it kept %v, where nothing could be measured", out.Kept())
	}
}

func TestKnobsThatTakeWholeNumbersEndAtTheBestOnes(t *testing.T) {
	m := newMachine(1, 2, 25, 1, 0.01, bowl)
	m.Low, m.High = []float64{0, -1}, []float64{3, 8}
	m.Nearest = func(x []float64) []float64 { return []float64{math.Round(x[0]), math.Round(x[1])} }
	m.readings = func(x []float64) []float64 { return bowl([]float64{x[0] - 2.2, x[1] - 4.9}) }
	if kept := m.search().Kept(); !slices.Equal(kept, []float64{2, 5}) {
		t.Errorf("it kept %v", kept)
	}
}

func TestAPeakThatTheStartCannotSeeIsLookedFor(t *testing.T) {
	for seed := range uint64(seeds) {
		m := newMachine(seed, 2, 60, 1, 0.01, nil)
		m.optimum, m.Maximize = []float64{0.55, -0.5}, true
		m.readings = func(x []float64) []float64 { return []float64{math.Exp(-squaredDistance(x, m.optimum) / 0.08)} }
		if left := m.left(m.search().Kept()); left > 0.05 {
			t.Errorf("seed %d: it left %v", seed, left)
		}
	}
}

func TestEveryPointLiesWithinTheBoxWhateverIsRead(t *testing.T) {
	for name, shape := range map[string]func([]float64) []float64{
		"nothing":  func([]float64) []float64 { return []float64{0} },
		"a level":  func([]float64) []float64 { return []float64{5e8} },
		"a slope":  func(u []float64) []float64 { return []float64{1e-12 * u[0]} },
		"steps":    func(u []float64) []float64 { return []float64{math.Round(3 * u[0])} },
		"a spike":  func(u []float64) []float64 { return []float64{math.Exp(60 * math.Sin(9*u[0]))} },
		"too much": func(u []float64) []float64 { return []float64{1e300 * math.Sin(u[0])} },
	} {
		for i, evaluations := range []int{2, 3, 4, 5, 14, 15} {
			m := newMachine(1, 2, evaluations, 2, 0, shape)
			m.Combine, m.Maximize = []Combine{Mean, RMS, MaxAbs}[i%3], i%2 == 0
			if i > 2 {
				m.constrained, m.Constraints = m.readings, []Band{below(1)}
			}
			out := m.search()
			for _, o := range append(out.points, Observation{X: out.Kept()}) {
				if !(floats.Norm(o.X, 1) <= 2 && floats.Norm(o.X, math.Inf(1)) <= 1) || len(out.points) > evaluations {
					t.Fatalf("%s, with %d evaluations: %v among %d points", name, evaluations, o.X, len(out.points))
				}
			}
		}
	}
}

func TestAResumedSearchUsesItsEarlierPointsAndItsMemoryIsBounded(t *testing.T) {
	m := newMachine(1, 2, 2005, 3, 0.2, bowl)
	s := NewSearch(m.Problem)
	for range 2000 {
		s.Tell(m.observe([]float64{2*m.random.Float64() - 1, 2*m.random.Float64() - 1}, m.noise))
	}
	asked := 0
	for x := s.Ask(); x != nil; x = s.Ask() {
		s.Tell(m.observe(x, m.noise))
		asked++
	}
	if asked != 5 || len(s.samples) > s.capacity || m.left(s.Kept()) > 0.01 {
		t.Errorf("it asked for %d points, holds %d and left %v", asked, len(s.samples), m.left(s.Kept()))
	}
}

func TestTheGradientsAreThoseOfTheirFunctions(t *testing.T) {
	for _, combine := range []Combine{Mean, RMS, MaxAbs} {
		m := newMachine(1, 3, 14, 3, 0.05, residuals(3, 5)).constrain(below(0.2))
		m.Combine = combine
		s := m.search().Search
		s.refit()
		for name, f := range map[string]func(x, gradient []float64) float64{
			"cost":     s.smoothCost,
			"breach":   func(x, gradient []float64) float64 { return s.breach(x, s.onTheWay(), gradient, 1) },
			"trespass": func(x, gradient []float64) float64 { return s.trespass(x, gradient, 1) },
		} {
			x, got := s.unit(floats.ScaleTo(make([]float64, 3), 1.5/floats.Norm(m.optimum, math.Inf(1)), m.optimum)), make([]float64, 3)
			f(x, got)
			want := fd.Gradient(nil, func(x []float64) float64 { return f(x, make([]float64, 3)) }, x, &fd.Settings{Formula: fd.Central})
			if size := floats.Norm(want, 2); size == 0 || floats.Distance(got, want, 2) > 1e-4*size {
				t.Errorf("the gradient of the %s for %s is %v, and should be %v", name, combine, got, want)
			}
		}
	}
}

func TestAWarpHasItsSlopeAndItsInverse(t *testing.T) {
	for _, steepness := range []float64{-4, 0, 3} {
		for _, power := range []float64{-1, -0.5, 0, 1} {
			w := newWarp(steepness, power)
			for _, u := range []float64{0.01, 0.4, 0.99} {
				slope := fd.Derivative(w.apply, u, &fd.Settings{Formula: fd.Central})
				if math.Abs(w.undo(w.apply(u))-u) > 1e-9 || math.Abs(slope/w.slope(u)-1) > 1e-4 {
					t.Errorf("%+v at %v has the slope %v, and should have %v", w, u, w.slope(u), slope)
				}
			}
		}
	}
}

// BenchmarkAPoint times the last 20 points of large searches.
func BenchmarkAPoint(b *testing.B) {
	for _, c := range []struct{ knobs, readings, constraints, evaluations int }{
		{4, 1, 1, 10_000}, {16, 173, 1, 10_000}, {100, 1, 0, 1000}, {100, 173, 2, 1000}, {16, 173, 8, 1000}, {16, 1000, 173, 1000},
	} {
		name := fmt.Sprintf("%d-knobs-%d-readings-%d-constraints-%d-points", c.knobs, c.readings, c.constraints, c.evaluations)
		b.Run(name, func(b *testing.B) {
			m := newMachine(1, c.knobs, c.evaluations, 5, 0.01, bowl)
			if c.readings > 1 {
				m = newMachine(1, c.knobs, c.evaluations, 5, 0.01, residuals(c.knobs, c.readings))
				m.Combine = RMS
			}
			if c.constraints > 0 {
				m.constrained, m.Constraints = residuals(c.knobs, c.constraints), slices.Repeat([]Band{{-0.5, 0.5}}, c.constraints)
			}
			s := NewSearch(m.Problem)
			for range c.evaluations - 20 {
				s.Tell(m.observe(floats.ScaleTo(make([]float64, c.knobs), 0.2/math.Sqrt(float64(c.knobs)), normals(m.random, c.knobs)), m.noise))
			}
			began, points := processorTime(), 0
			for x := s.Ask(); x != nil; x = s.Ask() {
				s.Tell(m.observe(x, m.noise))
				points++
			}
			b.ReportMetric(1000*(processorTime()-began).Seconds()/float64(points), "ms/point")
		})
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
