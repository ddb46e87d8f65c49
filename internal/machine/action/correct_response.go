package action

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

// A response is the slope of each reading against each knob.
type response struct {
	slopes *mat.Dense // a row for each reading
	noise  []float64  // of one measurement of each reading
	probes []float64  // by knob; both are nil for an earlier run's response
}

// slopeError is the standard error of one slope, whose probe lay between two measurements at rest.
func (r response) slopeError(reading, knob int) float64 {
	if r.probes == nil {
		return 0
	}
	return r.noise[reading] * math.Sqrt(1.5) / math.Abs(r.probes[knob])
}

// probe moves each knob out and back in turn. Each slope is taken against the mean of the rests on both sides, which cancels a steady drift.
func (c *correcting) probe(ctx context.Context, start correctionState) error {
	s, knobs, count := c.stage, c.space.Names, len(c.readings.all)
	table := &measure.Table{Name: "response", Set: []string{"channel", "value"}, Reads: c.readings.names()}
	if err := s.openTable(table, 2*len(knobs)); err != nil {
		return err
	}
	table.Rows = nil // one that was interrupted starts again
	var summary report.Table
	defer func() { s.closeTable(table, summary, block.Chart{}) }()

	r := response{slopes: mat.NewDense(count, len(knobs), nil), noise: make([]float64, count), probes: make([]float64, len(knobs))}
	rest := start.values
	for knob, name := range knobs {
		out := c.probed(start.knobs, knob)
		if r.probes[knob] = out[knob] - start.knobs[knob]; r.probes[knob] == 0 {
			return Malformed.New("the probe is too small to move %s", name)
		}
		there, back, err := c.outAndBack(ctx, table, start.knobs, out, knob)
		if err == nil && (len(c.late) > 0 || !c.differ(rest, there) || c.lagsBehind(rest, there, back)) && valueOr(c.Settle, true) {
			s.Result.Notes = append(s.Result.Notes, fmt.Sprintf("Action %d probed %s twice, since the readings were late or still.", s.Number, name))
			c.leastWait = patientProbe
			if rest, err = c.measure(ctx, start.knobs, name, nil); err == nil { // what is still due arrives meanwhile
				there, back, err = c.outAndBack(ctx, table, start.knobs, out, knob)
			}
			c.leastWait = 0
		}
		if err != nil {
			return err
		}
		if len(c.late) > 0 {
			return Untrusted.New("the response of action %d cannot be trusted: %s had not settled", s.Number, block.Some(c.late, ", "))
		}
		for i := range count {
			r.slopes.Set(i, knob, (there[i]-(rest[i]+back[i])/2)/r.probes[knob])
			r.noise[i] += (back[i] - rest[i]) * (back[i] - rest[i]) / 2 / float64(len(knobs))
		}
		rest = back
	}
	for i := range r.noise {
		r.noise[i] = max(math.Sqrt(r.noise[i]), c.watchedNoise(c.readings.all[i]))
	}
	c.response = r
	c.leaveOutSilent()
	fit := c.fit()
	summary.Slopes, summary.Uncertainties = fit.Slopes, fit.Uncertainties
	if !s.rehearsing() {
		s.saveFit(table.Name, knobs, table.Reads, fit)
	}
	if err := c.readings.enough(); err != nil {
		return err
	}
	return c.leaveOutWeakKnobs()
}

// watchedNoise is the noise of one measurement, from the meter's watching. A few returns to rest can agree by chance.
func (c *correcting) watchedNoise(r correctedReading) float64 {
	length := max(1, len(c.stage.Readings[r.channel].Value.Numbers))
	return c.stage.Meter.ItemNoise(r.channel, max(0, r.element), length) / math.Sqrt(float64(c.samples()))
}

// patientProbe is the least wait when a probe or a step is read again. A server that is overloaded can be that late.
const patientProbe = 3 * measure.Horizon

func (c *correcting) differ(a, b []float64) bool {
	return slices.ContainsFunc(c.readings.used(), func(i int) bool { return a[i] != b[i] })
}

// lagsBehind reports whether the readings that lag have missed their rest, by far more than their noise and by much of their response.
func (c *correcting) lagsBehind(rest, there, back []float64) bool {
	var misses, responses, noises []float64
	for _, i := range c.readings.used() {
		if reading := c.readings.all[i]; c.stage.Meter.Delay(reading.channel) > 0 {
			misses, responses = append(misses, back[i]-rest[i]), append(responses, there[i]-rest[i])
			noises = append(noises, c.watchedNoise(reading))
		}
	}
	return rms(misses) > max(6*rms(noises), rms(responses)/4)
}

