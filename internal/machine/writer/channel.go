package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/limits"
)

// Disturbed is the fault of a channel that something else has changed under a plan.
var Disturbed = fault.Define("plan.disturbed", fault.Failed, "Find out who or what else writes to this channel before you try again.")

// NotReady is the fault of a device that would not act on a write as planned.
var NotReady = fault.Define("plan.device_not_ready", fault.Failed,
	"Look at the device, and find out who or what has put it in that state.")

const (
	// freshFor is how long a setpoint that was just read is taken to be still there.
	freshFor = 20 * time.Millisecond

	// Held channels are read with every measurement or, if there are more than fewHeld, every verifyEvery.
	fewHeld     = 200
	verifyEvery = 250 * time.Millisecond
)

// channelState is what the writer last read from a channel and last wrote to it.
type channelState struct {
	envelope.Target             // whose Rule is the stricter of the two below
	approvedRule    limits.Rule // as the approver saw it
	presentRule     limits.Rule // as it is in force now
	noRule          error       // why none is in force now

	last     channel.Value // its setpoint, as last read
	own      channel.Value // its setpoint, as our last put left it
	position channel.Value // its readback, as last read
	readAt   time.Time
	readPuts int // the writer's count of puts at that read

	touched bool // the run has written it
	held    bool // and counts on it to stay at own
	cycled  bool // its last move ended a cycle
	putAt   time.Time
	lastPut int          // the writer's count of puts after its last one
	pending <-chan error // a put whose answer has not come
	lost    bool         // a put whose answer never will

	confirmed bool // its readback showed its last move
	coarse    bool // its readback does not show moves within the tolerance
	alarm     string
	settling  Settling

	underWay  bool         // nothing has shown that the motion of its last put is over
	waitedFor bool         // Halt has watched that motion
	haltDue   *limits.Halt // that would end it; guarded by Writer.putting
	haltSent  bool         // likewise

	parkedFrom channel.Value // zero unless it is parked
}

func newChannelState(t envelope.Target) *channelState {
	if t.Range != nil {
		t.Range = new(*t.Range)
	}
	if t.Rule.Halt != nil {
		t.Rule.Halt = new(*t.Rule.Halt)
	}
	t.Shows = maps.Clone(t.Shows)
	c := &channelState{Target: t, approvedRule: t.Rule, presentRule: t.Rule, position: t.Readback, putAt: time.Now()}
	c.touched = !t.Old.Equal(t.Now)
	if !t.Invalid {
		c.last, c.own = t.Now, t.Now
	}
	if t.Follows {
		c.confirmByReadValue()
		c.position = t.Now
	}
	return c
}

// confirmByReadValue makes a TANGO attribute its own readback.
func (c *channelState) confirmByReadValue() {
	c.Rule.Readback, c.approvedRule.Readback, c.Separate = c.Channel, c.Channel, true
}

// unanswered reports whether a put may still land.
func (c *channelState) unanswered() bool {
	select {
	case err := <-c.pending:
		c.pending, c.lost = nil, errors.Is(err, channel.Unanswered)
	default:
	}
	return c.pending != nil || c.lost
}

func (c *channelState) blame(err error) error { return &envelope.ChannelError{Target: c.ID, Err: err} }

func (c *channelState) changedTo(now channel.Value) error {
	err := Disturbed.New("%s was changed from %s to %s by something other than this plan", c.Channel, c.last, c.Quantity(now))
	if c.touched && device.LooksReset(&c.Target, now) {
		err = err.WithHint("%s", ResetHint)
	}
	return c.blame(err)
}

// ResetHint is for a channel that is back where the plan found it.
const ResetHint = "If it is a command that resets itself, give it restore = false in safety_limits.toml. " +
	"Otherwise, find out what put it back."

// checkReady refuses puts to devices that would not act on them as planned.
func (w *Writer) checkReady(puts []put) error {
	var channels []*channelState
	for _, p := range puts {
		if device.HasStatus(&p.channel.Target) {
			channels = append(channels, p.channel)
		}
	}
	readings := w.look(channels)
	for _, p := range puts {
		if why := device.NotReady(&p.channel.Target, readings, p.leg.Move.Back); why != "" {
			return cmp.Or(context.Cause(w.config.Halted), p.channel.blame(NotReady.New("%s was not written: %s", p.channel.Channel, why)))
		}
	}
	return nil
}

func watched(channels []*channelState) (names []string) {
	for _, c := range channels {
		names = append(names, device.Watched(&c.Target)...)
	}
	return names
}

// look reads channels and their readbacks afresh.
func (w *Writer) look(channels []*channelState) device.Readings {
	if len(channels) == 0 {
		return nil
	}
	return channel.ByName(w.config.Driver.Read(w.config.Halted, watched(channels)))
}

