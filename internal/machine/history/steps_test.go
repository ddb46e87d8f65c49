package history_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
)

// noisy has 3,000 samples, a second apart, with a noise of 1.
func noisy(name string, seed uint64, level func(i int) float64) history.Series {
	random := rand.New(rand.NewPCG(seed, 0))
	s := history.Series{Channel: name, From: after(0), To: after(3000)}
	for i := range 3000 {
		s.Samples = append(s.Samples, history.Sample{Time: after(int64(i)), Value: channel.Number(level(i) + random.NormFloat64()), Severity: channel.NoAlarm})
	}
	return s
}

func between(from, to int, level float64) func(int) float64 {
	return func(i int) float64 {
		if i >= from && i < to {
			return level
		}
		return 0
	}
}

// decay falls from 1,000 after sample 900, with a time constant in samples.
func decay(constant float64) func(int) float64 {
	return func(i int) float64 { return 1000 * math.Exp(-float64(max(0, i-900))/constant) }
}

func TestASummarySaysWhenANoisyChannelStepped(t *testing.T) {
	for name, c := range map[string]struct {
		level func(int) float64
		want  string
	}{
		"noise":             {between(0, 0, 0), ""},
		"drift":             {func(i int) float64 { return float64(i) / 2 }, ""},
		"spike":             {between(900, 901, 500), ""},
		"step":              {between(900, 3000, -30), "899-900 "},
		"and back":          {between(900, 1200, 30), "899-900 1199-1200 "},
		"ramp":              {func(i int) float64 { return 100 * float64(min(max(i-900, 0), 4)) }, "900-904 "},
		"and decays":        {func(i int) float64 { return between(900, 3000, 1000)(i) * math.Exp(float64(900-i)/200) }, "899-900 "},
		"steep decay":       {decay(20), ""},
		"steeper decay":     {decay(4), ""},
		"burst":             {func(i int) float64 { return between(900, 3000, 1)(i) * decay(20)(i) }, "899-900 "},
		"long ramp":         {func(i int) float64 { return 10 * float64(min(max(i-900, 0), 100)) }, ""},
		"smooth rise":       {func(i int) float64 { return 1000 * math.Tanh(float64(i-900)/10) }, ""},
		"step into a decay": {func(i int) float64 { return decay(50)(i) - between(900, 3000, 500)(i) }, "899-900 "},
	} {
		for seed := range uint64(20) {
			summary, got := noisy("X", seed, c.level).Summary(), ""
			for _, step := range summary.Steps {
				got += fmt.Sprintf("%d-%d ", step.After.Unix()-origin, step.By.Unix()-origin)
			}
			if got != c.want || strings.Count(summary.String(), "stepped from") != len(summary.Steps) {
				t.Errorf("%s, seed %d: %q, not %q: %s", name, seed, got, c.want, summary)
			}
		}
	}
	if step := noisy("X", 1, between(900, 3000, -30)).Summary().Steps[0]; math.Abs(step.From) > 2 || math.Abs(step.To+30) > 2 {
		t.Errorf("its levels are %+v", step)
	}
}

func TestOfManyChannelsThoseThatMovedComeFirst(t *testing.T) {
	var all []history.Series
	for i := range 40 {
		all = append(all, noisy(fmt.Sprint("quiet", i), uint64(i), between(0, 3000, 1000)))
	}
	setting := history.Series{Channel: "setting", Samples: []history.Sample{{Value: channel.Number(1)}, {Value: channel.Number(1.001)}}}
	foremost, rest := history.Foremost(append(all, noisy("dip", 1, between(9, 11, -20)), setting), 2)
	if foremost[0].Channel != "setting" || foremost[1].Channel != "dip" || len(rest) != 40 {
		t.Errorf("the foremost are %s and %s", foremost[0].Channel, foremost[1].Channel)
	}
}
