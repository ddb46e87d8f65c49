package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
)

// Faults that several actions share.
var (
	Untrusted = fault.Define("plan.untrusted", fault.Failed, "The points are saved. Give a longer dwell, more samples or a larger step, and measure again.")
	Tripping  = fault.Define("plan.point_trips_guard", fault.Failed, "Keep the plan away from that point, or find out what else trips the guard.")
)

// ErrForbidden is wrapped by the error of a point that has tripped a guard twice, once the machine is back where
// the step began and the guard holds again. The run can then go on with another point.
var ErrForbidden = errors.New("it tripped a guard twice")

// A Writer is as much of the writer as an action may use.
type Writer interface {
	Enter(step int) error
	Move(ctx context.Context, settings []writer.Setting, ready func() error) error
	Trigger(ctx context.Context, ready func() error) error
	CheckGuards(ctx context.Context, also ...envelope.Guard) error
	InTime() error
	Status(id string) writer.Status
}

// A Host is whatever runs a plan: the gate, on the machine, or a rehearsal, on a twin.
type Host interface {
	// Ready fails if the run has been stopped, cancelled or paused.
	Ready(ctx context.Context) error
	// RideOut waits out a pause or a guard's trip, after which the work is tried again. It returns any other
	// error as it is. A point that keeps tripping a guard is a Tripping fault or, with mayGiveUp, ErrForbidden.
	RideOut(ctx context.Context, interruption error, mayGiveUp bool) error
	// Idle marks the start of a long wait, and returns the function that marks its end.
	Idle() (resume func())
	// Arrived follows each move. reads are the channels that are read there.
	Arrived(ctx context.Context, settings []writer.Setting, reads []string) error
	// Progress follows each step and each point.
	Progress() error
	// Follow makes a table the one whose rows the progress carries, and gives it those from before an interruption.
	Follow(table *measure.Table, total int) error
	// Retake follows the dropping of a table's last rows.
	Retake() error
}

// A Stage is where actions run.
type Stage struct {
	Survey
	Writer Writer
	Meter  *measure.Meter
	Driver interface {
		Read(ctx context.Context, names []string) []channel.Reading
		Watch(ctx context.Context, names []string) <-chan channel.Reading
	}
	Host Host
	// Files is nil in a rehearsal, which also skips every wait.
	Files measure.Files
	// Active is the run that the actions belong to. It is nil in a rehearsal.
	Active *run.Active

	Steps  []Step // those of the writer's envelope
	Next   int    // the first that is not done
	Number int    // of the action under way

	Result  *report.Result
	Legend  measure.Legend
	Charts  []block.Block
	Scalars map[string]any
	// Shortfall is why the plan is not done, although it has run to its end and is not to be rolled back.
	Shortfall error
	unsaved   error
}

func (s *Stage) rehearsing() bool { return s.Files == nil }

// Run carries out the action that the next step belongs to. That is nil for the steps which lead back to where a plan was.
func (s *Stage) Run(ctx context.Context, a Action) error {
	s.Number = s.Steps[s.Next].Action
	var err error
	if a == nil {
		err = s.moveThrough(ctx, 0)
	} else {
		err = a.Run(ctx, s)
	}
	if err == nil && s.remaining() > 0 {
		err = fault.Unexpected.New("action %d ended before its last step", s.Number)
	}
	return cmp.Or(err, s.unsaved)
}

// fallShort deals with an action that has missed its aim, but left its channels at the best that it found.
// They stay there, unless a later action would write on the strength of that aim: the plan then fails as any other.
func (s *Stage) fallShort(shortfall error) error {
	writes := func(step Step) bool { return len(step.Together()) > 0 || step.Trigger != nil }
	switch {
	case shortfall == nil:
	case s.rehearsing():
		s.Result.Notes = append(s.Result.Notes, fmt.Sprintf("On the twin, %s.", shortfall))
	case slices.ContainsFunc(s.Steps[s.Next:], writes):
		return shortfall
	default:
		s.Shortfall = fmt.Errorf("%w. Its knobs STAY at the best state that it saw", shortfall)
	}
	return nil
}

// remaining counts the steps that the action under way has yet to finish.
func (s *Stage) remaining() (n int) {
	for s.Next+n < len(s.Steps) && s.Steps[s.Next+n].Action == s.Number {
		n++
	}
	return n
}

// each takes the remaining steps of the action under way.
func (s *Stage) each(take func(Step) error) error {
	for s.Next < len(s.Steps) && s.Steps[s.Next].Action == s.Number {
		if err := s.Writer.Enter(s.Next); err != nil {
			return err
		}
		if err := take(s.Steps[s.Next]); err != nil {
			return err
		}
		s.Next++
		if err := s.Host.Progress(); err != nil {
			return err
		}
	}
	return nil
}

