package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/block"
	planaction "tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/plan"
	"tandem/internal/ops"
)

func (in *invocation) knobsCommand() *cobra.Command {
	return group("knobs", "See the combined knobs, each of which moves several channels as one",
		in.command("list", "List those in "+plan.KnobsFile, cobra.NoArgs, in.listKnobs),
		in.command("show NAME", "Show every channel behind one", cobra.ExactArgs(1), in.showKnob))
}

func (in *invocation) listKnobs(ctx context.Context, service ops.Service, _ []string) error {
	all, err := ops.ListKnobs.Call(ctx, service, ops.Nothing{})
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return in.show(all, lines("There are no combined knobs. Define them in "+plan.KnobsFile+": see `tandem manual procedures`."))
	}
	var rows [][]string
	for _, knob := range all {
		count, about := strconv.Itoa(len(knob.Moves)), knob.Description
		if knob.Error != nil {
			count, about = "", "UNUSABLE: "+knob.Error.Message
		}
		rows = append(rows, []string{planaction.KnobScheme + knob.Name, count, knob.Units, about})
	}
	return in.show(all, block.OfTable("", []string{"knob", "channels", "units", "description"}, rows))
}

func (in *invocation) showKnob(ctx context.Context, service ops.Service, args []string) error {
	knob, err := ops.GetKnob.Call(ctx, service, ops.ByID{ID: strings.TrimPrefix(args[0], planaction.KnobScheme)})
	if err != nil {
		return err
	}
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(knob.Moves)) {
		rows = append(rows, []string{name, channel.FormatNumber(knob.Moves[name])})
	}
	title := strings.TrimSuffix(planaction.KnobScheme+knob.Name+": "+knob.Description, ": ")
	return in.show(knob, block.OfTable(title, []string{"channel", strings.TrimSpace("change for 1 " + knob.Units)}, rows))
}
