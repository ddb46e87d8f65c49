package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strings"

	"tandem/internal/app"
	"tandem/internal/chat"
	"tandem/internal/compute"
	"tandem/internal/compute/batch"
	"tandem/internal/compute/molecule"
	"tandem/internal/fault"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/userfile"
)

const defaultSummary = "summary.csv"

// runBatch sees a batch through, until an interrupt, and reports on it.
func (in *invocation) runBatch(ctx context.Context, service ops.Service, b *batch.Batch, entries []molecule.Entry, summary string) error {
	if !b.Detach {
		if err := batch.ClaimSummary(summary); err != nil {
			return err
		}
	}
	// This also settles the runs of a batch that was killed.
	if _, err := service.Runs(ctx, run.Filter{Kind: compute.Kind, Limit: 1}); err != nil {
		return err
	}
	b.Runs, b.Local, b.Project, b.Note, b.Progress = service, service.Here != nil, in.project, in.console.Note, in.console.Progress
	b.Submit = func(ctx context.Context, request compute.JobRequest, key string) (run.Run, error) {
		return service.SubmitJob(ctx, request, app.Start{Detach: b.Detach, Project: in.project, Key: key})
	}
	going, restore := signal.NotifyContext(ctx, chat.EndSignals()...)
	defer restore()
	context.AfterFunc(going, restore) // a second interrupt ends the process
	rows, cause := b.Run(ctx, going, entries)
	in.console.Live("")

	said := in.tally(rows)
	if b.Detach {
		said = append(said, "The same command with `run` in place of `submit` collects them.")
	} else if err := b.WriteSummary(summary, rows); err != nil {
		cause = errors.Join(cause, userfile.Unreadable.New("the summary cannot be written: %w", err))
	} else {
		said = append(said, "Saved "+summary)
	}
	return cmp.Or(in.show(rows, lines(said...)), cause)
}

// tally says how the molecules ended, and sets the exit status by that.
func (in *invocation) tally(rows []batch.Row) []string {
	counts, skipped := map[run.State]int{}, 0
	for _, row := range rows {
		counts[row.State]++
		switch {
		case row.State == run.Cancelled:
			in.exit = fault.Rejected.ExitStatus()
		case row.Error != nil:
			in.exit = max(in.exit, fault.Failed.ExitStatus())
		case row.Skipped:
			skipped++
		}
	}
	var parts []string
	for _, state := range run.States {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	said := []string{fmt.Sprintf("Molecules: %s.", strings.Join(parts, ", "))}
	if skipped > 0 {
		said = append(said, fmt.Sprintf("Skipped %d that had been done before.", skipped))
	}
	return said
}
