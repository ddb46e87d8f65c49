package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"
	"time"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/coding"
	"tandem/internal/compute/job"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/machine/display"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/plan"
	"tandem/internal/python"
	"tandem/internal/run"
)

// The keys that work while a run is under way. None is a letter, which someone might be typing ahead.
const (
	keyEscape    = "\x1b"
	keyInterrupt = "\x03" // Ctrl-C
	keyPause     = "\x10" // Ctrl-P
	keyStop      = "\x18" // Ctrl-X
	keyHelp      = "Esc cancels and goes back · Ctrl-P pauses · Ctrl-X is the emergency stop"
)

var leftRunning = fault.Define("run.left_running", fault.Failed, "Follow it again with `tandem runs watch`, or end it with `tandem runs cancel`.")

// Watched is a run that has ended.
type Watched struct {
	run.Run
	// Exit is the run's exit status or, if it is done, that of the last run that it started.
	Exit int `json:"-"`

	met *fault.Error // the last error of a tool, or of a run below it
}

type watcher struct {
	*Console
	service app.Service
	root    string
	abandon context.CancelCauseFunc

	onlooker bool // another process executes the run

	plan      string // the plan that is executing
	paused    bool
	cancelled map[string]bool
	text      strings.Builder // of the reply that is streaming
	speaker   string          // the run that it belongs to
	rows      []plan.Row      // of the optimisation under way
	plot      *display.Live   // to be shown once the run has ended
	announced string          // what a reply need not say again
	exit      int
	met       *fault.Error
}

// Watch shows a run until it ends, and puts its approvals to the person at the terminal, if there is one.
// An interrupt cancels the run, which rolls it back; a second one stops it where it is.
func Watch(ctx context.Context, c *Console, service app.Service, id string) (Watched, error) {
	return (&watcher{Console: c, service: service, root: id}).watch(ctx)
}

// LookOn is Watch for a run that another process executes: an interrupt or a lost terminal leaves it running.
func LookOn(ctx context.Context, c *Console, service app.Service, id string) (Watched, error) {
	return (&watcher{Console: c, service: service, root: id, onlooker: true}).watch(ctx)
}

func (w *watcher) watch(ctx context.Context) (Watched, error) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	signal.Ignore(syscall.SIGPIPE)
	following, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	w.abandon, w.cancelled = abandon, map[string]bool{}

	var ended run.Run
	var err error
	events := make(chan run.Event, 256)
	go func() {
		defer close(events)
		ended, err = w.service.Follow(following, w.root, func(e run.Event) error { events <- e; return nil })
	}()
	for keys := w.listen(); events != nil; {
		select {
		case e, open := <-events:
			if !open {
				events = nil
			} else if e.Type == gate.EventApproval+gate.Pending {
				w.ask(ctx, run.DataOf[gate.Approval](e).ID, signals)
			} else {
				w.met = cmp.Or(errorIn(e), w.met)
				w.see(ctx, e)
			}
		case key, open := <-keys:
			if w.press(ctx, pressed(string(key))); !open {
				keys = nil
			}
		case received := <-signals:
			w.interrupt(ctx, received == os.Interrupt)
		}
	}
	w.Live("")
	if cause := context.Cause(following); err != nil && errors.Is(cause, leftRunning) {
		return Watched{}, cause
	} else if err != nil {
		return Watched{}, err
	}
	if ended.Kind == agent.KindTurn || ended.Kind == python.Kind {
		w.conclude(ended, false)
	} else {
		w.Report(ended)
	}
	if ended.Error != nil {
		w.exit = ended.ExitStatus()
	}
	if w.plot != nil && ended.Error == nil && w.Interactive() {
		w.mention(Plot(ctx, w.Console, w.service, *w.plot))
	}
	return Watched{ended, w.exit, w.met}, nil
}

func errorIn(e run.Event) *fault.Error {
	if e.Type != run.EventState && e.Type != agent.EventToolResult {
		return nil
	}
	return run.DataOf[struct{ Error *fault.Error }](e).Error
}

