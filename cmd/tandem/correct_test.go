//go:build unix

package main

import (
	"fmt"
	"image/png"
	"math"
	"strconv"
	"strings"
	"testing"

	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/report"
	"tandem/internal/run"
)

const (
	simCorrectors = "SR*-PC-HSTR-01:SETI"
	simBPMs       = "SR*-DI-EBPM-*:SA:X"
)

func (w *workspace) numbers(pattern string) (values []float64) {
	for _, r := range ask[[]channel.Reading](w, 0, "get", pattern) {
		values = append(values, r.Value.Number)
	}
	return values
}

func rootMeanSquare(xs []float64) float64 {
	squares := 0.0
	for _, x := range xs {
		squares += x * x
	}
	return math.Sqrt(squares / float64(len(xs)))
}

func near(t *testing.T, what string, got, want, within float64) {
	t.Helper()
	if !(math.Abs(got-want) <= within) {
		t.Errorf("%s is %v, not within %v of %v", what, got, within, want)
	}
}

func (w *workspace) carryOut(status int, plan string) run.Run {
	w.t.Helper()
	return decode[run.Run](w.t, w.pipe(plan, "--json", "plans", "run", "-", "--approve").exits(status))
}

func TestTheDemoCorrectsItsOrbitWithNoModelAndOnlyTheDemoStartsDistorted(t *testing.T) {
	plain := demo(t, "")
	near(t, "the correctors outside the demo", rootMeanSquare(plain.numbers(simCorrectors)), 0, 0)
	w := newWorkspace(t, nil)
	chat := w.terminal("demo", "--dir", w.dir).expect("Try: correct the orbit")
	distorted := w.numbers(simCorrectors)
	near(t, "the demo's orbit", rootMeanSquare(w.numbers(simBPMs)), 0.24, 0.05)
	chat.press("correct the orbit\r").expect("Approve?").press("y\r").expect("is done").expect("›")
	near(t, "the corrected orbit", rootMeanSquare(w.numbers(simBPMs)), 0, 0.01)
	chat.press("undo\r").expect("Approve?").press("y\r").expect("is done").expect("›")
	equal(t, "the correctors", fmt.Sprint(w.numbers(simCorrectors)), fmt.Sprint(distorted))
	chat.press("/quit\r").exits(0)
}

func TestACorrectionTakesAnEarlierResponseAndASnapshotAsItsTarget(t *testing.T) {
	w := demo(t, "")
	family := []string{"correctors=" + simCorrectors, "bpms=" + simBPMs, "--approve"}
	matrix := ask[run.Run](w, 0, append([]string{"procedures", "run", "response_matrix", "step=0.2"}, family...)...)
	w.carryOut(0, `actions: [{type: write, channel: "SR05A-PC-HSTR-01:SETI", value: 0.4}]`)
	w.run(0, "snapshots", "save", "golden.snp", simBPMs)
	w.carryOut(0, `actions: [{type: write, channel: "SR05A-PC-HSTR-01:SETI", value: 0}]`)

	correction := append([]string{"procedures", "run", "orbit_correction", "target=golden.snp", "response=" + matrix.ID, "until=0.004"}, family...)
	running := w.start(append([]string{"--json"}, correction...)...).expect("the values in golden.snp").expect("the response is that of run " + matrix.ID)
	r := decode[run.Run](t, running.exits(0))
	near(t, "the kick", w.numbers("SR05A-PC-HSTR-01:SETI")[0], 0.4, 0.05)
	near(t, "rms_after", r.Scalars["rms_after"].(float64), 0, 0.004)
	for _, picture := range []string{"correct-1.png", "correct-1-singular-values.png", "correct-1-matrix.png"} {
		if _, err := png.Decode(strings.NewReader(w.read("runs/" + r.ID + "/" + picture))); err != nil {
			t.Errorf("%s: %v", picture, err)
		}
	}
	w.start(append(correction, "samples=1", "range=0")...).expect(`a "min" below its "max"`).exits(2)
	correction[3] = "target=tandem.toml"
	w.start(correction...).expect("must name a snapshot file").exits(2)
}

func TestACorrectionThatFallsShortIsNotDoneAndCanBeUndone(t *testing.T) {
	w := demo(t, "")
	w.carryOut(0, `actions: [{type: write, channel: "SR05A-PC-HSTR-01:SETI", value: 0.4}]`)
	r := w.carryOut(1, `actions: [{type: correct, knobs: [{channel: "SR05A-PC-HSTR-01:SETI", min: -0.1, max: 0.1}], relative: true,
		read: "`+simBPMs+`", target: 0, until: 0.01}]`)
	contains(t, r.Error.Code+r.Error.Message, "plan.not_reached", "at their bounds", "STAY at the best state")
	equal(t, "the corrector", w.value("SR05A-PC-HSTR-01:SETI"), "0.3")
	w.run(0, "undo", r.ID, "--approve")
	equal(t, "the corrector", w.value("SR05A-PC-HSTR-01:SETI"), "0.4")
}

