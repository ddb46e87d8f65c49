//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"tandem/internal/run"
	"tandem/internal/testenv/ioc"
)

// underWay hands a plan to the server, and returns once that has taken it.
func underWay(w *workspace, file string) string {
	id := ask[run.Run](w, 0, "plans", "run", file, "--detach").ID
	until(w.t, file+" is under way", func() bool { return ask[run.Run](w, 0, "runs", "show", id).State == run.Running })
	return id
}

func TestPlansOfManyShortWaitsHoldNoSlotThatAWriteNeeds(t *testing.T) {
	w, machine := ring(t, "")
	w.write("waits.yaml", "actions:\n"+strings.Repeat("- {type: wait, seconds: 0.9}\n", 500))
	w.write("samples.yaml", `actions: [{type: read, channels: [DCCT], samples: 1000, interval: 0.5}]`)
	w.serving("--workers", "1")
	waiting := []string{underWay(w, "waits.yaml"), underWay(w, "samples.yaml")}

	w.run(0, "runs", "watch", ask[run.Run](w, 0, "plans", "run", "plan.json", "--approve", "--detach").ID)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
	for _, id := range waiting {
		equal(t, "the state of a plan that waits", ask[run.Run](w, 0, "runs", "show", id).State, run.Running)
	}
}

func TestAProcedureThatOnlyReadsHoldsNoSlotThatAWriteNeeds(t *testing.T) {
	w, machine := ring(t, "")
	w.write("p.py", "import time\ndef envelope():\n    return {'channels': [], 'max_time': '1h'}\ndef run():\n    time.sleep(3000)\n")
	_, url := w.serving("--workers", "1")
	w.with("TANDEM_SERVER="+url, "TANDEM_TOKEN="+w.token("grace", "operator")).start("procedures", "run", "p.py")
	var sleeping []run.Run
	until(t, "the procedure is under way", func() bool {
		sleeping = ask[[]run.Run](w, 0, "runs", "list")
		return len(sleeping) > 0 && sleeping[0].State == run.Running
	})

	w.run(0, "runs", "watch", ask[run.Run](w, 0, "plans", "run", "plan.json", "--approve", "--detach").ID)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
	equal(t, "the state of the procedure", ask[run.Run](w, 0, "runs", "show", sleeping[0].ID).State, run.Running)
}

func TestAnApprovedProcedureThatSleepsHoldsNoSlotThatAWriteNeeds(t *testing.T) {
	w, machine := ring(t, "")
	w.write("p.py", `import time
from tandem import machine
def envelope():
    return {"channels": [{"channel": "COR:SETI", "min": 0, "max": 0.5}], "max_writes": 1, "max_time": "1h"}
def run():
    machine.set({"COR:SETI": 0.5})
    time.sleep(3000)
`)
	w.serving("--workers", "1")
	w.run(0, "procedures", "run", "p.py", "--approve", "--detach")
	until(t, "the procedure has made its move", func() bool { return machine.Get("COR:SETI") == "0.5" })

	w.write("other.yaml", `actions: [{type: write, channel: "Q1:SETI", value: 70.5}]`)
	w.run(0, "runs", "watch", ask[run.Run](w, 0, "plans", "run", "other.yaml", "--approve", "--detach").ID)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
	equal(t, "the procedure's corrector", machine.Get("COR:SETI"), "0.5")
}

func TestAProposalThatWaitsForTheTwinHoldsNoSlotThatAWriteNeeds(t *testing.T) {
	twin := ioc.Start(t, twinDB)
	w, machine := ring(t, fmt.Sprintf("[twin]\nsystem = \"epics\"\nmarker = \"VA:MARKER\"\nenv = { EPICS_CA_ADDR_LIST = \"127.0.0.1:%s\" }",
		twin.Getenv("EPICS_CA_SERVER_PORT")))
	w.write("set.yaml", `actions: [{type: write, channel: "COR:SETI", value: 1}]`)
	w.serving("--workers", "1")
	w.run(0, "plans", "run", "set.yaml", "--detach")
	rehearsed := w.pending()

	inUse := flock.New(filepath.Join(w.dir, ".tandem", "twin.lock"))
	equal(t, "the error", inUse.Lock(), nil)
	defer inUse.Close()
	next := underWay(w, "set.yaml")
	w.run(0, "approvals", "approve", rehearsed.ID)
	w.run(0, "runs", "watch", rehearsed.Run)
	equal(t, "the corrector", machine.Get("COR:SETI"), "1")
	equal(t, "the state of the next proposal", ask[run.Run](w, 0, "runs", "show", next).State, run.Running)
}
