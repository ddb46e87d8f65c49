package history

import (
	"fmt"
	"math"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// A Sample is one archived value. One that the archiver sent with no value is INVALID.
type Sample struct {
	Time     time.Time        `json:"time"`
	Value    channel.Value    `json:"value"`
	Severity channel.Severity `json:"severity"`

	Disconnected bool `json:"disconnected,omitempty" doc:"The archiver had lost the channel, from here to the next sample. There is no value."`
}

func (s Sample) items() int { return max(1, len(s.Value.Numbers)+len(s.Value.Texts)) }

// A Series is a channel's samples, oldest first.
type Series struct {
	Channel    string    `json:"channel"`
	Units      string    `json:"units"`
	From       time.Time `json:"from"` // as asked for
	To         time.Time `json:"to"`
	BinSeconds int       `json:"bin_seconds,omitempty"`
	Samples    []Sample  `json:"samples"`

	Err *fault.Error `json:"error,omitempty" doc:"Why this channel has no samples, where others have."`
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

	Outages     int          `json:"outages"`
	LostSeconds float64      `json:"lost_seconds"` // how long they lasted between From and To
	Err         *fault.Error `json:"error,omitempty"`

	// The rest are for numbers only. The archiver records changes, so Mean and Deviation
	// weigh each sample by how long it held between From and To, or now if that is sooner.
	Min       *Sample  `json:"min,omitempty"`
	Max       *Sample  `json:"max,omitempty"`
	Mean      *float64 `json:"mean,omitempty"`
	Deviation *float64 `json:"deviation,omitempty"`
	Steps     []Step   `json:"steps,omitempty"`
}

// Summary reduces the series to a few figures. Arrays in it are left whole.
func (s Series) Summary() Summary {
	sum := Summary{Channel: s.Channel, Units: s.Units, Err: s.Err, Steps: s.steps()}
	var held, mean, squares float64
	counted := false // the outage that is going on, which may span many bins
	now := time.Now()
	for i := range s.Samples {
		sample := &s.Samples[i]
		_, length := s.held(i, now)
		weight := max(0, length.Seconds())
		if sample.Disconnected {
			if weight > 0 && !counted {
				sum.Outages++
				counted = true
			}
			sum.LostSeconds += weight
			continue
		}
		counted = false
		sum.Samples++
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
		if weight > 0 {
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

// held gives the part of the span for which a sample stands. Its length is negative if there is none.
func (s Series) held(i int, now time.Time) (start time.Time, length time.Duration) {
	start = latest(s.Samples[i].Time.Add(-s.halfBin()), s.From)
	length = min(s.To.Sub(start), now.Sub(start))
	if i+1 < len(s.Samples) {
		length = min(length, s.Samples[i+1].Time.Add(-s.halfBin()).Sub(start))
	}
	return start, length
}

// halfBin is how long before its sample a bin begins: the archiver stamps it with its middle.
func (s Series) halfBin() time.Duration { return time.Duration(s.BinSeconds) * time.Second / 2 }

// String gives the summary as a sentence.
func (s Summary) String() string {
	show := func(sample *Sample) string {
		return strings.TrimSpace(sample.Value.String()+" "+s.Units) + " at " + sample.Time.Format(time.RFC3339)
	}
	if s.Err != nil {
		return s.Channel + " has no history: " + s.Err.Message
	}
	text := fmt.Sprintf("%s: %d samples", s.Channel, s.Samples)
	if s.Unusable > 0 || s.Alarms > 0 {
		text += fmt.Sprintf(" (%d unusable, %d in alarm)", s.Unusable, s.Alarms)
	}
	if s.Outages > 0 {
		lost := time.Duration(math.Ceil(s.LostSeconds)) * time.Second
		text += fmt.Sprintf("; not archived for %s (outages: %d), which the figures leave out", lost, s.Outages)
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
	return text + stepsInWords(s.Steps, s.Units)
}
