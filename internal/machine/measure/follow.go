package measure

import (
	"context"
	"slices"
	"time"
)

const (
	// Horizon is how long a channel is watched before it is taken not to respond. A dwell can make it longer.
	Horizon = 4 * time.Second
	// longestLag is what the horizon must leave, besides the period of a channel that updates slowly.
	longestLag = 3250 * time.Millisecond
	// giveUpAfter ends the wait for a channel that keeps changing.
	giveUpAfter = 20 * time.Second
	// mostGiveUps is how often that can happen, with a longer wait each time, before the channel is no longer waited for.
	mostGiveUps = 2
	// leastQuiet is how long a channel must hold still after a move of several puts.
	leastQuiet = 20 * time.Millisecond
)

// A watch is the wait for some channels to follow one move.
type watch struct {
	request Request
	traces  []*trace // nil for a channel that has already been seen after this move
	now     time.Duration
	// slowestSeen is the longest known delay among the channels that have responded to this move, or -1.
	slowestSeen time.Duration
}

// follow reads until every channel has followed the last move, and returns the last readings.
func (m *Meter) follow(ctx context.Context, request Request, p *Point) ([]look, error) {
	arrival, dwellEnds := m.source.Arrival(), time.Now().Add(request.Dwell)
	w := &watch{request: request, traces: make([]*trace, len(request.Names))}
	// A move of long ago has had its time. What was still changing then is watched from now on.
	since, longAgo := arrival.Ended, time.Since(arrival.Ended) > giveUpAfter
	if longAgo {
		since = time.Now()
	}
	for i, name := range request.Names {
		h := m.habit(name)
		if h.giveUps >= mostGiveUps {
			p.Unsettled = include(p.Unsettled, i)
			continue
		}
		if h.unsettled || !longAgo && h.serial != arrival.Serial && !h.instant {
			w.traces[i] = newTrace(h, since)
			if h.serial == arrival.Serial-1 {
				w.traces[i].puts, w.traces[i].clean = arrival.Puts, arrival.Puts == 1
			}
		}
	}
	var periods <-chan map[string]time.Duration
	for first := true; ; first = false {
		if !w.watching() {
			if err := request.Wait(time.Until(dwellEnds)); err != nil {
				return nil, err
			}
		}
		asked := time.Now()
		readings, err := m.read(ctx, request.Names)
		if err != nil {
			return nil, err
		}
		// What the first look finds has followed at once, unless that look came late.
		if w.now = asked.Sub(since); first && w.now < leastQuiet {
			w.now = 0
		}
		for i, t := range w.traces {
			if t != nil && !t.proven {
				t.proven = readings[i].Err != nil || first && t.habit.provenBy(arrival, readings[i].Reading)
				t.add(readings[i], w.now)
				t.checkReturn(readings[i], request.Before, i)
			}
		}
		if first && w.watching() {
			periods = m.askPeriods(ctx, w)
		}
		w.takePeriods(periods)
		if waiting := w.waiting(); !waiting && !asked.Before(dwellEnds) || !waiting && request.Dwell == 0 {
			p.Moved = slices.ContainsFunc(w.traces, func(t *trace) bool { return t != nil })
			p.Waited = w.now
			w.learn(p)
			return readings, nil
		}
		if w.watching() {
			if err := request.Wait(pollInterval(w.now, time.Since(asked))); err != nil {
				return nil, err
			}
		}
	}
}

// pollInterval grows with the wait, and leaves a server that is slow to read alone for most of the time.
func pollInterval(waited, readTook time.Duration) time.Duration {
	return max(min(max(waited/10, 2*time.Millisecond), 40*time.Millisecond), min(2*readTook, 100*time.Millisecond))
}

// askPeriods asks, in the background, about the channels that are watched for the first time.
func (m *Meter) askPeriods(ctx context.Context, w *watch) <-chan map[string]time.Duration {
	var names []string
	for i, t := range w.traces {
		if t != nil && !t.proven && !t.habit.studied {
			names = append(names, w.request.Names[i])
		}
	}
	if m.periods == nil || len(names) == 0 {
		return nil
	}
	answer := make(chan map[string]time.Duration, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, Horizon/2)
		defer cancel()
		answer <- m.periods(ctx, names)
	}()
	return answer
}

func (w *watch) takePeriods(answer <-chan map[string]time.Duration) {
	select {
	case periods := <-answer:
		for i, t := range w.traces {
			if t != nil {
				t.habit.period = max(t.habit.period, periods[w.request.Names[i]])
			}
		}
	default:
	}
}

func (w *watch) watching() bool {
	return slices.ContainsFunc(w.traces, func(t *trace) bool { return t != nil && !t.proven })
}

// waiting reports whether some channel may yet change because of the move.
func (w *watch) waiting() (waiting bool) {
	w.slowestSeen = -1
	for _, t := range w.traces {
		if t != nil && t.response.seen && !t.habit.instant {
			w.slowestSeen = max(w.slowestSeen, t.habit.longestDelay())
		}
	}
	for _, t := range w.traces {
		if t == nil || t.proven || w.now >= w.needed(t) {
			continue
		}
		if w.now >= t.horizon() && t.response.seen {
			t.explainByDrift(w.now)
		}
		if w.now >= t.givenUp() {
			t.explainByWander()
			continue
		}
		waiting = waiting || w.now < w.needed(t)
	}
	return waiting
}

func (t *trace) horizon() time.Duration {
	return max(Horizon, longestLag+max(t.habit.period, t.period())*11/10)
}

func (t *trace) givenUp() time.Duration {
	return max(giveUpAfter, 3*t.horizon(), 3*t.habit.longestDelay())
}

