//go:build linux

package main

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/ops"
	"tandem/internal/run"
)

const slopeSchema = `{"type": "object", "required": ["slope"], "properties": {"slope": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "number"}}}`

func takesNotes(r llmtest.Request) bool { return strings.HasPrefix(r.System, "You keep the notes") }

func TestEachRequestExtendsTheLastBetweenCompactions(t *testing.T) {
	t.Parallel()
	t.Run("openai", func(t *testing.T) { compacts(t, "openai") })
	t.Run("anthropic", func(t *testing.T) { compacts(t, "anthropic") })
}

func compacts(t *testing.T, provider string) {
	var steps atomic.Int64
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if takesNotes(r) {
			return llmtest.Say("Still open: the vertical plane.")
		}
		if n := steps.Add(1); n%15 != 0 {
			step := llmtest.Call("get_parameter", fmt.Sprintf(`{"channels": ["SR%02dA-PC-HSTR-01:SETI"]}`, n%6+1)).AndCall("list_scripts", "{}")
			step.Text = strings.Repeat("Thinking. ", 150)
			return step
		}
		return llmtest.Say("Done.")
	})
	w := demo(t, modelAt(model, provider)+"context_tokens = 15000\n")
	first := ask[run.Run](w, 0, "ask", "Survey both planes.")
	w.run(0, "ask", "--thread", first.Thread, "Now do it again.")

	var last llmtest.Request
	compactions, compacted := 0, false
	for _, r := range model.Requests() {
		if len(r.Body) > 15000*3 {
			t.Errorf("a request has %d bytes", len(r.Body))
		}
		switch {
		case takesNotes(r):
			compactions, compacted = compactions+1, true
			continue
		case compacted: // the server itself refuses a call without its result, and a result without its call
			contains(t, r.Messages[0].Text, "Survey both planes.", "Still open: the vertical plane.", "- list_scripts {} -> Scripts found")
		case last.Body != "" && (r.System != last.System || !reflect.DeepEqual(r.Tools, last.Tools) || !reflect.DeepEqual(r.Messages[:len(last.Messages)], last.Messages)):
			t.Fatalf("this request:\n%s\ndoes not extend:\n%s", r.Body, last.Body)
		}
		last, compacted = r, false
	}
	if contains(t, last.Body, "Now do it again."); compactions < 2 || compactions > 6 {
		t.Errorf("it was compacted %d times", compactions)
	}
	equal(t, "the stored messages", len(ask[ops.Conversation](w, 0, "threads", first.Thread).Messages), 2*(1+14*3+1))
}

func TestAServerThatFindsTheConversationTooLongGetsItCompacted(t *testing.T) {
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if !takesNotes(r) && strings.Count(r.Body, "padding ") > 2500 {
			return llmtest.Step{Status: 400, Error: "This model's maximum context length is 8192 tokens"}
		}
		return llmtest.Say("Noted.")
	})
	w := demo(t, modelAt(model, "openai"))
	long := strings.Repeat("padding ", 1000)
	thread := ask[run.Run](w, 0, "ask", long).Thread
	w.run(0, "ask", "--thread", thread, long)
	w.start("ask", "--thread", thread, long).expect("a digest now stands for").exits(0)
	w.start("ask", "--thread", thread, long, long, long).expect("maximum context length").exits(1)
}

func TestCompactionDoesNotRenewATurnsSteps(t *testing.T) {
	var steps atomic.Int64
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if takesNotes(r) {
			return llmtest.Say("Go on.")
		}
		step := llmtest.Call("list_scripts", fmt.Sprintf(`{"filter": "%d"}`, steps.Add(1)))
		step.Text = strings.Repeat("x", 2000)
		return step
	})
	demo(t, modelAt(model, "openai")+"context_tokens = 1000\n").start("ask", "go").expect("a digest").expect("after 20 steps").exits(1)
}

func TestAnInvalidResultIsRepairedAtMostTwice(t *testing.T) {
	wrong := llmtest.Call("give_result", `{"result": {"slope": "steep"}}`)
	model := llmtest.Start(t, llmtest.Say("It is 2."), wrong, llmtest.Call("give_result", `{"result": {"slope": 2}, "ui_blocks": [
		{"type": "panel", "title": "Fit", "panel": {"items": [{"label": "Slope", "value": "2", "units": "mm/A", "status": "ok"}]}}]}`), llmtest.Say("Two."),
		wrong, llmtest.Say("I give up."), llmtest.Call("give_result", `{"result": {"slope": 2}, "ui_blocks": [{"type": "diff", "lines": ["+x"]}]}`))
	w := demo(t, modelAt(model, "openai"))
	w.write("slope.json", slopeSchema)
	contains(t, w.run(0, "ask", "--schema", "slope.json", "fit it"), "Slope  2 mm/A  [ok]", "Two.")
	stored := ask[run.Run](w, 0, "runs", "show", w.latest().ID)
	equal(t, "the result", string(stored.Result), `{"slope":2}`)
	equal(t, "its block", stored.Blocks[0].Panel.Items[0].Units, "mm/A")
	requests := model.Requests()
	contains(t, requests[0].Last().Text, `"required":["slope"]`)
	equal(t, "the tool that is forced", requests[1].ForceTool, "give_result")

	failed := ask[run.Run](w, 1, "ask", "--schema", "slope.json", "fit it")
	contains(t, failed.Error.Message, "3 tries", `want "number"`, "answered without one", `its type is "diff"`)

	for _, schema := range []string{`{"$ref": "#"}`, `{"$ref": "#/$defs/a", "$defs": {"a": {"allOf": [{"$ref": "#/$defs/a"}]}}}`, `{"$ref": "http://127.0.0.1:1/s"}`, `{"type": 5}`, `[]`} {
		w.write("bad.json", schema)
		equal(t, schema, ask[run.Run](w, 2, "ask", "--schema", "bad.json", "fit it").Error.Code, "agent.bad_schema")
	}
}

