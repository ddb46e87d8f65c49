package action

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"tandem/internal/fault"
)

// A List is the actions of a plan. In JSON each is an object with its "type" beside its own keys.
type List []Action

// MarshalJSON implements json.Marshaler.
func (l List) MarshalJSON() ([]byte, error) {
	items := make([]json.RawMessage, len(l))
	for i, a := range l {
		keys, err := json.Marshal(a)
		if err != nil {
			return nil, err
		}
		items[i] = fmt.Appendf(nil, `{"type":%q`, TypeOf(a))
		if len(keys) > len("{}") {
			items[i] = append(items[i], ',')
		}
		items[i] = append(items[i], keys[1:]...)
	}
	return json.Marshal(items)
}

// UnmarshalJSON reads what MarshalJSON writes. What people and models write goes through Decode.
func (l *List) UnmarshalJSON(data []byte) error {
	var items []json.RawMessage
	if err := json.Unmarshal(data, &items); err != nil {
		return err
	}
	*l = make(List, len(items))
	for i, item := range items {
		var head struct{ Type string }
		err := json.Unmarshal(item, &head)
		if err == nil {
			(*l)[i], err = newAction(head.Type)
		}
		if err == nil {
			err = json.Unmarshal(item, (*l)[i])
		}
		if err != nil {
			return fmt.Errorf("action %d: %w", i+1, err)
		}
	}
	return nil
}

// Clone copies the actions, so that the copy can be expanded.
func (l List) Clone() (clone List, err error) {
	text, err := json.Marshal(l)
	if err != nil {
		return nil, err
	}
	return clone, json.Unmarshal(text, &clone)
}

func newAction(given string) (Action, error) {
	var names []string
	for _, t := range types {
		if t.Name == keyword(given) {
			return t.New(), nil
		}
		names = append(names, t.Name)
	}
	slices.Sort(names)
	return nil, fmt.Errorf(`"type" is %q, but must be one of %s%s`, given, strings.Join(names, ", "), fault.DidYouMean(keyword(given), names))
}

// keyword lets a word take any letter case, and the British spelling.
func keyword(given string) string {
	return strings.Replace(strings.ToLower(strings.TrimSpace(given)), "imise", "imize", 1)
}

// A reshaper is an action that may be written in a shape which its Go type does not have.
type reshaper interface{ reshape(keys map[string]any) }

// Decode makes an action from what a JSON or YAML parser produced, and validates it.
func Decode(item any) (Action, error) {
	object, err := Object(item)
	if err != nil {
		return nil, err
	}
	given, _ := object["type"].(string)
	a, err := newAction(given)
	if err != nil {
		return nil, err
	}
	delete(object, "type")
	splitLists(object, "knobs")
	if r, reshapes := a.(reshaper); reshapes {
		r.reshape(object)
	}
	if err := Fill(a, object); err != nil {
		return nil, err
	}
	return a, a.Validate()
}

// splitLists lets an item of a list, such as a knob, name several channels at once: it is repeated for each.
func splitLists(object map[string]any, key string) {
	items, isList := object[key].([]any)
	if !isList {
		return
	}
	split := []any{}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		names, several := fields["channel"].([]any)
		if !several {
			split = append(split, item)
		}
		for _, name := range names {
			one := maps.Clone(fields)
			one["channel"] = name
			split = append(split, one)
		}
	}
	object[key] = split
}

// Edit returns a copy of an action with new values for some of its keys.
func Edit(a Action, changes map[string]any) (Action, error) {
	text, err := json.Marshal(a)
	if err != nil {
		return nil, err
	}
	object := map[string]any{"type": TypeOf(a)}
	if err := json.Unmarshal(text, &object); err != nil {
		return nil, err
	}
	maps.Copy(object, changes)
	for i, key := range Members(a) {
		if value, changed := changes[key]; changed {
			object["writes"].([]any)[i].(map[string]any)["value"] = value // it is the JSON of a Write
			delete(object, key)
		}
	}
	return Decode(object)
}

// Members lists the keys by which an approver changes the values of a write to a group: writes.1, writes.2 and so on.
func Members(a Action) (keys []string) {
	if write, isWrite := a.(*Write); isWrite {
		for i := range write.Writes {
			keys = append(keys, fmt.Sprintf("writes.%d", i+1))
		}
	}
	return keys
}

// Editable lists the keys that an approver may change in an action: amounts, never channels or types.
func Editable(a Action) (keys []string) {
	for _, f := range fieldsOf(reflect.TypeOf(a)) {
		if f.Tag.Get("edit") != "" {
			keys = append(keys, keyOf(f))
		}
	}
	return keys
}

// Keys lists what an action takes besides "type".
func Keys(a Action) (keys []string) {
	for _, f := range fieldsOf(reflect.TypeOf(a)) {
		if f.Tag.Get("filled") == "" {
			keys = append(keys, keyOf(f))
		}
	}
	return keys
}

