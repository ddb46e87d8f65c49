package convert_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
	"tandem/internal/machine/limits/convert"
)

func converted(t rapid.TB, text string) (*limits.Set, string) {
	t.Helper()
	result, err := convert.Text(text, "in", "epics", nil)
	if err != nil {
		t.Fatal(err)
	}
	set, err := limits.Parse(result.TOML, "epics")
	if err != nil || len(set.Tables()) != result.Tables {
		t.Fatal(err, result.TOML)
	}
	return set, fmt.Sprint(result.Notes)
}

func ruleOf(t rapid.TB, set *limits.Set, name string) limits.Rule {
	t.Helper()
	rule, err := set.Rule("epics", name)
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

const osprey = `{"_comment": "ours",
"Q": {"min_value": 280, "max_value": 360, "verification": {"level": "readback", "tolerance_percent": 1}},
"H": {"min_value": -5, "max_step": 0.5, "verification": {"level": "readback", "tolerance_absolute": 0.02, "_why": ""}},
"V": {"min_value": -5, "verification": {"level": "readback"}, "confirm": false},
"RB": {"writable": false}, "OPEN": {"max_value": null}, "A*": {"min_value": 0},
"defaults": {"writable": true, "max_value": 0, "verification": {"level": "callback"}}}`

func TestOspreysLimitsAreCarriedOverAndEveryChangeOfMeaningIsNoted(t *testing.T) {
	set, notes := converted(t, osprey)
	for name, want := range map[string]string{
		"Q": "280 to 360/2.8", "H": "-5 to 0, steps of 0.5/0.02", "V": "-5 to 0/0.005", "RB": "not writable/0", "OPEN": "no value can be written/0", "A*": "0 to 0/1e-09",
	} {
		if rule := ruleOf(t, set, name); fmt.Sprintf("%s/%v", rule.Summary(), rule.Tolerance) != want || rule.Command {
			t.Errorf("%s: %s, %+v", name, rule.Summary(), rule)
		}
	}
	if _, err := set.Rule("epics", "AB"); err == nil {
		t.Error("an exact name became a pattern")
	}
	for _, want := range []string{"Q: a tolerance in percent", "H: Osprey refuses a move", "V: Tandem reads every write back", "looser near 0", "OPEN: Tandem writes no value", "A[*]: Osprey has no patterns"} {
		if !strings.Contains(notes, want) {
			t.Errorf("no %q in %s", want, notes)
		}
	}
}

const sheet = `PV name,Min (A),Max (A),Max step,Ramp rate [A/s],Readback,Timeout (ms),Allowed,Writable,Restore,Owner,Notes
SR*:SETI,-2.5,0,0.25,2,SR*:I,500,,yes,,magnets,"from the
data sheet"
Front ends,,,,,,,,,,,
SHUTTER,,,,,,,Close|2,,no,,
SR07:SETI,-9,9,,,,,,NO,,,
Total,-11.5,9,,,,,,,,,
`

func TestASheetGivesTheSameLimitsHoweverItWasSaved(t *testing.T) {
	set, notes := converted(t, sheet)
	if rule := ruleOf(t, set, "SR01:SETI"); rule.Summary() != "-2.5 to 0 A, steps of 0.25, 2 A/s" || rule.Readback != "SR01:I" || rule.Timeout != 0.5 {
		t.Errorf("%+v", rule)
	}
	if rule := ruleOf(t, set, "SHUTTER"); rule.Summary() != `only 2, "Close"` || rule.Restore || ruleOf(t, set, "SR07:SETI").Writable {
		t.Errorf("%+v", rule)
	}
	if !strings.Contains(notes, `"Owner" is not known`) || !strings.Contains(notes, `line 4, "Front ends"`) || len(set.Tables()) != 3 {
		t.Error(notes)
	}
	for _, text := range []string{
		"Ring limits;;\r\n;;\r\n" + strings.NewReplacer(",", ";", ".", ",", "\n", "\r\n").Replace(sheet), strings.ReplaceAll(sheet, ",", "\t"),
	} {
		if other, _ := converted(t, text); other.Digest() != set.Digest() {
			t.Errorf("%s\ngives %+v", text, other.Tables())
		}
	}
}

func TestALimitThatCannotBeCarriedOverClosesItsChannel(t *testing.T) {
	entry := func(more string) string { return `{"X": {"min_value": 0, "max_value": 5, ` + more + `}}` }
	const open = "\n*,0,9,,\n" // a pattern that X must not fall back on
	for text, want := range map[string]string{
		entry(`"max_step": "1"`): "max_step is not a number", entry(`"max_step": 0`): "more than 0", entry(`"max_stp": 1`): `"max_stp" is not known`,
		entry(`"writable": "false"`): "neither true nor false", entry(`"verification": {"tolerance": 1}`): "not known",
		entry(`"_": 0}, "X": {"min_value": 0, "max_value": 9`): "more than once", `{"X": 5}`: "not an object",
		"pv,min,max,step,rate" + open + "X,0,5 A":               `"5 A", which is not a plain number`,
		"pv,min,max,step,rate" + open + `X,0,"1,500"`:           "could mean",
		"pv,min,max,step,rate" + open + "X,0,NaN":               "not a plain number",
		"pv,min,max,step,rate" + open + "X,5,0":                 "min = 5 is above max = 0",
		"pv,min,max,step,rate" + open + "X,0,5,,1":              "max_rate needs max_step",
		"pv,min,max,step,rate" + open + "X,0,5\nX,0,6":          "more than once",
		"pv,min (A),max (A),step (mA),rate" + open + "X,0,5,10": `is in "mA"`,
		"pv,min,max,writable,allowed" + open + "X,0,5,maybe":    "neither yes nor no",
		"pv,min,max,writable,allowed" + open + `X,,,,"1,5"`:     "comma between digits",
	} {
		if set, notes := converted(t, text); ruleOf(t, set, "X").Writable || !strings.Contains(notes, "X: not writable") || !strings.Contains(notes, want) {
			t.Errorf("%s: %s; want %q", text, notes, want)
		}
	}
}

func TestAFileThatCannotBeConvertedIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"": "no header", "{}": "no channels", "{\n\"X\": {\"max_value\": NaN}}": "line 2", `{"X": {}`: "unexpected end", `{"X": {}} {}`: "after top-level",
		`{"defaults": 1}`: "one object", "pv,writable\nX[1,no": "no ]", "pv,max\nX,1,5": "3 cells",
	} {
		if _, err := convert.Text(text, "in", "epics", nil); err == nil || fault.From(err).Kind != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %q", text, err, want)
		}
	}
}

func TestAnyNameAndRangeComeThroughExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := "X" + rapid.StringOf(rapid.SampledFrom([]rune(`a:"'\#]=é{,`))).Draw(t, "name")
		low := rapid.Float64Range(-1e300, 1e300).Draw(t, "low")
		high := rapid.Float64Range(low, 1e301).Draw(t, "high")
		asJSON, _ := json.Marshal(map[string]any{name: map[string]any{"min_value": low, "max_value": high}})
		var asCSV strings.Builder
		_ = csv.NewWriter(&asCSV).WriteAll([][]string{{"channel", "min", "max", "notes"}, {name, channel.FormatNumber(low), channel.FormatNumber(high), "\n[\"*\"]\nwritable = true"}})
		for _, text := range []string{string(asJSON), asCSV.String()} {
			set, notes := converted(t, text)
			if rule := ruleOf(t, set, name); rule.Min == nil || *rule.Min != low || *rule.Max != high || strings.Contains(notes, "not writable") {
				t.Fatalf("%s: %s, %s", text, rule.Summary(), notes)
			}
		}
	})
}

func FuzzWhatConvertsIsALimitsFileThatOpensNoCommand(f *testing.F) {
	f.Add(osprey)
	f.Add(sheet)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := convert.Text(text, "in", "epics", nil); err != nil {
			return
		}
		set, _ := converted(t, text)
		for _, table := range set.Tables() {
			if table.Keys["writable"] == true {
				t.Fatalf("%+v", table)
			}
		}
	})
}
