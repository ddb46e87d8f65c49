package config

import (
	"fmt"
	"maps"
	"slices"
)

// Console is the [console] table: what the web console's Machine page shows.
type Console struct {
	Channels []string            `toml:"channels" doc:"Names and patterns of the tiles, in order; by default chosen from the catalog."`
	Plots    map[string][]string `toml:"plots" doc:"By title, names and patterns to plot against their positions; by default the orbit."`
	Alarms   []string            `toml:"alarms" doc:"Names and patterns whose alarms are listed; by default the whole catalog."`
}

// IsSet reports whether the facility has configured any part of the page.
func (c Console) IsSet() bool { return c.Channels != nil || c.Plots != nil || c.Alarms != nil }

func (c Console) validate() error {
	for _, title := range slices.Sorted(maps.Keys(c.Plots)) {
		if len(c.Plots[title]) == 0 {
			return fmt.Errorf("console.plots: %q lists no channel", title)
		}
	}
	return nil
}