func TestACorrectionLeavesOutReadingsThatAreGoneOrInvalid(t *testing.T) {
	w, machine := ring(t, "")
	w.write("tandem.toml", "[control]\nsystem = \"epics\"\ntimeout = 3\n")
	r := w.carryOut(0, `actions: [{type: correct, knobs: [{channel: "COR:SETI", min: -1, max: 1}], until: 0.001,
		read: ["BPM:X", "COR:I", "BPM:X.VAL", "GONE", "UNSET"], target: 0}]`)
	contains(t, string(r.Result), "left out (cannot be read): GONE", "left out (INVALID): UNSET")
	corrector, _ := strconv.ParseFloat(machine.Get("COR:SETI"), 64)
	near(t, "the corrector", corrector, 0, 0.001)
}

func TestTheShippedProceduresWorkOnTheSimulator(t *testing.T) {
	w := demo(t, "")
	const tuneX, tuneY = "SR23C-DI-TMBF-01:X:TUNE", "SR23C-DI-TMBF-01:Y:TUNE"
	call := func(args ...string) run.Run {
		return ask[run.Run](w, 0, append(append([]string{"procedures", "run"}, args...), "beam=SR-DI-DCCT-01:SIGNAL", "--approve")...)
	}
	tunes := w.numbers("SR23C-DI-TMBF-01:?:TUNE")
	call("tune_correction", "focusing=SR*-PC-Q1D-01:SETI", "defocusing=SR*-PC-Q2D-01:SETI", "tune_x="+tuneX, "tune_y="+tuneY,
		fmt.Sprint("target_x=", tunes[0]+0.01), fmt.Sprint("target_y=", tunes[1]-0.01), "range=0.5")
	near(t, "the horizontal tune", w.numbers(tuneX)[0], tunes[0]+0.01, 0.001)
	near(t, "the vertical tune", w.numbers(tuneY)[0], tunes[1]-0.01, 0.001)

	before := w.numbers(simBPMs)
	call("closed_bump", "correctors=SR0[4-7]A-PC-HSTR-01:SETI", "bpm=SR05C-DI-EBPM-01:SA:X", "position=0.2", "bpms="+simBPMs,
		"inside=SR0[467]C-DI-EBPM-01:SA:X", "range=2", "probe=0.5")
	orbit := w.numbers(simBPMs)
	near(t, "the bump", orbit[4], 0.2, 0.01)
	for i := 8; i < len(orbit); i++ {
		near(t, "the orbit outside it", orbit[i], before[i], 0.015)
	}

	contains(t, string(call("quadrupole_scan", "quadrupole=SR01A-PC-Q1D-01:SETI", "tunes="+tuneX+","+tuneY, "span=0.5").Result), "slopes")
	dispersion := call("dispersion", "frequency=LI-RF-MOSC-01:FREQ_SET", "bpms="+simBPMs, "momentum_compaction=0.001", "step=0.001")
	equal(t, "the BPMs with a dispersion", dispersion.Scalars["bpms"], any(24.0))
	equal(t, "the frequency", w.value("LI-RF-MOSC-01:FREQ_SET"), "499.654")
}