// setpoint is what readings say a channel is set to. It is zero where that means nothing, as for a command.
func (w *Writer) setpoint(c *channelState, readings device.Readings) (channel.Value, error) {
	r, placeholder := readings[c.Channel], device.HasPlaceholder(&c.Target, readings)
	switch {
	case r.Err != nil && w.config.Halted.Err() != nil:
		return channel.Value{}, context.Cause(w.config.Halted)
	case r.Err != nil:
		return channel.Value{}, c.blame(r.Err)
	case c.Info.Command || c.last.IsZero() && (r.Severity == channel.Invalid || placeholder):
		return channel.Value{}, nil
	case placeholder && !r.Setpoint().Equal(c.last):
		return channel.Value{}, c.blame(Disturbed.New("the server of %s may have restarted: %s", c.Channel, envelope.Placeholder))
	}
	return r.Setpoint(), nil
}

// note takes a setpoint that has just been read as the channel's last value.
func (w *Writer) note(c *channelState, now channel.Value, readings device.Readings) {
	c.last, c.readAt, c.readPuts = now, time.Now(), w.puts
	if _, read := readings[c.Rule.Readback]; read {
		c.position = device.Position(&c.Target, readings)
	}
}

// findStart reads the channels of a move where puts have gone out since their last read. Channels can be
// coupled, so one that the run does not hold starts from wherever it is found. One that it holds must not have moved.
func (w *Writer) findStart(channels []*channelState) error {
	stale := slices.DeleteFunc(slices.Clone(channels), func(c *channelState) bool { return c.readPuts == w.puts })
	readings := w.look(stale)
	for _, c := range stale {
		now, err := w.setpoint(c, readings)
		if err != nil {
			return err
		}
		if now.IsZero() {
			continue
		}
		if moved := !c.last.IsZero() && !now.Equal(c.last); moved && c.held {
			return c.changedTo(now)
		} else if moved && c.Keeps() {
			w.warn(fmt.Sprintf("%s had gone from %s to %s by the time that the plan came to it.", c.Channel, c.last, c.Quantity(now)))
		}
		w.note(c, now, readings)
	}
	return nil
}

// checkUnchanged refuses to write over a value that something else has put there since the last read.
// A channel that is never written back may reset itself, which matters only if its steps are limited.
func (w *Writer) checkUnchanged(channels []*channelState) error {
	stale := slices.DeleteFunc(slices.Clone(channels), func(c *channelState) bool {
		fresh := c.readPuts == w.puts && time.Since(c.readAt) <= freshFor
		return fresh || c.last.IsZero() || !c.Keeps() && c.Rule.MaxStep == 0
	})
	return w.compare(stale, w.look(stale))
}

// compare holds readings against the channels' last values.
func (w *Writer) compare(channels []*channelState, readings device.Readings) error {
	for _, c := range channels {
		now, err := w.setpoint(c, readings)
		if err != nil {
			return err
		}
		if now.IsZero() {
			continue
		}
		if !now.Equal(c.last) {
			return c.changedTo(now)
		}
		w.note(c, now, readings)
	}
	return nil
}

func (w *Writer) heldChannels() []*channelState {
	return slices.DeleteFunc(slices.Clone(w.channels), func(c *channelState) bool { return !c.held })
}

// Read takes a measurement. In the same request it reads the channels that the run has set, and it
// fails if one of them has been changed: the measurement would then be of some other setting.
func (w *Writer) Read(ctx context.Context, names []string) ([]channel.Reading, error) {
	held := w.heldChannels()
	if len(held) > fewHeld && time.Since(w.verified) < verifyEvery {
		held = nil
	} else {
		w.verified = time.Now()
	}
	readings := w.config.Driver.Read(ctx, slices.Concat(names, watched(held)))
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return readings[:len(names)], w.compare(held, channel.ByName(readings[len(names):]))
}

// Verify reads every channel that the run has set, and fails if one is no longer as the run left it.
func (w *Writer) Verify() error {
	held := w.heldChannels()
	return w.compare(held, w.look(held))
}

// Status is what the writer knows of one channel, for a report.
type Status struct {
	Channel, Units string
	Value          channel.Value // its setpoint, as last read
	Touched        bool
	Confirmed      bool   // a separate readback showed its last move
	Cycled         bool   // its last move ended a cycle
	Alarm          string // at the end of its last move
	Settling       Settling
}

// Settling is the time from a channel's puts to their confirmation, in all.
type Settling struct {
	Channel string  `json:"channel"`
	Puts    int     `json:"puts"`
	Seconds float64 `json:"seconds"`
}

// Status tells of one target. It is zero for a channel outside the envelope.
func (w *Writer) Status(id string) Status {
	c := w.byID[id]
	if c == nil {
		return Status{}
	}
	settling := c.settling
	settling.Channel = c.Channel
	return Status{Channel: c.Channel, Units: c.Units, Value: c.last.Clone(),
		Touched: c.touched, Confirmed: c.confirmed, Cycled: c.cycled, Alarm: c.alarm, Settling: settling}
}
