package action

import (
	"errors"
	"math"
	"slices"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/writer"
)

const mostKnobs = 1000

// A Knob is a channel, a pattern or a combined knob that the run may move within bounds.
type Knob struct {
	Channel string   `json:"channel"`
	Min     *float64 `json:"min"`
	Max     *float64 `json:"max"`
}

func checkKnobs(knobs []Knob) error {
	for _, k := range knobs {
		if k.Channel == "" || k.Min == nil || k.Max == nil || *k.Min >= *k.Max {
			return errors.New(`each knob needs a "channel", and a "min" below its "max"`)
		}
	}
	return nil
}

// expandKnobs gives a knob for each channel that fits a pattern.
func expandKnobs(knobs []Knob, expand Expander) (expanded []Knob, err error) {
	for _, k := range knobs {
		names, err := expand([]string{k.Channel})
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			expanded = append(expanded, Knob{name, k.Min, k.Max})
		}
	}
	return expanded, nil
}

func knobNames(knobs []Knob) (names []string) {
	for _, k := range knobs {
		names = append(names, k.Channel)
	}
	return names
}

// A Space is the knobs of a step with freedom, as the action sees them: a box, each of whose points sets some channels.
type Space struct {
	Names     []string
	Low, High []float64

	start    []float64 // NaN for a plain channel, which is wherever the writer finds it
	channels []spanned
}

// spanned is one channel of a space: base, plus weights times the knobs.
type spanned struct {
	target  *envelope.Target
	base    float64
	weights map[int]float64 // by knob
	bounds  channel.Range
}

// span lays out knobs as a space. From then on, nothing is known beforehand of where they are.
func (l *Layout) span(knobs []Knob, relative bool) (*Space, error) {
	if len(knobs) > mostKnobs {
		return nil, Malformed.New("an action moves at most %d knobs, and these are %d", mostKnobs, len(knobs))
	}
	s := &Space{}
	for i, k := range knobs {
		if slices.Contains(s.Names, k.Channel) {
			return nil, namedTwice(k.Channel)
		}
		low, err := l.absolute(k.Channel, channel.Number(*k.Min), relative)
		if err != nil {
			return nil, err
		}
		high, _ := l.absolute(k.Channel, channel.Number(*k.Max), relative) // it fails only as the first did
		s.Names, s.Low, s.High = append(s.Names, k.Channel), append(s.Low, low.Number), append(s.High, high.Number)
		if err := l.addKnob(s, i); err != nil {
			return nil, err
		}
	}
	for i := range s.channels {
		c := &s.channels[i]
		if c.target.Info.Kind != channel.KindNumber || c.target.Rule.Allowed != nil || c.target.NoUndo != "" {
			return nil, envelope.Unsafe.New("%s cannot be a knob: that needs a number with min and max, and a value to go back to", c.target.Channel)
		}
		c.bounds = channel.Range{Min: c.base, Max: c.base}
		for knob := range s.Names {
			low, high := c.weights[knob]*s.Low[knob], c.weights[knob]*s.High[knob]
			c.bounds = channel.Range{Min: exactSum(c.bounds.Min, min(low, high)), Max: exactSum(c.bounds.Max, max(low, high))}
		}
		if c.target.Info.Integer != nil {
			c.bounds = channel.Range{Min: math.Ceil(c.bounds.Min), Max: math.Floor(c.bounds.Max)}
		}
		l.at[c.target] = channel.Value{}
		delete(l.bases, c.target)
	}
	for _, name := range s.Names {
		if knob, combined := KnobName(name); combined {
			l.offsets[knob] = math.NaN()
		}
	}
	return s, nil
}

// exactSum is channel.Sum, except that adding nothing changes no digit.
func exactSum(a, b float64) float64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return channel.Sum(a, b)
}

func (l *Layout) addKnob(s *Space, i int) error {
	place := func(t *envelope.Target) int {
		return slices.IndexFunc(s.channels, func(c spanned) bool { return c.target == t })
	}
	knob, combined := KnobName(s.Names[i])
	if !combined {
		t := l.Targets[s.Names[i]]
		if place(t) >= 0 {
			return namedTwice(t.Channel)
		}
		s.start = append(s.start, math.NaN())
		s.channels = append(s.channels, spanned{target: t, weights: map[int]float64{i: 1}})
		return nil
	}
	offset, err := l.here(s.Names[i])
	if err != nil {
		return err
	}
	s.start = append(s.start, offset)
	for _, name := range l.Knobs[knob].channels() {
		t := l.Targets[name]
		if place(t) < 0 {
			at, err := l.here(name)
			if err != nil {
				return err
			}
			s.channels = append(s.channels, spanned{target: t, base: at, weights: map[int]float64{}})
		}
		c := &s.channels[place(t)]
		for other := range c.weights {
			if math.IsNaN(s.start[other]) {
				return namedTwice(t.Channel)
			}
		}
		c.weights[i] += l.Knobs[knob].Moves[name]
		c.base = exactSum(c.base, -offset*l.Knobs[knob].Moves[name])
	}
	return nil
}

// freedom covers a number of moves of all the channels.
func (s *Space) freedom(moves int) *envelope.Freedom {
	f := &envelope.Freedom{Bounds: map[string]channel.Range{}, MostWrites: moves * len(s.channels)}
	for _, c := range s.channels {
		f.Bounds[c.target.ID] = c.bounds
	}
	return f
}

// Nearest is the point of the box nearest to x that its channels can take, with no more digits than matter.
func (s *Space) Nearest(x []float64) []float64 {
	nearest := make([]float64, len(x))
	for i := range x {
		// A millionth of the box is finer than any measurement, and leaves a number that a person can read.
		grain := math.Pow(10, math.Floor(math.Log10(s.High[i]-s.Low[i]))-6)
		nearest[i] = min(max(channel.Significant(math.Round(x[i]/grain)*grain, 15), s.Low[i]), s.High[i])
	}
	for _, c := range s.channels {
		for knob := range c.weights {
			if c.target.Info.Integer != nil && math.IsNaN(s.start[knob]) {
				nearest[knob] = min(max(math.Round(nearest[knob]), c.bounds.Min), c.bounds.Max)
			}
		}
	}
	return nearest
}

// Settings are the channels' values at a point. One outside the box is left for the writer to judge.
func (s *Space) Settings(x []float64) []writer.Setting {
	settings := make([]writer.Setting, len(s.channels))
	for i, c := range s.channels {
		value, inside := c.base, true
		for knob := range x {
			if weight, moves := c.weights[knob]; moves {
				value = exactSum(value, weight*x[knob])
				inside = inside && x[knob] >= s.Low[knob] && x[knob] <= s.High[knob]
			}
		}
		if c.target.Info.Integer != nil {
			value = math.Round(value)
		}
		if inside { // only rounding can have taken it past its bounds
			value = min(max(value, c.bounds.Min), c.bounds.Max)
		}
		settings[i] = writer.Setting{Target: c.target.ID, Value: channel.Number(value)}
	}
	return settings
}

// Start is where the knobs are as their step begins, or the nearest point of the box.
func (s *Space) Start(status func(id string) writer.Status) []float64 {
	x := slices.Clone(s.start)
	for _, c := range s.channels {
		for knob := range c.weights {
			if math.IsNaN(s.start[knob]) {
				x[knob] = status(c.target.ID).Value.Number
			}
		}
	}
	for i := range x {
		x[i] = min(max(x[i], s.Low[i]), s.High[i])
	}
	return x
}

func numbers(xs []float64) []channel.Value {
	values := make([]channel.Value, len(xs))
	for i, x := range xs {
		values[i] = channel.Number(x)
	}
	return values
}
