package incident

import (
	"cmp"
	"fmt"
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

// An Explanation says what an error means, and what to do about it.
type Explanation struct {
	Code       string     `json:"code"`
	Kind       fault.Kind `json:"kind"`
	Severity   string     `json:"severity"`
	Exit       int        `json:"exit_status"`
	Resolution string     `json:"resolution"`
	Recovery   string     `json:"recovery,omitempty"` // what Tandem does by itself
}

// Explain looks a code up, in any letter case.
func Explain(code string) (Explanation, error) {
	var names []string
	for _, c := range fault.Codes() {
		if names = append(names, c.Name); strings.EqualFold(c.Name, strings.TrimSpace(code)) {
			return Explanation{c.Name, c.Kind, c.Kind.Severity(), c.Kind.ExitStatus(), c.Hint, recoveryOf(c.Name)}, nil
		}
	}
	return Explanation{}, Unknown.New("there is no error code %.100q%s", code, fault.DidYouMean(code, names))
}

// Explain fits the explanation to the pattern's latest incident, whose code a later release may have dropped.
func (p Pattern) Explain() Explanation {
	return Explanation{p.Code, p.Latest.Kind, p.Severity, p.Latest.Kind.ExitStatus(), p.Latest.Hint, recoveryOf(p.Code)}
}

func recoveryOf(code string) string {
	switch code {
	case "model.busy", "model.unreachable", "model.cut_off":
		return "It backs off and asks again, up to agent.retries times, and then asks the model's fallback, if it has one."
	case "model.denied", "model.no_credit":
		return "It asks the model's fallback, if it has one."
	case "model.context_full":
		return "It compacts the conversation, and asks again."
	case "channel.unreachable":
		return "It connects again at the next use, and a watch by itself. A write is never repeated."
	case "env.missing_package":
		return "It proposes the install, and runs the code again once that is approved."
	}
	return ""
}

// A Remedy is the backlog's task for a pattern, and what came of it.
type Remedy struct {
	Pattern string    `json:"pattern"`
	Task    string    `json:"task"`
	Run     string    `json:"run,omitempty"` // the improvement that made the fix
	Fixed   time.Time `json:"fixed,omitzero"`
	Before  int       `json:"before"`
	After   int       `json:"after"`
	Verdict string    `json:"verdict"`

	first, last time.Time
}

// The verdicts on a remedy.
const (
	Open     = "not fixed yet"
	TooEarly = "too early to tell"
	Persists = "still occurs"
	Stopped  = "stopped"
)

// Save stores the remedy, in place of any other for its pattern.
func (r Remedy) Save(tx *store.Tx) error {
	return tx.Exec(`INSERT INTO remedies (pattern, task, run, fixed_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (pattern) DO UPDATE SET task = $2, run = $3, fixed_at = $4`, r.Pattern, r.Task, r.Run, r.Fixed)
}

// Remedies judges each one. A pattern has stopped once it has been silent, since its fix, for three of its usual gaps.
func Remedies(from store.Reader, now time.Time) ([]Remedy, error) {
	all, err := store.All(from, func(r *Remedy) []any {
		return []any{&r.Pattern, &r.Task, &r.Run, store.Time(&r.Fixed), &r.Before, &r.After, store.Time(&r.first), store.Time(&r.last)}
	}, `SELECT r.pattern, r.task, r.run, r.fixed_at, COUNT(CASE WHEN r.fixed_at = 0 OR i.at <= r.fixed_at THEN i.seq END),
			COUNT(CASE WHEN r.fixed_at > 0 AND i.at > r.fixed_at THEN 1 END), MIN(i.at), MAX(i.at)
		FROM remedies r LEFT JOIN incidents i ON i.pattern = r.pattern GROUP BY r.pattern, r.task, r.run, r.fixed_at ORDER BY r.task`)
	for i := range all {
		r := &all[i]
		gap := r.last.Sub(r.first) / time.Duration(max(1, r.Before+r.After-1))
		switch {
		case r.Fixed.IsZero():
			r.Verdict = Open
		case r.After > 0 && now.Sub(r.last) < max(3*gap, leastSilence):
			r.Verdict = Persists
		case now.Sub(r.Fixed) < max(3*gap, leastSilence):
			r.Verdict = TooEarly
		default:
			r.Verdict = Stopped
		}
	}
	return all, err
}

// leastSilence keeps a burst of errors from looking cured a minute later.
const leastSilence = 24 * time.Hour

// Mendable reports whether a change of code could be the answer. A refusal never is: the limit that refused is doing its job.
func (p Pattern) Mendable() bool { return p.Latest.Kind == fault.Failed }

// Evidence sets out a pattern and its latest incidents for whoever is to fix it.
func Evidence(from store.Reader, p Pattern) (string, error) {
	latest, err := Latest(from, p.ID, 5)
	text := fmt.Sprintf("The error %s was met %d times, first on %s. Its hint: %s\nThe latest:", p.Code, p.Count, p.First.Format(time.DateOnly), p.Latest.Hint)
	for _, i := range latest {
		text += "\n- " + strings.Join(strings.Fields(i.String()), " ")
	}
	return text, err
}
