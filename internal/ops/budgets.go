package ops

import (
	"context"
	"slices"
	"time"

	"tandem/internal/access"
	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/run"
)

// A Budget is a project's limits, and what has been spent against them.
type Budget struct {
	Project string `json:"project"`
	config.Allowance
	Version string       `json:"version" doc:"Changes with the limits. Send it back with new ones."`
	Usage   []gate.Meter `json:"usage" doc:"The project's own meters and the overall ones. A conversation's appear if thread_id is given."`
}

// An Allowance is a project's new limits. It takes a Budget as it was read.
type Allowance struct {
	config.Allowance
	Version string       `json:"version,omitempty" doc:"As it was read. If the limits have changed since, the answer is 409 and nothing is saved."`
	Project string       `json:"project,omitempty" readOnly:"true" doc:"Ignored: the path names the project."`
	Usage   []gate.Meter `json:"usage,omitempty" readOnly:"true" doc:"Ignored."`
}

func (s Session) budget(ctx context.Context, project, thread string) (b Budget, err error) {
	from := s.DB.Read(ctx)
	b.Project = project
	if b.Allowance, err = s.Gate.Allowance(from, project); err != nil {
		return b, err
	}
	b.Version = gate.Version(b.Allowance)
	b.Usage, err = s.Gate.Meters(from, time.Now(), run.Run{Project: project, Thread: thread})
	b.Usage = slices.DeleteFunc(b.Usage, func(m gate.Meter) bool { return thread == "" && !m.Daily() })
	return b, err
}

var _ = define(Info{At: "GET /api/v1/budgets/{project}", ID: "get-budget", Role: access.Viewer, Tag: "safety", Says: "See a project's budget and its use"},
	func(ctx context.Context, s Session, in struct {
		Project string `path:"project" maxLength:"100" example:"default"`
		Thread  string `query:"thread_id"`
	}) (Budget, error) {
		return s.budget(ctx, in.Project, in.Thread)
	})

var _ = define(Info{At: "PUT /api/v1/budgets/{project}", ID: "set-budget", Role: access.Admin, Tag: "safety", Says: "Set a project's budget",
	More:     "It replaces all of the project's limits, those in tandem.toml too. A missing key is no limit, and 0 allows nothing. The overall limits still hold.",
	Examples: []string{"Tokens", `{"daily_tokens": 200000, "thread_tokens": 50000}`, "Money", `{"daily_usd": 25, "thread_usd": 2}`}},
	func(ctx context.Context, s Session, in struct {
		Project string `path:"project" maxLength:"100" example:"optics"`
		Body    Allowance
	}) (Budget, error) {
		if err := s.Gate.SetAllowance(ctx, s.By, in.Project, in.Body.Version, in.Body.Allowance); err != nil {
			return Budget{}, err
		}
		return s.budget(ctx, in.Project, "")
	})

var _ = define(Info{At: "GET /api/v1/usage", ID: "get-usage", Role: access.Viewer, Tag: "safety",
	Says: "See what model calls have cost, by day, project and model"},
	func(ctx context.Context, s Session, in struct {
		Days int `query:"days" default:"30" minimum:"1" maximum:"366" doc:"Counting today. A day ends at midnight UTC."`
	}) ([]gate.Usage, error) {
		return gate.UsageSince(s.DB.Read(ctx), time.Now().UTC().AddDate(0, 0, 1-in.Days))
	})
