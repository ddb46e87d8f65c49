package tango

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/testenv/tangoserver"
)

func writeEveryType(r *rig, s *tangoserver.Server) {
	for _, c := range []struct {
		attribute string
		value     channel.Value
		python    string
	}{
		{"double_scalar", channel.Number(-1e-300), "-1e-300"},
		{"float_scalar", channel.Number(0.1), "0.10000000149011612"},
		{"short_scalar", channel.Number(-32768), "-32768"},
		{"long_scalar", channel.Number(-2147483648), "-2147483648"},
		{"long64_scalar", channel.Number(1 - 1<<53), "-9007199254740991"},
		{"uchar_scalar", channel.Number(255), "255"},
		{"ushort_scalar", channel.Number(65535), "65535"},
		{"ulong_scalar", channel.Number(4294967295), "4294967295"},
		{"ulong64_scalar", channel.Number(1<<53 - 1), "9007199254740991"},
		{"boolean_scalar", channel.Text("false"), "False"},
		{"string_scalar", channel.Text("20 °C"), "20 °C"},
		{"short_spectrum", channel.Numbers([]float64{-1, 2}), "[-1, 2]"},
		{"float_spectrum", channel.Numbers([]float64{0.5}), "[0.5]"},
		{"boolean_spectrum", channel.Numbers([]float64{1, 0}), "[True, False]"},
		{"string_spectrum", channel.Texts([]string{"a", "", "bc"}), "['a', '', 'bc']"},
	} {
		r.set(s.Name(c.attribute), c.value)
		if theirs, ours := s.Get(c.attribute), r.get(s.Name(c.attribute)).Set; theirs != c.python || !ours.Equal(c.value) {
			r.Errorf("%s = %s: PyTango reads %s and we read %s", c.attribute, c.value, theirs, ours)
		}
	}
}

