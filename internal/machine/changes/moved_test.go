package changes

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
)

// archive gives m an archiver with a sample every ten seconds.
func archive(m *Machine, value func(name string, at time.Time) float64) {
	m.Archived = func(_ context.Context, names []string, at time.Time) (readings []channel.Reading, err error) {
		for _, name := range names {
			readings = append(readings, channel.Reading{Channel: name, Value: channel.Number(value(name, at))})
		}
		return readings, nil
	}
	m.History = func(_ context.Context, span history.Span) (all []history.Series, err error) {
		for _, name := range span.Channels {
			series := history.Series{Channel: name}
			for at := span.From; at.Before(span.To); at = at.Add(10 * time.Second) {
				series.Samples = append(series.Samples, history.Sample{Time: at, Value: channel.Number(value(name, at))})
			}
			all = append(all, series)
		}
		return all, nil
	}
}

func TestANoisyArrayHasMovedOnlyOnceItLeavesItsScatter(t *testing.T) {
	random, began := rand.New(rand.NewPCG(1, 2)), time.Now()
	at := func(second int) time.Time { return began.Add(time.Duration(second) * time.Second) }
	for _, items := range []int{24, 2 * mostItems} {
		var samples []history.Sample
		for second := range 100 {
			orbit := make([]float64, items)
			for i := range orbit {
				orbit[i] = float64(100*i) + random.NormFloat64()
			}
			if second >= 90 {
				orbit[3] += 50
			}
			samples = append(samples, history.Sample{Time: at(second), Value: channel.Numbers(orbit)})
		}
		if _, score := moveOf(samples, at(60), at(89)); score > scatters {
			t.Errorf("noise in %d items scores %g", items, score)
		}
		if move, _ := moveOf(samples, at(60), at(99)); !move.Time.Equal(at(90)) {
			t.Errorf("%d items moved after %v", items, move.Time.Sub(began))
		}
	}
}

func TestAStepAndADipStandOutFromNoiseAndDrift(t *testing.T) {
	for _, noisy := range []int{50, 2 * mostTraced} {
		event, random := time.Now().Add(-time.Hour), rand.New(rand.NewPCG(1, 2))
		values := map[string]channel.Value{"step": {}, "dip": {}, "drift": {}, "still": {}}
		for i := range noisy {
			values[fmt.Sprint("noise", i)] = channel.Value{}
		}
		m := machineOf(nil, values)
		m.Settings = func(context.Context, []string) (names, notes []string, err error) { return []string{"step"}, nil, nil }
		archive(m, func(name string, at time.Time) float64 {
			switch seconds := at.Sub(event).Seconds(); {
			case name == "step" && seconds >= 30:
				return 0.001
			case name == "step" || name == "still":
				return 0
			case name == "drift":
				return 300 - seconds/1000
			case name == "dip" && seconds >= 0 && seconds < 20:
				return -50
			}
			return random.NormFloat64()
		})
		moves, err := m.Moved(t.Context(), Around{Time: event})
		must(t, err)
		var got []string
		for _, move := range moves.Moves {
			got = append(got, fmt.Sprint(move.Channel, " ", move.Time.Sub(event), " ", move.Farthest, " ", move.Setting))
		}
		if !slices.Equal(got, []string{"step 30s 0.001 true", "dip 0s -50 false"}) || (len(moves.Warnings) > 0) != (noisy > mostTraced) {
			t.Errorf("among %d: %q, %v", noisy, got, moves.Warnings)
		}
	}
}
