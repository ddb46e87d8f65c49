package incident

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/store"
)

// Unknown is the fault of a name that is neither a remembered pattern nor an error's code.
var Unknown = fault.Define("errors.unknown", fault.NotFound, "`tandem errors list` shows the patterns, and docs/reference/errors.md the codes.")

// A Pattern is the incidents that share a signature.
type Pattern struct {
	ID        string    `json:"id"`
	Code      string    `json:"code"`
	Severity  string    `json:"severity"`
	Count     int       `json:"count"`     // within the period
	Before    int       `json:"before"`    // within as long a period before it
	Recovered int       `json:"recovered"` // of Count, those that Tandem answered with a recovery
	Trend     string    `json:"trend"`
	First     time.Time `json:"first"` // of all that are remembered
	Latest    Incident  `json:"latest"`

	last int64
}

// Patterns groups the incidents from since to now, the most frequent first.
func Patterns(from store.Reader, since, now time.Time) ([]Pattern, error) {
	const grouped = ` FROM incidents GROUP BY pattern HAVING MAX(at) >= $1`
	earlier := since.Add(-min(now.Sub(since), Kept))
	all, err := store.All(from, func(p *Pattern) []any {
		return []any{&p.ID, &p.Count, &p.Before, &p.Recovered, store.Time(&p.First), &p.last}
	}, `SELECT pattern, COUNT(CASE WHEN at >= $1 THEN 1 END), COUNT(CASE WHEN at < $1 AND at >= $2 THEN 1 END),
		COUNT(CASE WHEN at >= $1 AND recovery <> '' THEN 1 END), MIN(at), MAX(seq)`+grouped, since, earlier)
	if err != nil {
		return nil, err
	}
	newest, err := selectIncidents(from, `WHERE seq IN (SELECT MAX(seq)`+grouped+`)`, since)
	latest := map[string]Incident{}
	for _, i := range newest {
		latest[i.Pattern] = i
	}
	for i := range all {
		p := &all[i]
		p.Latest = latest[p.ID]
		p.Code, p.Severity, p.Trend = p.Latest.Code, p.Latest.Kind.Severity(), trend(p.Count, p.Before, !p.First.Before(since.Truncate(time.Millisecond)))
	}
	slices.SortFunc(all, func(a, b Pattern) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(b.last, a.last)) })
	return all, err
}

// trend calls a change one only if it is more than twice what chance would give for such counts.
func trend(count, before int, isNew bool) string {
	switch change := count - before; {
	case isNew:
		return "new"
	case change*change <= 4*(count+before):
		return "steady"
	case change > 0:
		return "rising"
	}
	return "falling"
}

// Find returns a pattern, with the counts of all that is remembered.
func Find(from store.Reader, id string) (Pattern, error) {
	now := time.Now()
	all, err := Patterns(from, now.Add(-Kept), now)
	var ids []string
	for _, p := range all {
		if ids = append(ids, p.ID); strings.EqualFold(p.ID, strings.TrimSpace(id)) {
			return p, err
		}
	}
	return Pattern{}, cmp.Or[error](err, Unknown.New("there is no pattern %.100q%s", id, fault.DidYouMean(id, ids)))
}
