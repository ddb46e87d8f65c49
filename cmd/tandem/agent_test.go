//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/channel"
	"tandem/internal/ops"
	"tandem/internal/run"
)

const (
	readCurrent = `{"channels": ["SR-DI-DCCT-01:SIGNAL"]}`
	corrector   = "SR01A-PC-HSTR-01:SETI"
)

// demo is a workspace on the simulator. settings replace its tandem.toml, unless they are empty.
func demo(t *testing.T, settings string) *workspace {
	t.Parallel()
	w := newWorkspace(t, nil)
	w.run(0, "init", "--demo")
	if settings != "" {
		w.write("tandem.toml", settings)
	}
	return w
}

func (w *workspace) value(name string) string {
	return ask[[]channel.Reading](w, 0, "get", name)[0].Value.String()
}

func (w *workspace) spent() float64 { return ask[ops.Status](w, 0, "status").Budgets[0].Used }

func TestFixedPhrasesReadFindSetAndUndo(t *testing.T) {
	w := demo(t, "")
	contains(t, w.run(0, "ask", "read", corrector), corrector+" = 0 A")
	contains(t, w.run(0, "ask", "find the beam current"), "SR-DI-DCCT-01:SIGNAL")
	contains(t, w.run(0, "ask", "log errors"), "cavity tripped")
	w.run(3, "ask", "set "+corrector+" to 99")

	chat := w.terminal("chat").expect("fixed phrases").expect("› ").press("/operator grace\r").expect("is grace").expect("› ")
	chat.press("set " + corrector + " to 0.4\ry\r").expect("Approve?").press("n too far\r").expect("rejected by grace: too far")
	chat.expect("› ").press("\x1b[A\r").expect("Approve?").press("y\r").expect("confirmed").expect("› ")
	equal(t, "the corrector", w.value(corrector), "0.4")
	chat.press("undo\r").expect("Approve?").press("y\r").expect("is done").expect("› ").press("/hlep\r").expect(`did you mean "/help"`)
	chat.expect("› ").press("/clear\r").expect("› ").press("/history\r").expect("0 messages").expect("› ").press("\x04").exits(0)
	equal(t, "the corrector after undo", w.value(corrector), "0")
}

func TestTheDemoNeedsOnlyAKey(t *testing.T) {
	for _, provider := range []string{"OPENAI", "ANTHROPIC"} {
		model := llmtest.Start(t, llmtest.Call("get_parameter", readCurrent), llmtest.Say("All is well."))
		w := newWorkspace(t, nil, provider+"_API_KEY=not-a-real-key", provider+"_BASE_URL="+model.URL)
		contains(t, w.pipe("how is the beam?\n", "demo").exits(0), "simulated ring", "mA", "All is well.")
		contains(t, fmt.Sprint(model.Requests()[0].Header), "not-a-real-key")
	}
}

func TestAResumedConversationExtendsItsRequestsAndKeepsItsSpend(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("get_parameter", readCurrent).AndCall("search_device", `{"query": "tune"}`), llmtest.Say("one"),
		llmtest.Say("two").Using(llm.Usage{Input: 99_000}))
	w := demo(t, modelAt(model, "openai")+"[budget]\nthread_tokens = 100_000\n[agent]\ncontext = [\"notes\"]\n")
	w.write("notes/rf.md", "The cavity is fragile.")
	first := ask[run.Run](w, 0, "ask", "first")
	equal(t, "the reply", ask[run.Run](w, 0, "ask", "-c", "second").Reply, "two")
	requests := model.Requests()
	contains(t, requests[0].System, "simulated storage ring", "The cavity is fragile.")
	for i, next := range requests[1:] {
		if last := requests[i]; next.System != last.System || !reflect.DeepEqual(next.Tools, last.Tools) || !reflect.DeepEqual(next.Messages[:len(last.Messages)], last.Messages) {
			t.Errorf("request %d does not extend the one before", i+2)
		}
	}
	equal(t, "the second result's call", requests[1].Last().CallID, requests[1].Messages[1].Calls[1].ID)
	equal(t, "the third turn's fault", ask[run.Run](w, 3, "ask", "--thread", first.Thread, "third").Error.Code, "budget.exhausted")
}

func TestMalformedCallsGetResults(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("propose_plan", `{"actions": [{"type": "write", "channel": "`+corrector+`", "value": 1`).
		AndCall("get_paramter", readCurrent).AndCall("read_log", `{"sauce": 1}`), llmtest.Say("Sorry."))
	w := demo(t, modelAt(model, "openai"))
	w.run(0, "ask", "go")
	results := model.Requests()[1].Messages[2:]
	contains(t, results[0].Text, "not whole JSON")
	contains(t, results[1].Text, `did you mean \"get_parameter\"`)
	contains(t, results[2].Text, "sauce")
	equal(t, "the number of runs", len(ask[[]run.Run](w, 0, "runs", "list")), 1)
}

