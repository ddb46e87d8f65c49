package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

// NoObjective is the fault of an optimisation whose objective cannot be measured.
var NoObjective = fault.Define("plan.no_objective", fault.Failed, "Narrow the knobs' bounds, or add a guard that waits for the beam.")

// Optimize searches within bounds for the knobs' best setting.
type Optimize struct {
	Knobs          []Knob     `json:"knobs,omitempty"`
	Relative       bool       `json:"relative,omitempty"`
	Objective      *Objective `json:"objective,omitempty"`
	MaxEvaluations int        `json:"max_evaluations,omitempty" edit:"yes"`
	Keep           string     `json:"keep,omitempty" enum:"best,original" edit:"yes"`
	Sampling
}

// An Objective is one figure made from readings: each less Target, then combined.
type Objective struct {
	Goal    string        `json:"goal" enum:"minimize,maximize"`
	Read    channel.Names `json:"read"`
	Combine string        `json:"combine,omitempty" enum:"mean,sum,rms,max_abs"`
	Target  float64       `json:"target,omitempty"`
}

// Validate implements Action.
func (a *Optimize) Validate() error {
	if len(a.Knobs) == 0 || len(a.Knobs) > 100 || a.Objective == nil || len(a.Objective.Read) == 0 {
		return errors.New(`an optimize needs 1 to 100 "knobs", and an "objective" with channels to "read"`)
	}
	if err := cmp.Or(a.validate(), checkKnobs(a.Knobs)); err != nil {
		return err
	}
	o := a.Objective
	o.Goal, o.Combine, a.Keep = keyword(o.Goal), cmp.Or(keyword(o.Combine), "mean"), cmp.Or(keyword(a.Keep), "best")
	switch {
	case o.Goal != "minimize" && o.Goal != "maximize":
		return errors.New(`the objective's "goal" must be minimize or maximize`)
	case !slices.Contains([]string{"mean", "sum", "rms", "max_abs"}, o.Combine):
		return errors.New(`"combine" must be mean, sum, rms or max_abs`)
	case a.Keep != "best" && a.Keep != "original":
		return errors.New(`"keep" must be best or original`)
	case a.MaxEvaluations < 2 || a.MaxEvaluations > 10_000:
		return errors.New(`"max_evaluations" must be from 2 to 10000`)
	}
	return nil
}

// Expand implements Action.
func (a *Optimize) Expand(expand Expander) (err error) {
	if a.Knobs, err = expandKnobs(a.Knobs, expand); err != nil {
		return err
	}
	return expand.lists(&a.Objective.Read)
}

// Channels implements Action.
func (a *Optimize) Channels() Channels {
	return Channels{Written: knobNames(a.Knobs), Read: a.Objective.Read}
}

// Describe implements Action.
func (a *Optimize) Describe() string {
	o := a.Objective
	parts := []string{fmt.Sprintf("%s the %s of %s", o.Goal, o.Combine, block.Some(o.Read, ", "))}
	if o.Target != 0 {
		parts = append(parts, fmt.Sprintf("less %v", o.Target))
	}
	parts = append(parts, fmt.Sprintf("with %s in at most %d evaluations", report.Count(len(a.Knobs), "knob"), a.MaxEvaluations),
		fmt.Sprintf("then keep the %s point", a.Keep))
	return strings.Join(append(parts, a.describe()...), ", ")
}

// Envelope implements Action.
func (a *Optimize) Envelope(l *Layout) error {
	for _, name := range a.Objective.Read {
		if r := l.Readings[name]; r.Err == nil && r.Value.Kind != channel.KindNumber {
			return Malformed.New("the objective reads %s, which is not a number", name)
		}
	}
	var home homeward
	if a.Keep == "original" {
		var err error
		if home, err = l.homeward(knobNames(a.Knobs)...); err != nil {
			return err
		}
	}
	space, err := l.span(a.Knobs, a.Relative)
	if err != nil {
		return err
	}
	l.add(Step{Step: envelope.Step{Freedom: space.freedom(a.MaxEvaluations + 1)}, Space: space, Moving: a.MaxEvaluations, Stays: a.Keep == "best",
		Takes: a.takes() * envelope.Seconds(a.MaxEvaluations), Reads: a.Objective.Read})
	if len(home.moves) > 0 {
		home.apply()
		l.add(Step{Step: envelope.Step{Moves: home.moves}})
	}
	return nil
}

