package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

// Unsafe is the fault of a write that Tandem cannot make safely, whatever its value.
var Unsafe = fault.Define("plan.unsafe", fault.Refused, "Look at the channel with `tandem get` and `tandem limits show`.")

// A Target is a channel that a plan writes, as it was when the plan was checked.
type Target struct {
	ID      string        `json:"id" doc:"Its system and canonical name."`
	Channel string        `json:"channel"`
	Chosen  bool          `json:"chosen" doc:"A chosen action writes it."`
	Now     channel.Value `json:"now"`
	Old     channel.Value `json:"old" doc:"Where the way back leads. It differs from now only in a plan that resumes."`
	Units   string        `json:"units"`
	Rule    limits.Rule   `json:"rule"`
	// NoUndo is why the old value cannot be written back, or "" if it can.
	NoUndo string `json:"no_undo,omitempty"`

	info     channel.Info
	planned  *channel.Range // of the puts that the check foresaw
	separate bool           // its readback says more than its setpoint does
	invalid  bool           // Now means nothing
	unset    bool           // and that is because it may be a placeholder
	err      error          // why it cannot be written at all
}

func (t *Target) quantity(v channel.Value) string {
	if v.Kind == channel.KindNumber && t.Units != "" {
		return v.String() + " " + t.Units
	}
	return v.String()
}

const placeholder = "its set value is the one that its server reports until the first write, and no reading bears it out"

// doubts reports whether the target's set value may say nothing about the hardware: it looks like
// a placeholder, and the readback, or else the read value, is not within tolerance of it.
func (t *Target) doubts(readings map[string]channel.Reading) bool {
	own := readings[t.Channel]
	if !own.Unset {
		return false
	}
	witness := own
	if t.Rule.Readback != "" {
		witness = readings[t.Rule.Readback]
	}
	echo := witness.Unset && witness.Value.Equal(witness.Set) // a write-only attribute reads as it was set
	return witness.Err != nil || witness.Severity == channel.Invalid || echo || !t.agrees(witness.Value, own.Set)
}

// noStart is the fault of a move that depends on a present value which is not known.
func (t *Target) noStart(format string) error {
	if t.unset {
		return Unsafe.New(format+": %s", t.Channel, placeholder).
			WithHint("Write the value that the hardware has now, with the control system's own tools.")
	}
	return Unsafe.New(format, t.Channel)
}

// whyNoUndo says why a value cannot be written back, or "".
func (t *Target) whyNoUndo(old channel.Value, invalid bool) string {
	switch fitted, err := t.info.Fit(t.Channel, old); {
	case t.info.Command || !t.Rule.Restore:
		return "it is a command, which is never written back"
	case t.unset:
		return placeholder
	case invalid:
		return "the value that it starts from is INVALID"
	case err != nil || !fitted.Equal(old) || old.Equal(channel.Numbers(nil)):
		return "the value that it starts from cannot be written back"
	}
	return ""
}

// A move takes one channel to a value, by as many puts as its limits need.
type move struct {
	target *Target
	to     channel.Value
	back   bool // to an old value, which an approval covers even outside today's limits
	lazy   bool // not made if the channel is there already
	sent   bool // a command that has gone out, and is not repeated
	direct bool // from whichever side, in spite of the rule's approach

	bounds *channel.Range // an optimisation's, which even an approach stays within
}

// path lists the puts of a move from a value, each fitted and held against the limits.
// The check and the executor both call it, so they cannot disagree.
func (m move) path(from channel.Value) ([]channel.Value, error) {
	t := m.target
	to, err := m.permit(m.to, from)
	if err != nil {
		return nil, err
	}
	if m.sent || m.lazy && to.Equal(from) {
		return nil, nil
	}
	if t.Rule.MaxStep == 0 && t.Rule.Approach == "" || to.Kind != channel.KindNumber && to.Kind != channel.KindNumbers {
		return []channel.Value{to}, nil
	}
	if to.Kind != channel.KindNumber {
		return nil, Unsafe.New("%s is an array, which cannot be moved in steps as its limits require", t.Channel)
	}
	if from.Kind != channel.KindNumber || !channel.Finite(from.Number) {
		return nil, t.noStart("%s must be moved in steps or from one side, but it has no valid value to start from")
	}
	var puts []channel.Value
	at := from.Number
	for _, end := range m.waypoints(at, to.Number) {
		if puts, err = m.ramp(puts, at, end, from); err != nil {
			return nil, err
		}
		at = end
	}
	return puts, nil
}

