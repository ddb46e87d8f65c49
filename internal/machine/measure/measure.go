// Package measure takes readings that follow a move.
//
// A reading is fresh at once if its server stamped it while it was completing the put. Any other is
// watched: for some seconds after the first move, which shows its delay, its noise and how often it
// updates, and after later moves for as long as those suggest. Time stamps alone are never trusted,
// since they also advance on old values.
package measure

import (
	"context"
	"slices"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/writer"
)

// A Source reads channels, and knows the last move. A writer is one.
type Source interface {
	Read(ctx context.Context, names []string) ([]channel.Reading, error)
	Arrival() writer.Arrival
}

// A Meter takes the measurements of one run, and remembers how each channel follows a move.
type Meter struct {
	source Source
	habits map[string]*habit
	// periods asks how often channels update, where their servers say so. It may be nil.
	periods func(ctx context.Context, names []string) map[string]time.Duration
}

// NewMeter starts from readings that were taken before any move.
func NewMeter(source Source, before map[string]channel.Reading, periods func(context.Context, []string) map[string]time.Duration) *Meter {
	m := &Meter{source: source, habits: map[string]*habit{}, periods: periods}
	for name, r := range before {
		m.habit(name).rest(look{r, probes(r)}, 0)
	}
	return m
}

func (m *Meter) habit(name string) *habit {
	if m.habits[name] == nil {
		m.habits[name] = &habit{serial: -1, shortestBlind: never}
	}
	return m.habits[name]
}

// A Request describes one point.
type Request struct {
	Names    []string
	Dwell    time.Duration // the least wait after the move
	Samples  int
	Interval time.Duration // between samples; with none, each waits for a new value from the channels that update
	Settle   bool          // wait until the readings have followed the move

	// Knob names what was moved. Readings that ignore one knob may follow the next.
	Knob string
	// Farthest marks a point that lies much farther out than the first, where a weak response shows best.
	Farthest bool
	// Last marks a scan's return, the last chance to see a late response to any of its points.
	Last bool
	// Before is what the channels read when the machine was last at this setting. It may be nil.
	Before []channel.Reading
	// Again marks a second point at one setting. It waits for new values, as a further sample does.
	Again bool
	// Partial records a channel that cannot be read as invalid, where it would otherwise be an error.
	Partial bool

	// Trigger starts an acquisition before each sample. It may be nil.
	Trigger func() error
	// Wait passes time, and fails if the run is interrupted.
	Wait func(time.Duration) error
}

// A Point is what was read at one setting. Its lists of places count among the channels read.
type Point struct {
	Readings  []channel.Reading // the last sample, with the mean of all samples as its value
	Spreads   []channel.Value   // standard deviations; nil for a single sample
	Time      time.Time
	Moved     bool          // it follows a move that no earlier point has
	Waited    time.Duration // from that move to the first sample
	Stale     []int         // their time stamps did not advance
	Invalid   []int
	Unsettled []int // they were still changing when the wait was given up
	Late      []int // they were still following an earlier move, so the points just before were taken too soon
}

// Measure waits as the request says, and takes its samples.
func (m *Meter) Measure(ctx context.Context, request Request) (Point, error) {
	var p Point
	stamps := make([]time.Time, len(request.Names))
	for i, name := range request.Names {
		stamps[i] = m.habit(name).stamp
	}
	var all average
	for sample := range max(request.Samples, 1) {
		readings, err := m.sample(ctx, request, sample, &p)
		if err != nil {
			return p, err
		}
		for i, r := range readings {
			if r.Err != nil && !request.Partial {
				return p, r.Err
			}
			if r.Err == nil && !r.Time.After(stamps[i]) {
				p.Stale = include(p.Stale, i)
			}
			if r.Err != nil || r.Severity == channel.Invalid {
				p.Invalid = include(p.Invalid, i)
			}
			stamps[i] = r.Time
			m.habit(request.Names[i]).rest(r, m.source.Arrival().Serial)
		}
		all.add(readings)
	}
	p.Readings, p.Spreads, p.Time = all.means, all.spreads(), time.Now()
	return p, nil
}

