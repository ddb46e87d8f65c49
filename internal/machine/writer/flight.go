package writer

import (
	"cmp"
	"math"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
	"tandem/internal/machine/envelope"
)

// A flight is a put from its sending to its confirmation.
type flight struct {
	put
	before    channel.Value // the setpoint that it replaces
	ownBefore channel.Value // and the run's own value until then
	start     channel.Value // the readback at that time
	took      time.Duration // until its answer
	nearest   float64       // that the readback has come to the value
	advanced  time.Time     // when it last came nearer
	moving    bool          // its device said so at the last look
	moved     bool          // it has said so, and has stopped
}

// follow takes note of one look at a device that is on its way. One that says it moves must be confirmed by its read value.
func (f *flight) follow(readings device.Readings) {
	c := f.channel
	wasMoving := f.moving
	f.moving = device.Moving(&c.Target, readings)
	if f.moving && device.MayConfirmItself(&c.Target) {
		c.confirmByReadValue()
	}
	if wasMoving && !f.moving {
		f.moved, f.advanced = true, time.Now()
	}
	f.observe(device.Position(&c.Target, readings))
}

// observe notes whether the readback has come nearer to the value, by more than noise within the tolerance could.
func (f *flight) observe(position channel.Value) {
	if !position.IsNumber() || !f.value.IsNumber() {
		return
	}
	if distance := math.Abs(position.Number - f.value.Number); distance < f.nearest-f.channel.Rule.Tolerance/4 {
		f.nearest, f.advanced = distance, time.Now()
	}
}

func (w *Writer) patience(c *channelState) time.Duration {
	return cmp.Or(envelope.Seconds(c.Rule.Timeout).Duration(), w.config.Timeout)
}

// blindPatience is for a device that says it is moving, and shows no progress.
func (w *Writer) blindPatience(c *channelState) time.Duration {
	return cmp.Or(envelope.Seconds(c.Rule.Timeout).Duration(), 15*w.config.Timeout)
}

// overdue reports whether a put has had its time. A timeout in the limits counts from the put. The default counts from
// the readback's last advance, so a slow device fails only when it stalls. A motor also gets the time that its move needs.
func (w *Writer) overdue(f *flight) bool {
	c, stalled := f.channel, time.Since(f.advanced)
	switch motor := c.Info.Motor; {
	case c.Rule.Timeout > 0:
		return time.Since(c.putAt) > w.patience(c)
	case f.moving && motor != nil && motor.Speed > 0:
		needs := c.Travel(f.start, f.value) + envelope.Seconds(motor.Overhead)
		return stalled > w.patience(c)+envelope.Seconds(motor.Overhead).Duration() && time.Since(c.putAt) > needs.Duration()+w.patience(c)
	case f.moving:
		return stalled > w.blindPatience(c)
	}
	return stalled > w.patience(c)
}

func (f *flight) notConfirmed(why string, final bool, setpoint channel.Value) error {
	c := f.channel
	err := NotConfirmed.New("%s was set to %s, but %s", c.Channel, c.Quantity(f.value), why)
	if !final {
		err.Message += " after " + envelope.Seconds(time.Since(c.putAt).Seconds()).String()
	}
	switch {
	case final:
		return err.WithHint("Look at the device.")
	case c.Rule.Restore && !setpoint.Equal(f.value) && device.LooksReset(&c.Target, setpoint):
		return err.WithHint("%s", ResetHint)
	}
	return err
}

// shownBy reports whether a readback that agrees with the value is evidence of the put. It is not if it
// agreed before the put, unless it has since gone at least half of the step in the right direction.
func (f *flight) shownBy(position channel.Value) bool {
	if !f.value.IsNumber() || !f.before.IsNumber() || !f.start.IsNumber() || !position.IsNumber() {
		return true
	}
	step := f.value.Number - f.before.Number
	if step == 0 || !device.Agrees(&f.channel.Target, f.start, f.value) || position.Number == f.value.Number {
		return true
	}
	return (position.Number-f.start.Number)/step >= 0.5
}
