package action

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var laggingMachines = flag.Int("lagging", 60, "how many random machines with lagging readings are scanned")

func linear(slopes map[string]float64) func(map[string]float64) float64 {
	return func(knobs map[string]float64) float64 {
		return 1 + slopes["A"]*knobs["A"] + slopes["B"]*knobs["B"]
	}
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func seconds(x float64) time.Duration { return time.Duration(x * float64(time.Second)) }

func randomSensor(r *rand.Rand, slopes map[string]float64) sensor {
	s := sensor{of: linear(slopes), seed: r.Uint64(), lag: seconds(oneOf(r, 0, 3, 3*r.Float64(), 3*r.Float64(), r.Float64()/2)),
		period: seconds(oneOf(r, 0, 0, 0.1, 0.2, 0.5, 1)), noise: oneOf(r, 0, 0, 0.001, 0.005)}
	if s.period > 0 && r.IntN(4) == 0 {
		s.lag, s.rise = s.lag/3, seconds(0.6*r.Float64())
	}
	return s
}

func TestSlopesAreRightOrDeclaredUntrustworthyWhateverTheReadingsLag(t *testing.T) {
	declared, twice, took := 0, 0, time.Duration(0)
	for seed := range *laggingMachines {
		synctest.Test(t, func(bubble *testing.T) {
			r := rand.New(rand.NewPCG(7, uint64(seed)))
			sensors, truth := map[string]sensor{}, map[string]map[string]float64{}
			for _, name := range []string{"X", "Y", "Z"}[:1+r.IntN(3)] {
				truth[name] = map[string]float64{"A": oneOf(r, 2, 2, -1, 0.0), "B": oneOf(r, 2, -3, 1, 0.0)}
				sensors[name] = randomSensor(r, truth[name])
			}
			b := newBench(sensors, "A", "B")
			b.maxStep = oneOf(r, 0, 0, 0.25)
			reads := slices.Sorted(maps.Keys(truth))
			points := oneOf(r, "values: [-0.5, 0.5]", "values: [0, 1]", "start: -1, stop: 1, steps: 5", "start: 0, stop: 1, steps: 11")
			began := time.Now()
			s, err := b.run(bubble, fmt.Sprintf("{type: scan, for_each: [A, B], %s, read: [%s]}", points, strings.Join(reads, ", ")))
			took += time.Since(began)
			twice += len(s.Result.Notes)
			if errors.Is(err, Untrusted) {
				declared++
				t.Logf("seed %d: %v %+v", seed, err, sensors)
				return
			} else if err != nil {
				t.Fatal(err)
			}
			for name, slopes := range truth {
				for knob, want := range slopes {
					got := s.Result.Tables[0].Slopes[knob][name]
					if !(math.Abs(got-want) <= 0.05*max(math.Abs(want), 1)) {
						t.Errorf("seed %d: %s against %s is %.3f, not %v\n%s step %v %v\n%+v\n%v", seed, name, knob, got, want, points, b.maxStep, truth, sensors, s.Result.Warnings)
					}
				}
			}
		})
	}
	t.Logf("of %d, %d were taken twice and %d were declared untrustworthy; they took %s on average", *laggingMachines, twice, declared, took/time.Duration(*laggingMachines))
	if declared > *laggingMachines/50 {
		t.Error("that is too many")
	}
}

func TestSlopesAreRightOrDeclaredUntrustworthyWhateverShapeAResponseHas(t *testing.T) {
	shapes := map[string]func(share float64) float64{ // of the time that the response takes
		"a moving average":        func(x float64) float64 { return min(1, x) },
		"a jump and a slow rest":  func(x float64) float64 { return 1 - 0.25*math.Exp(-2*x) },
		"an overshoot":            func(x float64) float64 { return 1 + 0.4*math.Exp(-3*x) },
		"two supplies, one later": func(x float64) float64 { return min(1, (1+math.Floor(4*x))/2) },
	}
	for name, shape := range shapes {
		declared := 0
		for seed := range *laggingMachines / 3 {
			synctest.Test(t, func(bubble *testing.T) {
				r := rand.New(rand.NewPCG(9, uint64(seed)))
				takes := 0.5 + 7.5*r.Float64()
				x := sensor{of: linear(map[string]float64{"A": 2, "B": 2}), seed: r.Uint64(), lag: seconds(oneOf(r, 0, r.Float64(), 2*r.Float64())),
					period: seconds(oneOf(r, 0.1, 0.2, 0.5, 1)), noise: oneOf(r, 0, 0.001, 0.004), shape: func(s float64) float64 { return shape(s / takes) }}
				s, err := newBench(map[string]sensor{"X": x}, "A", "B").run(bubble, "{type: scan, for_each: [A, B], values: [-0.5, 0.5], read: X}")
				slopes := s.Result.Tables[0].Slopes
				if errors.Is(err, Untrusted) {
					declared++
				} else if err != nil || !(math.Abs(slopes["A"]["X"]-2) <= 0.1 && math.Abs(slopes["B"]["X"]-2) <= 0.1) {
					t.Errorf("%s of %.1f s, seed %d: the slopes are %v, not 2 (%v)\n%+v", name, takes, seed, slopes, err, x)
				}
			})
		}
		if declared > *laggingMachines/9 {
			t.Errorf("%s: %d were declared untrustworthy", name, declared)
		}
	}
}

func TestNoiseThatHidesASlopeIsDeclaredAndSamplesMendIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		noisy := map[string]sensor{"X": {of: linear(map[string]float64{"A": 2}), lag: time.Second, period: seconds(0.1), noise: 0.08}}
		s, err := newBench(noisy, "A").run(t, "{type: scan, for_each: A, values: [-0.5, 0.5], read: X}")
		if sigma := s.Result.Tables[0].Uncertainties["A"]["X"]; !errors.Is(err, Untrusted) || !strings.Contains(s.Result.Warnings[0], "untrustworthy") || sigma < 0.06 || sigma > 0.2 {
			t.Errorf("it gave %v, with %+v", err, s.Result)
		}
		s, err = newBench(noisy, "A").run(t, "{type: scan, for_each: A, values: [-0.5, 0.5], read: X, samples: 50}")
		if slope := s.Result.Tables[0].Slopes["A"]["X"]; err != nil || math.Abs(slope-2) > 0.1 {
			t.Errorf("with samples it gave %v (%v)", slope, err)
		}
	})
}

