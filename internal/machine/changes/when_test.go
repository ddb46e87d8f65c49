package changes

import (
	"context"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
	"tandem/internal/store/storetest"
)

func TestTheArchiverSaysWhenAnUnknownWriterChangedASetting(t *testing.T) {
	since := time.Now().Add(-time.Hour)
	made := since.Add(20 * time.Minute)
	m := machineOf(storetest.Open(t, storetest.SQLite(t)),
		map[string]channel.Value{"a/b/c/seen": channel.Number(2), "a/b/c/late": channel.Number(3), "a/b/c/lost": channel.Number(2)})
	archive(m, func(_ string, at time.Time) float64 {
		if at.Before(made) {
			return 1
		}
		return 2
	})
	whole := m.History
	m.History = func(ctx context.Context, span history.Span) ([]history.Series, error) {
		all, err := whole(ctx, span)
		for _, series := range all {
			if series.Channel == "a/b/c/lost" {
				series.Samples[119] = history.Sample{Time: series.Samples[119].Time, Disconnected: true}
			}
		}
		return all, err
	}
	r, err := m.Find(t.Context(), Query{Since: since})
	if must(t, err); len(r.Changes) != 3 {
		t.Fatalf("%+v", r)
	}
	for _, c := range r.Changes {
		if want := map[string]time.Time{"a/b/c/seen": made}[c.Channel]; !c.Time.Equal(want) || c.By != Unknown {
			t.Errorf("%s was changed by %s at %s, not at %s", c.Channel, c.By, c.Time, want)
		}
	}
}
