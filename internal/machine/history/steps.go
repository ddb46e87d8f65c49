package history

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tandem/internal/machine/channel"
)

const (
	// leastChanges is how many changes it takes to know the usual size of one.
	leastChanges = 10
	// A step is this many times the usual change from one sample to the next.
	stepOverUsual = 10
	// It is also this many times the slope around it, so that a steep decay or ramp is no step.
	stepOverSlope = 10
	// levelSamples on either side of a step give its two levels, so that a spike is no step.
	levelSamples = 5
	// mostSteps bounds those that a summary lists.
	mostSteps = 3
)

// MostDrawn is how many series one chart can tell apart.
const MostDrawn = 20

// A Step is a lasting move that stands out from a channel's noise, and from how it was moving just before and after.
type Step struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	// It happened between these two samples.
	After time.Time `json:"after"`
	By    time.Time `json:"by"`
}

func (s Step) size() float64 { return math.Abs(s.To - s.From) }

// numbers are the samples that hold a valid, finite number.
func (s Series) numbers() (times []time.Time, values []float64) {
	for _, sample := range s.Samples {
		if !sample.Disconnected && sample.Severity != channel.Invalid && sample.Value.IsNumber() {
			times, values = append(times, sample.Time), append(values, sample.Value.Number)
		}
	}
	return times, values
}

// usualChange is the median distance between neighbours that differ, or 0 if too few do.
func usualChange(values []float64) float64 {
	var changes []float64
	for i := 1; i < len(values); i++ {
		if values[i] != values[i-1] {
			changes = append(changes, math.Abs(values[i]-values[i-1]))
		}
	}
	if len(changes) < leastChanges {
		return 0
	}
	return channel.Median(changes)
}

// slopeAround is the typical change from one sample to the next, with its sign, near the change that follows sample i.
func slopeAround(values []float64, i int) float64 {
	var changes []float64
	for j := max(0, i-levelSamples); j <= min(len(values)-2, i+levelSamples); j++ {
		changes = append(changes, values[j+1]-values[j])
	}
	return channel.Median(changes)
}

// steps finds the largest step and all of at least half its size, oldest first. Jumps that follow each other in one direction are one step.
func (s Series) steps() (all []Step) {
	times, values := s.numbers()
	least := stepOverUsual * usualChange(values)
	if least == 0 {
		return nil
	}
	jumps := func(i int, direction float64) bool {
		change := direction * (values[i+1] - values[i])
		return change > least && change > stepOverSlope*direction*slopeAround(values, i)
	}
	largest := 0.0
	for first := 0; first < len(values)-1; {
		last, direction := first, math.Copysign(1, values[first+1]-values[first])
		for last < len(values)-1 && jumps(last, direction) {
			last++
		}
		if last == first {
			first++
			continue
		}
		step := Step{After: times[first], By: times[last],
			From: channel.Median(values[max(0, first+1-levelSamples) : first+1]),
			To:   channel.Median(values[last:min(len(values), last+levelSamples)])}
		if lasts := direction*(step.To-step.From) > math.Abs(values[last]-values[first])/2; lasts {
			all, largest = append(all, step), max(largest, step.size())
		}
		first = last
	}
	return slices.DeleteFunc(all, func(step Step) bool { return step.size() < largest/2 })
}

// stepsInWords gives the first few steps, and counts the others.
func stepsInWords(steps []Step, units string) (text string) {
	for _, step := range steps[:min(len(steps), mostSteps)] {
		to := strings.TrimSpace(channel.FormatNumber(step.To) + " " + units)
		text += fmt.Sprintf("; stepped from %s to %s between %s and %s", channel.FormatNumber(step.From), to,
			step.After.Format(time.RFC3339), step.By.Format(time.RFC3339))
	}
	if more := len(steps) - mostSteps; more > 0 {
		text += fmt.Sprintf("; later steps of a like size: %d", more)
	}
	return text
}

// unrest is a series' range in units of its usual change. It is infinite for one that changes seldom, as a setting or a state does,
// and negative for one with no value.
func (s Series) unrest() float64 {
	_, values := s.numbers()
	if usual := usualChange(values); usual > 0 {
		return (slices.Max(values) - slices.Min(values)) / usual
	}
	switch summary := s.Summary(); {
	case summary.First == nil:
		return -1
	case summary.Changes > 0:
		return math.Inf(1)
	}
	return 0
}

// Foremost parts many series into those that moved most for their noise, and the rest. Up to most series stay as they are.
func Foremost(all []Series, most int) (foremost, rest []Series) {
	if len(all) <= most {
		return all, nil
	}
	unrest := map[string]float64{}
	for _, s := range all {
		unrest[s.Channel] = s.unrest()
	}
	ranked := slices.SortedStableFunc(slices.Values(all), func(a, b Series) int { return cmp.Compare(unrest[b.Channel], unrest[a.Channel]) })
	return ranked[:most], ranked[most:]
}
