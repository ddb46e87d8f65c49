package epicsdb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/testenv"
)

type folder map[string]string

func (f folder) read(path string) (string, error) {
	if text, found := f[path]; found {
		return text, nil
	}
	return "", fs.ErrNotExist
}

func names(records []Record) string {
	var all []string
	for _, r := range records {
		all = append(all, r.Name)
	}
	return strings.Join(all, " ")
}

var templates = folder{
	"ps.template": "record(ao, \"$(P)$(N=Q0):SET\") {\n  include \"fields.template\"\n}\n" +
		"substitute \"KIND=$(LATER)\"\nsubstitute \"LATER=RB\"\ninclude \"one.db\"\n",
	"fields.template": `field(DESC, "$(D=no text)")` + "\n",
	"one.db":          `record(ai, "$(P)$(N=Q0):$(KIND=I)") {}` + "\n",
}

const magnets = `# every form of row
global { P="SR:", D="a, b" }
file "ps.template" {
pattern { N, D }
  { Q1, "it's first" }
  { "Q2" }
  { "$(STEM)3" "say \\\"x\\\"" }
pattern { P N }
  { "BR\{1\}", Q4 }
  { "\$(TOP)", Q5 }
}
file one.db {
  { N=Q6, KIND="$(N)x" }
  global { P=LI: }
  { N = Q7
    KIND = V }
  { }
  { TOP="$(TOP)", P="$(TOP)" }
}
`

func withFile(name, text string) folder {
	files := folder{name: text}
	for path, template := range templates {
		files[path] = template
	}
	return files
}

// throughMSI lists the records of what msi makes of a.substitutions.
func throughMSI(t *testing.T, files folder, macros string) []Record {
	msi := exec.CommandContext(t.Context(), testenv.Program(t, "msi"), "-M", macros, "-S", "a.substitutions")
	msi.Dir = testenv.WriteFiles(t, t.TempDir(), files)
	expanded, err := msi.Output()
	if err != nil {
		t.Fatalf("msi: %v, for\n%s", err, files["a.substitutions"])
	}
	records, err := parse(string(expanded), macros)
	if err != nil {
		t.Fatalf("%v in\n%s", err, expanded)
	}
	return records
}

func TestASubstitutionsFileGivesWhatMSIGives(t *testing.T) {
	const macros = "STEM=Q,TOP=T:"
	const want = "BR{1}Q4:RB BR{1}Q4:SET LI:Q0:I LI:Q7:V SR:Q1:RB SR:Q1:SET SR:Q2:RB SR:Q2:SET SR:Q3:RB SR:Q3:SET SR:Q6:Q6x T:Q0:I T:Q5:RB T:Q5:SET"
	for _, text := range []string{magnets, strings.ReplaceAll(magnets, "\n", "\r\n")} {
		files := withFile("a.substitutions", text)
		got, _, err := Read("a.substitutions", macros, files.read)
		if byMSI := throughMSI(t, files, macros); names(got) != want || !slices.Equal(got, byMSI) {
			t.Errorf("got %q, %v\nmsi: %q", got, err, byMSI)
		}
	}
}

func TestRandomRowsGiveWhatMSIGives(t *testing.T) {
	value := rapid.SampledFrom([]string{`a`, `"b:"`, `""`, `"$(G)"`, `"${G}c"`, `$(M)`, `"$(U=d)"`, `"$(U=$(G))e"`, `"\{f\}"`, `"$(L,L=g)"`, `"$($(W))"`, `'h'`})
	gap := rapid.SampledFrom([]string{",", ", ", " ,\t", ",\n"})
	rapid.Check(t, func(r *rapid.T) {
		text := "global { G=g1, W=M }\n"
		for range rapid.IntRange(1, 3).Draw(r, "blocks") {
			text += "file " + rapid.SampledFrom([]string{"one.db", `"ps.template"`}).Draw(r, "template") + " {\n"
			macros, isPattern := rapid.Permutation([]string{"N", "KIND", "D"}).Draw(r, "macros"), rapid.Bool().Draw(r, "pattern")
			if isPattern {
				text += "pattern {" + strings.Join(macros, gap.Draw(r, "gap")) + "}\n"
			}
			for range rapid.IntRange(1, 3).Draw(r, "rows") {
				var cells []string
				for _, macro := range macros[:rapid.IntRange(0, 3).Draw(r, "cells")] {
					cells = append(cells, map[bool]string{false: macro + "="}[isPattern]+value.Draw(r, "value"))
				}
				text += "{" + strings.Join(cells, gap.Draw(r, "gap")) + "}\n"
			}
			text += "}\n" + rapid.SampledFrom([]string{"", "# a { note\n", "global { G=g2 }\n"}).Draw(r, "between")
		}
		files := withFile("a.substitutions", text)
		got, _, err := Read("a.substitutions", "P=X:,M=m", files.read)
		if want := throughMSI(t, files, "P=X:,M=m"); !slices.Equal(got, want) {
			r.Fatalf("%s\ngave %q, %v\nmsi: %q", text, got, err, want)
		}
	})
}