func TestTangoTest(t *testing.T) {
	t.Parallel()
	s := tangoserver.Start(t, nil)
	r := newRig(t, s.Getenv)

	t.Run("PyTangoSeesWhatWasWritten", func(t *testing.T) { writeEveryType(r.on(t), s) })
	t.Run("WhatWouldBeAlteredIsNotSent", func(t *testing.T) {
		r := r.on(t)
		for attribute, value := range map[string]channel.Value{
			"short_scalar": channel.Number(32768), "ushort_scalar": channel.Number(-1), "long64_scalar": channel.Number(1 << 53),
			"float_scalar": channel.Number(1e39), "double_scalar": channel.Number(math.NaN()), "string_scalar": channel.Text("5 Ω"),
			"boolean_spectrum": channel.Numbers([]float64{2}), "double_spectrum": channel.Numbers(make([]float64, 4097)),
		} {
			r.info(s.Name(attribute))
			before := s.Get(attribute)
			if wantFault(t, r.put(s.Name(attribute), value), channel.Unfit, attribute); s.Get(attribute) != before {
				t.Errorf("%s changed", attribute)
			}
		}
	})
	t.Run("AReplyInFragmentsArrivesWhole", func(t *testing.T) {
		r := r.on(t)
		texts := make([]string, 256)
		for i := range texts {
			texts[i] = strings.Repeat(string(rune('a'+i%26)), 1000+i)
		}
		r.set(s.Name("string_spectrum"), channel.Texts(texts))
		if got := r.get(s.Name("string_spectrum")).Set.Texts; !slices.Equal(got, texts) {
			t.Errorf("%d texts came back, and not as written", len(got))
		}
	})
	t.Run("EveryAttributeReadsInOneBatch", func(t *testing.T) {
		r := r.on(t)
		attributes := strings.Fields(s.Python(`" ".join(device.get_attribute_list())`))
		var names []string
		for _, attribute := range attributes {
			names = append(names, s.Name(attribute))
		}
		for i, reading := range r.Read(r.ctx, names) {
			switch attributes[i] {
			case "throw_exception":
				wantFault(t, reading.Err, channel.ReadFailed, "here is the exception you requested")
			case "no_value":
				wantFault(t, reading.Err, channel.ReadFailed, "API_AttrValueNotSet")
			default:
				if reading.Err != nil || reading.Value.IsZero() {
					t.Errorf("%+v", reading)
				}
			}
		}
		if got := len(r.get(s.Name("double_image_ro")).Value.Numbers); got != 251*251 || len(names) < 60 {
			t.Errorf("an image has %d numbers, among %d attributes", got, len(names))
		}
	})
	t.Run("ObstaclesNameTheirCause", func(t *testing.T) {
		r := r.on(t)
		for member, words := range map[string]string{
			"State": "read-only", "double_scalar_rww": "double_scalar_w", "double_image": "image", "DevVarDoubleArray()": "argument",
		} {
			if got := r.info(s.Name(member)).Obstacle; !strings.Contains(got, words) {
				t.Errorf("%s: %q", member, got)
			}
			wantFault(t, r.put(s.Name(member), channel.Number(1)), channel.PutFailed, words)
		}
	})
	t.Run("EveryScalarCommandTakesItsType", func(t *testing.T) {
		r := r.on(t)
		for _, kind := range strings.Fields("Boolean Short Long Long64 UShort ULong ULong64 Float Double") {
			r.set(s.Name("Dev"+kind+"()"), channel.Number(1))
		}
	})
	t.Run("TheOlderConfigurationSaysTheSame", func(t *testing.T) {
		r := r.on(t)
		name := s.Name("uchar_spectrum")
		want := r.info(name)
		n, _ := parseName(name)
		v, _ := r.devices.peek(n.place)
		v.version4.Store(true)
		if got := r.info(name); !reflect.DeepEqual(got, want) || got.Drive == nil {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
	t.Run("AForgottenSuffixIsExplained", func(t *testing.T) {
		r := r.on(t)
		name := strings.TrimSuffix(s.Name("State"), "#dbase=no")
		wantFault(t, r.Read(r.ctx, []string{name})[0].Err, channel.Unreachable, "is not a TANGO database")
		wantFault(t, r.Read(r.ctx, []string{s.Name("a/b/c/State")})[0].Err, channel.Unreachable, "has no device a/b/c")
	})
}

func TestAPyTangoDevice(t *testing.T) {
	t.Parallel()
	s := tangoserver.StartPython(t, nil, supplyScript, "Supply", "lab/ps/1", "lab/ps/2")
	r := newRig(t, s.Getenv)

	t.Run("ASetValueThatNobodyWroteIsDoubted", func(t *testing.T) {
		r := r.on(t)
		for attribute, value := range map[string]channel.Value{
			"current": channel.Number(2), "enabled": channel.Text("false"), "label": channel.Text("x"), "mode": channel.Text("Local"),
			"goal": channel.Text("OFF"), "table": channel.Numbers([]float64{1}),
		} {
			name := s.Name("lab/ps/2/" + attribute)
			if !r.get(name).Unset {
				t.Errorf("%s is not doubted: %+v", attribute, r.get(name))
			}
			if r.set(name, value); r.get(name).Unset {
				t.Errorf("%s is doubted after a write", attribute)
			}
		}
	})
	t.Run("UnitsLimitsAndBothValuesAreReported", func(t *testing.T) {
		r := r.on(t)
		info, reading := r.info(s.Name("current")), r.get(s.Name("current"))
		if *info.Drive != (channel.Range{Min: -5, Max: 5}) || info.Server != s.Address() || info.Canonical != s.Address()+"/lab/ps/1/current" {
			t.Errorf("%+v", info)
		}
		theirs := s.Python(`device.get_attribute_config("current").unit`)
		if reading.Units != theirs || !reading.Value.Equal(channel.Number(3.5)) || !reading.Set.Equal(channel.Number(0)) {
			t.Errorf("%+v, in %q for PyTango", reading, theirs)
		}
		if unset := r.get(s.Name("table")); reading.Precision != 3 || unset.Precision != 0 {
			t.Errorf("the precision is %d for %%8.3f, and %d where no format is set", reading.Precision, unset.Precision)
		}
		if got := *r.info(s.Name("floor")).Drive; got != (channel.Range{Min: -3, Max: 32767}) {
			t.Errorf("one limit gives %v", got)
		}
	})
	t.Run("AnEnumHasItsLabels", func(t *testing.T) {
		r := r.on(t)
		r.set(s.Name("mode"), channel.Text("Rampé"))
		if got := r.get(s.Name("mode")).Value; got.Text != "Rampé" || s.Get("mode") != "2" {
			t.Errorf("%+v", got)
		}
		wantFault(t, r.put(s.Name("mode"), channel.Enum(1, []string{"Off", "On"})), channel.Unfit, `now "Remote"`)
	})
	t.Run("AnEmptySpectrumIsASetValue", func(t *testing.T) {
		r := r.on(t)
		r.set(s.Name("table"), channel.Numbers(nil))
		if got := r.get(s.Name("table")).Set; got.Kind != channel.KindNumbers || len(got.Numbers) != 0 {
			t.Errorf("%+v", got)
		}
	})
	t.Run("QualityIsSeverity", func(t *testing.T) {
		r := r.on(t)
		for quality, want := range []channel.Severity{channel.NoAlarm, channel.Invalid, channel.Major, channel.NoAlarm, channel.Minor} {
			s.Put("grade", quality)
			got := r.get(s.Name("graded"))
			if got.Severity != want || got.Value.IsZero() != (want == channel.Invalid) || !got.Set.IsZero() || !got.Time.Equal(time.Unix(1700000000, 25e7)) {
				t.Errorf("quality %d: %+v", quality, got)
			}
		}
	})
	t.Run("ThePollingCacheIsPassedBy", func(t *testing.T) {
		r := r.on(t)
		if s.Python(`device.is_attribute_polled("polled")`) != "True" {
			t.Fatal("the attribute is not polled")
		}
		for range 3 {
			if first, second := r.get(s.Name("polled")), r.get(s.Name("polled")); second.Value.Number <= first.Value.Number {
				t.Errorf("%s, then %s", first.Value, second.Value)
			}
		}
	})
	t.Run("ErrorsAreOneReadableLine", func(t *testing.T) {
		r := r.on(t)
		name := s.Name("locked")
		r.info(name)
		wantFault(t, r.put(name, channel.Number(0)), channel.PutFailed, "refused: The 20 °C door is open (Interlock)")
		wantFault(t, r.put(name, channel.Number(1)), channel.Unanswered, "passed on")
		wantFault(t, r.Read(r.ctx, []string{s.Name("blob")})[0].Err, channel.ReadFailed, "not supported")
		wantFault(t, r.Resolve(r.ctx, []string{s.Name("Off()")})[0].Err, channel.BadName, "does not exist")
	})
	t.Run("OnlyPutRunsACommand", func(t *testing.T) {
		r := r.on(t)
		if info := r.info(s.Name("On()")); !info.Command || info.Kind != "" || !strings.HasSuffix(info.Canonical, "/on()") {
			t.Errorf("%+v", info)
		}
		wantFault(t, r.Read(r.ctx, []string{s.Name("On()")})[0].Err, channel.ReadFailed, "a command")
		if state := r.get(s.Name("State")).Value; state.Text != "STANDBY" {
			t.Errorf("before: %+v", state)
		}
		r.set(s.Name("On()"), channel.Value{})
		r.set(s.Name("Ramp()"), channel.Number(-2.5))
		r.set(s.Name("Say()"), channel.Text("hello"))
		r.set(s.Name("Arm()"), channel.Text("true"))
		r.set(s.Name("Become()"), channel.Text("FAULT"))
		if got := s.Get("called"); got != "on -2.5 hello True FAULT" || r.get(s.Name("State")).Value.Text != "RUNNING" {
			t.Errorf("the device saw %q", got)
		}
	})
	t.Run("ABusyDeviceHoldsUpNoOtherAndItsLossIsUnanswered", func(t *testing.T) {
		r := r.on(t)
		r.info(s.Name("Hold()"))
		done, err := r.Put(r.ctx, s.Name("Hold()"), channel.Value{})
		if err != nil {
			t.Fatal(err)
		}
		r.set(s.Name("lab/ps/2/AwaitHold()"), channel.Value{})
		s.Stop()
		wantFault(t, <-done, channel.Unanswered, "no clear answer")
	})
}
