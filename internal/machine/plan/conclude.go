package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store"
)

// RollbackFailed is the fault of a plan that was cancelled or refused midway, and could not go back.
var RollbackFailed = fault.Define("plan.rollback_failed", fault.Failed,
	"Look at the machine, then `tandem undo RUN` to go back or `tandem runs keep RUN` to stay.")

// The states of a channel after a rollback.
const (
	restored = "restored"
	failed   = "failed"
	skipped  = "skipped"
	unknown  = "unknown"
)

// conclude rolls back after a failure or a cancel, and reports from one last read of all the channels.
func (x *execution) conclude(why error) error {
	x.concluded = true
	if halt := context.Cause(x.active.Halted()); halt != nil && why != nil {
		why = halt
	}
	_ = x.report(true) // a failure halts the run, which the rollback heeds
	var obstacles map[*Target]error
	if why != nil && x.touched() {
		obstacles = x.rollBack()
		if halt := context.Cause(x.active.Halted()); halt != nil && !errors.Is(why, halt) {
			why = fmt.Errorf("%w, while rolling back after this: %s", halt, why.Error())
		}
	}
	if err := x.leave(); err != nil {
		x.result.Notes = append(x.result.Notes, "The table could not be saved whole: "+err.Error())
	}
	final := x.lastRead()
	whole := true
	for _, t := range slices.Backward(x.proposal.chosen()) {
		r, listed := x.judge(t, final, obstacles[t])
		if listed && why != nil {
			x.active.Rollback = append(x.active.Rollback, r)
			whole = whole && (r.State == restored || r.State == skipped && (t.NoUndo != "" || !x.hand.held[t].touched))
		}
		back := r.State == restored || why == nil && x.proposal.Undoes != ""
		if state := x.hand.held[t]; back && state.touched && t.Rule.Approach != "" && !state.cycled {
			x.result.NeedsCycling = append(x.result.NeedsCycling, t.Channel)
		}
	}
	if why != nil && x.active.Halted().Err() != nil {
		whole = !x.effects
	}
	if !whole {
		why = x.incomplete(why)
		x.result.Notes = append(x.result.Notes, fmt.Sprintf("Its channels stay locked until `tandem undo %s` or `tandem runs keep %s`.", x.active.ID, x.active.ID))
	}
	x.result.count(x.hand)
	x.active.Result, _ = json.Marshal(x.result) // it holds only plain data
	x.active.Blocks = x.result.blocks(x.active.Blocks)
	if x.effects {
		entries := x.journal(final)
		x.active.AtEnd(func(tx *store.Tx) error { return x.settle(tx, entries, why == nil, whole) })
	}
	if left := x.proposal.Leaves; why == nil && len(left) > 0 { // what it did put back stays back
		return RollbackFailed.New("the undo did what it could, but %s could not be put back", block.Some(left, ", ")).
			WithHint("Once that is mended, run `tandem undo %s` again.", x.proposal.Undoes)
	}
	return why
}

// incomplete adds to a run's fault the channels that its rollback did not put back. A cancel or a
// refusal says that the machine is as it was, so one whose rollback went wrong is a failure.
func (x *execution) incomplete(why error) error {
	cause := fault.From(why)
	if cause.Kind == fault.Interrupted {
		return why
	}
	var left []string
	for _, r := range x.active.Rollback {
		if r.State != restored {
			left = append(left, r.Channel+" ("+r.Detail+")")
		}
		if (r.State == failed || r.State == unknown) && cause.Kind != fault.Failed {
			cause = RollbackFailed.New("%s", why)
		}
	}
	cause.Message += ". NOT PUT BACK: " + block.Some(left, "; ")
	return cause.WithHint("%s", RollbackFailed.Hint)
}

func (x *execution) touched() bool {
	return slices.ContainsFunc(x.proposal.chosen(), func(t *Target) bool { return x.hand.held[t].touched })
}

