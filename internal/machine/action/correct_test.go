package action

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tandem/internal/machine/report"
)

// earlier is a workspace whose every run has measured one response.
type earlier struct {
	Workspace
	matrix report.Matrix
}

func (e earlier) Response(context.Context, string) (report.Matrix, time.Time, error) {
	return e.matrix, time.Now().Add(-72 * time.Hour), nil
}

func (earlier) Positions(context.Context, []string) []float64 { return nil }

func (b *bench) correct(t *testing.T, w earlier, texts ...string) (s *Stage, err error) {
	t.Helper()
	var actions []Action
	for _, text := range texts {
		a := parse(t, text)
		if correct, is := a.(*Correct); is {
			if err := correct.Prepare(t.Context(), w, nil); err != nil {
				t.Fatal(err)
			}
		}
		actions = append(actions, a)
	}
	s = b.stage(t, actions...)
	s.Workspace = w
	for i := 0; i < len(actions) && err == nil; i++ {
		err = s.Run(t.Context(), actions[i])
	}
	return s, err
}

// orbit is twelve readings that four kicks have distorted, and the kicks that cancel that.
func orbit(r *rand.Rand, shape func(s *sensor)) (sensors map[string]sensor, cure map[string]float64) {
	sensors, cure = map[string]sensor{}, map[string]float64{}
	for _, knob := range []string{"A", "B", "C", "D"} {
		cure[knob] = r.Float64() - 0.5
	}
	for i := range 12 {
		s := sensor{seed: r.Uint64(), of: func(knobs map[string]float64) (x float64) {
			for k, knob := range []string{"A", "B", "C", "D"} {
				x += 2 * math.Cos(0.45*float64((k+1)*i)+float64(k)) * (knobs[knob] - cure[knob])
			}
			return x
		}}
		shape(&s)
		sensors[fmt.Sprint("X", i)] = s
	}
	return sensors, cure
}

const correctOrbit = `{type: correct, knobs: [{channel: [A, B, C, D], min: -1, max: 1}], target: 0,
	read: [X0, X1, X2, X3, X4, X5, X6, X7, X8, X9, X10, X11], `

func wantKnobs(t *testing.T, b *bench, want map[string]float64, within float64) {
	t.Helper()
	for knob, x := range want {
		if got := b.now()[knob]; math.Abs(got-x) > within {
			t.Errorf("%s is at %v, not %v", knob, got, x)
		}
	}
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("%q is missing from %v", part, got)
		}
	}
}

func TestACorrectionFindsTheKicksWhateverTheReadingsLag(t *testing.T) {
	for seed := range uint64(12) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(3, seed))
			lag, period, noise := seconds(2.5*r.Float64()), seconds(oneOf(r, 0, 0.1, 0.5)), oneOf(r, 0, 0.002)
			sensors, cure := orbit(r, func(s *sensor) { s.lag, s.period, s.noise = lag, period, noise })
			b := newBench(sensors, "A", "B", "C", "D")
			b.maxStep = oneOf(r, 0, 0.1)
			s, err := b.correct(t, earlier{}, correctOrbit+"probe: 0.2, until: 0.01}")
			if err != nil || s.Shortfall != nil || len(s.Result.Warnings) > 0 || s.Scalars["rms_after"].(float64) >= 0.01 {
				t.Fatalf("seed %d: %v, %v, %v, %v", seed, err, s.Shortfall, s.Result.Warnings, s.Scalars)
			}
			wantKnobs(t, b, cure, 0.015)
		})
	}
}

