package watch

import (
	"slices"
	"time"

	"tandem/internal/machine/channel"
)

// A history keeps this much, in at most so many points. When it is full, each slot of time keeps only its extremes.
const (
	remembered = time.Minute
	mostPoints = 1200
	slotMillis = 250
)

// A Sample is one reading from before a firing.
type Sample struct {
	Time  time.Time     `json:"time"`
	Value channel.Value `json:"value"`
	Fault string        `json:"fault,omitempty" enum:"lost,invalid"`
}

// A point is a Sample in a third of the memory.
type point struct {
	millis int64
	number float64
	text   string
	isText bool
	lost   bool
	bad    bool
}

// A history is a channel's last minute, and the reading that was in force when that began.
type history struct{ points []point }

func (h *history) add(now time.Time, r channel.Reading) {
	p := point{millis: now.UnixMilli(), number: r.Value.Number, lost: r.Err != nil, bad: invalid(r)}
	if r.Value.Kind != channel.KindNumber {
		p.text, p.isText = r.Value.String(), true
	}
	h.points = append(h.points, p)
	if h.forget(now); len(h.points) > mostPoints {
		h.thin()
	}
}

func (h *history) forget(now time.Time) {
	start := now.Add(-remembered).UnixMilli()
	for len(h.points) > 1 && h.points[1].millis <= start {
		h.points = h.points[1:]
	}
}

// thin keeps the lowest, the highest and the last point of each slot, so that no spike is lost.
func (h *history) thin() {
	kept := make([]point, 0, mostPoints+1)
	for rest := h.points; len(rest) > 0; {
		low, high, last := 0, 0, 0
		for i := 1; i < len(rest) && rest[i].millis/slotMillis == rest[0].millis/slotMillis; i++ {
			if rest[i].number < rest[low].number {
				low = i
			}
			if rest[i].number > rest[high].number {
				high = i
			}
			last = i
		}
		for _, i := range slices.Compact([]int{min(low, high), max(low, high), last}) {
			kept = append(kept, rest[i])
		}
		rest = rest[last+1:]
	}
	h.points = kept
}

func (h *history) samples(now time.Time) []Sample {
	h.forget(now)
	start := now.Add(-remembered).UnixMilli()
	samples := make([]Sample, len(h.points))
	for i, p := range h.points {
		s := Sample{Time: time.UnixMilli(max(p.millis, start)).UTC(), Value: channel.Number(p.number)}
		if p.isText {
			s.Value = channel.Text(p.text)
		}
		if p.lost {
			s.Value, s.Fault = channel.Value{}, Lost
		} else if p.bad {
			s.Fault = Invalid
		}
		samples[i] = s
	}
	return samples
}
