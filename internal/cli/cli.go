// Package cli holds the commands. Most work through an ops.Service, and so are the same here and against
// a server; those that need this host's files take an app.Session. With --json, standard output is one JSON document.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/fault"
	"tandem/internal/ops"
	"tandem/internal/run"
)

// An invocation is one command line, with its streams and global flags.
type invocation struct {
	kit            app.Kit
	stdin          io.Reader
	stdout, stderr io.Writer

	dir     string
	json    bool
	project string
	server  string
	token   string

	running      *cobra.Command
	inRepository bool // the workspace is the one inside a repository's .git

	console *chat.Console
	app     *app.App
	demo    bool // app is the demo's, which knows no tokens
	began   bool // the command line was understood
	printed bool // the JSON document has been written
	exit    int
}

// Run executes a command line, and returns its exit status.
func Run(ctx context.Context, kit app.Kit, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	in := &invocation{kit: kit, stdin: stdin, stdout: stdout, stderr: stderr, console: chat.NewConsole(stdin, stdout, stderr)}
	root := in.root()
	root.SetArgs(withNumbers(root, withEndOfFlags(args)))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	in.console.Close()
	if in.app != nil {
		defer func(met error) { // a person hears of an error before the store does, and a stop never waits for that
			if command.CommandPath() != "tandem stop" {
				in.app.Console().Remember(ctx, command.CommandPath(), met)
			}
			_ = in.app.Close() // all that matters has been committed
		}(err)
	}
	if err == nil {
		return in.exit
	}
	if !in.began {
		err, in.json = fault.Usage.New("%s", strings.Join(strings.Fields(err.Error()), " ")), slices.Contains(args, "--json")
	}
	f := fault.From(err)
	word := "error"
	if f.Kind == fault.Refused {
		word = "refused"
	}
	if in.console.Fault(word, f); in.json && !in.printed {
		_ = in.show(map[string]any{"error": f})
	}
	return f.Kind.ExitStatus()
}

func (in *invocation) root() *cobra.Command {
	root := in.chatCommand()
	root.Use, root.Short = "tandem", "An AI agent that labs can trust with real equipment"
	root.Long = "Tandem's agent proposes, a person approves, and the runtime enforces limits, budgets,\nan emergency stop and an audit trail. With no command it opens the chat; try `tandem demo`."
	root.Args, root.SilenceErrors, root.SilenceUsage = nil, true, true
	if info, ok := debug.ReadBuildInfo(); ok {
		root.Version = cmp.Or(info.Main.Version, "(devel)")
	}
	root.PersistentPreRun = func(command *cobra.Command, _ []string) {
		in.running = command
		if in.began = true; in.json {
			in.console = chat.NewConsole(in.stdin, in.stderr, in.stderr)
		}
	}
	flags := root.PersistentFlags()
	flags.StringVar(&in.dir, "dir", "", "the workspace (default: TANDEM_DIR, else the nearest folder upward with a tandem.toml)")
	flags.BoolVar(&in.json, "json", false, "print one JSON document")
	flags.StringVar(&in.project, "project", "", "the project that the work counts against")
	flags.StringVar(&in.server, "server", "", "work through the Tandem at this URL, with no workspace (default: TANDEM_SERVER)")
	flags.StringVar(&in.token, "token", "", "your personal token (default: TANDEM_TOKEN, which other users cannot see)")
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Getting started:", []*cobra.Command{in.demoCommand(), in.initCommand(), in.chatCommand(), in.askCommand(), in.threadsCommand(), in.evalCommand()}},
		{"The machine:", []*cobra.Command{in.getCommand(), in.findCommand(), in.historyCommand(), in.plotCommand(), in.displayCommand(), in.limitsCommand(), in.plansCommand(), in.proceduresCommand(), in.knobsCommand(),
			in.undoCommand(), in.watchesCommand(), in.snapshotsCommand(), in.changesCommand(), in.alarmsCommand()}},
		{"Supervision:", []*cobra.Command{in.statusCommand(), in.approvalsCommand(), in.runsCommand(), in.stopCommand(), in.releaseCommand(), in.auditCommand(), in.reportCommand(), in.searchCommand(), in.notesCommand()}},
		{"Analysis:", []*cobra.Command{in.execCommand(), in.envCommand(), in.modulesCommand(), in.jobsCommand()}},
		{"Code:", []*cobra.Command{in.codeCommand(), in.improveCommand()}},
		{"When something is wrong:", []*cobra.Command{in.doctorCommand(), in.errorsCommand(), in.systemCommand(), in.manualCommand()}},
		{"Service:", []*cobra.Command{in.serveCommand(), in.workerCommand(), in.tasksCommand(), in.mcpCommand(), in.tokensCommand(), in.securityCommand(), in.backupCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range section.commands {
			command.GroupID = section.title
			root.AddCommand(command)
		}
	}
	root.SetFlagErrorFunc(suggestFlag)
	in.addCompletions(root)
	addExamples(root)
	return root
}

// Commands returns the tree of commands, to be described and not executed.
func Commands() *cobra.Command { return (&invocation{}).root() }

// An action is the body of a command.
type action func(ctx context.Context, service ops.Service, args []string) error

// command makes a command that works through the service.
func (in *invocation) command(use, short string, args cobra.PositionalArgs, do action) *cobra.Command {
	return connected(in.connect, use, short, args, do)
}

// near is command for one that connects as connectNear does.
func (in *invocation) near(use, short string, args cobra.PositionalArgs, do action) *cobra.Command {
	return connected(in.connectNear, use, short, args, do)
}

func connected(connect func(context.Context) (ops.Service, error), use, short string, args cobra.PositionalArgs, do action) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(command *cobra.Command, args []string) error {
		service, err := connect(command.Context())
		if err != nil {
			return err
		}
		return do(command.Context(), service, args)
	}}
}

// group makes a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{Use: use, Short: short, RunE: func(parent *cobra.Command, args []string) error {
		var names []string
		for _, command := range parent.Commands() {
			names = append(names, command.Name())
		}
		given := strings.Join(args[:min(1, len(args))], "")
		return fault.Usage.New("`%s` needs one of %s%s", parent.CommandPath(), strings.Join(names, ", "), fault.DidYouMean(cmp.Or(given, "?????"), names))
	}}
	parent.AddCommand(commands...)
	return parent
}

// show prints a command's result: data under --json, and otherwise blocks.
func (in *invocation) show(data any, blocks ...block.Block) error {
	if !in.json {
		in.console.Show(blocks...)
		return nil
	}
	in.console.Close()
	in.printed = true
	text, err := json.Marshal(data)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(in.stdout, 64<<10)
	_, err = out.Write(append(block.SafeJSON(text), '\n'))
	return errors.Join(err, out.Flush())
}

// watch follows a run that was just started, and ends the command as the run ends. A detached one is only announced.
func (in *invocation) watch(ctx context.Context, service ops.Service, how app.Start, r run.Run, err error) error {
	if err != nil {
		return err
	}
	if how.Detach {
		return in.show(r, lines("Run "+r.ID+" is queued for `tandem serve` or `tandem worker`. Follow it with `tandem runs watch "+r.ID+"`."))
	}
	return in.conclude(chat.Watch(ctx, in.console, service, r.ID))
}

func (in *invocation) conclude(ended chat.Watched, err error) error {
	if err != nil {
		return err
	}
	in.exit = ended.Exit
	return in.show(ended.Run)
}

func lines(text ...string) block.Block { return block.OfLines("", text...) }
