//go:build linux

// Package service measures real tandem processes on a real PostgreSQL and IOC, with a scripted model:
//
//	go test ./bench/service -bench . -benchtime 1x
package service

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"golang.org/x/sync/errgroup"

	"tandem/internal/app"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/server/remote"
	"tandem/internal/store/storetest"
	"tandem/internal/task"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

const (
	tasks       = 2000
	writeEvery  = 10 // one task in this many proposes a write, to a channel of its own
	tightEvery  = 4  // one in this many belongs to a project whose budget runs out
	tightBudget = 30_000
	clients     = 200
)

func TestMain(m *testing.M) { storetest.Main(m) }

type site struct {
	b          *testing.B
	binary     string
	env        []string
	files      map[string]string
	server     *exec.Cmd
	url, token string
	client     *remote.Client
	machine    *ioc.IOC
	model      *llmtest.Server
	lastWrite  string // the run
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// command runs in a folder of its own, as on a host of its own, so a dead worker is known only by its lease.
func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = testenv.WriteFiles(s.b, s.b.TempDir(), s.files), s.env, os.Stderr
	return cmd
}

func (s *site) start(args ...string) (*exec.Cmd, map[string]any) {
	cmd := s.command(append(args, "--json")...)
	out := must(cmd.StdoutPipe())
	must(0, cmd.Start())
	s.b.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	var said map[string]any
	must(0, json.Unmarshal(must(bufio.NewReader(out).ReadBytes('\n')), &said))
	return cmd, said
}

func builtSite(b *testing.B) *site {
	s := &site{b: b, binary: filepath.Join(b.TempDir(), "tandem")}
	must(exec.Command("go", "build", "-o", s.binary, "tandem/cmd/tandem").Output())
	return s
}

func newSite(b *testing.B) *site {
	s := builtSite(b)
	var db strings.Builder
	for i := 0; i < tasks; i += writeEvery {
		fmt.Fprintf(&db, `record(ao, "SET:%d") { field(VAL, "0") field(PINI, "YES") }`+"\n", i)
	}
	s.machine = ioc.Start(b, db.String())
	s.model = llmtest.StartFunc(b, func(r llmtest.Request) llmtest.Step {
		time.Sleep(20 * time.Millisecond) // so that calls overlap, and the kill finds some under way
		if n, _ := strconv.Atoi(r.Messages[0].Text); n%writeEvery == 0 && r.Last().Role == llm.User {
			return llmtest.Call("propose_plan", fmt.Sprintf(`{"actions": [{"type": "write", "channel": "SET:%d", "value": 1, "relative": true},
				{"type": "wait", "seconds": 0.3}]}`, n))
		}
		return llmtest.Say("Done.")
	})
	s.env = append(s.machine.Env(), "TANDEM_STORE_URL="+storetest.Postgres(b))
	s.files = map[string]string{"safety_limits.toml": "[\"SET:*\"]\nmin = 0\nmax = 9\n", "tandem.toml": fmt.Sprintf(`
		control = {system = "epics", timeout = 20}
		models.m = {model = "scripted", base_url = %q, max_output_tokens = 100}
		server = {listen = "127.0.0.1:0", workers = 0, requests_per_second = 100000}
		budget.projects.tight.daily_tokens = %d`, s.model.URL, tightBudget)}
	s.serve()
	return s
}

func (s *site) serve() {
	s.token = strings.TrimSpace(string(must(s.command("tokens", "create", "bench", "--role", "operator").Output())))
	var said map[string]any
	s.server, said = s.start("serve")
	s.url = said["url"].(string)
	s.client = must(remote.New(s.url, s.token, ""))
}

// approveAll approves whatever is pending, until no run is open. each is called between rounds.
func (s *site) approveAll(submitted <-chan struct{}, each func(ops.Status)) {
	ctx := s.b.Context()
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		finished := false
		select {
		case <-submitted:
			finished = true
		default:
		}
		status := must(s.client.Status(ctx))
		if each(status); finished && len(status.Runs) == 0 {
			return
		}
		var deciders errgroup.Group
		deciders.SetLimit(4)
		for _, ap := range status.Approvals {
			deciders.Go(func() error {
				_, err := s.client.Decide(ctx, ap.ID, gate.Decision{Approve: true, Hash: ap.Hash})
				return err
			})
		}
		must(0, deciders.Wait())
	}
}

func (s *site) submit(count int, pause time.Duration, project func(int) string) <-chan struct{} {
	submitted := make(chan struct{})
	go func() {
		defer close(submitted)
		for n := range count {
			must(s.client.SubmitTask(s.b.Context(), task.Request{Instructions: strconv.Itoa(n)}, app.Start{Project: project(n)}))
			time.Sleep(pause)
		}
	}()
	return submitted
}

