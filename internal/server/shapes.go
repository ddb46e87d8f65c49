package server

import (
	"tandem/internal/agent"
	"tandem/internal/machine/display"
	"tandem/internal/machine/plan"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/task"
)

// describeShapes adds to the OpenAPI document what events, approvals and results hold as free JSON, so that clients can generate types for it.
func (s *Server) describeShapes() {
	schemaOf[run.StateChange](s)
	schemaOf[agent.Text](s)
	schemaOf[agent.Reply](s)
	schemaOf[agent.ToolResult](s)
	schemaOf[plan.Progress](s)
	schemaOf[plan.Notice](s)
	schemaOf[python.Printed](s)
	schemaOf[task.Order](s)
	schemaOf[task.Response](s)
	schemaOf[display.Live](s)
}
