package measure

import (
	"encoding/csv"
	"errors"
	"io"
	"math"
	"os"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
)

// Files makes a run's artifacts. An executing run is one.
type Files interface {
	// Create also returns the file's path within the workspace.
	Create(name string) (*os.File, string, error)
	Save(name string, write func(io.Writer) error) (path string, err error)
	// Stream is Create for a large file that is written in place. It does not empty the file.
	Stream(name string) (*os.File, string, error)
}

// A Row is one point of a table. Its lists of places count among the channels read.
type Row struct {
	Values    []channel.Value `json:"values"`
	Time      time.Time       `json:"time,omitzero"`
	Stale     []int           `json:"stale,omitempty" doc:"Readings whose time stamp did not advance."`
	Invalid   []int           `json:"invalid,omitempty"`
	Unsettled []int           `json:"unsettled,omitempty" doc:"Readings that may not have followed the move."`

	Moved  bool          `json:"-"`
	Waited time.Duration `json:"-"`
}

// A Table is the points of one action. Its columns are what was set, what was read, each
// reading's spread if there are several samples, and then whatever the action works out.
// Arrays that are read go straight to .npy files, and a row holds only their places there.
type Table struct {
	Name    string // of its files, without an extension
	Set     []string
	ForEach []string // the channels that its first column names, if it does
	Reads   []string
	Spreads bool
	Derived []string
	Units   map[string]string // by column
	Rows    []Row

	// Legend describes its files, as they are made. It may be nil.
	Legend *Legend

	arrays  map[int]*arrayColumn // by column
	stems   []string             // of the names of their files
	failure error

	Path  string // of its CSV, within the workspace
	files Files
	file  *os.File
	csv   *csv.Writer
	saved int // rows that are in the file
}

// Columns names the values of a row.
func (t *Table) Columns() []string {
	columns := append(append([]string{}, t.Set...), t.Reads...)
	if t.Spreads {
		for _, name := range t.Reads {
			columns = append(columns, name+" std")
		}
	}
	return append(columns, t.Derived...)
}

// Open starts the table's CSV file. A table that is never opened stays in memory.
func (t *Table) Open(files Files) (err error) {
	if t.file, t.Path, err = files.Create(t.Name + ".csv"); err != nil {
		return err
	}
	t.files, t.csv = files, csv.NewWriter(t.file)
	t.describe()
	var header []string
	for _, name := range t.Columns() {
		header = append(header, block.Cell(name))
	}
	_ = t.csv.Write(append(header, "time")) // Close reports the writer's first error
	return nil
}

// Add appends a point, unless its arrays cannot be saved. Failure then says why.
func (t *Table) Add(set []channel.Value, p Point, derived ...channel.Value) {
	values := append(make([]channel.Value, 0, len(set)+len(p.Readings)+len(p.Spreads)+len(derived)), set...)
	for _, r := range p.Readings {
		values = append(values, t.cell(len(values), r))
	}
	for _, spread := range p.Spreads {
		values = append(values, t.cell(len(values), channel.Reading{Value: spread}))
	}
	if t.failure != nil {
		_ = t.trimArrays() // those that the point had saved; the first failure is the one to report
		return
	}
	values = append(values, derived...)
	if t.arrays != nil {
		defer t.Flush() // so that after a kill the rows are as many as the arrays
	}
	t.Rows = append(t.Rows, Row{Values: values, Time: p.Time.UTC(), Stale: p.Stale, Invalid: p.Invalid, Unsettled: p.Unsettled,
		Moved: p.Moved, Waited: p.Waited})
}

// cell is what a row holds of a reading.
func (t *Table) cell(column int, r channel.Reading) (cell channel.Value) {
	if r.Value.Kind != channel.KindNumbers || len(r.Value.Numbers) == 0 {
		return r.Value
	}
	if t.file != nil && t.failure == nil {
		cell, t.failure = t.store(column, r)
	}
	return cell
}

// Failure is why the table has stopped taking points, or nil.
func (t *Table) Failure() error { return t.failure }

// Reading is the value of one of the channels read, by its place among them.
func (t *Table) Reading(row Row, place int) channel.Value { return row.Values[len(t.Set)+place] }

// Number is Reading as a number, or NaN if it is none.
func (t *Table) Number(row Row, place int) float64 {
	if v := t.Reading(row, place); v.IsNumber() {
		return v.Number
	}
	return math.NaN()
}

// Truncate drops all but the first rows and starts the file again, so that the rest can be retaken.
func (t *Table) Truncate(files Files, rows int) error {
	if err := t.Close(); err != nil {
		return err
	}
	t.Rows, t.saved = t.Rows[:rows], 0
	if err := t.trimArrays(); err != nil {
		return err
	}
	return t.Open(files)
}

// Flush brings the file up to date, so that it holds the points even after a crash.
func (t *Table) Flush() {
	if t.file == nil {
		return
	}
	for _, row := range t.Rows[t.saved:] {
		cells := make([]string, len(row.Values)+1)
		for i, v := range row.Values {
			cells[i] = Cell(v)
		}
		if !row.Time.IsZero() {
			cells[len(row.Values)] = row.Time.Format("2006-01-02T15:04:05.000000Z07:00")
		}
		_ = t.csv.Write(cells) // Close reports the writer's first error
	}
	t.saved = len(t.Rows)
	t.csv.Flush()
}

// Close finishes the file.
func (t *Table) Close() error {
	if t.file == nil {
		return nil
	}
	t.Flush()
	t.describe()
	err := errors.Join(t.csv.Error(), t.file.Close(), t.closeArrays())
	t.file = nil
	if err != nil {
		return run.ArtifactFailed.New("%w", err)
	}
	return nil
}

// Cell writes a value whole, and so that a spreadsheet takes text as text.
func Cell(v channel.Value) string {
	if v.Kind == channel.KindNumber {
		return v.String()
	}
	return block.Cell(v.Whole())
}
