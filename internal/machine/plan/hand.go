package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// Faults of a write that did not do what was planned.
var (
	NotConfirmed = fault.Define("plan.not_confirmed", fault.Failed, "Look at the device. If it is only slow, raise its timeout in safety_limits.toml.")
	Disturbed    = fault.Define("plan.disturbed", fault.Failed, "Find out who or what else writes to this channel before you try again.")
)

// trustReadFor is how long a setpoint that was just read is taken to be still there.
const trustReadFor = 20 * time.Millisecond

// A held is what a hand knows of one channel.
type held struct {
	last    channel.Value  // its setpoint, as last read
	own     channel.Value  // its setpoint, as our last put left it
	span    *channel.Range // of its old value, its first, the approved puts and our own
	readAt  time.Time
	seen    int // the hand's count of puts at that read
	putAt   time.Time
	serial  int // the hand's count of puts after its last one
	settled Settling
	touched bool
	cycled  bool         // its last move ended a cycle
	pending <-chan error // a put whose answer has not come
	lost    bool         // a put whose answer never will
}

// unknown reports whether a put may still land.
func (h *held) unknown() bool {
	select {
	case err := <-h.pending:
		h.pending, h.lost = nil, errors.Is(err, channel.Unanswered)
	default:
	}
	return h.pending != nil || h.lost
}

// strays reports whether a path has steps outside all that the plan covers, because of where it starts. A channel that was
// moved by a restart, or by another client, can look as if our own puts had left it there.
func (h *held) strays(m move, path []channel.Value) bool {
	if len(path) < 2 {
		return false
	}
	span, from := widened(h.span, path[len(path)-1]), h.last.Number
	if !m.back && !h.last.Equal(h.own) { // it may now come from the other side, with an overshoot that nobody saw
		return slices.ContainsFunc(path, func(v channel.Value) bool { return !span.Holds(v.Number) })
	}
	return from < span.Min && path[0].Number < span.Min || from > span.Max && path[0].Number > span.Max
}

// A hand makes moves: the only puts in Tandem are its own.
type hand struct {
	driver  channel.Driver
	timeout time.Duration
	hurry   bool // ignore rate limits, as only a rehearsal may

	// halted ends on a stop, and bounds even the wait for an answer.
	halted context.Context
	// mayPut is asked immediately before each put.
	mayPut func() error
	// putting is held from that question until the put has left.
	putting sync.Mutex

	held  map[*Target]*held
	puts  int
	ahead readAhead
}

func newHand(halted context.Context, router *channel.Router, targets []*Target, mayPut func() error) *hand {
	h := &hand{driver: router, timeout: router.Timeout, halted: halted, mayPut: mayPut, held: map[*Target]*held{}, ahead: readAhead{Driver: router}}
	for _, t := range targets {
		h.held[t] = &held{putAt: time.Now(), span: widened(widened(t.planned, t.Old), t.Now)}
		if !t.invalid {
			h.held[t].last, h.held[t].own = t.Now, t.Now
		}
	}
	return h
}

// A put is one value for one channel.
type put struct {
	target *Target
	value  channel.Value
}

// move takes channels to their values together, in rounds of at most one put each.
// It calls ready before every round.
func (h *hand) move(ctx context.Context, moves []move, ready func() error) error {
	if err := h.refresh(moves); err != nil {
		return err
	}
	paths, rounds := make([][]channel.Value, len(moves)), 0
	for i, m := range moves {
		var err error
		state := h.held[m.target]
		if paths[i], err = m.path(state.last); err != nil {
			return err
		}
		if state.strays(m, paths[i]) {
			return Disturbed.New("%s is at %s, and steps from there were not approved", m.target.Channel, m.target.quantity(state.last))
		}
		rounds = max(rounds, len(paths[i]))
	}
	for round := range rounds {
		var puts []put
		var due time.Time
		for i, m := range moves {
			// Shorter paths are spread out, so that all arrive together.
			if made := (round + 1) * len(paths[i]) / rounds; made > round*len(paths[i])/rounds {
				p, state := put{m.target, paths[i][made-1]}, h.held[m.target]
				puts = append(puts, p)
				if at := state.putAt.Add(m.target.pace(state.last, p.value).duration()); at.After(due) && !h.hurry {
					due = at
				}
			}
		}
		if err := cmp.Or(sleep(ctx, time.Until(due)), ready()); err != nil {
			return err
		}
		if err := h.undisturbed(puts); err != nil {
			return err
		}
		if err := h.round(ctx, puts); err != nil {
			return err
		}
	}
	return nil
}