// pressed picks the most urgent key of one read, which holds several when they come fast or over
// a slow link. An Esc that text follows begins another key, such as an arrow.
func pressed(chunk string) string {
	for _, key := range []string{keyStop, keyInterrupt} {
		if strings.Contains(chunk, key) {
			return key
		}
	}
	switch {
	case strings.HasSuffix(chunk, keyEscape):
		return keyEscape
	case strings.Contains(chunk, keyPause):
		return keyPause
	}
	return ""
}

func (w *watcher) press(ctx context.Context, key string) {
	switch {
	case key == keyEscape && w.plan != "":
		w.cancel(ctx, w.plan, false)
	case key == keyEscape || key == keyInterrupt:
		w.interrupt(ctx, key == keyInterrupt)
	case key == keyPause && w.plan != "":
		_, err := w.service.Control(ctx, w.plan, map[bool]run.Request{false: run.Pause, true: run.Carry}[w.paused])
		w.mention(err)
	case key == keyStop:
		report, err := w.service.Stop(ctx, "Ctrl-X at the terminal")
		if w.mention(err); err == nil {
			w.mention(report.Err())
		}
	}
}

// interrupt cancels the run, unless it is another process's: then it only ends the watching.
func (w *watcher) interrupt(ctx context.Context, insist bool) {
	if !w.onlooker {
		w.cancel(ctx, w.root, insist)
		return
	}
	w.abandon(leftRunning.New("no longer watching; run %s goes on", w.root).WithHint("`tandem runs cancel %s` ends it and rolls it back.", w.root))
}

// cancel asks a run to go back. With insist, asking twice stops it where it is.
func (w *watcher) cancel(ctx context.Context, id string, insist bool) {
	request := run.Cancel
	if w.cancelled[id] && !insist {
		return
	} else if w.cancelled[id] {
		request = run.Stop
	} else if w.onlooker {
		w.Note("Cancelling, and going back.")
	} else if w.plan != "" {
		w.Note("Cancelling, and going back. Ctrl-C once more stops without going back.")
	}
	w.cancelled[id] = true
	_, err := w.service.Control(ctx, id, request)
	if err != nil && fault.From(err).Is(run.WrongState) && request == run.Stop && w.plan != "" {
		_, err = w.service.Control(ctx, w.plan, request) // a turn ends at once, while its plan is still going back
	}
	if err != nil && !fault.From(err).Is(run.WrongState) {
		w.mention(err)
		w.abandon(nil)
	}
}

func (w *watcher) mention(err error) {
	if err != nil {
		w.Fault("error", fault.From(err))
	}
}

func (w *watcher) see(ctx context.Context, e run.Event) {
	switch e.Type {
	case agent.EventText:
		if w.text.Len() > 0 && e.Run != w.speaker { // subagents speak at once; each reply is shown whole when it ends
			return
		}
		w.speaker = e.Run
		w.text.WriteString(run.DataOf[agent.Text](e).Text)
		w.Live(renderer(w.log).Markdown(w.text.String()))
	case agent.EventReply:
		if e.Run == w.speaker {
			w.text.Reset()
		}
		if text := run.DataOf[agent.Reply](e).Text; text != w.announced {
			w.Show(block.Block{Type: "text", Text: text})
		}
	case agent.EventRetry, agent.EventCompacted, coding.EventProgress:
		w.Note("%s", run.DataOf[agent.Text](e).Text)
	case agent.EventToolCall:
		if call := run.DataOf[llm.Call](e); strings.HasPrefix(call.Name, "propose_") || call.Name == "give_result" {
			w.Note("• %s", call.Name)
		} else {
			w.Note("• %s %s", call.Name, run.Headline(call.Arguments))
		}
	case agent.EventToolResult:
		result := run.DataOf[agent.ToolResult](e)
		w.Show(result.Blocks...)
		if w.pictures(ctx, result.Blocks); result.Error != nil {
			w.Note("  %s", result.Error.Message)
		}
	case python.EventOutput:
		w.Live("")
		w.write(w.out, block.Plain(run.DataOf[python.Printed](e).Text))
	case job.EventProgress:
		w.Live(block.Line(run.DataOf[job.Progress](e).Text))
	case gate.EventBudgetWarning:
		m := run.DataOf[gate.Meter](e)
		w.Note("Budget: %s of the %s limit of %s are used.", m.Amount(m.Used), m.Label(), m.Amount(*m.Limit))
	case plan.EventChecked:
		proposal := run.DataOf[plan.Proposal](e)
		w.blocks(w.log, proposal.Blocks())
	case plan.EventProgress:
		w.progress(e.Run, run.DataOf[plan.Progress](e))
	case plan.EventPaused, plan.EventResumed:
		w.paused = e.Type == plan.EventPaused
		if w.Note("%s", run.DataOf[plan.Notice](e).Text); w.paused && w.Interactive() {
			w.Live("Paused. Ctrl-P resumes a pause that a person asked for · Esc cancels and goes back")
		}
	case run.EventState:
		w.moved(ctx, e.Run, run.DataOf[run.StateChange](e))
	}
}

