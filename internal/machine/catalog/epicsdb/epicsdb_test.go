package epicsdb

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const included = `record(bo, "$(P)Included")` + "\n"

const awkward = `# $(UNSET) in a comment
include "more.db"
record(ai, "$(P)$(R)Gain") {   # trailing "comment
    field(DESC, "a \"b\" # c")
    field(EGU, "$(EGU=dB)")
    field(INP, {const: 3})
    info(autosave, "VAL")
    alias("${P}Alias")
}
grecord(ao, $(P)Bare)
record(waveform, "$(P)$(NAME_$(N=1)=Wave$(N=1))") { field(FTVL, DOUBLE) field(NELM, 3) field(INP, [1, 2, 3]) }
$(OFF=#)record(ai, "$(P)Off")
record(ai, "$(P)$(L,L=Local)")
record("*", "$(P)Bare") { field(DESC, "added") }
alias("$(P)Bare", "$(P)Other")
`

func parse(text, macros string) ([]Record, error) {
	records, _, err := Read("a.db", macros, func(path string) (string, error) {
		if found, ok := map[string]string{"a.db": text, "more.db": included}[path]; ok {
			return found, nil
		}
		return "", fs.ErrNotExist
	})
	return records, err
}

func TestMacrosAliasesAndIncludesAreFollowed(t *testing.T) {
	got, err := parse(awkward, `P=SR:, R="cam1:"`)
	want := []Record{{"SR:Alias", `a "b" # c`, "dB"}, {"SR:Bare", "added", ""}, {Name: "SR:Included"}, {Name: "SR:Local"}, {"SR:Other", "added", ""}, {Name: "SR:Wave1"}, {"SR:cam1:Gain", `a "b" # c`, "dB"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFaultNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"\nrecord(ai, \"$(P)x\")":    "line 2: the macro P has no value",
		`record(ai, "$(LOOP)")`:      "refers to itself",
		`include "a.db"`:             "includes itself",
		`include "gone.db"`:          "is not beside",
		"record(ai, \"x)\n\n":        "line 1: a quotation mark",
		"record(ai, x) {\nfield(A)}": "line 2: \"field\" takes 2",
		"record(ai, x) {":            "the end of the file",
		`record(ai, "a b")`:          "not a record's name",
		"name,description":           "is not record",
	} {
		if _, err := parse(text, "LOOP=x$(LOOP)"); !errors.Is(err, Bad) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestRecordsSurviveAnyLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		var want []Record
		for i := range rapid.IntRange(0, 5).Draw(t, "records") {
			name := fmt.Sprint(i, rapid.StringMatching(`[A-Za-z:_<>{}-]{1,6}`).Draw(t, "name"))
			description := rapid.StringMatching(`[a-zµ #"',(){}\\]{0,9}`).Draw(t, "description")
			want = append(want, Record{"X:" + name, description, ""})
			prefix := rapid.SampledFrom([]string{"X:", "$(P)", "${P}", "$(Q=X:)", "$(Q=$(P))"}).Draw(t, "prefix")
			for _, piece := range []string{"record", "(", "ai", ",", `"` + prefix + name + `"`, ")", "{", "field", "(", "DESC", ",", fmt.Sprintf("%q", description), ")", "}"} {
				text.WriteString(piece + rapid.SampledFrom([]string{"", " ", "\t", "\r\n", " # note \" $(Z)\n"}).Draw(t, "gap"))
			}
		}
		if got, err := parse(text.String(), "P=X:"); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s\ngave %q, %v", &text, got, err)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(awkward, "P=a,R=$(P)")
	f.Fuzz(func(t *testing.T, text, macros string) {
		records, err := parse(text, macros)
		if err != nil && !errors.Is(err, Bad) || slices.ContainsFunc(records, func(r Record) bool { return checkName(r.Name) != nil }) {
			t.Fatalf("%q, %v", records, err)
		}
	})
}
