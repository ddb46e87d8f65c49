package procedure

import (
	"encoding/json"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"tandem/internal/machine/action"
)

const trim = `
description: Trims some magnets. It says more here.
parameters:
  magnets: {type: channels}
  by: 0.5
  beam: {default: null}
guards: [{channel: $beam, above: 1}]
knobs: {all: {moves: {$magnets: 1}}}
actions: [{type: write, channel: "knob://all", value: -$by}]
`

func TestAPlansParametersTakeTheirPlaces(t *testing.T) {
	for want, given := range map[string]map[string]any{
		`{"description":"Trims some magnets.","knobs":{"all":{"moves":{"A":1}}},"actions":[{"type":"write","channel":"knob://all","value":-0.5}]}`: {
			"magnets": "A", "by": nil},
		`{"description":"Trims some magnets.","guards":[{"channel":"$by","above":1}],"knobs":{"all":{"moves":{"A":1,"B":1}}},` +
			`"actions":[{"type":"write","channel":"knob://all","value":2}]}`: {"magnets": "A, B", "by": "-2", "beam": "$by"},
	} {
		p, err := Fill("trim", trim, given)
		if got, _ := json.Marshal(p); err != nil || string(got) != want {
			t.Errorf("%v gives %s, %v", given, got, err)
		}
	}
}

func TestAPlanSaysWhichOfItsParametersAreWritten(t *testing.T) {
	parsed, err := parseTemplate("p.yaml", `
parameters: {a: {}, b: {}, c: {}, d: {}, e: {}, beam: {}, monitor: {}, bound: {}, gate: {}, by: 1}
guards: [{channel: $beam, above: 1}]
knobs: {all: {moves: {$a: $by}}}
actions:
  - {type: scan, for_each: $b, outer: {channel: $c}, read: $monitor}
  - {type: wait, until: {channel: $gate}}
  - {type: optimize, knobs: [{channel: [$d, $e]}], constraints: [{channel: $bound}]}
`)
	written := ""
	for _, p := range parsed.parameters {
		if p.Written {
			written += p.Name
		}
	}
	if err != nil || written != "abcde" {
		t.Errorf("%q are written: %v", written, err)
	}
}

func TestWrongParametersAndWrongPlansAreRefusedWithTheirCause(t *testing.T) {
	for _, c := range []struct {
		plan  string
		given map[string]any
		cause string
	}{
		{trim, nil, "trim needs magnets"},
		{trim, map[string]any{"magnet": "A"}, `no parameter "magnet" (did you mean "magnets"?)`},
		{trim, map[string]any{"magnets": "A", "by": "1,5"}, `by is "1,5", where it takes a number`},
		{trim, map[string]any{"magnets": "A", "by": "nan"}, "where it takes a number"},
		{trim, map[string]any{"magnets": []any{1.0}}, "each item text"},
		{trim, map[string]any{"magnets": "A,A"}, "given twice"},
		{strings.Replace(trim, "-$by", "$bye", 1), nil, `$bye is not among its "parameters"`},
		{strings.Replace(trim, "-$by", "1", 1), nil, "by is never used"},
		{strings.Replace(trim, "channels", "pvs", 1), nil, `"type" is "pvs"`},
	} {
		if _, err := Fill("trim", c.plan, c.given); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%v gives %v, not %s", c.given, err, c.cause)
		}
	}
}

func TestAValueNeverChangesThePlansShape(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[-$a-z"'{}\[\]:, #\n]{1,20}`)).Draw(t, "text")
		p, err := Fill("say", `{parameters: {text: hello}, actions: [{type: write, channel: NOTE, value: $text}]}`, map[string]any{"text": text})
		if err != nil || len(p.Actions) != 1 || p.Actions[0].(*action.Write).Value.Text != text {
			t.Fatalf("%q gives %+v, %v", text, p.Actions, err)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add(trim, "A, B")
	f.Fuzz(func(t *testing.T, text, value string) {
		if p, err := Fill("trim", text, map[string]any{"magnets": value}); err == nil && len(p.Actions) == 0 {
			t.Error("a plan with no action was accepted")
		}
	})
}

func TestEveryShippedPlanCanBeRead(t *testing.T) {
	files, _ := fs.Glob(shipped, "*.yaml")
	for _, file := range files {
		text, _ := fs.ReadFile(shipped, file)
		if _, err := parseTemplate(file, string(text)); err != nil {
			t.Error(err)
		}
	}
	if len(files) < 4 {
		t.Errorf("only %v are shipped", files)
	}
}

func TestImportsAreGatheredDirectlyOrNot(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	near := fstest.MapFS{"a.py": file("def f():\n\tif 1: from kit.fit import (x,\n y)\n"), "b.py": file("# near"), "unused.py": file(""),
		"kit/__init__.py": file(""), "kit/fit.py": file("import a; import c"), "kit/notes.txt": file("")}
	far := fstest.MapFS{"b.py": file("# far"), "c.py": file("")}
	files, err := Imports("import numpy as np, a, \\\n  b.sub  # import unused\n", nil, near, far)
	got := slices.Sorted(maps.Keys(files))
	if err != nil || !slices.Equal(got, []string{"a.py", "b.py", "c.py", "kit/__init__.py", "kit/fit.py"}) || files["b.py"] != "# near" {
		t.Errorf("%v, %v", files, err)
	}
	for _, path := range []string{"../a.py", "/a.py", ".launch.py", "a.txt", "a\n.py"} {
		if _, err := Imports("", map[string]string{path: ""}); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}

func TestEveryModuleOfAnImportStatementIsSeen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		modules := rapid.SliceOfN(rapid.StringMatching(`[a-z_][a-z0-9_]{0,5}`), 1, 4).Draw(t, "modules")
		form := rapid.SampledFrom([]string{"import @\n", "  import @.x as y # z\r\n", "from @ import a, b;", "try:\timport\t@\n", "from @.x import *\n"})
		var source strings.Builder
		for _, module := range modules {
			source.WriteString(strings.Replace(form.Draw(t, "form"), "@", module, 1))
		}
		if got := imported(source.String()); !slices.Equal(got, modules) {
			t.Fatalf("%q gives %v", source.String(), got)
		}
	})
}

func FuzzImported(f *testing.F) {
	f.Add("import a.b as c, d\nfrom e import f")
	f.Fuzz(func(t *testing.T, source string) {
		for _, module := range imported(source) {
			if module == "" || strings.ContainsAny(module, `./\*?{}[],`) {
				t.Errorf("%q could lead out of a folder, or match more than itself", module)
			}
		}
	})
}
