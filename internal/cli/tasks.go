package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/task"
)

func (in *invocation) tasksCommand() *cobra.Command {
	start := func(use, short string, detach bool) *cobra.Command {
		var request task.Request
		var schema string
		command := in.command(use, short, cobra.MinimumNArgs(1), func(ctx context.Context, service ops.Service, args []string) (err error) {
			if request.Instructions, request.Schema, err = in.request(args, schema); err != nil {
				return err
			}
			how := app.Start{Detach: detach, Project: in.project}
			r, err := service.SubmitTask(ctx, request, how)
			return in.watch(ctx, service, how, r, err)
		})
		command.Flags().StringVar(&request.AgentType, "agent", "", "the agent type (default: general)")
		command.Flags().StringVar(&request.Model, "model", "", "the model, by its name in tandem.toml")
		command.Flags().StringSliceVar(&request.Context, "context", nil, "ended `runs` whose results and files the agent is given")
		command.Flags().StringVar(&schema, "schema", "", schemaUsage)
		return command
	}
	agents := in.command("agents", "List the agent types", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		types, err := service.AgentTypes(ctx)
		if err != nil {
			return err
		}
		var rows [][]string
		for _, name := range slices.Sorted(maps.Keys(types)) {
			rows = append(rows, []string{name, types[name].Description, strings.Join(types[name].Tools, ", ")})
		}
		return in.show(types, block.OfTable("", []string{"agent", "for", "tools"}, rows))
	})
	list := in.listRuns("List tasks, newest first", task.Kind)
	tasks := group("tasks", "Queue work for an agent, between two approvals",
		start("submit TEXT", "Queue a task for the server or a worker; - reads it from standard input", true),
		start("run TEXT", "Run a task here, and wait for it", false),
		list, in.showRun(), in.controlRun("cancel RUN", "End a task, in whatever state", run.Cancel), agents)
	unknown := tasks.RunE
	tasks.RunE = func(command *cobra.Command, args []string) error {
		if len(args) > 0 {
			return unknown(command, args)
		}
		return list.RunE(command, args)
	}
	return tasks
}
