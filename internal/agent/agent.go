// Package agent runs the think, act, observe loop around a model.
//
// The loop keeps no state outside its stored transcript, so a run can wait for a
// person, or lose its worker, and resume at the first call without a result. Every
// call gets a result, however its run ends. A request only ever extends the one before.
package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"tandem/internal/agent/schema"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/run"
)

// The events of a conversation.
const (
	EventText       = "model.text"  // data: Text
	EventRetry      = "model.retry" // data: Text, saying why; what was streamed since the last EventReply is void
	EventReply      = "model.reply" // data: Reply
	EventToolCall   = "tool.call"   // data: llm.Call
	EventToolResult = "tool.result" // data: ToolResult
)

// Text is a piece of a reply, or a notice.
type Text struct {
	Text string `json:"text"`
}

// Reply is one finished model call. One that failed has Error, and may still have a cost.
type Reply struct {
	Model   string    `json:"model"`
	Text    string    `json:"text,omitempty"`
	Usage   llm.Usage `json:"usage"`
	Cost    gate.Cost `json:"cost"`
	Seconds float64   `json:"seconds"`
	Error   string    `json:"error,omitempty"`
}

// ToolResult is how one call ended.
type ToolResult struct {
	ID      string        `json:"id"`
	Name    string        `json:"name"`
	Failed  bool          `json:"failed"`
	Error   *fault.Error  `json:"error,omitempty"`
	Run     string        `json:"run,omitempty"` // the run that it started, which has its own blocks
	Blocks  []block.Block `json:"ui_blocks,omitempty"`
	Seconds float64       `json:"seconds"`
	Bytes   int           `json:"bytes,omitempty"` // that it added to the prompt
}

// A Tool is something that a model may call.
type Tool struct {
	llm.Tool
	// Run has no effect outside Tandem except through Call.Start, so it is safe to call again.
	Run func(ctx context.Context, call Call) (Output, error)
	// Parallel lets neighbouring calls of one reply start their runs together.
	Parallel bool
}

// A Call is one use of a tool.
type Call struct {
	Arguments string // the model's own text
	Thread    string
	Model     string   // that made the call, and
	Tools     []string // all that it may call; both unset for an outside agent

	// Start hands work to a run of its own, behind the gate, and returns that run. In the
	// loop it returns run.ErrWaiting until the run has ended; the tool must pass that on.
	Start func(run.Spec) (run.Run, error)
	// Started says that an earlier pass through this call has made its run, so Start ignores its Spec.
	Started bool
	// Save keeps a file as an artifact, and returns its path within the workspace.
	Save func(name string, content []byte) (string, error)

	success *schema.Schema
}

// Output is what a tool found or did.
type Output struct {
	Summary string        // one line, in the runtime's words
	Data    any           // for the model, as JSON
	Blocks  []block.Block // for people
	Failed  bool
}

// Text is the output as a model receives it.
func (o Output) Text() string {
	text, err := json.Marshal(struct {
		Summary string `json:"summary"`
		Data    any    `json:"data,omitempty"`
	}{o.Summary, o.Data})
	if err != nil {
		return Failure(err).Text()
	}
	return string(text)
}

// Within is Text, cut to about so many bytes. The whole of a text that is cut goes to save.
func (o Output) Within(bytes int, save func(whole []byte) (where string, err error)) string {
	text := o.Text()
	if len(text) <= bytes {
		return text
	}
	where, err := save([]byte(text))
	if err != nil {
		where = "no file: " + err.Error()
	}
	return fmt.Sprintf("%s\n[Cut after %d of %d bytes; the whole is in %s. Ask for less.]", block.Clip(text, bytes), bytes, len(text), where)
}

// Failure is the output of a tool that returned an error.
func Failure(err error) Output {
	f := fault.From(err)
	return Output{Summary: f.Message, Data: map[string]string{"error": f.Code, "hint": f.Hint}, Failed: true}
}

// A Model is a configured model, ready to call.
type Model struct {
	Name string
	config.Model
	llm.Provider
	Free bool // it is no model, and counts against no budget
}

// Cost prices a call's usage.
func (m Model) Cost(u llm.Usage) gate.Cost {
	switch {
	case m.Free:
		return gate.Cost{Priced: true}
	case m.InputUSD == nil:
		return gate.Cost{Tokens: u.Total()}
	}
	read, write := m.cachePrices()
	usd := float64(u.Input)**m.InputUSD + float64(u.CacheRead)*read + float64(u.CacheWrite)*write + float64(u.Output)**m.OutputUSD
	return gate.Cost{Tokens: u.Total(), USD: usd / 1e6, Priced: true}
}

func (m Model) cachePrices() (read, write float64) {
	read, write = *m.InputUSD, 1.25**m.InputUSD
	if m.CacheReadUSD != nil {
		read = *m.CacheReadUSD
	}
	if m.CacheWriteUSD != nil {
		write = *m.CacheWriteUSD
	}
	return read, write
}

// Bound is the most that a request can cost. No token is shorter than a byte; the tools'
// own text, which is plain English and JSON, averages well over two bytes a token.
func (m Model) Bound(request llm.Request) gate.Cost {
	if m.Free {
		return m.Cost(llm.Usage{})
	}
	const framing = 16 // tokens around each message or call
	input := len(request.System)
	for _, tool := range request.Tools {
		input += (len(tool.Name)+len(tool.Description)+len(tool.Schema))/2 + framing
	}
	for _, message := range request.Messages {
		input += len(message.Text) + len(message.Opaque) + framing
		for _, call := range message.Calls {
			input += len(call.Name) + len(call.Arguments) + framing
		}
	}
	fresh := m.Cost(llm.Usage{Input: int64(input), Output: int64(request.MaxOutputTokens)})
	fresh.USD = max(fresh.USD, m.Cost(llm.Usage{CacheWrite: int64(input), Output: int64(request.MaxOutputTokens)}).USD)
	return fresh
}
