package anthropic

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/llm"
)

// A part is one content block of a reply, as kept in Opaque.
type part struct {
	Type      string `json:"type"`
	Text      string `json:"text,omitempty"`
	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"`
}

func (p part) thought() bool { return p.Type == "thinking" || p.Type == "redacted_thinking" }

func textOf(parts []part) string {
	var text strings.Builder
	for _, p := range parts {
		text.WriteString(p.Text)
	}
	return text.String()
}

// A growing block collects its deltas.
type growing struct {
	part
	ID, Name string
	Input    json.RawMessage
	added    []byte
}

// usage's counts are running totals, and one that an event leaves out stays as it was.
type usage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

type event struct {
	Type    string
	Index   int
	Message struct{ Usage usage }
	Usage   usage
	Block   growing `json:"content_block"`
	Delta   struct {
		part
		JSON string `json:"partial_json"`
		Stop string `json:"stop_reason"`
	}
}

type reader struct {
	stream func(string)
	seal   func([]part) json.RawMessage
	blocks []growing
	usage  llm.Usage
	stop   string
	ended  bool
}

func (r *reader) Read(data []byte) (bool, error) {
	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	for _, u := range []usage{e.Message.Usage, e.Usage} {
		was := r.usage
		r.usage = llm.Usage{Input: max(was.Input, u.Input), CacheRead: max(was.CacheRead, u.CacheRead), CacheWrite: max(was.CacheWrite, u.CacheWrite), Output: max(was.Output, u.Output)}
	}
	switch e.Type {
	case "content_block_start":
		if e.Index != len(r.blocks) {
			return false, fmt.Errorf("block %d started out of turn", e.Index)
		}
		r.blocks = append(r.blocks, e.Block)
	case "content_block_delta":
		if e.Index < 0 || e.Index >= len(r.blocks) {
			return false, fmt.Errorf("block %d never started", e.Index)
		}
		b := &r.blocks[e.Index]
		b.added = append(b.added, e.Delta.Text+e.Delta.Thinking+e.Delta.JSON...)
		b.Signature += e.Delta.Signature
	case "message_delta":
		r.stop = cmp.Or(e.Delta.Stop, r.stop)
	case "message_stop":
		r.ended = true
	}
	// Where thinking is not shown, pings are all that comes of it.
	thinking := len(r.blocks) > 0 && r.blocks[len(r.blocks)-1].thought()
	if r.stream != nil && (e.Type != "ping" || thinking) {
		r.stream(e.Block.Text + e.Delta.Text)
	}
	return r.ended, nil
}

func (r *reader) Reply() (llm.Reply, error) {
	switch {
	case !r.ended || r.stop == "":
		return llm.Reply{}, errors.New("the stream ended before the model had finished")
	case r.stop == "refusal":
		return llm.Reply{}, &llm.Failure{Err: llm.Withheld.New("the provider stopped the reply as a refusal")}
	case r.stop == "model_context_window_exceeded":
		return llm.Reply{}, &llm.Failure{Err: llm.TooLong.New("the reply ran into the end of the model's context")}
	}
	reply := llm.Reply{Message: llm.Message{Role: llm.Assistant}, Usage: r.usage, Truncated: r.stop == "max_tokens"}
	var parts []part
	for _, b := range r.blocks {
		switch b.Type {
		case "text":
			b.Text += string(b.added)
		case "thinking":
			b.Thinking += string(b.added)
		case "tool_use":
			reply.Message.Calls = append(reply.Message.Calls, llm.Call{ID: b.ID, Name: b.Name, Arguments: cmp.Or(string(b.added), string(b.Input))})
		}
		parts = append(parts, b.part)
	}
	reply.Message.Text = textOf(parts)
	if slices.ContainsFunc(parts, part.thought) {
		reply.Message.Opaque = r.seal(parts)
	}
	return reply, nil
}
