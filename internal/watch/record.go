package watch

import (
	"errors"
	"slices"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/store"
)

// mostOthers bounds the channels that a firing lists beside its first.
const mostOthers = 200

// An episodeKey names an event that can be open.
type episodeKey struct{ watch, channel, kind string }

// A record is one thing that an engine has seen. Storing it twice does no more than storing it once.
type record struct {
	watch   *Watch
	episode episodeKey

	armed  bool
	firing *Firing
	next   time.Time // of the schedule that has fired
	joins  string    // the firing that other joins
	other  Other
	end    *ending
}

// An ending is how an event turned out.
type ending struct {
	firing  string
	at      time.Time
	repeats int
	extreme channel.Value
}

func openEpisodes(from store.Reader) (map[episodeKey]string, error) {
	type row struct {
		episodeKey
		firing string
	}
	rows, err := store.All(from, func(r *row) []any { return []any{&r.watch, &r.channel, &r.kind, &r.firing} },
		`SELECT watch, channel, kind, firing FROM watch_episodes`)
	open := map[episodeKey]string{}
	for _, r := range rows {
		open[r.episodeKey] = r.firing
	}
	return open, err
}

// store does nothing for a watch that has been removed meanwhile.
func (ws *Watches) store(tx *store.Tx, r record) error {
	if exists, err := store.Scalar[bool](tx, `SELECT TRUE FROM watches WHERE id = $1`, r.watch.ID); !exists {
		return err
	}
	key := r.episode
	open := func(firing string) error {
		return tx.Exec(`INSERT INTO watch_episodes (watch, channel, kind, firing) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			key.watch, key.channel, key.kind, firing)
	}
	switch {
	case r.armed:
		return tx.Exec(`UPDATE watches SET armed = TRUE WHERE id = $1`, r.watch.ID)
	case r.end != nil:
		if err := tx.Exec(`DELETE FROM watch_episodes WHERE watch = $1 AND channel = $2 AND kind = $3`, key.watch, key.channel, key.kind); err != nil {
			return err
		}
		return amend(tx, r.end.firing, r.end.describe)
	case r.joins != "":
		if err := open(""); err != nil {
			return err
		}
		return amend(tx, r.joins, r.other.join)
	}
	if err := ws.storeFiring(tx, *r.watch, *r.firing); err != nil {
		return err
	}
	switch {
	case !r.next.IsZero():
		return tx.Exec(`UPDATE watches SET next_at = $2 WHERE id = $1`, r.watch.ID, r.next)
	case key.watch != "":
		return open(r.firing.ID)
	}
	return nil
}

func (e *ending) describe(f *Firing) { f.Ended, f.Repeats, f.Extreme = e.at, e.repeats, e.extreme }

func (o Other) join(f *Firing) {
	if len(f.Others) >= mostOthers {
		f.Unlisted++
	} else if !slices.ContainsFunc(f.Others, func(listed Other) bool { return listed.Channel == o.Channel }) {
		f.Others = append(f.Others, o)
	}
}

// amend changes a firing, if that is still kept.
func amend(tx *store.Tx, id string, change func(*Firing)) error {
	f, err := getFiring(tx, id)
	if errors.Is(err, NoFiring) {
		return nil
	} else if err != nil {
		return err
	}
	change(&f)
	return saveFiring(tx, f)
}

// overBefore picks, from what a carrier could not store before it was replaced, the events that its
// successor cannot have seen. Those that were still open it has found for itself.
func overBefore(records []record, replaced time.Time) (unseen []record) {
	endings := map[string]*ending{}
	for _, r := range records {
		if r.end != nil && r.end.at.Before(replaced) {
			endings[r.end.firing] = r.end
		}
	}
	for _, r := range records {
		if r.firing != nil && endings[r.firing.ID] != nil {
			firing := *r.firing
			endings[firing.ID].describe(&firing)
			unseen = append(unseen, record{watch: r.watch, firing: &firing})
		}
	}
	return unseen
}
