package watch

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/store"
)

// together is the time within which several channels of a watch count as one event.
const together = time.Second

// mostWithSamples bounds the memory of the firings that wait for a store which is away. Later ones have no samples.
const mostWithSamples = 1000

// An engine follows the watches in memory, and lists what there is to store. It never waits for the store.
type engine struct {
	ctx     context.Context
	cancel  context.CancelFunc
	machine Machine
	wake    func()

	mu      sync.Mutex
	watches map[string]*following // by id
	feeds   map[string]*feed      // by channel
	pending []record
}

// following is a watch that is being carried.
type following struct {
	stored
	followers []*follower
	unheard   int               // channels that have had no reading yet
	leads     map[string]Firing // the latest firing of each kind, which other channels may join
	timer     *time.Timer       // of a schedule
	gone      bool
}

// A follower is a tracker with its feed and its timer.
type follower struct {
	*tracker
	of      *following
	feed    *feed
	heard   bool
	timer   *time.Timer
	wakesAt time.Time
}

// A feed is one channel's monitor, which all of its watches share.
type feed struct {
	history
	latest       *channel.Reading
	followers    []*follower
	subscription *subscription
}

// A subscription serves the feeds that were opened together, and ends with the last of them.
type subscription struct {
	feeds  int
	cancel context.CancelFunc
}

func newEngine(ctx context.Context, machine Machine, wake func()) *engine {
	e := &engine{machine: machine, wake: wake, watches: map[string]*following{}, feeds: map[string]*feed{}}
	e.ctx, e.cancel = context.WithCancel(channel.WithEveryChange(ctx))
	return e
}

// stop ends all following. What is pending can still be taken.
func (e *engine) stop() {
	e.cancel()
	e.keepOnly(nil)
}

// add starts to follow watches. open lists their events that have fired already.
func (e *engine) add(watches []stored, open map[episodeKey]string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	ctx, cancel := context.WithCancel(e.ctx)
	fresh := &subscription{cancel: cancel}
	var names []string
	for _, s := range watches {
		w := &following{stored: s, unheard: len(s.Channels), leads: map[string]Firing{}}
		e.watches[w.ID] = w
		for _, name := range w.Channels {
			if e.feeds[name] == nil {
				e.feeds[name], names = &feed{subscription: fresh}, append(names, name)
				fresh.feeds++
			}
			e.follow(w, name, open)
		}
		if w.Every.Duration > 0 {
			e.arm(w)
			e.keepSchedule(w)
		}
	}
	if len(names) == 0 {
		cancel()
		return
	}
	go func() {
		for r := range e.machine.Watch(ctx, names) {
			e.hear(fresh, r)
		}
	}()
}

func (e *engine) follow(w *following, name string, open map[episodeKey]string) {
	f := &follower{tracker: newTracker(&w.Watch, name), of: w, feed: e.feeds[name]}
	for i := range f.episodes {
		episode := &f.episodes[i]
		episode.firing, episode.open = open[episodeKey{w.ID, name, episode.kind}]
	}
	w.followers, f.feed.followers = append(w.followers, f), append(f.feed.followers, f)
	if f.feed.latest != nil {
		e.show(f, time.Now(), *f.feed.latest)
	}
}

// keepOnly stops following every other watch.
func (e *engine) keepOnly(ids map[string]bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, w := range e.watches {
		if ids[id] {
			continue
		}
		delete(e.watches, id)
		if w.gone = true; w.timer != nil {
			w.timer.Stop()
		}
		for _, f := range w.followers {
			e.unfollow(f)
		}
	}
}

func (e *engine) unfollow(f *follower) {
	if f.timer != nil {
		f.timer.Stop()
	}
	f.feed.followers = slices.DeleteFunc(f.feed.followers, func(other *follower) bool { return other == f })
	if len(f.feed.followers) > 0 {
		return
	}
	delete(e.feeds, f.channel)
	if f.feed.subscription.feeds--; f.feed.subscription.feeds == 0 {
		f.feed.subscription.cancel()
	}
}

func (e *engine) hear(from *subscription, r channel.Reading) {
	e.mu.Lock()
	defer e.mu.Unlock()
	feed, now := e.feeds[r.Channel], time.Now()
	if feed == nil || feed.subscription != from || e.ctx.Err() != nil {
		return
	}
	for _, f := range feed.followers {
		e.turn(f, now) // a timer that is late must not let this reading undo what was due before it
	}
	feed.latest = &r
	feed.add(now, r)
	for _, f := range feed.followers {
		e.show(f, now, r)
	}
}

