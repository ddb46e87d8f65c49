package service

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"tandem/internal/app"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv/ioc"
)

const (
	routineRounds = 20
	magnets       = 4
	points        = 40
)

// In each round, two workers scan some magnets, and one routine event strikes at a random moment. Every scan must then have
// finished with each of its points once, or have been rolled back; every magnet must be back, and none may be locked.
func BenchmarkRoutineEvents(b *testing.B) {
	s, address := builtSite(b), storetest.Postgres(b)
	var db strings.Builder
	for i := range magnets {
		fmt.Fprintf(&db, `record(ao, "SET:%d") { field(VAL, "0") field(PINI, "YES") }`+"\n", i)
	}
	s.machine = ioc.Start(b, db.String())
	s.env = append(s.machine.Env(), "TANDEM_STORE_URL="+address)
	s.files = map[string]string{"safety_limits.toml": "[\"SET:*\"]\nmin = 0\nmax = 9\n", "tandem.toml": `
		control = {system = "epics", timeout = 20}
		server = {listen = "127.0.0.1:0", workers = 0, requests_per_second = 100000}`}
	s.serve()
	var workers [2]*exec.Cmd
	for i := range workers {
		workers[i], _ = s.start("worker", "--workers", "2")
	}
	random := rand.New(rand.NewPCG(1, 1))
	replaceWorker := func(sent syscall.Signal) {
		i := random.IntN(len(workers))
		must(0, workers[i].Process.Signal(sent))
		must(0, workers[i].Wait())
		workers[i], _ = s.start("worker", "--workers", "2")
	}
	events := []func(){
		func() { storetest.Restart(b) },
		func() { storetest.Outage(b, address)() },
		func() { replaceWorker(syscall.SIGTERM) },
		func() { replaceWorker(syscall.SIGHUP) },
	}
	ended := map[run.State]float64{}
	for round := range routineRounds {
		var scans []run.Run
		for i := range magnets {
			text := fmt.Sprintf(`actions: [{type: scan, channel: "SET:%d", start: 1, stop: 9, steps: %d, dwell: 0.02, read: ["SET:%[1]d"], settle: false}]`, i, points)
			scans = append(scans, must(s.client.RunPlan(b.Context(), must(plan.Parse(text)), app.Start{Approve: true})))
		}
		time.Sleep(time.Duration(random.IntN(800)) * time.Millisecond)
		events[round%len(events)]()
		for i, scan := range scans {
			ended[s.judgeScan(scan.ID, fmt.Sprint("SET:", i))]++
		}
		if locks := must(s.client.Status(b.Context())).Locks; len(locks) > 0 {
			b.Fatalf("after round %d these are locked: %v", round, locks)
		}
	}
	must(s.client.VerifyAudit(b.Context(), ""))
	b.ReportMetric(ended[run.Done], "finished")
	b.ReportMetric(ended[run.Cancelled], "rolled-back")
}

func (s *site) judgeScan(id, magnet string) run.State {
	ctx := s.b.Context()
	r := must(s.client.Follow(ctx, id, func(run.Event) error { return nil }))
	if value := s.machine.Get(magnet); value != "0" {
		s.b.Errorf("run %s ended %s (%v), and left %s at %s", id, r.State, r.Error, magnet, value)
	}
	if r.State != run.Done {
		if !r.Error.Is(run.WasShutDown) {
			s.b.Errorf("run %s ended %s: %v", id, r.State, r.Error)
		}
		return r.State
	}
	table := must(s.client.Artifact(ctx, id, "scan-1.csv"))
	defer table.Close()
	if rows := strings.Count(string(must(io.ReadAll(table))), "\n") - 1; rows != points {
		s.b.Errorf("run %s has %d points", id, rows)
	}
	return r.State
}
