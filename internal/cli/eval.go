package cli

import (
	"context"
	"os/signal"

	"github.com/spf13/cobra"

	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/eval"
	"tandem/internal/fault"
)

// evalOptions are the flags of `tandem eval`.
type evalOptions struct {
	model, keep string
	tasks       []string
	seed        uint64
	list        bool
	maxTokens   int64
	maxUSD      float64
}

func (in *invocation) evalCommand() *cobra.Command {
	var o evalOptions
	command := &cobra.Command{Use: "eval", Short: "Examine a model on shift tasks, on a simulator of its own", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			tasks, err := eval.Choose(o.tasks)
			switch {
			case err != nil:
				return err
			case in.server != "":
				return fault.Usage.New("the examination runs on this host, and cannot take --server")
			case command.Flags().Changed("max-usd") && o.maxUSD == 0:
				return fault.Usage.New("--max-usd must be above 0")
			case o.list:
				return in.listTasks(tasks, o.seed)
			}
			return in.examine(command.Context(), tasks, o)
		}}
	flags := command.Flags()
	flags.StringVar(&o.model, "model", "", "the model, by its name in tandem.toml")
	flags.StringSliceVar(&o.tasks, "task", nil, "only these: names, patterns or skills")
	flags.Uint64Var(&o.seed, "seed", 1, "picks the faulty devices and the values")
	flags.BoolVar(&o.list, "list", false, "list the tasks, and call no model")
	flags.Int64Var(&o.maxTokens, "max-tokens", eval.DefaultTokens, "the most tokens for all tasks together")
	flags.Float64Var(&o.maxUSD, "max-usd", 0, "the most dollars for all tasks together; the model needs prices")
	flags.StringVar(&o.keep, "keep", "", "keep each task's workspace in this folder")
	return command
}

func (in *invocation) listTasks(tasks []eval.Task, seed uint64) error {
	type listed struct {
		eval.Task
		Request string `json:"request"`
	}
	var all []listed
	var rows [][]string
	for _, task := range tasks {
		request, err := task.Request(seed)
		if err != nil {
			return err
		}
		all, rows = append(all, listed{task, request}), append(rows, []string{task.Name, task.Skill, request})
	}
	return in.show(all, block.OfTable("", []string{"task", "skill", "request"}, rows))
}

// examine reads the workspace's config, and never opens the workspace.
func (in *invocation) examine(ctx context.Context, tasks []eval.Task, o evalOptions) error {
	c, err := in.load()
	if err != nil {
		return err
	}
	exam, err := eval.New(c, o.model, in.kit.Providers)
	if err != nil {
		return err
	}
	exam.Tasks, exam.Seed, exam.MaxTokens, exam.MaxUSD, exam.Keep = tasks, o.seed, o.maxTokens, o.maxUSD, o.keep
	ctx, stop := signal.NotifyContext(ctx, chat.EndSignals()...)
	defer stop()
	report, err := exam.Run(ctx, func(result eval.Result) { in.console.Show(lines(result.Line())) })
	if err != nil {
		return err
	}
	if err := in.show(report, report.Blocks()...); err != nil {
		return err
	}
	if report.Incomplete != nil {
		return report.Incomplete
	}
	if report.Failed > 0 {
		in.exit = fault.Failed.ExitStatus()
	}
	return nil
}
