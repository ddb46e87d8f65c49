package openai

import (
	"context"
	"maps"
	"strings"

	"tandem/internal/llm"
	"tandem/internal/llm/wire"
)

// leastOutput is the smallest max_output_tokens that the API takes.
const leastOutput = 16

// responses asks through the Responses API. Nothing is stored at the provider: each request
// carries the whole conversation, with the model's reasoning in encrypted form.
func (p provider) responses(ctx context.Context, request wire.Attempt, stream func(string)) (llm.Reply, error) {
	post, err := p.post("responses")
	if err != nil {
		return llm.Reply{}, err
	}
	if post.Endpoint.Extra, err = responsesExtra(p.Extra); err != nil {
		return llm.Reply{}, err
	}
	fields := post.Fields
	fields["store"] = false
	if !strings.HasPrefix(p.Model, "gpt-4") { // those do not reason
		fields["include"] = []string{"reasoning.encrypted_content"}
	}
	if request.System != "" {
		fields["instructions"] = request.System
	}
	if request.MaxOutputTokens > 0 {
		fields["max_output_tokens"] = max(request.MaxOutputTokens, leastOutput)
	}
	var tools []object
	for _, tool := range request.Tools {
		// A strict tool would have to be given every optional argument.
		tools = append(tools, object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": wire.Schema(tool), "strict": false})
	}
	if tools != nil {
		fields["tools"] = tools
	}
	if request.ForceTool != "" {
		fields["tool_choice"] = object{"type": "function", "name": request.ForceTool}
	}
	reasoning := wire.ReasoningOf[[]item]("responses/"+p.Model, request)
	var input []object
	for i, m := range request.Messages {
		input = append(input, inputItems(m, reasoning.Kept[i])...)
	}
	post.ListName, post.Messages = "input", input
	return post.Send(ctx, &responsesReader{stream: stream, seal: reasoning.Seal})
}

// responsesExtra lets one table serve for either API, and keeps the conversation off the provider's disks.
func responsesExtra(extra object) (object, error) {
	for _, key := range []string{"store", "background", "conversation", "previous_response_id"} {
		if value, set := extra[key]; set && value != false {
			return nil, &llm.Failure{Err: llm.BadRequest.New("extra cannot set %q: Tandem stores nothing at the provider", key), Unbilled: true}
		}
	}
	extra = maps.Clone(extra)
	delete(extra, "store") // false would take the field out, and the API's default is true
	for chatName, place := range map[string][2]string{"reasoning_effort": {"reasoning", "effort"}, "verbosity": {"text", "verbosity"}} {
		if value, set := extra[chatName]; set {
			table := object{place[1]: value}
			maps.Copy(table, objectAt(extra, place[0]))
			extra[place[0]] = table
			delete(extra, chatName)
		}
	}
	return extra, nil
}

func inputItems(m llm.Message, layout []item) []object {
	switch m.Role {
	case llm.Assistant:
		return assistantItems(m, layout)
	case llm.ToolRole:
		var output any = wire.Said(m)
		if len(m.Images) > 0 {
			parts := []object{{"type": "input_text", "text": output}}
			for _, image := range m.Images {
				parts = append(parts, object{"type": "input_image", "image_url": wire.DataURL(image), "detail": "auto"})
			}
			output = parts
		}
		return []object{{"type": "function_call_output", "call_id": wire.Identifier(m.CallID), "output": output}}
	}
	return []object{{"role": m.Role, "content": wire.Said(m)}}
}

// assistantItems gives a reply back as it came. The API wants a reasoning item and the item that followed it
// together or not at all, so a message that has been altered goes without its reasoning and without ids.
func assistantItems(m llm.Message, layout []item) (items []object) {
	if came := messageOf(layout); layout == nil || came.Text != m.Text || len(came.Calls) != len(m.Calls) {
		if strings.TrimSpace(m.Text) != "" || len(m.Calls) == 0 {
			items = append(items, object{"role": m.Role, "content": wire.Said(m)})
		}
		for _, call := range m.Calls {
			items = append(items, callItem(call))
		}
		return items
	}
	calls := m.Calls
	for _, it := range layout {
		var next object
		switch it.Type {
		case "reasoning":
			next = object{"type": it.Type, "summary": append([]object{}, it.Summary...), "encrypted_content": it.Encrypted}
		case "function_call":
			next, calls = callItem(calls[0]), calls[1:]
		default:
			content := []object{{"type": "output_text", "text": it.text(), "annotations": []object{}}}
			next = object{"type": it.Type, "role": m.Role, "status": "completed", "content": content}
		}
		if it.ID != "" {
			next["id"] = it.ID
		}
		if it.Phase != "" {
			next["phase"] = it.Phase
		}
		items = append(items, next)
	}
	return items
}

func callItem(call llm.Call) object {
	return object{"type": "function_call", "call_id": wire.Identifier(call.ID), "name": wire.Identifier(call.Name), "arguments": string(wire.Arguments(call))}
}
