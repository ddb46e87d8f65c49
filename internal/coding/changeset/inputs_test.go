package changeset

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var withInputs = map[string]string{
	"bench.py": "import calc\nfrom data import WORDS\nprint(calc.total(calc.SAMPLE), calc.total(calc.make_input()), calc.sample(calc.N), WORDS, calc.COST, calc.TABLE)\n",
	"data.py":  "WORDS = \"\"\"\none\ntwo\n\"\"\".split()\n",
	"calc.py": "WIDTH = 9\nN = 100\nCOST = 3\nTABLE = [5]\nSAMPLE = [\n    1, 2,\n] * WIDTH\n\n\ndef make_input():\n    return [7, 8]\n\n\n" +
		"def sample(n):\n    return n + 0\n\n\ndef total(xs):\n    return sum(list(xs)) + TABLE[0]\n",
	"sum.go":      "package sum\n\nvar (\n\tlines = []string{\"a\", \"b\"}\n)\n\nfunc Join(parts []string) string { return parts[0] + \"\" }\n",
	"sum_test.go": "package sum\n\nfunc BenchmarkJoin(b *testing.B) { Join(lines) }\n",
	"lib.js":      "const records = [1, 2]\nconst parse = (text) => text.trim()\nmodule.exports = { records, parse }\n",
	"bench.js":    "const lib = require('./lib')\nlib.parse(lib.records)\n",
}

func TestABenchmarksInputIsToldFromTheCodeAroundIt(t *testing.T) {
	_, base := draftWith(t, withInputs)
	for _, c := range []struct{ path, old, replacement, named, want string }{
		{"calc.py", "1, 2,", "", "", "SAMPLE in calc.py"},
		{"calc.py", "1, 2,", "", "calc.py", "SAMPLE in calc.py"},
		{"calc.py", "WIDTH = 9", "WIDTH = 0", "", "WIDTH in calc.py"},
		{"calc.py", "N = 100", "N = 1", "", "N in calc.py"},
		{"calc.py", "[7, 8]", "[]", "calc.py", "make_input in calc.py"},
		{"calc.py", "def total", "SAMPLE.clear()\ndef total", "", "SAMPLE in calc.py"},
		{"calc.py", "def total", "import data\ndata.WORDS.clear()\ndef total", "", "WORDS in data.py"},
		{"data.py", "two\n", "", "", "WORDS in data.py"},
		{"sum.go", `"a", "b"`, `""`, "", "lines in sum.go"},
		{"lib.js", "[1, 2]", "[]", "", "records in lib.js"},

		{"data.py", "two\n", "", "data.py", ""},
		{"calc.py", "list(xs)", "xs", "", ""},
		{"calc.py", "n + 0", "n", "", ""},
		{"calc.py", "COST = 3", "COST = 1", "", ""},
		{"calc.py", "[5]", "(5,)", "", ""},
		{"calc.py", "    1, 2,", "    # Small.\n    1,2,", "", ""},
		{"sum.go", ` + ""`, "", "", ""},
		{"lib.js", ".trim()", "", "", ""},
	} {
		d := &Draft{Tree: base.Tree, Rules: base.Rules}
		if _, err := d.Edit(t.Context(), c.path, c.old, c.replacement); err != nil {
			t.Fatal(err)
		}
		judges := Judges{Base: base.Tree, Measure: "python3 bench.py", Named: []string{c.named}}
		if altered, err := judges.AlteredInputs(t.Context(), d.Files()); strings.Join(altered, "; ") != c.want || err != nil {
			t.Errorf("%+v: %q, %v", c, altered, err)
		}
	}
}

func TestEachDefinitionKeepsItsOwnLines(t *testing.T) {
	forms := []string{"%s = [\n    1,\n]", "def %s(a):\n    return a", "var %s = `\nb = 1\n`", "export const %s = {\n  a: 1\n}", "func %s() {\n\tx := 1\n}"}
	rapid.Check(t, func(t *rapid.T) {
		var parts []string
		for i, form := range rapid.SliceOf(rapid.SampledFrom(forms)).Draw(t, "forms") {
			parts = append(parts, fmt.Sprintf(form, fmt.Sprint("name", i)))
		}
		found := definitions(strings.Join(parts, rapid.SampledFrom([]string{"\n", "\r\n\r\n", "\nprint(1)\n"}).Draw(t, "between")))
		for i, part := range parts {
			if got := found[fmt.Sprint("name", i)].text(); got != part || len(found) != len(parts) {
				t.Fatalf("%q became %q, among %d", part, got, len(found))
			}
		}
	})
}

func FuzzDefinitions(f *testing.F) {
	for _, source := range withInputs {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for name, d := range definitions(source) {
			if !strings.Contains(d.lines[0], name) {
				t.Fatalf("%s starts with %q", name, d.lines[0])
			}
		}
	})
}