func TestReadingsThatAreFrozenOrOnlyNoiseAreLeftOutAndNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sensors, cure := orbit(rand.New(rand.NewPCG(4, 4)), func(s *sensor) { s.period, s.noise = seconds(0.1), 0.001 })
		stuck := func(map[string]float64) float64 { return 3 }
		sensors["X2"], sensors["X7"] = sensor{of: stuck}, sensor{of: stuck, period: seconds(0.1), noise: 0.05, seed: 5}
		sensors["X9"] = sensor{of: func(map[string]float64) float64 { return math.NaN() }}
		b := newBench(sensors, "A", "B", "C", "D")
		s, err := b.correct(t, earlier{}, correctOrbit+"until: 0.01}")
		if err != nil || s.Shortfall != nil {
			t.Fatal(err, s.Shortfall, s.Result.Warnings)
		}
		wantText(t, s.Result.Warnings, "left out (does not respond): X2, X7", "left out (not a number): X9")
		wantKnobs(t, b, cure, 0.01)
	})
}

func twoTunes(y func(map[string]float64) float64) *bench {
	return newBench(map[string]sensor{"X": {of: linear(map[string]float64{"A": 2, "B": -1})}, "Y": {of: y}}, "A", "B")
}

const correctTunes = `{type: correct, knobs: [{channel: [A, B], min: -1, max: 1}], until: 0.001, `

func TestACorrectionFailsIfHalfOfItsReadingsAreDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := twoTunes(linear(nil)).correct(t, earlier{}, correctTunes+"target: {X: 1.5, Y: 1.2}}")
		if !errors.Is(err, TooFewReadings) {
			t.Fatal(err)
		}
		wantText(t, err, "Y (does not respond)")
	})
}

func TestAStepThatMakesThingsWorseGoesBackAndSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := twoTunes(linear(map[string]float64{"A": -1, "B": 2}))
		wrong := earlier{matrix: report.Matrix{"A": {"X": -2, "Y": 1}, "B": {"X": 1, "Y": -2}}}
		s, err := b.correct(t, wrong, correctTunes+"target: {X: 1.5, Y: 1.2}, response: r1}")
		if err != nil || !errors.Is(s.Shortfall, NotReached) || len(b.puts) != 4 {
			t.Fatal(err, s.Shortfall, b.puts)
		}
		wantText(t, s.Shortfall, "went back to the best state", "the response of run r1 may no longer fit")
		wantText(t, s.Steps[0].Notes, "measured 3 days ago")
		wantKnobs(t, b, map[string]float64{"A": 0, "B": 0}, 0)
	})
}

func TestATargetBeyondTheBoundsIsNotReachedAndNoLaterWriteBuildsOnIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := twoTunes(linear(map[string]float64{"A": -1, "B": 2}))
		s, err := b.correct(t, earlier{}, correctTunes+"target: {X: 4, Y: 0}}")
		if err != nil || !errors.Is(s.Shortfall, NotReached) {
			t.Fatal(err, s.Shortfall)
		}
		wantText(t, s.Shortfall, "at their bounds: A")
		wantKnobs(t, b, map[string]float64{"A": 1, "B": -0.2}, 0.02) // B makes up for A as far as it can

		b = twoTunes(linear(map[string]float64{"A": -1, "B": 2}))
		if _, err = b.correct(t, earlier{}, correctTunes+"target: {X: 4, Y: 0}}", "{type: write, channel: B, value: 7}"); !errors.Is(err, NotReached) {
			t.Fatal(err)
		}
	})
}

func TestReadingsWithNoTargetStayAndThoseWithNoWeightAreFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := twoTunes(linear(map[string]float64{"A": -1, "B": 2}))
		b.sensors["Z"] = sensor{of: linear(map[string]float64{"A": 9})}
		s, err := b.correct(t, earlier{}, correctTunes+"read: [X, Y, Z], target: {X: 1.3}, weights: {Z: 0}}")
		if err != nil || s.Shortfall != nil {
			t.Fatal(err, s.Shortfall)
		}
		wantKnobs(t, b, map[string]float64{"A": 0.2, "B": 0.1}, 0.001)
	})
}

func TestACorrectionThatIsNotNeededWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := twoTunes(linear(map[string]float64{"B": 2}))
		s, err := b.correct(t, earlier{}, correctTunes+"target: 1, read: [X, Y]}")
		if err != nil || len(b.puts) > 0 || s.Scalars["iterations"] != 0 {
			t.Fatal(err, b.puts, s.Scalars)
		}
	})
}

