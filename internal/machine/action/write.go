package action

import (
	"context"
	"errors"
	"fmt"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
)

// Write sets a channel, several one after another, or several together.
type Write struct {
	Channel  string        `json:"channel,omitempty"`
	Relative bool          `json:"relative,omitempty"`
	ForEach  channel.Names `json:"for_each,omitempty"`
	Value    channel.Value `json:"value,omitzero" edit:"yes"`
	Writes   []Setting     `json:"writes,omitempty"`
}

// A Setting is a channel and a value for it.
type Setting struct {
	Channel string        `json:"channel"`
	Value   channel.Value `json:"value"`
}

// Validate implements Action.
func (a *Write) Validate() error {
	if len(a.Writes) == 0 {
		return checkSubjects("write", a.Channel, a.ForEach)
	}
	if a.Channel != "" || len(a.ForEach) > 0 || !a.Value.IsZero() {
		return errors.New(`a write with "writes" takes no "channel", "for_each" or "value"`)
	}
	for _, w := range a.Writes {
		if w.Channel == "" {
			return errors.New(`each of "writes" needs a "channel"`)
		}
		if err := CheckName("channel", w.Channel, "; a combined knob moves a family together"); err != nil {
			return err
		}
	}
	return nil
}

// Expand implements Action.
func (a *Write) Expand(expand Expander) error { return expand.lists(&a.ForEach) }

// moves lists what is set, one list for each move.
func (a *Write) moves() (moves [][]Setting) {
	if len(a.Writes) > 0 {
		return [][]Setting{a.Writes}
	}
	for _, name := range subjects(a.Channel, a.ForEach) {
		moves = append(moves, []Setting{{name, a.Value}})
	}
	return moves
}

// Channels implements Action.
func (a *Write) Channels() (uses Channels) {
	uses.InTurn = len(a.ForEach) > 0
	for _, move := range a.moves() {
		for _, w := range move {
			uses.Written = append(uses.Written, w.Channel)
		}
	}
	return uses
}

// Describe implements Action.
func (a *Write) Describe() string {
	subject := describeSubjects(a.Channel, a.ForEach)
	switch {
	case len(a.Writes) > 0 && a.Relative:
		return fmt.Sprintf("change %s together", report.Count(len(a.Writes), "channel"))
	case len(a.Writes) > 0:
		return fmt.Sprintf("set %s together", report.Count(len(a.Writes), "channel"))
	case a.Value.IsZero():
		return "send " + subject
	case a.Relative:
		return fmt.Sprintf("change %s by %s", subject, a.Value)
	}
	return fmt.Sprintf("set %s to %s", subject, a.Value)
}

// Envelope implements Action.
func (a *Write) Envelope(l *Layout) error {
	for _, move := range a.moves() {
		assignments := make([]assignment, len(move))
		for i, w := range move {
			to, err := l.absolute(w.Channel, w.Value, a.Relative)
			if err != nil {
				return err
			}
			if t := l.Targets[w.Channel]; to.IsZero() && (t == nil || t.Info.Kind != "") {
				return Malformed.New(`the write to %s needs a "value"`, w.Channel)
			}
			assignments[i] = assignment{name: w.Channel, to: to}
		}
		moves, err := l.assign(assignments...)
		if err != nil {
			return err
		}
		for i := range moves {
			moves[i].Back = l.undo
		}
		l.add(Step{Step: envelope.Step{Moves: moves}, Listed: true})
	}
	return l.reserve(0, 0)
}

// Run implements Action.
func (a *Write) Run(ctx context.Context, s *Stage) error { return s.moveThrough(ctx, 0) }
