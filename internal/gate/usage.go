package gate

import (
	"time"

	"tandem/internal/store"
)

// Usage is what one project's calls of one model cost in one day.
type Usage struct {
	Day     string  `json:"day" doc:"As 2026-01-31, in UTC."`
	Project string  `json:"project"`
	Model   string  `json:"model"`
	Calls   int64   `json:"calls"`
	Tokens  int64   `json:"tokens"`
	USD     float64 `json:"usd" doc:"Of the calls whose price is known."`
}

// UsageSince sums the settled calls from the day of a time on, oldest first.
func UsageSince(from store.Reader, since time.Time) ([]Usage, error) {
	return store.All(from, func(u *Usage) []any { return []any{&u.Day, &u.Project, &u.Model, &u.Calls, &u.Tokens, &u.USD} },
		`SELECT day, LOWER(project), model, COUNT(*), CAST(SUM(tokens) AS BIGINT), SUM(usd) FROM spend
		WHERE day >= $1 AND NOT reserved GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`, day(since))
}
