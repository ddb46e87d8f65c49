package ops

import (
	"context"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/coding"
	"tandem/internal/compute"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
)

// GetLayout says what the console's Machine page shows.
var GetLayout = define(reads("GET /api/v1/layout", "get-layout", "See the channels that matter, and those to plot along the machine"),
	func(ctx context.Context, s Session, _ Nothing) (app.Layout, error) { return s.Layout(ctx), nil })

// Uses says which parts of Tandem a workspace has set up, or has used.
type Uses struct {
	Machine bool `json:"machine"`
	Models  bool `json:"models"`
	Jobs    bool `json:"jobs"`
	Code    bool `json:"code"`
}

// GetUses lets a client offer only what the workspace uses.
var GetUses = define(Info{At: "GET /api/v1/uses", ID: "get-uses", Role: access.Viewer, Tag: "health", Says: "See which parts the workspace uses"},
	func(ctx context.Context, s Session, _ Nothing) (Uses, error) {
		ran := map[string]bool{}
		for _, kind := range []string{plan.Kind, compute.Kind, coding.Kind, coding.KindImprove} {
			runs, err := run.List(s.DB.Read(ctx), run.Filter{Kind: kind, Limit: 1})
			if err != nil {
				return Uses{}, err
			}
			ran[kind] = len(runs) > 0
		}
		c := s.Config
		return Uses{
			Machine: c.Control.System != "sim" || len(c.Control.Catalog) > 0 || c.Console.IsSet() || ran[plan.Kind],
			Models:  len(c.Models) > 0,
			Jobs:    ran[compute.Kind],
			Code:    c.Code.Repo != "" || c.Code.Test != "" || ran[coding.Kind] || ran[coding.KindImprove],
		}, nil
	})
