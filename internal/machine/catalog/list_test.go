package catalog

import (
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"

	"tandem/internal/fault"
)

func TestAnyListReadsBackFromItsCSVAndItsJSON(t *testing.T) {
	text := rapid.StringMatching(`([a-zµ][a-z ,;"\t]{0,6}[a-z"])?`)
	entry := rapid.Custom(func(t *rapid.T) Entry {
		return Entry{Channel: rapid.StringMatching(`[A-Z][A-Z0-9:/{}-]{0,9}`).Draw(t, "name"), Description: text.Draw(t, "description"),
			Subsystem: text.Draw(t, "subsystem"), Units: text.Draw(t, "units")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(entry, 1, 6).Draw(t, "entries")
		var headings []string
		for _, spellings := range [][]string{{"name", "PV Name", "Channel"}, {"description", "DESC"}, {"subsystem", "System"}, {"units", "EGU"}} {
			headings = append(headings, rapid.SampledFrom(spellings).Draw(t, "heading"))
		}
		rows, objects := [][]string{headings}, []map[string]string{}
		for _, e := range want {
			rows = append(rows, []string{e.Channel, e.Description, e.Subsystem, e.Units})
			objects = append(objects, map[string]string{headings[0]: e.Channel, headings[1]: e.Description, headings[2]: e.Subsystem, headings[3]: e.Units})
		}
		var sheet strings.Builder
		w := csv.NewWriter(&sheet)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t")).Draw(t, "separator"), rapid.Bool().Draw(t, "windows")
		_ = w.WriteAll(rows)
		if got, err := parseCSV(sheet.String(), "a.csv", ""); err != nil || !slices.Equal(got.entries, want) {
			t.Fatalf("%s\ngave %+v, %v", &sheet, got, err)
		}
		document, _ := json.Marshal(objects)
		if got, err := parseJSON(string(document), "a.json", ""); err != nil || !slices.Equal(got.entries, want) {
			t.Fatalf("%s\ngave %+v, %v", document, got, err)
		}
	})
}

func FuzzEveryChannelOfAListCanBeFound(f *testing.F) {
	f.Add("Ours\nEGU;Desc;PV Name;address\nmA;beam 2 current;R1:I;a/b\n;;R02:I")
	f.Add(`{"channels": [{"name": "Current", "address": "R:I", "desc": "BPM 3"}, "R2:I"]}`)
	f.Add("id,name,get_pv,set_pv\n1,Q1,Q1:I,Q1:SETI\n2,B1,B1:X,-")
	f.Add(`{"_note": 1, "R:I": {"units": "mA"}, "R:V": "voltage"}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string, string, string) (list, error){parseCSV, parseJSON} {
			found, err := parse(text, "a", "")
			entries := found.entries
			if err != nil && fault.From(err).Kind != fault.Invalid {
				t.Fatal(err)
			}
			for i, e := range entries {
				entries[i] = e.tidied()
			}
			c := &Catalog{index: build(entries)}
			for _, e := range entries {
				if _, found := c.Lookup(e.Channel); !found || checkName(e.Channel) != nil {
					t.Fatalf("%q is lost, or no name", e.Channel)
				}
			}
			count := 0
			for _, family := range Families(c.Search(Query{})) {
				count += family.Count
			}
			if count != c.Len() {
				t.Fatalf("the families hold %d of %d channels", count, c.Len())
			}
		}
	})
}

func FuzzNoGlossarySpoilsASearch(f *testing.F) {
	c := ring(f)
	f.Add("pinger = ['ZQ', 'fast kicker']\n[places]\n'the point' = 'R7-EBPM-02'", "pinger at the point")
	f.Fuzz(func(t *testing.T, glossary, text string) {
		var table map[string]any
		if c.glossary = (vocabulary{}); toml.Unmarshal([]byte(glossary), &table) != nil || c.glossary.addGlossary(table, "a") != nil {
			return
		}
		for _, hit := range c.Search(Query{Text: text, Limit: 5}) {
			if e, _ := c.Lookup(hit.Channel); e != hit.Entry || !(hit.Score > 0 && hit.Score <= 1) {
				t.Fatalf("%q found %v", text, hit)
			}
		}
	})
}
