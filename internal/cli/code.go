package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/coding"
	"tandem/internal/coding/backlog"
	"tandem/internal/fault"
	"tandem/internal/run"
)

// A coder is a person at a workspace of this host, where the repository is.
type coder struct {
	app.Session
	in *invocation
}

// coding is local for a command that changes code.
func (in *invocation) coding(use, short string, args cobra.PositionalArgs, do func(context.Context, coder, []string) error) *cobra.Command {
	return in.local(use, short, args, access.Agent, func(ctx context.Context, s app.Session, args []string) error {
		return do(ctx, coder{s, in}, args)
	})
}

func (c coder) start(ctx context.Context, spec run.Spec) (chat.Watched, error) {
	return c.in.runHere(ctx, c.Session, spec)
}

// conclude ends the command as its own run ended, whatever became of the jobs below it.
func (c coder) conclude(ended chat.Watched, err error) error {
	ended.Exit = ended.ExitStatus()
	return c.in.conclude(ended, err)
}

func (in *invocation) codeCommand() *cobra.Command {
	var goal coding.Split
	split := in.coding("split GOAL", "Have a large goal split into tasks for the backlog", cobra.MinimumNArgs(1), func(ctx context.Context, c coder, args []string) error {
		if goal.Goal = strings.TrimSpace(strings.Join(args, " ")); goal.Goal == "" {
			return fault.Usage.New("the goal is empty")
		}
		return c.conclude(c.start(ctx, goal.Spec()))
	})
	split.Flags().StringVar(&goal.Model, "model", "", "the model, by its name in tandem.toml")
	return group("code", "Change a repository: one task, or the whole backlog", in.codeRun(), in.codeLoop(), split, in.codePush(),
		in.coding("list", "List the backlog's tasks", cobra.NoArgs, listTasks))
}

func (in *invocation) codeRun() *cobra.Command {
	var request coding.Request
	var planFile string
	var approve bool
	command := in.coding("run [TASK]", "Propose, approve, test and commit one task's change", cobra.MaximumNArgs(1), func(ctx context.Context, c coder, args []string) (err error) {
		if request.Task = strings.Join(args, ""); approve {
			request.ApprovedBy = &c.By
		}
		if path := cmp.Or(planFile, os.Getenv("TANDEM_PLAN_FILE")); path != "" {
			if request.Plan, err = coding.ReadPlan(path); err != nil {
				return err
			}
			request.PlanName = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		}
		return c.conclude(c.start(ctx, request.Spec()))
	})
	flags := command.Flags()
	flags.StringVar(&planFile, "plan-file", "", "take the change set from this `file`, with no model and no network (default: TANDEM_PLAN_FILE)")
	flags.BoolVar(&request.DryRun, "dry-run", false, "check and show the change, and change nothing")
	flags.BoolVar(&request.NoPR, "no-pr", false, "push the branch, but open no pull request")
	flags.BoolVar(&approve, "approve", false, "I wrote or read the plan file, and I approve it")
	flags.StringVar(&request.Model, "model", "", "the model, by its name in tandem.toml")
	return command
}

func (in *invocation) codeLoop() *cobra.Command {
	var request coding.Loop
	command := in.coding("loop", "Work through the backlog under one approval, or take an interrupted loop up", cobra.NoArgs, func(ctx context.Context, c coder, _ []string) error {
		open, err := run.List(c.Read(ctx), run.Filter{Kind: coding.KindLoop, Open: true, Limit: 1})
		switch {
		case err != nil:
			return err
		case request.Tokens < 0:
			return fault.Usage.New("--tokens cannot be negative")
		case len(open) == 0:
			return c.conclude(c.start(ctx, request.Spec()))
		}
		in.console.Note("Going on with the loop of run %s, within its own approval and budget.", open[0].ID)
		return c.conclude(c.in.followHere(ctx, open[0].ID))
	})
	command.Flags().StringVar(&request.Model, "model", "", "the model, by its name in tandem.toml")
	command.Flags().Int64Var(&request.Tokens, "tokens", 0, "the budget (default: code.tokens)")
	command.Flags().BoolVar(&request.NoPR, "no-pr", false, "open no pull request for a branch that is pushed")
	return command
}

func (in *invocation) codePush() *cobra.Command {
	return in.coding("push TASK", "Show a finished branch and, once it is approved, push it", cobra.ExactArgs(1), func(ctx context.Context, c coder, args []string) error {
		waiting, push, err := c.Coding.PushOf(ctx, args[0])
		switch {
		case err != nil:
			return err
		case waiting.ID != "":
			return c.conclude(c.in.followHere(ctx, waiting.ID))
		}
		return c.conclude(c.start(ctx, push.Spec()))
	})
}

func listTasks(ctx context.Context, c coder, _ []string) error {
	list, built, err := c.Coding.Built(ctx)
	if err != nil {
		return err
	}
	next, _ := list.Next(built)
	var rows [][]string
	for _, t := range list.Tasks {
		state, priority := t.Status, ""
		if t.ID == next.ID {
			state = "next"
		} else if built(t) && t.Status == backlog.Todo {
			state = "has its branch"
		}
		if t.Priority != nil {
			priority = fmt.Sprint(*t.Priority)
		}
		rows = append(rows, []string{t.ID, state, priority, strings.Join(t.DependsOn, ", "), strings.Join(t.Scope, ", "), t.Title})
	}
	return c.in.show(append([]backlog.Task{}, list.Tasks...), block.OfTable(filepath.Base(list.Path), []string{"task", "state", "priority", "depends on", "scope", "title"}, rows))
}
