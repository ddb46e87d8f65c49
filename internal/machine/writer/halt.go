package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
	"tandem/internal/machine/limits"
	"tandem/internal/run"
)

const (
	// A stop waits five seconds for a run. Halting and coming to rest, one more glance and the last read must fit into that.
	haltWithin   = 3 * time.Second
	glanceWithin = 750 * time.Millisecond

	// stillFor is how long a halted device must stay where it is to count as at rest.
	stillFor = 250 * time.Millisecond
)

// A Halting is one write of a channel's halt.
type Halting struct {
	Channel string      `json:"channel"` // that was moving
	Halt    limits.Halt `json:"halt"`
	Time    time.Time   `json:"time"`
	Failure string      `json:"failure,omitempty"`
}

// Quiet waits for a put that is leaving and, after a stop, halts what the run has set moving.
// Once Halted has ended and Quiet has returned, no put begins but the repeat of such a halt.
func (w *Writer) Quiet() {
	w.putting.Lock()
	defer w.putting.Unlock()
	if errors.Is(context.Cause(w.config.Halted), run.WasStopped) {
		w.sendHalts(w.channels)
	}
}

// sendHalts writes the halts that are due among channels. The caller holds w.putting.
func (w *Writer) sendHalts(channels []*channelState) {
	var haltings []Halting
	for _, c := range channels {
		if c.haltDue != nil {
			haltings = append(haltings, Halting{Channel: c.Channel, Halt: *c.haltDue, Time: time.Now()})
			c.haltDue, c.haltSent = nil, true
		}
	}
	SendHalts(context.WithoutCancel(w.config.Halted), w.config.Driver, haltings)
	w.haltings = append(w.haltings, haltings...)
}

// SendHalts writes halts that an approval covered, all at once, and fills in their failures.
func SendHalts(ctx context.Context, driver channel.Driver, haltings []Halting) {
	ctx, cancel := context.WithTimeout(ctx, haltWithin)
	defer cancel()
	var sending sync.WaitGroup
	for i := range haltings {
		sending.Go(func() {
			h := &haltings[i]
			if err := channel.Interrupt(ctx, driver, h.Halt.Channel, h.Halt.Value); err != nil {
				h.Failure = err.Error()
			}
		})
	}
	sending.Wait()
}

// Haltings lists the halts that have been written, in order.
func (w *Writer) Haltings() []Halting {
	w.putting.Lock()
	defer w.putting.Unlock()
	return slices.Clone(w.haltings)
}

// noteRest follows a put's confirmation. With nothing to show that its motion is over, a device may be moving for as
// long as the run lasts, and its halt stays due. If that motion is a way back, only a stop ends it.
func (w *Writer) noteRest(f *flight, own channel.Reading) {
	c := f.channel
	isOver := c.Separate
	if c.Trigger {
		isOver = !c.Info.Command && !own.Setpoint().Equal(f.value) // it has reset itself
	}
	isOver = isOver || c.Info.Motor != nil || f.moved
	w.putting.Lock()
	defer w.putting.Unlock()
	c.underWay = c.haltSent || !isOver && !f.leg.Move.Back
	if isOver {
		c.haltDue = nil
	}
}

func underWay(channels []*channelState) []*channelState {
	return slices.DeleteFunc(slices.Clone(channels), func(c *channelState) bool { return !c.underWay })
}

// interrupt halts what the run has set moving. Short of a stop, it leaves a device that something else has taken over.
func (w *Writer) interrupt() { w.interruptOnly(w.channels) }

func (w *Writer) interruptOnly(among []*channelState) {
	w.Quiet()
	channels := slices.DeleteFunc(underWay(among), func(c *channelState) bool { return c.Rule.Halt == nil })
	if len(channels) == 0 {
		return
	}
	if !errors.Is(context.Cause(w.config.Halted), run.WasStopped) {
		readings := w.glance(channels)
		channels = slices.DeleteFunc(channels, func(c *channelState) bool {
			r := readings[c.Channel]
			return c.Keeps() && r.Err == nil && !device.Agrees(&c.Target, r.Setpoint(), c.own)
		})
	}
	w.putting.Lock()
	defer w.putting.Unlock()
	w.sendHalts(channels)
}

// glance is a look that works after a stop too, and holds no halt up for long.
func (w *Writer) glance(channels []*channelState) device.Readings {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.config.Halted), glanceWithin)
	defer cancel()
	return channel.ByName(w.config.Driver.Read(ctx, watched(channels)))
}

// wasHalted reports whether the channel's last put was followed by its halt.
func (w *Writer) wasHalted(c *channelState) bool {
	w.putting.Lock()
	defer w.putting.Unlock()
	return c.haltSent
}

