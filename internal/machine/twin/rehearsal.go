package twin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"tandem/internal/block"
	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
	"tandem/internal/machine/writer"
)

// errBeamLost ends a rehearsal that has its answer.
var errBeamLost = errors.New("the twin lost its beam")

// A rehearsal is the host of a plan's actions on a twin. It has no guards and no pauses, and notes what each move does.
type rehearsal struct {
	*Twin
	router     *channel.Router
	writer     *writer.Writer
	stage      *action.Stage
	prediction *Prediction
	doubles    map[string]envelope.Target

	hasBeam bool           // it had at the start
	puts    int            // at the last arrival
	places  map[string]int // in the prediction's readings
}

func (r *rehearsal) run(ctx context.Context, plan Plan, doubles []envelope.Target) error {
	var start action.Step
	for _, t := range plan.Targets {
		if t.NoUndo == "" {
			start.Moves = append(start.Moves, envelope.Move{Target: t.ID, To: t.Now, Back: true, IfNeeded: true})
		}
	}
	steps := append([]action.Step{start}, r.thinned(plan.Steps)...)
	approved := envelope.Envelope{Targets: doubles}
	for _, step := range steps {
		approved.Steps = append(approved.Steps, step.Step)
	}
	config := writer.Config{Driver: r.router, Timeout: r.router.Timeout, Halted: context.WithoutCancel(ctx), MayPut: func() error { return nil }, Hurry: true}
	r.writer = writer.Open(ctx, config, approved)
	defer r.putBack(ctx)

	r.stage = &action.Stage{Survey: plan.Survey, Writer: r.writer, Meter: measure.NewMeter(r.writer, nil, nil), Driver: r.router, Host: r,
		Steps: steps, Result: &report.Result{}}
	defer func() { r.prediction.Notes = append(r.prediction.Notes, r.stage.Result.Notes...) }()
	for r.stage.Next < len(steps) {
		var a action.Action
		number := steps[r.stage.Next].Action
		if number > 0 {
			a = plan.Actions[number-1]
		}
		switch err := r.stage.Run(ctx, a); {
		case errors.Is(err, errBeamLost):
			return nil
		case err != nil && number > 0 && len(plan.Actions) > 1:
			return fmt.Errorf("action %d: %w", number, err)
		case err != nil:
			return err
		}
	}
	if r.hasBeam {
		r.stage.Result.Notes = append(r.stage.Result.Notes, "The twin kept its beam.")
	}
	return nil
}

// putBack leaves the twin as it was found, and settled for whoever is next. The prediction stands even if that fails.
func (r *rehearsal) putBack(ctx context.Context) {
	r.writer.RollBack()
	if r.writer.Puts() > r.puts {
		_ = channel.Sleep(context.WithoutCancel(ctx), r.Settle)
	}
}

// thinned leaves out scan points between the ends of their lines, if there are too many.
func (r *rehearsal) thinned(steps []action.Step) (kept []action.Step) {
	most := mostPoints
	if r.Settle > 0 { // settling may take half of the time
		most = min(most, max(1, int(longest/2/r.Settle)))
	}
	stride := len(steps)/most + 1
	isPoint := func(i int) bool { return i >= 0 && i < len(steps) && steps[i].Set != nil }
	for i, step := range steps {
		if inner := isPoint(i-1) && isPoint(i) && isPoint(i+1); !inner || i%stride == 0 {
			step.Repeat = 0
			kept = append(kept, step)
		}
	}
	if len(kept) < len(steps) {
		r.prediction.Notes = append(r.prediction.Notes, fmt.Sprintf("One scan point in %d was rehearsed.", stride))
	}
	return kept
}

// Arrived implements action.Host. It notes what the channels read on the twin, and whether the beam held.
func (r *rehearsal) Arrived(ctx context.Context, settings []writer.Setting, reads []string) error {
	if r.writer.Puts() > r.puts {
		r.puts = r.writer.Puts()
		if err := channel.Sleep(ctx, r.Settle); err != nil {
			return err
		}
	}
	if r.stage.Next == 0 {
		return r.lookForBeam(ctx)
	}
	var names, shown []string
	for _, s := range settings {
		t := r.doubles[s.Target]
		shown = append(shown, t.Channel+" = "+t.Quantity(s.Value))
		if t.Rule.Readback != "" {
			names = append(names, t.Rule.Readback)
		}
		if _, listed := r.places[r.key(t.Channel)]; listed { // or its row would end on the value from before this move
			names = append(names, t.Channel)
		}
	}
	for _, reading := range r.router.Read(ctx, slices.Concat(names, reads)) {
		if reading.Err == nil {
			r.note(reading)
		}
	}
	if !r.hasBeam || len(settings) == 0 {
		return context.Cause(ctx)
	}
	beam := r.router.Read(ctx, []string{r.Beam.Channel})[0]
	if r.Beam.Holds(beam) || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.prediction.Warnings = append(r.prediction.Warnings, fmt.Sprintf("action %d loses the beam on the twin, at %s (of %s, %s)",
		r.stage.Number, block.Some(shown, ", "), r.Beam.Channel, beam.Finding()))
	return errBeamLost
}

func (r *rehearsal) lookForBeam(ctx context.Context) error {
	if r.Beam == nil {
		return nil
	}
	beam := r.router.Read(ctx, []string{r.Beam.Channel})[0]
	if beam.Err != nil {
		return fmt.Errorf("twin.beam cannot be read: %w", beam.Err)
	}
	if r.hasBeam = r.Beam.Holds(beam); !r.hasBeam {
		r.prediction.Notes = append(r.prediction.Notes, "The twin has no beam to start with, so it cannot foresee a loss.")
	}
	return nil
}

// key stands for a channel in the action under way.
func (r *rehearsal) key(name string) string { return strconv.Itoa(r.stage.Number) + " " + name }

func (r *rehearsal) note(reading channel.Reading) {
	key := r.key(reading.Channel)
	if _, listed := r.places[key]; !listed {
		r.places[key] = len(r.prediction.Readings)
		r.prediction.Readings = append(r.prediction.Readings, Predicted{Action: r.stage.Number, Channel: reading.Channel, Units: reading.Units})
	}
	p := &r.prediction.Readings[r.places[key]]
	p.Last, p.Range = reading.Value, p.Range.Widened(reading.Value)
}

// The rest of action.Host has nothing to do in a rehearsal.

func (r *rehearsal) Ready(ctx context.Context) error                    { return context.Cause(ctx) }
func (r *rehearsal) RideOut(_ context.Context, err error, _ bool) error { return err }
func (r *rehearsal) Idle() func()                                       { return func() {} }
func (r *rehearsal) Progress() error                                    { return nil }
func (r *rehearsal) Follow(*measure.Table, int) error                   { return nil }
func (r *rehearsal) Retake() error                                      { return nil }
