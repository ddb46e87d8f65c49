package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
	"tandem/internal/machine/envelope"
	"tandem/internal/run"
)

// The states of a channel after a rollback.
const (
	Restored = "restored"
	Failed   = "failed"
	Skipped  = "skipped"
	Unknown  = "unknown"
)

// Touched reports whether the run has written any channel.
func (w *Writer) Touched() bool {
	return slices.ContainsFunc(w.channels, func(c *channelState) bool { return c.touched })
}

// LastRead reads every channel for the report, even after a stop, which forbids only writes.
func (w *Writer) LastRead() device.Readings {
	ctx := context.WithoutCancel(w.config.Halted)
	if w.config.Halted.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Second) // the stop is waiting for this run
		defer cancel()
	}
	for _, c := range w.channels {
		// A put that was on its way when the run was stopped is usually answered within moments.
		for end := c.putAt.Add(200 * time.Millisecond); c.unanswered() && c.pending != nil && time.Now().Before(end); {
			time.Sleep(time.Millisecond)
		}
		// Settle this now: an answer that comes after the read below says nothing about what it read.
		c.lost = c.unanswered()
		c.pending = nil
	}
	final := channel.ByName(w.config.Driver.Read(ctx, watched(w.channels)))
	for _, c := range w.channels {
		if alarm := device.Alarm(&c.Target, final); alarm != "" && c.touched && c.alarm == "" {
			w.warn(fmt.Sprintf("At the end, %s.", alarm))
		}
	}
	return final
}

// Changed lists the channels that the last read does not show as the run left them, each as a sentence.
// held keeps to those that the run still counts on, and otherwise it lists the rest.
func (w *Writer) Changed(final device.Readings, held bool) (ids, sentences []string) {
	for _, c := range w.channels {
		r := final[c.Channel]
		if !c.touched || !c.Keeps() || c.held != held || r.Err == nil && r.Setpoint().Equal(c.own) {
			continue
		}
		now := "cannot be read"
		if r.Err == nil {
			now = "is now " + c.Quantity(r.Setpoint())
		}
		ids = append(ids, c.ID)
		sentences = append(sentences, fmt.Sprintf("%s was left at %s, and %s.", c.Channel, c.Quantity(c.own), now))
	}
	return ids, sentences
}

// Restoration says where the last read finds a channel against its old value.
// listed is false for one that was neither written nor changed.
func (w *Writer) Restoration(id string, final device.Readings, obstacle error) (r run.Restoration, listed bool) {
	c := w.byID[id]
	own := final[c.Channel]
	r = run.Restoration{Channel: c.Channel, Value: c.Old, Now: own.Setpoint()}
	old, _ := c.Info.Fit(c.Channel, c.Old) // if it does not fit, NoUndo decides below
	mismatch, _ := device.NotArrived(&c.Target, final, old)
	position := device.Position(&c.Target, final)
	_, forbidden := errors.AsType[*Trip](obstacle)
	_, alone := errors.AsType[leftAlone](obstacle)
	// A device that rounds its setpoint is back if it shows what it made of the old value.
	back := own.Setpoint().Equal(c.Old) || obstacle == nil && own.Setpoint().Equal(c.own)
	switch {
	case c.unanswered():
		r.State, r.Detail = Unknown, "a write was not answered, and may still land"
	case !c.touched && (own.Err != nil || own.Setpoint().Equal(c.Old)):
		return r, false
	case !c.touched:
		r.State, r.Detail = Skipped, "it has changed, though this run never wrote it"
	case c.NoUndo != "":
		r.State, r.Detail = Skipped, "it cannot be undone: "+c.NoUndo
	case own.Err != nil:
		r.State, r.Detail = Unknown, mismatch
	case device.HasPlaceholder(&c.Target, final) && !own.Setpoint().Equal(c.own):
		r.State, r.Detail = Unknown, envelope.Placeholder
	case mismatch == "" && back && (c.Separate || !w.wasHalted(c)):
		r.State = Restored
	case alone || forbidden:
		r.State, r.Detail = Skipped, obstacle.Error()
	case w.config.Halted.Err() != nil:
		r.State, r.Detail = Skipped, "the run was halted, so it wrote nothing more"
	case obstacle != nil:
		r.State, r.Detail = Failed, obstacle.Error()
	default:
		r.State, r.Detail = Failed, cmp.Or(mismatch, "it changed again after it was written back")
	}
	if position.IsNumber() && r.State != Restored && !device.Agrees(&c.Target, position, own.Setpoint()) {
		r.Now, r.Detail = position, fmt.Sprintf("%s; its setpoint is %s", r.Detail, c.Quantity(own.Setpoint()))
	}
	return r, true
}