// waypoints passes the target first, where it must be approached from the other side and the limits leave room.
func (m move) waypoints(from, to float64) []float64 {
	rule, info := m.target.Rule, m.target.info
	room := channel.Range{Min: or(rule.Min, to), Max: or(rule.Max, to)}
	for _, limit := range []*channel.Range{info.Drive, m.bounds} {
		if limit != nil {
			room = channel.Range{Min: max(room.Min, limit.Min), Max: min(room.Max, limit.Max)}
		}
	}
	scale := math.Abs(to) + rule.Overshoot
	below, above := max(tidy(to-rule.Overshoot, scale), room.Min), min(tidy(to+rule.Overshoot, scale), room.Max)
	if info.Integer != nil {
		below, above = math.Ceil(below), math.Floor(above)
	}
	switch {
	case m.direct || !room.Holds(to):
	case rule.Approach == "below" && to < from && below < to:
		return []float64{below, to}
	case rule.Approach == "above" && to > from && above > to:
		return []float64{above, to}
	}
	return []float64{to}
}

// ramp appends equal steps that are no larger than max_step.
func (m move) ramp(puts []channel.Value, from, to float64, origin channel.Value) ([]channel.Value, error) {
	t, count := m.target, 1.0
	if largest := t.Rule.MaxStep; largest > 0 {
		if t.info.Integer != nil {
			largest = math.Floor(largest)
		}
		// The allowance keeps a move of exactly max_step, as decimals round it, in one put.
		count = max(1, math.Ceil(math.Abs(to-from)/largest-1e-9))
		if largest == 0 || count > maxPuts {
			return nil, Unsafe.New("%s cannot get from %v to %v in steps of %v", t.Channel, from, to, t.Rule.MaxStep)
		}
	}
	for i := 1; i <= int(count); i++ {
		x := between(from, to, i, int(count))
		if t.info.Integer != nil {
			x = math.Round(x)
		}
		v, err := m.permit(channel.Number(x), origin)
		if err != nil {
			return nil, fmt.Errorf("on the way from %s to %s, %w", channel.FormatNumber(from), channel.FormatNumber(to), err)
		}
		puts = append(puts, v)
	}
	return puts, nil
}

// permit fits one value of the move and holds it against the limits.
func (m move) permit(v, from channel.Value) (channel.Value, error) {
	t := m.target
	fitted, unfit := t.info.Fit(t.Channel, v)
	if unfit != nil {
		// Where both object, the facility's limit is the one that the operator knows.
		if v.Kind == channel.KindNumber && t.info.Kind == channel.KindNumber && !m.back {
			return v, cmp.Or(t.Rule.Check(t.Channel, v), unfit)
		}
		return v, unfit
	}
	onTheWay := v.Equal(m.to) || v.Kind == channel.KindNumber && v.Number >= min(from.Number, m.to.Number) && v.Number <= max(from.Number, m.to.Number)
	if m.back && onTheWay && t.Rule.Writable {
		return fitted, nil
	}
	return fitted, t.Rule.Check(t.Channel, fitted)
}

// pace is the least time that must pass before a put, since the channel's last one.
func (t *Target) pace(from, to channel.Value) Seconds {
	if t.Rule.MaxRate == 0 || from.Kind != channel.KindNumber || to.Kind != channel.KindNumber {
		return 0
	}
	return Seconds(math.Abs(to.Number-from.Number) / t.Rule.MaxRate)
}

// agrees reports whether a reading is within tolerance of what was written.
func (t *Target) agrees(got, want channel.Value) bool {
	near := func(a, b float64) bool { return math.Abs(a-b) <= t.Rule.Tolerance+1e-12*math.Abs(b) }
	switch {
	case want.Kind == channel.KindNumber && (got.Kind == channel.KindNumber || got.Kind == channel.KindEnum):
		return near(got.Number, want.Number)
	case want.Kind == channel.KindEnum && got.Kind == channel.KindNumber:
		return got.Number == want.Number
	case want.Kind == channel.KindNumbers && got.Kind == channel.KindNumbers:
		return slices.EqualFunc(got.Numbers, want.Numbers, near)
	}
	return got.Equal(want)
}

// between is point i of n equal steps, with both ends exact.
func between(from, to float64, i, n int) float64 {
	switch i {
	case n:
		return to
	case 0:
		return from
	}
	x := tidy(from+(to-from)*float64(i)/float64(n), max(math.Abs(from), math.Abs(to)))
	return min(max(x, min(from, to)), max(from, to))
}

// tidy drops the noise that binary arithmetic leaves in sums of numbers up to scale, so that 0.1+0.2 is 0.3.
func tidy(x, scale float64) float64 {
	if x == 0 || !channel.Finite(x) {
		return x
	}
	digits := 15 - int(math.Floor(math.Log10(scale))-math.Floor(math.Log10(math.Abs(x))))
	if digits < 1 {
		return 0
	}
	return significant(x, digits)
}

func significant(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64) // FormatFloat's text always parses
	return rounded
}
