package agent

import (
	"context"
	"time"

	"tandem/internal/llm"
	"tandem/internal/run"
)

// KindAside is the kind of run that puts one question to a model, within the budgets.
const KindAside = "aside"

// asideFor bounds an aside, which nobody wants to wait for.
const asideFor = time.Minute

// An Aside is a question outside any conversation. It has no tools, no retries and no fallback.
type Aside struct {
	Purpose  string `json:"purpose"`
	Model    string `json:"model"`
	System   string `json:"system"`
	Question string `json:"question"`
}

// Spec describes its run, whose Reply is the answer.
func (q Aside) Spec() run.Spec { return run.Spec{Kind: KindAside, Summary: q.Purpose, Input: q} }

func (l *Loop) aside(ctx context.Context, a *run.Active) error {
	var q Aside
	if err := a.Decode(&q); err != nil {
		return err
	}
	model, err := l.Model(q.Model)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, asideFor, llm.CutOff.New("model %s has not answered within %s", model.Name, asideFor))
	defer cancel()
	request := llm.Request{System: q.System, MaxOutputTokens: model.MaxOutputTokens, Messages: []llm.Message{{Role: llm.User, Text: q.Question}}}
	answer, err := l.ask(ctx, a, model, request, nil)
	if err == nil && answer.Cut {
		return ReplyCut.New("the reply of model %s was cut at its output limit", model.Name)
	}
	a.Reply = answer.Text
	return err
}
