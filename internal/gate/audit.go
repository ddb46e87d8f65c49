package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Tampered is the fault of an audit log whose chain does not hold.
var Tampered = fault.Define("audit.tampered", fault.Failed, "Keep the store as it is, and compare it with an export or a backup.")

// An Entry is one line of the audit log.
type Entry struct {
	Seq      int64           `json:"seq"`
	Time     time.Time       `json:"time"`
	Operator string          `json:"operator"`
	Login    string          `json:"login"`
	Action   string          `json:"action"`
	Run      string          `json:"run"`
	Summary  string          `json:"summary"`
	Detail   json.RawMessage `json:"detail"`
	Hash     string          `json:"hash"`
	Damaged  string          `json:"damaged,omitempty" doc:"Why it is not as it was written. Its summary then starts with that too."`
}

// hashAfter chains the entry to the one before it. Each field is hashed as
// LENGTH:BYTES, so no two entries give the same input.
func (e Entry) hashAfter(previous string) string {
	sum := sha256.New()
	for _, field := range []string{previous, strconv.FormatInt(e.Seq, 10), strconv.FormatInt(e.Time.UnixMilli(), 10),
		e.Operator, e.Login, e.Action, e.Run, e.Summary, string(e.Detail)} {
		fmt.Fprintf(sum, "%d:%s", len(field), field)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Head is the newest entry's place in the chain. A copy kept elsewhere proves later
// that nothing up to it was rewritten.
type Head struct {
	Entries int64  `json:"entries"`
	Hash    string `json:"hash"`
}

func head(from store.Reader) (Head, error) {
	heads, err := store.All(from, func(h *Head) []any { return []any{&h.Entries, &h.Hash} }, `SELECT seq, hash FROM audit_head`)
	if err != nil {
		return Head{}, err
	}
	if len(heads) != 1 {
		return Head{}, Tampered.New("the audit log has %d heads", len(heads))
	}
	return heads[0], nil
}

// Audit appends an entry.
func Audit(tx *store.Tx, by run.Person, action, runID, summary string, detail any) error {
	last, err := head(tx)
	if err != nil {
		return err
	}
	if detail == nil {
		detail = struct{}{}
	}
	text, err := json.Marshal(detail)
	if err != nil {
		return err
	}
	e := Entry{Seq: last.Entries + 1, Time: tx.Now, Operator: store.Clean(by.Name), Login: store.Clean(by.Login), Action: action,
		Run: store.Clean(runID), Summary: store.Clean(summary), Detail: json.RawMessage(store.Clean(string(text)))}
	e.Hash = e.hashAfter(last.Hash)
	err = tx.Exec(`INSERT INTO audit (seq, at, operator, login, action, run, summary, detail, hash) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		e.Seq, e.Time, e.Operator, e.Login, e.Action, e.Run, e.Summary, string(e.Detail), e.Hash)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE audit_head SET seq = $1, hash = $2`, e.Seq, e.Hash)
}

// Verify recomputes the whole chain and returns its head. If anchor is not "", some entry must have that hash.
func Verify(from store.Reader, anchor string) (Head, error) {
	recorded, err := head(from)
	if err != nil {
		return Head{}, err
	}
	var at Head
	for anchored := anchor == ""; ; {
		page, err := stored(from, AuditFilter{After: at.Entries, Limit: 2000, Oldest: true})
		if err != nil {
			return at, err
		}
		for _, e := range page {
			if e.Seq != at.Entries+1 {
				return at, Tampered.New("audit entry %d is missing", at.Entries+1)
			}
			if e.Hash != e.hashAfter(at.Hash) || e.Seq == recorded.Entries && e.Hash != recorded.Hash {
				return at, Tampered.New("audit entry %d has been changed", e.Seq)
			}
			at = Head{e.Seq, e.Hash}
		}
		anchored = anchored || slices.ContainsFunc(page, func(e Entry) bool { return e.Hash == anchor })
		switch {
		case len(page) > 0:
		case at.Entries < recorded.Entries:
			return at, Tampered.New("the audit log ends at entry %d, but %d were written", at.Entries, recorded.Entries)
		case !anchored:
			return at, Tampered.New("no audit entry has the hash %s", anchor)
		default:
			return at, nil
		}
	}
}
