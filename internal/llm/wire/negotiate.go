package wire

import (
	"errors"
	"slices"
	"strings"

	"tandem/internal/llm"
)

// An Attempt is a request in the form that a server is thought to accept.
type Attempt struct {
	llm.Request
	Fresh        bool // no earlier reasoning goes back
	PlainSchemas bool // each property of a tool needs one type, and each object needs properties
}

// Negotiate sends a request in the form that its model is known to need. A gateway can hide which model it
// serves, and reasoning can be bound to an account. So when the server refuses a part that the request can
// do without, it goes again without that part. Otherwise every later turn would fail in the same way.
func Negotiate(model string, request llm.Request, send func(Attempt) (llm.Reply, error)) (llm.Reply, error) {
	model = strings.ToLower(model)
	attempt := Attempt{Request: request, PlainSchemas: strings.Contains(model, "gemini")}
	if refusesForcedTools(model) {
		attempt.ForceTool = ""
	}
	for {
		reply, err := send(attempt)
		if !attempt.yield(err) {
			if attempt.MaxOutputTokens != request.MaxOutputTokens {
				reply.LowerLimit = attempt.MaxOutputTokens
			}
			return reply, err
		}
	}
}

// refusesForcedTools is true of Claude from version 5 on, most of which answer 400 to a forced tool_choice.
func refusesForcedTools(model string) bool {
	_, name, isClaude := strings.Cut(model, "claude-")
	version := strings.TrimLeft(name, "abcdefghijklmnopqrstuvwxyz-")
	return isClaude && !strings.HasPrefix(version, "3") && !strings.HasPrefix(version, "4")
}

// Refused reports whether the server turned a request down, at no cost, with any of some words.
func Refused(err error, words ...string) bool {
	failure, failed := errors.AsType[*llm.Failure](err)
	refused := failed && failure.Unbilled && (failure.Err.Is(llm.BadRequest) || failure.Err.Is(llm.TooLong))
	return refused && complaint{message: failure.Err.Message}.mentions(words...)
}

// yield gives up the part that an error complains of, and reports whether there was one.
func (a *Attempt) yield(err error) bool {
	reasoned := func(m llm.Message) bool { return m.Opaque != nil }
	pictured := func(m llm.Message) bool { return len(m.Images) > 0 }
	switch {
	case a.ForceTool != "" && Refused(err, "tool_choice", "tool choice"):
		a.ForceTool = ""
	case a.MaxOutputTokens > llm.ModestOutput && Refused(err, "max_tokens", "max_completion_tokens", "max_output_tokens", "in the completion"):
		a.MaxOutputTokens = llm.ModestOutput
	case !a.PlainSchemas && Refused(err, "non-empty for object", "specify the schema type"):
		a.PlainSchemas = true
	case !a.Fresh && Refused(err, "thinking", "signature", "encrypted", "reasoning") && slices.ContainsFunc(a.Messages, reasoned):
		a.Fresh = true
	case Refused(err, "image", "multimodal") && slices.ContainsFunc(a.Messages, pictured):
		a.Messages = slices.Clone(a.Messages)
		for i := range a.Messages {
			a.Messages[i] = a.Messages[i].WithoutImages()
		}
	default:
		return false
	}
	return true
}
