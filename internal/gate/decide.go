package gate

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// An Edit narrows or changes what is approved.
type Edit struct {
	Only []int          `json:"only,omitempty" doc:"The actions to run, counted from 1."`
	Set  map[string]any `json:"set,omitempty" doc:"New values by ACTION.KEY, such as 4.steps."`
}

// IsZero reports whether the edit changes nothing. An empty Only, unlike a nil one, chooses no action.
func (e Edit) IsZero() bool { return e.Only == nil && len(e.Set) == 0 }

// A Revision is an approval's content after an edit.
type Revision struct {
	Summary string `json:"summary"`
	Payload any    `json:"payload"`
	// Surprise says what differs from what the decider saw, apart from their own edit.
	Surprise string `json:"surprise,omitempty"`
}

// A Reviser checks an edit afresh.
type Reviser func(ctx context.Context, ap Approval, edit Edit) (Revision, error)

// A Decision is a person's answer.
type Decision struct {
	Approve bool
	Hash    string // of what they saw; "" decides it only if it has never been edited
	Edit
	Comment string
	Revise  bool // a rejection that sends the work back with Comment, where its kind allows
}

// KindResponse is the kind of approval whose rejection can send the work back.
const KindResponse = "response"

// Preview checks an edit without deciding anything.
func (g *Gate) Preview(ctx context.Context, ap Approval, edit Edit) (Revision, error) {
	revise := g.Revisers[ap.Kind]
	if revise == nil {
		return Revision{}, fault.Usage.New("a %s approval can only be approved or rejected whole", ap.Kind)
	}
	return revise(ctx, ap, edit)
}

// Decide answers a pending approval, once: of two deciders, the second gets a Decided fault.
// Approving queues the run in the same transaction.
//
// An edit that someone else must approve is stored and stays pending. So does one whose
// fresh check shows something that the decider has not seen; that is a Stale fault.
func (g *Gate) Decide(ctx context.Context, id string, by run.Person, d Decision) (Approval, error) {
	if err := g.expire(ctx); err != nil {
		return Approval{}, err
	}
	ap, err := GetApproval(g.db.Read(ctx), id)
	if err != nil {
		return ap, err
	}
	if !d.Approve && strings.TrimSpace(d.Comment) != "" && ap.Revisable() {
		d.Revise = true
	}
	var revision *Revision
	if err = g.mayDecide(ap, by, d); err == nil && d.Approve && !d.IsZero() {
		revision = new(Revision)
		*revision, err = g.Preview(ctx, ap, d.Edit)
	}
	if err == nil {
		err = g.db.Write(ctx, func(tx *store.Tx) error {
			if ap, err = GetApproval(tx, id); err != nil {
				return err
			}
			if err := g.mayDecide(ap, by, d); err != nil {
				return err
			}
			if !tx.Now.Before(ap.Expires) {
				return Decided.New("approval %s has expired", ap.ID)
			}
			if d.Approve {
				return g.approve(tx, &ap, by, d, revision)
			}
			return g.reject(tx, &ap, by, d)
		})
	}
	if refusal := fault.From(err); err != nil && refusal.Kind == fault.Refused {
		return ap, errors.Join(err, g.db.Write(ctx, func(tx *store.Tx) error {
			return Audit(tx, by, "approval.refused", ap.Run, refusal.Message, map[string]any{"approval": ap.ID, "code": refusal.Code})
		}))
	}
	if err == nil && revision != nil && revision.Surprise != "" {
		err = Stale.New("nothing was approved: %s", revision.Surprise)
	}
	return ap, err
}

func (g *Gate) mayDecide(ap Approval, by run.Person, d Decision) error {
	switch {
	case ap.State == Approved || ap.State == Rejected:
		return Decided.New("approval %s was already decided by %s, and is %s", ap.ID, ap.DecidedBy, ap.Verdict())
	case ap.State != Pending:
		return Decided.New("approval %s %s", ap.ID, ap.Standing())
	case d.Hash != "" && d.Hash != ap.Hash:
		return Stale.New("approval %s has changed since you saw it", ap.ID)
	case strings.TrimSpace(by.Name) == "":
		return fault.Usage.New("a decision needs the name of a person").WithHint("Set operator in tandem.toml, or TANDEM_OPERATOR.")
	case d.Revise && (ap.Kind != KindResponse && !ap.Revisable() || strings.TrimSpace(d.Comment) == ""):
		return fault.Usage.New("only a task's response or a model's change to code can be sent back, and that needs a comment")
	case g.config.Approval.SecondPerson && !by.Verified:
		return SecondPerson.New("approval.second_person is set, so deciding needs a personal token").
			WithHint("Put your own token in TANDEM_TOKEN. To withdraw your own request, use `tandem runs cancel %s`.", ap.Run)
	case g.config.Approval.SecondPerson && slices.ContainsFunc(ap.Authors, func(name string) bool { return strings.EqualFold(name, by.Name) }):
		return SecondPerson.New("%s asked for or edited approval %s, so cannot decide it", by.Name, ap.ID)
	case d.Hash == "" && ap.Edited:
		return Unseen.New("approval %s has been changed since it was asked for, so nothing was decided", ap.ID)
	}
	return nil
}

func (g *Gate) approve(tx *store.Tx, ap *Approval, by run.Person, d Decision, revision *Revision) error {
	if err := g.stopped(tx, nil); err != nil {
		return err
	}
	detail := map[string]any{}
	if revision != nil {
		detail["shown_hash"], detail["edit"] = ap.Hash, d.Edit
		ap.Edited = true
		if err := ap.bind(revision.Summary, revision.Payload); err != nil {
			return err
		}
		if err := tx.Exec(`UPDATE approvals SET hash = $2, payload = $3 WHERE id = $1`, ap.ID, ap.Hash, string(ap.Payload)); err != nil {
			return err
		}
		if len(d.Set) > 0 {
			ap.Authors = append(ap.Authors, by.Name)
		}
		if revision.Surprise != "" || len(d.Set) > 0 && g.config.Approval.SecondPerson {
			return record(tx, *ap, by, "edited", detail)
		}
	}
	ap.State, ap.DecidedBy, ap.Decided, ap.Comment = Approved, by.Name, tx.Now, d.Comment
	if !ap.Expires.Equal(Never) {
		ap.Expires = tx.Now.Add(g.config.Approval.Timeout.Duration)
	}
	if err := record(tx, *ap, by, Approved, detail); err != nil {
		return err
	}
	return g.runs.Wake(tx, ap.Run)
}

func (g *Gate) reject(tx *store.Tx, ap *Approval, by run.Person, d Decision) error {
	ap.State, ap.DecidedBy, ap.Decided, ap.Comment = Rejected, by.Name, tx.Now, d.Comment
	ap.SentBack = d.Revise
	if err := record(tx, *ap, by, ap.Verdict(), map[string]any{"revise": d.Revise}); err != nil {
		return err
	}
	if d.Revise {
		return g.runs.Wake(tx, ap.Run)
	}
	why := run.WasRejected.New("rejected by %s", by.Name)
	if d.Comment != "" {
		why.Message += ": " + d.Comment
	}
	return g.endRun(tx, ap.Run, why)
}