// leaveOutWeakKnobs keeps a step from using a knob none of whose slopes stands clear of its uncertainty. If that is half of them, it fails.
func (c *correcting) leaveOutWeakKnobs() error {
	const distinct = 4
	var weak []string
	for knob, name := range c.space.Names {
		seen := func(i int) bool {
			return math.Abs(c.response.slopes.At(i, knob)) > distinct*c.response.slopeError(i, knob)
		}
		if !slices.ContainsFunc(c.readings.used(), seen) {
			weak = append(weak, name)
			c.response.slopes.SetCol(knob, make([]float64, len(c.readings.all)))
		}
	}
	if len(weak) == 0 {
		return nil
	}
	finding := fmt.Sprintf("the response to %s cannot be told from the readings' noise", block.Some(weak, ", "))
	if 2*len(weak) >= len(c.space.Names) {
		return Untrusted.New("action %d: %s", c.stage.Number, finding).WithHint("Give it a larger probe, more samples or a dwell, or other knobs.")
	}
	c.stage.Result.Warn(fmt.Sprintf("Action %d: %s, so no step uses that.", c.stage.Number, finding))
	return nil
}

// outAndBack measures with one knob out, and at rest again. c.late then names the readings that it may have taken too soon.
func (c *correcting) outAndBack(ctx context.Context, table *measure.Table, rest, out []float64, knob int) (there, back []float64, err error) {
	name := c.space.Names[knob]
	c.late = nil
	if there, err = c.measure(ctx, out, name, table, channel.Text(name), channel.Number(out[knob])); err != nil {
		return nil, nil, err
	}
	back, err = c.measure(ctx, rest, name, table, channel.Text(name), channel.Number(rest[knob]))
	return there, back, err
}

// probed is the knobs with one of them moved by the probe: upwards, unless only downwards has the room.
func (c *correcting) probed(from []float64, knob int) []float64 {
	low, high := c.space.Low[knob], c.space.High[knob]
	size := cmp.Or(c.Probe, (high-low)/10)
	out := slices.Clone(from)
	if above := high - from[knob]; above < size && above < from[knob]-low {
		size = -size
	}
	out[knob] += size
	return c.rounded(from, out)
}

// leaveOutSilent leaves out the readings that no probe has moved, or that all have moved by no more than
// their noise while the typical reading stood well clear of its own. With few knobs, too little is known of the noise for that.
func (c *correcting) leaveOutSilent() {
	const leastKnobs, silent, distinct = 4, 2, 6
	used := c.readings.used()
	clarity := make([]float64, len(used))
	for place, i := range used {
		var ratios []float64
		for knob := range c.space.Names {
			if slope := c.response.slopes.At(i, knob); slope != 0 {
				ratios = append(ratios, slope/c.response.slopeError(i, knob))
			} else {
				ratios = append(ratios, 0)
			}
		}
		clarity[place] = rms(ratios)
	}
	typical := channel.Median(clarity)
	for place, i := range used {
		if clarity[place] == 0 || len(c.space.Names) >= leastKnobs && clarity[place] < silent && typical > distinct {
			c.readings.all[i].out = "does not respond"
		}
	}
}

// fit is the response in the form that a scan gives it, so that a later correction can take either.
func (c *correcting) fit() report.Fit {
	fit := report.Fit{Slopes: report.Matrix{}, Uncertainties: report.Matrix{}}
	for knob, name := range c.space.Names {
		fit.Slopes[name], fit.Uncertainties[name] = map[string]float64{}, map[string]float64{}
		for i, reading := range c.readings.all {
			if reading.out == "" {
				fit.Slopes[name][reading.name] = channel.Significant(c.response.slopes.At(i, knob), 6)
				fit.Uncertainties[name][reading.name] = channel.Significant(c.response.slopeError(i, knob), 2)
			}
		}
	}
	return fit
}

// recall takes the response of an earlier run, and leaves out the readings that it does not cover.
func (c *correcting) recall(ctx context.Context) error {
	matrix, _, err := c.stage.Workspace.Response(ctx, c.Response)
	if err != nil {
		return err
	}
	count := len(c.readings.all)
	c.response = response{slopes: mat.NewDense(count, len(c.Knobs), nil)}
	for i := range c.readings.all {
		reading := &c.readings.all[i]
		for knob, name := range c.space.Names {
			slope, known := matrix[name][reading.name]
			c.response.slopes.Set(i, knob, slope)
			if !known && reading.out == "" {
				reading.out = "not in the response"
			}
		}
		if mat.Norm(c.response.slopes.RowView(i), 1) == 0 && reading.out == "" {
			reading.out = "does not respond"
		}
	}
	return c.readings.enough()
}
