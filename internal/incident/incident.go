// Package incident remembers errors, without their secrets, and groups them into patterns.
// It only records: a recovery is made by whoever met the error, and none repeats a write to the machine.
package incident

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Kept is how long an incident is remembered.
const Kept = 90 * 24 * time.Hour

// mostKept bounds the incidents in the store. The oldest go first.
const mostKept = 50_000

// longestText bounds a stored message or hint, in bytes.
const longestText = 2000

// The recoveries that Tandem makes by itself.
const (
	BackedOff   = "backed off"
	Compacted   = "compacted"
	FellBack    = "fell back"
	Reconnected = "reconnected"
	Repaired    = "proposed a repair"
)

// An Incident is one time that an error was met.
type Incident struct {
	Time     time.Time  `json:"time"`
	Pattern  string     `json:"pattern"`
	Code     string     `json:"code"`
	Kind     fault.Kind `json:"kind"`
	Message  string     `json:"message"`
	Hint     string     `json:"hint"`
	Source   string     `json:"source"` // such as "tandem get", "plan run" or "tool read_log"
	Run      string     `json:"run,omitempty"`
	Operator string     `json:"operator"`
	Recovery string     `json:"recovery,omitempty"`

	Exception *fault.Exception `json:"exception,omitempty"`
}

// Record stores an error that was met in r, which needs no ID. A person's "no" is not an error.
func Record(tx *store.Tx, r run.Run, source string, met error, recovery string) error {
	f := fault.From(met)
	if f == nil || f.Kind == fault.Rejected {
		return nil
	}
	message := storable(f.Message)
	pattern := Signature(f.Code, message)
	if f.Exception != nil {
		pattern = signatureOf(f.Code, *f.Exception)
	}
	if err := tx.Exec(`DELETE FROM incidents WHERE at < $1`, tx.Now.Add(-Kept)); err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM incidents WHERE seq <= (SELECT MAX(seq) FROM incidents) - $1`, mostKept-1); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO incidents (seq, at, pattern, code, kind, message, hint, source, run, operator, recovery, exception)
		VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM incidents), $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		tx.Now, pattern, f.Code, string(f.Kind), message, storable(f.Hint), storable(source), r.ID, r.Operator, recovery,
		store.JSON(f.Exception))
}

// Register has each run's error recorded in the transaction that ends it.
func Register(rs *run.Runs) {
	rs.OnMove = append(rs.OnMove, func(tx *store.Tx, r run.Run) error {
		if !r.State.Ended() || r.Error == nil {
			return nil
		}
		return Record(tx, r, r.Kind+" run", r.Error, "")
	})
}

// storable hides secrets before it cuts, since half a secret may no longer look like one.
func storable(text string) string {
	return block.Clip(strings.ToValidUTF8(fault.Hide(text), ""), longestText-len("…"))
}

var particulars = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"` + // what somebody typed
		`|\b(?:[Rr]uns?|approval|conversation|thread|stop|task|work)[ /][a-z][a-z2-7]{10}\b` +
		`|\b[0-9a-f]{12,}\b` +
		`|(?:\B[-+])?\d+(?:\.\d+)*(?:e[-+]?\d+)?(?:(?:[mµn]?s|m|h)(?:\d[\d.]*[ms])*\b)?`)
})

// Signature names the pattern of an error: its code and the first line of its message, without numbers, ids and quotations.
// Stored patterns and backlog tasks carry it, so it must not change.
func Signature(code, message string) string {
	line, _, _ := strings.Cut(message, "\n")
	line, _, _ = strings.Cut(line, " (did you mean ")
	return fmt.Sprintf("e%.4x", sha256.Sum256([]byte(code+" "+particulars().ReplaceAllString(line, "#"))))
}

// signatureOf names the pattern of an exception: its type and its place. Where the line's text is known, that stands
// for its number, so that an edit further up does not make an old error look cured.
func signatureOf(code string, e fault.Exception) string {
	place := fmt.Sprint(e.Line)
	if e.Statement != "" {
		place = fmt.Sprint(e.Statement, "\n", e.Repeat)
	}
	if e.File == "" || e.Type == "SystemExit" { // one sys.exit(main()) ends every failure
		place += Signature("", e.Message)
	}
	return fmt.Sprintf("e%.4x", sha256.Sum256([]byte(strings.Join([]string{code, e.Type, e.File, e.Function, place}, "\n"))))
}

func selectIncidents(from store.Reader, where string, args ...any) ([]Incident, error) {
	return store.All(from, func(i *Incident) []any {
		return []any{store.Time(&i.Time), &i.Pattern, &i.Code, &i.Kind, &i.Message, &i.Hint, &i.Source, &i.Run, &i.Operator, &i.Recovery,
			store.JSON(&i.Exception)}
	}, `SELECT at, pattern, code, kind, message, hint, source, run, operator, recovery, exception FROM incidents `+where, args...)
}

// Latest returns the newest incidents of a pattern, newest first.
func Latest(from store.Reader, pattern string, most int) ([]Incident, error) {
	return selectIncidents(from, `WHERE pattern = $1 ORDER BY seq DESC LIMIT $2`, pattern, most)
}
