package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/agent/schema"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/userfile"
)

const (
	resultTool  = "give_result"
	mostRepairs = 2
	reminder    = "[Tandem] You have given no valid result. Call " + resultTool + " now."
)

// BadResult is the fault of a result that does not fit its schema.
var BadResult = fault.Define("agent.bad_result", fault.Failed, "Give a result that fits the schema, or loosen the schema.")

type given struct {
	Result json.RawMessage `json:"result"`
	Blocks []block.Block   `json:"ui_blocks"`
}

// shown is the blocks, or the result itself if there are none.
func (g given) shown() []block.Block {
	if len(g.Blocks) == 0 && g.Result != nil {
		return []block.Block{{Type: "json", Title: "Result", JSON: g.Result}}
	}
	return g.Blocks
}

// giveResult is the same tool whatever the schema, which comes in the request, so that the prompt's start never changes.
func giveResult() Tool {
	arguments := json.RawMessage(`{"type":"object","properties":{"result":{"description":"Any JSON."},` +
		`"ui_blocks":{"type":"array","items":{"type":"object","additionalProperties":true}}}}`)
	return Tool{
		Short: &llm.Tool{Name: resultTool, Schema: arguments,
			Description: "Give a structured result. For ui_blocks (a table, chart, panel or form for the person), get its manual from use_tool."},
		Tool: llm.Tool{Name: resultTool, Description: `Give a structured result, and blocks to show. A block has "type", an optional "title", and one field named as its type: ` +
			`text (Markdown), json, table {columns, rows of strings}, chart {x_label, y_label, series: [{name, x, y (null is a gap)}]}, image {path: "runs/ID/NAME"}, ` +
			`panel {items: [{label, value, units, status: ok|warning|alarm}]} or form {fields: [{name, label, type: text|number|boolean|choice, choices, default, required}]}. ` +
			`Values and defaults are strings. A form's answers come as the next message.`,
			Schema: arguments},
		Run: func(_ context.Context, call Call) (Output, error) {
			var g given
			decoder := json.NewDecoder(strings.NewReader(call.Arguments))
			decoder.DisallowUnknownFields()
			err := decoder.Decode(&g)
			for i := 0; i < len(g.Blocks) && err == nil; i++ {
				if err = g.Blocks[i].Validate(); err != nil {
					err = fmt.Errorf("block %d: %w", i+1, err)
				}
			}
			if err == nil && call.success != nil {
				if err = call.success.Validate(g.Result); err != nil {
					err = fmt.Errorf("result: %w", err)
				}
			}
			if err != nil {
				return Output{}, BadResult.New("%s", block.Clip(err.Error(), 2000))
			}
			return Output{Summary: "The result is kept, and shown.", Blocks: g.shown()}, nil
		}}
}

// SchemaOf is the schema that was asked for, or else an agent type's own, or nil.
func (l *Loop) SchemaOf(agent config.AgentType, asked map[string]any) (map[string]any, error) {
	if asked != nil || agent.ResultSchema == "" {
		return asked, nil
	}
	return ReadSchema(l.Config.Path(agent.ResultSchema))
}

// ReadSchema reads a JSON Schema from a JSON or YAML file.
func ReadSchema(path string) (map[string]any, error) {
	text, err := userfile.Read(path, 1)
	if err != nil {
		return nil, err
	}
	tree, err := userfile.Data(text)
	if object, ok := tree.(map[string]any); ok && err == nil {
		return object, nil
	}
	return nil, schema.Bad.New("%s is not a JSON Schema: %s", path, cmp.Or(err, error(schema.Bad.New("it holds no object"))))
}

// Expect makes success depend on a result that fits a schema. With nil it does nothing.
func (b *Brief) Expect(declared map[string]any) (err error) {
	if declared == nil {
		return nil
	}
	if !slices.Contains(names(b.Tools), resultTool) {
		b.Tools = append(slices.Clone(b.Tools), giveResult())
	}
	b.success, err = schema.New(declared)
	return err
}

// Asking is a request, with the schema that its result must fit.
func (b Brief) Asking(request string) string {
	if b.ForceTool != "" && !b.Model.Free { // not every model can be forced
		request += "\n\n[Tandem] Begin by calling " + b.ForceTool + "."
	}
	if b.success == nil {
		return request
	}
	return request + "\n\n[Tandem] Before you answer, call " + resultTool + " with a result that fits this JSON Schema:\n" + b.success.Text
}

func (e Entry) isRequest() bool { return e.Role == llm.User && e.Text != reminder }

// attempts reads a turn's last valid result, and why each try before it failed.
func attempts(turn []Entry) (valid *given, failures []string) {
	tries := map[string]string{}
	for _, e := range turn {
		for _, call := range e.Calls {
			if call = meant(call); call.Name == resultTool {
				tries[call.ID] = call.Arguments
			}
		}
		var output struct{ Summary string }
		switch arguments, tried := tries[e.CallID]; {
		case e.Role == llm.User:
			failures = append(failures, "it answered without one")
		case tried && e.IsError:
			_ = json.Unmarshal([]byte(e.Text), &output) // the loop wrote it
			failures = append(failures, output.Summary)
		case tried:
			valid = &given{}
			_ = json.NewDecoder(strings.NewReader(arguments)).Decode(valid) // as the tool did
		}
	}
	return valid, failures
}

func beyondRepair(failures []string) error {
	if len(failures) <= mostRepairs {
		return nil
	}
	return BadResult.New("the model gave no valid result in %d tries: %s", len(failures), strings.Join(failures, "; "))
}

// finish takes the model's answer, or sends it back for the result that it owes.
func (l *Loop) finish(a *run.Active, brief Brief, m *memory) (finished bool, err error) {
	valid, failures := attempts(sinceRequest(m.entries))
	if valid != nil {
		a.Result = valid.Result
	}
	if last := m.entries[len(m.entries)-1]; last.Cut {
		a.Reply = last.Text
		return false, ReplyCut.New("the reply of model %s was cut at its output limit, which counts its thinking too", brief.Model.Name)
	}
	if valid != nil || brief.success == nil {
		a.Reply = m.entries[len(m.entries)-1].Text
		if a.Kind != KindTurn && a.Kind != KindSubagent { // a task's result has yet to be approved
			return true, nil
		}
		return true, KeepResult(a, m.entries)
	}
	if err := beyondRepair(append(failures, "it answered without one")); err != nil {
		return false, err
	}
	message := llm.Message{Role: llm.User, Text: reminder}
	m.add(a.Run, message)
	return false, a.Write(func(tx *store.Tx) error { return Append(tx, a.Run, message) })
}
