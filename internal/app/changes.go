package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tandem/internal/fault"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/changes"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
	"tandem/internal/machine/restore"
)

// mostSurveyed bounds the channels that are all read because none was named.
const mostSurveyed = 50_000

// Changes finds what has changed, moved or gone into alarm.
func (a *App) Changes() *changes.Machine {
	return &changes.Machine{DB: a.DB, System: a.Config.Control.System, Settings: a.settings, Channels: a.knownChannels, Describe: a.devices,
		Archived: a.Archived, History: a.History, NoArchiver: NoArchiver, Puts: a.logs.Puts,
		Read: func(ctx context.Context, names []string) []channel.Reading {
			readings := a.Machine.Router.Read(ctx, names)
			a.addUnits(ctx, readings)
			return readings
		}}
}

// Snapshots are the workspace's snapshot files.
func (a *App) Snapshots() restore.Shelf {
	return restore.Shelf{Dir: a.Config.Dir, DB: a.DB, Machine: a, Settings: a.settings}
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

// settings lists all settings, or those among names and patterns. A name, and a pattern that fits no setting, are taken as they are.
func (a *App) settings(ctx context.Context, among []string) (names, notes []string, err error) {
	all, notes := a.allSettings(ctx)
	if len(among) == 0 {
		if len(all) == 0 {
			return nil, nil, changes.NoSettings.New("no channel is known to be a setting%s", asCause(notes))
		}
		if len(all) > mostRead {
			return nil, nil, fault.Usage.New("there are %d settings, and at most %d are read at a time", len(all), mostRead)
		}
		return all, notes, nil
	}
	system := a.Config.Control.System
	keys := make([]string, len(all))
	for i, name := range all {
		keys[i] = changes.Key(name, system)
	}
	for _, wanted := range among {
		var fitting []string
		if pattern, err := channel.CompilePattern(changes.Key(wanted, system)); err == nil && channel.IsPattern(wanted) {
			for i, key := range keys {
				if pattern.Match(key) {
					fitting = append(fitting, all[i])
				}
			}
		}
		if len(fitting) == 0 {
			if fitting, err = a.expand(ctx, []string{wanted}); err != nil {
				return nil, nil, err
			}
		}
		names = append(names, fitting...)
	}
	return a.distinct(names), notes, nil
}

// allSettings are the writable channels, those of control.settings, and those that the catalog calls settings.
func (a *App) allSettings(ctx context.Context) (names, notes []string) {
	listed := func(where, name string) []string {
		matches, err := a.Machine.Expand(ctx, []string{name})
		if err != nil && (where != limits.FileName || !errors.Is(err, catalog.NoMatch)) {
			notes = append(notes, fmt.Sprintf("%s of %s is left out: %v.", name, where, err))
		}
		return matches
	}
	if set, err := a.readLimits(); err != nil {
		notes = append(notes, fmt.Sprintf("The writable channels may be left out: %v.", err))
	} else {
		for _, table := range set.Tables() {
			if table.Keys["writable"] != false {
				names = append(names, slices.DeleteFunc(listed(limits.FileName, table.Name), func(name string) bool { return !a.holdsSetting(set, name) })...)
			}
		}
	}
	for _, name := range a.Config.Control.Settings {
		names = append(names, listed("control.settings", name)...)
	}
	switch channels, err := a.Catalog(ctx); {
	case err == nil:
		names = append(names, channels.Settings(len(a.Config.Control.Settings) == 0)...)
	case !errors.Is(err, NoCatalog):
		notes = append(notes, fmt.Sprintf("The catalog's settings are left out: %v.", err))
	}
	return a.distinct(names), notes
}

// holdsSetting reports whether the limits let a value be written to a channel.
func (a *App) holdsSetting(set *limits.Set, name string) bool {
	address, err := channel.Parse(name, a.Config.Control.System)
	if err != nil {
		return false
	}
	rule, err := set.Rule(address.System(), channel.Normalize(address.System(), address.Name))
	return err == nil && rule.Writable && !rule.Command
}

// knownChannels expands names and patterns. With none it lists the catalog and the settings.
func (a *App) knownChannels(ctx context.Context, among []string) (names, notes []string, err error) {
	if len(among) > 0 {
		names, err = a.expand(ctx, among)
		return a.distinct(names), nil, err
	}
	channels, err := a.Catalog(ctx)
	switch {
	case errors.Is(err, NoCatalog):
		notes = append(notes, "There is no catalog, so only the settings were looked at.")
	case err != nil:
		return nil, nil, err
	case channels.Len() > mostSurveyed:
		return nil, nil, fault.Usage.New("the catalog has %d channels, and at most %d are read unasked: name patterns", channels.Len(), mostSurveyed)
	default:
		names = channels.Channels()
	}
	settings, left := a.allSettings(ctx)
	if names = a.distinct(append(names, settings...)); len(names) == 0 {
		return nil, nil, NoCatalog.New("this workspace knows no channels, so name them")
	}
	return names, append(notes, left...), nil
}

// distinct keeps the first spelling of each channel.
func (a *App) distinct(names []string) []string {
	seen := make(map[string]bool, len(names))
	return slices.DeleteFunc(names, func(name string) bool {
		key := changes.Key(name, a.Config.Control.System)
		again := seen[key]
		seen[key] = true
		return again
	})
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

func asCause(notes []string) string {
	if len(notes) == 0 {
		return ""
	}
	return ". " + notes[0]
}
