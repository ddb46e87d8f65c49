package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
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
	runs.Kinds[Kind] = run.Kind{Run: r.run, Undo: undoSpec, Policy: "write", Result: Result{}, Approvals: map[string]any{Kind: Proposal{}}}
	runs.UndoBelow, g.Revisers[Kind] = undoSpec, r.revise
	runs.OnMove = append(runs.OnMove, releaseUnused)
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
	surprise := p.differences(shown.Targets)
	if p.Prediction.warns() && !shown.Prediction.warns() {
		surprise = cmp.Or(surprise, "the rehearsal now warns: "+p.Prediction.Warnings[0])
	} else if doubt := p.doubt(); doubt != nil && shown.doubt() == nil {
		surprise = cmp.Or(surprise, doubt.Error())
	}
	return gate.Revision{Summary: p.Summary(), Payload: p, Surprise: surprise}, nil
}

func (r *Runner) run(ctx context.Context, a *run.Active) error {
	var request Request
	if err := a.Decode(&request); err != nil {
		return err
	}
	if request.ByModel {
		request.ApprovedBy = nil
	}
	x := &execution{Runner: r, active: a, request: request, from: r.runs.DB.Read(ctx), effects: a.Effects}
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
			// Nothing was approved, and nothing can be written: a hand that holds no channel has no put to make.
			return x.carryOut(ctx, p)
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
		draft.Plan, err = x.machine.expand(ctx, *x.request.Plan)
	case x.request.Continue:
		draft, err = x.continuation(ctx)
	default:
		draft, err = x.undoing(ctx)
	}
	if err != nil {
		return nil, err
	}
	return x.check(ctx, draft)
}

func (x *execution) check(ctx context.Context, d Draft) (*Proposal, error) {
	earlier, err := readJournal(x.from, d.Resumes)
	if err != nil {
		return nil, err
	}
	return x.machine.check(ctx, d, earlier)
}

func (x *execution) ask(ctx context.Context, p *Proposal, because string) (ap gate.Approval, err error) {
	if err := cmp.Or(x.gate.Allows(x.from, "write"), x.runs.Sweep(ctx), free(x.from, x.active.Run, p.chosen(), true)); err != nil {
		return ap, err
	}
	x.machine.rehearse(ctx, p)
	if x.machine.Router.ReadOnly {
		x.active.Blocks = p.Blocks()
		return ap, channel.ReadOnly.New("the plan passes every check, but this workspace is read-only")
	}
	if doubt := p.doubt(); doubt != nil && x.request.ApprovedBy != nil {
		x.active.Blocks = p.Blocks()
		return ap, doubt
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
	if err == nil {
		err = x.runs.Sweep(ctx)
	}
	if err == nil {
		err = x.active.Write(func(tx *store.Tx) error { return lock(tx, x.active.Run, shown.chosen()) })
	}
	if err != nil {
		return nil, err
	}
	p, err := x.check(ctx, shown.Draft)
	if err != nil {
		return nil, err
	}
	if differences := p.differences(shown.Targets); differences != "" {
		return nil, x.surprised(p, differences)
	}
	var entries []entry
	for _, t := range p.chosen() {
		entries = append(entries, entry{ID: t.ID, Channel: t.Channel, Units: t.Units, Old: t.Old, NoUndo: t.NoUndo})
	}
	err = x.gate.Begin(x.active, ap, "write", func(tx *store.Tx) error {
		return cmp.Or(lock(tx, x.active.Run, p.chosen()), writeJournal(tx, x.active.ID, entries), x.active.TakeEffect(tx),
			gate.Audit(tx, x.active.Requester(), "plan.started", x.active.ID, p.Summary(),
				map[string]any{"approval": ap.ID, "approved_by": ap.DecidedBy, "hash": ap.Hash, "old_values": entries}))
	})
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
	shown.Done = maxSteps + maxActions // nothing more is to be written, so nothing more is held against the limits
	p, err := x.check(x.active.Halted(), shown.Draft)
	if err != nil {
		return err
	}
	entries, err := readJournal(x.from, x.active.ID)
	if err != nil {
		return err
	}
	done, err := x.prepare(p)
	if err != nil {
		return err
	}
	defer done()
	journalled := entriesByID(entries)
	for t, state := range x.hand.held {
		state.own, state.touched = journalled[t.ID].Last, journalled[t.ID].Touched
	}
	_ = x.storeJournal(nil) // no longer settled, since writes follow; a failure halts the run, which the rollback heeds
	return x.conclude(fault.Cancelled.New("cancelled by %s", x.active.AskedBy()))
}
