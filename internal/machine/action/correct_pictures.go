package action

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

// draw shows the readings before and after, the singular values and the matrix.
func (c *correcting) draw(ctx context.Context) {
	s, name := c.stage, fmt.Sprintf("correct-%d", c.stage.Number)
	const fewReadings = 4
	if len(c.readings.all) <= fewReadings {
		s.Charts = append(s.Charts, c.comparison())
	}
	chart := c.beforeAndAfter(ctx)
	if title := fmt.Sprintf("Action %d: distance from the target", s.Number); len(c.readings.all) > fewReadings {
		s.show(name+".png", title, chart)
	} else {
		s.savePlot(name+".png", title, chart)
	}
	if c.linear == nil {
		return
	}
	title := fmt.Sprintf("Action %d: singular values, of which %d are used", s.Number, c.linear.Used)
	s.savePlot(name+"-singular-values.png", title, c.singularValues())
	s.Legend.Add(name+"-matrix.png", measure.File{About: "A picture of the response matrix, with a row for each knob."})
	picture, err := report.SaveHeatMap(s.Files, name+"-matrix.png", c.matrix())
	if s.noteUnsaved(err); err == nil && len(c.readings.all) > fewReadings {
		singular := block.Image{Path: path.Join(path.Dir(picture.Image.Path), name+"-singular-values.png")}
		s.Charts = append(s.Charts, block.Block{Type: "image", Title: title, Image: &singular}, picture)
	}
}

// matrix has a row for each knob, as the files of a response do. A reading that was left out is grey.
func (c *correcting) matrix() report.HeatMap {
	m := report.HeatMap{Title: fmt.Sprintf("Action %d: the response", c.stage.Number), Diverging: true,
		Columns: len(c.readings.all), RowNames: c.space.Names, ColumnNames: c.readings.names()}
	for knob := range c.space.Names {
		for i, r := range c.readings.all {
			slope := c.response.slopes.At(i, knob)
			if r.out != "" {
				slope = math.NaN()
			}
			m.Values = append(m.Values, slope)
		}
	}
	return m
}

func (c *correcting) comparison() block.Block {
	var rows [][]string
	for i, r := range c.readings.all {
		scale := math.Abs(c.first.values[i] - r.target)
		digits := func(x float64) string { return report.Beside(channel.Number(x), scale/100) }
		rows = append(rows, []string{r.name, digits(c.first.values[i]), digits(c.last.values[i]), digits(r.target), c.stage.Units(r.channel)})
	}
	return block.OfTable("Corrected", []string{"channel", "before", "after", "target", "units"}, rows)
}

// beforeAndAfter plots each reading's distance from its target, along the machine where the catalog places them.
func (c *correcting) beforeAndAfter(ctx context.Context) block.Chart {
	chart := block.Chart{XLabel: "position", YLabel: strings.TrimSpace(c.units())}
	positions := c.stage.Workspace.Positions(ctx, c.readings.names())
	if positions == nil {
		chart.XLabel = "reading"
		for i := range c.readings.all {
			positions = append(positions, float64(i+1))
		}
	}
	order := make([]int, len(positions))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(positions[a], positions[b]) })
	before, after := block.Series{Name: "before"}, block.Series{Name: "after"}
	for _, i := range order {
		if r := c.readings.all[i]; r.out == "" && r.weight > 0 {
			before.X, before.Y = append(before.X, positions[i]), append(before.Y, channel.Rounded(c.first.values[i]-r.target, 6))
			after.X, after.Y = append(after.X, positions[i]), append(after.Y, channel.Rounded(c.last.values[i]-r.target, 6))
		}
	}
	chart.Series = []block.Series{before, after}
	return chart
}

func (c *correcting) singularValues() block.Chart {
	series := block.Series{Name: "log10 of the share of the largest"}
	for mode, value := range c.linear.Singular {
		share := max(value/c.linear.Singular[0], 1e-16)
		series.X, series.Y = append(series.X, float64(mode+1)), append(series.Y, math.Log10(share))
	}
	return block.Chart{XLabel: "mode", YLabel: series.Name, Series: []block.Series{series}}
}
