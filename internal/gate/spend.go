package gate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// A Reservation holds a share of the budgets for one model call. One that is never
// settled becomes spend, in full, when its run lets go of its lease.
type Reservation struct {
	ID    string
	Bound Cost
}

// fit holds a cost against a run's budgets. exhausted is a limit that it does not fit
// even once the calls under way turn out free; crowded is true if only they are in the way.
func (g *Gate) fit(from store.Reader, now time.Time, r run.Run, model string, cost Cost) (exhausted *Meter, crowded bool, err error) {
	if err := g.stopped(from, &r); err != nil {
		return nil, false, err
	}
	if crowded, err = fitStanding(from, now, r, model, cost); err != nil {
		return nil, false, err
	}
	meters, err := g.Meters(from, now, r)
	for _, m := range meters {
		switch {
		case m.Limit == nil:
		case m.money() && !cost.Priced:
			return nil, false, NoPrice.New("the budget's %s is set, but the price of model %q is not known", m.Label(), model)
		case m.Used+m.share(cost) > *m.Limit:
			return &m, false, nil
		case m.Used+m.Reserved+m.share(cost) > *m.Limit:
			crowded = true
		}
	}
	return nil, crowded, err
}

// A shortfall is a call that does not fit a limit.
type shortfall struct {
	meter Meter
	cost  Cost
}

func (s shortfall) Error() string {
	m := s.meter
	return fmt.Sprintf("the budget's %s is %s, of which %s are used, and the next model call may take up to %s",
		m.Label(), m.Amount(*m.Limit), m.Amount(m.Used), m.Amount(m.share(s.cost)))
}

func (s shortfall) refusal() *fault.Error {
	if !s.meter.Daily() {
		return OverBudget.New("%w", s).WithHint("Raise the limit.")
	}
	return OverBudget.New("%w", s)
}

// warn sends EventBudgetWarning for each limit whose last fifth the next call may reach, once in its day or
// conversation. It counts that call because a small budget refuses one long before four fifths are used.
func (g *Gate) warn(tx *store.Tx, r run.Run, next Cost) error {
	meters, err := g.Meters(tx, tx.Now, r)
	if err != nil {
		return err
	}
	for _, m := range meters {
		if m.Limit == nil || m.Used+m.share(next) < 0.8**m.Limit {
			continue
		}
		period := "thread " + threadOf(r)
		if m.Daily() {
			period = day(tx.Now)
		}
		name := fmt.Sprint(store.Fold(m.Label()), " ", *m.Limit) // so that a limit which was raised warns again
		first, err := tx.Count(`INSERT INTO budget_warnings (period, meter) VALUES ($1, $2) ON CONFLICT DO NOTHING`, period, name)
		if err == nil && first > 0 {
			m.Next = m.share(next)
			err = run.Emit(tx, r, EventBudgetWarning, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Affords refuses a run that is stopped, or whose budgets have no room for cost. It reserves nothing.
func (g *Gate) Affords(from store.Reader, r run.Run, model string, cost Cost) error {
	exhausted, _, err := g.fit(from, time.Now(), r, model, cost)
	if exhausted != nil {
		return OverBudget.New("%w", shortfall{*exhausted, cost}).WithHint("Raise the limit, or wait for the next day if it is a daily one.")
	}
	return err
}

// Reserve sets aside the most that a model call can cost. It waits while other calls'
// reservations are all that is in the way. If a budget is exhausted, it latches an
// automatic stop: on the project for a daily limit, else on the thread.
func (g *Gate) Reserve(ctx context.Context, a *run.Active, model string, bound Cost) (Reservation, error) {
	reservation := Reservation{ID: store.NewID("m"), Bound: bound}
	for {
		var refusal error
		var exhausted *Meter
		crowded := false
		err := a.Write(func(tx *store.Tx) (err error) {
			if _, err := a.Proceed(tx); err != nil {
				return err
			}
			exhausted, crowded, err = g.fit(tx, tx.Now, a.Run, model, bound)
			switch {
			case err != nil || crowded:
				return err
			case exhausted != nil:
				refusal = shortfall{*exhausted, bound}.refusal()
				return g.stopForBudget(tx, a.Run, *exhausted, bound)
			}
			if err := g.warn(tx, a.Run, bound); err != nil {
				return err
			}
			types, err := agentTypes(tx, a.Run)
			if err != nil {
				return err
			}
			return tx.Exec(`INSERT INTO spend (id, run, project, thread, agent_type, model, day, at, reserved, tokens, usd)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, TRUE, $9, $10)`,
				reservation.ID, a.ID, a.Project, threadOf(a.Run), strings.Join(types, "\n"), model, day(tx.Now), tx.Now, bound.Tokens, bound.USD)
		})
		if err != nil || !crowded {
			return reservation, cmp.Or(err, refusal)
		}
		select {
		case <-time.After(100 * time.Millisecond):
			_ = g.runs.Sweep(ctx) // frees what a dead process holds; the next try reports a failed store
		case <-ctx.Done():
			return reservation, context.Cause(ctx)
		}
	}
}

// Settle replaces a reservation with what the call cost: nothing if the provider refused
// it, and the whole bound if it was cut off.
func (g *Gate) Settle(tx *store.Tx, r run.Run, reservation Reservation, cost Cost) error {
	settled, err := tx.Count(`UPDATE spend SET reserved = FALSE, tokens = $2, usd = $3 WHERE id = $1 AND reserved`, reservation.ID, cost.Tokens, cost.USD)
	for _, period := range []string{`day`, `'thread ' || thread`} {
		if err == nil && settled > 0 {
			err = tx.Exec(`INSERT INTO spend_totals SELECT `+period+`, project, agent_type, tokens, usd FROM spend WHERE id = $1
				ON CONFLICT (period, project, agent_type) DO UPDATE SET tokens = spend_totals.tokens + excluded.tokens, usd = spend_totals.usd + excluded.usd`, reservation.ID)
		}
	}
	if err == nil && settled > 0 {
		err = chargeStanding(tx, r, cost)
	}
	if err != nil {
		return err
	}
	return g.warn(tx, r, reservation.Bound) // the next call is seldom smaller
}

// settleOrphans turns the reservations that a run leaves behind into spend, in full.
func (g *Gate) settleOrphans(tx *store.Tx, r run.Run) error {
	left, err := store.All(tx, func(o *Reservation) []any { return []any{&o.ID, &o.Bound.Tokens, &o.Bound.USD} },
		`SELECT id, tokens, usd FROM spend WHERE run = $1 AND reserved`, r.ID)
	for i := 0; i < len(left) && err == nil; i++ {
		err = g.Settle(tx, r, left[i], left[i].Bound)
	}
	return err
}

// threadOf is the conversation that a run's model calls count against. A tree of runs with none is its own.
func threadOf(r run.Run) string { return cmp.Or(r.Thread, r.Root) }
