package gate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// The states of an approval.
const (
	Pending   = "pending"
	Approved  = "approved"
	Rejected  = "rejected"
	Expired   = "expired"
	Cancelled = "cancelled" // its run ended, or asked again, before its work began
)

// EventApproval is the prefix of an approval's events: its state follows. The data is the Approval without its payload.
const EventApproval = "approval."

// Faults about approvals.
var (
	NoApproval   = fault.Define("approval.not_found", fault.NotFound, "List the pending ones with `tandem approvals list`.")
	Decided      = fault.Define("approval.decided", fault.Conflict, "See what was decided with `tandem approvals show`.")
	Stale        = fault.Define("approval.stale", fault.Conflict, "Look at it again with `tandem approvals show`, then decide.")
	SecondPerson = fault.Define("approval.second_person", fault.Refused, "Someone else must decide, with their own token in TANDEM_TOKEN.")
)

// An Approval is a question to a person, bound by its hash to exactly what will run.
type Approval struct {
	ID        string          `json:"id"`
	Seq       int64           `json:"seq"`
	Run       string          `json:"run"`
	Kind      string          `json:"kind"`
	State     string          `json:"state" enum:"pending,approved,rejected,expired,cancelled"`
	Summary   string          `json:"summary"`
	Hash      string          `json:"hash"`
	Expires   time.Time       `json:"expires"`
	Created   time.Time       `json:"created"`
	Authors   []string        `json:"authors" doc:"Who asked, and then whoever edited it or sent its task back with a comment."`
	DecidedBy string          `json:"decided_by,omitempty"`
	Decided   time.Time       `json:"decided,omitzero"`
	Comment   string          `json:"comment,omitempty"`
	Used      time.Time       `json:"used,omitzero" doc:"When its work began."`
	Payload   json.RawMessage `json:"payload,omitempty" doc:"What will run. Its shape depends on the kind."`
}

// Never is when an approval expires that waits for as long as it takes.
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Deadline writes when the approval expires, in a layout of local time.
func (ap Approval) Deadline(layout string) string {
	if ap.Expires.Equal(Never) {
		return "never"
	}
	return ap.Expires.Local().Format(layout)
}

// Usable reports whether the approval is granted and its work has yet to begin.
func (ap Approval) Usable() bool { return ap.State == Approved && ap.Used.IsZero() }

func (ap *Approval) bind(summary string, payload any) error {
	text, err := json.Marshal(payload)
	ap.Summary, ap.Payload = summary, json.RawMessage(store.Clean(string(text)))
	ap.Hash = ap.digest()
	return err
}

func (ap Approval) digest() string {
	sum := sha256.Sum256([]byte(ap.Kind + "\n" + ap.Run + "\n" + string(ap.Payload)))
	return hex.EncodeToString(sum[:])
}

func selectApprovals(from store.Reader, payload, where string, args ...any) ([]Approval, error) {
	return store.All(from, func(ap *Approval) []any {
		return []any{&ap.ID, &ap.Seq, &ap.Run, &ap.Kind, &ap.State, &ap.Summary, &ap.Hash, store.JSON(&ap.Authors), &ap.DecidedBy, &ap.Comment,
			store.Time(&ap.Created), store.Time(&ap.Expires), store.Time(&ap.Decided), store.Time(&ap.Used), (*[]byte)(&ap.Payload)}
	}, `SELECT id, seq, run, kind, state, summary, hash, authors, decided_by, comment, created_at, expires_at, decided_at, used_at, `+
		payload+` FROM approvals`+where, args...)
}

// GetApproval returns one approval, with its payload.
func GetApproval(from store.Reader, id string) (Approval, error) {
	found, err := selectApprovals(from, "payload", ` WHERE id = $1`, strings.ToLower(id))
	if err != nil {
		return Approval{}, err
	}
	if len(found) == 0 {
		return Approval{}, NoApproval.New("there is no approval %.60q", id)
	}
	return found[0], nil
}

// Latest returns a run's newest approval of a kind, or the zero Approval.
func Latest(from store.Reader, runID, kind string) (Approval, error) {
	found, err := selectApprovals(from, "payload", ` WHERE run = $1 AND kind = $2 ORDER BY seq DESC LIMIT 1`, runID, kind)
	if len(found) == 0 {
		return Approval{}, err
	}
	return found[0], err
}

// An ApprovalFilter picks approvals: by default, all the pending ones.
type ApprovalFilter struct {
	All    bool // decided ones too
	Run    string
	Root   string // of a tree of runs
	Before int64  // a Seq, for paging
	Limit  int
}

// Approvals returns those that match, newest first, without their payloads.
func Approvals(from store.Reader, f ApprovalFilter) ([]Approval, error) {
	var where store.Where
	where.If(!f.All, `state = ?`, Pending)
	where.If(f.Run != "", `run = ?`, f.Run)
	where.If(f.Root != "", `run IN (SELECT id FROM runs WHERE root = ?)`, f.Root)
	where.If(f.Before > 0, `seq < ?`, f.Before)
	query := where.String() + ` ORDER BY seq DESC`
	if f.Limit > 0 {
		query += ` LIMIT ` + where.Arg(f.Limit)
	}
	return selectApprovals(from, "NULL", query, where.Args...)
}

// CountPending counts the approvals that wait for a person.
func CountPending(from store.Reader) (int, error) {
	return store.Scalar[int](from, `SELECT COUNT(*) FROM approvals WHERE state = $1`, Pending)
}

// record stores a change to an approval, with its event and its audit entry.
func record(tx *store.Tx, ap Approval, by run.Person, action string, detail map[string]any) error {
	err := tx.Exec(`UPDATE approvals SET state = $2, summary = $3, authors = $4, decided_by = $5, comment = $6, expires_at = $7, decided_at = $8 WHERE id = $1`,
		ap.ID, ap.State, ap.Summary, store.JSON(ap.Authors), ap.DecidedBy, ap.Comment, ap.Expires, ap.Decided)
	if err != nil {
		return err
	}
	r, err := run.Brief(tx, ap.Run)
	if err != nil {
		return err
	}
	ap.Payload = nil
	if err := run.Emit(tx, r, EventApproval+ap.State, ap); err != nil {
		return err
	}
	if detail == nil {
		detail = map[string]any{}
	}
	detail["approval"], detail["kind"], detail["hash"] = ap.ID, ap.Kind, ap.Hash
	if ap.Comment != "" {
		detail["comment"] = ap.Comment
	}
	return Audit(tx, by, "approval."+action, ap.Run, ap.Summary, detail)
}

// A Question is what a run wants permission for.
type Question struct {
	Kind    string
	Action  string // the policy's key; with none, a person always decides
	Summary string
	Payload any  // all that the decider sees, and all that will run
	Live    bool // it changes a real machine, which policy can never allow by itself
	Patient bool // what it covers cannot go stale, so it waits for its decision without expiring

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
		if err := withdraw(tx, a.Run); err != nil {
			return false, err
		}
		timeout := g.config.Approval.Timeout.Duration
		ap = Approval{ID: store.NewID("a"), Run: a.ID, Kind: q.Kind, State: Pending, Created: tx.Now, Expires: tx.Now.Add(timeout), Authors: []string{a.Operator}}
		if q.Patient {
			ap.Expires = Never
		}
		if a.Parent != "" { // whoever sent a task's response back has had a say in what its agent proposes
			reviewers, err := store.Column[string](tx, `SELECT DISTINCT decided_by FROM approvals WHERE run = $1 AND kind = $2 AND state = $3 AND decided_by <> $4 ORDER BY 1`,
				a.Root, KindResponse, Rejected, a.Operator)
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
		switch {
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
func withdraw(tx *store.Tx, r run.Run) error {
	open, err := selectApprovals(tx, "NULL", ` WHERE run = $1 AND `+sqlOpen, r.ID)
	for i := 0; i < len(open) && err == nil; i++ {
		if open[i].State = Cancelled; r.State == run.Expired {
			open[i].State = Expired
		}
		err = record(tx, open[i], run.Tandem, open[i].State, nil)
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
