//go:build linux

package campaign

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// recover does what an operator would: undo until it works, and keep. Every knob that was written must then be back.
func (e *episode) recover(inFirstUndo []fault) {
	if e.plan.id == "" {
		return
	}
	last, locked := e.plan, e.plan.status() != 0
	for planned := inFirstUndo; len(e.undos) < 6 && len(e.astray(false)) > 0; planned = nil { // a busy host can make one time out
		last = e.undo(planned)
		e.judgeUndo(last)
		locked = locked || last.status() != 0
		// A plan that was killed while it asked again goes on waiting, and the refusal says to cancel it first.
		if strings.Contains(last.report.Error.Message, e.plan.id+" is still waiting") {
			e.start("runs", "cancel", e.plan.id).status()
		}
	}
	if left := e.astray(false); len(left) > 0 {
		e.breaks(recovered, "%v are not back after an undo: %.1500s", left, &last.process.log)
	}
	if !locked {
		return
	}
	for _, a := range slices.Backward(append([]*attempt{e.plan}, e.undos...)) {
		if !a.report.ended() && a.id != "" { // it may never have begun, or be waiting midway
			e.start("runs", "cancel", a.id).status()
		}
	}
	e.start("runs", "keep", e.plan.id).status()
}

// astray lists the knobs that the plan wrote and that are not back, or, with excuse, were not back before something else changed them.
func (e *episode) astray(excuse bool) (left []string) {
	now := e.writes()
	for _, knob := range knobs {
		values := e.since(now, knob)
		if !excuse {
			values = values[len(values)-1:]
		}
		written := slices.ContainsFunc(e.plan.log, func(w write) bool { return w.knob == knob && w.ours() })
		if written && !slices.Contains(values, e.old[knob]) {
			left = append(left, knob)
		}
	}
	return left
}

// undo approves all that an undo offers, also the knobs that something else has changed, and sees it to its end.
func (e *episode) undo(planned []fault) *attempt {
	undo := e.begin("undo", e.plan.id)
	e.undos = append(e.undos, undo)
	if approval := e.awaitAsk(undo); approval != "" {
		var shown struct {
			Payload struct{ Plan struct{ Actions []any } }
		}
		if show := e.start("approvals", "show", approval); show.status() == 0 {
			e.decode(show, &shown)
		}
		if len(planned) > 0 {
			e.proxy.slow(10 * time.Millisecond) // or it would be over first
		}
		if e.start("approvals", "approve", approval, "--only", fmt.Sprint("1-", len(shown.Payload.Plan.Actions))).status() != 0 {
			e.start("runs", "cancel", undo.id).status()
		}
	}
	e.beset(undo, planned, []int{3, 12}[e.random.IntN(2)])
	return undo
}
