package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/run"
	"tandem/internal/store"
)

// mostReported bounds the patterns of a report.
const mostReported = 100

// A Report sums up the errors of a period.
type Report struct {
	Type string `json:"type"`
	// Text is for chat services, which read it as markup, so it holds nobody's words.
	Text     string    `json:"text"`
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until"`
	Count    int       `json:"count"`
	Patterns []Pattern `json:"patterns"` // the most frequent
	Remedies []Remedy  `json:"remedies"`
}

// Gather makes the report from since to now.
func Gather(from store.Reader, since, now time.Time) (Report, error) {
	patterns, err := Patterns(from, since, now)
	remedies, listed := Remedies(from, now)
	r := Report{Type: "errors.report", Since: since.UTC(), Until: now.UTC(), Patterns: patterns[:min(len(patterns), mostReported)], Remedies: remedies}
	r.Patterns = withoutCode(r.Patterns) // a report is posted to outside services
	recovered := 0
	for _, p := range patterns {
		r.Count, recovered = r.Count+p.Count, recovered+p.Recovered
	}
	r.Text = fmt.Sprintf("Tandem's errors since %s: %d. Patterns: %d. Answered by a recovery: %d.", r.Since.Format("2006-01-02 15:04 MST"), r.Count, len(patterns), recovered)
	return r, cmp.Or(err, listed)
}

// withoutCode returns patterns whose exceptions keep their places, but no traceback and no line of source.
func withoutCode(patterns []Pattern) []Pattern {
	patterns = slices.Clone(patterns)
	for i, p := range patterns {
		if p.Latest.Exception != nil {
			brief := *p.Latest.Exception
			brief.Statement, brief.Traceback = "", ""
			patterns[i].Latest.Exception = &brief
		}
	}
	return patterns
}

// Blocks shows an incident's message, and its traceback if it has one.
func (i Incident) Blocks() []block.Block {
	blocks := []block.Block{block.OfLines("", i.Message)}
	if i.Exception != nil && i.Exception.Traceback != "" {
		blocks = append(blocks, block.OfLines("", strings.Split(i.Exception.Traceback, "\n")...))
	}
	return blocks
}

// Blocks lays the report out.
func (r Report) Blocks() []block.Block {
	var advice [][]string
	for _, p := range r.Patterns {
		advice = append(advice, []string{p.ID, p.Latest.Hint})
	}
	return []block.Block{block.OfLines("Errors", r.Text), Table(r.Patterns), block.OfTable("What to do", []string{"pattern", "resolution"}, advice), RemedyTable(r.Remedies)}
}

// Table lays patterns out.
func Table(patterns []Pattern) block.Block {
	if len(patterns) == 0 {
		return block.OfLines("", "No errors were met in that time.")
	}
	var rows [][]string
	for _, p := range patterns {
		rows = append(rows, []string{p.ID, p.Code, p.Severity, strconv.Itoa(p.Count), strconv.Itoa(p.Recovered), p.Trend, run.Headline(p.Latest.Message)})
	}
	return block.OfTable("", []string{"pattern", "code", "severity", "count", "recoveries", "trend", "latest"}, rows)
}

// RemedyTable lays remedies out.
func RemedyTable(remedies []Remedy) block.Block {
	if len(remedies) == 0 {
		return block.OfLines("")
	}
	var rows [][]string
	for _, r := range remedies {
		rows = append(rows, []string{r.Pattern, r.Task, strconv.Itoa(r.Before), strconv.Itoa(r.After), r.Verdict})
	}
	return block.OfTable("Tasks", []string{"pattern", "task", "before the fix", "since", "verdict"}, rows)
}

// Block lays the explanation out.
func (e Explanation) Block() block.Block {
	b := block.OfLines(e.Code, fmt.Sprintf("Severity %s; a command ends with status %d.", e.Severity, e.Exit), "What to do: "+e.Resolution)
	if e.Recovery != "" {
		b.Lines = append(b.Lines, "What Tandem does: "+e.Recovery)
	}
	return b
}

// LastReport is where the last scheduled report ended, or the zero time.
func LastReport(from store.Reader) (time.Time, error) {
	all, err := store.All(from, func(t *time.Time) []any { return []any{store.Time(t)} }, `SELECT sent_at FROM incident_reports`)
	return append(all, time.Time{})[0], err
}

// Reported notes that the errors up to a time have been reported.
func Reported(tx *store.Tx, until time.Time) error {
	return tx.Exec(`UPDATE incident_reports SET sent_at = $1 WHERE sent_at < $1`, until)
}
