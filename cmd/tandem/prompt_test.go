//go:build linux

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tandem/internal/agent"
	"tandem/internal/fault"
	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
)

func lists(r llmtest.Request, tool string) bool {
	return slices.ContainsFunc(r.Tools, func(t llm.Tool) bool { return t.Name == tool })
}

// A tool that would pass the limit should be OnDemand, or say less.
func TestAFirstRequestStaysUnderTwelveKilobytesWithEverythingConfigured(t *testing.T) {
	model := llmtest.StartFunc(t, func(llmtest.Request) llmtest.Step { return llmtest.Say("Hello.") })
	w := demo(t, "")
	w.write("scripts/fit.py", `"""Fits."""`)
	for i, provider := range []string{"openai", "anthropic"} {
		w.write("tandem.toml", modelAt(model, provider)+"[archiver]\nurl = \"http://127.0.0.1:1\"\n[logbook]\nurl = \"http://127.0.0.1:1\"\nlogbooks = [\"ops\"]\n")
		w.run(0, "ask", "What is the state of the machine?")
		r := model.Await(i + 1)
		if t.Logf("%s: %d bytes", provider, len(r.Body)); len(r.Body) >= 12_000 || !lists(r, "read_history") || !lists(r, "run_script") {
			t.Errorf("it has %d bytes: %s", len(r.Body), r.Body)
		}
		contains(t, r.System, "Only these may be written", "SR*-PC-HSTR-*:SETI", "Leave out: SR24A-PC-VSTR-01:SETI.", "STAYS set")
		contains(t, r.Body, `"enum":["read","write"`, `"optimize"`)
	}
}

func TestManySavedProceduresLoadOnDemand(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("use_tool", `{"name": "procedure_look7", "arguments": {}}`), llmtest.Say("Fine."))
	w := demo(t, modelAt(model, "openai"))
	for i := range 20 {
		w.write(fmt.Sprintf("procedures/look%d.yaml", i),
			"description: "+strings.Repeat("Reads the beam current. ", 8)+"\nactions: [{type: read, channels: [SR-DI-DCCT-01:SIGNAL]}]")
	}
	w.run(0, "ask", "look")
	first := model.Await(1)
	if contains(t, first.Body, "procedure_look7: Reads the beam"); len(first.Body) >= 12_000 {
		t.Errorf("the first request has %d bytes", len(first.Body))
	}
	contains(t, model.Await(2).Last().Text, "is done", "SR-DI-DCCT-01:SIGNAL")
}

func TestRareToolsLoadOnDemandAndUselessOnesAreNotOffered(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("use_tool", `{"name": "system_status"}`), llmtest.Call("use_tool", `{"name": "system_status", "arguments": {"topic": 5}}`),
		llmtest.Call("use_tool", `{"name": "system_status", "arguments": {}}`), llmtest.Call("propose_plan", `{"actions": [{"type": "cycle", "chanel": "A"}]}`),
		llmtest.Say("Fine."))
	t.Parallel()
	// Gemini's rules for schemas are the strictest.
	w := newWorkspace(t, map[string]string{"tandem.toml": strings.Replace(modelAt(model, "openai"), "scripted", "gemini-3.5-flash", 1) + "[control]\nsystem = \"epics\"\n"})
	w.start("ask", "how is this computer?").expect("system_status {}").exits(0)
	requests := model.Requests()
	for _, tool := range []string{"read_log", "list_scripts", "run_script", "run_xtb", "system_status"} {
		equal(t, tool+" being listed", lists(requests[3], tool), false)
	}
	contains(t, requests[0].System, "No channel can be written")
	contains(t, requests[1].Last().Text, `"topic"`, `"enum"`)
	contains(t, requests[2].Last().Text, `must be text, but is a JSON number`, `"enum"`)
	contains(t, requests[3].Last().Text, "memory")
	contains(t, requests[4].Last().Text, "chanel", `"manual"`, "max_evaluations")
}

func TestManyReadingsAreSummedUpAndKeptInAFileThatCodeCanOpen(t *testing.T) {
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		switch len(r.Messages) {
		case 1:
			return llmtest.Call("get_parameter", `{"channels": ["SR*:SA:X", "SR*:SA:Y", "SR-DI-DCCT-01:SIGNAL", "NO:SUCH"]}`)
		case 3:
			file := strings.TrimPrefix(decode[struct{ Whole string }](t, r.Last().Text).Whole, "runs")
			return executes("import json\nprint('bpms', sum(r['channel'].endswith(':SA:X') for r in json.load(open(RUNS_DIR + '" + file + "'))['data']))")
		}
		return llmtest.Say("Done.")
	})
	w := demo(t, modelAt(model, "openai")+"[control]\ncatalog = [\"channels.csv\"]\n")
	w.run(0, "ask", "orbit?")
	count := regexp.MustCompile(`bpms (\d+)`).FindStringSubmatch(model.Await(3).Last().Text)[1]
	read := model.Await(2).Last().Text
	contains(t, read, `"warnings":["Not read (1): NO:SUCH."]`, `"count":`+count, `"rms":`, `"max":{"SR`, `"channel":"SR-DI-DCCT-01:SIGNAL"`, "search_device")
	if len(read) > 1500 {
		t.Errorf("it has %d bytes: %s", len(read), read)
	}
}

func TestNoHintSendsAModelToAFileOrACommand(t *testing.T) {
	unreachable := regexp.MustCompile("`tandem |\\.toml|\\.md| --[a-z]")
	for _, code := range fault.Codes() {
		if text := agent.Failure(code.New("it failed")).Text(); unreachable.MatchString(text) {
			t.Error(text)
		}
	}
}

func TestAPatternWhereOneChannelIsNeededIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, map[string]string{"tandem.toml": "[control]\nsystem = \"epics\"\ntimeout = \"10m\"\n"})
	failed := ask[run.Run](w, 2, "limits", "show", "SR*:SETI").Error
	contains(t, failed.Message, "SR*:SETI is a pattern, where one channel is needed")
	contains(t, w.run(0, "ask", "limits of SR*:SETI"), "is a pattern")
	contains(t, (&channel.Router{System: "epics"}).Read(t.Context(), []string{"SR?:X"})[0].Err.Message, "is a pattern")
}
