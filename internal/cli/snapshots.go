package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/snapshot"
)

func (in *invocation) snapshotsCommand() *cobra.Command {
	return group("snapshots", "Save, compare and restore settings, as BURT or Phoebus files", in.saveSnapshot(), in.diffSnapshot(), in.restoreSnapshot())
}

// take reads channels now or, from the archiver, at a past time. With none named it takes every writable one.
// What Tandem could not write back is marked read-only.
func (in *invocation) take(ctx context.Context, service app.Service, args []string, at time.Time) (s snapshot.Snapshot, err error) {
	names, err := in.names(args)
	if err != nil {
		return s, err
	}
	writable, err := service.Writable(ctx, names)
	if len(names) == 0 {
		names = writable
	}
	if err != nil || len(names) == 0 {
		return s, cmp.Or(err, error(fault.Usage.New("the limits make no channel writable, so name the channels")))
	}
	var readings []channel.Reading
	if at.IsZero() {
		readings, err = service.Get(ctx, names)
	} else {
		readings, err = service.Archived(ctx, names, at)
	}
	if err != nil {
		return s, err
	}
	infos, err := service.Describe(ctx, snapshot.Take(readings, nil).Channels())
	if err != nil {
		return s, err
	}
	slices.Sort(writable)
	for i, r := range readings {
		if _, found := slices.BinarySearch(writable, r.Channel); !found {
			infos[i].Obstacle = "the limits do not allow it"
		}
	}
	s = snapshot.Take(readings, infos)
	s.Time = cmp.Or(at, time.Now())
	return s, nil
}

func (in *invocation) saveSnapshot() *cobra.Command {
	var at *moment
	var comment string
	var force bool
	command := in.command("save FILE [CHANNEL...]", "Save channels, by default every writable one; a .csv is for Phoebus, all else is BURT", cobra.MinimumNArgs(1),
		func(ctx context.Context, service app.Service, args []string) error {
			s, err := in.take(ctx, service, args[1:], at.Time)
			if err != nil {
				return err
			}
			status, err := service.Status(ctx)
			if err != nil {
				return err
			}
			s.Author, s.Comment = status.Operator, comment
			text, missing := s.Encode(snapshot.FormatFor(args[0]))
			for _, e := range s.Entries {
				if e.Disconnected {
					missing = append(missing, e.Channel)
				}
			}
			if len(missing) == len(s.Entries) {
				return channel.Unreachable.New("there is no value for %s, so nothing was saved", few(missing))
			}
			if err := createFile(args[0], []byte(text), force); err != nil {
				return err
			}
			err = in.show(map[string]any{"file": args[0], "channels": len(s.Entries), "missing": append([]string{}, missing...)},
				lines(fmt.Sprintf("Saved %d of %d channels in %s.", len(s.Entries)-len(missing), len(s.Entries), args[0])))
			if err == nil && len(missing) > 0 {
				err = channel.Unreachable.New("the file has no value for %s, so they cannot be restored from it", few(missing))
			}
			return err
		})
	at = timeFlag(command, "at", "", "take the values from the archiver at this time")
	command.Flags().StringVar(&comment, "comment", "", "what the snapshot is of")
	command.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return command
}

func few(names []string) string {
	if len(names) > 5 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:4], ", "), len(names)-4)
	}
	return strings.Join(names, ", ")
}

// differences holds a snapshot against the machine.
func differences(ctx context.Context, service app.Service, s snapshot.Snapshot) ([]snapshot.Difference, error) {
	readings, err := service.Get(ctx, s.Channels())
	if err != nil {
		return nil, err
	}
	if len(readings) != len(s.Entries) {
		return nil, fault.Usage.New("a snapshot cannot hold a pattern in place of a channel")
	}
	infos, err := service.Describe(ctx, s.Channels())
	if err != nil {
		return nil, err
	}
	return append([]snapshot.Difference{}, s.Diff(readings, infos, nil)...), nil
}

func (in *invocation) diffSnapshot() *cobra.Command {
	return in.command("diff FILE", "List the channels that differ from a snapshot", cobra.ExactArgs(1), func(ctx context.Context, service app.Service, args []string) error {
		s, err := snapshot.Load(args[0])
		if err != nil {
			return err
		}
		differing, err := differences(ctx, service, s)
		if err != nil {
			return err
		}
		unknown := len(slices.DeleteFunc(slices.Clone(differing), func(d snapshot.Difference) bool { return d.Err == nil && !s.Entries[d.Entry].Disconnected }))
		summary := lines(fmt.Sprintf("%d of %d channels differ.", len(differing)-unknown, len(s.Entries)))
		if unknown > 0 {
			summary.Lines = append(summary.Lines, fmt.Sprintf("%d cannot be compared.", unknown))
		}
		if len(differing) == 0 {
			return in.show(differing, summary)
		}
		var rows [][]string
		for _, d := range differing {
			if rows = append(rows, []string{d.Channel, d.Saved.String(), d.Now.String(), d.Units, d.Obstacle}); d.Err != nil {
				rows[len(rows)-1][4] = d.Err.Message
			}
		}
		return in.show(differing, block.OfTable("", []string{"channel", "saved", "now", "units", "note"}, rows), summary)
	})
}

