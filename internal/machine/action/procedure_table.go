package action

import (
	"errors"
	"slices"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

const (
	mostRecordedColumns = 2000
	longestRecordedText = 1000
)

// records is the table that a procedure fills. Its first column is what the others are plotted against.
type records struct {
	stage  *Stage
	table  *measure.Table
	places map[string]int
	units  map[string]string // of the channels that the code has read, for a column that is named after one
}

func (r *records) noteUnits(name, units string) {
	if r.units == nil {
		r.units = map[string]string{}
	}
	r.units[name] = units
}

// add appends a row. A column that it lacks is left empty.
func (r *records) add(cells []Cell) error {
	if r.stage.rehearsing() {
		return nil
	}
	var unseen []string
	for _, cell := range cells {
		if kind := cell.Value.Kind; kind != "" && kind != channel.KindNumber && kind != channel.KindText {
			return Malformed.New("the recorded %.60q is a list, where a number or text is needed", cell.Name)
		}
		if len(cell.Name) > longestRecordedText || len(cell.Value.Text) > longestRecordedText {
			return Malformed.New("the recorded %.60q is longer than %d bytes", cell.Name, longestRecordedText)
		}
		if _, known := r.places[cell.Name]; !known {
			unseen = append(unseen, cell.Name)
		}
	}
	if len(unseen) > 0 {
		if err := r.widen(channel.Distinct(unseen)); err != nil {
			return err
		}
	}
	if rows := len(r.table.Rows) + 1; rows > MostSteps || rows*len(r.places) > mostCells {
		return Malformed.New("a procedure records at most %d rows, and %d values", MostSteps, mostCells)
	}
	values := make([]channel.Value, len(r.places))
	for _, cell := range cells {
		values[r.places[cell.Name]] = cell.Value
	}
	r.table.Rows = append(r.table.Rows, measure.Row{Values: values, Time: time.Now().UTC()})
	return r.stage.Host.Progress()
}

// widen adds columns. The rows so far are then saved and reported again.
func (r *records) widen(names []string) error {
	s := r.stage
	if len(r.places)+len(names) > mostRecordedColumns {
		return Malformed.New("a procedure records at most %d columns", mostRecordedColumns)
	}
	var rows []measure.Row
	columns := names
	if r.table != nil {
		rows, columns = r.table.Rows, append(r.table.Columns(), names...)
		if err := errors.Join(s.Host.Follow(nil, 0), r.table.Close()); err != nil {
			return err
		}
	}
	if slices.Contains(columns, "time") {
		return Malformed.New(`each row gets its "time" by itself, so no recorded value can have that name`)
	}
	r.places = map[string]int{}
	for place, name := range columns {
		r.places[name] = place
	}
	lead := min(1, len(columns)-1)
	r.table = &measure.Table{Name: "procedure", Set: columns[:lead], Reads: columns[lead:]}
	if err := s.openTable(r.table, 0); err != nil {
		return err
	}
	for name, units := range r.units {
		if _, recorded := r.places[name]; recorded {
			r.table.Units[name] = units
		}
	}
	for i := range rows {
		rows[i].Values = append(rows[i].Values, make([]channel.Value, len(names))...)
	}
	r.table.Rows = nil // those from before an interruption were another start of the code
	if err := s.Host.Retake(); err != nil {
		return err
	}
	r.table.Rows = rows
	return nil
}

func (r *records) close() {
	if r.table != nil {
		r.stage.closeTable(r.table, report.Table{}, r.chart())
	}
}

// chart plots the numbers against the first column, or against their rows if that is not one.
func (r *records) chart() block.Chart {
	t := r.table
	byRow := len(t.Set) == 0 || slices.ContainsFunc(t.Rows, func(row measure.Row) bool { return !row.Values[0].IsNumber() })
	chart := block.Chart{XLabel: "row"}
	if !byRow {
		chart.XLabel = report.Labelled(t, t.Set[0])
	}
	for place, name := range t.Reads {
		series := block.Series{Name: report.Labelled(t, name)}
		for i, row := range t.Rows {
			x := float64(i + 1)
			if !byRow {
				x = row.Values[0].Number
			}
			if v := t.Reading(row, place); v.IsNumber() {
				series.X, series.Y = append(series.X, x), append(series.Y, v.Number)
			}
		}
		if len(series.X) > 1 && len(chart.Series) < report.MostSeries {
			chart.Series = append(chart.Series, series.Thinned(500))
		}
	}
	return chart
}
