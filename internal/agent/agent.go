// Package agent runs the think, act, observe loop around a model.
//
// The loop keeps no state outside its stored transcript, so a run can wait for a
// person, or lose its worker, and resume at the first call without a result. Every
// call gets a result, however its run ends. A request only ever extends the one before.
package agent

import (
	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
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
