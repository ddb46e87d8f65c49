package measure

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"tandem/internal/machine/channel"
)

// A response counts as complete once it is within this share of its end.
const closeEnough = 0.01

// A trace is one channel's updates since a move. The first is its reading from before the move.
type trace struct {
	habit   *habit
	times   []time.Duration // since the move ended
	values  [][]float64
	stamp   time.Time
	stamped []time.Duration // when its time stamp was seen to advance

	proven bool
	astray bool // it is not where it was at this setting before
	clean  bool // exactly one put lies between the first reading and the rest
	puts   int  // that lie between them, or 0 if that is not known

	strayed bool // it has been astray after a change
	changes int  // of the probe that has changed most often

	noise    []noise // the habit's, with this trace's swings
	response response
}

// A response is what a trace shows of the move.
type response struct {
	seen  bool
	last  time.Duration // when it came to the value that it has now
	steps int           // significant ones
}

func newTrace(h *habit, ended time.Time) *trace {
	t := &trace{habit: h, stamp: h.stamp, noise: h.noise}
	if h.level != nil {
		t.times, t.values = []time.Duration{h.at.Sub(ended)}, [][]float64{h.level}
	}
	return t
}

// add takes a reading that was asked for at a time since the move.
func (t *trace) add(r look, at time.Duration) {
	values := r.probes
	if values == nil {
		return
	}
	if !r.Time.Equal(t.stamp) {
		t.stamp, t.stamped = r.Time, append(t.stamped, at)
		if t.habit.byStamp {
			t.response.seen, t.response.last = true, at
		}
	}
	if len(t.values) > 0 && len(values) != len(t.values[0]) { // an array of another length: all of it has changed
		t.times, t.values = t.times[:1], [][]float64{make([]float64, len(values))}
	}
	if len(t.values) > 0 && slices.Equal(values, t.values[len(t.values)-1]) {
		return
	}
	t.times, t.values = append(t.times, at), append(t.values, values)
	t.analyse()
}

// checkReturn notes whether a reading is back where it was, as far as its noise can tell.
// One that seemed fresh by its time stamp, but has not moved back, is watched after all.
func (t *trace) checkReturn(r look, before []channel.Reading, place int) {
	if before == nil || t.habit.instant || t.habit.checkedReturn || len(t.values) == 0 {
		return
	}
	was, now, left := probes(before[place]), r.probes, t.values[0]
	t.astray = false
	if len(was) != len(now) || len(now) != len(left) {
		return
	}
	for probe := range now {
		allowed := math.Abs(left[probe]-was[probe]) / 2
		if len(t.noise) == len(now) {
			allowed = max(allowed, t.noise[probe].band())
		}
		t.astray = t.astray || math.Abs(now[probe]-was[probe]) > allowed
	}
	t.proven = t.proven && !t.astray
	t.strayed = t.strayed || t.astray && t.response.seen
}

// analyse works out the noise and the response afresh from the whole trace.
func (t *trace) analyse() {
	t.noise, t.response = make([]noise, len(t.values[0])), response{}
	if len(t.habit.noise) == len(t.noise) {
		copy(t.noise, t.habit.noise)
	}
	for probe := range t.noise {
		n, xs := &t.noise[probe], t.column(probe)
		if swings := swingsOf(xs); len(swings) > 1 { // a single one may be an overshoot
			n.swings = latest(slices.Concat(n.swings, swings), 64)
		}
		r := t.responseOf(xs, *n)
		t.changes = max(t.changes, len(slices.Compact(xs))-1)
		t.response = response{seen: t.response.seen || r.seen, last: max(t.response.last, r.last), steps: max(t.response.steps, r.steps)}
	}
}

func (t *trace) column(probe int) []float64 {
	xs := make([]float64, len(t.values))
	for i, values := range t.values {
		xs[i] = values[probe]
	}
	return xs
}

func (t *trace) seconds() []float64 {
	seconds := make([]float64, len(t.times))
	for i, at := range t.times {
		seconds[i] = at.Seconds()
	}
	return seconds
}

// swingsOf leaves out the turns that a response makes without any noise: one that stands alone, as where a ramp
// goes back, and those beside a jump, as with an overshoot or against a drift.
func swingsOf(xs []float64) (swings []float64) {
	const jumpInSwings = 5
	var changes []float64
	largest := 0.0
	for i := 1; i < len(xs); i++ {
		if change := xs[i] - xs[i-1]; change != 0 {
			changes, largest = append(changes, change), max(largest, math.Abs(change))
		}
	}
	turns := func(i int) bool { return i > 0 && i < len(changes) && changes[i-1]*changes[i] < 0 }
	for i := range changes {
		if !turns(i) || !turns(i-1) && !turns(i+1) {
			continue
		}
		before, after := math.Abs(changes[i-1]), math.Abs(changes[i])
		if besideJump := max(before, after) == largest && largest > jumpInSwings*min(before, after); !besideJump {
			swings = append(swings, min(before, after))
		}
	}
	return swings
}

