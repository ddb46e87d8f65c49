package convert_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/limits"
	"tandem/internal/machine/limits/convert"
)

func parsed(t rapid.TB, result convert.Result, err error) *limits.Set {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	set, err := limits.Parse(result.TOML, "epics")
	if err != nil {
		t.Fatal(err, result.TOML)
	}
	return set
}

// outcome is what may be written to a channel, and its readback.
func outcome(set *limits.Set, name string) string {
	rule, err := set.Rule("epics", name)
	if err != nil {
		return "not listed"
	}
	return strings.TrimSpace(rule.Summary() + " " + rule.Readback)
}

func TestAnImportMakesOnlySettingsWritable(t *testing.T) {
	known := func([]string) ([]convert.Device, error) {
		return []convert.Device{{Channel: "C:SETI", Role: convert.Setting, Readback: "C:I"}, {Channel: "BPM:X", Role: convert.Reading},
			{Channel: "D:SETI", Pattern: "D:*", Role: convert.Setting}, {Channel: "D:I", Pattern: "D:*", Role: convert.Reading}}, nil
	}
	const closed, fields = "not writable", "pv,upper,lower,precision,drive high,drive low\n"
	for _, c := range []struct {
		text   string
		survey convert.Survey
		want   map[string]string
	}{
		{fields + "C:SETI,5,-5,3,4,-6\nBPM:X,9,-9,3,9,-9\nOTHER,1,0,3,1,0", known, map[string]string{"C:SETI": "-5 to 4 C:I", "BPM:X": closed, "OTHER": closed}},
		{fields + "C:SETI,5,-5,3,0,0", known, map[string]string{"C:SETI": "-5 to 5 C:I"}},
		{fields + "C:SETI,5,-5,3,5,-5", nil, map[string]string{"C:SETI": closed}},
		{"pv,DRVL,DRVH\nA,-1,1\nB,0,0", nil, map[string]string{"A": "-1 to 1", "B": "no value can be written"}},
		{"pv,min,max\nD:*,0,1", known, map[string]string{"D:I": closed, "D:SETI": "0 to 1"}},
		{"pv,min,max\nE:SETI,0,1\nE:I,0,1\nE:X,0,1", nil, map[string]string{"E:SETI": "0 to 1", "E:I": closed, "E:X": closed}},
		{"pv,min,max,max_step\nBPM:X,0,1,1\nDEAD:X,0,1,1", known, map[string]string{"DEAD:X": closed}},
		{"pv,min,max,readback\nA,0,1,C:SETI\nC:SETI,0,1,", known, map[string]string{"C:SETI": closed}},
		{fields + "C:SETI,5,,3,5,-5", known, map[string]string{"C:SETI": "at most 5, no value can be written C:I"}},
		{"pv,min,max\nA,0,1\nA_RBV,0,1", nil, map[string]string{"A": "0 to 1", "A_RBV": closed}},
		{"pv,min,max,readback\nA,0,1,B\nB,0,1,\nC:SETI,0,1,MINE", known, map[string]string{"A": "0 to 1 B", "B": closed, "C:SETI": "0 to 1 MINE"}},
		{"name,set_pv,get_pv,min,max\nQ,C:SETI,C:RB,0,5", known, map[string]string{"C:SETI": "0 to 5 C:RB", "Q": "not listed"}},
		{"Channel,PV,min,max\n1,C:SETI,0,5", known, map[string]string{"C:SETI": "0 to 5 C:I", "1": "not listed"}},
		{"Name,PV,Setpoint,min,max\nQuad,C:SETI,2.5,0,5", known, map[string]string{"C:SETI": "0 to 5 C:I"}},
		{"Name,Setpoint PV,Setpoint,RBV,min,max\nQuad,C:SETI,2.5,2.49,0,5", known, map[string]string{"C:SETI": "0 to 5 C:I"}},
		{"Device,Setpoint PV,RBV,min,max\nQuad,Q_SP,Q_RB,0,5", nil, map[string]string{"Q_SP": "0 to 5 Q_RB"}},
		{"pv,Min current (A),Max current (A),DRVL,DRVH\nC:SETI,0,5,0,100\nA,,,0,1", known, map[string]string{"C:SETI": closed, "A": "0 to 1"}},
		{"pv,min,max,Access,Upper alarm limit\nC:SETI,0,5,Read-only,4\nA,0,1,RW,4", known, map[string]string{"C:SETI": closed, "A": "0 to 1"}},
		{"pv,min,max,readback\nBPM:X,0,1,-\nOTHER,0,1,n/a\nC:SETI,0,1,-\nA,0,1,yes", known, map[string]string{"OTHER": closed, "C:SETI": "0 to 1 C:I", "A": closed}},
		{"pv,min,max,writable\nBPM:X,0,1,yes", known, map[string]string{"BPM:X": "0 to 1"}},
		{`{"defaults": {"writable": true, "min_value": 0, "max_value": 1}, "BPM:X": {}, "A": {}}`, known, map[string]string{"BPM:X": closed, "A": "0 to 1"}},
	} {
		result, err := convert.Text(c.text, "in", "epics", c.survey)
		set := parsed(t, result, err)
		for name, want := range c.want {
			if got := outcome(set, name); got != want {
				t.Errorf("%s\n%s is %q, want %q", c.text, name, got, want)
			}
		}
	}
}