// lastRead reads every channel, even after a stop, which forbids only writes.
func (x *execution) lastRead() map[string]channel.Reading {
	ctx := context.WithoutCancel(x.active.Halted())
	if x.active.Halted().Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Second) // the stop is waiting for this run
		defer cancel()
	}
	for _, state := range x.hand.held {
		// A put that was on its way when the run was stopped is usually answered within moments.
		for end := state.putAt.Add(200 * time.Millisecond); state.pending != nil && state.unknown() && time.Now().Before(end); {
			time.Sleep(time.Millisecond)
		}
		// Settle this now: an answer that comes after the read below says nothing about what it read.
		state.lost = state.unknown()
		state.pending = nil
	}
	return byChannel(x.machine.Router.Read(ctx, watched(x.proposal.chosen())))
}

// judge says where a channel stands against its old value. listed is false for one that was neither written nor changed.
func (x *execution) judge(t *Target, final map[string]channel.Reading, obstacle error) (r run.Restoration, listed bool) {
	state, own := x.hand.held[t], final[t.Channel]
	r = run.Restoration{Channel: t.Channel, Value: t.Old, Now: own.Setpoint()}
	old, _ := t.info.Fit(t.Channel, t.Old) // if it does not fit, NoUndo decides below
	mismatch, _ := t.verdict(final, old)
	_, forbidden := errors.AsType[*trip](obstacle)
	_, alone := errors.AsType[leftAlone](obstacle)
	switch {
	case state.unknown():
		r.State, r.Detail = unknown, "a write was not answered, and may still land"
	case !state.touched && (own.Err != nil || own.Setpoint().Equal(t.Old)):
		return r, false
	case !state.touched:
		r.State, r.Detail = skipped, "it has changed, though this run never wrote it"
	case t.NoUndo != "":
		r.State, r.Detail = skipped, "it cannot be undone: "+t.NoUndo
	case own.Err != nil:
		r.State, r.Detail = unknown, mismatch
	case t.doubts(final) && !own.Setpoint().Equal(state.own):
		r.State, r.Detail = unknown, placeholder
	case mismatch == "" && (own.Setpoint().Equal(t.Old) || obstacle == nil && own.Setpoint().Equal(state.own)):
		r.State = restored
	case alone || forbidden:
		r.State, r.Detail = skipped, obstacle.Error()
	case x.active.Halted().Err() != nil:
		r.State, r.Detail = skipped, "the run was halted, so it wrote nothing more"
	case obstacle != nil:
		r.State, r.Detail = failed, obstacle.Error()
	default:
		r.State, r.Detail = failed, cmp.Or(mismatch, "it changed again after it was written back")
	}
	return r, true
}

// journal is what the run knows of its channels. With no final readings it is not settled.
func (x *execution) journal(final map[string]channel.Reading) (entries []entry) {
	for _, t := range x.proposal.chosen() {
		state, own := x.hand.held[t], final[t.Channel]
		e := entry{ID: t.ID, Channel: t.Channel, Units: t.Units, Old: t.Old, NoUndo: t.NoUndo, Touched: state.touched, Last: state.own, Unknown: state.unknown()}
		if e.Settled = final != nil && own.Err == nil && !e.Unknown; e.Settled {
			e.Left = own.Setpoint()
			e.Foreign = !e.Left.Equal(e.Last)
		}
		entries = append(entries, e)
	}
	return entries
}

// settle stores how the channels were left, and releases the locks if nothing is in doubt.
func (x *execution) settle(tx *store.Tx, entries []entry, done, whole bool) error {
	a := x.active
	summary := fmt.Sprintf("%s to %s", count(x.result.Puts, "write"), count(len(entries), "channel"))
	err := cmp.Or(writeJournal(tx, a.ID, entries),
		gate.Audit(tx, a.Requester(), "plan.ended", a.ID, summary, map[string]any{"channels": entries, "rollback": a.Rollback}))
	if err != nil || !whole {
		return err
	}
	if err := tx.Exec(`DELETE FROM locks WHERE run = $1`, a.ID); err != nil || a.Subject == "" || !done && !x.request.Continue {
		return err
	}
	// An undo or a continuation has now answered for its subject, but for the channels that it left out.
	except := slices.Clone(x.proposal.Leaves)
	for _, t := range x.proposal.Targets {
		if !t.Chosen {
			except = append(except, t.ID)
		}
	}
	settled, err := x.answersFor(tx)
	if err == nil {
		_, err = unlock(tx, settled, except)
	}
	return err
}