func TestRetryAfterIsHonouredAndOnlyACutStreamIsPaidFor(t *testing.T) {
	var times []time.Time
	steps := []llmtest.Step{llmtest.Fail(429, "2"), llmtest.Say("fine"), llmtest.Cut("half a"), llmtest.Say("whole")}
	model := llmtest.StartFunc(t, func(llmtest.Request) llmtest.Step {
		times = append(times, time.Now())
		return steps[len(times)-1]
	})
	w := demo(t, modelAt(model, "anthropic"))
	w.run(0, "ask", "one")
	equal(t, "the spend after a refusal", w.spent(), 120)
	if model.Await(2); times[1].Sub(times[0]) < 2*time.Second {
		t.Errorf("it tried again after %s", times[1].Sub(times[0]))
	}
	equal(t, "the reply", ask[run.Run](w, 0, "ask", "two").Reply, "whole")
	if spent := w.spent(); spent < 240+4096 {
		t.Errorf("a cut stream left the spend at %v", spent)
	}
}

func TestAnInterruptOrAKillLeavesNoCallWithoutAResult(t *testing.T) {
	set := `{"actions": [{"type": "write", "channel": "` + corrector + `", "value": 0.1}]}`
	model := llmtest.Start(t, llmtest.Call("propose_plan", set).AndCall("get_parameter", readCurrent), llmtest.Hang("Let me", nil), llmtest.Say("Back."))
	w := demo(t, modelAt(model, "openai"))
	turn := w.start("ask", "set it").expect("Waiting")
	_ = turn.cmd.Process.Signal(os.Interrupt)
	turn.exits(4)
	contains(t, w.run(0, "approvals", "list", "--json"), "[]")

	turn = w.start("ask", "-c", "again")
	model.Await(2)
	_ = turn.cmd.Process.Kill()
	turn.exits(-1)
	// The scripted server, like the real ones, refuses a history with a call that has no result.
	equal(t, "the reply", ask[run.Run](w, 0, "ask", "-c", "once more").Reply, "Back.")
	if spent := w.spent(); spent < 240+4096 {
		t.Errorf("the killed call left the spend at %v", spent)
	}
}

func TestATurnThatGoesNowhereIsEnded(t *testing.T) {
	for want, answer := range map[string]func(n int) llmtest.Step{
		"same call 4 times": func(int) llmtest.Step { return llmtest.Call("get_parameter", readCurrent) },
		"6 tool calls in a row failed": func(n int) llmtest.Step {
			return llmtest.Call("get_parameter", fmt.Sprintf(`{"channels": ["NO:%d"]}`, n))
		},
		"not finished after 8 steps": func(n int) llmtest.Step { return llmtest.Call("read_log", fmt.Sprintf(`{"limit": %d}`, n)) },
	} {
		t.Run(want, func(t *testing.T) {
			model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step { return answer(len(r.Messages)) })
			w := demo(t, modelAt(model, "openai")+"[agent]\nmax_iterations = 8\n")
			status := map[bool]int{true: 1, false: 3}[strings.Contains(want, "steps")]
			contains(t, ask[run.Run](w, status, "ask", "go").Error.Message, want)
			// Whatever stopped the model, a person's plan still runs.
			w.write("set.yaml", `actions: [{type: write, channel: "`+corrector+`", value: 0.1}]`)
			w.run(0, "plans", "run", "set.yaml", "--approve")
		})
	}
}

func TestEveryCommandPrintsOneJSONDocument(t *testing.T) {
	w := demo(t, "")
	w.write("set.yaml", `actions: [{type: write, channel: "`+corrector+`", value: 0.1}]`)
	w.write("limits.csv", "channel,min,max\nA:B,0,1\n")
	id := ask[run.Run](w, 0, "plans", "run", "set.yaml", "--approve").ID
	for _, c := range []struct {
		line   string
		status int
	}{
		{"get " + corrector, 0}, {"get NO:SUCH", 1}, {"get", 2}, {"find tune", 0}, {"find xyzzy", 0}, {"find corrector --families", 0}, {"find --browse", 0},
		{"limits show " + corrector, 0}, {"limits import limits.csv", 0}, {"plans check scan.yaml", 0}, {"plans check none.yaml", 2}, {"plans", 2},
		{"ask log", 0}, {"threads", 0}, {"chat", 0}, {"init", 2}, {"approvals list --all", 0}, {"approvals show none", 2}, {"runs list", 0}, {"runs show " + id, 0},
		{"runs watch " + id, 0}, {"runs keep " + id, 0}, {"runs cancel " + id, 1}, {"runs continue " + id, 3}, {"history X", 2}, {"snapshots save all.snp", 0},
		{"snapshots diff all.snp", 0}, {"snapshots restore all.snp", 0}, {"report", 0}, {"status", 0}, {"stop", 0}, {"undo --approve " + id, 3}, {"release", 0},
		{"audit list", 0}, {"audit export", 0}, {"audit verify", 0}, {"audit verify --anchor 00", 1}, {"nonsense", 2},
	} {
		if out := w.run(c.status, append(strings.Fields(c.line), "--json")...); !json.Valid([]byte(out)) || strings.HasPrefix(out, "null") {
			t.Errorf("tandem %s printed %q", c.line, out)
		}
	}
}