func TestADecayingCurrentDoesNotHoldAScanUp(t *testing.T) {
	for _, noise := range []float64{0, 0.001} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(map[string]sensor{
				"X":       {of: linear(map[string]float64{"A": 2})},
				"CURRENT": {of: linear(nil), period: seconds(0.2), drift: -0.01, noise: noise},
			}, "A")
			began := time.Now()
			s, err := b.run(t, "{type: scan, channel: A, start: -1, stop: 1, steps: 100, read: [X, CURRENT]}")
			if took := time.Since(began); err != nil || len(s.Result.Notes) > 0 || took > 10*time.Second {
				t.Errorf("with noise of %v it took %s of the test's own clock: %v %v", noise, took, err, s.Result.Notes)
			}
		})
	}
}

func TestAPeakThatAFastScanRanPastIsTakenAgain(t *testing.T) {
	for name, shape := range map[string]func(x float64) float64{
		"a peak":  func(x float64) float64 { return max(0, 1-4*math.Abs(x-0.5)) },
		"an edge": func(x float64) float64 { return math.Floor(x + 0.45) },
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(map[string]sensor{"X": {of: func(k map[string]float64) float64 { return shape(k["A"]) }, lag: time.Second}}, "A")
			s, err := b.run(t, "{type: scan, channel: A, start: 0, stop: 1, steps: 11, read: X}")
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			series := s.Charts[0].Chart.Series[0]
			for i, x := range series.X {
				if math.Abs(series.Y[i]-shape(x)) > 1e-9 || len(series.X) != 11 {
					t.Fatalf("%s reads %v", name, series.Y)
				}
			}
		})
	}
}

func TestAReadingThatNeverComesToRestIsNeverFittedAndFailsTheScan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(map[string]sensor{"X": {of: linear(map[string]float64{"A": 2}), period: seconds(0.1), rise: 12 * time.Second}}, "A")
		s, err := b.run(t, "{type: scan, channel: A, values: [1, 2], read: X}")
		if _, fitted := s.Result.Tables[0].Slopes["A"]["X"]; !errors.Is(err, Untrusted) || fitted || !strings.Contains(s.Result.Warnings[0], "had not settled") {
			t.Errorf("it gave %v, with %+v", err, s.Result)
		}
	})
}

func TestAReadingThatRespondsAndDriftsIsRightOrDeclaredWithinMinutes(t *testing.T) {
	for _, drift := range []float64{-0.001, 0.003, 0.01, -0.02, -0.05, 0.2} {
		for _, noise := range []float64{0, 0.002} {
			for _, points := range []string{"values: [-0.5, 0.5]", "start: -1, stop: 1, steps: 11"} {
				synctest.Test(t, func(bubble *testing.T) {
					x := sensor{of: linear(map[string]float64{"A": 2}), lag: seconds(0.3), period: seconds(0.2), drift: drift, noise: noise}
					began := time.Now()
					s, err := newBench(map[string]sensor{"X": x}, "A").run(bubble, "{type: scan, for_each: A, "+points+", read: X}")
					slope, took := s.Result.Tables[0].Slopes["A"]["X"], time.Since(began)
					right, declared := err == nil && math.Abs(slope-2) <= 0.1, errors.Is(err, Untrusted) && math.Abs(drift) >= 0.01
					if !right && !declared || took > 10*time.Minute {
						t.Errorf("a drift of %v with noise of %v (%s) gave a slope of %v (%v) after %s of the test's own clock",
							drift, noise, points, slope, err, took)
					}
				})
			}
		}
	}
}

func TestAReadFollowsTheWriteBeforeItUnlessItIsToldNotTo(t *testing.T) {
	for settle, want := range map[bool]float64{true: 3, false: 1} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(map[string]sensor{"X": {of: linear(map[string]float64{"A": 2}), lag: 2 * time.Second}}, "A")
			s, err := b.run(t, "{type: write, channel: A, value: 1}", fmt.Sprintf("{type: read, channel: X, settle: %t}", settle))
			if err != nil || s.Result.Reads[0].Value.Number != want {
				t.Errorf("with settle: %t it read %v (%v)", settle, s.Result.Reads, err)
			}
		})
	}
}

func TestAReadingThatCompletionProvesFreshCostsNoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(map[string]sensor{"X": {of: linear(map[string]float64{"A": 2})}}, "A")
		began := time.Now()
		_, err := b.run(t, "{type: scan, channel: A, start: 0, stop: 1, steps: 100, read: X}")
		// The bench takes 0.2 ms for a put and 0.3 ms for a read, on the test's own clock.
		if took := time.Since(began); err != nil || took > 103*800*time.Microsecond {
			t.Errorf("it took %s (%v)", took, err)
		}
	})
}
