package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/block"
	"tandem/internal/gate"
	"tandem/internal/ops"
)

// auditFlags adds the flags that pick entries, and returns their reader.
func auditFlags(command *cobra.Command) func() gate.AuditFilter {
	var filter gate.AuditFilter
	command.Flags().StringVar(&filter.Run, "run", "", "only this run's")
	command.Flags().StringVar(&filter.Operator, "operator", "", "only this person's")
	command.Flags().StringVar(&filter.Action, "action", "", "only this action, such as approval or approval.rejected")
	command.Flags().StringVar(&filter.Text, "containing", "", "only those with all of these words")
	since := timeFlag(command, "since", "", "the start")
	return func() gate.AuditFilter {
		filter.Since = since.Time
		return filter
	}
}

func (in *invocation) auditCommand() *cobra.Command {
	var listed, exported func() gate.AuditFilter
	var limit int
	list := in.command("list", "List entries, newest first", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		filter := listed()
		filter.Limit = limit
		entries, err := service.Audit(ctx, filter)
		if err != nil {
			return err
		}
		var rows [][]string
		for _, e := range entries {
			rows = append(rows, []string{strconv.FormatInt(e.Seq, 10), e.Time.Local().Format(time.DateTime), e.Operator, e.Action, e.Run, e.Summary})
		}
		return in.show(entries, block.OfTable("", []string{"#", "time", "who", "action", "run", "what"}, rows))
	})
	listed = auditFlags(list)
	list.Flags().IntVar(&limit, "limit", 100, "the most to list")

	var anchor string
	verify := in.command("verify", "Recompute the hash chain", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		head, err := service.VerifyAudit(ctx, anchor)
		if err != nil {
			return err
		}
		return in.show(map[string]any{"ok": true, "entries": head.Entries, "hash": head.Hash},
			lines(fmt.Sprintf("The chain holds over %d entries. Its head is %s", head.Entries, head.Hash)))
	})
	verify.Flags().StringVar(&anchor, "anchor", "", "an earlier head, kept elsewhere, that must still be in the chain")

	var format string
	export := in.command("export", "Write every entry, oldest first", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		if in.json {
			format, in.printed = "json", true
		}
		return gate.Export(ctx, in.stdout, format, exported(), service.Audit)
	})
	exported = auditFlags(export)
	export.Flags().StringVar(&format, "format", "jsonl", "jsonl, json or csv")
	return group("audit", "Read and verify the audit log", list, verify, export)
}
