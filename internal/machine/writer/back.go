package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
)

// A leftAlone is why a way back did not write a channel.
type leftAlone string

func (l leftAlone) Error() string { return string(l) }

const changedByOthers leftAlone = "something else has changed it since this run wrote it"

// groups lists the channels by group, in the order of their first writes.
func (w *Writer) groups() [][]*channelState {
	return envelope.Gather(w.channels, func(c *channelState) int { return c.Group })
}

// Obstacles says, by target, what kept a way back from a channel.
type Obstacles map[string]error

// RollBack takes every channel that it safely can to its old value: group by group, the last first,
// under the same steps, rates and required conditions. Only a stop ends it. It halts what is moving, before and after.
func (w *Writer) RollBack() Obstacles {
	w.Halt()
	defer w.Halt()
	ctx, obstacles := w.config.Halted, Obstacles{}
	for _, group := range slices.Backward(w.groups()) {
		var answered, unanswered []*channelState
		for _, c := range slices.Backward(group) {
			switch {
			case !c.touched:
			case c.NoUndo != "":
				obstacles[c.ID] = leftAlone("it cannot be undone: " + c.NoUndo)
			case c.unanswered():
				unanswered = append(unanswered, c)
			default:
				answered = append(answered, c)
			}
		}
		w.goBack(ctx, group, answered, obstacles)
		late := slices.DeleteFunc(unanswered, (*channelState).unanswered)
		w.goBack(ctx, group, late, obstacles)
	}
	return obstacles
}

// goBack takes some of a group's channels to their old values along one line. A channel that cannot go is entered in
// obstacles, and the others go on without it. A failure that is no channel's own is entered for them all.
func (w *Writer) goBack(ctx context.Context, group, channels []*channelState, obstacles Obstacles) {
	channels = w.stillOurs(channels, obstacles)
	for len(channels) > 0 {
		moves := make([]envelope.Move, len(channels))
		for i, c := range channels {
			moves[i] = envelope.Move{Target: c.ID, To: c.Old, Back: true, IfNeeded: true}
		}
		split, putsBefore := splitWarning(group, channels, obstacles), w.puts
		err := w.travel(ctx, moves, func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return w.guards.hold(ctx, w.required(moves))
		})
		if split != "" && (err == nil || w.puts > putsBefore) {
			w.warn(split)
		}
		if err == nil {
			return
		}
		w.Halt()
		blamed := slices.DeleteFunc(slices.Clone(channels), func(c *channelState) bool { return !c.caused(err) })
		if len(blamed) == 0 {
			blamed = channels
		}
		for _, c := range blamed {
			obstacles[c.ID] = err
		}
		channels = slices.DeleteFunc(slices.Clone(channels), func(c *channelState) bool { return obstacles[c.ID] != nil })
	}
}

// caused reports whether a failure is this channel's own, or that of a condition in its limits.
func (c *channelState) caused(err error) bool {
	if trip, tripped := errors.AsType[*Trip](err); tripped {
		return slices.ContainsFunc(c.Rule.Requires, func(r channel.Condition) bool { return r.String() == trip.Guard.String() })
	}
	own, known := errors.AsType[*envelope.ChannelError](err)
	return known && own.Target == c.ID
}

// stillOurs reads channels, and keeps those that are at the run's own last value or at their old one.
func (w *Writer) stillOurs(channels []*channelState, obstacles Obstacles) (ours []*channelState) {
	readings := w.look(channels)
	for _, c := range channels {
		now, err := w.setpoint(c, readings)
		switch {
		case err != nil:
			obstacles[c.ID] = err
		case !now.Equal(c.own) && !now.Equal(c.Old):
			obstacles[c.ID] = changedByOthers
		default:
			w.note(c, now, readings)
			ours = append(ours, c)
		}
	}
	return ours
}

// splitWarning tells of members that go back while others of their group stay, or is "".
// What they made together, such as a closed bump, is then open, even if the others follow later.
func splitWarning(group, going []*channelState, obstacles Obstacles) string {
	goes := map[string]bool{}
	for _, c := range going {
		goes[c.ID] = true
	}
	var stayed, went []string
	for _, c := range group {
		switch {
		case goes[c.ID]:
			went = append(went, c.Channel)
		case c.touched && (obstacles[c.ID] != nil || c.unanswered() || c.displaced()):
			stayed = append(stayed, c.Channel)
		}
	}
	if len(stayed) == 0 {
		return ""
	}
	return fmt.Sprintf("A group is split: %s went back without %s, which had moved with it.", block.Some(went, ", "), block.Some(stayed, ", "))
}

func (c *channelState) displaced() bool { return c.touched && c.NoUndo == "" && !c.own.Equal(c.Old) }

// Displaced reports whether parking would move anything.
func (w *Writer) Displaced() bool { return slices.ContainsFunc(w.channels, (*channelState).displaced) }

// Park takes the channels to their old values until Unpark. A group stays where it is while
// the limits of a member forbid writing to it. ready is called before every round.
func (w *Writer) Park(ctx context.Context, ready func() error) error {
	for _, group := range slices.Backward(w.groups()) {
		var moves []envelope.Move
		for _, c := range slices.Backward(group) {
			if !c.displaced() {
				continue
			}
			if c.parkedFrom.IsZero() {
				c.parkedFrom = c.own
			}
			moves = append(moves, envelope.Move{Target: c.ID, To: c.Old, Back: true, IfNeeded: true})
		}
		err := w.travel(ctx, moves, func() error {
			if err := ready(); err != nil {
				return err
			}
			return w.guards.hold(ctx, w.required(moves))
		})
		if _, forbidden := errors.AsType[*Trip](err); err != nil && !forbidden {
			return err
		}
	}
	return nil
}

// Unpark returns the parked channels to where the run had them, the first group first. After an interruption, call it again.
func (w *Writer) Unpark(ctx context.Context, ready func() error) error {
	for _, group := range w.groups() {
		var moves []envelope.Move
		for _, c := range group {
			if !c.parkedFrom.IsZero() {
				moves = append(moves, envelope.Move{Target: c.ID, To: c.parkedFrom, Back: true, IfNeeded: true})
			}
		}
		if err := w.advance(ctx, moves, ready); err != nil {
			return err
		}
	}
	for _, c := range w.channels {
		c.parkedFrom = channel.Value{}
	}
	return nil
}

// GiveUpPoint makes Unpark lead to where the present step's freedom began, and not to the point that was parked.
func (w *Writer) GiveUpPoint() {
	w.step.moving = nil
	for id, start := range w.step.start {
		if c := w.byID[id]; c.NoUndo == "" && c.touched {
			c.parkedFrom = start
		}
	}
}
