package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/ops"
	"tandem/internal/python"
	"tandem/internal/python/env"
)

// installing makes a command that ends in an install, unless it finds that none is needed.
func (in *invocation) installing(use, short string, args cobra.PositionalArgs, plan func(context.Context, ops.Service, []string) (*ops.Packages, error)) *cobra.Command {
	var approve bool
	command := in.near(use, short, args, func(ctx context.Context, service ops.Service, args []string) error {
		change, err := plan(ctx, service, args)
		if change == nil || err != nil {
			return err
		}
		r, err := ops.ChangeEnv.Call(ctx, service, ops.Installation{Approving: ops.Approving{Approve: approve}, Project: in.project, Body: *change})
		return in.watch(ctx, service, app.Start{}, r, err)
	})
	command.Flags().BoolVar(&approve, "approve", false, "I approve installing these, and what they depend on")
	return command
}

func (in *invocation) envCommand() *cobra.Command {
	add := func(_ context.Context, _ ops.Service, args []string) (*ops.Packages, error) {
		return &ops.Packages{Add: args}, nil
	}
	return group("env", "Manage the Python packages that confined code can use",
		in.installing("create [PACKAGE...]", "Build the environment from its lock, or from the project's", cobra.ArbitraryArgs, add),
		in.installing("add PACKAGE...", "Install packages", cobra.MinimumNArgs(1), add),
		in.installing("remove PACKAGE...", "Remove packages", cobra.MinimumNArgs(1), func(_ context.Context, _ ops.Service, args []string) (*ops.Packages, error) {
			return &ops.Packages{Remove: args}, nil
		}),
		in.near("check", "Verify the environment, and the imports of every script and module", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
			health, err := ops.CheckEnv.Call(ctx, service, ops.Nothing{})
			if err != nil {
				return err
			}
			return in.showHealth(health)
		}),
		in.installing("repair", "Rebuild a broken environment, and propose what scripts and modules lack", cobra.NoArgs, in.repairEnv))
}

func (in *invocation) repairEnv(ctx context.Context, service ops.Service, _ []string) (*ops.Packages, error) {
	health, err := ops.CheckEnv.Call(ctx, service, ops.Nothing{})
	switch {
	case err != nil:
		return nil, err
	case len(health.Broken) > 0:
		return &ops.Packages{}, nil
	case len(health.Missing) == 0:
		return nil, in.showHealth(health)
	}
	var install ops.Packages
	for _, modules := range health.Missing {
		for _, module := range modules {
			install.Add = append(install.Add, env.ForImport(module))
		}
	}
	install.Add, install.Guessed = slices.Compact(slices.Sorted(slices.Values(install.Add))), true
	return &install, nil
}

func (in *invocation) showHealth(h python.Health) error {
	about := block.OfLines("", fmt.Sprintf("Python %s at %s has %d packages.", h.Version, h.Python, len(h.Packages)))
	if h.Managed {
		about.Lines = append(about.Lines, "Asked for: "+cmp.Or(strings.Join(h.Wanted, ", "), "nothing")+".")
	}
	var rows [][]string
	for _, broken := range h.Broken {
		rows = append(rows, []string{"the environment", broken})
	}
	for _, file := range slices.Sorted(maps.Keys(h.Missing)) {
		rows = append(rows, []string{file, "cannot import " + strings.Join(h.Missing[file], ", ")})
	}
	for _, file := range slices.Sorted(maps.Keys(h.Invalid)) {
		rows = append(rows, []string{file, h.Invalid[file]})
	}
	if h.Sound() {
		return in.show(h, about, lines("Every script and module finds its imports."))
	}
	in.exit = 1
	return in.show(h, about, block.OfTable("", []string{"where", "fault"}, rows), lines("`tandem env repair` rebuilds the environment, and proposes what is missing."))
}
