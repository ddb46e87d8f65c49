// Package device says what readings mean for a channel that is written: whether its set value can be believed,
// whether it is ready, moving or has arrived, and what halts it. It writes nothing itself.
package device

import (
	"fmt"
	"math"
	"slices"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
)

// Readings are by the names that Watched gave.
type Readings = map[string]channel.Reading

// Watched lists what is read to see where a target stands: itself, any readback, and its device's status.
func Watched(t *envelope.Target) []string { return append(Values(t), statusChannels(t)...) }

// Values lists the target itself, unless it is a command, and then any readback.
func Values(t *envelope.Target) (names []string) {
	if !t.Info.Command {
		names = append(names, t.Channel)
	}
	if t.Rule.Readback != "" {
		names = append(names, t.Rule.Readback)
	}
	return names
}

// HasPlaceholder reports whether the target's set value may say nothing about the hardware: it looks like
// a placeholder, and the readback, or else the read value, is not within tolerance of it.
func HasPlaceholder(t *envelope.Target, readings Readings) bool {
	own := readings[t.Channel]
	if !own.Unset {
		return false
	}
	witness := own
	if t.Rule.Readback != "" {
		witness = readings[t.Rule.Readback]
	}
	shows, _ := t.Shown(own.Set)
	echo := witness.Unset && witness.Value.Equal(witness.Set) // a write-only attribute reads as it was set
	return witness.Err != nil || witness.Severity == channel.Invalid || echo || !Agrees(t, witness.Value, shows)
}

// Agrees reports whether a reading is within the target's tolerance of what was written.
func Agrees(t *envelope.Target, got, want channel.Value) bool {
	near := func(a, b float64) bool { return math.Abs(a-b) <= t.Rule.Tolerance+1e-12*math.Abs(b) }
	switch {
	case want.Kind == channel.KindNumber && (got.Kind == channel.KindNumber || got.Kind == channel.KindEnum):
		return near(got.Number, want.Number)
	case want.Kind == channel.KindEnum && got.Kind == channel.KindNumber:
		return got.Number == want.Number
	case want.Kind == channel.KindNumbers && got.Kind == channel.KindNumbers:
		return slices.EqualFunc(got.Numbers, want.Numbers, near)
	}
	return t.Info.Same(got, want)
}

// NotArrived says why readings do not show the target at a value, or "". final means that waiting will not help.
func NotArrived(t *envelope.Target, readings Readings, want channel.Value) (why string, final bool) {
	own := readings[t.Channel]
	switch held, trouble := Held(t, readings), trouble(t, readings, want); {
	case own.Err != nil:
		return "it cannot be read: " + own.Err.Message, true
	case own.Disabled:
		return "the record is disabled", true
	case Moving(t, readings):
		return "it is still moving" + at(t, readings), false
	case own.Severity == channel.Invalid:
		return "it is INVALID (" + own.Status + ")", true
	case trouble != "":
		return trouble, true
	case isSet(t, readings, "SET"):
		return held, true
	case !t.Info.Command && !isMomentary(t, own.Setpoint(), want) && !Agrees(t, own.Setpoint(), want):
		return "it reads " + t.Quantity(own.Setpoint()), false
	}
	shows := shown(t, want)
	if t.Rule.Readback == "" || shows.IsZero() || t.Trigger {
		return "", false
	}
	switch back := readings[t.Rule.Readback]; {
	case back.Err != nil || back.Severity == channel.Invalid:
		return fmt.Sprintf("of its readback %s, %s", back.Channel, back.Finding()), false
	case back.Disabled:
		return fmt.Sprintf("its readback %s is disabled", back.Channel), true
	case !Agrees(t, back.Value, shows) && shows.Kind != channel.KindNumber && shows.Kind != channel.KindNumbers:
		return fmt.Sprintf("its readback %s reads %s, and not %s", back.Channel, back.Value, shows), false
	case !Agrees(t, back.Value, shows):
		return fmt.Sprintf("its readback %s reads %s, and the tolerance is %v", back.Channel, t.Quantity(back.Value), t.Rule.Tolerance), false
	}
	return "", false
}

// isMomentary reports whether a channel that reads now, after a put of want, need not have kept that value.
func isMomentary(t *envelope.Target, now, want channel.Value) bool {
	button := t.Info.Motor != nil && !hasTarget(t) && now.Equal(t.Now)
	return t.Trigger || button || !t.Rule.Restore && (want.Kind == channel.KindEnum || LooksReset(t, now))
}

// LooksReset reports whether a channel is back where the plan found it, as a command that resets itself would be.
func LooksReset(t *envelope.Target, now channel.Value) bool {
	return !hasTarget(t) && now.Equal(t.Now) && (now.Kind == channel.KindEnum || now.Equal(channel.Number(0)))
}

// Position is where the hardware is, as its readback tells. It is zero if there is no valid one.
func Position(t *envelope.Target, readings Readings) channel.Value {
	back := readings[t.Rule.Readback]
	if !t.Separate || back.Err != nil || back.Severity == channel.Invalid {
		return channel.Value{}
	}
	return back.Value
}

// Alarm names the MINOR or MAJOR alarm of a target's readback or of the target itself, or its device's own, or is "".
func Alarm(t *envelope.Target, readings Readings) string {
	for _, severity := range []channel.Severity{channel.Major, channel.Minor} {
		for _, name := range slices.Backward(Values(t)) {
			if r := readings[name]; r.Err == nil && r.Severity == severity {
				return fmt.Sprintf("%s is in %s alarm (%s) at %s", name, severity, r.Status, t.Quantity(r.Value))
			}
		}
	}
	if on := limitSwitch(t, readings); on != "" {
		return t.Channel + " is on its " + on
	}
	if state := State(t, readings); state == "ALARM" || state == "FAULT" {
		return "the device of " + t.Channel + " is in " + state
	}
	return ""
}
