package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/machine/display"
	"tandem/internal/ops"
)

func (in *invocation) openDisplay(ctx context.Context, service ops.Service, request display.Request) error {
	how := app.Start{Project: in.project}
	r, err := service.OpenDisplay(ctx, request, how)
	return in.watch(ctx, service, how, r, err)
}

func (in *invocation) displayCommand() *cobra.Command {
	return in.command("display [NAME [MACRO=VALUE...]]", "Open a configured display, or list them", cobra.ArbitraryArgs, func(ctx context.Context, service ops.Service, args []string) error {
		if len(args) == 0 {
			return in.listDisplays()
		}
		request := display.Request{Display: args[0], Macros: map[string]string{}}
		for _, pair := range args[1:] {
			name, value, ok := strings.Cut(pair, "=")
			if _, again := request.Macros[name]; !ok || again {
				return fault.Usage.New("give each macro once, as NAME=VALUE, not %.60q", pair)
			}
			request.Macros[name] = value
		}
		return in.openDisplay(ctx, service, request)
	})
}

func (in *invocation) listDisplays() error {
	if in.app == nil {
		return display.OnServer()
	}
	type listed struct {
		Name        string            `json:"name"`
		Description string            `json:"description"`
		Macros      map[string]string `json:"macros,omitempty"`
	}
	all, rows := []listed{}, [][]string{}
	for _, name := range slices.Sorted(maps.Keys(in.app.Config.Displays)) {
		d := in.app.Config.Displays[name]
		var macros []string
		for _, macro := range slices.Sorted(maps.Keys(d.Macros)) {
			macros = append(macros, macro+"="+d.Macros[macro])
		}
		all, rows = append(all, listed{name, d.Description, d.Macros}), append(rows, []string{name, strings.Join(macros, " "), d.Description})
	}
	if len(all) == 0 {
		return in.show(all, lines("No display is configured: see docs/displays.md. `tandem plot` needs none."))
	}
	return in.show(all, block.OfTable("", []string{"display", "macros", "description"}, rows))
}

func (in *invocation) plotCommand() *cobra.Command {
	const usualSample, longestSample = 3 * time.Second, time.Hour
	var from, to *moment
	var sample config.Duration
	var terminal bool
	command := in.command("plot CHANNEL...", "Plot channels live, in Phoebus or in the terminal", cobra.MinimumNArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		if sample.Duration < 0 || sample.Duration > longestSample {
			return fault.Usage.New("--for takes up to an hour")
		}
		request := display.Request{Channels: args}
		request.Span, request.End = display.Between(from.Time, to.Time, time.Now())
		if !terminal && sample.Duration == 0 && in.app != nil && display.InPhoebus(in.app.Config, args) {
			return in.openDisplay(ctx, service, request)
		}
		live, err := display.Prepare(ctx, service, request)
		if err != nil {
			return err
		}
		if sample.Duration == 0 && in.console.Interactive() && !in.json {
			return chat.Plot(ctx, in.console, service, live)
		} else if sample.Duration == 0 {
			sample.Duration = usualSample
		}
		blocks := display.Sample(ctx, service, live, sample.Duration).Blocks(time.Now(), len(live.Channels))
		return in.show(map[string]any{"ui_blocks": blocks}, blocks...)
	})
	from, to = timeFlag(command, "since", "10m", "the start"), timeFlag(command, "until", "now", "the end, which only Phoebus can put in the past")
	command.Flags().BoolVar(&terminal, "terminal", false, "plot here, even if Phoebus is configured")
	command.Flags().TextVar(&sample, "for", config.Duration{}, "watch for this `long`, then print the chart (without a terminal: 3s)")
	return command
}