func include(places []int, place int) []int {
	if slices.Contains(places, place) {
		return places
	}
	return append(places, place)
}

func (m *Meter) read(ctx context.Context, names []string) ([]look, error) {
	readings, err := m.source.Read(ctx, names)
	return looksAt(readings), err
}

// sample reads the channels once, when that is due.
func (m *Meter) sample(ctx context.Context, request Request, number int, p *Point) ([]look, error) {
	if number > 0 {
		if err := request.Wait(request.Interval); err != nil {
			return nil, err
		}
		request.Dwell = 0
	}
	if request.Trigger != nil {
		if err := request.Wait(request.Dwell); err != nil {
			return nil, err
		}
		if err := request.Trigger(); err != nil {
			return nil, err
		}
		request.Dwell = 0
	}
	switch {
	case !request.Settle:
		if err := request.Wait(request.Dwell); err != nil {
			return nil, err
		}
		return m.read(ctx, request.Names)
	case number == 0 && request.Again:
		if _, err := m.follow(ctx, request, p); err != nil { // a pause may have moved the knobs and brought them back
			return nil, err
		}
		return m.nextUpdate(ctx, request)
	case number == 0 || request.Trigger != nil:
		return m.follow(ctx, request, p)
	case request.Interval == 0:
		return m.nextUpdate(ctx, request)
	}
	return m.read(ctx, request.Names)
}

// nextUpdate reads until every channel that updates by itself has done so. Samples of one update would claim a spread of nothing.
func (m *Meter) nextUpdate(ctx context.Context, request Request) ([]look, error) {
	const longestUnknownPeriod = 1250 * time.Millisecond
	for began := time.Now(); ; {
		readings, err := m.read(ctx, request.Names)
		if err != nil {
			return nil, err
		}
		due := false
		for i, r := range readings {
			h := m.habit(request.Names[i])
			if r.Err != nil || r.Instant || h.still || !r.Time.Equal(h.stamp) || !slices.Equal(r.probes, h.level) {
				continue
			}
			h.still = time.Since(began) > max(longestUnknownPeriod, h.period*3/2)
			due = due || !h.still
		}
		if !due {
			return readings, nil
		}
		if err := request.Wait(pollInterval(time.Since(began), 0)); err != nil {
			return nil, err
		}
	}
}

// AtRest reads channels as a scan begins. It returns nil if they may still be following an earlier move.
func (m *Meter) AtRest(ctx context.Context, names []string) ([]channel.Reading, error) {
	readings, err := m.source.Read(ctx, names)
	if err != nil {
		return nil, err
	}
	arrival, resting := m.source.Arrival(), true
	for i, name := range names {
		h := m.habit(name)
		if h.instant || h.serial == arrival.Serial || time.Since(arrival.Ended) > Horizon {
			h.rest(look{readings[i], probes(readings[i])}, arrival.Serial)
		} else {
			resting = false
		}
	}
	if !resting {
		return nil, nil
	}
	return readings, nil
}

// Noise is the standard deviation of a channel's single readings, as far as watching it has shown. It is 0 for an array.
func (m *Meter) Noise(name string) float64 { return m.ItemNoise(name, 0, 1) }

// ItemNoise is Noise for one item of a waveform of a given length.
func (m *Meter) ItemNoise(name string, item, length int) float64 {
	if h := m.habit(name); len(h.noise) == length {
		return h.noise[item].sigma()
	}
	return 0
}

// Delay is how long a channel has been seen to take to follow a move.
func (m *Meter) Delay(name string) time.Duration { return m.habit(name).typicalDelay() }

// HasResponded reports whether a channel has been seen to change after a move, by more than its noise and its drift.
func (m *Meter) HasResponded(name string) bool { return m.habit(name).everSeen }

// TakenTooSoon lists the places among names of channels that turned out to be slower than some earlier
// point had allowed for. It covers the points since its last call.
func (m *Meter) TakenTooSoon(names []string) (places []int) {
	for i, name := range names {
		h := m.habit(name)
		if h.shortestBlind < h.typicalDelay()*9/10 {
			places = append(places, i)
		}
		h.shortestBlind = never
	}
	return places
}
