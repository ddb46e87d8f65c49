package agent

import (
	"time"

	"tandem/internal/llm"
)

const dateLayout = "Monday 2006-01-02"

// dateLine ends the prompt. It gives the conversation's first day, since the prompt must not change within one.
func dateLine(began time.Time) string {
	return "\n\nThe date is " + began.Local().Format(dateLayout+", and the time zone MST (-07:00).")
}

// dated adds the date to each request that was made on another day than the one before it.
func dated(entries []Entry, began time.Time) []Entry {
	if began.IsZero() {
		return entries
	}
	day, all := began.Local().Format(dateLayout), make([]Entry, len(entries))
	for i, e := range entries {
		if e.Role == llm.User && !e.Time.IsZero() {
			if then := e.Time.Local().Format(dateLayout); then != day {
				day, e.Text = then, e.Text+"\n\n[Tandem] The date is now "+then+"."
			}
		}
		all[i] = e
	}
	return all
}
