package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Changed is the fault of a plan, approved in advance, whose channels or limits changed before it could go on.
var Changed = fault.Define("plan.changed", fault.Refused, "Look at the machine, and run the plan again if it still applies.")

// EventChecked carries the Proposal of a plan that was approved in advance or by policy, and so was not yet shown.
const EventChecked = "plan.checked"

// A Request is the input of a plan's run. One without a Plan undoes or continues the run's subject.
type Request struct {
	Plan     *Plan `json:"plan,omitempty"`
	Continue bool  `json:"continue,omitempty"`
	ByModel  bool  `json:"by_model,omitempty"`

	// ApprovedBy approved it in advance. That never holds for what a model proposes.
	ApprovedBy *run.Person `json:"approved_by,omitempty"`
}

// A Runner carries plans out behind the gate.
type Runner struct {
	machine *Machine
	gate    *gate.Gate
	runs    *run.Runs
}

// Register makes plans a kind of run.
func Register(runs *run.Runs, g *gate.Gate, m *Machine) *Runner {
	r := &Runner{machine: m, gate: g, runs: runs}
	m.runs = runs
	runs.Kinds[Kind] = run.Kind{Run: r.run, Undo: undoSpec, Policy: "write", Result: report.Result{}, Approvals: map[string]any{Kind: Proposal{}}}
	runs.UndoBelow, g.Revisers[Kind] = undoSpec, r.revise
	runs.OnMove, g.HaltAbandoned = append(runs.OnMove, releaseUnused, r.accountForEnd), r.haltAbandoned
	return r
}

func undoSpec(subject run.Run, by run.Undoer) run.Spec {
	return run.Spec{Kind: Kind, Input: Request{ByModel: by.Model, ApprovedBy: by.ApprovedBy}, Subject: subject.ID, Summary: "undo " + subject.ID}
}

// Shown decodes the payload of a plan's approval.
func Shown(ap gate.Approval) (*Proposal, error) {
	p := new(Proposal)
	return p, json.Unmarshal(ap.Payload, p)
}

func (r *Runner) revise(ctx context.Context, ap gate.Approval, edit gate.Edit) (gate.Revision, error) {
	shown, err := Shown(ap)
	if err != nil {
		return gate.Revision{}, err
	}
	draft, err := shown.edited(edit)
	if err != nil {
		return gate.Revision{}, err
	}
	p, err := r.machine.check(ctx, draft, nil)
	if err != nil {
		return gate.Revision{}, err
	}
	r.machine.rehearse(ctx, p)
	return gate.Revision{Summary: p.Summary(), Payload: p, Surprise: p.newsSince(shown)}, nil
}

// newsSince says what an approver who edited one proposal into another has not seen, or "".
func (p *Proposal) newsSince(shown *Proposal) string {
	if differences := p.differences(shown.Targets); differences != "" {
		return differences
	}
	if p.Prediction.Warns() && !shown.Prediction.Warns() {
		return "the rehearsal now warns: " + p.Prediction.Warnings[0]
	}
	if err := p.rehearsalFault(); err != nil && shown.rehearsalFault() == nil {
		return err.Error()
	}
	for _, split := range p.Splits {
		if !slices.Contains(shown.Splits, split) {
			return split
		}
	}
	return ""
}

func (r *Runner) run(ctx context.Context, a *run.Active) error {
	var request Request
	if err := a.Decode(&request); err != nil {
		return err
	}
	if request.ByModel {
		request.ApprovedBy = nil
	}
	x := &execution{Runner: r, active: a, request: request, from: r.runs.DB.Read(ctx), effects: a.Effects, described: measure.Legend{}}
	if a.Result != nil { // it has waited midway for a new approval
		if err := json.Unmarshal(a.Result, &x.result); err != nil {
			return err
		}
	}
	err := x.run(ctx)
	if err == nil || x.concluded || errors.Is(err, run.ErrWaiting) {
		return err
	}
	switch kind := fault.From(err).Kind; {
	case x.effects && kind != fault.Interrupted:
		return run.WasInterrupted.New("the plan cannot go on from where it waited: %s", err)
	case !x.effects && errors.Is(err, run.WasStopped):
		return gate.Stopped.New("%s. Nothing was written.", err)
	case !x.effects && kind == fault.Refused:
		return fmt.Errorf("%w. Nothing was written.", err) //nolint:revive,staticcheck // a sentence for the operator
	}
	return err
}

// run takes the plan from wherever it stands to its end, or to its next wait for a person.
func (x *execution) run(ctx context.Context) error {
	ap, err := gate.Latest(x.from, x.active.ID, Kind)
	if err != nil {
		return err
	}
	if x.effects && x.active.Asked() == run.Cancel {
		return x.cancelWaiting(ap)
	}
	if !ap.Usable() {
		p, err := x.propose(ctx, ap)
		if err != nil {
			return err
		}
		if len(p.chosen()) == 0 && !x.releasesLocks(p) {
			// Nothing was approved, and nothing can be written: a writer that holds no channel has no put to make.
			return x.carryOutReading(ctx, p)
		}
		if ap, err = x.ask(ctx, p, ""); err != nil {
			return err
		}
	}
	for {
		p, err := x.begin(ctx, ap)
		if err == nil {
			err = x.carryOut(ctx, p)
		}
		again, ok := errors.AsType[*askAgain](err)
		if !ok {
			return err
		}
		if ap, err = x.ask(ctx, again.proposal, again.because); err != nil {
			return err
		}
	}
}

// askAgain is the error of a plan whose approval no longer fits the machine.
type askAgain struct {
	proposal *Proposal
	because  string
}

