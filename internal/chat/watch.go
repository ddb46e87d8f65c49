package chat

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"tandem/internal/agent"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/display"
	"tandem/internal/machine/measure"
	"tandem/internal/ops"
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
	service  ops.Service
	root     string
	abandon  context.CancelCauseFunc // cancels the runs that this process executes, with no need of the store
	handsOff func()                  // likewise stops them

	onlooker bool // another process executes the run

	plan      string // the plan that is executing
	paused    bool
	cancelled map[string]bool
	text      strings.Builder // of the reply that is streaming
	speaker   string          // the run that it belongs to
	rows      []measure.Row   // of the optimisation under way
	units     string          // of their last column
	plot      *display.Live   // to be shown once the run has ended
	announced string          // what a reply need not say again
	exit      int
	met       *fault.Error

	errorsShown []childError
}

// A childError is the error with which a child of some run has ended.
type childError struct{ parent, message string }

// Watch shows a run until it ends, and puts its approvals to the person at the terminal, if there is one.
// An interrupt cancels the run, which rolls it back; a second one stops it where it is.
func Watch(ctx context.Context, c *Console, service ops.Service, id string) (Watched, error) {
	return (&watcher{Console: c, service: service, root: id}).watch(ctx)
}

// LookOn is Watch for a run that another process executes: an interrupt or a lost terminal leaves it running.
func LookOn(ctx context.Context, c *Console, service ops.Service, id string) (Watched, error) {
	return (&watcher{Console: c, service: service, root: id, onlooker: true}).watch(ctx)
}

func (w *watcher) watch(ctx context.Context) (Watched, error) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, EndSignals()...)
	defer signal.Stop(signals)
	signal.Ignore(syscall.SIGPIPE)
	w.stoppable = &w.service
	following, handsOff := run.WithHandsOff(ctx)
	following, abandon := context.WithCancelCause(following)
	defer abandon(nil)
	w.abandon, w.handsOff, w.cancelled = abandon, handsOff, map[string]bool{}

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
		case blocks := <-w.notices:
			w.Show(blocks...)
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
		w.report(ended)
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
		w.stop(ctx)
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
		if request == run.Stop {
			w.handsOff()
		}
		w.abandon(nil)
	}
}

func (w *watcher) mention(err error) {
	if err != nil {
		w.Fault("error", fault.From(err))
	}
}
