//go:build linux

package campaign

import (
	"fmt"
	"slices"
	"time"
)

// recover does what an operator would: undo until it works, and keep. Every knob that was written must then be back.
func (e *episode) recover(log []write) {
	if e.id == "" {
		return
	}
	var undo *process
	for try := 0; try < 6 && len(e.astray(log, false)) > 0; try++ { // a busy host can make one time out
		before := e.writes()
		undo = e.undo(try == 0 && e.random.IntN(3) == 0)
		finished := undo.status() == 0 // it waits for the end, so the log below is whole
		after := e.writes()
		e.judgeUndo(before, after, finished)
		e.judgeUndoReport(before, after, undo)
		if left := e.astray(log, true); finished && len(left) > 0 {
			e.breaks(truthful, "an undo of everything ended done, but %v are not back: %.1500s", left, &undo.out)
		}
	}
	if left := e.astray(log, false); len(left) > 0 {
		e.breaks(recovered, "%v are not back after an undo: %.1500s", left, &undo.log)
	}
	if (e.plan.status() != 0 || len(e.undoFaults) > 0) && e.start("runs", "keep", e.id).status() != 0 { // then it never began
		e.start("runs", "cancel", e.id).status()
	}
}

// astray lists the knobs that the plan wrote and that are not back, or, with excuse, were not back before a restart either.
func (e *episode) astray(plans []write, excuse bool) (left []string) {
	now := e.writes()
	for _, knob := range knobs {
		values := e.since(now, knob)
		if !excuse {
			values = values[len(values)-1:]
		}
		if slices.ContainsFunc(plans, func(w write) bool { return w.knob == knob && !w.restart }) && !slices.Contains(values, e.old[knob]) {
			left = append(left, knob)
		}
	}
	return left
}

// undo approves all that an undo offers, also the knobs that a restart has changed, and returns its ended process.
func (e *episode) undo(faulted bool) *process {
	before, id, strikes := e.proxy.entered(), "", 0
	undo := e.start("undo", e.id)
	select {
	case <-undo.ended:
		if e.proxy.entered() > before {
			e.breaks(approved, "an undo wrote, and asked nobody")
		}
	case ask := <-undo.asks:
		if id = ask[1]; e.proxy.entered() > before {
			e.breaks(approved, "an undo wrote before any decision")
		}
		var shown struct {
			Payload struct{ Plan struct{ Actions []any } }
		}
		if show := e.start("approvals", "show", ask[0]); show.status() == 0 {
			e.decode(show, &shown)
		}
		if faulted {
			strikes = 1
			e.proxy.slow(10 * time.Millisecond) // or it would be over first
		}
		if e.start("approvals", "approve", ask[0], "--only", fmt.Sprint("1-", len(shown.Payload.Plan.Actions))).status() != 0 {
			e.start("runs", "cancel", id).status()
		}
	}
	e.undoFaults = append(e.undoFaults, e.beset(undo, id, strikes, 3)...)
	return undo
}
