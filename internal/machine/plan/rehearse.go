package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// Faults of a plan that was approved in advance, and so has nobody to weigh its rehearsal.
var (
	Foreseen    = fault.Define("plan.rehearsal_warns", fault.Refused, "Run it without --approve to see the prediction and decide.")
	Unrehearsed = fault.Define("plan.not_rehearsed", fault.Refused, "Look at the twin, or run it without --approve to decide with no prediction.")
)

// Bounds on a rehearsal, so that the approver is not kept waiting.
const (
	mostRehearsed = 1000
	rehearseFor   = time.Minute
)

// A Twin is a stand-in for the machine, on which plans run first.
type Twin struct {
	Name string
	// Open returns the twin under the machine's own channel names.
	Open func(context.Context) (*channel.Router, error)
	// Beam holds while the twin has beam.
	Beam *channel.Condition
	// Settle is how long after a write its readings are still those of before.
	Settle time.Duration
}

// A Prediction is what happened on the twin. It is no measurement of the machine.
type Prediction struct {
	Twin     string      `json:"twin"`
	Warnings []string    `json:"warnings,omitempty"`
	Readings []Predicted `json:"readings,omitempty"`
	Notes    []string    `json:"notes,omitempty"`
	Failure  string      `json:"failure,omitempty" doc:"Why the rehearsal did not finish."`
}

// Predicted is what one channel read on the twin during one action.
type Predicted struct {
	Action  int            `json:"action"`
	Channel string         `json:"channel"`
	Last    channel.Value  `json:"last"`
	Range   *channel.Range `json:"range,omitempty"`
	Units   string         `json:"units,omitempty"`
}

func (p *Prediction) warns() bool { return p != nil && len(p.Warnings) > 0 }

// doubt is what a person must see before the plan may run: a warning or, where
// the machine is live, a rehearsal that ended before it could give one.
func (p *Proposal) doubt() error {
	switch {
	case p.Prediction.warns():
		return Foreseen.New("the rehearsal warns: %s", p.Prediction.Warnings[0])
	case p.Prediction != nil && p.Prediction.Failure != "" && p.Live:
		return Unrehearsed.New("the rehearsal did not finish: %s", p.Prediction.Failure)
	}
	return nil
}

func (p *Prediction) blocks() []block.Block {
	if p == nil {
		return nil
	}
	title := "Prediction from a rehearsal on " + p.Twin + ", not a measurement"
	lines := slices.Concat(cells(p.Warnings, func(w string) string { return "WARNING: " + w }), p.Notes)
	if p.Failure != "" {
		lines = append(lines, "The rehearsal did not finish: "+p.Failure)
	}
	if len(p.Readings) == 0 {
		return []block.Block{block.OfLines(title, lines...)}
	}
	var rows [][]string
	for _, r := range p.Readings[:min(len(p.Readings), 2*mostSeries)] {
		value := r.Last.String()
		if r.Range != nil {
			if value = fmt.Sprintf("%.5g", r.Range.Min); r.Range.Max != r.Range.Min {
				value += fmt.Sprintf(" to %.5g", r.Range.Max)
			}
		}
		rows = append(rows, []string{strconv.Itoa(r.Action), r.Channel, value, r.Units})
	}
	if more := len(p.Readings) - len(rows); more > 0 {
		lines = append(lines, fmt.Sprintf("%d more are in the approval's JSON.", more))
	}
	return []block.Block{block.OfTable(title, []string{"#", "channel", "predicted", "units"}, rows), block.OfLines("", lines...)}
}

// rehearse runs a proposal on the twin, if there is one, and attaches what happened.
func (m *Machine) rehearse(ctx context.Context, p *Proposal) {
	if m.Twin == nil || len(p.chosen()) == 0 {
		return
	}
	p.Prediction = &Prediction{Twin: m.Twin.Name}
	ctx, cancel := context.WithTimeoutCause(ctx, rehearseFor, fmt.Errorf("it took more than %s", rehearseFor))
	defer cancel()
	twin, err := m.Twin.Open(ctx)
	if err == nil {
		defer twin.Close()
		err = (&rehearsal{proposal: p, twin: twin, beam: m.Twin.Beam, settle: m.Twin.Settle, doubles: map[*Target]*Target{}, places: map[string]int{}}).run(ctx, m.Router)
	}
	if err != nil {
		p.Prediction.Failure = err.Error()
	}
}

type rehearsal struct {
	proposal *Proposal
	twin     *channel.Router
	beam     *channel.Condition
	settle   time.Duration
	hand     *hand
	doubles  map[*Target]*Target // each target as the twin has it
	places   map[string]int      // in Prediction.Readings
}

// cast finds each target on the twin, and refuses a twin that a live server may answer for.
func (r *rehearsal) cast(ctx context.Context, machine channel.Driver) (doubles []*Target, err error) {
	targets := r.proposal.chosen()
	names := cells(targets, func(t *Target) string { return t.Channel })
	before := machine.Read(ctx, names)
	readings := r.twin.Read(ctx, names)
	live := map[string]bool{}
	for _, t := range targets {
		live[t.info.Server] = t.info.Server != "" && r.proposal.Live
	}
	// A gateway, or a second address of the same server, shows in the time stamps. The live
	// machine is read on both sides of the twin, in case a record processes meanwhile.
	after := machine.Read(ctx, names)
	for i, info := range r.twin.Resolve(ctx, names) {
		stamp := readings[i].Time
		switch {
		case info.Err != nil || readings[i].Err != nil && !info.Command:
			return nil, fmt.Errorf("the twin lacks %s", names[i])
		case live[info.Server]:
			return nil, fmt.Errorf("%s answers for both the twin and the live machine, so nothing was rehearsed", info.Server)
		case info.Obstacle != "":
			return nil, fmt.Errorf("%s cannot be written on the twin: %s", names[i], info.Obstacle)
		case r.proposal.Live && !stamp.IsZero() && (stamp.Equal(before[i].Time) || stamp.Equal(after[i].Time)):
			return nil, fmt.Errorf("%s has the same time stamp on the twin as on the live machine, so it may be the live channel, and nothing was rehearsed", names[i])
		}
		double := *targets[i]
		double.info, double.Now, double.invalid = info, readings[i].Setpoint(), false
		r.doubles[targets[i]], doubles = &double, append(doubles, &double)
	}
	// One read for all, since each readback that the twin lacks takes a whole time-out.
	confirmed := slices.DeleteFunc(slices.Clone(doubles), func(t *Target) bool { return t.Rule.Readback == "" })
	for i, readback := range r.twin.Read(ctx, cells(confirmed, func(t *Target) string { return t.Rule.Readback })) {
		if readback.Err != nil {
			confirmed[i].Rule.Readback = ""
		}
	}
	return doubles, nil
}

