package openai

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"tandem/internal/llm"
	"tandem/internal/llm/wire"
)

// An item is one part of a response's output, as kept in Opaque.
type item struct {
	Type      string   `json:"type"`
	ID        string   `json:"id,omitempty"`
	Summary   []object `json:"summary,omitempty"`
	Encrypted string   `json:"encrypted_content,omitempty"`
	Phase     string   `json:"phase,omitempty"`
	Content   []struct {
		Text    string `json:"text,omitempty"`
		Refusal string `json:"refusal,omitempty"`
	} `json:"content,omitempty"`
	CallID    string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
}

func (it item) text() (text string) {
	for _, part := range it.Content {
		text += part.Text + part.Refusal
	}
	return text
}

func messageOf(items []item) llm.Message {
	message := llm.Message{Role: llm.Assistant}
	for _, it := range items {
		switch it.Type {
		case "message":
			if message.Text != "" {
				message.Text += "\n\n"
			}
			message.Text += it.text()
		case "function_call":
			message.Calls = append(message.Calls, llm.Call{ID: it.CallID, Name: it.Name, Arguments: it.Arguments})
		}
	}
	return message
}

type response struct {
	Output     []item
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Usage      struct {
		Input   int64 `json:"input_tokens"`
		Output  int64 `json:"output_tokens"`
		Details struct {
			Read    int64 `json:"cached_tokens"`
			Written int64 `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	}
}

type responsesReader struct {
	stream   func(string)
	seal     func([]item) json.RawMessage
	items    []item // those that are done
	working  bool   // an item has begun, and is not done
	ending   string // the type of the last event
	response response
}

func (r *responsesReader) Read(data []byte) (bool, error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	var event struct {
		Type            string
		Item            item
		Delta, Response json.RawMessage
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return false, err
	}
	var text string
	switch event.Type {
	case "response.output_item.added":
		r.working = true
	case "response.output_item.done":
		r.items, r.working = append(r.items, event.Item), false
	case "response.output_text.delta", "response.refusal.delta":
		if err := json.Unmarshal(event.Delta, &text); err != nil {
			return false, err
		}
	case "response.failed":
		return true, wire.Complaint(event.Response)
	case "response.completed", "response.incomplete":
		r.ending = event.Type
		return true, json.Unmarshal(event.Response, &r.response)
	}
	if r.stream != nil && (r.working || event.Type != "keepalive") {
		r.stream(text)
	}
	return false, nil
}

func (r *responsesReader) Reply() (llm.Reply, error) {
	reason := r.response.Incomplete.Reason
	switch {
	case r.ending == "":
		return llm.Reply{}, errors.New("the stream ended before the model had finished")
	case reason == "content_filter":
		return llm.Reply{}, &llm.Failure{Err: llm.Withheld.New("the provider's content filter stopped the reply")}
	case r.ending == "response.incomplete" && reason != "max_output_tokens":
		return llm.Reply{}, fmt.Errorf("the server ended it with %q", reason)
	}
	if len(r.response.Output) > len(r.items) { // an item that was cut is in the response alone
		r.items = append(r.items, r.response.Output[len(r.items):]...)
	}
	u := r.response.Usage
	read, written := max(u.Details.Read, 0), max(u.Details.Written, 0)
	reply := llm.Reply{Message: messageOf(r.items), Truncated: r.ending == "response.incomplete",
		Usage: llm.Usage{Input: max(u.Input-read-written, 0), CacheRead: read, CacheWrite: written, Output: max(u.Output, 0)}}
	if !reply.Truncated && canGoBack(r.items) {
		for i := range r.items {
			r.items[i].Arguments = "" // the message has them
		}
		reply.Message.Opaque = r.seal(r.items)
	}
	return reply, nil
}

// canGoBack is false if the server would have to look up an item that it has not stored, or would miss the one after it.
func canGoBack(items []item) bool {
	unusable := func(it item) bool {
		return it.Type != "message" && it.Type != "function_call" && (it.Type != "reasoning" || it.Encrypted == "")
	}
	return len(items) > 0 && items[len(items)-1].Type != "reasoning" && !slices.ContainsFunc(items, unusable)
}
