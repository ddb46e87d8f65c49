package scenario

import (
	"context"
	"math"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/history"
)

// Archive is the past of a scenario's ring. It answers as an archiver does.
type Archive struct{ StateDir string }

// samplesPerBin is enough for the mean of a long bin.
const samplesPerBin = 360

// ReadAll gives each channel's samples in a span of time.
func (a Archive) ReadAll(ctx context.Context, span history.Span) ([]history.Series, error) {
	switch {
	case span.From.After(span.To):
		return nil, history.BadQuery.New("the time from %s to %s runs backwards", span.From.Format(time.RFC3339), span.To.Format(time.RFC3339))
	case span.Bin < 0:
		return nil, history.BadQuery.New("a bin cannot be negative")
	}
	bin := time.Duration(math.Ceil(min(span.Bin, math.MaxInt32))) * time.Second
	all, values := make([]history.Series, len(span.Channels)), make([]int, len(span.Channels))
	for i, name := range span.Channels {
		all[i] = history.Series{Channel: name, From: span.From, To: span.To, Samples: []history.Sample{}}
	}
	failures, inAll := 0, 0
	err := sim.Replay(ctx, a.StateDir, sim.Recording{Names: span.Channels, From: span.From, To: span.To, Every: bin / samplesPerBin,
		Visit: func(i int, sample channel.Reading) error {
			if sample.Err != nil {
				all[i].Err = history.NotArchived.New("the simulator has no channel %s", sample.Channel)
				failures++
				return nil //nolint:nilerr // the failure is that one series's
			}
			if values[i] += max(1, len(sample.Value.Numbers)); values[i] > history.MostValues {
				return history.TooMuch.New("%s has more than %d values in that time", sample.Channel, history.MostValues)
			}
			if inAll += max(1, len(sample.Value.Numbers)); inAll > history.MostValuesInAll {
				return history.TooMuchInAll()
			}
			all[i].Units = sample.Units
			all[i].Samples = append(all[i].Samples, history.Sample{Time: sample.Time, Value: sample.Value, Severity: sample.Severity})
			return nil
		}})
	if err != nil {
		return nil, err
	}
	if failures > 0 && failures == len(all) {
		return nil, all[0].Err
	}
	for i := 0; i < len(all) && bin > 0; i++ {
		if all[i], err = all[i].Binned(bin); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// At gives each channel's value at a past time.
func (a Archive) At(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error) {
	if at.After(time.Now()) {
		return nil, history.BadQuery.New("%s is in the future", at.Format(time.RFC3339))
	}
	readings := make([]channel.Reading, len(names))
	for i, name := range names {
		readings[i] = channel.Failure(name, history.NotArchived.New("the simulator has no value of %s at %s", name, at.Format(time.RFC3339)))
	}
	err := sim.Replay(ctx, a.StateDir, sim.Recording{Names: names, From: at, To: at, Visit: func(i int, sample channel.Reading) error {
		if sample.Err == nil {
			readings[i] = sample
		}
		return nil
	}})
	return readings, err
}
