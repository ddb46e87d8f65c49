package limits_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

var nan = math.NaN()

func TestTheDocumentedExampleMeansWhatItSays(t *testing.T) {
	const name = "SR01A-PC-HSTR-01:SETI"
	rule := ruleOf(t, example, name)
	if rule.Summary() != "-5 to 5 A, steps of 0.5, 2 A/s" || rule.Readback != "SR01A-PC-HSTR-01:I" || rule.Timeout != 5 || !rule.Restore {
		t.Errorf("%s: %+v", rule.Summary(), rule)
	}
	if err := rule.Check(name, channel.Number(7)); fmt.Sprint(err) != name+" = 7 A is above its limit of 5 A (safety_limits.toml line 3)" {
		t.Error(err)
	}
	if rule := ruleOf(t, example, "SHUTTER:CMD"); rule.Restore || rule.Summary() != `only "Close"` {
		t.Errorf("%+v", rule)
	}
	const closed = "SR01A-PC-HSTR-07:SETI"
	if err := ruleOf(t, example, closed).Check(closed, channel.Number(0)); !errors.Is(err, limits.NotWritable) || !strings.Contains(err.Error(), "line 16") {
		t.Error(err)
	}
	shown, _ := json.Marshal(parse(t, example).Explain("epics", closed)[1:])
	if string(shown) != `[{"name":"`+closed+`","system":"epics","pattern":false,"line":15,"keys":{"writable":false}}]` {
		t.Errorf("%s", shown)
	}
	if names := parse(t, example).ExactNames("epics"); !slices.Equal(names, []string{"SHUTTER:CMD", closed}) {
		t.Error(names)
	}
}

func TestCheckPermitsOnlyWhatATableCovers(t *testing.T) {
	number, text := channel.Number, channel.Text
	state := func(i int) channel.Value { return channel.Enum(i, []string{"Off", "On", "Test"}) }
	list := func(xs ...float64) channel.Value { return channel.Numbers(xs) }
	type values = []channel.Value
	for keys, c := range map[string]struct{ permitted, refused values }{
		"min = 0\nmax = 0":  {values{number(0)}, values{number(1e-300), number(-1e-300)}},
		"min = -1\nmax = 0": {values{number(-1), list(0, -1)}, values{number(0.1), list(0, 0.1)}},
		"min = 0\nmax = 20": {values{number(20), state(2), list()}, values{
			number(nan), number(math.Inf(1)), text("0x10"), text("5"), list(1, nan), channel.Texts([]string{"1"}), {}, {Kind: channel.KindTable},
		}},
		"min = 0\nmax = 1":                   {values{state(1)}, values{state(2)}},
		"max = 5":                            {nil, values{number(1), state(0)}},
		"":                                   {nil, values{number(1), text("a"), {}}},
		"allowed = []":                       {nil, values{number(0), text("")}},
		"allowed = ['On', 'NaN', '1']":       {values{state(1), text("On"), channel.Texts([]string{"On"})}, values{state(0), text("on"), number(nan), number(1), channel.Texts([]string{"On", "x"})}},
		"allowed = ['']":                     {values{text("")}, values{number(0), channel.Enum(1, nil)}},
		"allowed = [0, 2]":                   {values{number(2), state(0), list(0, 2)}, values{number(1), state(1), text("2"), text("")}},
		"allowed = [1, 9]\nmax = 5":          {values{number(1)}, values{number(9), number(2)}},
		"writable = true":                    {values{{}}, values{number(0), text("")}},
		"writable = true\nmin = 0\nmax = 1":  {values{number(1)}, values{{}}},
		"writable = false\nmin = 0\nmax = 1": {nil, values{number(1), {}}},
	} {
		rule := ruleOf(t, "[X]\n"+keys, "X")
		for _, v := range c.permitted {
			if err := rule.Check("X", v); err != nil {
				t.Errorf("%q: %v", keys, err)
			}
		}
		for _, v := range c.refused {
			if err := rule.Check("X", v); err == nil || fault.From(err).Kind != fault.Refused {
				t.Errorf("%q with %+v: %v", keys, v, err)
			}
		}
	}
	if err := ruleOf(t, "[X]\nmin = 0\nmax = 1", "X").Check("X", list(0, -2)); !strings.HasPrefix(fmt.Sprint(err), "X item 2 = -2 is below") {
		t.Error(err)
	}
}

