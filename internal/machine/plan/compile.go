package plan

import (
	"math"
	"slices"

	"tandem/internal/machine/channel"
)

// A step is the one thing that the executor does: move channels together, dwell, read.
type step struct {
	action int // counted from 1; 0 leads back to where an interrupted plan was
	moves  []move
	dwell  Seconds
	until  bool // wait for the action's condition
	read   bool // read the action's channels, and add a row to its table
	cycled bool // it ends a cycle
	search bool // run the action's optimisation; moves are then the corners of its bounds
}

// A compiler turns actions into steps. at is where the steps so far leave each channel.
type compiler struct {
	survey *survey
	undo   bool
	at     map[*Target]channel.Value
	steps  []step
	cells  int
	action int
}

func newCompiler(s *survey, undo bool) *compiler {
	c := &compiler{survey: s, undo: undo, at: map[*Target]channel.Value{}}
	for _, t := range s.targets {
		c.at[t] = t.Old
	}
	return c
}

func (c *compiler) add(s step) {
	s.action = c.action
	c.steps = append(c.steps, s)
	for _, m := range s.moves {
		c.at[m.target] = m.to
	}
}

func (c *compiler) compile(number int, a Action) error {
	c.action = number
	for _, name := range a.written() {
		if err := c.survey.byName[name].err; err != nil {
			return err
		}
	}
	switch {
	case a.Type == "read":
		c.add(step{read: true})
	case a.Type == "wait":
		c.add(step{dwell: or(a.Seconds, 0), until: a.Until != nil})
	case a.Type == "optimize":
		return c.optimize(a)
	case len(a.Writes) > 0:
		return c.write(a.Writes, a.Relative)
	}
	for _, name := range a.subjects() {
		var err error
		switch t := c.survey.byName[name]; a.Type {
		case "write":
			err = c.write([]Write{{Channel: name, Value: a.Value}}, a.Relative)
		case "scan":
			err = c.scan(t, a)
		default:
			err = c.cycle(t, a)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) room(steps, columns int) error {
	if c.cells += steps * columns; len(c.steps)+steps > maxSteps || c.cells > maxCells {
		return Malformed.New("the plan has more than %d points, or records more than %d values", maxSteps, maxCells).WithHint("Split it into several plans.")
	}
	return nil
}

// offset is v or, if relative, where the channel will then be plus v.
func (c *compiler) offset(t *Target, v channel.Value, relative bool) (channel.Value, error) {
	if !relative {
		return v, nil
	}
	if v.Kind != channel.KindNumber {
		return v, Malformed.New("a relative move of %s needs a number, not %q", t.Channel, v)
	}
	base, err := c.here(t)
	return channel.Number(tidy(base+v.Number, math.Abs(base)+math.Abs(v.Number))), err
}

// here is the number at which the steps so far leave a channel.
func (c *compiler) here(t *Target) (float64, error) {
	at := c.at[t]
	if at.Kind != channel.KindNumber || !channel.Finite(at.Number) || t.invalid && at.Equal(t.Old) {
		return 0, t.noStart("%s has no valid number to start from that is known beforehand")
	}
	return at.Number, nil
}

func together(moves []move) error {
	seen := map[*Target]bool{}
	for _, m := range moves {
		if seen[m.target] {
			return Malformed.New("%s is named twice, perhaps in two spellings", m.target.Channel)
		}
		seen[m.target] = true
	}
	return nil
}

func (c *compiler) write(writes []Write, relative bool) error {
	moves := make([]move, len(writes))
	for i, w := range writes {
		t := c.survey.byName[w.Channel]
		to, err := c.offset(t, w.Value, relative)
		if err != nil {
			return err
		}
		if to.IsZero() && t.info.Kind != "" {
			return Malformed.New(`the write to %s needs a "value"`, t.Channel)
		}
		moves[i] = move{target: t, to: to, back: c.undo}
	}
	c.add(step{moves: moves})
	if err := c.room(0, 0); err != nil {
		return err
	}
	return together(moves)
}

func (c *compiler) points(t *Target, x Axis) (points []channel.Value, err error) {
	points = slices.Clone(x.Values)
	for i := range x.Steps {
		points = append(points, channel.Number(between(*x.Start, *x.Stop, i, x.Steps-1)))
	}
	for i := 0; i < len(points) && err == nil; i++ {
		points[i], err = c.offset(t, points[i], x.Relative)
	}
	return points, err
}

// homeward is the step that returns channels to where they are now, as far as they can be.
func (c *compiler) homeward(targets ...*Target) (home step, err error) {
	for _, t := range targets {
		switch at := c.at[t]; {
		case at.IsZero() && !t.info.Command:
			return home, Unsafe.New("%s cannot be returned to a value that an optimisation has yet to choose", t.Channel)
		case t.NoUndo == "" || t.Rule.Restore && !at.Equal(t.Old):
			home.moves = append(home.moves, move{target: t, to: at, back: true, lazy: true})
		}
	}
	return home, nil
}

func (c *compiler) scan(t *Target, a Action) error {
	inner, err := c.points(t, a.Axis)
	if err != nil {
		return err
	}
	targets, lines := []*Target{t}, [][]move{nil}
	if a.Outer != nil {
		outer := c.survey.byName[a.Outer.Channel]
		values, err := c.points(outer, *a.Outer)
		if err != nil {
			return err
		}
		targets, lines = append(targets, outer), nil
		for _, v := range values {
			lines = append(lines, []move{{target: outer, to: v, lazy: true}})
		}
	}
	home, err := c.homeward(targets...)
	if err == nil {
		err = c.room(len(lines)*len(inner), len(a.Read)+2)
	}
	if err != nil {
		return err
	}
	for _, line := range lines {
		for _, v := range inner {
			c.add(step{moves: append([]move{{target: t, to: v}}, line...), dwell: a.Dwell, read: true})
		}
	}
	err = together(c.steps[len(c.steps)-1].moves)
	c.add(home)
	return err
}

// cycle swings a magnet between two currents, and ends on the side from which it is to be approached.
func (c *compiler) cycle(t *Target, a Action) (err error) {
	end := a.Value.Number
	if a.Value.IsZero() {
		if end, err = c.here(t); err != nil {
			return err
		}
	}
	low, high := or(a.Low, or(t.Rule.Min, math.NaN())), or(a.High, or(t.Rule.Max, math.NaN()))
	if !(low < high && low <= end && end <= high) {
		return Malformed.New(`a cycle of %s needs "low" below "high", with its final value of %v between them`, t.Channel, end)
	}
	turns := []float64{high, low}
	if t.Rule.Approach == "above" {
		slices.Reverse(turns)
	}
	cycles := or(a.Cycles, 3)
	if err := c.room(2*cycles+1, 0); err != nil {
		return err
	}
	for i := range cycles {
		for _, turn := range turns {
			if share := math.Pow(or(a.Decay, 1), float64(i)); share < 1 {
				turn = tidy(end+(turn-end)*share, math.Abs(end)+math.Abs(turn))
			}
			c.add(step{moves: []move{{target: t, to: channel.Number(turn), direct: true}}, dwell: a.Dwell})
		}
	}
	c.add(step{moves: []move{{target: t, to: channel.Number(end), direct: true}}, cycled: true})
	return nil
}

func (c *compiler) optimize(a Action) error {
	var targets []*Target
	var lows, highs []move
	for _, knob := range a.Knobs {
		t := c.survey.byName[knob.Channel]
		if t.info.Kind != channel.KindNumber || t.Rule.Allowed != nil || t.NoUndo != "" {
			return Unsafe.New("%s cannot be a knob: that needs a number with min and max, and a value to go back to", t.Channel)
		}
		low, err := c.offset(t, channel.Number(*knob.Min), a.Relative)
		if err != nil {
			return err
		}
		high, _ := c.offset(t, channel.Number(*knob.Max), a.Relative) // it fails only as the first did
		bounds := &channel.Range{Min: low.Number, Max: high.Number}
		targets = append(targets, t)
		lows, highs = append(lows, move{target: t, to: low, bounds: bounds}), append(highs, move{target: t, to: high, bounds: bounds})
	}
	for _, name := range a.Objective.Read {
		if r := c.survey.readings[name]; r.Err == nil && r.Value.Kind != channel.KindNumber {
			return Malformed.New("the objective reads %s, which is not a number", name)
		}
	}
	var home step
	var err error
	if a.Keep == "original" {
		home, err = c.homeward(targets...)
	}
	c.add(step{moves: append(lows, highs...), dwell: a.Dwell, search: true})
	for _, t := range targets {
		c.at[t] = channel.Value{}
	}
	if len(home.moves) > 0 {
		c.add(home)
	}
	if err != nil {
		return err
	}
	return together(lows)
}

// reentry lists the steps that take each channel back to where the first done steps had left
// it, in the plan's order. It repeats no command, and leaves alone what an optimisation chose.
func reentry(steps []step, done int, targets []*Target) (entry []step) {
	left := map[*Target]move{}
	for i, s := range steps[:min(done+1, len(steps))] {
		for _, m := range s.moves {
			if m.lazy = true; s.search || i == done {
				delete(left, m.target)
			} else {
				left[m.target] = m
			}
		}
	}
	for _, t := range targets {
		if m, moved := left[t]; moved && t.Rule.Restore && !t.info.Command && !t.Now.Equal(m.to) {
			entry = append(entry, step{moves: []move{m}})
		}
	}
	return entry
}
