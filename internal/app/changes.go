package app

import (
	"context"

	"tandem/internal/machine/changes"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
	"tandem/internal/machine/restore"
)

func (a *App) inventory() changes.Inventory {
	return changes.Inventory{System: a.Config.Control.System, Listed: a.Config.Control.Settings, MostRead: mostRead,
		Limits: a.readLimits, Catalog: a.Catalog, Matches: a.Machine.Expand, Expand: a.expand}
}

// Changes finds what has changed, moved or gone into alarm.
func (a *App) Changes() *changes.Machine {
	known := a.inventory()
	return &changes.Machine{DB: a.DB, System: a.Config.Control.System, Settings: known.Settings, Channels: known.Channels, Describe: a.devices,
		Archived: a.Archived, History: a.History, NoArchiver: NoArchiver, Puts: a.logs.Puts,
		Read: func(ctx context.Context, names []string) []channel.Reading {
			readings := a.Machine.Router.Read(ctx, names)
			a.addUnits(ctx, readings)
			return readings
		}}
}

// Snapshots are the workspace's snapshot files.
func (a *App) Snapshots() restore.Shelf {
	return restore.Shelf{Dir: a.Config.Dir, DB: a.DB, Machine: a, Settings: a.inventory().Settings}
}

// KeepBaselines takes baselines in the background, until ctx ends or stop is called. complain hears why one was not taken.
func (a *App) KeepBaselines(ctx context.Context, complain func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if every := a.Config.Control.BaselineEvery.Duration; every > 0 {
			a.Changes().KeepBaselines(ctx, every, complain)
		}
	}()
	return func() {
		cancel()
		<-ended
	}
}

func (a *App) devices(ctx context.Context, names []string) ([]changes.Device, error) {
	set, err := a.readLimits()
	if err != nil { // the list of settings has said so
		if set, err = limits.Parse("", a.Config.Control.System); err != nil {
			return nil, err
		}
	}
	identities, err := a.Machine.Identify(ctx, set, names)
	devices := make([]changes.Device, len(identities))
	for i, it := range identities {
		devices[i] = changes.Device{ID: it.ID, Spellings: it.Spellings, Info: it.Info}
		if rule, err := set.Rule(it.System, it.Spellings...); err == nil {
			devices[i].Rule = rule
		}
	}
	return devices, err
}
