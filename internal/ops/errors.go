package ops

import (
	"cmp"
	"context"
	"time"

	"tandem/internal/access"
	"tandem/internal/fault"
	"tandem/internal/incident"
	"tandem/internal/webhook"
)

// NotSent is the fault of a report that its webhook did not take.
var NotSent = fault.Define("errors.not_sent", fault.Failed, "Check the [errors.webhook] table of tandem.toml, and that its server is up.")

// ListErrors gives the patterns of errors.
var ListErrors = define(Info{At: "GET /api/v1/errors", ID: "list-errors", Role: access.Viewer, Tag: "health",
	Says: "List the patterns of errors, with their counts and trends"},
	func(ctx context.Context, s Session, in Period) ([]incident.Pattern, error) {
		swept := s.Runs.Sweep(ctx) // so that a crash is among them
		patterns, err := incident.Patterns(s.DB.Read(ctx), in.Since, time.Now())
		return patterns, cmp.Or(err, swept)
	})

// An ErrorHistory is a pattern of errors, what to do about it, and its latest incidents.
type ErrorHistory struct {
	Pattern     incident.Pattern     `json:"pattern"`
	Explanation incident.Explanation `json:"explanation"`
	Incidents   []incident.Incident  `json:"incidents"`
}

// GetError gives one pattern.
var GetError = define(Info{At: "GET /api/v1/errors/patterns/{id}", ID: "get-error", Role: access.Viewer, Tag: "health",
	Says: "See a pattern's latest incidents, and what to do"},
	func(ctx context.Context, s Session, in ByID) (ErrorHistory, error) {
		from := s.DB.Read(ctx)
		pattern, err := incident.Find(from, in.ID)
		if err != nil {
			return ErrorHistory{}, err
		}
		latest, err := incident.Latest(from, pattern.ID, 20)
		return ErrorHistory{pattern, pattern.Explain(), latest}, err
	})

// ReportErrors sums up a period.
var ReportErrors = define(Info{At: "GET /api/v1/errors/report", ID: "report-errors", Role: access.Viewer, Tag: "health", Says: "Sum up the errors of a period"},
	func(ctx context.Context, s Session, in Period) (incident.Report, error) {
		return incident.Gather(s.DB.Read(ctx), in.Since, time.Now())
	})

// SendErrors posts such a report to errors.webhook.
var SendErrors = define(Info{At: "POST /api/v1/errors/report", ID: "send-errors", Role: access.Operator, Tag: "health",
	Says: "Post the errors of a period to errors.webhook"},
	func(ctx context.Context, s Session, in Period) (incident.Report, error) {
		report, err := ReportErrors.do(ctx, s, in)
		if err != nil {
			return report, err
		}
		to, err := webhook.New("errors.webhook", s.Config.Errors.Webhook)
		if err == nil && to == nil {
			return report, fault.Usage.New("there is no webhook to send it to").WithHint("Set errors.webhook.url or url_env in tandem.toml.")
		}
		if err == nil {
			err = to.Post(ctx, report)
		}
		if err != nil {
			return report, NotSent.New("the report was not sent: %w", err)
		}
		return report, nil
	})
