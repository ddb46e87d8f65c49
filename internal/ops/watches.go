package ops

import (
	"context"
	"strings"

	"tandem/internal/access"
	"tandem/internal/watch"
)

// ListWatches lists them all.
var ListWatches = define(Info{At: "GET /api/v1/watches", ID: "list-watches", Role: access.Viewer, Tag: "watches", Says: "List the watches"},
	func(ctx context.Context, s Session, _ Nothing) ([]watch.View, error) {
		return s.Watches.List(s.Read(ctx))
	})

// GetWatch gives one by its name.
var GetWatch = define(Info{At: "GET /api/v1/watches/{id}", ID: "get-watch", Role: access.Viewer, Tag: "watches", Says: "See a watch, with its firings"},
	func(ctx context.Context, s Session, in ByID) (watch.View, error) {
		return s.Watches.Show(s.Read(ctx), in.ID)
	})

// NewWatch is the input of AddWatch.
type NewWatch struct {
	Approve bool   `query:"approve" doc:"I approve its diagnoses. It needs the operator role, and second_person disables it."`
	Project string `query:"project" maxLength:"100" doc:"The project that its diagnoses count against."`
	Body    watch.Request
}

// AddWatch adds one.
var AddWatch = define(Info{At: "POST /api/v1/watches", ID: "add-watch", Role: access.Agent, Tag: "watches", Says: "Add a watch",
	More: "It answers once the watch is being watched, or with a `warning` if it is not. With `ask`, `pending_approval` waits for a person; " +
		"until they approve, the watch fires without a diagnosis. Each firing is a `watch.fired` event, and the end of its diagnosis a `watch.diagnosed`.",
	Examples: []string{"A condition", `{"name": "low-beam", "channel": "SR-DI-DCCT-01:SIGNAL", "below": 250}`,
		"A schedule", `{"name": "rounds", "every": "1h", "ask": "Is any vacuum gauge rising?", "firings": 8}`}},
	func(ctx context.Context, s Session, in NewWatch) (watch.View, error) {
		approvedBy, err := s.approver(Approving{Approve: in.Approve})
		if err != nil {
			return watch.View{}, err
		}
		return s.Watches.Add(ctx, in.Body, s.By, in.Project, approvedBy)
	})

// RemoveWatch removes one. An agent can remove only its own.
var RemoveWatch = define(Info{At: "DELETE /api/v1/watches/{id}", ID: "remove-watch", Role: access.Agent, Tag: "watches",
	Says: "Remove a watch, with its firings", More: "Someone else's needs the operator role."},
	func(ctx context.Context, s Session, in ByID) (watch.Watch, error) {
		return s.Watches.Remove(ctx, in.ID, s.By, func(w watch.Watch) error {
			if strings.EqualFold(w.Operator, s.By.Name) {
				return nil
			}
			return s.Need(access.Operator, "remove a watch of "+w.Operator)
		})
	})

// ListFirings lists those of all watches.
var ListFirings = define(Info{At: "GET /api/v1/firings", ID: "list-firings", Role: access.Viewer, Tag: "watches",
	Says: "List the firings of watches, newest first", Paged: true},
	func(ctx context.Context, s Session, filter watch.Filter) ([]watch.Firing, error) {
		return watch.Firings(s.DB.Read(ctx), filter)
	})

// GetFiring gives one, whole.
var GetFiring = define(Info{At: "GET /api/v1/firings/{id}", ID: "get-firing", Role: access.Viewer, Tag: "watches",
	Says: "See a firing, with the minute before it and its diagnosis"},
	func(ctx context.Context, s Session, in ByID) (watch.Firing, error) {
		return watch.GetFiring(s.Read(ctx), in.ID)
	})

// A FindingsReview is a person's verdict on a diagnosis.
type FindingsReview struct {
	Accept  bool   `json:"accept" doc:"False dismisses the findings."`
	Comment string `json:"comment,omitempty" maxLength:"20000"`
}

// ReviewOf is the input of ReviewFindings.
type ReviewOf struct {
	ID   string `path:"id" maxLength:"100"`
	Body FindingsReview
}

// ReviewFindings accepts or dismisses them.
var ReviewFindings = define(Info{At: "POST /api/v1/firings/{id}/review", ID: "review-findings", Role: access.Operator, Tag: "watches",
	Says: "Accept or dismiss the findings of a diagnosis", More: "It approves no plan that the diagnosis has proposed. 409 unless the findings are unreviewed.",
	Examples: []string{"Accepted", `{"accept": true, "comment": "The cavity had tripped."}`}},
	func(ctx context.Context, s Session, in ReviewOf) (watch.Firing, error) {
		return s.Watches.Review(ctx, in.ID, s.By, in.Body.Accept, in.Body.Comment)
	})
