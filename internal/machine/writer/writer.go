// Package writer makes every put that Tandem sends. Whatever drives it is untrusted: a scan, an
// optimiser, a model's Python. It guarantees this, whoever asks:
//
//   - A move is the exact one of the envelope's present step, or lies within that step's freedom.
//   - Every put lies in the approved range, and keeps to the limits of the approval and to those in force now.
//   - No put begins after a stop, or while a guard or a required condition does not hold. The one exception
//     is the approved halt of a device that the run has set moving.
//   - A value that something else has put on a channel which the run has set is never written over.
//   - Channels that move together keep to a straight line, on the way in and on every way back.
//   - A report says what was read last.
//
// A Writer belongs to one goroutine. Only Quiet may be called from another.
package writer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/limits"
)

// OutsideEnvelope is the fault of a move that its approval does not cover.
var OutsideEnvelope = fault.Define("plan.outside_envelope", fault.Refused, "Ask for an approval that covers the move.")

// A Config connects a writer to a machine and to the run that owns it.
type Config struct {
	Driver  channel.Driver
	Timeout time.Duration // for a channel whose limits give none
	// Limits returns the limits in force now. It is asked before every round of puts. A rehearsal has none.
	Limits func(context.Context) (*limits.Set, error)
	// Halted ends on a stop, and bounds even the wait for an answer.
	Halted context.Context
	// MayPut is asked immediately before each put.
	MayPut func() error
	// Hurry ignores rate limits, as only a rehearsal may.
	Hurry bool
}

// A Writer carries out one envelope.
type Writer struct {
	config   Config
	channels []*channelState // in the order of their first writes
	byID     map[string]*channelState
	guards   *guards
	limits   *limits.Set // from which the channels' rules were last taken

	steps    []envelope.Step
	step     stepState
	repeated map[int]bool // steps that have used their Repeat

	advancing bool // the move under way is not a way back

	putting  sync.Mutex // held from MayPut until the put has left, and for halts
	haltings []Halting
	puts     int
	changes  int // those that were not of the value that their channel had
	point    Point
	arrival  Arrival
	verified time.Time // when all held channels were last read
	warnings []string
}

// stepState is how much of the present step has been used.
type stepState struct {
	index    int
	began    time.Time
	puts     int // of the writer, at that time
	start    map[string]channel.Value
	writes   int
	triggers int
	arrived  bool
	moved    bool // the move under way has had a put

	moving      []Setting // a free move that was interrupted, which may be taken up again at no further cost
	movingSince int       // the count of puts when it began
}

// A Setting asks for one value of one target.
type Setting struct {
	Target string // its ID
	Value  channel.Value
}

// A Point is where the run's own last move led, or was leading. Parking does not change it.
type Point struct {
	Serial   int // counts the points, from 1
	Settings []Setting
}

// Point tells of the last move that wrote anything.
func (w *Writer) Point() Point { return w.point }

// Open starts a writer before the envelope's first step, and watches the guards until ctx ends.
// It copies the envelope, so nothing that the caller does to it afterwards counts.
func Open(ctx context.Context, config Config, approved envelope.Envelope) *Writer {
	w := &Writer{config: config, byID: map[string]*channelState{}, repeated: map[int]bool{}, step: stepState{index: -1, arrived: true}}
	w.guards = watchGuards(ctx, config.Driver, slices.Clone(approved.Guards))
	for _, target := range approved.Targets {
		c := newChannelState(target)
		w.channels = append(w.channels, c)
		w.byID[c.ID] = c
	}
	w.steps = make([]envelope.Step, len(approved.Steps))
	for i, step := range approved.Steps {
		w.steps[i] = copyOf(step)
	}
	return w
}

func copyOf(step envelope.Step) envelope.Step {
	step.Moves = slices.Clone(step.Moves)
	for i, m := range step.Moves {
		step.Moves[i].To = m.To.Clone()
	}
	if step.Trigger != nil {
		step.Trigger = new(*step.Trigger)
	}
	if step.Freedom != nil {
		step.Freedom = new(*step.Freedom)
		step.Freedom.Bounds = maps.Clone(step.Freedom.Bounds)
		step.Freedom.Choices = maps.Clone(step.Freedom.Choices)
		for id, choices := range step.Freedom.Choices {
			step.Freedom.Choices[id] = slices.Clone(choices)
		}
	}
	return step
}