func (in *invocation) restoreSnapshot() *cobra.Command {
	var at *moment
	var how func() app.Start
	command := in.command("restore FILE | --at TIME [CHANNEL...]", "Plan to write back what differs, in the file's order", cobra.ArbitraryArgs,
		func(ctx context.Context, service app.Service, args []string) (err error) {
			var s snapshot.Snapshot
			var p plan.Plan
			switch {
			case !at.IsZero() && how().Approve:
				return fault.Usage.New("--approve is for a file that you have read, and these values come from the archiver").
					WithHint("Leave it out to see them, or first save them with `tandem snapshots save FILE --at TIME`.")
			case !at.IsZero():
				p.Description = "Restore the archived values of " + at.Local().Format(time.DateTime)
				s, err = in.take(ctx, service, args, at.Time)
			case len(args) == 1:
				p.Description = "Restore " + filepath.Base(args[0])
				s, err = snapshot.Load(args[0])
			default:
				return fault.Usage.New("name one file, or a time with --at")
			}
			if err == nil {
				s = in.restorable(s)
				p.Actions, err = in.restoring(ctx, service, s)
			}
			if err != nil {
				return err
			}
			r, err := service.RunPlan(ctx, p, how())
			if err := in.watch(ctx, service, how(), r, err); err != nil || in.exit != 0 || how().Detach {
				return err
			}
			return in.noteRemaining(ctx, service, s)
		})
	at, how = timeFlag(command, "at", "", "take the values from the archiver at this time"), in.startFlags(command)
	return command
}

// restorable keeps the entries that may be written back, and says which it leaves out.
func (in *invocation) restorable(s snapshot.Snapshot) snapshot.Snapshot {
	left := map[string][]string{}
	s.Entries = slices.DeleteFunc(slices.Clone(s.Entries), func(e snapshot.Entry) bool {
		if why := e.Obstacle(); why != "" {
			left[why] = append(left[why], e.Channel)
		}
		return e.Obstacle() != ""
	})
	for _, why := range slices.Sorted(maps.Keys(left)) {
		in.console.Note("Not restored, because %s: %s.", why, few(left[why]))
	}
	return s
}

// noteRemaining reads a restored snapshot once more. The plan wrote only what differed when it was
// made, and other channels can have moved since, also through its own writes.
func (in *invocation) noteRemaining(ctx context.Context, service app.Service, s snapshot.Snapshot) error {
	differing, err := differences(ctx, service, s)
	last := map[string]int{}
	for i, e := range s.Entries {
		last[e.Channel] = i
	}
	var names []string
	for _, d := range differing {
		if last[d.Channel] == d.Entry {
			names = append(names, d.Channel)
		}
	}
	if len(names) > 0 {
		in.console.Note("Still not as saved: %s.", few(names))
	}
	return err
}

// restoring lists the writes that restore a snapshot.
func (in *invocation) restoring(ctx context.Context, service app.Service, s snapshot.Snapshot) (actions []plan.Action, err error) {
	if len(s.Entries) == 0 {
		return nil, fault.Usage.New("the snapshot holds nothing that may be restored").WithHint("`tandem snapshots diff` shows its entries.")
	}
	differing, err := differences(ctx, service, s)
	if err != nil {
		return nil, err
	}
	// A channel that is listed more than once is a sequence, such as off, set, on: all of it is written.
	write := map[string]bool{}
	for _, d := range differing {
		if write[d.Channel] = true; d.Err != nil {
			return nil, d.Err
		}
	}
	infos, err := service.Describe(ctx, s.Channels())
	for i := 0; i < len(s.Entries) && err == nil; i++ {
		if e := s.Entries[i]; write[e.Channel] {
			action := plan.Action{Type: "write", Axis: plan.Axis{Channel: e.Channel}}
			action.Value, err = e.Value(infos[i])
			actions = append(actions, action)
		}
	}
	if len(actions) == 0 && err == nil {
		in.console.Note("All %d channels already have their saved values.", len(s.Entries))
		actions = []plan.Action{{Type: "wait", Seconds: new(plan.Seconds)}}
	}
	return actions, err
}
