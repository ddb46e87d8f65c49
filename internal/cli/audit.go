package cli

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
)

// auditFlags adds the flags that pick entries, and returns their reader.
func auditFlags(command *cobra.Command) func() gate.AuditFilter {
	var filter gate.AuditFilter
	command.Flags().StringVar(&filter.Run, "run", "", "only this run's")
	command.Flags().StringVar(&filter.Operator, "operator", "", "only this person's")
	command.Flags().StringVar(&filter.Action, "action", "", "only this action, such as approval or approval.rejected")
	since := timeFlag(command, "since", "", "the start")
	return func() gate.AuditFilter {
		filter.Since = since.Time
		return filter
	}
}

func (in *invocation) auditCommand() *cobra.Command {
	var listed, exported func() gate.AuditFilter
	var limit int
	list := in.command("list", "List entries, newest first", cobra.NoArgs, func(ctx context.Context, service app.Service, _ []string) error {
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
	verify := in.command("verify", "Recompute the hash chain", cobra.NoArgs, func(ctx context.Context, service app.Service, _ []string) error {
		head, err := service.VerifyAudit(ctx, anchor)
		if err != nil {
			return err
		}
		return in.show(map[string]any{"ok": true, "entries": head.Entries, "hash": head.Hash},
			lines(fmt.Sprintf("The chain holds over %d entries. Its head is %s", head.Entries, head.Hash)))
	})
	verify.Flags().StringVar(&anchor, "anchor", "", "an earlier head, kept elsewhere, that must still be in the chain")

	var format string
	export := in.command("export", "Write every entry, oldest first", cobra.NoArgs, func(ctx context.Context, service app.Service, _ []string) error {
		if in.json {
			format, in.printed = "json", true
		}
		return in.exportAudit(ctx, service, exported(), format)
	})
	exported = auditFlags(export)
	export.Flags().StringVar(&format, "format", "jsonl", "jsonl, json or csv")
	return group("audit", "Read and verify the audit log", list, verify, export)
}

// exportAudit goes page by page, so that a log of any length fits in memory.
func (in *invocation) exportAudit(ctx context.Context, service app.Service, filter gate.AuditFilter, format string) error {
	// Both writers keep their first error for Flush.
	out := bufio.NewWriter(in.stdout)
	sheet := csv.NewWriter(out)
	switch format {
	case "csv":
		_ = sheet.Write([]string{"seq", "time", "operator", "login", "action", "run", "summary", "detail", "hash"})
	case "json":
		fmt.Fprint(out, "[")
	case "jsonl":
	default:
		return fault.Usage.New("--format must be jsonl, json or csv")
	}
	for filter.Oldest, filter.Limit = true, 1000; ; {
		page, err := service.Audit(ctx, filter)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		for _, e := range page {
			if format == "csv" {
				_ = sheet.Write([]string{strconv.FormatInt(e.Seq, 10), e.Time.Format(time.RFC3339Nano), block.Cell(e.Operator), block.Cell(e.Login),
					e.Action, e.Run, block.Cell(e.Summary), block.Cell(string(e.Detail)), e.Hash})
			} else if text, err := json.Marshal(e); err != nil {
				return err
			} else if format == "json" && filter.After > 0 {
				fmt.Fprintf(out, ",%s\n", block.SafeJSON(text))
			} else {
				fmt.Fprintf(out, "%s\n", block.SafeJSON(text))
			}
			filter.After = e.Seq
		}
	}
	if sheet.Flush(); format == "json" {
		fmt.Fprintln(out, "]")
	}
	return errors.Join(sheet.Error(), out.Flush())
}
