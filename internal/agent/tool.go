package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"tandem/internal/agent/schema"
	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/llm"
	"tandem/internal/run"
)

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

// Decode reads a call's arguments, and refuses one that the tool does not take.
func (c Call) Decode(tool string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(strings.TrimSpace(c.Arguments), "{}")))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return BadArguments.New("the arguments of %s cannot be read: %s", tool, strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// Define makes a tool whose arguments are decoded into A. properties is the inside of its schema's "properties".
func Define[A any](name, description, properties string, required []string, do func(context.Context, Call, A) (Output, error)) Tool {
	needed, _ := json.Marshal(append([]string{}, required...)) // it holds only strings
	return Tool{
		Tool: llm.Tool{Name: name, Description: description, Schema: Compact(`{"type": "object", "properties": {` + properties + `}, "required": ` + string(needed) + `}`)},
		Run: func(ctx context.Context, call Call) (Output, error) {
			var arguments A
			if err := call.Decode(name, &arguments); err != nil {
				return Output{}, err
			}
			return do(ctx, call, arguments)
		},
	}
}

// Compact takes the spaces out of a tool's schema, since every request pays for them.
func Compact(schema string) json.RawMessage {
	var text bytes.Buffer
	if err := json.Compact(&text, []byte(schema)); err != nil {
		panic("a tool's schema is not JSON: " + err.Error())
	}
	return text.Bytes()
}
