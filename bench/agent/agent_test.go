// Package agent times Tandem's own work in the agent loop, with a model that answers at once.
package agent

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/llm"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/testenv"
)

const steps = 18

// instant reads a channel at each step of a turn but the last.
type instant struct{}

func (instant) Send(_ context.Context, r llm.Request, _ func(string)) (llm.Reply, error) {
	reply := llm.Reply{Message: llm.Message{Text: "Done."}, Usage: llm.Usage{Input: 100, Output: 20}}
	if step := len(r.Messages) / 2; step < steps-1 {
		reply.Message.Calls = []llm.Call{{Name: "get_parameter", Arguments: fmt.Sprintf(`{"channels": ["SR01A-PC-HSTR-0%d:SETI"]}`, step%2+1)}}
	}
	return reply, nil
}

func check(b *testing.B, err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

// A step is a model call and a tool call, with the budget, the transcript and the events, all committed.
func BenchmarkStep(b *testing.B) {
	c, err := config.Load(testenv.WriteFiles(b, b.TempDir(), map[string]string{"tandem.toml": "budget.daily_tokens = 1_000_000_000\n[models.m]\nprovider = \"openai\"\nmodel = \"m\"\nbase_url = \"http://127.0.0.1\"\n"}))
	check(b, err)
	workspace, err := app.Open(c, app.Kit{Providers: map[string]func(llm.Endpoint) llm.Provider{"openai": func(llm.Endpoint) llm.Provider { return instant{} }},
		Drivers: map[string]func(channel.Setup) (channel.Driver, error){"sim": sim.Open}})
	check(b, err)
	defer workspace.Close()
	session := ops.Console(workspace)
	turn := func() {
		r, err := session.Send(b.Context(), agent.Turn{Message: "read them"}, app.Start{})
		check(b, err)
		if r, err = session.Follow(b.Context(), r.ID, func(run.Event) error { return nil }); err != nil || r.State != run.Done {
			b.Fatal(err, r.Error)
		}
	}
	for turn(); b.Loop(); {
		turn()
	}
	step := b.Elapsed().Seconds() / float64(b.N*steps)
	b.ReportMetric(1000*step, "ms/step")
	b.ReportMetric(step/durableWrite(b), "fsyncs/step")
}

// durableWrite is the peer: the seconds that this disk takes to make one page durable.
func durableWrite(b *testing.B) float64 {
	file, err := os.CreateTemp(b.TempDir(), "")
	check(b, err)
	defer file.Close()
	began := time.Now()
	for range 200 {
		_, err := file.Write(make([]byte, 4096))
		check(b, err)
		check(b, file.Sync())
	}
	return time.Since(began).Seconds() / 200
}
