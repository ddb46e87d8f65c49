//go:build unix

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
	virtual "tandem/internal/testenv/ring"
)

func TestFourKnobsAreTunedOnTheVirtualAcceleratorWhileOneBPMKeepsToItsConstraint(t *testing.T) {
	t.Parallel()
	machine := virtual.Start(t)
	var knobs []string
	before := machine.Read(virtual.VerticalBPMs)
	for i, current := range []float64{0.3, -0.25, 0.2, 0.3} {
		name, undisturbed := fmt.Sprintf("SR%02dA-PC-VSTR-01:SETI", 3+5*i), before
		knobs = append(knobs, fmt.Sprintf(`{"channel": %q, "min": -0.5, "max": 0.5}`, name))
		machine.Put(name, current)
		until(t, "the orbit's response to "+name, func() bool {
			earlier := before
			before = machine.Read(virtual.VerticalBPMs)
			return slices.Equal(earlier, before) && floats.Distance(before, undisturbed, 2) > 0.1
		})
	}
	// A flat orbit is within the knobs' reach, and would break this constraint.
	highest := slices.Index(before, slices.Max(before))
	bpm, bound := machine.Channels(virtual.VerticalBPMs)[highest].Name, math.Round(250*before[highest])/1000
	plan := fmt.Sprintf(`{"description": "Flatten the vertical orbit", "actions": [{"type": "optimize", "knobs": [%s], "max_evaluations": 20,
		"objective": {"goal": "minimize", "combine": "rms", "read": [%q]}, "constraints": [{"channel": %q, "above": %v}]}]}`,
		strings.Join(knobs, ", "), virtual.VerticalBPMs, bpm, bound)
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if r.Last().Role == llm.User {
			return llmtest.Call("propose_plan", plan)
		}
		return llmtest.Say("The orbit is as flat as the constraint allows.")
	})
	files := machine.Files()
	files["tandem.toml"] = modelAt(model, "openai") + files["tandem.toml"]
	files["safety_limits.toml"] += "[\"SR*-PC-VSTR-01:SETI\"]\ntimeout = 30\n" // the ring answers late while it computes
	w := newWorkspace(t, files, machine.Env()...)

	chat := w.terminal("chat").expect("›")
	chat.press(fmt.Sprintf("Flatten the vertical orbit with four correctors, and keep %s above %v mm\r", bpm, bound)).expect("Approve?")
	chat.press("y\r")
	for point := 2; point <= 16; point += 2 { // each wait is short, although all of them together are not
		chat.expect(fmt.Sprintf(" %d/20", point))
	}
	chat.expect("as flat as the constraint allows").expect("›").press("/quit\r").exits(0)

	runs := ask[[]run.Run](w, 0, "runs", "list", "--kind", "plan")
	equal(t, "the plans", len(runs), 1)
	tuned := ask[run.Run](w, 0, "runs", "show", runs[0].ID)
	equal(t, "the plan's state", tuned.State, run.Done)
	after, sent := machine.Read(virtual.VerticalBPMs), 0
	for _, r := range model.Requests() {
		sent += len(r.Body)
	}
	t.Logf("the rms went from %.4f to %.4f mm, with %s at %.4f above %v; %v; %d model calls sent %d bytes",
		rootMeanSquare(before), rootMeanSquare(after), bpm, after[highest], bound, tuned.Scalars, len(model.Requests()), sent)
	near(t, "the constrained BPM", after[highest], 1.05*bound, 0.05*bound)
	near(t, "the reported rms", tuned.Scalars["objective_after"].(float64), rootMeanSquare(after), 1e-4)
	// The start's orbit, scaled down to the constraint, is one that the knobs can make. The optimum is no worse.
	if scaled := rootMeanSquare(before) * after[highest] / before[highest]; rootMeanSquare(after) > scaled {
		t.Errorf("the rms is above the %.4f mm of the scaled orbit", scaled)
	}
	if len(model.Requests()) > 4 || sent > 80_000 {
		t.Error("the model was asked too much")
	}
}