// Run implements Action.
func (a *Optimize) Run(ctx context.Context, s *Stage) error {
	return s.each(func(step Step) error {
		if step.Space == nil {
			return s.persist(ctx, false, func() error { return s.move(ctx, settingsOf(step), nil) })
		}
		if s.rehearsing() {
			return a.rehearse(ctx, s, step.Space)
		}
		table := &measure.Table{Name: "optimize", Set: step.Space.Names, Reads: a.Objective.Read, Spreads: a.samples() > 1, Derived: []string{"objective"}}
		if err := s.openTable(table, a.MaxEvaluations); err != nil {
			return err
		}
		run := &searching{Optimize: a, stage: s, space: step.Space, table: table}
		err := run.search(ctx)
		run.conclude()
		return err
	})
}

// rehearse visits the lowest and the highest corner of the bounds.
func (a *Optimize) rehearse(ctx context.Context, s *Stage, space *Space) error {
	s.Result.Notes = append(s.Result.Notes, fmt.Sprintf("Of action %d, only the lowest and the highest corner of the bounds were rehearsed.", s.Number))
	for _, x := range [][]float64{space.Low, space.High, space.Start(s.Writer.Status)} {
		if err := s.move(ctx, space.Settings(x), a.Objective.Read); err != nil {
			return err
		}
	}
	return nil
}

// of is the objective at a point, or NaN if a reading cannot be trusted.
func (o Objective) of(p measure.Point) float64 {
	if len(p.Invalid) > 0 || len(p.Unsettled) > 0 {
		return math.NaN()
	}
	offsets := make([]float64, len(p.Readings))
	for i, r := range p.Readings {
		offsets[i] = r.Value.Number - o.Target
	}
	n := float64(len(offsets))
	switch o.Combine {
	case "sum":
		return floats.Sum(offsets)
	case "rms":
		return floats.Norm(offsets, 2) / math.Sqrt(n)
	case "max_abs":
		return floats.Norm(offsets, math.Inf(1))
	}
	return floats.Sum(offsets) / n
}

// searching is an optimisation under way.
type searching struct {
	*Optimize
	stage     *Stage
	space     *Space
	table     *measure.Table
	forbidden [][]float64
	wasted    int // evaluations that gave no row
}

func (r *searching) left() int { return r.MaxEvaluations - len(r.table.Rows) - r.wasted }

// evaluate measures one point, and returns its cost. A point that trips a guard costs more than any other.
func (r *searching) evaluate(ctx context.Context, x []float64) (float64, error) {
	s, x := r.stage, r.space.Nearest(x)
	if slices.ContainsFunc(r.forbidden, func(other []float64) bool { return slices.Equal(x, other) }) {
		r.wasted++
		return math.MaxFloat64, nil
	}
	p, err := s.point(ctx, r.space.Settings(x), r.request(r.Objective.Read), true)
	if err == nil && len(p.Unsettled) > 0 {
		p, err = s.point(ctx, nil, r.request(r.Objective.Read), true)
	}
	if errors.Is(err, ErrForbidden) {
		r.forbidden, r.wasted = append(r.forbidden, x), r.wasted+2 // it took two tries
		s.Result.Warn(fmt.Sprintf("Action %d: %s, so that point was left out as forbidden.", s.Number, err))
		return math.MaxFloat64, nil
	}
	if err != nil {
		return 0, err
	}
	r.table.Add(numbers(x), p, channel.Number(r.Objective.of(p)))
	cost := r.cost(r.table.Rows[len(r.table.Rows)-1])
	if math.IsInf(cost, 1) {
		return 0, NoObjective.New("action %d: the objective is INVALID, unsettled or not a number at evaluation %d", s.Number, len(r.table.Rows))
	}
	return cost, s.Host.Progress()
}

