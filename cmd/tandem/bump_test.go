//go:build unix

package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
	virtual "tandem/internal/testenv/ring"
)

// In A. A stronger bump would leak through the sextupoles inside it.
const strongest, outerStep, middleStep = 0.25, 0.0625, 0.05

// An orbit is the position in mm at each BPM.
type orbit = map[string]float64

// A beamLine watches one plane of the virtual accelerator with EPICS's own clients.
type beamLine struct {
	*virtual.Ring
	t       *testing.T
	monitor *virtual.Monitor
	pattern string
	bpms    []virtual.Channel
}

// settled waits until the orbit has stopped at one that is wanted, and the monitor has all of it.
func (b beamLine) settled(what string, wanted func(orbit) bool) (found orbit) {
	until(b.t, what, func() bool {
		before := b.monitor.Latest()
		found = orbit{}
		for i, value := range b.Read(b.pattern) {
			found[b.bpms[i].Name] = value
		}
		return maps.Equal(before, found) && maps.Equal(found, b.monitor.Latest()) && wanted(found)
	})
	return found
}

// farthest is the largest distance between two orbits at some BPMs.
func farthest(a, b orbit, bpms []virtual.Channel) (distance float64) {
	for _, bpm := range bpms {
		distance = max(distance, math.Abs(a[bpm.Name]-b[bpm.Name]))
	}
	return distance
}

// excursion is the farthest that any of some BPMs has been from an orbit, since it was last asked.
func (b beamLine) excursion(from orbit, bpms []virtual.Channel) (distance float64) {
	spans := b.monitor.Spans()
	for _, bpm := range bpms {
		distance = max(distance, from[bpm.Name]-spans[bpm.Name][0], spans[bpm.Name][1]-from[bpm.Name])
	}
	return distance
}

// closing gives the currents with which three correctors least move the orbit outside them.
func closing(responses [3]orbit, outside []virtual.Channel) [3]float64 {
	dot := func(i, j int) (sum float64) {
		for _, bpm := range outside {
			sum += responses[i][bpm.Name] * responses[j][bpm.Name]
		}
		return sum
	}
	first := dot(1, 1)*dot(2, 2) - dot(1, 2)*dot(1, 2)
	second := dot(0, 2)*dot(1, 2) - dot(0, 1)*dot(2, 2)
	third := dot(0, 1)*dot(1, 2) - dot(0, 2)*dot(1, 1)
	largest := max(math.Abs(first), math.Abs(second), math.Abs(third)) / strongest
	return [3]float64{first / largest, second / largest, third / largest}
}

// It does not run in parallel, since the ring needs a core to itself.
func TestAModelsClosedBumpGoesBackAsGentlyAsItWentIn(t *testing.T) {
	machine := virtual.Start(t)
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if last := r.Last(); last.Role == llm.User {
			return llmtest.Call("propose_plan", last.Text[strings.Index(last.Text, `{"actions"`):])
		}
		return llmtest.Say("The bump is in.")
	})
	files := machine.Files()
	files["tandem.toml"] = modelAt(model, "openai") + files["tandem.toml"]
	// With this rate the ring recomputes its orbit after every round. The middle corrector takes smaller steps than the others.
	files["safety_limits.toml"] += fmt.Sprintf("[%q]\nmax_rate = 0.25\nmax_step = %g\n[%q]\nmax_step = %g\n",
		"SR*-PC-?STR-*:SETI", outerStep, "SR*-PC-?STR-04:SETI", middleStep)
	m := &team{workspace: newWorkspace(t, files, machine.Env()...)}
	m.token = m.workspace.token("grace", "operator")
	m.serve()

	const bpms = virtual.HorizontalBPMs
	line := beamLine{Ring: machine, t: t, pattern: bpms, monitor: machine.Monitor(bpms), bpms: machine.Channels(bpms)}
	line.bump(m, [3]virtual.Channel(machine.Channels("SR05A-PC-HSTR-0[345]:SETI")))
}

func (b beamLine) bump(m *team, correctors [3]virtual.Channel) {
	outside := slices.DeleteFunc(slices.Clone(b.bpms), func(bpm virtual.Channel) bool {
		return bpm.Position >= correctors[0].Position && bpm.Position <= correctors[2].Position
	})
	flat := b.settled("the first orbit", func(orbit) bool { return true })
	isFlat := func(o orbit) bool { return farthest(o, flat, b.bpms) < 1e-6 }

	const probe = 0.05
	var responses [3]orbit // for 1 A
	for i, corrector := range correctors {
		b.Put(corrector.Name, probe)
		responses[i] = b.settled("a corrector's response", func(o orbit) bool { return !isFlat(o) })
		for name, position := range responses[i] {
			responses[i][name] = (position - flat[name]) / probe
		}
		b.Put(corrector.Name, 0)
		b.settled("the orbit's return", isFlat)
	}
	currents, expected := closing(responses, outside), maps.Clone(flat)
	var writes []string
	for i, corrector := range correctors {
		writes = append(writes, fmt.Sprintf(`{"channel": %q, "value": %.5f}`, corrector.Name, currents[i]))
		for name, response := range responses[i] {
			expected[name] += response * currents[i]
		}
	}
	height := farthest(expected, flat, b.bpms)

	b.excursion(flat, outside)
	plan := `{"actions": [{"type": "write", "writes": [` + strings.Join(writes, ", ") + `]}]}`
	contains(b.t, m.call(200, "POST", "/api/send", fmt.Sprintf(`{"message": %q}`, "Make this bump: "+plan)), `"BLOCKED"`)
	id := m.waiting("plan").Run
	equal(b.t, "whether the orbit is still flat before the approval", isFlat(b.monitor.Latest()), true)
	m.approve("plan")
	m.ends(id, run.Done)
	made := b.settled("the bump", func(o orbit) bool { return farthest(o, expected, b.bpms) < height/8 })
	goingIn, leak := b.excursion(flat, outside), farthest(made, flat, outside)

	undo := decode[run.Run](b.t, m.call(202, "POST", "/api/v1/runs/"+id+"/undo", "{}"))
	m.approve("plan")
	m.ends(undo.ID, run.Done)
	b.settled("the orbit after the undo", isFlat)
	comingBack := b.excursion(flat, outside)

	// The ring may recompute between two puts of a round, on either way. It then shows what part of one round does.
	rounds := math.Max(math.Ceil(math.Abs(currents[1])/middleStep), strongest/outerStep)
	var alone float64 // what the strongest corrector does without the others
	for i, response := range responses {
		alone = max(alone, farthest(response, nil, outside)*math.Abs(currents[i]))
	}
	b.t.Logf("%s: a bump of %.3f mm leaks %.3f mm. Outside it, the orbit moved %.3f mm going in and %.3f mm coming back. "+
		"One corrector alone does %.3f mm.", correctors[0].Name, height, leak, goingIn, comingBack, alone)
	if leak > alone/20 {
		b.t.Error("the bump is not closed")
	}
	if partOfARound := alone / rounds; comingBack > 1.1*max(goingIn, partOfARound) || goingIn > 1.5*partOfARound {
		b.t.Errorf("that is more than the %.3f mm of one round", partOfARound)
	}
}
