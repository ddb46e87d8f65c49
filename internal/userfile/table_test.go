package userfile

import (
	"encoding/csv"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var wanted = []Column{{Name: "name", Synonyms: []string{"pv name", "channel"}, Required: true}, {Name: "max"}}

func TestATableReadsAlikeHoweverItWasSaved(t *testing.T) {
	for text, line := range map[string]int{
		"name,max\nA:1,2.5\nB":                                     2,
		"```csv\nname,max\nA:1,2.5\nB\n```":                        3,
		"sep=|\r\nname|max\r\nA:1|2,5\r\nB|\r\n":                   3,
		"Channel\nlimits, 2026\n\nMAX (A);PV_Name\n2,5;A:1\n;\n;B": 5,
		"\tName \tMax\r\r\tA:1\t 2.5\t\t\r# note\r\tB\r":           3,
		"name, max, note\nA:1, \"2,5\", 5\" pipe\n#C,1\nB":         2,
	} {
		table, err := ParseTable(text, "t.csv", wanted...)
		if err != nil || len(table.Rows) != 2 {
			t.Fatalf("%q: %v, %v", text, table, err)
		}
		row := table.Rows[0]
		if number, given, err := row.Number("max"); row.Text("name") != "A:1" || number != 2.5 || !given || err != nil || row.Line != line {
			t.Errorf("%q: line %d: %q, %v", text, row.Line, row.Cells, err)
		}
		if _, given, err := table.Rows[1].Number("max"); given || err != nil {
			t.Errorf("%q: an empty cell gave a number, or %v", text, err)
		}
	}
}

func TestWhatCouldBeReadTwoWaysIsRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"A,1":                         "no header",
		"channel,pv name\nA,B":        `both "channel" and "pv name"`,
		"name,max\nA,2,5":             "line 2 has 3 cells",
		"name,max\n\"A,1\nB,2":        "line 2: a quotation mark",
		"name;max\nA;1,234":           "could mean 1.234 or 1234",
		"name;max\nA;1.234":           "could mean",
		"name\tmax\nA\t1.234\nB\t0,5": "could mean",
		"name;max\nA;1.234,5":         "not a plain number",
		"name,max\nA,0x10":            "not a plain number",
		"name,max\nA,NaN":             "not a plain number",
		"name,max\nA,1e999":           "not a plain number",
	} {
		table, err := ParseTable(text, "t.csv", wanted...)
		if err == nil {
			_, _, err = table.Rows[0].Number("max")
		}
		if !errors.Is(err, BadTable) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestOtherNumbersSettleTheDecimalMark(t *testing.T) {
	for _, text := range []string{"name;max\nA;1,234\nB;0,5", "name;max\nA;1.234\nB;0.5", "name,max\nA,1.234"} {
		table, _ := ParseTable(text, "t.csv", wanted...)
		if number, _, err := table.Rows[0].Number("max"); number != 1.234 {
			t.Errorf("%q: %v, %v", text, number, err)
		}
	}
}

func TestAnyCellSurvivesSavingAndReading(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.StringMatching(`x[a ,;\t"\né]*y`).Draw(t, "cell")
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t")).Draw(t, "separator"), rapid.Bool().Draw(t, "crlf")
		_ = w.WriteAll([][]string{{"A title"}, {"max", "Channel"}, {"1", cell}})
		table, err := ParseTable(file.String(), "t.csv", wanted...)
		if err != nil || len(table.Rows) != 1 || table.Rows[0].Text("name") != cell {
			t.Fatalf("%v, %v", table, err)
		}
	})
}

func FuzzTable(f *testing.F) {
	f.Add("sep=;\nname;max\n\"a\nb\";1,234\n")
	f.Fuzz(func(t *testing.T, text string) {
		table, err := ParseTable(text, "t.csv", wanted...)
		for i := 0; err == nil && i < len(table.Rows); i++ {
			_, _, err = table.Rows[i].Number("max")
		}
		if err != nil && !errors.Is(err, BadTable) {
			t.Fatal(err)
		}
	})
}
