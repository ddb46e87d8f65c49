// Command tandem is an AI agent that labs can trust with real equipment.
package main

import (
	"context"
	"os"

	"tandem/internal/app"
	"tandem/internal/cli"
	"tandem/internal/llm"
	"tandem/internal/llm/anthropic"
	"tandem/internal/llm/openai"
	"tandem/internal/llm/program"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/ca"
	"tandem/internal/machine/driver/doocs"
	"tandem/internal/machine/driver/pva"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/driver/tango"
)

func main() {
	kit := app.Kit{
		Providers: map[string]func(llm.Endpoint) llm.Provider{"openai": openai.New, "anthropic": anthropic.New, "claude-cli": program.Claude, "codex-cli": program.Codex},
		Drivers:   map[string]func(channel.Setup) (channel.Driver, error){"sim": sim.Open, "ca": ca.Open, "pva": pva.Open, "tango": tango.Open, "doocs": doocs.Open},
		Lists:     map[string]func(context.Context, channel.Setup, string) ([]catalog.Entry, error){"tango": tangoChannels},
	}
	os.Exit(cli.Run(context.Background(), kit, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func tangoChannels(ctx context.Context, setup channel.Setup, source string) (entries []catalog.Entry, err error) {
	listing, err := tango.List(ctx, setup, source)
	for _, a := range listing.Attributes {
		entries = append(entries, catalog.Entry{Channel: a.Name, Description: a.Description, Subsystem: a.Subsystem, Units: a.Units})
	}
	if len(listing.Silent) > 0 {
		err = catalog.Incomplete.New("%w", catalog.Silent(listing.Silent))
	}
	return entries, err
}
