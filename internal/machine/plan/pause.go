package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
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

// A Notice is something to tell whoever is watching.
type Notice struct {
	Text string `json:"text"`
}

func (x *execution) announce(state run.State, eventType, text string) error {
	err := cmp.Or(x.report(true), x.active.Show(state, eventType, Notice{text}))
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
	if err := cmp.Or(x.announce(run.Paused, EventPaused, "paused on request"), x.whilePaused(ctx)); err != nil {
		return err
	}
	return x.resume(ctx, "resumed")
}

func (x *execution) whilePaused(ctx context.Context) (err error) {
	for err == nil && x.active.Asked() == run.Pause {
		err = sleep(ctx, lookEvery)
	}
	return err
}

// resume reads the channels and the limits again, and goes on only if they are as they were left.
func (x *execution) resume(ctx context.Context, why string) error {
	if err := cmp.Or(x.active.Check(), context.Cause(ctx), x.announce(run.Running, EventResumed, why)); err != nil {
		return err
	}
	draft := x.proposal.Draft
	draft.Resumes, draft.Done = x.active.ID, x.done
	p, err := x.check(ctx, draft)
	if err != nil {
		return err
	}
	var left []*Target
	for t, state := range x.hand.held {
		expected := *t
		if state.touched {
			expected.Now = state.last
		}
		left = append(left, &expected)
	}
	differences := p.differences(left)
	if differences == "" {
		return nil
	}
	// If nobody approves again, this is how the run leaves its channels, and an undo must know which are another's doing.
	if x.request.ApprovedBy == nil {
		if err := x.storeJournal(p.survey.readings); err != nil {
			return err
		}
	}
	return x.surprised(p, differences+" during the pause")
}

func (x *execution) storeJournal(final map[string]channel.Reading) error {
	if err := x.active.Write(func(tx *store.Tx) error { return writeJournal(tx, x.active.ID, x.journal(final)) }); err != nil {
		return x.active.LostStore(err)
	}
	return nil
}

// outlast waits, parked if the guard says so, until every condition has held for its hold time.
func (x *execution) outlast(ctx context.Context, first *trip) error {
	x.result.Pauses++
	if err := x.announce(run.Paused, EventPaused, "paused: "+first.Error()); err != nil {
		return err
	}
	began, cause := time.Now(), first
	var parked []move
	var holdFor Seconds
	var good time.Time // since when every condition has been seen to hold
	for latest := first; ; {
		if latest != nil {
			good, cause, holdFor = time.Time{}, latest, max(holdFor, latest.guard.Hold)
			if latest.guard.Park && parked == nil {
				var err error
				if parked, err = x.park(ctx); err != nil {
					return err
				}
			}
		}
		if longest := cause.guard.longestPause(); time.Since(began) > longest.duration() {
			return GuardTimedOut.New("cancelled after a pause of %s: %s", longest, cause)
		}
		if err := sleep(ctx, lookEvery); err != nil {
			return err
		}
		err := cmp.Or(x.guards.check(ctx, nil), hold(ctx, x.machine.Router, []Guard{first.guard}))
		if latest, _ = errors.AsType[*trip](err); latest == nil && err != nil {
			return err
		}
		if latest == nil && good.IsZero() {
			good = time.Now()
		}
		if latest == nil && time.Since(good) >= holdFor.duration() && x.active.Asked() != run.Pause {
			break
		}
	}
	if err := x.resume(ctx, "resumed: "+cause.guard.String()+" holds again"); err != nil {
		return err
	}
	for _, m := range slices.Backward(parked) {
		if err := x.perform(ctx, step{moves: []move{m}}); err != nil {
			return err
		}
	}
	return nil
}

// park takes the channels to their starting values, last first, and returns the moves that undo that.
// A channel stays where it is while its limits forbid writing to it.
func (x *execution) park(ctx context.Context) ([]move, error) {
	unpark := []move{}
	for _, t := range slices.Backward(x.proposal.chosen()) {
		state := x.hand.held[t]
		if !state.touched || t.NoUndo != "" || state.last.Equal(t.Old) {
			continue
		}
		// Its last reading may be another's value, which nobody approved.
		unpark = append(unpark, move{target: t, to: state.own, back: true, lazy: true})
		if err := x.goBack(ctx, t, x.whilePaused); err != nil {
			if _, forbidden := errors.AsType[*trip](err); !forbidden {
				return nil, err
			}
		}
	}
	return unpark, nil
}
