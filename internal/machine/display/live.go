package display

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/run"
)

const (
	mostLive = 12 // as many as a terminal's chart tells apart
	// glance is how long channels are sampled for whoever cannot see a live plot, such as a model.
	glance = 2 * time.Second
)

// A Machine is where a plot's readings come from.
type Machine interface {
	Get(ctx context.Context, names []string) ([]channel.Reading, error)
	Watch(ctx context.Context, names []string) <-chan channel.Reading
}

// Live is a plot that follows the present in a terminal.
type Live struct {
	Channels []string      `json:"channels"`
	Span     time.Duration `json:"span"`
}

// Prepare expands a request's patterns, and refuses a plot that would stay empty.
func Prepare(ctx context.Context, machine Machine, request Request) (Live, error) {
	live := Live{Span: request.Span}
	if !request.End.IsZero() {
		return live, BadPlot.New("without Phoebus at hand, a plot can only follow the present").WithHint("For the past, use `tandem history` or read_history.")
	}
	if request.Span < time.Second {
		return live, BadPlot.New("a plot spans at least a second, not %s", request.Span)
	}
	readings, err := machine.Get(ctx, request.Channels)
	if err != nil {
		return live, err
	}
	for _, r := range readings {
		if !slices.Contains(live.Channels, r.Channel) {
			live.Channels = append(live.Channels, r.Channel)
		}
		if len(live.Channels) > mostLive {
			return live, BadPlot.New("a plot in the terminal takes at most %d channels", mostLive).WithHint("Name fewer, or narrow the pattern.")
		}
		if r.Err == nil && !r.Value.IsZero() && !isScalar(r.Value) {
			return live, BadPlot.New("%s is not a single number or a state, so it has no trace", r.Channel).WithHint("Read it with `tandem get`.")
		}
	}
	if !slices.ContainsFunc(readings, func(r channel.Reading) bool { return r.Err == nil }) {
		return live, readings[0].Err
	}
	return live, nil
}

// Sample watches for a while, or until ctx ends.
func Sample(ctx context.Context, machine Machine, live Live, duration time.Duration) *Strip {
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	s := NewStrip(Live{live.Channels, max(live.Span, duration)})
	for reading := range machine.Watch(ctx, live.Channels) {
		s.Add(reading, time.Now())
	}
	return s
}

// A Sampled is the result of a plot that opened no window.
type Sampled struct {
	Note    string   `json:"note"`
	Live    *Live    `json:"live"`
	Summary []string `json:"summary"`
}

func (l launcher) sample(ctx context.Context, a *run.Active, request Request) error {
	live, err := Prepare(ctx, l.machine, request)
	if err != nil {
		return err
	}
	strip := Sample(ctx, l.machine, live, glance)
	a.Blocks = strip.Blocks(time.Now(), len(live.Channels))
	a.Result, err = json.Marshal(Sampled{"No window was opened. The web console shows the plot live, and so does a terminal once the turn has ended.", &live, strip.Lines()})
	return cmp.Or(context.Cause(ctx), err)
}

// LiveOf is the plot that a run has left for a terminal to show, or nil.
func LiveOf(r run.Run) *Live {
	var result Sampled
	if r.Kind != Kind || r.Error != nil || json.Unmarshal(r.Result, &result) != nil {
		return nil
	}
	return result.Live
}
