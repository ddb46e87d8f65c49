package writer

import (
	"context"
	"math"
	"slices"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/limits"
)

// An Arrival says how the last move that changed anything went, so that a measurement can tell what has followed it.
type Arrival struct {
	Serial int // counts the moves
	Ended  time.Time
	Puts   int
	// Completions are those of its last round.
	Completions []Completion
}

// A Completion is one put that its server has finished processing.
type Completion struct {
	Channel  string
	Readback string        // "" unless it showed the move
	Server   string        // "" if the driver cannot tell
	Stamp    time.Time     // of the channel afterwards, on that server's clock
	Took     time.Duration // from the put to its answer
	Trigger  bool
}

// Arrival tells of the last move that changed anything.
func (w *Writer) Arrival() Arrival { return w.arrival }

// travel makes moves together, round by round. Every put of Tandem's comes through here.
// If the limits change on the way, it works out the rest of the route again.
func (w *Writer) travel(ctx context.Context, moves []envelope.Move, ready func() error) error {
	putsBefore, changesBefore := w.puts, w.changes
	defer func() {
		if w.changes > changesBefore {
			w.arrival.Serial++
			w.arrival.Ended, w.arrival.Puts = time.Now(), w.puts-putsBefore
		}
	}()
	if _, err := w.refreshLimits(ctx, moves); err != nil {
		return err
	}
	legs, route, err := w.route(moves)
	for err == nil && len(route) > 0 {
		puts := w.putsOf(legs, route[0])
		if err := channel.Sleep(ctx, w.untilDue(puts)); err != nil {
			return err
		}
		if err := ready(); err != nil {
			return err
		}
		var changed bool
		if changed, err = w.refreshLimits(ctx, moves); err != nil {
			return err
		}
		if changed {
			moves = w.remainders(moves, putsBefore)
			legs, route, err = w.route(moves)
			continue
		}
		route = route[1:]
		err = w.round(ctx, puts, len(route) == 0)
	}
	return err
}

func (w *Writer) remainders(moves []envelope.Move, putsBefore int) (rest []envelope.Move) {
	for _, m := range moves {
		if m, needed := w.remainderOf(m, putsBefore); needed {
			rest = append(rest, m)
		}
	}
	return rest
}

// route works out the puts of moves from where their channels are, and refuses all of them if one may not be sent.
func (w *Writer) route(moves []envelope.Move) ([]envelope.Leg, [][]envelope.Put, error) {
	channels := make([]*channelState, len(moves))
	for i, m := range moves {
		channels[i] = w.byID[m.Target]
	}
	if err := w.findStart(channels); err != nil {
		return nil, nil, err
	}
	legs := make([]envelope.Leg, len(moves))
	for i, c := range channels {
		legs[i] = envelope.Leg{Target: &c.Target, Move: moves[i], From: c.last, Bounds: w.bounds(c, moves[i])}
		// A device that was halted on its way may have the value for its setpoint, and yet be elsewhere. Its steps count from there.
		if w.wasHalted(c) {
			legs[i].Move.IfNeeded = false
			if !moves[i].Back && c.position.IsNumber() && c.last.IsNumber() {
				legs[i].From = c.position
			}
		}
	}
	route, err := envelope.Route(legs)
	if err != nil {
		return nil, nil, err
	}
	for _, round := range route {
		for _, p := range w.putsOf(legs, round) {
			if err := p.permitted(); err != nil {
				return nil, nil, err
			}
		}
	}
	return legs, route, nil
}

// bounds is the range of the present step's freedom for a move within it, or nil.
func (w *Writer) bounds(c *channelState, m envelope.Move) *channel.Range {
	if m.Back || w.steps[w.step.index].Freedom == nil {
		return nil
	}
	if bounds, bounded := w.steps[w.step.index].Freedom.Bounds[c.ID]; bounded {
		return &bounds
	}
	return nil
}

// A put is one value on its way to one channel.
type put struct {
	channel *channelState
	leg     envelope.Leg
	value   channel.Value
}

func (w *Writer) putsOf(legs []envelope.Leg, round []envelope.Put) []put {
	puts := make([]put, len(round))
	for i, p := range round {
		puts[i] = put{w.byID[legs[p.Leg].ID], legs[p.Leg], p.Value}
	}
	return puts
}

// permitted holds a put against the envelope, and against the limits of the approval and those in force.
func (p put) permitted() error {
	c := p.channel
	if c.noRule != nil {
		return c.blame(c.noRule)
	}
	if p.leg.Move.Back && !c.presentRule.Restore && c.approvedRule.Restore {
		return c.blame(envelope.Unsafe.New("the limits now say that %s is never written back", c.Channel))
	}
	for _, rule := range []limits.Rule{c.presentRule, c.approvedRule} {
		target, leg := c.Target, p.leg
		target.Rule, leg.Target = rule, &target
		if _, err := leg.Permit(p.value); err != nil {
			return c.blame(err)
		}
	}
	end, _ := c.Info.Fit(c.Channel, p.leg.Move.To) // Route has fitted it
	if p.value.Equal(end) || p.value.IsNumber() && c.Covers(p.value.Number, p.leg.Move.Back) {
		return nil
	}
	return c.blame(Disturbed.New("%s is at %s, and steps from there were not approved", c.Channel, c.Quantity(c.last)))
}

// untilDue is how long the rate limits still hold a round back.
func (w *Writer) untilDue(puts []put) (wait time.Duration) {
	if w.config.Hurry {
		return 0
	}
	for _, p := range puts {
		c := p.channel
		wait = max(wait, time.Until(c.putAt.Add(c.Pace(c.last, p.value).Duration())))
	}
	return wait
}

// refreshLimits gives each channel the rule that is in force now, and reports whether any has changed.
// Limits that cannot be loaded allow no move forward. The way back then keeps to the last that could.
func (w *Writer) refreshLimits(ctx context.Context, moves []envelope.Move) (changed bool, err error) {
	if w.config.Limits == nil {
		return false, nil
	}
	set, err := w.config.Limits(ctx)
	if err != nil && slices.ContainsFunc(moves, func(m envelope.Move) bool { return !m.Back }) {
		return false, err
	}
	if err != nil || set == w.limits {
		return false, nil //nolint:nilerr // see above
	}
	w.limits = set
	for _, c := range w.channels {
		rule, noRule := set.Rule(c.System, c.Spellings...)
		changed = changed || (noRule == nil) != (c.noRule == nil) || noRule == nil && !rule.Equal(c.presentRule)
		if c.noRule = noRule; noRule == nil {
			c.presentRule, c.Rule = rule, stricter(c.approvedRule, rule)
		}
	}
	return changed, nil
}

// stricter is the approved rule with the smaller steps, the slower rate and the further conditions of a newer one.
func stricter(approved, newer limits.Rule) limits.Rule {
	smaller := func(a, b float64) float64 { // where 0 is no limit
		if a == 0 || b == 0 {
			return math.Max(a, b)
		}
		return math.Min(a, b)
	}
	rule := approved
	rule.MaxStep, rule.MaxRate = smaller(approved.MaxStep, newer.MaxStep), smaller(approved.MaxRate, newer.MaxRate)
	for _, condition := range newer.Requires {
		known := func(other channel.Condition) bool { return other.String() == condition.String() }
		if !slices.ContainsFunc(rule.Requires, known) {
			rule.Requires = append(slices.Clone(rule.Requires), condition)
		}
	}
	return rule
}
