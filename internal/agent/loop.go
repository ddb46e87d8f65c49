package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

// largestResult bounds what one tool call adds to the prompt. The whole goes to an artifact.
const largestResult = 24 << 10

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
	Tools  []Tool // in a fixed order, so that provider caches hit
	// Model returns a configured model, or with "" the default.
	Model func(name string) (Model, error)
}

// A Brief is who takes part in a conversation, and with what.
type Brief struct {
	Model     Model
	System    string
	Tools     []Tool
	ForceTool string // for the first call after the person's message
}

// Request is the model call that follows a conversation.
func (b Brief) Request(entries []Entry) llm.Request {
	request := llm.Request{System: b.System, MaxOutputTokens: b.Model.MaxOutputTokens}
	for _, tool := range b.Tools {
		request.Tools = append(request.Tools, tool.Tool)
	}
	for _, e := range entries {
		request.Messages = append(request.Messages, e.Message)
	}
	if len(entries) > 0 && entries[len(entries)-1].Role == llm.User {
		request.ForceTool = b.ForceTool
	}
	return request
}

// Converse carries a run's conversation on from its transcript, which must not be empty, until
// the model has answered the latest message. It sets the run's Reply. It returns run.ErrWaiting
// when a tool has parked the run, and is then called again in the same way.
func (l *Loop) Converse(ctx context.Context, a *run.Active, brief Brief) error {
	entries, err := Transcript(l.Runs.DB.Read(ctx), transcriptOf(a.Run))
	for err == nil {
		var message llm.Message
		last := entries[len(entries)-1]
		if calls := unanswered(entries); len(calls) > 0 {
			message, err = l.act(ctx, a, brief, calls[0])
		} else if last.Role == llm.Assistant {
			a.Reply = last.Text
			return nil
		} else if err = l.watchOver(a, sinceRequest(entries)); err == nil {
			message, err = l.think(ctx, a, brief, entries)
		}
		entries = append(entries, Entry{Message: message, Run: a.ID})
	}
	return err
}

// sinceRequest is what has happened since a person last spoke.
func sinceRequest(entries []Entry) []Entry {
	for i, e := range slices.Backward(entries) {
		if e.Role == llm.User {
			return entries[i+1:]
		}
	}
	return entries
}

// watchOver ends a turn that is going nowhere.
func (l *Loop) watchOver(a *run.Active, turn []Entry) error {
	var previous string
	replies, repeats, failures := 0, 0, 0
	for _, e := range turn {
		switch {
		case e.Role == llm.Assistant:
			replies++
		case e.IsError:
			failures++
		default:
			failures = 0
		}
		for _, call := range e.Calls {
			this := call.Name + " " + strings.Join(strings.Fields(call.Arguments), "")
			if this != previous {
				previous, repeats = this, 0
			}
			repeats++
		}
	}
	switch limits := l.Config.Agent; {
	case repeats >= limits.RepeatLimit:
		return l.Gate.StopCalls(a, gate.ScopeThread, fmt.Sprintf("the model made the same call %d times in a row: %s", repeats, run.Headline(previous)))
	case failures >= limits.ErrorLimit:
		return l.Gate.StopCalls(a, gate.ScopeThread, fmt.Sprintf("%d tool calls in a row failed", failures))
	case replies >= limits.MaxIterations:
		return TooManySteps.New("the model has not finished after %d steps", replies)
	}
	return nil
}

// act runs one call and stores its result. A tool's failure is a result like any other.
func (l *Loop) act(ctx context.Context, a *run.Active, brief Brief, call llm.Call) (llm.Message, error) {
	began := time.Now()
	result := ToolResult{ID: call.ID, Name: call.Name}
	save := func(name string, content []byte) (path string, err error) {
		return a.Save(name, func(to io.Writer) error {
			_, err := to.Write(content)
			return err
		})
	}
	started, err := a.HasChild(l.Runs.DB.Read(ctx), call.ID)
	if err != nil {
		return llm.Message{}, cmp.Or(context.Cause(ctx), err)
	}
	output, err := Output{}, error(NoTool.New("there is no tool %q%s", call.Name, fault.DidYouMean(call.Name, names(brief.Tools))))
	if i := slices.Index(names(brief.Tools), call.Name); i >= 0 {
		output, err = brief.Tools[i].Run(ctx, Call{Arguments: call.Arguments, Thread: a.Thread, Model: brief.Model.Name, Tools: names(brief.Tools), Save: save, Started: started, Start: func(spec run.Spec) (run.Run, error) {
			spec.Key = call.ID
			child, err := a.Await(spec)
			result.Run = child.ID
			return child, err
		}})
	}
	if errors.Is(err, run.ErrWaiting) || ctx.Err() != nil {
		return llm.Message{}, cmp.Or(err, context.Cause(ctx))
	}
	if result.Error = fault.From(err); err != nil {
		output = Failure(err)
	}
	text := output.Text()
	if len(text) > largestResult {
		where, err := save(store.NewID("result-")+".json", []byte(text))
		if err != nil {
			where = "no file: " + err.Error()
		}
		text = fmt.Sprintf("%s\n[Cut after %d of %d bytes; the whole is in %s. Ask for less.]", strings.ToValidUTF8(text[:largestResult], ""), largestResult, len(text), where)
	}
	if a.Blocks = append(a.Blocks, output.Blocks...); result.Run == "" {
		result.Blocks = output.Blocks
	}
	result.Failed, result.Seconds = output.Failed, time.Since(began).Seconds()
	message := llm.Message{Role: llm.ToolRole, CallID: call.ID, Text: text, IsError: output.Failed}
	return message, a.Write(func(tx *store.Tx) error {
		return cmp.Or(Append(tx, a.Run, message), run.Emit(tx, a.Run, EventToolResult, result))
	})
}

func names(tools []Tool) []string {
	all := make([]string, len(tools))
	for i, tool := range tools {
		all[i] = tool.Name
	}
	return all
}

// Pick returns the named tools, in the loop's own order.
func (l *Loop) Pick(wanted []string) ([]Tool, error) {
	for _, name := range wanted {
		if !slices.Contains(names(l.Tools), name) {
			return nil, NoTool.New("there is no tool %q%s", name, fault.DidYouMean(name, names(l.Tools))).WithHint("The tools are %s.", strings.Join(names(l.Tools), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(l.Tools), func(t Tool) bool { return !slices.Contains(wanted, t.Name) }), nil
}
