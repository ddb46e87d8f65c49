package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
)

// NotConfirmed is the fault of a write that did not do what was planned.
var NotConfirmed = fault.Define("plan.not_confirmed", fault.Failed,
	"Look at the device. If it is only slow, give it a timeout in safety_limits.toml, or raise control.timeout.")

// lookEvery is the longest time between two looks at a device that is on its way.
const lookEvery = 50 * time.Millisecond

// round sends puts, waits for every answer, and confirms them. last says that it ends a move.
func (w *Writer) round(ctx context.Context, puts []put, last bool) error {
	channels := make([]*channelState, len(puts))
	for i, p := range puts {
		channels[i] = p.channel
	}
	if err := w.checkUnchanged(channels); err != nil {
		return err
	}
	if err := w.checkReady(puts); err != nil {
		return err
	}
	w.arrival.Completions = nil
	var sent, answered []*flight
	var failure error
	for _, p := range puts {
		f := &flight{put: p, before: p.channel.last, ownBefore: p.channel.own, start: p.channel.position, nearest: math.Inf(1)}
		if failure = w.send(ctx, p); failure != nil {
			break
		}
		f.advanced = time.Now()
		f.observe(f.start)
		sent = append(sent, f)
	}
	dog := w.watchdogFor(channelsOf(sent))
	for _, f := range sent {
		if failure != nil {
			w.interrupt() // the others must not travel on while their answers are awaited
		}
		if err := w.await(ctx, f, dog); err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		answered = append(answered, f)
	}
	if slices.ContainsFunc(channels, w.wasHalted) && ctx.Err() != nil {
		failure = context.Cause(ctx)
	}
	if failure == nil && dog.cause == nil {
		return w.confirm(ctx, answered, last, dog)
	}
	w.noteResults(answered, w.look(channelsOf(answered)), true)
	if failure != nil {
		return failure
	}
	return dog.end(ctx)
}

func channelsOf(flights []*flight) []*channelState {
	channels := make([]*channelState, len(flights))
	for i, f := range flights {
		channels[i] = f.channel
	}
	return channels
}

