//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
	"tandem/internal/watch"
)

// diagnosed waits until a firing's diagnosis has ended, or has been skipped.
func (w *workspace) diagnosed(name string, number int) watch.Firing {
	w.t.Helper()
	return w.watchWhen(name, fmt.Sprint("the diagnosis of firing ", number), func(v watch.View) bool {
		return len(v.Firings) >= number && v.Firings[number-1].Diagnosis.State != watch.Working
	}).Firings[number-1]
}

func TestADiagnosisOnlyProposesWhateverThePolicyAndItsFindingsDoNotWait(t *testing.T) {
	write := `{"actions": [{"type": "write", "channel": "` + corrector + `", "value": %v}]}`
	model := llmtest.Start(t, llmtest.Call("execute_code", `{"code": "print(1)"}`), llmtest.Call("propose_plan", fmt.Sprintf(write, 500)),
		llmtest.Call("propose_plan", fmt.Sprintf(write, 0.1)),
		llmtest.Call("propose_plan", `{"actions": [{"type": "procedure", "name": "response_matrix"}]}`), llmtest.Say("The corrector has tripped."))
	w := demo(t, modelAt(model, "openai")+"[policy]\nwrite = \"allow\"\n")
	chat := w.terminal("chat").expect("›")
	w.addWatch("beam", "--channel", "SR-DI-DCCT-01:SIGNAL", "--above", "1", "--ask", "Why?", "--approve")
	chat.expect("Watch beam at").expect("UNREVIEWED").expect("The corrector has tripped.")
	f := w.diagnosed("beam", 1)
	contains(t, model.Await(1).Last().Text, "Why?", `"samples"`, "SR-DI-DCCT-01:SIGNAL")
	contains(t, model.Await(2).Last().Text, "there is no tool")
	contains(t, model.Await(3).Last().Text, "limit")
	contains(t, model.Await(4).Last().Text, "waits for a person")
	contains(t, model.Await(5).Last().Text, "cannot propose a procedure")
	ap := w.pending()
	equal(t, "the proposals", fmt.Sprint(f.Diagnosis.Proposals), "["+ap.Run+"]")
	contains(t, w.run(0, "status"), "wait for a review: 1")

	equal(t, "who accepted", ask[watch.Firing](w, 0, "watches", "accept", f.ID).Diagnosis.ReviewedBy, "ada")
	contains(t, w.start("watches", "dismiss", f.ID).expect("accepted by ada").log.String(), "no findings that wait")
	equal(t, "the corrector", w.value(corrector), "0")
	w.run(0, "approvals", "approve", ap.ID)
	equal(t, "the plan", ask[run.Run](w, 0, "runs", "watch", ap.Run).State, run.Done)
	equal(t, "the corrector", w.value(corrector), "0.1")
	contains(t, w.run(0, "audit", "list"), "standing.used", "findings.accepted")
}

func TestAStandingApprovalHoldsToItsCountItsBudgetItsExpiryAndTheStop(t *testing.T) {
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if strings.HasPrefix(r.Messages[0].Text, "costly") {
			return llmtest.Call("get_parameter", `{"channels": ["BEAM"]}`).Using(llm.Usage{Input: 39_000, Output: 10})
		}
		return llmtest.Say("A dip.")
	})
	w, machine := watched(t, modelAt(model, "openai"))
	w.start("worker")
	add := func(name string, more ...string) watch.View {
		v := w.addWatch(append([]string{name, "--channel", "BEAM", "--below", "100", "--ask", name}, more...)...)
		w.quiet(name)
		return v
	}
	dip := func() {
		w.quiet("twice")
		machine.Put("BLINK.PROC", 1)
	}
	pending := add("twice", "--firings", "2").Pending
	contains(t, w.run(0, "approvals", "show", pending), "up to 2 firings", "500000 tokens", "get_parameter")
	add("costly", "--tokens", "40000", "--approve")
	add("brief", "--expires", "1ms", "--approve")

	dip()
	contains(t, w.diagnosed("twice", 1).Diagnosis.Why, "waits for a person")
	contains(t, w.diagnosed("brief", 1).Diagnosis.Why, "expired")
	contains(t, w.diagnosed("costly", 1).Diagnosis.Standing(), "failed", "40000 tokens, of which 39010")
	w.run(0, "approvals", "approve", pending)
	dip()
	equal(t, "the findings", w.diagnosed("twice", 2).Diagnosis.Findings, "A dip.")
	contains(t, w.diagnosed("costly", 2).Diagnosis.Standing(), "not diagnosed", "budget")

	w.run(0, "stop")
	dip()
	contains(t, w.diagnosed("twice", 3).Diagnosis.Why, "emergency stop")
	w.addWatch("during-the-stop", "--every", "1h")
	w.run(0, "release")
	dip()
	equal(t, "the state", w.diagnosed("twice", 4).Diagnosis.State, watch.Unreviewed)
	dip()
	contains(t, w.diagnosed("twice", 5).Diagnosis.Why, "used up")
	equal(t, "the model calls", len(model.Requests()), 3)
}

