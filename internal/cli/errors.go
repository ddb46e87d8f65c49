package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/incident"
	"tandem/internal/run"
	"tandem/internal/server"
)

func (in *invocation) errorsCommand() *cobra.Command {
	var since *moment
	list := in.local("list", "List the patterns of errors, with their counts and trends", cobra.NoArgs, access.Viewer, func(ctx context.Context, s app.Session, _ []string) error {
		swept := s.App.Runs.Sweep(ctx) // so that a crash is among them
		patterns, err := incident.Patterns(s.DB.Read(ctx), since.Time, time.Now())
		if err = cmp.Or(err, swept); err != nil {
			return err
		}
		return in.show(patterns, incident.Table(patterns))
	})
	since = timeFlag(list, "since", "7d", "the start")
	show := in.local("show PATTERN", "Show a pattern's latest incidents, and what to do", cobra.ExactArgs(1), access.Viewer, in.showPattern)
	explain := &cobra.Command{Use: "explain CODE|PATTERN", Short: "Say what an error means, and what to do", Args: cobra.ExactArgs(1), RunE: func(command *cobra.Command, args []string) error {
		explanation, err := incident.Explain(args[0])
		if err != nil {
			if s, unopened := in.sessionHere(command.Context(), access.Viewer); unopened == nil {
				if pattern, unknown := incident.Find(s.DB.Read(command.Context()), args[0]); unknown == nil {
					explanation, err = pattern.Explain(), nil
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

func (in *invocation) showPattern(ctx context.Context, s app.Session, args []string) error {
	pattern, err := incident.Find(s.DB.Read(ctx), args[0])
	if err != nil {
		return err
	}
	latest, err := incident.Latest(s.DB.Read(ctx), pattern.ID, 20)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, i := range latest {
		rows = append(rows, []string{i.Time.Local().Format(time.DateTime), i.Operator, strings.TrimSpace(i.Source + " " + i.Run), i.Recovery, run.Headline(i.Message)})
	}
	return in.show(map[string]any{"pattern": pattern, "explanation": pattern.Explain(), "incidents": latest},
		lines(pattern.Latest.Message), pattern.Explain().Block(), block.OfTable("The latest", []string{"time", "operator", "where", "recovery", "message"}, rows))
}

func (in *invocation) errorsReport() *cobra.Command {
	var since *moment
	var path string
	var send, force bool
	command := in.local("report", "Sum up the errors of a period", cobra.NoArgs, access.Viewer, func(ctx context.Context, s app.Session, _ []string) error {
		report, err := incident.Gather(s.DB.Read(ctx), since.Time, time.Now())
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
			if _, err = in.sessionHere(ctx, access.Operator); err == nil {
				err = server.SendReport(ctx, s.Config.Errors.Webhook, report)
			}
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
