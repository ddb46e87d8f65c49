package device

import (
	"fmt"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/limits"
)

// field names another field of a motor's record, over the same protocol. It is "" if the target has no such field.
func field(t *envelope.Target, name string) string {
	if motor := t.Info.Motor; motor == nil || name == "" || name != motor.Readback && !slices.Contains(motor.Fields, name) {
		return ""
	}
	record, _, _ := strings.Cut(t.Channel, ".")
	return record + "." + name
}

// isSet reports whether a field of a motor's record reads anything but 0.
func isSet(t *envelope.Target, readings Readings, name string) bool {
	return readings[field(t, name)].Value.Number != 0
}

// statusChannels lists what tells whether a target's device is ready, moving or in trouble.
func statusChannels(t *envelope.Target) (names []string) {
	if t.Info.State != "" {
		names = append(names, t.Info.State)
	}
	if t.Info.Motor == nil {
		return names
	}
	for _, name := range t.Info.Motor.Fields {
		if name != "STOP" {
			names = append(names, field(t, name))
		}
	}
	return names
}

// Recognize fills in what a motor record makes plain, where the limits do not say: its readback, its tolerance and its halt.
func Recognize(t *envelope.Target) {
	motor := t.Info.Motor
	if motor == nil {
		return
	}
	if t.Rule.Readback == "" {
		t.Rule.Readback = field(t, motor.Readback)
	}
	if t.Rule.Lines["tolerance"] == 0 {
		t.Rule.Tolerance = max(t.Rule.Tolerance, motor.Deadband)
	}
	if stop := field(t, "STOP"); t.Rule.Halt == nil && stop != "" {
		t.Rule.Halt = &limits.Halt{Channel: stop, Value: channel.Number(1)}
	}
}

// State is that of a target's TANGO device, or "".
func State(t *envelope.Target, readings Readings) string { return readings[t.Info.State].Value.Text }

// MayConfirmItself reports whether a target has no readback, but a read value apart from its set value.
func MayConfirmItself(t *envelope.Target) bool {
	return t.Info.ReadsBack && t.Rule.Readback == "" && t.Keeps()
}

// Moving reports whether the device itself says that it is on its way.
func Moving(t *envelope.Target, readings Readings) bool {
	if done := readings[field(t, "DMOV")].Value; !done.IsZero() {
		return done.Number == 0
	}
	own := readings[t.Channel]
	if own.Status == "CHANGING" || readings[t.Rule.Readback].Status == "CHANGING" {
		return true
	}
	// A motion from before the plan is no concern of a setting that has been taken, such as a speed.
	unrelated := t.State == "MOVING" && Agrees(t, own.Value, own.Setpoint())
	return State(t, readings) == "MOVING" && !unrelated
}

// Held says why a motor would not make a move that it is given, or "".
func Held(t *envelope.Target, readings Readings) string {
	const goState = 3 // of Stop, Pause, Move and Go
	mode := readings[field(t, "SPMG")]
	switch {
	case mode.Err != nil || readings[field(t, "SET")].Err != nil:
		return "the mode of its motor cannot be read"
	case isSet(t, readings, "SET"):
		return "its motor is in Set mode, where a write redefines the position and moves nothing; put SET to Use"
	case !mode.Value.IsZero() && mode.Value.Number != goState && mode.Value.Text != "Go":
		return fmt.Sprintf("its motor's SPMG is %s, which would hold this move or the next; put it to Go", mode.Value)
	}
	return ""
}

// NotReady says why a target must not be written now, or "". A device in FAULT is still given its way back.
func NotReady(t *envelope.Target, readings Readings, back bool) string {
	if State(t, readings) == "FAULT" && isPosition(t) && !back {
		return "its device is in FAULT"
	}
	return Held(t, readings)
}

// HasStatus reports whether NotReady may have anything to say about a target.
func HasStatus(t *envelope.Target) bool {
	return t.Info.Motor != nil || t.Info.State != "" && isPosition(t)
}

