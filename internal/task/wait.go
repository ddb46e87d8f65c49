package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tandem/internal/agent"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/llm/program"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Bounds on the time between two tries of a model that is out.
const (
	shortestRetry = 2 * time.Second
	longestRetry  = 15 * time.Minute
)

// What a task waits for. Each passes, or is mended, without any change to the task.
var (
	obstacles = []error{gate.OverBudget, gate.Stopped, run.WasStopped, store.DiskFull}
	outages   = []error{llm.Unreachable, llm.Busy, llm.CutOff, llm.NoCredit, llm.Denied, program.Failed}
)

// patiently makes a task, or a subagent that works for one, wait where it would otherwise end for good.
// It starts afresh from its transcript afterwards, so nothing that was paid for is lost.
func (t *Tasks) patiently(carryOut run.Func) run.Func {
	return func(ctx context.Context, a *run.Active) error {
		why := carryOut(ctx, a)
		if errors.Is(why, context.Canceled) && ctx.Err() != nil {
			why = context.Cause(ctx)
		}
		is := func(code error) bool { return errors.Is(why, code) }
		outage := slices.ContainsFunc(outages, is)
		if !outage && !slices.ContainsFunc(obstacles, is) {
			return why
		}
		from := t.loop.Runs.DB.Read(ctx)
		root, err := run.Brief(from, a.Root)
		if err != nil || root.Kind != Kind {
			return errors.Join(why, err)
		}
		if outage {
			return t.waitOutOutage(from, a, why)
		}
		if stop, caused := gate.CausedStop(why); caused && stop.Scope == gate.ScopeThread {
			if err := explainStop(a, stop); err != nil {
				return err
			}
		}
		return t.loop.Gate.Hold(a, why, 0)
	}
}

// waitOutOutage tries again after half as long as the run has made no progress, since a failed call can cost money.
func (t *Tasks) waitOutOutage(from store.Reader, a *run.Active, why error) error {
	latest, err := store.Scalar[int64](from, `SELECT COALESCE(MAX(at), 0) FROM messages WHERE thread IN ($1, $2) AND run = $2`, a.Thread, a.ID)
	if err != nil {
		return errors.Join(why, err)
	}
	delay := min(max(time.Since(time.UnixMilli(latest))/2, shortestRetry), longestRetry)
	if failure, ok := errors.AsType[*llm.Failure](why); ok {
		delay = max(delay, min(failure.RetryAfter, 24*time.Hour))
	}
	cause := fault.From(why)
	return t.loop.Gate.Hold(a, cause.WithHint("It tries again at %s. %s", time.Now().Add(delay).UTC().Format("15:04:05 UTC"), cause.Hint), delay)
}

// explainStop is what an agent that went round in circles reads after its release. Without a
// new message, the same transcript would latch the same stop again.
func explainStop(a *run.Active, stop gate.Stop) error {
	text := fmt.Sprintf("Tandem stopped you, because %s. A person has now let you go on. Try another way, or say what is in your way.", stop.Reason)
	return a.Write(func(tx *store.Tx) error { return agent.Append(tx, a.Run, llm.Message{Role: llm.User, Text: text}) })
}
