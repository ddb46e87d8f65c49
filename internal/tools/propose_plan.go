package tools

import (
	"context"
	"encoding/json"

	"tandem/internal/agent"
	"tandem/internal/llm"
	"tandem/internal/machine/action"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
)

const planGuide = "Propose a plan. It is checked whole, shown to a person and, if they approve, carried out. The keys of each type of action:\n"

// ProposePlan puts a plan before the gate.
func ProposePlan() agent.Tool {
	return withShortForm(agent.Tool{
		Tool: llm.Tool{Name: "propose_plan", Description: planGuide + action.Guide(), Schema: plan.Schema()},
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
	})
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
