package history_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
)

// A stored is an event in an appliance, at some seconds after origin.
type stored struct {
	at    int64
	value float64
	lost  int64 // when the outage that it ends began, if it ends one; or restarted
}

const (
	restarted = -1
	origin    = 1_700_000_400 // a multiple of every bin here
	day       = 86400
)

func after(seconds int64) time.Time { return time.Unix(origin+seconds, 0) }

func (s stored) event() map[string]any {
	e := map[string]any{"secs": origin + s.at, "nanos": 0, "severity": 0, "val": s.value}
	if s.lost == restarted {
		e["fields"] = map[string]string{"cnxlostepsecs": "0", "cnxregainedepsecs": fmt.Sprint(origin + s.at), "startup": "true"}
	} else if s.lost > 0 {
		e["fields"] = map[string]string{"cnxlostepsecs": fmt.Sprint(origin + s.lost), "cnxregainedepsecs": fmt.Sprint(origin + s.at)}
	}
	return e
}

// An appliance is a stand-in that keeps to GetDataAtTime, MergeDedupConsumer, PVMetrics and SummaryStatsPostProcessor.
type appliance struct {
	channels map[string][]stored
	old      bool // it does not know searchPeriod
	requests atomic.Int64
}

func (a *appliance) start(t testing.TB) history.Archiver {
	return history.Archiver{URL: serve(t, "/retrieval/data/", func(w http.ResponseWriter, r *http.Request) {
		if a.requests.Add(1); r.Method == http.MethodPost {
			a.atTime(w, r)
		} else {
			a.data(w, r)
		}
	})}
}

func secondsOf(r *http.Request, key string) int64 {
	at, _ := time.Parse(time.RFC3339, r.FormValue(key))
	return at.Unix() - origin
}

func (a *appliance) atTime(w http.ResponseWriter, r *http.Request) {
	var names []string
	_ = json.NewDecoder(r.Body).Decode(&names)
	days, err := strconv.ParseInt(strings.Trim(cmp.Or(r.FormValue("searchPeriod"), "P1D"), "PD"), 10, 64)
	if err != nil || a.old {
		days = 1
	}
	at, found := secondsOf(r, "at"), map[string]any{}
	for _, name := range names {
		for _, s := range a.channels[name] {
			if s.at <= at && s.at >= at-(days+31)*day {
				found[name] = s.event()
			}
		}
	}
	_ = json.NewEncoder(w).Encode(found)
}

func (a *appliance) data(w http.ResponseWriter, r *http.Request) {
	name, bin := r.FormValue("pv"), int64(0)
	if _, err := fmt.Sscanf(name, "mean_%d(%s", &bin, &name); err == nil {
		name = strings.TrimSuffix(name, ")")
	}
	all, known := a.channels[name]
	if !known {
		http.NotFound(w, r)
		return
	}
	from, to := secondsOf(r, "from"), secondsOf(r, "to")
	var chosen []stored
	for _, s := range all {
		if s.at <= from {
			chosen = nil
		}
		if s.at <= to {
			chosen = append(chosen, s)
		}
	}
	if bin > 0 {
		chosen = means(chosen, from, to, bin)
	}
	data := []any{}
	for _, s := range chosen {
		data = append(data, s.event())
	}
	_ = json.NewEncoder(w).Encode([]any{map[string]any{"meta": map[string]string{"name": name}, "data": data}})
}

// means puts the sample from before the start in a bin of its own, and repeats a bin's mean in the empty ones after it.
func means(raw []stored, from, to, bin int64) (bins []stored) {
	sums, counts := map[int64]float64{}, map[int64]float64{}
	for _, s := range raw {
		n := s.at / bin
		if s.at < from {
			n = from/bin - 1
		}
		sums[n], counts[n] = sums[n]+s.value, counts[n]+1
	}
	for n := from/bin - 1; n <= to/bin; n++ {
		if counts[n] > 0 {
			bins = append(bins, stored{at: n*bin + bin/2, value: sums[n] / counts[n]})
		} else if bins != nil {
			bins = append(bins, stored{at: n*bin + bin/2, value: bins[len(bins)-1].value})
		}
	}
	return bins
}

