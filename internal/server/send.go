package server

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"tandem/internal/access"
	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Sent is where a message stands.
type Sent struct {
	OK        bool            `json:"ok" doc:"The status is SUCCESS."`
	Status    string          `json:"status" enum:"SUCCESS,FAILURE,BLOCKED,PARTIAL"`
	Reply     string          `json:"reply" doc:"The model's latest words."`
	Summary   string          `json:"summary" doc:"What happened, in Tandem's words."`
	Result    json.RawMessage `json:"result,omitempty" doc:"The structured result, if the model gave one."`
	Blocks    []block.Block   `json:"ui_blocks"`
	Artifacts []string        `json:"artifacts" doc:"As runs/ID/NAME, of this run and those that it started."`
	Metrics   SentMetrics     `json:"metrics"`
	Thread    string          `json:"thread_id"`
	Run       string          `json:"run_id"`
	Approval  string          `json:"approval_id,omitempty" doc:"With BLOCKED: what a person must decide."`
	Error     *fault.Error    `json:"error,omitempty"`
}

// SentMetrics is what a message has cost so far.
type SentMetrics struct {
	Seconds    float64 `json:"seconds"`
	Tokens     int64   `json:"tokens"`
	USD        float64 `json:"usd" doc:"Of the calls whose price is known."`
	ModelCalls int     `json:"model_calls"`
	ToolCalls  int     `json:"tool_calls"`
}

const sendGuide = `It waits, and answers with one of:

- SUCCESS: the model has answered, and every run that it started is done.
- BLOCKED: a person must decide approval_id. The work goes on once they have.
- PARTIAL: the model has answered but a run that it started did not succeed; or the turn failed after something was changed; or it is still going after server.send_timeout.
- FAILURE: the turn failed or was refused, and changed nothing.

To wait again, repeat the request with the same Idempotency-Key.`

func (s *Server) addSend() {
	route(s, ops.Info{At: "POST /api/send", ID: "send", Role: access.Agent, Tag: "conversations",
		Says: "Send a message, and wait for the answer", More: sendGuide, Examples: []string{
			"A question", `{"message": "read SR-DI-DCCT-01:SIGNAL"}`, "A write, which is BLOCKED", `{"message": "set SR01A-PC-HSTR-01:SETI to 0.5"}`}},
		func(ctx context.Context, c caller, in *ops.Work[agent.Turn]) (*ops.Document[Sent], error) {
			r, err := ops.PostMessage.Call(ctx, c.Service, *in)
			if err != nil {
				return nil, err
			}
			sent, err := s.await(ctx, r)
			return &ops.Document[Sent]{Body: sent}, err
		})
}

// await returns once a turn has ended or needs a person, or there is no more time to wait.
func (s *Server) await(ctx context.Context, r run.Run) (Sent, error) {
	waiting, cancel := context.WithTimeout(ctx, s.config.SendTimeout.Duration)
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()
	var pending []gate.Approval
	err := s.app.Runs.Until(s.app.Runs.Patient(waiting), func(from store.Reader) (bool, error) {
		now, err := run.Brief(from, r.ID)
		if err == nil && now.State == run.Waiting {
			pending, err = gate.Approvals(from, gate.ApprovalFilter{Root: r.ID, Limit: 1})
		}
		return now.State.Ended() || len(pending) > 0, err
	})
	if err != nil && waiting.Err() == nil {
		return Sent{}, err
	}
	from := s.app.DB.Read(ctx)
	tree, err := run.List(from, run.Filter{Root: r.ID})
	if err != nil {
		return Sent{}, err
	}
	slices.Reverse(tree)
	sent := gather(tree)
	sent.judge(tree, pending)
	return sent, sent.count(from)
}

// gather collects what a turn, which comes first, and the runs below it have to show.
func gather(tree []run.Run) Sent {
	turn := tree[0]
	sent := Sent{Reply: turn.Reply, Result: turn.Result, Thread: turn.Thread, Run: turn.ID, Blocks: append([]block.Block{}, turn.Blocks...), Artifacts: []string{}}
	sent.Metrics.Seconds = max(0, time.Since(turn.Created).Seconds())
	if turn.State.Ended() {
		sent.Metrics.Seconds = turn.Ended.Sub(turn.Created).Seconds()
	}
	for _, r := range tree {
		sent.Artifacts = append(sent.Artifacts, r.Artifacts...)
		for _, b := range r.Blocks { // a turn takes over a child's blocks only if it lives to see the child end
			if !slices.ContainsFunc(turn.Blocks, func(has block.Block) bool { return reflect.DeepEqual(has, b) }) {
				sent.Blocks = append(sent.Blocks, b)
			}
		}
	}
	return sent
}

func (sent *Sent) judge(tree []run.Run, pending []gate.Approval) {
	turn := tree[0]
	failed := slices.IndexFunc(tree, func(r run.Run) bool { return r.Error != nil })
	changed := slices.ContainsFunc(tree, func(r run.Run) bool { return r.Effects })
	switch {
	case len(pending) > 0 && !turn.State.Ended():
		sent.Status, sent.Approval, sent.Summary = "BLOCKED", pending[0].ID, "Waiting for approval: "+pending[0].Summary
	case !turn.State.Ended():
		sent.Status, sent.Summary = "PARTIAL", fmt.Sprintf("Run %s is still %s.", turn.ID, turn.State)
	case failed < 0:
		sent.OK, sent.Status, sent.Summary = true, "SUCCESS", fmt.Sprintf("Run %s is done.", turn.ID)
	default:
		r := tree[failed]
		sent.Status, sent.Error, sent.Summary = "PARTIAL", r.Error, fmt.Sprintf("Run %s ended %s: %s", r.ID, r.State, r.Error.Message)
		if turn.Error != nil && !changed {
			sent.Status = "FAILURE"
		}
	}
}

func (sent *Sent) count(from store.Reader) error {
	replies, err := run.Events(from, run.EventFilter{Root: sent.Run, Type: agent.EventReply})
	if err != nil {
		return err
	}
	answered, m := sent.Reply != "", &sent.Metrics
	for _, e := range replies {
		reply := run.DataOf[agent.Reply](e)
		m.ModelCalls, m.Tokens, m.USD = m.ModelCalls+1, m.Tokens+reply.Cost.Tokens, m.USD+reply.Cost.USD
		if !answered && e.Run == sent.Run && reply.Text != "" {
			sent.Reply = reply.Text
		}
	}
	calls, err := run.Events(from, run.EventFilter{Root: sent.Run, Type: agent.EventToolCall})
	m.ToolCalls = len(calls)
	return err
}
