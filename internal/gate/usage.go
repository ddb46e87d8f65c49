package gate

import (
	"cmp"
	"slices"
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
	spelt, err := store.All(from, func(u *Usage) []any { return []any{&u.Day, &u.Project, &u.Model, &u.Calls, &u.Tokens, &u.USD} },
		`SELECT day, project, model, COUNT(*), CAST(SUM(tokens) AS BIGINT), SUM(usd) FROM spend
		WHERE day >= $1 AND NOT reserved GROUP BY 1, 2, 3
		UNION ALL SELECT day, project, model, calls, tokens, usd FROM spend_pruned WHERE day >= $1 ORDER BY 1, 2, 3`, day(since))
	shown := projectNames{}
	for i := range spelt {
		spelt[i].Project = shown.of(spelt[i].Project)
	}
	order := func(a, b Usage) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Project, b.Project), cmp.Compare(a.Model, b.Model))
	}
	slices.SortStableFunc(spelt, order)
	sums := []Usage{}
	for _, u := range spelt {
		if len(sums) == 0 || order(sums[len(sums)-1], u) != 0 {
			sums = append(sums, u)
			continue
		}
		sum := &sums[len(sums)-1]
		sum.Calls, sum.Tokens, sum.USD = sum.Calls+u.Calls, sum.Tokens+u.Tokens, sum.USD+u.USD
	}
	return sums, err
}

// Spent adds up the model calls of a thread.
func Spent(from store.Reader, thread string) (Cost, error) {
	sums, err := store.All(from, func(c *Cost) []any { return []any{&c.Tokens, &c.USD} },
		`SELECT CAST(COALESCE(SUM(tokens), 0) AS BIGINT), COALESCE(SUM(usd), 0) FROM spend WHERE thread = $1`, thread)
	if err != nil {
		return Cost{}, err
	}
	sums[0].Priced = sums[0].USD > 0
	return sums[0], nil
}

// UsualCalls is how many model calls an agent type's conversations have needed today, on average; 0 if it has had none.
func UsualCalls(from store.Reader, agentType, model string) (int64, error) {
	return store.Scalar[int64](from, `SELECT (COUNT(*) + COUNT(DISTINCT thread) / 2) / COUNT(DISTINCT thread) FROM spend
		WHERE day = $1 AND agent_type = $2 AND model = $3 GROUP BY day`, day(time.Now()), agentType, model)
}

// SpentByModel adds up the model calls of one run.
func SpentByModel(from store.Reader, runID string) (map[string]Cost, error) {
	type sum struct {
		model string
		Cost
	}
	sums, err := store.All(from, func(s *sum) []any { return []any{&s.model, &s.Tokens, &s.USD} },
		`SELECT model, CAST(SUM(tokens) AS BIGINT), SUM(usd) FROM spend WHERE run = $1 GROUP BY model`, runID)
	spent := map[string]Cost{}
	for _, s := range sums {
		spent[s.model] = s.Cost
	}
	return spent, err
}
