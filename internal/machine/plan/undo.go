package plan

import (
	"context"
	"fmt"
	"slices"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// NoWayOn is the fault of a run that cannot be undone or continued.
var NoWayOn = fault.Define("plan.no_way_on", fault.Refused, "See what the run did with `tandem runs show`.")

func (x *execution) subject(ctx context.Context) (run.Run, error) {
	if err := x.runs.Sweep(ctx); err != nil {
		return run.Run{}, err
	}
	return run.Get(x.from, x.active.Subject)
}

// undoing is an undo that is being drafted.
type undoing struct {
	Draft
	survey   *survey
	remarks  []string // about channels that get no action
	obstacle error    // of the last channel that cannot go back
}

// undo drafts the way back from the run's subject: a write for each channel that is not back, group by group, the last first.
func (x *execution) undo(ctx context.Context) (Draft, error) {
	subject, err := x.subject(ctx)
	if err != nil {
		return Draft{}, err
	}
	entries, err := changesOf(x.from, subject)
	if err != nil {
		return Draft{}, err
	}
	var names []string
	for _, e := range entries {
		names = append(names, e.Channel)
	}
	u := &undoing{Draft: Draft{Undoes: subject.ID, Remarks: map[int]string{}, Plan: Plan{Actions: action.List{}}}}
	if u.survey, err = x.machine.survey(ctx, names, nil, nil); err != nil {
		return Draft{}, err
	}
	for _, members := range slices.Backward(envelope.Gather(entries, func(e writer.Entry) int { return e.Group })) {
		var group Group
		for _, e := range slices.Backward(members) {
			u.add(e, &group)
		}
		if len(group.Actions) > 0 && len(group.Actions)+len(group.Stuck) > 1 {
			u.Groups = append(u.Groups, group)
		}
	}
	if len(u.Plan.Actions) == 0 && u.obstacle != nil {
		return u.Draft, u.obstacle
	}
	if len(u.Plan.Actions) == 0 {
		u.remarks = slices.Insert(u.remarks, 0, "There is nothing to put back")
	}
	if len(u.remarks) > 0 {
		u.Remarks[0] = block.Some(u.remarks, ". ") + "."
	}
	return u.Draft, nil
}

// add gives a channel an action in its group, or a remark that says why it needs none or can have none.
func (u *undoing) add(e writer.Entry, group *Group) {
	t := u.survey.Targets[e.Channel]
	obstacle := u.survey.Unwritable[t]
	switch {
	case e.NoUndo != "":
		u.remarks = append(u.remarks, fmt.Sprintf("%s is left as it is: %s", e.Channel, e.NoUndo))
		if e.Touched || !e.Settled {
			group.Stuck = append(group.Stuck, e.Channel)
		}
		return
	case obstacle != nil:
	case t.ID != e.ID:
		obstacle = envelope.Unsafe.New("%s now names another channel than it did", e.Channel)
	case !t.Rule.Restore:
		obstacle = envelope.Unsafe.New("the limits now say that %s is never written back", e.Channel)
	case isBack(t, u.survey.Readings, e.Old) && (!e.Midway || t.Separate || t.Follows):
		if e.Unknown {
			u.remarks = append(u.remarks, e.Channel+" is back, but had a write that was never answered")
		}
		return
	}
	if obstacle != nil {
		u.obstacle, u.Leaves, group.Stuck = obstacle, append(u.Leaves, e.ID), append(group.Stuck, e.Channel)
		u.remarks = append(u.remarks, fmt.Sprintf("%s cannot go back to %s: %s", e.Channel, e.Old, obstacle))
		return
	}
	u.Plan.Actions = append(u.Plan.Actions, &action.Write{Channel: e.Channel, Value: e.Old})
	number := len(u.Plan.Actions)
	group.Actions = append(group.Actions, number)
	switch {
	case e.Unknown:
		u.Remarks[number] = "an earlier write was never answered, and may still land after this one"
	case !e.Settled:
		u.Remarks[number] = "the run did not live to record how it left this channel, so its present value may be someone else's"
	case e.Foreign || !t.Now.Equal(e.Left):
		u.Remarks[number] = "something else has changed it since the run wrote it; choose it by number to put it back anyway"
		u.Skip = append(u.Skip, number)
	}
}

// undoNotes says what an undo leaves as it is.
func (d Draft) undoNotes(inAdvance bool) (notes []string) {
	if d.Remarks[0] != "" {
		notes = append(notes, d.Remarks[0])
	}
	if len(d.Skip) > 0 && inAdvance {
		notes = append(notes, fmt.Sprintf("Left alone: %s that something else has changed. Run the undo without --approve to choose them.",
			report.Count(len(d.Skip), "channel")))
	}
	return notes
}

// isBack reports whether a channel, and its readback, show an old value.
func isBack(t *envelope.Target, readings device.Readings, old channel.Value) bool {
	fitted, err := t.Info.Fit(t.Channel, old)
	mismatch, _ := device.NotArrived(t, readings, fitted)
	return err == nil && !t.Unset && t.Now.Equal(old) && mismatch == ""
}

// releasesLocks reports whether a plan that writes nothing still needs a person: an
// undo with channels to choose from, or whose end would free its subject's locks.
func (x *execution) releasesLocks(p *Proposal) bool {
	if x.active.Subject == "" {
		return false
	}
	locks, err := writer.Locks(x.from)
	kin, kinErr := x.answersFor(x.from)
	if err != nil || kinErr != nil || len(p.Skip) > 0 {
		return true
	}
	return slices.ContainsFunc(locks, func(l writer.Lock) bool { return slices.Contains(kin, l.Run) })
}

// answersFor lists the runs whose locks this one releases when it has done its work: its
// subject and those below, and the runs that the subject was itself continuing.
func (x *execution) answersFor(from store.Reader) ([]string, error) {
	for top := x.active.Subject; ; {
		r, err := run.Get(from, top)
		if err != nil {
			return nil, err
		}
		var request Request
		if r.Decode(&request) != nil || !request.Continue {
			return writer.Below(from, top)
		}
		top = r.Subject
	}
}