// cost is a row's objective as something to minimise.
func (r *searching) cost(row measure.Row) float64 {
	v := row.Values[len(row.Values)-1]
	switch {
	case !v.IsNumber():
		return math.Inf(1)
	case r.Objective.Goal == "maximize":
		return -v.Number
	}
	return v.Number
}

// best is the first row of the setting with the lowest mean cost, so that a lucky reading gives way when it is repeated.
func (r *searching) best() measure.Row {
	costs := map[string][]float64{}
	setting := func(row measure.Row) string { return fmt.Sprint(r.knobsAt(row)) }
	for _, row := range r.table.Rows {
		costs[setting(row)] = append(costs[setting(row)], r.cost(row))
	}
	best, least := r.table.Rows[0], math.Inf(1)
	for _, row := range r.table.Rows {
		if mean := stat.Mean(costs[setting(row)], nil); mean < least {
			best, least = row, mean
		}
	}
	return best
}

func (r *searching) knobsAt(row measure.Row) []float64 {
	x := make([]float64, len(r.space.Names))
	for i := range x {
		x[i] = row.Values[i].Number
	}
	return x
}

// search uses Nelder and Mead's simplex, which only ranks points and so tolerates noise.
func (r *searching) search(ctx context.Context) error {
	space := r.space
	var failure error
	problem := optimize.Problem{Func: func(free []float64) (cost float64) {
		if failure != nil || r.left() <= 0 {
			return math.Inf(1)
		}
		x := make([]float64, len(free))
		for i := range x { // mirrored into the box, so that the search sees no wall and no plateau
			x[i] = space.Low[i] + (space.High[i]-space.Low[i])*math.Abs(math.Remainder(free[i], 2))
		}
		cost, failure = r.evaluate(ctx, x)
		return cost
	}}
	for round := 0; failure == nil && r.left() > 0; round++ {
		start := space.Start(r.stage.Writer.Status)
		if len(r.table.Rows) > 0 {
			start = r.knobsAt(r.best())
		}
		for i := range start {
			start[i] = (start[i] - space.Low[i]) / (space.High[i] - space.Low[i])
		}
		settings := &optimize.Settings{FuncEvaluations: r.left(), Converger: &optimize.FunctionConverge{Iterations: 3 + 2*len(start)}}
		before := r.left()
		_, err := optimize.Minimize(problem, start, settings, &optimize.NelderMead{SimplexSize: 0.2 * math.Pow(-0.7, float64(round%4))})
		if r.left() == before {
			failure = cmp.Or(failure, err, error(NoObjective.New("action %d: the search made no progress", r.stage.Number)))
		}
	}
	if failure == nil && len(r.table.Rows) == 0 {
		return NoObjective.New("action %d: every point tripped a guard", r.stage.Number)
	}
	if failure != nil || r.Keep != "best" {
		return failure
	}
	best := space.Settings(r.knobsAt(r.best()))
	if err := r.stage.persist(ctx, false, func() error { return r.stage.move(ctx, best, nil) }); err != nil {
		return err
	}
	r.stage.list(best)
	return nil
}

func (r *searching) conclude() {
	s, summary := r.stage, report.Table{}
	if rows := r.table.Rows; len(rows) > 0 {
		summary.First, summary.Best = report.ByColumn(r.table, rows[0]), report.ByColumn(r.table, r.best())
		s.Result.Notes = append(s.Result.Notes, fmt.Sprintf("Action %d: the objective was %.6g at first, and %.6g at the best of %d points.",
			s.Number, summary.First["objective"].Number, summary.Best["objective"].Number, len(rows)))
	}
	s.closeTable(r.table, summary, report.ObjectiveChart(r.table.Rows))
}
