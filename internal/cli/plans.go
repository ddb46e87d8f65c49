package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/machine/plan"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/userfile"
)

func (in *invocation) readPlan(path string) (p plan.Plan, err error) {
	var text string
	if path == "-" {
		path = "standard input"
		text, err = userfile.ReadFrom(in.stdin, path, plan.MaxFileMB)
	} else {
		text, err = userfile.Read(path, plan.MaxFileMB)
	}
	if err != nil {
		return p, err
	}
	if p, err = plan.Parse(text); err != nil {
		return p, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// starter makes a command that starts a plan of some sort from its one argument, and watches it.
func (in *invocation) starter(use, short string, start func(ops.Service, context.Context, string, app.Start) (run.Run, error)) *cobra.Command {
	var how func() app.Start
	command := in.command(use, short, cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		r, err := start(service, ctx, args[0], how())
		return in.watch(ctx, service, how(), r, err)
	})
	how = in.startFlags(command)
	return command
}

func (in *invocation) plansCommand() *cobra.Command {
	check := in.command("check FILE", "Hold a plan against the machine and its limits, and write nothing", cobra.ExactArgs(1),
		func(ctx context.Context, service ops.Service, args []string) error {
			p, err := in.readPlan(args[0])
			if err != nil {
				return err
			}
			proposal, err := service.CheckPlan(ctx, p)
			if err != nil {
				return err
			}
			return in.show(proposal, proposal.Blocks()...)
		})
	return group("plans", "Check or run a plan in JSON or YAML", check,
		in.starter("run FILE", "Check a plan, have it approved, and carry it out", func(service ops.Service, ctx context.Context, path string, how app.Start) (run.Run, error) {
			p, err := in.readPlan(path)
			if err != nil {
				return run.Run{}, err
			}
			return service.RunPlan(ctx, p, how)
		}))
}

func (in *invocation) undoCommand() *cobra.Command {
	return in.starter("undo RUN", "Plan the way back from any run", ops.Service.Undo)
}