func TestPatternsMergeToTheStrictestAndExactTablesOverride(t *testing.T) {
	const patterns = `
"A*" = {min = -5, max = 3, max_step = 1, max_rate = 4, tolerance = 0, timeout = 9, writable = true, requires = [{channel = "FB", equals = "Off"}]}
"*X" = {min = -2, max = 9, max_step = 2, max_rate = 3, tolerance = 1, timeout = 2, restore = false, approach = "Below"}
`
	rule := ruleOf(t, patterns, "AX")
	if rule.Summary() != "-2 to 3, steps of 1, 3/s, approached from below, while FB is Off" || rule.Tolerance != 0 || rule.Timeout != 2 || rule.Restore || rule.Overshoot != 0.25 {
		t.Errorf("%s: %+v", rule.Summary(), rule)
	}
	rule = ruleOf(t, patterns+`AX = {max = 20, requires = []}`+"\n"+`ALIAS = {max = 10, requires = [{channel = "I", above = 10}]}`, "AX", "ALIAS")
	if *rule.Min != -2 || *rule.Max != 10 || len(rule.Requires) != 2 {
		t.Errorf("%s", rule.Summary())
	}
	for text, writable := range map[string]bool{
		`"A*" = {writable = true}` + "\n" + `"*X" = {writable = false}`: false,
		`"A*" = {writable = false}` + "\n" + `"*X" = {writable = true}`: false,
		`"A*" = {writable = false}` + "\n" + `AX = {min = 0, max = 1}`:  false,
		`"B*" = {writable = false}` + "\n" + `"A*" = {writable = true}`: false,
		`BX = {writable = false}` + "\n" + `AX = {writable = true}`:     false,
		`"A*" = {writable = false}` + "\n" + `AX = {writable = true}`:   true,
	} {
		if rule := ruleOf(t, text, "AX", "BX"); rule.Writable != writable {
			t.Errorf("%s: writable is %v", text, rule.Writable)
		}
	}
	if rule := ruleOf(t, `"A*" = {allowed = ["a"]}`+"\n"+`"*X" = {allowed = ["b"]}`, "AX"); rule.Allowed == nil || len(rule.Allowed) > 0 {
		t.Errorf("disjoint lists allow %v", rule.Allowed)
	}
}

func TestTablesThatContradictEachOtherAreAnErrorUnlessAnExactTableDecides(t *testing.T) {
	for _, c := range [][3]string{
		{`units = "A"`, `units = "mA"`, `units = "A"`},
		{`readback = "R1"`, `readback = "R2"`, `readback = "R3"`},
		{`approach = "below"`, `approach = "above", overshoot = 1`, `approach = "above"`},
		{`min = 2, max = 3`, `min = 0, max = 1`, `max = 2`},
		{`max_rate = 1`, `min = 0`, `max_step = 1`},
		{`approach = "below"`, `min = 0`, `max = 1`},
	} {
		text := fmt.Sprintf("'A*' = {%s}\n'*X' = {%s}\nOTHER = {max_step = 1}\n", c[0], c[1])
		if _, err := parse(t, text).Rule("epics", "AX"); !errors.Is(err, limits.Conflict) {
			t.Errorf("%s: %v", text, err)
		}
		ruleOf(t, text+"AX = {"+c[2]+"}", "AX")
	}
	ruleOf(t, "'A*' = {readback = 'R.VAL'}\n'*X' = {readback = 'pva://R'}", "AX")
}

