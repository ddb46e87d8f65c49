package agent

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tandem/internal/gate"
	"tandem/internal/incident"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

// downFor is how long, after its fallback was needed, a model gets one try and no retries.
const downFor = time.Minute

// recovered records what is done about a model's failure. With next, it also tells whoever is watching.
func recovered(a *run.Active, model Model, failure error, recovery, next string) error {
	return a.Write(func(tx *store.Tx) error {
		if err := incident.Record(tx, a.Run, "model "+model.Name, failure, recovery); err != nil || next == "" {
			return err
		}
		return run.Emit(tx, a.Run, EventRetry, Text{failure.Error() + "; " + next})
	})
}

func (l *Loop) isDown(model Model) bool {
	since, _ := l.down.Load(model.Name)
	at, _ := since.(time.Time)
	return model.Fallback != "" && time.Since(at) < downFor
}

// fallBack puts a request to the fallback of a model that cannot answer. What a model has found wrong
// with the request, or has declined to answer, is not taken elsewhere.
func (l *Loop) fallBack(ctx context.Context, a *run.Active, model Model, request llm.Request, entries []Entry, failure *llm.Failure) (llm.Message, error) {
	if model.Fallback == "" || failure.Err.Is(llm.BadRequest) || failure.Err.Is(llm.Withheld) {
		return llm.Message{}, l.giveUp(ctx, a, failure)
	}
	other, err := l.Model(model.Fallback)
	if err != nil {
		return llm.Message{}, l.giveUp(ctx, a, fmt.Errorf("%w; and of its fallback: %s", failure, err.Error()))
	}
	if err := recovered(a, model, failure, incident.FellBack, "asking "+other.Name+" instead"); err != nil {
		return llm.Message{}, err
	}
	l.down.Store(model.Name, time.Now())
	other.Fallback, request.MaxOutputTokens = "", other.MaxOutputTokens // two models may name each other
	return l.call(ctx, a, other, request, entries)
}

// giveUp also stops a project whose model has failed in run after run.
func (l *Loop) giveUp(ctx context.Context, a *run.Active, why error) error {
	limit := l.Config.Agent.ErrorLimit
	latest, err := run.List(l.Runs.DB.Read(ctx), run.Filter{Kind: a.Kind, Project: a.Project, Before: a.Seq, Limit: limit})
	failures := 1
	for _, r := range latest {
		if r.Error == nil || !strings.HasPrefix(r.Error.Code, "model.") {
			break
		}
		failures++
	}
	if err == nil && failures >= limit {
		return l.Gate.StopCalls(a, gate.ScopeProject, fmt.Sprintf("the model failed in %d runs in a row: %s", failures, why))
	}
	return why
}
