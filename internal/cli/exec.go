package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/chat"
	"tandem/internal/python"
)

func (in *invocation) execCommand() *cobra.Command {
	var command *cobra.Command
	command = in.local("exec FILE.py [-- ARG...] | -- COMMAND...", "Run Python, or any command, in the sandbox", cobra.MinimumNArgs(1), access.Agent,
		func(ctx context.Context, session app.Session, args []string) (err error) {
			request := python.Request{Args: args}
			if command.ArgsLenAtDash() != 0 {
				if request, err = session.Python.FromFile(args[0], args[1:]); err != nil {
					return err
				}
			}
			if file, ok := in.stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) { // the keyboard stays with Tandem, for its questions
				return in.confine(ctx, session, request, nil)
			}
			return in.confine(ctx, session, request, in.stdin)
		})
	return command
}

// confine runs a request, and passes on its output and its exit status. Standard output is the program's alone, unless it is the JSON's.
func (in *invocation) confine(ctx context.Context, session app.Session, request python.Request, input io.Reader) error {
	output := in.stdout
	if in.json {
		output = in.stderr
	}
	in.console = chat.NewConsole(in.stdin, in.stderr, in.stderr)
	request.Stream = session.Python.Attach(python.Streams{Stdin: input, Stdout: in.console.Through(output), Stderr: in.console.Through(in.stderr)})
	ended, err := in.runHere(ctx, session, request.Spec())
	if err != nil {
		return err
	}
	var result python.Result
	if in.exit = ended.Exit; ended.Error != nil && ended.Error.Is(python.Exited) && json.Unmarshal(ended.Result, &result) == nil {
		in.exit = result.Status
	}
	return in.show(ended.Run)
}
