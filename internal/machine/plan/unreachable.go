package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
)

// The values of Plan.IfUnreachable. Without one, a channel that cannot be read refuses the whole plan.
const (
	AskAboutUnreachable = "ask"
	SkipUnreachable     = "skip"
)

// Faults of a restore some of whose channels cannot be read.
var (
	Incomplete = fault.Define("plan.incomplete", fault.Failed,
		"What was written stays. Restore again once those channels are back, or go back with `tandem undo RUN`.")
	WouldBeIncomplete = fault.Define("plan.would_be_incomplete", fault.Refused,
		"Run it without --approve to decide about the rest, or add --partial.")
)

// CannotBeRead reports whether an error is that of a channel that gave no value.
func CannotBeRead(err error) bool {
	return errors.Is(err, channel.Unreachable) || errors.Is(err, channel.ReadFailed)
}

// checkReachable is the first check of a draft. If the plan allows it, the writes whose channel or readback
// cannot be read are first taken out of the plan, so they are in no envelope, and are listed as unreachable.
func (x *execution) checkReachable(ctx context.Context, d Draft) (*Proposal, error) {
	p, err := x.check(ctx, d)
	if d.Plan.IfUnreachable == "" || d.Resumes != "" || !CannotBeRead(err) {
		return p, err
	}
	var written []string
	for _, a := range d.Plan.Actions {
		written = append(written, loneWrite(a))
	}
	s, err := x.machine.survey(ctx, slices.DeleteFunc(written, func(name string) bool { return name == "" }), nil, nil)
	if err != nil {
		return nil, err
	}
	var rest action.List
	unreachable := slices.Clone(d.Plan.Unreachable)
	for _, a := range d.Plan.Actions {
		if name := loneWrite(a); name != "" && CannotBeRead(s.Unwritable[s.Targets[name]]) {
			unreachable = append(unreachable, name)
		} else {
			rest = append(rest, a)
		}
	}
	if len(rest) == 0 {
		rest = action.List{&action.Wait{Seconds: new(envelope.Seconds)}}
	}
	d.Plan.Actions, d.Plan.Unreachable = rest, channel.Distinct(unreachable)
	return x.check(ctx, d)
}

// loneWrite names the one channel that an action sets, or is "". Channels that move together are never parted.
func loneWrite(a action.Action) string {
	write, isWrite := a.(*action.Write)
	if !isWrite {
		return ""
	}
	if _, combined := action.KnobName(write.Channel); combined {
		return ""
	}
	return write.Channel
}

// unreachableWarning is the sentence with which an approver, and the result, name every channel that is left out.
func (p Plan) unreachableWarning() string {
	return fmt.Sprintf("NOT RESTORED, because the channel or its readback cannot be read (%d): %s.",
		len(p.Unreachable), block.Line(strings.Join(p.Unreachable, ", ")))
}

// incompleteFault is nil unless channels are left out.
func (p Plan) incompleteFault(code *fault.Code) error {
	if len(p.Unreachable) == 0 {
		return nil
	}
	return code.New("%s cannot be reached, and so cannot be restored: %s", report.Count(len(p.Unreachable), "channel"), block.Some(p.Unreachable, ", "))
}

// noteUnreachable puts the channels that were left out first in a run's result.
func (x *execution) noteUnreachable() {
	if p := x.proposal.Plan; len(p.Unreachable) > 0 {
		x.result.Unreachable = p.Unreachable
		x.result.Warnings = slices.Insert(x.result.Warnings, 0, p.unreachableWarning())
	}
}
