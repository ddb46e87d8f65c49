package app

import (
	"context"

	"tandem/internal/agent"
	"tandem/internal/compute"
	"tandem/internal/machine/display"
	"tandem/internal/machine/logbook"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/task"
	"tandem/internal/tools"
)

// fill adds to a spec who starts the run, and how.
func (s Session) fill(spec run.Spec, how Start) run.Spec {
	spec.By, spec.Detached, spec.Project, spec.Key = s.By, how.Detach, how.Project, how.Key
	return spec
}

// Submit queues a run of any kind as this person's.
func (s Session) Submit(ctx context.Context, spec run.Spec, how Start) (run.Run, error) {
	return s.App.Runs.Submit(ctx, s.fill(spec, how))
}

// approver is who has approved in advance, or nil.
func (s Session) approver(how Start) *run.Person {
	if how.Approve {
		return &s.By
	}
	return nil
}

func (s Session) startPlan(ctx context.Context, request plan.Request, subject string, how Start) (run.Run, error) {
	if request.ApprovedBy = s.approver(how); how.Detach {
		_, _ = s.LimitsInForce(ctx) // so that a worker is held to these; the run reports what is wrong with them
	}
	return s.Submit(ctx, tools.PlanSpec(request, subject), how)
}

// RunPlan implements Service.
func (s Session) RunPlan(ctx context.Context, p plan.Plan, how Start) (run.Run, error) {
	return s.startPlan(ctx, plan.Request{Plan: &p}, "", how)
}

// Undo implements Service.
func (s Session) Undo(ctx context.Context, id string, how Start) (run.Run, error) {
	spec, err := s.App.Runs.UndoOf(s.DB.Read(ctx), id, run.Undoer{ApprovedBy: s.approver(how)})
	if err != nil {
		return run.Run{}, err
	}
	if how.Project = spec.Project; how.Detach {
		_, _ = s.LimitsInForce(ctx) // so that a worker is held to these; the run reports what is wrong with them
	}
	return s.Submit(ctx, spec, how)
}

// Continue implements Service.
func (s Session) Continue(ctx context.Context, id string, how Start) (run.Run, error) {
	subject, err := run.Brief(s.DB.Read(ctx), id)
	if how.Project = subject.Project; err != nil {
		return run.Run{}, err
	}
	return s.startPlan(ctx, plan.Request{Continue: true}, subject.ID, how)
}

// PostToLogbook implements Service.
func (s Session) PostToLogbook(ctx context.Context, request logbook.Request, how Start) (run.Run, error) {
	if _, err := run.Brief(s.DB.Read(ctx), request.Run); err != nil {
		return run.Run{}, err
	}
	return s.Submit(ctx, request.Spec(), how)
}

// OpenDisplay implements Service.
func (s Session) OpenDisplay(ctx context.Context, request display.Request, how Start) (run.Run, error) {
	return s.Submit(ctx, request.Spec(), how)
}

// Send implements Service.
func (s Session) Send(ctx context.Context, turn agent.Turn, how Start) (run.Run, error) {
	return s.Loop.Submit(ctx, turn, s.fill(run.Spec{}, how))
}

// SubmitTask implements Service.
func (s Session) SubmitTask(ctx context.Context, request task.Request, how Start) (run.Run, error) {
	return s.Tasks.Submit(ctx, request, s.fill(run.Spec{}, how))
}

// SubmitJob implements Service.
func (s Session) SubmitJob(ctx context.Context, request compute.JobRequest, how Start) (run.Run, error) {
	spec, err := request.Spec()
	if err != nil {
		return run.Run{}, err
	}
	return s.Submit(ctx, spec, how)
}

// Aside puts one question to a model, within the budgets, and waits for the answer. The end of ctx cancels it.
func (s Session) Aside(ctx context.Context, question agent.Aside, how Start) (string, error) {
	r, err := s.Submit(ctx, question.Spec(), how)
	if err == nil {
		id, lasting := r.ID, context.WithoutCancel(ctx)
		defer context.AfterFunc(ctx, func() { _, _ = s.Control(lasting, id, run.Cancel) })() // it may have just ended
		r, err = s.Follow(lasting, id, func(run.Event) error { return nil })
	}
	if err == nil && r.Error != nil {
		return "", r.Error
	}
	return r.Reply, err
}
