package action

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
	"tandem/internal/machine/tune"
)

const (
	mostTuned = 100 // knobs
	mostBands = 16  // different pairs of bounds among the constraints, each of which needs a model
)

// Optimize searches within bounds for the knobs' best setting.
type Optimize struct {
	Knobs          []Knob       `json:"knobs,omitempty"`
	Relative       bool         `json:"relative,omitempty"`
	Objective      *Objective   `json:"objective,omitempty"`
	Constraints    []Constraint `json:"constraints,omitempty"`
	MaxEvaluations int          `json:"max_evaluations,omitempty" edit:"yes"`
	Keep           string       `json:"keep,omitempty" enum:"best,original" edit:"yes"`
	Sampling
}

// An Objective is one figure made from readings: each less its target, then combined.
type Objective struct {
	Goal    string        `json:"goal" enum:"minimize,maximize"`
	Read    channel.Names `json:"read"`
	Combine string        `json:"combine,omitempty" enum:"mean,sum,rms,max_abs"`
	Target  float64       `json:"target,omitempty"`
	// Targets has its own key so that the API's clients can rely on "target" being a number.
	Targets map[string]float64 `json:"targets,omitempty" doc:"A target for each reading. A plan may also give this map as target."`
}

// A Constraint is a reading that must lie within bounds where an optimisation ends.
type Constraint struct {
	Channel string   `json:"channel"`
	Above   *float64 `json:"above,omitempty"`
	Below   *float64 `json:"below,omitempty"`
}

func (c Constraint) condition() channel.Condition {
	return channel.Condition{Channel: c.Channel, Above: c.Above, Below: c.Below}
}

func (c Constraint) band() tune.Band {
	return tune.Band{Above: valueOr(c.Above, math.Inf(-1)), Below: valueOr(c.Below, math.Inf(1))}
}

// reshape implements reshaper: a constraint may list channels, and a map given as the objective's "target" becomes its "targets".
func (a *Optimize) reshape(keys map[string]any) {
	splitLists(keys, "constraints")
	objective, err := Object(keys["objective"])
	if _, isMap := objective["target"].(map[string]any); err == nil && isMap && objective["targets"] == nil {
		objective["targets"] = objective["target"]
		delete(objective, "target")
		keys["objective"] = objective
	}
}

// Validate implements Action.
func (a *Optimize) Validate() error {
	o := a.Objective
	if o != nil && len(o.Read) == 0 {
		o.Read = slices.Sorted(maps.Keys(o.Targets))
	}
	if len(a.Knobs) == 0 || len(a.Knobs) > mostTuned || o == nil || len(o.Read) == 0 {
		return fmt.Errorf(`an optimize needs 1 to %d "knobs", and an "objective" with channels to "read"`, mostTuned)
	}
	if err := cmp.Or(a.validate(), checkKnobs(a.Knobs), checkConstraints(a.Constraints)); err != nil {
		return err
	}
	if len(o.Targets) > 0 && o.Combine == "" {
		o.Combine = "rms" // a mean would let the readings' errors cancel, and run past the targets
	}
	o.Goal, o.Combine, a.Keep = keyword(o.Goal), cmp.Or(keyword(o.Combine), "mean"), cmp.Or(keyword(a.Keep), "best")
	switch {
	case o.Goal != "minimize" && o.Goal != "maximize":
		return errors.New(`the objective's "goal" must be minimize or maximize`)
	case !slices.Contains([]string{"mean", "sum", "rms", "max_abs"}, o.Combine):
		return errors.New(`"combine" must be mean, sum, rms or max_abs`)
	case o.Target != 0 && len(o.Targets) > 0:
		return errors.New(`the objective takes one "target" for all its readings, or a map with one for each, not both`)
	case a.Keep != "best" && a.Keep != "original":
		return errors.New(`"keep" must be best or original`)
	case a.MaxEvaluations < 2 || a.MaxEvaluations > 10_000:
		return errors.New(`"max_evaluations" must be from 2 to 10000`)
	}
	return nil
}

func checkConstraints(constraints []Constraint) error {
	bands := map[tune.Band]bool{}
	for _, c := range constraints {
		if c.Channel == "" || c.Above == nil && c.Below == nil {
			return errors.New(`each constraint needs a "channel", and "above", "below" or both`)
		}
		if err := c.condition().Validate(); err != nil {
			return err
		}
		bands[c.band()] = true
	}
	if len(bands) > mostBands {
		return fmt.Errorf("the constraints may have at most %d different pairs of bounds, and have %d", mostBands, len(bands))
	}
	return nil
}

