package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// GuardTimedOut is the fault of a plan whose guard did not recover in time.
var GuardTimedOut = fault.Define("plan.guard_timed_out", fault.Rejected, "Run the plan again once the machine has recovered.")

// The events of a pause. The data is a Notice.
const (
	EventPaused  = "plan.paused"
	EventResumed = "plan.resumed"
)

// lookEvery is how often a paused plan looks at its requests and conditions.
const lookEvery = 50 * time.Millisecond

// A Notice is something to tell whoever is watching.
type Notice struct {
	Text string `json:"text"`
}

// RideOut implements action.Host.
func (x *execution) RideOut(ctx context.Context, interruption error, mayGiveUp bool) error {
	var forbidden error
	for interruption != nil {
		trip, tripped := errors.AsType[*writer.Trip](interruption)
		if !tripped && !errors.Is(interruption, errPaused) {
			return interruption
		}
		began := time.Now()
		var err error
		if tripped {
			err = x.outlast(ctx, trip, mayGiveUp && forbidden == nil)
		} else {
			err = x.pause(ctx)
		}
		if errors.Is(err, action.ErrForbidden) {
			forbidden = err
		} else if err != nil {
			return err
		}
		x.writer.Resumed(time.Since(began))
		interruption = x.writer.Unpark(ctx, func() error { return x.Ready(ctx) })
	}
	return forbidden
}

func (x *execution) announce(state run.State, eventType, text string) error {
	err := x.report(true)
	if err == nil {
		err = x.active.Show(state, eventType, Notice{text})
	}
	if err == nil {
		err = x.active.Write(func(tx *store.Tx) error { return gate.Audit(tx, run.Tandem, eventType, x.active.ID, text, nil) })
	}
	if err != nil {
		return x.active.LostStore(err)
	}
	return nil
}

// pause holds until a person resumes the run.
func (x *execution) pause(ctx context.Context) error {
	if err := x.announce(run.Paused, EventPaused, "paused by "+cmp.Or(x.active.AskedBy(), "a person")); err != nil {
		return err
	}
	if err := x.whilePaused(ctx); err != nil {
		return err
	}
	return x.resume(ctx, "resumed by "+cmp.Or(x.active.AskedBy(), "a person"))
}

func (x *execution) whilePaused(ctx context.Context) error {
	if x.active.Asked() != run.Pause {
		return context.Cause(ctx)
	}
	defer x.active.Idle()()
	for x.active.Asked() == run.Pause {
		if err := channel.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
	return nil
}

// outlast waits, parked if the guard says so, until the guards hold again, and resumes. A point that has
// tripped a guard twice is not gone back to: the plan fails or, with mayGiveUp, goes on without that point.
func (x *execution) outlast(ctx context.Context, trip *writer.Trip, mayGiveUp bool) error {
	halted, err := x.auditTripHalts()
	if err != nil {
		return err
	}
	// Parking or a halt can clear a trip that the plan itself has caused, and would cause again.
	counts := halted || trip.Guard.Park && x.writer.Displaced()
	if counts {
		x.trips.note(x.writer.Point().Serial, time.Since(x.writer.Arrival().Ended))
	}
	if counts && x.trips.tooMany() && !mayGiveUp {
		return x.tripping(trip)
	}
	x.result.Pauses++
	if err := x.announce(run.Paused, EventPaused, "paused: "+trip.Error()); err != nil {
		return err
	}
	cause, recoveredAfter, err := x.awaitRecovery(ctx, trip)
	if err != nil {
		return err
	}
	if counts {
		x.trips.recovered(recoveredAfter)
	}
	giveUp := counts && x.trips.tooMany()
	if giveUp && !mayGiveUp {
		return x.tripping(trip)
	}
	if err := x.resume(ctx, "resumed: "+cause.Guard.String()+" holds again"); err != nil || !giveUp {
		return err
	}
	x.writer.GiveUpPoint()
	x.trips = trips{}
	return fmt.Errorf("at %s, %w (%s)", x.describePoint(), action.ErrForbidden, trip.Guard.Condition)
}

func (x *execution) tripping(trip *writer.Trip) error {
	return action.Tripping.New("the plan's own point, %s, has tripped a guard twice: %s", x.describePoint(), trip)
}

// awaitRecovery waits until every condition has held for its hold time. It returns the last trip, and how
// long after parking the conditions first held again.
func (x *execution) awaitRecovery(ctx context.Context, first *writer.Trip) (cause *writer.Trip, recoveredAfter time.Duration, err error) {
	defer x.active.Idle()()
	began := time.Now()
	var parked, good time.Time // good is since when every condition has been seen to hold
	var holdFor envelope.Seconds
	for latest := first; ; {
		if latest != nil {
			good, cause, holdFor = time.Time{}, latest, max(holdFor, latest.Guard.Hold)
		}
		if cause.Guard.Park && parked.IsZero() {
			if err := x.writer.Park(ctx, func() error { return x.whilePaused(ctx) }); err != nil {
				return nil, 0, err
			}
			parked = time.Now()
		}
		if longest := cause.Guard.LongestPause(); time.Since(began) > longest.Duration() {
			return nil, 0, GuardTimedOut.New("cancelled after a pause of %s: %s", longest, cause)
		}
		if err := channel.Sleep(ctx, lookEvery); err != nil {
			return nil, 0, err
		}
		err := x.writer.CheckGuards(ctx, first.Guard)
		if latest, _ = errors.AsType[*writer.Trip](err); latest != nil {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		if good.IsZero() {
			good = time.Now()
		}
		if time.Since(good) >= holdFor.Duration() && x.active.Asked() != run.Pause {
			return cause, good.Sub(parked), nil
		}
	}
}

// resume reads the channels and the limits again, and goes on only if they are as they were left.
func (x *execution) resume(ctx context.Context, why string) error {
	if err := x.active.Check(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := x.announce(run.Running, EventResumed, why); err != nil {
		return err
	}
	draft := x.proposal.Draft
	draft.Resumes, draft.Done = x.active.ID, x.done()
	p, err := x.check(ctx, draft)
	if err != nil {
		return err
	}
	var left []*envelope.Target
	for _, t := range x.proposal.chosen() {
		if status := x.writer.Status(t.ID); status.Touched {
			t.Now = status.Value
		}
		if now := p.survey.byID[t.ID]; now != nil && t.Trigger { // it may have reset itself
			t.Now = now.Now
		}
		left = append(left, &t)
	}
	differences := p.differences(left)
	if differences == "" {
		return nil
	}
	// If nobody approves again, this is how the run leaves its channels, and an undo must know which are another's doing.
	if x.request.ApprovedBy == nil {
		if err := x.storeJournal(p.survey.Readings); err != nil {
			return err
		}
	}
	return x.surprised(p, differences+" during the pause")
}

func (x *execution) storeJournal(final device.Readings) error {
	entries := x.writer.Journal(final)
	if err := x.active.Write(func(tx *store.Tx) error { return writer.WriteJournal(tx, x.active.ID, entries) }); err != nil {
		return x.active.LostStore(err)
	}
	return nil
}
