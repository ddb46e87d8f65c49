package plan

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
)

// Schema is the JSON Schema of a plan for a model, derived from the Go types. Parse is more lenient.
var Schema = sync.OnceValue(func() json.RawMessage {
	number, text := &jsonschema.Schema{Type: "number"}, &jsonschema.Schema{Type: "string"}
	options := &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[any]():            {AnyOf: []*jsonschema.Schema{number.CloneSchemas(), text.CloneSchemas(), {Type: "object"}}},
		reflect.TypeFor[map[string]any](): {Type: "object"},
		reflect.TypeFor[channel.Value]():  {AnyOf: []*jsonschema.Schema{number, text, {Type: "array", Items: number.CloneSchemas()}}},
	}}
	derive := func(t reflect.Type) *jsonschema.Schema {
		schema, err := jsonschema.ForType(t, options)
		if err != nil {
			panic("a plan has no schema: " + err.Error())
		}
		tidySchema(schema, t)
		return schema
	}
	options.TypeSchemas[reflect.TypeFor[action.List]()] = derive(reflect.SliceOf(action.Flat()))
	schema := derive(reflect.TypeFor[Plan]())
	schema.Required = []string{"description", "actions"}
	encoded, _ := json.Marshal(schema) // it was made from types
	return encoded
})

// tidySchema adds the choices that fields' tags give. It drops null as a second type, and the
// ban on other keys: every request would pay for those, and some providers refuse them.
func tidySchema(schema *jsonschema.Schema, t reflect.Type) {
	if schema == nil {
		return
	}
	if len(schema.Types) == 2 {
		schema.Type, schema.Types = schema.Types[1], nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		tidySchema(schema, t.Elem())
	case reflect.Slice:
		tidySchema(schema.Items, t.Elem())
	case reflect.Map:
		tidySchema(schema.AdditionalProperties, t.Elem())
	case reflect.Struct:
		schema.AdditionalProperties = nil
		for _, field := range reflect.VisibleFields(t) {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Tag.Get("filled") != "" {
				delete(schema.Properties, key)
				schema.PropertyOrder = slices.DeleteFunc(schema.PropertyOrder, func(other string) bool { return other == key })
			}
			tidySchema(schema.Properties[key], field.Type)
			if choices := field.Tag.Get("enum"); choices != "" {
				for choice := range strings.SplitSeq(choices, ",") {
					schema.Properties[key].Enum = append(schema.Properties[key].Enum, choice)
				}
			}
		}
	}
}
