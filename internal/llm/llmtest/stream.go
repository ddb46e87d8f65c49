package llmtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tandem/internal/llm"
)

type object = map[string]any

func errorBody(message string) object {
	return object{"type": "error", "error": object{"type": "api_error", "message": message}}
}

func (s Step) filled(request int) Step {
	if s.Usage == nil {
		s.Usage = &llm.Usage{Input: 100, Output: 20}
	}
	s.Calls = slices.Clone(s.Calls)
	for i := range s.Calls {
		if s.Calls[i].ID == "" {
			s.Calls[i].ID = fmt.Sprintf("call_%d_%d", request, i+1)
		}
	}
	return s
}

func (s *Server) stream(w http.ResponseWriter, r *http.Request, request Request, step Step) {
	format, signature := request.Format, request.sign(request.prefix, step.Thinking)
	send := func(events ...object) {
		for _, event := range events {
			data, _ := json.Marshal(event)
			if format != "openai" {
				fmt.Fprintf(w, "event: %s\n", event["type"])
			}
			fmt.Fprintf(w, "data: %s\n\n", data)
		}
		_ = http.NewResponseController(w).Flush()
	}
	var body, end []object
	switch format {
	case "anthropic":
		body, end = step.anthropic(signature)
	case "responses":
		body, end = step.responses(signature)
	default:
		body, end = step.openai(request.flavor, signature)
	}
	send(body...)
	if step.Until != nil {
		select {
		case <-step.Until:
		case <-r.Context().Done():
			return
		case <-s.closing:
			return
		}
	}
	switch {
	case step.Cut:
		panic(http.ErrAbortHandler)
	case step.Error != "":
		send(errorBody(step.Error))
	default:
		if send(end...); format == "openai" {
			fmt.Fprint(w, "data: [DONE]\n\n")
		}
	}
}

func halves(s string) []string {
	letters := []rune(s)
	return []string{string(letters[:len(letters)/2]), string(letters[len(letters)/2:])}
}

func (s Step) ending(said, called, truncated string) string {
	switch {
	case s.Truncated:
		return truncated
	case len(s.Calls) > 0:
		return called
	}
	return said
}

func (s Step) openai(flavor, signature string) (body, end []object) {
	chunk := func(delta object, finish any) object {
		return object{"object": "chat.completion.chunk", "choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}}
	}
	detail := func(key, text string) []object {
		return []object{{"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0, key: text}}
	}
	for _, half := range halves(s.Thinking) {
		switch {
		case half == "":
		case flavor == OpenRouter:
			body = append(body, chunk(object{"reasoning": half, "reasoning_details": detail("text", half)}, nil))
		case flavor == Ollama:
			body = append(body, chunk(object{"content": "", "reasoning": half}, nil))
		default:
			body = append(body, chunk(object{"reasoning_content": half}, nil))
		}
	}
	if s.Thinking != "" && flavor == OpenRouter {
		body = append(body, chunk(object{"reasoning_details": detail("signature", signature)}, nil))
	}
	for word := range strings.SplitAfterSeq(s.Text, " ") {
		body = append(body, chunk(object{"role": "assistant", "content": word}, nil))
	}
	for i, c := range s.Calls {
		body = append(body, chunk(object{"tool_calls": []object{{"index": i, "id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": ""}}}}, nil))
		for _, half := range halves(c.Arguments) {
			body = append(body, chunk(object{"tool_calls": []object{{"index": i, "function": object{"arguments": half}}}}, nil))
		}
	}
	end = []object{chunk(object{}, s.ending("stop", "tool_calls", "length"))}
	if u := *s.Usage; u.Total() > 0 {
		end = append(end, object{"object": "chat.completion.chunk", "choices": []object{}, "usage": object{
			"prompt_tokens": u.Total() - u.Output, "completion_tokens": u.Output, "total_tokens": u.Total(),
			"prompt_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite}}})
	}
	return body, end
}

func (s Step) anthropic(signature string) (body, end []object) {
	u := *s.Usage
	body = []object{{"type": "message_start", "message": object{"type": "message", "role": "assistant", "content": []object{}, "usage": object{
		"input_tokens": u.Input, "cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite, "output_tokens": min(u.Output, 1)}}}, {"type": "ping"}}
	index := 0
	block := func(start object, kind, key string, pieces []string) {
		body = append(body, object{"type": "content_block_start", "index": index, "content_block": start})
		for _, piece := range pieces {
			body = append(body, object{"type": "content_block_delta", "index": index, "delta": object{"type": kind, key: piece}})
		}
		if key == "thinking" {
			body = append(body, object{"type": "content_block_delta", "index": index, "delta": object{"type": "signature_delta", "signature": signature}})
		}
		body, index = append(body, object{"type": "content_block_stop", "index": index}), index+1
	}
	if s.Thinking != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", halves(s.Thinking))
	}
	if s.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", strings.SplitAfter(s.Text, " "))
	}
	for _, c := range s.Calls {
		block(object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": object{}}, "input_json_delta", "partial_json", halves(c.Arguments))
	}
	return body, []object{{"type": "message_delta", "delta": object{"stop_reason": s.ending("end_turn", "tool_use", "max_tokens")}, "usage": object{"output_tokens": u.Output}}, {"type": "message_stop"}}
}
