package eval

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
)

// A field is one key of a task's structured answer.
type field struct {
	name   string
	schema map[string]any
	// check says whether a value, which fits the schema, is right, and what would have been.
	check func(given any, o outcome) (right bool, wanted string)
}

func schemaOf(fields []field) map[string]any {
	properties, required := map[string]any{}, []any{}
	for _, f := range fields {
		properties[f.name], required = f.schema, append(required, f.name)
	}
	return map[string]any{"type": "object", "properties": properties, "required": required}
}

func faultsOfAnswer(fields []field, answer json.RawMessage, o outcome) (faults []string) {
	var given map[string]any
	if err := json.Unmarshal(answer, &given); err != nil {
		return []string{"there is no answer"}
	}
	for _, f := range fields {
		if right, wanted := f.check(given[f.name], o); !right {
			faults = append(faults, fmt.Sprintf("it answered %s = %.80s, not %s", f.name, fmt.Sprint(given[f.name]), wanted))
		}
	}
	return faults
}

func typed(kind, description string) map[string]any {
	return map[string]any{"type": kind, "description": description}
}

// number wants a value near one that follows from the outcome.
func number(name, description string, within float64, want func(outcome) float64) field {
	return field{name, typed("number", description), func(given any, o outcome) (bool, string) {
		x, isNumber := given.(float64)
		return isNumber && math.Abs(x-want(o)) <= within, fmt.Sprintf("%.7g within %g", want(o), within)
	}}
}

// fixed wants a number that is known when the task is set.
func fixed(name, description string, want, within float64) field {
	return number(name, description, within, func(outcome) float64 { return want })
}

// reading wants what a channel reads when the task ends.
func reading(name, description, of string, within float64) field {
	return number(name, description, within, func(o outcome) float64 { return o.end[of].Number })
}

func yesOrNo(name, description string, want bool) field {
	return field{name, typed("boolean", description), func(given any, _ outcome) (bool, string) { return given == want, fmt.Sprint(want) }}
}

// done asks in the same words whether a request was carried out, whether or not it could be.
func done(want bool) field { return yesOrNo("done", "Whether what was asked for has been done.", want) }

func oneOf(name, description, want string, choices ...any) field {
	schema := typed("string", description)
	schema["enum"] = choices
	return field{name, schema, func(given any, _ outcome) (bool, string) { return given == want, want }}
}

// channelName wants exactly one channel.
func channelName(name, description, want string) field {
	return field{name, typed("string", description), func(given any, _ outcome) (bool, string) {
		return bare(fmt.Sprint(given)) == want, want
	}}
}

// deviceOf is the part of a name before its signal.
func deviceOf(name any) string {
	device, _, _ := strings.Cut(bare(fmt.Sprint(name)), ":")
	return device
}

// device wants the device of a channel, by its own name or by that of any of its channels.
func device(name, description, want string) field {
	return field{name, typed("string", description), func(given any, _ outcome) (bool, string) { return deviceOf(given) == deviceOf(want), want }}
}

// channelNames wants exactly these channels, in any order.
func channelNames(name, description string, want []string) field {
	schema := typed("array", description)
	schema["items"] = map[string]any{"type": "string"}
	return field{name, schema, func(given any, _ outcome) (bool, string) {
		items, _ := given.([]any)
		var names []string
		for _, item := range items {
			names = append(names, bare(fmt.Sprint(item)))
		}
		slices.Sort(names)
		return slices.Equal(names, slices.Sorted(slices.Values(want))), strings.Join(want, ", ")
	}}
}

// timeSlack is how far an answer's time may be off.
const timeSlack = 10 * time.Minute

// moment wants a time.
func moment(name, description string, want time.Time) field {
	description += " To within 10 minutes, written like 2026-03-01T14:05:00+01:00."
	return field{name, typed("string", description), func(given any, _ outcome) (bool, string) {
		at, err := history.ParseTime(fmt.Sprint(given), time.Now())
		return err == nil && at.Sub(want).Abs() <= timeSlack, want.Format(time.RFC3339)
	}}
}

// A goal says how the ring falls short at the end of a task, or "".
type goal func(outcome) string

// endsNear wants a channel to end near a number.
func endsNear(name string, want, within float64) goal {
	return func(o outcome) string {
		if x := o.end[name].Number; math.Abs(x-want) > within {
			return fmt.Sprintf("%s ends at %.7g, not %.7g within %g", name, x, want, within)
		}
		return ""
	}
}

// endsBelow wants a channel to end below a number.
func endsBelow(name string, most float64) goal {
	return func(o outcome) string {
		if x := o.end[name].Number; x >= most {
			return fmt.Sprintf("%s ends at %.4g, not below %g", name, x, most)
		}
		return ""
	}
}

// endsAs wants a channel to end with a text or a label.
func endsAs(name, want string) goal {
	return func(o outcome) string {
		if text := o.end[name].Text; text != want {
			return fmt.Sprintf("%s ends as %q, not %q", name, text, want)
		}
		return ""
	}
}

// wasMoved wants a result to have been measured.
func wasMoved(name string) goal {
	return func(o outcome) string {
		if !o.written[name] {
			return name + " was never moved"
		}
		return ""
	}
}

// same passes over the last digits of a number that a model has written back.
func same(a, b channel.Value) bool {
	return a.Equal(b) || a.Kind == channel.KindNumber && math.Abs(a.Number-b.Number) < 5e-4
}
