// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"tandem/internal/llm"
	"tandem/internal/llm/wire"
)

const apiVersion = "2023-06-01"

// New returns the provider for an endpoint.
func New(endpoint llm.Endpoint) llm.Provider { return provider{endpoint} }

type provider struct{ llm.Endpoint }

type object = map[string]any

type turn struct {
	Role    llm.Role `json:"role"`
	Content []object `json:"content"`
}

func (p provider) Send(ctx context.Context, request llm.Request, stream func(string)) (llm.Reply, error) {
	return wire.Negotiate(p.Model, request, func(attempt wire.Attempt) (llm.Reply, error) { return p.send(ctx, attempt, stream) })
}

func (p provider) send(ctx context.Context, request wire.Attempt, stream func(string)) (llm.Reply, error) {
	address, err := wire.Address(cmp.Or(p.BaseURL, "https://api.anthropic.com"), "v1/messages")
	if err != nil {
		return llm.Reply{}, err
	}
	headers := map[string]string{"anthropic-version": apiVersion}
	if p.APIKey != "" {
		headers["x-api-key"] = p.APIKey
	}
	// At the top level, cache_control follows the conversation's end, so no earlier byte changes.
	// On the system prompt, it lets conversations share the tools and the prompt.
	cached := object{"type": "ephemeral"}
	fields := object{"model": p.Model, "stream": true, "max_tokens": cmp.Or(request.MaxOutputTokens, 4096), "cache_control": cached}
	if strings.TrimSpace(request.System) != "" {
		fields["system"] = []object{{"type": "text", "text": request.System, "cache_control": cached}}
	}
	var tools []object
	for _, tool := range request.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": wire.Schema(tool)})
	}
	if tools != nil {
		fields["tools"] = tools
	}
	if request.ForceTool != "" {
		fields["tool_choice"] = object{"type": "tool", "name": request.ForceTool}
		p.Extra = maps.Clone(p.Extra)
		delete(p.Extra, "thinking") // the API refuses the two together
	}
	reasoning := wire.ReasoningOf[[]part]("anthropic/"+p.Model, request)
	post := wire.Post{Endpoint: p.Endpoint, URL: address, Headers: headers, Fields: fields, Messages: turns(request.Messages, reasoning)}
	return post.Send(ctx, &reader{stream: stream, seal: reasoning.Seal})
}

// turns joins neighbours of one role, as all the results of a reply's calls must share a turn.
func turns(messages []llm.Message, reasoning wire.Reasoning[[]part]) []turn {
	var turns []turn
	for i, m := range messages {
		next := turn{llm.User, []object{{"type": "text", "text": wire.Said(m)}}}
		switch m.Role {
		case llm.Assistant:
			var layout []part
			if reasoning.Bound[i] { // the API refuses a thinking block once anything before it has changed
				layout = reasoning.Kept[i]
			}
			next = turn{llm.Assistant, content(m, layout)}
		case llm.ToolRole:
			for _, image := range m.Images {
				source := object{"type": "base64", "media_type": image.MediaType, "data": image.Data}
				next.Content = append(next.Content, object{"type": "image", "source": source})
			}
			next.Content = []object{{"type": "tool_result", "tool_use_id": wire.Identifier(m.CallID), "content": next.Content, "is_error": m.IsError}}
		}
		if last := len(turns) - 1; last >= 0 && turns[last].Role == next.Role {
			turns[last].Content = append(turns[last].Content, next.Content...)
		} else {
			turns = append(turns, next)
		}
	}
	return turns
}

// content rebuilds an assistant's message, with its signed thinking where it stood.
func content(m llm.Message, layout []part) []object {
	if textOf(layout) != m.Text {
		layout = append(slices.DeleteFunc(layout, func(b part) bool { return !b.thought() }), part{Type: "text", Text: m.Text})
	}
	var content []object
	calls, spoke := m.Calls, false
	use := func() {
		c := calls[0]
		calls, content = calls[1:], append(content, object{"type": "tool_use", "id": wire.Identifier(c.ID), "name": wire.Identifier(c.Name), "input": wire.Arguments(c)})
	}
	for _, b := range layout {
		switch {
		case b.Type == "thinking" && b.Signature != "":
			content = append(content, object{"type": b.Type, "thinking": b.Thinking, "signature": b.Signature})
		case b.Type == "redacted_thinking":
			content = append(content, object{"type": b.Type, "data": b.Data})
		case b.Type == "text" && strings.TrimSpace(b.Text) != "":
			content, spoke = append(content, object{"type": b.Type, "text": b.Text}), true
		case b.Type == "tool_use" && len(calls) > 0:
			use()
		}
	}
	for len(calls) > 0 {
		use()
	}
	if !spoke && len(m.Calls) == 0 {
		content = append(content, object{"type": "text", "text": wire.Said(m)})
	}
	return content
}
