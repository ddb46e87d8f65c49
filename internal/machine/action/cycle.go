package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
)

// Cycle swings a magnet between two currents, and ends on the side from which it is to be approached.
type Cycle struct {
	Channel string           `json:"channel,omitempty"`
	ForEach channel.Names    `json:"for_each,omitempty"`
	Value   channel.Value    `json:"value,omitzero" edit:"yes"`
	Dwell   envelope.Seconds `json:"dwell,omitempty" edit:"yes"`
	Low     *float64         `json:"low,omitempty" edit:"yes"`
	High    *float64         `json:"high,omitempty" edit:"yes"`
	Cycles  *int             `json:"cycles,omitempty" edit:"yes"`
	Decay   *float64         `json:"decay,omitempty" edit:"yes"`
}

func (a *Cycle) cycles() int    { return valueOr(a.Cycles, 3) }
func (a *Cycle) decay() float64 { return valueOr(a.Decay, 1) }

// Validate implements Action.
func (a *Cycle) Validate() error {
	switch {
	case a.cycles() < 1 || a.cycles() > 1000:
		return errors.New(`"cycles" must be from 1 to 1000`)
	case a.decay() <= 0 || a.decay() > 1:
		return errors.New(`"decay" must be more than 0 and at most 1`)
	case !a.Value.IsZero() && a.Value.Kind != channel.KindNumber:
		return errors.New(`a cycle's "value" must be a number`)
	}
	return cmp.Or(CheckTime("dwell", a.Dwell), checkSubjects("cycle", a.Channel, a.ForEach))
}

// Expand implements Action.
func (a *Cycle) Expand(expand Expander) error { return expand.lists(&a.ForEach) }

// Channels implements Action.
func (a *Cycle) Channels() Channels {
	return Channels{Written: subjects(a.Channel, a.ForEach), InTurn: true}
}

// Describe implements Action.
func (a *Cycle) Describe() string {
	text := fmt.Sprintf("cycle %s %s", describeSubjects(a.Channel, a.ForEach), report.Count(a.cycles(), "time"))
	if a.Decay != nil {
		text += fmt.Sprintf(", each swing %v of the last", a.decay())
	}
	if a.Dwell > 0 {
		text += ", dwell " + a.Dwell.String()
	}
	return text
}

// Envelope implements Action.
func (a *Cycle) Envelope(l *Layout) error {
	for _, name := range subjects(a.Channel, a.ForEach) {
		turns, err := a.turns(l, name)
		if err != nil {
			return err
		}
		if err := l.reserve(len(turns), 0); err != nil {
			return err
		}
		for i, turn := range turns {
			moves, err := l.assign(assignment{name: name, to: channel.Number(turn)})
			if err != nil {
				return err
			}
			moves[0].Direct = true
			step := Step{Step: envelope.Step{Moves: moves}, Takes: a.Dwell}
			if i == len(turns)-1 {
				step.Takes, step.Listed = 0, true
			}
			l.add(step)
		}
	}
	return nil
}

// turns lists the turning points of one magnet, and then its final value.
func (a *Cycle) turns(l *Layout, name string) (turns []float64, err error) {
	t := l.Targets[name]
	if t == nil {
		return nil, Malformed.New("%s is a combined knob, and a cycle needs a magnet's own channel", name)
	}
	end := a.Value.Number
	if a.Value.IsZero() {
		if end, err = l.here(name); err != nil {
			return nil, err
		}
	}
	low, high := valueOr(a.Low, valueOr(t.Rule.Min, math.NaN())), valueOr(a.High, valueOr(t.Rule.Max, math.NaN()))
	if !(low < high && low <= end && end <= high) {
		return nil, Malformed.New(`a cycle of %s needs "low" below "high", with its final value of %v between them`, t.Channel, end)
	}
	swing := []float64{high, low}
	if t.Rule.Approach == "above" {
		slices.Reverse(swing)
	}
	for i := range a.cycles() {
		for _, turn := range swing {
			if share := math.Pow(a.decay(), float64(i)); share < 1 {
				turn = channel.Tidy(end+(turn-end)*share, math.Abs(end)+math.Abs(turn))
			}
			turns = append(turns, turn)
		}
	}
	return append(turns, end), nil
}

// Run implements Action.
func (a *Cycle) Run(ctx context.Context, s *Stage) error { return s.moveThrough(ctx, a.Dwell) }
