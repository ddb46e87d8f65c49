package ops

import (
	"context"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/coding"
	"tandem/internal/run"
)

const codeGuide = `A model changes the workspace's repository, and the tests run. The run then waits for an approval of kind "code",
whose ui_blocks show the diff and the test result. Rejecting that with a comment sends it back to the model, and a new approval follows.
A rejection without a comment ends the run.`

type codeStart struct {
	Approving
	Project string `query:"project" maxLength:"100"`
	Body    coding.Assignment
}

var changeCode = define(Info{At: "POST /api/v1/code", ID: "change-code", Role: access.Agent, Tag: "runs", Status: accepted,
	Says: "Start a coding task", More: codeGuide, Examples: []string{"In words", `{"goal": "Fix the crash on empty input"}`}},
	func(ctx context.Context, s Session, in codeStart) (run.Run, error) {
		if err := in.Body.Check(); err != nil {
			return run.Run{}, err
		}
		approver, err := s.approver(in.Approving)
		if err != nil {
			return run.Run{}, err
		}
		return s.Start(ctx, coding.Request{Assignment: in.Body, ApprovedBy: approver}.Spec(), in.Starting, in.Project)
	})

// ChangeCode starts a coding task.
func (s Service) ChangeCode(ctx context.Context, task coding.Assignment, how app.Start) (run.Run, error) {
	return changeCode.Call(ctx, s, codeStart{approving(how), how.Project, task})
}

// A TaskBranch names the branch of a coding task.
type TaskBranch struct {
	Task string `json:"task" minLength:"1" maxLength:"200" doc:"As a coding run's result gives it: the branch's name without agent/."`
}

// PushCode proposes to push a finished branch, unless a push of it is waiting already.
var PushCode = define(Info{At: "POST /api/v1/code/push", ID: "push-code", Role: access.Agent, Tag: "runs", Status: accepted,
	Says: "Propose to push a finished branch", Examples: []string{"A kept branch", `{"task": "fix-parser"}`},
	More: `The run waits for an approval of kind "code", whatever the policy. If a push of the same commit is waiting, the answer is that run.`},
	func(ctx context.Context, s Session, in Work[TaskBranch]) (run.Run, error) {
		waiting, push, err := s.Coding.PushOf(ctx, in.Body.Task)
		if err != nil || waiting.ID != "" {
			return waiting, err
		}
		return s.Start(ctx, push.Spec(), in.Starting, in.Project)
	})
