package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
)

// Faults of a correction.
var (
	NotReached = fault.Define("plan.not_reached", fault.Failed,
		"Undo the run, or correct again with other knobs, wider bounds or a fresh response.")
	TooFewReadings = fault.Define("plan.too_few_readings", fault.Failed,
		"Find out why they do not respond. The beam may be off, the probe too small, or a feedback on.")
)

const (
	mostIterations    = 100
	defaultIterations = 5
	mostCorrected     = 20_000 // numbers among the readings
)

// Correct brings readings to a target, by knobs to which they respond linearly.
type Correct struct {
	Knobs    []Knob        `json:"knobs,omitempty"`
	Relative bool          `json:"relative,omitempty"`
	Read     channel.Names `json:"read,omitempty"`
	// Target is a number, a map of channel to number, or a snapshot file. Prepare makes a map of a file.
	Target         any                `json:"target,omitempty"`
	Weights        map[string]float64 `json:"weights,omitempty"`
	Probe          float64            `json:"probe,omitempty" edit:"yes"`
	Response       string             `json:"response,omitempty"`
	Until          *float64           `json:"until,omitempty" edit:"yes"`
	MaxIterations  int                `json:"max_iterations,omitempty" edit:"yes"`
	Gain           float64            `json:"gain,omitempty" edit:"yes"`
	SingularValues int                `json:"singular_values,omitempty" edit:"yes"`
	Sampling

	Sources *Sources `json:"sources,omitempty" filled:"by Tandem"`
}

// Sources says where a correction's target and its response came from.
type Sources struct {
	Snapshot string    `json:"snapshot,omitempty"`
	Unsaved  []string  `json:"unsaved,omitempty" doc:"Readings for which the snapshot has no valid value."`
	Measured time.Time `json:"measured,omitzero" doc:"When the response was."`
}

// Validate implements Action.
func (a *Correct) Validate() error {
	targets, err := a.targets()
	if err != nil {
		return err
	}
	if len(a.Read) == 0 {
		a.Read = slices.Sorted(maps.Keys(targets))
	}
	a.MaxIterations = cmp.Or(a.MaxIterations, defaultIterations)
	switch {
	case len(a.Knobs) == 0 || len(a.Read) == 0:
		return errors.New(`a correct needs "knobs", and channels to "read"`)
	case a.Target == nil:
		return errors.New(`a correct needs a "target": a number, a map of channel to number, or a snapshot file`)
	case a.Probe != 0 && a.Response != "":
		return errors.New(`a correct takes a "probe" to measure the response, or an earlier run's "response", not both`)
	case a.Probe < 0 || valueOr(a.Until, 1) <= 0:
		return errors.New(`"probe" and "until" must be above 0`)
	case a.MaxIterations < 1 || a.MaxIterations > mostIterations:
		return fmt.Errorf(`"max_iterations" must be from 1 to %d`, mostIterations)
	case a.Gain < 0 || a.Gain > 1:
		return errors.New(`"gain" is the share of the error that one step takes on, and must be above 0 and at most 1`)
	case a.SingularValues < 0:
		return errors.New(`"singular_values" is how many to use, and must be 1 or more`)
	}
	for name, weight := range a.Weights {
		if weight < 0 {
			return fmt.Errorf("the weight of %s must not be negative", name)
		}
	}
	return cmp.Or(a.validate(), checkKnobs(a.Knobs))
}

// targets reads a target that is a map. It is nil for a number or a file.
func (a *Correct) targets() (map[string]channel.Value, error) {
	switch target := a.Target.(type) {
	case nil, float64, string:
		return nil, nil
	case map[string]channel.Value:
		return target, nil
	case map[string]any:
		values := map[string]channel.Value{}
		for name, plain := range target {
			v, err := channel.ValueOf(plain)
			if err != nil || !v.IsNumber() && v.Kind != channel.KindNumbers {
				return nil, fmt.Errorf("the target of %s must be a number", name)
			}
			values[name] = v
		}
		if len(values) > 0 {
			return values, nil
		}
	}
	return nil, errors.New(`"target" must be a number, a map of channel to number, or a snapshot file`)
}