func TestAFiringReachesTheWebhookAndARemoteChatAndRolesHold(t *testing.T) {
	type post struct {
		Type, Text string
		Firing     watch.Firing
	}
	posts := make(chan post, 20)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var p post
		if json.NewDecoder(r.Body).Decode(&p) == nil && strings.HasPrefix(p.Type, "watch.") {
			posts <- p
		}
	}))
	t.Cleanup(hook.Close)
	model := llmtest.Start(t, llmtest.Say("<!channel> look"))
	w, machine := watched(t, modelAt(model, "openai")+fmt.Sprintf("[server.webhook]\nurl = %q\n", hook.URL))
	_, url := w.serving()
	viewer, bot, grace := w.afar(url, "guest", "viewer"), w.afar(url, "bot", "agent"), w.afar(url, "grace", "operator")
	low := []string{"watches", "add", "low", "--channel", "BEAM", "--below", "100", "--ask", "Why?", "--approve"}
	viewer.run(3, "watches", "add", "a", "--every", "1h")
	bot.run(3, low...)
	grace.run(0, low...)
	bot.run(3, "watches", "remove", "low")
	viewer.quiet("low")
	chat := viewer.terminal("chat").expect("›")

	machine.Put("BEAM", 42)
	chat.expect("BEAM is 42 mA").expect("UNREVIEWED")
	until(t, "two posts", func() bool { return len(posts) == 2 })
	fired, diagnosed := <-posts, <-posts
	contains(t, fired.Type+fired.Text, watch.EventFired, "`low` has fired, at the value 42")
	equal(t, "the findings", diagnosed.Firing.Diagnosis.Findings, "<!channel> look")
	equal(t, "the model's words being in the text", strings.Contains(diagnosed.Text, "channel"), false)
	bot.run(3, "watches", "accept", fired.Firing.ID)
	equal(t, "the review", ask[watch.Firing](grace, 0, "watches", "dismiss", fired.Firing.ID).Diagnosis.State, watch.Dismissed)
}

func TestTheApprovalOfADiagnosisListsTheToolsThatItIsOffered(t *testing.T) {
	model := llmtest.Start(t, llmtest.Say("All is well."))
	w := demo(t, modelAt(model, "openai"))
	w.start("worker")
	w.addWatch("beam", "--channel", "SR-DI-DCCT-01:SIGNAL", "--above", "1", "--ask", "Why?", "--approve")
	w.diagnosed("beam", 1)
	approved := ask[watch.View](w, 0, "watches", "show", "beam").Mandate.Agent.Tools
	contains(t, strings.Join(approved, " "), "get_parameter", "read_log", "propose_plan")
	for _, tool := range approved {
		if body := model.Await(1).Body; !strings.Contains(body, `"name":"`+tool+`"`) && !strings.Contains(body, `\n`+tool+": ") {
			t.Errorf("%s is approved, and not offered", tool)
		}
	}
}
