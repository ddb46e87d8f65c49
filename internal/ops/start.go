package ops

import (
	"cmp"
	"context"
	"net/http"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/fault"
	"tandem/internal/run"
)

// accepted is the status of an operation that starts work.
const accepted = http.StatusAccepted

// ShuttingDown is the fault of starting work on a server that is about to end.
var ShuttingDown = fault.Define("server.shutting_down", fault.Failed, "Nothing was started. Try again once the server is back.")

// Starting is the input that every operation that starts work embeds.
type Starting struct {
	Key    string `header:"Idempotency-Key" maxLength:"200" doc:"The same person gets the same run for the same key. A different request with it is a 409."`
	Detach bool   // a server always does
}

// Approving is the input that the operations embed whose work can be approved in advance.
type Approving struct {
	Starting
	Approve bool `query:"approve" doc:"I wrote or read this, and I approve it. It needs the operator role, and second_person disables it."`
}

// Work is the input of an operation that starts what a document describes.
type Work[T any] struct {
	Starting
	Project string `query:"project" maxLength:"100"`
	Body    T
}

// WorkOf makes such an input.
func WorkOf[T any](request T, how app.Start) Work[T] {
	return Work[T]{starting(how), how.Project, request}
}

func starting(how app.Start) Starting   { return Starting{how.Key, how.Detach} }
func approving(how app.Start) Approving { return Approving{starting(how), how.Approve} }

// owned adds to a spec who starts the run, and how. Every start goes through it.
func (s Session) owned(spec run.Spec, in Starting, project string) (run.Spec, error) {
	spec.By, spec.Key, spec.Project = s.By, in.Key, cmp.Or(spec.Project, project)
	spec.Detached = in.Detach || s.Serving != nil
	if s.Serving != nil && s.Serving.Err() != nil {
		return spec, ShuttingDown.New("the server is shutting down, and takes no new work")
	}
	return spec, s.Need(access.Agent, "start work")
}

// Start queues a run of any kind as this person's.
func (s Session) Start(ctx context.Context, spec run.Spec, in Starting, project string) (run.Run, error) {
	spec, err := s.owned(spec, in, project)
	if err != nil {
		return run.Run{}, err
	}
	return s.Runs.Submit(ctx, spec)
}

// Propose is Start for a run that may write to the machine. Whichever worker executes it is held to this workspace's limits.
func (s Session) Propose(ctx context.Context, spec run.Spec, in Starting, project string) (run.Run, error) {
	if (in.Detach || s.Serving != nil) && s.Role.Includes(access.Agent) {
		_, _ = s.LimitsInForce(ctx) // the run reports what is wrong with them
	}
	return s.Start(ctx, spec, in, project)
}

// approver is who has approved in advance, or nil. It refuses anyone who could not approve afterwards.
func (s Session) approver(in Approving) (*run.Person, error) {
	if !in.Approve {
		return nil, nil //nolint:nilnil // nobody has
	}
	return &s.By, s.Need(access.Operator, "approve in advance")
}
