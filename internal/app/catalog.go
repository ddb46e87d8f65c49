package app

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/userfile"
)

// catalogFor is how long a process goes on with the catalog that it has opened.
const catalogFor = time.Minute

// catalogIndex is the catalog in use, and the one before it, which a search may still be reading.
type catalogIndex struct {
	mu                sync.Mutex
	current, previous *catalog.Catalog
	opened            time.Time
}

func (c *catalogIndex) close() (err error) {
	for _, index := range []*catalog.Catalog{c.current, c.previous} {
		if index != nil {
			err = errors.Join(err, index.Close())
		}
	}
	return err
}

// Catalog returns the workspace's channels. Use it at once, and ask again next time.
func (a *App) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	return a.openCatalog(ctx, false)
}

func (a *App) openCatalog(ctx context.Context, refresh bool) (*catalog.Catalog, error) {
	c := &a.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if age := time.Since(c.opened); age < catalogFor && (!refresh || age < catalogFor/6) {
		return c.current, nil
	}
	options := a.catalogOptions()
	options.Refresh = refresh
	if len(options.Sources) == 0 && a.Config.Control.System != "sim" {
		return nil, catalog.NotConfigured.New("this workspace has no catalog of channels")
	} else if len(options.Sources) == 0 {
		options.Sources, options.CacheDir = []string{"sim://"}, ""
	}
	opened, err := catalog.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	if c.previous != nil {
		_ = c.previous.Close()
	}
	c.current, c.previous, c.opened = opened, c.current, time.Now()
	return opened, nil
}

func (a *App) catalogOptions() catalog.Options {
	control := a.Config.Control
	options := catalog.Options{Dir: a.Config.Dir, Sources: control.Catalog, CacheDir: filepath.Join(a.Runs.State, "catalog"),
		Charset: userfile.Charset(control.Charset), Lists: map[string]func(context.Context, string) ([]catalog.Entry, error){"sim": simChannels}}
	for scheme, list := range a.kit.Lists {
		options.Lists[scheme] = func(ctx context.Context, source string) ([]catalog.Entry, error) {
			return list(ctx, channel.Setup{Getenv: os.Getenv, Charset: options.Charset}, source)
		}
	}
	if slices.ContainsFunc(options.Sources, func(source string) bool { return strings.HasPrefix(strings.ToLower(source), "tango://") }) {
		options.Origin = os.Getenv("TANGO_HOST")
	}
	return options
}

func lacksUnits(r channel.Reading) bool {
	return r.Units == "" && (r.Value.Kind == channel.KindNumber || r.Value.Kind == channel.KindNumbers)
}

// unitsOf is addUnits for a stream of the named channels' readings. It asks the catalog at most once.
func (a *App) unitsOf(ctx context.Context, names []string) func(channel.Reading) string {
	listed := sync.OnceValue(func() map[string]string {
		numbers, units := make([]channel.Reading, len(names)), map[string]string{}
		for i, name := range names {
			numbers[i] = channel.Reading{Channel: name, Value: channel.Value{Kind: channel.KindNumber}}
		}
		a.addUnits(ctx, numbers)
		for _, r := range numbers {
			units[r.Channel] = r.Units
		}
		return units
	})
	return func(r channel.Reading) string {
		if lacksUnits(r) {
			return listed()[r.Channel]
		}
		return r.Units
	}
}

// addUnits gives numbers the catalog's units where their server has none. A reading never waits for a catalog's service.
func (a *App) addUnits(ctx context.Context, readings []channel.Reading) {
	options := a.catalogOptions()
	if len(options.Sources) == 0 || !slices.ContainsFunc(readings, lacksUnits) {
		return
	}
	open := a.Catalog
	if slices.ContainsFunc(options.Sources, func(source string) bool { return strings.Contains(source, "://") }) {
		cached := catalog.Cached(options)
		if cached == nil {
			return
		}
		defer cached.Close()
		open = func(context.Context) (*catalog.Catalog, error) { return cached, nil }
	}
	channels, err := open(ctx)
	if err != nil {
		return // a search says what is wrong with it
	}
	for i, r := range readings {
		if !lacksUnits(r) {
			continue
		}
		entry, listed := channels.Lookup(r.Channel)
		if address, err := channel.Parse(r.Channel, a.Config.Control.System); err == nil && !listed {
			entry, _ = channels.Lookup(channel.Normalize(address.System(), address.Name))
		}
		readings[i].Units = entry.Units
	}
}

