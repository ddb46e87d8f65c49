// Package restore takes snapshots of a machine, holds them against it, and drafts the plan that writes one back.
package restore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/snapshot"
)

// A Machine is what a snapshot is taken of, here or through a server.
type Machine interface {
	Get(ctx context.Context, names []string) ([]channel.Reading, error)
	Archived(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error)
	Describe(ctx context.Context, names []string) ([]channel.Info, error)
	Writable(ctx context.Context, names []string) ([]string, error)
}

// Take reads channels now or, from the archiver, at a past time. With none named it takes every writable one.
// What Tandem could not write back is marked read-only.
func Take(ctx context.Context, m Machine, names []string, at time.Time) (s snapshot.Snapshot, err error) {
	writable, err := m.Writable(ctx, names)
	if len(names) == 0 {
		names = writable
	}
	if err != nil || len(names) == 0 {
		return s, cmp.Or(err, error(fault.Usage.New("the limits make no channel writable, so name the channels")))
	}
	var readings []channel.Reading
	if at.IsZero() {
		readings, err = m.Get(ctx, names)
	} else {
		readings, err = m.Archived(ctx, names, at)
	}
	if err != nil {
		return s, err
	}
	infos, err := m.Describe(ctx, snapshot.Take(readings, nil).Channels())
	if err != nil {
		return s, err
	}
	writable = slices.Sorted(slices.Values(writable))
	for i, r := range readings {
		if _, found := slices.BinarySearch(writable, r.Channel); !found {
			infos[i].Obstacle = "the limits do not allow it"
		}
	}
	s = snapshot.Take(readings, infos)
	s.Time = cmp.Or(at, time.Now())
	for i := range s.Entries {
		s.Entries[i].Unarchived = s.Entries[i].Disconnected && !at.IsZero()
	}
	return s, nil
}

// Differences holds a snapshot against the machine.
func Differences(ctx context.Context, m Machine, s snapshot.Snapshot) ([]snapshot.Difference, error) {
	readings, err := m.Get(ctx, s.Channels())
	if err != nil {
		return nil, err
	}
	if len(readings) != len(s.Entries) {
		return nil, fault.Usage.New("a snapshot cannot hold a pattern in place of a channel")
	}
	// A channel that has just failed to answer would only cost a second time-out.
	var answering []string
	for i, r := range readings {
		if r.Err == nil {
			answering = append(answering, s.Entries[i].Channel)
		}
	}
	described, err := describe(ctx, m, answering)
	if err != nil {
		return nil, err
	}
	infos := make([]channel.Info, len(s.Entries))
	for i, e := range s.Entries {
		infos[i] = described[e.Channel]
	}
	return s.Diff(readings, infos), nil
}

func describe(ctx context.Context, m Machine, names []string) (map[string]channel.Info, error) {
	byName := map[string]channel.Info{}
	if len(names) == 0 {
		return byName, nil
	}
	infos, err := m.Describe(ctx, names)
	for i, info := range infos {
		byName[names[i]] = info
	}
	return byName, err
}

// Restorable keeps the entries that may be written back. left has a sentence for each reason to leave others out.
func Restorable(s snapshot.Snapshot) (kept snapshot.Snapshot, left []string) {
	byReason := map[string][]string{}
	s.Entries = slices.DeleteFunc(slices.Clone(s.Entries), func(e snapshot.Entry) bool {
		if why := e.Obstacle(); why != "" {
			byReason[why] = append(byReason[why], e.Channel)
		}
		return e.Obstacle() != ""
	})
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		left = append(left, fmt.Sprintf("A restore leaves out %s, because %s.", block.Some(byReason[why], ", "), why))
	}
	return s, left
}

// Plan writes back what differs, in the snapshot's order. Its description tells the approver
// where the values come from, and what is left out. If nothing differs, it writes nothing.
// Channels that cannot be read are the plan's Unreachable, and the approver decides about the rest.
func Plan(ctx context.Context, m Machine, s snapshot.Snapshot, source string) (p plan.Plan, err error) {
	s, left := Restorable(s)
	if len(s.Entries) == 0 {
		return p, fault.Usage.New("%s", strings.Join(append([]string{"the snapshot holds nothing that may be restored."}, left...), " ")).
			WithHint("`tandem snapshots diff` shows its entries.")
	}
	differing, err := Differences(ctx, m, s)
	if err != nil {
		return p, err
	}
	toWrite, unreachable, err := sortOut(differing)
	if err != nil {
		return p, err
	}
	infos, err := describe(ctx, m, toWrite)
	if err != nil {
		return p, err
	}
	// A channel that is listed more than once is a sequence, such as off, set, on: all of it is written.
	for _, e := range s.Entries {
		info, differs := infos[e.Channel]
		switch {
		case !differs:
		case info.Err != nil: // it has gone since it was read
			unreachable = append(unreachable, e.Channel)
		default:
			value, err := e.Value(info)
			if err != nil {
				return p, err
			}
			p.Actions = append(p.Actions, &action.Write{Channel: e.Channel, Value: value})
		}
	}
	p.IfUnreachable, p.Unreachable = plan.AskAboutUnreachable, channel.Distinct(unreachable)
	if len(p.Actions) == 0 {
		p.Actions = action.List{&action.Wait{Seconds: new(envelope.Seconds)}}
		if len(unreachable) == 0 {
			left = append(left, fmt.Sprintf("All %d channels already have their saved values.", len(s.Entries)))
		} else {
			left = append(left, "No channel that can be read differs from its saved value.")
		}
	}
	p.Description = strings.Join(append([]string{"Restore " + source + "."}, left...), " ")
	return p, nil
}

// sortOut parts the channels to write from those that cannot be read. An entry that is itself at fault is an error.
func sortOut(differing []snapshot.Difference) (toWrite, unreachable []string, err error) {
	var faults []*fault.Error
	for _, d := range differing {
		switch {
		case d.Err == nil || d.Unconfirmed:
			toWrite = append(toWrite, d.Channel)
		case plan.CannotBeRead(d.Err):
			unreachable = append(unreachable, d.Channel)
		default:
			faults = append(faults, d.Err)
		}
	}
	switch len(faults) {
	case 0:
		return channel.Distinct(toWrite), unreachable, nil
	case 1:
		return nil, nil, faults[0]
	}
	return nil, nil, fmt.Errorf("%w; `tandem snapshots diff` lists all %d entries that are at fault", faults[0], len(faults))
}

// Remaining lists the restorable channels that do not have their last value in a snapshot. A plan writes
// only what differed when it was made, and other channels can move after that, also through its own writes.
func Remaining(ctx context.Context, m Machine, s snapshot.Snapshot) (names []string, err error) {
	s, _ = Restorable(s)
	last := map[string]int{}
	for i, e := range s.Entries {
		last[e.Channel] = i
	}
	differing, err := Differences(ctx, m, s)
	for _, d := range differing {
		if last[d.Channel] == d.Entry {
			names = append(names, d.Channel)
		}
	}
	return names, err
}

// Archive names the archiver at a time, as the source of a Plan.
func Archive(at time.Time) string {
	return "the archived values of " + at.Local().Format(time.DateTime)
}
