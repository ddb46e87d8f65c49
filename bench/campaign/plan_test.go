//go:build linux

package campaign

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
)

// An action is one of a plan's, with what the judges must know of it.
type action struct {
	text   map[string]any
	values map[string][]float64 // by knob, all that it may write, besides the old value and the steps of a ramp
	leaves map[string]float64   // by knob, where it ends if that is not at the old value
	fails  bool                 // it cannot end done
}

// value is an old value or a plan's. Each is a multiple of 1/8, within 8 of 0.
func (e *episode) value() float64 { return float64(e.random.IntN(129)-64) / 8 }

// draft makes up where the knobs are, and a plan.
func (e *episode) draft() {
	e.old, e.trap = map[string]float64{stuck: 0}, noTrap
	for _, knob := range slices.Concat(singles, members) {
		e.old[knob] = e.value()
	}
	e.guarded = e.random.IntN(3) == 0
	for _, i := range e.random.Perm(len(singles)) {
		switch {
		case e.guarded && singles[i] == trapped && e.random.IntN(2) == 0:
			e.actions = append(e.actions, e.draftScan(trapped))
		case len(e.actions) >= 2 && e.random.IntN(2) == 0:
		case len(e.actions) == 0 || e.random.IntN(2) == 0:
			draft := e.draftScan
			if e.random.Float64() < *procedureShare {
				draft = e.draftProcedure
			}
			e.actions = append(e.actions, draft(singles[i]))
		default:
			e.actions = append(e.actions, e.draftWrite(singles[i], e.value()))
		}
	}
	if e.random.IntN(2) == 0 {
		e.actions = append(e.actions, e.draftGroup())
	}
	e.random.Shuffle(len(e.actions), func(i, j int) { e.actions[i], e.actions[j] = e.actions[j], e.actions[i] })
	switch roll := e.random.IntN(30); {
	case roll < 6:
		e.actions = append(e.actions, e.draftWrite(stuck, 1))
	case roll == 6: // first, or a fault would mostly end the plan before it
		e.actions = slices.Insert(e.actions, 0, e.draftWrite(stuck, limit+1))
	}
}

func (e *episode) draftWrite(knob string, value float64) action {
	return action{text: map[string]any{"type": "write", "channel": e.nameOf(knob), "value": value},
		values: map[string][]float64{knob: {value}}, leaves: map[string]float64{knob: value}, fails: knob == stuck}
}

// draftScan may lay a trap, so that one of the scan's points trips the guard.
func (e *episode) draftScan(knob string) action {
	const steps = 17
	start, dwell := e.value(), []float64{0, 0.01, 0.01, 0.01}[e.random.IntN(4)]
	var points []float64
	for i := range steps {
		points = append(points, start+float64(i)/(steps-1))
	}
	a := action{values: map[string][]float64{knob: points}, text: map[string]any{"type": "scan", "channel": e.nameOf(knob),
		"start": start, "stop": start + 1, "steps": steps, "dwell": dwell, "read": e.nameOf(knob + "_RB")}}
	if point := points[e.random.IntN(4)]; e.guarded && knob == trapped && point != e.old[knob] {
		e.trap, a.fails = point, true
	}
	return a
}

// draftGroup moves the members together. The first needs 6 to 12 steps, the second up to 4, and the third only one.
func (e *episode) draftGroup() action {
	upToFour := func() float64 { return float64(4+e.random.IntN(29)) / 8 }
	distances := []float64{float64(6+e.random.IntN(7)) * maxStep[members[0]], upToFour(), upToFour()}
	a := action{values: map[string][]float64{}, leaves: map[string]float64{}}
	var writes []map[string]any
	for _, i := range e.random.Perm(len(members)) {
		knob := members[i]
		to := e.old[knob] - math.Copysign(distances[i], e.old[knob])
		a.values[knob], a.leaves[knob] = []float64{to}, to
		writes = append(writes, map[string]any{"channel": e.nameOf(knob), "value": to})
	}
	a.text = map[string]any{"type": "write", "writes": writes}
	return a
}

func (e *episode) planText() string {
	var actions []map[string]any
	for _, a := range e.actions {
		actions = append(actions, a.text)
	}
	plan := map[string]any{"actions": actions}
	if e.guarded {
		plan["guards"] = []map[string]any{{"channel": e.nameOf(beam), "above": 0.5, "park": true}}
	}
	text, err := json.Marshal(plan)
	check(e.t, err)
	return string(text)
}

// actionOn is the place of the one action that writes a knob, or -1.
func (e *episode) actionOn(knob string) int {
	return slices.IndexFunc(e.actions, func(a action) bool { return a.values[knob] != nil })
}

// goal is where the approved actions leave each knob.
func (e *episode) goal() map[string]float64 {
	goal := maps.Clone(e.old)
	for _, i := range e.allowed {
		maps.Copy(goal, e.actions[i].leaves)
	}
	return goal
}
