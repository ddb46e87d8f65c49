package limits

import (
	"slices"

	"tandem/internal/machine/channel"
)

// CheckFor is Check for a channel whose type is known, and a value that has been fitted to it.
func (r Rule) CheckFor(name string, info channel.Info, v channel.Value) error {
	if v.Kind == channel.KindEnum && info.Numbered() {
		return r.checkNumbered(name, info.States(), v)
	}
	err := r.Check(name, v)
	// Text in an array of bytes may be limited as text or as bytes.
	if other := info.OtherForm(v); err != nil && !other.IsZero() && r.Check(name, other) == nil {
		return nil
	}
	return err
}

// checkNumbered holds a state against limits whose numbers may be meant as labels or as indexes. They are indexes if they all can be.
// They are labels if they all can be, or cannot be indexes. Where both readings stand, both must permit the state.
func (r Rule) checkNumbered(name string, states []channel.Value, v channel.Value) error {
	var numbers []float64
	for _, allowed := range r.Allowed {
		if allowed.Kind == channel.KindNumber {
			numbers = append(numbers, allowed.Number)
		}
	}
	if r.Max != nil {
		numbers = append(numbers, *r.Max)
	}
	indexes, labels := true, true
	for _, x := range numbers {
		indexes = indexes && x >= 0 && x <= states[len(states)-1].Number
		labels = labels && slices.ContainsFunc(states, func(state channel.Value) bool {
			number, _, ok := channel.LabelNumber(state.Text)
			return ok && number == x
		})
	}
	if indexes {
		if err := r.Check(name, v); err != nil || !labels || len(numbers) == 0 {
			return err
		}
	}
	number, _, ok := channel.LabelNumber(v.Text)
	asLabel := channel.Value{Kind: channel.KindEnum, Number: number, Text: v.Text}
	switch err := r.Check(name, asLabel); {
	case err == nil && ok, !ok && r.Check(name, channel.Text(v.Text)) == nil:
		return nil
	case !r.Writable:
		return err
	}
	return Exceeded.New("%s = %q is outside its limits, %s, whose numbers are taken as labels (%s)",
		name, v.Text, r.Summary(), r.where(tableLine)).
		WithHint("If it should be permitted, list the labels in quotes under allowed.")
}
