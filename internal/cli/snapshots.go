package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/restore"
	"tandem/internal/machine/snapshot"
	"tandem/internal/ops"
)

func (in *invocation) snapshotsCommand() *cobra.Command {
	return group("snapshots", "Save, compare and restore settings, as BURT, Phoebus, autosave or SDDS files", in.listSnapshots(), in.saveSnapshot(), in.diffSnapshot(), in.restoreSnapshot())
}

func (in *invocation) listSnapshots() *cobra.Command {
	return in.command("list", "List the workspace's snapshots, newest first", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		all, err := ops.ListSnapshots.Call(ctx, service, ops.Nothing{})
		if err != nil {
			return err
		}
		return in.show(all, restore.ShelfTable(all))
	})
}

func (in *invocation) diffTwoSnapshots(ctx context.Context, service ops.Service, first snapshot.Snapshot, files restore.Comparing) error {
	second, err := snapshot.Load(files.With)
	if err != nil {
		return err
	}
	compared, err := restore.Between(ctx, service, files, first, second)
	if err != nil {
		return err
	}
	return in.show(compared.Differences, compared.Blocks()...)
}

// take is restore.Take for a command's channels.
func (in *invocation) take(ctx context.Context, service ops.Service, args []string, at time.Time) (snapshot.Snapshot, error) {
	names, readOnly, err := in.names(args)
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	s, err := restore.Take(ctx, service, names, at)
	for i, e := range s.Entries {
		s.Entries[i].ReadOnly = e.ReadOnly || readOnly[e.Channel]
	}
	return s, err
}

func (in *invocation) saveSnapshot() *cobra.Command {
	var at *moment
	var comment, formatName string
	var force bool
	command := in.command("save FILE [CHANNEL...]", "Save channels, by default every writable one; .csv is for Phoebus, .sav for autosave, .sdds for SDDS, all else BURT", cobra.MinimumNArgs(1),
		func(ctx context.Context, service ops.Service, args []string) error {
			format, err := snapshot.FormatNamed(cmp.Or(formatName, string(snapshot.FormatFor(args[0]))))
			if err != nil {
				return err
			}
			s, err := in.take(ctx, service, args[1:], at.Time)
			if err != nil {
				return err
			}
			status, err := service.Status(ctx)
			if err != nil {
				return err
			}
			s.Author, s.Comment = status.Operator, comment
			s.Name = strings.TrimSuffix(filepath.Base(args[0]), filepath.Ext(args[0]))
			text, missing := s.Encode(format)
			for _, e := range s.Entries {
				if e.Disconnected {
					missing = append(missing, e.Channel)
				}
			}
			if len(missing) == len(s.Entries) {
				return channel.Unreachable.New("there is no value for %s, so nothing was saved", block.Some(missing, ", "))
			}
			if err := createFile(args[0], []byte(text), force); err != nil {
				return err
			}
			_, left := restore.Restorable(s)
			for _, sentence := range left {
				in.console.Note("%s", sentence)
			}
			err = in.show(map[string]any{"file": args[0], "channels": len(s.Entries), "missing": append([]string{}, missing...)},
				lines(fmt.Sprintf("Saved %d of %d channels in %s.", len(s.Entries)-len(missing), len(s.Entries), args[0])))
			if err == nil && len(missing) > 0 {
				err = channel.Unreachable.New("the file has no value for %s, so they cannot be restored from it", block.Some(missing, ", "))
			}
			return err
		})
	at = timeFlag(command, "at", "", "take the values from the archiver at this time")
	command.Flags().StringVar(&comment, "comment", "", "what the snapshot is of")
	command.Flags().StringVar(&formatName, "format", "", "burt, phoebus, autosave or sdds, whatever the file's name")
	command.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return command
}

func (in *invocation) diffSnapshot() *cobra.Command {
	var other string
	command := in.command("diff FILE", "List the channels that differ from a snapshot", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		s, err := snapshot.Load(args[0])
		if err != nil {
			return err
		}
		if other != "" {
			return in.diffTwoSnapshots(ctx, service, s, restore.Comparing{File: args[0], With: other})
		}
		differing, err := restore.Differences(ctx, service, s)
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
	command.Flags().StringVar(&other, "with", "", "compare with the snapshot in this `file`, and not with the machine")
	return command
}

func (in *invocation) restoreSnapshot() *cobra.Command {
	var at *moment
	var how func() app.Start
	var partial bool
	command := in.command("restore FILE | --at TIME [CHANNEL...]", "Plan to write back what differs, in the file's order", cobra.ArbitraryArgs,
		func(ctx context.Context, service ops.Service, args []string) (err error) {
			var s snapshot.Snapshot
			var source string
			switch {
			case !at.IsZero() && how().Approve:
				return fault.Usage.New("--approve is for a file that you have read, and these values come from the archiver").
					WithHint("Leave it out to see them, or first save them with `tandem snapshots save FILE --at TIME`.")
			case !at.IsZero():
				source = restore.Archive(at.Time)
				s, err = in.take(ctx, service, args, at.Time)
			case len(args) == 1:
				source = filepath.Base(args[0])
				s, err = snapshot.Load(args[0])
			default:
				return fault.Usage.New("name one file, or a time with --at")
			}
			if err != nil {
				return err
			}
			p, err := restore.Plan(ctx, service, s, source)
			if err != nil {
				return err
			}
			if partial {
				p.IfUnreachable = plan.SkipUnreachable
			}
			if len(p.Actions[0].Channels().Written) == 0 { // there will be no approval to show the description
				in.console.Note("%s", p.Description)
			}
			r, err := service.RunPlan(ctx, p, how())
			if err != nil || how().Detach {
				return in.watch(ctx, service, how(), r, err)
			}
			return in.watchRestore(ctx, service, r.ID, s)
		})
	at, how = timeFlag(command, "at", "", "take the values from the archiver at this time"), in.startFlags(command)
	command.Flags().BoolVar(&partial, "partial", false, "with --approve, restore the rest if some channels cannot be read")
	return command
}

// watchRestore follows a restore and, if it ran to its end, names the channels that are still not as saved.
func (in *invocation) watchRestore(ctx context.Context, service ops.Service, id string, s snapshot.Snapshot) error {
	ended, err := chat.Watch(ctx, in.console, service, id)
	if err := in.conclude(ended, err); err != nil {
		return err
	}
	if in.exit != 0 && (ended.Error == nil || !ended.Error.Is(plan.Incomplete)) {
		return nil
	}
	remaining, err := restore.Remaining(ctx, service, s)
	if len(remaining) > 0 {
		in.console.Note("Still not as saved: %s.", block.Some(remaining, ", "))
	}
	return err
}
