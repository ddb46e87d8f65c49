package changes

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"tandem/internal/block"
	"tandem/internal/machine/report"
)

// Bounds on the rows of a table.
const (
	mostRows       = 1000
	mostUncompared = 20
)

// Summary says how many settings differ, where the past came from and how old it is, and what was not compared.
func (r Report) Summary() string {
	sentences := []string{fmt.Sprintf("Changed: %d of %s.", len(r.Changes), report.Count(r.Settings, "setting"))}
	for _, s := range r.Sources {
		sentences = append(sentences, fmt.Sprintf("The old values of %s come from the %s, at %s (%s).",
			report.Count(s.Channels, "setting"), s.Name, clock(s.Time), humanize.RelTime(s.Time, r.Until, "ago", "ahead")))
	}
	if len(r.Uncompared) > 0 {
		var names []string
		for _, c := range r.Uncompared {
			names = append(names, c.Channel)
		}
		sentences = append(sentences, fmt.Sprintf("Not compared (%d): %s.", len(names), block.Some(names, ", ")))
	}
	if len(r.Slight) > 0 {
		sentences = append(sentences, fmt.Sprintf("Within their display precision (%d): %s.", len(r.Slight), block.Some(r.Slight, ", ")))
	}
	return strings.Join(sentences, " ")
}

// Blocks lays the report out.
func (r Report) Blocks() []block.Block {
	var rows, uncompared [][]string
	for _, c := range r.Changes {
		by := Write{By: c.By, Run: c.Run}.writer()
		if !c.Time.IsZero() {
			by += " at " + clock(c.Time)
		}
		rows = append(rows, []string{c.Channel, c.Before.String(), c.Now.String(), c.Units, fmt.Sprintf("%.3g%%", 100*c.Size), by, c.Note})
	}
	for _, c := range r.Uncompared[:min(len(r.Uncompared), mostUncompared)] {
		uncompared = append(uncompared, []string{c.Channel, c.Problem})
	}
	blocks := laidOut([]string{"channel", "before", "now", "units", "size", "by", "note"}, rows, append([]string{r.Summary()}, r.Warnings...))
	if len(uncompared) > 0 {
		blocks = append(blocks, block.OfTable("Not compared", []string{"channel", "why"}, uncompared))
	}
	return blocks
}

// laidOut is a table, unless it has no rows, and the lines below it.
func laidOut(columns []string, rows [][]string, lines []string) []block.Block {
	if len(rows) == 0 {
		return []block.Block{block.OfLines("", lines...)}
	}
	if len(rows) > mostRows {
		rows, lines = rows[:mostRows], append(lines, fmt.Sprintf("The table has only the first %d.", mostRows))
	}
	return []block.Block{block.OfTable("", columns, rows), block.OfLines("", lines...)}
}
