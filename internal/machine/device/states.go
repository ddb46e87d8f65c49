package device

import (
	"maps"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/limits"
)

// shown is what a target's readback shows once want has taken effect. It is zero where nothing tells, as only on a way back.
func shown(t *envelope.Target, want channel.Value) channel.Value {
	v, known := t.Shown(want)
	if !known && want.Equal(t.Old) && t.Old.Equal(t.Now) {
		return t.Readback
	}
	return v
}

// matchStates works out what the readback shows for each state that a target can be given, where the two may differ.
func matchStates(t *envelope.Target, back channel.Info, now channel.Value) error {
	if t.Rule.Readback == "" || t.Trigger || t.Info.Kind == "" || back.Canonical == t.Info.Canonical && t.Rule.Expect == nil {
		return nil
	}
	t.Shows = map[string]channel.Value{}
	switch {
	case t.Info.Kind == channel.KindEnum:
		t.ShowsOnly = true
		matchEnum(t, back, now)
	case t.Info.Kind == channel.KindText && back.Kind == channel.KindEnum:
		t.ShowsOnly = true
		for _, text := range append(slices.Clone(t.Rule.Allowed), t.Now) {
			t.Show(text, namesake(text.Text, back.States()))
		}
	case t.Info.Kind == channel.KindNumber && back.Kind == channel.KindEnum && back.Numbered():
		t.ShowsOnly = true
		if number := numbering(now, t.Now); number != nil {
			for _, state := range back.States() {
				t.Show(number(state), state)
			}
		}
	}
	return takeExpected(t, back)
}

func matchEnum(t *envelope.Target, back channel.Info, now channel.Value) {
	states, others := t.Info.States(), back.States()
	unlabelled := func(states []channel.Value) bool { return len(states) > 0 && states[0].Text == "" }
	var number func(channel.Value) channel.Value
	switch {
	case back.Kind == channel.KindNumber && t.Info.Numbered():
		number = numbering(t.Now, now)
	case back.Kind == channel.KindNumber || unlabelled(others) || unlabelled(states) && !back.Numbered():
		number = byIndex
	}
	for _, state := range states {
		switch {
		case number != nil:
			t.Show(state, number(state))
		case back.Kind == channel.KindEnum:
			t.Show(state, namesake(state.Text, others))
		case back.Kind == channel.KindText && now.Text == t.Now.Text: // it repeats the label
			t.Show(state, channel.Text(state.Text))
		}
	}
}

func byIndex(state channel.Value) channel.Value { return channel.Number(state.Number) }

func byLabel(state channel.Value) channel.Value {
	if x, _, ok := channel.LabelNumber(state.Text); ok {
		return channel.Number(x)
	}
	return channel.Value{}
}

// numbering says whether a number goes with the index of a numbered enum or with its label, as their present values show.
// It is nil if they show both or neither.
func numbering(state, number channel.Value) func(channel.Value) channel.Value {
	switch index, label := byIndex(state).Equal(number), byLabel(state).Equal(number); {
	case index && !label:
		return byIndex
	case label && !index:
		return byLabel
	}
	return nil
}

// namesake is the one state that has a label, or has it but for letter case, or names its result: Closed for Close.
// An index proves nothing, since a command and a status often list their states in different orders.
func namesake(label string, states []channel.Value) channel.Value {
	plain := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	for _, matches := range []func(other string) bool{
		func(other string) bool { return other == label },
		func(other string) bool { return plain(other) == plain(label) },
		func(other string) bool {
			return isResult(plain(other), plain(label)) || isResult(plain(label), plain(other))
		},
	} {
		found := slices.DeleteFunc(slices.Clone(states), func(state channel.Value) bool { return label == "" || !matches(state.Text) })
		if len(found) == 1 {
			return found[0]
		}
		if len(found) > 1 {
			break
		}
	}
	return channel.Value{}
}

// isResult reports whether a word is a verb's past participle, as opened, closed and stopped are.
func isResult(word, verb string) bool {
	if len(verb) < 3 {
		return false
	}
	last := verb[len(verb)-1:]
	return word == verb+"ed" || last == "e" && word == verb+"d" || word == verb+last+"ed"
}

// takeExpected lets the limits' expect overrule the matching, and refuses one that names a state which does not exist.
func takeExpected(t *envelope.Target, back channel.Info) error {
	back.Drive = nil // it is only read
	for _, key := range slices.Sorted(maps.Keys(t.Rule.Expect)) {
		written, err := t.Info.Fit(t.Channel, channel.Text(key))
		if x, pure, _ := channel.LabelNumber(key); err != nil && pure {
			written, err = t.Info.Fit(t.Channel, channel.Number(x))
		}
		var shows channel.Value
		if err == nil {
			shows, err = back.Fit(t.Rule.Readback, t.Rule.Expect[key])
		}
		if err != nil {
			return envelope.Unsafe.New("the expect of %s does not fit: %s", t.Channel, err).
				WithHint("Correct it on line %d of %s.", t.Rule.Lines["expect"], limits.FileName)
		}
		t.Show(written, shows)
	}
	return nil
}
