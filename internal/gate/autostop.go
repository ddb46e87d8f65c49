package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"tandem/internal/config"
	"tandem/internal/run"
	"tandem/internal/store"
)

// halts reports whether an automatic stop is on the model calls of a run.
func (s Stop) halts(r run.Run) bool {
	return s.Scope == ScopeProject && store.Fold(s.Target) == store.Fold(r.Project) || s.Scope == ScopeThread && s.Target == threadOf(r)
}

// ownStop is the fault of the run whose own doings latched a stop.
type ownStop struct {
	error
	stop Stop
}

func (o ownStop) Unwrap() error { return o.error }

// CausedStop returns the stop, if err comes from StopCalls.
func CausedStop(err error) (Stop, bool) {
	own, ok := errors.AsType[ownStop](err)
	return own.stop, ok
}

// StopCalls latches an automatic stop on the model calls of a run's thread or project, unless that
// has one already, and returns its fault.
func (g *Gate) StopCalls(a *run.Active, scope, reason string) error {
	var s Stop
	err := a.Write(func(tx *store.Tx) error {
		stops, err := g.Stops(tx)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(stops, func(s Stop) bool { return s.Scope == scope && s.Budget == nil && s.halts(a.Run) }); at >= 0 {
			s = stops[at]
			return nil
		}
		s = automaticStop(tx, a.Run, scope, reason)
		return g.storeStop(tx, s, run.Tandem, a.Run)
	})
	if err != nil {
		return err
	}
	return ownStop{s.refusal(), s}
}

func automaticStop(tx *store.Tx, r run.Run, scope, reason string) Stop {
	s := Stop{ID: store.NewID("s"), Scope: scope, Target: threadOf(r), Reason: reason, Operator: run.Tandem.Name, Time: tx.Now}
	if scope == ScopeProject {
		s.Target = r.Project
	}
	return s
}

// liftBudgetStops releases each stop whose limit has been raised or removed since.
func (g *Gate) liftBudgetStops(ctx context.Context, by run.Person) error {
	if raised, err := g.raisedStops(g.db.Read(ctx)); len(raised) == 0 {
		return err
	}
	return g.db.Write(ctx, func(tx *store.Tx) error {
		raised, err := g.raisedStops(tx)
		for i := 0; i < len(raised) && err == nil; i++ {
			err = release(tx, raised[i], by, "the budget's "+raised[i].Budget.Label()+" was raised")
		}
		return err
	})
}

func (g *Gate) raisedStops(from store.Reader) (raised []Stop, err error) {
	stops, err := g.everyStop(from)
	if err != nil {
		return nil, err
	}
	for _, s := range stops {
		if s.Budget == nil {
			continue
		}
		allowance, err := g.allowanceOf(from, *s.Budget)
		if err != nil {
			return nil, err
		}
		for _, now := range meter(s.Budget.Scope, s.Budget.Name, allowance, nil) {
			if now.Key == s.Budget.Key && (now.Limit == nil || *now.Limit > *s.Budget.Limit) {
				raised = append(raised, s)
			}
		}
	}
	return raised, nil
}

// allowanceOf returns the table that a meter's limit stands in.
func (g *Gate) allowanceOf(from store.Reader, m Meter) (config.Allowance, error) {
	switch m.Scope {
	case "project":
		return g.Allowance(from, m.Name)
	case "agent":
		return g.config.Budget.Agents[m.Name], nil
	}
	return g.config.Budget.Allowance, nil
}

// stopForBudget halts the project for a daily limit, and otherwise the conversation.
func (g *Gate) stopForBudget(tx *store.Tx, r run.Run, exhausted Meter, cost Cost) error {
	scope := ScopeThread
	if exhausted.Daily() {
		scope = ScopeProject
	}
	s := automaticStop(tx, r, scope, shortfall{exhausted, cost}.Error())
	s.Budget = &exhausted
	return cmp.Or(g.warn(tx, r, cost), g.storeStop(tx, s, run.Tandem, r))
}
