package limits_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
)

const example = `["SR*-PC-HSTR-*:SETI"]       # a name, or a pattern
min = -5
max = 5
units = "A"
max_step = 0.5
max_rate = 2
readback = "SR*-PC-HSTR-*:I"
tolerance = 0.01
timeout = "5s"

["SHUTTER:CMD"]
allowed = ["Close"]
restore = false

["SR01A-PC-HSTR-07:SETI"]
writable = false
`

type fataler interface {
	Helper()
	Fatal(...any)
}

func parse(t fataler, text string) *limits.Set {
	t.Helper()
	set, err := limits.Parse(text, "epics")
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func ruleOf(t fataler, text string, spellings ...string) limits.Rule {
	t.Helper()
	rule, err := parse(t, text).Rule("epics", spellings...)
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

var faults = map[string]string{
	"[X]\nmaximum = 5":                   `line 2: unknown key "maximum" (did you mean "max"?)`,
	"[X]\nmax_stp = 5":                   `(did you mean "max_step"?)`,
	"[X]\nmaxrate = 5":                   `(did you mean "max_rate"?)`,
	"[X]\nwriteable = false":             `(did you mean "writable"?)`,
	"[X]\nmax = nan":                     "line 2: max must be one finite number, not NaN",
	"[X]\nmin = -inf":                    "line 2: min must be one finite number",
	"[X]\nmin = -nan":                    "line 2: -nan is not a finite number",
	"[X]\nmax = 1e999":                   "line 2: 1e999 is not a finite number",
	"[X]\nmax = 9007199254740993":        "too large",
	"[X]\nmax = \"0x10\"":                `max must be a number, without quotes or units, not the text "0x10"`,
	"[X]\nmax = [5]":                     "not a list",
	"[X]\nmax = true":                    "not true",
	"[X]\nmax = 2020-01-01":              "a date",
	"[X]\nmax = 0,5":                     "a number has a decimal point",
	"[X]\nmax = 5 A":                     "no units",
	"[X]\nmax =\u00a05":                  "line 2: it has a no-break space",
	"[X]\rmax = 5":                       "line 1: it ends in a bare carriage return",
	"[X]\nwritable = FALSE":              "in lower case",
	"[X]\nmax = 010":                     "line 2",
	"[X]\nmin = 2\nmax = 1":              "line 2: min = 2 is above max = 1",
	"[X]\nmax_rate = 2":                  "line 2: max_rate needs max_step",
	"[X]\nmax_step = 0":                  "more than 0",
	"[X]\ntolerance = -1":                "negative",
	"[X]\ntimeout = \"soon\"":            "not a duration",
	"[X]\ntimeout = 0":                   "more than 0",
	"[X]\nwritable = \"false\"":          "true or false",
	"[X]\nallowed = \"On\"":              "must be a list",
	"[X]\nallowed = [nan]":               "finite numbers and text",
	"[X]\nallowed = [[1]]":               "not a list",
	"[X]\napproach = \"up\"":             `"below" or "above"`,
	"[X]\nmax = 1\nMAX = 2":              "line 3: max is already set, on line 2",
	"[X]\n\n['X']":                       `line 3: "X" already has a table, on line 1`,
	"[X.DRVH]\nmax = 1":                  `line 1: a dot outside quotes makes a table within a table: write the whole name in quotes, as ["X.DRVH"]`,
	"\n[SR01:SETI]":                      "line 2",
	"[SR*]":                              "straight quotes",
	"[“SR”]":                             "straight quotes",
	"max = 1":                            "above the first table",
	"[[X]]":                              "single brackets",
	`["X[1"]`:                            "no ]",
	`["X*.*"]`:                           "write the field out",
	`["epic://X"]`:                       "unknown scheme",
	`[" X"]`:                             "not a channel name",
	"['Q\u20111']":                       `line 1: "Q\u20111" is not a channel name: it has a typographic dash`,
	"['Q\u22121']":                       "typographic dash",
	"['“Q1”']":                           "quotation mark",
	"['Q1\u200b']":                       "an invisible character",
	"['Q1\ufffd']":                       "not saved as UTF-8",
	"[X]\nreadback = 'Q–1'":              "line 2",
	"[X]\nallowed = ['\ufffdffnen']":     "line 2: allowed has a character that was not saved as UTF-8",
	"[X]\nreadback = 'Y*'":               "line 2: \"Y*\" has a wildcard with none",
	"['X*']\nreadback = 'Y*:*'":          "has a wildcard with none",
	"[X]\nrequires = 'Y'":                "list of conditions",
	"[X]\nrequires = [{channel = 'Y'}]":  "needs either",
	"[X]\nrequires = [\n{chanel = 'Y'}]": `line 3: unknown key "chanel" (did you mean "channel"?)`,
	"[X]\nrequires = []\n[[X.requires]]": "already set",
	"[X]\nrequires = [{above = nan}]":    "finite",
}

func TestAFaultyFileIsRefusedWithItsLineAndCause(t *testing.T) {
	for text, want := range faults {
		_, err := limits.Parse(text, "epics")
		if !errors.Is(err, limits.Bad) || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "safety_limits.toml line ") {
			t.Errorf("%q: %v; want %q", text, err, want)
		}
	}
}

func TestAMissingFilePermitsNothingAndAnUnreadableOneIsAnError(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, limits.FileName)
	set, err := limits.Load(path, "epics")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := set.Rule("epics", "X"); !errors.Is(err, limits.NotListed) || fault.From(err).Kind != fault.Refused {
		t.Error(err)
	}
	if err := os.Symlink(filepath.Join(dir, "gone"), path); err != nil {
		t.Fatal(err)
	}
	for _, unreadable := range []string{path, dir} {
		if set, err := limits.Load(unreadable, "epics"); set != nil || err == nil || fault.From(err).Kind != fault.Invalid {
			t.Errorf("%s: %v", unreadable, err)
		}
	}
}

