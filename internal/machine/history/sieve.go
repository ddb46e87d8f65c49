package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
)

const longestMessage = 4 << 10

// A sieve keeps the newest of the entries offered to it that match a query.
type sieve struct {
	Query
	words   []string // Contains, in lower case
	mention channel.Pattern

	longest int    // of a message that is kept
	source  string // being read
	matched int    // in that source
	kept    []Entry
	more    bool
}

func newSieve(q Query) (*sieve, error) {
	switch {
	case q.Limit < 0 || q.Limit > LargestLimit:
		return nil, BadQuery.New("the limit is %d, but must be from 1 to %d entries", q.Limit, LargestLimit)
	case !q.To.IsZero() && q.From.After(q.To):
		return nil, backwards(q.From, q.To)
	}
	q.Limit, q.Level = cmp.Or(q.Limit, DefaultLimit), strings.ToUpper(strings.TrimSpace(q.Level))
	s := &sieve{Query: q, kept: []Entry{}, longest: longestMessage}
	for _, word := range q.Contains {
		s.words = append(s.words, strings.ToLower(word))
	}
	var err error
	s.mention, err = channel.CompilePattern("*" + strings.ToLower(q.Channel) + "*")
	return s, err
}

func backwards(from, to time.Time) error {
	return BadQuery.New("the start, %s, is after the end, %s", from.Format(time.RFC3339), to.Format(time.RFC3339))
}

func (s *sieve) timed() bool { return !s.From.IsZero() || !s.To.IsZero() }

// full reports that a source which answers newest first has nothing more to give.
func (s *sieve) full() bool { return s.matched > s.Limit }

func (s *sieve) matches(e Entry) bool {
	if s.timed() && e.Time.IsZero() || e.Time.Before(s.From) || !s.To.IsZero() && e.Time.After(s.To) {
		return false
	}
	if s.putsTo != nil {
		return e.Put != nil && s.putsTo(e.Put.Channel)
	}
	// An entry with no level, or with a word of a site's own, counts as information.
	least, level := rank(s.Level), cmp.Or(rank(e.Level), rank("INFO"))
	if level < least || least == 0 && s.Level != "" && s.Level != e.Level {
		return false
	}
	if s.words == nil && s.Channel == "" {
		return true
	}
	message := strings.ToLower(e.Message)
	if slices.ContainsFunc(s.words, func(word string) bool { return !strings.Contains(message, word) }) {
		return false
	}
	return strings.Contains(message, strings.ToLower(s.Channel)) || channel.IsPattern(s.Channel) && slices.ContainsFunc(strings.Fields(message), s.mention.Match)
}

func (s *sieve) offer(e Entry) {
	e.Source, e.Level = s.source, strings.ToUpper(block.Clip(e.Level, 40))
	if !s.matches(e) {
		return
	}
	e.Message = block.Clip(e.Message, s.longest)
	s.kept, s.matched = append(s.kept, e), s.matched+1
	if len(s.kept) >= 2*s.Limit {
		s.trim()
	}
}

// trim keeps entries of one moment in the order in which they were offered.
func (s *sieve) trim() {
	slices.SortStableFunc(s.kept, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	if extra := len(s.kept) - s.Limit; extra > 0 {
		s.kept, s.more = slices.Delete(s.kept, 0, extra), true
	}
}

// rank orders the levels that logs commonly use, and Olog's Problem and Urgent, from 1. Any other word is 0.
func rank(level string) int {
	switch level {
	case "TRACE", "DEBUG", "FINE", "FINER", "FINEST":
		return 1
	case "INFO", "NOTICE", "OK", "NO_ALARM":
		return 2
	case "WARN", "WARNING", "MINOR", "MINOR_ACK":
		return 3
	case "ERR", "ERROR", "SEVERE", "PROBLEM", "MAJOR", "MAJOR_ACK", "INVALID", "INVALID_ACK", "UNDEFINED", "UNDEFINED_ACK":
		return 4
	case "CRIT", "CRITICAL", "FATAL", "ALERT", "EMERG", "EMERGENCY", "PANIC", "URGENT":
		return 5
	}
	return 0
}
