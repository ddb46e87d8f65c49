package epicsdb

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const autosaveRequest = `#include the supplies, and
#define nothing
$(P)Mode.VAL   the rest of a line is a comment
file "supply.req", P=$(P), N=Q1
file supply.req P=$(P)  N = Q2 # the second
#file supply.req P=$(P) N=Q3
~
${P}Path.VAL$
$(OFF=#)$(P)Spare
`

const burtRequest = `% two supplies, /* and no comment of C
#define UNIT Q1
#include "unit.req"
#undef UNIT
#define UNIT Q2 /* the
   second */
#include "unit.req"
#ifdef SPARE
PREFIX:Spare
#else
RON PREFIX:Wave 16 % its start
#endif
WO PREFIX_UNIT:1UNIT
`

func requests(text, macros string) (string, error) {
	files := folder{"a.req": text, "supply.req": "$(P)$(N):SET\n", "unit.req": "PREFIX:UNIT:SET\nRO PREFIX:UNIT:I\n"}
	found, err := ReadRequests("a.req", macros, files.read)
	var all []string
	for _, r := range found {
		all = append(all, r.Channel+map[bool]string{true: "(ro)"}[r.ReadOnly])
	}
	return strings.Join(all, " "), err
}

func TestRequestFilesFollowTheirMacrosAndIncludes(t *testing.T) {
	for _, c := range [][3]string{
		{autosaveRequest, "P=SR:", "SR:Mode.VAL SR:Q1:SET SR:Q2:SET SR:Path.VAL$"},
		{burtRequest, "PREFIX=SR", "SR:Q1:SET SR:Q1:I(ro) SR:Q2:SET SR:Q2:I(ro) SR:Wave(ro) PREFIX_UNIT:1UNIT"},
		{"#if in doubt, ask\n# define the list\nfilter:the\npva://T:B # note", "", "filter:the pva://T:B"},
		{"T:A\rro T:B\r", "", "T:A T:B(ro)"},
	} {
		if got, err := requests(c[0], c[1]); got != c[2] {
			t.Errorf("%s\ngave %s, %v", c[0], got, err)
		}
	}
}

func TestABadRequestFileNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"T:A\n$(Q)A":                   "a.req line 2: the macro Q has no value",
		"\nfile supply.req N=Q1":       "supply.req line 1, reached from a.req line 2: the macro P has no value",
		"file gone.req":                `"gone.req" is not beside`,
		"file a.req":                   "includes itself",
		`#include "a.req"`:             "includes itself",
		"#include unit.req":            "quotation marks",
		"T:A T:B":                      "not one channel",
		"T:A -1":                       "not one channel",
		"T:A,T:B":                      "not a channel's name",
		"[counter]\n$(P)A":             "not a channel's name",
		"#define M(x) T:x":             "has arguments",
		"#if A > 1\nT:A\n#endif":       "has an expression",
		"#if 1\n#if 1\nT:A\n#endif":    "#endif is missing",
		"T:K\uFFFDhl":                  "character set",
		"SDDS1\n&column name=x &end\n": "an SDDS file",
	} {
		if got, err := requests(text, "P=SR:"); !errors.Is(err, Bad) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %s, %v", text, got, err)
		}
	}
}

func TestRequestsSurviveAnyLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefixes, endings := []string{"X:", "PREFIX:"}, []string{"", " 3", " % note", "\t# note", " /* note */"}
		if rapid.Bool().Draw(t, "autosave") {
			prefixes, endings = []string{"$(PREFIX):", "${PREFIX}:", "$(Q=X:)"}, []string{"", " any words", " # $(NONE)"}
		}
		var text string
		var want []string
		for range rapid.IntRange(1, 6).Draw(t, "lines") {
			name := rapid.StringMatching(`[a-z][a-z0-9:_{}-]{0,6}(\.VAL\$?)?`).Draw(t, "name")
			want = append(want, "X:"+name)
			text += fmt.Sprint(rapid.SampledFrom([]string{"", "  ", "\n", "# note\n", "% note\r\n"}).Draw(t, "before"),
				rapid.SampledFrom(prefixes).Draw(t, "prefix"), name, rapid.SampledFrom(endings).Draw(t, "ending"),
				rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))
		}
		if got, err := requests(text, "PREFIX=X"); got != strings.Join(want, " ") {
			t.Fatalf("%s\ngave %s, %v", text, got, err)
		}
	})
}

func FuzzRequests(f *testing.F) {
	f.Add(autosaveRequest, "P=SR:")
	f.Add(burtRequest, "PREFIX=SR")
	f.Fuzz(func(t *testing.T, text, macros string) {
		found, err := ReadRequests("a.req", macros, folder{"a.req": text, "unit.req": "PREFIX:UNIT", "supply.req": "$(P)$(N)"}.read)
		isBad := func(r Request) bool {
			return r.Channel == "" || hasReference(r.Channel) || strings.ContainsAny(r.Channel, " \n\x0e")
		}
		if err != nil && !errors.Is(err, Bad) || slices.ContainsFunc(found, isBad) {
			t.Fatalf("%v, %v", found, err)
		}
	})
}
