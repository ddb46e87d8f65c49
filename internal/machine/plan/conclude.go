package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/device"
	"tandem/internal/machine/report"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// RollbackFailed is the fault of a plan that was cancelled or refused midway, and could not go back.
var RollbackFailed = fault.Define("plan.rollback_failed", fault.Failed,
	"Look at the machine, then `tandem undo RUN` to go back or `tandem runs keep RUN` to stay.")

// conclude rolls back after a failure or a cancel, and reports from one last read of all the channels.
func (x *execution) conclude(why error) error {
	x.concluded = true
	if halt := context.Cause(x.active.Halted()); halt != nil && why != nil {
		why = halt
	}
	if why != nil {
		x.writer.Halt()
	}
	_ = x.report(true) // a failure halts the run, which the rollback heeds
	var obstacles writer.Obstacles
	if why != nil && x.writer.Touched() {
		obstacles = x.rollBack()
		if halt := context.Cause(x.active.Halted()); halt != nil && !errors.Is(why, halt) {
			why = fmt.Errorf("%w, while rolling back after this: %s", halt, why.Error())
		}
	}
	final := x.writer.LastRead()
	x.collect()
	x.noteCycling(why, final, obstacles)
	if why != nil {
		x.noteMotions(final)
	}

	finished, unlock := why == nil, true
	var leaves []string // targets of an undo's subject that stay locked
	if finished {
		x.noteReturns(final)
		leaves, why = x.judgeFinished(final)
		why = cmp.Or(why, x.stage.Shortfall, x.proposal.Plan.incompleteFault(Incomplete))
	} else if unlock = x.judgeRollback(final, obstacles); !unlock {
		why = x.incomplete(why)
		x.result.Notes = append(x.result.Notes, lockedNote(x.active.ID))
	}
	x.noteUnreachable()
	x.active.Result, _ = json.Marshal(x.result) // it holds only plain data
	x.active.Blocks = x.result.Blocks(slices.Concat(x.active.Blocks, x.stage.Charts))
	if x.effects {
		entries := x.writer.Journal(final)
		x.active.AtEnd(func(tx *store.Tx) error { return x.settle(tx, entries, finished, unlock, leaves) })
	}
	return why
}

func (x *execution) rollBack() writer.Obstacles {
	if x.active.Check() == nil {
		haltings := x.writer.Haltings()
		err := x.active.Write(func(tx *store.Tx) error {
			if err := auditHalts(tx, x.active.ID, haltings[x.auditedHalts:]); err != nil {
				return err
			}
			return gate.Audit(tx, run.Tandem, "plan.rollback", x.active.ID, "rolling back", nil)
		})
		if err != nil {
			_ = x.active.LostStore(err) // it halts the writer
		} else {
			x.auditedHalts = len(haltings)
		}
	}
	return x.writer.RollBack()
}

// noteCycling lists the magnets that are back at their setpoints, but not on their hysteresis loops.
func (x *execution) noteCycling(why error, final device.Readings, obstacles writer.Obstacles) {
	for _, t := range slices.Backward(x.proposal.chosen()) {
		status := x.writer.Status(t.ID)
		if !status.Touched || status.Cycled || t.Rule.Approach == "" {
			continue
		}
		r, _ := x.writer.Restoration(t.ID, final, obstacles[t.ID])
		if r.State == writer.Restored || why == nil && x.proposal.Undoes != "" {
			x.result.NeedsCycling = append(x.result.NeedsCycling, t.Channel)
		}
	}
}

// noteReturns lists the channels that a scan, or an action with freedom, has moved and that the last read finds back.
func (x *execution) noteReturns(final device.Readings) {
	type setting struct {
		action  int
		channel string
	}
	kept := map[setting]bool{}
	for _, w := range x.result.Writes {
		kept[setting{w.Action, w.Channel}] = true
	}
	lastWrites := map[string]report.WriteView{}
	for _, view := range x.proposal.Actions {
		if !view.Chosen {
			continue
		}
		for _, w := range view.Writes {
			delete(lastWrites, w.Channel)
			// A kept setting may be within the readback's tolerance of the old one, and still has not gone back.
			if view.Type == "scan" || w.Free && !kept[setting{view.Number, w.Channel}] {
				lastWrites[w.Channel] = w
			}
		}
	}
	for _, t := range x.proposal.chosen() {
		w, returns := lastWrites[t.Channel]
		if !returns || !t.Keeps() || !x.writer.Status(t.ID).Touched {
			continue
		}
		last := final[t.Channel]
		r, _ := x.writer.Restoration(t.ID, final, nil)
		backAtPlannedValue := !w.Free && !w.New.Equal(t.Old) && last.Err == nil && last.Setpoint().Equal(w.New) // an earlier action set it
		if r.State == writer.Restored || backAtPlannedValue && t.NoUndo == "" {
			x.result.WentBack = append(x.result.WentBack, report.Return{Channel: t.Channel, Value: last.Setpoint(), Units: t.Units})
		}
	}
}

