package cli

import (
	"encoding/json"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tandem/internal/app"
	"tandem/internal/chat"
	"tandem/internal/python"
	"tandem/internal/server/access"
)

func (in *invocation) execCommand() *cobra.Command {
	return &cobra.Command{Use: "exec FILE.py [-- ARG...] | -- COMMAND...", Short: "Run Python, or any command, in the sandbox", Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			workspace, err := in.openHere()
			if err != nil {
				return err
			}
			session := workspace.Console()
			if secret := in.secret(); secret != "" {
				held, err := holder(ctx, workspace, secret)
				if session.By = held.Person; err == nil {
					err = held.Need(access.Agent, "run code")
				}
				if err != nil {
					return err
				}
			}
			request := python.Request{Args: args}
			if command.ArgsLenAtDash() != 0 {
				if request, err = python.FromFile(args[0], args[1:]); err != nil {
					return err
				}
			}
			// The keyboard stays with Tandem, for its questions. Standard output is the program's alone, unless it is the JSON's.
			streams := python.Streams{Stdin: in.stdin, Stdout: in.stdout, Stderr: in.stderr}
			if file, ok := in.stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
				streams.Stdin = nil
			}
			if in.json {
				streams.Stdout = in.stderr
			}
			in.console = chat.NewConsole(in.stdin, in.stderr, in.stderr)
			streams.Stdout, streams.Stderr = in.console.Through(streams.Stdout), in.console.Through(streams.Stderr)
			request.Stream = workspace.Python.Attach(streams)
			r, err := workspace.Runs.Submit(ctx, session.Spec(request.Spec(), app.Start{Project: in.project}))
			if err != nil {
				return err
			}
			service, err := in.connect(ctx)
			if err != nil {
				return err
			}
			ended, err := chat.Watch(ctx, in.console, service, r.ID)
			if err != nil {
				return err
			}
			var result python.Result
			if in.exit = ended.Exit; ended.Error != nil && ended.Error.Is(python.Exited) && json.Unmarshal(ended.Result, &result) == nil {
				in.exit = result.Status
			}
			return in.show(ended.Run)
		}}
}