// send makes the last checks and the put.
func (w *Writer) send(ctx context.Context, p put) error {
	c := p.channel
	if c.unanswered() {
		return c.blame(channel.Unanswered.New("%s has an earlier write that was never answered", c.Channel))
	}
	if err := p.permitted(); err != nil {
		return err
	}
	w.putting.Lock()
	defer w.putting.Unlock()
	if err := w.config.MayPut(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	sentAt := time.Now()
	answer, err := w.config.Driver.Put(w.config.Halted, c.Channel, p.value)
	if err != nil {
		return cmp.Or(context.Cause(w.config.Halted), c.blame(err))
	}
	w.puts++
	if !c.Keeps() || !p.value.Equal(c.last) {
		w.changes++
	}
	c.pending, c.putAt, c.lastPut = answer, sentAt, w.puts
	c.last, c.own = p.value, p.value // if it lands late, or cannot be read back, this is ours
	c.touched, c.held, c.cycled, c.confirmed = true, c.Keeps(), false, false
	c.underWay, c.waitedFor, c.haltDue, c.haltSent = true, false, c.Rule.Halt, false
	return nil
}

// await waits for a put's answer, even through a cancel: the way back needs it. A halt brings that answer sooner.
func (w *Writer) await(ctx context.Context, f *flight, dog *watchdog) error {
	c, cancelled := f.channel, ctx.Done()
	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	for {
		select {
		case err := <-c.pending:
			f.took = time.Since(c.putAt)
			c.pending, c.lost = nil, errors.Is(err, channel.Unanswered)
			if err == nil {
				return nil
			}
			if errors.Is(err, channel.PutFailed) && !c.Info.Command {
				if now := w.look([]*channelState{c})[c.Channel]; !now.Setpoint().Equal(f.value) {
					c.last, c.own = f.before, f.ownBefore
				}
			}
			return c.blame(err)
		case <-w.config.Halted.Done():
			return context.Cause(w.config.Halted)
		case <-cancelled:
			cancelled = nil
			w.interrupt()
		case <-tick.C:
			dog.look(ctx)
		}
		if (c.Separate || c.Info.Motor != nil) && c.Rule.Timeout == 0 {
			f.follow(w.look([]*channelState{c}))
		}
		if w.overdue(f) && len(c.pending) == 0 {
			return c.blame(channel.Unanswered.New("the write of %s to %s was not answered within %s", c.Quantity(f.value), c.Channel, w.patience(c)))
		}
	}
}

// noteResults takes what the setpoints read after their puts as the run's own values. A device may round a value,
// so the first read after the answer counts whatever it shows, unless the server may have restarted.
func (w *Writer) noteResults(flights []*flight, readings device.Readings, first bool) {
	for _, f := range flights {
		c, r := f.channel, readings[f.channel.Channel]
		if r.Err != nil || c.Info.Command || device.Diverted(&c.Target, readings, f.before, f.value) {
			continue
		}
		if first && !device.HasPlaceholder(&c.Target, readings) || device.Agrees(&c.Target, r.Setpoint(), f.value) {
			w.note(c, r.Setpoint(), readings)
			c.own = r.Setpoint()
		}
	}
}

// confirm reads until every device has arrived, or one will not.
func (w *Writer) confirm(ctx context.Context, flights []*flight, last bool, dog *watchdog) error {
	for pause, first := time.Millisecond, true; len(flights) > 0; pause, first = min(2*pause, lookEvery), false {
		readings := w.look(channelsOf(flights))
		if w.config.Halted.Err() != nil {
			return context.Cause(w.config.Halted)
		}
		w.noteResults(flights, readings, first)
		var waiting []*flight
		for _, f := range flights {
			arrived, err := w.judgeFlight(f, readings, last)
			if err != nil {
				return err
			}
			if !arrived {
				waiting = append(waiting, f)
			}
		}
		if flights = waiting; len(flights) == 0 {
			break
		}
		if dog.look(ctx) {
			return dog.end(ctx)
		}
		if err := channel.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// judgeFlight reports whether a put has arrived, and records how. It fails one that will not.
func (w *Writer) judgeFlight(f *flight, readings device.Readings, last bool) (arrived bool, err error) {
	c := f.channel
	f.follow(readings)
	position, own := device.Position(&c.Target, readings), readings[c.Channel]
	why, final := device.NotArrived(&c.Target, readings, f.value)
	if why != "" && (final || w.overdue(f)) {
		return false, c.blame(f.notConfirmed(why, final, own.Setpoint()))
	}
	if why != "" {
		return false, nil
	}
	shows, _ := c.Shown(f.value)
	c.confirmed = c.Separate && !c.Trigger && !shows.IsZero() && (!shows.Equal(f.value) || f.shownBy(position))
	if !c.confirmed && c.Separate && shows.IsNumber() && !c.Trigger && last && !c.coarse {
		if !w.overdue(f) {
			return false, nil
		}
		c.coarse = true // so that a fine scan waits for it only once
		w.warn(fmt.Sprintf("%s was set from %s to %s, and its readback %s did not follow: it reads %s. That is within the tolerance of %v, so it proves nothing.",
			c.Channel, f.leg.From, c.Quantity(f.value), c.Rule.Readback, c.Quantity(position), c.Rule.Tolerance))
	}
	alarm := device.Alarm(&c.Target, readings)
	if alarm != "" && c.alarm == "" {
		w.warn(fmt.Sprintf("With %s set to %s, %s.", c.Channel, c.Quantity(f.value), alarm))
	}
	if device.MayConfirmItself(&c.Target) && last && !c.coarse && !device.Agrees(&c.Target, own.Value, f.value) {
		c.coarse = true
		w.warn(fmt.Sprintf("%s was set to %s, and reads %s. Its read value is not known to follow, so only its set value was checked.",
			c.Channel, c.Quantity(f.value), c.Quantity(own.Value)))
	}
	w.noteRest(f, own)
	c.alarm = alarm
	c.settling.Puts++
	c.settling.Seconds += time.Since(c.putAt).Seconds()

	completion := Completion{Channel: c.Channel, Server: own.Server, Stamp: own.Time, Took: f.took, Trigger: c.Trigger}
	if c.confirmed {
		completion.Readback = c.Rule.Readback
	}
	w.arrival.Completions = append(w.arrival.Completions, completion)
	return true, nil
}