func TestWhichTablesMatchWhichSpellings(t *testing.T) {
	for _, c := range []struct {
		table, system, name string
		matches             bool
	}{
		{"X:*", "epics", "X:A.VAL", true}, {"pva://X:A.VAL", "epics", "X:A", true}, {"X:*.VAL", "epics", "X:A.", true},
		{"X:*", "epics", "X:A.DRVH", false}, {"*", "epics", `X:A.{"dbnd":{"d":1}}`, false}, {"X:A?????", "epics", "X:A.DRVH", false},
		{"X:*H", "epics", "X:A.DRVH", false}, {"X:*.DRVH", "epics", "X:A.DRVH", true}, {"X:*.DRVH", "epics", "X:A", false},
		{"X:A.DESC", "epics", "X:A.DESC$", true}, {"X:*", "epics", "x:a", false}, {"X[1]", "epics", "X[1]", true},
		{"*", "tango", "a/b/c/d", false}, {"*", "sim", "X", false}, {"sim://*", "sim", "X.DRVH", false},
		{"tango://A/B/*", "tango", "a/b/c/d.e", true}, {"tango://a/b/c/d", "tango", "db.lab.org:10000/A/b/c/d#dbase=no", true},
		{"tango://a/*", "tango", "db.lab.org:10000/a/b/c/d", true}, {"tango://db*", "tango", "db.lab.org:10000/a/b/c/d", false},
		{"tango://*.lab.org:*/a/*", "tango", "db.lab.org:10000/a/b/c/d", true}, {"tango://db:1/a/b/c/d", "tango", "db:2/a/b/c/d", false},
		{"doocs://XFEL.RF/*", "doocs", "XFEL.RF/LLRF.CONTROLLER/A1/SP.AMPL", true},
	} {
		_, err := parse(t, fmt.Sprintf("[%q]", c.table)).Rule(c.system, c.name)
		if c.matches && err != nil || !c.matches && !errors.Is(err, limits.NotListed) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestLeavingOutTheTangoHostDoesNotEscapeItsTable(t *testing.T) {
	set := parse(t, "'tango://a/*' = {min = 0, max = 100}\n'tango://db:1/a/b/c/d' = {max = 1}")
	if _, err := set.Rule("tango", "a/b/c/d"); !errors.Is(err, limits.NotListed) || !strings.Contains(err.Error(), "names no host") {
		t.Error(err)
	}
	for name, want := range map[string]float64{"db:1/a/b/c/d": 1, "db:2/a/b/c/d": 100, "a/b/c/e": 100} {
		if rule, err := set.Rule("tango", name); err != nil || *rule.Max != want {
			t.Errorf("%s: %v, %v", name, rule.Summary(), err)
		}
	}
}

func TestReadbacksAndConditionsAreFullNames(t *testing.T) {
	for _, c := range [][5]string{
		{"S[0-9]?-*:SET", "R[0-9]?-*:GET", "epics", "S1b-Q:SET.VAL", "R1b-Q:GET"},
		{"ca://X*", "ca://Y*", "epics", "X1", "Y1"},
		{"pva://X*", "Y*", "epics", "X1", "pva://Y1"},
		{"X*", "tango://a/b/*/d", "epics", "X1", "tango://a/b/1/d"},
		{"X", "Y.[0]", "epics", "X", "Y.[0]"},
		{"sim://X", "Y", "sim", "X", "sim://Y"},
		{"tango://a/*/set", "a/*/get", "tango", "a/b/c/set", "tango://a/b/c/get"},
		{"tango://a/*/set", "a/*/get", "tango", "db:1/a/b/c/set#dbase=no", "tango://db:1/a/b/c/get#dbase=no"},
		{"tango://db:*/a/*/set", "db:*/a/*/get", "tango", "db:1/a/b/c/set", "tango://db:1/a/b/c/get"},
		{"tango://db:*/a/*/set", "a/*/get", "tango", "db:1/a/b/c/set", "tango://db:1/a/b/c/get"},
	} {
		set := parse(t, fmt.Sprintf("[%q]\nreadback = %q\nrequires = [{channel = %[2]q, above = 0}]", c[0], c[1]))
		if rule, err := set.Rule(c[2], c[3]); err != nil || rule.Readback != c[4] || rule.Requires[0].Channel != c[4] {
			t.Errorf("%q: %+v, %v", c, rule, err)
		}
	}
}

func TestTheDefaultToleranceIsNeverZeroForANumber(t *testing.T) {
	for keys, want := range map[string]float64{
		"min = -5, max = 5": 0.01, "min = 0, max = 0": 1e-9, "min = -2, max = -2": 0.002, "min = -1e308, max = 1e308": 2e305,
		"allowed = [0, 1000, 1001]": 0.001, "allowed = [0]": 1e-9, "allowed = ['On']": 0,
	} {
		if got := ruleOf(t, "X = {"+keys+"}", "X").Tolerance; !(math.Abs(got-want) <= want*1e-12) {
			t.Errorf("%s: %v, want %v", keys, got, want)
		}
	}
}

func TestOrderNeverMattersAndAnotherPatternNeverLoosens(t *testing.T) {
	choices := [][]string{
		{"min = -2", "min = 0"}, {"max = 0", "max = 3"}, {"writable = true", "writable = false"}, {"restore = true", "restore = false"},
		{"allowed = [0, 1]", "allowed = [3, 1, 'a']", "allowed = []"}, {"max_step = 1", "max_step = 2"}, {"units = 'A'", "units = 'A'", "units = 'V'"},
		{"readback = 'R'", "readback = 'pva://R'"}, {"requires = [{channel = 'F', equals = 1}]", "requires = [{channel = 'G', below = 1}]"},
	}
	rapid.Check(t, func(t *rapid.T) {
		table := func(name string) string {
			var keys []string
			for _, options := range choices {
				if i := rapid.IntRange(-3, len(options)-1).Draw(t, "option"); i >= 0 {
					keys = append(keys, options[i])
				}
			}
			return fmt.Sprintf("[%q]\n%s\n", name, strings.Join(rapid.Permutation(keys).Draw(t, "keys"), "\n"))
		}
		var tables []string
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"A*", "*X", "B?", "AX", "AX.VAL", "BX"}), 1, 6, rapid.ID).Draw(t, "names") {
			tables = append(tables, table(name))
		}
		text := strings.Join(tables, "")
		a, b := parse(t, text), parse(t, strings.Join(rapid.Permutation(tables).Draw(t, "order"), ""))
		first, errA := a.Rule("epics", "AX", "BX")
		second, errB := b.Rule("epics", "AX", "BX")
		if (errA == nil) != (errB == nil) || !first.Equal(second) || a.Digest() != b.Digest() {
			t.Fatalf("%+v, %v\n%+v, %v", first, errA, second, errB)
		}
		var stored limits.Rule
		if encoded, _ := json.Marshal(first); json.Unmarshal(encoded, &stored) != nil || !stored.Equal(first) {
			t.Fatalf("%s changed on its way through JSON", encoded)
		}
		more, err := parse(t, text+table("*")).Rule("epics", "AX", "BX")
		for x := -3.0; x <= 4 && errA == nil && err == nil; x++ {
			before := first.Check("AX", channel.Number(x))
			if before != nil && !errors.Is(before, limits.Incomplete) && more.Check("AX", channel.Number(x)) == nil {
				t.Fatalf("another pattern lifted: %v", before)
			}
		}
	})
}

func TestRulesThatPermitDifferentThingsDiffer(t *testing.T) {
	var rules []limits.Rule
	for _, keys := range []string{"", "min = 0", "max = 0", "allowed = []", "allowed = [1]", "allowed = ['1']", "writable = true", "restore = false"} {
		rule := ruleOf(t, "X = {"+keys+"}", "X")
		if slices.ContainsFunc(rules, rule.Equal) {
			t.Errorf("%q equals an earlier rule", keys)
		}
		rules = append(rules, rule)
	}
}
