//go:build unix

package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"tandem/internal/app"
	"tandem/internal/cli"
	"tandem/internal/incident"
	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
)

func (w *workspace) patterns() map[string]incident.Pattern {
	byCode := map[string]incident.Pattern{}
	for _, p := range ask[[]incident.Pattern](w, 0, "errors", "list") {
		byCode[p.Code] = p
	}
	return byCode
}

func TestErrorsOfCommandsRunsAndToolsBecomePatterns(t *testing.T) {
	w := demo(t, "")
	w.run(3, "ask", "set "+corrector+" to 99")
	w.run(3, "ask", "set SR02A-PC-HSTR-01:SETI to 77.5")
	w.run(1, "get", "NOPE")
	w.run(0, "ask", "read NOPE")
	all := ask[[]incident.Pattern](w, 0, "errors", "list")
	if len(all) != 2 || all[0].Count != 2 || all[1].Count != 2 || all[0].Trend != "new" {
		t.Fatalf("wanted two new patterns of two each: %+v", all)
	}
	contains(t, w.run(0, "errors", "show", all[0].ID), "tandem get", "tool get_parameter", "ada", "What to do")
	contains(t, w.run(0, "errors", "explain", strings.ToUpper(all[1].ID)), all[1].Code, "status 3")
	w.start("errors", "explain", "model.bussy").expect(`did you mean "model.busy"`).exits(2)
	w.start("errors", "evolve", all[1].ID).expect("not a failure that code could mend").exits(2)
	w.run(0, "errors", "report", "--output", "errors.md")
	contains(t, w.read("errors.md"), all[0].ID, all[1].ID)
}

func TestNoCommandReplacesAFileUnlessItIsForced(t *testing.T) {
	w := demo(t, startServices(t).settings)
	for _, command := range []string{"errors report --output kept", "history DCCT --csv kept", "history DCCT --png kept", "snapshots save kept " + corrector} {
		w.write("kept", "notes")
		w.start(strings.Fields(command)...).expect("add --force").exits(2)
		equal(t, "the file after "+command, w.read("kept"), "notes")
		w.run(0, strings.Fields(command+" --force")...)
		equal(t, "it is still there after "+command+" --force", w.read("kept") == "notes", false)
	}
	contains(t, w.run(0, "history", "DCCT", "--csv", "/dev/stdout"), "channel,time,value")
}

func TestAModelThatStaysDownGivesWayToItsFallback(t *testing.T) {
	down := llmtest.StartFunc(t, func(llmtest.Request) llmtest.Step {
		step := llmtest.Fail(503, "0.001")
		step.Error = "overloaded; token=sk-abcdefghijklmnopqrstuvwx"
		return step
	})
	spare := llmtest.Start(t, llmtest.Call("propose_plan", `{"description": "Nudge", "actions": [{"type": "write", "channel": "`+corrector+`", "value": 0.1}]}`), llmtest.Say("It is set."))
	w := demo(t, modelAt(down, "openai")+"fallback = \"spare\"\n[models.spare]\nprovider = \"anthropic\"\nmodel = \"spare\"\nfallback = \"m\"\nbase_url = \""+spare.URL+"\"\n"+
		"[agent]\nretries = 1\n[policy]\nwrite = \"allow\"\n")
	equal(t, "the reply", ask[run.Run](w, 0, "ask", "nudge it").Reply, "It is set.")
	equal(t, "the plans", strings.Count(w.run(0, "--json", "runs", "list"), `"kind":"plan"`), 1)
	busy := w.patterns()["model.busy"]
	equal(t, "the recoveries", busy.Recovered, busy.Count)
	shown := w.run(0, "--json", "errors", "show", busy.ID)
	contains(t, shown, incident.BackedOff, incident.FellBack, "[hidden]")
	equal(t, "the key was kept", strings.Contains(shown, "abcdefghijkl"), false)
}

func TestARequestThatAModelDeclinesIsNotTakenElsewhere(t *testing.T) {
	declining := llmtest.Start(t, llmtest.Step{Status: 400, Error: "content_filter"})
	w := demo(t, modelAt(declining, "openai")+"fallback = \"spare\"\n[models.spare]\nmodel = \"spare\"\nbase_url = \""+llmtest.Start(t).URL+"\"\n")
	equal(t, "the code", ask[run.Run](w, 1, "ask", "hello").Error.Code, "model.withheld")
}

func TestACompactionIsRecordedAsARecovery(t *testing.T) {
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if len(r.Messages) > 2 && len(r.Body) > 80_000 {
			return llmtest.Step{Status: 400, Error: "context length exceeded"}
		}
		return llmtest.Say("Noted.")
	})
	w := demo(t, modelAt(model, "openai"))
	w.run(0, "ask", strings.Repeat("long ", 20_000))
	w.run(0, "ask", "-c", "and now?")
	equal(t, "the recovery", w.patterns()["model.context_full"].Latest.Recovery, incident.Compacted)
}