// Prepare implements Preparer.
func (a *Correct) Prepare(ctx context.Context, w Workspace, _ Expander) error {
	a.Sources = &Sources{}
	if a.Response != "" {
		matrix, measured, err := w.Response(ctx, a.Response)
		if err != nil {
			return err
		}
		for _, k := range a.Knobs {
			if matrix[k.Channel] == nil {
				return Malformed.New("run %s did not measure the response to %s", a.Response, k.Channel)
			}
		}
		a.Sources.Measured = measured
	}
	file, isFile := a.Target.(string)
	if !isFile {
		return nil
	}
	saved, err := w.Snapshot(ctx, file, a.Read)
	if err != nil {
		return err
	}
	var kept []string
	for _, name := range a.Read {
		if saved[name].IsZero() {
			a.Sources.Unsaved = append(a.Sources.Unsaved, name)
		} else {
			kept = append(kept, name)
		}
	}
	if len(kept) <= len(a.Sources.Unsaved) {
		return Malformed.New("%s has no valid value for %s", file, block.Some(a.Sources.Unsaved, ", "))
	}
	a.Read, a.Target, a.Sources.Snapshot = kept, saved, file
	return nil
}

// Expand implements Action.
func (a *Correct) Expand(expand Expander) (err error) {
	if a.Knobs, err = expandKnobs(a.Knobs, expand); err != nil {
		return err
	}
	if err := expand.lists(&a.Read); err != nil {
		return err
	}
	if targets, _ := a.targets(); targets != nil { // Validate has seen them
		if targets, err = expandKeys(targets, expand, a.Read, "target"); err != nil {
			return err
		}
		a.Target = targets
	}
	a.Weights, err = expandKeys(a.Weights, expand, a.Read, "weights")
	return err
}

// expandKeys gives each reading the value of the key that fits it. A plain name comes before a pattern.
func expandKeys[T any](given map[string]T, expand Expander, read []string, key string) (map[string]T, error) {
	if len(given) == 0 {
		return nil, nil
	}
	isRead, byName := map[string]bool{}, map[string]T{}
	for _, name := range read {
		isRead[name] = true
	}
	for _, pattern := range slices.Sorted(maps.Keys(given)) {
		names, err := expand([]string{pattern})
		if err != nil {
			return nil, err
		}
		if names = slices.DeleteFunc(names, func(name string) bool { return !isRead[name] }); len(names) == 0 {
			return nil, Malformed.New(`%q has %s, which is not among the channels to "read"`, key, pattern)
		}
		for _, name := range names {
			if _, named := given[name]; named && name != pattern {
				continue
			}
			if _, twice := byName[name]; twice {
				return nil, Malformed.New("%s fits more than one pattern of %q", name, key)
			}
			byName[name] = given[pattern]
		}
	}
	return byName, nil
}

// Channels implements Action. A reading that is dead is left out, so none is needed by itself.
func (a *Correct) Channels() Channels { return Channels{Written: knobNames(a.Knobs), Optional: a.Read} }

// Describe implements Action.
func (a *Correct) Describe() string {
	readings, knobs := report.Count(len(a.Read), "reading"), report.Count(len(a.Knobs), "knob")
	if len(a.Read) <= 2 {
		readings = strings.Join(a.Read, " and ")
	} else {
		readings += " (" + a.Read[0] + " to " + a.Read[len(a.Read)-1] + ")"
	}
	if len(a.Knobs) <= 2 {
		knobs = strings.Join(knobNames(a.Knobs), " and ")
	}
	parts := []string{fmt.Sprintf("correct %s to %s with %s", readings, a.describeTarget(), knobs)}
	if a.Until != nil {
		parts = append(parts, "until the rms distance is below "+channel.FormatNumber(*a.Until))
	}
	parts = append(parts, "in at most "+report.Count(a.MaxIterations, "step"))
	switch {
	case a.Response != "":
		parts = append(parts, "by the response of run "+a.Response)
	case a.Probe != 0:
		parts = append(parts, "after probing each knob by "+channel.FormatNumber(a.Probe))
	case !slices.ContainsFunc(a.Knobs, func(k Knob) bool { return *k.Max-*k.Min != *a.Knobs[0].Max-*a.Knobs[0].Min }):
		parts = append(parts, "after probing each knob by "+channel.FormatNumber(channel.Significant((*a.Knobs[0].Max-*a.Knobs[0].Min)/10, 6)))
	default:
		parts = append(parts, "after probing each knob by a tenth of its range")
	}
	return strings.Join(append(parts, a.describe()...), ", ")
}

