package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tandem/internal/chat"
	"tandem/internal/ops"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/userfile"
)

func (in *invocation) execCommand() *cobra.Command {
	var command *cobra.Command
	command = in.near("exec FILE.py [-- ARG...] | -- COMMAND...", "Run Python, or any command, in the sandbox", cobra.MinimumNArgs(1),
		func(ctx context.Context, service ops.Service, args []string) (err error) {
			request := python.Request{Args: args}
			if command.ArgsLenAtDash() != 0 {
				if request, err = readScript(service, args[0], args[1:]); err != nil {
					return err
				}
			}
			input := in.stdin
			if file, ok := input.(*os.File); ok && term.IsTerminal(int(file.Fd())) { // the keyboard stays with Tandem, for its questions
				input = nil
			}
			return in.confine(ctx, service, input, func(how ops.Confined) (run.Run, error) {
				code := ops.Code{Name: request.Name, Source: request.Source, Args: request.Args}
				return ops.Exec.Call(ctx, service, ops.Execution{Confined: how, Folder: request.Folder, Body: code})
			})
		})
	return command
}

func readScript(service ops.Service, path string, args []string) (python.Request, error) {
	if service.Here != nil {
		return service.Here.Python.FromFile(path, args)
	}
	source, err := userfile.Read(path, python.MaxSourceMB)
	return python.Request{Name: filepath.Base(path), Source: source, Args: args}, err
}

// confine starts confined code, and passes on its output and its exit status. Standard output is the program's alone,
// unless it is the JSON's. Through a server the code has no input, and its output and errors come as one.
func (in *invocation) confine(ctx context.Context, service ops.Service, input io.Reader, start func(ops.Confined) (run.Run, error)) error {
	output := in.stdout
	if in.json {
		output = in.stderr
	}
	in.console = chat.NewConsole(in.stdin, in.stderr, in.stderr)
	how := ops.Confined{Project: in.project}
	if service.Here != nil {
		how.Stream = service.Here.Python.Attach(python.Streams{Stdin: input, Stdout: in.console.Through(output), Stderr: in.console.Through(in.stderr)})
	} else {
		in.console.Printed = output
	}
	r, err := start(how)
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
}
