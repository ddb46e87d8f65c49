package app

import (
	"context"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/history"
)

// An archive holds the past of channels, which it knows by their names without a scheme.
type archive interface {
	ReadAll(ctx context.Context, span history.Span) ([]history.Series, error)
	At(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error)
}

// HasHistory reports whether History and Archived can answer: from an archiver, or from the simulator of a scenario.
func (a *App) HasHistory() bool { return a.Config.Archiver.URL != "" || a.hasStagedRing() }

func (a *App) hasStagedRing() bool {
	return a.Config.Control.System == "sim" && sim.IsStaged(a.Runs.State)
}
