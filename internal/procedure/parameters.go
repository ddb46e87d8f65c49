package procedure

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// A Parameter is one thing that a procedure takes.
type Parameter struct {
	Name        string   `json:"name"`
	Types       []string `json:"types,omitempty" doc:"Those of JSON. With none, it takes anything."`
	Items       []string `json:"items,omitempty" doc:"The types of an array's items."`
	Choices     []any    `json:"choices,omitempty"`
	Required    bool     `json:"required"`
	Default     any      `json:"default,omitempty"`
	Description string   `json:"description,omitempty"`
	Written     bool     `json:"written,omitempty" doc:"It names channels that the procedure sets, as far as its text shows."`
}

var typeWords = map[string]string{"string": "text", "number": "a number", "integer": "a whole number",
	"boolean": "true or false", "array": "a list", "object": "a map", "null": "null"}

// Takes says in words what the parameter accepts.
func (p Parameter) Takes() string {
	var words []string
	for _, choice := range p.Choices {
		words = append(words, spell(choice))
	}
	for _, name := range p.Types {
		if len(p.Choices) == 0 && name != "null" {
			words = append(words, typeWords[name])
		}
	}
	if len(words) == 0 {
		return "anything"
	}
	return strings.Join(words, " or ")
}

func spell(value any) string {
	text, _ := json.Marshal(value) // it came from JSON or YAML
	return string(text)
}

// String is the parameter as a signature has it.
func (p Parameter) String() string {
	if p.Required {
		return p.Name
	}
	return p.Name + "=" + spell(p.Default)
}

// fit gives a value the parameter's type. Text, which is all that a command line has, is read as that type.
func (p Parameter) fit(value any) (any, error) {
	fitted, fits := fitTypes(value, p.Types, p.Items)
	if fits && fitted != nil && len(p.Choices) > 0 {
		fits = slices.ContainsFunc(p.Choices, func(choice any) bool { return spell(choice) == spell(fitted) })
	}
	if !fits {
		takes := p.Takes()
		if len(p.Items) == 1 && slices.Contains(p.Types, "array") {
			takes += ", each item " + typeWords[p.Items[0]]
		}
		return nil, fmt.Errorf("%s is %.80s, where it takes %s", p.Name, spell(value), takes)
	}
	return fitted, nil
}

func fitTypes(value any, types, items []string) (fitted any, fits bool) {
	takes := func(name string) bool { return slices.Contains(types, name) }
	if text, isText := value.(string); isText {
		if value, fits = fromText(text, types); !fits {
			return nil, false
		}
	}
	switch v := value.(type) {
	case nil:
		fits = takes("null")
	case string:
		fits = takes("string")
	case bool:
		fits = takes("boolean")
	case float64:
		fits = takes("number") || takes("integer") && v == math.Trunc(v)
	case map[string]any:
		fits = takes("object")
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			if list[i], fits = fitTypes(item, items, nil); !fits {
				return nil, false
			}
		}
		return list, takes("array") || len(types) == 0
	}
	if !fits && value != nil && takes("array") { // one item needs no list
		return fitTypes([]any{value}, types, items)
	}
	return value, fits || len(types) == 0
}

// fromText reads text as one of some types. It stays text if that is wanted, unless it is plainly a list and a list is wanted too.
func fromText(text string, types []string) (value any, read bool) {
	takes := func(name string) bool { return slices.Contains(types, name) }
	bare := strings.TrimSpace(text)
	switch {
	case takes("array") && strings.HasPrefix(bare, "[") && strings.HasSuffix(bare, "]"), takes("object") && strings.HasPrefix(bare, "{"):
		value, err := userfile.Data(bare)
		return value, err == nil
	case takes("array") && strings.Contains(bare, ","):
		var items []any
		for item := range strings.SplitSeq(bare, ",") {
			items = append(items, strings.TrimSpace(item))
		}
		return items, true
	case takes("boolean") && (strings.EqualFold(bare, "true") || strings.EqualFold(bare, "false")):
		return strings.EqualFold(bare, "true"), true
	case takes("number") || takes("integer") || len(types) == 0:
		return userfile.Scalar(bare), true
	}
	return text, true
}

// bind checks given values against a procedure's parameters. It adds no default.
func bind(procedure string, parameters []Parameter, given map[string]any) (map[string]any, error) {
	var names, missing, signature []string
	for _, p := range parameters {
		names, signature = append(names, p.Name), append(signature, p.String())
	}
	refuse := func(format string, args ...any) error {
		return BadParameters.New(format, args...).WithHint("It is called as %s(%s).", procedure, strings.Join(signature, ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return nil, refuse("%s has no parameter %.60q%s", procedure, name, fault.DidYouMean(name, names))
		}
	}
	bound := map[string]any{}
	for _, p := range parameters {
		value := given[p.Name]
		if value == nil { // models often give null for what they mean to leave out
			if p.Required {
				missing = append(missing, p.Name)
			}
			continue
		}
		var err error
		if bound[p.Name], err = p.fit(value); err != nil {
			return nil, refuse("%s: %w", procedure, err)
		}
	}
	if len(missing) > 0 {
		return nil, refuse("%s needs %s", procedure, strings.Join(missing, ", "))
	}
	return bound, nil
}

// Schema is the JSON Schema of a procedure's parameters, as a model's tool has it.
func (p Procedure) Schema() json.RawMessage {
	properties, required := map[string]any{}, []string{}
	for _, parameter := range p.Parameters {
		property := schemaOf(parameter.Types, parameter.Items)
		if len(parameter.Choices) > 0 {
			property["enum"] = parameter.Choices
		}
		description := parameter.Description
		if parameter.Required {
			required = append(required, parameter.Name)
		} else if parameter.Default != nil {
			description = strings.TrimSpace(description + " By default " + spell(parameter.Default) + ".")
		}
		if description != "" {
			property["description"] = description
		}
		properties[parameter.Name] = property
	}
	return json.RawMessage(spell(map[string]any{"type": "object", "properties": properties, "required": required}))
}

func schemaOf(types, items []string) map[string]any {
	var choices []map[string]any
	for _, name := range types {
		switch name {
		case "null":
		case "array":
			choices = append(choices, map[string]any{"type": name, "items": schemaOf(items, nil)})
		default:
			choices = append(choices, map[string]any{"type": name})
		}
	}
	switch len(choices) {
	case 0:
		return map[string]any{}
	case 1:
		return choices[0]
	}
	return map[string]any{"anyOf": choices}
}
