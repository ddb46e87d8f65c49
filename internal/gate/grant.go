package gate

import (
	"context"
	"encoding/json"
	"maps"

	"tandem/internal/run"
	"tandem/internal/store"
)

// A Grant is an approval that has been given, and whose work has yet to begin.
type Grant struct {
	Approval
	gate   *Gate
	active *run.Active
}

// Obtain is how a run gets permission, under the policy key of its kind. If the run has a usable approval
// of the given kind, Obtain returns that. Otherwise it asks the question that propose makes, and returns
// run.ErrWaiting until a person has decided; the run's function passes that on, and is later called afresh.
//
// What was approved is decoded into order, unless that is nil. Do what it says, and not what propose would say now.
func (g *Gate) Obtain(ctx context.Context, a *run.Active, kind string, order any, propose func() (Question, error)) (Grant, error) {
	ap, err := Latest(g.db.Read(ctx), a.ID, kind)
	if err == nil && !ap.Usable() {
		ap, err = g.propose(ctx, a, kind, propose)
	}
	if err == nil && order != nil {
		err = json.Unmarshal(ap.Payload, order)
	}
	return g.Grant(a, ap), err
}

func (g *Gate) propose(ctx context.Context, a *run.Active, kind string, propose func() (Question, error)) (Approval, error) {
	policy := g.runs.Kinds[a.Kind].Policy
	if err := g.Allows(g.db.Read(ctx), policy); err != nil {
		return Approval{}, err
	}
	q, err := propose()
	if err != nil {
		return Approval{}, err
	}
	q.Kind, q.Action = kind, policy
	return g.Ask(a, q)
}

// Grant is for a run that has had to find or ask for its approval by itself.
func (g *Gate) Grant(a *run.Active, ap Approval) Grant { return Grant{ap, g, a} }

// Begin uses the approval up, and audits the start of its work as action. also, if any, joins that transaction.
func (g Grant) Begin(action string, detail map[string]any, also ...func(*store.Tx) error) error {
	a := g.active
	entry := map[string]any{"approval": g.ID, "approved_by": g.DecidedBy, "hash": g.Hash}
	maps.Copy(entry, detail)
	return g.gate.Begin(a, g.Approval, g.gate.runs.Kinds[a.Kind].Policy, func(tx *store.Tx) error {
		for _, change := range also {
			if err := change(tx); err != nil {
				return err
			}
		}
		return Audit(tx, a.Requester(), action, a.ID, g.Summary, entry)
	})
}
