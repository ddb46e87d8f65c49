package action

import (
	"fmt"
	"math"
	"slices"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

// A correctedReading is one number that a correction brings to its target: a channel, or one element of a waveform.
type correctedReading struct {
	name    string
	channel string
	element int // -1 for a scalar
	weight  float64
	target  float64 // NaN if it is to stay where it is found
	aimed   bool    // it has a target of its own
	out     string  // why it is left out, or ""
	lost    bool    // its channel does not answer, and is not asked again
}

// corrected is all the readings of a correction. A measurement has a number for each, which is NaN where it gave none.
type corrected struct {
	all []correctedReading
}

// readings lists what a correction reads, and leaves out whatever is already known to be dead.
func (a *Correct) readings(s Survey) (*corrected, error) {
	targets, _ := a.targets() // Validate has seen them
	c := &corrected{}
	for _, name := range a.Read {
		found, goal := s.Readings[name], targets[name]
		if everywhere, isNumber := a.Target.(float64); isNumber {
			goal = channel.Number(everywhere)
		}
		r := correctedReading{name: name, channel: name, element: -1, weight: 1, target: math.NaN(), aimed: !goal.IsZero()}
		if weight, given := a.Weights[name]; given {
			r.weight = weight
		}
		if goal.IsNumber() {
			r.target = goal.Number
		}
		switch {
		case found.Err != nil:
			r.out, r.lost = "cannot be read", true
		case found.Severity == channel.Invalid:
			r.out = "INVALID"
		}
		switch length := len(found.Value.Numbers); {
		case r.lost || found.Value.Kind == channel.KindNumber && goal.Kind != channel.KindNumbers:
			c.all = append(c.all, r)
		case found.Value.Kind != channel.KindNumber && found.Value.Kind != channel.KindNumbers:
			return nil, Malformed.New("%s is not a number, so it cannot be corrected", name)
		case goal.Kind == channel.KindNumbers && len(goal.Numbers) != length:
			return nil, Malformed.New("the target of %s has %d numbers, and the channel does not", name, len(goal.Numbers))
		case len(c.all)+length > mostCorrected:
			return nil, Malformed.New("a correct reads at most %d numbers, and %s takes it past that", mostCorrected, name)
		default:
			for r.element = range length {
				if r.name = fmt.Sprintf("%s[%d]", name, r.element); goal.Kind == channel.KindNumbers {
					r.target = goal.Numbers[r.element]
				}
				c.all = append(c.all, r)
			}
		}
	}
	return c, c.enough()
}

// channels lists those that still answer.
func (c *corrected) channels() (names []string) {
	for _, r := range c.all {
		if !r.lost && (len(names) == 0 || names[len(names)-1] != r.channel) {
			names = append(names, r.channel)
		}
	}
	return names
}

func (c *corrected) names() (names []string) {
	for _, r := range c.all {
		names = append(names, r.name)
	}
	return names
}

// used lists the places of the readings that count.
func (c *corrected) used() (places []int) {
	for i, r := range c.all {
		if r.out == "" && r.weight > 0 {
			places = append(places, i)
		}
	}
	return places
}

// take makes a measurement of a point, which read channels. It leaves out, from now on, whatever gave no valid number.
func (c *corrected) take(p measure.Point, channels []string) []float64 {
	places := map[string]int{}
	for place, name := range channels {
		places[name] = place
	}
	values := make([]float64, len(c.all))
	for i := range c.all {
		r := &c.all[i]
		values[i] = math.NaN()
		if r.lost {
			continue
		}
		place := places[r.channel]
		reading := p.Readings[place]
		switch v := reading.Value; {
		case r.element < 0 && v.Kind == channel.KindNumber:
			values[i] = v.Number
		case r.element >= 0 && r.element < len(v.Numbers):
			values[i] = v.Numbers[r.element]
		}
		switch {
		case reading.Err != nil:
			r.out, r.lost = "cannot be read", true
		case r.out != "":
		case slices.Contains(p.Invalid, place):
			r.out = "INVALID"
		case !channel.Finite(values[i]):
			r.out = "not a number"
		case slices.Contains(p.Unsettled, place):
			r.out = "does not settle"
		}
	}
	return values
}

// hold gives each reading with no target of its own the value that it has.
func (c *corrected) hold(values []float64) {
	for i := range c.all {
		if !c.all[i].aimed {
			c.all[i].target = values[i]
		}
	}
}

// rms is the weighted distance of a measurement from the target.
func (c *corrected) rms(values []float64) float64 {
	squares, weights := 0.0, 0.0
	for _, i := range c.used() {
		r := c.all[i]
		distance := r.weight * (values[i] - r.target)
		squares += distance * distance
		weights += r.weight * r.weight
	}
	return math.Sqrt(squares / weights)
}

// enough fails once half of the readings are left out, or half of those that have a target of their own.
// The rest could then meet the target without the machine being as was asked.
func (c *corrected) enough() error {
	var out []string
	counted, aimed, aimedOut := 0, 0, 0
	for _, r := range c.all {
		if r.weight == 0 {
			continue
		}
		counted++
		if r.aimed {
			aimed++
		}
		if r.out != "" {
			out = append(out, r.name+" ("+r.out+")")
		}
		if r.out != "" && r.aimed {
			aimedOut++
		}
	}
	if aimed == 0 {
		return Malformed.New("no reading that has a target has a weight above 0")
	}
	if 2*len(out) >= counted || 2*aimedOut >= aimed {
		return TooFewReadings.New("%d of %s cannot be used: %s", len(out), report.Count(counted, "reading"), block.Some(out, ", "))
	}
	return nil
}

// leftOut names the readings that do not count, with a line for each reason.
func (c *corrected) leftOut(join func(names []string, separator string) string) (lines []string) {
	var reasons []string
	names := map[string][]string{}
	for _, r := range c.all {
		if r.out == "" || r.weight == 0 {
			continue
		}
		if names[r.out] == nil {
			reasons = append(reasons, r.out)
		}
		names[r.out] = append(names[r.out], r.name)
	}
	for _, reason := range reasons {
		lines = append(lines, fmt.Sprintf("left out (%s): %s", reason, join(names[reason], ", ")))
	}
	return lines
}
