package procedure

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/machine/plan"
	"tandem/internal/userfile"
)

// A template is a plan with "parameters". A key or a value that is $NAME stands for one, and -$NAME for a number's negative.
// Values are put into the parsed plan and never into its text, so none can change its shape.
type template struct {
	file        string
	description string
	parameters  []Parameter
	plan        map[string]any
}

func parseTemplate(file, text string) (t template, err error) {
	t.file = file
	if err := t.parse(text); err != nil {
		return t, Bad.New("%s: %w", file, err)
	}
	return t, nil
}

func (t *template) parse(text string) error {
	tree, err := userfile.Data(text)
	if err != nil {
		return err
	}
	if t.plan, err = action.Object(tree); err != nil {
		return err
	}
	if t.plan["actions"] == nil {
		return errors.New(`a plan is an object with a list of "actions"`)
	}
	t.description, _ = t.plan["description"].(string)
	t.description = strings.TrimSpace(t.description)
	declared, isMap := t.plan["parameters"].(map[string]any)
	if !isMap && t.plan["parameters"] != nil {
		return errors.New(`"parameters" is a map, with an entry such as {type: number, default: 1} for each`)
	}
	delete(t.plan, "parameters")
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		p, err := parseParameter(name, declared[name])
		if err != nil {
			return fmt.Errorf("parameter %s: %w", name, err)
		}
		t.parameters = append(t.parameters, p)
	}
	written := writtenIn(t.plan, false)
	for i, p := range t.parameters {
		t.parameters[i].Written = slices.Contains(written, p.Name)
	}
	required := slices.DeleteFunc(slices.Clone(t.parameters), func(p Parameter) bool { return !p.Required })
	t.parameters = append(required, slices.DeleteFunc(t.parameters, func(p Parameter) bool { return p.Required })...)
	return t.checkUses()
}

func parseParameter(name string, tree any) (p Parameter, err error) {
	if !namePattern().MatchString(name) {
		return p, errors.New("its name may have only letters, digits, _ and -")
	}
	keys, isMap := tree.(map[string]any)
	if !isMap {
		keys = map[string]any{"default": tree}
	}
	var declared struct {
		Type        string `json:"type"`
		Default     any    `json:"default"`
		Description string `json:"description"`
	}
	if err := action.Fill(&declared, keys); err != nil {
		return p, err
	}
	hasDefault := slices.ContainsFunc(slices.Collect(maps.Keys(keys)), func(key string) bool { return strings.EqualFold(key, "default") })
	p = Parameter{Name: name, Required: !hasDefault || tree == nil, Default: declared.Default, Description: declared.Description}
	switch kind := strings.ToLower(cmp.Or(declared.Type, typeOf(p.Default))); {
	case kind == "channels":
		p.Types, p.Items = []string{"string", "array"}, []string{"string"}
	case typeWords[kind] != "" && kind != "null":
		p.Types = []string{kind}
	case kind != "any":
		return p, fmt.Errorf(`"type" is %q, but must be string, number, integer, boolean, channels, array, object or any`, declared.Type)
	}
	if p.Default != nil {
		p.Default, err = p.fit(p.Default)
	}
	return p, err
}

