package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
)

// Bounds on the Machine page.
const (
	guessedTiles = 8
	mostTiles    = 60
	mostPlotted  = 2000 // channels in one plot
)

// A Layout is what the console's Machine page shows.
type Layout struct {
	Tiles    []Tile    `json:"tiles"`
	Profiles []Profile `json:"profiles"`
	Alarms   []string  `json:"alarms,omitempty" doc:"The names and patterns whose alarms it lists; with none, every channel's."`
	Guessed  bool      `json:"guessed" doc:"The channels come from the catalog, since tandem.toml has no [console]."`
	Warnings []string  `json:"warnings,omitempty"`
}

// A Tile is a channel that matters.
type Tile struct {
	Channel     string `json:"channel"`
	Description string `json:"description,omitempty"`
}

// A Profile is channels to plot along the machine.
type Profile struct {
	Title     string    `json:"title"`
	Channels  []string  `json:"channels"`
	Positions []float64 `json:"positions,omitempty" doc:"Of each, rising. There are none unless the catalog places them all."`
}

// Layout follows the [console] table, and fills what that leaves out from the catalog. A pattern that fits nothing is a warning.
func (a *App) Layout(ctx context.Context) Layout {
	c := a.Config.Console
	l := Layout{Tiles: []Tile{}, Profiles: []Profile{}, Alarms: c.Alarms, Guessed: !c.IsSet()}
	channels, err := a.Catalog(ctx)
	if err != nil && !errors.Is(err, catalog.NotConfigured) {
		l.Warnings = append(l.Warnings, fmt.Sprintf("The catalog cannot be used: %v.", err))
	}
	tiles := a.listed(ctx, &l, "console.channels", c.Channels, mostTiles)
	if c.Channels == nil && channels != nil {
		tiles = channels.Highlights(guessedTiles)
	}
	for _, name := range tiles {
		l.Tiles = append(l.Tiles, Tile{name, lookUp(channels, name).Description})
	}
	for _, title := range slices.Sorted(maps.Keys(c.Plots)) {
		l.addProfile(channels, title, a.listed(ctx, &l, "console.plots", c.Plots[title], mostPlotted))
	}
	if c.Plots == nil && channels != nil {
		l.addProfile(channels, "Horizontal orbit", channels.Orbit("x"))
		l.addProfile(channels, "Vertical orbit", channels.Orbit("y"))
	}
	return l
}

// listed expands a key's names and patterns, and warns of what it leaves out.
func (a *App) listed(ctx context.Context, l *Layout, key string, wanted []string, most int) (names []string) {
	for _, name := range wanted {
		matches, err := a.Machine.Expand(ctx, []string{name})
		if err != nil {
			l.Warnings = append(l.Warnings, fmt.Sprintf("%s of %s is left out: %v.", name, key, err))
		}
		names = append(names, matches...)
	}
	if names = channel.Distinct(names); len(names) > most {
		l.Warnings = append(l.Warnings, fmt.Sprintf("%s stands for %d channels, and only the first %d are shown.", key, len(names), most))
		return names[:most]
	}
	return names
}

// lookUp is entryOf for a catalog that may be nil.
func lookUp(channels *catalog.Catalog, name string) (entry catalog.Entry) {
	if channels != nil {
		entry, _ = entryOf(channels, name)
	}
	return entry
}

func (l *Layout) addProfile(channels *catalog.Catalog, title string, names []string) {
	if len(names) == 0 {
		return
	}
	positions := map[string]float64{}
	for _, name := range names {
		if at := lookUp(channels, name).Position; at != nil {
			positions[name] = *at
		}
	}
	p := Profile{Title: title, Channels: names}
	if len(positions) == len(names) {
		slices.SortStableFunc(p.Channels, func(x, y string) int { return cmp.Compare(positions[x], positions[y]) })
		for _, name := range p.Channels {
			p.Positions = append(p.Positions, positions[name])
		}
	}
	l.Profiles = append(l.Profiles, p)
}
