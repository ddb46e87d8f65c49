package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// Malformed is the fault of a plan that cannot be understood.
var Malformed = fault.Define("plan.invalid", fault.Invalid, "Correct the plan. docs/plans.md describes each action.")

var (
	axisKeys      = []string{"channel", "relative", "start", "stop", "steps", "values"}
	conditionKeys = []string{"channel", "above", "below", "equals"}

	// actionKeys lists what each type of action takes besides "type".
	actionKeys = map[string][]string{
		"read":     {"channels", "channel"},
		"write":    {"channel", "for_each", "value", "writes", "relative"},
		"wait":     {"seconds", "until", "timeout"},
		"scan":     slices.Concat(axisKeys, []string{"for_each", "outer", "dwell", "read", "samples", "interval"}),
		"cycle":    {"channel", "for_each", "low", "high", "cycles", "decay", "dwell", "value"},
		"optimize": {"knobs", "relative", "objective", "max_evaluations", "keep", "dwell", "samples", "interval"},
	}
	nestedKeys = map[string][]string{
		"outer":     axisKeys,
		"until":     conditionKeys,
		"writes":    {"channel", "value"},
		"knobs":     {"channel", "min", "max"},
		"objective": {"goal", "read", "combine", "target"},
	}
)

// Parse reads a plan in JSON or YAML, and checks all that can be checked without a machine.
func Parse(text string) (Plan, error) {
	if len(text) > MaxFileMB<<20 {
		return Plan{}, Malformed.New("the plan is larger than %d MB", MaxFileMB).WithHint("Split it into several plans.")
	}
	tree, err := userfile.Tree(text)
	if err != nil {
		return Plan{}, Malformed.New("the plan cannot be read: %w", err)
	}
	p, err := decodePlan(tree)
	if err != nil {
		return Plan{}, Malformed.New("%w", err)
	}
	return p, nil
}

func decodePlan(tree any) (p Plan, err error) {
	top, ok := tree.(map[string]any)
	if !ok {
		return p, errors.New(`a plan is an object with a list of "actions"`)
	}
	if err := knownKeys(top, []string{"description", "guards", "actions"}); err != nil {
		return p, err
	}
	actions, _ := top["actions"].([]any)
	if len(actions) == 0 || len(actions) > maxActions {
		return p, fmt.Errorf(`a plan needs a list of 1 to %d "actions"`, maxActions)
	}
	if err := knownKeys(top["guards"], slices.Concat(conditionKeys, []string{"hold", "max_pause", "park"})); err != nil {
		return p, fmt.Errorf("guards: %w", err)
	}
	delete(top, "actions")
	if err := fill(&p, top); err != nil {
		return p, err
	}
	for i, guard := range p.Guards {
		if err := guard.validate(); err != nil {
			return p, fmt.Errorf("guard %d: %w", i+1, err)
		}
	}
	p.Actions = make([]Action, len(actions))
	for i, item := range actions {
		if p.Actions[i], err = decodeAction(item); err != nil {
			return p, fmt.Errorf("action %d: %w", i+1, err)
		}
	}
	return p, nil
}

func decodeAction(item any) (a Action, err error) {
	object, _ := item.(map[string]any)
	given, _ := object["type"].(string)
	kind := word(given)
	if actionKeys[kind] == nil {
		kinds := slices.Sorted(maps.Keys(actionKeys))
		return a, fmt.Errorf(`"type" is %q, but must be one of %s%s`, given, strings.Join(kinds, ", "), fault.DidYouMean(kind, kinds))
	}
	object["type"] = kind
	if err := knownKeys(object, append([]string{"type"}, actionKeys[kind]...)); err != nil {
		return a, err
	}
	for key, keys := range nestedKeys {
		if err := knownKeys(object[key], keys); err != nil {
			return a, fmt.Errorf("%s: %w", key, err)
		}
	}
	outer, _ := object["outer"].(map[string]any)
	for _, axis := range []map[string]any{object, outer} {
		if values, _ := axis["values"].([]any); len(values) > maxSteps { // before each takes a Value's memory
			return a, fmt.Errorf(`a scan takes at most %d "values"`, maxSteps)
		}
	}
	if err := fill(&a, object); err != nil {
		return a, err
	}
	return a, a.validate()
}

// word lets a keyword take any letter case, and the British spelling.
func word(given string) string {
	return strings.Replace(strings.ToLower(strings.TrimSpace(given)), "imise", "imize", 1)
}

// knownKeys checks an object, or each object of a list.
func knownKeys(tree any, keys []string) error {
	items, _ := tree.([]any)
	for _, item := range append(items, tree) {
		object, _ := item.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if slices.Contains(keys, key) {
				continue
			}
			if meant := fault.DidYouMean(key, keys); meant != "" {
				return fmt.Errorf("unknown key %q%s", key, meant)
			}
			return fmt.Errorf("unknown key %q (the keys here are %s)", key, strings.Join(keys, ", "))
		}
	}
	return nil
}

// fill sets the fields of a struct one key at a time, so that an error can name its key.
func fill(to any, object map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		text, err := json.Marshal(map[string]any{key: object[key]})
		if err == nil {
			err = json.Unmarshal(text, to)
		}
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			given, _ := json.Marshal(object[key]) // it has just been marshalled
			return fmt.Errorf("%q is %.80s, where %s is needed", key, given, map[reflect.Kind]string{reflect.Float64: "a number",
				reflect.Int: "a whole number", reflect.String: "text", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Struct: "an object"}[mismatch.Type.Kind()])
		}
		if err != nil {
			return fmt.Errorf("%q: %w", key, err)
		}
	}
	return nil
}
