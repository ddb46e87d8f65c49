package app

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tandem/internal/gate"
	"tandem/internal/incident"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/handover"
	"tandem/internal/run"
	"tandem/internal/system"
	"tandem/internal/tools"
)

// System reports on this host, and on Tandem itself.
func (a *App) System(ctx context.Context, topics []string) (system.Report, error) {
	return system.Read(ctx, a.Config.Dir, topics, a.health)
}

func (a *App) health(ctx context.Context, h *system.Health) error {
	if h.Store = "SQLite"; a.DB.Postgres {
		h.Store = "PostgreSQL"
	}
	from, began := a.Read(ctx), time.Now()
	open, err := run.CountOpen(from)
	if h.StoreSeconds = time.Since(began).Seconds(); err != nil {
		return err
	}
	for _, count := range open {
		h.OpenRuns += count
	}
	stops, listed := a.Gate.Stops(from)
	report, gathered := incident.Gather(from, began.Add(-time.Hour), began)
	h.Stopped, h.Errors = slices.ContainsFunc(stops, gate.Stop.Emergency), report.Count
	h.PendingApprovals, err = gate.CountPending(from)
	return cmp.Or(listed, gathered, err)
}

func (a *App) records() tools.Records {
	return tools.Records{DB: a.DB, Gate: a.Gate, Memory: a.Memory,
		Changes:   a.Report,
		AllLimits: a.allLimits,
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

// Report says who has changed what since a time.
func (a *App) Report(ctx context.Context, since time.Time) (handover.Report, error) {
	return handover.Gather(a.Read(ctx), a.Gate, since, func(names []string) []channel.Reading { return a.Machine.Router.Read(ctx, names) })
}
