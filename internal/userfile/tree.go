package userfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	mostNodes = 1_000_000 // with YAML's aliases expanded
	mostMarks = 300_000   // YAML's parser takes up to 500 bytes for each, before any item can be counted
	mostDepth = 40
)

// Tree reads JSON or YAML into maps, lists, float64s, strings and booleans.
//
// Keys are put in lower case, a key that is given twice is an error, and one whose
// value is null is left out. Only plain decimals are numbers: what YAML would guess
// at, such as 0x10, 010 or .nan, stays text. In braces a null must be spelt out,
// because YAML reads {value: 1,5} and {relative:true} as having a key with no value.
// A list whose spacing shows decimal commas is an error.
func Tree(text string) (any, error) { return treeReader{}.read(text) }

// Data is Tree for a user's own data, such as a schema: its keys stay as they are written, and so do its nulls.
func Data(text string) (any, error) { return treeReader{verbatim: true}.read(text) }

type treeReader struct{ verbatim bool }

func (r treeReader) read(text string) (any, error) {
	if json.Valid([]byte(text)) {
		if jsonItems(text) > mostNodes {
			return nil, errTooBig
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		return r.jsonTree(text, decoder, 0)
	}
	if marks(text) > mostMarks {
		if strings.HasPrefix(strings.TrimSpace(text), `{"`) {
			return nil, JSON(text, new(any))
		}
		return nil, fmt.Errorf("it is not JSON, and as YAML it may have at most %d separating commas, colons, dashes and brackets, counting those in text and comments", mostMarks)
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, second yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty")
	}
	if err == nil {
		if err = decoder.Decode(&second); errors.Is(err, io.EOF) || err == nil && second.Content[0].Tag == "!!null" {
			return r.yamlTree(document.Content[0], 0, new(int))
		}
	}
	if err == nil {
		return nil, fmt.Errorf("line %d starts a second document", second.Line)
	}
	if slip := Slip(text); slip != nil {
		return nil, slip
	}
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return nil, JSON(text, new(any))
	}
	return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
}

// jsonItems counts the keys and values of valid JSON before any takes memory. An empty list or object counts twice.
func jsonItems(text string) (count int) {
	for i, quoted := 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == ':' || c == '[' || c == '{'):
			count++
		}
	}
	return count
}

// marks counts what may start an item in YAML. A colon or a dash within a word, as in a channel's name, cannot.
func marks(text string) (count int) {
	for i := range len(text) {
		switch text[i] {
		case ',', '[', '{':
			count++
		case ':', '-', '?':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' { // YAML has line breaks outside ASCII
				count++
			}
		}
	}
	return count
}

// JSON is json.Unmarshal, but a fault of syntax starts with its line.
func JSON(text string, into any) error {
	err := json.Unmarshal([]byte(text), into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	}
	return err
}

// Scalar reads one typed word as Tree would: a plain decimal is a number, and all else is text.
func Scalar(word string) any {
	digits := strings.TrimLeft(word, "+-")
	padded := len(digits) > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9'
	if x, err := strconv.ParseFloat(word, 64); err == nil && !padded && strings.Trim(word, "0123456789+-.eE") == "" {
		return x
	}
	return word
}

var errTooBig = errors.New("it has more than a million items, counting what it repeats, or is nested too deeply")

// An object collects keys and values. It keeps nulls until it is whole, since their keys may not come twice either.
type object map[string]any

func (r treeReader) add(o object, key string, value any) error {
	if !r.verbatim {
		key = strings.ToLower(strings.TrimSpace(key))
	}
	if _, twice := o[key]; twice {
		return fmt.Errorf("the key %q is given twice", key)
	}
	o[key] = value
	return nil
}

func (r treeReader) whole(o object) map[string]any {
	if !r.verbatim {
		maps.DeleteFunc(o, func(_ string, value any) bool { return value == nil })
	}
	return o
}

func (r treeReader) jsonTree(text string, decoder *json.Decoder, depth int) (any, error) {
	token, err := decoder.Token()
	if number, ok := token.(json.Number); ok {
		return Scalar(number.String()), nil
	}
	opening, nested := token.(json.Delim)
	if !nested {
		return token, err
	}
	if depth > mostDepth {
		return nil, errTooBig
	}
	list, table, commas, before := []any{}, object{}, spacing{}, text[:decoder.InputOffset()]
	for from := decoder.InputOffset(); decoder.More(); from = decoder.InputOffset() {
		var key json.Token
		if opening == '{' {
			key, _ = decoder.Token() // the text is valid JSON
		}
		value, err := r.jsonTree(text, decoder, depth+1)
		if name, keyed := key.(string); err == nil && keyed {
			err = r.add(table, name, value)
		} else {
			spelt := text[from:decoder.InputOffset()] // with the comma before it
			word := strings.TrimLeft(spelt, ", \t\r\n")
			commas.add(word, len(spelt) == len(word)+1)
			list = append(list, value)
		}
		if err != nil {
			return nil, err
		}
	}
	if _, err = decoder.Token(); opening == '{' {
		return r.whole(table), err
	}
	if err := commas.check(); err != nil {
		return nil, fmt.Errorf("line %d: %w", 1+strings.Count(before, "\n"), err)
	}
	return list, err
}

func (r treeReader) yamlTree(node *yaml.Node, depth int, count *int) (any, error) {
	if *count++; *count > mostNodes || depth > mostDepth {
		return nil, errTooBig
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return r.yamlTree(node.Alias, depth+1, count)
	case node.Tag == "!!null":
		return nil, nil
	case node.Tag == "!!bool":
		return strings.EqualFold(node.Value, "true"), nil
	case node.Tag == "!!int" || node.Tag == "!!float":
		return Scalar(node.Value), nil
	case node.Kind == yaml.ScalarNode:
		return node.Value, nil
	case node.Kind == yaml.MappingNode:
		return r.yamlObject(node, depth, count)
	}
	list := make([]any, len(node.Content))
	for i, child := range node.Content {
		var err error
		if list[i], err = r.yamlTree(child, depth+1, count); err != nil {
			return nil, err
		}
	}
	return list, yamlCommas(node)
}

func (r treeReader) yamlObject(node *yaml.Node, depth int, count *int) (any, error) {
	table := make(object, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		key, child := pair[0], pair[1]
		if node.Style&yaml.FlowStyle != 0 && child.Tag == "!!null" && child.Value == "" {
			return nil, fmt.Errorf("line %d: %.40q stands in braces with no value; put a space after each colon, and write decimals with a point", key.Line, key.Value)
		}
		if _, err := r.yamlTree(key, depth+1, count); err != nil {
			return nil, err
		}
		value, err := r.yamlTree(child, depth+1, count)
		if err != nil {
			return nil, err
		}
		if err := r.add(table, key.Value, value); err != nil {
			return nil, fmt.Errorf("line %d: %w", key.Line, err)
		}
	}
	return r.whole(table), nil
}

func yamlCommas(list *yaml.Node) error {
	commas, previous := spacing{}, list
	for _, item := range list.Content {
		word := item.Value
		if item.Kind != yaml.ScalarNode || item.Style != 0 {
			word = ""
		}
		commas.add(word, item.Line == previous.Line && item.Column == previous.Column+len(previous.Value)+1)
		previous = item
	}
	if err := commas.check(); err != nil {
		return fmt.Errorf("line %d: %w", list.Line, err)
	}
	return nil
}