// refresh learns where our puts to other channels have left these: channels can be coupled.
func (h *hand) refresh(moves []move) error {
	var stale []*Target
	for _, m := range moves {
		if h.held[m.target].seen != h.puts {
			stale = append(stale, m.target)
		}
	}
	return h.reread(stale, func(*Target, channel.Value) error { return nil })
}

// undisturbed refuses to write over a value that someone else has put there since our last read.
// A channel that is never written back may reset itself, which matters only if its steps are limited.
func (h *hand) undisturbed(puts []put) error {
	var stale []*Target
	for _, p := range puts {
		if state := h.held[p.target]; !h.trusts(state) && !state.last.IsZero() && (p.target.Rule.Restore || p.target.Rule.MaxStep > 0) {
			stale = append(stale, p.target)
		}
	}
	return h.reread(stale, func(t *Target, now channel.Value) error {
		if last := h.held[t].last; !now.Equal(last) {
			return Disturbed.New("%s was changed from %s to %s by something other than this plan", t.Channel, last, t.quantity(now))
		}
		return nil
	})
}

func (h *hand) trusts(state *held) bool {
	return state.seen == h.puts && time.Since(state.readAt) <= trustReadFor
}

// reread takes the setpoints of targets as their last values, if accept agrees.
func (h *hand) reread(targets []*Target, accept func(*Target, channel.Value) error) error {
	if len(targets) == 0 {
		return nil
	}
	readings := h.look(targets)
	for _, t := range targets {
		r, state := readings[t.Channel], h.held[t]
		switch doubted := t.doubts(readings); {
		case r.Err != nil:
			return cmp.Or(context.Cause(h.halted), error(r.Err))
		case t.info.Command || (r.Severity == channel.Invalid || doubted) && state.last.IsZero():
			continue
		case doubted && !r.Setpoint().Equal(state.last):
			return Disturbed.New("the server of %s may have restarted: %s", t.Channel, placeholder)
		}
		if err := accept(t, r.Setpoint()); err != nil {
			return err
		}
		state.last, state.readAt, state.seen = r.Setpoint(), time.Now(), h.puts
	}
	return nil
}

// look reads targets and their readbacks afresh.
func (h *hand) look(targets []*Target) map[string]channel.Reading {
	return byChannel(h.driver.Read(h.halted, watched(targets)))
}

func watched(targets []*Target) (names []string) {
	for _, t := range targets {
		names = append(names, t.watched()...)
	}
	return names
}

func byChannel(readings []channel.Reading) map[string]channel.Reading {
	named := make(map[string]channel.Reading, len(readings))
	for _, r := range readings {
		named[r.Channel] = r
	}
	return named
}

func (h *hand) patience(t *Target) time.Duration {
	return cmp.Or(Seconds(t.Rule.Timeout).duration(), h.timeout)
}

// round sends puts, waits for every answer, and confirms them.
func (h *hand) round(ctx context.Context, puts []put) error {
	var sent []put
	var failure error
	for _, p := range puts {
		if failure = h.send(ctx, p); failure != nil {
			break
		}
		sent = append(sent, p)
	}
	var answered []put
	for _, p := range sent {
		err := h.await(p)
		if failure = cmp.Or(failure, err); err == nil {
			answered = append(answered, p)
		}
	}
	return cmp.Or(failure, h.confirm(ctx, answered, failure != nil))
}

func (h *hand) send(ctx context.Context, p put) error {
	state := h.held[p.target]
	if state.unknown() {
		return channel.Unanswered.New("%s has an earlier write that was never answered", p.target.Channel)
	}
	h.putting.Lock()
	defer h.putting.Unlock()
	if err := cmp.Or(h.mayPut(), context.Cause(ctx)); err != nil {
		return err
	}
	answer, err := h.driver.Put(h.halted, p.target.Channel, p.value)
	if err != nil {
		return cmp.Or(context.Cause(h.halted), err)
	}
	state.pending, state.touched, state.cycled, state.putAt = answer, true, false, time.Now()
	h.puts++
	state.serial, state.span = h.puts, widened(state.span, p.value)
	return nil
}

