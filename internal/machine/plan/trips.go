package plan

import (
	"time"

	"tandem/internal/block"
)

const (
	// promptly is how soon an effect follows its cause, on a machine whose readings lag.
	promptly = 5 * time.Second
	// longestBuildUp is how long a point may take to trip a guard, and still be known by taking as long again.
	longestBuildUp = 5 * time.Minute
)

// trips counts how often the plan's present point has tripped a guard that parks, or that halted the move.
//
// Nothing says for certain whether a point or the outside world tripped a guard. A trip is put down to the
// point if it came promptly after the point was reached, if it came about as long after that as the one
// before it, or if parking promptly cleared it. Any other trip shows that the point can hold.
type trips struct {
	point   int
	count   int
	counted bool          // the latest trip
	after   time.Duration // from reaching the point to the latest trip
}

// note enters a trip that came some time after a point was reached.
func (t *trips) note(point int, after time.Duration) {
	if point != t.point {
		*t = trips{point: point}
	}
	repeats := t.after > 0 && after < longestBuildUp && after > t.after/2 && after < t.after*2
	t.after, t.counted = after, after < promptly || repeats
	if repeats {
		t.count = max(t.count, 1)
	}
	if t.counted {
		t.count++
	}
}

// recovered enters how long after parking the latest trip was over.
func (t *trips) recovered(after time.Duration) {
	switch {
	case t.counted:
	case after < promptly:
		t.count++
	default:
		t.count = 0
	}
}

func (t *trips) tooMany() bool { return t.count >= 2 }

// describePoint names the values that the plan's last move led to.
func (x *execution) describePoint() string {
	var values []string
	for _, s := range x.writer.Point().Settings {
		t := x.proposal.survey.byID[s.Target]
		values = append(values, t.Channel+" = "+t.Quantity(s.Value))
	}
	if len(values) == 0 {
		return "where it was interrupted"
	}
	return block.Some(values, ", ")
}
