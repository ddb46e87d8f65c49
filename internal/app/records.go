package app

import (
	"cmp"
	"context"
	"time"

	"tandem/internal/agent"
	"tandem/internal/incident"
	"tandem/internal/machine/handover"
	"tandem/internal/run"
	"tandem/internal/system"
	"tandem/internal/tools"
)

// System reports on this host, and on Tandem itself.
func (a *App) System(ctx context.Context, topics []string) (system.Report, error) {
	return system.Read(ctx, a.Config.Dir, topics, func(ctx context.Context, h *system.Health) error {
		status, err := a.Console().Status(ctx)
		if err != nil {
			return err
		}
		h.Store, h.Stopped, h.PendingApprovals = "SQLite", status.Stopped, len(status.Approvals)
		if a.DB.Postgres {
			h.Store = "PostgreSQL"
		}
		began := time.Now()
		open, err := run.CountOpen(a.DB.Read(ctx))
		h.StoreSeconds = time.Since(began).Seconds()
		for _, count := range open {
			h.OpenRuns += count
		}
		report, gathered := incident.Gather(a.DB.Read(ctx), began.Add(-time.Hour), began)
		h.Errors = report.Count
		return cmp.Or(err, gathered)
	})
}

func (a *App) records() tools.Records {
	return tools.Records{DB: a.DB, Gate: a.Gate,
		Changes: func(ctx context.Context, since time.Time) (handover.Report, error) {
			return a.Console().Report(ctx, since)
		},
		Limits: func(ctx context.Context, name string) (string, any, error) {
			view, err := a.Limits(ctx, name)
			return view.Summary(), view, err
		}}
}

// ScriptNames lists the workspace's scripts by their paths in scripts/.
func (a *App) ScriptNames() (names []string) {
	for _, script := range a.Python.Scripts("") {
		names = append(names, script.Name)
	}
	return names
}

// Aside puts one question to a model, within the budgets, and waits for the answer. The end of ctx cancels it.
func (s Session) Aside(ctx context.Context, question agent.Aside, how Start) (string, error) {
	r, err := s.App.Runs.Submit(ctx, s.Spec(question.Spec(), how))
	if err == nil {
		id, lasting := r.ID, context.WithoutCancel(ctx)
		defer context.AfterFunc(ctx, func() { _, _ = s.Control(lasting, id, run.Cancel) })() // it may have just ended
		r, err = s.Follow(lasting, id, func(run.Event) error { return nil })
	}
	if err == nil && r.Error != nil {
		return "", r.Error
	}
	return r.Reply, err
}
