package watch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Kind is the kind of run that adds or removes a watch for a model, or that asks for a watch's standing approval.
const Kind = "watch"

// armWithin is how long an addition waits for a live carrier to take the watch up.
const armWithin = 10 * time.Second

// A Change is the input of a run of that kind. It has one of its first three fields.
type Change struct {
	Add     *Request `json:"add,omitempty"`    // a model's
	Remove  string   `json:"remove,omitempty"` // a model's
	Defined *Watch   `json:"defined,omitempty"`

	ApprovedBy *run.Person `json:"approved_by,omitempty"` // in advance
}

// Spec describes its run.
func (c Change) Spec() run.Spec {
	summary := "remove the watch " + c.Remove
	if c.Add != nil {
		summary = "add the watch " + c.Add.Name
	} else if c.Defined != nil {
		summary = "add the watch " + c.Defined.Name
	}
	return run.Spec{Kind: Kind, Summary: summary, Input: c}
}

// Add stores a person's watch, and returns once it is being watched or nothing is carrying it.
// It does not wait for the approval of a diagnosis: until that is given, the watch only fires.
func (ws *Watches) Add(ctx context.Context, request Request, by run.Person, project string, approvedBy *run.Person) (View, error) {
	if err := run.CheckProject(project); err != nil {
		return View{}, err
	}
	w, err := ws.define(ctx, request)
	if err != nil {
		return View{}, err
	}
	w.Operator, w.Login, w.Project = by.Name, by.Login, cmp.Or(project, run.DefaultProject)
	if w.Mandate == nil {
		err = ws.db.Write(ctx, func(tx *store.Tx) error { return insert(tx, w) })
	} else {
		spec := Change{Defined: &w, ApprovedBy: approvedBy}.Spec()
		spec.By, spec.Project, spec.Detached = by, project, true
		err = ws.addByRun(ctx, spec)
	}
	if err != nil {
		return View{}, err
	}
	return ws.onceArmed(ctx, w.Name)
}

// addByRun takes a run as far as its question, here unless a worker is quicker.
func (ws *Watches) addByRun(ctx context.Context, spec run.Spec) error {
	if err := ws.loop.Gate.Allows(ws.db.Read(ctx), ""); err != nil {
		return fmt.Errorf("only a watch without a diagnosis can be added now: %w", err)
	}
	r, err := ws.loop.Runs.Submit(ctx, spec)
	if err != nil {
		return err
	}
	if err := ws.loop.Runs.Execute(ctx, r.ID); err != nil {
		return err
	}
	if r, err = ws.untilAsked(ctx, r.ID); err == nil && r.Error != nil {
		return r.Error
	}
	return err
}

// untilAsked waits until a run has put its question to a person, or has ended.
func (ws *Watches) untilAsked(ctx context.Context, id string) (r run.Run, err error) {
	err = ws.loop.Runs.Until(ctx, func(from store.Reader) (bool, error) {
		if r, err = run.Get(from, id); err != nil || r.State.Ended() {
			return true, err
		}
		asked, err := gate.Approvals(from, gate.ApprovalFilter{Root: id, All: true, Limit: 1})
		return len(asked) > 0 && !r.State.Executing() || r.Effects, err
	})
	return r, err
}

// onceArmed shows a new watch as soon as its carrier has a reading of each channel, so that no later event is missed.
func (ws *Watches) onceArmed(ctx context.Context, name string) (View, error) {
	ws.nudge()
	waiting, cancel := context.WithTimeout(ctx, armWithin)
	defer cancel()
	// Show reports a store that has failed, and a carrier that is late.
	_ = ws.loop.Runs.Until(waiting, func(from store.Reader) (bool, error) {
		armed, err := store.Column[bool](from, `SELECT armed FROM watches WHERE folded_name = $1`, store.Fold(name))
		if len(armed) == 0 || armed[0] {
			return true, err
		}
		carrier, err := ws.carrierNow(from)
		return carrier == "", err
	})
	return ws.Show(ws.db.Read(ctx), name)
}

