package watch

import (
	"math"
	"slices"
	"time"

	"tandem/internal/machine/channel"
)

// An event is over once the channel has been clearly back for briefly, or barely back for settled.
// One that has come again within the event must stay clearly back for outlasts times as long as it ever did then.
// A channel that has fired flapping times within lately must stay back for settled.
const (
	briefly         = 500 * time.Millisecond
	settled         = time.Minute
	outlasts        = 4
	flapping        = 10
	lately          = 10 * time.Minute
	usualHysteresis = 0.01 // of the bound
)

// A verdict is what a reading says about one kind of event.
type verdict int

const (
	unknown verdict = iota
	met
	barelyBack
	clearlyBack
)

// An episode follows one kind of event on one channel.
type episode struct {
	kind string
	hold time.Duration // how long it must be met before it fires

	open    bool   // it has fired, and is not over
	firing  string // which describes it; "" if it has joined another channel's
	repeats int    // times that it was met again while open
	seen    bool   // there has been a reading at which it was not met

	metSince, backSince, clearSince time.Time
	fired                           []time.Time   // lately
	longestLull                     time.Duration // that it was clearly back for, while open
}

func (e *episode) see(now time.Time, v verdict) {
	since := func(began *time.Time, holds bool) {
		if !holds {
			*began = time.Time{}
		} else if began.IsZero() {
			*began = now
		}
	}
	if v == met && e.open && !e.backSince.IsZero() {
		e.repeats++
	}
	if v != clearlyBack && e.open && !e.clearSince.IsZero() {
		e.longestLull = max(e.longestLull, now.Sub(e.clearSince))
	}
	e.seen = e.seen || v >= barelyBack
	since(&e.metSince, v == met)
	since(&e.backSince, v >= barelyBack)
	since(&e.clearSince, v == clearlyBack)
}

// due is when it fires or ends if no reading comes first, or the zero time for never.
func (e *episode) due() time.Time {
	switch {
	case !e.open && !e.metSince.IsZero():
		return e.metSince.Add(e.hold)
	case !e.open || e.backSince.IsZero():
		return time.Time{}
	case !e.clearSince.IsZero() && len(e.fired) < flapping:
		return e.clearSince.Add(min(max(briefly, outlasts*e.longestLull), settled))
	}
	return e.backSince.Add(settled)
}

// turn opens or closes the episode if that is due, and reports whether it did.
func (e *episode) turn(now time.Time) bool {
	if due := e.due(); due.IsZero() || now.Before(due) {
		return false
	}
	if e.open = !e.open; e.open {
		e.fired = append(slices.DeleteFunc(e.fired, func(t time.Time) bool { return now.Sub(t) > lately }), now)
		e.repeats, e.longestLull = 0, 0
	}
	return true
}

// A tracker decides when one channel of a watch fires. It has no clock of its own.
type tracker struct {
	watch    *Watch
	channel  string
	episodes [3]episode
	latest   channel.Reading

	before  float64 // how far inside its bound the value was before the event
	deepest float64 // how far past its bound it has been in the event
	extreme channel.Value
}

func newTracker(w *Watch, name string) *tracker {
	return &tracker{watch: w, channel: name, episodes: [3]episode{{kind: Met, hold: w.For.Duration}, {kind: Lost}, {kind: Invalid}}}
}

// invalid reports a reading that has arrived, but says nothing about the condition.
func invalid(r channel.Reading) bool {
	return r.Err == nil && (r.Severity == channel.Invalid || r.Value.Kind == channel.KindNumber && math.IsNaN(r.Value.Number))
}

func (t *tracker) see(now time.Time, r channel.Reading) {
	verdicts := [3]verdict{unknown, met, unknown}
	if invalid(r) {
		verdicts = [3]verdict{unknown, clearlyBack, met}
	} else if r.Err == nil {
		verdicts = [3]verdict{t.judge(r), clearlyBack, clearlyBack}
	}
	t.latest = r
	for i, v := range verdicts {
		t.episodes[i].see(now, v)
	}
}

func (t *tracker) judge(r channel.Reading) verdict {
	w, e := t.watch, &t.episodes[0]
	holds := w.condition().Holds(r)
	if !w.Equals.IsZero() {
		if holds {
			return met
		}
		return clearlyBack
	}
	var bound, inside float64
	if w.Above != nil {
		bound, inside = *w.Above, *w.Above-r.Value.Number
	} else {
		bound, inside = *w.Below, r.Value.Number-*w.Below
	}
	if holds {
		if begins := !e.open && e.metSince.IsZero(); begins || -inside > t.deepest {
			t.deepest, t.extreme = -inside, r.Value
		}
		return met
	}
	if !e.open {
		t.before = inside
		return clearlyBack
	}
	band := usualHysteresis * math.Abs(bound)
	if w.Hysteresis != nil {
		band = *w.Hysteresis
	} else if t.deepest > band && t.before > 0 {
		band = min(band, t.before/2) // a bound may be close to the usual value, and a deep dip is no noise
	}
	if inside > band || band == 0 {
		return clearlyBack
	}
	return barelyBack
}

// due is the earliest time at which one of its episodes turns, or the zero time.
func (t *tracker) due() (first time.Time) {
	for i := range t.episodes {
		if due := t.episodes[i].due(); first.IsZero() || !due.IsZero() && due.Before(first) {
			first = due
		}
	}
	return first
}