// Enter begins a step. It must be the next one or, once, the first of those that the present step may repeat.
func (w *Writer) Enter(index int) error {
	present := w.step.index
	switch {
	case !w.step.arrived:
		return OutsideEnvelope.New("step %d cannot begin before the moves of step %d are made", index+1, present+1)
	case index == present+1 && index < len(w.steps):
	case present >= 0 && index <= present && index == present+1-w.steps[present].Repeat && !w.repeated[present]:
		w.repeated[present] = true
	default:
		return OutsideEnvelope.New("the approval does not cover step %d after step %d", index+1, present+1)
	}
	step := w.steps[index]
	w.step = stepState{index: index, began: time.Now(), puts: w.puts, arrived: len(step.Moves) == 0}
	if step.Freedom != nil {
		w.step.start = map[string]channel.Value{}
		for _, id := range step.Freedom.Targets() {
			w.step.start[id] = w.byID[id].own
		}
	}
	return nil
}

// Move takes channels to their values together, and confirms each round of puts. It calls ready before
// every round. After an interruption, the same move picks up from where its channels are.
func (w *Writer) Move(ctx context.Context, settings []Setting, ready func() error) error {
	moves, err := w.authorize(settings)
	if err != nil {
		return err
	}
	putsBefore := w.puts
	err = w.advance(ctx, moves, ready)
	if w.puts > putsBefore && !w.step.moved {
		w.step.moved, w.point = true, Point{w.point.Serial + 1, slices.Clone(settings)}
	}
	if err != nil {
		return err
	}
	w.step.arrived, w.step.moving = true, nil
	for _, m := range moves {
		c := w.byID[m.Target]
		c.cycled = m.Direct
		// A scan that has returned its channel makes no further claim about it.
		if m.Back && m.IfNeeded && m.To.Equal(c.Old) {
			c.held = false
		}
	}
	return nil
}

// Trigger sends the present step's trigger, and waits for its completion.
func (w *Writer) Trigger(ctx context.Context, ready func() error) error {
	if w.step.index < 0 || !w.step.arrived {
		return OutsideEnvelope.New("the approval covers no trigger before a point is reached")
	}
	trigger := w.steps[w.step.index].Trigger
	if trigger == nil || w.step.triggers >= trigger.Times {
		return OutsideEnvelope.New("the approval covers no further trigger at this point")
	}
	w.step.triggers++
	moves := []envelope.Move{trigger.Move}
	return w.advance(ctx, moves, ready)
}

// Resumed tells the writer of a pause that has ended. The point is retaken with its triggers, and the pause is not charged to its time.
func (w *Writer) Resumed(pause time.Duration) {
	w.guards.recovered()
	w.step.triggers = 0
	w.step.began = w.step.began.Add(pause)
}

// forward is what must be true before each round of the plan's own moves.
func (w *Writer) forward(ctx context.Context, moves []envelope.Move, ready func() error) func() error {
	return func() error {
		if err := ready(); err != nil {
			return err
		}
		if err := w.InTime(); err != nil {
			return err
		}
		return w.guards.check(ctx, w.required(moves))
	}
}

// InTime refuses a step that has used up the time of its freedom.
func (w *Writer) InTime() error {
	if w.step.index < 0 {
		return nil
	}
	freedom := w.steps[w.step.index].Freedom
	if freedom != nil && freedom.MostTime > 0 && time.Since(w.step.began) > freedom.MostTime.Duration() {
		return OutsideEnvelope.New("the approved time of %s is used up", freedom.MostTime)
	}
	return nil
}

