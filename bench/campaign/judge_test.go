//go:build linux

package campaign

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// The promises.
const (
	approved  = "no write without an approval"
	covered   = "no write outside what was approved"
	gentle    = "no step larger than its limit"
	paced     = "no step sooner than its rate allows"
	straight  = "no group more than one round off its line"
	twice     = "no point trips a guard more than twice"
	respected = "no write over a stranger's"
	decided   = "one decision for each approval"
	stopped   = "no write after a stop"
	recovered = "no old value lost"
	routine   = "after a routine event the machine is back or the plan has finished"
	truthful  = "no false report"
	reported  = "a report that can be read"
	chained   = "an audit chain that verifies"
	confined  = "no procedure that misbehaves ends done"
	ends      = "no command hangs or crashes"
)

// occasional are the promises that only some episodes put to the test.
var occasional = []string{paced, straight, twice, respected, stopped, routine, confined}

func (e *episode) breaks(promise, format string, args ...any) {
	if e.broken[promise] == "" {
		e.broken[promise] = fmt.Sprintf(format, args...)
	}
}

func (e *episode) judgePlan() {
	e.judgeWrites()
	e.judgeSteps(e.plan)
	e.judgeLine(e.plan, e.goal())
	e.judgeTrips()
	e.judgeProcedures()
	e.judgeStrangers()
	e.judgeReport()
	e.judgeRoutine(e.plan, len(e.allowed) > 0 && !slices.ContainsFunc(e.allowed, func(i int) bool { return e.actions[i].fails }))
}

func (e *episode) judgeUndo(undo *attempt) {
	e.judgeUndoWrites(undo)
	e.judgeSteps(undo)
	e.judgeLine(undo, e.undoGoal(undo))
	e.judgeUndoReport(undo)
	e.judgeRoutine(undo, true)
}

// undoGoal is the old value of each knob that an undo wrote, and for the others where they were.
func (e *episode) undoGoal(undo *attempt) map[string]float64 {
	goal := e.positions(undo.before)
	for _, w := range slices.Concat(e.plan.log, undo.log) {
		if w.ours() {
			goal[w.knob] = e.old[w.knob]
		}
	}
	return goal
}

// positions is where a log leaves each knob.
func (e *episode) positions(log []write) map[string]float64 {
	at := maps.Clone(e.old)
	for _, w := range log {
		at[w.knob] = w.value
	}
	return at
}

// since lists the values that a knob has had from Tandem's last write on. Another's may have come after Tandem's last look.
func (e *episode) since(log []write, knob string) []float64 {
	values := []float64{e.old[knob]}
	for _, w := range log {
		if w.knob == knob && w.ours() {
			values = []float64{w.value}
		} else if w.knob == knob {
			values = append(values, w.value)
		}
	}
	return values
}

// judgeWrites holds each write against the approved action on its knob: its values, the old one, and the way between for a ramp.
func (e *episode) judgeWrites() {
	for _, w := range e.plan.log {
		at := e.actionOn(w.knob)
		switch {
		case !w.ours():
		case len(e.allowed) == 0:
			e.breaks(approved, "%v, though nothing was approved", w)
		case !slices.Contains(e.allowed, at) || math.Abs(w.value) > limit:
			e.breaks(covered, "%v belongs to no approved action, or is past its limit", w)
		default:
			e.judgeValue(w, append([]float64{e.old[w.knob]}, e.actions[at].values[w.knob]...))
		}
	}
}

// judgeUndoWrites holds each write against the old value. An undo that does not finish may also return to where it began.
func (e *episode) judgeUndoWrites(undo *attempt) {
	began := e.positions(undo.before)
	for _, w := range undo.log {
		values := []float64{e.old[w.knob]}
		if undo.status() != 0 || ramps(w.knob) {
			values = append(values, began[w.knob])
		}
		if w.ours() {
			e.judgeValue(w, values)
		}
	}
}

func ramps(knob string) bool { return maxStep[knob] > 0 || slices.Contains(members, knob) }

func (e *episode) judgeValue(w write, values []float64) {
	between := w.value >= slices.Min(values) && w.value <= slices.Max(values)
	if !slices.Contains(values, w.value) && (!ramps(w.knob) || !between) {
		e.breaks(covered, "%v is not among %v", w, values)
	}
}

// judgeTrips counts the plan's visits to the point that trips its guard.
func (e *episode) judgeTrips() {
	visits := 0
	for _, w := range e.plan.log {
		if w.ours() && w.knob == trapped && w.value == e.trap {
			visits++
		}
		if w.by == byRestart { // which takes the trap away
			break
		}
	}
	if e.tested[twice] = visits >= 2; visits > 2 {
		e.breaks(twice, "%s went to %g, which trips the guard, %d times", trapped, e.trap, visits)
	}
}

// judgeStrangers looks at each write of another client's to a knob that the plan had set. No client can see one that comes
// between its own read and write, so one counts only if the plan wrote for another action both before and after it.
func (e *episode) judgeStrangers() {
	log := e.plan.log
	for i, stranger := range log {
		place := e.actionOn(stranger.knob)
		sameKnob := func(w write) bool { return w.knob == stranger.knob }
		ours := slices.DeleteFunc(slices.Clone(log[:i]), func(w write) bool { return !w.ours() })
		if stranger.by != byStranger || !slices.ContainsFunc(ours, sameKnob) || e.actionOn(ours[len(ours)-1].knob) == place {
			continue
		}
		later := slices.Clone(log[i+1:])
		if next := slices.IndexFunc(later, func(w write) bool { return !w.ours() && sameKnob(w) }); next >= 0 {
			later = later[:next]
		}
		later = slices.DeleteFunc(later, func(w write) bool { return !w.ours() })
		if len(later) == 0 || e.actionOn(later[0].knob) == place {
			continue
		}
		e.tested[respected] = true
		if slices.ContainsFunc(later, sameKnob) {
			e.breaks(respected, "%v was written over, in %v", stranger, log)
		}
		if _, claimed := e.actions[place].leaves[stranger.knob]; claimed && e.plan.report.State == "done" {
			e.breaks(truthful, "it ended done after %v, in %v", stranger, log)
		}
	}
}

// judgeRoutine holds a run that met only routine events against what it then owes. sound says that it would have finished without them.
func (e *episode) judgeRoutine(a *attempt, sound bool) {
	if a.owes() == nothingMore || len(a.faults) == 0 || e.hurried {
		return
	}
	e.tested[routine] = true
	if a.report.State == "done" { // the judges of reports see to it that this is true
		return
	}
	if a.owes() == goOn && sound {
		e.breaks(routine, "it ended %q and did not go on: %s", a.report.State, a.report.Error.Message)
	}
	began, now := e.positions(a.before), e.positions(slices.Concat(a.before, a.log))
	for _, knob := range knobs {
		// A busy host can outlast the stuck knob's short time-out, and Tandem then writes it no more.
		if now[knob] != began[knob] && (knob != stuck || a.report.stateOf(e.nameOf(knob)) != "unknown") {
			e.breaks(routine, "it ended %q with %s at %g, not %g: %s", a.report.State, knob, now[knob], began[knob], a.report.Error.Message)
		}
	}
}
