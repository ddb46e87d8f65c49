package ops

import (
	"cmp"
	"context"
	"fmt"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/coding"
	"tandem/internal/compute"
	"tandem/internal/config"
	"tandem/internal/machine/display"
	"tandem/internal/machine/logbook"
	"tandem/internal/run"
	"tandem/internal/task"
)

const taskGuide = `The run checks the stop and the budgets, estimates its cost, and waits for an approval of kind "task". Only then is a model called.
The agent's answer waits for an approval of kind "response", and becomes the run's reply once that is given.
Rejecting it with "revise" sends it back with the comment.`

type taskStart struct {
	Starting
	Project string `path:"project" maxLength:"100"`
	Body    task.Request
}

var submitTask = define(Info{At: "POST /api/v1/projects/{project}/tasks", ID: "submit-task", Role: access.Agent, Tag: "runs", Status: accepted,
	Says: "Queue a task", More: taskGuide,
	Examples: []string{"A diagnosis", `{"instructions": "Why did the beam trip last night?", "agent_type": "diagnostics"}`}},
	func(ctx context.Context, s Session, in taskStart) (run.Run, error) {
		spec, err := s.owned(run.Spec{}, in.Starting, in.Project)
		if err != nil {
			return run.Run{}, err
		}
		return s.Tasks.Submit(ctx, in.Body, spec)
	})

// SubmitTask queues work for an agent.
func (s Service) SubmitTask(ctx context.Context, request task.Request, how app.Start) (run.Run, error) {
	return submitTask.Call(ctx, s, taskStart{starting(how), cmp.Or(how.Project, run.DefaultProject), request})
}

var listAgents = define(Info{At: "GET /api/v1/agents", ID: "list-agents", Role: access.Viewer, Tag: "runs", Says: "See the agent types, by name"},
	func(_ context.Context, s Session, _ Nothing) (map[string]config.AgentType, error) {
		return s.Loop.Types(), nil
	})

// AgentTypes lists them by name.
func (s Service) AgentTypes(ctx context.Context) (map[string]config.AgentType, error) {
	return listAgents.Call(ctx, s, Nothing{})
}

func jobGuide() string {
	guide := "A payload that is wrong is refused at once. The ended run has `scalars`, a `result` and artifacts."
	for _, kind := range compute.Kinds() {
		guide += fmt.Sprintf("\n\n**%s**. %s.\n", kind.Name, kind.About)
		for _, o := range kind.Options() {
			guide += fmt.Sprintf("\n- `%s` (%s): %s", o.Name, o.Type, o.Doc)
		}
	}
	return guide
}

var submitJob = define(Info{At: "POST /api/v1/jobs", ID: "submit-job", Role: access.Agent, Tag: "runs", Status: accepted,
	Says: "Queue a job", More: jobGuide(), Examples: []string{
		"Water's orbitals", `{"kind": "xtb", "payload": {"xyz": "3\nwater\nO 0 0 0.117\nH 0 0.757 -0.469\nH 0 -0.757 -0.469", "opt": true, "cubes": true}}`,
		"Hydrogen in air", `{"kind": "cj", "payload": {"fuel": "H2", "oxidizer": "air", "phi": 1}}`}},
	func(ctx context.Context, s Session, in Work[compute.JobRequest]) (run.Run, error) {
		spec, err := in.Body.Spec()
		if err != nil {
			return run.Run{}, err
		}
		return s.Start(ctx, spec, in.Starting, in.Project)
	})

// SubmitJob queues a calculation.
func (s Service) SubmitJob(ctx context.Context, request compute.JobRequest, how app.Start) (run.Run, error) {
	return submitJob.Call(ctx, s, WorkOf(request, how))
}

var _ = define(Info{At: "GET /api/v1/jobs/{id}", ID: "get-job", Role: access.Viewer, Tag: "runs", Says: "See a job"},
	func(ctx context.Context, s Session, in ByID) (run.Run, error) {
		r, err := getRun.do(ctx, s, in)
		if err == nil && r.Kind != compute.Kind {
			err = run.NotFound.New("run %s is not a job", r.ID)
		}
		return r, err
	})

// Submitted is the request that started a job, a task or a coding task, as its route takes it.
type Submitted struct {
	Project string              `json:"project"`
	Job     *compute.JobRequest `json:"job,omitempty"`
	Task    *task.Request       `json:"task,omitempty"`
	Code    *coding.Assignment  `json:"code,omitempty"`
}

var _ = define(Info{At: "GET /api/v1/runs/{id}/submitted", ID: "get-submitted", Role: access.Agent, Tag: "runs",
	Says: "See the request of a job, a task or a coding task, to send it again"},
	func(ctx context.Context, s Session, in ByID) (submitted Submitted, err error) {
		r, err := run.Get(s.Read(ctx), in.ID)
		if err != nil {
			return submitted, err
		}
		submitted.Project = r.Project
		switch r.Kind {
		case compute.Kind:
			err = r.Decode(&submitted.Job)
		case task.Kind:
			err = r.Decode(&submitted.Task)
		case coding.Kind:
			if err = r.Decode(&submitted.Code); err == nil && submitted.Code.Goal == "" {
				err = run.NotFound.New("run %s was not asked for in words", r.ID).WithHint("Describe the change in a new coding task.")
			}
		default:
			err = run.NotFound.New("run %s is neither a job nor a task", r.ID)
		}
		return submitted, err
	})

var postToLogbook = define(Info{At: "POST /api/v1/logbook", ID: "post-to-logbook", Role: access.Agent, Tag: "runs", Status: accepted,
	Says: "Propose to post a run's report to the logbook"},
	func(ctx context.Context, s Session, in Work[logbook.Request]) (run.Run, error) {
		if _, err := run.Brief(s.DB.Read(ctx), in.Body.Run); err != nil {
			return run.Run{}, err
		}
		return s.Start(ctx, in.Body.Spec(), in.Starting, in.Project)
	})

// PostToLogbook proposes an entry with a run's report.
func (s Service) PostToLogbook(ctx context.Context, request logbook.Request, how app.Start) (run.Run, error) {
	return postToLogbook.Call(ctx, s, WorkOf(request, how))
}

// OpenDisplay opens a window on this host. It has no route, since the screen of a server is someone else's.
func (s Service) OpenDisplay(ctx context.Context, request display.Request, how app.Start) (run.Run, error) {
	if s.Here == nil {
		return run.Run{}, display.OnServer()
	}
	return s.Here.Start(ctx, request.Spec(), starting(how), how.Project)
}
