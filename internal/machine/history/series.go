package history

import (
	"fmt"
	"math"
	"strings"
	"time"

	"tandem/internal/machine/channel"
)

// A Sample is one archived value. One that the archiver sent with no value is INVALID.
type Sample struct {
	Time     time.Time        `json:"time"`
	Value    channel.Value    `json:"value"`
	Severity channel.Severity `json:"severity"`
}

// A Series is a channel's samples, oldest first.
type Series struct {
	Channel    string    `json:"channel"`
	Units      string    `json:"units"`
	From       time.Time `json:"from"` // as asked for
	To         time.Time `json:"to"`
	BinSeconds int       `json:"bin_seconds,omitempty"`
	Samples    []Sample  `json:"samples"`
}

// A Summary is a Series in a size that suits a prompt. Only Samples and Unusable
// count the samples that are INVALID, have no value or are not finite.
type Summary struct {
	Channel  string  `json:"channel"`
	Units    string  `json:"units"`
	Samples  int     `json:"samples"`
	Unusable int     `json:"unusable"`
	Alarms   int     `json:"alarms"`  // samples that are MINOR or MAJOR
	Changes  int     `json:"changes"` // samples that differ from the one before
	First    *Sample `json:"first,omitempty"`
	Last     *Sample `json:"last,omitempty"`

	// The rest are for numbers only. The archiver records changes, so Mean and Deviation
	// weigh each sample by how long it held between From and To, or now if that is sooner.
	Min       *Sample  `json:"min,omitempty"`
	Max       *Sample  `json:"max,omitempty"`
	Mean      *float64 `json:"mean,omitempty"`
	Deviation *float64 `json:"deviation,omitempty"`
}

// Summary reduces the series to a few figures. Arrays in it are left whole.
func (s Series) Summary() Summary {
	sum := Summary{Channel: s.Channel, Units: s.Units, Samples: len(s.Samples)}
	var held, mean, squares float64
	now := time.Now()
	for i := range s.Samples {
		sample := &s.Samples[i]
		x := sample.Value.Number
		if sample.Severity == channel.Invalid || !channel.Finite(x) {
			sum.Unusable++
			continue
		}
		if sample.Severity != channel.NoAlarm {
			sum.Alarms++
		}
		if sum.First == nil {
			sum.First = sample
		} else if !sample.Value.Equal(sum.Last.Value) {
			sum.Changes++
		}
		if sum.Last = sample; sample.Value.Kind != channel.KindNumber {
			continue
		}
		if sum.Min == nil || x < sum.Min.Value.Number {
			sum.Min = sample
		}
		if sum.Max == nil || x > sum.Max.Value.Number {
			sum.Max = sample
		}
		if weight := s.held(i, now).Seconds(); weight > 0 {
			held += weight
			step := x - mean
			mean += step * (weight / held)
			squares += weight * step * (x - mean)
		}
	}
	if held > 0 && channel.Finite(squares) {
		sum.Mean, sum.Deviation = &mean, new(math.Sqrt(max(0, squares)/held))
	}
	return sum
}

func (s Series) held(i int, now time.Time) time.Duration {
	start := latest(s.Samples[i].Time, s.From)
	held := min(s.To.Sub(start), now.Sub(start))
	if i+1 < len(s.Samples) {
		held = min(held, s.Samples[i+1].Time.Sub(start))
	}
	return held
}

// String gives the summary as a sentence.
func (s Summary) String() string {
	show := func(sample *Sample) string {
		return strings.TrimSpace(sample.Value.String()+" "+s.Units) + " at " + sample.Time.Format(time.RFC3339)
	}
	text := fmt.Sprintf("%s: %d samples", s.Channel, s.Samples)
	if s.Unusable > 0 || s.Alarms > 0 {
		text += fmt.Sprintf(" (%d unusable, %d in alarm)", s.Unusable, s.Alarms)
	}
	if s.First != nil {
		text += fmt.Sprintf("; first %s; last %s; %d changes", show(s.First), show(s.Last), s.Changes)
	}
	if s.Min != nil {
		text += fmt.Sprintf("; lowest %s; highest %s", show(s.Min), show(s.Max))
	}
	if s.Mean != nil {
		text += fmt.Sprintf("; mean over time %.8g, standard deviation %.3g", *s.Mean, *s.Deviation)
	}
	return text
}
