package plan

import (
	"context"
	"fmt"
	"slices"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store"
)

// NoWayOn is the fault of a run that cannot be undone or continued.
var NoWayOn = fault.Define("plan.no_way_on", fault.Refused, "See what the run did with `tandem runs show`.")

// changesOf merges the journals of a run and of the plans under it: each channel's
// earliest old value, and how the latest of them left it.
func changesOf(from store.Reader, subject run.Run) (merged []entry, err error) {
	tree, err := run.List(from, run.Filter{Root: subject.Root})
	if err != nil {
		return nil, err
	}
	under, places := map[string]bool{subject.ID: true}, map[string]int{}
	for _, r := range slices.Backward(tree) {
		if under[r.ID] = under[r.ID] || under[r.Parent]; !under[r.ID] {
			continue
		}
		if !r.State.Ended() {
			return nil, NoWayOn.New("run %s is still %s", r.ID, r.State).WithHint("`tandem runs cancel %s` ends it and rolls it back.", r.ID)
		}
		entries, err := readJournal(from, r.ID)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if place, seen := places[e.ID]; seen {
				e.Old, e.NoUndo = merged[place].Old, merged[place].NoUndo
				merged[place] = e
			} else {
				places[e.ID], merged = len(merged), append(merged, e)
			}
		}
	}
	return merged, nil
}

func (x *execution) subject(ctx context.Context) (run.Run, error) {
	if err := x.runs.Sweep(ctx); err != nil {
		return run.Run{}, err
	}
	return run.Get(x.from, x.active.Subject)
}

// undoing drafts the way back from the run's subject: a write for each channel that is not back, last first.
func (x *execution) undoing(ctx context.Context) (Draft, error) {
	subject, err := x.subject(ctx)
	if err != nil {
		return Draft{}, err
	}
	entries, err := changesOf(x.from, subject)
	if err != nil {
		return Draft{}, err
	}
	slices.Reverse(entries)
	var names, remarks []string
	for _, e := range entries {
		names = append(names, e.Channel)
	}
	s, err := x.machine.survey(ctx, names, nil)
	if err != nil {
		return Draft{}, err
	}
	d := Draft{Undoes: subject.ID, Remarks: map[int]string{}, Plan: Plan{Actions: []Action{}}}
	var obstacle error
	for _, e := range entries {
		t := s.byName[e.Channel]
		switch {
		case e.NoUndo != "":
			remarks = append(remarks, fmt.Sprintf("%s is left as it is: %s", e.Channel, e.NoUndo))
			continue
		case t.err == nil && t.ID != e.ID:
			t.err = Unsafe.New("%s now names another channel than it did", e.Channel)
		case t.err == nil && !t.Rule.Restore:
			t.err = Unsafe.New("the limits now say that %s is never written back", e.Channel)
		case t.err == nil && t.isBack(s.readings, e.Old):
			if e.Unknown {
				remarks = append(remarks, e.Channel+" is back, but had a write that was never answered")
			}
			continue
		}
		if t.err != nil {
			obstacle, d.Leaves = t.err, append(d.Leaves, e.ID)
			remarks = append(remarks, fmt.Sprintf("%s cannot go back to %s: %s", e.Channel, e.Old, t.err))
			continue
		}
		d.Plan.Actions = append(d.Plan.Actions, Action{Type: "write", Axis: Axis{Channel: e.Channel}, Value: e.Old})
		switch number := len(d.Plan.Actions); {
		case e.Unknown:
			d.Remarks[number] = "an earlier write was never answered, and may still land after this one"
		case !e.Settled:
			d.Remarks[number] = "the run did not live to record how it left this channel, so its present value may be someone else's"
		case e.Foreign || !t.Now.Equal(e.Left):
			d.Remarks[number], d.Skip = "something else has changed it since the run wrote it; choose it by number to put it back anyway", append(d.Skip, number)
		}
	}
	if obstacle != nil && len(d.Plan.Actions) == 0 {
		return d, obstacle
	}
	if len(d.Plan.Actions) == 0 {
		remarks = append([]string{"There is nothing to put back"}, remarks...)
	}
	if len(remarks) > 0 {
		d.Remarks[0] = block.Some(remarks, ". ") + "."
	}
	return d, nil
}

// undoNotes says what an undo leaves as it is.
func (d Draft) undoNotes(inAdvance bool) (notes []string) {
	if d.Remarks[0] != "" {
		notes = append(notes, d.Remarks[0])
	}
	if len(d.Skip) > 0 && inAdvance {
		notes = append(notes, fmt.Sprintf("Left alone: %s that something else has changed. Run the undo without --approve to choose them.", count(len(d.Skip), "channel")))
	}
	return notes
}

// isBack reports whether the channel, and its readback, show an old value.
func (t *Target) isBack(readings map[string]channel.Reading, old channel.Value) bool {
	fitted, err := t.info.Fit(t.Channel, old)
	mismatch, _ := t.verdict(readings, fitted)
	return err == nil && !t.unset && t.Now.Equal(old) && mismatch == ""
}

// releasesLocks reports whether a plan that writes nothing still needs a person: an
// undo with channels to choose from, or whose end would free its subject's locks.
func (x *execution) releasesLocks(p *Proposal) bool {
	if x.active.Subject == "" {
		return false
	}
	locks, err := Locks(x.from)
	kin, kinErr := x.answersFor(x.from)
	return err != nil || kinErr != nil || len(p.Skip) > 0 || slices.ContainsFunc(locks, func(l Lock) bool { return slices.Contains(kin, l.Run) })
}

// answersFor lists the runs whose locks this one releases when it has done its work: its
// subject and those below, and the runs that the subject was itself continuing.
func (x *execution) answersFor(from store.Reader) ([]string, error) {
	top := x.active.Subject
	for {
		r, err := run.Get(from, top)
		if err != nil {
			return nil, err
		}
		var request Request
		if r.Decode(&request) != nil || !request.Continue {
			return below(from, top)
		}
		top = r.Subject
	}
}

// continuation drafts the rest of the run's subject, from the last step that it recorded.
func (x *execution) continuation(ctx context.Context) (Draft, error) {
	subject, err := x.subject(ctx)
	if err != nil {
		return Draft{}, err
	}
	if subject.Kind != Kind || !subject.Effects || !subject.State.Ended() || subject.State == run.Done {
		return Draft{}, NoWayOn.New("only a plan that ended midway can be continued, and run %s is a %s that is %s", subject.ID, subject.Kind, subject.State)
	}
	later, err := run.List(x.from, run.Filter{Subject: subject.ID, Effects: true})
	if err != nil {
		return Draft{}, err
	}
	if len(later) > 0 {
		return Draft{}, NoWayOn.New("run %s has already been undone or continued, by run %s", subject.ID, later[0].ID)
	}
	ap, err := gate.Latest(x.from, subject.ID, Kind)
	if err != nil {
		return Draft{}, err
	}
	shown, err := Shown(ap)
	if err != nil {
		return Draft{}, err
	}
	if shown.Undoes != "" {
		return Draft{}, NoWayOn.New("run %s is an undo", subject.ID).WithHint("Run `tandem undo %s` again.", shown.Undoes)
	}
	d := shown.Draft
	d.Resumes = subject.ID
	err = replay(x.from, subject, func(p Progress) { d.Done = max(d.Done, p.Step) })
	return d, err
}
