package plan

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"tandem/internal/machine/channel"
)

// numbered answers with the number of the request, stamped in the order of its names.
type numbered struct {
	channel.Driver
	requests int
	spoil    func(confirming, reading *channel.Reading)
}

func (d *numbered) Read(_ context.Context, names []string) []channel.Reading {
	d.requests++
	readings := make([]channel.Reading, len(names))
	for i, name := range names {
		readings[i] = channel.Reading{Channel: name, Value: channel.Number(float64(d.requests)), Server: "one", Time: time.Unix(int64(10*d.requests+i), 0)}
	}
	if d.spoil != nil && len(names) == 2 {
		d.spoil(&readings[0], &readings[1])
	}
	return readings
}

// readPoint confirms a move in some looks, takes a sample, and says how many requests that was.
func readPoint(t *testing.T, a *readAhead, looks int) int {
	d := a.Driver.(*numbered)
	before := d.requests
	a.expect([]string{"bpm"})
	for range looks {
		a.confirmation(t.Context(), []string{"readback"})
	}
	if got := a.sample(t.Context(), []string{"bpm"}); len(got) != 1 || got[0].Channel != "bpm" || got[0].Value.Number != float64(d.requests) {
		t.Errorf("the sample is %v, not that of request %d, the latest", got, d.requests)
	}
	return d.requests - before
}

func TestAnEarlyReadingCountsOnlyIfItsServerShowsThatItFollowedTheMove(t *testing.T) {
	for name, c := range map[string]struct {
		spoil           func(confirming, reading *channel.Reading)
		looks, requests int
	}{
		"a later stamp":     {nil, 1, 1},
		"an earlier stamp":  {func(c, r *channel.Reading) { r.Time = c.Time.Add(-1) }, 1, 2},
		"another server":    {func(_, r *channel.Reading) { r.Server = "two" }, 1, 2},
		"no known server":   {func(c, r *channel.Reading) { c.Server, r.Server = "", "" }, 1, 2},
		"no stamp":          {func(c, _ *channel.Reading) { c.Time = time.Time{} }, 1, 2},
		"a failed read":     {func(_, r *channel.Reading) { r.Err = channel.ReadFailed.New("no") }, 1, 2},
		"a slower readback": {nil, 2, 3},
		"no move":           {nil, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := &numbered{}
				a := &readAhead{Driver: d}
				if got := readPoint(t, a, 1); got != 2 {
					t.Errorf("the first point took %d requests", got)
				}
				d.spoil = c.spoil
				if got := readPoint(t, a, c.looks); got != c.requests {
					t.Errorf("it took %d requests, not %d", got, c.requests)
				}
			})
		})
	}
}

func TestASlowPointIsNotFollowedByAnEarlyReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := &readAhead{Driver: &numbered{}}
		a.expect([]string{"bpm"})
		a.confirmation(t.Context(), []string{"readback"})
		time.Sleep(trustReadFor)
		a.sample(t.Context(), []string{"bpm"})
		if got := readPoint(t, a, 1); got != 2 {
			t.Errorf("it took %d requests", got)
		}
	})
}