// msi would join the first two definitions into one name that nobody meant. The IOC is never initialised, so it opens no socket.
func TestWhatOnlyAnIOCAcceptsIsReadAsTheIOCReadsIt(t *testing.T) {
	files := withFile("a.substitutions", "file 'one.db' {\n  # indented\n  { P=SR: N=Q1 } # beside\n  { P='SR:' N='Q2' }\n}\nfile ps.template {}\n")
	ioc := exec.CommandContext(t.Context(), testenv.Program(t, "softIoc"))
	ioc.Dir, ioc.Stdin = testenv.WriteFiles(t, t.TempDir(), files), strings.NewReader("dbLoadTemplate a.substitutions\ndbl\nexit\n")
	printed, _ := ioc.CombinedOutput()
	want := slices.DeleteFunc(strings.Fields(string(printed)), func(word string) bool { return !strings.HasPrefix(word, "SR:") })
	if got, _, err := Read("a.substitutions", "", files.read); len(want) != 2 || names(got) != strings.Join(want, " ") {
		t.Errorf("got %q, %v; the IOC printed\n%s", got, err, printed)
	}
}

func TestTemplatesAreFoundAsAnIOCsBuildLaysThemOut(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), folder{
		"top/iocBoot/ioc/a.substitutions": `file db/a.db {{}} file "$(MOTOR)/db/b.db" {{}} file c.db {{}}`,
		"top/db/a.db":                     `record(ai, A)`, "motor/db/b.db": "include \"d.db\"\nrecord(ai, B)", "motor/db/d.db": `record(ai, D)`,
		"asyn/c.db": `record(ai, C)`})
	macros := fmt.Sprintf("MOTOR=%s/motor,-I=nowhere:../../../asyn", dir)
	got, _, err := Read(filepath.Join(dir, "top/iocBoot/ioc/a.substitutions"), macros, func(path string) (string, error) {
		text, err := os.ReadFile(path)
		return string(text), err
	})
	if names(got) != "A B C D" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestABadSubstitutionsFileNamesItsLineAndGivesNoName(t *testing.T) {
	for text, want := range map[string]string{
		"file one.db {\n{ N=Q1 }\n}":         "one.db line 1, reached from a.substitutions line 2: the macro P has no value",
		"file one.db {\n{ P=\"$(P)x\" }\n}":  "the macro P refers to itself",
		"file one.db {\n{ P=\"$(P)\" }\n}":   "the macro P has no value",
		"file one.db {\n{ P=\"$(Q\" }\n}":    "the macro Q has no value",
		"file $(TOP)/one.db {{ P=A }}":       "the macro TOP has no value",
		"\nfile gone.db {{ P=A }}":           `line 2: the file "gone.db" is not beside`,
		"file one.db {\n{ P=\"A }\n}":        "line 2: a quotation mark",
		"file one.db {\n{ P=A }\n":           "the file ends",
		"file one.db {\n{ A, B }\n}":         "where NAME=VALUE",
		"file one.db {{ N= P=A }}":           "one macro or two",
		"pattern { P }\n{ A }":               `where file "TEMPLATE"`,
		"file one.db {{ P=\"K\uFFFDhl:\" }}": "control.charset",
		"file a.substitutions {{ P=A }}":     "is not record",
	} {
		got, _, err := Read("a.substitutions", "", withFile("a.substitutions", text).read)
		if !errors.Is(err, Bad) || !strings.Contains(err.Error(), want) || got != nil {
			t.Errorf("%q: %q, %v", text, got, err)
		}
	}
}

func TestWhatIsLeftOutIsSaid(t *testing.T) {
	files := withFile("a.substitutions", "# \uFFFD\nfile ps.template { pattern {P, D}\n{A, \"K\uFFFDhl\", more} }")
	got, warnings, err := Read("a.substitutions", "", files.read)
	if len(got) != 2 || got[1].Description != "" || len(warnings) != 2 || !strings.Contains(warnings[0], "line 3 has more values") ||
		!strings.Contains(warnings[1], "fields.template line 1 is not in the character set") {
		t.Errorf("%q, %q, %v", got, warnings, err)
	}
}

func TestFilesThatMultiplyEachOtherAreRefused(t *testing.T) {
	files := folder{"12.db": "#" + strings.Repeat("x", 1<<20)}
	for i := range 12 {
		files[fmt.Sprint(i, ".db")] = strings.Repeat(fmt.Sprintf("include \"%d.db\"\n", i+1), 10)
	}
	if _, _, err := Read("0.db", "", files.read); !errors.Is(err, Bad) || !strings.Contains(err.Error(), "expand to more than") {
		t.Error(err)
	}
}

func FuzzSubstitutions(f *testing.F) {
	f.Add(magnets, "STEM=Q,TOP=T:")
	f.Fuzz(func(t *testing.T, text, macros string) {
		records, _, err := Read("a.substitutions", macros, withFile("a.substitutions", text).read)
		if err != nil && !errors.Is(err, Bad) || slices.ContainsFunc(records, func(r Record) bool { return checkName(r.Name) != nil }) {
			t.Fatalf("%q, %v", records, err)
		}
	})
}
