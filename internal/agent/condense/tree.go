// Package condense makes JSON small enough for a model to take in. It knows the shapes of data, and
// no tool or action: many numbers become their statistics, and long lists and texts lose their middles.
package condense

import (
	"bytes"
	"encoding/json"
	"slices"
)

// An Object is a JSON object that keeps its order, since what comes first is read first.
// The other values of a tree are []any, json.Number, string, bool and nil.
type Object []Field

// A Field is one entry of an Object.
type Field struct {
	Key   string
	Value any
}

// Get returns the value of a key, or nil.
func (o Object) Get(key string) any {
	if at := slices.IndexFunc(o, func(f Field) bool { return f.Key == key }); at >= 0 {
		return o[at].Value
	}
	return nil
}

// Text returns the string at a key, or "".
func (o Object) Text(key string) string {
	text, _ := o.Get(key).(string)
	return text
}

// Without returns a copy that lacks some keys.
func (o Object) Without(keys ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(f Field) bool { return slices.Contains(keys, f.Key) })
}

// TreeOf returns the tree of a value's JSON.
func TreeOf(value any) (any, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return parse(decoder), nil
}

// parse reads what json.Marshal wrote, so no token fails.
func parse(decoder *json.Decoder) any {
	token, _ := decoder.Token()
	opening, nested := token.(json.Delim)
	if !nested {
		return token
	}
	list, object := []any{}, Object{}
	for decoder.More() {
		if opening == '[' {
			list = append(list, parse(decoder))
		} else {
			key, _ := parse(decoder).(string)
			object = append(object, Field{key, parse(decoder)})
		}
	}
	_, _ = decoder.Token()
	if opening == '[' {
		return list
	}
	return object
}

// JSON writes a tree.
func JSON(tree any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	var write func(any)
	separate := func(i int) {
		if i > 0 {
			text.WriteByte(',')
		}
	}
	write = func(value any) {
		switch value := value.(type) {
		case Object:
			text.WriteByte('{')
			for i, field := range value {
				separate(i)
				write(field.Key)
				text.WriteByte(':')
				write(field.Value)
			}
			text.WriteByte('}')
		case []any:
			text.WriteByte('[')
			for i, entry := range value {
				separate(i)
				write(entry)
			}
			text.WriteByte(']')
		default:
			_ = encoder.Encode(value) // a tree's leaves always encode
			text.Truncate(text.Len() - 1)
		}
	}
	write(tree)
	return text.String()
}

// mapChildren returns a copy of a list or an object with each value changed, and any other value as it is.
func mapChildren(tree any, change func(any) any) any {
	switch tree := tree.(type) {
	case Object:
		changed := make(Object, len(tree))
		for i, field := range tree {
			changed[i] = Field{field.Key, change(field.Value)}
		}
		return changed
	case []any:
		changed := make([]any, len(tree))
		for i, entry := range tree {
			changed[i] = change(entry)
		}
		return changed
	}
	return tree
}

// MapObjects returns a tree in which every object has been changed, from the top down.
func MapObjects(tree any, change func(Object) Object) any {
	if object, is := tree.(Object); is {
		tree = change(object)
	}
	return mapChildren(tree, func(child any) any { return MapObjects(child, change) })
}
