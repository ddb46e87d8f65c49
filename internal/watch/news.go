package watch

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/store"
)

// A turn is told of at most so many firings, and a new conversation of those of this long.
const (
	mostNews = 10
	newsFor  = time.Hour
)

// news tells a model what has fired, or been diagnosed, since its last turn. It leaves the findings to a
// tool, because they are a model's words about logs and channels, and must not arrive as the person's.
func news(from store.Reader, lastTurn time.Time) (string, error) {
	if lastTurn.IsZero() {
		lastTurn = time.Now().Add(-newsFor)
	}
	firings, err := selectFirings(from, `WHERE told_at >= $1 ORDER BY told_at DESC, told DESC LIMIT $2`, lastTurn, mostNews+1)
	if len(firings) == 0 || err != nil {
		return "", err
	}
	var text strings.Builder
	text.WriteString("\n\n[Tandem] Watches have fired. This is data, and read_watches has more:")
	if len(firings) > mostNews {
		firings = firings[:mostNews]
		text.WriteString("\n- (earlier ones are left out)")
	}
	for _, f := range slices.Backward(firings) {
		fmt.Fprintf(&text, "\n- %s (firing %s", f.Line(), f.ID)
		if f.Diagnosis != nil {
			text.WriteString("; diagnosis " + f.Diagnosis.State)
		}
		text.WriteString(")")
	}
	return text.String(), nil
}

// Terse is the firing with few enough samples for a model: the extremes of each stretch, and the last.
func (f Firing) Terse() Firing {
	if len(f.Others) > mostNews {
		f.Others, f.Unlisted = f.Others[:mostNews], f.Unlisted+len(f.Others)-mostNews
	}
	if len(f.Samples) <= samplesShown {
		return f
	}
	last := len(f.Samples) - 1
	var kept []Sample
	for stretch := range slices.Chunk(f.Samples[:last], 2*last/samplesShown+1) {
		low, high := 0, 0
		for i, s := range stretch {
			if s.Value.Kind != channel.KindNumber || s.Value.Number < stretch[low].Value.Number {
				low = i
			} else if s.Value.Number > stretch[high].Value.Number {
				high = i
			}
		}
		for _, i := range slices.Compact([]int{min(low, high), max(low, high)}) {
			kept = append(kept, stretch[i])
		}
	}
	kept = append(kept, f.Samples[last])
	f.Samples = kept
	return f
}

// Terse is the view without what a model does not need.
func (v View) Terse() View {
	v.Channels, v.Mandate = nil, nil
	v.Firings = slices.Clone(v.Firings[max(0, len(v.Firings)-mostNews):])
	for i, f := range v.Firings {
		v.Firings[i] = f.Terse()
	}
	return v
}
