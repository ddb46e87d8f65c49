package action

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
)

// KnobScheme starts the name of a combined knob.
const KnobScheme = "knob://"

// A Combined knob moves several channels as one variable. Its value is an offset from where they are when the plan begins.
type Combined struct {
	Description string             `json:"description,omitempty"`
	Units       string             `json:"units,omitempty"`
	Moves       map[string]float64 `json:"moves" doc:"How far each channel goes for one unit. A key may be a pattern."`
}

// KnobName is the name of the combined knob that a written name stands for, if it stands for one.
func KnobName(name string) (knob string, is bool) {
	if len(name) < len(KnobScheme) || !strings.EqualFold(name[:len(KnobScheme)], KnobScheme) {
		return "", false
	}
	return name[len(KnobScheme):], true
}

// A Survey is the machine as a plan finds it.
type Survey struct {
	// Targets are by every name that the plan writes them under, and Unwritable says why some cannot be.
	Targets    map[string]*envelope.Target
	Unwritable map[*envelope.Target]error
	Readings   map[string]channel.Reading
	Knobs      map[string]Combined
	Workspace  Workspace
}

// A Step is a step of the envelope, and what its action does there.
type Step struct {
	envelope.Step
	Action int              // counted from 1; 0 leads back to where an interrupted plan was
	Takes  envelope.Seconds // besides the time of its moves
	Reads  []string         // what is read there
	Set    []channel.Value  // the first values of its row, if it is a point of a table
	Far    bool             // it lies farthest out in its line, and much farther than the first move goes
	Line   string           // what is being scanned
	Listed bool             // the result lists its moves as writes
	Space  *Space           // what its freedom means to the action
	Moving int              // how many moves its freedom is likely to take
	Stays  bool             // its freedom may leave channels anywhere within their bounds
	Start  []envelope.Move  // lead to where its freedom begins, if it cannot be taken up midway
	Notes  []string         // for the approver
}

// A Layout turns actions into steps, and keeps track of where those leave each channel.
type Layout struct {
	Survey
	Steps []Step

	undo    bool
	action  int
	cells   int
	at      map[*envelope.Target]channel.Value // zero if the run will choose it
	offsets map[string]float64                 // of the combined knobs; NaN likewise
	// A channel is at its base, plus what the combined knobs have added since that was set.
	bases map[*envelope.Target]base
}

type base struct {
	value   float64
	offsets map[string]float64
}

// NewLayout starts from the targets' old values. In an undo, every write is a way back.
func NewLayout(s Survey, undo bool) *Layout {
	l := &Layout{Survey: s, undo: undo, at: map[*envelope.Target]channel.Value{}, offsets: map[string]float64{}, bases: map[*envelope.Target]base{}}
	for _, t := range s.Targets {
		l.at[t] = t.Old
	}
	return l
}

// Add lays out one action.
func (l *Layout) Add(number int, a Action) error {
	l.action = number
	uses := a.Channels()
	for _, name := range Behind(slices.Concat(uses.Written, uses.Triggers), l.Knobs) {
		if err := l.Unwritable[l.Targets[name]]; err != nil {
			return err
		}
	}
	return a.Envelope(l)
}

// Behind replaces each combined knob among names with its channels.
func Behind(names []string, knobs map[string]Combined) (channels []string) {
	for _, name := range names {
		if knob, combined := KnobName(name); combined {
			channels = append(channels, knobs[knob].channels()...)
		} else {
			channels = append(channels, name)
		}
	}
	return channels
}

