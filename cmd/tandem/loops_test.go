//go:build linux

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/report"
	"tandem/internal/run"
	virtual "tandem/internal/testenv/ring"
)

var allLoops = flag.Bool("loops", false, "close every shipped loop on the virtual accelerator, at full size")

const (
	ringTuneX     = "SR23C-DI-TMBF-01:X:TUNE:TUNE"
	ringTuneY     = "SR23C-DI-TMBF-01:Y:TUNE:TUNE"
	ringFrequency = "LI-RF-MOSC-01:FREQ_SET"
)

// A shift is a workspace on the virtual accelerator. Its model runs the procedure whose call is the message.
type shift struct {
	*workspace
	machine *virtual.Ring
}

// ask has the model make a call, approves that once, and returns its run.
func (s shift) ask(name string, parameters map[string]any) run.Run {
	s.t.Helper()
	call, _ := json.Marshal(map[string]any{"name": name, "parameters": parameters})
	turn := s.start("ask", string(call))
	approval := s.pending()
	s.run(0, "approvals", "approve", approval.ID)
	<-turn.done
	r := ask[run.Run](s.workspace, 0, "runs", "show", approval.Run)
	s.t.Logf("%s took %s: %v", name, r.Ended.Sub(r.Started), r.Scalars)
	if r.State != run.Done {
		s.t.Fatalf("%s ended %s: %+v", name, r.State, r.Error)
	}
	return r
}

func TestTheShippedLoopsCloseOnTheVirtualAccelerator(t *testing.T) {
	t.Parallel()
	machine := virtual.Start(t)
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if r.Last().Role == llm.User {
			text := r.Last().Text
			return llmtest.Call("run_procedure", text[slices.Index([]byte(text), '{'):])
		}
		return llmtest.Say("Done.")
	})
	files := machine.Files()
	files["tandem.toml"] = modelAt(model, "openai") + files["tandem.toml"]
	s := shift{newWorkspace(t, files, machine.Env()...), machine}
	if *allLoops {
		s.measureOptics()
		s.align()
		s.correctTunes()
		s.correctOrbit("SR*A-PC-HSTR-01:SETI")
		s.correctAgainWithNoModel()
	} else {
		s.correctOrbit("SR0[37]A-PC-HSTR-01:SETI")
	}
}

func (s shift) correctOrbit(correctors string) {
	t, flat := s.t, s.machine.Read(virtual.HorizontalBPMs)
	s.machine.Put("SR03A-PC-HSTR-01:SETI", 0.2)
	s.machine.Put("SR07A-PC-HSTR-01:SETI", -0.15)
	if *allLoops {
		s.machine.Put("SR16A-PC-HSTR-01:SETI", 0.1)
	}
	last := flat
	until(t, "a distorted orbit", func() bool {
		before := last
		last = s.machine.Read(virtual.HorizontalBPMs)
		return rootMeanSquare(last) > 0.15 && slices.Equal(before, last)
	})
	distorted := s.machine.Read(correctors)
	r := s.ask("orbit_correction", map[string]any{"correctors": correctors, "bpms": virtual.HorizontalBPMs, "until": 0.02, "range": 0.5, "probe": 0.05})
	near(t, "the corrected orbit", rootMeanSquare(s.machine.Read(virtual.HorizontalBPMs)), 0, 0.02)
	s.run(0, "undo", r.ID, "--approve")
	equal(t, "the correctors after the undo", fmt.Sprint(s.machine.Read(correctors)), fmt.Sprint(distorted))
}

func (s shift) correctAgainWithNoModel() {
	s.write("procedures/ours.yaml", `{parameters: {correctors: {type: channels}, until: 0.03}, actions: [{type: procedure, name: orbit_correction,
  parameters: {correctors: $correctors, bpms: "`+virtual.HorizontalBPMs+`", until: $until, range: 0.5}}]}`)
	running := s.start("procedures", "run", "ours", "correctors=SR0[37]A-PC-HSTR-01:SETI,SR16A-PC-HSTR-01:SETI", "until=0.02", "--approve")
	<-running.done
	running.exits(0)
	near(s.t, "the orbit after the saved procedure", rootMeanSquare(s.machine.Read(virtual.HorizontalBPMs)), 0, 0.02)
}

func (s shift) correctTunes() {
	x, y := s.machine.Read(ringTuneX)[0]+0.01, s.machine.Read(ringTuneY)[0]-0.015
	r := s.ask("tune_correction", map[string]any{"focusing": "family://Q2D/*:SETI", "defocusing": "family://Q3D/*:SETI",
		"tune_x": ringTuneX, "tune_y": ringTuneY, "target_x": x, "target_y": y, "range": 1.5, "probe": 0.1})
	near(s.t, "the horizontal tune", s.machine.Read(ringTuneX)[0], x, 0.001)
	near(s.t, "the vertical tune", s.machine.Read(ringTuneY)[0], y, 0.001)
	s.run(0, "undo", r.ID, "--approve")
}

func (s shift) measureOptics() {
	t, design := s.t, virtual.Design(s.t)
	r := s.ask("chromaticity", map[string]any{"frequency": ringFrequency, "tune_x": ringTuneX, "tune_y": ringTuneY,
		"momentum_compaction": design.MomentumCompaction})
	t.Logf("pyAT's chromaticities are %v", design.Chromaticity)
	for plane, name := range []string{"chromaticity_x", "chromaticity_y"} {
		near(t, name, r.Scalars[name].(float64), design.Chromaticity[plane], math.Abs(design.Chromaticity[plane])/10)
	}

	r = s.ask("dispersion", map[string]any{"frequency": ringFrequency, "bpms": virtual.HorizontalBPMs, "momentum_compaction": design.MomentumCompaction})
	measured := decode[struct {
		Dispersion map[string]float64 `json:"dispersion_m"`
	}](t, string(decode[report.Result](t, string(r.Result)).Returned)).Dispersion
	var misses []float64
	for i, bpm := range s.machine.Channels(virtual.HorizontalBPMs) {
		misses = append(misses, measured[bpm.Name]-design.Dispersion[i])
		near(t, "the dispersion at "+bpm.Name, measured[bpm.Name], design.Dispersion[i], math.Abs(design.Dispersion[i])/10)
	}
	t.Logf("the dispersion is within %.2g m rms of pyAT's %.2g m", rootMeanSquare(misses), rootMeanSquare(design.Dispersion))
}

// The lattice's magnets and BPMs all lie on its axis, so the centre is at 0 wherever the beam starts.
func (s shift) align() {
	const corrector = "SR03A-PC-HSTR-01:SETI"
	s.machine.Put(corrector, 0.05)
	defer s.machine.Put(corrector, 0)
	r := s.ask("beam_based_alignment", map[string]any{"bpm": "SR05C-DI-EBPM-01:SA:X", "quadrupole": "SR05A-PC-Q1D-01:SETI",
		"corrector": corrector, "bpms": virtual.HorizontalBPMs, "points": 3})
	near(s.t, "the offset", r.Scalars["offset"].(float64), 0, 0.005)
}
