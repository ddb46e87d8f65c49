package server

import (
	"context"
	"time"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/incident"
	"tandem/internal/store"
)

// NotSent is the fault of a report that its webhook did not take.
var NotSent = fault.Define("errors.not_sent", fault.Failed, "Check the [errors.webhook] table of tandem.toml, and that its server is up.")

// SendReport posts a report of errors to a webhook.
func SendReport(ctx context.Context, to config.Webhook, report incident.Report) error {
	w, err := newWebhook("errors.webhook", to)
	if err == nil && w == nil {
		return fault.Usage.New("there is no webhook to send it to").WithHint("Set errors.webhook.url or url_env in tandem.toml.")
	} else if err == nil {
		err = w.post(ctx, report)
	}
	if err != nil {
		return NotSent.New("the report was not sent: %w", err)
	}
	return nil
}

// reportErrors posts, when one is due, a report of all since the last that was taken. A period without errors gets none.
func (s *Server) reportErrors(ctx context.Context) error {
	from, now, every := s.app.DB.Read(ctx), time.Now(), s.app.Config.Errors.ReportEvery.Duration
	since, err := incident.LastReport(from)
	if err != nil || now.Sub(since) < every {
		return err
	}
	if since.IsZero() {
		since = now.Add(-max(every, 24*time.Hour))
	}
	report, err := incident.Gather(from, since, now)
	if err == nil && report.Count > 0 {
		err = s.reports.post(ctx, report)
	}
	if err != nil {
		return err
	}
	return s.app.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return incident.Reported(tx, now) })
}
