// Package task runs queued agent work between two approvals:
//
//	stop and budget checked -> cost estimated -> approved -> the agent runs -> response approved -> done
//
// No setting skips a stage, and no model is called before the first approval. Where a
// task stands is read from its approvals and its transcript, so it survives a restart,
// and waits out a budget, a stop or a model's outage.
package task

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Kind is the kind of a task's run, and of its first approval. The second is gate.KindResponse.
const Kind = "task"

// mostContextRuns bounds how many earlier runs a task may draw on.
const mostContextRuns = 20

// A Request is a task as it is submitted.
type Request struct {
	Instructions string   `json:"instructions" minLength:"1"`
	AgentType    string   `json:"agent_type,omitempty" doc:"By default, general."`
	Model        string   `json:"model,omitempty" doc:"By default, the agent type's or else the workspace's."`
	Context      []string `json:"context,omitempty" maxItems:"20" doc:"Ended runs whose results and artifacts the agent is given."`

	Schema map[string]any `json:"result_schema,omitempty" doc:"A JSON Schema that its result must fit. By default, the agent type's."`
}

// An Order is the payload of the first approval: all that the agent will be given.
type Order struct {
	Message   string           `json:"message" doc:"The instructions, and the context."`
	AgentType string           `json:"agent_type"`
	Agent     config.AgentType `json:"agent"`
	Schema    map[string]any   `json:"result_schema,omitempty"`
	Estimate  Estimate         `json:"estimate"`
	Blocks    []block.Block    `json:"ui_blocks"`
}

// A Response is the payload of the second.
type Response struct {
	Response string          `json:"response"`
	Result   json.RawMessage `json:"result,omitempty"`
	Messages int             `json:"messages" doc:"The length of the transcript that led to it."`
	Spent    gate.Cost       `json:"spent"`
	Blocks   []block.Block   `json:"ui_blocks"`
}

// Tasks submits and carries out tasks.
type Tasks struct{ loop *agent.Loop }

// Register makes tasks a kind of run.
func Register(loop *agent.Loop) *Tasks {
	t := &Tasks{loop}
	loop.Runs.Kinds[Kind] = run.Kind{Run: t.patiently(t.run), Approvals: map[string]any{Kind: Order{}, gate.KindResponse: Response{}}}
	subagent := loop.Runs.Kinds[agent.KindSubagent]
	subagent.Run = t.patiently(subagent.Run)
	loop.Runs.Kinds[agent.KindSubagent] = subagent
	loop.Gate.WatchHolds()
	return t
}

// Submit queues a task. spec says who asks, and how.
func (t *Tasks) Submit(ctx context.Context, request Request, spec run.Spec) (r run.Run, err error) {
	switch {
	case strings.TrimSpace(request.Instructions) == "":
		return r, fault.Usage.New("a task needs instructions")
	case len(request.Instructions) > agent.MaxMessageBytes || len(request.Context) > mostContextRuns:
		return r, fault.Usage.New("a task takes at most %d kB of instructions, and %d runs as context", agent.MaxMessageBytes>>10, mostContextRuns)
	}
	request.AgentType = cmp.Or(request.AgentType, agent.DefaultType)
	if _, err := t.loop.Type(request.AgentType, request.Model); err != nil {
		return r, err
	}
	if err := new(agent.Brief).Expect(request.Schema); err != nil {
		return r, err
	}
	for _, id := range request.Context {
		if _, err := ended(t.loop.Runs.DB.Read(ctx), id); err != nil {
			return r, err
		}
	}
	spec.Kind, spec.Summary, spec.Input, spec.AgentType, spec.Thread = Kind, request.Instructions, request, request.AgentType, store.NewID("t")
	return t.loop.Runs.Submit(ctx, spec)
}

func (t *Tasks) run(ctx context.Context, a *run.Active) error {
	from := t.loop.Runs.DB.Read(ctx)
	first, err := gate.Latest(from, a.ID, Kind)
	if err != nil {
		return err
	}
	if first.ID == "" {
		return t.propose(from, a)
	}
	var order Order
	if err := json.Unmarshal(first.Payload, &order); err != nil {
		return err
	}
	second, err := gate.Latest(from, a.ID, gate.KindResponse)
	if err != nil {
		return err
	}
	if second.State == gate.Approved {
		return t.deliver(from, a, second)
	}
	brief, err := t.brief(order)
	switch {
	case err != nil:
	case first.Used.IsZero():
		err = t.begin(from, a, first, order, brief)
	case second.SentBack:
		err = sendBack(a, second)
	}
	if err == nil {
		err = t.loop.Converse(ctx, a, brief)
	}
	if err != nil {
		return err
	}
	return t.respond(from, a)
}

func (t *Tasks) brief(order Order) (agent.Brief, error) {
	brief, err := t.loop.BriefFor(order.Agent)
	if err == nil {
		err = brief.Expect(order.Schema)
	}
	return brief, err
}

