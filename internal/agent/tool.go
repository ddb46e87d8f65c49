package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"tandem/internal/agent/schema"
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
	// Gist marks a tool that is rarely used. These few words stand for it until a model asks for the rest.
	Gist string
	// Short, if set, is listed in its place: enough for common calls. A model asks for the rest as it does with a Gist.
	Short *llm.Tool
	// Reads says that it changes nothing and proposes nothing.
	Reads bool
	// Useful, if set, says whether the workspace has anything for it to work on. If not, no model is told of it.
	Useful func() bool
}

// OnDemand sets Gist.
func (t Tool) OnDemand(gist string) Tool {
	t.Gist = gist
	return t
}

// ReadOnly sets Reads.
func (t Tool) ReadOnly() Tool {
	t.Reads = true
	return t
}

// OnlyIf sets Useful.
func (t Tool) OnlyIf(useful func() bool) Tool {
	t.Useful = useful
	return t
}

// IsUseful reports whether a model is told of it.
func (t Tool) IsUseful() bool { return t.Useful == nil || t.Useful() }

// A Call is one use of a tool.
type Call struct {
	Arguments string // the model's own text
	Thread    string
	By        run.Person // for whom the model works
	Model     string     // that made the call, and
	Tools     []string   // all that it may call; both unset for an outside agent

	// Start hands work to a run of its own, behind the gate, and returns that run. In the
	// loop it returns run.ErrWaiting until the run has ended; the tool must pass that on.
	Start func(run.Spec) (run.Run, error)
	// Started says that an earlier pass through this call has made its run, so Start ignores its Spec.
	Started bool
	// MayKeep refuses a caller who may only look, to a tool that keeps something without a run. It is nil in the loop, which no viewer can start.
	MayKeep func() error
	// Save keeps a file as an artifact, and returns its path within the workspace.
	Save func(name string, content []byte) (string, error)

	success *schema.Schema
}

// Permitted asks MayKeep, if there is one.
func (c Call) Permitted() error {
	if c.MayKeep == nil {
		return nil
	}
	return c.MayKeep()
}

// Decode reads a call's arguments, and refuses one that the tool does not take.
func (c Call) Decode(tool string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(strings.TrimSpace(c.Arguments), "{}")))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is && wrong.Field != "" {
		return BadArguments.New("%q of %s must be %s, but is a JSON %s", wrong.Field, tool, inWords(wrong.Type), wrong.Value)
	}
	if err != nil {
		return BadArguments.New("the arguments of %s cannot be read: %s", tool, strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// Define makes a tool whose arguments are decoded into A, and whose schema follows from that type.
//
// A field's json tag names it, and it is required unless that says omitempty. Its jsonschema tag describes it.
// A field with no json tag is taken but not offered, which suits a name that models often use by mistake.
// adjust, if any, adds to the schema what is known only once a workspace is open.
func Define[A any](name, description string, do func(context.Context, Call, A) (Output, error), adjust ...func(*jsonschema.Schema)) Tool {
	return Tool{
		Tool: llm.Tool{Name: name, Description: description, Schema: argumentsOf[A](adjust)},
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