func TestATasksResultWaitsForItsApprovalAndASubagentsReachesItsParent(t *testing.T) {
	result := llmtest.Call("give_result", `{"result": {"slope": 3}}`)
	model := llmtest.Start(t, llmtest.Call("spawn_subagent", `{"agent": "diagnostics", "task": "fit", "result_schema": `+slopeSchema+`}`),
		result, llmtest.Say("Three."), llmtest.Say("Three."), result, llmtest.Say("Three."))
	w := demo(t, modelAt(model, "openai")+"[agents.fitter]\ntools = [\"spawn_subagent\"]\nresult_schema = \"slope.json\"\n")
	w.write("slope.json", slopeSchema)
	task := w.start("tasks", "run", "--agent", "fitter", "fit", "--json")
	w.run(0, "approvals", "approve", w.pending().ID)
	response := w.pending()
	contains(t, model.Requests()[3].Last().Text, `"result":{"slope":3}`)
	contains(t, w.run(0, "approvals", "show", response.ID), `"slope": 3`)
	equal(t, "the result before its approval", string(ask[run.Run](w, 0, "runs", "show", response.Run).Result), "")
	w.run(0, "approvals", "approve", response.ID)
	equal(t, "the result", string(decode[run.Run](t, task.exits(0)).Result), `{"slope":3}`)
}

func TestAFormInTheTerminalContinuesTheConversation(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("give_result", `{"ui_blocks": [{"type": "form", "form": {"fields": [{"name": "amps", "label": "Range", "type": "number", "required": true},
		{"name": "plane", "type": "choice", "choices": ["X", "Y"], "default": "X"}, {"name": "note", "type": "text"}]}}]}`), llmtest.Say("Fill that in."), llmtest.Say("Thanks."))
	chat := demo(t, modelAt(model, "openai")).terminal("chat").expect("›").press("scan\r").expect("Range: ").press("wide\r").expect("it takes a number")
	chat.expect("Range: ").press("0.5\r").expect("plane: ").press("\r").expect("note: ").press("\r").expect("Thanks.")
	equal(t, "the answers", model.Requests()[2].Last().Text, `{"amps":0.5,"plane":"X"}`)
}

func TestSubagentsOfOneReplyRunTogetherUpToTheBound(t *testing.T) {
	var mu sync.Mutex
	arrived, pair := 0, make(chan struct{})
	var fan llmtest.Step
	for i := range 4 {
		fan = fan.AndCall("spawn_subagent", fmt.Sprintf(`{"agent": "diagnostics", "task": "part %d"}`, i))
	}
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if !strings.HasPrefix(r.Last().Text, "part") {
			return map[bool]llmtest.Step{true: fan, false: llmtest.Say("All done.")}[r.Last().Role == llm.User]
		}
		mu.Lock()
		defer mu.Unlock()
		step := llmtest.Hang("did "+r.Last().Text, pair) // one alone would never end
		if arrived++; arrived%2 == 0 {
			close(pair)
			pair = make(chan struct{})
		}
		return step
	})
	w := demo(t, modelAt(model, "openai")+"[agent]\nparallel = 2\n")
	w.run(0, "ask", "look everywhere")
	for i, result := range model.Requests()[5].Messages[2:] {
		contains(t, result.Text, fmt.Sprint("did part ", i))
	}
	runs := ask[[]run.Run](w, 0, "runs", "list")
	slices.Reverse(runs)
	if runs[3].Created.Before(runs[1].Ended) || runs[3].Created.Before(runs[2].Ended) {
		t.Error("a third subagent began while two were open")
	}
}

// peakMB is the most memory that a process has held so far.
func peakMB(t *testing.T, pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	kB, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
	if err != nil {
		t.Error(err)
	}
	return kB >> 10
}

func TestMemoryStaysFlatThroughAThousandTurns(t *testing.T) {
	var pid, turns, early, late atomic.Int64
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if !takesNotes(r) {
			if peak := map[int64]*atomic.Int64{200: &early, 1000: &late}[turns.Add(1)]; peak != nil {
				peak.Store(int64(peakMB(t, int(pid.Load()))))
			}
		}
		return llmtest.Say("Noted.")
	})
	w := demo(t, modelAt(model, "openai")+"context_tokens = 30000\n")
	chat := w.pipe(strings.Repeat(strings.Repeat("twenty kB ", 2000)+"\n", 1000), "chat")
	pid.Store(int64(chat.cmd.Process.Pid))
	<-chat.done
	chat.exits(0)
	if t.Logf("peak memory: %d MB after 200 turns, %d MB after 1,000", early.Load(), late.Load()); late.Load() == 0 || late.Load() > early.Load()+16 {
		t.Error("it grew with the conversation, whose last 800 turns hold 16 MB")
	}
}

func TestMemoryStaysFlatWhileAScriptPrintsAGigabyte(t *testing.T) {
	measured := make(chan struct{})
	model := llmtest.Start(t, llmtest.Call("execute_code", `{"code": "for _ in range(1024): print('x' * (2**20 - 1))"}`), llmtest.Hang("Long.", measured))
	turn := demo(t, modelAt(model, "openai")+"[sandbox]\noutput_mb = 1100\ntimeout = \"10m\"\n").start("ask", "print a lot")
	contains(t, model.Await(2).Last().Text, "1073733632 bytes are left out")
	peak := peakMB(t, turn.cmd.Process.Pid)
	if t.Logf("peak memory: %d MB", peak); peak > 150 {
		t.Error("it held the output")
	}
	close(measured)
	turn.exits(0)
}