func readStored(t *testing.T, events []stored, from, to int64, bin time.Duration) history.Series {
	t.Helper()
	series, err := (&appliance{channels: map[string][]stored{"X": events}}).start(t).Read(t.Context(), "X", after(from), after(to), bin)
	if err != nil {
		t.Fatal(err)
	}
	return series
}

func drawn(series history.Series) (points []string) {
	for _, line := range history.Chart([]history.Series{series}).Series {
		for i, x := range line.X {
			points = append(points, fmt.Sprintf("%v:%v", x-origin, line.Y[i]))
		}
	}
	return points
}

func TestAValueThatWasSetYearsAgoIsFound(t *testing.T) {
	for _, old := range []bool{false, true} {
		a := &appliance{old: old, channels: map[string][]stored{
			"recent": {{at: -5, value: 1}}, "ancient": {{at: -3000 * day, value: 2}, {at: 9, value: 3}}, "later": {{at: 9, value: 4}},
		}}
		archiver := a.start(t)
		got, err := archiver.At(t.Context(), []string{"recent", "ancient"}, after(0))
		if err != nil || got[0].Value.Number != 1 || got[1].Value.Number != 2 || !old && a.requests.Load() != 1 {
			t.Errorf("old=%v: %+v, %v, in %d requests", old, got, err, a.requests.Load())
		}
		got, err = archiver.At(t.Context(), []string{"later", "unknown"}, after(0))
		if err != nil || !errors.Is(got[0].Err, history.NotArchived) || !errors.Is(got[1].Err, history.NotArchived) {
			t.Errorf("old=%v: %+v, %v", old, got, err)
		}
	}
}

func TestAnOutageIsAGapAndNoPartOfTheMean(t *testing.T) {
	events := []stored{{at: 0, value: 100}, {at: 1000, value: 300, lost: 100}}
	for _, c := range []struct {
		name       string
		from, to   int64
		bin        time.Duration
		mean, lost float64
	}{
		{"within", 0, 1100, 0, 200, 900},
		{"within, binned", 0, 1100, 10 * time.Second, 200, 900},
		{"at the end", 0, 600, 0, 100, 500},
		{"at the end, binned", 0, 600, 10 * time.Second, 100, 500},
		{"at the start", 500, 1100, 0, 300, 500},
		{"over before", 1050, 1100, 0, 300, 0},
		{"after", 0, 50, 0, 100, 0},
		{"throughout", 400, 600, 0, math.NaN(), 200},
	} {
		s := readStored(t, events, c.from, c.to, c.bin).Summary()
		mean := *cmp.Or(s.Mean, new(math.NaN()))
		if !channel.Number(math.Round(mean)).Equal(channel.Number(c.mean)) || s.LostSeconds != c.lost || s.Outages != min(1, int(c.lost)) {
			t.Errorf("%s: %s", c.name, s)
		}
	}
	series := readStored(t, events, 0, 1100, 0)
	if got := strings.Join(drawn(series), " "); got != "0:100 100:100 1000:NaN 1000:300 1100:300" {
		t.Error(got)
	}
	if got := series.Summary().String(); !strings.Contains(got, "X: 2 samples; not archived for 15m0s") {
		t.Error(got)
	}
}

func TestABinWeighsForItsOwnTimeAndNoOther(t *testing.T) {
	events := []stored{{at: -5, value: 100}, {at: 601, value: 200}, {at: 1201, value: 300}}
	series := readStored(t, events, 600, 1800, 599500*time.Millisecond)
	if s := series.Summary(); series.BinSeconds != 600 || *s.Mean != 250 {
		t.Error(s)
	}
}

func TestAChannelThatIsStillLostHasNoValueSince(t *testing.T) {
	archiver := archiverOf(t, map[string]string{"X": seriesOf(`, "cnxlostepsecs": "1010"`, `"val": 5`)})
	series, err := archiver.Read(t.Context(), "X", time.Unix(1000, 0), time.Unix(1100, 0), 0)
	if s := series.Summary(); err != nil || s.LostSeconds != 90 {
		t.Error(s, err)
	}
}

