package history

import (
	"bytes"
	"encoding/csv"
	"math"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
)

// A Span asks the archiver for some channels' samples.
type Span struct {
	Channels []string  `json:"channels"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Bin      float64   `json:"bin_seconds,omitempty" minimum:"0" doc:"Averages over bins of this length."`
}

// CSV writes a row for each sample of each series.
func CSV(all []Series) []byte {
	var text bytes.Buffer
	out := csv.NewWriter(&text)
	_ = out.Write([]string{"channel", "time", "value", "severity"}) // a buffer cannot fail
	for _, s := range all {
		for _, sample := range s.Samples {
			_ = out.Write([]string{block.Cell(s.Channel), sample.Time.UTC().Format(time.RFC3339Nano), block.Cell(sample.Value.Whole()), string(sample.Severity)})
		}
	}
	out.Flush()
	return text.Bytes()
}

// Chart plots each series that has valid numbers or, of more than MostDrawn, the Foremost.
// An outage or an INVALID sample is a gap in its line.
func Chart(all []Series) block.Chart {
	chart := block.Chart{Time: true}
	all, _ = Foremost(all, MostDrawn)
	for _, s := range all {
		thin, joined := s.line(time.Now()).Drawn(500)
		line := block.Series{Name: s.Channel}
		if s.Units != "" {
			line.Name += " (" + s.Units + ")"
		}
		for i, x := range thin.X {
			if i > 0 && !joined[i] {
				line.X, line.Y = append(line.X, x), append(line.Y, math.NaN())
			}
			line.X, line.Y = append(line.X, x), append(line.Y, thin.Y[i])
		}
		if len(line.X) > 0 {
			chart.Series = append(chart.Series, line)
		}
	}
	return chart
}

// line draws each value for as long as it held, since the archiver records changes. So a channel that
// last changed before the span is a flat line across it.
func (s Series) line(now time.Time) (line block.Series) {
	add := func(at time.Time, y float64) {
		line.X, line.Y = append(line.X, float64(at.UnixMilli())/1000), append(line.Y, y)
	}
	for i, sample := range s.Samples {
		start, length := s.held(i, now)
		if length < 0 || length == 0 && (sample.Time.Before(s.From) || s.BinSeconds > 0) {
			continue
		}
		y := sample.Value.Number
		if sample.Value.Kind != channel.KindNumber || sample.Severity == channel.Invalid {
			y = math.NaN()
		}
		add(start, y)
		if length > 0 {
			add(start.Add(length), y)
		}
	}
	return line
}
