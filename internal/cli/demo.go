package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/server"
)

func (in *invocation) demoCommand() *cobra.Command {
	command := in.chatCommand(func() []string {
		return []string{"The ring keeps its state in " + in.app.Config.Dir + "; other commands reach it with --dir.",
			"Try: correct the orbit",
			"Or:  scan SR01A-PC-HSTR-01:SETI from -1 to 1 in 21 steps dwell 0.1 reading SR01C-DI-EBPM-01:SA:X"}
	})
	command.Use, command.Short = "demo", "Chat with a simulated ring, with nothing to set up"
	in.orInBrowser(command)
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		dir, err := filepath.Abs(in.dir)
		if in.dir == "" {
			dir, err = os.UserCacheDir()
			dir = filepath.Join(dir, "tandem", "demo")
		}
		if err != nil {
			return fault.Usage.New("the demo needs a folder: %w", err).WithHint("Name one with --dir.")
		}
		if _, err := os.Stat(filepath.Join(dir, config.FileName)); err != nil {
			if _, err := writeWorkspace(dir, true, config.Control{}); err != nil {
				return err
			}
			if err := sim.Distort(command.Context(), config.StateDir(dir)); err != nil {
				return err
			}
		}
		c, err := config.Load(dir)
		if err != nil {
			return err
		}
		if c.Control.System != "sim" {
			return fault.Usage.New("%s is a workspace for %s, and the demo runs only on the simulator", dir, c.Control.System)
		}
		c.Store.URL = "" // never a facility's store, whatever the environment says
		app.AdoptKeys(c)
		in.demo = true
		in.app, err = app.Open(c, in.kit)
		return err
	}
	return command
}

// orInBrowser gives the demo --web, which serves the workspace that it has opened instead of chatting.
func (in *invocation) orInBrowser(demo *cobra.Command) {
	web := demo.Flags().Bool("web", false, "serve the web console, and print a link that logs in")
	listen := demo.Flags().String("listen", "", "with --web, the address (default: 127.0.0.1:8750)")
	chat := demo.RunE
	demo.RunE = func(command *cobra.Command, args []string) error {
		if !*web && *listen != "" {
			return fault.Usage.New("--listen needs --web")
		}
		if !*web {
			return chat(command, args)
		}
		return in.serve(command, func(ctx context.Context, s *server.Server) (link string, text []string, err error) {
			if link = s.LoginLink; link == "" {
				link, err = s.NewLoginLink(ctx)
			}
			return link, []string{"The simulated ring keeps its state in " + in.app.Config.Dir + ". Ctrl-C ends the demo.", "Open this link, which logs one browser in:", link}, err
		})
	}
}