// judgeFinished holds a plan that ran to its end against the last read. What it did stays done, but it
// fails if a channel is not as it claims. It returns the targets that an undo has not answered for.
func (x *execution) judgeFinished(final device.Readings) (leaves []string, err error) {
	p := x.proposal
	_, returned := x.writer.Changed(final, false)
	moved, claims := x.writer.Changed(final, true)
	x.result.Warnings = slices.Concat(claims, p.Splits, x.result.Warnings, returned)
	if p.Undoes == "" && len(claims) > 0 {
		disturbed := writer.Disturbed.New("%s", block.Some(claims, " "))
		if t := p.survey.byID[moved[0]]; device.LooksReset(t, final[t.Channel].Setpoint()) {
			disturbed = disturbed.WithHint("%s", writer.ResetHint)
		}
		return nil, disturbed
	}
	if p.Undoes != "" {
		owners := map[string]int{}
		for _, view := range p.Actions {
			for _, w := range view.Writes {
				owners[w.Channel] = view.Number
			}
		}
		for i, w := range x.result.Writes { // a group was carried out under its first action's number
			x.result.Writes[i].Action = owners[w.Channel]
		}
	}
	leaves = slices.Concat(p.Leaves, moved)
	if len(leaves) > 0 {
		err = RollbackFailed.New("the undo did what it could, but %s could not be put back", block.Some(leaves, ", ")).
			WithHint("Once that is mended, run `tandem undo %s` again.", p.Undoes)
	}
	for _, t := range p.Targets {
		if !t.Chosen {
			leaves = append(leaves, t.ID)
		}
	}
	return leaves, err
}

// judgeRollback reports where each channel stands, and whether all that can be back is back.
func (x *execution) judgeRollback(final device.Readings, obstacles writer.Obstacles) (whole bool) {
	whole = true
	for _, t := range slices.Backward(x.proposal.chosen()) {
		r, listed := x.writer.Restoration(t.ID, final, obstacles[t.ID])
		if !listed {
			continue
		}
		x.active.Rollback = append(x.active.Rollback, r)
		excused := r.State == writer.Skipped && (t.NoUndo != "" || !x.writer.Status(t.ID).Touched)
		whole = whole && (r.State == writer.Restored || excused)
	}
	if x.active.Halted().Err() != nil {
		return !x.effects
	}
	return whole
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
		if r.State != writer.Restored {
			left = append(left, r.Channel+" ("+r.Detail+")")
		}
		if (r.State == writer.Failed || r.State == writer.Unknown) && cause.Kind != fault.Failed {
			cause = RollbackFailed.New("%s", why)
		}
	}
	cause.Message += ". NOT PUT BACK: " + block.Some(left, "; ")
	return cause.WithHint("%s", RollbackFailed.Hint)
}

// settle stores how the channels were left, and releases the locks if nothing is in doubt.
// An undo that has finished, or a continuation, has then answered for its subject, but for the targets in leaves.
func (x *execution) settle(tx *store.Tx, entries []writer.Entry, finished, unlock bool, leaves []string) error {
	a := x.active
	if err := writer.WriteJournal(tx, a.ID, entries); err != nil {
		return err
	}
	summary := fmt.Sprintf("%s to %s", report.Count(x.result.Puts, "write"), report.Count(len(entries), "channel"))
	detail := map[string]any{"channels": entries, "rollback": a.Rollback, "approved_by": x.result.ApprovedBy}
	if len(x.result.Warnings) > 0 {
		detail["warnings"] = x.result.Warnings
	}
	if err := gate.Audit(tx, a.Requester(), "plan.ended", a.ID, summary, detail); err != nil || !unlock {
		return err
	}
	if err := writer.ReleaseOwn(tx, a.ID); err != nil || a.Subject == "" || !finished && !x.request.Continue {
		return err
	}
	settled, err := x.answersFor(tx)
	if err != nil {
		return err
	}
	if _, err := writer.ReleaseEnded(tx, settled, leaves); err != nil {
		return err
	}
	sequel := run.Sequel{What: "undone", Run: a.ID, By: a.Operator, Partly: len(leaves) > 0}
	if x.request.Continue {
		sequel.What, sequel.Partly = "continued", false
	}
	return noteSequel(tx, a.Subject, settled, sequel)
}