func typeOf(value any) string {
	switch value.(type) {
	case float64:
		return "number"
	case bool:
		return "boolean"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "string"
}

// reference reads $NAME or -$NAME.
func reference(text string) (name string, negated, is bool) {
	text, negated = strings.CutPrefix(text, "-")
	name, is = strings.CutPrefix(text, "$")
	return name, negated, is && namePattern().MatchString(name)
}

// writtenIn lists the parameters that stand for channels to set, within a part of a plan. isTarget says that the part itself names such.
func writtenIn(tree any, isTarget bool) (names []string) {
	switch node := tree.(type) {
	case string:
		if name, _, is := reference(node); is && isTarget {
			return []string{name}
		}
	case []any:
		for _, item := range node {
			names = append(names, writtenIn(item, isTarget)...)
		}
	case map[string]any:
		if kind, _ := node["type"].(string); strings.EqualFold(kind, "read") || strings.EqualFold(kind, "wait") {
			return nil
		}
		for key, value := range node {
			names = append(names, writtenIn(key, isTarget)...)
			if key = strings.ToLower(key); key != "guards" && key != "constraints" {
				names = append(names, writtenIn(value, key == "channel" || key == "for_each" || key == "moves")...)
			}
		}
	}
	return names
}

// checkUses refuses a reference to no parameter, and a parameter that would be accepted and then ignored.
func (t *template) checkUses() error {
	var names, used []string
	var visit func(tree any)
	visit = func(tree any) {
		switch node := tree.(type) {
		case string:
			if name, _, is := reference(node); is {
				used = append(used, name)
			}
		case []any:
			for _, item := range node {
				visit(item)
			}
		case map[string]any:
			for key, value := range node {
				visit(key)
				visit(value)
			}
		}
	}
	visit(t.plan)
	for _, p := range t.parameters {
		names = append(names, p.Name)
	}
	for _, name := range slices.Sorted(slices.Values(used)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf(`$%s is not among its "parameters"%s`, name, fault.DidYouMean(name, names))
		}
	}
	for _, name := range names {
		if !slices.Contains(used, name) {
			return fmt.Errorf("the parameter %s is never used: write $%s where it belongs", name, name)
		}
	}
	return nil
}

// fill makes the plan for some values.
func (t template) fill(name string, given map[string]any) (plan.Plan, error) {
	values, err := bind(name, t.parameters, given)
	if err != nil {
		return plan.Plan{}, err
	}
	for _, p := range t.parameters {
		if values[p.Name] == nil {
			values[p.Name] = p.Default
		}
	}
	tree, err := substitute(t.plan, values)
	if err != nil {
		return plan.Plan{}, BadParameters.New("%s: %w", name, err)
	}
	filled := tree.(map[string]any) // it was one
	if guards, listed := filled["guards"].([]any); listed {
		filled["guards"] = slices.DeleteFunc(guards, func(guard any) bool {
			keys, _ := guard.(map[string]any)
			_, named := keys["channel"]
			return named && keys["channel"] == nil
		})
	}
	filled["description"] = Procedure{Description: t.description}.Gist()
	p, err := plan.Decode(filled)
	if err != nil {
		return p, fmt.Errorf("%s: %w", t.file, err)
	}
	return p, nil
}

// substitute copies a tree with its references replaced. As a key, a list gives an entry for each item, and no value gives none.
func substitute(tree any, values map[string]any) (_ any, err error) {
	switch node := tree.(type) {
	case string:
		name, negated, is := reference(node)
		number, isNumber := values[name].(float64)
		switch {
		case !is || values == nil:
		case negated && isNumber:
			return -number, nil
		case negated && values[name] != nil:
			return nil, fmt.Errorf("%s needs %s to be a number", node, name)
		default:
			return substitute(values[name], nil) // a copy, in which $ means nothing
		}
	case []any:
		list := make([]any, len(node))
		for i := 0; i < len(node) && err == nil; i++ {
			list[i], err = substitute(node[i], values)
		}
		return list, err
	case map[string]any:
		return substituteKeys(node, values)
	}
	return tree, nil
}

func substituteKeys(node, values map[string]any) (map[string]any, error) {
	object := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(node)) {
		spelt, err := substitute(key, values)
		if err != nil {
			return nil, err
		}
		keys, several := spelt.([]any)
		if !several && spelt != nil {
			keys = []any{spelt}
		}
		for _, each := range keys {
			name, isText := each.(string)
			if _, twice := object[name]; twice || !isText {
				return nil, fmt.Errorf("%s gives %s, which is given twice or is no name", key, spell(each))
			}
			if object[name], err = substitute(node[key], values); err != nil {
				return nil, err
			}
		}
	}
	return object, nil
}
