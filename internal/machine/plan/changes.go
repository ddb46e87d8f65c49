package plan

import (
	"slices"

	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// A Change is how one run left one channel that it may have written.
type Change struct {
	ID      string
	Channel string
	Units   string
	Old     channel.Value
	Left    channel.Value // zero if the run could not tell
}

// Changes reads a run's journal.
func Changes(from store.Reader, id string) (changes []Change, err error) {
	entries, err := writer.ReadJournal(from, id)
	for _, e := range entries {
		if e.Touched || !e.Settled {
			changes = append(changes, Change{ID: e.ID, Channel: e.Channel, Units: e.Units, Old: e.Old, Left: e.Left})
		}
	}
	return changes, err
}

// changesOf merges the journals of a run and of the plans under it: each channel's earliest
// old value, how the latest of them left it, and its group across them all.
func changesOf(from store.Reader, subject run.Run) (merged []writer.Entry, err error) {
	tree, err := run.List(from, run.Filter{Root: subject.Root})
	if err != nil {
		return nil, err
	}
	under, places := map[string]bool{subject.ID: true}, map[string]int{}
	var groups envelope.Groups
	var ids []string
	for _, r := range slices.Backward(tree) {
		under[r.ID] = under[r.ID] || under[r.Parent]
		if !under[r.ID] {
			continue
		}
		if !r.State.Ended() {
			return nil, NoWayOn.New("run %s is still %s", r.ID, r.State).WithHint("`tandem runs cancel %s` ends it and rolls it back.", r.ID)
		}
		entries, err := writer.ReadJournal(from, r.ID)
		if err == nil {
			err = joinGroups(from, r.ID, entries, &groups)
		}
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if place, seen := places[e.ID]; seen {
				e.Old, e.NoUndo = merged[place].Old, merged[place].NoUndo
				merged[place] = e
			} else {
				places[e.ID], merged, ids = len(merged), append(merged, e), append(ids, e.ID)
			}
		}
	}
	numbers := groups.Numbers(ids)
	for i, e := range merged {
		merged[i].Group = numbers[e.ID]
	}
	return merged, nil
}

// joinGroups adds the groups of one run's journal. A journal of format 1 has none, so they come from the plan that was approved.
func joinGroups(from store.Reader, id string, entries []writer.Entry, groups *envelope.Groups) error {
	if len(entries) == 0 || entries[0].Group > 0 {
		for _, members := range envelope.Gather(entries, func(e writer.Entry) int { return e.Group }) {
			for _, e := range members {
				groups.Join(members[0].ID, e.ID)
			}
		}
		return nil
	}
	ap, err := gate.Latest(from, id, Kind)
	if err != nil {
		return err
	}
	shown, err := Shown(ap)
	if err != nil {
		return err
	}
	ids := map[string]string{}
	for _, t := range shown.Targets {
		ids[t.Channel] = t.ID
	}
	for _, view := range shown.Actions {
		if view.Number == 0 || !view.Chosen || shown.Plan.Actions[view.Number-1].Channels().InTurn {
			continue
		}
		for _, w := range view.Writes {
			groups.Join(ids[view.Writes[0].Channel], ids[w.Channel])
		}
	}
	return nil
}
