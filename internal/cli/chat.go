package cli

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/userfile"
)

const schemaUsage = "succeed only with a result that fits the JSON Schema in this `file`"

// turnFlags adds the flags that choose a conversation and a model, and returns their reader.
func turnFlags(command *cobra.Command) func(context.Context, app.Service) (agent.Turn, error) {
	var turn agent.Turn
	command.Flags().StringVar(&turn.Model, "model", "", "the model, by its name in tandem.toml")
	command.Flags().StringVar(&turn.Thread, "thread", "", "resume this conversation")
	latest := command.Flags().BoolP("continue", "c", false, "resume your latest conversation")
	command.MarkFlagsMutuallyExclusive("thread", "continue")
	return func(ctx context.Context, service app.Service) (agent.Turn, error) {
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
	var turnOf func(context.Context, app.Service) (agent.Turn, error)
	command := in.command("chat", "Talk to Tandem", cobra.NoArgs, func(ctx context.Context, service app.Service, _ []string) error {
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
		if session, local := service.(app.Session); local && !session.By.Verified {
			c.As = func(name string) app.Service {
				session.By.Name = name
				return session
			}
		}
		if in.app != nil {
			c.Scripts, c.Remember = in.app.ScriptNames, in.app.Console().Remember
		}
		if session, local := service.(app.Session); local && session.Config.Agent.Suggest {
			c.Aside = session.Aside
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
	var turnOf func(context.Context, app.Service) (agent.Turn, error)
	var tool, schema string
	command := in.command("ask TEXT", "Ask for one thing; - reads it from standard input", cobra.MinimumNArgs(1), func(ctx context.Context, service app.Service, args []string) error {
		turn, err := turnOf(ctx, service)
		if turn.Message, turn.Tool = strings.Join(args, " "), tool; err == nil && turn.Message == "-" {
			turn.Message, err = userfile.ReadFrom(in.stdin, "standard input", 1)
		}
		if err == nil && schema != "" {
			turn.Schema, err = agent.ReadSchema(schema)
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
	return in.command("threads [THREAD]", "List the latest conversations, or show one", cobra.MaximumNArgs(1), func(ctx context.Context, service app.Service, args []string) error {
		if len(args) == 1 {
			conversation, err := service.Thread(ctx, args[0])
			if err != nil {
				return err
			}
			return in.show(conversation, chat.Transcript(conversation, len(conversation.Messages)))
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

func (in *invocation) demoCommand() *cobra.Command {
	command := in.chatCommand(func() []string {
		return []string{"The ring keeps its state in " + in.app.Config.Dir + "; other commands reach it with --dir.",
			"Try: scan SR01A-PC-HSTR-01:SETI from -1 to 1 in 21 steps dwell 0.1 reading SR01C-DI-EBPM-01:SA:X"}
	})
	command.Use, command.Short = "demo", "Chat with a simulated ring, with nothing to set up"
	in.orInBrowser(command)
	command.PreRunE = func(*cobra.Command, []string) error {
		dir, err := filepath.Abs(in.dir)
		if in.dir == "" {
			dir, err = os.UserCacheDir()
			dir = filepath.Join(dir, "tandem", "demo")
		}
		if err != nil {
			return fault.Usage.New("the demo needs a folder: %w", err).WithHint("Name one with --dir.")
		}
		if _, err := os.Stat(filepath.Join(dir, config.FileName)); err != nil {
			if _, err := writeWorkspace(dir, true); err != nil {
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
		in.app, err = app.Open(c, in.kit)
		return err
	}
	return command
}
