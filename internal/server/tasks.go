package server

import (
	"context"

	"tandem/internal/config"
	"tandem/internal/run"
	"tandem/internal/server/access"
	"tandem/internal/task"
)

const taskGuide = `The run checks the stop and the budgets, estimates its cost, and waits for an approval of kind "task". Only then is a model called.
The agent's answer waits for an approval of kind "response", and becomes the run's reply once that is given.
Rejecting it with "revise" sends it back with the comment.`

func (s *Server) addTasks() {
	examples(starts(s, op{at: "POST /api/v1/projects/{project}/tasks", id: "submit-task", role: access.Agent, tag: "runs", says: "Queue a task", more: taskGuide},
		func(ctx context.Context, c caller, in *struct {
			Starting
			Project string `path:"project" maxLength:"100"`
			Body    task.Request
		}) (run.Run, error) {
			return c.SubmitTask(ctx, in.Body, in.start(in.Project))
		}), "A diagnosis", `{"instructions": "Why did the beam trip last night?", "agent_type": "diagnostics"}`)
	answer(s, op{at: "GET /api/v1/agents", id: "list-agents", role: access.Viewer, tag: "runs", says: "See the agent types, by name"},
		func(ctx context.Context, c caller, _ *nothing) (map[string]config.AgentType, error) {
			return c.AgentTypes(ctx)
		})
}
