package tools

import (
	"context"
	"fmt"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/python"
)

// ListScripts shows the facility's own scripts.
func ListScripts(runner *python.Runner) agent.Tool {
	return agent.Define("list_scripts", "List the facility's analysis scripts, with their docstrings.",
		func(_ context.Context, _ agent.Call, a struct {
			Filter string `json:"filter,omitempty" jsonschema:"Words that must occur."`
		}) (agent.Output, error) {
			scripts := runner.Scripts(a.Filter)
			var rows [][]string
			for _, script := range scripts {
				first, _, _ := strings.Cut(script.Doc, "\n")
				rows = append(rows, []string{script.Name, first})
			}
			return agent.Output{Summary: fmt.Sprintf("Scripts found: %d.", len(scripts)), Data: scripts,
				Blocks: []block.Block{block.OfTable("", []string{"script", "does"}, rows)}}, nil
		}).ReadOnly().OnlyIf(runner.HasScripts)
}

// RunScript runs one of them, confined.
func RunScript(runner *python.Runner) agent.Tool {
	return agent.Define("run_script", "Run one of the facility's scripts, in the same sandbox as execute_code.",
		func(_ context.Context, call agent.Call, a struct {
			Name string   `json:"name"`
			Args []string `json:"args,omitempty"`
		}) (agent.Output, error) {
			request, err := runner.Script(a.Name, a.Args)
			if err != nil {
				return agent.Output{}, err
			}
			return handOver(call, request.Spec())
		}).OnlyIf(runner.HasScripts)
}
