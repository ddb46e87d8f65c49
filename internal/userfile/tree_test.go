package userfile

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestTreeTakesOnlyPlainDecimalsAsNumbers(t *testing.T) {
	for word, want := range map[string]any{
		"5": 5.0, "+5": 5.0, "-0.5": -0.5, ".5": 0.5, "1e3": 1000.0, "0": 0.0, "True": true, `"5"`: "5", "On": "On", "no": "no",
		"0x10": "0x10", "010": "010", "1_000": "1_000", ".nan": ".nan", ".inf": ".inf", "1e999": "1e999", "1:30": "1:30", "2026-01-02": "2026-01-02",
	} {
		if got, err := Tree("Key: " + word + "\nnone: ~\nempty:"); err != nil || !reflect.DeepEqual(got, map[string]any{"key": want}) {
			t.Errorf("%s gave %#v (%v)", word, got, err)
		}
	}
}

func TestTreeNamesWhatItCannotRead(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for text, words := range map[string]string{
		"# nothing": "empty", `{"a": 1, "A": null}`: "twice", "a: 1\nb: 2\na: 3": "line 3", "a: 1\n---\na: 2": "second document",
		"{\"a\": 1\n\"b\": 2}": "line 2", "a:\n\t- b": "line 2", "a: &a [*a]": "nested", "? &a [*a]\n: 1": "nested", bomb: "repeats",
		"- {value: 1,5}": `line 1: "5" stands in braces`, "a: 1\nb: { value: 1, relative:true }": `line 2: "relative:true" stands`, "{park}": `"park" stands`,
		"[" + strings.Repeat("1,", mostNodes+1) + "1]":      "a million",
		strings.Repeat("[", 100) + strings.Repeat("]", 100): "nested",
	} {
		if _, err := Tree(text); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%.40q gave %v, want %s", text, err, words)
		}
	}
}

func TestAListWhoseSpacingShowsDecimalCommasIsRefused(t *testing.T) {
	for list, decimal := range map[string]string{
		"[0,5, 1,5]": "0,5", "[ -1, -0,5,  0 ]": "-0,5", "[1, 1,25]": "1,25", "[0,5,\n 1,5]": "0,5", "[\n 0,5,\n 1,5\n ]": "0,5", "[0,5, 1,5,]": "0,5",
		"[0,5 , 1,5]": "0,5", "[0,5,\t1,5]": "0,5", "[0,5, 1.5]": "0,5", "[0, 1,5e-3]": "1,5e-3", "[0,05, 1]": "0,05", "[[1], [0,5, 1]]": "0,5",
		"[0,5,1,5]": "", "[ 0,5 ]": "", "[0, 5, 1, 5]": "", "[1,2,3, 4]": "", "[0.5,1.5, 2]": "", "[1,-2, 3]": "", "[[1,2], [3,4]]": "", `["1","2", 3]`: "", `"[1,2, 3,4]"`: "",
	} {
		for _, form := range []string{"\n%s", "\nvalues: %s # was [0,5, 1,5]", "values:\n %s", "{\"é\": 1,\n\"values\":%s}", "\n{é: 1, values: %s}"} {
			_, err := Tree(fmt.Sprintf(form, list))
			if (decimal != "") != (err != nil) || err != nil && !strings.Contains(err.Error(), fmt.Sprintf("line 2: %q in a list", decimal)) {
				t.Errorf("%q gave %v", fmt.Sprintf(form, list), err)
			}
		}
	}
}

func TestPunctuationInAJSONStringOrInANameIsNoItem(t *testing.T) {
	for _, text := range []string{`{"a": "\"` + strings.Repeat("1,", 2*mostNodes) + `"}`, "a: " + strings.Repeat("SR-1:", mostMarks) + "X"} {
		if _, err := Tree(text); err != nil {
			t.Errorf("%.20s gave %v", text, err)
		}
	}
}

func randomTree(r *rand.Rand, depth int) any {
	switch kind := r.IntN(3 + 2*min(depth, 1)); kind {
	case 0:
		return r.NormFloat64() * math.Pow(10, float64(r.IntN(60)-30))
	case 1:
		return []string{"", "5", "true", "null", "a: b", "é\n#", "0x1", " x "}[r.IntN(8)]
	case 2:
		return r.IntN(2) == 0
	case 3:
		return []any{randomTree(r, depth-1), randomTree(r, depth-1), []any{}}
	}
	return map[string]any{"a": randomTree(r, depth-1), "b c": randomTree(r, depth-1), "1": map[string]any{}}
}

func TestAnyTreeReadsBackFromItsJSONAndItsYAML(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		want := randomTree(r, 4)
		for _, marshal := range []func(any) ([]byte, error){json.Marshal, yaml.Marshal} {
			text, _ := marshal(want)
			if got, err := Tree(string(text)); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s gave %#v (%v)", text, got, err)
			}
		}
	}
}

func FuzzTree(f *testing.F) {
	for _, seed := range []string{`{"A": [1, "b", null, {"c": 1e999}]}`, "a: &x [1, .5]\nb: *x\n---\n", "? [a]\n: !!float x", "{\"a\" 1}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		tree, err := Tree(text)
		if err != nil {
			return
		}
		written, err := json.Marshal(tree)
		if again, failed := Tree(string(written)); err != nil || failed != nil || !reflect.DeepEqual(again, tree) {
			t.Fatalf("%#v became %#v (%v, %v)", tree, again, err, failed)
		}
	})
}
