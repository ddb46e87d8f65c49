package snapshot_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/snapshot"
)

const autosave = "# autosave R5.3\tAutomatically generated - DO NOT MODIFY - 260302-080000\n" +
	`! 1 channel(s) not connected - or not all gets were successful
Q:SET.VAL 70.5
#Q:GET.VAL Search Issued
MODE.VAL 1
NOTE.DESC  \"5\" \302\265A\x21
WAVE.VAL @array@ { "1" "-2" }
NAMES.VAL @array@ { "a"
  "b \"c\" }" }
<END>
`

const sdds = `SDDS1
!# little-endian
&description &end
&parameter
 name = "TimeStamp", type = "string", fixed_value = "Mon Mar  2 08:00:00 2026
", &end
&parameter name=SnapType, type=string&end
&column name=ControlName, type=string, &end
&column name=ControlMode, type=string, &end
&column name=Count, type=long, &end
&column name=ValueString, type=string, &end
&data mode=ascii, &end
! page number 1
Absolute
6   ! number of rows
Q:SET - 1 7.05e+01
Q:GET RO 1 _NoConnection_
MODE - 1 "\"Top up\""
NOTE - 1 "now\! \\n" ! a remark
WAVE - 4 "1.0 -2.0 \0 \0"
NAMES RON 2 "a \"b c\""
`

var (
	text  = channel.Info{Kind: channel.KindText}
	char  = channel.Info{Kind: channel.KindNumber, Integer: &channel.Range{Max: 255}}
	chars = channel.Info{Kind: channel.KindNumbers, Integer: &channel.Range{Max: 255}, Chars: true, MaxItems: 8}
)

func swap(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func TestAutosaveAndSDDSGiveTheirEntriesHoweverTheyWereSaved(t *testing.T) {
	for want, files := range map[string][]string{
		`70.5/|/it was disconnected|Top up/| "5" µA!/|[1, -2]/|["a", "b \"c\" }"]/`: {
			autosave, swap(autosave, "\n", "\r\n"), "Monday's settings\n\n" + autosave + "\n\n", swap(autosave, "autosave R5.3", "save/restore V4.9"),
			swap(autosave, ".VAL ", ".VAL\t"), swap(autosave, "VAL 1", "VAL Top up"),
		},
		`70.5/|/it was disconnected|Top up/|now! \n/|[1, -2]/|["a", "b c"]/it is marked read-only`: {
			sdds, swap(sdds, "\n", " \r\n"), "Monday's settings\n" + sdds, swap(sdds, "ControlName", "CONTROLNAME", " - ", "\t-\t"),
			swap(sdds, "ascii,", "ascii, no_row_counts=1", "6   !", "!"), swap(sdds, "ascii, &end", "ascii, lines_per_row=2 &end", " - ", " -\n", " RO", "\nRO"),
			swap(sdds, "ascii, &end", "ascii, additional_header_lines=1 &end\nname mode count value"),
			swap(sdds, "6   !", "2 !", "MODE -", "Absolute\n4\nMODE -"),
		},
	} {
		for _, file := range files {
			s := parse(t, file)
			var got []string
			for i, e := range s.Entries {
				v, _ := e.Value(infos[i])
				got = append(got, fmt.Sprintf("%s/%s", v, e.Obstacle()))
			}
			if strings.Join(got, "|") != want || s.Time.Format(time.DateTime) != "2026-03-02 08:00:00" {
				t.Errorf("%s\ngives %s at %s", file, strings.Join(got, "|"), s.Time)
			}
		}
	}
}

func sddsWith(column, row string) string {
	return "SDDS1\n&column name=ControlName &end\n&column name=" + column + " &end\n&column name=ValueString &end\n&data mode=ascii &end\n1\n" + row
}

func TestAnSDDSEntryThatMustNotBeRestoredHasAnObstacle(t *testing.T) {
	for file, want := range map[string]string{
		sddsWith("CAError", "A y 0"): "disconnected", sddsWith("IndirectName", "A A WaveformPV"): "another file",
		sddsWith("ControlType", "A dev 0"): "a device", sddsWith("IsReadOnly", "A y 0"): "read-only", swap(sdds, "Absolute", "Nowrite"): "read-only",
	} {
		if got := parse(t, file).Entries[0].Obstacle(); !strings.Contains(got, want) {
			t.Errorf("%q: %q", file, got)
		}
	}
}

func TestAFaultyAutosaveOrSDDSFileIsRefusedWithItsCause(t *testing.T) {
	for file, want := range map[string]string{
		swap(autosave, "<END>", ""):            "cut short",
		autosave + "LATE.VAL 1":                "line 11: an entry stands above the header, or below <END>",
		"EARLY.VAL 1\n" + autosave:             "line 1: an entry stands above",
		swap(autosave, "MODE", "$(P)MODE"):     "line 5: $(P)MODE.VAL has a macro",
		swap(autosave, `"-2" }`, `"-2"`):       "line 7: the array of WAVE.VAL",
		swap(sdds, "ascii", "binary"):          "sddsconvert -ascii",
		swap(sdds, "Absolute", "Relative"):     `type is "Relative"`,
		swap(sdds, "6   !", "7 !"):             "cut short",
		swap(sdds, "6   !", "5 !"):             "cut short",
		swap(sdds, `"\"Top up\""`, "Top up"):   "line 18: the row has 5 cells",
		swap(sdds, "ValueString", "Setting"):   "no snapshot",
		swap(sdds, "RON", "ROX"):               "ControlMode of NAMES",
		swap(sdds, "WAVE - 4", "WAVE - 5"):     "line 20: WAVE has 4 values",
		sdds + "Absolute\n1\nQ:SET - 1 60.0\n": "Q:SET is on pages 1 and 2",

		swap(sdds, "ascii,", "ascii, no_row_counts=1", "6   !", "!", "Absolute", ""): `line 16: a row stands where the parameter "snaptype"`,
	} {
		if _, err := snapshot.Parse(file, "a"); !errors.Is(err, snapshot.Bad) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %q", file, err, want)
		}
	}
}

