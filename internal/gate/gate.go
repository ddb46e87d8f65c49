// Package gate is the one way by which anything changes the world or spends money:
//
//	stopped? -> policy -> reserve budget -> approval -> stopped? -> record intent -> act -> settle, audit
//
// Each decision is audited in the transaction that makes it, so if the audit log
// cannot be written, nothing starts.
package gate

import (
	"context"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Denied is the fault of an action that policy forbids.
var Denied = fault.Define("policy.denied", fault.Refused, "Whoever looks after tandem.toml can change its [policy] table.")

// Gate guards the runs of one store.
type Gate struct {
	// Revisers checks a subset or an edit afresh, by kind of approval.
	Revisers map[string]Reviser
	// HaltAbandoned halts, for a stop, what runs had set moving when their processes died. It may be nil.
	HaltAbandoned func(context.Context) ([]Motion, error)

	db     *store.DB
	runs   *run.Runs
	config *config.Config
	latch  latch
}

// New puts a gate in front of runs.
func New(runs *run.Runs, c *config.Config) *Gate {
	g := &Gate{db: runs.DB, runs: runs, config: c, latch: latch{runs.State}, Revisers: map[string]Reviser{}}
	runs.Halt = g.latch.check
	runs.OnMove = append(runs.OnMove, g.afterMove)
	runs.Sweeps = append(runs.Sweeps, g.expire, g.syncLatch)
	return g
}

// afterMove settles what a run leaves behind when it lets go of its lease or ends.
func (g *Gate) afterMove(tx *store.Tx, r run.Run) error {
	if r.State.Executing() || r.Started.IsZero() && !r.State.Ended() {
		return nil
	}
	if err := g.settleOrphans(tx, r); err != nil || !r.State.Ended() {
		return err
	}
	ending := "its run ended as " + string(r.State)
	if r.Error != nil {
		ending += ": " + run.Headline(r.Error.Message)
	}
	if err := withdraw(tx, r, ending); err != nil {
		return err
	}
	if r.Error != nil {
		return Audit(tx, r.Requester(), "run."+string(r.State), r.ID, r.Error.Message, map[string]string{"kind": r.Kind, "code": r.Error.Code})
	}
	return Audit(tx, r.Requester(), "run.done", r.ID, r.Summary, map[string]string{"kind": r.Kind})
}

// Allows refuses an action that a stop or policy rules out, before any work goes into it.
func (g *Gate) Allows(from store.Reader, action string) error {
	if err := g.stopped(from, nil); err != nil {
		return err
	}
	if g.config.Policy.ByAction()[action] == config.Deny {
		return Denied.New("policy.%s is \"deny\" in %s", action, config.FileName)
	}
	return nil
}

// Control pauses, resumes, cancels or stops one run and those below it, and audits who asked.
func (g *Gate) Control(ctx context.Context, id string, request run.Request, by run.Person) (r run.Run, err error) {
	err = g.db.Write(ctx, func(tx *store.Tx) error {
		if r, err = run.Brief(tx, id); err != nil {
			return err
		}
		if err := Audit(tx, by, "request."+request.Verb(), r.ID, r.Summary, nil); err != nil {
			return err
		}
		if err := g.runs.Ask(tx, r.ID, request, by); err != nil {
			return err
		}
		r, err = run.Get(tx, r.ID)
		return err
	})
	return r, err
}