// fieldsOf lists the fields that JSON fills in a struct, or in the items of a list.
// A type that reads itself has none.
func fieldsOf(t reflect.Type) (fields []reflect.StructField) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	for _, f := range reflect.VisibleFields(t) {
		if key := keyOf(f); key != "" && key != "-" {
			fields = append(fields, f)
		}
	}
	return fields
}

func keyOf(f reflect.StructField) string {
	key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return key
}

// Fill sets the fields of a struct from an object, one key at a time, so that an error can name its key.
func Fill(to any, object map[string]any) error {
	checked, err := checkKeys(object, reflect.TypeOf(to))
	if err != nil {
		return err
	}
	object = checked.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		text, err := json.Marshal(map[string]any{key: object[key]})
		if err == nil {
			err = json.Unmarshal(text, to)
		}
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return wrongType(key, object[key], mismatch)
		}
		if err != nil {
			return fmt.Errorf("%q: %w", key, err)
		}
	}
	return nil
}

var typeNames = map[reflect.Kind]string{reflect.Float64: "a number", reflect.Int: "a whole number", reflect.String: "text",
	reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Struct: "an object", reflect.Map: "an object"}

// wrongType names the innermost key whose value does not fit.
func wrongType(key string, value any, mismatch *json.UnmarshalTypeError) error {
	path := strings.Split(mismatch.Field, ".")
	if object, nested := value.(map[string]any); nested && object[path[len(path)-1]] != nil {
		key, value = key+"."+path[len(path)-1], object[path[len(path)-1]]
	}
	given, _ := json.Marshal(value) // it has just been marshalled
	return fmt.Errorf("%q is %.80s, where %s is needed", key, given, typeNames[mismatch.Type.Kind()])
}

// Object takes what a parser produced as an object whose keys are ours: they may have any letter case, and a null counts as absent.
func Object(tree any) (map[string]any, error) {
	given, _ := tree.(map[string]any)
	object := make(map[string]any, len(given))
	for key, value := range given {
		key = strings.ToLower(strings.TrimSpace(key))
		if _, twice := object[key]; twice {
			return nil, fmt.Errorf("the key %q is given twice", key)
		}
		object[key] = value
	}
	maps.DeleteFunc(object, func(_ string, value any) bool { return value == nil })
	return object, nil
}

// checkKeys puts our own keys in lower case at any depth, and refuses one that a type lacks. The keys of a map are the user's, and stay.
func checkKeys(tree any, t reflect.Type) (_ any, err error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	fields := fieldsOf(t)
	switch given := tree.(type) {
	case []any:
		if len(given) > MostSteps { // before each item takes a Value's memory
			return nil, fmt.Errorf("a list takes at most %d items", MostSteps)
		}
		for i := 0; i < len(given) && err == nil && t.Kind() == reflect.Slice && len(fields) > 0; i++ {
			given[i], err = checkKeys(given[i], t.Elem())
		}
	case map[string]any:
		if t.Kind() == reflect.Struct && len(fields) > 0 {
			return checkFields(given, fields)
		}
		for _, key := range slices.Sorted(maps.Keys(given)) {
			if t.Kind() != reflect.Map {
				break
			}
			if given[key], err = checkKeys(given[key], t.Elem()); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	return tree, err
}

func checkFields(given map[string]any, fields []reflect.StructField) (any, error) {
	object, err := Object(given)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		at := slices.IndexFunc(fields, func(f reflect.StructField) bool { return keyOf(f) == key })
		if at < 0 {
			return nil, unknownKey(key, fields)
		}
		if object[key], err = checkKeys(object[key], fields[at].Type); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return object, nil
}

func unknownKey(key string, fields []reflect.StructField) error {
	var keys []string
	for _, f := range fields {
		keys = append(keys, keyOf(f))
	}
	if meant := fault.DidYouMean(key, keys); meant != "" {
		return fmt.Errorf("unknown key %q%s", key, meant)
	}
	return fmt.Errorf("unknown key %q (the keys here are %s)", key, strings.Join(keys, ", "))
}

// Flat is a struct with the keys of every action, which is how the API and a model's tool describe one.
var Flat = sync.OnceValue(func() reflect.Type {
	var names []string
	for _, t := range types {
		names = append(names, t.Name)
	}
	tag := fmt.Sprintf(`json:"type" enum:"%s"`, strings.Join(names, ","))
	fields := []reflect.StructField{{Name: "Type", Type: reflect.TypeFor[string](), Tag: reflect.StructTag(tag)}}
	for _, t := range types {
		for _, f := range fieldsOf(reflect.TypeOf(t.New())) {
			at := slices.IndexFunc(fields, func(other reflect.StructField) bool { return keyOf(other) == keyOf(f) })
			if at < 0 {
				fields = append(fields, reflect.StructField{Name: fmt.Sprint("Key", len(fields)), Type: f.Type, Tag: f.Tag})
			} else if fields[at].Type.Kind() == reflect.Pointer && f.Type.Kind() == reflect.Pointer && fields[at].Type != f.Type {
				fields[at].Type = reflect.TypeFor[any]() // as "until" is a wait's condition, and a correction's number
			}
		}
	}
	return reflect.StructOf(fields)
})
