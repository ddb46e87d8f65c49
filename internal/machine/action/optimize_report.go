package action

import (
	"fmt"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

func objectiveOf(row measure.Row) float64 { return row.Values[len(row.Values)-1].Number }

// conclude enters the search in the result, however it ended.
func (r *searching) conclude() {
	s, rows, summary := r.stage, r.table.Rows, report.Table{}
	if len(rows) > 0 {
		summary.First = report.ByColumn(r.table, rows[0])
		s.Scalars["evaluations"] = len(rows)
	}
	if r.final != nil {
		summary.Best = report.ByColumn(r.table, *r.final)
		r.reportObjective(rows[0], *r.final)
	}
	r.reportConstraints()
	chart := report.ObjectiveChart(rows)
	chart.YLabel = report.Labelled(r.table, "objective")
	s.closeTable(r.table, summary, chart)
	s.show(r.table.Name+"-constraints.png", fmt.Sprintf("Action %d: constraints", s.Number), r.constraintChart())
}

func (r *searching) reportObjective(first, final measure.Row) {
	s, before, after, noise := r.stage, objectiveOf(first), objectiveOf(final), r.search.Noise()
	s.Scalars["objective_before"], s.Scalars["objective_after"] = channel.Rounded(before, 6), channel.Rounded(after, 6)
	note := fmt.Sprintf("Action %d: the objective was %.6g at first, and %.6g when the best of %d points was read again.",
		s.Number, before, after, len(r.table.Rows))
	if noise > 0 {
		note += fmt.Sprintf(" Its noise is about %.2g.", noise)
	}
	s.Result.Notes = append(s.Result.Notes, note)
	loss := after - before
	if r.Objective.Goal == "maximize" {
		loss = -loss
	}
	if loss > 2.5*noise && len(r.broken(first)) == 0 {
		s.Result.Warn(fmt.Sprintf("Action %d: the objective ended worse than it began, at %.6g from %.6g. "+
			"The machine may have drifted, or the start was too close to a constraint.", s.Number, after, before))
	}
}

func (r *searching) reportConstraints() {
	s, violations := r.stage, 0
	if len(r.Constraints) == 0 || len(r.table.Rows) == 0 {
		return
	}
	for _, row := range r.table.Rows {
		if len(r.broken(row)) > 0 {
			violations++
		}
	}
	s.Scalars["violations"] = violations
	note := fmt.Sprintf("Action %d: a constraint was broken at %d of %s.", s.Number, violations, report.Count(len(r.table.Rows), "point"))
	if r.final != nil && len(r.broken(*r.final)) == 0 {
		var readings []string
		for _, c := range r.Constraints {
			got := r.reading(*r.final, c.Channel).Number
			readings = append(readings, strings.TrimSpace(fmt.Sprintf("%s = %.6g %s", c.Channel, got, s.Units(c.Channel))))
		}
		note += " All held at the best point: " + block.Some(channel.Distinct(readings), ", ") + "."
	}
	s.Result.Notes = append(s.Result.Notes, note)
}

// constraintChart plots the constrained readings, each bound once, and as many of those as a chart takes.
func (r *searching) constraintChart() block.Chart {
	const mostPoints = 500
	chart, drawn := block.Chart{XLabel: "evaluation"}, map[float64]bool{}
	for _, c := range r.Constraints {
		series := block.Series{Name: report.Labelled(r.table, c.Channel)}
		for i, row := range r.table.Rows {
			if r.checkTrusted(row) == nil {
				series.X, series.Y = append(series.X, float64(i+1)), append(series.Y, r.reading(row, c.Channel).Number)
			}
		}
		if len(series.X) == 0 || len(chart.Series)+3 > report.MostSeries {
			break
		}
		chart.Series = append(chart.Series, series.Thinned(mostPoints))
		for _, bound := range []*float64{c.Above, c.Below} {
			if bound != nil && !drawn[*bound] {
				drawn[*bound] = true
				chart.Series = append(chart.Series, block.Series{Name: "bound " + channel.FormatNumber(*bound),
					X: []float64{1, float64(len(r.table.Rows))}, Y: []float64{*bound, *bound}})
			}
		}
	}
	return chart
}