func TestACorrectionIsRefusedIfAKnobStartsOutsideItsBounds(t *testing.T) {
	survey := twoTunes(linear(nil)).stage(t).Survey
	for _, knobs := range []string{"[{channel: [A, B], min: 0.5, max: 1}]", "[{channel: A, min: -2, max: -1}], relative: true"} {
		err := NewLayout(survey, false).Add(1, parse(t, "{type: correct, target: {X: 1}, knobs: "+knobs+"}"))
		wantText(t, err, "A starts at 0, outside its bounds")
	}
}

func TestAProbeWhoseResponseComesVeryLateIsTakenAgain(t *testing.T) {
	for slowAt := 1; slowAt <= 4; slowAt++ {
		synctest.Test(t, func(t *testing.T) {
			b := twoTunes(linear(map[string]float64{"A": -1, "B": 2}))
			for name, s := range b.sensors {
				s.lag, s.slowAt, s.slower = time.Second, slowAt, 7*time.Second
				b.sensors[name] = s
			}
			s, err := b.correct(t, earlier{}, correctTunes+"target: {X: 1.3, Y: 1}}")
			if err != nil || s.Shortfall != nil {
				t.Fatal(slowAt, err, s.Shortfall)
			}
			if slopes := s.Result.Tables[0].Slopes; slopes["A"]["X"] != 2 || slopes["B"]["Y"] != 2 {
				t.Errorf("with put %d late, the slopes are %v", slowAt, slopes)
			}
		})
	}
}

func TestNoStepIsTakenOnSlopesThatAreOnlyNoise(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sensors, _ := orbit(rand.New(rand.NewPCG(4, 4)), func(s *sensor) { s.period, s.noise = seconds(0.1), 0.3 })
		b := newBench(sensors, "A", "B", "C", "D")
		if _, err := b.correct(t, earlier{}, correctOrbit+"probe: 0.01}"); !errors.Is(err, Untrusted) {
			t.Fatal(err)
		}
		wantKnobs(t, b, map[string]float64{"A": 0, "B": 0, "C": 0, "D": 0}, 0)
	})
}

func TestACorrectionDoesNotStartFromReadingsThatStillFollowAnEarlierRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := twoTunes(linear(map[string]float64{"A": -1, "B": 2}))
		for name, s := range b.sensors {
			s.lag = 2 * time.Second
			b.sensors[name] = s
		}
		if _, err := b.run(t, "{type: write, channel: A, value: 0.5}"); err != nil {
			t.Fatal(err)
		}
		s, err := b.correct(t, earlier{}, correctTunes+"target: {X: 1, Y: 1}}")
		if err != nil || s.Shortfall != nil {
			t.Fatal(err, s.Shortfall)
		}
		wantKnobs(t, b, map[string]float64{"A": 0, "B": 0}, 0.002)
	})
}

func TestACorrectionOutlastsAServerThatStallsWhileItProbes(t *testing.T) {
	for seed := range uint64(*laggingMachines) {
		synctest.Test(t, func(bubble *testing.T) {
			r := rand.New(rand.NewPCG(11, seed))
			b, puts, stallsAt := twoTunes(linear(map[string]float64{"A": -1, "B": 2})), 0, 1+r.IntN(4)
			b.server = &busyServer{answersLate: seed%2 == 0, takes: func() time.Duration {
				if puts++; puts == stallsAt {
					return seconds(2 + 9*r.Float64())
				}
				return seconds(0.6 * (1 + r.Float64()/4) * oneOf(r, 1.0, 1, 1, 2, 4))
			}}
			s, err := b.correct(bubble, earlier{}, correctTunes+"target: {X: 1.5, Y: 1.2}}")
			if err != nil || s.Shortfall != nil || len(s.Result.Warnings) > 0 {
				t.Errorf("seed %d, with a stall at put %d: %v, %v, %v", seed, stallsAt, err, s.Shortfall, s.Result.Warnings)
			}
		})
	}
}