// moveThrough takes steps that only move and dwell.
func (s *Stage) moveThrough(ctx context.Context, dwell envelope.Seconds) error {
	return s.each(func(step Step) error {
		settings := settingsOf(step)
		err := s.persist(ctx, false, func() error {
			if err := s.move(ctx, settings, nil); err != nil || step.Listed {
				return err
			}
			return s.wait(ctx, dwell.Duration())
		})
		if err == nil && step.Listed {
			s.list(settings)
		}
		return err
	})
}

func settingsOf(step Step) []writer.Setting {
	settings := make([]writer.Setting, len(step.Moves))
	for i, m := range step.Moves {
		settings[i] = writer.Setting{Target: m.Target, Value: m.To}
	}
	return settings
}

// persist tries some work until no pause and no guard interrupts it.
func (s *Stage) persist(ctx context.Context, mayGiveUp bool, attempt func() error) error {
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if err := s.Host.RideOut(ctx, err, mayGiveUp); err != nil {
			return err
		}
	}
}

// move is one attempt at a move.
func (s *Stage) move(ctx context.Context, settings []writer.Setting, reads []string) error {
	var err error
	if len(settings) == 0 {
		err = s.ready(ctx)
	} else {
		err = s.Writer.Move(ctx, settings, func() error { return s.Host.Ready(ctx) })
	}
	if err != nil {
		return err
	}
	return s.Host.Arrived(ctx, settings, reads)
}

// ready is asked all through every wait.
func (s *Stage) ready(ctx context.Context) error {
	if err := s.Host.Ready(ctx); err != nil {
		return err
	}
	if err := s.Writer.InTime(); err != nil {
		return err
	}
	return s.Writer.CheckGuards(ctx)
}

// wait passes time, and keeps looking at the run's requests and its guards. It looks less often as a wait grows long.
func (s *Stage) wait(ctx context.Context, d time.Duration) error {
	if d <= 0 || s.rehearsing() {
		return nil
	}
	defer s.Host.Idle()() // however short, since a plan may consist of nothing else
	for began := time.Now(); time.Since(began) < d; {
		if err := channel.Sleep(ctx, min(d-time.Since(began), lookEvery(time.Since(began)))); err != nil {
			return err
		}
		if err := s.ready(ctx); err != nil {
			return err
		}
	}
	return nil
}

func lookEvery(waited time.Duration) time.Duration {
	return min(max(waited/4, 50*time.Millisecond), 250*time.Millisecond)
}

// point moves, if there are settings, and measures. It is taken again after a pause, and counts only if the guards held to its end.
func (s *Stage) point(ctx context.Context, settings []writer.Setting, request measure.Request, mayGiveUp bool) (p measure.Point, err error) {
	request.Wait = func(d time.Duration) error { return s.wait(ctx, d) }
	if s.rehearsing() {
		request.Samples, request.Settle = 1, false
	}
	err = s.persist(ctx, mayGiveUp, func() error {
		if err := s.move(ctx, settings, request.Names); err != nil {
			return err
		}
		var failure error
		p, failure = s.Meter.Measure(ctx, request)
		if _, tripped := errors.AsType[*writer.Trip](failure); tripped {
			return failure
		}
		// A reading that failed because the beam was lost is retaken too.
		if err := s.Writer.CheckGuards(ctx); err != nil {
			return err
		}
		if errors.Is(failure, channel.Unreachable) || errors.Is(failure, channel.ReadFailed) {
			return fmt.Errorf("action %d: %w", s.Number, failure)
		}
		return failure
	})
	return p, err
}

// settledPoint is point, with a second measurement if some readings had not settled.
// late names those that have turned out slower than an earlier point allowed for.
func (s *Stage) settledPoint(ctx context.Context, settings []writer.Setting, request measure.Request) (p measure.Point, late []string, err error) {
	p, err = s.point(ctx, settings, request, false)
	places := p.Late
	if err == nil && len(p.Unsettled) > 0 {
		p, err = s.point(ctx, nil, request, false)
	}
	return p, channel.Distinct(pick(request.Names, slices.Concat(places, s.Meter.TakenTooSoon(request.Names)))), err
}

// list enters finished writes in the result.
func (s *Stage) list(settings []writer.Setting) {
	for _, setting := range settings {
		status := s.Writer.Status(setting.Target)
		state := "accepted"
		if status.Confirmed {
			state = "confirmed"
		}
		s.Result.Writes = append(s.Result.Writes, report.Written{Action: s.Number, Channel: status.Channel, Value: setting.Value,
			Units: status.Units, State: state, Alarm: status.Alarm})
	}
}
