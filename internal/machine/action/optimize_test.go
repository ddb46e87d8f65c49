package action

import (
	"bytes"
	"encoding/csv"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tandem/internal/userfile"
)

const twoKnobs = "type: optimize, knobs: [{channel: A, min: -1, max: 1}, {channel: B, min: -1, max: 1}], dwell: 0.2, settle: false, "

// coupled has two noisy readings that both knobs move, and their sum.
func coupled() *bench {
	noisy := func(seed uint64, a, b float64) sensor {
		of := func(k map[string]float64) float64 { return a*k["A"] + b*k["B"] }
		return sensor{of: of, period: 50 * time.Millisecond, noise: 0.003, seed: seed}
	}
	return newBench(map[string]sensor{"X": noisy(1, 1, 0.5), "Y": noisy(2, 0.4, 1), "SUM": noisy(3, 1.4, 1.5)}, "A", "B")
}

func (b *bench) truly(name string) float64 { return b.sensors[name].of(b.now()) }

func TestEachReadingGoesToItsOwnTarget(t *testing.T) {
	for objective, want := range map[string][2]float64{
		"read: [X, Y], combine: rms, target: {X: 0.5, Y: -0.1}": {0.5, -0.1},
		"Target: {X: 0.5, Y: -0.1}":                             {0.5, -0.1},
		"combine: max_abs, targets: {X: 0.5, Y: -0.1}":          {0.5, -0.1},
		"read: [X, Y], combine: rms, target: 0.3":               {0.3, 0.3},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := coupled()
			_, err := b.run(t, "{"+twoKnobs+"max_evaluations: 16, objective: {goal: minimize, "+objective+"}}")
			if x, y := b.truly("X"), b.truly("Y"); err != nil || math.Hypot(x-want[0], y-want[1]) > 0.01 {
				t.Errorf("%s ended at %v and %v, with %v", objective, x, y, err)
			}
		})
	}
}

func TestAConstraintHoldsAtTheEndAndTheReportSaysWhatWasReadLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := coupled()
		s, err := b.run(t, "{"+twoKnobs+`max_evaluations: 30, objective: {goal: minimize, target: {X: 0.6, Y: 0.4}},
			constraints: [{channel: SUM, below: 0.8}]}`)
		if x, y := b.truly("X"), b.truly("Y"); err != nil || b.truly("SUM") >= 0.8 || math.Hypot(x-0.5, y-0.3) > 0.03 {
			t.Fatalf("it ended at %v and %v, with %v", x, y, err)
		}
		best := s.Result.Tables[0].Best
		if best["A"].Number != b.now()["A"] || math.Abs(best["SUM"].Number-b.truly("SUM")) > 0.012 || s.Scalars["violations"].(int) > 4 {
			t.Errorf("the best point is %v, and the scalars are %v", best, s.Scalars)
		}
		if math.Abs(s.Scalars["objective_after"].(float64)-best["objective"].Number) > 1e-6 || len(s.Charts) != 2 || len(s.Result.Warnings) > 0 {
			t.Errorf("it has the scalars %v, %d charts and the warnings %q", s.Scalars, len(s.Charts), s.Result.Warnings)
		}
	})
}

func TestAConstraintThatCannotHoldFailsAndNothingIsListedAsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := coupled().run(t, "{"+twoKnobs+"max_evaluations: 20, objective: {goal: minimize, read: X}, "+
			"constraints: [{channel: SUM, above: 3}]}")
		if !errors.Is(err, ConstraintUnmet) || !strings.Contains(err.Error(), "SUM above 3, but read 2.") || len(s.Result.Writes) > 0 {
			t.Errorf("it listed %v, and ended with %v", s.Result.Writes, err)
		}
	})
}

func TestAnObjectiveThatDriftsAwayIsWarnedOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		drifting := sensor{of: func(map[string]float64) float64 { return 1 }, period: 50 * time.Millisecond, drift: 1}
		b := newBench(map[string]sensor{"X": drifting}, "A", "B")
		s, err := b.run(t, "{"+twoKnobs+"max_evaluations: 40, objective: {goal: minimize, read: X}}")
		if err != nil || !strings.Contains(strings.Join(s.Result.Warnings, " "), "ended worse than it began") {
			t.Errorf("it warned of %q, and ended with %v", s.Result.Warnings, err)
		}
	})
}

func TestAnOptimisationThatCannotBeUnderstoodSaysWhy(t *testing.T) {
	for keys, want := range map[string]string{
		"objective: {goal: minimize, read: X}, constraints: [{channel: Y}]":                     `"above", "below" or both`,
		"objective: {goal: minimize, read: X}, constraints: [{channel: Y, above: 2, below: 1}]": "can never hold",
		"objective: {goal: minimize, read: X}, constraints: [{channel: Y, max: 1}]":             `unknown key "max"`,
		"objective: {goal: minimize, read: X, target: 1, targets: {X: 2}}":                      "not both",
		"objective: {goal: minimize, read: X, target: {X: high}}":                               "a number is needed",
		"objective: {goal: minimize, read: [X, Y], target: {X: 1}}":                             "reads Y, but",
		"objective: {goal: minimize, read: X, target: {X: 1, Z: 2}}":                            "Z, which is not among",
	} {
		tree, err := userfile.Data("{" + twoKnobs + "max_evaluations: 9, " + keys + "}")
		if err != nil {
			t.Fatal(err)
		}
		a, err := Decode(tree)
		if err == nil {
			err = a.Expand(func(names []string) ([]string, error) { return slices.Clone(names), nil })
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", keys, err)
		}
	}
}

func TestAPointThatIsReadAgainGetsANewReadingAndNoWarning(t *testing.T) {
	for _, period := range []time.Duration{0, 500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			bowl := func(k map[string]float64) float64 { return (k["A"] - 0.3) * (k["A"] - 0.3) }
			b := newBench(map[string]sensor{"X": {of: bowl, period: period, noise: 0.001}}, "A")
			s, err := b.run(t, "{type: optimize, knobs: [{channel: A, min: -1, max: 1}], objective: {goal: minimize, read: X}, max_evaluations: 12}")
			if err != nil || len(s.Result.Warnings) > 0 {
				t.Fatalf("it warned of %q, and ended with %v", s.Result.Warnings, err)
			}
			text, _ := os.ReadFile(s.Result.Tables[0].CSV)
			rows, _ := csv.NewReader(bytes.NewReader(text)).ReadAll()
			if first, second := rows[1], rows[2]; first[0] != second[0] || period > 0 && first[1] == second[1] {
				t.Errorf("the start was read as %v, and again as %v", first, second)
			}
		})
	}
}
