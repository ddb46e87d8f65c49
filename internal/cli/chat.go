package cli

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/config"
	"tandem/internal/ops"
)

// turnFlags adds the flags that choose a conversation and a model, and returns their reader.
func turnFlags(command *cobra.Command) func(context.Context, ops.Service) (agent.Turn, error) {
	var turn agent.Turn
	command.Flags().StringVar(&turn.Model, "model", "", "the model, by its name in tandem.toml")
	command.Flags().StringVar(&turn.Thread, "thread", "", "resume this conversation")
	latest := command.Flags().BoolP("continue", "c", false, "resume your latest conversation")
	command.MarkFlagsMutuallyExclusive("thread", "continue")
	return func(ctx context.Context, service ops.Service) (agent.Turn, error) {
		if turn.Thread != "" {
			_, err := service.Thread(ctx, turn.Thread)
			return turn, err
		}
		if !*latest {
			return turn, nil
		}
		status, err := service.Status(ctx)
		if err != nil {
			return turn, err
		}
		threads, err := service.Threads(ctx)
		for _, thread := range threads {
			if turn.Thread = thread.ID; thread.Operator == status.Operator {
				return turn, err
			}
		}
		if err == nil {
			err = agent.NoThread.New("%s has no conversation to resume", status.Operator)
		}
		return turn, err
	}
}

func (in *invocation) chatCommand(welcome ...func() []string) *cobra.Command {
	var turnOf func(context.Context, ops.Service) (agent.Turn, error)
	command := in.command("chat", "Talk to Tandem", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		turn, err := turnOf(ctx, service)
		if err != nil {
			return err
		}
		c := &chat.Chat{Console: in.console, Service: service, Thread: turn.Thread, Model: turn.Model, Project: in.project}
		for _, lines := range welcome {
			c.Welcome = append(c.Welcome, lines()...)
		}
		if cache, err := os.UserCacheDir(); err == nil {
			c.History = filepath.Join(cache, "tandem", "history")
		}
		if service.Here != nil && service.Here.AtHost {
			c.As = func(name string) ops.Service {
				session := *service.Here
				session.By.Name = name
				return ops.Service{Here: &session}
			}
		}
		if in.app != nil {
			c.Scripts, c.Remember = in.app.ScriptNames, in.app.Console().Remember
		}
		if session := service.Here; session != nil && session.AtHost && session.Config.Agent.Suggest {
			c.Aside = session.Aside
		}
		if service.Here != nil {
			defer service.Here.KeepBaselines(ctx, func(error) {})() // asking for changes says what is missing
			var stopCarrying func()
			ctx, stopCarrying = carryInChat(ctx, service.Here.App, in.console)
			defer stopCarrying()
		}
		if err := c.Run(ctx); err != nil {
			return err
		}
		return in.show(map[string]string{"thread_id": c.Thread})
	})
	turnOf = turnFlags(command)
	return command
}

func (in *invocation) askCommand() *cobra.Command {
	var turnOf func(context.Context, ops.Service) (agent.Turn, error)
	var tool, schema string
	command := in.command("ask TEXT", "Ask for one thing; - reads it from standard input", cobra.MinimumNArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		turn, err := turnOf(ctx, service)
		if turn.Tool = tool; err == nil {
			turn.Message, turn.Schema, err = in.request(args, schema)
		}
		if err != nil {
			return err
		}
		if status, err := service.Status(ctx); err == nil && (turn.Model == config.Phrases || turn.Model == "" && status.Model == config.Phrases) {
			in.console.Note("No model is in use: Tandem understands only fixed phrases.")
		}
		how := app.Start{Project: in.project}
		r, err := service.Send(ctx, turn, how)
		return in.watch(ctx, service, how, r, err)
	})
	turnOf = turnFlags(command)
	command.Flags().StringVar(&schema, "schema", "", schemaUsage)
	command.Flags().StringVar(&tool, "tool", "", "make the model call this tool first, as a weak one may need")
	return command
}

func (in *invocation) threadsCommand() *cobra.Command {
	return in.command("threads [THREAD]", "List the latest conversations, or show one", cobra.MaximumNArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		if len(args) == 1 {
			conversation, err := service.Thread(ctx, args[0])
			if err != nil {
				return err
			}
			transcript := chat.Transcript(conversation, len(conversation.Messages))
			return in.show(conversation, append([]block.Block{transcript}, chat.GivenBlocks(conversation)...)...)
		}
		threads, err := service.Threads(ctx)
		if err != nil {
			return err
		}
		var rows [][]string
		for _, t := range threads {
			rows = append(rows, []string{t.ID, t.Updated.Local().Format(time.DateTime), t.Operator, strconv.Itoa(t.Messages), t.Title})
		}
		return in.show(threads, block.OfTable("", []string{"thread", "updated", "operator", "messages", "first request"}, rows))
	})
}
