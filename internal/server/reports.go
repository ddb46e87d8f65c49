package server

import (
	"context"
	"time"

	"tandem/internal/incident"
	"tandem/internal/store"
)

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
		err = s.reports.Post(ctx, report)
	}
	if err != nil {
		return err
	}
	return s.app.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return incident.Reported(tx, now) })
}
