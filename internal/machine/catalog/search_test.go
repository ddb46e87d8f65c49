package catalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/agnivade/levenshtein"
	"pgregory.net/rapid"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
)

func workspace(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		write(t, dir, files[i], files[i+1])
	}
	return dir
}

func write(t testing.TB, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, o Options) *Catalog {
	t.Helper()
	c, err := Open(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// ring is a made-up machine, in which some channels have nothing but a name.
func ring(t testing.TB) *Catalog {
	list := "name,description,subsystem\nR-DCCT:I,,DI\nR-ZQ7:WAVE,,DI\nR-GUN:HtrVolt,,RF\nR-KLY1:FwdPwr,,RF\nR-KLY1:ReflPwr,,RF\nB-BEND:I-SP,booster dipole setpoint,MA\n"
	for cell := 1; cell <= 12; cell++ {
		list += fmt.Sprintf("R%d-BEND:I-SP,,MA\nR%d-BEND:I-RB,,MA\nR%d-VGC:P,gauge pressure,VA\n", cell, cell, cell)
		for n := 1; n <= 4; n++ {
			list += fmt.Sprintf("R%d-EBPM-%02d:X,,DI\nR%d-EBPM-%02d:Y,,DI\n", cell, n, cell, n)
		}
	}
	return open(t, Options{Sources: []string{"l.csv"}, Dir: workspace(t, "l.csv", list, "glossary.toml", "pinger = 'ZQ'\n[places]\n'injection point' = ['R7-EBPM-02']")})
}

func channels(hits []Hit) (names []string) {
	for _, hit := range hits {
		names = append(names, hit.Channel)
	}
	return names
}

func TestTheChannelsThatWereAskedForComeFirst(t *testing.T) {
	c := ring(t)
	for text, want := range map[string]string{
		"What is the beam current?":                            "R-DCCT:I",
		"klystron reflected power":                             "R-KLY1:ReflPwr",
		"gun heater voltage":                                   "R-GUN:HtrVolt",
		"the third dipole":                                     "R3-BEND:I-RB",
		"first two bending magnet set points":                  "R1-BEND:I-SP R2-BEND:I-SP",
		"last two dipole readbacks":                            "R11-BEND:I-RB R12-BEND:I-RB",
		"second to last gauge":                                 "R11-VGC:P",
		"first and last gauge":                                 "R1-VGC:P R12-VGC:P",
		"presure in sectors 9-11":                              "R9-VGC:P R10-VGC:P R11-VGC:P",
		"vacuum between cell two and three":                    "R2-VGC:P R3-VGC:P",
		"gauges 4 and 6":                                       "R4-VGC:P R6-VGC:P",
		"vertcial BPM 3 in cell 2":                             "R2-EBPM-03:Y",
		"horizontal and vertical of the second BPM in cell 10": "R10-EBPM-02:X R10-EBPM-02:Y",
		"beam current, booster dipole":                         "R-DCCT:I B-BEND:I-SP",
		"pinger":                                               "R-ZQ7:WAVE",
		"vertical position at the injection point":             "R7-EBPM-02:Y",
		"R2-EBPM-01:Y":                                         "R2-EBPM-01:Y",
		"r1?-vgc*":                                             "R10-VGC:P R11-VGC:P R12-VGC:P",
		"kly*pwr":                                              "R-KLY1:FwdPwr R-KLY1:ReflPwr",
	} {
		if got := strings.Join(channels(c.Search(Query{Text: text, Limit: len(strings.Fields(want))})), " "); got != want {
			t.Errorf("%q found %s, want %s", text, got, want)
		}
		if _, caveat := c.Answer(Query{Text: text}); caveat != "" {
			t.Errorf("%q is answered, but: %s", text, caveat)
		}
	}
}

func TestASearchSaysWhichNumberItsBestHitsLack(t *testing.T) {
	list := "name\n"
	for n := 1; n <= 9; n++ {
		list += fmt.Sprintf("R%d-EBPM-%02d:X\nRING3-Z%d-VGC:P\n", 1+n%2, n, n)
	}
	small, large := open(t, Options{Sources: []string{"l.csv"}, Dir: workspace(t, "l.csv", list)}), ring(t)
	for _, c := range []struct {
		in         *Catalog
		text, want string
	}{
		{large, "vertical BPM in cell 30", "cell 30"},
		{large, "BPM 2 in sector 13", "sector 13"},
		{large, "gauges in cells 20-22", "cell 20 to 22"},
		{large, "gauge in cell 2 and 40", "cell 40"},
		{large, "BPM 77 in cell 2", "the number 77"},
		{large, "R30-EBPM-01:X", "the number 30"},
		{large, "the twentieth gauge", "place 20 in a family of 12"},
		{small, "BPM in cell 7", "cell 7"}, // there is a BPM 7
		{small, "VGC in cell 7", ""},       // the first number is the ring's
		{large, "gauges in cells 11-14", ""},
	} {
		hits, caveat := c.in.Answer(Query{Text: c.text})
		if len(hits) == 0 || (caveat == "") != (c.want == "") || c.want != "" && !strings.Contains(caveat, "match "+c.want+",") {
			t.Errorf("%q found %d, and said %q", c.text, len(hits), caveat)
		}
	}
}

func TestASearchKeepsToItsSubsystemAndInventsNothing(t *testing.T) {
	c := ring(t)
	if got := channels(c.Search(Query{Subsystem: "rf"})); len(got) != 3 || !slices.Equal(c.Subsystems(), []string{"DI", "MA", "RF", "VA"}) {
		t.Errorf("found %q in %q", got, c.Subsystems())
	}
	for _, q := range []Query{{Text: "giraffe"}, {Text: "giraffe 3"}, {Text: "the"}, {Text: "R1-BEND:I-SP", Subsystem: "none"}, {Text: "XX*BEND"}} {
		if got := c.Search(q); len(got) != 0 {
			t.Errorf("%+v found %v", q, got)
		}
	}
	if got := open(t, Options{}).Search(Query{Text: "first bpm"}); len(got) != 0 {
		t.Errorf("an empty catalog found %v", got)
	}
}

func TestALimitOnlyCutsTheRankingShort(t *testing.T) {
	c := ring(t)
	words := rapid.SampledFrom(strings.Fields("first last 0 2 3rd 4-9 99999999999 to and , all between twenty cell bpm dipole vertical gauge set point the R2-EBPM é * ["))
	rapid.Check(t, func(t *rapid.T) {
		text, limit := strings.Join(rapid.SliceOf(words).Draw(t, "words"), " "), rapid.IntRange(1, 30).Draw(t, "limit")
		all, few := c.Search(Query{Text: text}), c.Search(Query{Text: text, Limit: limit})
		if !slices.Equal(few, all[:min(limit, len(all))]) || slices.ContainsFunc(all, func(h Hit) bool { return !(h.Score > 0 && h.Score <= 1) }) {
			t.Fatalf("%q: %v is not the start of %v", text, few, all)
		}
	})
}

func FuzzSearch(f *testing.F) {
	c := ring(f)
	f.Add("first 3 BPMs in cells 2-4 and the 2nd to last gauge")
	f.Fuzz(func(t *testing.T, text string) {
		for _, hit := range c.Search(Query{Text: text, Limit: 5}) {
			if e, ok := c.Lookup(hit.Channel); !ok || e != hit.Entry {
				t.Fatalf("%q found %v", text, hit)
			}
		}
	})
}

func TestMatchAndLookupAgreeWithTryingEveryName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfDistinct(rapid.StringMatching(`[aB:012]{1,5}`), rapid.ID).Draw(t, "names")
		var entries []Entry
		for _, name := range names {
			entries = append(entries, Entry{Channel: name})
		}
		c, text := &Catalog{index: build(entries)}, rapid.StringMatching(`([aB1*?]|\[!a\]){1,4}`).Draw(t, "pattern")
		pattern, _ := channel.CompilePattern(text)
		want := slices.DeleteFunc(slices.SortedFunc(slices.Values(names), compareNaturally), func(name string) bool {
			if _, ok := c.Lookup(name); !ok {
				t.Fatalf("%q is lost", name)
			}
			return !pattern.Match(name)
		})
		if got, err := c.Match(text); !slices.Equal(got, want) || errors.Is(err, NoMatch) != (len(want) == 0) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestNearestAllowsForCaseAndSlips(t *testing.T) {
	c := ring(t)
	for typed, want := range map[string]string{"r10-vgc:p": "R10-VGC:P", "R2-EBMP-03:Y": "R2-EBPM-03:Y", "R7-BND:ISP": "R7-BEND:I-SP", "SOMETHING:ELSE": ""} {
		if got := c.Nearest(typed); got != want {
			t.Errorf("%q gave %q", typed, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching(`[ab]{0,5}`)
		a, b := word.Draw(t, "a"), word.Draw(t, "b")
		if d := levenshtein.ComputeDistance(a, b); !within(a, b, d) || d > 2 && within(a, b, 1) {
			t.Fatalf("the distance is %d", d)
		}
	})
}

func TestLargeResultsFoldIntoFamiliesAndBranches(t *testing.T) {
	c := ring(t)
	got := Families(c.Search(Query{Text: "R[2-5]-EBPM-0[124]:X"}))
	want := Family{Pattern: "R[2-5]-EBPM-0[124]:X", Summary: "EBPM-01 to 02, 04 in 4 places (R2 to 5)", Count: 12, First: "R2-EBPM-01:X", Last: "R5-EBPM-04:X", Subsystem: "DI", Score: 1}
	if len(got) != 1 || got[0] != want {
		t.Errorf("got %+v", got)
	}
	for _, family := range Families(c.Search(Query{})) {
		if names, err := c.Match(family.Pattern); len(names) != family.Count {
			t.Errorf("%+v matches %q, %v", family, names, err)
		}
	}
	if got := c.Browse("r3-"); !reflect.DeepEqual(got, []Branch{{"R3-BEND:", 2, ""}, {"R3-EBPM-", 8, ""}, {"R3-VGC:", 1, "gauge pressure"}}) {
		t.Errorf("got %v", got)
	}
}

func TestADescriptionThatSaysThePhraseBeatsANeighbourOnTheSameDevice(t *testing.T) {
	c := open(t, Options{Sources: []string{"l.csv"}, Dir: workspace(t, "l.csv", sim.Catalog())})
	for text, want := range map[string]string{"beam current": sim.BeamCurrent, "stored beam current": sim.BeamCurrent, "beam lifetime": "SR-DI-DCCT-01:LIFETIME"} {
		if hits := c.Search(Query{Text: text, Limit: 2}); hits[0].Channel != want || hits[1].Score == 1 {
			t.Errorf("%q found %v", text, hits)
		}
	}
}
