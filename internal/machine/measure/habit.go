package measure

import (
	"math"
	"slices"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/writer"
)

const never = time.Duration(math.MaxInt64)

// A habit is what a run has learned about how one channel follows moves.
type habit struct {
	// Its last reading, and the count of moves at that time.
	level  []float64
	stamp  time.Time
	at     time.Time
	serial int

	instant  bool // it cannot lag: it is worked out when read, or is a setpoint or its confirming readback
	still    bool // it does not update by itself
	studied  bool // it has been watched for the whole horizon
	updates  bool // its value or stamp has been seen to change
	restless bool // it has changed with most of its updates, so a change need not be a response
	period   time.Duration
	noise    []noise // for each probe

	delays    []time.Duration // of its latest responses; none if it does not seem to respond
	byStamp   bool            // it is processed once after each put, so its time stamp shows its response where its value does not
	gradual   bool            // it responds in several steps
	knob      string          // of its last move
	responded bool            // to its last move
	everSeen  bool            // it has responded to some move
	unsettled bool            // it was still changing when its last watch was given up
	giveUps   int             // watches that have ended so
	silences  int             // moves in a row that it has not responded to

	// A channel without noise that changes once for each put can be followed by counting its changes.
	oneStep   bool  // a single put has been seen to change it once
	manySteps bool  // a move has changed it more often than its puts explain
	lastRamp  tally // of its last move of several puts
	owes      bool  // its last watch ended with fewer changes than puts

	driftLine *driftLine // that it should keep to, while its drift is new

	checkedFarthest bool // it has been watched for the whole horizon at a scan's farthest point
	driftless       bool // what looked like its drift has changed with a move
	// checkedReturn says that it has once been watched for the whole horizon because it had not come back.
	checkedReturn bool
	// shortestBlind is the shortest wait after which it was recorded without having been seen to follow.
	shortestBlind time.Duration
}

// A tally is the number of a move's puts, and of the changes that were seen to follow.
type tally struct{ puts, steps int }

// countable reports whether each of the channel's changes is the response to one put or more.
func (h *habit) countable() bool { return h.oneStep && !h.manySteps && !h.gradual && !h.noisy() }

// A driftLine is the course of a reading that has been taken to drift. The start of a slow response looks the same, but then leaves it.
type driftLine struct {
	from  []float64
	at    time.Time
	noise []noise
}

// refutesDrift reports whether a finished watch has found the reading off its drift's line, with no response to explain that.
// The channel is then studied afresh.
func (h *habit) refutesDrift(t *trace) bool {
	line := h.driftLine
	if line == nil || len(t.values) == 0 {
		return false
	}
	now, span := t.values[len(t.values)-1], time.Since(line.at)
	if t.response.seen || span > giveUpAfter || len(now) != len(line.from) {
		h.driftLine = nil
		return false
	}
	for probe, n := range line.noise {
		if n.beyondDrift(now[probe]-line.from[probe], span, h.period) > n.band() && n.drift != 0 {
			h.driftLine, h.driftless, h.studied, h.noise = nil, true, false, nil
			return true
		}
	}
	return false
}

// rest notes a reading as the one that the next move starts from.
func (h *habit) rest(r look, serial int) {
	if r.Err == nil {
		h.level, h.stamp, h.at, h.serial = r.probes, r.Time, time.Now(), serial
		h.instant = h.instant || r.Instant
	}
}

// provenBy reports whether a reading was stamped while its server was completing the move's last puts.
func (h *habit) provenBy(arrival writer.Arrival, r channel.Reading) bool {
	for _, c := range arrival.Completions {
		if r.Instant || r.Channel == c.Channel || r.Channel == c.Readback {
			h.instant = true
		}
		during := !c.Stamp.IsZero() && !r.Time.Before(c.Stamp) && r.Time.Sub(c.Stamp) <= c.Took
		// One that has been seen to lag, or that updates all the time, falls into that window only by chance.
		// So may any channel if the put was slow to complete, until a study has shown that it does neither.
		slow := c.Took > 50*time.Millisecond && !c.Trigger
		chance := h.typicalDelay() > 0 || h.period > 0 || slow && !h.studied
		if c.Server != "" && r.Server == c.Server && during && r.Time.After(h.stamp) && !chance {
			return true
		}
	}
	return h.instant
}

func (h *habit) responds() bool { return len(h.delays) > 0 }

func (h *habit) longestDelay() time.Duration {
	if !h.responds() {
		return 0
	}
	return slices.Max(h.delays)
}

func (h *habit) typicalDelay() time.Duration { return channel.Median(h.delays) }

func (h *habit) noisy() bool {
	return h.restless || slices.ContainsFunc(h.noise, noise.isSeen)
}

// latest keeps the last items of a list.
func latest[T any](items []T, most int) []T { return items[max(0, len(items)-most):] }

// noise is how one probe varies by itself.
//
// A response goes one way, and noise turns round. So wherever two successive changes have opposite
// signs, the smaller of them is a swing, and the swings measure the noise, whatever else is going on.
type noise struct {
	swings []float64
	wander float64 // the spread of a probe that never came to rest
	drift  float64 // a second
}

// A swing's median is about this many standard deviations of Gaussian noise.
const swingInSigmas = 0.8

func (n noise) isSeen() bool { return len(n.swings) > 0 || n.wander > 0 }

func (n noise) isBarelyKnown() bool { return len(n.swings) > 0 && len(n.swings) < 6 }

func (n noise) sigma() float64 {
	if len(n.swings) == 0 {
		return n.wander
	}
	sorted := slices.Clone(n.swings)
	slices.Sort(sorted)
	return max(n.wander, sorted[len(sorted)/2]/swingInSigmas)
}

// band is the least difference between two readings that noise does not explain. It is wider while few swings are known.
func (n noise) band() float64 {
	return 6 * n.sigma() * (1 + 2/float64(max(len(n.swings), 2)))
}

// beyondDrift is how much of a change over some time the drift does not explain. A reading can be a period old, and a drift is known only roughly.
func (n noise) beyondDrift(change float64, span, period time.Duration) float64 {
	slack := math.Abs(n.drift) * (span.Seconds()/2 + 2*period.Seconds())
	return max(0, math.Abs(change-n.drift*span.Seconds())-slack)
}
