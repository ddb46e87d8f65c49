package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/scenario"
	"tandem/internal/server"
)

func (in *invocation) demoCommand() *cobra.Command {
	var staged *scenario.Scenario
	command := in.chatCommand(func() []string {
		where := "The ring keeps its state in " + in.app.Config.Dir + "; other commands reach it with --dir."
		if staged != nil {
			return []string{where, "The last shift left word: " + staged.Complaint}
		}
		return []string{where, "Try: correct the orbit",
			"Or:  scan SR01A-PC-HSTR-01:SETI from -1 to 1 in 21 steps dwell 0.1 reading SR01C-DI-EBPM-01:SA:X"}
	})
	command.Use, command.Short = "demo", "Chat with a simulated ring, with nothing to set up"
	in.orInBrowser(command)
	name := command.Flags().String("scenario", "", "give the ring a past and a fault: "+strings.Join(scenario.Names(), ", "))
	seed := command.Flags().Uint64("seed", 1, "with --scenario, picks the faulty device")
	_ = command.RegisterFlagCompletionFunc("scenario", cobra.FixedCompletions(scenario.Names(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	command.PreRunE = func(command *cobra.Command, _ []string) (err error) {
		if command.Flags().Changed("scenario") {
			staged, err = scenario.New(*name, *seed, time.Now())
		} else if command.Flags().Changed("seed") {
			err = fault.Usage.New("--seed needs --scenario")
		}
		if err != nil {
			return err
		}
		dir, err := in.demoFolder(staged)
		if err != nil {
			return err
		}
		if err := prepareDemo(command.Context(), dir, staged); err != nil {
			return err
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

// demoFolder is the one that --dir names, or else one in the user's cache. A model can see its name, so that does not tell the scenario.
func (in *invocation) demoFolder(staged *scenario.Scenario) (string, error) {
	dir, err := filepath.Abs(in.dir)
	if in.dir == "" {
		dir, err = os.UserCacheDir()
		dir = filepath.Join(dir, "tandem", "demo")
		if staged != nil {
			dir += "-" + staged.ID()
		}
	}
	if err != nil {
		return "", fault.Usage.New("the demo needs a folder: %w", err).WithHint("Name one with --dir.")
	}
	return dir, nil
}

// prepareDemo makes dir a workspace, unless it is one. With a scenario, one that it is already must be that scenario's.
func prepareDemo(ctx context.Context, dir string, staged *scenario.Scenario) error {
	_, err := os.Stat(filepath.Join(dir, config.FileName))
	switch isWorkspace := err == nil; {
	case isWorkspace && staged != nil && !staged.IsIn(dir):
		return workspaceExists.New("%s is a workspace already, and does not hold %s with seed %d", dir, staged.Name, staged.Seed)
	case isWorkspace:
		return nil
	case staged != nil:
		if err := staged.Stage(ctx, dir); err != nil {
			return err
		}
		_, err := writeWorkspace(dir, true, config.Control{})
		return err
	}
	if _, err := writeWorkspace(dir, true, config.Control{}); err != nil {
		return err
	}
	return sim.Distort(ctx, config.StateDir(dir))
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
