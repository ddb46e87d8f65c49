package cli

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/block"
	"tandem/internal/incident"
	"tandem/internal/ops"
	"tandem/internal/run"
)

func (in *invocation) errorsCommand() *cobra.Command {
	var since *moment
	list := in.near("list", "List the patterns of errors, with their counts and trends", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		patterns, err := ops.ListErrors.Call(ctx, service, ops.Period{Since: since.Time})
		if err != nil {
			return err
		}
		return in.show(patterns, incident.Table(patterns))
	})
	since = timeFlag(list, "since", "7d", "the start")
	show := in.near("show PATTERN", "Show a pattern's latest incidents, and what to do", cobra.ExactArgs(1), in.showPattern)
	explain := &cobra.Command{Use: "explain CODE|PATTERN", Short: "Say what an error means, and what to do", Args: cobra.ExactArgs(1), RunE: func(command *cobra.Command, args []string) error {
		explanation, err := incident.Explain(args[0])
		if err != nil {
			if service, unopened := in.connectNear(command.Context()); unopened == nil {
				if found, unknown := ops.GetError.Call(command.Context(), service, ops.ByID{ID: args[0]}); unknown == nil {
					explanation, err = found.Explanation, nil
				}
			}
		}
		if err != nil {
			return err
		}
		return in.show(explanation, explanation.Block())
	}}
	return group("errors", "See which errors recur, and what to do about them", list, show, explain, in.errorsReport(), in.errorsEvolve())
}

func (in *invocation) showPattern(ctx context.Context, service ops.Service, args []string) error {
	found, err := ops.GetError.Call(ctx, service, ops.ByID{ID: args[0]})
	if err != nil {
		return err
	}
	var rows [][]string
	for _, i := range found.Incidents {
		rows = append(rows, []string{i.Time.Local().Format(time.DateTime), i.Operator, strings.TrimSpace(i.Source + " " + i.Run), i.Recovery, run.Headline(i.Message)})
	}
	latest := block.OfTable("The latest", []string{"time", "operator", "where", "recovery", "message"}, rows)
	return in.show(found, append(found.Pattern.Latest.Blocks(), found.Explanation.Block(), latest)...)
}

func (in *invocation) errorsReport() *cobra.Command {
	var since *moment
	var path string
	var send, force bool
	command := in.near("report", "Sum up the errors of a period", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		period := ops.Period{Since: since.Time}
		report, err := ops.ReportErrors.Call(ctx, service, period)
		if err == nil && path != "" {
			text := []byte(block.Markdown(report.Blocks()))
			if strings.EqualFold(filepath.Ext(path), ".json") {
				text, err = json.Marshal(report)
			}
			if err == nil {
				err = createFile(path, text, force)
			}
		}
		if err == nil && send {
			_, err = ops.SendErrors.Call(ctx, service, period)
		}
		if err != nil {
			return err
		}
		return in.show(report, report.Blocks()...)
	})
	since = timeFlag(command, "since", "24h", "the start")
	command.Flags().StringVar(&path, "output", "", "also save it in this `file`, as Markdown or, if it ends in .json, as JSON")
	command.Flags().BoolVar(&send, "send", false, "also post it to errors.webhook")
	command.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return command
}
