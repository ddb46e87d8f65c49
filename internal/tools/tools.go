// Package tools holds what a model may call, one file for each tool. A tool reads, or
// hands work to a run of its own; none can approve, and none reaches a driver's write.
package tools

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/run"
)

// handOver starts a run for a call, and reports how it ended or where it stands.
func handOver(call agent.Call, spec run.Spec) (agent.Output, error) {
	r, err := call.Start(spec)
	if err != nil {
		return agent.Output{}, err
	}
	return Outcome(r), nil
}

// Outcome tells a model about a run. A person's "no" is an answer, not a failure of the call.
func Outcome(r run.Run) agent.Output {
	summary := fmt.Sprintf("Run %s is %s.", r.ID, r.State)
	if r.Error != nil {
		summary = fmt.Sprintf("Run %s ended %s: %s", r.ID, r.State, r.Error.Message)
	}
	if r.WaitsFor != nil {
		summary = fmt.Sprintf("Run %s is waiting, because %s", r.ID, r.WaitsFor.Message)
	}
	var warnings, images []string
	if r.Sequel != nil {
		warnings = append(warnings, r.Sequel.String()+" The values in this result are those of before.")
	}
	for _, c := range r.Rollback {
		if c.State != "restored" && (r.Sequel == nil || r.Sequel.Partly) {
			warnings = append(warnings, strings.TrimSpace(fmt.Sprintf("%s was not put back to %v (%s), and is at %v. %s", c.Channel, c.Value, c.State, c.Now, c.Detail)))
		}
	}
	for _, name := range r.Artifacts {
		if slices.Contains([]string{".png", ".jpg", ".jpeg"}, strings.ToLower(path.Ext(name))) {
			images = append(images, name)
		}
	}
	data := outcome{Run: r.ID, State: r.State, Reply: r.Reply, Scalars: r.Scalars, Rollback: r.Rollback, Artifacts: r.Artifacts, Result: r.Result}
	if r.Error != nil {
		data.Error = r.Error
	}
	output := agent.Output{Summary: summary, Warnings: warnings, Images: images, Blocks: r.Blocks, Failed: r.Error != nil && r.State != run.Rejected, Data: data}
	if r.Error != nil && r.Error.Exception != nil {
		data.Error = restOfException(r)
		output.Terse = data
	}
	return output
}

type outcome struct {
	Run       string            `json:"run"`
	State     run.State         `json:"state"`
	Reply     string            `json:"reply,omitempty"`
	Error     any               `json:"error,omitempty"`
	Scalars   map[string]any    `json:"scalars,omitempty"`
	Rollback  []run.Restoration `json:"rollback,omitempty"`
	Artifacts []string          `json:"artifacts,omitempty"`
	Result    json.RawMessage   `json:"result,omitempty"`
}

// restOfException is the error of code that raised, less what the summary says. It has the traceback unless the code's output does.
func restOfException(r run.Run) map[string]string {
	rest := map[string]string{"code": r.Error.Code, "kind": string(r.Error.Kind), "hint": r.Error.Hint}
	var result struct{ Output string }
	_ = json.Unmarshal(r.Result, &result) // not every kind of run has an output
	if raised := r.Error.Exception; raised.Traceback != "" && !strings.Contains(result.Output, raised.Type) {
		rest["traceback"] = raised.Traceback
	}
	return rest
}
