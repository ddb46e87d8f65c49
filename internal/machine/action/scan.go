package action

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
)

// Scan takes a channel through some values, reads at each, and returns it to where it was.
type Scan struct {
	Axis
	ForEach channel.Names `json:"for_each,omitempty"`
	Outer   *Axis         `json:"outer,omitempty"`
	Read    channel.Names `json:"read,omitempty"`
	Trigger *Trigger      `json:"trigger,omitempty"`
	Sampling
}

// An Axis is a channel and the values that a scan gives it.
type Axis struct {
	Channel  string          `json:"channel,omitempty"`
	Relative bool            `json:"relative,omitempty"`
	Start    *float64        `json:"start,omitempty" edit:"yes"`
	Stop     *float64        `json:"stop,omitempty" edit:"yes"`
	Steps    int             `json:"steps,omitempty" edit:"yes"`
	Values   []channel.Value `json:"values,omitempty" edit:"yes"`
}

// A Trigger is written, and has completed, before each reading.
type Trigger struct {
	Channel string        `json:"channel"`
	Value   channel.Value `json:"value,omitzero"`
}

// Validate implements Action.
func (a *Scan) Validate() error {
	if a.Outer != nil && (a.Outer.Channel == "" || a.Channel == "") {
		return errors.New(`outer: a grid needs two channels, and no "for_each"`)
	}
	if a.Outer != nil {
		if err := cmp.Or(CheckName("channel", a.Outer.Channel, ""), a.Outer.checkPoints()); err != nil {
			return fmt.Errorf("outer: %w", err)
		}
	}
	if a.Trigger != nil && a.Trigger.Channel == "" {
		return errors.New(`a trigger needs a "channel"`)
	}
	if a.Trigger != nil {
		if err := CheckName("trigger.channel", a.Trigger.Channel, ""); err != nil {
			return err
		}
	}
	return cmp.Or(a.validate(), checkSubjects("scan", a.Channel, a.ForEach), a.checkPoints())
}

func (x Axis) checkPoints() error {
	switch {
	case len(x.Values) > 0 && (x.Start != nil || x.Stop != nil || x.Steps != 0):
		return errors.New(`a scan with "values" takes no "start", "stop" or "steps"`)
	case len(x.Values) > 0:
		return nil
	case x.Start == nil || x.Stop == nil:
		return errors.New(`a scan needs "start", "stop" and "steps", or "values"`)
	case x.Steps == 1 && *x.Start == *x.Stop:
		return nil
	case x.Steps < 2 || x.Steps > MostSteps:
		return fmt.Errorf(`"steps" counts both ends, and must be from 2 to %d`, MostSteps)
	}
	return nil
}

// Expand implements Action.
func (a *Scan) Expand(expand Expander) error { return expand.lists(&a.ForEach, &a.Read) }

// Channels implements Action.
func (a *Scan) Channels() Channels {
	uses := Channels{Written: slices.Clone(subjects(a.Channel, a.ForEach)), InTurn: len(a.ForEach) > 0, Read: a.Read}
	if a.Outer != nil {
		uses.Written = append(uses.Written, a.Outer.Channel)
	}
	if a.Trigger != nil {
		uses.Triggers = []string{a.Trigger.Channel}
	}
	return uses
}

// Describe implements Action.
func (a *Scan) Describe() string {
	parts := []string{fmt.Sprintf("scan %s %s", describeSubjects(a.Channel, a.ForEach), a.describePoints())}
	if a.Outer != nil {
		parts = append(parts, fmt.Sprintf("for %s %s", a.Outer.Channel, a.Outer.describePoints()))
	}
	parts = append(parts, a.describe()...)
	if a.Trigger != nil {
		parts = append(parts, "triggering "+a.Trigger.Channel)
	}
	if len(a.Read) > 0 {
		parts = append(parts, "reading "+block.Some(a.Read, ", "))
	}
	return strings.Join(parts, ", ")
}

func (x Axis) describePoints() string {
	text := fmt.Sprintf("from %v to %v in %s", valueOr(x.Start, 0), valueOr(x.Stop, 0), report.Count(x.Steps, "point"))
	if len(x.Values) > 0 {
		var values []string
		for _, v := range x.Values {
			values = append(values, v.String())
		}
		text = "through " + block.Some(values, ", ")
	}
	if x.Relative {
		text += " about its present value"
	}
	return text
}

