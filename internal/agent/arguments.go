package agent

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// argumentsOf is the schema of a tool that takes an A, as Define describes.
func argumentsOf[A any](adjust []func(*jsonschema.Schema)) json.RawMessage {
	s, err := jsonschema.For[A](nil)
	if err != nil {
		panic("a tool's arguments have no schema: " + err.Error())
	}
	if t := reflect.TypeFor[A](); t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Tag.Get("json") == "" {
				Withhold(s, field.Name)
			}
		}
	}
	simplify(s)
	for _, change := range adjust {
		change(s)
	}
	text, _ := json.Marshal(s) // it was made from a type
	return text
}

// Withhold takes arguments out of a tool's schema.
func Withhold(s *jsonschema.Schema, names ...string) {
	withheld := func(name string) bool { return slices.Contains(names, name) }
	for _, name := range names {
		delete(s.Properties, name)
	}
	s.Required, s.PropertyOrder = slices.DeleteFunc(s.Required, withheld), slices.DeleteFunc(s.PropertyOrder, withheld)
}

// simplify drops what every request would pay for and some providers refuse: null as a
// second type, and the ban on other keys, which Call.Decode enforces anyway.
func simplify(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if len(s.Types) == 2 && s.Types[0] == "null" {
		s.Type, s.Types = s.Types[1], nil
	}
	if other := s.AdditionalProperties; other != nil && other.Type != "string" {
		s.AdditionalProperties = nil
	}
	simplify(s.Items)
	for _, property := range s.Properties {
		simplify(property)
	}
}

// inWords names a type as a schema's reader knows it.
func inWords(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float32, reflect.Float64:
		return "a number"
	}
	return "a whole number"
}