func (*askAgain) Error() string { return "the plan must be approved again" }

// surprised deals with a machine that is not as it was shown or left.
func (x *execution) surprised(p *Proposal, differences string) error {
	if x.request.ApprovedBy != nil {
		return Changed.New("%s", differences)
	}
	p.Notes = append(p.Notes, "Asking again, because "+differences+".")
	return &askAgain{p, differences}
}

// propose makes the run's first proposal.
func (x *execution) propose(ctx context.Context, earlier gate.Approval) (*Proposal, error) {
	var draft Draft
	var err error
	switch {
	case earlier.ID != "":
		return nil, gate.Stale.New("approval %s is %s, or used up", earlier.ID, earlier.State)
	case x.request.Plan != nil:
		draft = Draft{ByModel: x.request.ByModel}
		if draft.Plan, err = x.permitCode(ctx, *x.request.Plan); err == nil {
			draft.Plan, err = x.machine.expand(ctx, draft.Plan)
		}
	case x.request.Continue:
		draft, err = x.continuation(ctx)
	default:
		draft, err = x.undo(ctx)
	}
	if err != nil {
		return nil, err
	}
	return x.checkReachable(ctx, draft)
}

func (x *execution) check(ctx context.Context, d Draft) (*Proposal, error) {
	earlier, err := writer.ReadJournal(x.from, d.Resumes)
	if err != nil {
		return nil, err
	}
	return x.machine.check(ctx, d, earlier)
}

func (x *execution) ask(ctx context.Context, p *Proposal, because string) (ap gate.Approval, err error) {
	if err := x.gate.Allows(x.from, "write"); err != nil {
		return ap, err
	}
	if err := x.runs.Sweep(ctx); err != nil {
		return ap, err
	}
	if err := writer.CheckFree(x.from, x.active.Run, p.chosen(), true); err != nil {
		return ap, err
	}
	x.rehearse(ctx, p)
	if x.machine.Router.ReadOnly {
		x.active.Blocks = p.Blocks()
		return ap, channel.ReadOnly.New("the plan passes every check, but this workspace is read-only")
	}
	if err := p.rehearsalFault(); err != nil && x.request.ApprovedBy != nil {
		x.active.Blocks = p.Blocks()
		return ap, err
	}
	if err := p.Plan.incompleteFault(WouldBeIncomplete); err != nil && x.request.ApprovedBy != nil && p.Plan.IfUnreachable != SkipUnreachable {
		x.active.Blocks = p.Blocks()
		return ap, err
	}
	// What writes nothing comes here only to release locks, and that too is for a person to decide.
	ap, err = x.gate.Ask(x.active, gate.Question{Kind: Kind, Action: "write", Summary: p.Summary(), Payload: p, Live: p.Live || len(p.chosen()) == 0,
		ApprovedBy: x.request.ApprovedBy, Because: because})
	if err == nil {
		err = x.active.Emit(EventChecked, p)
	}
	return ap, err
}

// begin locks the approved channels, checks the approved plan again, and journals the old values.
func (x *execution) begin(ctx context.Context, ap gate.Approval) (*Proposal, error) {
	shown, err := Shown(ap)
	if err != nil {
		return nil, err
	}
	if err := x.runs.Sweep(ctx); err != nil {
		return nil, err
	}
	if err := x.active.Write(func(tx *store.Tx) error { return writer.TakeLocks(tx, x.active.Run, shown.chosen()) }); err != nil {
		return nil, err
	}
	p, err := x.check(ctx, shown.Draft)
	if err != nil {
		return nil, err
	}
	if differences := p.differences(shown.Targets); differences != "" {
		return nil, x.surprised(p, differences)
	}
	// An approval of format 1 has no digest. Its plan, values and limits, which are compared above, decide the same moves.
	if shown.Envelope != "" && shown.Envelope != p.Envelope {
		return nil, x.surprised(p, "the plan would now make other moves than those that were shown")
	}
	var entries []writer.Entry
	for _, t := range p.chosen() {
		entries = append(entries, writer.EntryOf(t))
	}
	err = x.gate.Grant(x.active, ap).Begin("plan.started", map[string]any{"old_values": entries},
		func(tx *store.Tx) error { return writer.TakeLocks(tx, x.active.Run, p.chosen()) },
		func(tx *store.Tx) error { return writer.WriteJournal(tx, x.active.ID, entries) },
		func(tx *store.Tx) error { return x.creditApproval(tx, ap, p) },
		x.active.TakeEffect)
	x.effects = x.effects || err == nil
	return p, err
}

// cancelWaiting rolls back a plan that was cancelled while it waited, midway, for a new approval.
func (x *execution) cancelWaiting(ap gate.Approval) error {
	// A stop from another host marks only the runs that were executing, and this one was not.
	if err := x.gate.Allows(x.from, ""); err != nil {
		return run.WasStopped.New("cancelled, but not rolled back: %s", err)
	}
	shown, err := Shown(ap)
	if err != nil {
		return err
	}
	shown.Done = action.MostSteps + maxActions // nothing more is to be written, so nothing more is held against the limits
	p, err := x.check(x.active.Halted(), shown.Draft)
	if err != nil {
		return err
	}
	entries, err := writer.ReadJournal(x.from, x.active.ID)
	if err != nil {
		return err
	}
	closeWriter, err := x.openWriter(x.active.Halted(), p)
	if err != nil {
		return err
	}
	defer closeWriter()
	x.writer.Recall(entries)
	_ = x.storeJournal(nil) // no longer settled, since writes follow; a failure halts the run, which the rollback heeds
	return x.conclude(fault.Cancelled.New("cancelled by %s", x.active.AskedBy()))
}
