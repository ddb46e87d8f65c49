package snapshot_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/snapshot"
)

const burtHeader = `--- Start BURT header
Time:     Mon Mar  2 08:00:00 2026
Login ID: ops
Comments: before the shift
Type:     Absolute
--- End BURT header
`

const burt = burtHeader + `Q:SET 1 7.050000000000000e+01
% INVALID values are not in this file
RO Q:GET 1 7.049000000000000e+01
WO MODE 1 "Top up"
NOTE 1 \0
WAVE 4 1.0e+00 -2 \0 \0
RON NAMES 3 a "b c" \0
`

const phoebus = `# Description:
# before the shift
# Creator:
# ops
# Date:
# 2026-03-02 08:00:00.000
PV,SELECTED,TIMESTAMP,STATUS,SEVERITY,VALUE_TYPE,VALUE,READBACK,READBACK_VALUE,DELTA,READ_ONLY
Q:SET,1,1772438400.5,NONE,NONE,double,"70.5",Q:GET,"70.49",,0
Q:GET,1,1772438400.5,NONE,MINOR,double,"70.49",,"---",,1.0
MODE,1,1772438400.5,NONE,NONE,enum,"Top up~[Off;Top up]",,"---",,0
NOTE,1,1772438400.5,NONE,NONE,string,"",,"---",,0
WAVE,1,1772438400.5,NONE,NONE,double_array,"[1.0;-2.0]",,"---",,0
NAMES,1,1772438400.5,NONE,NONE,string_array,"[a;b c]",,"---",,true
`

var (
	number = channel.Info{Kind: channel.KindNumber}
	enum   = channel.Info{Kind: channel.KindEnum, Labels: []string{"Off", "Top up"}}
	infos  = []channel.Info{number, number, enum, {Kind: channel.KindText}, {Kind: channel.KindNumbers}, {Kind: channel.KindTexts}}
)

func parse(t testing.TB, text string) snapshot.Snapshot {
	t.Helper()
	s, err := snapshot.Parse(text, "a.snp")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestBURTAndPhoebusGiveTheSameEntriesHoweverTheyWereSaved(t *testing.T) {
	const want = `Q:SET=70.5/|Q:GET=70.49/it is marked read-only|MODE=Top up/|NOTE=/|WAVE=[1, -2]/|NAMES=["a", "b c"]/it is marked read-only`
	for _, text := range []string{
		burt, phoebus, "Monday's settings\n\n" + strings.ReplaceAll(burt, "\n", " \r\n"), strings.ReplaceAll(burt, " 1 ", "\t1\t"),
		"Monday's settings\n" + strings.ReplaceAll(phoebus, ",", ";") + ";;;\n", strings.ReplaceAll(phoebus, ",", "\t"),
		strings.Replace(strings.ReplaceAll(phoebus, "\n", ",\r\n"), "PV,SELECTED", "pv, Selected", 1),
	} {
		s := parse(t, text)
		var got []string
		for i, e := range s.Entries {
			v, err := e.Value(infos[i])
			if err != nil || v.Kind != infos[i].Kind {
				t.Error(v, err)
			}
			got = append(got, fmt.Sprintf("%s=%s/%s", e.Channel, v, e.Obstacle()))
		}
		if strings.Join(got, "|") != want || s.Author != "ops" || s.Comment != "before the shift" || s.Time.Format(time.DateTime) != "2026-03-02 08:00:00" {
			t.Errorf("%s\ngives %q, %+v", text, got, s)
		}
	}
}

func TestEntriesThatMustNotBeRestoredHaveAnObstacle(t *testing.T) {
	const columns = "PV,SELECTED,SEVERITY,VALUE_TYPE,VALUE\n"
	for text, want := range map[string]string{
		columns + `A,1,,na,"0"`: "disconnected", columns + `A,1,,double,""`: "disconnected", columns + `A,1,,string,DISCONNECTED`: "disconnected",
		columns + `A,1,,,null`: "disconnected", columns + `A,1,INVALID,double,0`: "INVALID", columns + `A,0,NONE,double,0`: "not selected",
		"PV,Value,Read-only\nA,1,yes": "read-only", "PV,Value,ReadOnly\nA,1,1": "read-only", "PV,Value,Selected? (1/0)\nA,1,0": "not selected",
		strings.Replace(burtHeader, "Absolute", "Nowrite", 1) + "A 1 0": "read-only", "- A 1 0": "read-only", "ro A 1 0": "read-only",
	} {
		if got := parse(t, text).Entries[0].Obstacle(); !strings.Contains(got, want) {
			t.Errorf("%q: %q", text, got)
		}
	}
}

func TestAFaultyFileIsRefusedWithItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"": "no entries", burtHeader: "no entries", "name,setting\nA,1": "neither a BURT header nor",
		strings.Replace(burt, "Absolute", "Relative", 1): `line 5: the snapshot's type is "Relative"`,
		strings.Replace(burt, "--- End", "--- Ende", 1):  "line 1: the header has no",
		"A 1 0\n" + burt:          "line 1: an entry stands above",
		burtHeader + "A 3 1 2":    "line 7: A has 2 values, but its count is 3",
		burtHeader + "A 1":        "not NAME COUNT VALUE",
		burtHeader + "ROX A 1 0":  "not NAME COUNT VALUE",
		burtHeader + `A 1 "Top`:   "not closed",
		phoebus[:len(phoebus)-15]: "line 13: the row has",
		"PV,VALUE\nA,1,5":         "line 2: the row has 3 cells",
		"PV,VALUE,value\nA,1,5":   "two VALUE columns",
		"PV,VALUE_TYPE,VALUE,READBACK_VALUE\nA,na,---,tandem:string:%": "line 2: the READBACK_VALUE of A",
		"PV,Value (mA)\nA,1":           "columns PV and VALUE",
		"PV,VALUE\n,1":                 "no PV",
		"PV,VALUE,READ_ONLY\nA,1,WAHR": "must be 1 or 0",
	} {
		if _, err := snapshot.Parse(text, "a.snp"); !errors.Is(err, snapshot.Bad) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %q", text, err, want)
		}
	}
}