func BenchmarkTasksWithOneOfThreeWorkersKilled(b *testing.B) {
	s, ctx := newSite(b), b.Context()
	var victim *exec.Cmd
	for range 3 {
		victim, _ = s.start("worker", "--workers", "4")
	}
	began := time.Now()
	submitted := s.submit(tasks, 0, func(n int) string { return map[bool]string{true: "tight"}[n%tightEvery == 1] })
	s.approveAll(submitted, func(status ops.Status) {
		for _, r := range status.Runs {
			if r.WaitsFor != nil && r.Project == "tight" { // for a budget that nobody will raise
				must(s.client.Control(ctx, r.ID, run.Cancel))
			}
		}
		if victim != nil && len(s.model.Requests()) > tasks/3 && len(status.Locks) >= 2 {
			_, victim = victim.Process.Kill(), nil
		}
	})
	b.ReportMetric(time.Since(began).Seconds(), "seconds")
	if victim != nil {
		b.Fatal("no worker was killed")
	}

	numbers, ended := map[string]int{}, map[string]float64{}
	for _, r := range must(s.client.Runs(ctx, run.Filter{Kind: task.Kind})) {
		numbers[r.ID], _ = strconv.Atoi(r.Summary)
		if ended["tasks-"+string(r.State)]++; r.State != run.Done && (r.State != run.Cancelled || r.Project != "tight") {
			b.Errorf("task %s ended %s: %v", r.ID, r.State, r.Error)
		}
	}
	plans := must(s.client.Runs(ctx, run.Filter{Kind: "plan"}))
	if len(numbers) != tasks || len(plans) != tasks/writeEvery {
		b.Errorf("there are %d tasks and %d plans", len(numbers), len(plans))
	}
	for _, r := range plans {
		ended["plans-"+string(r.State)]++
		// Each write adds 1, so a repeated one would show. caget is the witness, not Tandem.
		if got := s.machine.Get(fmt.Sprint("SET:", numbers[r.Parent])); got != "1" && (r.State != run.Interrupted || got != "0") {
			b.Errorf("plan %s ended %s, and its channel is %s: %v", r.ID, r.State, got, r.Error)
		}
	}
	for name, count := range ended {
		b.ReportMetric(count, name)
	}

	// The model's own count is the witness of what was spent: 120 tokens a call.
	calls := slices.DeleteFunc(s.model.Requests(), func(r llmtest.Request) bool { return must(strconv.Atoi(r.Messages[0].Text))%tightEvery != 1 })
	if b.ReportMetric(float64(120*len(calls))/tightBudget, "of-tight-budget"); 120*len(calls) > tightBudget || ended["tasks-cancelled"] == 0 {
		b.Errorf("the tight project made %d calls", len(calls))
	}
	b.ReportMetric(float64(must(s.client.VerifyAudit(ctx, "")).Entries), "audit-entries")
}

// Ten tasks a second go through both approvals, while every client gets every event.
func BenchmarkEventsToManyClients(b *testing.B) {
	s := newSite(b)
	s.start("worker", "--workers", "4")
	ctx, leave := context.WithCancel(b.Context())
	defer leave()
	delays := make([][]time.Duration, clients)
	var listening sync.WaitGroup
	for i := range clients {
		socket, _, err := websocket.Dial(ctx, s.url+"/api/v1/events?after=0", //nolint:bodyclose // the library closes it
			&websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + s.token}}})
		must(0, err)
		listening.Go(func() {
			defer socket.CloseNow() //nolint:errcheck // the measurement is over
			for next := int64(1); ; next++ {
				var e struct {
					Seq  int64
					Type string
					Time time.Time
				}
				if err := wsjson.Read(ctx, socket, &e); err != nil || e.Seq != next {
					b.Errorf("event %d came as %d: %v", next, e.Seq, err)
					return
				}
				if delays[i] = append(delays[i], time.Since(e.Time)); e.Type == gate.EventStopped {
					return
				}
			}
		})
	}
	s.approveAll(s.submit(100, 100*time.Millisecond, func(int) string { return "" }), func(ops.Status) {})
	must(s.client.Stop(ctx, "the last event"))
	listening.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(delays...)))
	b.ReportMetric(float64(len(delays[0])), "events")
	b.ReportMetric(all[len(all)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(all[len(all)*99/100].Seconds()*1000, "p99-ms")
	_, peak, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.server.Process.Pid)))), "VmHWM:")
	b.ReportMetric(must(strconv.ParseFloat(strings.Fields(peak)[0], 64))/1024, "server-peak-MB")
}