func simChannels(context.Context, string) (entries []catalog.Entry, err error) {
	rows, err := csv.NewReader(strings.NewReader(sim.Catalog())).ReadAll()
	for _, row := range rows[1:] {
		entries = append(entries, catalog.Entry{Channel: row[0], Description: row[1], Subsystem: row[2], Units: row[3]})
		if position, err := strconv.ParseFloat(row[4], 64); err == nil {
			entries[len(entries)-1].Position = &position
		}
	}
	return entries, err
}

// match fits a pattern to the catalog, whether or not the two spell out the scheme.
func (a *App) match(ctx context.Context, pattern string) ([]string, error) {
	channels, err := a.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(pattern, catalog.FamilyScheme) {
		return channels.Family(pattern)
	}
	address, err := channel.Parse(pattern, a.Config.Control.System)
	if err != nil {
		return nil, err
	}
	fit, prefix := channels.Match, address.Scheme+"://"
	if address.Scheme == "tango" {
		if err := channels.Covers(address.Name); err != nil {
			return nil, err
		}
		fit = channels.MatchAnyCase
	}
	names, err := fit(pattern)
	if len(names) > 0 {
		return names, err
	}
	if address.Name == pattern {
		names, _ = fit(prefix + pattern) // the first error quotes the pattern as it was given
	} else {
		names, _ = fit(address.Name)
		names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "://") })
		for i := range names {
			names[i] = prefix + names[i]
		}
	}
	if len(names) > 0 {
		err = nil
	}
	return names, err
}

// entryOf looks a channel up as it is spelled, and else without its scheme, which it then returns, as in "pva://".
func entryOf(channels *catalog.Catalog, name string) (entry catalog.Entry, scheme string) {
	entry, listed := channels.Lookup(name)
	before, bare, hasScheme := strings.Cut(name, "://")
	if listed || !hasScheme {
		return entry, ""
	}
	entry, _ = channels.Lookup(bare)
	return entry, before + "://"
}

// position says where the catalog places a channel, whether or not it spells out the scheme.
func (a *App) position(ctx context.Context, name string) (position float64, known bool) {
	channels, err := a.Catalog(ctx)
	if err != nil {
		return 0, false
	}
	entry, _ := entryOf(channels, name)
	if entry.Position == nil {
		return 0, false
	}
	return *entry.Position, true
}

func (a *App) suggest(ctx context.Context, name string, cause *fault.Error) *fault.Error {
	channels, err := a.Catalog(ctx)
	if err != nil {
		return cause
	}
	if _, listed := channels.Lookup(name); listed || channels.Nearest(name) == "" {
		return cause
	}
	helpful := *cause
	helpful.Message += fmt.Sprintf(" (did you mean %q?)", channels.Nearest(name))
	return &helpful
}

// A Search asks the catalog.
type Search struct {
	Text      string `query:"q" example:"beam current"`
	Subsystem string `query:"subsystem"`
	Limit     int    `query:"limit" minimum:"0" maximum:"100000"`
	Families  bool   `query:"families" doc:"Group the hits that fit well."`
	Browse    bool   `query:"browse" doc:"List how names go on from q."`
	Refresh   bool   `query:"refresh" doc:"Read the catalog's sources again."`
}

// Found holds the one list that a Search asked for.
type Found struct {
	Hits     []catalog.Hit    `json:"hits,omitzero"`
	Families []catalog.Family `json:"families,omitzero"`
	Branches []catalog.Branch `json:"branches,omitzero"`
	Warning  string           `json:"warning,omitempty"`
	Caveat   string           `json:"caveat,omitempty" doc:"Which number in q, such as a cell's, the best hits do not have."`
}

// Find searches the catalog.
func (a *App) Find(ctx context.Context, search Search) (found Found, err error) {
	channels, err := a.openCatalog(ctx, search.Refresh)
	if err != nil {
		return found, err
	}
	found.Warning = channels.Warning()
	query := catalog.Query{Text: search.Text, Subsystem: search.Subsystem}
	var hits []catalog.Hit
	switch limit := cmp.Or(search.Limit, 20); {
	case limit < 0:
		return found, fault.Usage.New("the limit must be more than 0")
	case search.Browse:
		found.Branches = append([]catalog.Branch{}, channels.Browse(search.Text)...)
	case search.Families:
		hits, found.Caveat = channels.Answer(query)
		best, related := catalog.Split(hits)
		families := append(catalog.Families(best), catalog.Families(related)...)
		found.Families = append([]catalog.Family{}, families[:min(limit, len(families))]...)
	default:
		query.Limit = limit
		hits, found.Caveat = channels.Answer(query)
		found.Hits = append([]catalog.Hit{}, hits...)
	}
	return found, nil
}
