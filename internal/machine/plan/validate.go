package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"tandem/internal/machine/channel"
)

// must is an error unless the condition holds.
func must(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (s Seconds) validate(key string) error {
	return must(s >= 0 && s <= maxSeconds, "%q must be from 0 seconds to 7 days", key)
}

func (g Guard) validate() error {
	return cmp.Or(g.Validate(), g.Hold.validate("hold"), g.MaxPause.validate("max_pause"),
		must(g.Hold < g.longestPause(), `"hold" must be shorter than "max_pause", which is %s`, g.longestPause()))
}

func (g Guard) longestPause() Seconds { return cmp.Or(g.MaxPause, 600) }

// validate checks an action, and puts its keywords in their one spelling.
func (a *Action) validate() error {
	samples := or(a.Samples, 1)
	err := cmp.Or(a.Dwell.validate("dwell"), a.Interval.validate("interval"), a.Timeout.validate("timeout"), or(a.Seconds, 0).validate("seconds"),
		must(samples >= 1 && samples <= maxSamples, `"samples" must be from 1 to %d`, maxSamples))
	if err != nil {
		return err
	}
	oneSubject := must((a.Channel == "") != (len(a.ForEach) == 0), `a %s needs either "channel" or "for_each"`, a.Type)
	switch a.Type {
	case "read":
		if a.Channel != "" {
			a.Channels, a.Channel = append(a.Channels, a.Channel), ""
		}
		return must(len(a.Channels) > 0, `a read needs "channels"`)
	case "write":
		if len(a.Writes) > 0 {
			return cmp.Or(must(len(a.subjects()) == 0 && a.Value.IsZero(), `a write with "writes" takes no "channel", "for_each" or "value"`),
				must(!slices.Contains(a.written(), ""), `each of "writes" needs a "channel"`))
		}
		return oneSubject
	case "wait":
		if a.Until != nil {
			return cmp.Or(a.Until.Validate(), must(a.Timeout > 0 && a.Seconds == nil, `a wait with "until" needs a "timeout", and no "seconds"`))
		}
		return must(a.Seconds != nil && a.Timeout == 0, `a wait needs "seconds", or "until" and "timeout"`)
	case "scan":
		if a.Outer != nil {
			if err := cmp.Or(must(a.Outer.Channel != "" && a.Channel != "", `a grid needs two channels, and no "for_each"`), a.Outer.validate()); err != nil {
				return fmt.Errorf("outer: %w", err)
			}
		}
		return cmp.Or(oneSubject, a.Axis.validate())
	case "cycle":
		cycles, decay := or(a.Cycles, 1), or(a.Decay, 1)
		return cmp.Or(oneSubject, must(cycles >= 1 && cycles <= 1000, `"cycles" must be from 1 to 1000`),
			must(decay > 0 && decay <= 1, `"decay" must be more than 0 and at most 1`),
			must(a.Value.IsZero() || a.Value.Kind == channel.KindNumber, `a cycle's "value" must be a number`))
	}
	return a.validateSearch()
}

func (x Axis) validate() error {
	if len(x.Values) > 0 {
		return must(x.Start == nil && x.Stop == nil && x.Steps == 0, `a scan with "values" takes no "start", "stop" or "steps"`)
	}
	return cmp.Or(must(x.Start != nil && x.Stop != nil, `a scan needs "start", "stop" and "steps", or "values"`),
		must(x.Steps >= 2 && x.Steps <= maxSteps || x.Steps == 1 && or(x.Start, 0) == or(x.Stop, 0),
			`"steps" counts both ends, and must be from 2 to %d`, maxSteps))
}

func (a *Action) validateSearch() error {
	if len(a.Knobs) == 0 || len(a.Knobs) > 100 || a.Objective == nil || len(a.Objective.Read) == 0 {
		return errors.New(`an optimize needs 1 to 100 "knobs", and an "objective" with channels to "read"`)
	}
	for _, k := range a.Knobs {
		if k.Channel == "" || k.Min == nil || k.Max == nil || *k.Min >= *k.Max {
			return errors.New(`each knob needs a "channel", and a "min" below its "max"`)
		}
	}
	o := a.Objective
	o.Goal, o.Combine, a.Keep = word(o.Goal), cmp.Or(word(o.Combine), "mean"), cmp.Or(word(a.Keep), "best")
	return cmp.Or(must(o.Goal == "minimize" || o.Goal == "maximize", `the objective's "goal" must be minimize or maximize`),
		must(slices.Contains([]string{"mean", "sum", "rms", "max_abs"}, o.Combine), `"combine" must be mean, sum, rms or max_abs`),
		must(a.Keep == "best" || a.Keep == "original", `"keep" must be best or original`),
		must(a.MaxEvaluations >= 2 && a.MaxEvaluations <= 10_000, `"max_evaluations" must be from 2 to 10000`))
}
