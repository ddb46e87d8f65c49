package action

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/mat"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
	"tandem/internal/machine/tune"
)

// A step is worth taking if it should lower the distance by this share: with "until" to reach, and without.
const (
	worthTrying = 0.01
	worthGoing  = 0.05
)

// A correctionState is a setting of the knobs, and what was read there.
type correctionState struct {
	knobs, values []float64
}

// correcting is a correction under way.
type correcting struct {
	*Correct
	stage    *Stage
	space    *Space
	readings *corrected
	response response
	linear   *tune.Linear

	table       *measure.Table
	first, last correctionState
	iterations  int
	late        []string
	visits      visits
	leastWait   time.Duration
}

// Run implements Action.
func (a *Correct) Run(ctx context.Context, s *Stage) error {
	var shortfall error
	err := s.each(func(step Step) error {
		readings, err := a.readings(s.Survey)
		if err != nil {
			return err
		}
		c := &correcting{Correct: a, stage: s, space: step.Space, readings: readings}
		ending, err := c.correct(ctx)
		c.conclude(ctx, err == nil)
		if err == nil {
			shortfall = c.judge(ending)
		}
		return err
	})
	return cmp.Or(err, s.fallShort(shortfall))
}

// correct leaves the knobs at the best state that it has seen. It says why it went no further, unless the target was met.
func (c *correcting) correct(ctx context.Context) (ending string, err error) {
	c.first.knobs = c.space.Start(c.stage.Writer.Status)
	// All that follows is judged against the first readings, which may still be following another run's last move.
	mayLag := func(name string) bool { return !c.stage.Readings[name].Instant }
	if valueOr(c.Settle, true) && slices.ContainsFunc(c.readings.channels(), mayLag) {
		c.leastWait = measure.Horizon
	}
	if c.first.values, err = c.measure(ctx, c.first.knobs, "", nil); err != nil {
		return "", err
	}
	c.leastWait = 0
	c.readings.hold(c.first.values)
	if c.last = c.first; c.met(c.first) {
		return "", nil
	}
	if c.Response != "" {
		err = c.recall(ctx)
	} else {
		err = c.probe(ctx, c.first)
	}
	if err != nil {
		return "", err
	}
	c.table = &measure.Table{Name: "correct", Set: c.space.Names, Reads: c.readings.names(), Derived: []string{"rms"},
		Units: map[string]string{"rms": strings.TrimSpace(c.units())}}
	if err := c.stage.openTable(c.table, c.MaxIterations+1); err != nil {
		return "", err
	}
	c.table.Rows = nil // one that was interrupted starts again
	// Probing took time, so the first step starts from a fresh measurement.
	if err := c.moveTo(ctx, c.first.knobs); err != nil {
		return "", err
	}
	for !c.met(c.last) && ending == "" && err == nil {
		ending, err = c.iterate(ctx)
	}
	return ending, err
}

func (c *correcting) met(state correctionState) bool {
	return c.Until != nil && c.readings.rms(state.values) < *c.Until
}

// iterate takes one step from the best state so far, and goes back there if that made things worse.
func (c *correcting) iterate(ctx context.Context) (ending string, err error) {
	if c.iterations == c.MaxIterations {
		return "it has used its " + report.Count(c.iterations, "step"), nil
	}
	best := c.last
	if c.Until == nil && c.readings.rms(best.values) <= 2*c.noise() {
		return "what was left was noise", nil
	}
	knobs, expected, err := c.solve(best)
	if err != nil {
		return "", err
	}
	worth := worthGoing
	if c.Until != nil {
		worth = worthTrying
	}
	if c.readings.rms(expected) >= c.readings.rms(best.values)*(1-worth*cmp.Or(c.Gain, 1)) {
		return c.outOfReach(best), nil
	}
	c.iterations++
	if err := c.moveTo(ctx, knobs); err != nil {
		return "", err
	}
	// Readings that lag may so far show only part of the step.
	if c.readings.rms(c.last.values) > c.readings.rms(best.values)*(1+worthGoing) && c.hasLagged() {
		if err := c.readAgain(ctx); err != nil {
			return "", err
		}
	}
	if err := c.leaveOutFrozen(best, expected); err != nil {
		return "", err
	}
	before, after := c.readings.rms(best.values), c.readings.rms(c.last.values)
	if after < before {
		return "", nil
	}
	cause := "the readings are noisy or not linear at this scale"
	if c.iterations == 1 && c.Response != "" {
		cause = "the response of run " + c.Response + " may no longer fit the machine"
	} else if c.iterations == 1 {
		cause = "the probe may be too small for the noise, or the readings not linear"
	}
	ending = fmt.Sprintf("step %d took the rms from %.3g to %.3g, where %.3g was expected, so it went back to the best state; %s",
		c.iterations, before, after, c.readings.rms(expected), cause)
	if c.iterations > 1 && after < before*(1+worthGoing) {
		ending = fmt.Sprintf("step %d gained nothing more, and was taken back", c.iterations)
	}
	return ending, c.moveTo(ctx, best.knobs)
}