func TestTheDigestFollowsMeaningAndNotSpelling(t *testing.T) {
	const plain = "[X]\nmin = 0\nmax = 1000\ntimeout = 60\nrequires = [{channel = 'A', above = 1}, {channel = 'B', equals = 'On'}]\n[Y]\nallowed = ['a', 'b']\n"
	const other = "\ufeff# note\r\nY = {allowed = [\"b\", \"a\"]}\r\n['ca://X.VAL']\r\nMax = 1_000.0\r\ntimeout = '1m'\r\nmin = -0.0\r\n" +
		"[['ca://X.VAL'.requires]]\r\nchannel = 'B'\r\nequals = 'On'\r\n[['ca://X.VAL'.requires]]\r\nabove = 0x1\r\nchannel = 'A'"
	path := filepath.Join(t.TempDir(), limits.FileName)
	if err := os.WriteFile(path, []byte(other), 0o600); err != nil {
		t.Fatal(err)
	}
	want := parse(t, plain).Digest()
	if set, err := limits.Load(path, "epics"); err != nil || set.Digest() != want {
		t.Errorf("another spelling has another digest (%v)", err)
	}
	for from, to := range map[string]string{"1000": "1001", "above": "below", "'b'": "'B'", "[Y]": "['tango://Y']", "min": "tolerance"} {
		if parse(t, strings.Replace(plain, from, to, 1)).Digest() == want {
			t.Errorf("%s for %s leaves the digest as it was", to, from)
		}
	}
}

// The library's decoder is the judge of what a number is: 010 must never pass for 8, or for 10.
func TestANumberMeansWhatTOMLSaysOnTheLineWhereItStands(t *testing.T) {
	number := rapid.OneOf(rapid.StringMatching(`[+-]?(0[xob])?[0-9_]{1,4}(\.[0-9_]{0,2})?([eE][+-]?[0-9_]{0,2})?`), rapid.StringMatching(`[+-]?[0-9a-fxp._+-]{1,5}`))
	rapid.Check(t, func(t *rapid.T) {
		above := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"\n", "\r\n", "# max = 9 µ\n"})).Draw(t, "above"), "")
		for _, written := range rapid.SliceOfN(number, 20, 20).Draw(t, "numbers") {
			text := above + fmt.Sprintf(rapid.SampledFrom([]string{"['A:1']\nmax = %s", "\n\"A:1\" = {MAX=%s}\r\n", "[ \"A:1\" ] # a\n\t'max' = %s # b"}).Draw(t, "layout"), written)
			var decoded struct{ Max any }
			refused := toml.Unmarshal([]byte("max = "+written), &decoded) != nil
			set, err := limits.Parse(text, "epics")
			if (err != nil) != refused {
				t.Fatalf("%q gave %v", text, err)
			}
			if refused {
				continue
			}
			if whole, ok := decoded.Max.(int64); ok {
				decoded.Max = float64(whole)
			}
			if rule, err := set.Rule("epics", "A:1"); err != nil || *rule.Max != decoded.Max || rule.Lines["max"] != strings.Count(above, "\n")+2 {
				t.Fatalf("%q gave %+v, %v", text, rule, err)
			}
		}
	})
}

func manyTables(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "[\"SR:PS%06d:SETI\"]\nmin = -5\nmax = %d.5\nunits = \"A\"\nmax_step = 0.5\nreadback = \"SR:PS%06d:I\"\n\n", i, i, i)
	}
	return text.String()
}

func TestAHundredThousandTablesKeepTheirOwnLimitsAndLines(t *testing.T) {
	set := parse(t, manyTables(100_000))
	for i := 0; i < 100_000; i += 9 {
		rule, err := set.Rule("epics", fmt.Sprintf("SR:PS%06d:SETI", i))
		if err != nil || *rule.Max != float64(i)+0.5 || rule.Lines["max"] != 7*i+3 {
			t.Fatalf("table %d: %+v, %v", i, rule, err)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		text := manyTables(n)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				parse(b, text)
			}
		})
	}
	b.Run("10000/TheLibrarysDecoder", func(b *testing.B) {
		text := []byte(manyTables(10_000))
		for b.Loop() {
			if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func FuzzWhatParsesIsTOMLAndPermitsNoNonFiniteValue(f *testing.F) {
	f.Add(example)
	for text := range faults {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := limits.Parse(text, "epics")
		if err != nil {
			if !errors.Is(err, limits.Bad) {
				t.Fatal(err)
			}
			return
		}
		var decoded map[string]map[string]any
		if err := toml.Unmarshal([]byte(text), &decoded); err != nil || len(decoded) != len(set.Tables()) {
			t.Fatalf("the decoder finds %d tables (%v), and Parse %d", len(decoded), err, len(set.Tables()))
		}
		for _, table := range set.Tables() {
			if want, ok := decoded[table.Name]["max"].(float64); ok && table.Keys["max"] != want {
				t.Fatalf("max is %v, want %v", table.Keys["max"], want)
			}
			if rule, err := set.Rule(table.System, table.Name); err == nil && (rule.Check("X", channel.Number(nan)) == nil || !rule.Equal(rule)) {
				t.Fatalf("%+v permits NaN, or differs from itself", rule)
			}
		}
	})
}

func TestTextFromAnotherEncodingIsRefusedAsSuch(t *testing.T) {
	err := ruleOf(t, "[X]\nallowed = ['5 °C']", "X").Check("X", channel.Text("5 \ufffdC"))
	if !strings.Contains(fmt.Sprint(err), "not saved as UTF-8") {
		t.Error(err)
	}
}
