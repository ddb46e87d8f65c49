package action

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/tune"
	"tandem/internal/machine/writer"
)

// The faults of an optimisation.
var (
	NoObjective     = fault.Define("plan.no_objective", fault.Failed, "Narrow the knobs' bounds, or add a guard that waits for the beam.")
	ConstraintUnmet = fault.Define("plan.constraint_unmet", fault.Failed,
		"Widen the constraint or the knobs' bounds, or allow more evaluations.")
)

// Run implements Action.
func (a *Optimize) Run(ctx context.Context, s *Stage) error {
	return s.each(func(step Step) error {
		if step.Space == nil {
			return s.persist(ctx, false, func() error { return s.move(ctx, settingsOf(step), nil) })
		}
		if s.rehearsing() {
			return a.rehearse(ctx, s, step.Space)
		}
		table := &measure.Table{Name: "optimize", Set: step.Space.Names, Reads: a.reads(), Spreads: a.samples() > 1,
			Derived: []string{"objective"}, Units: map[string]string{"objective": s.sharedUnits(a.Objective.Read)}}
		if err := s.openTable(table, a.MaxEvaluations); err != nil {
			return err
		}
		r := &searching{Optimize: a, stage: s, space: step.Space, table: table, places: map[string]int{}}
		for place, name := range table.Reads {
			r.places[name] = place
		}
		err := r.run(ctx)
		r.conclude()
		return err
	})
}

// rehearse visits the lowest and the highest corner of the bounds.
func (a *Optimize) rehearse(ctx context.Context, s *Stage, space *Space) error {
	s.Result.Notes = append(s.Result.Notes,
		fmt.Sprintf("Of action %d, only the lowest and the highest corner of the bounds were rehearsed.", s.Number))
	for _, x := range [][]float64{space.Low, space.High, space.Start(s.Writer.Status)} {
		if err := s.move(ctx, space.Settings(x), a.reads()); err != nil {
			return err
		}
	}
	return nil
}

// searching is an optimisation under way.
type searching struct {
	*Optimize
	stage  *Stage
	space  *Space
	table  *measure.Table
	places map[string]int // among the table's readings
	search *tune.Search
	at     []float64    // where the knobs are, or nil if that is not known
	final  *measure.Row // the last reading of the point that is kept
}

func (r *searching) run(ctx context.Context) error {
	r.begin()
	var latest *measure.Row // nil unless the machine is still there
	for x := r.search.Ask(); x != nil; x = r.search.Ask() {
		var err error
		if latest, err = r.evaluate(ctx, x); err != nil {
			return err
		}
	}
	if r.search.AtEdge() {
		r.stage.Result.Warn(fmt.Sprintf("Action %d stopped early: its best point is close to where a guard trips. "+
			"To keep a distance, narrow the knobs' bounds or add a constraint.", r.stage.Number))
	}
	kept := r.search.Kept()
	if kept == nil {
		return NoObjective.New("action %d: every point tripped a guard", r.stage.Number)
	}
	// A search ends by reading its point again, unless a guard or an interruption has taken that evaluation.
	if latest == nil || !slices.Equal(r.observation(*latest).X, kept) {
		row, err := r.measure(ctx, kept, false)
		if err != nil {
			return err
		}
		if err := r.checkTrusted(row); err != nil {
			return err
		}
		latest = &row
	}
	r.final = latest
	if broken := r.broken(*latest); len(broken) > 0 {
		return ConstraintUnmet.New("action %d found no point that keeps to its constraints. At the best, it needs %s",
			r.stage.Number, block.Some(broken, "; "))
	}
	if r.Keep == "best" {
		r.stage.list(r.space.Settings(kept))
	}
	return nil
}

