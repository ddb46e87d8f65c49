package server

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/agent"
	"tandem/internal/coding"
	"tandem/internal/compute/job"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/plan"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/watch"
)

// describeShapes says in the OpenAPI document what events, approvals and results hold as free JSON, by their
// type or kind. Clients generate types from it, and the fields stay open to shapes that are not listed.
func (s *Server) describeShapes() {
	type shapes = map[string]*huma.Schema
	describe := func(schema, field string, all shapes) {
		s.api.OpenAPI().Components.Schemas.Map()[schema].Properties[field].Extensions = map[string]any{"x-shapes": all}
	}
	s.api.OpenAPI().Components.Schemas.Map()["BlockSeries"].Properties["y"].Items.Nullable = true // a gap
	s.describeActions()
	describe("Event", "data", shapes{
		run.EventState: schemaOf[run.StateChange](s), python.EventOutput: schemaOf[python.Printed](s),
		agent.EventText: schemaOf[agent.Text](s), agent.EventRetry: schemaOf[agent.Text](s), agent.EventReply: schemaOf[agent.Reply](s),
		agent.EventToolCall: schemaOf[llm.Call](s), agent.EventToolResult: schemaOf[agent.ToolResult](s),
		agent.EventCompacted: schemaOf[agent.Text](s), job.EventProgress: schemaOf[job.Progress](s), coding.EventProgress: schemaOf[agent.Text](s),
		plan.EventProgress: schemaOf[plan.Progress](s), plan.EventPaused: schemaOf[plan.Notice](s), plan.EventResumed: schemaOf[plan.Notice](s),
		gate.EventStopped: schemaOf[gate.Stop](s), gate.EventReleased: schemaOf[gate.Stop](s), gate.EventBudgetWarning: schemaOf[gate.Meter](s),
		gate.EventHeld: schemaOf[fault.Error](s), watch.EventFired: schemaOf[watch.Firing](s), watch.EventDiagnosed: schemaOf[watch.Firing](s),
	})
	payloads, results := shapes{}, shapes{}
	for name, kind := range s.app.Runs.Kinds {
		if kind.Result != nil {
			results[name] = s.schema(reflect.TypeOf(kind.Result))
		}
		for approval, payload := range kind.Approvals {
			payloads[approval] = s.schema(reflect.TypeOf(payload))
		}
	}
	describe("Approval", "payload", payloads)
	describe("Run", "result", results)
}

// describeActions says what the flat type of an action cannot: that more types may come, and that "until" has two forms.
func (s *Server) describeActions() {
	schemas := s.api.OpenAPI().Components.Schemas
	keys := schemas.Map()["PlanAction"].Properties
	keys["type"].Extensions, keys["type"].Enum = map[string]any{"x-extensible-enum": keys["type"].Enum}, nil
	condition := schemas.Schema(reflect.TypeFor[channel.Condition](), false, "")
	keys["until"] = &huma.Schema{Properties: condition.Properties, Required: condition.Required,
		Description: "In a wait, a condition with these keys. In a correct, a number."}
}
