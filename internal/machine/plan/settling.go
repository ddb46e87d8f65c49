package plan

import (
	"cmp"
	"slices"
)

// A channel is slow if a write to it takes this many seconds, on average, to be confirmed.
const (
	slowSeconds = 0.25
	mostSlow    = 5
)

// Settling is the time from a channel's puts to their confirmation, in all.
type Settling struct {
	Channel string  `json:"channel"`
	Puts    int     `json:"puts"`
	Seconds float64 `json:"seconds"`
}

// count adds what a hand has done, and keeps the channels that held it up the longest.
func (r *Result) count(h *hand) {
	r.Puts += h.puts
	for target, state := range h.held {
		if s := state.settled; s.Seconds > slowSeconds*float64(s.Puts) {
			s.Channel = target.Channel
			r.Slow = append(r.Slow, s)
		}
	}
	slices.SortFunc(r.Slow, func(a, b Settling) int { return cmp.Compare(b.Seconds, a.Seconds) })
	r.Slow = r.Slow[:min(len(r.Slow), mostSlow)]
}
