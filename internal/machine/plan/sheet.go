package plan

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
)

// A sheet is the table of one scan or optimisation. Its columns are what was set, then
// what was read, then each spread if there are several samples, then any objective.
type sheet struct {
	number  int
	action  Action
	name    string // of its artifacts, without an extension
	reads   []string
	units   map[string]string
	columns []string
	lead    int // columns before the readings
	rows    []Row

	stamps []time.Time // of each channel's previous reading
	stored int         // rows that are in the store
	saved  int         // rows that are in the file
	file   *os.File
	path   string
	csv    *csv.Writer
}

// openSheet starts an action's table, with the points that it took before an interruption. Most actions have none.
func (x *execution) openSheet(number int) (*sheet, error) {
	if number == 0 {
		return nil, nil
	}
	p := x.proposal
	a := p.Plan.Actions[number-1]
	if a.Type != "scan" && a.Type != "optimize" {
		return nil, nil
	}
	s := &sheet{number: number, action: a, name: fmt.Sprintf("%s-%d", a.Type, number), reads: a.measured(), columns: a.written(), units: map[string]string{}}
	for _, name := range s.columns {
		s.units[name] = p.survey.byName[name].Units
	}
	if len(a.ForEach) > 0 {
		s.columns = []string{"channel", "value"}
	}
	s.lead, s.columns = len(s.columns), append(s.columns, s.reads...)
	for _, name := range s.reads {
		s.stamps, s.units[name] = append(s.stamps, p.survey.readings[name].Time), p.survey.readings[name].Units
		if or(a.Samples, 1) > 1 {
			s.columns = append(s.columns, name+" std")
		}
	}
	if a.Objective != nil {
		s.columns = append(s.columns, "objective")
	}
	if p.Resumes != "" {
		earlier, err := run.Brief(x.from, p.Resumes)
		if err == nil {
			err = replay(x.from, earlier, func(event Progress) {
				if event.Action == number {
					s.rows = append(s.rows, event.Rows...)
				}
			})
		}
		if err != nil {
			return nil, err
		}
		if earlier.ID == x.active.ID {
			s.stored = len(s.rows)
		}
	}
	var err error
	if s.file, s.path, err = x.active.Create(s.name + ".csv"); err != nil {
		return nil, err
	}
	s.csv = csv.NewWriter(s.file)
	_ = s.csv.Write(cells(s.columns, block.Cell)) // close reports the writer's first error
	return s, nil
}

func cells[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// cell writes a value whole, and so that a spreadsheet takes text as text.
func cell(v channel.Value) string {
	if v.Kind == channel.KindNumber {
		return v.String()
	}
	return block.Cell(v.Whole())
}

// A point is what was read at one setting.
type point struct {
	means, spreads []channel.Value
	stale, invalid []int
}

// measure reads the action's channels afresh, once for each sample.
func (s *sheet) measure(ctx context.Context, from *readAhead, pause func(Seconds) error) (point, error) {
	samples := or(s.action.Samples, 1)
	p := point{means: make([]channel.Value, len(s.reads))}
	squares := make([]float64, len(s.reads)) // of differences from the running mean
	for sample := range samples {
		if sample > 0 {
			if err := pause(s.action.Interval); err != nil {
				return p, err
			}
		}
		for i, r := range from.sample(ctx, s.reads) {
			if r.Err != nil {
				return p, fmt.Errorf("action %d: %w", s.number, r.Err)
			}
			if !r.Time.After(s.stamps[i]) && !slices.Contains(p.stale, i) {
				p.stale = append(p.stale, i)
			}
			if r.Severity == channel.Invalid && !slices.Contains(p.invalid, i) {
				p.invalid = append(p.invalid, i)
			}
			s.stamps[i] = r.Time
			if mean := &p.means[i]; sample == 0 || r.Value.Kind != channel.KindNumber {
				*mean = r.Value
			} else {
				off := r.Value.Number - mean.Number
				mean.Number += off / float64(sample+1)
				squares[i] += off * (r.Value.Number - mean.Number)
			}
		}
	}
	for i := 0; samples > 1 && i < len(s.reads); i++ {
		if p.spreads = append(p.spreads, channel.Value{}); p.means[i].Kind == channel.KindNumber {
			p.spreads[i] = channel.Number(math.Sqrt(squares[i] / float64(samples-1)))
		}
	}
	return p, nil
}

func (s *sheet) add(moves []move, p point) {
	values := make([]channel.Value, 0, len(s.columns))
	if len(s.action.ForEach) > 0 {
		values = append(values, channel.Text(moves[0].target.Channel))
	}
	for _, m := range moves {
		values = append(values, m.to)
	}
	values = append(append(values, p.means...), p.spreads...)
	if o := s.action.Objective; o != nil {
		values = append(values, channel.Number(o.of(p)))
	}
	s.rows = append(s.rows, Row{Values: values, Stale: p.stale, Invalid: p.invalid})
}

// save brings the file up to date, so that it holds the points even after a crash.
func (s *sheet) save() {
	for _, row := range s.rows[s.saved:] {
		_ = s.csv.Write(cells(row.Values, cell)) // close reports the writer's first error
	}
	s.saved = len(s.rows)
	s.csv.Flush()
}

func (s *sheet) close() error {
	if s == nil {
		return nil
	}
	s.save()
	if err := cmp.Or(s.csv.Error(), s.file.Close()); err != nil {
		return run.ArtifactFailed.New("%w", err)
	}
	return nil
}

// saveTable writes a further CSV artifact.
func saveTable(a *run.Active, name string, rows [][]string) (path string, err error) {
	return a.Save(name, func(to io.Writer) error { return csv.NewWriter(to).WriteAll(rows) })
}
