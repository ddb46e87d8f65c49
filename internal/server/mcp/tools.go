package mcp

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"tandem/internal/agent"
	"tandem/internal/gate"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/tools"
)

const (
	stopTool     = "stop"
	artifactTool = "read_artifact"

	checkWithin  = 20 * time.Second // how long a proposal waits for its check
	longestWait  = 50 * time.Second // clients commonly give up after a minute
	largestImage = 4 << 20
)

// ownTools are those that Tandem's own agent does not need, since its loop waits for it.
func (h *Host) ownTools() []agent.Tool {
	return []agent.Tool{
		agent.Define("get_run", "See where a run stands and, once it has ended, its result. With wait_seconds, wait up to that long for it to end.",
			func(ctx context.Context, _ agent.Call, a struct {
				Run  string  `json:"run"`
				Wait float64 `json:"wait_seconds,omitempty" jsonschema:"At most 50."`
			}) (agent.Output, error) {
				wait := time.Duration(max(0, min(a.Wait, longestWait.Seconds())) * float64(time.Second))
				return h.report(ctx, a.Run, wait, ended)
			}).ReadOnly(),
		agent.Define("cancel_run", "Withdraw a proposal of yours, or cancel it midway, which rolls back what it has changed.",
			func(ctx context.Context, _ agent.Call, a struct {
				Run string `json:"run"`
			}) (agent.Output, error) {
				r, err := h.service().Control(ctx, a.Run, run.Cancel)
				if err != nil {
					return agent.Output{}, err
				}
				output, err := h.report(ctx, r.ID, checkWithin, ended)
				if r, _ := run.Brief(h.Session.DB.Read(ctx), r.ID); r.State == run.Cancelled {
					output.Failed = false
				}
				return output, err
			}),
		agent.Define(artifactTool, "Read a file that a result names, such as a scan's CSV or a plot.", h.readArtifact).ReadOnly(),
		h.stopTool(),
	}
}

// stopTool stops whatever its arguments are: those that cannot be read cost only the reason.
func (h *Host) stopTool() agent.Tool {
	const description = "The emergency stop: no further write begins, by anyone, and nothing is rolled back. Only a person can release it."
	tool := agent.Define[ops.StopReason](stopTool, description, nil)
	tool.Run = func(ctx context.Context, call agent.Call) (agent.Output, error) {
		var why ops.StopReason
		_ = call.Decode(stopTool, &why)
		report, err := h.service().Stop(ctx, why.Reason)
		output := agent.Output{Summary: "The stop is latched. Only a person can release it.", Data: report}
		if lagging := report.Err(); lagging != nil {
			output.Summary, output.Failed = "The stop is latched, but tell a person at once: "+lagging.Error(), true
		}
		return output, err
	}
	return tool
}

// checked reports whether a proposal has been refused, put to a person, or begun.
// Code and subagents also wait for runs below them, which have yet to be checked.
func checked(from store.Reader, r run.Run) (bool, error) {
	if r.State != run.Waiting {
		return r.State.Ended() || r.Effects, nil
	}
	pending, err := gate.Approvals(from, gate.ApprovalFilter{Root: r.Root, Limit: 1})
	return len(pending) > 0, err
}

func ended(_ store.Reader, r run.Run) (bool, error) { return r.State.Ended(), nil }

// report says where a run stands, once it is ready or the time is up.
func (h *Host) report(ctx context.Context, id string, wait time.Duration, ready func(store.Reader, run.Run) (bool, error)) (agent.Output, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	defer context.AfterFunc(h.Closing, cancel)()
	err := h.Session.Runs.Until(h.Session.Runs.Patient(waiting), func(from store.Reader) (bool, error) {
		r, err := run.Brief(from, id)
		if err != nil {
			return false, err
		}
		return ready(from, r)
	})
	if err != nil && waiting.Err() == nil {
		return agent.Output{}, err
	}
	r, err := h.service().Run(ctx, id)
	if err != nil || r.State != run.Waiting {
		return tools.Outcome(r), err
	}
	pending, err := h.service().Approvals(ctx, gate.ApprovalFilter{Root: r.Root, Limit: 1})
	if len(pending) == 0 {
		return tools.Outcome(r), err
	}
	ap := pending[0]
	return agent.Output{
		Summary: fmt.Sprintf("Run %s is waiting for a person to decide approval %s. They can see it with `tandem approvals show %[2]s`.", r.ID, ap.ID),
		Data:    map[string]any{"run": r.ID, "state": r.State, "approval": ap.ID, "asks": ap.Summary, "expires": ap.Expires},
	}, err
}

func (h *Host) readArtifact(ctx context.Context, _ agent.Call, a struct {
	Path   string `json:"path" jsonschema:"As runs/ID/NAME."`
	Offset int64  `json:"offset,omitempty" jsonschema:"In bytes."`
}) (agent.Output, error) {
	id, name, found := strings.Cut(strings.TrimPrefix(a.Path, "runs/"), "/")
	if !found || a.Offset < 0 {
		return agent.Output{}, agent.BadArguments.New("path must be runs/ID/NAME, and offset 0 or more")
	}
	file, err := h.service().Artifact(ctx, id, name)
	if err != nil {
		return agent.Output{}, err
	}
	defer file.Close()
	if path.Ext(name) == ".png" {
		image, err := io.ReadAll(io.LimitReader(file, largestImage+1))
		if len(image) > largestImage {
			err = agent.BadArguments.New("%s is larger than %d MB", name, largestImage>>20)
		}
		return agent.Output{Data: &sdk.ImageContent{Data: image, MIMEType: "image/png"}}, err
	}
	_, _ = io.CopyN(io.Discard, file, a.Offset) // past the end there is no text, and ReadAll reports a failure
	text, err := io.ReadAll(io.LimitReader(file, largestResult+1))
	data := map[string]any{}
	if end := largestResult; len(text) > end {
		for end > largestResult-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		text, data["next_offset"] = text[:end], a.Offset+int64(end)
	}
	data["text"] = string(text)
	return agent.Output{Summary: fmt.Sprintf("%d bytes of %s.", len(text), name), Data: data}, err
}
