package openai

import (
	"context"
	"encoding/json"
	"slices"

	"tandem/internal/llm"
	"tandem/internal/llm/wire"
)

// kept is what must go back with an assistant's message, each part in the field that it came in.
type kept struct {
	ReasoningContent string            `json:"reasoning,omitempty"`       // DeepSeek, llama.cpp
	Reasoning        string            `json:"plain_reasoning,omitempty"` // Ollama, vLLM
	Details          []object          `json:"details,omitempty"`         // OpenRouter
	Extras           []json.RawMessage `json:"extras,omitempty"`          // by call: Gemini's thought signatures
}

// chat asks through Chat Completions.
func (p provider) chat(ctx context.Context, request wire.Attempt, stream func(string)) (llm.Reply, error) {
	post, err := p.post("chat/completions")
	if err != nil {
		return llm.Reply{}, err
	}
	official, fields := isAzure(post.URL) || under(post.URL, "openai.com"), post.Fields
	fields["stream_options"] = object{"include_usage": true}
	// OpenAI's newer models refuse max_tokens, and other servers may ignore its successor.
	if limit := request.MaxOutputTokens; limit > 0 && official {
		fields["max_completion_tokens"] = limit
	} else if limit > 0 {
		fields["max_tokens"] = limit
	}
	if request.ForceTool != "" && official {
		fields["tool_choice"] = object{"type": "function", "function": object{"name": request.ForceTool}}
	} else if request.ForceTool != "" {
		// llama.cpp ignores a choice by name, but can require the only tool there is.
		fields["tool_choice"] = "required"
		request.Tools = slices.DeleteFunc(slices.Clone(request.Tools), func(t llm.Tool) bool { return t.Name != request.ForceTool })
	}
	var tools []object
	for _, tool := range request.Tools {
		function := object{"name": tool.Name, "description": tool.Description}
		if !request.PlainSchemas {
			function["parameters"] = wire.Schema(tool)
		} else if schema := schemaOf(tool); len(objectAt(schema, "properties")) > 0 {
			function["parameters"] = plainSchema(schema)
		}
		tools = append(tools, object{"type": "function", "function": function})
	}
	if tools != nil {
		fields["tools"] = tools
	}
	reasoning := wire.ReasoningOf[kept]("openai/"+p.Model, request)
	post.Messages = chatMessages(request.Request, reasoning)
	reply, err := post.Send(ctx, &chatReader{stream: stream, seal: reasoning.Seal})
	if request.PlainSchemas {
		restoreArguments(reply.Message.Calls, request.Tools)
	}
	return reply, err
}

func chatMessages(request llm.Request, reasoning wire.Reasoning[kept]) (messages []object) {
	if request.System != "" {
		messages = append(messages, object{"role": "system", "content": request.System})
	}
	var pictures []object
	for i, m := range request.Messages {
		back := reasoning.Kept[i]
		if !reasoning.Bound[i] {
			back.Details = slices.DeleteFunc(back.Details, isClaudes)
		}
		messages = append(messages, chatMessage(m, back))
		for _, image := range m.Images {
			pictures = append(pictures, object{"type": "text", "text": "[Tandem] A tool made " + image.Path + ":"},
				object{"type": "image_url", "image_url": object{"url": wire.DataURL(image)}})
		}
		// Only a user's message can hold images, and it cannot stand between the results of one reply.
		if moreResults := i+1 < len(request.Messages) && request.Messages[i+1].Role == llm.ToolRole; pictures != nil && !moreResults {
			messages, pictures = append(messages, object{"role": llm.User, "content": pictures}), nil
		}
	}
	return messages
}

func chatMessage(m llm.Message, back kept) object {
	message := object{"role": m.Role, "content": wire.Said(m)}
	if m.Role == llm.ToolRole {
		message["tool_call_id"] = m.CallID
	}
	var calls []object
	for i, c := range m.Calls {
		call := object{"id": c.ID, "type": "function", "function": object{"name": wire.Identifier(c.Name), "arguments": string(wire.Arguments(c))}}
		if i < len(back.Extras) && present(back.Extras[i]) {
			call["extra_content"] = back.Extras[i]
		}
		calls = append(calls, call)
	}
	if calls != nil {
		message["content"], message["tool_calls"] = m.Text, calls
	}
	if back.ReasoningContent != "" {
		message["reasoning_content"] = back.ReasoningContent
	}
	if back.Reasoning != "" {
		message["reasoning"] = back.Reasoning
	}
	if len(back.Details) > 0 {
		message["reasoning_details"] = back.Details
	}
	return message
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }
