package channel

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
)

var states = []string{"Off", "", "On"}

func TestAValueEqualsItselfAndNoOtherAfterATripThroughJSON(t *testing.T) {
	values := []Value{{}, Number(0), Number(0.1), Number(-1e300), Number(5e-324), Number(math.NaN()), Number(math.Inf(-1)), Text(""), Text("0"), Text("\"é\n"),
		Enum(2, states), Enum(1, states), Enum(7, states), Numbers(nil), Numbers([]float64{1, math.NaN()}), Texts([]string{"a", "1"}),
		{Kind: KindTable, Columns: []Column{{"x", Numbers([]float64{1})}}}}
	for i, v := range values {
		text, err := json.Marshal(v)
		var back Value
		if err = errors.Join(err, json.Unmarshal(text, &back)); err != nil {
			t.Fatal(err)
		}
		for j, w := range values {
			if back.Equal(w) != (i == j) {
				t.Errorf("%s equals %#v: %v", text, w, i != j)
			}
		}
	}
}

func TestFitRefusesWhatAServerWouldAlter(t *testing.T) {
	number, whole := Info{Kind: KindNumber, Drive: &Range{-10, 0}}, Info{Kind: KindNumber, Integer: &Range{0, 255}}
	single, enum := Info{Kind: KindNumber, Single: true}, Info{Kind: KindEnum, Labels: states}
	array, text := Info{Kind: KindNumbers, MaxItems: 2}, Info{Kind: KindText, MaxBytes: 2}
	for _, c := range []struct {
		info  Info
		given Value
		want  string // the fitted value after "=", or words of the refusal
	}{
		{number, Number(0), "=0"}, {number, Number(1e-9), "device's own limits"}, {number, Number(math.NaN()), "finite"},
		{number, Text("-1"), "not a number"}, {number, Numbers([]float64{-1}), "not a number"}, {number, Value{}, "needs a value"},
		{whole, Number(255), "=255"}, {whole, Number(2.9), "whole"}, {whole, Number(256), "does not fit"},
		{single, Number(0.1), "=0.1"}, {single, Number(16777217), "=16777216"}, {single, Number(1e39), "finite"},
		{enum, Text("On"), "=On"}, {enum, Number(0), "=Off"}, {enum, Number(1), "states"}, {enum, Number(0.5), "states"}, {enum, Text(""), "states"}, {enum, Text("on"), `mean "On"`},
		{Info{Kind: KindEnum, Labels: []string{"A", "A"}}, Text("A"), "more than one"}, {Info{Kind: KindEnum, Labels: []string{"", ""}}, Number(1), "=1"},
		{array, Numbers([]float64{1, 2, 3}), "more than"}, {array, Numbers([]float64{1, math.Inf(1)}), "finite"},
		{text, Text("é"), "=é"}, {text, Text("éa"), "longer"}, {text, Text("\x00"), "NUL"},
		{Info{}, Value{}, "="}, {Info{}, Number(1), "takes none"},
	} {
		got, err := c.info.Fit("X", c.given)
		if want, fits := strings.CutPrefix(c.want, "="); fits && (err != nil || got.String() != want) || !fits && (!errors.Is(err, Unfit) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%#v gave %v (%v), want %s", c.given, got, err, c.want)
		}
	}
}

func TestAConditionHoldsOnlyForAGoodReadingThatMeetsIt(t *testing.T) {
	above, on := Condition{Channel: "X", Above: new(0.0)}, Condition{Channel: "X", Equals: Text("On")}
	for _, c := range []struct {
		condition Condition
		reading   Reading
		want      bool
	}{
		{above, Reading{Value: Number(1), Severity: Major}, true}, {above, Reading{Value: Number(0)}, false}, {above, Reading{Value: Number(math.NaN())}, false},
		{above, Reading{Value: Number(1), Severity: Invalid}, false}, {above, Reading{Value: Text("1")}, false},
		{Condition{Below: new(1.0)}, Failure("X", Unreachable.New("gone")), false},
		{on, Reading{Value: Enum(2, states)}, true}, {on, Reading{Value: Enum(0, states)}, false}, {Condition{Equals: Number(0)}, Reading{Value: Enum(0, states)}, true},
	} {
		if c.condition.Holds(c.reading) != c.want {
			t.Errorf("%s, on %+v, is not %v", c.condition, c.reading, c.want)
		}
	}
	for _, bad := range []Condition{{Above: new(0.0)}, {Channel: "X"}, {Channel: "X", Above: new(1.0), Below: new(1.0)},
		{Channel: "X", Below: new(math.NaN())}, {Channel: "X", Above: new(0.0), Equals: Number(1)}} {
		if bad.Validate() == nil {
			t.Errorf("%+v is taken as valid", bad)
		}
	}
}
