package limits

import (
	"bytes"
	"encoding/json"
	"strings"

	"tandem/internal/machine/channel"
)

// A Rule is everything that the limits file says about one channel, merged from
// every table that matches it. Nil and zero mean that no table set the key.
type Rule struct {
	Writable  bool                `json:"writable"`
	Command   bool                `json:"command,omitempty"` // a table says writable = true and limits no value
	Min       *float64            `json:"min,omitempty"`
	Max       *float64            `json:"max,omitempty"`
	Allowed   []channel.Value     `json:"allowed,omitzero"` // empty, unlike nil, allows nothing
	Units     string              `json:"units,omitempty"`
	MaxStep   float64             `json:"max_step,omitempty"`
	MaxRate   float64             `json:"max_rate,omitempty"` // units a second
	Readback  string              `json:"readback,omitempty"` // a full name, wildcards filled in
	Tolerance float64             `json:"tolerance"`          // with its default applied
	Timeout   float64             `json:"timeout,omitempty"`  // seconds
	Restore   bool                `json:"restore"`
	Approach  string              `json:"approach,omitempty"`  // "below" or "above": the side a move ends from
	Overshoot float64             `json:"overshoot,omitempty"` // how far past the target an approach starts; default applied
	Requires  []channel.Condition `json:"requires,omitempty"`

	Halt   *Halt                    `json:"halt,omitempty"`   // how a stop or a cancel ends its motion
	Expect map[string]channel.Value `json:"expect,omitempty"` // what the readback shows, by the value written

	// Lines gives the line of the file that decided each key. It is no part of what is approved.
	Lines map[string]int `json:"lines,omitempty"`
}

// Equal reports whether two rules permit the same, wherever in the file they stand.
// A rule equals itself after a trip through JSON.
func (r Rule) Equal(other Rule) bool {
	r.Lines, other.Lines = nil, nil
	a, errA := json.Marshal(r)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// Summary says on one line what may be written, and how: "-5 to 5 A, steps of 0.5, 2 A/s".
func (r Rule) Summary() string {
	if !r.Writable {
		return "not writable"
	}
	var parts []string
	switch {
	case r.Min != nil && r.Max != nil:
		parts = append(parts, channel.FormatNumber(*r.Min)+" to "+r.quantity(*r.Max))
	case r.Min != nil:
		parts = append(parts, "at least "+r.quantity(*r.Min))
	case r.Max != nil:
		parts = append(parts, "at most "+r.quantity(*r.Max))
	}
	switch {
	case len(r.Allowed) > 0:
		parts = append(parts, "only "+listed(r.Allowed))
	case r.Allowed == nil && r.Command && parts == nil:
		parts = append(parts, "a command with no value")
	case r.Allowed != nil || r.Min == nil || r.Max == nil:
		return strings.Join(append(parts, "no value can be written"), ", ")
	}
	if r.MaxStep > 0 {
		parts = append(parts, "steps of "+channel.FormatNumber(r.MaxStep))
	}
	if r.MaxRate > 0 {
		parts = append(parts, r.quantity(r.MaxRate)+"/s")
	}
	if r.Approach != "" {
		parts = append(parts, "approached from "+r.Approach)
	}
	for _, condition := range r.Requires {
		parts = append(parts, "while "+condition.String())
	}
	return strings.Join(parts, ", ")
}

func (r Rule) quantity(x float64) string {
	return strings.TrimSpace(channel.FormatNumber(x) + " " + r.Units)
}
