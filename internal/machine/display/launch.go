package display

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/sandbox"
	"tandem/internal/store"
)

// Kind is the kind of a display's run and of its approval, and its key in the policy.
const Kind = "display"

const (
	plotFile = "plot.plt"
	// failsWithin is how long a program is watched for a failure to start, such as having no screen.
	failsWithin = 2 * time.Second
)

// NoScreen is the fault of a window that would open where nobody has asked for it.
var NoScreen = fault.Define("display.no_screen", fault.Refused, "Run `tandem display` in a workspace on your own computer, or plot channels with `tandem plot`.")

// OnServer is the refusal of a window to work that a server or a worker executes.
func OnServer() error {
	return NoScreen.New("a display is not opened through a server or a worker, since it would appear on that host's screen")
}

// A Request asks for a configured display, or else for a plot of channels.
type Request struct {
	Display string            `json:"display,omitempty"`
	Macros  map[string]string `json:"macros,omitempty"`

	Channels []string      `json:"channels,omitempty"` // or patterns
	Span     time.Duration `json:"span,omitempty"`
	End      time.Time     `json:"end,omitzero"` // zero to follow the present
}

// Spec describes the run that opens it.
func (r Request) Spec() run.Spec {
	return run.Spec{Kind: Kind, Input: r, Summary: r.summary()}
}

func (r Request) summary() string {
	if r.Display != "" {
		return "open the display " + r.Display
	}
	return run.Headline("plot " + strings.Join(r.Channels, ", "))
}

// A launch is what is approved, and all that runs.
type launch struct {
	Host   string        `json:"host"`
	Dir    string        `json:"dir"`
	Argv   []string      `json:"argv"`
	Plot   string        `json:"plot,omitempty"` // the text of the file that Argv opens
	Blocks []block.Block `json:"ui_blocks"`
}

type launcher struct {
	runs    *run.Runs
	gate    *gate.Gate
	config  *config.Config
	machine Machine
}

// Register makes displays a kind of run. A plot that Phoebus cannot show here starts no program,
// and so needs no approval: its run samples the channels, and LiveOf gives what a terminal can follow.
func Register(runs *run.Runs, g *gate.Gate, c *config.Config, machine Machine) {
	runs.Kinds[Kind] = run.Kind{Run: launcher{runs, g, c, machine}.run, Policy: Kind, Result: Sampled{}}
}

func (l launcher) run(ctx context.Context, a *run.Active) error {
	var request Request
	if err := a.Decode(&request); err != nil {
		return err
	}
	ap, err := gate.Latest(l.runs.DB.Read(ctx), a.ID, Kind)
	switch {
	case err != nil:
		return err
	case ap.Usable(): // what was approved stands, whatever the config says now
	case (request.Display == "") == (len(request.Channels) == 0), request.Display == "" && len(request.Macros) > 0:
		return fault.Usage.New("give either a display, with any macros, or channels to plot")
	case request.Display == "" && (a.Detached || !InPhoebus(l.config, request.Channels)):
		return l.sample(ctx, a, request)
	case a.Detached:
		return OnServer()
	}
	var what launch
	grant, err := l.gate.Obtain(ctx, a, Kind, &what, func() (gate.Question, error) {
		draft, err := l.draft(ctx, a, request)
		return gate.Question{Summary: request.summary(), Payload: draft}, err
	})
	if err != nil {
		return err
	}
	return l.open(ctx, a, grant, what)
}

func (l launcher) draft(ctx context.Context, a *run.Active, request Request) (what launch, err error) {
	if what.Host, err = os.Hostname(); err != nil {
		return what, err
	}
	if what.Dir = absolute(l.config, "."); request.Display != "" {
		what.Argv, err = Arguments(l.config, request.Display, request.Macros)
	} else {
		err = l.draftPlot(ctx, a, request, &what)
	}
	quoted := make([]string, len(what.Argv))
	for i, argument := range what.Argv {
		quoted[i] = strconv.Quote(argument)
	}
	what.Blocks = append(what.Blocks, block.OfLines("Starts on "+what.Host+", an argument to a line", quoted...))
	return what, err
}

func (l launcher) draftPlot(ctx context.Context, a *run.Active, request Request, what *launch) error {
	readings, err := l.machine.Get(ctx, request.Channels)
	if err != nil {
		return err
	}
	plot, lines := Plot{Span: request.Span, End: request.End, Archiver: l.config.Archiver.URL}, []string{}
	for _, r := range readings {
		plot.Traces, lines = append(plot.Traces, Trace{r.Channel, r.Units}), append(lines, describe(r))
	}
	file, err := plot.File(l.config.Control.System)
	if err != nil {
		return err
	}
	until := "now"
	if !plot.End.IsZero() {
		until = plot.End.Local().Format(time.DateTime)
	}
	what.Plot, what.Blocks = string(file), []block.Block{block.OfLines(fmt.Sprintf("A Data Browser plot of %s, up to %s", plot.Span, until), lines...)}
	what.Argv, err = PlotArguments(l.config, filepath.Join("runs", a.ID, plotFile))
	return err
}

func (l launcher) open(ctx context.Context, a *run.Active, grant gate.Grant, what launch) error {
	if here, _ := os.Hostname(); here != what.Host || absolute(l.config, ".") != what.Dir {
		return gate.Stale.New("the display was approved for %s on %s, and this is another workspace", what.Dir, what.Host)
	}
	logs := filepath.Join(l.runs.State, "displays")
	if err := os.MkdirAll(logs, 0o770); err != nil {
		return err
	}
	// The approval is used up only once the program has been found.
	host := sandbox.Host{Audit: func(_ context.Context, argv []string) error {
		return grant.Begin("program.started", map[string]any{"argv": argv}, a.TakeEffect, func(tx *store.Tx) error {
			if what.Plot == "" {
				return nil
			}
			return l.runs.Put(tx, a.ID, plotFile, []byte(what.Plot))
		})
	}}
	launched, err := host.Launch(ctx, sandbox.Command{Argv: what.Argv, Dir: what.Dir}, filepath.Join(logs, a.ID+".log"))
	if err != nil {
		return err
	}
	select {
	case err = <-launched.Ended:
	case <-time.After(failsWithin):
	case <-ctx.Done():
	}
	if err == nil {
		a.Scalars, a.Blocks = map[string]any{"pid": launched.PID}, []block.Block{block.OfLines("", fmt.Sprintf("Started %s on %s.", what.Argv[0], what.Host))}
	}
	return err
}
