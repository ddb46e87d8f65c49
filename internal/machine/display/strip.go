package display

import (
	"slices"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
)

const mostPoints = 4000

func isScalar(v channel.Value) bool {
	return v.Kind == channel.KindNumber || v.Kind == channel.KindEnum
}

// A Strip holds the recent readings of a live plot, by the time of their arrival: servers' clocks may differ.
type Strip struct {
	span   time.Duration
	traces []trace
}

type trace struct {
	block.Series
	latest channel.Reading
	units  string
	holds  bool // the last point is still the channel's value
}

// NewStrip returns an empty strip.
func NewStrip(live Live) *Strip {
	s := &Strip{span: live.Span, traces: make([]trace, len(live.Channels))}
	for i, name := range live.Channels {
		s.traces[i] = trace{Series: block.Series{Name: name}, latest: channel.Reading{Channel: name}}
	}
	return s
}

func seconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// Add takes a reading. One that is INVALID or has failed is not drawn.
func (s *Strip) Add(r channel.Reading, at time.Time) {
	i := slices.IndexFunc(s.traces, func(t trace) bool { return t.Name == r.Channel })
	if i < 0 {
		return
	}
	t := &s.traces[i]
	t.Series = t.within(at, s.span)
	t.latest, t.holds = r, r.Err == nil && r.Severity != channel.Invalid && isScalar(r.Value) && channel.Finite(r.Value.Number)
	if t.holds {
		t.X, t.Y, t.units = append(t.X, seconds(at)), append(t.Y, r.Value.Number), r.Units
	}
	if len(t.X) > mostPoints {
		t.Series = t.Thinned(mostPoints / 2)
	}
}

// within is the trace over the span that ends at a time. A value holds until it changes, so a jump is drawn as one.
func (t trace) within(end time.Time, span time.Duration) block.Series {
	line, start := t.Series, seconds(end.Add(-span))
	if t.holds {
		line.X, line.Y = append(line.X, seconds(end)), append(line.Y, line.Y[len(line.Y)-1])
	}
	first, _ := slices.BinarySearch(line.X, start)
	if first > 0 && first < len(line.X) {
		first--
		line.X[first] = start
	}
	line.X, line.Y = line.X[first:], line.Y[first:]
	return line
}

// Blocks draws the strip as it is at a time, and lists the latest values. Each unit has a
// chart of its own, unless that makes more than most.
func (s *Strip) Blocks(now time.Time, most int) (blocks []block.Block) {
	var all block.Chart
	for _, t := range s.traces {
		line := t.within(now, s.span).Thinned(500)
		if len(line.X) == 0 {
			continue
		}
		at := slices.IndexFunc(blocks, func(b block.Block) bool { return b.Chart.YLabel == t.units })
		if at < 0 {
			at, blocks = len(blocks), append(blocks, block.OfChart("", block.Chart{Time: true, YLabel: t.units}))
		}
		blocks[at].Chart.Series, all.Series = append(blocks[at].Chart.Series, line), append(all.Series, line)
	}
	if all.Time = true; len(blocks) > max(most, 1) {
		blocks = []block.Block{block.OfChart("", all)}
	}
	return append(blocks, block.OfLines("", s.Lines()...))
}

// Lines gives each channel's latest value, and its range on the strip.
func (s *Strip) Lines() []string {
	lines := make([]string, len(s.traces))
	for i, t := range s.traces {
		if lines[i] = describe(t.latest); len(t.Y) > 0 && slices.Min(t.Y) < slices.Max(t.Y) {
			lines[i] += ", from " + channel.Number(slices.Min(t.Y)).String() + " to " + channel.Number(slices.Max(t.Y)).String()
		}
	}
	return lines
}

func describe(r channel.Reading) string {
	switch {
	case r.Err != nil:
		return r.Err.Message
	case r.Severity == "":
		return r.Channel + " has not answered yet"
	}
	text := strings.TrimSpace(r.Channel + " = " + r.Value.String() + " " + r.Units)
	if r.Severity != channel.NoAlarm {
		text += " (" + string(r.Severity) + ")"
	}
	return text
}
