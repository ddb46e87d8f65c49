//go:build linux

package main

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/ops"
	"tandem/internal/run"
)

// The stand-in checks each signature against the request's own bytes, and misses any reasoning that could have come back.
func TestTwoHundredTurnsSurviveDigestsNewNotesASwitchOfModelAndASchema(t *testing.T) {
	services := []struct{ name, provider, model, flavor string }{
		{"anthropic", "anthropic", "claude-sonnet-5-5", ""},
		{"responses", "openai", "gpt-6-astra", ""},
		{"ollama", "openai", "qwen3", llmtest.Ollama},
		{"openrouter", "openai", "anthropic/claude-opus-5.5", llmtest.OpenRouter},
	}
	for i, first := range services {
		t.Run(first.name, func(t *testing.T) {
			model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
				step := llmtest.Say("The current is steady.")
				switch last := r.Last(); {
				case takesNotes(r):
				case strings.Contains(last.Text, "no valid result"):
					step = llmtest.Call("give_result", `{"result": {"slope": 2}}`)
				case last.Role == llm.User:
					step = llmtest.Call("get_parameter", readCurrent)
				}
				return step.After(fmt.Sprint("Thinking about message ", len(r.Messages)))
			})
			settings := fmt.Sprintf("model = %q\n", first.name)
			for _, s := range services {
				address := model.URL
				if s.flavor != "" {
					address = model.As(s.flavor)
				}
				settings += fmt.Sprintf("[models.%s]\nprovider = %q\nmodel = %q\nbase_url = %q\ncontext_tokens = 12000\n", s.name, s.provider, s.model, address)
			}
			w := demo(t, settings)
			w.write("slope.json", slopeSchema)
			turns := func(n int) string { return strings.Repeat("How is the beam?\n", n) }
			thread := ask[run.Run](w, 0, "ask", "--tool", "get_parameter", "How is the beam?").Thread
			w.pipe(turns(68), "chat", "--thread", thread).exits(0)
			w.write("AGENT.md", "The cavity is fragile.")
			w.pipe(turns(50)+"/provider "+services[(i+1)%4].name+"\n"+turns(5)+"/provider "+first.name+"\n"+turns(35), "chat", "--thread", thread).exits(0)
			equal(t, "the result", string(ask[run.Run](w, 0, "ask", "--thread", thread, "--schema", "slope.json", "Fit it.").Result), `{"slope":2}`)
			w.pipe(turns(40), "chat", "--thread", thread).exits(0)

			digests, switched, withThoughts, requests := 0, 0, 0, model.Requests()
			for n, r := range requests {
				if r.Refused != "" {
					t.Fatalf("request %d was refused: %s", n+1, r.Refused)
				}
				if takesNotes(r) {
					digests++
				} else if r.Model != first.model {
					switched++
				}
				withThoughts += min(r.Thoughts, 1)
			}
			if digests < 3 || switched != 10 || withThoughts < 360 {
				t.Errorf("of %d requests, %d were for digests, %d to the other model, and %d carried reasoning", len(requests), digests, switched, withThoughts)
			}
			contains(t, requests[len(requests)-1].System, "The cavity is fragile.")
			equal(t, "the stored messages", len(ask[ops.Conversation](w, 0, "threads", thread).Messages), 200*4+4)
		})
	}
}

func TestAReplyThatWasCutIsNeverDone(t *testing.T) {
	cutCall := llmtest.Call("get_parameter", readCurrent).AndCall("propose_plan", `{"actions": [{"ty`)
	cutCall.Truncated = true
	model := llmtest.Start(t, llmtest.Step{Thinking: "On and on", Truncated: true}, cutCall, cutCall, cutCall)
	w := demo(t, modelAt(model, "anthropic"))
	equal(t, "the fault", ask[run.Run](w, 1, "ask", "go").Error.Code, "agent.reply_cut")
	w.start("ask", "-c", "continue").expect("was cut at the output limit").expect("3 replies of the model were cut").exits(1)
	told := model.Await(3).Messages
	for _, m := range []llm.Message{told[1], told[4], told[5]} {
		contains(t, m.Text, "was cut at the output limit of 8192 tokens")
	}
}

func TestTheCallsOfOneReplyAreBounded(t *testing.T) {
	var same, different llmtest.Step
	for i := range 500 {
		same, different = same.AndCall("get_parameter", readCurrent), different.AndCall("search_device", fmt.Sprintf(`{"query": "cell %d"}`, i))
	}
	model := llmtest.Start(t, different, llmtest.Say("Enough."), same)
	w := demo(t, modelAt(model, "openai"))
	w.run(0, "ask", "go")
	equal(t, "the results", len(model.Await(2).Messages), 2+32+1)
	contains(t, model.Await(2).Last().Text, "made 500 calls, and only the first 32 were run")

	stopped := ask[run.Run](w, 3, "ask", "again")
	contains(t, stopped.Error.Message, "same call 4 times")
	equal(t, "the reads", strings.Count(w.run(0, "threads", stopped.Thread, "--json"), "SIGNAL = "), 4)
}

func TestALargeOutputLimitNeitherDigestsAShortTaskNorBreaksABudget(t *testing.T) {
	var calls atomic.Int64
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if takesNotes(r) {
			t.Error("it was digested")
		}
		if n := calls.Add(1); n < 6 {
			return llmtest.Say(strings.Repeat("Reading. ", 200)).AndCall("search_device", fmt.Sprintf(`{"query": "cell %d"}`, n))
		}
		return llmtest.Say("Done.")
	})
	settings := modelAt(model, "anthropic") + "max_output_tokens = 64000\ncontext_tokens = 70000\n"
	w := demo(t, settings)
	w.run(0, "ask", "go")
	equal(t, "the limit", model.Await(1).MaxOutputTokens, 64000)
	contains(t, model.Await(1).System, "The date is "+w.latest().Created.Local().Format("Monday "+time.DateOnly))

	w.write("tandem.toml", settings+"[budget]\nthread_tokens = 35_000\n")
	w.run(0, "ask", "go")
	equal(t, "the limit under a small budget", model.Await(7).MaxOutputTokens, 16000)
}

func TestAUsersKeysKeepTheirCaseAndAResultIsKeptAndShown(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("give_result", `{"result": {"beamCurrent": 300, "note": null}, "ui_blocks": [
		{"type": "chart", "title": "Decay", "chart": {"series": [{"name": "I", "x": [1, 2, 3], "y": [300, null, 299]}]}}]}`), llmtest.Say("There."))
	w := demo(t, modelAt(model, "openai"))
	w.write("s.yaml", "$ref: '#/$defs/Magnet'\n$defs:\n  Magnet:\n    required: [beamCurrent]\n    additionalProperties: false\n"+
		"    properties: {beamCurrent: {type: number}, note: {const: null}}\n")
	r := ask[run.Run](w, 0, "ask", "--schema", "s.yaml", "go")
	contains(t, model.Await(1).Last().Text, `"additionalProperties":false`, `"const":null`)
	contains(t, w.read("runs/"+r.ID+"/result.json"), `"beamCurrent": 300`)
	contains(t, strings.Join(strings.Fields(w.read("runs/"+r.ID+"/ui_blocks.json")), ""), `"y":[300,null,299]`)
	contains(t, w.run(0, "runs", "show", r.ID), "beamCurrent", "Decay", "299.")
	contains(t, w.run(0, "threads", r.Thread), "beamCurrent", "Decay")
}