// responseOf finds when one probe last differed from its present value by more than its noise and its drift.
func (t *trace) responseOf(xs []float64, n noise) (r response) {
	end := len(xs) - 1
	offsets, excursion := make([]float64, len(xs)), 0.0
	for i, x := range xs {
		offsets[i] = n.beyondDrift(xs[end]-x, t.times[end]-t.times[i], t.habit.period)
		excursion = max(excursion, offsets[i])
	}
	noisy := n.band()
	band := max(noisy, closeEnough*excursion)
	for i := range end {
		outlier := noisy > 0 && i > 0 && offsets[i-1] <= band
		if offsets[i] > band && !outlier {
			r.seen, r.last = true, max(0, t.times[i+1])
			if math.Abs(xs[i+1]-xs[i]) > noisy/2 {
				r.steps++
			}
		}
	}
	return r
}

// isDue reports whether a channel whose changes can be counted has one still to come. On a busy server
// that can take several times as long as ever before, and what has come so far is then an earlier put's.
func (t *trace) isDue() bool {
	h, r := t.habit, t.response
	if !h.countable() || !h.responds() || t.puts == 0 {
		return false
	}
	if !r.seen {
		return h.responded && len(t.stamped) == 0
	}
	const leastLag = 100 * time.Millisecond
	usual := slices.Min(h.delays) - h.period
	tooEarly := usual > leastLag && r.last < usual/4
	tooFew := t.puts == h.lastRamp.puts && r.steps < h.lastRamp.steps
	return tooEarly || tooFew || t.astray && !h.checkedReturn
}

// count learns how the changes of a finished watch answer to its puts.
// It reports whether one of them was the late response to an earlier move.
func (t *trace) count() (late bool) {
	h, steps := t.habit, t.response.steps
	if t.puts == 0 {
		return false
	}
	late = h.countable() && t.changes > t.puts && (h.owes || t.strayed && !t.astray)
	if !late {
		h.oneStep = h.oneStep || t.clean && steps == 1
		h.manySteps = h.manySteps || steps > t.puts
	}
	if t.puts > 1 {
		h.lastRamp = tally{t.puts, min(steps, t.puts)}
	}
	h.owes = steps < t.puts
	return late
}

// period is how often the channel updates by itself, or 0 if this trace does not show that.
func (t *trace) period() time.Duration {
	gaps := func(times []time.Duration) (gaps []time.Duration) {
		for i := 1; i < len(times); i++ {
			gaps = append(gaps, times[i]-times[i-1])
		}
		return gaps
	}
	var period time.Duration
	if len(t.stamped) > 3 || len(t.stamped) > 1 && t.clean {
		period = channel.Median(gaps(t.stamped))
	}
	if len(t.times) > 3 && slices.ContainsFunc(t.noise, noise.isSeen) {
		period = max(period, channel.Median(gaps(t.times[1:])))
	}
	return period
}

// explainByDrift takes a change that has gone on at one rate for the whole trace, as a stored beam's decay does, for a drift.
func (t *trace) explainByDrift(now time.Duration) {
	if t.habit.driftless || len(t.times) < 4 || t.times[1] > now/2 || t.response.last < now/2 {
		return
	}
	seconds, drifts := t.seconds(), make([]float64, len(t.noise))
	for probe, n := range t.noise {
		xs := t.column(probe)
		_, rate := stat.LinearRegression(seconds[1:], xs[1:], nil, false)
		for i := 2; i < len(xs); i++ {
			expected := rate * (seconds[i] - seconds[i-1])
			jitter := math.Abs(rate) * 0.05 // of the times, which are those of the looks that found each update
			if !(math.Abs(xs[i]-xs[i-1]-expected) <= n.band()+math.Abs(expected)/3+jitter) {
				return
			}
		}
		// The reading from before the move must lie on the same line.
		if math.Abs(xs[1]-xs[0]) > n.band()+math.Abs(rate)*(seconds[1]-seconds[0]+2*t.period().Seconds()+0.05) {
			return
		}
		drifts[probe] = rate
		if n.drift != 0 && math.Abs(rate-n.drift) > math.Abs(n.drift)/2 {
			t.habit.driftless = true
		}
	}
	if t.habit.driftless {
		clear(drifts)
	}
	t.revise(func(probe int, n *noise) { n.drift = drifts[probe] })
	if t.habit.driftLine == nil && !t.habit.driftless {
		t.habit.driftLine = &driftLine{from: t.values[len(t.values)-1], at: time.Now(), noise: t.noise}
	}
}

// explainByWander takes the spread of a trace that goes up and down without end for its noise.
// It leaves out the first third, with the response. A trend is no noise: taken for that, it would hide later responses.
func (t *trace) explainByWander() {
	const mostCorrelation = 0.9 // with time
	first, seconds := len(t.values)/3, t.seconds()
	t.revise(func(probe int, n *noise) {
		xs := t.column(probe)[first:]
		if len(swingsOf(xs)) > 1 && math.Abs(stat.Correlation(seconds[first:], xs, nil)) < mostCorrelation {
			n.wander = stat.StdDev(xs, nil)
		}
	})
}

func (t *trace) revise(change func(probe int, n *noise)) {
	if len(t.habit.noise) != len(t.noise) {
		t.habit.noise = make([]noise, len(t.noise))
	}
	for probe := range t.habit.noise {
		change(probe, &t.habit.noise[probe])
	}
	t.habit.period = max(t.habit.period, t.period())
	t.analyse()
}
