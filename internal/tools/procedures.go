package tools

import (
	"context"
	"fmt"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/llm"
	"tandem/internal/machine/plan"
	"tandem/internal/procedure"
)

const procedureGuide = `Run a procedure under one approval: a saved one by name, or your own Python as code. Use code only where no action of ` +
	`propose_plan fits, as when the next move depends on a reading. Code has this form:

from tandem import machine
def envelope(corrector: str, span: float) -> dict:  # all that it may write; it is given the parameters that it names
    return {"channels": [{"channel": corrector, "min": -span, "max": span, "relative": True}],  # or "values": [...]
            "max_writes": 50, "max_time": "2m", "keep": True}  # without keep, all goes back; also "guards"
def run(corrector: str, bpm: str, span: float = 0.5) -> dict:
    x = machine.read([bpm], samples=5)[bpm]  # names or a pattern; it waits until they have followed the last move
    machine.set({corrector: machine.read([corrector])[corrector] - 0.4 * x})  # each channel counts as a write
    machine.record(x=x)  # a row of its table and plot
    return {"x": x}

A move outside the envelope, or an exception, ends it and rolls it back. The saved ones:`

// RunProcedure runs a saved procedure or a model's own, as a plan. Only its manual lists what each saved one takes.
func RunProcedure(shelf *procedure.Shelf, all []procedure.Procedure) agent.Tool {
	var manual strings.Builder
	var names []string
	for _, p := range all {
		if p.Error == nil && p.Shipped {
			names = append(names, p.Name)
			fmt.Fprintf(&manual, "\n- %s", p.Manual())
		}
	}
	tool := agent.Define("run_procedure", procedureGuide+manual.String(),
		func(ctx context.Context, call agent.Call, a struct {
			Name       string         `json:"name,omitempty"`
			Code       string         `json:"code,omitempty"`
			Parameters map[string]any `json:"parameters,omitempty"`
		}) (agent.Output, error) {
			if a.Name == "" && a.Code == "" {
				return agent.Output{}, agent.BadArguments.New(`run_procedure needs a "name", or "code"`)
			}
			return startProcedure(ctx, call, shelf, procedure.Call(a.Name, a.Code, a.Parameters))
		})
	tool.Short = &llm.Tool{Name: tool.Name, Schema: tool.Schema,
		Description: "Measure, compute and write in a loop, under one approval: by the name " + strings.Join(names, ", ") +
			", or as your own Python code. Get its manual from use_tool first, along with your searches."}
	return tool
}

func startProcedure(ctx context.Context, call agent.Call, shelf *procedure.Shelf, p plan.Plan) (_ agent.Output, err error) {
	// Once the run exists, its result must reach the model whatever has become of the file.
	if !call.Started {
		if p, err = shelf.Resolve(ctx, p); err != nil {
			return agent.Output{}, err
		}
	}
	return handOver(call, PlanSpec(plan.Request{Plan: &p, ByModel: true}, ""))
}

const saveGuide = `Propose to save a procedure, so that it can be run again with other parameters, also with no model. ` +
	`A plan has "parameters" at its top, each as {type, default, description} with the type string, number, integer, boolean or channels, ` +
	`and $NAME or -$NAME wherever one belongs. Its action {type: procedure, name, parameters} calls another saved one.`

// SaveProcedure puts a new procedure before a person.
func SaveProcedure() agent.Tool {
	return agent.Define("save_procedure", saveGuide, func(_ context.Context, call agent.Call, draft procedure.Draft) (agent.Output, error) {
		return handOver(call, draft.Spec())
	}).OnDemand("keep a procedure, or a plan with parameters")
}

// Procedures gives run_procedure, and a tool for each of the workspace's own procedures that can be used.
func Procedures(shelf *procedure.Shelf) []agent.Tool {
	all, _ := shelf.List() // if its folder cannot be listed, a call says so
	tools := []agent.Tool{RunProcedure(shelf, all)}
	for _, p := range all {
		if p.Error != nil || p.Shipped {
			continue
		}
		p, err := shelf.Get(context.Background(), p.Name)
		if err != nil {
			continue // `tandem procedures show` says why
		}
		name := "procedure_" + p.Name
		tools = append(tools, agent.Tool{Tool: llm.Tool{Name: name, Description: p.Description + " (a person approves each run)", Schema: p.Schema()},
			Run: func(ctx context.Context, call agent.Call) (agent.Output, error) {
				var parameters map[string]any
				if err := call.Decode(name, &parameters); err != nil {
					return agent.Output{}, err
				}
				return startProcedure(ctx, call, shelf, procedure.Call(p.Name, "", parameters))
			}})
	}
	return tools
}