func TestValuesAreReadAsTheirWritersMeanThem(t *testing.T) {
	digits := channel.Info{Kind: channel.KindEnum, Labels: []string{"1", "10"}}
	latin := channel.Info{Kind: channel.KindText, Charset: "iso-8859-1"}
	for _, c := range []struct {
		file string
		info channel.Info
		want string // "" for a refusal
	}{
		{"A 1 2.5 % by hand", number, "2.5"}, {"A 2 1 2 % by hand", infos[4], "[1, 2]"}, {`A 1 "Top up" % was "Off"`, enum, "Top up"},
		{`A 1 "50 % duty"`, text, "50 % duty"}, {"A 1 50%", text, "50%"}, {"A 1 'Top up'", enum, "Top up"}, {"A 1 Mode 1", text, "Mode 1"},
		{"A 1 2.0e+00 1", number, "2"}, {"A 1 5 0xff % mask", number, "5"}, {`A 1 "Top up" 0`, enum, "Top up"}, {"A 1 1 234", number, ""},
		{"A 1 Off 1\nB 1 2 1", enum, "Off"}, {"A 2 3 4 1\nB 1 2 1", infos[4], "[3, 4]"},
		{"A 6 o k   g o \x00", chars, "ok go"}, {`A 6 o k " " g`, chars, "[111, 107, 32, 103]"}, {`A 4 a " \0 \0 % note`, chars, "[97, 34]"},
		{"A 4 5 % ! \x00", chars, "5%!"}, {"A 2 a  ", chars, "[97, 32]"}, {"A 2 È a", chars, "[200, 97]"}, {"A 3 a   b   c", chars, "[97, 98, 99]"},
		{"A 1 b", char, "98"}, {"A 1 \x00", char, "0"}, {"A 1 0", char, ""}, {"A 1 0\nB 1 \x00", char, "48"}, {"A 1 %", number, ""},
		{"A 3 a b", infos[5], ""}, {"A 2 a b", infos[5], `["a", "b"]`},
		{"A 1\n<END>", digits, "10"}, {"A \n<END>", infos[4], "[]"}, {`A @array@ { "-56" "1" }` + "\n<END>", chars, "[200, 1]"},
		{sddsWith("Count", `A 1 \37777777702\37777777665A`), text, "µA"}, {sddsWith("Count", `A 1 \265A`), latin, "µA"},
		{"A.DESC$ 12\n<END>", chars, "12"}, {`A \265A` + "\n<END>", latin, "µA"}, {"A µA\n<END>", latin, "µA"},
	} {
		if v, err := parse(t, c.file).Entries[0].Value(c.info); v.String() != c.want || errors.Is(err, snapshot.BadValue) != (c.want == "") {
			t.Errorf("%q as %+v: %q, %v", c.file, c.info, v, err)
		}
	}
}

func TestWhatAutosaveRoundedIsNoDifference(t *testing.T) {
	s := parse(t, "THIRD 0.33333333333333\nFLOAT 0.3333333\nMOVED 0.3333333\nA.SSCN 65535\n<END>")
	third := channel.Reading{Value: channel.Number(1.0 / 3)}
	readings := []channel.Reading{third, {Value: channel.Number(channel.Shorten32(1.0 / 3))}, third, {Value: channel.Enum(65535, enum.Labels)}}
	if got := s.Diff(readings, []channel.Info{number, {Kind: channel.KindNumber, Single: true}, number, enum}); len(got) != 1 || got[0].Channel != "MOVED" {
		t.Errorf("%+v", got)
	}
}

func TestEachFormatKeepsOtherProgramsFromRestoringWhatTandemWouldNot(t *testing.T) {
	s := snapshot.Take([]channel.Reading{
		{Channel: "MODE", Value: channel.Enum(1, enum.Labels)}, {Channel: "BPM", Value: channel.Number(0.5)},
		{Channel: "PATH", Value: channel.Text("/a")}, channel.Failure("GONE", errors.New("lost")),
	}, []channel.Info{enum, {Obstacle: "no access"}, chars, {}})
	s.Name, s.Author, s.Comment = "golden", "ops", strings.Repeat("a long comment ", 20)+"ends"
	for format, wants := range map[snapshot.Format][]string{
		snapshot.Autosave: {"\n! 1 channel(s) not", "\nMODE 1\n# RO BPM 0.5\nPATH @array@ { \"47\" \"97\" \"0\" }\n#GONE not connected\n<END>\n"},
		snapshot.SDDS:     {"\n4\n", `"MODE" pv - - - n 1 "\"Top up\""`, `"BPM" pv - RO - n 1 "0.5"`, `"GONE" pv - RO - y 1 "_NoConnection_"`},
		snapshot.Phoebus:  {"# Snapshot name:\n# golden\n"},
	} {
		file, lost := s.Encode(format)
		for _, want := range wants {
			if !strings.Contains(file, want) || lost != nil {
				t.Errorf("%q is not in\n%s", want, file)
			}
		}
		for line := range strings.Lines(file) {
			if format == snapshot.Autosave && len(line) > 199 {
				t.Errorf("autosave would take the end of this for an entry: %s", line)
			}
		}
		if again := parse(t, file); again.Author != s.Author || again.Comment != s.Comment {
			t.Errorf("%s gave %+v", format, again)
		}
	}
}
