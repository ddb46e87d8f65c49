package plan

import (
	"context"
	"slices"
	"time"

	"tandem/internal/machine/channel"
)

// A readAhead asks for a point's readings in the same request as the confirmation of its move, which spares
// a fast scan one round trip in three. They count only if their server's own stamps show that they are no older
// than what confirmed the move. It tries only when that was so at the point before, so a magnet that must settle wastes no read.
type readAhead struct {
	channel.Driver
	promising bool

	names      []string // of the point under way; nil if it has a dwell, or there is none
	began      time.Time
	looks      int // for confirmation, since began
	confirming []channel.Reading
	early      []channel.Reading
}

// expect starts a step, after whose move names are to be read at once.
func (a *readAhead) expect(names []string) {
	a.names, a.began, a.looks, a.early = names, time.Now(), 0, nil
}

// confirmation reads the channels that are to confirm a put.
func (a *readAhead) confirmation(ctx context.Context, watched []string) []channel.Reading {
	asked := watched
	if a.looks++; a.looks == 1 && a.promising {
		asked = slices.Concat(watched, a.names)
	}
	readings := a.Read(ctx, asked)
	a.confirming, a.early = readings[:len(watched)], readings[len(watched):]
	return a.confirming
}

// sample reads a point's channels, or for the first sample after a move may have them already.
func (a *readAhead) sample(ctx context.Context, names []string) []channel.Reading {
	readings := a.early
	if len(readings) == 0 || !a.follows(readings) {
		readings = a.Read(ctx, names)
	}
	if a.names != nil {
		a.promising = a.looks == 1 && a.follows(readings) && time.Since(a.began) < trustReadFor
	}
	a.expect(nil)
	return readings
}

// follows reports whether one server stamped all of readings no earlier than all that confirmed the move.
func (a *readAhead) follows(readings []channel.Reading) bool {
	for _, c := range a.confirming {
		if c.Server == "" || c.Time.IsZero() {
			return false
		}
		for i := range readings {
			if r := &readings[i]; r.Err != nil || r.Server != c.Server || r.Time.Before(c.Time) {
				return false
			}
		}
	}
	return true
}