// change is the function of a run of Kind. It is called again after its approval, and after a crash.
func (ws *Watches) change(ctx context.Context, a *run.Active) error {
	var c Change
	if err := a.Decode(&c); err != nil {
		return err
	}
	if c.Add == nil && c.Defined == nil {
		return ws.removeForModel(a, c.Remove)
	}
	w, added, err := ws.subjectOf(ctx, a, c)
	if err != nil {
		return err
	}
	add := func(tx *store.Tx) error {
		if added {
			return nil
		}
		return insert(tx, w)
	}
	// What is approved in advance is added together with that, so that even its first firing is diagnosed.
	if c.ApprovedBy == nil {
		if err := a.Write(add); err != nil {
			return err
		}
		added = true
		ws.nudge()
	}
	if w.Mandate != nil {
		if err := ws.obtain(ctx, a, *w.Mandate, c.ApprovedBy, add); err != nil {
			return err
		}
	}
	view, err := ws.Show(ws.db.Read(ctx), w.Name)
	if err == nil && w.ByModel {
		defer a.Idle()()
		view, err = ws.onceArmed(ctx, w.Name)
	}
	if err != nil {
		return err
	}
	a.Reply, a.Blocks = strings.Join(view.Lines(), "\n"), view.Blocks()[:1]
	a.Result, err = json.Marshal(view.Terse())
	return err
}

// subjectOf is the watch that a run adds, and whether an earlier pass has added it.
func (ws *Watches) subjectOf(ctx context.Context, a *run.Active, c Change) (w Watch, added bool, err error) {
	if c.Defined != nil {
		w = *c.Defined
	} else {
		w.Name = c.Add.Name
	}
	earlier, err := named(ws.db.Read(ctx), w.Name)
	if err == nil && earlier.Run == a.ID {
		return earlier.Watch, true, nil
	}
	if err != nil && !errors.Is(err, NotFound) {
		return w, false, err
	}
	if err = nil; c.Defined == nil {
		w, err = ws.define(ctx, *c.Add)
	}
	w.Operator, w.Login, w.Project, w.Run, w.ByModel = a.Operator, a.Login, a.Project, a.ID, c.Defined == nil
	return w, false, err
}

// obtain gets the standing approval of a watch's diagnoses.
func (ws *Watches) obtain(ctx context.Context, a *run.Active, m Mandate, approvedBy *run.Person, also func(*store.Tx) error) error {
	if earlier, err := gate.Latest(ws.db.Read(ctx), a.ID, gate.KindStanding); err != nil || !earlier.Used.IsZero() {
		return err
	}
	grant, err := ws.loop.Gate.Obtain(ctx, a, gate.KindStanding, nil, func() (gate.Question, error) {
		m.Blocks = m.blocks()
		summary := fmt.Sprintf("diagnose up to %d firings of the watch %s: %s", m.Terms.Uses, m.Watch, run.Headline(m.Ask))
		return gate.Question{Summary: summary, Payload: m, Live: true, Patient: true, ApprovedBy: approvedBy}, nil
	})
	if err != nil {
		return err
	}
	return grant.Begin("standing.began", map[string]any{"watch": m.Watch, "terms": m.Terms}, also)
}

// removeForModel lets a model take back only what a model has added for the same person.
func (ws *Watches) removeForModel(a *run.Active, name string) error {
	defer ws.nudge()
	return a.Write(func(tx *store.Tx) error {
		w, err := ws.remove(tx, name, a.Requester(), func(w Watch) error {
			if !w.ByModel || !strings.EqualFold(w.Operator, a.Operator) {
				return NotItsOwn.New("watch %s was not added by a model for %s, so only a person can remove it", w.Name, a.Operator)
			}
			return nil
		})
		if err == nil {
			a.Reply = "Watch " + w.Name + " is removed."
		}
		return err
	})
}
