package envelope

import (
	"fmt"
	"math"

	"tandem/internal/machine/channel"
)

// MostPuts bounds a whole plan, ramps included.
const MostPuts = 2_000_000

// A Leg is one channel's part in a move.
type Leg struct {
	*Target
	Move   Move
	From   channel.Value  // zero if it is not known
	Bounds *channel.Range // of a step's freedom, which even an overshoot stays within
}

// A Put is one value for one leg.
type Put struct {
	Leg   int // its place among the legs that were routed
	Value channel.Value
}

// A ChannelError is a failure that one target caused, so that a way back can go on without it.
type ChannelError struct {
	Target string // its ID
	Err    error
}

func (e *ChannelError) Error() string { return e.Err.Error() }
func (e *ChannelError) Unwrap() error { return e.Err }

// Route splits a move into rounds of puts, each fitted to its channel and held against its limits.
//
// The channels keep to a straight line: the one that needs the most steps sets the number of rounds,
// and after each round every channel has gone the same share of its way. One that cannot take values
// in between, such as an enum, is written in the last round. A channel that must be approached from
// the other side aims past its value, and returns to it in further rounds.
func Route(legs []Leg) ([][]Put, error) {
	var outward, returning []stretch
	for i, leg := range legs {
		to, err := leg.Permit(leg.Move.To)
		if err == nil && leg.Move.IfNeeded && to.Equal(leg.From) {
			continue
		}
		if err == nil {
			err = leg.checkStart(to)
		}
		if err != nil {
			return nil, &ChannelError{leg.ID, err}
		}
		turn := leg.turningPoint(to)
		outward = append(outward, stretch{leg: i, from: leg.From, to: turn})
		if !turn.Equal(to) {
			returning = append(returning, stretch{leg: i, from: turn, to: to})
		}
	}
	rounds, err := line(legs, outward)
	if err != nil {
		return nil, err
	}
	more, err := line(legs, returning)
	return append(rounds, more...), err
}

// Permit fits one value of the leg to its channel, and holds it against the limits.
func (l Leg) Permit(v channel.Value) (channel.Value, error) {
	fitted, unfit := l.Info.Fit(l.Channel, v)
	if unfit != nil {
		// Where both object, the facility's limit is the one that the operator knows.
		if v.Kind == channel.KindNumber && l.Info.Kind == channel.KindNumber && !l.Move.Back {
			if err := l.Rule.Check(l.Channel, v); err != nil {
				return v, err
			}
		}
		return v, unfit
	}
	if l.Move.Back && l.Rule.Writable && l.isOnTheWay(v, fitted) {
		return fitted, nil
	}
	if err := l.Rule.CheckFor(l.Channel, l.Info, fitted); err != nil {
		return fitted, err
	}
	if _, known := l.Shown(fitted); !known && !l.Move.Back {
		return fitted, Unsafe.New("nothing tells what the readback %s shows for %s = %s, so that write could not be confirmed",
			l.Rule.Readback, l.Channel, fitted).
			WithHint("Say so in the channel's table in safety_limits.toml: expect = { %q = ... }", fitted.String())
	}
	return fitted, nil
}

// isOnTheWay reports whether a value is the leg's end, or a number between its start and its end.
func (l Leg) isOnTheWay(v, fitted channel.Value) bool {
	if end, err := l.Info.Fit(l.Channel, l.Move.To); err == nil && end.Equal(fitted) {
		return true
	}
	if !v.IsNumber() || !l.From.IsNumber() {
		return false
	}
	return v.Number >= min(l.From.Number, l.Move.To.Number) && v.Number <= max(l.From.Number, l.Move.To.Number)
}

// checkStart refuses a move that must be made in steps or from one side, and cannot be.
func (l Leg) checkStart(to channel.Value) error {
	switch {
	case l.Rule.MaxStep == 0 && l.Rule.Approach == "":
	case to.Kind == channel.KindNumbers:
		return Unsafe.New("%s is an array, which cannot be moved in steps as its limits require", l.Channel)
	case to.Kind == channel.KindNumber && !l.From.IsNumber():
		return l.NoStart("%s must be moved in steps or from one side, but it has no valid value to start from")
	}
	return nil
}

