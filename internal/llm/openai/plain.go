package openai

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tandem/internal/llm"
	"tandem/internal/llm/wire"
)

// Gemini has refused a property without one type, and an object without properties. It is asked
// for such values as JSON text, and they are turned back before a tool sees them.

func schemaOf(tool llm.Tool) (schema object) {
	_ = json.Unmarshal(wire.Schema(tool), &schema) // tools are made with a JSON object
	delete(schema, "additionalProperties")         // the arguments as a whole cannot be text
	return schema
}

// typeOf is a schema's only type besides null, or "".
func typeOf(schema object) string {
	types, several := schema["type"].([]any)
	if !several {
		return stringAt(schema, "type")
	}
	if types = slices.DeleteFunc(slices.Clone(types), func(t any) bool { return t == "null" }); len(types) != 1 {
		return ""
	}
	name, _ := types[0].(string)
	return name
}

func objectAt(fields object, key string) object {
	inner, _ := fields[key].(object)
	return inner
}

func isFreeForm(schema object) bool {
	kind := typeOf(schema)
	return kind == "" || kind == "object" && (len(objectAt(schema, "properties")) == 0 || schema["additionalProperties"] == true)
}

func plainSchema(schema object) object {
	if isFreeForm(schema) {
		return object{"type": "string", "description": strings.TrimSpace(stringAt(schema, "description") + " Written as JSON text.")}
	}
	plain := maps.Clone(schema)
	plain["type"] = typeOf(schema)
	delete(plain, "additionalProperties")
	switch plain["type"] {
	case "array":
		plain["items"] = plainSchema(objectAt(schema, "items"))
	case "object":
		declared, properties := objectAt(schema, "properties"), object{}
		for name := range declared {
			properties[name] = plainSchema(objectAt(declared, name))
		}
		plain["properties"] = properties
	}
	return plain
}

func restoreArguments(calls []llm.Call, tools []llm.Tool) {
	for i, call := range calls {
		if at := slices.IndexFunc(tools, func(t llm.Tool) bool { return t.Name == call.Name }); at >= 0 {
			calls[i].Arguments = string(restore(json.RawMessage(call.Arguments), schemaOf(tools[at])))
		}
	}
}

// restore leaves what does not fit the schema as it is, for the tool to refuse.
func restore(value json.RawMessage, schema object) json.RawMessage {
	var text string
	var list []json.RawMessage
	var fields map[string]json.RawMessage
	switch {
	case isFreeForm(schema):
		if json.Unmarshal(value, &text) == nil && json.Valid([]byte(text)) {
			return json.RawMessage(text)
		}
	case json.Unmarshal(value, &list) == nil:
		for i := range list {
			list[i] = restore(list[i], objectAt(schema, "items"))
		}
		value, _ = json.Marshal(list) // every part is valid JSON
	case json.Unmarshal(value, &fields) == nil:
		for name := range fields {
			if declared := objectAt(objectAt(schema, "properties"), name); declared != nil {
				fields[name] = restore(fields[name], declared)
			}
		}
		value, _ = json.Marshal(fields)
	}
	return value
}
