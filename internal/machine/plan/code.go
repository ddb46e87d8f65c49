package plan

import (
	"context"
	"encoding/json"
	"slices"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/action"
	"tandem/internal/run"
)

// CodeUnseen is the fault of checking code that the policy lets only a person start.
var CodeUnseen = fault.Define("plan.code_unseen", fault.Refused, "Run the plan instead, which shows its code to a person first.")

// executeKey is the policy's key for code in the sandbox, and the kind of the approval that it can demand.
const executeKey = "execute"

// Procedures finds and runs the code of procedures.
type Procedures interface {
	// Resolve gives each procedure of a plan its code, and checks its parameters. One that is a
	// saved plan is replaced by that plan's actions. None of their code runs.
	Resolve(context.Context, Plan) (Plan, error)
	// AsksFirst reports whether the policy wants a person to see code before any of it runs.
	AsksFirst() bool

	Declare(context.Context, *action.Procedure) error
	Launch(context.Context, *action.Procedure, *run.Active) (action.Program, error)
}

func (p Plan) listing() (blocks []block.Block) {
	for _, procedure := range p.Procedures() {
		blocks = append(blocks, procedure.Listing()...)
	}
	return blocks
}

// HasOwnCode reports whether the plan brings code with it, and does not only name saved procedures.
func (p Plan) HasOwnCode() bool {
	return slices.ContainsFunc(p.Procedures(), func(procedure *action.Procedure) bool { return procedure.Code != "" })
}

// checkCode resolves a plan that is only to be checked, where there is nobody to ask.
func (m *Machine) checkCode(ctx context.Context, p Plan) (Plan, error) {
	if len(p.Procedures()) == 0 {
		return p, nil
	}
	if p.HasOwnCode() && m.Procedures.AsksFirst() {
		return p, CodeUnseen.New("a check would run the procedure's envelope function, and policy.execute is ask")
	}
	return m.Procedures.Resolve(ctx, p)
}

// readingProcedures has a place for each procedure that is running in this process and can only read. Each has a sandbox.
var readingProcedures = make(chan struct{}, 8)

// carryOutReading carries out a plan that writes nothing. Its code needs no approval and may do nothing but
// sleep, so it runs in a place of its own, and not in a slot that an approved write needs.
func (x *execution) carryOutReading(ctx context.Context, p *Proposal) error {
	if len(p.Plan.Procedures()) == 0 {
		return x.carryOut(ctx, p)
	}
	defer x.active.Idle()()
	select {
	case readingProcedures <- struct{}{}:
		defer func() { <-readingProcedures }()
		return x.carryOut(ctx, p)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// codeOrder is the payload of the approval that lets a plan's code declare its envelope and be rehearsed.
type codeOrder struct {
	Plan   Plan          `json:"plan"`
	Blocks []block.Block `json:"ui_blocks"`
}

// permitCode resolves a plan's procedures. Their code runs in the sandbox before the plan can
// be shown, so if the policy asks about code, that comes first, and its answer binds the bytes.
func (x *execution) permitCode(ctx context.Context, p Plan) (Plan, error) {
	if len(p.Procedures()) == 0 {
		return p, nil
	}
	ap, err := gate.Latest(x.from, x.active.ID, executeKey)
	if err != nil {
		return p, err
	}
	if !ap.Usable() {
		p, err = x.machine.Procedures.Resolve(ctx, p)
		if err != nil || len(p.Procedures()) == 0 || !x.machine.Procedures.AsksFirst() || x.request.ApprovedBy != nil {
			return p, err
		}
		summary := "run in the sandbox, to learn what it would write: " + p.Title()
		question := gate.Question{Kind: executeKey, Action: executeKey, Summary: summary, Payload: codeOrder{p, p.listing()}}
		if ap, err = x.gate.Ask(x.active, question); err != nil {
			return p, err
		}
	}
	var order codeOrder
	if err := json.Unmarshal(ap.Payload, &order); err != nil {
		return p, err
	}
	return order.Plan, x.gate.Grant(x.active, ap).Begin("execute.started", nil)
}
