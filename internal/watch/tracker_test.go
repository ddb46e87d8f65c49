package watch

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"tandem/internal/config"
	"tandem/internal/machine/channel"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// replay gives a tracker readings at a fixed period, and lists the kinds that fire.
func replay(w Watch, period time.Duration, values ...any) string {
	t, now := newTracker(&w, "X"), epoch
	var fired []string
	turn := func() {
		for i := range t.episodes {
			if e := &t.episodes[i]; e.turn(now) && e.open {
				fired = append(fired, e.kind)
			}
		}
	}
	for _, value := range values {
		r := channel.Reading{Severity: channel.NoAlarm}
		switch value := value.(type) {
		case float64:
			r.Value = channel.Number(value)
		case int:
			r.Value = channel.Number(float64(value))
		case channel.Severity:
			r.Value, r.Severity = channel.Number(0), value
		case error:
			r = channel.Failure("X", value)
		}
		t.see(now, r)
		turn()
		now = now.Add(period)
		turn()
	}
	return strings.Join(fired, " ")
}

func TestEachEventFiresOnce(t *testing.T) {
	below := func(bound float64) Watch { return Watch{Below: &bound} }
	lasting, wide := below(100), below(100)
	lasting.For, wide.Hysteresis = config.Duration{Duration: 2500 * time.Millisecond}, new(50.0)
	lost := errors.New("lost")
	for name, c := range map[string]struct {
		watch  Watch
		period time.Duration
		values []any
		want   string
	}{
		"two dips":                       {below(100), time.Second, []any{300, 50, 40, 300, 60, 300}, "met met"},
		"the bound itself":               {below(100), time.Second, []any{300, 100, 300}, ""},
		"noise at the bound":             {below(100), 2 * time.Second, slices.Repeat([]any{100.3, 99.8}, 100), "met"},
		"a noisy recovery":               {below(100), time.Second, []any{300, 50, 100.2, 99.9, 100.1, 99.9, 300}, "met"},
		"fast flapping":                  {below(100), 100 * time.Millisecond, slices.Repeat([]any{300, 50}, 100), "met"},
		"slow flapping":                  {below(100), time.Second, slices.Repeat([]any{300, 50}, 500), strings.TrimSpace(strings.Repeat("met ", flapping))},
		"flapping every ten seconds":     {below(100), 5 * time.Second, slices.Repeat([]any{300, 50}, 500), strings.TrimSpace(strings.Repeat("met ", flapping))},
		"wide noise with lulls":          {below(100), 100 * time.Millisecond, slices.Repeat([]any{97, 103, 103, 97, 104, 102, 103, 104, 102, 103}, 100), "met"},
		"a dip after the noise has gone": {below(100), 100 * time.Millisecond, slices.Concat([]any{97, 103, 103, 97}, slices.Repeat([]any{300}, 10), []any{50}), "met met"},
		"barely back for a minute":       {below(100), 61 * time.Second, []any{100.3, 99.8, 100.3, 99.8}, "met met"},
		"a bound near the usual value":   {below(299), time.Second, []any{300, 200, 300, 200, 300}, "met met"},
		"a flag":                         {Watch{Above: new(0.0)}, time.Second, []any{0, 1, 0, 1}, "met met"},
		"a wide hysteresis":              {wide, time.Second, []any{300, 50, 140, 50, 160, 50}, "met met"},
		"too short":                      {lasting, time.Second, []any{300, 50, 50, 300, 50, 50, 300}, ""},
		"long enough":                    {lasting, time.Second, []any{300, 50, 50, 50, 50, 50}, "met"},
		"a loss restarts the time":       {lasting, time.Second, []any{50, 50, lost, 50, 50}, "lost"},
		"a loss within an event":         {below(100), time.Second, []any{50, lost, lost, 50}, "met lost"},
		"an invalid zero is no dip":      {below(100), time.Second, []any{300, channel.Invalid, channel.Invalid, 300}, "invalid"},
		"not a number":                   {below(100), time.Second, []any{300, math.NaN(), lost}, "invalid lost"},
		"a value":                        {Watch{Equals: channel.Number(2)}, time.Second, []any{1, 2, 2, 3, 2}, "met met"},
	} {
		if got := replay(c.watch, c.period, c.values...); got != c.want {
			t.Errorf("%s fires %q, not %q", name, got, c.want)
		}
	}
}

func TestTheMinuteBeforeIsBoundedAndKeepsASpike(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		var h history
		period := time.Duration(1+random.IntN(300)) * time.Millisecond
		count := int(3 * time.Minute / period)
		spike, now := count-2-random.IntN(count/3-2), epoch
		for i := range count {
			value := random.Float64()
			if now = now.Add(period); i == spike {
				value = -7
			}
			h.add(now, channel.Reading{Value: channel.Number(value)})
		}
		f := Firing{Samples: h.samples(now)}
		for most, samples := range map[int][]Sample{mostPoints: f.Samples, samplesShown + 1: f.Terse().Samples} {
			hasSpike := slices.ContainsFunc(samples, func(s Sample) bool { return s.Value.Number == -7 })
			ordered := slices.IsSortedFunc(samples, func(a, b Sample) int { return a.Time.Compare(b.Time) })
			if len(samples) > most || !hasSpike || !ordered || !samples[len(samples)-1].Time.Equal(now) {
				t.Fatalf("every %s: %d samples, spike %v, ordered %v", period, len(samples), hasSpike, ordered)
			}
		}
		if span := now.Sub(f.Samples[0].Time); span != time.Minute {
			t.Fatalf("every %s, the samples span %s", period, span)
		}
	}
}

func TestAReplacedCarrierStoresOnlyWhatItsSuccessorCannotHaveSeen(t *testing.T) {
	fired := func(id string) record { return record{firing: &Firing{ID: id}, episode: episodeKey{watch: "w"}} }
	ended := func(id string, after time.Duration) record {
		return record{end: &ending{firing: id, at: epoch.Add(after)}}
	}
	unseen := overBefore([]record{fired("over"), ended("over", -time.Second), fired("late"), ended("late", time.Second), fired("open")}, epoch)
	if len(unseen) != 1 || unseen[0].firing.ID != "over" || unseen[0].firing.Ended.IsZero() || unseen[0].episode.watch != "" {
		t.Errorf("it stores %+v", unseen)
	}
}

func TestDurationsAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{"": "0s", "5": "5s", "1H": "1h0m0s", "7 D": "168h0m0s", "1h 30m": "1h30m0s", "-1d": "error", "d": "error"} {
		d, err := duration("for", text)
		got := fmt.Sprint(d)
		if err != nil {
			got = "error"
		}
		if got != want {
			t.Errorf("%q is %s, not %s", text, got, want)
		}
	}
}
