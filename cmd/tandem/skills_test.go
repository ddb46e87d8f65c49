//go:build unix

package main

import (
	"strings"
	"testing"

	"tandem/internal/agent"
	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/ops"
	"tandem/internal/run"
)

func TestOnlyASkillsDescriptionIsInThePromptUntilItIsLoaded(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("load_skill", `{"name": "top-up"}`).AndCall("load_skill", `{"name": "top-up", "file": "t/a.txt"}`).
		AndCall("load_skill", `{"name": "top-up", "file": "../../tandem.toml"}`), llmtest.Say("one"), llmtest.Say("two"))
	w := demo(t, modelAt(model, "openai"))
	w.write("skills/top-up/SKILL.md", "\ufeff---\r\nname: top-up\r\ndescription: Refills the ring.\r\nlicense: MIT\r\n---\r\nInject slowly.\r\n")
	w.write("skills/top-up/t/a.txt", "a template")
	contains(t, w.pipe("/skill\nrefill\n/skill top-up to 300 mA\n", "chat").exits(0), "Refills the ring.")
	requests := model.Requests()
	if contains(t, requests[0].System, "- top-up: Refills the ring."); strings.Contains(requests[0].Body, "Inject slowly") {
		t.Error("the body was in the first request")
	}
	results := requests[1].Messages[2:]
	contains(t, results[0].Text, "Inject slowly.", "t/a.txt")
	contains(t, results[1].Text, "a template")
	contains(t, results[2].Text, "has no file")
	contains(t, requests[2].Last().Text, "to 300 mA", "Inject slowly.")

	w.write("skills/top-up/SKILL.md", "Inject slowly.")
	w.start("ask", "anything").expect("skills/top-up/SKILL.md: it has no front matter").exits(2)
}

func TestASubagentHasItsOwnContextAndItsParentsBudget(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("spawn_subagent", `{"agent": "device_search", "task": "find the tunes"}`),
		llmtest.Call("propose_plan", `{}`), llmtest.Say("They are these."), llmtest.Say("Done."))
	w := demo(t, modelAt(model, "openai"))
	turn := ask[run.Run](w, 0, "ask", "a private matter")
	requests := model.Requests()
	if own := requests[1]; len(own.Messages) != 1 || len(own.Tools) != 2 || strings.Contains(own.Body, "private") {
		t.Errorf("the subagent was sent %s", own.Body)
	}
	contains(t, requests[2].Last().Text, `there is no tool \"propose_plan\"`)
	contains(t, requests[3].Last().Text, `"reply":"They are these."`)
	equal(t, "the parent's messages", len(requests[3].Messages), 3)
	equal(t, "the conversation's tokens", ask[ops.Conversation](w, 0, "threads", turn.Thread).Spent.Tokens, 480)
	equal(t, "the conversations", len(ask[[]agent.Thread](w, 0, "threads")), 1)
}

func TestSubagentsGainNoToolAndGoOnlySoDeep(t *testing.T) {
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if r.Last().Role != llm.User {
			return llmtest.Say(r.Last().Text)
		}
		return llmtest.Call("spawn_subagent", `{"agent": "`+map[bool]string{true: "boss", false: "general"}[r.Last().Text == "go"]+`", "task": "delegate"}`)
	})
	w := demo(t, modelAt(model, "openai")+"[agents.boss]\ntools = [\"spawn_subagent\"]\n")
	contains(t, ask[run.Run](w, 0, "ask", "go").Reply, "no more than 2 deep")
	equal(t, "the tools of a general agent below the boss", len(model.Requests()[2].Tools), 1)
}
