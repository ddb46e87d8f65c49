package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"tandem/internal/llm/llmtest"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv/ioc"
)

func (p *process) signal(sent os.Signal) *process {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sent); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// queueScan hands the long scan to a server or worker, and returns once it has written.
func queueScan(w *workspace, machine *ioc.IOC) string {
	id := ask[run.Run](w, 0, "plans", "run", "long.yaml", "--approve", "--detach").ID
	until(w.t, "the scan's first point", func() bool { return strings.HasPrefix(machine.Get("COR:SETI"), "1") })
	return id
}

func TestASignalToAServerOrWorkerTakesAScanBack(t *testing.T) {
	for name, sent := range map[string]os.Signal{"serve": syscall.SIGHUP, "worker": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			w, machine := ring(t, `server.listen = "127.0.0.1:0"`)
			p := w.start(name)
			id := queueScan(w, machine)
			if p.signal(sent).expect("shutting down"); sent == syscall.SIGHUP {
				_ = p.cmd.Process.Signal(sent) // as a closing terminal does; it may have ended
			}
			p.exits(0)
			equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
			r := ask[run.Run](w, 0, "runs", "show", id)
			equal(t, "how it ended", string(r.State)+" "+r.Error.Code, "cancelled run.shut_down")
			equal(t, "the locks", len(ask[ops.Status](w, 0, "status").Locks), 0)
		})
	}
}

func TestAServerThatIsGoingBackTakesNoWorkAndLetsGoOnASecondSignal(t *testing.T) {
	w, machine := ring(t, "")
	w.write("safety_limits.toml", "[\"COR:SETI\"]\nmin = -5\nmax = 5\nmax_step = 0.01\nmax_rate = 0.25\n")
	server, url := w.serving()
	grace := w.afar(url, "grace", "operator")
	id := queueScan(w, machine)
	server.signal(syscall.SIGTERM).expect("shutting down")
	contains(t, grace.run(1, "--json", "plans", "run", "long.yaml", "--detach"), "server.shutting_down")
	equal(t, "the state while it goes back", ask[run.Run](grace, 0, "runs", "show", id).State, run.Running)
	until(t, "some of the way back", func() bool { return strings.HasPrefix(machine.Get("COR:SETI"), "0.") })
	server.signal(syscall.SIGTERM).expect("left changes behind").exits(5)
	equal(t, "the state", ask[run.Run](w, 0, "runs", "show", id).State, run.Interrupted)
	equal(t, "whether it went all the way back", machine.Get("COR:SETI") == "0.25", false)
}

func TestARunUnderNohupOutlivesItsTerminal(t *testing.T) {
	w, machine := ring(t, "")
	p := w.prepare([]string{"plans", "run", "plan.json"})
	nohup, err := exec.LookPath("nohup")
	p.cmd.Path, p.cmd.Args, p.cmd.Stdout, p.cmd.Stderr = nohup, append([]string{nohup}, p.cmd.Args...), p.out, p.log
	if err == nil {
		err = p.cmd.Start()
	}
	p.started(err, func() {}).expect("Waiting").signal(syscall.SIGHUP)
	w.run(0, "approvals", "approve", w.pending().ID)
	p.exits(0)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
}

func TestAScanAndAChatTurnOutlastAnOutageOfPostgreSQL(t *testing.T) {
	answer := make(chan struct{})
	model := llmtest.Start(t, llmtest.Hang("Thinking", answer))
	w, machine := ring(t, modelAt(model, "openai"))
	address := storetest.Postgres(t)
	w = w.with("TANDEM_STORE_URL=" + address)
	scan, id := midScan(w)
	turn := w.start("ask", "hello")
	model.Await(1)

	end := storetest.Outage(t, address)
	close(answer)
	until(t, "the scan to hold", func() bool {
		before := machine.Get("COR:SETI")
		w.run(1, "runs", "list")
		return machine.Get("COR:SETI") == before
	})
	held := machine.Get("COR:SETI")
	end()
	until(t, "the scan to go on", func() bool { return machine.Get("COR:SETI") != held })
	contains(t, turn.exits(0), "Thinking")
	w.with("TANDEM_OPERATOR=grace").run(0, "runs", "cancel", id)
	contains(t, decode[run.Run](t, scan.exits(4)).Error.Message, "cancelled by grace")
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
}

func TestThePointsOfAScanWhoseWorkerDiedAreFetchedFromAnotherHost(t *testing.T) {
	w, machine := ring(t, `store.lease = "2s"`)
	w = w.with("TANDEM_STORE_URL=" + storetest.Postgres(t))
	elsewhere := &workspace{t: t, dir: t.TempDir(), env: w.env}
	for _, name := range []string{"tandem.toml", "safety_limits.toml"} {
		elsewhere.write(name, w.read(name))
	}
	worker := elsewhere.start("worker")
	id := queueScan(w, machine)
	until(t, "the points of the scan under way", func() bool {
		fetch := w.start("runs", "artifact", id, "scan-1.csv")
		<-fetch.done
		return strings.Count(fetch.out.String(), "\n") > 5
	})
	<-worker.signal(syscall.SIGKILL).done
	until(t, "the lease to lapse", func() bool { return w.latest().State == run.Interrupted })
	table := w.run(0, "runs", "artifact", id, "scan-1.csv")
	equal(t, "whether it has its points", strings.Count(table, "\n") > 5, true)
	equal(t, "whether it is the start of the worker's own", strings.HasPrefix(elsewhere.read("runs/"+id+"/scan-1.csv"), table), true)
}

func TestStatusSaysWhyARunIsQueued(t *testing.T) {
	w, _ := ring(t, "")
	id := ask[run.Run](w, 0, "plans", "run", "plan.json", "--detach").ID
	contains(t, w.run(0, "status"), "Queued, because no worker is running", id)
}
