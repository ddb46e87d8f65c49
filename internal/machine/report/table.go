package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"

	"tandem/internal/block"
	"tandem/internal/block/picture"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
)

// MostSeries is how much of a table a chart shows. The CSV has all of it.
const MostSeries = 12

// mostCharted is how many points of a series a chart keeps.
const mostCharted = 500

// A Table sums up the points of one action.
type Table struct {
	Action int    `json:"action"`
	Points int    `json:"points"`
	CSV    string `json:"csv"`

	Arrays []string `json:"arrays,omitempty" doc:"The .npy files of the arrays that were read."`

	Slopes        Matrix `json:"slopes,omitempty" doc:"For each channel scanned, each reading's least-squares slope against it."`
	Uncertainties Matrix `json:"slope_uncertainties,omitempty" doc:"The standard error of each slope."`

	Best  map[string]channel.Value `json:"best,omitempty" doc:"The best point of an optimisation, by column."`
	First map[string]channel.Value `json:"first,omitempty" doc:"Its first point."`
}

// ByColumn names the values of a row.
func ByColumn(t *measure.Table, row measure.Row) map[string]channel.Value {
	values := map[string]channel.Value{}
	for i, name := range t.Columns() {
		values[name] = row.Values[i]
	}
	return values
}

// SaveCSV writes a further table of a run, and returns its path.
func SaveCSV(files measure.Files, name string, rows [][]string) (path string, err error) {
	return files.Save(name, func(to io.Writer) error { return csv.NewWriter(to).WriteAll(rows) })
}

// SaveChart writes a chart as a picture.
func SaveChart(files measure.Files, name, title string, chart block.Chart) error {
	_, err := files.Save(name, func(to io.Writer) error { return picture.PNG(to, title, chart) })
	return err
}

// SaveFlags lists in a file the readings that were unsettled, INVALID or stale, and returns a warning about them, or "".
func SaveFlags(files measure.Files, action int, t *measure.Table) (warning string, err error) {
	flags := []struct {
		name, words string
		places      func(measure.Row) []int
	}{
		{"unsettled", "%s had not settled at %s", func(r measure.Row) []int { return r.Unsettled }},
		{"invalid", "%s was INVALID at %s", func(r measure.Row) []int { return r.Invalid }},
		{"stale", "%s may be stale at %s, where its time stamp did not advance", func(r measure.Row) []int { return r.Stale }},
	}
	rows := [][]string{{"point", "channel", "flag"}}
	var findings []string
	for _, flag := range flags {
		counts := make([]int, len(t.Reads))
		for i, row := range t.Rows {
			for _, place := range flag.places(row) {
				counts[place]++
				rows = append(rows, []string{strconv.Itoa(i + 1), block.Cell(t.Reads[place]), flag.name})
			}
		}
		for place, n := range counts {
			if n > 0 {
				findings = append(findings, fmt.Sprintf(flag.words, t.Reads[place], Count(n, "point")))
			}
		}
	}
	if len(findings) == 0 {
		return "", nil
	}
	path, err := SaveCSV(files, t.Name+"-flags.csv", rows)
	t.Legend.Add(t.Name+"-flags.csv", measure.File{About: "The readings of " + t.Name + ".csv that are in doubt. Points count from 1."})
	return fmt.Sprintf("Action %d: %s. See %s.", action, block.Some(findings, "; "), path), err
}

// A Line is the rows of a scan in which one channel moved: one of a for_each, or the inner one at an outer value of a grid.
type Line struct {
	Name   string
	Across int // the column of the scanned value
	Rows   []measure.Row
}

// series is one reading against the scanned value, without the points that are not trusted numbers.
func (l Line) series(place int, numberAt func(row int) float64) (x, y []float64) {
	x, y = make([]float64, 0, len(l.Rows)), make([]float64, 0, len(l.Rows))
	for i, row := range l.Rows {
		got := numberAt(i)
		if !channel.Finite(got) || slices.Contains(row.Invalid, place) || slices.Contains(row.Unsettled, place) {
			continue
		}
		at := float64(i + 1)
		if set := row.Values[l.Across]; set.Kind == channel.KindNumber {
			at = set.Number
		}
		x, y = append(x, at), append(y, got)
	}
	return x, y
}

// Labelled is a column's name with its units.
func Labelled(t *measure.Table, name string) string {
	if units := t.Units[name]; units != "" {
		return name + " (" + units + ")"
	}
	return name
}

// ScanChart plots the first readings of a scan against the scanned value.
func ScanChart(t *measure.Table, lines []Line, across string) block.Chart {
	chart := block.Chart{XLabel: Labelled(t, across)}
	for place, reading := range t.Reads {
		for _, line := range lines {
			if len(chart.Series) == MostSeries {
				return chart
			}
			series := block.Series{Name: Labelled(t, reading)}
			if len(lines) > 1 {
				series.Name += " for " + line.Name
			}
			numberAt := func(i int) float64 { return t.Number(line.Rows[i], place) }
			if series.X, series.Y = line.series(place, numberAt); len(series.X) > 0 {
				chart.Series = append(chart.Series, series.Thinned(mostCharted))
			}
		}
	}
	return chart
}

// ObjectiveChart plots an optimisation's rows, whose last value is the objective.
func ObjectiveChart(rows []measure.Row) block.Chart {
	series := block.Series{Name: "objective"}
	for i, row := range rows {
		if v := row.Values[len(row.Values)-1]; v.IsNumber() {
			series.X, series.Y = append(series.X, float64(i+1)), append(series.Y, v.Number)
		}
	}
	chart := block.Chart{XLabel: "evaluation", YLabel: "objective"}
	if len(series.X) > 0 {
		chart.Series = []block.Series{series.Thinned(mostCharted)}
	}
	return chart
}

// LastColumnChart is ObjectiveChart for a last column of any name.
func LastColumnChart(rows []measure.Row, name string) block.Chart {
	chart := ObjectiveChart(rows)
	if name != "objective" && len(chart.Series) > 0 {
		chart.XLabel, chart.YLabel, chart.Series[0].Name = "row", name, name
	}
	return chart
}
