package program

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tandem/internal/llm"
)

// Claude answers through Claude Code's print mode.
func Claude(endpoint llm.Endpoint) llm.Provider { return provider{claude{}, endpoint, "claude"} }

type claude struct{}

func (claude) prepare(dir, model, system, conversation string, maxOutput int) (llm.Launch, error) {
	prompt := filepath.Join(dir, "system.txt")
	// --tools "" leaves MCP servers and the settings' hooks on, so those are switched off by themselves.
	argv := []string{"--print", "--output-format", "json", "--tools", "", "--strict-mcp-config", "--setting-sources", "",
		"--disable-slash-commands", "--no-session-persistence", "--system-prompt-file", prompt}
	if model != "" {
		argv = append(argv, "--model", model)
	}
	// The client attaches any file that its input names as @path. In JSON, the escape means the same to the model.
	input := strings.ReplaceAll(conversation, "@", `\u0040`)
	return llm.Launch{Argv: argv, Input: input, Env: []string{fmt.Sprint("CLAUDE_CODE_MAX_OUTPUT_TOKENS=", maxOutput)}}, os.WriteFile(prompt, []byte(system), 0o600)
}

func (claude) read(output []byte) (string, llm.Usage, error) {
	var r struct {
		Type, Subtype, Result string
		Errors                []string
		IsError               bool `json:"is_error"`
		Status                int  `json:"api_error_status"`
		Usage                 struct {
			Input      int64 `json:"input_tokens"`
			CacheRead  int64 `json:"cache_read_input_tokens"`
			CacheWrite int64 `json:"cache_creation_input_tokens"`
			Output     int64 `json:"output_tokens"`
		}
	}
	if json.Unmarshal(output, &r) != nil || r.Type != "result" {
		return "", llm.Usage{}, fmt.Errorf("it printed no result, but %.200q", output)
	}
	if r.IsError || r.Subtype != "success" {
		return "", llm.Usage{}, refusal("claude", cmp.Or(r.Result, strings.Join(r.Errors, "; "), r.Subtype), r.Status)
	}
	return r.Result, llm.Usage(r.Usage), nil
}
