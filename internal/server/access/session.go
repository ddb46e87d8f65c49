package access

import (
	"context"
	"io"
	"strings"
	"time"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/compute"
	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/display"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/history"
	"tandem/internal/machine/logbook"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/task"
)

// anyone is the part of app.Service that every role may use. A new method of that
// interface does not compile until it is listed here or given a rule below.
type anyone interface {
	Status(ctx context.Context) (app.Status, error)
	Get(ctx context.Context, names []string) ([]channel.Reading, error)
	Watch(ctx context.Context, names []string) <-chan channel.Reading
	Describe(ctx context.Context, names []string) ([]channel.Info, error)
	Find(ctx context.Context, search app.Search) (app.Found, error)
	Limits(ctx context.Context, name string) (app.Limits, error)
	Writable(ctx context.Context, names []string) ([]string, error)
	History(ctx context.Context, span history.Span) ([]history.Series, error)
	Archived(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error)
	Report(ctx context.Context, since time.Time) (handover.Report, error)
	CheckPlan(ctx context.Context, p plan.Plan) (*plan.Proposal, error)
	Follow(ctx context.Context, id string, see func(run.Event) error) (run.Run, error)
	Runs(ctx context.Context, filter run.Filter) ([]run.Run, error)
	Run(ctx context.Context, id string) (run.Run, error)
	Artifact(ctx context.Context, id, name string) (io.ReadCloser, error)
	Threads(ctx context.Context) ([]agent.Thread, error)
	Thread(ctx context.Context, id string) (app.Conversation, error)
	Prompt(ctx context.Context) (app.Prompt, error)
	AgentTypes(ctx context.Context) (map[string]config.AgentType, error)
	Approvals(ctx context.Context, filter gate.ApprovalFilter) ([]gate.Approval, error)
	Approval(ctx context.Context, id string) (gate.Approval, error)
	Preview(ctx context.Context, id string, edit gate.Edit) (gate.Approval, error)
	Stop(ctx context.Context, reason string) (gate.StopReport, error)
	Audit(ctx context.Context, filter gate.AuditFilter) ([]gate.Entry, error)
	VerifyAudit(ctx context.Context, anchor string) (gate.Head, error)
}

// A Session is the Service of an open workspace, held to one person's role.
type Session struct {
	anyone
	Identity
	inner  app.Session
	atHost bool
}

var _ Service = Session{}

// As is the session of someone who has been identified.
func As(a *app.App, id Identity) Session {
	inner := app.Session{App: a, By: id.Person}
	return Session{anyone: inner, Identity: id, inner: inner}
}

// Console is the session of whoever can open the workspace's files, and so can do anything.
func Console(a *app.App) Session {
	s := As(a, Identity{a.Console().By, Admin})
	s.atHost = true
	return s
}

// start refuses a viewer, and an approval in advance from anyone who could not approve afterwards.
func start[T any](ctx context.Context, s Session, submit func(context.Context, T, app.Start) (run.Run, error), request T, how app.Start) (run.Run, error) {
	err := s.Need(Agent, "start work")
	if how.Approve {
		err = s.Need(Operator, "approve in advance")
	}
	if err != nil {
		return run.Run{}, err
	}
	return submit(ctx, request, how)
}

func (s Session) owns(r run.Run) bool { return r.Operator == s.Name && r.Login == s.Login }

// RunPlan implements app.Service.
func (s Session) RunPlan(ctx context.Context, p plan.Plan, how app.Start) (run.Run, error) {
	return start(ctx, s, s.inner.RunPlan, p, how)
}

// Undo implements app.Service.
func (s Session) Undo(ctx context.Context, id string, how app.Start) (run.Run, error) {
	return start(ctx, s, s.inner.Undo, id, how)
}

// Continue implements app.Service.
func (s Session) Continue(ctx context.Context, id string, how app.Start) (run.Run, error) {
	return start(ctx, s, s.inner.Continue, id, how)
}

// PostToLogbook implements app.Service.
func (s Session) PostToLogbook(ctx context.Context, request logbook.Request, how app.Start) (run.Run, error) {
	return start(ctx, s, s.inner.PostToLogbook, request, how)
}

// SubmitTask implements app.Service.
func (s Session) SubmitTask(ctx context.Context, request task.Request, how app.Start) (run.Run, error) {
	return start(ctx, s, s.inner.SubmitTask, request, how)
}

// SubmitJob implements app.Service.
func (s Session) SubmitJob(ctx context.Context, request compute.JobRequest, how app.Start) (run.Run, error) {
	return start(ctx, s, s.inner.SubmitJob, request, how)
}

// OpenDisplay implements app.Service.
func (s Session) OpenDisplay(ctx context.Context, request display.Request, how app.Start) (run.Run, error) {
	return start(ctx, s, s.inner.OpenDisplay, request, how)
}

// Send implements app.Service. An agent cannot put words into someone else's conversation.
func (s Session) Send(ctx context.Context, turn agent.Turn, how app.Start) (run.Run, error) {
	if turn.Thread != "" && s.Role == Agent {
		latest, err := s.Runs(ctx, run.Filter{Thread: turn.Thread, Limit: 1})
		if len(latest) > 0 && !strings.EqualFold(latest[0].Operator, s.Name) {
			err = s.Need(Operator, "write in a conversation of "+latest[0].Operator)
		}
		if err != nil {
			return run.Run{}, err
		}
	}
	return start(ctx, s, s.inner.Send, turn, how)
}

// Control implements app.Service. An agent controls only the runs that it started with the
// same token, and cannot lift a pause that someone else asked for.
func (s Session) Control(ctx context.Context, id string, request run.Request) (run.Run, error) {
	err := s.Need(Agent, "control runs")
	if err == nil && !s.Role.Includes(Operator) {
		err = s.mayControl(ctx, id, request)
	}
	if err != nil {
		return run.Run{}, err
	}
	return s.inner.Control(ctx, id, request)
}

func (s Session) mayControl(ctx context.Context, id string, request run.Request) error {
	from := s.inner.DB.Read(ctx)
	r, err := run.Brief(from, id)
	switch {
	case err != nil:
		return err
	case !s.owns(r):
		return s.Need(Operator, "control run "+r.ID+", which it did not start")
	case request != run.Carry:
		return nil
	}
	tree, err := run.List(from, run.Filter{Root: r.Root, Open: true})
	for i := 0; i < len(tree) && err == nil; i++ {
		var pauses []gate.Entry
		pauses, err = gate.Entries(from, gate.AuditFilter{Run: tree[i].ID, Action: "request.pause"})
		for _, pause := range pauses {
			if pause.Operator != s.Name || pause.Login != s.Login {
				return s.Need(Operator, "resume a run that "+pause.Operator+" has paused")
			}
		}
	}
	return err
}

// Keep implements app.Service. Accepting the machine as a broken run left it is a decision.
func (s Session) Keep(ctx context.Context, id string) (run.Run, error) {
	if err := s.Need(Operator, "keep a run's changes"); err != nil {
		return run.Run{}, err
	}
	return s.inner.Keep(ctx, id)
}

// Decide implements app.Service.
func (s Session) Decide(ctx context.Context, id string, decision gate.Decision) (gate.Approval, error) {
	if err := s.Need(Operator, "decide approvals"); err != nil {
		return gate.Approval{}, err
	}
	return s.inner.Decide(ctx, id, decision)
}

// Release implements app.Service.
func (s Session) Release(ctx context.Context, id string) ([]gate.Stop, error) {
	if err := s.Need(Operator, "release a stop"); err != nil {
		return nil, err
	}
	return s.inner.Release(ctx, id)
}