// affords refuses a task whose model calls are stopped, or whose budgets have no room for its first.
func (t *Tasks) affords(from store.Reader, a *run.Active, brief agent.Brief, message string) (llm.Request, error) {
	request := brief.Request([]agent.Entry{{Message: llm.Message{Role: llm.User, Text: message}}})
	return request, t.loop.Gate.Affords(from, a.Run, brief.Model.Name, brief.Model.LeastBound(request))
}

func (t *Tasks) propose(from store.Reader, a *run.Active) error {
	var request Request
	if err := a.Decode(&request); err != nil {
		return err
	}
	order := Order{AgentType: request.AgentType}
	background, sources, err := t.background(from, request.Context)
	if order.Message = request.Instructions + background; err == nil {
		order.Agent, err = t.loop.Type(request.AgentType, request.Model)
	}
	if err == nil {
		order.Schema, err = t.loop.SchemaOf(order.Agent, request.Schema)
	}
	if err != nil {
		return err
	}
	brief, err := t.brief(order)
	if err != nil {
		return err
	}
	order.Message = brief.Asking(order.Message)
	call, err := t.affords(from, a, brief, order.Message)
	if err == nil {
		order.Estimate, err = estimate(from, a.Run, brief.Model, call)
	}
	if err != nil {
		return err
	}
	facts := []string{fmt.Sprintf("Project %s, agent %s, model %s.", a.Project, order.AgentType, order.Agent.Model),
		"Tools: " + cmp.Or(strings.Join(order.Agent.Tools, ", "), "none") + ".", order.Estimate.String()}
	order.Blocks = []block.Block{block.OfLines("Instructions", strings.Split(request.Instructions, "\n")...), block.OfLines("", append(facts, sources...)...)}
	summary := fmt.Sprintf("run the %s agent, for about %s: %s", order.AgentType, order.Estimate.Cost, a.Summary)
	_, err = t.loop.Gate.Ask(a, gate.Question{Kind: Kind, Summary: summary, Payload: order})
	return err
}

// begin uses the first approval in the transaction that opens the conversation.
func (t *Tasks) begin(from store.Reader, a *run.Active, ap gate.Approval, order Order, brief agent.Brief) error {
	if _, err := t.affords(from, a, brief, order.Message); err != nil && !brief.Model.Free {
		return err
	}
	return t.loop.Gate.Begin(a, ap, "", func(tx *store.Tx) error {
		return cmp.Or(agent.Append(tx, a.Run, llm.Message{Role: llm.User, Text: order.Message}),
			gate.Audit(tx, a.Requester(), "task.started", a.ID, a.Summary, map[string]string{"approval": ap.ID, "approved_by": ap.DecidedBy}))
	})
}

// sendBack gives the agent the reviewer's comment, unless it has it already.
func sendBack(a *run.Active, ap gate.Approval) error {
	var response Response
	if err := json.Unmarshal(ap.Payload, &response); err != nil {
		return err
	}
	return a.Write(func(tx *store.Tx) error {
		entries, err := agent.Transcript(tx, a.Thread)
		if err != nil || len(entries) > response.Messages {
			return err
		}
		return agent.Append(tx, a.Run, llm.Message{Role: llm.User, Text: fmt.Sprintf("The reviewer, %s, has sent your response back: %s", ap.DecidedBy, ap.Comment)})
	})
}

// respond puts the agent's answer to a reviewer. Until they approve it, it is not the run's reply.
func (t *Tasks) respond(from store.Reader, a *run.Active) error {
	response := Response{Response: a.Reply, Result: a.Result}
	a.Reply, a.Result = "", nil
	entries, err := agent.Transcript(from, a.Thread)
	if response.Messages = len(entries); err == nil {
		response.Spent, err = gate.Spent(from, a.Thread)
	}
	if err != nil {
		return err
	}
	response.Blocks = []block.Block{{Type: "text", Title: "The agent's response", Text: response.Response}, block.OfLines("", "It has used "+response.Spent.String()+".")}
	if response.Result != nil {
		response.Blocks = append(response.Blocks, block.Block{Type: "json", Title: "Its result", JSON: response.Result})
	}
	_, err = t.loop.Gate.Ask(a, gate.Question{Kind: gate.KindResponse, Summary: "accept the response: " + run.Headline(response.Response), Payload: response, Patient: true})
	return err
}

// deliver makes the approved response the reply. After a crash just past Begin, the approval is used already.
func (t *Tasks) deliver(from store.Reader, a *run.Active, ap gate.Approval) error {
	var response Response
	err := json.Unmarshal(ap.Payload, &response)
	if err == nil && ap.Usable() {
		err = t.loop.Gate.Begin(a, ap, "", func(*store.Tx) error { return nil })
	}
	if err != nil {
		return err
	}
	a.Reply, a.Result = response.Response, response.Result
	entries, err := agent.Transcript(from, a.Thread)
	if err != nil {
		return err
	}
	return agent.KeepResult(a, entries)
}
