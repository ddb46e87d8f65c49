package plan

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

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

func (s *sheet) best() Row {
	return slices.MinFunc(s.rows, func(a, b Row) int { return cmp.Compare(s.cost(a), s.cost(b)) })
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
		x := significant(low+(high-low)*unit[i], 12)
		if moves[i].target.info.Integer != nil {
			x = math.Round(x)
		}
		moves[i].to = channel.Number(min(max(x, low), high))
	}
	return moves
}

// optimize searches with CMA-ES, which only ranks points and so tolerates noise. It starts
// from where the knobs are, and never leaves the bounds.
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
	if len(sheet.rows) == 0 {
		for i, m := range b.lows {
			start[i] = b.unit(i, x.hand.held[m.target].last.Number)
		}
		evaluate(start)
	}
	for failure == nil && len(sheet.rows) < sheet.action.MaxEvaluations {
		for i := range start {
			start[i] = b.unit(i, sheet.best().Values[i].Number)
		}
		problem := optimize.Problem{Func: func(free []float64) float64 { return evaluate(folded(free)) }}
		settings := &optimize.Settings{FuncEvaluations: sheet.action.MaxEvaluations - len(sheet.rows), Converger: optimize.NeverTerminate{}}
		method := &optimize.CmaEsChol{InitStepSize: 0.25, Src: rand.NewPCG(uint64(len(sheet.rows)), 1)}
		before := len(sheet.rows)
		// The rows hold all that it found. When it converges or breaks down early, it starts again from the best.
		if _, err := optimize.Minimize(problem, start, settings, method); len(sheet.rows) == before {
			failure = cmp.Or(failure, err, error(NoObjective.New("action %d: the search made no progress", s.action)))
		}
	}
	if failure != nil || sheet.action.Keep != "best" {
		return failure
	}
	moves := slices.Clone(b.lows)
	for i := range moves {
		moves[i].to = sheet.best().Values[i]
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
