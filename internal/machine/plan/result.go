package plan

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"tandem/internal/block"
	"tandem/internal/block/picture"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
)

// mostSeries is how much of a table a chart shows. The CSV has all of it.
const mostSeries = 12

// A Result is what a plan did and read.
type Result struct {
	Reads        []channel.Reading `json:"reads,omitempty"`
	Writes       []Written         `json:"writes,omitempty"`
	Tables       []Table           `json:"tables,omitempty"`
	Skipped      []int             `json:"skipped,omitempty"` // actions that were not chosen
	Puts         int               `json:"puts"`
	Pauses       int               `json:"guard_pauses,omitempty"`
	NeedsCycling []string          `json:"needs_cycling,omitempty"`
	Slow         []Settling        `json:"slow_channels,omitempty"`
	Notes        []string          `json:"notes,omitempty"`
}

// Written is one finished write. Its state is "confirmed" by a separate readback, or else only "accepted".
type Written struct {
	Action  int           `json:"action"`
	Channel string        `json:"channel"`
	Value   channel.Value `json:"value"`
	Units   string        `json:"units,omitempty"`
	State   string        `json:"state"`
}

// A Table sums up a scan or an optimisation.
type Table struct {
	Action int    `json:"action"`
	Points int    `json:"points"`
	CSV    string `json:"csv"`
	// Slopes gives, for each channel scanned, each reading's least-squares slope against it.
	Slopes map[string]map[string]float64 `json:"slopes,omitempty"`
	// Best is the best point of an optimisation, and First its first, by column.
	Best  map[string]channel.Value `json:"best,omitempty"`
	First map[string]channel.Value `json:"first,omitempty"`
}

// Readings lays readings out for a person.
func Readings(title string, readings []channel.Reading) block.Block {
	rows := make([][]string, len(readings))
	for i, r := range readings {
		rows[i] = []string{r.Channel, r.Value.String(), r.Units, ""}
		if r.Err != nil {
			rows[i][3] = r.Err.Message
		} else if r.Severity != channel.NoAlarm {
			rows[i][3] = strings.TrimSpace(string(r.Severity) + " " + r.Status)
		}
	}
	return block.OfTable(title, []string{"channel", "value", "units", "alarm"}, rows)
}

// blocks lays the result out for a person, around the charts.
func (r Result) blocks(charts []block.Block) (blocks []block.Block) {
	if len(r.Reads) > 0 {
		blocks = append(blocks, Readings("Read", r.Reads))
	}
	if len(r.Writes) > 0 {
		var rows [][]string
		for _, w := range r.Writes {
			rows = append(rows, []string{strconv.Itoa(w.Action), w.Channel, w.Value.String(), w.Units, w.State})
		}
		blocks = append(blocks, block.OfTable("Written", []string{"#", "channel", "value", "units", "result"}, rows))
	}
	notes := slices.Clone(r.Notes)
	if len(r.NeedsCycling) > 0 {
		notes = append(notes, "Back at its setpoint, but needs cycling before its field is the same: "+strings.Join(r.NeedsCycling, ", ")+".")
	}
	if blocks = append(blocks, charts...); len(notes) > 0 {
		blocks = append(blocks, block.OfLines("", notes...))
	}
	return blocks
}

// finish closes the table and adds its summary, chart and picture to the run.
func (s *sheet) finish(a *run.Active, result *Result) error {
	saved := s.close()
	table := Table{Action: s.number, Points: len(s.rows), CSV: s.path}
	if s.action.Objective != nil && len(s.rows) > 0 {
		table.First, table.Best = s.byColumn(s.rows[0]), s.byColumn(s.best())
		result.Notes = append(result.Notes, fmt.Sprintf("Action %d: the objective was %.6g at first, and %.6g at the best of %d points.",
			s.number, table.First["objective"].Number, table.Best["objective"].Number, len(s.rows)))
	} else if s.action.Outer == nil {
		table.Slopes = s.slopes()
	}
	result.Tables = append(result.Tables, table)
	if len(s.action.ForEach) > 0 {
		saved = cmp.Or(saved, s.saveSlopes(a, table.Slopes))
	}
	saved = cmp.Or(saved, s.saveDoubts(a, result))

	chart := s.chart()
	if len(chart.Series) == 0 {
		return saved
	}
	title := fmt.Sprintf("Action %d: %s", s.number, count(len(s.rows), "point"))
	a.Blocks = append(a.Blocks, block.OfChart(title, chart))
	_, err := a.Save(s.name+".png", func(to io.Writer) error { return picture.PNG(to, title, chart) })
	return cmp.Or(saved, err)
}

func (s *sheet) byColumn(row Row) map[string]channel.Value {
	values := map[string]channel.Value{}
	for i, v := range row.Values {
		values[s.columns[i]] = v
	}
	return values
}

