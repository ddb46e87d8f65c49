// Package twin rehearses a plan on a stand-in for the machine: the same actions, through a writer of its own.
package twin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
	"tandem/internal/machine/envelope"
)

// Bounds on a rehearsal, so that the approver is not kept waiting.
const (
	mostPoints  = 1000
	longest     = time.Minute
	longestFree = 4 * time.Minute // for a plan that chooses its own moves, and so cannot be thinned
	longestTurn = 5 * time.Minute // that it waits for
)

// A Twin is a stand-in for the machine, on which plans run first.
type Twin struct {
	Name string
	// Open returns the twin under the machine's own channel names.
	Open func(context.Context) (*channel.Router, error)
	// Reserve waits until no other rehearsal is using the twin. It is nil where each gets a copy of its own.
	Reserve func(context.Context) (release func(), err error)
	// Beam holds while the twin has beam.
	Beam *channel.Condition
	// Settle is how long after a write its readings are still those of before.
	Settle time.Duration
}

// A Plan is what is rehearsed.
type Plan struct {
	Actions action.List
	Survey  action.Survey
	Targets []envelope.Target
	Steps   []action.Step
	Machine channel.Driver
	Live    bool // the machine is not the simulator
}

// Rehearse runs a plan on the twin from the machine's present values, and leaves the twin as it was found.
func (t *Twin) Rehearse(ctx context.Context, plan Plan) *Prediction {
	prediction := &Prediction{Twin: t.Name}
	if err := t.rehearse(ctx, plan, prediction); err != nil {
		prediction.Failure = err.Error()
	}
	return prediction
}

func (t *Twin) rehearse(ctx context.Context, plan Plan, prediction *Prediction) error {
	if t.Reserve != nil {
		waiting, cancel := context.WithTimeoutCause(ctx, longestTurn, fmt.Errorf("other rehearsals kept the twin for more than %s", longestTurn))
		defer cancel()
		release, err := t.Reserve(waiting)
		if err != nil {
			return err
		}
		defer release()
	}
	allowed := longest
	if slices.ContainsFunc(plan.Steps, func(step action.Step) bool { return step.Freedom != nil }) {
		allowed = longestFree
	}
	ctx, cancel := context.WithTimeoutCause(ctx, allowed, fmt.Errorf("it took more than %s", allowed))
	defer cancel()
	router, err := t.Open(ctx)
	if err != nil {
		return err
	}
	defer router.Close()
	doubles, err := findDoubles(ctx, router, plan)
	if err != nil {
		return err
	}
	r := &rehearsal{Twin: t, router: router, prediction: prediction, doubles: map[string]envelope.Target{}, places: map[string]int{}}
	for _, double := range doubles {
		r.doubles[double.ID] = double
	}
	return r.run(ctx, plan, doubles)
}

// findDoubles gives each target as the twin has it, and refuses a twin that a live server may answer for.
func findDoubles(ctx context.Context, twin *channel.Router, plan Plan) (doubles []envelope.Target, err error) {
	var names []string
	liveServers := map[string]bool{}
	for _, t := range plan.Targets {
		names = append(names, t.Channel)
		liveServers[t.Info.Server] = t.Info.Server != "" && plan.Live
	}
	// A gateway, or a second address of the same server, shows in the time stamps. The live
	// machine is read on both sides of the twin, in case a record processes meanwhile.
	before := plan.Machine.Read(ctx, names)
	readings := twin.Read(ctx, names)
	after := plan.Machine.Read(ctx, names)
	for i, info := range twin.Resolve(ctx, names) {
		stamp := readings[i].Time
		switch {
		case info.Err != nil || readings[i].Err != nil && !info.Command:
			return nil, fmt.Errorf("the twin lacks %s", names[i])
		case liveServers[info.Server]:
			return nil, fmt.Errorf("%s answers for both the twin and the live machine, so nothing was rehearsed", info.Server)
		case info.Obstacle != "":
			return nil, fmt.Errorf("%s cannot be written on the twin: %s", names[i], info.Obstacle)
		case plan.Live && !stamp.IsZero() && (stamp.Equal(before[i].Time) || stamp.Equal(after[i].Time)):
			return nil, fmt.Errorf("%s has the same time stamp on the twin as on the live machine, so it may be the live channel, and nothing was rehearsed", names[i])
		}
		double := plan.Targets[i]
		double.Range = double.Range.Widened(double.Now).Widened(double.Old)
		double.Info, double.Invalid, double.Group = info, false, 1
		double.Now, double.Old = readings[i].Setpoint(), readings[i].Setpoint()
		double.Rule.Requires = nil // they are about the machine's state, which the twin need not share
		double.Rule.Halt, double.Follows = nil, false
		doubles = append(doubles, double)
	}
	dropMissingReadbacks(ctx, twin, doubles)
	return doubles, nil
}

// dropMissingReadbacks reads them all at once, since each that the twin lacks takes a whole time-out.
func dropMissingReadbacks(ctx context.Context, twin *channel.Router, doubles []envelope.Target) {
	var readbacks []string
	for _, t := range doubles {
		readbacks = append(readbacks, t.Rule.Readback)
	}
	readings := channel.ByName(twin.Read(ctx, slices.DeleteFunc(readbacks, func(name string) bool { return name == "" })))
	for i := range doubles {
		t := &doubles[i]
		if readings[t.Rule.Readback].Err != nil {
			t.Rule.Readback, t.Separate, t.ShowsOnly = "", false, false
		}
		t.Readback = device.Position(t, readings)
	}
}
