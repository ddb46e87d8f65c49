package tools

import (
	"context"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/python"
)

const codeGuide = `Run Python in a sandbox, for analysis. It has no network; ` + "`from tandem import machine`" + ` gives read(names), find(words) and history(names, since). These names are set: DATA_DIR, SCRIPTS_DIR and ` +
	`RUNS_DIR are read-only, and an artifact runs/ID/NAME is at f"{RUNS_DIR}/ID/NAME"; WORK_DIR is the current folder, and lasts through the conversation. ` +
	`Print what you need to know. Files that it saves, and figures that it shows, become artifacts. emit_plan(plan) proposes a plan, as propose_plan does.`

// ExecuteCode runs a model's Python, confined.
func ExecuteCode() agent.Tool {
	return agent.Define("execute_code", codeGuide,
		func(_ context.Context, call agent.Call, a struct {
			Code string `json:"code"`
		}) (agent.Output, error) {
			if strings.TrimSpace(a.Code) == "" || len(a.Code) > python.MaxSourceMB<<20 {
				return agent.Output{}, agent.BadArguments.New(`execute_code needs "code", of at most %d MB`, python.MaxSourceMB)
			}
			return handOver(call, python.Request{Name: "analysis.py", Source: a.Code}.Spec())
		})
}
