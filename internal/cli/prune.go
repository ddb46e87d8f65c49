package cli

import (
	"context"

	"github.com/spf13/cobra"

	"tandem/internal/ops"
	"tandem/internal/upkeep"
)

func (in *invocation) pruneRuns() *cobra.Command {
	var before *moment
	var remove bool
	command := in.command("prune", "Show which old runs can go, and with --yes remove them", cobra.NoArgs,
		func(ctx context.Context, service ops.Service, _ []string) error {
			pruning, err := service.Prune(ctx, upkeep.Request{Before: before.Time, Remove: remove})
			if err != nil {
				return err
			}
			return in.show(pruning, pruning.Blocks()...)
		})
	before = timeFlag(command, "before", "", "runs that ended before this time")
	command.Flags().BoolVar(&remove, "yes", false, "remove them, with their files; this cannot be undone")
	return command
}
