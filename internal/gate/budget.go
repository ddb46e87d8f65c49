package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
)

// EventBudgetWarning is sent when the next model call may take spending past 80% of a limit. The data is the Meter.
const EventBudgetWarning = "budget.warning"

// Faults about budgets.
var (
	OverBudget    = fault.Define("budget.exhausted", fault.Refused, "Raise the limit, or wait for the next day and run `tandem release`.")
	BudgetChanged = fault.Define("budget.changed", fault.Conflict, "Look at the limits as they are now, and save your change again.")
	NoPrice       = fault.Define("budget.no_price", fault.Refused, "Give the model input_usd and output_usd in tandem.toml; 0 is a price too.")
)

// A Cost is an amount of model use.
type Cost struct {
	Tokens int64   `json:"tokens"`
	USD    float64 `json:"usd"`
	Priced bool    `json:"priced" doc:"Whether the model's price is known."`
}

func (c Cost) String() string {
	if c.Priced {
		return fmt.Sprintf("%d tokens ($%.4f)", c.Tokens, c.USD)
	}
	return fmt.Sprintf("%d tokens", c.Tokens)
}

// A Meter is one limit and what counts against it.
type Meter struct {
	Scope    string   `json:"scope" enum:"overall,project,agent"`
	Name     string   `json:"name,omitempty" doc:"The project or agent type."`
	Key      string   `json:"key" enum:"daily_tokens,daily_usd,thread_tokens,thread_usd"`
	Limit    *float64 `json:"limit,omitempty"`
	Used     float64  `json:"used"`
	Reserved float64  `json:"reserved" doc:"For calls under way."`
	Next     float64  `json:"next,omitempty" doc:"Only in a warning: what the next model call may take."`
}

func (m Meter) money() bool { return m.Key == "daily_usd" || m.Key == "thread_usd" }

// Daily tells a day's limit from a conversation's.
func (m Meter) Daily() bool { return m.Key == "daily_usd" || m.Key == "daily_tokens" }

func (m Meter) share(c Cost) float64 {
	if m.money() {
		return c.USD
	}
	return float64(c.Tokens)
}

// Amount writes a quantity in the meter's unit.
func (m Meter) Amount(x float64) string {
	if m.money() {
		return fmt.Sprintf("$%.4f", x)
	}
	return fmt.Sprintf("%.0f tokens", x)
}

// Label names the limit.
func (m Meter) Label() string {
	if m.Name == "" {
		return m.Key
	}
	return fmt.Sprintf("%s of %s %s", m.Key, m.Scope, m.Name)
}