// lines splits the rows into those of each channel of a for_each, or each outer value of a grid.
func (s *sheet) lines() (names []string, lines [][]Row) {
	for _, row := range s.rows {
		name := s.action.Channel
		if len(s.action.ForEach) > 0 {
			name = row.Values[0].Text
		} else if s.action.Outer != nil {
			name = s.action.Outer.Channel + " = " + row.Values[1].String()
		}
		if len(names) == 0 || names[len(names)-1] != name {
			names, lines = append(names, name), append(lines, nil)
		}
		lines[len(lines)-1] = append(lines[len(lines)-1], row)
	}
	return names, lines
}

// series is one reading against the scanned value, without the points that are not valid numbers.
func (s *sheet) series(rows []Row, read int) (x, y []float64) {
	across := 0
	if len(s.action.ForEach) > 0 {
		across = 1
	}
	x, y = make([]float64, 0, len(rows)), make([]float64, 0, len(rows))
	for i, row := range rows {
		set, got := &row.Values[across], &row.Values[s.lead+read]
		if got.Kind != channel.KindNumber || !channel.Finite(got.Number) || slices.Contains(row.Invalid, read) {
			continue
		}
		if x, y = append(x, set.Number), append(y, got.Number); set.Kind != channel.KindNumber {
			x[len(x)-1] = float64(i + 1)
		}
	}
	return x, y
}

func (s *sheet) slopes() map[string]map[string]float64 {
	all := map[string]map[string]float64{}
	names, lines := s.lines()
	for i, name := range names {
		all[name] = map[string]float64{}
		for read, reading := range s.reads {
			if x, y := s.series(lines[i], read); len(x) > 1 {
				if _, slope := stat.LinearRegression(x, y, nil, false); channel.Finite(slope) {
					all[name][reading] = slope
				}
			}
		}
	}
	return all
}

// saveSlopes writes the response matrix: a row for each channel scanned, a column for each read.
func (s *sheet) saveSlopes(a *run.Active, slopes map[string]map[string]float64) error {
	rows := [][]string{cells(append([]string{"channel"}, s.reads...), block.Cell)}
	names, _ := s.lines()
	for _, name := range names {
		rows = append(rows, append([]string{block.Cell(name)}, cells(s.reads, func(read string) string {
			if slope, known := slopes[name][read]; known {
				return channel.FormatNumber(slope)
			}
			return ""
		})...))
	}
	_, err := saveTable(a, s.name+"-slopes.csv", rows)
	return err
}

// saveDoubts lists the readings that were stale or INVALID, if any were.
func (s *sheet) saveDoubts(a *run.Active, result *Result) error {
	rows := [][]string{{"point", "channel", "flag"}}
	var doubts []string
	for read, name := range s.reads {
		stale, invalid := 0, 0
		for i, row := range s.rows {
			if slices.Contains(row.Stale, read) {
				stale, rows = stale+1, append(rows, []string{strconv.Itoa(i + 1), block.Cell(name), "stale"})
			}
			if slices.Contains(row.Invalid, read) {
				invalid, rows = invalid+1, append(rows, []string{strconv.Itoa(i + 1), block.Cell(name), "invalid"})
			}
		}
		if stale > 0 {
			doubts = append(doubts, fmt.Sprintf("%s may be stale at %s, where its time stamp did not advance", name, count(stale, "point")))
		}
		if invalid > 0 {
			doubts = append(doubts, fmt.Sprintf("%s was INVALID at %s", name, count(invalid, "point")))
		}
	}
	if len(doubts) == 0 {
		return nil
	}
	path, err := saveTable(a, s.name+"-flags.csv", rows)
	result.Notes = append(result.Notes, fmt.Sprintf("Action %d: %s. See %s.", s.number, block.Some(doubts, "; "), path))
	return err
}

func (s *sheet) labelled(name string) string {
	if units := s.units[name]; units != "" {
		return name + " (" + units + ")"
	}
	return name
}

func (s *sheet) chart() block.Chart {
	if s.action.Objective != nil {
		return ObjectiveChart(s.rows)
	}
	chart := block.Chart{XLabel: cmp.Or(s.labelled(s.action.Channel), "value")}
	names, lines := s.lines()
	for read, reading := range s.reads {
		for i := 0; i < len(lines) && len(chart.Series) < mostSeries; i++ {
			series := block.Series{Name: s.labelled(reading)}
			if len(lines) > 1 {
				series.Name += " for " + names[i]
			}
			if series.X, series.Y = s.series(lines[i], read); len(series.X) > 0 {
				chart.Series = append(chart.Series, series.Thinned(500))
			}
		}
	}
	return chart
}

// ObjectiveChart plots an optimisation's rows, whose last column is the objective.
func ObjectiveChart(rows []Row) block.Chart {
	series := block.Series{Name: "objective"}
	for i, row := range rows {
		if v := row.Values[len(row.Values)-1]; v.Kind == channel.KindNumber && channel.Finite(v.Number) {
			series.X, series.Y = append(series.X, float64(i+1)), append(series.Y, v.Number)
		}
	}
	chart := block.Chart{XLabel: "evaluation", YLabel: "objective"}
	if len(series.X) > 0 {
		chart.Series = []block.Series{series.Thinned(500)}
	}
	return chart
}
