// Package plan checks, shows and carries out changes to a machine. It is the only
// caller of a driver's Put.
//
// Every value that a plan could write is held against the limits before anyone is
// asked. What runs is what was approved, from the values that were shown. Old values
// are journalled before the first write, the way back is derived from them, and a
// report claims no more than was read.
//
// Each action compiles to steps of one shape: move some channels, dwell, read.
package plan

import (
	"encoding/json"
	"time"

	"tandem/internal/config"
	"tandem/internal/machine/channel"
)

// Kind is the kind of a plan's run and of its approval.
const Kind = "plan"

// Size limits, set well above real use.
const (
	MaxFileMB  = 16
	maxActions = 20_000
	maxSteps   = 250_000    // scan points and other steps, in the whole plan
	maxPuts    = 2_000_000  // ramp steps included
	maxCells   = 20_000_000 // points times columns, in the whole plan
	maxSamples = 10_000
	maxSeconds = 7 * 24 * 3600
)

// A Plan is what a person or a model proposes.
type Plan struct {
	Description string   `json:"description,omitempty"`
	Guards      []Guard  `json:"guards,omitempty"`
	Actions     []Action `json:"actions"`
}

// An Action is one numbered item of a plan. Which keys apply depends on Type.
type Action struct {
	Type string `json:"type" enum:"read,write,wait,scan,cycle,optimize"`

	Channels Names `json:"channels,omitempty"`

	Axis
	ForEach Names         `json:"for_each,omitempty"`
	Value   channel.Value `json:"value,omitzero"`
	Writes  []Write       `json:"writes,omitempty"`

	Seconds *Seconds           `json:"seconds,omitempty"`
	Until   *channel.Condition `json:"until,omitempty"`
	Timeout Seconds            `json:"timeout,omitempty"`

	Outer    *Axis   `json:"outer,omitempty"`
	Dwell    Seconds `json:"dwell,omitempty"`
	Read     Names   `json:"read,omitempty"`
	Samples  *int    `json:"samples,omitempty"`
	Interval Seconds `json:"interval,omitempty"`

	Low    *float64 `json:"low,omitempty"`
	High   *float64 `json:"high,omitempty"`
	Cycles *int     `json:"cycles,omitempty"`
	Decay  *float64 `json:"decay,omitempty"`

	Knobs          []Knob     `json:"knobs,omitempty"`
	Objective      *Objective `json:"objective,omitempty"`
	MaxEvaluations int        `json:"max_evaluations,omitempty"`
	Keep           string     `json:"keep,omitempty" enum:"best,original"`
}

// An Axis is a channel and, in a scan, the values that it takes.
type Axis struct {
	Channel  string          `json:"channel,omitempty"`
	Relative bool            `json:"relative,omitempty"`
	Start    *float64        `json:"start,omitempty"`
	Stop     *float64        `json:"stop,omitempty"`
	Steps    int             `json:"steps,omitempty"`
	Values   []channel.Value `json:"values,omitempty"`
}

// A Write is one of several channels that are set together.
type Write struct {
	Channel string        `json:"channel"`
	Value   channel.Value `json:"value"`
}

// A Knob is a channel that an optimisation may move within bounds.
type Knob struct {
	Channel string   `json:"channel"`
	Min     *float64 `json:"min"`
	Max     *float64 `json:"max"`
}

// An Objective is one figure made from readings: each less Target, then combined.
type Objective struct {
	Goal    string  `json:"goal" enum:"minimize,maximize"`
	Read    Names   `json:"read"`
	Combine string  `json:"combine,omitempty" enum:"mean,sum,rms,max_abs"`
	Target  float64 `json:"target,omitempty"`
}

// A Guard pauses a plan while its condition does not hold.
type Guard struct {
	channel.Condition
	Hold     Seconds `json:"hold,omitempty"`      // it must hold this long again before the plan resumes
	MaxPause Seconds `json:"max_pause,omitempty"` // then the plan is cancelled
	Park     bool    `json:"park,omitempty"`      // wait with the plan's channels at their starting values
}

// Names is a list of channels or patterns. One alone need not be in a list.
type Names []string

// UnmarshalJSON implements json.Unmarshaler.
func (n *Names) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*n = Names{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(n))
}

// Seconds is a time. It may also be written as text, such as "500ms".
type Seconds float64

// UnmarshalJSON implements json.Unmarshaler.
func (s *Seconds) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*float64)(s))
	}
	d, err := config.ParseDuration(text)
	*s = Seconds(d.Seconds())
	return err
}

// duration stops at a century, since an overflow would turn a very slow rate into no wait at all.
func (s Seconds) duration() time.Duration {
	return time.Duration(min(float64(s), 100*365*24*3600) * float64(time.Second))
}

func (s Seconds) String() string {
	if s < 60 {
		return channel.FormatNumber(significant(float64(s), 3)) + " s"
	}
	return s.duration().Round(time.Second).String()
}

// subjects are the channels that a write, scan or cycle applies to, one after another.
func (a Action) subjects() []string {
	if a.Channel != "" {
		return []string{a.Channel}
	}
	return a.ForEach
}

// written lists the channels that the action writes.
func (a Action) written() []string {
	names := append([]string(nil), a.subjects()...)
	for _, w := range a.Writes {
		names = append(names, w.Channel)
	}
	for _, k := range a.Knobs {
		names = append(names, k.Channel)
	}
	if a.Outer != nil {
		names = append(names, a.Outer.Channel)
	}
	return names
}

// measured lists the channels that the action records.
func (a Action) measured() []string {
	if a.Objective != nil {
		return a.Objective.Read
	}
	return append(append([]string(nil), a.Channels...), a.Read...)
}

func or[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}