// Warning says why the meter of an EventBudgetWarning is a worry.
func (m Meter) Warning() string {
	left := fmt.Sprintf("%s has %s left of %s", m.Label(), m.Amount(max(0, *m.Limit-m.Used)), m.Amount(*m.Limit))
	if m.Next == 0 {
		return left
	}
	return left + ", and the next model call may take up to " + m.Amount(m.Next)
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// A spent is a reservation, or a total of settled spend.
type spent struct {
	project                 string
	agentTypes              string // a line for each
	today, thread, reserved bool
	cost                    Cost
}

func spending(from store.Reader, now time.Time, thread string) ([]spent, error) {
	return store.All(from, func(s *spent) []any {
		return []any{&s.project, &s.agentTypes, &s.today, &s.thread, &s.reserved, &s.cost.Tokens, &s.cost.USD}
	}, `SELECT project, agent_type, period = $1, period = $3, FALSE, tokens, usd FROM spend_totals WHERE period IN ($1, $3)
		UNION ALL SELECT project, agent_type, day = $1, thread = $2, TRUE, tokens, usd FROM spend WHERE reserved`, day(now), cmp.Or(thread, "-"), "thread "+cmp.Or(thread, "-"))
}

// meter holds one allowance against the spending that counts for it.
func meter(scope, name string, a config.Allowance, all []spent) []Meter {
	tokens := func(n *int64) *float64 {
		if n == nil {
			return nil
		}
		return new(float64(*n))
	}
	meters := []Meter{{Key: "daily_tokens", Limit: tokens(a.DailyTokens)}, {Key: "daily_usd", Limit: a.DailyUSD},
		{Key: "thread_tokens", Limit: tokens(a.ThreadTokens)}, {Key: "thread_usd", Limit: a.ThreadUSD}}
	for i := range meters {
		m := &meters[i]
		m.Scope, m.Name = scope, name
		for _, s := range all {
			switch {
			case m.Daily() && !s.today, !m.Daily() && !s.thread:
			case m.Daily() && scope == "project" && store.Fold(s.project) != store.Fold(name):
			case scope == "agent" && !slices.Contains(strings.Split(s.agentTypes, "\n"), name):
			case s.reserved:
				m.Reserved += m.share(s.cost)
			default:
				m.Used += m.share(s.cost)
			}
		}
	}
	return meters
}

// Allowance returns a project's limits: those set while running, else those of the config.
// Every spelling of a project has the same, so that none escapes its budget.
func (g *Gate) Allowance(from store.Reader, project string) (config.Allowance, error) {
	set, err := budgetsOf(from, project)
	if len(set) > 0 {
		return set[0].allowance, err
	}
	for name, allowance := range g.config.Budget.Projects {
		if store.Fold(name) == store.Fold(project) {
			return allowance, err
		}
	}
	return config.Allowance{}, err
}

type storedBudget struct {
	project   string
	allowance config.Allowance
}

// budgetsOf returns what is stored under any spelling of a project.
func budgetsOf(from store.Reader, project string) ([]storedBudget, error) {
	all, err := store.All(from, func(b *storedBudget) []any { return []any{&b.project, store.JSON(&b.allowance)} }, `SELECT project, allowance FROM budgets ORDER BY project`)
	return slices.DeleteFunc(all, func(b storedBudget) bool { return store.Fold(b.project) != store.Fold(project) }), err
}

// projectNames shows every spelling of a project as the first that it was given, in lower case.
type projectNames map[string]string

func (names projectNames) of(project string) string {
	key := store.Fold(project)
	names[key] = cmp.Or(names[key], strings.ToLower(project))
	return names[key]
}

// Version differs for any two allowances that differ.
func Version(a config.Allowance) string {
	text, _ := json.Marshal(a) // it holds only numbers that were checked
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// SetAllowance replaces a project's limits, and lifts the stops of those that it raises.
// Given the Version that its caller has seen, it refuses if someone else has changed them since.
func (g *Gate) SetAllowance(ctx context.Context, by run.Person, project, seen string, a config.Allowance) error {
	if err := cmp.Or(run.CheckProject(project), a.Validate(project)); err != nil {
		return fault.Usage.New("%w", err)
	}
	err := g.db.Write(ctx, func(tx *store.Tx) error {
		now, err := g.Allowance(tx, project)
		if err != nil {
			return err
		}
		if seen != "" && seen != Version(now) && Version(a) != Version(now) {
			return BudgetChanged.New("someone else has changed the budget of project %s since you read it, so nothing was saved", project)
		}
		earlier, err := budgetsOf(tx, project)
		for i := 0; i < len(earlier) && err == nil; i++ {
			err = tx.Exec(`DELETE FROM budgets WHERE project = $1`, earlier[i].project)
		}
		if err != nil {
			return err
		}
		return cmp.Or(tx.Exec(`INSERT INTO budgets (project, allowance) VALUES ($1, $2)`, strings.ToLower(project), store.JSON(a)),
			Audit(tx, by, "budget.set", "", "set the budget of project "+project, a))
	})
	if err == nil {
		_ = g.reviewHolds(ctx, by) // the budget stands, and every sweep tries this again
	}
	return err
}

// Meters returns every meter that a model call of r counts against, with or without a limit.
func (g *Gate) Meters(from store.Reader, now time.Time, r run.Run) ([]Meter, error) {
	all, err := spending(from, now, threadOf(r))
	if err != nil {
		return nil, err
	}
	project, err := g.Allowance(from, r.Project)
	meters := append(meter("overall", "", g.config.Budget.Allowance, all), meter("project", r.Project, project, all)...)
	types, failed := agentTypes(from, r)
	for _, name := range types {
		meters = append(meters, meter("agent", name, g.config.Budget.Agents[name], all)...)
	}
	return meters, cmp.Or(err, failed)
}

// agentTypes lists a run's type and those of the runs above it: a subagent spends from the budget of each.
func agentTypes(from store.Reader, r run.Run) (types []string, err error) {
	for err == nil {
		if r.AgentType != "" && !slices.Contains(types, r.AgentType) {
			types = append(types, r.AgentType)
		}
		if r.Parent == "" {
			break
		}
		r, err = run.Brief(from, r.Parent)
	}
	return types, err
}

// Today returns the daily meters that have a limit or have counted something.
func (g *Gate) Today(from store.Reader) ([]Meter, error) {
	all, err := spending(from, time.Now(), "")
	if err != nil {
		return nil, err
	}
	projects, err := store.Column[string](from, `SELECT project FROM budgets`)
	projects = slices.AppendSeq(projects, maps.Keys(g.config.Budget.Projects))
	agents := slices.Collect(maps.Keys(g.config.Budget.Agents))
	for _, s := range all {
		projects, agents = append(projects, s.project), append(agents, strings.Split(s.agentTypes, "\n")...)
	}
	distinct := func(names []string) []string {
		slices.Sort(names)
		return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	}
	meters := meter("overall", "", g.config.Budget.Allowance, all)
	shown := projectNames{}
	for i := range projects {
		projects[i] = shown.of(projects[i])
	}
	for _, name := range distinct(projects) {
		allowance, failed := g.Allowance(from, name)
		meters, err = append(meters, meter("project", name, allowance, all)...), cmp.Or(err, failed)
	}
	for _, name := range distinct(agents) {
		meters = append(meters, meter("agent", name, g.config.Budget.Agents[name], all)...)
	}
	return slices.DeleteFunc(meters, func(m Meter) bool { return !m.Daily() || m.Limit == nil && m.Used+m.Reserved == 0 }), err
}
