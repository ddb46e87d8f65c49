package ops

import (
	"cmp"
	"context"
	"slices"

	"tandem/internal/app"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

const (
	// mostRanked bounds the hits among which settings are looked for. A family's readbacks all come before its setpoints.
	mostRanked = 5000
	// settingBonus lifts a setting over its own readback, which the catalog prefers, but not over a much better hit.
	settingBonus = 0.2
)

type settingSearch struct {
	Text     string `query:"q" example:"horizontal corrector"`
	Limit    int    `query:"limit" minimum:"1" maximum:"1000" default:"20"`
	Families bool   `query:"families" doc:"Group the hits that fit well."`
}

var _ = define(reads("GET /api/v1/catalog/settings", "find-settings", "Search the catalog for a channel to set: setpoints come before readbacks"),
	func(ctx context.Context, s Session, in settingSearch) (app.Found, error) {
		found, err := s.Find(ctx, app.Search{Text: in.Text, Families: in.Families, Limit: mostRanked})
		if err != nil {
			return found, err
		}
		system := s.Config.Control.System
		set, unreadable := limits.Load(s.Config.Path(limits.FileName), system) // the catalog's own words then decide alone
		merit := func(e catalog.Entry, score float64) float64 {
			named, allowed := e.IsSetting(), unreadable == nil && allows(set, e.Channel, system)
			switch {
			case named && allowed: // limits with a wide pattern allow the readback too
				return score + 2*settingBonus
			case named || allowed:
				return score + settingBonus
			}
			return score
		}
		found.Hits = best(found.Hits, in.Limit, func(h catalog.Hit) float64 { return merit(h.Entry, h.Score) })
		found.Families = best(found.Families, in.Limit, func(f catalog.Family) float64 {
			return merit(catalog.Entry{Channel: f.First, Description: f.Description}, f.Score)
		})
		return found, nil
	})

// allows goes by a name alone, and asks no server for its other names, so that a suggestion never waits.
func allows(set *limits.Set, name, system string) bool {
	address, err := channel.Parse(name, system)
	if err != nil {
		return false
	}
	rule, err := set.Rule(address.System(), channel.Normalize(address.System(), address.Name))
	return err == nil && rule.Writable
}

// best keeps the items of the highest merit. Equal ones keep their order.
func best[T any](items []T, most int, merit func(T) float64) (kept []T) {
	merits, order := make([]float64, len(items)), make([]int, len(items))
	for i, item := range items {
		merits[i], order[i] = merit(item), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(merits[b], merits[a]) })
	for _, i := range order[:min(most, len(order))] {
		kept = append(kept, items[i])
	}
	return kept
}
