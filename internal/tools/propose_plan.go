package tools

import (
	"context"
	_ "embed"
	"encoding/json"

	"tandem/internal/agent"
	"tandem/internal/llm"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
)

//go:embed plan.schema.json
var planSchema string

const planGuide = `Propose a plan. It is checked whole, shown to a person and, if they approve, carried out. The keys of each type of action:
- read: channels.
- write: channel and value; or writes, to set several together. relative adds to the present value.
- wait: seconds; or until and timeout.
- scan: channel; start, stop and steps (points, both ends included), or values; read; dwell; samples and interval; relative; outer for a grid. It returns the channel to where it was.
- cycle: degausses a magnet. channel; low, high, cycles, decay, dwell, and a final value.
- optimize: knobs, objective, max_evaluations, keep, samples, dwell, relative.
for_each (a pattern or names) may replace channel: a scan then gives a response matrix. Lists of channels may hold patterns. Times are in seconds. guards pause the plan while a condition fails.`

// ProposePlan puts a plan before the gate.
func ProposePlan() agent.Tool {
	return agent.Tool{
		Tool: llm.Tool{Name: "propose_plan", Description: planGuide, Schema: agent.Compact(planSchema)},
		Run: func(_ context.Context, call agent.Call) (agent.Output, error) {
			// Arguments that were cut short must not pass as YAML.
			if !json.Valid([]byte(call.Arguments)) {
				return agent.Output{}, agent.BadArguments.New("the arguments of propose_plan are not whole JSON")
			}
			p, err := plan.Parse(call.Arguments)
			if err != nil {
				return agent.Output{}, err
			}
			return handOver(call, PlanSpec(plan.Request{Plan: &p, ByModel: true}, ""))
		},
	}
}

// PlanSpec describes the run of a plan or, given a subject, of its undoing or continuation.
func PlanSpec(request plan.Request, subject string) run.Spec {
	spec := run.Spec{Kind: plan.Kind, Input: request, Subject: subject, Summary: "undo " + subject}
	switch {
	case request.Continue:
		spec.Summary = "continue " + subject
	case request.Plan != nil:
		spec.Summary = request.Plan.Title()
	}
	return spec
}
