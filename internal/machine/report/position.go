package report

import (
	"cmp"
	"slices"
	"strings"

	"tandem/internal/block"
)

// Placed is a reading at its position along the machine.
type Placed struct {
	Channel, Units  string
	Position, Value float64
}

// signal is the end of a name, which tells a BPM's X from its Y.
func (p Placed) signal() string { return p.Channel[strings.LastIndexAny(p.Channel, ":/")+1:] }

// PositionChart has a series for each kind of signal that has at least the fewest readings.
func PositionChart(readings []Placed, fewest int) block.Chart {
	slices.SortStableFunc(readings, func(a, b Placed) int { return cmp.Compare(a.Position, b.Position) })
	var all []block.Series
	places := map[string]int{}
	for _, r := range readings {
		name := strings.TrimSuffix(r.signal()+" ("+r.Units+")", " ()")
		if _, seen := places[name]; !seen {
			places[name], all = len(all), append(all, block.Series{Name: name})
		}
		series := &all[places[name]]
		series.X, series.Y = append(series.X, r.Position), append(series.Y, r.Value)
	}
	chart := block.Chart{XLabel: "position"}
	for _, series := range all {
		if len(series.X) >= fewest && len(chart.Series) < MostSeries {
			chart.Series = append(chart.Series, series.Thinned(mostCharted))
		}
	}
	return chart
}
