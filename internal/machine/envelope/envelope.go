// Package envelope is what an approval covers, as plain data: the channels with their ranges,
// the guards, and the steps. A step is either exact moves, or freedom within bounds.
//
// Route turns a move into puts. The check and the writer both call it, so they cannot disagree.
package envelope

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// Unsafe is the fault of a write that Tandem cannot make safely, whatever its value.
var Unsafe = fault.Define("plan.unsafe", fault.Refused, "Look at the channel with `tandem get` and `tandem limits show`.")

// An Envelope is all that a run may write.
type Envelope struct {
	Targets []Target // in the order of their first writes
	Guards  []Guard
	Steps   []Step // in the order in which they must be taken
}

// A Step is one stage of a plan. It has Moves, or Freedom, or neither.
type Step struct {
	// Moves are made together, and no others.
	Moves []Move `json:"moves,omitempty"`
	// Freedom lets the run choose its own moves.
	Freedom *Freedom `json:"freedom,omitempty"`
	// Trigger may be sent once the moves are made.
	Trigger *Trigger `json:"trigger,omitempty"`
	// Repeat is how many steps, ending with this one, may be taken a second time.
	Repeat int `json:"repeat,omitempty"`
}

// A Move takes one channel to a value, by as many puts as its limits need.
type Move struct {
	Target   string        `json:"target"` // its ID
	To       channel.Value `json:"to"`
	Back     bool          `json:"back,omitempty"`      // to an earlier value, which is covered even outside today's limits
	IfNeeded bool          `json:"if_needed,omitempty"` // not made if the channel is there already
	Direct   bool          `json:"direct,omitempty"`    // from whichever side, in spite of the limits' approach
}

// Freedom covers any move within Bounds, and the move back to where the step began.
type Freedom struct {
	Bounds     map[string]channel.Range   `json:"bounds,omitempty"`  // by target
	Choices    map[string][]channel.Value `json:"choices,omitempty"` // by target, in place of bounds
	MostWrites int                        `json:"most_writes"`       // a channel's move is one, however many puts its ramp takes
	MostTime   Seconds                    `json:"most_time,omitempty"`
}

// Covers reports whether a target may be moved to a value.
func (f *Freedom) Covers(target string, to channel.Value) bool {
	if bounds, bounded := f.Bounds[target]; bounded {
		return to.IsNumber() && bounds.Holds(to.Number)
	}
	return slices.ContainsFunc(f.Choices[target], to.Equal)
}

// Targets lists the channels that may be moved, sorted.
func (f *Freedom) Targets() (ids []string) {
	for id := range f.Bounds {
		ids = append(ids, id)
	}
	for id := range f.Choices {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return ids
}

// A Trigger starts an acquisition, and may be sent several times in its step.
type Trigger struct {
	Move
	Times int `json:"times"`
}

// Together lists the channels that the step moves at the same time.
func (s Step) Together() (ids []string) {
	if s.Freedom != nil {
		return s.Freedom.Targets()
	}
	for _, m := range s.Moves {
		ids = append(ids, m.Target)
	}
	return ids
}

// A Guard pauses a plan while its condition does not hold.
type Guard struct {
	channel.Condition
	Hold     Seconds `json:"hold,omitempty" doc:"It must hold this long again before the plan resumes."`
	MaxPause Seconds `json:"max_pause,omitempty" doc:"After a pause this long, the plan is cancelled."`
	Park     bool    `json:"park,omitempty" doc:"Wait with the plan's channels at their starting values."`
}

// LongestPause is MaxPause with its default.
func (g Guard) LongestPause() Seconds { return cmp.Or(g.MaxPause, 600) }

// Digest identifies the steps and the ranges. An approval holds it, since a scan's moves are too many to store.
func (e Envelope) Digest() string {
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	// Neither the hash nor the encoding of plain data can fail.
	for _, t := range e.Targets {
		_ = encoder.Encode([]any{t.ID, t.Range, t.Group})
	}
	for _, step := range e.Steps {
		_ = encoder.Encode(step)
	}
	return hex.EncodeToString(sum.Sum(nil))
}