// Expand implements Action.
func (a *Optimize) Expand(expand Expander) (err error) {
	if a.Knobs, err = expandKnobs(a.Knobs, expand); err != nil {
		return err
	}
	if len(a.Knobs) > mostTuned {
		return Malformed.New("an optimize moves at most %d knobs, and these are %d", mostTuned, len(a.Knobs))
	}
	var constraints []Constraint
	for _, c := range a.Constraints {
		names, err := expand([]string{c.Channel})
		if err != nil {
			return err
		}
		for _, name := range names {
			constraints = append(constraints, Constraint{name, c.Above, c.Below})
		}
	}
	a.Constraints = constraints
	return a.Objective.expand(expand)
}

func (o *Objective) expand(expand Expander) (err error) {
	if err := expand.lists(&o.Read); err != nil || len(o.Targets) == 0 {
		return err
	}
	if o.Targets, err = expandKeys(o.Targets, expand, o.Read, "target"); err != nil {
		return err
	}
	for _, name := range o.Read {
		if _, given := o.Targets[name]; !given {
			return Malformed.New(`the objective reads %s, but its "target" has no number for that`, name)
		}
	}
	return nil
}

// reads are the objective's readings, and then those that only a constraint needs.
func (a *Optimize) reads() []string {
	names := slices.Clone(a.Objective.Read)
	for _, c := range a.Constraints {
		names = append(names, c.Channel)
	}
	return channel.Distinct(names)
}

// Channels implements Action.
func (a *Optimize) Channels() Channels { return Channels{Written: knobNames(a.Knobs), Read: a.reads()} }

// Describe implements Action.
func (a *Optimize) Describe() string {
	o := a.Objective
	parts := []string{fmt.Sprintf("%s the %s of %s", o.Goal, o.Combine, block.Some(o.Read, ", "))}
	if o.Target != 0 {
		parts = append(parts, fmt.Sprintf("less %v", o.Target))
	}
	if len(o.Targets) > 0 {
		var targets []string
		for _, name := range slices.Sorted(maps.Keys(o.Targets)) {
			targets = append(targets, channel.FormatNumber(o.Targets[name])+" for "+name)
		}
		parts = append(parts, "less "+block.Some(targets, ", "))
	}
	parts = append(parts, fmt.Sprintf("with %s in at most %d evaluations", report.Count(len(a.Knobs), "knob"), a.MaxEvaluations))
	if len(a.Constraints) > 0 {
		parts = append(parts, "so that it ends with "+a.describeConstraints()+" (a point on the way may lie outside)")
	}
	parts = append(parts, fmt.Sprintf("then keep the %s point", a.Keep))
	return strings.Join(append(parts, a.describe()...), ", ")
}

// describeConstraints gives every pair of bounds, with the channels that share it.
func (a *Optimize) describeConstraints() string {
	var first []Constraint
	names := map[tune.Band][]string{}
	for _, c := range a.Constraints {
		if names[c.band()] == nil {
			first = append(first, c)
		}
		names[c.band()] = append(names[c.band()], c.Channel)
	}
	var all []string
	for _, c := range first {
		c.Channel = block.Some(names[c.band()], ", ")
		all = append(all, c.condition().String())
	}
	return strings.Join(all, "; ")
}

// Envelope implements Action.
func (a *Optimize) Envelope(l *Layout) error {
	for _, name := range a.reads() {
		if r := l.Readings[name]; r.Err == nil && r.Value.Kind != channel.KindNumber {
			return Malformed.New("the objective or a constraint reads %s, which is not a number", name)
		}
	}
	var home homeward
	if a.Keep == "original" {
		var err error
		if home, err = l.homeward(knobNames(a.Knobs)...); err != nil {
			return err
		}
	}
	space, err := l.span(a.Knobs, a.Relative)
	if err != nil {
		return err
	}
	l.add(Step{Step: envelope.Step{Freedom: space.freedom(a.MaxEvaluations + 1)}, Space: space, Moving: a.MaxEvaluations,
		Stays: a.Keep == "best", Takes: a.takes() * envelope.Seconds(a.MaxEvaluations), Reads: a.reads()})
	if len(home.moves) > 0 {
		home.apply()
		l.add(Step{Step: envelope.Step{Moves: home.moves}})
	}
	return nil
}
