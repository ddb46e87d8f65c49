package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/machine/changes"
	"tandem/internal/ops"
)

func (in *invocation) changesCommand() *cobra.Command {
	var since, around *moment
	var within config.Duration
	var putBack bool
	command := in.command("changes [PATTERN...]", "List the settings that differ from an earlier time, and who changed them", cobra.ArbitraryArgs,
		func(ctx context.Context, service ops.Service, args []string) error {
			if !around.IsZero() {
				asked := changes.Around{Time: around.Time, Seconds: within.Seconds(), Channels: args}
				moves, err := ops.FindMoves.Call(ctx, service, ops.Document[changes.Around]{Body: asked})
				if err != nil {
					return err
				}
				return in.show(moves, moves.Blocks()...)
			}
			report, err := ops.FindChanges.Call(ctx, service, ops.Document[changes.Query]{Body: changes.Query{Since: since.Time, Channels: args}})
			if err != nil {
				return err
			}
			if putBack {
				return in.putBack(ctx, service, report)
			}
			if in.json { // the list has no place for these
				in.console.Show(lines(append([]string{report.Summary()}, report.Warnings...)...))
			}
			return in.show(append(report.Changes, report.Uncompared...), report.Blocks()...)
		})
	since = timeFlag(command, "since", "8h", "the time to compare with")
	around = timeFlag(command, "around", "", "list the channels of any sort that moved near this time")
	command.Flags().TextVar(&within, "within", config.Duration{Duration: 5 * time.Minute}, "with --around, look this `length` of time to either side")
	command.Flags().BoolVar(&putBack, "put-back", false, "plan to write the earlier values back, after approval")
	command.MarkFlagsMutuallyExclusive("around", "since")
	command.MarkFlagsMutuallyExclusive("around", "put-back")
	return command
}

// putBack proposes an ordinary plan. Nobody has seen its values yet, so it cannot be approved in advance.
func (in *invocation) putBack(ctx context.Context, service ops.Service, report changes.Report) error {
	in.console.Show(report.Blocks()...)
	p, err := report.PutBack()
	if err != nil {
		return err
	}
	how := app.Start{Project: in.project}
	r, err := service.RunPlan(ctx, p, how)
	return in.watch(ctx, service, how, r, err)
}

func (in *invocation) alarmsCommand() *cobra.Command {
	return in.command("alarms [PATTERN...]", "List the channels that are in alarm now", cobra.ArbitraryArgs, func(ctx context.Context, service ops.Service, args []string) error {
		alarms, err := ops.ListAlarms.Call(ctx, service, ops.Document[ops.Channels]{Body: ops.Channels{Channels: append([]string{}, args...)}})
		if err != nil {
			return err
		}
		return in.show(alarms, alarms.Blocks()...)
	})
}