func TestADraftPermitsOnlyWhatTheDevicesHaveSaid(t *testing.T) {
	drive := &channel.Range{Min: -5, Max: 5}
	setting := func(name string, info channel.Info) convert.Device {
		return convert.Device{Channel: name, Role: convert.Setting, Info: info}
	}
	result, err := convert.Draft([]convert.Device{
		setting("GOOD", channel.Info{Drive: drive, Units: "A"}), setting("FREE", channel.Info{}), setting("GOOD_RBV", channel.Info{Drive: drive}),
		setting("HALF", channel.Info{Drive: &channel.Range{Max: math.MaxFloat64}}),
		setting("DEAD", channel.Info{Err: fault.From(channel.Unreachable.New("gone"))}),
		setting("ENUM", channel.Info{Drive: drive, Labels: []string{"Off", "On"}}),
		setting("STAGE", channel.Info{Drive: drive, DriveCause: "the motor is on its low limit switch"}),
		{Channel: "UNKNOWN", Info: channel.Info{Drive: drive}}, {Channel: "BPM", Role: convert.Reading, Info: channel.Info{Drive: drive}},
	}, "epics")
	set := parsed(t, result, err)
	for _, name := range []string{"FREE", "HALF", "DEAD", "ENUM", "STAGE", "UNKNOWN"} {
		if outcome(set, name) != "not writable" || !strings.Contains(fmt.Sprint(result.Notes), name) {
			t.Errorf("%s is %s: %v", name, outcome(set, name), result.Notes)
		}
	}
	if outcome(set, "GOOD") != "-5 to 5 A" || outcome(set, "BPM") != "not listed" || outcome(set, "GOOD_RBV") != "not listed" {
		t.Error(result.TOML)
	}
	if _, err := convert.Draft([]convert.Device{{Channel: "BPM", Role: convert.Reading}}, "epics"); !errors.Is(err, convert.NoSettings) {
		t.Error(err)
	}
}

func TestADraftsPatternsMatchItsDevicesAndNoOtherName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var devices []convert.Device
		want := map[string]string{}
		for cell := 8; cell < 13; cell++ {
			for _, kind := range []string{"Q1D-01", "Q1D-02", "Q1D-04", "Q2D-01", "Q2D-02"} {
				stem := fmt.Sprintf("SR%02d-%s", cell, kind)
				high := rapid.SampledFrom([]int{0, 5, 5, 5, 5, 9}).Draw(t, stem)
				readback := rapid.SampledFrom([]string{stem + ":I", stem + ":I", stem + ":I", "SR08-ALL", ""}).Draw(t, "readback")
				if want[stem+":SETI"] = "not listed"; high > 0 {
					want[stem+":SETI"] = strings.TrimSpace(fmt.Sprintf("0 to %d %s", high, readback))
					devices = append(devices, convert.Device{Channel: stem + ":SETI", Role: convert.Setting, Readback: readback,
						Info: channel.Info{Drive: &channel.Range{Max: float64(high)}}})
				}
			}
		}
		if len(devices) == 0 {
			t.Skip()
		}
		result, err := convert.Draft(devices, "epics")
		set := parsed(t, result, err)
		for name, expected := range want {
			if got := outcome(set, name); got != expected {
				t.Fatalf("%s is %q, want %q\n%s", name, got, expected, result.TOML)
			}
		}
	})
}
