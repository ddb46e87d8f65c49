package envelope

import (
	"math"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

// Placeholder explains a set value that says nothing about the hardware.
const Placeholder = "its set value is the one that its server reports until the first write, and no reading bears it out"

// A Target is a channel that a plan writes, as it was when the plan was checked.
type Target struct {
	ID      string         `json:"id" doc:"Its system and canonical name."`
	Channel string         `json:"channel"`
	Chosen  bool           `json:"chosen" doc:"A chosen action writes it."`
	Now     channel.Value  `json:"now"`
	Old     channel.Value  `json:"old" doc:"Where the way back leads. It differs from now only in a plan that resumes."`
	Range   *channel.Range `json:"range,omitempty" doc:"Every number that the plan's own moves write lies in it."`
	Group   int            `json:"group,omitempty" doc:"Channels with the same number move together, and go back together."`
	Units   string         `json:"units"`
	Rule    limits.Rule    `json:"rule"`
	NoUndo  string         `json:"no_undo,omitempty" doc:"Why the old value cannot be written back."`

	System    string        `json:"-"`
	Spellings []string      `json:"-"` // by which the limits know it
	Info      channel.Info  `json:"-"`
	Readback  channel.Value `json:"-"` // what its readback showed
	Separate  bool          `json:"-"` // its readback says more than its setpoint does
	Invalid   bool          `json:"-"` // Now means nothing
	Unset     bool          `json:"-"` // and that is because it may be a placeholder
	Trigger   bool          `json:"-"` // it starts an acquisition, and may reset itself
	State     string        `json:"-"` // of its TANGO device
	Follows   bool          `json:"-"` // it has no readback, but its own read value agreed with its set value

	Shows     map[string]channel.Value `json:"-"` // what its readback shows, by the value written
	ShowsOnly bool                     `json:"-"` // for any other value that is unknown, and not the value itself
}

// Show records what the readback shows for a value, if both are known.
func (t *Target) Show(written, shows channel.Value) {
	if !written.IsZero() && !shows.IsZero() {
		t.Shows[written.String()] = shows
	}
}

// Shown is what the readback shows once a value, which has been fitted, has taken effect.
func (t *Target) Shown(written channel.Value) (shows channel.Value, known bool) {
	if len(t.Shows) == 0 && !t.ShowsOnly {
		return written, true
	}
	if shows, known = t.Shows[written.String()]; known || t.ShowsOnly {
		return shows, known
	}
	return written, true
}

// Quantity shows a value of the target with its units.
func (t *Target) Quantity(v channel.Value) string {
	if v.Kind == channel.KindNumber && t.Units != "" {
		return v.String() + " " + t.Units
	}
	return v.String()
}

// Keeps reports whether the channel stays at the value that it is given. A command or a trigger does not.
func (t *Target) Keeps() bool { return t.Rule.Restore && !t.Info.Command && !t.Trigger }

// NoStart is the fault of a move that depends on a present value which is not known. format has one %s, for the channel.
func (t *Target) NoStart(format string) error {
	if t.Unset {
		return Unsafe.New(format+": %s", t.Channel, Placeholder).
			WithHint("Write the value that the hardware has now, with the control system's own tools.")
	}
	return Unsafe.New(format, t.Channel)
}

// Pace is the least time that must pass before a put, since the channel's last one.
func (t *Target) Pace(from, to channel.Value) Seconds {
	if t.Rule.MaxRate == 0 || from.Kind != channel.KindNumber || to.Kind != channel.KindNumber {
		return 0
	}
	return Seconds(math.Abs(to.Number-from.Number) / t.Rule.MaxRate)
}

// Travel is the least time that a motor takes from one position to another. It is 0 for any other channel.
func (t *Target) Travel(from, to channel.Value) Seconds {
	if motor := t.Info.Motor; motor != nil && motor.Speed > 0 && from.IsNumber() && to.IsNumber() {
		return Seconds(math.Abs(to.Number-from.Number) / motor.Speed)
	}
	return 0
}

// Covers reports whether a move may pass through a number: it lies between the values that the
// approval showed or, on a way back, within the overshoot that it mentioned.
func (t *Target) Covers(x float64, back bool) bool {
	span := t.Range.Widened(t.Old).Widened(t.Now)
	if span == nil {
		return false
	}
	covered := *span
	if back && t.Rule.Approach == "below" {
		covered.Min = channel.Sum(covered.Min, -t.Rule.Overshoot)
	}
	if back && t.Rule.Approach == "above" {
		covered.Max = channel.Sum(covered.Max, t.Rule.Overshoot)
	}
	if t.Info.Single {
		covered.Min = min(covered.Min, channel.Shorten32(float32(covered.Min)))
		covered.Max = max(covered.Max, channel.Shorten32(float32(covered.Max)))
	}
	return covered.Holds(x)
}
