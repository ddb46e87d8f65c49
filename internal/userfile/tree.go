package userfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	mostNodes = 1_000_000 // with YAML's aliases expanded
	mostDepth = 40
)

// Tree reads JSON or YAML into maps, lists, float64s, strings and booleans.
//
// Keys are put in lower case, a key that is given twice is an error, and one whose
// value is null is left out. Only plain decimals are numbers: what YAML would guess
// at, such as 0x10, 010 or .nan, stays text. In braces a null must be spelt out,
// because YAML reads {value: 1,5} and {relative:true} as having a key with no value.
func Tree(text string) (any, error) {
	if roughItems(text) > mostNodes {
		return nil, errTooBig
	}
	if json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		return jsonTree(decoder, 0)
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, second yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty")
	}
	if err == nil {
		if err = decoder.Decode(&second); errors.Is(err, io.EOF) || err == nil && second.Content[0].Tag == "!!null" {
			return yamlTree(document.Content[0], 0, new(int))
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

// roughItems counts a text's items by their punctuation, so that too many are refused before any takes memory.
func roughItems(text string) int {
	keys := strings.Count(text, ": ") + strings.Count(text, `":"`)
	return 2*keys + max(strings.Count(text, ",")-keys, 0) + strings.Count(text, "- ")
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

// object collects keys and values.
type object struct {
	values map[string]any
	seen   map[string]bool
}

func newObject() object { return object{map[string]any{}, map[string]bool{}} }

func (o object) add(key string, value any) error {
	if key = strings.ToLower(strings.TrimSpace(key)); o.seen[key] {
		return fmt.Errorf("the key %q is given twice", key)
	}
	if o.seen[key] = true; value != nil {
		o.values[key] = value
	}
	return nil
}

func jsonTree(decoder *json.Decoder, depth int) (any, error) {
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
	list, table := []any{}, newObject()
	for decoder.More() {
		var key json.Token
		if opening == '{' {
			key, _ = decoder.Token() // the text is valid JSON
		}
		value, err := jsonTree(decoder, depth+1)
		if name, keyed := key.(string); err == nil && keyed {
			err = table.add(name, value)
		}
		if err != nil {
			return nil, err
		}
		list = append(list, value)
	}
	if _, err = decoder.Token(); opening == '{' {
		return table.values, err
	}
	return list, err
}

func yamlTree(node *yaml.Node, depth int, count *int) (any, error) {
	if *count++; *count > mostNodes || depth > mostDepth {
		return nil, errTooBig
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return yamlTree(node.Alias, depth+1, count)
	case node.Tag == "!!null":
		return nil, nil
	case node.Tag == "!!bool":
		return strings.EqualFold(node.Value, "true"), nil
	case node.Tag == "!!int" || node.Tag == "!!float":
		return Scalar(node.Value), nil
	case node.Kind == yaml.ScalarNode:
		return node.Value, nil
	}
	list, table := []any{}, newObject()
	for i, child := range node.Content {
		value, err := yamlTree(child, depth+1, count)
		if err != nil {
			return nil, err
		}
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			if node.Style&yaml.FlowStyle != 0 && child.Tag == "!!null" && child.Value == "" {
				key := node.Content[i-1]
				return nil, fmt.Errorf("line %d: %.40q stands in braces with no value; put a space after each colon, and write decimals with a point", key.Line, key.Value)
			}
			if err := table.add(node.Content[i-1].Value, value); err != nil {
				return nil, fmt.Errorf("line %d: %w", node.Content[i-1].Line, err)
			}
		}
		list = append(list, value)
	}
	if node.Kind == yaml.MappingNode {
		return table.values, nil
	}
	return list, nil
}
