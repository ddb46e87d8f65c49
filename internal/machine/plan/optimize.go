package plan

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// NoObjective is the fault of an optimisation whose objective cannot be measured.
var NoObjective = fault.Define("plan.no_objective", fault.Failed, "Narrow the knobs' bounds, or add a guard that waits for the beam.")

// of is the objective at a point, or NaN if a reading cannot be trusted.
func (o Objective) of(p point) float64 {
	if len(p.invalid) > 0 {
		return math.NaN()
	}
	offsets := make([]float64, len(p.means))
	for i, v := range p.means {
		offsets[i] = v.Number - o.Target
	}
	switch n := float64(len(offsets)); o.Combine {
	case "sum":
		return floats.Sum(offsets)
	case "rms":
		return floats.Norm(offsets, 2) / math.Sqrt(n)
	case "max_abs":
		return floats.Norm(offsets, math.Inf(1))
	default:
		return floats.Sum(offsets) / n
	}
}

// cost is a row's objective as something to minimise.
func (s *sheet) cost(row Row) float64 {
	v := row.Values[len(row.Values)-1]
	switch {
	case v.Kind != channel.KindNumber || !channel.Finite(v.Number):
		return math.Inf(1)
	case s.action.Objective.Goal == "maximize":
		return -v.Number
	}
	return v.Number
}

// best is the first row of the setting with the lowest mean cost, so that a lucky reading gives way when it is repeated.
func (s *sheet) best() Row {
	costs := map[string][]float64{}
	setting := func(row Row) string { return fmt.Sprint(row.Values[:s.lead]) }
	for _, row := range s.rows {
		costs[setting(row)] = append(costs[setting(row)], s.cost(row))
	}
	best, least := s.rows[0], math.Inf(1)
	for _, row := range s.rows {
		if mean := stat.Mean(costs[setting(row)], nil); mean < least {
			best, least = row, mean
		}
	}
	return best
}

// A box is the approved bounds of the knobs. The search sees it as the unit cube.
type box struct{ lows, highs []move }

func (b box) unit(i int, x float64) float64 {
	low, high := b.lows[i].to.Number, b.highs[i].to.Number
	return min(max((x-low)/(high-low), 0), 1)
}

// moves leads to a point of the cube, or to the nearest one inside it.
func (b box) moves(unit []float64) []move {
	moves := slices.Clone(b.lows)
	for i := range moves {
		low, high := b.lows[i].to.Number, b.highs[i].to.Number
		x := significant(tidy(low+(high-low)*unit[i], 100*max(math.Abs(low), math.Abs(high))), 12)
		if moves[i].target.info.Integer != nil {
			x = math.Round(x)
		}
		moves[i].to = channel.Number(min(max(x, low), high))
	}
	return moves
}

// optimize searches with Nelder and Mead's simplex, which only ranks points and so tolerates noise.
// It starts from where the knobs are, and never leaves the bounds.
func (x *execution) optimize(ctx context.Context, s step) error {
	sheet, knobs := x.sheet, len(s.moves)/2
	b := box{s.moves[:knobs], s.moves[knobs:]}
	var failure error
	evaluate := func(unit []float64) float64 {
		if failure != nil || len(sheet.rows) >= sheet.action.MaxEvaluations {
			return math.Inf(1)
		}
		if failure = x.perform(ctx, step{action: s.action, moves: b.moves(unit), dwell: s.dwell, read: true}); failure != nil {
			return math.Inf(1)
		}
		cost := sheet.cost(sheet.rows[len(sheet.rows)-1])
		if failure = x.report(false); math.IsInf(cost, 1) {
			failure = NoObjective.New("action %d: the objective is INVALID or not a number at evaluation %d", s.action, len(sheet.rows))
		}
		return cost
	}
	start := make([]float64, knobs)
	for round := 0; failure == nil && len(sheet.rows) < sheet.action.MaxEvaluations; round++ {
		from := cells(b.lows, func(m move) channel.Value { return x.hand.held[m.target].last })
		if len(sheet.rows) > 0 {
			from = sheet.best().Values
		}
		for i := range start {
			start[i] = b.unit(i, from[i].Number)
		}
		problem := optimize.Problem{Func: func(free []float64) float64 { return evaluate(folded(free)) }}
		// Noise makes a simplex shrink around a lucky reading. One that has stalled starts again
		// from the best point, which it measures anew, with another size and direction.
		settings := &optimize.Settings{FuncEvaluations: sheet.action.MaxEvaluations - len(sheet.rows), Converger: &optimize.FunctionConverge{Iterations: 3 + 2*knobs}}
		method := &optimize.NelderMead{SimplexSize: 0.2 * math.Pow(-0.7, float64(round%4))}
		before := len(sheet.rows)
		if _, err := optimize.Minimize(problem, start, settings, method); len(sheet.rows) == before {
			failure = cmp.Or(failure, err, error(NoObjective.New("action %d: the search made no progress", s.action)))
		}
	}
	if failure != nil || sheet.action.Keep != "best" {
		return failure
	}
	moves, best := slices.Clone(b.lows), sheet.best()
	for i := range moves {
		moves[i].to = best.Values[i]
	}
	if err := x.perform(ctx, step{action: s.action, moves: moves}); err != nil {
		return err
	}
	x.listWrites(s.action, moves)
	return nil
}

// folded mirrors a point into the unit cube, so that the search sees no wall and no plateau.
func folded(free []float64) []float64 {
	unit := make([]float64, len(free))
	for i, x := range free {
		if unit[i] = math.Abs(math.Remainder(x, 2)); !channel.Finite(x) {
			unit[i] = 0.5
		}
	}
	return unit
}