// readAgain replaces the last state and its row by a measurement after a patient wait.
func (c *correcting) readAgain(ctx context.Context) error {
	if err := c.table.Truncate(c.stage.Files, len(c.table.Rows)-1); err != nil {
		return err
	}
	if err := c.stage.Host.Retake(); err != nil {
		return err
	}
	c.leastWait = patientProbe
	defer func() { c.leastWait = 0 }()
	return c.moveTo(ctx, c.last.knobs)
}

func (c *correcting) hasLagged() bool {
	return slices.ContainsFunc(c.readings.channels(), func(name string) bool { return c.stage.Meter.Delay(name) > 0 })
}

// noise is the rms that the readings' noise alone would give, as far as probing has shown it.
func (c *correcting) noise() float64 {
	if c.response.noise == nil {
		return 0
	}
	astray := make([]float64, len(c.readings.all))
	for i, reading := range c.readings.all {
		astray[i] = reading.target + c.response.noise[i]
	}
	return c.readings.rms(astray)
}

// solve gives the knobs for the next step, and what should be read there. Each knob is scaled by its range, so their units do not matter.
func (c *correcting) solve(from correctionState) (knobs, expected []float64, err error) {
	used, count := c.readings.used(), len(c.space.Names)
	scaled, wanted := mat.NewDense(len(used), count, nil), make([]float64, len(used))
	ranges, low, high := make([]float64, count), make([]float64, count), make([]float64, count)
	for knob, at := range from.knobs {
		ranges[knob] = c.space.High[knob] - c.space.Low[knob]
		low[knob], high[knob] = (c.space.Low[knob]-at)/ranges[knob], (c.space.High[knob]-at)/ranges[knob]
	}
	var uncertainties []float64
	for row, i := range used {
		reading := c.readings.all[i]
		wanted[row] = cmp.Or(c.Gain, 1) * reading.weight * (reading.target - from.values[i])
		for knob := range count {
			scaled.Set(row, knob, reading.weight*c.response.slopes.At(i, knob)*ranges[knob])
			uncertainties = append(uncertainties, reading.weight*c.response.slopeError(i, knob)*ranges[knob])
		}
	}
	if c.linear, err = tune.NewLinear(scaled, c.SingularValues, rms(uncertainties)); err != nil {
		return nil, nil, Untrusted.New("action %d: %w", c.stage.Number, err)
	}
	step := c.linear.Step(wanted, low, high)
	knobs = slices.Clone(from.knobs)
	for knob := range knobs {
		knobs[knob] += step[knob] * ranges[knob]
	}
	knobs = c.rounded(from.knobs, knobs)
	for knob := range step {
		step[knob] = (knobs[knob] - from.knobs[knob]) / ranges[knob]
	}
	expected = slices.Clone(from.values)
	for row, change := range c.linear.Predict(step) {
		expected[used[row]] += change / c.readings.all[used[row]].weight
	}
	return knobs, expected, nil
}

// rounded is the nearest setting to knobs, in which those that have not moved keep every digit.
func (c *correcting) rounded(from, knobs []float64) []float64 {
	nearest := c.space.Nearest(knobs)
	for knob := range knobs {
		if knobs[knob] == from[knob] {
			nearest[knob] = from[knob]
		}
	}
	return nearest
}

// leaveOutFrozen leaves out a reading that has never changed in any digit, although a
// step should have moved it about as far as it moved the others. Only an earlier run's response can hide one.
func (c *correcting) leaveOutFrozen(before correctionState, expected []float64) error {
	var changes []float64
	for _, i := range c.readings.used() {
		changes = append(changes, math.Abs(c.last.values[i]-before.values[i]))
	}
	typical := channel.Median(changes)
	for _, i := range c.readings.used() {
		frozen := c.last.values[i] == c.first.values[i] && before.values[i] == c.first.values[i]
		if c.Response != "" && frozen && typical > 0 && math.Abs(expected[i]-before.values[i]) > typical/10 {
			c.readings.all[i].out = "does not respond"
		}
	}
	return c.readings.enough()
}

