package report

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/run"
)

// mostMatrixCells bounds a matrix that is read back.
const mostMatrixCells = 1_000_000

// Stored opens the files of a run that has ended, by name.
type Stored func(name string) (io.ReadCloser, error)

// Points are one reading of a stored table, beside what a scan set.
type Points struct {
	Table    string        `json:"table"`
	Readings []string      `json:"readings" doc:"All that can be asked for."`
	Columns  []string      `json:"columns" doc:"What was set, and then the reading."`
	Units    []string      `json:"units"`
	Lead     int           `json:"lead" doc:"How many columns were set: 2 in a grid and a for_each, and 0 in a search."`
	Rows     []measure.Row `json:"rows"`
}

// A Grid is a stored matrix.
type Grid struct {
	Rows    []measure.Quantity `json:"rows"`
	Columns []measure.Quantity `json:"columns"`
	Cells   [][]*float64       `json:"cells" doc:"By row. What was not measured is null."`
}

// storedAccount is what reading the other files takes from run.json.
type storedAccount struct {
	Plan struct {
		Actions []struct{ Outer json.RawMessage }
	}
	Files measure.Legend
}

// account is empty for a run that has none.
func (open Stored) account() (a storedAccount) {
	if file, err := open(run.AccountFile); err == nil {
		_ = json.NewDecoder(file).Decode(&a) // it only adds units, and tells a grid
		_ = file.Close()
	}
	return a
}

// eachRow passes on the rows of a CSV file, its header first. A row is valid only during the call.
func (open Stored) eachRow(name string, see func(number int, cells []string) error) error {
	file, err := open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	rows := csv.NewReader(file)
	rows.ReuseRecord = true
	for number := 0; ; number++ {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) && number > 0 {
			return nil
		}
		if err == nil {
			err = see(number, cells)
		}
		if err != nil {
			return fault.Usage.New("%.100s cannot be shown: %w", name, err)
		}
	}
}

// quantity is what the account says of the heading at a place: its name before a cell was made of it, and its units.
func quantity(cell string, described []measure.Quantity, place int) measure.Quantity {
	if place < len(described) && block.Cell(described[place].Name) == cell {
		return described[place]
	}
	return measure.Quantity{Name: cell}
}

func valueOfCell(cell string) channel.Value {
	if x, err := strconv.ParseFloat(cell, 64); err == nil && channel.Finite(x) {
		return channel.Number(x)
	}
	return channel.Text(cell)
}

// Points reads one reading of a table such as scan-1: by default its first, or the figure that a search lowers.
func (open Stored) Points(table, reading string) (Points, error) {
	a, p := open.account(), Points{Table: table, Rows: []measure.Row{}}
	var picked []int
	err := open.eachRow(table+".csv", func(number int, cells []string) (err error) {
		if number == 0 {
			picked, err = p.pick(cells, reading, a)
			return err
		}
		var row measure.Row
		for _, column := range picked {
			row.Values = append(row.Values, valueOfCell(strings.Clone(cells[column])))
		}
		p.Rows = append(p.Rows, row)
		return nil
	})
	if err != nil {
		return p, err
	}
	return p, open.flag(&p)
}

// pick chooses the columns, and returns their places in the header.
func (p *Points) pick(header []string, reading string, a storedAccount) (picked []int, err error) {
	var all []measure.Quantity
	for i, cell := range header {
		all = append(all, quantity(cell, a.Files[p.Table+".csv"].Columns, i))
	}
	if len(all) > 1 && all[len(all)-1].Name == "time" {
		all = all[:len(all)-1]
	}
	kind, digits, _ := strings.Cut(p.Table, "-")
	number, _ := strconv.Atoi(digits) // 0 is no action's
	isGrid := number >= 1 && number <= len(a.Plan.Actions) && a.Plan.Actions[number-1].Outer != nil
	switch {
	case kind == "optimize" || kind == "correct" || kind == "read" || len(all) == 1:
	case kind != "procedure" && (isGrid || all[0].Name == "channel"):
		p.Lead = 2
	default:
		p.Lead = 1
	}
	for _, q := range all[p.Lead:] {
		p.Readings = append(p.Readings, q.Name)
	}
	if len(p.Readings) == 0 {
		return nil, errors.New("it has no reading")
	}
	place := slices.Index(p.Readings, reading)
	switch {
	case reading != "" && place < 0:
		return nil, fmt.Errorf("it has no reading %.200q", reading)
	case reading == "" && (kind == "optimize" || kind == "correct"):
		place = len(p.Readings) - 1
	case reading == "":
		place = 0
	}
	picked = append([]int{0, 1}[:p.Lead], p.Lead+place)
	for _, column := range picked {
		p.Columns, p.Units = append(p.Columns, all[column].Name), append(p.Units, all[column].Units)
	}
	return picked, nil
}

// flag marks the points at which the reading was INVALID or had not settled, since the table itself has only their numbers.
func (open Stored) flag(p *Points) error {
	reading := block.Cell(p.Columns[p.Lead])
	err := open.eachRow(p.Table+"-flags.csv", func(_ int, cells []string) error {
		point, _ := strconv.Atoi(cells[0]) // the header gives 0
		if len(cells) != 3 || cells[1] != reading || point < 1 || point > len(p.Rows) {
			return nil
		}
		switch row := &p.Rows[point-1]; cells[2] {
		case "invalid":
			row.Invalid = []int{0}
		case "unsettled":
			row.Unsettled = []int{0}
		}
		return nil
	})
	if errors.Is(err, run.NoArtifact) { // nothing was flagged
		return nil
	}
	return err
}

// Matrix reads a file that SaveMatrix wrote.
func (open Stored) Matrix(name string) (g Grid, err error) {
	described := open.account().Files[name]
	g.Rows, g.Columns, g.Cells = []measure.Quantity{}, []measure.Quantity{}, [][]*float64{}
	err = open.eachRow(name, func(number int, cells []string) error {
		switch {
		case number == 0 && cells[0] != "channel":
			return errors.New("it is no matrix")
		case number*len(cells) > mostMatrixCells:
			return fmt.Errorf("it has more than %d cells", mostMatrixCells)
		case number == 0:
			for i, cell := range cells[1:] {
				g.Columns = append(g.Columns, quantity(cell, described.Columns, i))
			}
			return nil
		}
		row := make([]*float64, len(cells)-1)
		for i, cell := range cells[1:] {
			if x, err := strconv.ParseFloat(cell, 64); err == nil {
				row[i] = finite(x)
			}
		}
		g.Rows, g.Cells = append(g.Rows, quantity(strings.Clone(cells[0]), described.Rows, number-1)), append(g.Cells, row)
		return nil
	})
	return g, err
}
