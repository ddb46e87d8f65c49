package task

import (
	"fmt"

	"tandem/internal/agent"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

// An Estimate is what a task is likely to cost. It is no limit: the budgets are.
type Estimate struct {
	gate.Cost
	Basis string `json:"basis"`
}

func (e Estimate) String() string { return fmt.Sprintf("Estimate: %s, from %s.", e.Cost, e.Basis) }

// estimate supposes a few calls that each repeat the first request, as many as
// this agent's latest tasks have needed, or else three.
func estimate(from store.Reader, r run.Run, model agent.Model, first llm.Request) (Estimate, error) {
	const bytesPerToken, replyTokens, resultTokens = 4, 300, 500
	usual, err := gate.UsualCalls(from, r.AgentType, model.Name)
	calls, basis := int64(3), "3 calls of the model"
	if usual > 0 {
		calls, basis = usual, fmt.Sprintf("the %d calls of the model that this agent usually needs", usual)
	}
	size := len(first.System) + len(first.Messages[0].Text)
	for _, tool := range first.Tools {
		size += len(tool.Description) + len(tool.Schema)
	}
	reply := int64(min(replyTokens, model.MaxOutputTokens))
	usage := llm.Usage{Input: calls*int64(size/bytesPerToken) + calls*(calls-1)/2*(reply+resultTokens), Output: calls * reply}
	return Estimate{model.Cost(usage), basis}, err
}
