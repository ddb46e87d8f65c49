package agent

import (
	"cmp"

	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/llm"
)

// A Model is a configured model, ready to call.
type Model struct {
	Name string
	config.Model
	llm.Provider
	Free bool // it is no model, and counts against no budget
}

func (m Model) window() int { return cmp.Or(m.ContextTokens, config.DefaultContextTokens) }

// LeastBound is the smallest share of a budget with which a request is still made.
func (m Model) LeastBound(request llm.Request) gate.Cost {
	request.MaxOutputTokens = min(request.MaxOutputTokens, llm.ModestOutput)
	return m.Bound(request)
}

// Cost prices a call's usage.
func (m Model) Cost(u llm.Usage) gate.Cost {
	switch {
	case m.Free:
		return gate.Cost{Priced: true}
	case m.InputUSD == nil:
		return gate.Cost{Tokens: u.Total()}
	}
	read, write := m.cachePrices()
	usd := float64(u.Input)**m.InputUSD + float64(u.CacheRead)*read + float64(u.CacheWrite)*write + float64(u.Output)**m.OutputUSD
	return gate.Cost{Tokens: u.Total(), USD: usd / 1e6, Priced: true}
}

func (m Model) cachePrices() (read, write float64) {
	read, write = *m.InputUSD, 1.25**m.InputUSD
	if m.CacheReadUSD != nil {
		read = *m.CacheReadUSD
	}
	if m.CacheWriteUSD != nil {
		write = *m.CacheWriteUSD
	}
	return read, write
}

// Bound is the most that a request can cost. No token is shorter than a byte; the tools'
// own text, which is plain English and JSON, averages well over two bytes a token.
func (m Model) Bound(request llm.Request) gate.Cost {
	if m.Free {
		return m.Cost(llm.Usage{})
	}
	const framing = 16 // tokens around each message or call
	input := len(request.System)
	for _, tool := range request.Tools {
		input += (len(tool.Name)+len(tool.Description)+len(tool.Schema))/2 + framing
	}
	for _, message := range request.Messages {
		input += len(message.Text) + len(message.Opaque) + len(message.Images)*imageTokens + framing
		for _, call := range message.Calls {
			input += len(call.Name) + len(call.Arguments) + framing
		}
	}
	fresh := m.Cost(llm.Usage{Input: int64(input), Output: int64(request.MaxOutputTokens)})
	fresh.USD = max(fresh.USD, m.Cost(llm.Usage{CacheWrite: int64(input), Output: int64(request.MaxOutputTokens)}).USD)
	return fresh
}
