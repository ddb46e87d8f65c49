// Package llm is the one interface to a language model: send a request, stream
// the reply. Retries, budgets and tool calls belong to the caller.
package llm

import (
	"context"
	"encoding/json"
	"time"

	"tandem/internal/fault"
)

// A Provider answers one request, and is billed for it at most once.
type Provider interface {
	// Send passes text to stream as it arrives, and returns the whole reply. While the model
	// thinks or writes a call's arguments, it passes "" as a sign of life.
	// A reply that did not end properly is an error, never a shorter reply.
	// Errors from the server or the network are a *Failure.
	Send(ctx context.Context, request Request, stream func(text string)) (Reply, error)
}

// An Endpoint says where a model is served and how to ask it.
type Endpoint struct {
	Model    string
	BaseURL  string // "" for the provider's own
	APIKey   string // "" to send none
	Protocol string // "chat" or "responses", of a provider that has both; "" to choose by the model
	Headers  map[string]string
	Extra    map[string]any // further top-level fields of each request's body

	// Command is the client of a provider that is a program, if it is not the usual one. Start runs that to its end.
	Command []string
	Start   func(ctx context.Context, launch Launch) (output []byte, started bool, err error)
}

// A Launch is one use of a provider's program.
type Launch struct {
	Argv, Env  []string
	Dir, Input string
}

// A Request is the whole conversation so far. Equal requests give equal bytes
// on the wire, and a longer one only adds at the end, so provider caches hit.
type Request struct {
	System          string
	Messages        []Message
	Tools           []Tool
	ForceTool       string // the model must call this tool, if it is one that can be made to
	MaxOutputTokens int
}

// ModestOutput is an output limit, in tokens, that servers commonly accept. A larger one is never lowered past it.
const ModestOutput = 4096

// Role says who a message is from.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	ToolRole  Role = "tool"
)

// A Message is one entry of a conversation.
type Message struct {
	Role    Role    `json:"role"`
	Text    string  `json:"text,omitempty"`
	Calls   []Call  `json:"calls,omitempty"`    // of the assistant
	CallID  string  `json:"call_id,omitempty"`  // of a tool: the call that this answers
	IsError bool    `json:"is_error,omitempty"` // of a tool
	Images  []Image `json:"images,omitempty"`   // of a tool
	Cut     bool    `json:"cut,omitempty"`      // of the assistant: it ran into the output limit

	// Opaque is what a provider needs sent back with this message, such as signed
	// reasoning. A provider ignores what another one left here.
	Opaque json.RawMessage `json:"opaque,omitempty"`
}

// WithoutImages is the message for a model that cannot be shown them. It says so, lest the model describe what it never saw.
func (m Message) WithoutImages() Message {
	for _, image := range m.Images {
		m.Text += "\n[You are not shown " + image.Path + ".]"
	}
	m.Images = nil
	return m
}

// A Call asks for one tool. Arguments is the model's own text and may not be JSON.
// ID may be empty or repeated in a reply; the caller makes it unique.
type Call struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	NotRun    string `json:"not_run,omitempty"` // why the caller will not run it
}

// An Image is a picture that a tool made. Only its path is stored.
type Image struct {
	Path      string `json:"path"` // of the artifact
	MediaType string `json:"media_type"`
	Data      []byte `json:"-"`
}

// A Tool is what a model is told about something that it may call.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage
}

// A Reply is the model's complete answer.
type Reply struct {
	Message    Message
	Usage      Usage // zero if the server reported none
	Truncated  bool  // it ran into MaxOutputTokens
	LowerLimit int   // the output limit that held instead, if the server refused the request's own
}

// Usage counts tokens. The four counts do not overlap.
type Usage struct {
	Input      int64 `json:"input"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
	Output     int64 `json:"output"`
}

// Total is every token of the call.
func (u Usage) Total() int64 { return u.Input + u.CacheRead + u.CacheWrite + u.Output }

// Faults that providers report.
var (
	Unreachable = fault.Define("model.unreachable", fault.Failed, "Check the model's base_url in tandem.toml, and that its server is up.")
	Denied      = fault.Define("model.denied", fault.Failed, "Check the key in the variable that the model's api_key_env names.")
	Busy        = fault.Define("model.busy", fault.Failed, "Wait a little, or switch to another model.")
	NoCredit    = fault.Define("model.no_credit", fault.Failed, "Add credit or raise the quota with the provider, or switch to another model.")
	Withheld    = fault.Define("model.withheld", fault.Failed, "Put the request another way, or switch to another model.")
	TooLong     = fault.Define("model.context_full", fault.Failed, "Send less at once, or start a new conversation with /clear.")
	BadRequest  = fault.Define("model.bad_request", fault.Failed, "Check the model's name and settings in tandem.toml.")
	CutOff      = fault.Define("model.cut_off", fault.Failed, "Ask again. If it persists, check the model's server and any proxy on the way.")
)

// A Failure is a model call that gave no reply.
type Failure struct {
	Err        *fault.Error
	Retryable  bool
	RetryAfter time.Duration // what the server asked for; 0 if it did not
	Unbilled   bool          // the server refused the request, or never got it
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }
