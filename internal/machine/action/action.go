// Package action is what a plan can do, with a file for each type of action.
//
// Nothing here is trusted. An action lays out the envelope that it needs, which is checked and shown, and
// then runs on a Stage, whose writer holds every move against what was approved.
//
// To add an action, write its file and add it to types. Its keys, their JSON Schema, and which of
// them an approver may edit all come from its Go type.
package action

import (
	"context"
	"reflect"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// Malformed is the fault of a plan that cannot be understood.
var Malformed = fault.Define("plan.invalid", fault.Invalid, "Correct the plan. docs/plans.md describes each action.")

// Size limits, set well above real use.
const (
	MostSteps   = 250_000    // scan points and other steps, in the whole plan
	mostCells   = 20_000_000 // points times columns, in the whole plan
	mostSamples = 10_000
	mostSeconds = 7 * 24 * 3600
)

// An Action is one numbered item of a plan. A field with the tag edit:"yes" can be changed by an approver,
// and one with the tag filled is not for users to give.
type Action interface {
	// Validate checks all that can be checked without a machine, and puts keywords in their one spelling.
	Validate() error
	// Expand replaces patterns with the channels that fit them.
	Expand(Expander) error
	// Channels lists what it writes, combined knobs included, and what it reads.
	Channels() Channels
	// Describe puts it in words, from its keys alone.
	Describe() string
	// Envelope adds its steps to a plan's layout.
	Envelope(*Layout) error
	// Run takes those steps.
	Run(context.Context, *Stage) error
}

// An Expander replaces the patterns in a list with the channels that fit them, each once.
type Expander func(names []string) ([]string, error)

func (expand Expander) lists(lists ...*channel.Names) (err error) {
	for _, list := range lists {
		if len(*list) == 0 {
			continue
		}
		if *list, err = expand(*list); err != nil {
			return err
		}
	}
	return nil
}

// Channels are the names that an action uses.
type Channels struct {
	Written  []string
	InTurn   bool     // they are written one after another, and not together
	Triggers []string // written too, but never written back
	Read     []string
	Optional []string // read if they can be
}

// A Type is one kind of action.
type Type struct {
	Name string
	// Guide tells a model how to use it, in a line.
	Guide string
	New   func() Action
}

var types = []Type{
	{"read", "channels; samples.", func() Action { return new(Read) }},
	{"write", "channel and value; or writes, to set several together. relative adds to the present value. What it sets stays set.",
		func() Action { return new(Write) }},
	{"wait", "seconds; or until (a channel with above, below or equals) and timeout. It blocks: to tell someone of a condition, add a watch.", func() Action { return new(Wait) }},
	{"scan", "channel; start, stop and steps (points, both ends included), or values; read; samples; relative; outer for a grid; trigger. " +
		"It waits until the readings have followed each move, so dwell is seldom needed, and returns the channel to where it was. " +
		"With for_each in place of channel it gives a response matrix.", func() Action { return new(Scan) }},
	{"cycle", "degausses a magnet. channel; low, high, cycles, decay, dwell, and a final value.", func() Action { return new(Cycle) }},
	{"optimize", "knobs; objective (targets maps each reading to its own target); constraints, which hold at its end; max_evaluations " +
		"(8 a knob for an rms of several readings, else 15); keep, samples, relative.", func() Action { return new(Optimize) }},
	{"correct", "brings readings to a target by SVD, and keeps the result: an orbit, tunes, a closed bump. knobs; relative; read; " +
		"target (a number; a map of channel to number, where the other readings stay; or a snapshot file); weights (a map; 0 frees a reading); " +
		"probe (the step that measures the response) or response (an earlier run's id); until (an rms); " +
		"max_iterations, gain, singular_values, samples.", func() Action { return new(Correct) }},
	{"procedure", "name or code, and parameters, as run_procedure takes them.", func() Action { return new(Procedure) }},
}

// Types lists every kind of action.
func Types() []Type { return types }

// Guide tells a model what each type of action takes.
func Guide() string {
	var guide strings.Builder
	for _, t := range types {
		guide.WriteString("- " + t.Name + ": " + t.Guide + "\n")
	}
	guide.WriteString("for_each (a pattern or names) may replace channel. Lists of channels may hold patterns. Times are in seconds. " +
		"guards pause the plan while a condition fails. Each of an action's knobs is {channel, min, max}, and a pattern gives one for each channel. " +
		`The plan's own "knobs" define combined ones, as {"NAME": {"moves": {channel or pattern: change for one unit}}}; ` +
		"knob://NAME then moves them together as one channel, whose value is an offset from where they are.")
	return guide.String()
}

// TypeOf is the name by which a plan asks for an action.
func TypeOf(a Action) string {
	for _, t := range types {
		if reflect.TypeOf(t.New()) == reflect.TypeOf(a) {
			return t.Name
		}
	}
	return reflect.TypeOf(a).String()
}
