package cli

import (
	"context"
	"io"
	"log/slog"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/server"
	"tandem/internal/server/mcp"
)

// echoWithin is the time in which a signal that comes again is the same one, sent to a process and then to its group.
const echoWithin = 50 * time.Millisecond

// untilSignalled ends on an interrupt, a hangup or SIGTERM, and the runs of this process then go back.
// A second interrupt or SIGTERM stops them where they are, and a third ends the process at once.
// A hangup never counts as the second, since a closing terminal sends several.
func (in *invocation) untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGPIPE) // a reader that has left must not end a plan in mid-write
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, chat.EndSignals()...)
	ctx, handsOff := run.WithHandsOff(ctx)
	ctx, shutDown := context.WithCancel(ctx)
	go func() {
		<-signals
		first := time.Now()
		shutDown()
		in.logger().Info("shutting down: runs that are writing go back first; a second signal stops them where they are")
		for received := range signals {
			if received != syscall.SIGHUP && time.Since(first) > echoWithin {
				break
			}
		}
		handsOff()
		signal.Reset(os.Interrupt, syscall.SIGTERM)
	}()
	return ctx, shutDown
}

func (in *invocation) logger() *slog.Logger {
	if in.json {
		return slog.New(slog.NewJSONHandler(jsonLog{in.stderr}, nil))
	}
	return slog.New(slog.NewTextHandler(in.stderr, nil))
}

// A jsonLog escapes the control characters that slog's JSON, unlike its text, lets through. Each write is a whole record.
type jsonLog struct{ io.Writer }

func (l jsonLog) Write(record []byte) (int, error) {
	_, err := l.Writer.Write(block.SafeJSON(record))
	return len(record), err
}

// openService opens the workspace, with the command's flags in place of the [server] keys of the same name.
func (in *invocation) openService(command *cobra.Command) (*app.App, error) {
	workspace, err := in.openHere()
	if err != nil {
		return nil, err
	}
	settings, flags := &workspace.Config.Server, command.Flags()
	if flags.Changed("listen") {
		settings.Listen, _ = flags.GetString("listen") // it is a string
	}
	if flags.Changed("workers") {
		settings.Workers, _ = flags.GetInt("workers") // it is an int
	}
	if err := settings.Validate(); err != nil {
		return nil, fault.Usage.New("%w", err)
	}
	return workspace, nil
}

// serve shares the workspace until a signal comes. welcome gives what to say first, and a login link if there is one.
func (in *invocation) serve(command *cobra.Command, welcome func(context.Context, *server.Server) (link string, text []string, err error)) error {
	workspace, err := in.openService(command)
	if err != nil {
		return err
	}
	ctx, stop := in.untilSignalled(command.Context())
	defer stop()
	s, err := server.Listen(ctx, workspace, command.Root().Version, in.logger())
	if err != nil {
		return err
	}
	defer in.carry(ctx, workspace, "serve")()
	link, text, err := welcome(ctx, s)
	if err != nil {
		return err
	}
	document := map[string]string{"url": s.URL}
	if link != "" {
		document["login"] = link
	}
	if err := in.show(document, lines(text...)); err != nil {
		stop()
	}
	return s.Serve(ctx)
}

func (in *invocation) serveCommand() *cobra.Command {
	command := &cobra.Command{Use: "serve", Short: "Share this workspace over HTTP, and execute queued runs", Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return in.serve(command, func(_ context.Context, s *server.Server) (string, []string, error) {
			text := []string{"Serving on " + s.URL, "That is the console. The API is described at /docs."}
			if s.LoginLink != "" {
				text = append(text, "There is no token yet; `tandem tokens create NAME --role ROLE` makes one.",
					"This link works once, within an hour, and logs a browser in as admin:", s.LoginLink)
			}
			return s.LoginLink, text, nil
		})
	}}
	command.Flags().String("listen", "", "the address (default: server.listen, else 127.0.0.1:8750)")
	command.Flags().Int("workers", 0, "runs of each kind to execute at a time; 0 leaves them to tandem worker (default: server.workers, else 8)")
	return command
}

func (in *invocation) workerCommand() *cobra.Command {
	command := &cobra.Command{Use: "worker", Short: "Execute queued runs", Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		workspace, err := in.openService(command)
		if err != nil {
			return err
		}
		slots, log := workspace.Config.Server.Workers, in.logger()
		if slots == 0 {
			return fault.Usage.New("a worker needs --workers to be 1 or more")
		}
		workspace.Worker = true
		ctx, stop := in.untilSignalled(command.Context())
		defer stop()
		if err := workspace.DB.Ready(ctx); err != nil {
			return err
		}
		if _, err := workspace.LimitsInForce(ctx); err != nil {
			log.Warn("this worker will refuse plans", "error", err)
		}
		defer in.carry(ctx, workspace, "worker")()
		if err := in.show(map[string]int{"workers": slots}, lines("Working. Ctrl-C ends it.")); err != nil {
			return err
		}
		defer workspace.KeepBaselines(ctx, func(err error) { log.Warn("no baseline was taken", "error", err) })()
		return workspace.Runs.Work(ctx, slots, log)
	}}
	command.Flags().Int("workers", 0, "runs of each kind to execute at a time (default: server.workers, else 8)")
	return command
}

func (in *invocation) mcpCommand() *cobra.Command {
	return &cobra.Command{Use: "mcp", Short: "Offer the agent's tools to an MCP client, on standard input and output", Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		ctx, stop := in.untilSignalled(command.Context())
		defer stop()
		version := command.Root().Version
		if in.serverURL() != "" {
			far, err := in.dial()
			if err == nil {
				_, err = far.Status(ctx) // so that a wrong address or token gives its own fault
			}
			if err != nil {
				return err
			}
			return mcp.Relay(ctx, far.URL+"/mcp?project="+url.QueryEscape(in.project), far.HTTP, version, in.stdin, in.stdout)
		}
		service, err := in.connectHere(ctx)
		if err != nil {
			return err
		}
		host := &mcp.Host{Session: *service.Here, Version: version, Project: in.project, Closing: ctx}
		host.Admit = func() error {
			_, err := in.connectHere(ctx) // a token may have been revoked since
			return err
		}
		return host.Serve(in.stdin, in.stdout)
	}}
}
