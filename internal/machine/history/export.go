package history

import (
	"bytes"
	"encoding/csv"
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

// Chart plots the valid numbers of each series.
func Chart(all []Series) block.Chart {
	chart := block.Chart{Time: true}
	for _, s := range all {
		line := block.Series{Name: s.Channel}
		if s.Units != "" {
			line.Name += " (" + s.Units + ")"
		}
		for _, sample := range s.Samples {
			if v := sample.Value; v.Kind == channel.KindNumber && channel.Finite(v.Number) && sample.Severity != channel.Invalid {
				// The sample from before the span is the value that the span began with.
				at := latest(sample.Time, s.From)
				line.X, line.Y = append(line.X, float64(at.UnixMilli())/1000), append(line.Y, v.Number)
			}
		}
		if len(line.X) > 0 {
			chart.Series = append(chart.Series, line.Thinned(500))
		}
	}
	return chart
}
