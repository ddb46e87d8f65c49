package limits

import "tandem/internal/machine/channel"

// A Rule is everything that the limits file says about one channel, merged from
// every table that matches it. Nil and zero mean that no table set the key.
type Rule struct {
	Writable  bool                `json:"writable"`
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

	// Lines gives the line of the file that decided each key. It is no part of what is approved.
	Lines map[string]int `json:"lines,omitempty"`
}
