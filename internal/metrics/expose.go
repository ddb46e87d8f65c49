package metrics

import (
	"cmp"
	"io"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// ContentType is that of what Write writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// present reads the totals, and the gauges.
func present(from store.Reader, g *gate.Gate) (tally, error) {
	totals, listed := store.All(from, func(s *Sample) []any { return []any{&s.Name, store.JSON(&s.Labels), &s.Value, &s.Count} },
		`SELECT name, labels, value, count FROM totals`)
	t := tally(totals)
	t.add(writes.sample(0))
	open, counted := run.CountOpen(from)
	for _, state := range run.States {
		if !state.Ended() {
			t.add(openRuns.sample(float64(open[state]), string(state)))
		}
	}
	approvals, asked := gate.CountPending(from)
	t.add(pending.sample(float64(approvals)))
	latched, stopped := g.Stops(from)
	for _, scope := range []string{gate.ScopeAll, gate.ScopeProject, gate.ScopeThread} {
		t.add(stops.sample(0, scope))
	}
	for _, stop := range latched {
		t.add(stops.sample(1, stop.Scope))
	}
	meters, err := g.Today(from)
	for _, m := range meters {
		if m.Limit != nil && *m.Limit > 0 {
			t.add(budgetUse.sample(m.Used / *m.Limit, m.Scope, m.Name, m.Key))
		}
	}
	return t, cmp.Or(listed, counted, asked, stopped, err)
}

// Write gives every figure in Prometheus's text format. A metric's help ends with its unit.
func Write(to io.Writer, from store.Reader, g *gate.Gate) error {
	samples, err := present(from, g)
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for _, s := range samples {
			known := slices.IndexFunc(All, func(m Metric) bool { return m.Name == s.Name })
			if known < 0 { // a total that another version of Tandem keeps
				continue
			}
			m := All[known]
			switch about := prometheus.NewDesc(m.Name, m.Help+" Unit: "+m.Unit+".", nil, s.Labels); m.Type {
			case "summary":
				out <- prometheus.MustNewConstSummary(about, uint64(s.Count), s.Value, nil)
			case "gauge":
				out <- prometheus.MustNewConstMetric(about, prometheus.GaugeValue, s.Value)
			default:
				out <- prometheus.MustNewConstMetric(about, prometheus.CounterValue, s.Value)
			}
		}
	}))
	families, err := registry.Gather()
	for i := 0; i < len(families) && err == nil; i++ {
		_, err = expfmt.MetricFamilyToText(to, families[i])
	}
	return err
}
