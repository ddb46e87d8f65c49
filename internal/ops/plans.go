package ops

import (
	"context"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/tools"
)

var planExamples = []string{
	"A write", `{"description": "Trim a corrector", "actions": [{"type": "write", "channel": "SR01A-PC-HSTR-01:SETI", "value": 0.5}]}`,
	"Scan a corrector", `{"actions": [{"type": "scan", "channel": "SR01A-PC-HSTR-01:SETI", "start": -1, "stop": 1, "steps": 21, "read": ["SR01C-DI-EBPM-01:SA:X"]}]}`,
}

// planInput holds a plan: as text from a request, since plan.Parse is more lenient than the schema, or else parsed.
type planInput struct {
	RawBody []byte
	parsed  *plan.Plan
}

type planStart struct {
	Approving
	Project string `query:"project" maxLength:"100"`
	RawBody []byte
	parsed  *plan.Plan
}

func (in planInput) Sends() any { return in.parsed }
func (in planStart) Sends() any { return in.parsed }

func (in planInput) plan() (plan.Plan, error) {
	if in.parsed != nil {
		return *in.parsed, nil
	}
	return plan.Parse(string(in.RawBody))
}

var checkPlan = define(Info{At: "POST /api/v1/plans/check", ID: "check-plan", Role: access.Viewer, Tag: "runs",
	Says: "Check a plan, and start nothing", Reads: plan.Plan{}, Examples: planExamples},
	func(ctx context.Context, s Session, in planInput) (*plan.Proposal, error) {
		p, err := in.plan()
		if err != nil {
			return nil, err
		}
		if p.HasOwnCode() {
			if err := s.Need(access.Agent, "run code"); err != nil {
				return nil, err
			}
		}
		return s.Machine.Check(ctx, p)
	})

// CheckPlan holds a plan against the machine and its limits.
func (s Service) CheckPlan(ctx context.Context, p plan.Plan) (*plan.Proposal, error) {
	return checkPlan.Call(ctx, s, planInput{parsed: &p})
}

var runPlan = define(Info{At: "POST /api/v1/plans", ID: "run-plan", Role: access.Agent, Tag: "runs", Status: accepted,
	Says: "Propose a plan", More: "The run checks the plan, and then waits for approval or ends as `refused`.",
	Reads: plan.Plan{}, Examples: planExamples},
	func(ctx context.Context, s Session, in planStart) (run.Run, error) {
		p, err := planInput{in.RawBody, in.parsed}.plan()
		if err != nil {
			return run.Run{}, err
		}
		by, err := s.approver(in.Approving)
		if err != nil {
			return run.Run{}, err
		}
		if len(p.Procedures()) > 0 { // a wrong name or parameter starts no run
			if p, err = s.Procedures.Resolve(ctx, p); err != nil {
				return run.Run{}, err
			}
		}
		return s.Propose(ctx, tools.PlanSpec(plan.Request{Plan: &p, ApprovedBy: by}, ""), in.Starting, in.Project)
	})

// RunPlan proposes a plan.
func (s Service) RunPlan(ctx context.Context, p plan.Plan, how app.Start) (run.Run, error) {
	return runPlan.Call(ctx, s, planStart{Approving: approving(how), Project: how.Project, parsed: &p})
}

// A sequel starts a run that follows from another, in that run's project.
type sequel struct {
	Approving
	ID string `path:"id"`
}

var undoRun = define(Info{At: "POST /api/v1/runs/{id}/undo", ID: "undo-run", Role: access.Agent, Tag: "runs", Status: accepted,
	Says: "Propose the way back from a run"},
	func(ctx context.Context, s Session, in sequel) (run.Run, error) {
		by, err := s.approver(in.Approving)
		if err != nil {
			return run.Run{}, err
		}
		spec, err := s.Runs.UndoOf(s.DB.Read(ctx), in.ID, run.Undoer{ApprovedBy: by})
		if err != nil {
			return run.Run{}, err
		}
		return s.Propose(ctx, spec, in.Starting, "")
	})

// Undo proposes the way back from a run of any kind.
func (s Service) Undo(ctx context.Context, id string, how app.Start) (run.Run, error) {
	return undoRun.Call(ctx, s, sequel{approving(how), id})
}

var continueRun = define(Info{At: "POST /api/v1/runs/{id}/continue", ID: "continue-run", Role: access.Agent, Tag: "runs", Status: accepted,
	Says: "Propose the rest of a run that was cut short"},
	func(ctx context.Context, s Session, in sequel) (run.Run, error) {
		by, err := s.approver(in.Approving)
		if err != nil {
			return run.Run{}, err
		}
		subject, err := run.Brief(s.DB.Read(ctx), in.ID)
		if err != nil {
			return run.Run{}, err
		}
		return s.Propose(ctx, tools.PlanSpec(plan.Request{Continue: true, ApprovedBy: by}, subject.ID), in.Starting, subject.Project)
	})

// Continue proposes the rest of a plan.
func (s Service) Continue(ctx context.Context, id string, how app.Start) (run.Run, error) {
	return continueRun.Call(ctx, s, sequel{approving(how), id})
}

var keepRun = define(Info{At: "POST /api/v1/runs/{id}/keep", ID: "keep-run", Role: access.Operator, Tag: "runs",
	Says: "Keep what a run left, and free its locks"},
	func(ctx context.Context, s Session, in ByID) (run.Run, error) {
		s.Read(ctx)
		return s.Plans.Keep(ctx, in.ID, s.By)
	})

// Keep accepts the machine as a run left it.
func (s Service) Keep(ctx context.Context, id string) (run.Run, error) {
	return keepRun.Call(ctx, s, ByID{id})
}
