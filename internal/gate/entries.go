package gate

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"tandem/internal/store"
)

// searchPage is how many entries a search for words reads at a time.
const searchPage = 2000

// An AuditFilter picks entries. Its zero fields pick all.
type AuditFilter struct {
	Run      string
	Operator string
	Action   string // or the part of one before its dot
	Text     string // words that must all stand in the entry, in any letter case
	Since    time.Time
	After    int64 // a Seq
	Before   int64 // a Seq
	Limit    int
	Oldest   bool // first; the default is newest first
}

// Entries returns the entries that match. One that is damaged is among them, and says so.
func Entries(from store.Reader, f AuditFilter) ([]Entry, error) {
	found, err := search(from, f)
	hashes := make(map[int64]string, len(found))
	for _, e := range found {
		hashes[e.Seq] = e.Hash
	}
	for i := 0; i < len(found) && err == nil; i++ {
		err = found[i].examine(from, hashes)
	}
	return found, err
}

// stored returns entries exactly as they are, without regard to f.Text.
func stored(from store.Reader, f AuditFilter) ([]Entry, error) {
	var where store.Where
	where.If(f.Run != "", `run = ?`, f.Run)
	where.If(f.Operator != "", `operator = ?`, f.Operator)
	where.If(f.Action != "", `action = ? OR SUBSTR(action, 1, LENGTH(?) + 1) = ? || '.'`, f.Action)
	where.If(!f.Since.IsZero(), `at >= ?`, f.Since)
	where.If(f.After > 0, `seq > ?`, f.After)
	where.If(f.Before > 0, `seq < ?`, f.Before)
	query := `SELECT seq, at, operator, login, action, run, summary, detail, hash FROM audit` + where.String() + ` ORDER BY seq`
	if !f.Oldest {
		query += ` DESC`
	}
	query += where.Limit(f.Limit)
	return store.All(from, func(e *Entry) []any {
		return []any{&e.Seq, store.Time(&e.Time), &e.Operator, &e.Login, &e.Action, &e.Run, &e.Summary, (*[]byte)(&e.Detail), &e.Hash}
	}, query, where.Args...)
}

func search(from store.Reader, f AuditFilter) ([]Entry, error) {
	words := strings.Fields(store.Fold(f.Text))
	if len(words) == 0 {
		return stored(from, f)
	}
	found, wanted := []Entry{}, f.Limit
	for f.Limit = searchPage; ; {
		page, err := stored(from, f)
		if err != nil || len(page) == 0 {
			return found, err
		}
		for _, e := range page {
			text, err := e.searchable(from)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
				continue
			}
			if found = append(found, e); len(found) == wanted {
				return found, nil
			}
		}
		if last := page[len(page)-1].Seq; f.Oldest {
			f.After = last
		} else if f.Before = last; last <= 0 {
			return found, nil
		}
	}
}

// unescape undoes what JSON does to characters that a channel's name or a comment may hold.
var unescape = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&", `\"`, `"`, `\\`, `\`)

// searchable is the entry's text, folded. An approval of format 1 does not list its channels, so they are looked up.
func (e Entry) searchable(from store.Reader) (string, error) {
	parts := []string{e.Operator, e.Action, e.Run, e.Summary, unescape.Replace(string(e.Detail))}
	var detail struct {
		Approval string
		Channels []string
	}
	if e.Action == EventApproval+Approved && json.Unmarshal(e.Detail, &detail) == nil && detail.Channels == nil {
		ap, err := GetApproval(from, detail.Approval)
		if err != nil && !errors.Is(err, NoApproval) {
			return "", err
		}
		parts = append(parts, ap.channels()...)
	}
	return store.Fold(strings.Join(parts, " ")), nil
}

// channels lists every channel that an approval lets be written, under its own name and its canonical one.
func (ap Approval) channels() []string {
	var payload struct {
		Targets []struct {
			ID, Channel string
			Chosen      bool
		}
	}
	names := []string{}
	_ = json.Unmarshal(ap.Payload, &payload) // a payload of another shape has no targets
	for _, target := range payload.Targets {
		if !target.Chosen {
			continue
		}
		if names = append(names, target.Channel); !strings.HasSuffix(target.ID, target.Channel) {
			names = append(names, target.ID)
		}
	}
	return names
}

// examine marks an entry that is not as it was written, and makes it fit to be shown. hashes holds those at hand, by Seq.
func (e *Entry) examine(from store.Reader, hashes map[int64]string) error {
	if previous, known := hashes[e.Seq-1]; known && e.hashAfter(previous) == e.Hash {
		return nil
	}
	damage, err := e.damage(from)
	if err != nil || damage == "" {
		return err
	}
	e.Damaged, e.Summary = damage, "[damaged: "+damage+"] "+e.Summary
	if !json.Valid(e.Detail) {
		e.Detail, _ = json.Marshal(map[string]string{"damaged_text": string(e.Detail)}) // it is only a string
	}
	if _, err := e.Time.MarshalJSON(); err != nil {
		e.Time = time.Time{}
	}
	return nil
}

// damage does not blame an entry for a wrong hash in the one before it.
func (e Entry) damage(from store.Reader) (string, error) {
	before, err := stored(from, AuditFilter{Before: max(1, e.Seq), Limit: 2})
	if err != nil {
		return "", err
	}
	before = append(before, Entry{}, Entry{}) // the first entry follows an empty hash
	switch previous := before[0]; {
	case e.Hash == e.hashAfter(previous.Hash), e.Hash == e.hashAfter(previous.hashAfter(before[1].Hash)):
		return "", nil
	case previous.Seq != e.Seq-1:
		return "the entry before it is missing", nil
	}
	return "it does not match its hash", nil
}
