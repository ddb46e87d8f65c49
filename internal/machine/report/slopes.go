package report

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
)

// A Matrix has a number for each channel scanned and each channel read.
type Matrix = map[string]map[string]float64

// A slope is trusted if 2.5 standard errors are within 5% of it, and tells of a response at all from 3 standard errors on.
const (
	trustedErrors     = 50
	significantErrors = 3
)

// A Fit is the straight lines through a scan.
type Fit struct {
	Slopes, Uncertainties Matrix

	// Readings names what was fitted, in order. The items of a waveform are NAME[0], NAME[1] and so on.
	Readings []string
	// The readings, by the steepest of their slopes: measured within 5%, responding but less certain than that, and not responding.
	Good, Uncertain, Silent []string
}

// A Column is the numbers of one reading, or of one item of a waveform.
type Column struct {
	Name    string
	Place   int       // of its reading, among those of its table
	Numbers []float64 // for each row of the table; NaN where there is none
	Noise   float64   // their standard deviation
	Adrift  bool      // it changed after moves and did not come back, so a slope within its noise is no sign that it does not respond
}

// NewFit starts a fit of some lines, with no readings yet.
func NewFit(lines []Line) Fit {
	fit := Fit{Slopes: Matrix{}, Uncertainties: Matrix{}}
	for _, line := range lines {
		fit.Slopes[line.Name], fit.Uncertainties[line.Name] = map[string]float64{}, map[string]float64{}
	}
	return fit
}

// Add fits a column against each line's scanned value. The lines are all the rows of its table, in order. A slope's
// uncertainty also counts the scatter about its line; the verdict on a reading does not, since a curve is no fault of the measurement.
func (fit *Fit) Add(lines []Line, c Column) {
	fit.Readings = append(fit.Readings, c.Name)
	rest, fitted, clearest := c.Numbers, false, 0.0
	for _, line := range lines {
		x, y := line.series(c.Place, func(i int) float64 { return rest[i] })
		if rest = rest[len(line.Rows):]; len(x) < 2 {
			continue
		}
		start, slope := stat.LinearRegression(x, y, nil, false)
		if !channel.Finite(slope) {
			continue
		}
		lever := math.Sqrt(stat.Variance(x, nil) * float64(len(x)-1))
		fit.Slopes[line.Name][c.Name] = slope
		fit.Uncertainties[line.Name][c.Name] = channel.Significant(max(c.Noise, scatter(x, y, start, slope))/lever, 2)
		fitted = true
		if slope != 0 {
			clearest = max(clearest, math.Abs(slope)*lever/c.Noise)
		}
	}
	switch {
	case !fitted:
	case clearest >= trustedErrors:
		fit.Good = append(fit.Good, c.Name)
	case clearest >= significantErrors || c.Adrift:
		fit.Uncertain = append(fit.Uncertain, c.Name)
	default:
		fit.Silent = append(fit.Silent, c.Name)
	}
}

// scatter is the standard deviation of points about their line, or 0 for two.
func scatter(x, y []float64, start, slope float64) float64 {
	if len(x) < 3 {
		return 0
	}
	squares := 0.0
	for i := range x {
		off := y[i] - start - slope*x[i]
		squares += off * off
	}
	return math.Sqrt(squares / float64(len(x)-2))
}

// SaveMatrix writes a row for each channel scanned, with a column for each channel read.
func SaveMatrix(files measure.Files, name string, scanned, reads []string, matrix Matrix) (path string, err error) {
	rows := [][]string{{"channel"}}
	for _, reading := range reads {
		rows[0] = append(rows[0], block.Cell(reading))
	}
	for _, knob := range scanned {
		row := []string{block.Cell(knob)}
		for _, reading := range reads {
			cell := ""
			if x, known := matrix[knob][reading]; known {
				cell = channel.FormatNumber(x)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	return SaveCSV(files, name, rows)
}