func isPosition(t *envelope.Target) bool { return t.Keeps() && t.Info.Kind == channel.KindNumber }

// limitSwitch names the switch that a motor is on, or is "".
func limitSwitch(t *envelope.Target, readings Readings) string {
	switch {
	case isSet(t, readings, "HLS"):
		return "high limit switch"
	case isSet(t, readings, "LLS"):
		return "low limit switch"
	}
	return ""
}

// Diverted reports whether something else has stopped a motor, or sent it elsewhere, after a put of want in place of before.
// The record itself changes its target only on a limit switch, or back to the last one at a soft limit.
func Diverted(t *envelope.Target, readings Readings, before, want channel.Value) bool {
	now := readings[t.Channel].Value
	return hasTarget(t) && !Agrees(t, now, want) && !now.Equal(before) && limitSwitch(t, readings) == ""
}

// hasTarget reports whether the channel is a motor's position, and not a button such as its home search.
func hasTarget(t *envelope.Target) bool { return t.Info.Motor != nil && t.Info.Motor.Readback != "" }

// trouble says what a device that has come to rest reports against a move to want, or "". Waiting will not mend it.
func trouble(t *envelope.Target, readings Readings, want channel.Value) string {
	if state := State(t, readings); state == "FAULT" && (t.State != state || isPosition(t)) || state == "ALARM" && t.State != state {
		return "its device is in " + state + at(t, readings)
	}
	if !hasTarget(t) || want.IsZero() {
		return ""
	}
	position, own := Position(t, readings), readings[t.Channel].Value
	ahead := "HLS"
	if want.Number < position.Number {
		ahead = "LLS"
	}
	switch reverted := !Agrees(t, own, want); {
	case limitSwitch(t, readings) != "" && (reverted || isSet(t, readings, ahead)) && !Agrees(t, position, want):
		return "it is on its " + limitSwitch(t, readings) + at(t, readings)
	case reverted:
		return fmt.Sprintf("its target is now %s: it was stopped, was sent elsewhere, or met a soft limit", t.Quantity(own))
	}
	return ""
}

func at(t *envelope.Target, readings Readings) string {
	if position := Position(t, readings); !position.IsZero() {
		return ", at " + t.Quantity(position)
	}
	return ""
}

// Check completes a target from its device's present state, and says why it cannot be written if that is so.
// related describes its readback and the channel of its halt.
func Check(t *envelope.Target, readings Readings, related map[string]channel.Info) error {
	own := readings[t.Channel]
	t.State = State(t, readings)
	// A device that is RUNNING by itself, as a function generator does, may only be passing through its set value.
	t.Follows = MayConfirmItself(t) && t.State != "RUNNING" && own.Severity != channel.Invalid && Agrees(t, own.Value, own.Set)
	if why := Held(t, readings); why != "" {
		return envelope.Unsafe.New("%s cannot be written: %s", t.Channel, why)
	}
	if err := matchStates(t, related[t.Rule.Readback], readings[t.Rule.Readback].Value); err != nil {
		return err
	}
	return checkHalt(t, related)
}

// checkHalt refuses a halt in the limits that would not work. A motor whose own STOP would not is left without one.
func checkHalt(t *envelope.Target, related map[string]channel.Info) error {
	halt := t.Rule.Halt
	if halt == nil {
		return nil
	}
	info := related[halt.Channel]
	why := info.Obstacle
	if _, err := info.Fit(halt.Channel, halt.Value); info.Err != nil {
		why = info.Err.Message
	} else if err != nil {
		why = err.Error()
	}
	switch {
	case why == "":
	case t.Rule.Lines["halt"] == 0:
		t.Rule.Halt = nil
	default:
		return envelope.Unsafe.New("%s cannot be written, since its halt, %s, would not work: %s", t.Channel, halt, why).
			WithHint("Correct halt on line %d of %s.", t.Rule.Lines["halt"], limits.FileName)
	}
	return nil
}
