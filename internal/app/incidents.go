package app

import (
	"context"
	"errors"
	"time"

	"tandem/internal/fault"
	"tandem/internal/incident"
	"tandem/internal/machine/channel"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/store"
)

// rememberErrors records those that end runs, and the missing packages that a run has had installed.
func (a *App) rememberErrors() {
	incident.Register(a.Runs)
	a.Runs.OnMove = append(a.Runs.OnMove, func(tx *store.Tx, r run.Run) error {
		if r.Kind != python.KindInstall || r.Parent == "" || r.State != run.Done {
			return nil
		}
		return incident.Record(tx, r, "install run", python.Lacking.New("a run could not go on without this: %s", r.Summary), incident.Repaired)
	})
}

// Remember records an error that ended no run. Failing to do so must not hide the error itself, so it reports nothing.
func (s Session) Remember(ctx context.Context, source string, met error) {
	s.remember(ctx, s.By.Name, source, met, "")
}

func (a *App) remember(ctx context.Context, operator, source string, met error, recovery string) {
	if met == nil || errors.Is(met, store.Unavailable) || fault.From(met).Kind == fault.Rejected {
		return
	}
	_ = a.DB.Write(ctx, func(tx *store.Tx) error {
		return incident.Record(tx, run.Run{Operator: operator}, source, met, recovery)
	})
}

// oneOutage is the time within which channels that come back count as one recovery.
const oneOutage = 10 * time.Second

// reconnections is to be shown every reading of a stream. It records when a channel that was lost is back.
func (a *App) reconnections(ctx context.Context) (see func(channel.Reading)) {
	lost := map[string]*fault.Error{}
	var noted time.Time
	return func(r channel.Reading) {
		if why := lost[r.Channel]; r.Err != nil && r.Err.Is(channel.Unreachable) {
			lost[r.Channel] = r.Err
		} else if r.Err == nil && why != nil {
			if delete(lost, r.Channel); time.Since(noted) > oneOutage {
				noted = time.Now()
				go a.remember(ctx, run.Tandem.Name, "watch", why, incident.Reconnected) // a busy store must not hold readings up
			}
		}
	}
}
