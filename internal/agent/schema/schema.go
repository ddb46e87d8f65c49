// Package schema checks results against a JSON Schema that a person or a model has written.
// No schema can make it fetch anything, recurse without end, or grow past a bound.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"tandem/internal/fault"
)

// mostParts bounds a schema's values, with every reference written out.
const mostParts = 10_000

// Bad is the fault of a schema that cannot be used.
var Bad = fault.Define("agent.bad_schema", fault.Invalid, "Write a JSON Schema of draft 7 or 2020-12 whose references lead into its own $defs, and never back to themselves.")

// A Schema is ready to check results.
type Schema struct {
	Text     string // as JSON
	resolved *jsonschema.Resolved
}

// New reads a schema.
func New(declared map[string]any) (*Schema, error) {
	var parsed jsonschema.Schema
	s := &Schema{}
	text, err := json.Marshal(declared)
	if s.Text = string(text); err == nil {
		err = finite(declared, declared, new(int))
	}
	if err == nil {
		err = json.Unmarshal(text, &parsed)
	}
	if err == nil {
		s.resolved, err = parsed.Resolve(nil)
	}
	if err != nil {
		return nil, Bad.New("the result's schema cannot be used: %s", err)
	}
	return s, nil
}

// finite follows every reference, as the validator would: one that leads back to itself would overflow its stack.
func finite(root map[string]any, value any, parts *int) error {
	if *parts++; *parts > mostParts {
		return fmt.Errorf("it refers to itself, or has more than %d parts", mostParts)
	}
	children, _ := value.([]any)
	object, _ := value.(map[string]any)
	for key, child := range object {
		switch text, isText := child.(string); {
		case isText && key == "$ref":
			table, name, _ := strings.Cut(strings.TrimPrefix(text, "#/"), "/")
			definitions, _ := root[table].(map[string]any)
			if child = definitions[name]; child == nil || strings.ContainsAny(name, "/~%") || !strings.HasPrefix(text, "#/") {
				return fmt.Errorf("%.100q is none of its own definitions", text)
			}
		case isText && (key == "$dynamicRef" || key == "$id" && *parts > 1):
			return fmt.Errorf("%s is not supported there", key)
		}
		children = append(children, child)
	}
	for _, child := range children {
		if err := finite(root, child, parts); err != nil {
			return err
		}
	}
	return nil
}

// Validate says what is wrong with a result, if anything.
func (s *Schema) Validate(result json.RawMessage) error {
	var value any
	if json.Unmarshal(result, &value) != nil {
		return errors.New("it is missing, or is not JSON")
	}
	return s.resolved.Validate(value)
}
