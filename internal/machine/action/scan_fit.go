package action

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

// misses is how far a reading was, after a scan's returns, from where it had begun.
type misses struct {
	returns int
	squares []float64 // summed, for a number or for each item of a waveform
}

func (m *misses) add(before, after channel.Reading) {
	was, now := numbersOf(before), numbersOf(after)
	if len(was) == 0 || len(was) != len(now) {
		return
	}
	if len(m.squares) != len(now) {
		*m = misses{squares: make([]float64, len(now))}
	}
	m.returns++
	for i := range now {
		if miss := now[i] - was[i]; channel.Finite(miss) {
			m.squares[i] += miss * miss
		}
	}
}

func (m *misses) rms(item, length int) float64 {
	if len(m.squares) != length {
		return 0
	}
	return math.Sqrt(m.squares[item] / float64(m.returns))
}

func numbersOf(r channel.Reading) []float64 {
	switch {
	case r.Severity == channel.Invalid:
		return nil
	case r.Value.IsNumber():
		return []float64{r.Value.Number}
	}
	return r.Value.Numbers
}

// fit draws straight lines through each reading, and through each item of a waveform.
func (r *scanning) fit(lines []report.Line) (report.Fit, error) {
	const mostHeld = 1 << 20 // numbers of a waveform's file, at one time
	fit := report.NewFit(lines)
	for place, name := range r.Read {
		waveform := r.table.WaveformLength(place)
		length, batch := max(waveform, 1), max(1, mostHeld/max(len(r.table.Rows), 1))
		for from := 0; from < length; from += batch {
			to := min(from+batch, length)
			items, err := r.table.Items(place, from, to)
			spreads := make([][]float64, to-from)
			if err == nil && r.table.Spreads {
				spreads, err = r.table.Items(len(r.Read)+place, from, to)
			}
			if err != nil {
				return fit, err
			}
			for i, numbers := range items {
				noise, cameBack := r.noise(place, from+i, length, spreads[i])
				column := report.Column{Name: name, Place: place, Numbers: numbers, Noise: noise, Adrift: !cameBack && r.stage.Meter.HasResponded(name)}
				if waveform > 0 {
					column.Name = fmt.Sprintf("%s[%d]", name, from+i)
				}
				fit.Add(lines, column)
			}
		}
	}
	return fit, nil
}

// noise is the standard deviation of the points of a reading's item: the largest that watching it, its samples and its
// returns suggest. A return is a single sample, so it counts only as far as that noise does not explain it.
func (r *scanning) noise(place, item, length int, spreads []float64) (sigma float64, cameBack bool) {
	single := max(r.stage.Meter.ItemNoise(r.Read[place], item, length), rms(slices.DeleteFunc(spreads, math.IsNaN)))
	unexplained := 0.0
	if place < len(r.misses) {
		unexplained = r.misses[place].rms(item, length) / math.Sqrt2
	}
	if unexplained < 3*single {
		unexplained = 0
	}
	return max(single/math.Sqrt(float64(r.samples())), unexplained), unexplained == 0
}

func rms(xs []float64) float64 {
	squares := 0.0
	for _, x := range xs {
		squares += x * x
	}
	return math.Sqrt(squares / float64(max(len(xs), 1)))
}

// saveFit saves the slopes of a table's readings against several knobs, and their uncertainties.
func (s *Stage) saveFit(table string, knobs, readings []string, fit report.Fit) {
	s.saveMatrix(table+"-slopes.csv", "The slope", knobs, readings, fit.Slopes)
	s.saveMatrix(table+"-uncertainties.csv", "The standard error of the slope", knobs, readings, fit.Uncertainties)
}

// saveMatrix saves a number for each reading against each knob. what names those numbers in the run's account of its files.
func (s *Stage) saveMatrix(name, what string, knobs, readings []string, matrix report.Matrix) {
	file := measure.File{About: what + " of each column's reading against each row's channel, in the column's units for one of the row's."}
	for _, knob := range knobs {
		file.Rows = append(file.Rows, measure.Quantity{Name: knob, Units: s.Units(knob)})
	}
	for _, reading := range readings {
		units := s.Units(reading)
		if at := strings.LastIndexByte(reading, '['); units == "" && at > 0 { // an item of a waveform
			units = s.Units(reading[:at])
		}
		file.Columns = append(file.Columns, measure.Quantity{Name: reading, Units: units})
	}
	s.Legend.Add(name, file)
	_, err := report.SaveMatrix(s.Files, name, knobs, readings, matrix)
	s.noteUnsaved(err)
}

// judgeFit warns of slopes that cannot be trusted. Where the slopes are the result, it fails if that is most of them.
func (s *Stage) judgeFit(fit report.Fit, isResult bool) error {
	if len(fit.Uncertain) > 0 {
		const why = "Noise, or a failure to come back, leaves them uncertain by more than 5%."
		s.Result.Warn(fmt.Sprintf("Action %d: the slopes of %s are untrustworthy. %s", s.Number, block.Some(fit.Uncertain, ", "), why))
	}
	if len(fit.Silent) > 0 && (isResult || len(fit.Good) == 0) {
		s.Result.Warn(fmt.Sprintf("Action %d: the slopes of %s cannot be told from zero.", s.Number, block.Some(fit.Silent, ", ")))
	}
	if isResult && len(fit.Uncertain) > len(fit.Good) {
		return Untrusted.New("the slopes of action %d cannot be trusted: those of %s are uncertain by more than 5%%",
			s.Number, report.Count(len(fit.Uncertain), "reading"))
	}
	return nil
}