// A slowing is a device that is watched until it is at rest.
type slowing struct {
	channel  *channelState
	halted   bool
	position channel.Value
	changed  time.Time // when it came there
	idled    bool      // it has said that it is not moving
	repeated bool      // its halt has been written again
}

// Halt ends the motions that the run has started, and waits until they have ended. It also waits for a device that
// has no halt while that says it is moving, since it may refuse its way back meanwhile. After a stop it waits only briefly.
func (w *Writer) Halt() {
	began := time.Now()
	w.interrupt()
	w.awaitRest(began, w.channels)
}

func (w *Writer) awaitRest(began time.Time, among []*channelState) {
	var waiting []*slowing
	for _, c := range underWay(among) {
		if halted := w.wasHalted(c); !c.waitedFor && (halted || c.Info.State != "") {
			c.waitedFor = true
			waiting = append(waiting, &slowing{channel: c, halted: halted, changed: time.Now()})
		}
	}
	for len(waiting) > 0 {
		var channels []*channelState
		for _, s := range waiting {
			channels = append(channels, s.channel)
		}
		readings, stopped := w.glance(channels), w.config.Halted.Err() != nil
		waiting = slices.DeleteFunc(waiting, func(s *slowing) bool {
			if w.isAtRest(s, readings) {
				s.channel.underWay = false
				return true
			}
			if stopped {
				return !s.halted || time.Since(began) > haltWithin
			}
			stalled := time.Since(s.changed) > max(w.patience(s.channel), haltWithin)
			return stalled || s.halted && time.Since(began) > max(w.blindPatience(s.channel), haltWithin)
		})
		if len(waiting) > 0 {
			time.Sleep(lookEvery)
		}
	}
}

// isAtRest takes one reading of a device that is slowing.
func (w *Writer) isAtRest(s *slowing, readings device.Readings) bool {
	c := s.channel
	moving, position := device.Moving(&c.Target, readings), device.Position(&c.Target, readings)
	advanced := !position.IsZero() && !device.Agrees(&c.Target, position, s.position)
	if advanced || moving && time.Since(c.putAt) < w.blindPatience(c) && !s.halted {
		s.position, s.changed = position, time.Now()
	}
	if !s.halted {
		return !moving
	}
	// A controller can take up a move after the halt that followed it.
	if moving && s.idled && !s.repeated {
		s.repeated = true
		w.putting.Lock()
		c.haltDue = c.Rule.Halt
		w.sendHalts([]*channelState{c})
		w.putting.Unlock()
	}
	s.idled = s.idled || !moving
	own := readings[c.Channel]
	if moving || own.Err != nil || c.unanswered() || time.Since(s.changed) < stillFor {
		return false
	}
	c.position = position
	// A halted motor takes its position for its target. That is the run's own doing.
	if !c.Info.Command && (position.IsZero() || !c.Keeps() || device.Agrees(&c.Target, position, own.Setpoint())) {
		w.note(c, own.Setpoint(), readings)
		c.own = own.Setpoint()
	}
	return true
}

// Motions tells, by the last read, of each device whose last move the run did not see to its end.
func (w *Writer) Motions(final device.Readings) (motions []gate.Motion) {
	failures := map[string]string{}
	for _, h := range w.Haltings() {
		failures[h.Channel] = h.Failure
	}
	for _, c := range w.channels {
		where, position := "", device.Position(&c.Target, final)
		if !position.IsZero() {
			where = " at " + c.Quantity(position)
		}
		mismatch, _ := device.NotArrived(&c.Target, final, c.own)
		switch halted := w.wasHalted(c); {
		case halted && failures[c.Channel] != "":
			text := fmt.Sprintf("%s could NOT be halted%s: %s.", c.Channel, where, failures[c.Channel])
			motions = append(motions, gate.Motion{Text: text, Unhalted: true})
		case halted && c.underWay:
			text := fmt.Sprintf("%s was told to halt, but was still moving%s.", c.Channel, where)
			motions = append(motions, gate.Motion{Text: text, Unhalted: true})
		case halted:
			motions = append(motions, gate.Motion{Text: fmt.Sprintf("%s was halted%s.", c.Channel, where)})
		case c.underWay && c.Rule.Halt == nil && c.Separate && mismatch != "" && w.config.Halted.Err() != nil:
			text := fmt.Sprintf("%s has no halt in the limits, and may go on to %s: %s.", c.Channel, c.Quantity(c.own), mismatch)
			motions = append(motions, gate.Motion{Text: text})
		}
	}
	return motions
}
