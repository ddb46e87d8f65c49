package catalog

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

const placedList = `name,description,Family,S (m),crate
R:Z1:BPM:X,BPM horizontal position,BPM,1.5,A1
R:B2:BPM:X,BPM horizontal position,BPM,20,
R:A3:BPM:X,BPM horizontal position,BPM,31,
R:Z1:QF:SET,quadrupole current setpoint,QF,0.5,
R:Z1:QF:GET,quadrupole current readback,QF,0.5,
R:B2:SQ:GET,skew quadrupole current readback,SQ,20.1,
R:B2:QD:GET,quadrupole current readback,QD,19,
R:B2:QD:SET,quadrupole current setpoint,QD,19,
R:A3:QF:GET,quadrupole current readback,QF,24,
R:A3:QF:SET,quadrupole current setpoint,QF,24,
BOOST:Q:GET,quadrupole current readback,,20,
R:DCCT,beam current,,rack 4,
`

func placed(t *testing.T) *Catalog {
	options := Options{Dir: workspace(t, "a.csv", placedList), Sources: []string{"a.csv"}, CacheDir: t.TempDir()}
	open(t, options)
	return open(t, options) // from its cache
}

func TestTheNearestOfAKindIsOneChannel(t *testing.T) {
	c := placed(t)
	for query, want := range map[string]string{
		"the quadrupole nearest to R:B2:BPM:X":            "R:B2:QD:GET",
		"Nearest quadrupole setpoint to BPM R:B2:BPM:X?":  "R:B2:QD:SET",
		"skew quadrupole closest to R:B2:BPM:X":           "R:B2:SQ:GET",
		"quadrupole setpoint downstream of R:B2:BPM:X":    "R:A3:QF:SET",
		"which BPM is just before R:B2:QD:SET":            "R:Z1:BPM:X",
		"BPM next to R:B2:BPM:X":                          "R:A3:BPM:X",
		"BPM nearest to the skew quadrupole in section 2": "R:B2:BPM:X",
	} {
		if got := channels(c.Search(Query{Text: query})); !slices.Equal(got, []string{want}) {
			t.Errorf("%q gives %v, not %s", query, got, want)
		}
	}
	if got := c.Search(Query{Text: "quadrupole nearest to R:DCCT"}); len(got) < 2 {
		t.Errorf("a channel with no position has the neighbour %v", got)
	}
}

func TestFamiliesComeInTheOrderOfTheMachine(t *testing.T) {
	c := placed(t)
	matched, _ := c.Match("R:*:BPM:X")
	family, _ := c.Family("family://bpm")
	for how, got := range map[string][]string{"a pattern": matched, "a family": family, "a search": channels(c.Search(Query{Text: "r:*bpm*"}))} {
		if want := []string{"R:Z1:BPM:X", "R:B2:BPM:X", "R:A3:BPM:X"}; !slices.Equal(got, want) {
			t.Errorf("%s gives %v", how, got)
		}
	}
	if got, _ := c.Family("family://QF/*:SET"); !slices.Equal(got, []string{"R:Z1:QF:SET", "R:A3:QF:SET"}) {
		t.Errorf("the setpoints are %v", got)
	}
	if _, err := c.Family("family://BPMs"); err == nil || !strings.Contains(err.Error(), `did you mean "BPM"`) {
		t.Error(err)
	}
}

func TestFurtherColumnsAreKeptFromEveryFormat(t *testing.T) {
	const want = `{"channel":"R:Z1:BPM:X","description":"BPM horizontal position","subsystem":"","units":"",` +
		`"family":"BPM","position":1.5,"columns":{"crate":"A1"}}`
	for file, text := range map[string]string{
		"a.csv":  placedList,
		"b.csv":  "crate;POSITION;name;family;desc\nA1;1,5;R:Z1:BPM:X;BPM;BPM horizontal position\n",
		"c.json": `[{"name": "R:Z1:BPM:X", "desc": "BPM horizontal position", "Family": "BPM", "s": 1.5, "crate": "A1"}]`,
	} {
		entry, _ := open(t, Options{Dir: workspace(t, file, text), Sources: []string{file}}).Lookup("R:Z1:BPM:X")
		if got, _ := json.Marshal(entry); string(got) != want {
			t.Errorf("%s gives %s", file, got)
		}
	}
	if entry, _ := placed(t).Lookup("R:DCCT"); entry.Position != nil || entry.Columns.Map()["position"] != "rack 4" {
		t.Errorf("a rack was read as %+v", entry)
	}
	_, err := Open(t.Context(), Options{Dir: workspace(t, "a.csv", "name;position\nR:A;1,234\n"), Sources: []string{"a.csv"}})
	if err == nil || !strings.Contains(err.Error(), "could mean") {
		t.Error(err)
	}
}

func TestMagnetsOfDifferentTypesAreNeverOneFamily(t *testing.T) {
	list := "name,description\n"
	for _, name := range []string{"SR01A-PC-Q1D-01", "SR02A-PC-Q1D-10", "SR01A-PC-Q2D-02", "SR02A-PC-Q2D-09"} {
		list += name + ":SETI,quadrupole setpoint\n"
	}
	families := Families(open(t, Options{Dir: workspace(t, "a.csv", list), Sources: []string{"a.csv"}}).Search(Query{Text: "Q2D setpoint"}))
	if len(families) != 2 || families[0].Count != 2 || !strings.Contains(families[0].Pattern, "-Q2D-") {
		t.Errorf("the families are %+v", families)
	}
}
