package ops

import (
	"cmp"
	"context"
	"slices"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/gate"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/watch"
)

// statusLists bounds the lists in a Status.
const statusLists = 100

// Status is what a shift needs to know at a glance.
type Status struct {
	Operator     string            `json:"operator"`
	System       string            `json:"system"`
	ReadOnly     bool              `json:"read_only"`
	SecondPerson bool              `json:"second_person"`
	Model        string            `json:"model" doc:"The default one."`
	Models       []app.ModelInfo   `json:"models"`
	Stopped      bool              `json:"stopped" doc:"The emergency stop is on."`
	Stops        []gate.Stop       `json:"stops"`
	Budgets      []gate.Meter      `json:"budgets"`
	Locks        []writer.Lock     `json:"locks"`
	Approvals    []gate.Approval   `json:"approvals" doc:"The newest pending ones."`
	Runs         []run.Run         `json:"runs" doc:"The newest open ones."`
	WhyQueued    map[string]string `json:"why_queued,omitempty" doc:"By id, what each of those that are queued is waiting for."`
	Watches      watch.Summary     `json:"watches"`
}

var getStatus = define(Info{At: "GET /api/v1/status", ID: "get-status", Role: access.Viewer, Tag: "safety",
	Says: "See stops, budgets, locks and open work"},
	func(ctx context.Context, s Session, _ Nothing) (Status, error) {
		from, c := s.Read(ctx), s.Config
		status := Status{Operator: s.By.Name, System: c.Control.System, ReadOnly: c.Control.ReadOnly, SecondPerson: c.Approval.SecondPerson,
			Model: s.DefaultModel(), Models: s.Models()}
		var failed [7]error
		status.Stops, failed[0] = s.Gate.Stops(from)
		status.Budgets, failed[1] = s.Gate.Today(from)
		status.Locks, failed[2] = writer.Locks(from)
		status.Approvals, failed[3] = gate.Approvals(from, gate.ApprovalFilter{Limit: statusLists})
		status.Runs, failed[4] = run.List(from, run.Filter{Open: true, Limit: statusLists})
		status.WhyQueued, failed[5] = run.WhyQueued(from, status.Runs)
		status.Watches, failed[6] = s.Watches.Summarise(from)
		status.Stopped = slices.ContainsFunc(status.Stops, gate.Stop.Emergency)
		return status, cmp.Or(failed[:]...)
	})

// Status says how things stand.
func (s Service) Status(ctx context.Context) (Status, error) {
	return getStatus.Call(ctx, s, Nothing{})
}