func (r *rehearsal) run(ctx context.Context, machine channel.Driver) error {
	doubles, err := r.cast(ctx, machine)
	if err != nil {
		return err
	}
	r.hand = newHand(context.WithoutCancel(ctx), r.twin, doubles, func() error { return nil })
	r.hand.hurry = true
	// The twin starts from the machine's values, and is left as it was found.
	var start, finish []move
	for _, t := range r.proposal.chosen() {
		if t.NoUndo == "" {
			start = append(start, move{target: t, to: t.Now, back: true, lazy: true})
			finish = append(finish, move{target: t, to: r.doubles[t].Now, back: true, lazy: true})
		}
	}
	defer r.move(context.WithoutCancel(ctx), finish) //nolint:errcheck // the prediction stands either way
	if err := r.move(ctx, start); err != nil {
		return err
	}
	prediction := r.proposal.Prediction
	if r.beam != nil {
		if beam := r.twin.Read(ctx, []string{r.beam.Channel})[0]; beam.Err != nil {
			return fmt.Errorf("twin.beam cannot be read: %w", beam.Err)
		} else if !r.beam.Holds(beam) {
			prediction.Notes, r.beam = append(prediction.Notes, "The twin has no beam to start with, so it cannot foresee a loss."), nil
		}
	}
	steps := slices.Concat(r.proposal.entry, r.proposal.steps[r.proposal.Done:])
	most := mostRehearsed
	if r.settle > 0 { // settling may take half of the time
		most = min(most, max(1, int(rehearseFor/2/r.settle)))
	}
	stride := len(steps)/most + 1
	if stride > 1 {
		prediction.Notes = append(prediction.Notes, fmt.Sprintf("One scan point in %d was rehearsed.", stride))
	}
	for i, s := range steps {
		inner := s.read && i > 0 && steps[i-1].read && i+1 < len(steps) && steps[i+1].read && len(s.moves) > 0
		settings := [][]move{s.moves}
		if inner && i%stride != 0 {
			continue
		}
		if s.search {
			settings = [][]move{s.moves[:len(s.moves)/2], s.moves[len(s.moves)/2:], start}
			prediction.Notes = append(prediction.Notes, fmt.Sprintf("Of action %d, only the lowest and the highest corner of the bounds were rehearsed.", s.action))
		}
		for _, moves := range settings {
			if err := cmp.Or(r.move(ctx, moves), context.Cause(ctx)); err != nil {
				return r.proposal.within(s.action, err)
			}
			if r.observe(ctx, s, moves); prediction.warns() {
				return nil
			}
		}
	}
	if r.beam != nil {
		prediction.Notes = append(prediction.Notes, "The twin kept its beam.")
	}
	return nil
}

func (r *rehearsal) move(ctx context.Context, moves []move) error {
	moves = slices.Clone(moves)
	for i := range moves {
		moves[i].target = r.doubles[moves[i].target]
	}
	puts := r.hand.puts
	if err := r.hand.move(ctx, moves, func() error { return nil }); err != nil || r.hand.puts == puts {
		return err
	}
	return sleep(ctx, r.settle)
}

// observe notes what a step's channels read on the twin, and whether the beam held.
func (r *rehearsal) observe(ctx context.Context, s step, moves []move) {
	prediction := r.proposal.Prediction
	var names, settings []string
	for _, m := range moves {
		settings = append(settings, m.target.Channel+" = "+m.target.quantity(m.to))
		if readback := r.doubles[m.target].Rule.Readback; readback != "" {
			names = append(names, readback)
		}
	}
	if s.read || s.search {
		names = append(names, r.proposal.Plan.Actions[s.action-1].measured()...)
	}
	for _, reading := range r.twin.Read(ctx, names) {
		if reading.Err == nil {
			r.note(s.action, reading)
		}
	}
	if r.beam == nil || len(moves) == 0 {
		return
	}
	if reading := r.twin.Read(ctx, []string{r.beam.Channel})[0]; !r.beam.Holds(reading) {
		prediction.Warnings = append(prediction.Warnings, fmt.Sprintf("action %d loses the beam on the twin, at %s (of %s, %s)",
			s.action, block.Some(settings, ", "), r.beam.Channel, found(reading)))
	}
}

func (r *rehearsal) note(action int, reading channel.Reading) {
	prediction, key := r.proposal.Prediction, strconv.Itoa(action)+" "+reading.Channel
	if _, listed := r.places[key]; !listed {
		r.places[key] = len(prediction.Readings)
		prediction.Readings = append(prediction.Readings, Predicted{Action: action, Channel: reading.Channel, Units: reading.Units})
	}
	p := &prediction.Readings[r.places[key]]
	p.Last, p.Range = reading.Value, widened(p.Range, reading.Value)
}
