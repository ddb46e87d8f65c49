package changes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tandem/internal/fault"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

// mostSurveyed bounds the channels that are all read because none was named.
const mostSurveyed = 50_000

// An Inventory says which channels a workspace knows, and which of them are settings.
type Inventory struct {
	System   string   // of names without a scheme
	Listed   []string // control.settings
	MostRead int      // at a time

	Limits  func() (*limits.Set, error)
	Catalog func(context.Context) (*catalog.Catalog, error)
	// Matches gives the channels that names and patterns stand for. Expand also refuses more than can be read.
	Matches, Expand func(ctx context.Context, names []string) ([]string, error)
}

// Settings lists all settings, or those among names and patterns. A name, and a pattern that fits no setting, are taken as they are.
func (v Inventory) Settings(ctx context.Context, among []string) (names, notes []string, err error) {
	all, notes := v.allSettings(ctx)
	if len(among) == 0 {
		if len(all) == 0 {
			return nil, nil, NoSettings.New("no channel is known to be a setting%s", asCause(notes))
		}
		if len(all) > v.MostRead {
			return nil, nil, fault.Usage.New("there are %d settings, and at most %d are read at a time", len(all), v.MostRead)
		}
		return all, notes, nil
	}
	keys := make([]string, len(all))
	for i, name := range all {
		keys[i] = Key(name, v.System)
	}
	for _, wanted := range among {
		var fitting []string
		if pattern, err := channel.CompilePattern(Key(wanted, v.System)); err == nil && channel.IsPattern(wanted) {
			for i, key := range keys {
				if pattern.Match(key) {
					fitting = append(fitting, all[i])
				}
			}
		}
		if len(fitting) == 0 {
			if fitting, err = v.Expand(ctx, []string{wanted}); err != nil {
				return nil, nil, err
			}
		}
		names = append(names, fitting...)
	}
	return v.distinct(names), notes, nil
}

// allSettings are the writable channels, those of control.settings, and those that the catalog calls settings.
func (v Inventory) allSettings(ctx context.Context) (names, notes []string) {
	listed := func(where, name string) []string {
		matches, err := v.Matches(ctx, []string{name})
		if err != nil && (where != limits.FileName || !errors.Is(err, catalog.NoMatch)) {
			notes = append(notes, fmt.Sprintf("%s of %s is left out: %v.", name, where, err))
		}
		return matches
	}
	if set, err := v.Limits(); err != nil {
		notes = append(notes, fmt.Sprintf("The writable channels may be left out: %v.", err))
	} else {
		for _, table := range set.Tables() {
			if table.Keys["writable"] != false {
				names = append(names, slices.DeleteFunc(listed(limits.FileName, table.Name), func(name string) bool { return !v.holdsSetting(set, name) })...)
			}
		}
	}
	for _, name := range v.Listed {
		names = append(names, listed("control.settings", name)...)
	}
	switch channels, err := v.Catalog(ctx); {
	case err == nil:
		names = append(names, channels.Settings(len(v.Listed) == 0)...)
	case !errors.Is(err, catalog.NotConfigured):
		notes = append(notes, fmt.Sprintf("The catalog's settings are left out: %v.", err))
	}
	return v.distinct(names), notes
}

// holdsSetting reports whether the limits let a value be written to a channel.
func (v Inventory) holdsSetting(set *limits.Set, name string) bool {
	address, err := channel.Parse(name, v.System)
	if err != nil {
		return false
	}
	rule, err := set.Rule(address.System(), channel.Normalize(address.System(), address.Name))
	return err == nil && rule.Writable && !rule.Command
}

// Channels expands names and patterns. With none it lists the catalog and the settings.
func (v Inventory) Channels(ctx context.Context, among []string) (names, notes []string, err error) {
	if len(among) > 0 {
		names, err = v.Expand(ctx, among)
		return v.distinct(names), nil, err
	}
	channels, err := v.Catalog(ctx)
	switch {
	case errors.Is(err, catalog.NotConfigured):
		notes = append(notes, "There is no catalog, so only the settings were looked at.")
	case err != nil:
		return nil, nil, err
	case channels.Len() > mostSurveyed:
		return nil, nil, fault.Usage.New("the catalog has %d channels, and at most %d are read unasked: name patterns", channels.Len(), mostSurveyed)
	default:
		names = channels.Channels()
	}
	settings, left := v.allSettings(ctx)
	if names = v.distinct(append(names, settings...)); len(names) == 0 {
		return nil, nil, catalog.NotConfigured.New("this workspace knows no channels, so name them")
	}
	return names, append(notes, left...), nil
}

// distinct keeps the first spelling of each channel.
func (v Inventory) distinct(names []string) []string {
	return channel.DistinctBy(names, func(name string) string { return Key(name, v.System) })
}

func asCause(notes []string) string {
	if len(notes) == 0 {
		return ""
	}
	return ". " + notes[0]
}
