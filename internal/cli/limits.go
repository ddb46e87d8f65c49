package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/limits/convert"
	"tandem/internal/ops"
)

func (in *invocation) limitsCommand() *cobra.Command {
	show := in.command("show CHANNEL", "Explain what may be written to a channel", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		view, err := service.Limits(ctx, args[0])
		if err != nil {
			return err
		}
		return in.show(view, explain(view)...)
	})
	convertFile := &cobra.Command{Use: "import FILE", Short: "Print Osprey's JSON, or a spreadsheet's CSV, as safety_limits.toml", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return in.importLimits(command.Context(), args[0]) }}
	draft := in.command("draft PATTERN...", "Print limits from what the devices say, for a person to review", cobra.MinimumNArgs(1), in.draftLimits)
	return group("limits", "Explain, draft or import safety limits", show, draft, convertFile)
}

// importLimits asks the workspace which channels are settings, if there is one.
func (in *invocation) importLimits(ctx context.Context, path string) error {
	var survey convert.Survey
	service, err := in.connect(ctx)
	if err == nil {
		survey = func(names []string) ([]convert.Device, error) { return service.Survey(ctx, names) }
	} else if !errors.Is(err, config.NoWorkspace) {
		return err
	}
	return in.printLimits(convert.File(path, in.controlSystem(), survey))
}

func (in *invocation) draftLimits(ctx context.Context, service ops.Service, names []string) error {
	devices, err := service.Survey(ctx, names)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !slices.ContainsFunc(devices, func(d convert.Device) bool { return d.Channel == name || d.Pattern == name }) {
			return catalog.NoMatch.New("no channel in the catalog matches %s", name)
		}
	}
	return in.printLimits(convert.Draft(devices, in.controlSystem()))
}

// controlSystem is that of the names which have no scheme. Outside a workspace it is EPICS.
func (in *invocation) controlSystem() string {
	if c, err := in.load(); err == nil {
		return c.Control.System
	}
	return "epics"
}

func (in *invocation) printLimits(result convert.Result, err error) error {
	if err != nil {
		return err
	}
	for _, note := range result.Notes {
		in.console.Note("%s", note)
	}
	if in.json {
		return in.show(result)
	}
	_, err = io.WriteString(in.stdout, block.Plain(result.TOML))
	return err
}

func explain(view app.Limits) []block.Block {
	head := block.OfLines(view.Channel, "It cannot be written.")
	if view.Writable {
		head.Lines = []string{"It may be written: " + view.Summary() + "."}
		if view.Readback != "" {
			head.Lines = append(head.Lines, fmt.Sprintf("A write is confirmed by %s, within %v.", view.Readback, view.Tolerance))
		}
		if !view.Restore {
			head.Lines = append(head.Lines, "It is a command, which is never written back.")
		}
	}
	for _, note := range view.Notes {
		head.Lines = append(head.Lines, "Note: "+note+".")
	}
	if len(view.Tables) == 0 {
		return []block.Block{head}
	}
	var rows [][]string
	for _, table := range view.Tables {
		var keys []string
		for _, key := range slices.Sorted(maps.Keys(table.Keys)) {
			value, _ := json.Marshal(table.Keys[key]) // it holds only plain data
			keys = append(keys, key+"="+string(value))
		}
		rows = append(rows, []string{strconv.Itoa(table.Line), table.Name, strings.Join(keys, " ")})
	}
	return []block.Block{head, block.OfTable("From these tables", []string{"line", "table", "keys"}, rows)}
}
