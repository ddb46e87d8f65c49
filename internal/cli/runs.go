package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/fault"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/logbook"
	"tandem/internal/memory"
	"tandem/internal/ops"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/task"
)

// heedWithin is how long a command waits to see a run act on its request.
const heedWithin = 10 * time.Second

func (in *invocation) showRun() *cobra.Command {
	return in.command("show RUN", "Show a run and its results", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		r, err := service.Run(ctx, args[0])
		if err != nil {
			return err
		}
		return in.show(r, describeRun(r)...)
	})
}

func (in *invocation) runsCommand() *cobra.Command {
	watch := in.command("watch RUN", "Follow a run to its end, and take it over if its command has gone", cobra.ExactArgs(1),
		func(ctx context.Context, service ops.Service, args []string) error {
			r, err := service.Run(ctx, args[0])
			if err == nil && (r.Detached || r.State.Executing() || in.serverURL() != "") {
				return in.conclude(chat.LookOn(ctx, in.console, service, r.ID))
			}
			return in.watch(ctx, service, app.Start{}, r, err)
		})
	keep := in.command("keep RUN", "Accept the machine as a run left it, and release its locks", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		r, err := service.Keep(ctx, args[0])
		if err != nil {
			return err
		}
		return in.show(r, lines("Run "+r.ID+" holds no locks now."))
	})
	artifact := in.command("artifact RUN NAME", "Write one of a run's files to standard output", cobra.ExactArgs(2), func(ctx context.Context, service ops.Service, args []string) error {
		file, err := service.Artifact(ctx, args[0], args[1])
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(in.console.Through(in.stdout), file)
		return err
	})
	var comment string
	post := in.command("post RUN", "Post a run's report to the logbook, after approval", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		how := app.Start{Project: in.project}
		r, err := service.PostToLogbook(ctx, logbook.Request{Run: args[0], Comment: comment}, how)
		return in.watch(ctx, service, how, r, err)
	})
	post.Flags().StringVar(&comment, "comment", "", "text to add below the report")
	return group("runs", "See and steer runs", in.listRuns("List runs, newest first", ""), in.showRun(), watch, keep, artifact, post, in.pruneRuns(), in.tagRun(), in.compareRuns(),
		in.controlRun("pause RUN", "Hold a plan before its next write", run.Pause),
		in.controlRun("resume RUN", "Let a paused plan go on", run.Carry),
		in.controlRun("cancel RUN", "End a run, and roll back what it changed", run.Cancel),
		in.starter("continue RUN", "Finish an interrupted plan, after a fresh approval", ops.Service.Continue))
}

// listRuns lists runs of one kind or, with "", of the kind that a flag names.
func (in *invocation) listRuns(short, kind string) *cobra.Command {
	filter := memory.RunFilter{Filter: run.Filter{Kind: kind}}
	var since, until *moment
	command := in.command("list", short, cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		if filter.Project = in.project; filter.State != "" && !slices.Contains(run.States, filter.State) {
			return fault.Usage.New("%q is not a state; these are: %v", filter.State, run.States)
		}
		filter.Since, filter.Until = since.Time, until.Time
		runs, err := service.FindRuns(ctx, filter)
		if err != nil {
			return err
		}
		blocks := []block.Block{handover.Runs("", runs)}
		if len(runs) > 0 && len(runs) == filter.Limit {
			blocks = append(blocks, lines(fmt.Sprintf("For older ones, add --before %d.", runs[len(runs)-1].Seq)))
		}
		return in.show(runs, blocks...)
	})
	if kind == "" {
		command.Flags().StringVar(&filter.Kind, "kind", "", "only this kind, such as plan or chat")
	}
	command.Flags().StringVar((*string)(&filter.State), "state", "", "only those in this state")
	command.Flags().BoolVar(&filter.Open, "open", false, "only those that have not ended")
	command.Flags().StringVar(&filter.Search, "search", "", "only those with all of these `words`")
	command.Flags().StringVar(&filter.Tag, "tag", "", "only those with this tag")
	command.Flags().StringVar(&filter.Channel, "channel", "", "only those that wrote or read this channel, or one that fits this pattern")
	command.Flags().StringVar(&filter.Operator, "operator", "", "only those that this person asked for")
	since, until = timeFlag(command, "since", "", "only those still open at this time or later"), timeFlag(command, "until", "", "only those created by this time")
	command.Flags().Int64Var(&filter.Before, "before", 0, "the next page: only those whose `seq` is lower")
	command.Flags().IntVar(&filter.Limit, "limit", 50, "the most to list")
	return command
}