// studies reports whether a channel must be watched for the whole horizon, since too little is known of it.
func (w *watch) studies(t *trace) bool {
	h := t.habit
	switch newKnob := h.knob != w.request.Knob; {
	case !h.studied || t.astray && !t.response.seen && !h.checkedReturn:
		return true
	case !h.responds():
		alone := w.slowestSeen < 0
		missed := w.request.Last && h.shortestBlind < Horizon
		weak := w.request.Farthest && (alone || !h.checkedFarthest)
		return t.response.seen || newKnob && len(t.values) > 0 || h.updates && (missed || weak)
	case t.response.seen || w.hasPeer(t):
		return false
	default:
		// Nothing like it has followed yet, though it was expected to. With noise, that may be a step too small to see.
		return newKnob || h.responded && !h.noisy()
	}
}

// hasPeer reports whether a channel that is about as slow has responded to this move.
func (w *watch) hasPeer(t *trace) bool { return w.slowestSeen >= t.habit.longestDelay()*7/10 }

// needed is how long after the move a channel may be taken, by what its trace shows so far.
func (w *watch) needed(t *trace) time.Duration {
	h, last := t.habit, t.response.last
	// A reading without noise that has followed this knob, and now shows nothing, is more likely late than level.
	missing := !t.response.seen && h.responds() && h.responded && !h.noisy() && h.knob == w.request.Knob
	if (missing || t.isDue()) && (t.response.seen || !w.hasPeer(t)) {
		return max(t.horizon(), min(8*h.typicalDelay(), giveUpAfter*3/4), 2*last)
	}
	// Noise that is barely known has a wide band, in which the slow end of a response would be lost. The first moves take time to learn it.
	if t.response.seen && len(h.delays) < 3 && max(h.period, t.period()) > 0 && slices.ContainsFunc(t.noise, noise.isBarelyKnown) {
		return max(3*t.horizon(), 2*last)
	}
	if w.studies(t) {
		return max(t.horizon(), 2*last+max(h.period, t.period()), min(3*h.longestDelay(), giveUpAfter*3/4))
	}
	if !h.responds() && w.slowestSeen < 0 {
		return h.period // with nothing else to go by, a response further on must not slip between two updates
	}
	if !h.responds() {
		return 0
	}
	delay := h.longestDelay()
	usual := delay*5/4 + h.period
	if h.gradual {
		usual = delay*3/2 + h.period
	}
	switch {
	case !t.response.seen && h.responded && !w.hasPeer(t):
		return 3*delay + h.period
	case !t.response.seen:
		return max(usual, w.latestChange()+delay/8)
	}
	// One put gives one change, which the next update must bear out. While there have been fewer changes than puts, another may come.
	quiet := max(delay/8, h.period*11/10)
	if counted := h.countable() && t.puts > 1 && t.response.steps >= t.puts; !t.clean && !counted {
		quiet = max(leastQuiet, usual)
	}
	if h.gradual || t.response.steps > 1 && t.clean {
		return max(usual, last+max(quiet, last/3, 2*h.period))
	}
	if h.noisy() || h.manySteps {
		return max(usual, last+quiet)
	}
	return max(slices.Min(h.delays)/2, last+quiet)
}

func (w *watch) latestChange() (last time.Duration) {
	for _, t := range w.traces {
		if t != nil && !t.proven {
			last = max(last, t.response.last)
		}
	}
	return last
}

// learn updates the habits from a finished watch, and notes in the point which channels had not settled.
func (w *watch) learn(p *Point) {
	for i, t := range w.traces {
		if t == nil || t.habit.instant {
			continue
		}
		h := t.habit
		if !t.proven && !t.response.seen && t.clean && len(t.stamped) == 1 && h.period == 0 && w.now >= Horizon && t.stamped[0] < longestLag {
			// Its value has not changed here, but it was processed once, and so shows how late it would have.
			t.response = response{seen: true, last: t.stamped[0]}
			h.byStamp = true
		}
		if t.proven || !t.response.seen {
			h.shortestBlind = min(h.shortestBlind, w.now)
		}
		if t.proven {
			continue
		}
		if h.refutesDrift(t) {
			p.Late = include(p.Late, i)
			continue
		}
		h.everSeen = h.everSeen || t.response.seen
		h.unsettled = t.response.seen && w.now >= t.givenUp() && t.response.last > w.now*4/5
		if h.unsettled {
			h.giveUps++
			h.delays = latest(append(h.delays, w.now), 5)
			p.Unsettled = include(p.Unsettled, i)
			continue
		}
		if t.count() {
			p.Late = include(p.Late, i)
		} else if w.now >= Horizon {
			h.period = max(h.period, t.period())
			h.studied = true
			h.restless = h.restless || h.period > 0 && t.changes >= max(3, len(t.stamped)*3/4)
		}
		h.checkedFarthest = h.checkedFarthest || w.request.Farthest
		h.checkedReturn = h.checkedReturn || t.astray
		h.noise, h.knob, h.responded = t.noise, w.request.Knob, t.response.seen
		h.updates = h.updates || len(t.stamped) > 0 || len(t.values) > 1
		if t.response.seen {
			h.delays, h.silences = latest(append(h.delays, t.response.last), 5), 0
			h.gradual = h.gradual || t.response.steps > 2 && (t.clean || h.period > 0)
			continue
		}
		// A channel that changed once, and never again with a move, did so by itself.
		if h.silences++; h.silences >= 3 && len(h.delays) == 1 {
			h.delays = nil
		}
	}
}