func (k Combined) channels() (names []string) {
	for name := range k.Moves {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func (l *Layout) add(s Step) {
	s.Action = l.action
	l.Steps = append(l.Steps, s)
}

// reserve refuses a plan that further steps, each recording some columns, would make too large.
func (l *Layout) reserve(steps, columns int) error {
	l.cells += steps * columns
	if len(l.Steps)+steps > MostSteps || l.cells > mostCells {
		return Malformed.New("the plan has more than %d points, or records more than %d values", MostSteps, mostCells).
			WithHint("Split it into several plans.")
	}
	return nil
}

// Units are those of a channel that is written or read, or of a combined knob.
func (s Survey) Units(name string) string {
	if knob, combined := KnobName(name); combined {
		return s.Knobs[knob].Units
	}
	if t := s.Targets[name]; t != nil {
		return t.Units
	}
	return s.Readings[name].Units
}

// here is the number at which the steps so far leave a channel or a combined knob.
func (l *Layout) here(name string) (float64, error) {
	if knob, combined := KnobName(name); combined {
		if math.IsNaN(l.offsets[knob]) {
			return 0, envelope.Unsafe.New("%s has no valid number to start from that is known beforehand", name)
		}
		return l.offsets[knob], nil
	}
	t := l.Targets[name]
	if at := l.at[t]; at.IsNumber() && (!t.Invalid || !at.Equal(t.Old)) {
		return at.Number, nil
	}
	return 0, t.NoStart("%s has no valid number to start from that is known beforehand")
}

// absolute is v or, if relative, where the channel will then be plus v.
func (l *Layout) absolute(name string, v channel.Value, relative bool) (channel.Value, error) {
	if !relative {
		return v, nil
	}
	if v.Kind != channel.KindNumber {
		return v, Malformed.New("a relative move of %s needs a number, not %q", name, v)
	}
	from, err := l.here(name)
	return channel.Number(channel.Sum(from, v.Number)), err
}

// An assignment gives a value to a channel or a combined knob.
type assignment struct {
	name     string
	to       channel.Value
	ifNeeded bool
}

// assign turns assignments that are made together into moves, and notes where they leave their channels.
// Several combined knobs may share a channel, which then gets the sum.
func (l *Layout) assign(assignments ...assignment) (moves []envelope.Move, err error) {
	direct, combined := map[*envelope.Target]bool{}, map[*envelope.Target]bool{}
	var behindKnobs []*envelope.Target
	for i, a := range assignments {
		if slices.ContainsFunc(assignments[:min(i, 100)], func(b assignment) bool { return b.name == a.name }) {
			return nil, namedTwice(a.name)
		}
		knob, isKnob := KnobName(a.name)
		if !isKnob {
			t := l.Targets[a.name]
			if direct[t] || combined[t] {
				return nil, namedTwice(t.Channel)
			}
			direct[t], l.at[t] = true, a.to
			delete(l.bases, t)
			moves = append(moves, envelope.Move{Target: t.ID, To: a.to, IfNeeded: a.ifNeeded})
			continue
		}
		if !a.to.IsNumber() {
			return nil, Malformed.New("%s needs a number, not %q", a.name, a.to)
		}
		if _, err := l.here(a.name); err != nil {
			return nil, err
		}
		for _, name := range l.Knobs[knob].channels() {
			t := l.Targets[name]
			if direct[t] {
				return nil, namedTwice(t.Channel)
			}
			if err := l.fixBase(name); err != nil {
				return nil, fmt.Errorf("%s: %w", a.name, err)
			}
			if !combined[t] {
				combined[t], behindKnobs = true, append(behindKnobs, t)
			}
		}
		l.offsets[knob] = a.to.Number
	}
	for _, t := range behindKnobs {
		l.at[t] = channel.Number(l.combinedValue(t))
		moves = append(moves, envelope.Move{Target: t.ID, To: l.at[t], IfNeeded: true})
	}
	return moves, nil
}

func namedTwice(name string) error {
	return Malformed.New("%s is named twice, perhaps in two spellings or behind a combined knob", name)
}

// fixBase notes where a channel is before combined knobs move it.
func (l *Layout) fixBase(name string) error {
	t := l.Targets[name]
	if _, fixed := l.bases[t]; fixed {
		return nil
	}
	value, err := l.here(name)
	if err != nil {
		return err
	}
	offsets := map[string]float64{}
	for knob, offset := range l.offsets {
		offsets[knob] = offset
	}
	l.bases[t] = base{value, offsets}
	return nil
}

// weight is how far a target goes for one unit of a combined knob.
func (l *Layout) weight(knob string, t *envelope.Target) (sum float64) {
	for name, perUnit := range l.Knobs[knob].Moves {
		if l.Targets[name] == t {
			sum += perUnit
		}
	}
	return sum
}

func (l *Layout) combinedValue(t *envelope.Target) float64 {
	b := l.bases[t]
	var knobs []string
	for knob := range l.offsets {
		knobs = append(knobs, knob)
	}
	slices.Sort(knobs) // a sum depends on its order, and the check must give the same number twice
	value := b.value
	for _, knob := range knobs {
		if moved := l.offsets[knob] - b.offsets[knob]; moved != 0 && !math.IsNaN(moved) {
			value = channel.Sum(value, moved*l.weight(knob, t))
		}
	}
	if t.Info.Integer != nil {
		return math.Round(value)
	}
	return value
}

// A homeward is the way to return some channels and combined knobs to where they are now, as far as they can be.
type homeward struct {
	moves []envelope.Move
	whole bool // every channel returns
	apply func()
}

func (l *Layout) homeward(names ...string) (homeward, error) {
	home := homeward{whole: true}
	at, bases, offsets := map[*envelope.Target]channel.Value{}, map[*envelope.Target]base{}, map[string]float64{}
	for _, name := range names {
		if knob, combined := KnobName(name); combined {
			offsets[knob] = l.offsets[knob]
		}
	}
	for _, name := range Behind(names, l.Knobs) {
		t := l.Targets[name]
		_, listed := at[t]
		switch now := l.at[t]; {
		case listed:
		case now.IsZero() && !t.Info.Command:
			return home, envelope.Unsafe.New("%s cannot be returned to a value that an earlier action has yet to choose", t.Channel)
		case t.NoUndo == "" || t.Rule.Restore && !now.Equal(t.Old):
			at[t] = now
			if b, fixed := l.bases[t]; fixed {
				bases[t] = b
			}
			home.moves = append(home.moves, envelope.Move{Target: t.ID, To: now, Back: true, IfNeeded: true})
		default:
			home.whole = false
		}
	}
	home.apply = func() {
		for t, value := range at {
			l.at[t] = value
			delete(l.bases, t)
			if b, fixed := bases[t]; fixed {
				l.bases[t] = b
			}
		}
		for knob, offset := range offsets {
			l.offsets[knob] = offset
		}
	}
	return home, nil
}