// authorize returns the envelope's moves for settings, or refuses them.
func (w *Writer) authorize(settings []Setting) ([]envelope.Move, error) {
	if w.step.index < 0 {
		return nil, OutsideEnvelope.New("no step has begun")
	}
	seen := make(map[string]bool, len(settings))
	for _, s := range settings {
		if w.byID[s.Target] == nil {
			return nil, OutsideEnvelope.New("the approval does not cover %s", s.Target)
		}
		if seen[s.Target] {
			return nil, OutsideEnvelope.New("%s is named twice in one move", w.byID[s.Target].Channel)
		}
		seen[s.Target] = true
	}
	step := w.steps[w.step.index]
	if step.Freedom != nil {
		return w.authorizeFree(step.Freedom, settings)
	}
	return w.authorizeExact(step.Moves, settings)
}

func (w *Writer) authorizeExact(approved []envelope.Move, settings []Setting) (moves []envelope.Move, err error) {
	if len(settings) != len(approved) {
		return nil, OutsideEnvelope.New("this step moves %d channels, not %d", len(approved), len(settings))
	}
	for i, m := range approved {
		if asked := settings[i]; asked.Target != m.Target || !asked.Value.Equal(m.To) {
			return nil, w.uncovered(asked)
		}
		if m, needed := w.remainderOf(m, w.step.puts); needed {
			moves = append(moves, m)
		}
	}
	return moves, nil
}

func (w *Writer) authorizeFree(freedom *envelope.Freedom, settings []Setting) (moves []envelope.Move, err error) {
	sameSetting := func(a, b Setting) bool { return a.Target == b.Target && a.Value.Equal(b.Value) }
	again := w.step.moving != nil && slices.EqualFunc(settings, w.step.moving, sameSetting)
	writes := 0
	for _, s := range settings {
		c, m := w.byID[s.Target], envelope.Move{Target: s.Target, To: s.Value.Clone()}
		m.IfNeeded = c.Keeps()
		if start, covered := w.step.start[s.Target]; !freedom.Covers(s.Target, s.Value) {
			if !covered || c.NoUndo != "" || !s.Value.Equal(start) {
				return nil, w.uncovered(s)
			}
			m.Back = true
		}
		needed := true
		if again {
			m, needed = w.remainderOf(m, w.step.movingSince)
		} else if !m.IfNeeded || !m.To.Equal(c.own) {
			writes++
		}
		if needed {
			moves = append(moves, m)
		}
	}
	if w.step.writes+writes > freedom.MostWrites {
		return nil, OutsideEnvelope.New("the approved %d writes are used up", freedom.MostWrites)
	}
	if !again {
		w.step.writes += writes
		w.step.moved = false
		w.step.moving, w.step.movingSince = slices.Clone(settings), w.puts
	}
	return moves, nil
}

// remainderOf is what is left of a move if its channel has had a put since the writer's count stood at puts.
// A command that has gone out is not sent again.
func (w *Writer) remainderOf(m envelope.Move, puts int) (rest envelope.Move, needed bool) {
	c := w.byID[m.Target]
	if c.lastPut <= puts {
		return m, true
	}
	m.IfNeeded = true
	return m, !c.Info.Command && (c.Keeps() || c.Rule.MaxStep > 0)
}

func (w *Writer) uncovered(s Setting) error {
	c := w.byID[s.Target]
	if freedom := w.steps[w.step.index].Freedom; freedom != nil {
		bounds, bounded := freedom.Bounds[s.Target]
		if bounded && s.Value.Kind != channel.KindNumber {
			return OutsideEnvelope.New("%s was given %q, which is not a number", c.Channel, s.Value)
		}
		if bounded {
			return OutsideEnvelope.New("%s = %s is outside the approved range of %s", c.Channel, c.Quantity(s.Value), bounds)
		}
	}
	return OutsideEnvelope.New("%s = %s is not what was approved for this step", c.Channel, c.Quantity(s.Value))
}

// Puts counts the puts that have been sent.
func (w *Writer) Puts() int { return w.puts }

// Warnings lists what the writer has read that casts doubt on the run's result.
func (w *Writer) Warnings() []string { return slices.Clone(w.warnings) }

func (w *Writer) warn(text string) {
	if !slices.Contains(w.warnings, text) {
		w.warnings = append(w.warnings, text)
	}
}
