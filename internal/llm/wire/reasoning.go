package wire

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// sealed is a message's Opaque. Only the provider and model that made it will open it.
type sealed[T any] struct {
	By     string `json:"by"`
	Kept   T      `json:"kept"`
	Prefix string `json:"prefix,omitempty"` // a hash of the request that it answered
	Fresh  bool   `json:"fresh,omitempty"`  // the server had refused the reasoning before it
}

// Reasoning is what one model has left with the messages of a request, by message.
type Reasoning[T any] struct {
	Kept []T // the zero value where it left nothing
	// Bound is true where the prompt, the tools and all earlier messages are still what the model saw
	// when it wrote the message. A digest or an edit of the notes ends that.
	Bound []bool

	next sealed[T]
}

// ReasoningOf opens what the provider and model named by has sealed.
func ReasoningOf[T any](by string, request Attempt) Reasoning[T] {
	count := len(request.Messages)
	r := Reasoning[T]{Kept: make([]T, count), Bound: make([]bool, count), next: sealed[T]{By: by, Fresh: request.Fresh}}
	prefixes := make([]string, count)
	for i, stop := count-1, request.Fresh; i >= 0 && !stop; i-- {
		var s sealed[T]
		if opaque := request.Messages[i].Opaque; opaque != nil && json.Unmarshal(opaque, &s) == nil && s.By == by {
			r.Kept[i], prefixes[i], stop = s.Kept, s.Prefix, s.Fresh
		}
	}
	hash := sha256.New()
	write := func(texts ...string) {
		for _, text := range texts {
			fmt.Fprintf(hash, "%d:%s", len(text), text)
		}
	}
	prefix := func() string { return fmt.Sprintf("%.12x", hash.Sum(nil)) }
	write(request.System)
	for _, tool := range request.Tools {
		write(tool.Name, tool.Description, string(tool.Schema))
	}
	for i, m := range request.Messages {
		r.Bound[i] = prefixes[i] != "" && prefixes[i] == prefix()
		write(string(m.Role), m.Text, m.CallID, fmt.Sprint(m.IsError, r.Bound[i]))
		for _, call := range m.Calls {
			write(call.ID, call.Name, call.Arguments)
		}
		for _, image := range m.Images {
			write(image.Path)
		}
	}
	r.next.Prefix = prefix()
	return r
}

// Seal makes the Opaque of the reply to the request.
func (r Reasoning[T]) Seal(kept T) json.RawMessage {
	r.next.Kept = kept
	opaque, _ := json.Marshal(r.next) // it was decoded from JSON
	return opaque
}
