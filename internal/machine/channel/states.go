package channel

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tandem/internal/fault"
)

var leadingNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[xX×] ?)?([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)`)
})

// LabelNumber is the number that a label starts with, as "10", "10 mV" and "x10" do. pure says that it holds nothing else.
func LabelNumber(label string) (x float64, pure, ok bool) {
	label = strings.TrimSpace(label)
	found := leadingNumber().FindStringSubmatch(label)
	if found == nil {
		return 0, false, false
	}
	x, err := strconv.ParseFloat(found[1], 64)
	return x, err == nil && found[1] == label, err == nil
}

// States lists an enum's states. A binary record often has no labels at all; then every index is a state.
func (info Info) States() (states []Value) {
	labelled := slices.ContainsFunc(info.Labels, func(label string) bool { return label != "" })
	for i, label := range info.Labels {
		if label != "" || !labelled {
			states = append(states, Enum(i, info.Labels))
		}
	}
	return states
}

// Numbered reports whether an enum's labels could be taken for its indexes, as those of gains and ranges can: one
// is a plain number, or all start with one, and they do not simply count from 0. A number is then never an index.
func (info Info) Numbered() bool {
	all, misleading := true, false
	for _, state := range info.States() {
		x, pure, ok := LabelNumber(state.Text)
		if ok && x != state.Number && pure {
			return true
		}
		all, misleading = all && ok, misleading || ok && x != state.Number
	}
	return all && misleading
}

// state finds the index of the state that v names, or says why it names none.
func (info Info) state(v Value) (index int, why string) {
	states := info.States()
	var labels, quoted []string
	for _, state := range states {
		if state.Text != "" {
			labels, quoted = append(labels, state.Text), append(quoted, strconv.Quote(state.Text))
		}
	}
	named := slices.DeleteFunc(slices.Clone(states), func(state Value) bool { return !info.names(v, state) })
	isNumber := v.Kind == KindNumber
	indexed := slices.IndexFunc(states, func(state Value) bool { return isNumber && state.Number == v.Number })
	switch {
	case len(named) > 1:
		return 0, "names more than one state; give its index"
	case indexed >= 0 && (len(named) == 0 || named[0].Number != v.Number):
		return 0, "could be taken for a label or for the index of " + strconv.Quote(states[indexed].Text) +
			"; give the label in quotes: " + strings.Join(quoted, ", ")
	case len(named) == 0 && info.Numbered():
		return 0, "is not one of its states: " + strings.Join(quoted, ", ")
	case len(named) == 0:
		return 0, "is not one of its states: " + strings.Join(labels, ", ") + fault.DidYouMean(v.Text, labels)
	}
	return int(named[0].Number), ""
}

// names reports whether a value can be meant for a state.
func (info Info) names(v, state Value) bool {
	switch v.Kind {
	case KindText:
		return v.Text != "" && v.Text == state.Text
	case KindEnum:
		return v.Number == state.Number
	case KindNumber:
		x, pure, ok := LabelNumber(state.Text)
		if info.Numbered() {
			return ok && x == v.Number && (pure || x == state.Number)
		}
		// Among words, an index is plain unless another state's label starts with that number.
		return v.Number == state.Number && !info.startsAnother(v.Number)
	}
	return false
}

// startsAnother reports whether a number starts the label of a state whose index it is not.
func (info Info) startsAnother(n float64) bool {
	return slices.ContainsFunc(info.States(), func(state Value) bool {
		x, _, ok := LabelNumber(state.Text)
		return ok && x == n && state.Number != n
	})
}
