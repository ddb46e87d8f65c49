package cli

import (
	"bytes"
	"context"

	"github.com/spf13/cobra"

	"tandem/internal/block"
	"tandem/internal/block/picture"
	"tandem/internal/config"
	"tandem/internal/machine/history"
	"tandem/internal/ops"
)

func (in *invocation) historyCommand() *cobra.Command {
	var from, to *moment
	var bin config.Duration
	var csvPath, pngPath string
	var force bool
	command := in.command("history CHANNEL...", "Plot and sum up archived values", cobra.MinimumNArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		all, err := service.History(ctx, history.Span{Channels: args, From: from.Time, To: to.Time, Bin: bin.Seconds()})
		if err != nil {
			return err
		}
		chart := history.Chart(all)
		if csvPath != "" {
			err = createFile(csvPath, history.CSV(all), force)
		}
		var png bytes.Buffer
		if pngPath != "" && err == nil {
			if err = picture.PNG(&png, "History", chart); err == nil {
				err = createFile(pngPath, png.Bytes(), force)
			}
		}
		if err != nil {
			return err
		}
		summary := lines()
		for _, series := range all {
			summary.Lines = append(summary.Lines, series.Summary().String())
		}
		return in.show(all, block.OfChart("", chart), summary)
	})
	from, to = timeFlag(command, "since", "1h", "the start"), timeFlag(command, "until", "now", "the end")
	command.Flags().TextVar(&bin, "bin", config.Duration{}, "average over bins of this `length`, such as 10m")
	command.Flags().StringVar(&csvPath, "csv", "", "save every sample in this `file`")
	command.Flags().StringVar(&pngPath, "png", "", "save the plot in this `file`")
	command.Flags().BoolVar(&force, "force", false, "replace those files if they exist")
	return command
}
