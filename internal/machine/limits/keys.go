package limits

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

var (
	keys = []string{"min", "max", "allowed", "writable", "units", "max_step", "max_rate", "readback",
		"tolerance", "timeout", "restore", "approach", "overshoot", "requires", "halt", "expect"}
	conditionKeys = []string{"channel", "equals", "above", "below"}
)

// readValue checks what the file gives for a key, and returns it as a float64, a bool,
// a string, sorted []channel.Value, sorted []channel.Condition, a Halt or a map of values.
func readValue(key string, plain any) (any, error) {
	switch key {
	case "min", "max":
		return number(key, plain)
	case "tolerance":
		x, err := number(key, plain)
		if err == nil && x < 0 {
			err = errors.New("tolerance cannot be negative")
		}
		return x, err
	case "timeout":
		text, isText := plain.(string)
		if !isText {
			text = spell(plain)
		}
		d, err := config.ParseDuration(text)
		if err == nil && d == 0 {
			err = errors.New("timeout must be more than 0")
		}
		return d.Seconds(), err
	case "max_step", "max_rate", "overshoot":
		x, err := number(key, plain)
		if err == nil && x <= 0 {
			err = fmt.Errorf("%s must be more than 0; to forbid every move, write writable = false", key)
		}
		return x, err
	case "writable", "restore":
		if _, ok := plain.(bool); !ok {
			return nil, fmt.Errorf("%s must be true or false, without quotes, not %s", key, spell(plain))
		}
		return plain, nil
	case "units", "readback":
		return text(key, plain)
	case "approach":
		side, _ := plain.(string)
		if side = strings.ToLower(side); side != "below" && side != "above" {
			return nil, fmt.Errorf(`approach must be "below" or "above", not %s`, spell(plain))
		}
		return side, nil
	case "allowed":
		return allowed(plain)
	case "requires":
		return conditions(plain)
	case "halt":
		return halt(plain)
	case "expect":
		return expect(plain)
	}
	return nil, unknownKey(key, keys)
}

func unknownKey(key string, known []string) error {
	return fmt.Errorf("unknown key %q%s", key, cmp.Or(suggest(key, known), " (the keys here are "+strings.Join(known, ", ")+")"))
}

// suggest prefers the longer keys, or "maxstep" and "max_stp" would be taken for "max".
func suggest(key string, known []string) string {
	longestFirst := slices.SortedStableFunc(slices.Values(known), func(a, b string) int { return len(b) - len(a) })
	return fault.DidYouMean(key, longestFirst)
}

func number(key string, plain any) (float64, error) {
	x, ok := plain.(float64)
	if _, isText := plain.(string); isText {
		return 0, fmt.Errorf("%s must be a number, without quotes or units, not the text %s", key, spell(plain))
	}
	if !ok || !channel.Finite(x) {
		return 0, fmt.Errorf("%s must be one finite number, not %s", key, spell(plain))
	}
	return x, nil
}

func text(key string, plain any) (string, error) {
	s, _ := plain.(string)
	if strings.TrimSpace(s) == "" {
		return "", fmt.Errorf("%s must be text in quotes, not %s", key, spell(plain))
	}
	return strings.TrimSpace(s), nil
}

func scalar(key string, plain any) (channel.Value, error) {
	v, err := channel.ValueOf(plain)
	if err != nil || v.Kind != channel.KindText && (v.Kind != channel.KindNumber || !channel.Finite(v.Number)) {
		return v, fmt.Errorf("%s takes finite numbers and text, not %s", key, spell(plain))
	}
	// A plan from the same editor would match it, and the damaged text would be written.
	if strings.ContainsRune(v.Text, utf8.RuneError) {
		return v, fmt.Errorf("%s has a character that was not saved as UTF-8, in %s", key, spell(plain))
	}
	return v, nil
}

func allowed(plain any) ([]channel.Value, error) {
	items, ok := plain.([]any)
	if !ok {
		return nil, fmt.Errorf(`allowed must be a list, such as ["Off", "On"], not %s`, spell(plain))
	}
	values := make([]channel.Value, len(items))
	for i, item := range items {
		var err error
		if values[i], err = scalar("allowed", item); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(values, compareValues)
	return slices.CompactFunc(values, channel.Value.Equal), nil
}

func compareValues(a, b channel.Value) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Number, b.Number), cmp.Compare(a.Text, b.Text))
}

func conditions(plain any) ([]channel.Condition, error) {
	shape := errors.New(`requires must be a list of conditions, such as [{channel = "FB:MODE", equals = "Off"}]`)
	items, ok := plain.([]any)
	if !ok {
		return nil, shape
	}
	list := make([]channel.Condition, len(items))
	for i, item := range items {
		pairs, ok := item.([]setting)
		if !ok {
			return nil, shape
		}
		for _, pair := range pairs {
			var err error
			var bound float64
			switch c := &list[i]; pair.key {
			case "channel":
				c.Channel, err = text(pair.key, pair.value)
			case "equals":
				c.Equals, err = scalar(pair.key, pair.value)
			case "above":
				bound, err = number(pair.key, pair.value)
				c.Above = &bound
			case "below":
				bound, err = number(pair.key, pair.value)
				c.Below = &bound
			default:
				err = unknownKey(pair.key, conditionKeys)
			}
			if err != nil {
				return nil, faultAt(pair.line, "%v", err)
			}
		}
	}
	return sortConditions(list), nil
}

func sortConditions(list []channel.Condition) []channel.Condition {
	slices.SortFunc(list, func(a, b channel.Condition) int { return cmp.Compare(spell(a), spell(b)) })
	return slices.CompactFunc(list, func(a, b channel.Condition) bool { return spell(a) == spell(b) })
}

// spell writes a value so that no other has the same text.
func spell(value any) string {
	switch v := value.(type) {
	case float64:
		return channel.FormatNumber(v)
	case []any:
		return "a list"
	case []setting:
		return "a table"
	}
	encoded, _ := json.Marshal(value) // text, booleans, values and conditions with finite bounds always encode
	return string(encoded)
}
