package gate

import (
	"cmp"
	"context"
	"time"

	"tandem/internal/config"
	"tandem/internal/run"
	"tandem/internal/store"
)

// A Question is what a run wants permission for.
type Question struct {
	Kind    string
	Action  string // the policy's key; with none, a person always decides
	Summary string
	Payload any  // all that the decider sees, and all that will run
	Live    bool // it changes a real machine, or otherwise reaches so far that policy can never allow it by itself
	Patient bool // what it covers cannot go stale, so it waits for its decision without expiring

	// Because says why a run asks again, before it has used its last approval.
	Because string

	// ApprovedBy is the person who approved in advance, with --approve.
	ApprovedBy *run.Person
}

// Ask stores an approval. If policy or ApprovedBy grants it, Ask returns it for Begin.
// Otherwise it parks the run and returns run.ErrWaiting; the decision queues the run
// again, and Latest then finds the approval.
func (g *Gate) Ask(a *run.Active, q Question) (ap Approval, err error) {
	err = a.Park(func(tx *store.Tx) (bool, error) {
		if err := g.Allows(tx, q.Action); err != nil {
			return false, err
		}
		because := cmp.Or(q.Because, "what it covered had changed")
		if err := withdraw(tx, a.Run, "Tandem asked again, because "+because); err != nil {
			return false, err
		}
		timeout := g.config.Approval.Timeout.Duration
		ap = Approval{ID: store.NewID("a"), Run: a.ID, Kind: q.Kind, State: Pending, Created: tx.Now, Expires: tx.Now.Add(timeout), Authors: []string{a.Operator}}
		if q.Patient {
			ap.Expires = Never
		}
		if a.Parent != "" { // whoever sent a task's response back has had a say in what its agent proposes
			reviewers, err := store.Column[string](tx, `SELECT DISTINCT decided_by FROM approvals WHERE run = $1 AND kind = $2 AND state = $3 AND decided_by <> $4 ORDER BY 1`,
				a.Root, KindResponse, SentBack, a.Operator)
			if ap.Authors = append(ap.Authors, reviewers...); err != nil {
				return false, err
			}
		}
		if err := ap.bind(q.Summary, q.Payload); err != nil {
			return false, err
		}
		ap.Seq, err = store.Scalar[int64](tx, `INSERT INTO approvals (id, seq, run, kind, state, summary, hash, payload, authors, created_at, expires_at)
			VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM approvals), $2, $3, '', '', $4, $5, '[]', $6, 0) RETURNING seq`,
			ap.ID, ap.Run, ap.Kind, ap.Hash, string(ap.Payload), ap.Created)
		if err != nil {
			return false, err
		}
		standing, err := standingOver(tx, a.Root)
		if err != nil {
			return false, err
		}
		switch {
		case standing != "": // nobody attends this run, so nothing but a person's own decision will do
		case q.ApprovedBy != nil && g.config.Approval.SecondPerson:
			return false, SecondPerson.New("--approve is disabled, because approval.second_person is set")
		case q.ApprovedBy != nil:
			ap.State, ap.DecidedBy, ap.Decided, ap.Expires = Approved, q.ApprovedBy.Name, tx.Now, a.Created.Add(timeout)
			return false, record(tx, ap, *q.ApprovedBy, Approved, map[string]any{"in_advance": true})
		case g.config.Policy.ByAction()[q.Action] == config.Allow && !q.Live:
			ap.State, ap.DecidedBy, ap.Decided = Approved, "policy", tx.Now
			return false, record(tx, ap, a.Requester(), "allowed", map[string]any{"policy": q.Action})
		}
		return true, record(tx, ap, a.Requester(), "requested", nil)
	})
	return ap, err
}

// Begin uses up an approval, in the one transaction in which start records the work's
// intent: an approval is never used without its work starting, nor work started without one.
func (g *Gate) Begin(a *run.Active, ap Approval, action string, start func(*store.Tx) error) error {
	return a.Write(func(tx *store.Tx) error {
		if _, err := a.Proceed(tx); err != nil {
			return err
		}
		if err := g.Allows(tx, action); err != nil {
			return err
		}
		if !tx.Now.Before(ap.Expires) {
			return run.WasExpired.New("approval %s expired before its work could start", ap.ID)
		}
		used, err := tx.Count(`UPDATE approvals SET used_at = $4 WHERE id = $1 AND run = $2 AND hash = $3 AND state = 'approved' AND used_at = 0`,
			ap.ID, a.ID, ap.digest(), tx.Now)
		if err != nil {
			return err
		}
		if used == 0 {
			return Stale.New("approval %s does not cover this work: it is used up, withdrawn, or for something else", ap.ID)
		}
		return start(tx)
	})
}

const sqlOpen = `state IN ('pending', 'approved') AND used_at = 0`

// withdraw closes a run's approvals that nothing will use.
func withdraw(tx *store.Tx, r run.Run, why string) error {
	open, err := selectApprovals(tx, "NULL", ` WHERE run = $1 AND `+sqlOpen, r.ID)
	for i := 0; i < len(open) && err == nil; i++ {
		ap := open[i]
		ap.State, ap.Withdrawn = Cancelled, why
		if r.State == run.Expired {
			ap.State, ap.Withdrawn = Expired, ""
		}
		err = record(tx, ap, run.Tandem, ap.State, nil)
	}
	return err
}

// expire ends the runs whose approval was not decided, or not used, in time.
func (g *Gate) expire(ctx context.Context) error {
	const overdue = ` WHERE ` + sqlOpen + ` AND expires_at <= $1
		AND EXISTS (SELECT 1 FROM runs WHERE runs.id = approvals.run AND runs.state IN ('queued', 'waiting'))`
	if found, err := selectApprovals(g.db.Read(ctx), "NULL", overdue, time.Now()); len(found) == 0 {
		return err
	}
	return g.db.Write(ctx, func(tx *store.Tx) error {
		found, err := selectApprovals(tx, "NULL", overdue, tx.Now)
		for i := 0; i < len(found) && err == nil; i++ {
			ap := found[i]
			why := run.WasExpired.New("nobody decided approval %s in time", ap.ID)
			if ap.State == Approved {
				why = run.WasExpired.New("approval %s expired before its work could start", ap.ID)
			}
			ap.State = Expired
			if err = record(tx, ap, run.Tandem, Expired, nil); err == nil {
				err = g.endRun(tx, ap.Run, why)
			}
		}
		return err
	})
}

func (g *Gate) endRun(tx *store.Tx, id string, why error) error {
	r, err := run.Brief(tx, id)
	if err != nil {
		return err
	}
	return g.runs.End(tx, r, why)
}
