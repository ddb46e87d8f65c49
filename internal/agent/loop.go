package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"tandem/internal/agent/schema"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Faults of the loop.
var (
	TooManySteps = fault.Define("agent.too_many_steps", fault.Failed, "Ask for less at a time, say \"continue\", or raise agent.max_iterations.")
	NoTool       = fault.Define("agent.no_tool", fault.Invalid, "Call one of the tools that are offered.")
	BadArguments = fault.Define("agent.bad_arguments", fault.Invalid, "Call the tool again with arguments that fit its schema.")
)

// Loop holds what every conversation of a workspace shares.
type Loop struct {
	Runs   *run.Runs
	Gate   *gate.Gate
	Config *config.Config
	// Tools gives them in a fixed order, so that provider caches hit. Their schemas are built at the first call, which most commands never make.
	Tools func() []Tool
	// More gives the tools that come and go while Tandem runs.
	More func() []Tool
	// Writable says in a line what the limits let a plan write.
	Writable func() string
	// News gives what to add to a person's message about the time since their last one, which is zero in a new conversation. It may be nil.
	News func(from store.Reader, since time.Time) (string, error)
	// Model returns a configured model, or with "" the default.
	Model func(name string) (Model, error)
	// Tokens is a limit on a conversation that the caller enforces besides the budgets, or 0. Output limits are fitted to it.
	Tokens int64

	down sync.Map // when each model last had to give way to its fallback
}

// A Brief is who takes part in a conversation, and with what.
type Brief struct {
	Model     Model
	System    string
	Tools     []Tool
	ForceTool string // for the first call after the person's message

	success *schema.Schema // from Expect
	listed  []llm.Tool     // fixed while Converse runs
}

// Request is the model call that follows a conversation.
func (b Brief) Request(entries []Entry) llm.Request {
	request := llm.Request{System: b.System, Tools: b.Listed(), MaxOutputTokens: b.Model.MaxOutputTokens}
	for _, e := range entries {
		request.Messages = append(request.Messages, e.Message)
	}
	if len(entries) > 0 && entries[len(entries)-1].Role == llm.User {
		if request.ForceTool = b.ForceTool; !entries[len(entries)-1].isRequest() {
			request.ForceTool = resultTool
		}
	}
	return request
}

// Converse carries a run's conversation on from its transcript, which must not be empty, until
// the model has answered the latest message. It sets the run's Reply and Result. It returns run.ErrWaiting
// when a tool has parked the run, and is then called again in the same way.
func (l *Loop) Converse(ctx context.Context, a *run.Active, brief Brief) error {
	m, err := recall(l.Runs.DB.Read(ctx), a.Run)
	brief.System += dateLine(m.began)
	brief.listed = brief.Listed()
	if brief.Model.Free {
		m.began = time.Time{} // fixed phrases must come as they were typed
	}
	for finished := false; err == nil && !finished; {
		var message llm.Message
		if calls := unanswered(m.entries); len(calls) > 0 {
			if err = l.stopRepeats(a, sinceRequest(m.entries)); err == nil {
				message, err = l.act(ctx, a, brief, calls, lastReply(m.entries).Cut)
			}
		} else if m.entries[len(m.entries)-1].Role == llm.Assistant {
			finished, err = l.finish(a, brief, &m)
			continue
		} else if err = l.watchOver(a, sinceRequest(m.entries)); err == nil {
			message, err = l.think(ctx, a, brief, &m)
		}
		if err == nil {
			m.add(a.Run, message)
		}
	}
	return err
}

// sinceRequest is what has happened since a person last spoke.
func sinceRequest(entries []Entry) []Entry {
	for i, e := range slices.Backward(entries) {
		if e.isRequest() {
			return entries[i+1:]
		}
	}
	return entries
}

// watchOver ends a turn that is going nowhere.
func (l *Loop) watchOver(a *run.Active, turn []Entry) error {
	if valid, failures := attempts(turn); valid == nil && beyondRepair(failures) != nil {
		return beyondRepair(failures)
	}
	if err := l.stopRepeats(a, turn); err != nil {
		return err
	}
	replies, cuts, failures := 0, 0, 0
	var reply Entry
	for _, e := range turn {
		switch {
		case e.Role == llm.Assistant:
			if reply, replies = e, replies+1; e.Cut {
				cuts++
			}
		case reply.Cut: // its calls were never tried
		case e.IsError:
			failures++
		default:
			failures = 0
		}
	}
	switch limits := l.Config.Agent; {
	case cuts > mostCuts:
		return ReplyCut.New("%d replies of the model were cut at its output limit", cuts)
	case failures >= limits.ErrorLimit:
		return l.Gate.StopCalls(a, gate.ScopeThread, fmt.Sprintf("%d tool calls in a row failed", failures))
	case replies >= limits.MaxIterations:
		return TooManySteps.New("the model has not finished after %d steps", replies)
	}
	return nil
}

// stopRepeats stops a conversation whose latest calls to be run were all the same, within one reply or over several.
func (l *Loop) stopRepeats(a *run.Active, turn []Entry) error {
	var previous string
	repeats, calls := 0, map[string]llm.Call{}
	for _, e := range turn {
		for _, call := range e.Calls {
			calls[call.ID] = call
		}
		if call := calls[e.CallID]; e.Role == llm.ToolRole && call.NotRun == "" {
			if this := call.Name + " " + strings.Join(strings.Fields(call.Arguments), ""); this != previous {
				previous, repeats = this, 0
			}
			repeats++
		}
	}
	if repeats >= l.Config.Agent.RepeatLimit {
		return l.Gate.StopCalls(a, gate.ScopeThread, fmt.Sprintf("the model made the same call %d times in a row: %s", repeats, run.Headline(previous)))
	}
	return nil
}
