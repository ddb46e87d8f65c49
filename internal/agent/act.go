package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/incident"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

// largestResult bounds the data that one tool call adds to the prompt, if the model's window does not. The whole goes to an artifact.
const largestResult = 24 << 10

// act runs the first of some calls and stores its result. A tool's failure is a result like any other.
// cut says that their reply ran into the output limit.
func (l *Loop) act(ctx context.Context, a *run.Active, brief Brief, calls []llm.Call, cut bool) (llm.Message, error) {
	began, call := time.Now(), meant(calls[0])
	result := ToolResult{ID: call.ID, Name: call.Name}
	started, err := a.HasChild(l.Runs.DB.Read(ctx), call.ID)
	if err != nil {
		return llm.Message{}, cmp.Or(context.Cause(ctx), err)
	}
	if !started {
		l.startAlongside(ctx, a, brief, calls)
	}
	var output Output
	if call.NotRun != "" {
		err = notRun(call, cut)
	} else {
		output, err = brief.use(ctx, a, call, started, func(spec run.Spec) (run.Run, error) {
			child, err := a.Await(spec)
			result.Run = child.ID
			return child, err
		})
	}
	if errors.Is(err, run.ErrWaiting) || ctx.Err() != nil {
		return llm.Message{}, cmp.Or(err, context.Cause(ctx))
	}
	if result.Error = fault.From(err); err != nil {
		output = brief.failure(call, err)
	}
	text := output.Condensed(min(largestResult, max(brief.room()/4, leastRoom)), func(whole []byte) (string, error) { return saver(a)(store.NewID("result-")+".json", whole) })
	if a.Blocks = append(a.Blocks, output.Blocks...); result.Run == "" {
		result.Blocks = output.Blocks
	}
	result.Failed, result.Seconds, result.Bytes = output.Failed, time.Since(began).Seconds(), len(text)
	message := llm.Message{Role: llm.ToolRole, CallID: call.ID, Text: text, IsError: output.Failed}
	if brief.Model.TakesImages() {
		message = l.attach(ctx, a, message, output.Images)
	}
	return message, a.Write(func(tx *store.Tx) error {
		return cmp.Or(Append(tx, a.Run, message), run.Emit(tx, a.Run, EventToolResult, result), incident.Record(tx, a.Run, "tool "+run.Headline(call.Name), err, ""))
	})
}

// startAlongside starts the runs of the parallel calls that follow the first. Its run then waits for them all,
// so no more than agent.parallel are open. Each call gets its result, or its error, when its turn comes.
func (l *Loop) startAlongside(ctx context.Context, a *run.Active, brief Brief, calls []llm.Call) {
	for i, call := range calls[:min(len(calls), l.Config.Agent.Parallel)] {
		call = meant(call)
		if at := slices.Index(names(brief.Tools), call.Name); at < 0 || !brief.Tools[at].Parallel || call.NotRun != "" {
			return
		}
		if i > 0 {
			_, _ = brief.use(ctx, a, call, false, a.Spawn)
		}
	}
}

func (b Brief) use(ctx context.Context, a *run.Active, call llm.Call, started bool, start func(run.Spec) (run.Run, error)) (Output, error) {
	call, describe, err := unwrap(call)
	if err != nil {
		return Output{}, err
	}
	offered := names(b.Tools)
	at := slices.Index(offered, call.Name)
	if at < 0 {
		return Output{}, NoTool.New("there is no tool %q%s", call.Name, fault.DidYouMean(call.Name, offered))
	}
	if describe {
		return b.Tools[at].manual(), nil
	}
	return b.Tools[at].Run(ctx, Call{Arguments: call.Arguments, Thread: a.Thread, By: a.Requester(), Model: b.Model.Name, Tools: offered, Save: saver(a), Started: started, success: b.success,
		Start: func(spec run.Spec) (run.Run, error) {
			spec.Key = call.ID
			return start(spec)
		}})
}

func saver(a *run.Active) func(string, []byte) (string, error) {
	return func(name string, content []byte) (string, error) {
		return a.Save(name, func(to io.Writer) error {
			_, err := to.Write(content)
			return err
		})
	}
}

// Offered is every tool that the loop has now.
func (l *Loop) Offered() []Tool {
	all := append(slices.Clone(l.Tools()), giveResult())
	if l.More != nil {
		all = append(all, onDemandIfMany(l.More())...)
	}
	return all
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
	all := l.Offered()
	for _, name := range wanted {
		if !slices.Contains(names(all), name) {
			return nil, NoTool.New("there is no tool %q%s", name, fault.DidYouMean(name, names(all))).WithHint("The tools are %s.", strings.Join(names(all), ", "))
		}
	}
	return slices.DeleteFunc(all, func(t Tool) bool { return !slices.Contains(wanted, t.Name) }), nil
}
