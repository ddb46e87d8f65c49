package agent

import (
	"slices"
	"strings"
	"time"

	"tandem/internal/run"
	"tandem/internal/store"
)

// A Thread sums up a conversation.
type Thread struct {
	ID       string    `json:"id"`
	Seq      int64     `json:"seq" doc:"That of its latest run."`
	Title    string    `json:"title" doc:"Its first request."`
	Operator string    `json:"operator"`
	Messages int       `json:"messages"`
	Updated  time.Time `json:"updated"`
}

// A ThreadFilter picks conversations. Its zero fields pick all.
type ThreadFilter struct {
	Operator string `query:"operator" maxLength:"200" doc:"Only those in which this person has written."`
	Text     string `query:"q" maxLength:"500" doc:"Words that must all stand in its messages or its replies, in any letter case."`
	Before   int64  `query:"before" minimum:"0" doc:"Only items whose seq is lower."`
	Limit    int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// Threads lists the conversations that match, the one with the latest turn first.
func Threads(from store.Reader, f ThreadFilter) (found []Thread, err error) {
	words := strings.Fields(store.Fold(f.Text))
	var where store.Where
	where.If(f.Operator != "", `id IN (SELECT thread FROM runs WHERE LOWER(operator) = LOWER(?))`, f.Operator)
	where.If(f.Before > 0, `latest < ?`, f.Before)
	query := `SELECT id, latest, said, updated FROM (
		SELECT m.thread AS id, MAX(r.seq) AS latest, COUNT(*) AS said, MAX(m.at) AS updated
		FROM messages m JOIN runs r ON r.id = m.run WHERE m.thread <> m.run GROUP BY m.thread
	) AS threads` + where.String() + ` ORDER BY latest DESC`
	if len(words) == 0 {
		query += where.Limit(f.Limit)
	}
	all, err := store.All(from, func(t *Thread) []any { return []any{&t.ID, &t.Seq, &t.Messages, store.Time(&t.Updated)} }, query, where.Args...)
	if err != nil {
		return nil, err
	}
	for _, t := range all {
		matches, err := saysAll(from, t.ID, words)
		if err != nil {
			return nil, err
		}
		if !matches {
			continue
		}
		first, err := firstRun(from, t.ID)
		if err != nil {
			return nil, err
		}
		t.Title, t.Operator = first.Summary, first.Operator
		found = append(found, t)
		if len(found) == f.Limit {
			break
		}
	}
	return found, nil
}

func firstRun(from store.Reader, thread string) (run.Run, error) {
	id, err := store.Scalar[string](from, `SELECT run FROM messages WHERE thread = $1 AND seq = 1`, thread)
	if err != nil {
		return run.Run{}, err
	}
	return run.Brief(from, id)
}

// saysAll reports whether each of some folded words stands in a conversation. The results of tools, which are most of it, are not read.
func saysAll(from store.Reader, thread string, words []string) (bool, error) {
	if len(words) == 0 {
		return true, nil
	}
	entries, err := selectEntries(from, `WHERE thread = $1 AND message NOT LIKE '{"role":"tool"%'`, thread)
	missing := slices.Clone(words)
	for _, e := range entries {
		text := store.Fold(e.Text)
		missing = slices.DeleteFunc(missing, func(word string) bool { return strings.Contains(text, word) })
	}
	return len(missing) == 0, err
}