// await waits for a put's answer, even through a cancel: the way back needs it.
func (h *hand) await(p put) error {
	state := h.held[p.target]
	last, own := state.last, state.own
	state.last, state.own = p.value, p.value // if it lands late, or cannot be read back, this is ours
	timer := time.NewTimer(time.Until(state.putAt.Add(h.patience(p.target))))
	defer timer.Stop()
	select {
	case err := <-state.pending:
		state.pending, state.lost = nil, errors.Is(err, channel.Unanswered)
		if errors.Is(err, channel.PutFailed) && !p.target.info.Command {
			if now := h.look([]*Target{p.target})[p.target.Channel]; !now.Setpoint().Equal(p.value) {
				state.last, state.own = last, own
			}
		}
		return err
	case <-timer.C:
		return channel.Unanswered.New("the write of %s to %s was not answered within %s", p.target.quantity(p.value), p.target.Channel, h.patience(p.target))
	case <-h.halted.Done():
		return context.Cause(h.halted)
	}
}

// confirm reads until every readback agrees or its time is up. With once, it only notes the setpoints.
func (h *hand) confirm(ctx context.Context, puts []put, once bool) error {
	for pause := time.Millisecond; len(puts) > 0; pause = min(2*pause, 50*time.Millisecond) {
		targets := make([]*Target, len(puts))
		for i, p := range puts {
			targets[i] = p.target
		}
		asked := time.Now()
		readings := byChannel(h.ahead.confirmation(h.halted, watched(targets)))
		var waiting []put
		var failure error
		for _, p := range puts {
			t, state := p.target, h.held[p.target]
			// Only the first read after the answer is taken for our own doing, and not if the server may have restarted.
			ours := pause == time.Millisecond && !t.doubts(readings)
			if r := readings[t.Channel]; r.Err == nil && !t.info.Command && (ours || t.agrees(r.Setpoint(), p.value)) {
				state.last, state.own, state.readAt, state.seen = r.Setpoint(), r.Setpoint(), asked, h.puts
			}
			switch why, final := t.verdict(readings, p.value); {
			case why == "":
				state.settled.Puts++
				state.settled.Seconds += time.Since(state.putAt).Seconds()
			case final || time.Since(state.putAt) > h.patience(t):
				failure = cmp.Or(failure, error(NotConfirmed.New("%s was set to %s, but %s", t.Channel, t.quantity(p.value), why)))
			default:
				waiting = append(waiting, p)
			}
		}
		if puts = waiting; failure != nil || once || len(puts) == 0 {
			return cmp.Or(context.Cause(h.halted), failure)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// verdict says why readings do not show the target at a value, or "". final means that waiting will not help.
func (t *Target) verdict(readings map[string]channel.Reading, want channel.Value) (why string, final bool) {
	if own := readings[t.Channel]; !t.info.Command {
		switch momentary := !t.Rule.Restore && want.Kind == channel.KindEnum; {
		case own.Err != nil:
			return "it cannot be read: " + own.Err.Message, true
		case own.Disabled:
			return "the record is disabled", true
		case own.Severity == channel.Invalid:
			return "it is INVALID (" + own.Status + ")", true
		case !momentary && !t.agrees(own.Setpoint(), want):
			return "it reads " + t.quantity(own.Setpoint()), false
		}
	}
	if t.Rule.Readback == "" || want.IsZero() {
		return "", false
	}
	switch back := readings[t.Rule.Readback]; {
	case back.Err != nil || back.Severity == channel.Invalid:
		return fmt.Sprintf("of its readback %s, %s", back.Channel, found(back)), false
	case back.Disabled:
		return fmt.Sprintf("its readback %s is disabled", back.Channel), true
	case !t.agrees(back.Value, want):
		return fmt.Sprintf("its readback %s reads %s, and the tolerance is %v", back.Channel, t.quantity(back.Value), t.Rule.Tolerance), false
	}
	return "", false
}

// sleep waits, unless ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