func (c *correcting) outOfReach(best correctionState) string {
	var pinned []string
	for knob, at := range best.knobs {
		if at == c.space.Low[knob] || at == c.space.High[knob] {
			pinned = append(pinned, c.space.Names[knob])
		}
	}
	if len(pinned) > 0 {
		return "these knobs are at their bounds: " + block.Some(pinned, ", ")
	}
	distance := func(i int) float64 {
		return c.readings.all[i].weight * math.Abs(best.values[i]-c.readings.all[i].target)
	}
	worst := slices.MaxFunc(c.readings.used(), func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
	return fmt.Sprintf("these knobs can do no better; %s is farthest from its target, by %.3g",
		c.readings.all[worst].name, best.values[worst]-c.readings.all[worst].target)
}

// moveTo measures at a setting, which becomes the last state.
func (c *correcting) moveTo(ctx context.Context, knobs []float64) error {
	values, err := c.measure(ctx, knobs, "all", c.table, numbers(knobs)...)
	if err == nil {
		c.last = correctionState{knobs, values}
	}
	return err
}

// measure moves the knobs as one group and reads. With a table, it adds a row that begins with set.
func (c *correcting) measure(ctx context.Context, knobs []float64, moved string, table *measure.Table, set ...channel.Value) ([]float64, error) {
	s, request := c.stage, c.request(c.readings.channels())
	request.Knob, request.Partial, request.Dwell = moved, true, max(request.Dwell, c.leastWait)
	settings := c.space.Settings(knobs)
	request.Before = c.visits.recall(settings, request.Names)
	p, late, err := s.settledPoint(ctx, settings, request)
	if err != nil {
		return nil, err
	}
	c.visits.note(settings, request.Names, p.Readings)
	c.late = channel.Distinct(append(c.late, late...))
	values := c.readings.take(p, request.Names)
	if err := c.readings.enough(); err != nil || table == nil {
		return values, err
	}
	row := measure.Point{Time: p.Time}
	for _, x := range values {
		row.Readings = append(row.Readings, channel.Reading{Value: channel.Number(x)})
	}
	if len(table.Derived) > 0 {
		table.Add(set, row, channel.Number(channel.Rounded(c.readings.rms(values), 6)))
	} else {
		table.Add(set, row)
	}
	return values, s.Host.Progress()
}

// judge says whether the correction has fallen short of its target.
func (c *correcting) judge(ending string) error {
	s, before, after := c.stage, c.readings.rms(c.first.values), c.readings.rms(c.last.values)
	figure := "rms"
	if len(c.Weights) > 0 {
		figure = "weighted rms"
	}
	went := fmt.Sprintf("the %s distance from the target went from %.3g to %.3g%s in %s", figure,
		before, after, c.units(), report.Count(c.iterations, "step"))
	unimproved := c.iterations > 0 && slices.Equal(c.first.knobs, c.last.knobs)
	switch {
	case c.Until != nil && !c.met(c.last):
		return NotReached.New("action %d did not reach %v: %s, and then %s", s.Number, *c.Until, went, ending)
	case c.Until == nil && unimproved:
		return NotReached.New("action %d made nothing better: %s", s.Number, ending)
	case c.Until == nil:
		went += ", and then " + ending
	case c.iterations == 0:
		went = fmt.Sprintf("the rms distance from the target is %.3g%s, so no step was needed", after, c.units())
	}
	s.Result.Notes = append(s.Result.Notes, fmt.Sprintf("Action %d: %s.", s.Number, went))
	return nil
}

// units are the readings', after a space, if they all have the same.
func (c *correcting) units() string {
	var names []string
	for _, i := range c.readings.used() {
		names = append(names, c.readings.all[i].channel)
	}
	return strings.TrimRight(" "+c.stage.sharedUnits(names), " ")
}

// conclude reports what was measured. If the correction ran to its end, that includes where it left the knobs.
func (c *correcting) conclude(ctx context.Context, whole bool) {
	s := c.stage
	for _, line := range c.readings.leftOut(strings.Join) {
		s.Result.Warn(fmt.Sprintf("Action %d %s.", s.Number, line))
	}
	if s.rehearsing() {
		return
	}
	if c.table != nil {
		s.closeTable(c.table, report.Table{}, block.Chart{})
	}
	if c.Response != "" {
		s.Result.Notes = append(s.Result.Notes, fmt.Sprintf("Action %d: %s.", s.Number, c.describeAge()))
	}
	if !whole {
		return
	}
	s.Scalars["rms_before"] = channel.Rounded(c.readings.rms(c.first.values), 6)
	s.Scalars["rms_after"] = channel.Rounded(c.readings.rms(c.last.values), 6)
	s.Scalars["iterations"] = c.iterations
	for i, r := range c.readings.all {
		if r.out == "" {
			s.Result.Corrected = append(s.Result.Corrected, report.Corrected{Action: s.Number, Channel: r.name, Units: s.Units(r.channel),
				Value: channel.Number(c.last.values[i]), Before: channel.Number(c.first.values[i]), Target: channel.Number(r.target)})
		}
	}
	if !slices.Equal(c.first.knobs, c.last.knobs) {
		s.list(c.space.Settings(c.last.knobs))
	}
	c.draw(ctx)
}
