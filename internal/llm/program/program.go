// Package program has the providers that are a command-line client: claude-cli and codex-cli. Each model call
// starts the client once, in an empty folder and with its own tools off. Tandem's tools travel as text.
package program

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/llm"
)

// Failed is the fault of a client that is missing, or that gave no answer.
var Failed = fault.Define("model.program_failed", fault.Failed, "Run the client by hand, to see that it is installed, up to date and signed in.")

// A client is what differs between the programs.
type client interface {
	// prepare returns the arguments and the input of one call. It may put files in dir.
	prepare(dir, model, system, conversation string, maxOutput int) (llm.Launch, error)
	read(output []byte) (string, llm.Usage, error)
}

type provider struct {
	client
	llm.Endpoint
	name string
}

const protocol = `

# How to answer

The conversation is given as JSON, a message to a line. Write the assistant's next message, as one JSON object and nothing else:

{"text": "what you say", "calls": [{"name": "a tool", "arguments": {}}]}

Leave "calls" empty to end your turn. The result of each call comes back as a message. Use no tool of your own. These are the tools:
`

// Send implements llm.Provider.
func (p provider) Send(ctx context.Context, request llm.Request, stream func(string)) (llm.Reply, error) {
	dir, err := os.MkdirTemp("", "tandem-"+p.name+"-")
	if err != nil {
		return llm.Reply{}, &llm.Failure{Err: Failed.New("%w", err), Unbilled: true}
	}
	defer os.RemoveAll(dir)
	system := request.System + protocol
	for _, tool := range request.Tools {
		system += fmt.Sprintf("\n- %s: %s Its arguments: %s", tool.Name, tool.Description, tool.Schema)
	}
	launch, err := p.prepare(dir, p.Model, system, conversation(request), request.MaxOutputTokens)
	if err != nil {
		return llm.Reply{}, &llm.Failure{Err: Failed.New("%w", err), Unbilled: true}
	}
	command := p.Command
	if len(command) == 0 {
		command = []string{p.name}
	}
	launch.Argv, launch.Dir = slices.Concat(command, launch.Argv), dir
	output, started, ended := p.Start(ctx, launch)
	if !started {
		return llm.Reply{}, &llm.Failure{Err: Failed.New("%s", ended), Unbilled: true}
	}
	text, usage, err := p.read(output)
	if _, explained := errors.AsType[*llm.Failure](err); explained {
		return llm.Reply{}, err
	} else if err = cmp.Or(ended, err); err != nil {
		return llm.Reply{}, &llm.Failure{Err: Failed.New("%s gave no answer: %s", p.name, err)}
	}
	message, err := messageIn(text)
	if err != nil {
		return llm.Reply{}, &llm.Failure{Err: llm.CutOff.New("%s answered with broken JSON: %s", p.name, err), Retryable: true}
	}
	stream(message.Text)
	return llm.Reply{Message: message, Usage: usage}, nil
}

// conversation writes a message to a line, so that no text can pose as another message.
func conversation(request llm.Request) string {
	var text bytes.Buffer
	lines := json.NewEncoder(&text)
	lines.SetEscapeHTML(false)
	for _, message := range request.Messages {
		message.Opaque = nil
		_ = lines.Encode(message) // it holds only text
	}
	if request.ForceTool != "" {
		text.WriteString("Your answer must call " + request.ForceTool + ".\n")
	}
	return text.String()
}

// messageIn reads an answer. One that makes no attempt at the protocol is plain text.
func messageIn(text string) (llm.Message, error) {
	message := llm.Message{Role: llm.Assistant, Text: text}
	start := strings.Index(text, "{")
	if start < 0 || !strings.Contains(text, `"calls"`) && !strings.HasPrefix(strings.TrimLeft(text[start+1:], " \r\n\t"), `"text"`) {
		return message, nil
	}
	var answer struct {
		Text  string
		Calls []struct {
			Name      string
			Arguments json.RawMessage
		}
	}
	if err := json.NewDecoder(strings.NewReader(text[start:])).Decode(&answer); err != nil {
		return message, err
	}
	message.Text = answer.Text
	for _, call := range answer.Calls {
		arguments := string(call.Arguments)
		_ = json.Unmarshal(call.Arguments, &arguments) // models copy the conversation, where arguments are a string
		message.Calls = append(message.Calls, llm.Call{Name: call.Name, Arguments: arguments})
	}
	return message, nil
}

// refusal is a failure that a client has explained.
func refusal(name, message string, status int) error {
	switch lower := strings.ToLower(message); {
	case status == 429 || status >= 500 || strings.Contains(lower, "rate limit") || strings.Contains(lower, "overloaded"):
		return &llm.Failure{Err: llm.Busy.New("%s: %.500s", name, message), Retryable: true, Unbilled: status == 429}
	case strings.Contains(lower, "prompt is too long") || strings.Contains(lower, "context window"):
		return &llm.Failure{Err: llm.TooLong.New("%s: %.500s", name, message), Unbilled: true}
	}
	return &llm.Failure{Err: Failed.New("%s: %.500s", name, message), Unbilled: status >= 400}
}
