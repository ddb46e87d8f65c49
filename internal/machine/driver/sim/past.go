package sim

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"time"

	"tandem/internal/machine/channel"
)

// SampleEvery is how often a staged ring's measurements are archived.
const SampleEvery = 10 * time.Second

// A Recording asks for a staged ring's past.
type Recording struct {
	Names    []string
	From, To time.Time
	Every    time.Duration // between the samples of a measurement; at least SampleEvery

	// Visit gets the samples of Names[i], oldest first. A name that the ring lacks gets one, with an Err.
	Visit func(i int, sample channel.Reading) error
}

// Replay gives what an archiver would have kept of the ring in stateDir: each channel's last sample
// up to From, and then its changes up to To or now. Measurements are sampled on the clock's grid, and
// after each write or trip. The same sample has the same noise whenever it is asked for.
func Replay(ctx context.Context, stateDir string, asked Recording) error {
	start, writes, err := readJournal(ctx, stateDir)
	if err != nil {
		return err
	}
	p := &player{Recording: asked, ring: start, writes: writes, changed: start.Began, written: map[string]time.Time{}}
	p.Every = max(p.Every, SampleEvery)
	if now := time.Now(); p.To.After(now) {
		p.To = now
	}
	if err := p.findPoints(); err != nil {
		return err
	}
	p.From = later(p.From, start.Began)
	if p.From.After(p.To) {
		return nil
	}
	return p.play(ctx)
}

// A player takes a ring through its journal.
type player struct {
	Recording
	points []*point          // nil for a name that the ring lacks
	last   []channel.Reading // that was visited

	ring    *ring
	writes  []Write              // that are still to come
	changed time.Time            // when the ring last did
	written map[string]time.Time // when each setting last did
}

func (p *player) findPoints() error {
	p.points, p.last = make([]*point, len(p.Names)), make([]channel.Reading, len(p.Names))
	for i, name := range p.Names {
		found, missing := find(p.ring, name)
		if missing == nil {
			p.points[i] = found
		} else if err := p.Visit(i, channel.Failure(name, missing)); err != nil {
			return err
		}
	}
	return nil
}

func (p *player) play(ctx context.Context) error {
	p.playUntil(p.From)
	now := later(p.From.Truncate(p.Every), p.changed)
	if caughtUp := p.changed.Add(p.ring.Flaws.Lag); !caughtUp.After(p.From) {
		now = later(now, caughtUp)
	}
	for ; !now.After(p.To); now = p.nextSample(now) {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		p.playUntil(now)
		if err := p.sample(now); err != nil {
			return err
		}
	}
	return nil
}

// playUntil makes the writes, and lets the events happen, up to and including a time.
func (p *player) playUntil(end time.Time) {
	for {
		event, _ := p.ring.nextEvent()
		switch writeDue := len(p.writes) > 0 && !p.writes[0].Time.After(end); {
		case writeDue && !p.ring.isDue(p.writes[0].Time):
			w := p.writes[0]
			if !w.Value.Equal(p.ring.setting(w.Channel)) {
				p.written[w.Channel] = w.Time
			}
			p.ring, _ = p.ring.after(w.Channel, w.Value, w.Time)
			p.writes, p.changed = p.writes[1:], w.Time
		case p.ring.isDue(end):
			p.ring, _ = p.ring.afterNextEvent()
			p.changed = event
		default:
			return
		}
	}
}

// nextSample is the first time after now at which anything is archived.
func (p *player) nextSample(now time.Time) time.Time {
	next := now.Truncate(p.Every).Add(p.Every)
	event, _ := p.ring.nextEvent()
	candidates := []time.Time{event, p.changed.Add(p.ring.Flaws.Lag)}
	if len(p.writes) > 0 {
		candidates = append(candidates, p.writes[0].Time)
	}
	for _, at := range candidates {
		if at.After(now) && at.Before(next) {
			next = at
		}
	}
	return next
}

// sample visits the channels that read otherwise than they last did.
func (p *player) sample(now time.Time) error {
	for i, point := range p.points {
		if point == nil {
			continue
		}
		name := fnv.New64a()
		_, _ = name.Write([]byte(point.Canonical)) // a hash takes every write
		noise := rand.New(rand.NewPCG(name.Sum64(), uint64(now.UnixNano())))
		reading := point.read(p.ring, instant{now, noise.NormFloat64})
		if last := p.last[i]; reading.Severity == last.Severity && reading.Value.Equal(last.Value) {
			continue
		}
		if point.measure == nil {
			reading.Time = later(p.written[point.Canonical], p.ring.Began)
		}
		reading.Channel, reading.Time = p.Names[i], reading.Time.Local()
		p.last[i] = reading
		if err := p.Visit(i, reading); err != nil {
			return err
		}
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
