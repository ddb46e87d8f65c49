// Package openai speaks the Chat Completions API, to OpenAI and every compatible server.
package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"tandem/internal/llm"
	"tandem/internal/llm/wire"
)

// New returns the provider for an endpoint.
func New(endpoint llm.Endpoint) llm.Provider { return provider{endpoint} }

type provider struct{ llm.Endpoint }

type object = map[string]any

// kept is what must go back with an assistant's message.
type kept struct {
	Reasoning string            `json:"reasoning,omitempty"`
	Extras    []json.RawMessage `json:"extras,omitempty"` // by call: Gemini's thought signatures
}

func (p provider) Send(ctx context.Context, request llm.Request, stream func(string)) (llm.Reply, error) {
	post, err := p.post(request)
	if err != nil {
		return llm.Reply{}, err
	}
	return post.Send(ctx, &reader{stream: stream, seal: p.seal()})
}

func (p provider) seal() string { return "openai/" + p.Model }

func (p provider) post(request llm.Request) (wire.Post, error) {
	address, err := wire.Address(cmp.Or(p.BaseURL, "https://api.openai.com/v1"), "chat/completions")
	if err != nil {
		return wire.Post{}, err
	}
	under := func(domain string) bool { return strings.HasSuffix(strings.ToLower(address.Hostname()), "."+domain) }
	azure := under("azure.com") || under("azure.us") || under("azure-api.net") || address.Query().Has("api-version")
	official := azure || under("openai.com")

	headers := map[string]string{}
	if p.APIKey != "" && azure {
		headers["api-key"] = p.APIKey
	} else if p.APIKey != "" {
		headers["Authorization"] = "Bearer " + p.APIKey
	}
	fields := object{"model": p.Model, "stream": true, "stream_options": object{"include_usage": true}}
	// OpenAI's newer models refuse max_tokens, and other servers may ignore its successor.
	if limit := request.MaxOutputTokens; limit > 0 && official {
		fields["max_completion_tokens"] = limit
	} else if limit > 0 {
		fields["max_tokens"] = limit
	}
	offered := request.Tools
	if request.ForceTool != "" && official {
		fields["tool_choice"] = object{"type": "function", "function": object{"name": request.ForceTool}}
	} else if request.ForceTool != "" {
		// llama.cpp ignores a choice by name, but every server can require the only tool there is.
		fields["tool_choice"] = "required"
		offered = slices.DeleteFunc(slices.Clone(offered), func(t llm.Tool) bool { return t.Name != request.ForceTool })
	}
	var tools []object
	for _, tool := range offered {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": wire.Schema(tool)}})
	}
	if tools != nil {
		fields["tools"] = tools
	}
	var messages []object
	if request.System != "" {
		messages = append(messages, object{"role": "system", "content": request.System})
	}
	for _, m := range request.Messages {
		messages = append(messages, p.message(m))
	}
	return wire.Post{Endpoint: p.Endpoint, URL: address, Headers: headers, Fields: fields, Messages: messages}, nil
}

func (p provider) message(m llm.Message) object {
	message := object{"role": m.Role, "content": wire.Said(m)}
	if m.Role == llm.ToolRole {
		message["tool_call_id"] = m.CallID
	}
	if len(m.Calls) == 0 {
		return message
	}
	back := wire.Unseal[kept](p.seal(), m.Opaque)
	var calls []object
	for i, c := range m.Calls {
		call := object{"id": c.ID, "type": "function", "function": object{"name": wire.Identifier(c.Name), "arguments": string(wire.Arguments(c))}}
		if i < len(back.Extras) && present(back.Extras[i]) {
			call["extra_content"] = back.Extras[i]
		}
		calls = append(calls, call)
	}
	message["content"], message["tool_calls"] = m.Text, calls
	if back.Reasoning != "" {
		message["reasoning_content"] = back.Reasoning
	}
	return message
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }
