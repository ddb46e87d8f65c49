package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/coding"
	"tandem/internal/coding/backlog"
	"tandem/internal/fault"
	"tandem/internal/ops"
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
	modelFlags(split, &goal.Model)
	return group("code", "Change a repository: one task, or the whole backlog", in.codeRun(), in.codeLoop(), split, in.codePush(),
		in.coding("list", "List the backlog's tasks", cobra.NoArgs, listTasks))
}

func (in *invocation) codeRun() *cobra.Command {
	var task coding.Assignment
	var planFile string
	var how app.Start
	const short = "Have one change written and tested, and commit it once approved; TASK is a sentence, or an id in the backlog"
	command := in.near("run [TASK]", short, cobra.ArbitraryArgs, func(ctx context.Context, service ops.Service, args []string) (err error) {
		if task.Task, _, err = in.request(args, ""); err != nil {
			return err
		}
		if path := cmp.Or(planFile, os.Getenv("TANDEM_PLAN_FILE")); path != "" {
			if task.Plan, err = coding.ReadPlan(path); err != nil {
				return err
			}
			task.PlanName = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		} else if strings.ContainsFunc(task.Task, unicode.IsSpace) {
			task.Goal, task.Task = task.Task, ""
		}
		if service.Here == nil && in.flag("base-url") != "" {
			return fault.Usage.New("--base-url is for a repository with no workspace, and a server has its own models")
		}
		if in.inRepository {
			task.NoPush = true // it may be a clone of anyone's project
			in.console.Note("Working from the last commit. Tandem's records are in %s.", service.Here.Config.Dir)
		}
		how.Project = in.project
		r, err := service.ChangeCode(ctx, task, how)
		if err != nil || how.Detach {
			return in.watch(ctx, service, how, r, err)
		}
		return coder{in: in}.conclude(chat.Watch(ctx, in.console, service, r.ID))
	})
	flags := command.Flags()
	flags.StringVar(&planFile, "plan-file", "", "take the change set from this `file`, with no model and no network (default: TANDEM_PLAN_FILE)")
	flags.BoolVar(&task.DryRun, "dry-run", false, "check and show the change, and change nothing")
	flags.BoolVar(&task.NoPR, "no-pr", false, "push the branch, but open no pull request")
	flags.BoolVar(&task.NoPush, "no-push", false, "keep the branch here, as is always done with no workspace")
	flags.BoolVar(&how.Approve, "approve", false, "I wrote or read the plan file, and I approve it")
	flags.BoolVar(&how.Detach, "detach", false, "hand it to the server, and return at once")
	modelFlags(command, &task.Model)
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
	modelFlags(command, &request.Model)
	command.Flags().Int64Var(&request.Tokens, "tokens", 0, "the budget (default: code.tokens)")
	command.Flags().BoolVar(&request.NoPR, "no-pr", false, "open no pull request for a branch that is pushed")
	return command
}

func (in *invocation) codePush() *cobra.Command {
	const short = "Show a finished branch and, once it is approved, push it"
	return in.near("push TASK", short, cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		r, err := ops.PushCode.Call(ctx, service, ops.WorkOf(ops.TaskBranch{Task: args[0]}, app.Start{Project: in.project}))
		if err != nil {
			return err
		}
		return coder{in: in}.conclude(chat.Watch(ctx, in.console, service, r.ID))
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
