package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"tandem/internal/gate"
	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/device"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// An execution is one run of a plan, from one claim of its lease to the end of that. It is the host of the plan's actions.
type execution struct {
	*Runner
	active  *run.Active
	request Request
	from    store.Reader

	effects   bool // old values are journalled
	concluded bool // the outcome is written, and says how the machine was left

	proposal *Proposal
	writer   *writer.Writer
	stage    *action.Stage
	result   report.Result
	progress progress
	trips    trips

	auditedHalts int // of the present writer

	described   measure.Legend // the files that have gone into the run's account
	nextAccount time.Time
}

// openWriter opens a writer on a proposal's envelope. A stop waits for this run until
// the writer has halted, or the function returned is called.
func (x *execution) openWriter(ctx context.Context, p *Proposal) (closeWriter func(), err error) {
	acknowledge, err := x.gate.Writing()
	if err != nil {
		return nil, err
	}
	router := x.machine.Router
	ctx, stopWatching := context.WithCancel(ctx)
	config := writer.Config{Driver: router, Timeout: router.Timeout, Limits: x.machine.LimitsNow, Halted: x.active.Halted(), MayPut: x.active.Check}
	w := writer.Open(ctx, config, p.envelope())
	// A writer that has halted its devices never moves one again, so the stop need not wait for a store that may be locked.
	forget := context.AfterFunc(x.active.Halted(), func() {
		w.Quiet()
		acknowledge()
	})
	periods := func(ctx context.Context, names []string) map[string]time.Duration {
		return device.Periods(ctx, router, names)
	}
	if x.active.Scalars == nil {
		x.active.Scalars = map[string]any{}
	}
	x.proposal, x.writer, x.progress, x.trips, x.auditedHalts = p, w, progress{}, trips{}, 0
	x.stage = &action.Stage{Survey: p.survey.Survey, Writer: w, Meter: measure.NewMeter(w, p.survey.Readings, periods), Driver: router,
		Host: x, Files: x.active, Active: x.active, Steps: p.steps, Result: &x.result, Scalars: x.active.Scalars}
	x.result.Skipped = p.Skip
	if p.Undoes != "" {
		x.result.Notes = channel.Distinct(append(x.result.Notes, p.undoNotes(x.request.ApprovedBy != nil)...))
	}
	return func() {
		forget()
		stopWatching()
		acknowledge()
	}, nil
}

// carryOut runs a proposal's remaining actions, and concludes unless it must ask again.
func (x *execution) carryOut(ctx context.Context, p *Proposal) error {
	if err := x.gate.Allows(x.from, ""); err != nil && !x.effects {
		return err
	}
	closeWriter, err := x.openWriter(ctx, p)
	if err != nil {
		return err
	}
	defer closeWriter()
	defer x.accountAtEnd()
	err = x.runActions(ctx)
	if _, again := errors.AsType[*askAgain](err); !again {
		return x.conclude(err)
	}
	// The action under way will start again from its stored points, and sum them up then.
	x.result.Tables = slices.DeleteFunc(x.result.Tables, func(t report.Table) bool { return t.Action == x.stage.Number })
	x.collect()
	x.active.Blocks = append(x.active.Blocks, x.stage.Charts[:x.progress.charts]...)
	x.active.Result, _ = json.Marshal(x.result) // it holds only plain data
	if stored := x.report(true); stored != nil {
		return stored
	}
	return err
}

func (x *execution) runActions(ctx context.Context) error {
	for stage := x.stage; stage.Next < len(stage.Steps); {
		number := stage.Steps[stage.Next].Action
		if err := x.announceAction(number); err != nil {
			return err
		}
		var a action.Action
		if number > 0 {
			a = x.proposal.Plan.Actions[number-1]
		}
		if err := stage.Run(ctx, a); err != nil {
			return err
		}
	}
	if x.proposal.Undoes != "" { // what an undo has put back stays back, and its conclusion names what has moved since
		return nil
	}
	return x.writer.Verify()
}

// announceAction records the intent of an action, with its ranges, before its first write.
func (x *execution) announceAction(number int) error {
	view := x.proposal.view(number)
	x.startProgress(view)
	writes := view.Writes
	for _, group := range x.proposal.Groups {
		if !slices.Contains(group.Actions, number) {
			continue
		}
		for _, other := range group.Actions {
			if member := x.proposal.view(other); other != number && member.Chosen {
				writes = slices.Concat(writes, member.Writes)
			}
		}
	}
	if len(writes) == 0 {
		return x.report(true)
	}
	return x.record(func(tx *store.Tx) error {
		return gate.Audit(tx, x.active.Requester(), "plan.action", x.active.ID, view.Text, map[string]any{"action": number, "writes": writes})
	})
}

// collect adds what the writer has counted and seen to the result. Its warnings, which are about the machine, stand first.
func (x *execution) collect() {
	x.result.Puts += x.writer.Puts()
	var settling []writer.Settling
	for _, t := range x.proposal.chosen() {
		settling = append(settling, x.writer.Status(t.ID).Settling)
	}
	x.result.NoteSlow(settling)
	for i, r := range x.result.Reads {
		x.result.Reads[i].Units = cmp.Or(r.Units, x.proposal.survey.Readings[r.Channel].Units)
	}
	others := x.result.Warnings
	x.result.Warnings = x.writer.Warnings()
	x.result.Warn(others...)
}

// errPaused interrupts a step for a pause that a person asked for.
var errPaused = errors.New("paused")

// Ready implements action.Host.
func (x *execution) Ready(ctx context.Context) error {
	if err := x.active.Check(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if x.active.Asked() == run.Pause {
		return errPaused
	}
	return x.report(false)
}

// Idle implements action.Host.
func (x *execution) Idle() func() { return x.active.Idle() }

// Arrived implements action.Host.
func (x *execution) Arrived(context.Context, []writer.Setting, []string) error { return nil }