func TestACombinedKnobMovesItsChannelsAsOneFromWhereTheyAre(t *testing.T) {
	w := demo(t, "")
	w.write("knobs.toml", "\ufeff[Bump]\r\nUnits = \"mm\"\r\nmoves = { \"SR01A-PC-HSTR-01:SETI\" = -1, \"SR0[23]A-PC-HSTR-01:SETI\" = 0.5 }\r\n"+
		"[lost]\nmoves = { \"NO*\" = 1 }\n")
	contains(t, w.run(0, "knobs", "list"), "knob://Bump", "UNUSABLE")
	equal(t, "the channels behind it", len(ask[plan.NamedKnob](w, 0, "knobs", "show", "knob://Bump").Moves), 3)
	w.carryOut(0, `actions: [{type: write, channel: "SR02A-PC-HSTR-01:SETI", value: 0.1}]`)

	const scan = `actions: [{type: scan, channel: "knob://Bump", values: [-0.2, 0.2], read: "SR02A-PC-HSTR-01:I"}, {type: write, channel: "knob://Bump", value: 0.4}]`
	contains(t, w.pipe(scan, "plans", "check", "-").exits(0), "SR01A-PC-HSTR-01:SETI", "SR03A-PC-HSTR-01:SETI", "0 to 0.2, ends at 0.1", "+0.2 A")
	r := w.carryOut(0, scan)
	contains(t, w.read("runs/"+r.ID+"/scan-1.csv"), "knob://Bump,", "\n-0.2,0,", "\n0.2,0.2,")
	equal(t, "the channels", fmt.Sprint(w.numbers("SR0[123]A-PC-HSTR-01:SETI")), "[-0.4 0.3 0.2]")
	w.run(0, "undo", r.ID, "--approve")
	equal(t, "the channels", fmt.Sprint(w.numbers("SR0[123]A-PC-HSTR-01:SETI")), "[0 0.1 0]")

	contains(t, w.carryOut(3, `actions: [{type: write, channel: "knob://Bump", value: 5.5}]`).Error.Message, "SR01A-PC-HSTR-01:SETI", "-5")
	contains(t, w.carryOut(2, `actions: [{type: write, channel: "knob://bump", value: 1}]`).Error.Message, `did you mean "Bump"`)
	w.write("knobs.toml", "[bump]\nmoves = { A = 0,5 }\n")
	w.start("knobs", "list").expect("knobs.toml line 2").exits(2)
}

func TestAFamilyIsReadInTheOrderOfTheMachineAndPlottedAlongIt(t *testing.T) {
	w := demo(t, "")
	list := "name,family,position\n"
	for cell := 1; cell <= 6; cell++ {
		list += fmt.Sprintf("SR%02dC-DI-EBPM-01:SA:X,BPM,%d\n", cell, 70-10*cell)
	}
	w.write("channels.csv", list)
	equal(t, "the first of the family", ask[[]channel.Reading](w, 0, "get", "family://BPM")[0].Channel, "SR06C-DI-EBPM-01:SA:X")
	for _, shown := range w.carryOut(0, `actions: [{type: read, channels: "family://BPM"}]`).Blocks {
		if shown.Chart != nil {
			equal(t, "the plot", fmt.Sprint(shown.Chart.XLabel, shown.Chart.Series[0].X), "position[10 20 30 40 50 60]")
			return
		}
	}
	t.Error("nothing was plotted")
}

func TestAModelIsToldWhereACorrectionEndedAndHowFarSamplesSpread(t *testing.T) {
	const tunes = "SR23C-DI-TMBF-01:?:TUNE"
	propose := func(action string) llmtest.Step { return llmtest.Call("propose_plan", `{"actions": [`+action+`]}`) }
	model := llmtest.Start(t,
		propose(`{"type": "write", "channel": "`+corrector+`", "value": 0.2}, {"type": "correct", "read": "`+simBPMs+`", "target": 0, "until": 0.01,
			"knobs": [{"channel": "`+corrector+`", "min": -0.5, "max": 0.5}]}`),
		propose(`{"type": "correct", "read": "`+tunes+`", "target": {"SR23C-DI-TMBF-01:X:TUNE": 0.21}, "until": 1, "relative": true,
			"knobs": [{"channel": "SR01A-PC-Q[12]D-01:SETI", "min": -0.5, "max": 0.5}]}`),
		propose(`{"type": "read", "channels": "`+simBPMs+`", "samples": 5, "interval": 0.01}`),
		propose(`{"type": "read", "channels": "SR01C-DI-EBPM-01:SA:X", "samples": 5, "interval": 0.01}`), llmtest.Say("Done."))
	w := demo(t, modelAt(model, "openai")+"[policy]\nwrite = \"allow\"\n")
	shown := w.run(0, "ask", "correct and read")
	type told struct {
		Data struct{ Result report.Result }
	}

	orbit := model.Await(2).Last().Text
	contains(t, orbit, `"corrected":[{"channels":"SR*-DI-EBPM-01:SA:X"`, `"count":24`, `"rms":`)
	ended := decode[told](t, model.Await(3).Last().Text).Data.Result.Corrected
	if len(ended) != 2 {
		t.Fatalf("the tunes ended at %v", ended)
	}
	for i, tune := range w.numbers(tunes) {
		near(t, ended[i].Channel, ended[i].Value.Number, tune, 0.002)
	}

	contains(t, model.Await(4).Last().Text, `"std_of_samples":{"count":24`)
	one := decode[told](t, model.Await(5).Last().Text).Data.Result.Reads[0]
	if spread := one.Spread.Number; spread <= 0 || spread > 0.02 {
		t.Errorf("the spread of a BPM is %v", one.Spread)
	}
	contains(t, shown, " std ")
}