func TestTextBecomesAValueOnlyWhereItsMeaningIsCertain(t *testing.T) {
	digits := channel.Info{Kind: channel.KindEnum, Labels: []string{"1", "10", "x", "x"}}
	bytes := channel.Info{Kind: channel.KindNumbers, Integer: &channel.Range{Max: 255}}
	for _, c := range []struct {
		text string
		info channel.Info
		want string // "" for a refusal
	}{
		{"A 1 1", enum, "Top up"}, {"A 1 1", digits, "1"}, {"A 1 x", digits, ""}, {"A 1 off", enum, ""}, {"A 1 2", enum, ""}, {"A 1 0.5", enum, ""},
		{"PV,VALUE\nA,1~[1;2]", enum, ""}, {`A 1 \0`, number, ""}, {"A 1 0x10", number, ""}, {"A 1 3 volts", number, ""}, {"A 1 1,234", number, ""},
		{"A 2 1 2", number, ""}, {"A 1 5", infos[4], "[5]"}, {`A 3 1 \0 2`, infos[4], ""}, {"A 2 1 2", bytes, ""}, {"A 2 1 20", bytes, "[1, 20]"},
		{"A 1 9007199254740993", channel.Info{Kind: channel.KindNumber, Integer: &channel.Range{Max: 1 << 53}}, ""},
		{"A 1 1.000000014901161e-01", channel.Info{Kind: channel.KindNumber, Single: true}, "0.1"}, {"A 1 1", channel.Info{}, ""},
	} {
		if v, err := parse(t, c.text).Entries[0].Value(c.info); v.String() != c.want || errors.Is(err, snapshot.BadValue) != (c.want == "") {
			t.Errorf("%q as %+v: %q, %v", c.text, c.info, v, err)
		}
	}
}

