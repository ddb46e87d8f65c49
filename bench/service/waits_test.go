package service

import (
	"fmt"
	"testing"
	"time"

	"tandem/internal/app"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv/ioc"
)

const waitingRuns = 1000

// An undo is timed from its request to its end, on a server with eight slots: with nothing else to do, and then beside the waiting plans.
func BenchmarkAnUndoBesideWaitingPlans(b *testing.B) {
	for name, address := range map[string]func(testing.TB) string{"sqlite": storetest.SQLite, "postgres": storetest.Postgres} {
		b.Run(name, func(b *testing.B) {
			s := waitingSite(b, address(b))
			alone := s.slowestUndo()
			wait := must(plan.Parse(`actions: [{type: wait, until: {channel: BEAM, above: 10}, timeout: 3600}]`))
			for range waitingRuns {
				must(s.client.RunPlan(b.Context(), wait, app.Start{}))
			}
			inBacklog := s.slowestUndo()
			for end := time.Now().Add(2 * time.Minute); s.count(run.Running) < waitingRuns; time.Sleep(time.Second) {
				if time.Now().After(end) {
					b.Fatalf("only %d plans are waiting", s.count(run.Running))
				}
			}
			time.Sleep(25 * time.Second) // longer than a lease, so they must all have been renewed
			beside := s.slowestUndo()
			if still := s.count(run.Running); still != waitingRuns || beside-alone > time.Second {
				b.Errorf("%d plans are still waiting, and they delayed an undo by %s", still, beside-alone)
			}
			b.ReportMetric(alone.Seconds(), "s-alone")
			b.ReportMetric(inBacklog.Seconds(), "s-while-they-start")
			b.ReportMetric(beside.Seconds(), "s-beside-them")
			b.ReportMetric(beside.Seconds()/alone.Seconds(), "ratio")
		})
	}
}

func waitingSite(b *testing.B, store string) *site {
	s := builtSite(b)
	s.machine = ioc.Start(b, `record(ao, "SET:0") { field(VAL, "0") field(PINI, "YES") } record(ao, "BEAM") { field(VAL, "0") field(PINI, "YES") }`)
	s.env = s.machine.Env()
	s.files = map[string]string{"safety_limits.toml": "[\"SET:*\"]\nmin = 0\nmax = 9\n", "tandem.toml": fmt.Sprintf(`
		control = {system = "epics", timeout = 20}
		store.url = %q
		server = {listen = "127.0.0.1:0", requests_per_second = 100000}`, store)}
	s.serve()
	return s
}

func (s *site) count(state run.State) int {
	return len(must(s.client.Runs(s.b.Context(), run.Filter{State: state})))
}

// slowestUndo is the slowest of five.
func (s *site) slowestUndo() (slowest time.Duration) {
	ctx, approved := s.b.Context(), app.Start{Approve: true}
	finish := func(r run.Run, err error) run.Run {
		if r = must(s.client.Follow(ctx, must(r, err).ID, func(run.Event) error { return nil })); r.State != run.Done {
			s.b.Fatalf("%s ended %s: %v", r.Summary, r.State, r.Error)
		}
		return r
	}
	// Each undoes the one before, so that only the first needs a slot of the plans' own queue.
	if s.lastWrite == "" {
		s.lastWrite = finish(s.client.RunPlan(ctx, must(plan.Parse(`actions: [{type: write, channel: "SET:0", value: 9}]`)), approved)).ID
	}
	for range 5 {
		began := time.Now()
		s.lastWrite = finish(s.client.Undo(ctx, s.lastWrite, approved)).ID
		slowest = max(slowest, time.Since(began))
	}
	return slowest
}
