package writer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tandem/internal/machine/envelope"
)

// advance makes moves of the plan's own, as opposed to a way back. The guards and the approved time bind them from start to end.
func (w *Writer) advance(ctx context.Context, moves []envelope.Move, ready func() error) error {
	w.advancing = true
	defer func() { w.advancing = false }()
	return w.travel(ctx, moves, w.forward(ctx, moves, ready))
}

// A watchdog halts the devices of one round if a guard trips, or the approved time ends, while they are on their way.
// It leaves a command alone, since nothing tells how to make the rest of one that was cut short.
// Required conditions are for the start of a move: one such as "the stage is idle" is false all through it.
type watchdog struct {
	writer   *Writer
	channels []*channelState
	cause    error // why it has halted them
}

func (w *Writer) watchdogFor(channels []*channelState) *watchdog {
	if !w.advancing {
		return &watchdog{}
	}
	cannotHalt := func(c *channelState) bool { return c.Rule.Halt == nil || !c.Keeps() }
	return &watchdog{writer: w, channels: slices.DeleteFunc(slices.Clone(channels), cannotHalt)}
}

// look checks once, and reports whether the devices have been halted.
func (d *watchdog) look(ctx context.Context) bool {
	if d.cause != nil || ctx.Err() != nil || len(underWay(d.channels)) == 0 {
		return d.cause != nil
	}
	if d.cause = d.writer.InTime(); d.cause == nil {
		d.cause = d.writer.guards.check(ctx, nil)
	}
	if d.cause != nil {
		d.writer.interruptOnly(d.channels)
	}
	return d.cause != nil
}

// end waits until the halted devices are at rest, and returns why they were halted.
func (d *watchdog) end(ctx context.Context) error {
	d.writer.awaitRest(time.Now(), d.channels)
	if moving := underWay(d.channels); len(moving) > 0 {
		c := moving[0]
		return cmp.Or(context.Cause(ctx), c.blame(NotConfirmed.New("%s did not come to rest after this: %s", c.Channel, d.cause.Error())))
	}
	return cmp.Or(context.Cause(ctx), d.cause)
}
