package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/handover"
	"tandem/internal/ops"
	"tandem/internal/watch"
)

func (in *invocation) statusCommand() *cobra.Command {
	return in.command("status", "Show stops, budgets, locks, pending approvals, open runs and watches", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		s, err := service.Status(ctx)
		if err != nil {
			return err
		}
		head := lines(fmt.Sprintf("System %s, operator %s, model %s.", s.System, s.Operator, s.Model))
		if s.ReadOnly {
			head.Lines = append(head.Lines, "This workspace is read-only.")
		}
		if s.Stopped {
			head.Title = "THE EMERGENCY STOP IS ON"
		}
		return in.show(s, head, handover.Stops(s.Stops), metersTable("Budgets today (UTC)", s.Budgets), handover.Locks(s.Locks),
			approvalsTable("Pending approvals", s.Approvals), handover.Runs("Open runs", s.Runs), whyQueued(s),
			lines(s.Watches.Lines()...), watch.FiringsTable("Latest firings", s.Watches.Recent))
	})
}

// whyQueued gives each reason once, with the runs that it holds for.
func whyQueued(s ops.Status) block.Block {
	byReason := map[string][]string{}
	for _, r := range s.Runs {
		if reason := s.WhyQueued[r.ID]; reason != "" {
			byReason[reason] = append(byReason[reason], r.ID)
		}
	}
	list := lines()
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		list.Lines = append(list.Lines, fmt.Sprintf("Queued, because %s: %s.", reason, block.Some(byReason[reason], ", ")))
	}
	return list
}

func metersTable(title string, meters []gate.Meter) block.Block {
	var rows [][]string
	for _, m := range meters {
		limit := "none"
		if m.Limit != nil {
			limit = m.Amount(*m.Limit)
		}
		rows = append(rows, []string{m.Label(), m.Amount(m.Used), m.Amount(m.Reserved), limit})
	}
	return block.OfTable(title, []string{"budget", "used", "reserved", "limit"}, rows)
}

func (in *invocation) stopCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{Use: "stop", Short: "The emergency stop: halt what Tandem set moving, and write nothing more",
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, words []string) error {
			service, err := in.connectToStop(command.Context())
			if err != nil {
				workspace := in.lastResort()
				if workspace == nil {
					return err
				}
				service = ops.Console(workspace)
				in.console.Note("Stopping without the workspace's settings, so only its own plans are reached: %s", err)
			}
			for _, word := range words { // in a hurry, a reason needs no flag
				reason += " " + word
			}
			report, err := service.Stop(command.Context(), reason)
			if err != nil {
				return err
			}
			text := lines("The emergency stop is on. `tandem release` lifts it.")
			for _, motion := range report.Motions {
				text.Lines = append(text.Lines, motion.Text)
			}
			if report.Warning != "" {
				text.Lines = append(text.Lines, "Warning: "+report.Warning+".")
			}
			if err := in.show(report, text); err != nil {
				return err
			}
			return report.Err()
		}}
	command.Flags().StringVar(&reason, "reason", "", "why, for the audit log")
	return command
}

// lastResort opens the workspace with default settings, which is enough to latch a stop when its own are broken.
func (in *invocation) lastResort() *app.App {
	if in.serverURL() != "" {
		return nil // a stop here would be taken for one there
	}
	c := config.Default()
	var err error
	if c.Dir, err = config.Find(in.dir); err != nil {
		return nil
	}
	if in.app, err = app.Open(&c, in.kit); err != nil {
		return nil
	}
	return in.app
}

func (in *invocation) releaseCommand() *cobra.Command {
	return in.command("release [STOP]", "Lift every stop, or one", cobra.MaximumNArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		if len(args) == 1 && args[0] == "" {
			return fault.Usage.New("the stop's id is empty").WithHint("To lift every stop, give no id.")
		}
		released, err := service.Release(ctx, append(args, "")[0])
		if err != nil {
			return err
		}
		table := handover.Stops(released)
		table.Title = "Released"
		return in.show(released, table)
	})
}

func (in *invocation) reportCommand() *cobra.Command {
	var since *moment
	var markdown bool
	command := in.command("report", "Hand over: who changed what, net changes, locks and open runs", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		report, err := service.Report(ctx, since.Time)
		if err != nil {
			return err
		}
		if markdown && !in.json {
			_, err := io.WriteString(in.stdout, block.Markdown(report.Blocks()))
			return err
		}
		return in.show(report, report.Blocks()...)
	})
	since = timeFlag(command, "since", "8h", "the start")
	command.Flags().BoolVar(&markdown, "markdown", false, "write Markdown, for the logbook")
	return command
}
