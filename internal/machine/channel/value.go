package channel

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Kind says which fields of a Value are set.
type Kind string

// The kinds of value. The zero Kind is no value at all.
const (
	KindNumber  Kind = "number"
	KindText    Kind = "text"
	KindEnum    Kind = "enum" // Number is the index and Text the label, "" if it has none; booleans are enums
	KindNumbers Kind = "numbers"
	KindTexts   Kind = "texts"
	KindTable   Kind = "table"
)

// A Value is a scalar, an enum, an array or a table.
type Value struct {
	Kind    Kind
	Number  float64
	Text    string
	Numbers []float64
	Texts   []string
	Columns []Column
}

// A Column is one named array of a table.
type Column struct {
	Name   string `json:"name"`
	Values Value  `json:"values"`
}

// Number makes a numeric scalar.
func Number(x float64) Value { return Value{Kind: KindNumber, Number: x} }

// Text makes a string.
func Text(s string) Value { return Value{Kind: KindText, Text: s} }

// Numbers makes a numeric array.
func Numbers(xs []float64) Value { return Value{Kind: KindNumbers, Numbers: xs} }

// Texts makes an array of strings.
func Texts(ss []string) Value { return Value{Kind: KindTexts, Texts: ss} }

// Enum makes the state at index, which may lie outside labels.
func Enum(index int, labels []string) Value {
	v := Value{Kind: KindEnum, Number: float64(index)}
	if index >= 0 && index < len(labels) {
		v.Text = labels[index]
	}
	return v
}

// IsZero reports whether there is no value.
func (v Value) IsZero() bool { return v.Kind == "" }

// Equal reports whether users would see the same value. NaN equals NaN, and an
// enum equals its label, so a value equals itself after a trip through JSON.
func (v Value) Equal(w Value) bool {
	v, w = v.shown(), w.shown()
	same := func(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }
	sameColumn := func(a, b Column) bool { return a.Name == b.Name && a.Values.Equal(b.Values) }
	return v.Kind == w.Kind && v.Number == w.Number && v.Text == w.Text && slices.Equal(v.Texts, w.Texts) &&
		slices.EqualFunc(v.Numbers, w.Numbers, same) && slices.EqualFunc(v.Columns, w.Columns, sameColumn)
}

// shown reduces a value to what its JSON can tell apart.
func (v Value) shown() Value {
	switch {
	case v.Kind == KindEnum && v.Text != "":
		return Text(v.Text)
	case v.Kind == KindEnum:
		return Number(v.Number)
	case v.Kind == KindNumber && !Finite(v.Number):
		return Text(FormatNumber(v.Number))
	case v.Kind == KindTexts && len(v.Texts) == 0:
		return Numbers(nil)
	}
	return v
}

// Finite reports whether x is neither NaN nor infinite.
func Finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// FormatNumber writes the shortest text that reads back as x.
func FormatNumber(x float64) string {
	switch size := math.Abs(x); {
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	case size != 0 && (size < 1e-5 || size >= 1e15):
		return strconv.FormatFloat(x, 'g', -1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// String shows the value on one line, with long arrays cut short.
func (v Value) String() string {
	switch v = v.shown(); v.Kind {
	case KindNumber:
		return FormatNumber(v.Number)
	case KindNumbers:
		return abridge(v.Numbers, FormatNumber)
	case KindTexts:
		return abridge(v.Texts, strconv.Quote)
	case KindTable:
		return abridge(v.Columns, func(c Column) string { return c.Name + ": " + c.Values.String() })
	default:
		return v.Text
	}
}

// Whole is String with nothing cut: an array or a table is its JSON.
func (v Value) Whole() string {
	if v.Kind == KindNumbers || v.Kind == KindTexts || v.Kind == KindTable {
		text, _ := v.MarshalJSON() // it holds only numbers and text
		return string(text)
	}
	return v.String()
}

func abridge[T any](items []T, format func(T) string) string {
	const most = 8
	var parts []string
	for _, item := range items[:min(most, len(items))] {
		parts = append(parts, format(item))
	}
	if len(items) > most {
		parts = append(parts, fmt.Sprintf("… %d in all", len(items)))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// MarshalJSON writes the value as users see it: an enum is its label, and NaN
// and the infinities are strings. Info.Fit restores the channel's own type.
func (v Value) MarshalJSON() ([]byte, error) {
	switch v = v.shown(); v.Kind {
	case KindNumber:
		return []byte(FormatNumber(v.Number)), nil
	case KindText:
		return json.Marshal(v.Text)
	case KindNumbers:
		items := make([]Value, len(v.Numbers))
		for i, x := range v.Numbers {
			items[i] = Number(x)
		}
		return json.Marshal(items)
	case KindTexts:
		return json.Marshal(v.Texts)
	case KindTable:
		return json.Marshal(map[string]any{"columns": v.Columns})
	default:
		return []byte("null"), nil
	}
}

// UnmarshalJSON reads what MarshalJSON writes.
func (v *Value) UnmarshalJSON(data []byte) error {
	if x, err := strconv.ParseFloat(string(data), 64); err == nil { // most are, and a scan has millions
		*v = Number(x)
		return nil
	}
	var plain any
	err := json.Unmarshal(data, &plain)
	if err != nil {
		return err
	}
	if object, ok := plain.(map[string]any); ok && object["columns"] != nil {
		var table struct{ Columns []Column }
		err = json.Unmarshal(data, &table)
		*v = Value{Kind: KindTable, Columns: table.Columns}
		return err
	}
	*v, err = ValueOf(plain)
	return err
}

// ValueOf converts what a JSON or TOML decoder produced. Text stays text, however
// much it looks like a number, and a boolean becomes "true" or "false".
func ValueOf(plain any) (Value, error) {
	switch x := plain.(type) {
	case nil:
		return Value{}, nil
	case float64:
		return Number(x), nil
	case int64:
		return Number(float64(x)), nil
	case string:
		return Text(x), nil
	case bool:
		return Text(strconv.FormatBool(x)), nil
	case []any:
		return arrayOf(x)
	}
	return Value{}, errors.New("a value must be a number, text or a list of either")
}

var nonFinite = map[string]float64{"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

func arrayOf(items []any) (Value, error) {
	var numbers []float64
	var texts []string
	for _, item := range items {
		v, _ := ValueOf(item) // whatever is neither kind fails the counts below
		if v.Kind == KindText {
			texts = append(texts, v.Text)
		}
		if x, special := nonFinite[v.Text]; special {
			v = Number(x)
		}
		if v.Kind == KindNumber {
			numbers = append(numbers, v.Number)
		}
	}
	switch len(items) {
	case len(numbers):
		return Numbers(numbers), nil
	case len(texts):
		return Texts(texts), nil
	}
	return Value{}, errors.New("a list must hold only numbers or only text")
}

// Clone copies a value with its items.
func (v Value) Clone() Value {
	v.Numbers, v.Texts, v.Columns = slices.Clone(v.Numbers), slices.Clone(v.Texts), slices.Clone(v.Columns)
	return v
}