func (x Axis) points(l *Layout, name string) ([]channel.Value, error) {
	points := slices.Clone(x.Values)
	for i := range x.Steps {
		points = append(points, channel.Number(channel.Between(*x.Start, *x.Stop, i, x.Steps-1)))
	}
	for i, point := range points {
		var err error
		if points[i], err = l.absolute(name, point, x.Relative); err != nil {
			return nil, err
		}
	}
	return points, nil
}

// Envelope implements Action. A scan that returns all of its channels may be taken a second time, if its readings had not settled.
func (a *Scan) Envelope(l *Layout) error {
	first, returns := len(l.Steps), true
	for _, name := range subjects(a.Channel, a.ForEach) {
		whole, err := a.layOut(l, name)
		if err != nil {
			return err
		}
		returns = returns && whole
	}
	if returns && len(a.Read) > 0 && valueOr(a.Settle, true) {
		l.Steps[len(l.Steps)-1].Repeat = len(l.Steps) - first
	}
	return nil
}

// layOut adds the points of one scanned channel, and its return. It reports whether every channel returns.
func (a *Scan) layOut(l *Layout, name string) (whole bool, err error) {
	inner, err := a.points(l, name)
	if err != nil {
		return false, err
	}
	names, outer := []string{name}, []channel.Value{{}}
	if a.Outer != nil {
		names = append(names, a.Outer.Channel)
		if outer, err = a.Outer.points(l, a.Outer.Channel); err != nil {
			return false, err
		}
	}
	trigger, err := a.trigger(l, names)
	if err != nil {
		return false, err
	}
	home, err := l.homeward(names...)
	if err != nil {
		return false, err
	}
	if err := l.reserve(len(outer)*len(inner), len(a.Read)+2); err != nil {
		return false, err
	}
	far := farthest(l, name, inner)
	for line, slow := range outer {
		for i, fast := range inner {
			assignments, set := []assignment{{name: name, to: fast}}, []channel.Value{fast}
			if a.Outer != nil {
				assignments, set = append(assignments, assignment{name: a.Outer.Channel, to: slow, ifNeeded: true}), append(set, slow)
			}
			if len(a.ForEach) > 0 {
				set = []channel.Value{channel.Text(name), fast}
			}
			moves, err := l.assign(assignments...)
			if err != nil {
				return false, err
			}
			l.add(Step{Step: envelope.Step{Moves: moves, Trigger: trigger}, Takes: a.takes(), Reads: a.Read, Set: set, Line: name,
				Far: line == 0 && i == far})
		}
	}
	home.apply()
	l.add(Step{Step: envelope.Step{Moves: home.moves}, Line: name})
	return home.whole, nil
}

// farthest is the place of the point that lies farthest from where a channel starts, or -1 if its first move goes half as far.
func farthest(l *Layout, name string, points []channel.Value) int {
	start, err := l.here(name)
	if err != nil {
		return -1
	}
	place, first, longest := -1, 0.0, 0.0
	for i, point := range points {
		distance := math.Abs(point.Number - start)
		first = cmp.Or(first, distance)
		if distance > longest && distance > 2*first {
			place, longest = i, distance
		}
	}
	return place
}

func (a *Scan) trigger(l *Layout, scanned []string) (*envelope.Trigger, error) {
	if a.Trigger == nil {
		return nil, nil
	}
	t := l.Targets[a.Trigger.Channel]
	switch {
	case t == nil:
		return nil, Malformed.New("%s is a combined knob, and a trigger needs a channel", a.Trigger.Channel)
	case slices.ContainsFunc(Behind(scanned, l.Knobs), func(name string) bool { return l.Targets[name] == t }):
		return nil, namedTwice(t.Channel)
	case a.Trigger.Value.IsZero() && t.Info.Kind != "":
		return nil, Malformed.New(`the trigger %s needs a "value"`, t.Channel)
	}
	return &envelope.Trigger{Move: envelope.Move{Target: t.ID, To: a.Trigger.Value}, Times: a.samples()}, nil
}