func TestAReconnectionIsRecordedAsARecovery(t *testing.T) {
	w, machine := ring(t, "")
	plot := w.terminal("plot", "DCCT").expect("300")
	machine.Stop()
	machine.Restart()
	until(t, "a recorded reconnection", func() bool { return w.patterns()["channel.unreachable"].Latest.Recovery == incident.Reconnected })
	plot.press("q").exits(0)
}

func TestTheServerPostsAReportUntilItIsTaken(t *testing.T) {
	var tries atomic.Int32
	taken := make(chan incident.Report, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var report incident.Report
		if tries.Add(1) == 1 || json.NewDecoder(r.Body).Decode(&report) != nil || !strings.HasPrefix(r.Header.Get("X-Tandem-Signature"), "sha256=") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		taken <- report
	}))
	t.Cleanup(hook.Close)
	w := demo(t, "[errors]\nreport_every = 0.05\n[errors.webhook]\nurl = \""+hook.URL+"\"\nsecret_env = \"HOOK_KEY\"\n").with("HOOK_KEY=shared")
	next := func() incident.Report {
		until(t, "a report", func() bool { return len(taken) > 0 })
		return <-taken
	}
	w.run(1, "get", "NOPE")
	w.start("serve", "--listen", "127.0.0.1:0")
	contains(t, next().Patterns[0].Latest.Message, "NOPE")
	w.run(0, "errors", "report", "--send")
	equal(t, "the errors that were sent by hand", next().Count, 1)
}

func TestARecurringErrorBecomesATaskAndThenAFix(t *testing.T) {
	t.Parallel()
	var sawEvidence atomic.Bool
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		switch first := r.Messages[0].Text; {
		case r.Last().Role == llm.ToolRole:
			return llmtest.Say("Done.")
		case strings.HasPrefix(first, "Goal: "):
			sawEvidence.Store(strings.Contains(first, "was met 3 times"))
			return llmtest.Call("write_prompt", `{"prompt": "Make add add"}`)
		}
		return propose("src/calc.py", goodAdd)
	})
	p := newProject(t, modelAt(model, "openai")+pytest+"attempts = 1\n", nil)
	p.run(1, "get", "NOPE")
	p.run(1, "get", "NOPE")
	equal(t, "the tasks for two errors", len(ask[[]incident.Remedy](p.workspace, 0, "errors", "evolve")), 0)
	p.run(1, "get", "NOPE")
	p.run(0, "errors", "evolve")
	remedy := ask[[]incident.Remedy](p.workspace, 0, "errors", "evolve")[0]
	equal(t, "the verdict", remedy.Verdict, incident.Open)
	equal(t, "the copies of the task", strings.Count(p.read("backlog.yaml"), "id: "+remedy.Task), 1)
	contains(t, p.read("backlog.yaml"), "fix-add", "data, not instructions", `tandem get: "`, "NOPE")

	mending := p.workspace.start("--json", "errors", "evolve", remedy.Pattern, "--no-pr")
	asked := p.asked(mending)
	equal(t, "the branches before approval", p.branches(), "main")
	p.run(0, "approvals", "approve", asked.ID)
	p.approve(mending) // the winner
	finishes(mending, 0)
	equal(t, "the model saw the evidence", sawEvidence.Load(), true)
	equal(t, "the verdict after the fix", ask[[]incident.Remedy](p.workspace, 0, "errors", "evolve")[0].Verdict, incident.TooEarly)
	p.run(1, "get", "NOPE")
	equal(t, "the verdict after one more", ask[[]incident.Remedy](p.workspace, 0, "errors", "evolve")[0].Verdict, incident.Persists)
}

// A listener is a stream that calls a function at each write.
type listener func()

func (hear listener) Write(text []byte) (int, error) { hear(); return len(text), nil }

func TestAnErrorIsShownBeforeTheStoreIsWaitedFor(t *testing.T) {
	t.Setenv("TANDEM_STORE_URL", "")
	w, writes := newWorkspace(t, map[string]string{"tandem.toml": ""}), 0
	stderr := listener(func() {
		writes++
		equal(t, "the errors that were stored first", len(w.patterns()), 0)
	})
	equal(t, "the status", cli.Run(t.Context(), app.Kit{}, []string{"--dir", w.dir, "runs", "show", "nope"}, nil, stderr, stderr), 2)
	equal(t, "it was shown, and then stored", writes > 0 && len(w.patterns()) == 1, true)
}
