package llmtest

import (
	"errors"
	"fmt"
	"strings"

	"tandem/internal/llm"
)

type inputItem struct {
	Type, ID, Name, Arguments string
	Role                      llm.Role
	Content, Output           content
	CallID                    string `json:"call_id"`
	Encrypted                 string `json:"encrypted_content"`
}

func (it inputItem) isModels() bool {
	return it.Role == llm.Assistant || it.Type == "reasoning" || it.Type == "function_call"
}

func (s sent) responses() (messages []llm.Message, err error) {
	if s.Store == nil || *s.Store {
		return nil, errors.New("this server stores nothing, so store must be false")
	}
	reasoned := false
	for i, it := range s.Input {
		if it.isModels() && (i == 0 || !s.Input[i-1].isModels()) {
			messages, reasoned = append(messages, llm.Message{Role: llm.Assistant}), false
		}
		switch last := len(messages) - 1; {
		case it.Type == "reasoning" && it.Encrypted == "":
			err = fmt.Errorf("item %q not found: items are not persisted when store is false", it.ID)
		case it.Type == "reasoning" && (i+1 == len(s.Input) || s.Input[i+1].ID == ""):
			err = fmt.Errorf("item %q of type reasoning was provided without its required following item", it.ID)
		case it.Type == "reasoning":
			reasoned = true
		case strings.HasSuffix(it.ID, "_reasoned") && !reasoned:
			err = fmt.Errorf("item %q was provided without its required reasoning item", it.ID)
		case it.Type == "function_call":
			messages[last].Calls = append(messages[last].Calls, llm.Call{ID: it.CallID, Name: it.Name, Arguments: it.Arguments})
		case it.Role == llm.Assistant:
			messages[last].Text += it.Content.text()
		case it.Type == "function_call_output":
			messages = append(messages, llm.Message{Role: llm.ToolRole, CallID: it.CallID, Text: it.Output.text(), Images: it.Output.images()})
		default:
			messages = append(messages, llm.Message{Role: it.Role, Text: it.Content.text()})
		}
	}
	return messages, err
}

func (s Step) responses(signature string) (body, end []object) {
	body = []object{{"type": "response.created", "response": object{"status": "in_progress"}}}
	output := []object{}
	add := func(kind string, whole object, delta string, pieces []string) {
		id := fmt.Sprintf("%.2s_%.8s_%d", kind, signature, len(output))
		if s.Thinking != "" && kind != "reasoning" {
			id += "_reasoned"
		}
		whole["type"], whole["id"] = kind, id
		body = append(body, object{"type": "response.output_item.added", "output_index": len(output), "item": object{"type": kind, "id": id}})
		for _, piece := range pieces {
			body = append(body, object{"type": "response." + delta + ".delta", "item_id": id, "delta": piece})
		}
		body = append(body, object{"type": "response.output_item.done", "output_index": len(output), "item": whole})
		output = append(output, whole)
	}
	if s.Thinking != "" {
		add("reasoning", object{"summary": []object{}, "encrypted_content": signature}, "", nil)
	}
	if s.Text != "" {
		parts := []object{{"type": "output_text", "text": s.Text, "annotations": []object{}}}
		add("message", object{"role": "assistant", "status": "completed", "phase": s.ending("final_answer", "commentary", "commentary"), "content": parts},
			"output_text", strings.SplitAfter(s.Text, " "))
	}
	for _, c := range s.Calls {
		add("function_call", object{"call_id": c.ID, "name": c.Name, "arguments": c.Arguments}, "function_call_arguments", halves(c.Arguments))
	}
	u, status := *s.Usage, s.ending("completed", "completed", "incomplete")
	response := object{"status": status, "output": output, "error": nil, "usage": object{"input_tokens": u.Total() - u.Output, "output_tokens": u.Output,
		"input_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite}}}
	if s.Truncated {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	return body, []object{{"type": "response." + status, "response": response}}
}
