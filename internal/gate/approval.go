package gate

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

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

// SentBack is the Verdict on a task's response, or a change to code, that went back to its agent with a comment.
const SentBack = "sent_back"

// EventApproval is the prefix of an approval's events: its Verdict follows. The data is the Approval without its payload.
const EventApproval = "approval."

// Faults about approvals.
var (
	NoApproval   = fault.Define("approval.not_found", fault.NotFound, "List the pending ones with `tandem approvals list`.")
	Decided      = fault.Define("approval.decided", fault.Conflict, "See what was decided with `tandem approvals show`.")
	Stale        = fault.Define("approval.stale", fault.Conflict, "Look at it again with `tandem approvals show`, then decide.")
	Unseen       = fault.Define("approval.unseen", fault.Conflict, "Read it with `tandem approvals show`, then decide with --hash and the hash that is shown.")
	SecondPerson = fault.Define("approval.second_person", fault.Refused, "Someone else must decide, with their own token in TANDEM_TOKEN.")
)

// An Approval is a question to a person, bound by its hash to exactly what will run.
type Approval struct {
	ID        string          `json:"id"`
	Seq       int64           `json:"seq"`
	Run       string          `json:"run"`
	Kind      string          `json:"kind"`
	State     string          `json:"state" enum:"pending,approved,rejected,expired,cancelled"`
	SentBack  bool            `json:"sent_back,omitempty" doc:"The response went back to its agent, and the task goes on. Its state is then rejected."`
	Summary   string          `json:"summary"`
	Hash      string          `json:"hash"`
	Expires   time.Time       `json:"expires"`
	Created   time.Time       `json:"created"`
	Authors   []string        `json:"authors" doc:"Who asked, and then whoever edited it or sent its task back with a comment."`
	Edited    bool            `json:"edited,omitempty" doc:"It has changed since it was first asked, so deciding it needs its hash."`
	Withdrawn string          `json:"withdrawn,omitempty" doc:"Why Tandem cancelled it."`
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

// Standing says what has become of the approval, in words that follow "it".
func (ap Approval) Standing() string {
	before := ""
	if ap.DecidedBy != "" {
		before = "was approved by " + ap.DecidedBy + ", and then "
	}
	switch ap.Verdict() {
	case SentBack:
		return "was sent back by " + ap.DecidedBy
	case Pending:
		return "is pending, and expires " + ap.Deadline("at "+time.DateTime)
	case Expired:
		return before + "expired"
	case Cancelled:
		return cmp.Or(before, "was ") + "withdrawn: " + cmp.Or(strings.TrimSuffix(ap.Withdrawn, "."), "its run ended, or asked again")
	}
	return "was " + ap.State + " by " + ap.DecidedBy
}

// Verdict is the approval's state as it is recorded and shown. It tells a send-back from a rejection,
// which State cannot, since clients of the API know only its five values.
func (ap Approval) Verdict() string {
	if ap.SentBack {
		return SentBack
	}
	return ap.State
}

// Revisable reports whether the payload says that its author can take a comment. A rejection that has one then sends the work back.
func (ap Approval) Revisable() bool {
	var payload struct {
		Revisable bool `json:"revisable"`
	}
	return json.Unmarshal(ap.Payload, &payload) == nil && payload.Revisable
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
		return []any{&ap.ID, &ap.Seq, &ap.Run, &ap.Kind, &ap.State, &ap.SentBack, &ap.Summary, &ap.Hash, store.JSON(&ap.Authors), &ap.DecidedBy, &ap.Comment,
			&ap.Edited, &ap.Withdrawn, store.Time(&ap.Created), store.Time(&ap.Expires), store.Time(&ap.Decided), store.Time(&ap.Used),
			(*[]byte)(&ap.Payload)}
	}, `SELECT id, seq, run, kind, REPLACE(state, 'sent_back', 'rejected'), state = 'sent_back',
		summary, hash, authors, decided_by, comment, edited, withdrawn,
		created_at, expires_at, decided_at, used_at, `+payload+` FROM approvals`+where, args...)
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
	All    bool   `query:"all" doc:"Decided ones too."`
	Run    string `query:"run"`
	Root   string `query:"root" doc:"Those of this run and of the runs below it."`
	Before int64  `query:"before" minimum:"0" doc:"Only items whose seq is lower."`
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// Approvals returns those that match, newest first, without their payloads.
func Approvals(from store.Reader, f ApprovalFilter) ([]Approval, error) {
	var where store.Where
	where.If(!f.All, `state = ?`, Pending)
	where.If(f.Run != "", `run = ?`, f.Run)
	where.If(f.Root != "", `run IN (SELECT id FROM runs WHERE root = ?)`, f.Root)
	where.If(f.Before > 0, `seq < ?`, f.Before)
	query := where.String() + ` ORDER BY seq DESC` + where.Limit(f.Limit)
	return selectApprovals(from, "NULL", query, where.Args...)
}

// CountPending counts the approvals that wait for a person.
func CountPending(from store.Reader) (int, error) {
	return store.Scalar[int](from, `SELECT COUNT(*) FROM approvals WHERE state = $1`, Pending)
}

// record stores a change to an approval, with its event and its audit entry.
func record(tx *store.Tx, ap Approval, by run.Person, action string, detail map[string]any) error {
	err := tx.Exec(`UPDATE approvals SET state = $2, summary = $3, authors = $4, decided_by = $5, comment = $6, expires_at = $7, decided_at = $8,
			edited = $9, withdrawn = $10 WHERE id = $1`,
		ap.ID, ap.Verdict(), ap.Summary, store.JSON(ap.Authors), ap.DecidedBy, ap.Comment, ap.Expires, ap.Decided, ap.Edited, ap.Withdrawn)
	if err != nil {
		return err
	}
	if err := keepStanding(tx, ap); err != nil {
		return err
	}
	r, err := run.Brief(tx, ap.Run)
	if err != nil {
		return err
	}
	if detail == nil {
		detail = map[string]any{}
	}
	if channels := ap.channels(); len(channels) > 0 && ap.State != Pending { // the summary names only the first few
		detail["channels"] = channels
	}
	ap.Payload = nil
	if err := run.Emit(tx, r, EventApproval+ap.Verdict(), ap); err != nil {
		return err
	}
	detail["approval"], detail["kind"], detail["hash"] = ap.ID, ap.Kind, ap.Hash
	if ap.Withdrawn != "" {
		detail["withdrawn"] = ap.Withdrawn
	}
	if ap.Comment != "" {
		detail["comment"] = ap.Comment
	}
	return Audit(tx, by, "approval."+action, ap.Run, ap.Summary, detail)
}
