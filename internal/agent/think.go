package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"tandem/internal/gate"
	"tandem/internal/incident"
	"tandem/internal/llm"
	"tandem/internal/run"
	"tandem/internal/store"
)

const (
	firstBackOff = 500 * time.Millisecond
	longestWait  = 2 * time.Minute // a server that asks for more is taken to have refused
	streamEvery  = 40 * time.Millisecond
)

// think gets the model's next message and stores it. A conversation is compacted when it nears the
// model's limit, and again, to half its size, for as long as the server says that it is too long.
func (l *Loop) think(ctx context.Context, a *run.Active, brief Brief, m *memory) (llm.Message, error) {
	if room := brief.room(); m.needsDigest(room) {
		if _, err := l.compact(ctx, a, brief, m, room); err != nil {
			return llm.Message{}, err
		}
	}
	for {
		message, err := l.call(ctx, a, brief.Model, brief.Request(m.sent()), m.entries)
		if !errors.Is(err, llm.TooLong) {
			return message, err
		}
		if compacted, failed := l.compact(ctx, a, brief, m, max(sizeOf(m.sent()...)/2, leastRoom)); !compacted {
			return message, cmp.Or(failed, err)
		}
		if failed := recovered(a, brief.Model, err, incident.Compacted, ""); failed != nil {
			return message, failed
		}
	}
}

// call asks the model, tries again after a passing failure, and at last turns to its fallback. The reply
// follows entries in the transcript; with none, it is an aside that nobody is shown.
func (l *Loop) call(ctx context.Context, a *run.Active, model Model, request llm.Request, entries []Entry) (llm.Message, error) {
	for attempt := 0; ; attempt++ {
		message, err := l.ask(ctx, a, model, request, entries)
		failure, failed := errors.AsType[*llm.Failure](err)
		if !failed || errors.Is(err, llm.TooLong) || ctx.Err() != nil {
			return message, cmp.Or(context.Cause(ctx), err)
		}
		if !failure.Retryable || attempt >= l.Config.Agent.Retries || failure.RetryAfter > longestWait || l.isDown(model) {
			return l.fallBack(ctx, a, model, request, entries, failure)
		}
		backOff := firstBackOff << min(attempt, 6)
		wait := cmp.Or(failure.RetryAfter, backOff/2+rand.N(backOff/2))
		if err := recovered(a, model, err, incident.BackedOff, fmt.Sprintf("trying again in %s", wait.Round(100*time.Millisecond))); err != nil {
			return message, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return message, context.Cause(ctx)
		}
	}
}

// ask makes one model call within the budgets, and settles its cost in the transaction that stores its reply.
func (l *Loop) ask(ctx context.Context, a *run.Active, model Model, request llm.Request, entries []Entry) (llm.Message, error) {
	var reservation gate.Reservation
	var err error
	request = l.withImages(ctx, model, request)
	if model.Free {
		err = l.Gate.Allows(l.Runs.DB.Read(ctx), "")
	} else {
		request.MaxOutputTokens = l.outputLimit(ctx, a, model, request)
		reservation, err = l.Gate.Reserve(ctx, a, model.Name, model.Bound(request))
	}
	if err != nil {
		return llm.Message{}, err
	}
	began := time.Now()
	reply, failed := l.stream(ctx, a, model, request, entries != nil)
	event := Reply{Model: model.Name, Text: reply.Message.Text, Usage: reply.Usage, Cost: model.Cost(reply.Usage), Seconds: time.Since(began).Seconds()}
	if failure, ok := errors.AsType[*llm.Failure](failed); ok && failure.Unbilled {
		event.Cost = gate.Cost{}
	} else if !model.Free && (failed != nil || reply.Usage.Total() == 0) {
		event.Cost = reservation.Bound // nobody has said what it cost
	}
	if failed != nil {
		event.Error = failed.Error()
	}
	if entries == nil {
		event.Text = ""
	}
	message := tidy(reply, cmp.Or(reply.LowerLimit, request.MaxOutputTokens), entries)
	err = a.Write(func(tx *store.Tx) error {
		err := run.Emit(tx, a.Run, EventReply, event)
		if err == nil && !model.Free {
			err = l.Gate.Settle(tx, a.Run, reservation, event.Cost)
		}
		if err != nil || failed != nil || entries == nil {
			return err
		}
		for _, call := range message.Calls {
			err = cmp.Or(err, run.Emit(tx, a.Run, EventToolCall, meant(call)))
		}
		return cmp.Or(err, Append(tx, a.Run, message))
	})
	return message, cmp.Or(err, failed)
}

// stream passes the reply's text on in batches, and gives up on a model that neither writes nor thinks.
func (l *Loop) stream(ctx context.Context, a *run.Active, model Model, request llm.Request, shown bool) (llm.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := l.Config.Agent.IdleTimeout.Duration
	idle := time.AfterFunc(patience, func() {
		cancel(&llm.Failure{Err: llm.CutOff.New("model %s sent nothing for %s", model.Name, patience), Retryable: true})
	})
	defer idle.Stop()

	var mu sync.Mutex
	var pending strings.Builder
	done := make(chan struct{})
	var flushing sync.WaitGroup
	flushing.Go(func() {
		for tick := time.Tick(streamEvery); ; {
			select {
			case <-done:
				return // EventReply carries the whole text
			case <-tick:
			}
			mu.Lock()
			text := pending.String()
			pending.Reset()
			mu.Unlock()
			if text != "" && shown {
				_ = a.Emit(EventText, Text{text}) // a failed store shows when the reply is stored
			}
		}
	})
	reply, err := model.Send(ctx, request, func(text string) {
		idle.Reset(patience)
		mu.Lock()
		defer mu.Unlock()
		pending.WriteString(text)
	})
	close(done)
	flushing.Wait()
	if err != nil {
		return llm.Reply{}, cmp.Or(context.Cause(ctx), err)
	}
	return reply, nil
}
