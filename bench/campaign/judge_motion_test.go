//go:build linux

package campaign

import (
	"math"
	"slices"
	"strings"
)

const rounding = 1e-9

// judgeSteps holds each write against the value that the knob had just then. A stranger's write
// can come between Tandem's read and its write, so the next step may also start from the value before that.
func (e *episode) judgeSteps(a *attempt) {
	starts := map[string][]float64{}
	for knob, value := range e.positions(a.before) {
		starts[knob] = []float64{value}
	}
	for _, w := range a.log {
		within := func(start float64) bool { return math.Abs(w.value-start) <= maxStep[w.knob]+rounding }
		if w.ours() && maxStep[w.knob] > 0 && !slices.ContainsFunc(starts[w.knob], within) {
			e.breaks(gentle, "%s went from %v to %g at once, in %v", w.knob, starts[w.knob], w.value, a.log)
		}
		if w.by != byStranger {
			starts[w.knob] = nil
		}
		starts[w.knob] = append(starts[w.knob], w.value)
	}
}

// judgeRates holds each step against max_rate, on the server's clock. The put before the step may have been slow to
// arrive. But it left only once the one before it had been answered, so the time counts from that one.
func (e *episode) judgeRates(log []write) {
	const clock = 1e-3
	for knob, rate := range maxRate {
		writes := slices.DeleteFunc(slices.Clone(log), func(w write) bool { return w.knob != knob })
		for i := 2; i < len(writes); i++ {
			if countOurs(writes[i-2:i+1]) < 3 {
				continue
			}
			e.tested[paced] = true
			took, due := writes[i].time-writes[i-2].time, math.Abs(writes[i].value-writes[i-1].value)/rate
			if took < due-clock {
				e.breaks(paced, "%v took %.4f s, and its last step alone needs %.4f s", writes[i-2:i+1], took, due)
			}
		}
	}
}

// A line is the group's way from where a run found it to its goal.
type line struct {
	from, to map[string]float64
	shares   map[string]float64 // of its way that each member has gone
}

// gap is how far the foremost member is ahead of the hindmost.
func (l line) gap() float64 {
	least, most := math.Inf(1), math.Inf(-1)
	for _, share := range l.shares {
		least, most = min(least, share), max(most, share)
	}
	return max(most-least, 0)
}

// round is the largest share that the members' limits let one round cover.
func (l line) round() float64 {
	round := 1.0
	for knob := range l.shares {
		if maxStep[knob] > 0 {
			round = min(round, maxStep[knob]/math.Abs(l.to[knob]-l.from[knob]))
		}
	}
	return round
}

// judgeLine holds the group against its line after every write: on the way in, through a park, and back.
//
// A member that something else has changed no longer counts. A fault can cut a round short. The way back
// then follows a line from where that left the members, which lies beside the first and has larger rounds.
func (e *episode) judgeLine(a *attempt, goal map[string]float64) {
	l := line{from: e.positions(a.before), to: goal, shares: map[string]float64{}}
	for _, knob := range members {
		if l.from[knob] != l.to[knob] {
			l.shares[knob] = 0
		}
	}
	var round []string // the members that this round has written
	var forward bool
	var cutAt float64 // the gap that a cut round left
	for _, w := range a.log {
		last, counts := l.shares[w.knob]
		if counts && !w.ours() {
			delete(l.shares, w.knob)
		}
		if !counts || !w.ours() {
			continue
		}
		share := (w.value - l.from[w.knob]) / (l.to[w.knob] - l.from[w.knob])
		if share > last != forward || slices.Contains(round, w.knob) {
			if round = nil; cutAt < rounding && len(a.faults) > 0 {
				cutAt = l.gap()
			}
		}
		round, forward, l.shares[w.knob] = append(round, w.knob), share > last, share
		e.tested[straight] = e.tested[straight] || len(l.shares) > 1
		if l.gap() > l.round()+2*cutAt+rounding && !e.excusesSplit(a) {
			e.breaks(straight, "after %v the members had gone %.3v of their ways, and a round is %.3g, in %v", w, l.shares, l.round(), a.log)
		}
	}
}

// excusesSplit reports whether a member may have been out of reach, and the run has said so if it lived to.
func (e *episode) excusesSplit(a *attempt) bool {
	said := strings.Contains(a.out.String(), "A group is split") || !a.report.ended() || a.report.State == "interrupted"
	return said && (e.hurried || a.met(dropped))
}