func (w *watcher) moved(ctx context.Context, id string, change run.StateChange) {
	if id == w.plan && !change.State.Executing() {
		w.plan, w.paused = "", false
	}
	switch {
	case change.State == run.Running && change.Kind == agent.KindTurn:
		w.Live("Thinking…")
	case change.State.Ended() && id != w.root && change.Kind != coding.KindJob: // its parent says what came of a job
		child, err := w.service.Run(ctx, id)
		if w.mention(err); err == nil {
			if live := display.LiveOf(child); live != nil && w.Interactive() {
				w.plot = live
				return
			}
			w.Report(child)
			w.pictures(ctx, child.Blocks)
			w.exit, w.announced = child.ExitStatus(), "Run "+id+" is done."
		}
	}
}

func (w *watcher) progress(id string, p plan.Progress) {
	w.plan = id
	r := renderer(w.log)
	lines := []string{block.Line(fmt.Sprintf("%d. %s", p.Action, p.Text))}
	if p.Done == len(p.Rows) {
		w.rows = nil
	}
	if n := len(p.Columns); n > 0 && p.Columns[n-1] == "objective" {
		if w.rows = append(w.rows, p.Rows...); len(w.rows) > 1 && r.Width > 0 {
			lines = append([]string{r.Chart("", plan.ObjectiveChart(w.rows))}, lines...)
		}
	}
	lines = append(lines, r.Progress(p.Done, p.Total, time.Duration(float64(p.Left)*float64(time.Second))))
	if w.Interactive() {
		lines = append(lines, keyHelp)
	}
	w.Live(strings.Join(lines, "\n"))
}

// Progress shows a bar at the foot of the screen.
func (c *Console) Progress(done, total int, left time.Duration) {
	c.Live(renderer(c.log).Progress(done, total, left))
}

// Report shows how a run ended: its results, where it left the machine, and its files.
func (c *Console) Report(r run.Run) {
	c.Show(handover.Run(r)...)
	c.conclude(r, true)
}

func (c *Console) conclude(r run.Run, announce bool) {
	var files []string
	for _, artifact := range r.Artifacts {
		if name := path.Base(artifact); name != run.MetricsFile && (r.Kind != python.Kind || path.Ext(name) != ".py") {
			files = append(files, artifact)
		}
	}
	if len(files) > 0 {
		c.Say("Saved %s", strings.Join(files, ", "))
	}
	if r.Error != nil && (announce || !r.Error.Is(python.Exited)) { // a command's exit status says that already
		c.Fault(string(r.State), r.Error)
	}
	if announce && (r.Error == nil || r.Effects) {
		c.Say("Run %s is %s.", r.ID, r.State)
	}
}
