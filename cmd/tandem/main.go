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
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/ca"
	"tandem/internal/machine/driver/pva"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/driver/tango"
)

func main() {
	kit := app.Kit{
		Providers: map[string]func(llm.Endpoint) llm.Provider{"openai": openai.New, "anthropic": anthropic.New},
		Drivers:   map[string]func(channel.Setup) (channel.Driver, error){"sim": sim.Open, "ca": ca.Open, "pva": pva.Open, "tango": tango.Open},
	}
	os.Exit(cli.Run(context.Background(), kit, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