// begin starts the search, and tells it the points from before an interruption.
func (r *searching) begin() {
	trusted := slices.DeleteFunc(slices.Clone(r.table.Rows), func(row measure.Row) bool { return r.checkTrusted(row) != nil })
	problem := tune.Problem{Low: r.space.Low, High: r.space.High, Start: r.space.Start(r.stage.Writer.Status), Nearest: r.space.Nearest,
		Combine: tune.Combine(r.Objective.Combine), Maximize: r.Objective.Goal == "maximize",
		Evaluations: r.MaxEvaluations - (len(r.table.Rows) - len(trusted))}
	for _, c := range r.Constraints {
		problem.Constraints = append(problem.Constraints, c.band())
	}
	moves := func(to writer.Setting) bool { return !r.stage.Writer.Status(to.Target).Value.Equal(to.Value) }
	if start := r.space.Nearest(problem.Start); !slices.ContainsFunc(r.space.Settings(start), moves) {
		r.at = start
	}
	r.search = tune.NewSearch(problem)
	for _, row := range trusted {
		r.search.Tell(r.observation(row))
	}
}

// evaluate measures a point for the search. It returns no row if the point keeps tripping a guard.
func (r *searching) evaluate(ctx context.Context, x []float64) (*measure.Row, error) {
	s := r.stage
	row, err := r.measure(ctx, x, true)
	if errors.Is(err, ErrForbidden) {
		r.search.Forbid(x, 2) // it took two tries
		s.Result.Warn(fmt.Sprintf("Action %d: %s, so that point and those near it were left out as forbidden.", s.Number, err))
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	r.table.Rows = append(r.table.Rows, row)
	if err := r.checkTrusted(row); err != nil {
		return nil, err
	}
	r.search.Tell(r.observation(row))
	return &row, s.Host.Progress()
}

// measure moves to a point and reads it, as a row that is not yet in the table.
func (r *searching) measure(ctx context.Context, x []float64, mayGiveUp bool) (measure.Row, error) {
	request := r.request(r.table.Reads)
	request.Again, r.at = slices.Equal(x, r.at), nil
	p, err := r.stage.point(ctx, r.space.Settings(x), request, mayGiveUp)
	if err == nil && len(p.Unsettled) > 0 {
		p, err = r.stage.point(ctx, nil, r.request(r.table.Reads), mayGiveUp)
	}
	if err != nil {
		return measure.Row{}, err
	}
	if request.Again {
		p.Stale = nil // nothing has moved, so a reading that updates only on a change is as it should be
	}
	r.at = x
	var alone measure.Table
	alone.Add(numbers(x), p, channel.Number(math.NaN()))
	row := alone.Rows[0]
	if r.checkTrusted(row) == nil {
		row.Values[len(row.Values)-1] = channel.Number(tune.Combine(r.Objective.Combine).Of(r.observation(row).Offsets))
	}
	return row, nil
}

func (r *searching) checkTrusted(row measure.Row) error {
	for place, name := range r.table.Reads {
		if !r.table.Reading(row, place).IsNumber() || slices.Contains(row.Invalid, place) || slices.Contains(row.Unsettled, place) {
			return NoObjective.New("action %d: %s is INVALID, unsettled or not a number at evaluation %d", r.stage.Number, name, len(r.table.Rows))
		}
	}
	return nil
}

func (r *searching) reading(row measure.Row, name string) channel.Value {
	return r.table.Reading(row, r.places[name])
}

func (r *searching) observation(row measure.Row) (o tune.Observation) {
	for _, knob := range row.Values[:len(r.space.Names)] {
		o.X = append(o.X, knob.Number)
	}
	for _, name := range r.Objective.Read {
		o.Offsets = append(o.Offsets, r.reading(row, name).Number-r.Objective.Target-r.Objective.Targets[name])
	}
	for _, c := range r.Constraints {
		o.Constrained = append(o.Constrained, r.reading(row, c.Channel).Number)
	}
	return o
}

// broken describes the constraints that did not hold at a row.
func (r *searching) broken(row measure.Row) (findings []string) {
	for _, c := range r.Constraints {
		if got := r.reading(row, c.Channel); !c.condition().Holds(channel.Reading{Value: got}) {
			findings = append(findings, fmt.Sprintf("%s, but read %.6g", c.condition(), got.Number))
		}
	}
	return findings
}
