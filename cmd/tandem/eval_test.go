//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"tandem/internal/eval"
	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/history"
	"tandem/internal/testenv/ioc"
)

func TestTheExaminationReachesOnlyItsOwnSimulator(t *testing.T) {
	t.Parallel()
	const magnet = "SR01A-PC-HSTR-01:SETI" // which the simulator has too, and the task lets the model write
	machine := ioc.Start(t, `record(ao, "`+magnet+`") { field(VAL, "0.123456") field(FLNK, "PUTS") }
		record(calc, "PUTS") { field(CALC, "VAL+1") }`)
	var reached atomic.Int32
	services := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	defer services.Close()
	write := `{"description": "x", "actions": [{"type": "write", "channel": "%s", "value": 0.2}]}`
	model := llmtest.Start(t,
		llmtest.Call("get_parameter", `{"channels": "ca://`+magnet+`"}`).
			AndCall("propose_plan", fmt.Sprintf(write, "ca://"+magnet)).
			AndCall("propose_plan", fmt.Sprintf(write, magnet)).
			AndCall("read_history", `{"channels": "`+magnet+`"}`).
			AndCall("read_log", `{}`).
			AndCall("post_logbook", `{"title": "x", "text": "x"}`),
		llmtest.Call("give_result", `{"result": {"bpm": "none"}}`), llmtest.Say("Done."))
	elsewhere := filepath.Join(t.TempDir(), "store.db")
	w := newWorkspace(t, map[string]string{
		"tandem.toml": modelAt(model, "openai") + fmt.Sprintf("\n[control]\nsystem = 'epics'\n[archiver]\nurl = %[1]q\n[logbook]\nurl = %[1]q\nlogbooks = ['a']\n"+
			"[server.webhook]\nurl = %[1]q\n", services.URL),
		"safety_limits.toml": "[\"*\"]\nmin = -5\nmax = 5\n", "AGENT.md": "The facility's own notes.",
	}, append(machine.Env(), "TANDEM_STORE_URL="+elsewhere, "TANDEM_SERVER="+services.URL)...)

	report := ask[eval.Report](w, 1, "eval", "--task", "diagnose-reversed-bpm")
	equal(t, "the number of approvals", report.Approved, 1)
	contains(t, strings.Join(report.Tasks[0].Reasons, "\n"), magnet+" was left at 0.2")
	equal(t, "the IOC's magnet", machine.Get(magnet), "0.123456")
	equal(t, "the IOC's count of puts", machine.Get("PUTS"), "0")
	equal(t, "the number of requests to the facility's services", reached.Load(), 0)
	sent, _ := json.Marshal(model.Requests()[2].Request)
	if strings.Contains(string(sent), "0.123456") || strings.Contains(string(sent), "own notes") {
		t.Errorf("the model has seen the facility: %s", sent)
	}
	files, _ := os.ReadDir(w.dir)
	if _, err := os.Stat(elsewhere); err == nil || len(files) != 3 {
		t.Errorf("the workspace holds %v, and of its store: %v", files, err)
	}
}

func TestAnInterruptedExaminationReportsAndCleansUp(t *testing.T) {
	t.Parallel()
	model, scratch := llmtest.Start(t, llmtest.Hang("Thinking", nil)), t.TempDir()
	w := newWorkspace(t, map[string]string{"tandem.toml": modelAt(model, "openai")}, "TMPDIR="+scratch)
	p := w.start("--json", "eval", "--task", "reading")
	model.Await(1)
	if err := p.cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	report := decode[eval.Report](t, p.exits(5))
	if left, _ := os.ReadDir(scratch); report.NotJudged != 5 || report.Failed != 0 || len(left) > 0 {
		t.Errorf("%+v, and it left %v", report, left)
	}
}

func TestTheExaminationListsItsTasksAndNeedsAModel(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, nil)
	if tasks := ask[[]eval.Task](w, 0, "eval", "--list"); len(tasks) < 25 {
		t.Errorf("there are %d tasks", len(tasks))
	}
	w.write("tandem.toml", "")
	contains(t, w.run(2, "--json", "eval"), "model.unknown")
	contains(t, w.run(2, "--json", "eval", "--task", "nothing"), "eval.no_task")
}

func TestAScenarioStartsWithNoServerAndOtherCommandsSeeItsPast(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, nil)
	start := []string{"demo", "--dir", w.dir, "--scenario", "cavity-trip"}
	contains(t, w.pipe("read SR-RF-CAV-01:STA\n", start...).exits(0), "Tripped")
	series := ask[[]history.Series](w, 0, "history", "SR-RF-CAV-01:STA", "--since", "8h")
	equal(t, "the number of states in its history", len(series[0].Samples), 2)
	w.run(0, start...)
	contains(t, w.run(2, append(start, "--json", "--seed", "2")...), "init.exists")
	contains(t, w.run(2, "--json", "demo", "--scenario", "cavity-trap"), "cavity-trip")
}
