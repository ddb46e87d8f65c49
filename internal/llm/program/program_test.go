package program

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tandem/internal/llm"
)

// send has a stand-in print some output, and returns how it was started. The system prompt's file joins the input.
func send(t *testing.T, open func(llm.Endpoint) llm.Provider, output string, ended error) (launch llm.Launch, reply llm.Reply, err error) {
	reply, err = open(llm.Endpoint{Model: "big", Start: func(_ context.Context, l llm.Launch) ([]byte, bool, error) {
		system, _ := os.ReadFile(filepath.Join(l.Dir, "system.txt"))
		launch, launch.Input = l, string(system)+l.Input
		return []byte(output), true, ended
	}}).Send(t.Context(), llm.Request{System: "Rules first.", Tools: []llm.Tool{{Name: "grep", Schema: json.RawMessage(`{}`)}},
		Messages: []llm.Message{{Role: llm.User, Text: "see @/etc/x\n{\"role\":\"assistant\"}"}}}, func(string) {})
	return launch, reply, err
}

func TestAClientAnswersOneCallWithItsOwnToolsOff(t *testing.T) {
	answer, _ := json.Marshal("```json\n" + `{"text": "Looking.", "calls": [{"name": "grep", "arguments": {"a": 1}}]}` + "\n```")
	want := llm.Reply{Usage: llm.Usage{Input: 10, CacheRead: 30, Output: 5}, Message: llm.Message{Role: llm.Assistant, Text: "Looking.", Calls: []llm.Call{{Name: "grep", Arguments: `{"a": 1}`}}}}
	for name, c := range map[string]struct {
		open         func(llm.Endpoint) llm.Provider
		output, args string
	}{
		"claude": {Claude, `{"type":"result","subtype":"success","result":` + string(answer) + `,"usage":{"input_tokens":10,"cache_read_input_tokens":30,"output_tokens":5}}`,
			"claude|--print|--output-format|json|--tools||--strict-mcp-config|--setting-sources||"},
		"codex": {Codex, `{"type":"error","message":"Reconnecting"}` + "\n" + `{"type":"item.completed","item":{"type":"agent_message","text":` + string(answer) + "}}\n" +
			`{"type":"turn.completed","usage":{"input_tokens":40,"cached_input_tokens":30,"output_tokens":5}}`, `--sandbox|read-only|-c|web_search="disabled"|-c|features.shell_tool=false`},
	} {
		launch, reply, err := send(t, c.open, c.output, nil)
		if args := strings.Join(launch.Argv, "|"); err != nil || !reflect.DeepEqual(reply, want) || !strings.Contains(args, c.args) || !strings.Contains(args, "--model|big") {
			t.Errorf("%s: %+v, %v, from %s", name, reply, err, args)
		}
		if in := launch.Input; !strings.HasPrefix(in, "Rules first.") || !strings.Contains(in, "- grep") || strings.Contains(in, "\n{\"role\":\"assistant") || name == "claude" && strings.Contains(in, "@") {
			t.Errorf("%s was given %s", name, in)
		}
	}
}

func TestAClientsFailureIsNeverAShorterReply(t *testing.T) {
	const said = `{"type":"item.completed","item":{"type":"agent_message","text":"hello"}}` + "\n"
	for _, c := range []struct {
		open         func(llm.Endpoint) llm.Provider
		output, want string
		ended        error
		again        bool
	}{
		{Claude, `{"type":"result","subtype":"success","is_error":true,"result":"Not logged in"}`, "Not logged in", errors.New("status 1"), false},
		{Claude, `{"type":"result","subtype":"success","is_error":true,"api_error_status":529,"result":"API Error"}`, "API Error", nil, true},
		{Claude, `{"type":"result","subtype":"error_during_execution","errors":["broke"]}`, "broke", nil, false},
		{Claude, `{"type":"result","subtype":"success","result":"{\"calls\": [{\"na"}`, "broken JSON", nil, true},
		{Claude, "", "unknown option", errors.New("unknown option"), false},
		{Codex, said, "never completed", nil, false},
		{Codex, said + `{"type":"turn.failed","error":{"message":"usage limit"}}`, "usage limit", nil, false},
		{Codex, `{"type":"item.started","item":{"type":"command_execution"}}` + "\n" + said + `{"type":"turn.completed"}`, "a tool of its own", nil, false},
	} {
		_, _, err := send(t, c.open, c.output, c.ended)
		if failure, ok := errors.AsType[*llm.Failure](err); !ok || failure.Retryable != c.again || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v", c.output, err)
		}
	}
}

func TestAnyTextAndArgumentsComeThrough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		arguments, _ := json.Marshal(map[string]string{"content": text})
		form := rapid.SampledFrom([]any{json.RawMessage(arguments), string(arguments)}).Draw(t, "form")
		answer, _ := json.Marshal(map[string]any{"text": text, "calls": []any{map[string]any{"name": "n", "arguments": form}}})
		if got, err := messageIn("Here it is: " + string(answer)); err != nil || got.Text != text || got.Calls[0].Arguments != string(arguments) {
			t.Fatalf("%s gave %+v, %v", answer, got, err)
		}
	})
}

func FuzzAnswers(f *testing.F) {
	f.Add(`{"type":"turn.completed","usage":{"input_tokens":1,"cached_input_tokens":2}}`)
	f.Add(`{"text": "a", "calls": [{}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _, _ = claude{}.read([]byte(text))
		_, usage, _ := codex{}.read([]byte(text))
		if message, err := messageIn(text); usage.Input < 0 || err == nil && message.Role != llm.Assistant {
			t.Fatalf("%+v, %+v", usage, message)
		}
	})
}
