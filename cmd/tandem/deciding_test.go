package main

import (
	"fmt"
	"strings"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/testenv"
)

func TestAnEditedApprovalIsDecidedOnlyByThoseWhoHaveSeenIt(t *testing.T) {
	w, machine := ring(t, "approval.second_person = true")
	_, url := w.serving()
	id := ask[run.Run](w, 0, "plans", "run", "plan.json", "--detach").ID
	seen := w.pending()
	w.afar(url, "max", "operator").run(0, "approvals", "approve", seen.ID, "--set", "2.value=99")

	far := w.afar(url, "lise", "operator")
	for _, lise := range []*workspace{far, w.with("TANDEM_TOKEN=" + w.token("lise", "operator"))} {
		for _, verb := range []string{"approve", "reject"} {
			contains(t, lise.start("--json", "approvals", verb, seen.ID).expect("to 99").exits(1), "approval.unseen")
		}
		contains(t, lise.run(1, "--json", "approvals", "approve", seen.ID, "--hash", seen.Hash), "approval.stale")
		lise.terminal("approvals", "approve", seen.ID).expect("to 99").expect("Approve it as shown?").press("n\r").exits(1)
	}
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70")
	far.terminal("approvals", "approve", seen.ID).expect("to 99").expect("Approve it as shown?").press("y\r").exits(0)
	far.run(0, "runs", "watch", id)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "99")
}

func TestAnApprovalThatAMovedChannelWithdrawsSaysSo(t *testing.T) {
	w, machine := ring(t, "")
	w.start("plans", "run", "plan.json")
	first := w.pending()
	machine.Client("caput", "-c", "-w", "30", "Q1:SETI", "60")
	w.with("TANDEM_OPERATOR=grace").run(0, "approvals", "approve", first.ID)
	equal(t, "whether it asked again", w.pending().ID != first.ID, true)
	contains(t, w.run(0, "approvals", "show", first.ID), "was approved by grace, and then withdrawn: Tandem asked again, because Q1:SETI")
	refusal := w.run(1, "--json", "approvals", "approve", first.ID)
	contains(t, refusal, "asked again, because Q1:SETI")
	equal(t, "whether it blames the approver", strings.Contains(refusal, "cancelled by"), false)
}

func TestTheStopKeyWorksAtEveryPrompt(t *testing.T) {
	for prompt, args := range map[string][]string{"Approve?": {"plans", "run", "plan.json"}, "› ": {"chat"}} {
		t.Run(args[0], func(t *testing.T) {
			w, _ := ring(t, "")
			p := w.terminal(args...).expect(prompt).press("y\x18").expect("THE EMERGENCY STOP IS ON").expect(prompt)
			equal(t, "being stopped", ask[ops.Status](w, 0, "status").Stopped, true)
			w.run(0, "release")
			p.press("\r\x18").expect("THE EMERGENCY STOP IS ON")
			for _, ap := range ask[[]gate.Approval](w, 0, "approvals", "list", "--all") {
				equal(t, "the approval, after a yes that the stop key dropped", ap.State, gate.Pending)
			}
		})
	}
}

func TestCodeThatEmitsAPlanEndsAsThePlanDid(t *testing.T) {
	w := demo(t, fmt.Sprintf("[sandbox]\npython = %q\n", testenv.Program(t, "python3")))
	emit := func(value float64) *process {
		w.write("s.py", fmt.Sprintf("emit_plan({'actions': [{'type': 'write', 'channel': %q, 'value': %v}]})", corrector, value))
		return w.start("--json", "exec", "s.py")
	}
	equal(t, "the state after a refusal", decode[run.Run](t, emit(99).exits(3)).State, run.Refused)
	asker := emit(0.1)
	w.run(0, "approvals", "reject", w.pending().ID)
	r := decode[run.Run](t, asker.exits(4))
	equal(t, "the state after a rejection", r.State, run.Rejected)
	contains(t, r.Error.Message, "the plan that it emitted", "rejected by ada")
}

func TestUndoRunOverMCPRevertsACodeChange(t *testing.T) {
	t.Parallel()
	p := newProject(t, modelAt(fixesAdd(t), "openai")+pytest, nil)
	command := p.workspace.start("--json", "code", "run")
	p.run(0, "approvals", "approve", p.asked(command).ID)
	r := finishes(command, 0)

	_, url := p.serving()
	answer := p.afar(url, "bot", "agent").mcpClient("auto", url+"/mcp").call(false, "undo_run", `{"run": "`+r.ID+`"}`)
	ap := p.pending()
	contains(t, answer, ap.ID)
	p.run(0, "approvals", "approve", ap.ID)
	p.run(0, "runs", "watch", ap.Run)
	equal(t, "the file", p.git("show", "agent/fix-add:src/calc.py"), brokenAdd)
	contains(t, p.run(0, "runs", "show", r.ID), "bot has since undone this run, in run "+ap.Run)
}
