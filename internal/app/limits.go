package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"tandem/internal/fault"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

// limitsFile spares parsing a file that has not changed.
type limitsFile struct {
	mu  sync.Mutex
	sum [sha256.Size]byte
	set *limits.Set
}

// readLimits reads the file as it is now.
func (a *App) readLimits() (*limits.Set, error) {
	path, f := a.Config.Path(limits.FileName), &a.limits
	f.mu.Lock()
	defer f.mu.Unlock()
	sum, err := fileSum(path)
	if err == nil && f.set != nil && sum == f.sum {
		return f.set, nil
	}
	set, err := limits.Load(path, a.Config.Control.System)
	if after, _ := fileSum(path); after == sum { // else it changed while it was read
		f.sum, f.set = sum, set
	}
	return set, err
}

// LimitsInForce returns the workspace's limits, and audits any change since the store last saw them.
func (a *App) LimitsInForce(ctx context.Context) (*limits.Set, error) {
	set, err := a.readLimits()
	if err != nil {
		return nil, err
	}
	tables := func() map[string]any { return keysByTable(set) }
	return set, a.Gate.Enforce(ctx, a.itself().By, set.Digest(), tables, a.Worker)
}

// Limits explains what may be written to one channel.
type Limits struct {
	Channel string `json:"channel"`
	ID      string `json:"id" doc:"Its system and canonical name."`
	limits.Rule
	Tables []limits.Table `json:"tables" doc:"Those that match it."`
	Notes  []string       `json:"notes,omitempty"`
}

// Limits explains what may be written to one channel.
func (a *App) Limits(ctx context.Context, name string) (Limits, error) {
	if err := channel.NeedOne(name); err != nil {
		return Limits{}, err
	}
	set, err := a.readLimits()
	if err != nil {
		return Limits{}, err
	}
	identities, err := a.Machine.Identify(ctx, set, []string{name})
	if err != nil {
		return Limits{}, err
	}
	it := identities[0]
	view := Limits{Channel: name, ID: it.ID, Tables: append([]limits.Table{}, set.Explain(it.System, it.Spellings...)...)}
	if view.Rule, err = set.Rule(it.System, it.Spellings...); errors.Is(err, limits.NotListed) {
		view.Notes, err = append(view.Notes, err.Error()), nil
	}
	switch info := it.Info; {
	case info.Err != nil:
		view.Notes = append(view.Notes, "its other names are not known, because "+a.suggest(ctx, name, info.Err).Message)
	case info.Obstacle != "":
		view.Notes = append(view.Notes, "it cannot be written now: "+info.Obstacle)
	case info.Drive != nil:
		view.Notes = append(view.Notes, "the device's own limits are "+info.Drive.String())
	}
	return view, err
}

// Writable keeps, of channels and patterns, the settings that can be written and written back. With no names it lists all.
func (a *App) Writable(ctx context.Context, names []string) ([]string, error) {
	set, err := a.readLimits()
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		names, err = a.expand(ctx, names)
	} else {
		names, err = a.limited(ctx, set)
	}
	if err != nil {
		return nil, err
	}
	identities, err := a.Machine.Identify(ctx, set, names)
	writable, seen := []string{}, map[string]bool{}
	for i, it := range identities {
		if rule, unlisted := set.Rule(it.System, it.Spellings...); unlisted == nil && rule.Writable && rule.Restore && !seen[it.ID] {
			writable, seen[it.ID] = append(writable, names[i]), true
		}
	}
	return writable, err
}

// limited names every channel that the limits might let be written. It fails rather than leave a family out.
func (a *App) limited(ctx context.Context, set *limits.Set) (names []string, err error) {
	for _, table := range set.Tables() {
		if !table.Pattern {
			names = append(names, table.Name)
			continue
		}
		if table.Keys["writable"] == false || table.Keys["restore"] == false {
			continue
		}
		channels, err := a.Catalog(ctx)
		if err == nil && channels.Stale != nil {
			err = fault.From(channels.Stale).WithHint("Start the catalog's service, or name the patterns to use the old list.")
		}
		var matches []string
		if err == nil {
			matches, err = a.match(ctx, table.Name)
		}
		if err != nil && !errors.Is(err, catalog.NoMatch) { // a whole catalog that lacks the pattern says that it names nothing
			return nil, fmt.Errorf("the channels that the limits call %s cannot be listed: %w", table.Name, err)
		}
		names = append(names, matches...)
	}
	return names, nil
}

func fileSum(path string) (sum [sha256.Size]byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return sum, err
	}
	defer file.Close()
	hash := sha256.New()
	// A file past the size limit is refused by Load, whatever its sum.
	_, err = io.Copy(hash, io.LimitReader(file, 256<<20))
	return [sha256.Size]byte(hash.Sum(nil)), err
}
