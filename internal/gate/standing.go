package gate

import (
	"encoding/json"
	"time"

	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// KindStanding is the kind of approval that lets several runs start later, with no person at hand. Its payload
// has its Terms under the key "terms". It covers model calls and nothing else: policy allows nothing to
// those runs, so whatever they propose waits for a person.
const KindStanding = "standing"

// NotStanding is the fault of work that a standing approval does not cover, or no longer does.
var NotStanding = fault.Define("approval.not_standing", fault.Refused, "Remove the watch and add it again, for a new approval.")

// Terms bound a standing approval. The budget is for all of its runs together.
type Terms struct {
	Uses    int       `json:"uses" doc:"How many runs it may start."`
	Tokens  int64     `json:"tokens"`
	USD     *float64  `json:"usd,omitempty"`
	Expires time.Time `json:"expires"`
}

// A Standing is a standing approval that has been given, and what has been used of it.
type Standing struct {
	ID         string `json:"-"` // that of the run that asked for it
	Approval   string `json:"approval"`
	ApprovedBy string `json:"approved_by"`
	Terms      Terms  `json:"terms"`
	Uses       int    `json:"uses"`
	Spent      Cost   `json:"spent"`
	Revoked    bool   `json:"revoked,omitempty"`
}

// GetStanding returns what a run has been given, or the zero Standing.
func GetStanding(from store.Reader, id string) (Standing, error) {
	found, err := store.All(from, func(s *Standing) []any {
		return []any{&s.ID, &s.Approval, &s.ApprovedBy, store.JSON(&s.Terms), &s.Uses, &s.Spent.Tokens, &s.Spent.USD, &s.Revoked}
	}, `SELECT id, approval, approved_by, terms, uses, tokens, usd, revoked FROM standings WHERE id = $1`, id)
	if len(found) == 0 {
		return Standing{}, err
	}
	found[0].Spent.Priced = found[0].Spent.USD > 0
	return found[0], err
}

// inForce refuses a standing approval that has been withdrawn or has expired.
func (s Standing) inForce(now time.Time) error {
	switch {
	case s.ID == "" || s.Revoked:
		return NotStanding.New("its standing approval has been withdrawn")
	case !now.Before(s.Terms.Expires):
		return NotStanding.New("standing approval %s expired at %s", s.Approval, s.Terms.Expires.Local().Format(time.DateTime))
	}
	return nil
}

// Open refuses a standing approval that can start no further run.
func (s Standing) Open(now time.Time) error {
	switch err := s.inForce(now); {
	case err != nil:
		return err
	case s.Uses >= s.Terms.Uses:
		return NotStanding.New("standing approval %s is used up: it has started %d of %d", s.Approval, s.Uses, s.Terms.Uses)
	case s.Spent.Tokens >= s.Terms.Tokens, s.Terms.USD != nil && s.Spent.USD >= *s.Terms.USD:
		return NotStanding.New("the budget of standing approval %s is spent", s.Approval)
	}
	return nil
}

// keepStanding puts a standing approval in force in the transaction that gives it, and takes it back if it is withdrawn.
func keepStanding(tx *store.Tx, ap Approval) error {
	if ap.Kind != KindStanding || ap.State == Pending {
		return nil
	}
	if ap.State != Approved {
		return Revoke(tx, ap.Run)
	}
	var payload struct{ Terms Terms }
	if err := json.Unmarshal(ap.Payload, &payload); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO standings (id, approval, approved_by, terms) VALUES ($1, $2, $3, $4)`,
		ap.Run, ap.ID, ap.DecidedBy, store.JSON(payload.Terms))
}

// Revoke ends a standing approval. Its runs that are under way are refused their next model call.
func Revoke(tx *store.Tx, id string) error {
	return tx.Exec(`UPDATE standings SET revoked = TRUE WHERE id = $1`, id)
}

// StartStanding uses a standing approval once, to start a run whose first model call will cost up to least.
// If it refuses, it has changed nothing, so the transaction can go on.
func (g *Gate) StartStanding(tx *store.Tx, id string, spec run.Spec, model string, least Cost) (run.Run, error) {
	s, err := GetStanding(tx, id)
	if err != nil {
		return run.Run{}, err
	}
	if err := s.Open(tx.Now); err != nil {
		return run.Run{}, err
	}
	if _, err := s.fit(Cost{}, model, least); err != nil {
		return run.Run{}, err
	}
	if err := g.Affords(tx, run.Run{Project: spec.Project, Thread: spec.Thread, AgentType: spec.AgentType}, model, least); err != nil {
		return run.Run{}, err
	}
	r, err := g.createUnder(tx, id, spec)
	if err != nil {
		return r, err
	}
	if err := tx.Exec(`UPDATE standings SET uses = uses + 1 WHERE id = $1`, id); err != nil {
		return r, err
	}
	detail := map[string]any{"approval": s.Approval, "approved_by": s.ApprovedBy, "use": s.Uses + 1, "of": s.Terms.Uses}
	return r, Audit(tx, run.Tandem, "standing.used", r.ID, r.Summary, detail)
}

// ProposeBeside starts a run for one that is under a standing approval. The new run is a tree of its own,
// so it can wait for its person after the other has ended. Policy allows nothing to it either.
func (g *Gate) ProposeBeside(a *run.Active, spec run.Spec) (r run.Run, err error) {
	spec.By, spec.Project, spec.Thread, spec.Detached = a.Requester(), a.Project, a.Thread, true
	err = a.Write(func(tx *store.Tx) error {
		if _, err := a.Proceed(tx); err != nil {
			return err
		}
		id, err := standingOver(tx, a.Root)
		if err == nil {
			r, err = g.createUnder(tx, id, spec)
		}
		return err
	})
	return r, err
}

func (g *Gate) createUnder(tx *store.Tx, id string, spec run.Spec) (run.Run, error) {
	r, created, err := g.runs.Create(tx, spec)
	if !created {
		return r, err
	}
	return r, tx.Exec(`INSERT INTO standing_runs (root, standing) VALUES ($1, $2)`, r.ID, id)
}

// standingOver is the standing approval under which a tree of runs was started, or "".
func standingOver(from store.Reader, root string) (string, error) {
	return store.Scalar[string](from, `SELECT standing FROM standing_runs WHERE root = $1`, root)
}

// fitStanding holds a model call against the standing approval that its run is under, if there is one.
// crowded is true if only the calls under way are in its way.
func fitStanding(from store.Reader, now time.Time, r run.Run, model string, cost Cost) (crowded bool, err error) {
	id, err := standingOver(from, r.Root)
	if id == "" {
		return false, err
	}
	s, err := GetStanding(from, id)
	if err != nil {
		return false, err
	}
	if err := s.inForce(now); err != nil {
		return false, err
	}
	reserved, err := store.All(from, func(c *Cost) []any { return []any{&c.Tokens, &c.USD} },
		`SELECT CAST(COALESCE(SUM(spend.tokens), 0) AS BIGINT), COALESCE(SUM(spend.usd), 0) FROM spend
		JOIN runs ON runs.id = spend.run JOIN standing_runs ON standing_runs.root = runs.root WHERE spend.reserved AND standing = $1`, id)
	if err != nil {
		return false, err
	}
	return s.fit(reserved[0], model, cost)
}

func (s Standing) fit(reserved Cost, model string, cost Cost) (crowded bool, err error) {
	for _, m := range []Meter{{Key: "thread_tokens", Limit: new(float64(s.Terms.Tokens))}, {Key: "thread_usd", Limit: s.Terms.USD}} {
		switch used := m.share(s.Spent); {
		case m.Limit == nil:
		case m.money() && !cost.Priced:
			return false, NoPrice.New("standing approval %s has a budget in dollars, but the price of model %q is not known", s.Approval, model)
		case used+m.share(cost) > *m.Limit:
			return false, OverBudget.New("the budget of standing approval %s is %s, of which %s are used, and the next model call may take up to %s",
				s.Approval, m.Amount(*m.Limit), m.Amount(used), m.Amount(m.share(cost))).WithHint("%s", NotStanding.Hint)
		case used+m.share(reserved)+m.share(cost) > *m.Limit:
			crowded = true
		}
	}
	return crowded, nil
}

// chargeStanding counts a settled call. The sum is kept with the approval, so that pruning its runs gives nothing back.
func chargeStanding(tx *store.Tx, r run.Run, cost Cost) error {
	return tx.Exec(`UPDATE standings SET tokens = tokens + $2, usd = usd + $3 WHERE id = (SELECT standing FROM standing_runs WHERE root = $1)`,
		r.Root, cost.Tokens, cost.USD)
}
