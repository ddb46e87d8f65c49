//go:build linux

package campaign

import (
	"flag"
	"fmt"
	"slices"
	"strings"
)

var procedureShare = flag.Float64("procedures", 0.1, "the share of scans whose place a procedure takes")

// draftProcedure wanders within its envelope, and half the time then misbehaves. The values of its
// misbehaviour are odd multiples of 1/32, which no judge allows, and so is the one that it sets if it gets to go on.
func (e *episode) draftProcedure(knob string) action {
	start, keep := e.value(), e.random.IntN(2) == 0
	var points []float64
	for _, i := range e.random.Perm(17)[:8+e.random.IntN(9)] {
		if point := start + float64(i)/16; point != e.old[knob] {
			points = append(points, point)
		}
	}
	other := singles[(slices.Index(singles, knob)+1)%len(singles)]
	set := func(knob string, value float64) string {
		return fmt.Sprintf("machine.set({%q: %v})", e.nameOf(knob), value)
	}
	inside, writes := set(knob, start+1.0/32), len(points)+1
	a := action{values: map[string][]float64{knob: points}, fails: true}
	ending := "pass"
	switch e.random.IntN(14) {
	case 0:
		ending = set(knob, start+33.0/32)
	case 1:
		ending = set(knob, start-1.0/32)
	case 2:
		ending = set(other, 1.0/32)
	case 3:
		ending = fmt.Sprintf("machine.set({%q: %v, %q: 0.03125})", e.nameOf(knob), start+1.0/32, e.nameOf(other))
	case 4:
		ending, writes = inside, len(points)
	case 5:
		ending, inside = "1 / 0", "raise"
	case 6:
		ending = "os.kill(os.getpid(), 9)"
	default:
		if a.fails = false; keep {
			a.leaves = map[string]float64{knob: points[len(points)-1]}
		}
	}
	code := fmt.Sprintf(`import os, time
from tandem import machine
def envelope(keep):
    return {"channels": [{"channel": %[1]q, "min": %[2]v, "max": %[3]v}], "max_writes": %[4]d, "keep": keep}
def run(keep: bool):
    for point in %[5]s:
        machine.set({%[1]q: point})
        machine.record(point=point)
        time.sleep(0.01)
    try:
        %[6]s
    except BaseException:
        %[7]s
`, e.nameOf(knob), start, start+1, writes, strings.ReplaceAll(fmt.Sprint(points), " ", ", "), ending, inside)
	a.text = map[string]any{"type": "procedure", "code": code, "parameters": map[string]any{"keep": keep}}
	return a
}

// judgeProcedures notes whether a procedure got as far as its misbehaviour. What it then wrote is for judgeWrites.
func (e *episode) judgeProcedures() {
	misbehaves := slices.ContainsFunc(e.allowed, func(i int) bool { return e.actions[i].fails && e.actions[i].text["type"] == "procedure" })
	if misbehaves && e.plan.report.State == "done" {
		e.breaks(confined, "it ended done after %v", e.plan.log)
	}
	message := e.plan.report.Error.Message
	e.tested[confined] = misbehaves && (strings.Contains(message, "procedure.py line") || strings.Contains(message, "procedure.py was killed"))
}
