package plan

import (
	"fmt"
	"strconv"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
)

// Title names a plan in a list: by its description, or else by its actions.
func (p Plan) Title() string {
	if p.Description != "" {
		return p.Description
	}
	return block.Some(cells(p.Actions, Action.describe), "; ")
}

func (x Axis) describe() string {
	text := fmt.Sprintf("from %v to %v in %s", or(x.Start, 0), or(x.Stop, 0), count(x.Steps, "point"))
	if len(x.Values) > 0 {
		var values []string
		for _, v := range x.Values {
			values = append(values, v.String())
		}
		text = "through " + block.Some(values, ", ")
	}
	if x.Relative {
		text += " about its present value"
	}
	return text
}

// describe puts an action in words, from its keys alone.
func (a Action) describe() string {
	subject := a.Channel
	if subject == "" {
		subject = "each of " + count(len(a.ForEach), "channel")
	}
	var parts []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	switch a.Type {
	case "read":
		add(true, "read %s", block.Some(a.Channels, ", "))
	case "wait":
		add(a.Until == nil, "wait %s", or(a.Seconds, 0))
		add(a.Until != nil, "wait until %s, for at most %s", a.Until, a.Timeout)
	case "write":
		add(len(a.Writes) > 0, "set %s together", count(len(a.Writes), "channel"))
		add(len(a.Writes) == 0 && a.Value.IsZero(), "send %s", subject)
		add(!a.Value.IsZero() && !a.Relative, "set %s to %s", subject, a.Value)
		add(!a.Value.IsZero() && a.Relative, "change %s by %s", subject, a.Value)
	case "scan":
		add(true, "scan %s %s", subject, a.Axis.describe())
		add(a.Outer != nil, "for %s %s", or(a.Outer, Axis{}).Channel, or(a.Outer, Axis{}).describe())
	case "cycle":
		add(true, "cycle %s %s", subject, count(or(a.Cycles, 3), "time"))
		add(a.Decay != nil, "each swing %v of the last", or(a.Decay, 1))
	default:
		o := a.Objective
		add(true, "%s the %s of %s", o.Goal, o.Combine, block.Some(o.Read, ", "))
		add(o.Target != 0, "less %v", o.Target)
		add(true, "with %s in at most %d evaluations", count(len(a.Knobs), "knob"), a.MaxEvaluations)
		add(true, "then keep the %s point", a.Keep)
	}
	add(a.Dwell > 0, "dwell %s", a.Dwell)
	add(or(a.Samples, 1) > 1, "%d samples a point", or(a.Samples, 1))
	add(len(a.Read) > 0, "reading %s", block.Some(a.Read, ", "))
	return strings.Join(parts, ", ")
}

func (g Guard) describe(now channel.Reading) string {
	text := fmt.Sprintf("Guard: pause unless %s", g.Condition)
	if g.Park {
		text += ", parked at the starting values"
	}
	text += fmt.Sprintf("; resume %s after it recovers; cancel after %s", g.Hold, g.longestPause())
	if !g.Holds(now) {
		text += ". It does not hold now: " + found(now)
	}
	return text + "."
}

// found says what a condition's channel showed.
func found(r channel.Reading) string {
	switch {
	case r.Err != nil:
		return "it cannot be read"
	case r.Severity == channel.Invalid:
		return "it is INVALID"
	}
	return strings.TrimSpace("it is " + r.Value.String() + " " + r.Units)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