func TestDiffListsWhatIsNotKnownToBeTheSame(t *testing.T) {
	s := parse(t, "ROUNDED 1 3.000000000000000e-01\nMOVED 1 3e-01\nRO NEAR 1 5\nGONE 1 1\nWORD 1 high\nUNSURE 1 1\nNAN 1 1\nSAME 1 nan")
	var readings []channel.Reading
	for _, x := range []float64{0.30000000000000004, 0.31, 5.005, 1, 1, 1, math.NaN(), math.NaN()} {
		readings = append(readings, channel.Reading{Value: channel.Number(x), Severity: channel.NoAlarm})
	}
	readings[3], readings[5].Severity = channel.Failure("GONE", errors.New("lost")), channel.Invalid
	got := ""
	for _, d := range s.Diff(readings, slices.Repeat([]channel.Info{number}, 8)) {
		got += fmt.Sprintf("%s:%v ", d.Channel, d.Err != nil)
	}
	if got != "MOVED:false NEAR:false GONE:true WORD:true UNSURE:true NAN:false " {
		t.Error(got)
	}
}

func drawChannel(t *rapid.T) (channel.Value, channel.Info) {
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "1", " ", ",", ";", `"`, `\0`, "~[", "]", "%", "é", "null", "\n", "=", "-", "+", "@", "\t", "!", "'", `\`, "@array@", "_NoConnection_", "}"}), 0, 3).Draw(t, "pieces"), "")
	})
	labels := rapid.SliceOfNDistinct(text, 2, 3, rapid.ID).Draw(t, "labels")
	v := rapid.SampledFrom([]channel.Value{
		channel.Number(rapid.Float64().Draw(t, "x")), channel.Text(text.Draw(t, "text")), channel.Enum(1, labels),
		channel.Numbers(rapid.SliceOfN(rapid.Float64(), 0, 3).Draw(t, "xs")), channel.Texts(rapid.SliceOfN(text, 0, 3).Draw(t, "texts")),
	}).Draw(t, "value")
	return v, channel.Info{Kind: v.Kind, Labels: labels, Obstacle: rapid.SampledFrom([]string{"", "", "no access"}).Draw(t, "obstacle")}
}

func TestWhatIsSavedComesBackExactlyOrIsReportedAndNeverRestored(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var readings []channel.Reading
		var infos []channel.Info
		for i := range 12 {
			v, info := drawChannel(t)
			r := channel.Reading{Channel: fmt.Sprint("SR:{PS}", 12-i), Value: v, Severity: rapid.SampledFrom([]channel.Severity{channel.NoAlarm, channel.Major, channel.Invalid}).Draw(t, "severity")}
			if i == 3 {
				r = channel.Failure(r.Channel, errors.New("lost"))
			}
			readings, infos = append(readings, r), append(infos, info)
		}
		taken := snapshot.Take(readings, infos)
		taken.Comment = "two\nlines,PV,VALUE"
		for _, path := range []string{"a.snp", "a.CSV", "a.sav", "a.sdds"} {
			text, lost := taken.Encode(snapshot.FormatFor(path))
			s, err := snapshot.Parse(text, path)
			if err != nil || !slices.Equal(s.Channels(), taken.Channels()) {
				t.Fatalf("%v\n%s", err, text)
			}
			for i, e := range s.Entries {
				r, isLost := readings[i], slices.Contains(lost, e.Channel)
				v, err := e.Value(infos[i])
				barred := isLost || r.Severity == channel.Invalid || infos[i].Obstacle != "" || r.Value.Kind == channel.KindEnum && r.Value.Text == ""
				if barred != (e.Obstacle() != "") || e.Disconnected != (isLost || i == 3) || isLost && (r.Value.Kind == channel.KindNumber || r.Value.Kind == channel.KindNumbers) ||
					!e.Disconnected && !e.Invalid && (err != nil || !v.Equal(r.Value)) {
					t.Fatalf("%#v came back as %+v, %#v, %v\n%s", r.Value, e, v, err, text)
				}
			}
		}
	})
}

func TestSavedFilesHaveTheLayoutThatOtherProgramsRead(t *testing.T) {
	s := snapshot.Take([]channel.Reading{
		{Channel: "Q", Value: channel.Number(70.4), Set: channel.Number(70.5)}, {Channel: "MODE", Value: channel.Enum(1, enum.Labels)}, {Channel: "NOTE", Value: channel.Text("=A1")},
	}, []channel.Info{number, {Labels: enum.Labels, Command: true}, {}})
	s.Time = time.Unix(1772438400, 0)
	if text, lost := s.Encode(snapshot.BURT); lost != nil || !strings.HasSuffix(text, "--- End BURT header\nQ 1 70.5\nRO MODE 1 \"Top up\"\nNOTE 1 =A1\n") {
		t.Error(text, lost)
	}
	if text, lost := s.Encode(snapshot.Phoebus); lost != nil || !strings.HasSuffix(text, `READ_ONLY
Q,1,1772438400.000000000,NONE,NONE,double,"70.5",,"",,0
MODE,1,1772438400.000000000,NONE,NONE,enum,"Top up~[Off;Top up]",,"",,1
NOTE,1,1772438400.000000000,NONE,NONE,na,"DISCONNECTED",,"tandem:string:=A1",,0
`) {
		t.Error(text, lost)
	}
}

func FuzzWhatParsesKeepsItsObstaclesWhenWrittenAgain(f *testing.F) {
	f.Add(burt)
	f.Add(phoebus)
	f.Add(autosave)
	f.Add(sdds)
	f.Add(burtHeader + "A 1 \"a b\" 1 % c\nC 4 a   % \x00\n")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := snapshot.Parse(text, "a.snp")
		if err != nil {
			return
		}
		for _, e := range s.Entries {
			for _, info := range infos {
				if v, err := e.Value(info); err == nil && v.Kind != info.Kind {
					t.Fatalf("%+v is %+v as %s", e, v, info.Kind)
				}
			}
		}
		for _, format := range []snapshot.Format{snapshot.BURT, snapshot.Phoebus, snapshot.Autosave, snapshot.SDDS} {
			if written, lost := s.Encode(format); lost == nil {
				sameFate := func(a, b snapshot.Entry) bool {
					return a.Channel == b.Channel && (a.Obstacle() == "") == (b.Obstacle() == "")
				}
				if again := parse(t, written); !slices.EqualFunc(s.Entries, again.Entries, sameFate) {
					t.Fatalf("%+v became %+v", s.Entries, again.Entries)
				}
			}
		}
	})
}

func TestNoTextIsAFormulaInASpreadsheetAndAllOfItComesBack(t *testing.T) {
	values := []channel.Value{channel.Number(-1.5), channel.Number(math.Inf(-1)), channel.Numbers([]float64{-1, -2}), channel.Texts([]string{"a", "-1+A1"}),
		channel.Enum(0, []string{"-1+A1", "b"}), channel.Enum(0, []string{"a", "=A1"})}
	for _, text := range []string{"-1+A1", "+A1", "@A1", " =A1", "a;=A1", "a\t=A1", "＝A1", "-A1 %41", "-7"} {
		values = append(values, channel.Text(text))
	}
	for _, v := range values {
		info := channel.Info{Kind: v.Kind, Labels: []string{v.Text, "=A1"}}
		s := snapshot.Take([]channel.Reading{{Channel: "A", Value: v}, {Channel: "-1+A1", Value: v}}, []channel.Info{info, info})
		s.Comment, s.Author = `tuned,-1+A1,"@SUM(A1)";=A1`, "ada,=A1"
		text, lost := s.Encode(snapshot.Phoebus)
		for _, cell := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;\t\n", r) }) {
			if strings.IndexAny(strings.TrimLeft(cell, `" `), "=+-@＝") == 0 && strings.Contains(cell, "A1") {
				t.Errorf("%q is a formula in\n%s", cell, text)
			}
		}
		e := parse(t, text).Entries[0]
		if got, err := e.Value(info); err != nil || !got.Equal(v) || e.Obstacle() != "" || !slices.Equal(lost, []string{"-1+A1"}) {
			t.Errorf("%v came back as %v, %v, without %q:\n%s", v, got, err, lost, text)
		}
		if !strings.Contains(v.String(), "A1") && v.Kind != channel.KindEnum && strings.Contains(text, "DISCONNECTED") {
			t.Errorf("Phoebus cannot restore %v:\n%s", v, text)
		}
	}
}
