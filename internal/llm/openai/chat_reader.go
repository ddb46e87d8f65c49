package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/llm"
)

type chunk struct {
	Choices []struct {
		Delta struct {
			Content, Refusal string
			Reasoning        string
			ReasoningContent string      `json:"reasoning_content"`
			Details          []object    `json:"reasoning_details"`
			Calls            []callDelta `json:"tool_calls"`
		}
		Finish string `json:"finish_reason"`
	}
	Usage *struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
		Total      int64 `json:"total_tokens"`
		Details    struct {
			Read    int64 `json:"cached_tokens"`
			Written int64 `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

type callDelta struct {
	Index    *int
	ID       string
	Extra    json.RawMessage `json:"extra_content"`
	Function struct {
		Name      string
		Arguments json.RawMessage // a string, but some servers send the object itself
	}
}

type call struct {
	index     *int
	id, name  string
	arguments []byte
	extra     json.RawMessage
}

type chatReader struct {
	stream           func(string)
	seal             func(kept) json.RawMessage
	text, reasoning  strings.Builder
	reasoningContent strings.Builder
	details          details
	calls            []*call
	usage            llm.Usage
	finish           string
}

func (r *chatReader) Read(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return false, err
	}
	if u := c.Usage; u != nil && u.Prompt+u.Completion > 0 {
		read, written := max(u.Details.Read, 0), max(u.Details.Written, 0)
		// Gemini counts its thinking only in the total.
		r.usage = llm.Usage{Input: max(u.Prompt-read-written, 0), CacheRead: read, CacheWrite: written, Output: max(u.Completion, u.Total-u.Prompt, 0)}
	}
	for _, choice := range c.Choices {
		delta := choice.Delta
		text := delta.Content + delta.Refusal
		working := delta.Reasoning != "" || delta.ReasoningContent != "" || len(delta.Details) > 0 || len(delta.Calls) > 0
		if r.stream != nil && (text != "" || working) {
			r.stream(text)
		}
		r.text.WriteString(text)
		r.reasoning.WriteString(delta.Reasoning)
		r.reasoningContent.WriteString(delta.ReasoningContent)
		for _, fragment := range delta.Details {
			r.details.add(fragment)
		}
		for _, piece := range delta.Calls {
			r.add(piece)
		}
		r.finish = cmp.Or(choice.Finish, r.finish)
	}
	return false, nil
}

func (r *chatReader) add(delta callDelta) {
	var piece string
	if json.Unmarshal(delta.Function.Arguments, &piece) != nil {
		piece = string(delta.Function.Arguments)
	}
	c := r.continued(delta, piece)
	if c == nil {
		c = &call{index: delta.Index}
		r.calls = append(r.calls, c)
	}
	c.id, c.name, c.arguments = cmp.Or(c.id, delta.ID), cmp.Or(c.name, delta.Function.Name), append(c.arguments, piece...)
	if present(delta.Extra) {
		c.extra = delta.Extra
	}
}

// continued finds the call that a delta adds to. Servers leave out the index or the id, give
// every call the same ones, or repeat the name, so a new call is told by any sign of one.
func (r *chatReader) continued(delta callDelta, piece string) *call {
	for _, c := range slices.Backward(r.calls) {
		if delta.Index != nil && c.index != nil && *delta.Index != *c.index || delta.Index == nil && delta.ID != "" && delta.ID != c.id {
			continue
		}
		name := delta.Function.Name
		if name != "" && c.name != "" && (name != c.name || delta.ID != "" && delta.ID != c.id ||
			(strings.HasPrefix(piece, "{") || piece == "" && delta.Index == nil && delta.ID == "") && json.Valid(c.arguments)) {
			return nil
		}
		return c
	}
	return nil
}

func (r *chatReader) Reply() (llm.Reply, error) {
	switch r.finish {
	case "":
		return llm.Reply{}, errors.New("the stream ended before the model had finished")
	case "error", "abort", "insufficient_system_resource":
		return llm.Reply{}, fmt.Errorf("the server ended it with %q", r.finish)
	case "content_filter":
		return llm.Reply{}, &llm.Failure{Err: llm.Withheld.New("the provider's content filter stopped the reply")}
	}
	message := llm.Message{Role: llm.Assistant, Text: r.text.String()}
	back := kept{Details: r.details.whole()}
	if len(r.calls) > 0 && back.Details == nil {
		back.Reasoning, back.ReasoningContent = r.reasoning.String(), r.reasoningContent.String()
	}
	for _, c := range r.calls {
		message.Calls, back.Extras = append(message.Calls, llm.Call{ID: c.id, Name: c.name, Arguments: string(c.arguments)}), append(back.Extras, c.extra)
	}
	if back.Reasoning != "" || back.ReasoningContent != "" || back.Details != nil || slices.ContainsFunc(back.Extras, present) {
		message.Opaque = r.seal(back)
	}
	return llm.Reply{Message: message, Usage: r.usage, Truncated: r.finish == "length"}, nil
}