func (in *invocation) controlRun(use, short string, request run.Request) *cobra.Command {
	heeded := map[run.Request]func(run.State) bool{
		run.Pause:  func(s run.State) bool { return s != run.Running },
		run.Carry:  func(s run.State) bool { return s != run.Paused },
		run.Cancel: run.State.Ended,
	}[request]
	return in.command(use, short, cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		r, err := service.Control(ctx, args[0], request)
		for end := time.Now().Add(heedWithin); err == nil && !heeded(r.State) && time.Now().Before(end); {
			time.Sleep(50 * time.Millisecond)
			r, err = service.Run(ctx, r.ID)
		}
		// A plan whose command was killed while it waited midway has nobody left to take it back.
		if err == nil && request == run.Cancel && r.State == run.Queued && !r.Detached && r.Root == r.ID {
			r, err = service.Follow(ctx, r.ID, func(run.Event) error { return nil })
		}
		if err != nil {
			return err
		}
		if !heeded(r.State) {
			return in.show(r, lines(fmt.Sprintf("Run %s has been asked, and is still %s. Follow it with `tandem runs watch %s`.", r.ID, r.State, r.ID)))
		}
		return in.show(r, append(handover.Run(r), lines(fmt.Sprintf("Run %s is %s.", r.ID, r.State)))...)
	})
}

func describeRun(r run.Run) []block.Block {
	head := block.OfLines(fmt.Sprintf("Run %s: %s, %s", r.ID, r.Kind, r.State), r.Summary,
		fmt.Sprintf("Asked for by %s at %s, in project %s.", r.Operator, r.Created.Local().Format(time.DateTime), r.Project))
	if r.Parent != "" {
		head.Lines = append(head.Lines, "Part of run "+r.Parent+".")
	}
	if len(r.Tags) > 0 {
		head.Lines = append(head.Lines, "Tags: "+strings.Join(r.Tags, ", "))
	}
	if r.Error != nil {
		head.Lines = append(head.Lines, "Cause: "+r.Error.Message, r.Error.Hint)
	}
	if len(r.Artifacts) > 0 {
		head.Lines = append(head.Lines, "Files: "+strings.Join(r.Artifacts, ", "))
	}
	return slices.Concat([]block.Block{head}, handover.Run(r), resultBlocks(r), []block.Block{{Type: "text", Text: r.Reply}})
}

// resultBlocks shows what code has printed, or a model's structured result, where the run's own blocks do not.
func resultBlocks(r run.Run) []block.Block {
	var printed python.Result
	shown := slices.ContainsFunc(r.Blocks, func(b block.Block) bool { return bytes.Equal(b.JSON, r.Result) })
	switch {
	case r.Kind == python.Kind && json.Unmarshal(r.Result, &printed) == nil && printed.Output != "":
		return []block.Block{block.OfLines("Output", strings.Split(strings.TrimRight(printed.Output, "\n"), "\n")...)}
	case slices.Contains([]string{agent.KindTurn, agent.KindSubagent, task.Kind}, r.Kind) && len(r.Result) > 0 && !shown:
		return []block.Block{{Type: "json", Title: "Result", JSON: r.Result}}
	}
	return nil
}