func (a *Correct) describeTarget() string {
	if a.Sources != nil && a.Sources.Snapshot != "" {
		return "the values in " + a.Sources.Snapshot
	}
	targets, _ := a.targets() // Validate has seen them
	if targets == nil {
		return fmt.Sprint(a.Target)
	}
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		texts = append(texts, name+" = "+targets[name].String())
	}
	if len(targets) < len(a.Read) {
		return block.Some(texts, ", ") + " (the others stay)"
	}
	return block.Some(texts, ", ")
}

// Envelope implements Action.
func (a *Correct) Envelope(l *Layout) error {
	readings, err := a.readings(l.Survey)
	if err != nil {
		return err
	}
	home, err := l.homeward(knobNames(a.Knobs)...)
	if err != nil {
		return err
	}
	if err := a.checkStart(l); err != nil {
		return err
	}
	space, err := l.span(a.Knobs, a.Relative)
	if err != nil {
		return err
	}
	// It may move onto a bound that a knob has just missed, take its steps, and go back to the best of them.
	step := Step{Step: envelope.Step{Freedom: space.freedom(a.MaxIterations + 2)}, Space: space, Moving: a.MaxIterations, Stays: true,
		Reads: readings.channels(), Start: home.moves, Notes: a.notes(readings)}
	for knob, name := range space.Names {
		if a.Probe > space.High[knob]-space.Low[knob] {
			return Malformed.New("the probe of %v does not fit between the bounds of %s", a.Probe, name)
		}
		if a.Response == "" {
			step.Freedom.MostWrites += 4 * len(Behind([]string{name}, l.Knobs)) // out and back, twice if the readings are late
			step.Moving++
		}
	}
	step.Takes = a.takes() * envelope.Seconds(step.Moving)
	l.add(step)
	return l.reserve(step.Moving, len(readings.all))
}

// checkStart refuses a knob that starts outside its bounds. The jump to them would be neither measured nor taken back if it did harm.
func (a *Correct) checkStart(l *Layout) error {
	for _, k := range a.Knobs {
		at, err := l.here(k.Channel)
		if err != nil {
			return err
		}
		if a.Relative {
			at = 0
		}
		slack := 1e-6 * max(math.Abs(*k.Min), math.Abs(*k.Max)) // a device may have rounded a bound to single precision
		if at < *k.Min-slack || at > *k.Max+slack {
			return Malformed.New("%s starts at %v, outside its bounds of %v to %v", k.Channel, at, *k.Min, *k.Max).
				WithHint(`Widen the bounds, make them offsets with "relative", or write the knob into them first.`)
		}
	}
	return nil
}

func (a *Correct) notes(readings *corrected) (notes []string) {
	if sources := a.Sources; sources != nil && a.Response != "" {
		notes = append(notes, a.describeAge())
	}
	if sources := a.Sources; sources != nil && len(sources.Unsaved) > 0 {
		notes = append(notes, fmt.Sprintf("left out, since %s has no valid value for them: %s", sources.Snapshot, block.Some(sources.Unsaved, ", ")))
	}
	return append(notes, readings.leftOut(block.Some)...)
}

func (a *Correct) describeAge() string {
	measured := a.Sources.Measured
	return fmt.Sprintf("the response is that of run %s, measured %s (%s)", a.Response, humanize.Time(measured), measured.Local().Format("2006-01-02 15:04"))
}