// turningPoint lies past the leg's end, where that must be approached from the other side and the limits
// leave room. Otherwise it is the end itself.
func (l Leg) turningPoint(end channel.Value) channel.Value {
	if l.Rule.Approach == "" || l.Move.Direct || end.Kind != channel.KindNumber {
		return end
	}
	from, to := l.From.Number, end.Number
	room := channel.Range{Min: to, Max: to}
	if l.Rule.Min != nil {
		room.Min = *l.Rule.Min
	}
	if l.Rule.Max != nil {
		room.Max = *l.Rule.Max
	}
	for _, limit := range []*channel.Range{l.Info.Drive, l.Bounds} {
		if limit != nil {
			room = channel.Range{Min: max(room.Min, limit.Min), Max: min(room.Max, limit.Max)}
		}
	}
	below := max(channel.Sum(to, -l.Rule.Overshoot), room.Min)
	above := min(channel.Sum(to, l.Rule.Overshoot), room.Max)
	if l.Info.Integer != nil {
		below, above = math.Ceil(below), math.Floor(above)
	}
	switch {
	case !room.Holds(to):
	case l.Rule.Approach == "below" && to < from:
		return channel.Number(below)
	case l.Rule.Approach == "above" && to > from:
		return channel.Number(above)
	}
	return end
}

// A stretch is a straight piece of one leg.
type stretch struct {
	leg      int
	from, to channel.Value
}

// line lists the rounds that take several stretches side by side.
func line(legs []Leg, stretches []stretch) ([][]Put, error) {
	needs, rounds := make([]int, len(stretches)), 0
	for i, s := range stretches {
		var err error
		if needs[i], err = legs[s.leg].stepsFor(s); err != nil {
			return nil, &ChannelError{legs[s.leg].ID, err}
		}
		rounds = max(rounds, needs[i])
	}
	if rounds*len(stretches) > MostPuts {
		return nil, Unsafe.New("moving %d channels together in %d steps takes more than %d writes", len(stretches), rounds, MostPuts)
	}
	route := make([][]Put, rounds)
	for i, s := range stretches {
		leg, parts := legs[s.leg], needs[i]
		if leg.takesAnyNumberOn(s) {
			parts = rounds
		}
		at := s.from
		for part := 1; part <= parts; part++ {
			v, err := leg.pointOn(s, part, parts)
			if err != nil {
				return nil, &ChannelError{leg.ID, err}
			}
			// Rounding can leave a step with nothing to do. A write of the present value is still made, once.
			if v.Equal(at) && (part < parts || !s.from.Equal(v)) {
				continue
			}
			round := (part*rounds+parts-1)/parts - 1
			route[round] = append(route[round], Put{s.leg, v})
			at = v
		}
	}
	return route, nil
}

// stepsFor is the least number of equal steps that are no larger than max_step.
func (l Leg) stepsFor(s stretch) (int, error) {
	largest := l.Rule.MaxStep
	if largest == 0 || s.to.Kind != channel.KindNumber {
		return 1, nil
	}
	if l.Info.Integer != nil {
		largest = math.Floor(largest)
	}
	// The allowance keeps a move of exactly max_step, as decimals round it, in one put.
	steps := max(1, math.Ceil(math.Abs(s.to.Number-s.from.Number)/largest-1e-9))
	if largest == 0 || steps > MostPuts {
		return 0, Unsafe.New("%s cannot get from %s to %s in steps of %v", l.Channel, s.from, s.to, l.Rule.MaxStep)
	}
	return int(steps), nil
}

// takesAnyNumberOn reports whether a stretch may be cut into more steps than its own limits ask for.
func (l Leg) takesAnyNumberOn(s stretch) bool {
	if !s.from.IsNumber() || !s.to.IsNumber() || l.Rule.Allowed != nil {
		return false
	}
	if !l.Keeps() && l.Rule.MaxStep == 0 { // each put to it may be a command
		return false
	}
	_, err := l.Permit(s.from)
	return err == nil
}

// pointOn is the value at the end of one of a stretch's equal parts.
func (l Leg) pointOn(s stretch, part, parts int) (channel.Value, error) {
	v := s.to
	if part < parts {
		v = channel.Number(channel.Between(s.from.Number, s.to.Number, part, parts))
		if l.Info.Integer != nil {
			v.Number = math.Round(v.Number)
		}
	}
	v, err := l.Permit(v)
	if err != nil {
		return v, fmt.Errorf("on the way from %s to %s, %w", s.from, s.to, err)
	}
	return v, nil
}