func TestTheArchiversRestartIsAnOutageOnlyOfAChannelThatKeptChanging(t *testing.T) {
	setting := []stored{{at: -9 * day, value: 1}, {at: 10, value: 2}, {at: 11, value: 3}, {at: 12, value: 4}, {at: 5000, value: 5, lost: restarted}}
	var current []stored
	for at := range int64(100) {
		current = append(current, stored{at: at, value: float64(at)})
	}
	current = append(current, stored{at: 5099, value: 7, lost: restarted})
	if s := readStored(t, setting, 0, 6000, 0).Summary(); s.Outages != 0 {
		t.Error(s)
	}
	if s := readStored(t, current, 0, 6000, 0).Summary(); s.LostSeconds != 5000 {
		t.Error(s)
	}
	if s := readStored(t, current, 0, 1099, 0).Summary(); s.LostSeconds != 1000 {
		t.Error(s)
	}
	if s := readStored(t, current, 0, 6000, 20*time.Second).Summary(); s.LostSeconds != 4980 {
		t.Error(s)
	}
}

func TestAnUnchangedChannelIsAFlatLineAcrossTheSpan(t *testing.T) {
	for _, bin := range []time.Duration{0, 10 * time.Minute} {
		series := readStored(t, []stored{{at: -400 * day, value: 7}}, 600, 4200, bin)
		points := drawn(series)
		other := func(point string) bool { return !strings.HasSuffix(point, ":7") }
		if len(points) < 2 || points[0] != "600:7" || points[len(points)-1] != "4200:7" || slices.ContainsFunc(points, other) {
			t.Errorf("bins of %s: %v", bin, points)
		}
		if err := block.OfChart("", history.Chart([]history.Series{series})).Validate(); err != nil {
			t.Error(err)
		}
	}
}

func TestAnEmptyBinHoldsTheLastValueOrIsLost(t *testing.T) {
	const bin = 20
	a := &appliance{}
	archiver := a.start(t)
	rapid.Check(t, func(r *rapid.T) {
		events := []stored{{at: 0, value: 1}}
		for range rapid.IntRange(0, 60).Draw(r, "changes") {
			last := events[len(events)-1].at
			next := stored{at: last + 2*rapid.Int64Range(1, 60).Draw(r, "pause"), value: float64(rapid.IntRange(0, 3).Draw(r, "value"))}
			if rapid.IntRange(0, 4).Draw(r, "outage") == 0 {
				next.lost = last + 1
			}
			events = append(events, next)
		}
		a.channels = map[string][]stored{"X": events}
		a.requests.Store(0)
		series, err := archiver.Read(t.Context(), "X", after(0), after(4000), bin*time.Second)
		if err != nil || len(series.Samples) != 4000/bin+1 || a.requests.Load() > 17 {
			r.Fatal(len(series.Samples), err, a.requests.Load())
		}
		for n, got := range series.Samples[:4000/bin] {
			start := int64(n * bin)
			next := slices.IndexFunc(events, func(s stored) bool { return s.at >= start })
			var want channel.Value
			switch {
			case next >= 0 && events[next].at < start+bin:
				want = channel.Number(means(events, 0, 4000, bin)[n].value)
			case next < 0:
				want = channel.Number(events[len(events)-1].value)
			case events[next].lost == 0:
				want = channel.Number(events[next-1].value)
			}
			if got.Disconnected != want.IsZero() || got.Value.String() != want.String() {
				r.Fatalf("bin %d is %+v, want %s", n, got, want)
			}
		}
	})
}

func TestAChannelThatIsNotArchivedCostsTheOthersNothing(t *testing.T) {
	archiver := (&appliance{channels: map[string][]stored{"A": {{value: 1}}, "B": {{value: 2}}}}).start(t)
	span := history.Span{Channels: []string{"A", "absent", "a/b/c/On()", "B"}, From: after(0), To: after(60)}
	all, err := archiver.ReadAll(t.Context(), span)
	if err != nil || len(all) != 4 || *all[3].Summary().Mean != 2 || len(history.Chart(all).Series) != 2 {
		t.Fatal(all, err)
	}
	if said := all[1].Summary().String(); !errors.Is(all[1].Err, history.NotArchived) || all[2].Err == nil || !strings.Contains(said, "does not know absent") {
		t.Error(said, all[2].Err)
	}
	span.Channels = span.Channels[1:3]
	if _, err := archiver.ReadAll(t.Context(), span); !errors.Is(err, history.NotArchived) {
		t.Error(err)
	}
}
