package program

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"tandem/internal/llm"
)

// Codex answers through `codex exec`.
func Codex(endpoint llm.Endpoint) llm.Provider { return provider{codex{}, endpoint, "codex"} }

type codex struct{}

// Codex has no one switch for its tools. Each is turned off, and its own sandbox can write nothing.
func (codex) prepare(_, model, system, conversation string, _ int) (llm.Launch, error) {
	argv := []string{"exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules", "--sandbox", "read-only", "-c", `web_search="disabled"`}
	for _, feature := range []string{"shell_tool", "unified_exec", "view_image", "multi_agent", "apps", "plugins", "browser_use", "computer_use"} {
		argv = append(argv, "-c", "features."+feature+"=false")
	}
	if model != "" {
		argv = append(argv, "--model", model)
	}
	return llm.Launch{Argv: append(argv, "-"), Input: system + "\n\n# The conversation\n\n" + conversation}, nil
}

func (codex) read(output []byte) (text string, usage llm.Usage, err error) {
	err = fmt.Errorf("its turn never completed; it printed %.200q", output)
	for line := range bytes.Lines(output) {
		var event struct {
			Type, Message string
			Error         struct{ Message string }
			Item          struct{ Type, Text string }
			Usage         struct {
				Input  int64 `json:"input_tokens"` // the cached ones included
				Cached int64 `json:"cached_input_tokens"`
				Output int64 `json:"output_tokens"`
			}
		}
		switch {
		case json.Unmarshal(line, &event) != nil:
		case slices.Contains([]string{"command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search"}, event.Item.Type):
			return "", usage, &llm.Failure{Err: Failed.New("codex used a tool of its own (%s) although they are off, so its answer was dropped", event.Item.Type)}
		case event.Type == "item.completed" && event.Item.Type == "agent_message":
			text = event.Item.Text
		case event.Type == "turn.completed":
			u := event.Usage
			usage, err = llm.Usage{Input: max(u.Input-u.Cached, 0), CacheRead: u.Cached, Output: u.Output}, nil
		case event.Type == "turn.failed" || event.Type == "error": // after an error, it may still reconnect and complete
			err = refusal("codex", event.Message+event.Error.Message, 0)
		}
	}
	return text, usage, err
}
