package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/agent/schema"
	"tandem/internal/llm"
	"tandem/internal/modules"
	"tandem/internal/python"
)

// ProposeModule puts a new module before a person, once its tests pass.
func ProposeModule() agent.Tool {
	return agent.Define("propose_module", "Propose reusable analysis code as a module. Its tests run first; once a person approves, it is offered as the tool module_NAME.",
		func(_ context.Context, call agent.Call, draft modules.Draft) (agent.Output, error) {
			if max(len(draft.Main), len(draft.Test)) > python.MaxSourceMB<<20 {
				return agent.Output{}, agent.BadArguments.New("a module's file has at most %d MB", python.MaxSourceMB)
			}
			return handOver(call, draft.Spec())
		}).OnDemand("keep analysis code as a reusable module")
}

// Modules gives a tool for each module that can be used.
func Modules(shelf *modules.Shelf) (all []agent.Tool) {
	for _, m := range shelf.List() {
		if m.Error != nil {
			continue
		}
		text, _ := json.Marshal(m.Schema()) // it holds only plain data
		all = append(all, agent.Tool{Tool: llm.Tool{Name: "module_" + m.Name, Description: m.Description + " (version " + m.Version + "; it runs in the sandbox)", Schema: text},
			Run: func(_ context.Context, call agent.Call) (agent.Output, error) {
				request, err := CallModule(shelf, m, json.RawMessage(cmp.Or(strings.TrimSpace(call.Arguments), "{}")))
				if err != nil {
					return agent.Output{}, err
				}
				return handOver(call, request.Spec())
			}})
	}
	return all
}

// CallModule checks arguments against a module's manifest, and returns the request that calls it.
func CallModule(shelf *modules.Shelf, m modules.Module, arguments json.RawMessage) (python.Request, error) {
	takes, err := schema.New(m.Schema())
	if err != nil {
		return python.Request{}, err
	}
	if err := takes.Validate(arguments); err != nil {
		return python.Request{}, agent.BadArguments.New("the arguments do not fit module %s: %s", m.Name, err).
			WithHint("Its arguments are: %s.", strings.Join(slices.Sorted(maps.Keys(m.Arguments)), ", "))
	}
	if len(arguments) > 100<<10 {
		return python.Request{}, agent.BadArguments.New("a module takes at most 100 kB of arguments").WithHint("Pass the path of a file instead.")
	}
	return shelf.Call(m.Name, arguments)
}
