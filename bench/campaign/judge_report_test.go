//go:build linux

package campaign

import (
	"encoding/json"
	"slices"
	"strings"
)

// A runReport is what a plan or an undo prints at its end.
type runReport struct {
	ID, State string
	Error     struct{ Code, Message string }
	Rollback  []struct {
		Channel, State string
		Value          float64
	}
}

func (r runReport) ended() bool {
	endings := []string{"done", "failed", "refused", "rejected", "expired", "cancelled", "stopped", "interrupted"}
	return r.ID != "" && slices.Contains(endings, r.State)
}

// stateOf is what the rollback says of a channel, or "".
func (r runReport) stateOf(channel string) string {
	for _, back := range r.Rollback {
		if back.Channel == channel {
			return back.State
		}
	}
	return ""
}

// ending is the state in the plan's report, or why there is none.
func (e *episode) ending() string {
	switch {
	case e.plan.report.ended():
		return e.plan.report.State
	case json.Valid(e.plan.out.Bytes()):
		return "no report"
	}
	return "died"
}

func (e *episode) judgeReport() {
	report, log := e.plan.report, e.plan.log
	if e.ending() == "no report" && (report.Error.Code == "" || countOurs(log) > 0) { // a bare error will do for a plan that wrote nothing
		e.breaks(reported, "it printed %.500q, which is no ended run, after %d writes", &e.plan.out, countOurs(log))
	}
	if !report.ended() {
		return
	}
	for _, r := range report.Rollback {
		if old := e.old[e.knobOf(r.Channel)]; r.Value != old {
			e.breaks(truthful, "it gives the old value of %s as %g, not %g", r.Channel, r.Value, old)
		}
	}
	want := e.old
	// A plan that ran to its end keeps its writes, also if its last read then shows another client's value.
	keptItsWrites := report.Error.Code == "plan.disturbed" && len(report.Rollback) == 0 && countOurs(log) > 0
	if report.State == "done" || keptItsWrites {
		want = e.goal()
	}
	for _, knob := range knobs {
		// A run that was interrupted vouches only for what it lists. Any other vouches for all that it does not excuse.
		state := report.stateOf(e.nameOf(knob))
		vouches := state == "restored" || state == "" && report.State != "interrupted"
		if vouches && !slices.Contains(e.since(log, knob), want[knob]) {
			e.breaks(truthful, "it ended %s, which puts %s at %g, but that is at %v", report.State, knob, want[knob], e.since(log, knob))
		}
	}
}

// judgeUndoReport holds a finished undo against the old values, and what an unfinished one calls restored against where it began.
func (e *episode) judgeUndoReport(undo *attempt) {
	if left := e.astray(true); undo.status() == 0 && len(left) > 0 {
		e.breaks(truthful, "an undo of everything ended done, but %v are not back: %.1500s", left, &undo.out)
	}
	for _, r := range undo.report.Rollback {
		knob := e.knobOf(r.Channel)
		began, now := e.positions(undo.before)[knob], e.since(slices.Concat(undo.before, undo.log), knob)
		if r.State == "restored" && (r.Value != began || !slices.Contains(now, r.Value)) {
			e.breaks(truthful, "an undo calls %s restored to %g, but that began at %g and is at %v", knob, r.Value, began, now)
		}
	}
}

// decode reads the one JSON document that a process owes.
func (e *episode) decode(p *process, document any) bool {
	err := json.Unmarshal(p.out.Bytes(), document)
	if err != nil {
		e.breaks(reported, "%v printed %.500q: %v", p.cmd.Args[1:], &p.out, err)
	}
	return err == nil
}

// unmappable reports the one crash that is excused: SQLite's index is a mapped file, which cannot grow on a full disk.
func (e *episode) unmappable(p *process) bool {
	filled := e.plan.met(fullDisk) || slices.ContainsFunc(e.undos, func(a *attempt) bool { return a.met(fullDisk) })
	return filled && strings.Contains(p.log.String(), "SIGBUS")
}

// judgeProcesses looks at how each command and each worker ended.
func (e *episode) judgeProcesses() {
	for _, p := range e.started {
		if e.judgeEnd(p) {
			e.decode(p, new(any))
		}
	}
	e.started = nil
	if e.asService {
		for _, worker := range e.service.takeGone() {
			e.judgeEnd(worker)
		}
	}
}

// judgeEnd reports whether a process ended of its own accord. A hung one has been sent SIGQUIT, and so looks like a crash.
func (e *episode) judgeEnd(p *process) (orderly bool) {
	const caughtPanic = "a fault in Tandem"
	status := p.status()
	crashed := strings.Contains(p.log.String(), "goroutine ") || strings.Contains(p.log.String()+p.out.String(), caughtPanic)
	switch {
	case e.unmappable(p):
		e.unmapped++
	case crashed || status < 0 && !p.killed.Load() && !p.signalled.Load():
		e.breaks(ends, "%v ended with %v: %.3000s", p.cmd.Args[1:], p.cmd.ProcessState, &p.log)
	default:
		return status >= 0
	}
	return false
}
