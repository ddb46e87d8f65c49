package agent

import (
	"encoding/json"
	"strings"

	"tandem/internal/block"
	"tandem/internal/llm"
	"tandem/internal/run"
)

// The artifacts of a run whose model gave a structured result.
const (
	ResultFile = "result.json"
	BlocksFile = "ui_blocks.json"
)

// Given is a structured result that was accepted.
type Given struct {
	Entry  int // the index of the tool's message that accepted it
	Result json.RawMessage
	Blocks []block.Block
}

// Results lists the structured results in a conversation, oldest first.
func Results(entries []Entry) (all []Given) {
	tries := map[string]string{}
	for i, e := range entries {
		for _, call := range e.Calls {
			if call = meant(call); call.Name == resultTool {
				tries[call.ID] = call.Arguments
			}
		}
		if arguments, tried := tries[e.CallID]; tried && e.Role == llm.ToolRole && !e.IsError {
			var g given
			_ = json.NewDecoder(strings.NewReader(arguments)).Decode(&g) // as the tool did
			all = append(all, Given{Entry: i, Result: g.Result, Blocks: g.Blocks})
		}
	}
	return all
}

// KeepResult saves a run's result in its folder, with the blocks that its model gave since the last request.
func KeepResult(a *run.Active, entries []Entry) error {
	results := Results(sinceRequest(entries))
	if len(results) == 0 {
		return nil
	}
	var blocks []block.Block
	for _, g := range results {
		blocks = append(blocks, g.Blocks...)
	}
	if len(a.Result) > 0 {
		if err := keepJSON(a, ResultFile, a.Result); err != nil {
			return err
		}
	}
	if len(blocks) == 0 {
		return nil
	}
	return keepJSON(a, BlocksFile, blocks)
}

func keepJSON(a *run.Active, name string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return a.Keep(name, string(text)+"\n")
}
