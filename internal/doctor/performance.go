package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"tandem/internal/agent"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

// How far back advice looks, and how much evidence it needs.
const (
	latestPlans  = 100
	latestEvents = 50_000
	fewestCalls  = 5
	// Providers cache no prompt of under about a thousand tokens.
	shortestCached = 2048
)

func (x *examination) performance(ctx context.Context) {
	from := x.DB.Read(ctx)
	last, err := run.LastEvent(from)
	replies, listed := run.Events(from, run.EventFilter{Type: agent.EventReply, After: last - latestEvents})
	results, more := run.Events(from, run.EventFilter{Type: agent.EventToolResult, After: last - latestEvents})
	plans, read := x.slowChannels(from)
	if x.failed("", cmp.Or(err, listed, more, read)) {
		return
	}
	x.cacheHits(replies)
	x.costlyTools(results)
	x.otherwise("nothing stands out; the latest plans: %d, model calls: %d, tool calls: %d", plans, len(replies), len(results))
}

func (x *examination) slowChannels(from store.Reader) (int, error) {
	plans, err := run.List(from, run.Filter{Kind: plan.Kind, Effects: true, Limit: latestPlans})
	slow := map[string]writer.Settling{}
	for _, r := range plans {
		var result struct {
			Slow []writer.Settling `json:"slow_channels"`
		}
		_ = json.Unmarshal(r.Result, &result) // a plan that crashed has no result
		for _, s := range result.Slow {
			slow[s.Channel] = writer.Settling{Channel: s.Channel, Puts: slow[s.Channel].Puts + s.Puts, Seconds: slow[s.Channel].Seconds + s.Seconds}
		}
	}
	worst := slices.SortedFunc(maps.Values(slow), func(a, b writer.Settling) int { return cmp.Compare(b.Seconds, a.Seconds) })
	for _, s := range worst[:min(3, len(worst))] {
		if s.Puts >= fewestCalls {
			x.warn("Every step waits for it. See how often its readback updates, and whether max_step or tolerance is tighter than the device needs.",
				"%s is slow: %d writes took %.2f s each to be confirmed", s.Channel, s.Puts, s.Seconds/float64(s.Puts))
		}
	}
	return len(plans), err
}

// cacheHits counts only the calls that follow another of their run, whose prompt they extend.
func (x *examination) cacheHits(replies []run.Event) {
	type tally struct{ calls, prompt, cached int64 }
	models, begun := map[string]tally{}, map[string]bool{}
	for _, e := range replies {
		r := run.DataOf[agent.Reply](e)
		prompt, t := r.Usage.Total()-r.Usage.Output, models[r.Model]
		if prompt < shortestCached {
			continue
		}
		if begun[e.Run] {
			models[r.Model] = tally{t.calls + 1, t.prompt + prompt, t.cached + r.Usage.CacheRead}
		}
		begun[e.Run] = true
	}
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if t := models[name]; t.calls >= fewestCalls && t.cached*3 < t.prompt {
			x.warn("Switch prefix caching on at its server, and see that no proxy rewrites requests or spreads them over servers.",
				"model %s has poor cache hits: %d%% of %d prompt tokens in %d follow-up calls", name, 100*t.cached/t.prompt, t.prompt, t.calls)
		}
	}
}

func (x *examination) costlyTools(results []run.Event) {
	type tally struct {
		calls, failed, bytes int
		seconds              float64
	}
	tools := map[string]tally{}
	for _, e := range results {
		r := run.DataOf[agent.ToolResult](e)
		t := tools[r.Name]
		if r.Failed {
			t.failed++
		}
		tools[r.Name] = tally{t.calls + 1, t.failed, t.bytes + r.Bytes, t.seconds + r.Seconds}
	}
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		switch t := tools[name]; {
		case t.calls < fewestCalls:
		case t.bytes > t.calls*(8<<10):
			x.warn("Every later call pays for that again. Tell the model in AGENT.md which few channels or logs matter.",
				"the tool %s is costly: %d calls added %d kB each to the prompt", name, t.calls, t.bytes/t.calls>>10)
		case t.failed*2 > t.calls:
			x.warn("Each failure costs a model call. `tandem errors list` shows why.", "the tool %s is costly: %d of %d calls failed", name, t.failed, t.calls)
		case t.seconds > float64(t.calls)*5:
			x.warn("See to the service or the files that it reads.", "the tool %s is slow: %d calls took %.1f s each", name, t.calls, t.seconds/float64(t.calls))
		}
	}
}
