package agent

import (
	"encoding/json"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/llm"
)

// useTool is the tool behind which rarely used ones wait. Their schemas come as its results, and
// never join the request's own list, so the start of a conversation's requests stays the same.
const useTool = "use_tool"

// fewTools is the size of a list of tools, in bytes, that is not worth shortening.
const fewTools = 5000

func toolBytes(tools []llm.Tool) (size int) {
	for _, tool := range tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return size
}

// onDemandIfMany keeps a workspace's own modules and procedures from crowding every request.
func onDemandIfMany(tools []Tool) []Tool {
	const mostBytes, longestGist = 2000, 60
	var inFull []llm.Tool
	for _, tool := range tools {
		if tool.Short == nil {
			inFull = append(inFull, tool.Tool)
		}
	}
	if toolBytes(inFull) <= mostBytes {
		return tools
	}
	shortened := slices.Clone(tools)
	for i, tool := range tools {
		if tool.Short == nil {
			shortened[i].Gist = block.Clip(block.Line(tool.Description), longestGist)
		}
	}
	return shortened
}

// Listed is the tools as a request carries them.
func (b Brief) Listed() []llm.Tool {
	if b.listed != nil {
		return b.listed
	}
	var all, listed []llm.Tool
	var gists strings.Builder
	for _, tool := range b.Tools {
		if tool.Name != b.ForceTool && !tool.IsUseful() {
			continue
		}
		all = append(all, tool.Tool)
		switch {
		case tool.Short != nil:
			listed = append(listed, *tool.Short)
		case tool.Gist != "" && tool.Name != b.ForceTool:
			gists.WriteString("\n" + tool.Name + ": " + tool.Gist)
		default:
			listed = append(listed, tool.Tool)
		}
	}
	if toolBytes(all) <= max(fewTools, toolBytes(listed)) {
		return all
	}
	return append(listed, llm.Tool{Name: useTool,
		Description: "Given only a name, returns any tool's full manual. With arguments, calls it. Further tools, whose manual you need first:" + gists.String(),
		Schema:      json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object","additionalProperties":true}},"required":["name"]}`)})
}

// unwrap turns a call of use_tool into the call that it stands for. describe is true if it only asks about the tool.
func unwrap(call llm.Call) (inner llm.Call, describe bool, err error) {
	if call.Name != useTool {
		return call, false, nil
	}
	var wrapped struct {
		Name      string
		Arguments json.RawMessage
	}
	if err := (Call{Arguments: call.Arguments}).Decode(useTool, &wrapped); err != nil {
		return call, false, err
	}
	call.Name, call.Arguments = wrapped.Name, string(wrapped.Arguments)
	_ = json.Unmarshal(wrapped.Arguments, &call.Arguments) // some models write them as a string
	return call, call.Arguments == "" || call.Arguments == "null", nil
}

// meant is a call as people and records know it: by the tool that it runs.
func meant(call llm.Call) llm.Call {
	if inner, describe, err := unwrap(call); err == nil && !describe {
		return inner
	}
	return call
}

func (t Tool) manual() Output {
	return Output{Summary: t.Description, Data: map[string]any{"schema": t.Schema}}
}

// failure is Failure, and shows the manual to a model that has guessed at the arguments of a tool that is not listed in full.
func (b Brief) failure(call llm.Call, err error) Output {
	output := Failure(err)
	at := slices.Index(names(b.Tools), call.Name)
	if at < 0 {
		return output
	}
	tool, f := b.Tools[at], fault.From(err)
	switch {
	case tool.Gist != "" && f.Is(BadArguments):
		output.Data = map[string]any{"error": f.Code, "manual": tool.Description, "schema": tool.Schema}
	case tool.Short != nil && (f.Kind == fault.Invalid || f.Is(BadResult)):
		hint := hintForModel(f.Code, f.Kind, f.Hint) + " " + useTool + " gives the whole schema."
		output.Data = map[string]any{"error": f.Code, "hint": hint, "manual": tool.Description}
	}
	return output
}
