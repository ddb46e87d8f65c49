package agent

import (
	"context"
	"errors"

	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/run"
)

// outputLimit is the model's own, lowered to what is left of its window and of the budgets.
// A generous limit must not refuse a call that a modest one would have let through.
func (l *Loop) outputLimit(ctx context.Context, a *run.Active, model Model, request llm.Request) int {
	least := min(request.MaxOutputTokens, llm.ModestOutput)
	left := max(model.window()-requestBytes(request)/bytesPerToken, model.window()/5, least)
	request.MaxOutputTokens = min(request.MaxOutputTokens, left)
	for request.MaxOutputTokens > least && l.exceedsBudget(ctx, a, model.Name, model.Bound(request)) {
		request.MaxOutputTokens = max(request.MaxOutputTokens/2, least)
	}
	return request.MaxOutputTokens
}

// exceedsBudget leaves every other fault, such as a stop or a failed store, for the reservation to report.
func (l *Loop) exceedsBudget(ctx context.Context, a *run.Active, model string, bound gate.Cost) bool {
	from := l.Runs.DB.Read(ctx)
	if l.Tokens > 0 {
		if spent, err := gate.Spent(from, a.Thread); err == nil && spent.Tokens+bound.Tokens > l.Tokens {
			return true
		}
	}
	return errors.Is(l.Gate.Affords(from, a.Run, model, bound), gate.OverBudget)
}