// show gives a reading to one follower.
func (e *engine) show(f *follower, now time.Time, r channel.Reading) {
	f.see(now, r)
	e.turn(f, now)
	if !f.heard {
		f.heard = true
		if f.of.unheard--; f.of.unheard == 0 {
			e.arm(f.of)
		}
	}
}

func (e *engine) arm(w *following) {
	if !w.armed {
		e.note(record{watch: &w.Watch, armed: true})
	}
}

// turn fires and ends what is due, and sets the follower's timer for what will be.
func (e *engine) turn(f *follower, now time.Time) {
	for i := range f.episodes {
		switch episode := &f.episodes[i]; {
		case !episode.turn(now):
		case episode.open:
			e.fire(f, episode, now)
		default:
			end := &ending{firing: episode.firing, at: episode.backSince.UTC(), repeats: episode.repeats}
			if episode.kind == Met && len(episode.fired) > 0 { // of an event that an earlier carrier saw begin, the extreme is not known
				end.extreme = f.extreme
			}
			e.note(record{watch: f.watch, episode: episodeKey{f.of.ID, f.channel, episode.kind}, end: end})
		}
	}
	due := f.due()
	if due.IsZero() || due.Equal(f.wakesAt) {
		return
	}
	if f.wakesAt = due; f.timer != nil {
		f.timer.Stop()
	}
	f.timer = e.after(f.of, time.Until(due), func() {
		f.wakesAt = time.Time{}
		e.turn(f, time.Now())
	})
}

// after calls do under the engine's lock, unless the watch has gone by then.
func (e *engine) after(w *following, wait time.Duration, do func()) *time.Timer {
	return time.AfterFunc(wait, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if !w.gone {
			do()
		}
	})
}

func (e *engine) fire(f *follower, episode *episode, now time.Time) {
	w, r := f.of, f.latest
	key := episodeKey{w.ID, f.channel, episode.kind}
	if lead := w.leads[episode.kind]; lead.ID != "" && lead.Channel != f.channel && now.Sub(lead.Time) < together {
		episode.firing = ""
		e.note(record{watch: &w.Watch, episode: key, joins: lead.ID, other: Other{Channel: f.channel, Time: now.UTC(), Value: r.Value}})
		return
	}
	firing := Firing{ID: store.NewID("f"), Watch: w.Name, When: w.When(), Kind: episode.kind, Time: now.UTC(),
		Channel: f.channel, Value: r.Value, Units: cmp.Or(r.Units, w.Units), Stamp: r.Time.UTC(), Already: !episode.seen}
	if episode.hold > 0 {
		firing.Since = episode.metSince.UTC()
	}
	if episode.kind == Invalid {
		firing.Cause = r.Status
	} else if r.Err != nil {
		firing.Cause = r.Err.Message
	}
	episode.firing, w.leads[episode.kind] = firing.ID, firing
	if len(e.pending) < mostWithSamples {
		firing.Samples = f.feed.samples(now)
	}
	e.note(record{watch: &w.Watch, episode: key, firing: &firing})
}

// keepSchedule fires once if any times have come, and waits for the next.
func (e *engine) keepSchedule(w *following) {
	if now := time.Now(); !now.Before(w.next) {
		missed := now.Sub(w.next) / w.Every.Duration
		firing := Firing{ID: store.NewID("f"), Watch: w.Name, When: w.When(), Kind: Due, Time: now.UTC(), Since: w.next, Missed: int(missed)}
		w.next = w.next.Add((missed + 1) * w.Every.Duration)
		e.note(record{watch: &w.Watch, firing: &firing, next: w.next})
	}
	// A timer stands still while its computer sleeps, so a long one is taken in parts.
	w.timer = e.after(w, min(time.Until(w.next), time.Minute), func() { e.keepSchedule(w) })
}

func (e *engine) note(r record) {
	e.pending = append(e.pending, r)
	e.wake()
}

// unstored lists what has yet to be stored, oldest first. It stays listed until it is acknowledged.
func (e *engine) unstored() []record {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.pending)
}

func (e *engine) acknowledge(count int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pending = slices.Delete(e.pending, 0, count)
}
