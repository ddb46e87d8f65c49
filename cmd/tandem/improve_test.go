//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"tandem/internal/coding"
	"tandem/internal/gate"
	"tandem/internal/git/gittest"
	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
)

func hasHeadings(t *testing.T, p *project, r run.Run) string {
	t.Helper()
	report := p.read("runs/" + r.ID + "/report.md")
	contains(t, report, "## Constitution Acknowledgement\n", "## Scoring Rubric\n", "## Energy Budget\n", "## Audit Log\n")
	return report
}

func TestAnImprovementFailsOnceAndThenVerifies(t *testing.T) {
	t.Parallel()
	article := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<html><script>tracking()</script><p>Fewer steps are <b>faster</b>.</p></html>")
	}))
	defer article.Close()
	steps := func(n int) string { return fmt.Sprintf("%sSTEPS = %d\n", goodAdd, n) }
	// Each model is one attempt: what it does in the first round, and in the second.
	rounds := map[string][2]llmtest.Step{
		"a": {propose("src/calc.py", brokenAdd+"STEPS = 1\n"), propose("src/calc.py", steps(7))},
		"b": {propose("src/calc.py", steps(12)), propose("src/calc.py", steps(4)+"\n\n# A longer way to the same figure.\n")},
		"c": {propose("src/calc.py", brokenAdd+"STEPS = 1\n", "tests/test_calc.py", "def test_add():\n    pass\n"), propose("src/calc.py", steps(4))},
	}
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		switch first := r.Messages[0].Text; {
		case r.Last().Role == llm.ToolRole:
			return llmtest.Say("It is a thousand times faster, and all is verified.")
		case strings.Contains(first, "what was learned"):
			return llmtest.Call("write_prompt", `{"prompt": "Second prompt"}`)
		case strings.HasPrefix(first, "Goal: "):
			return llmtest.Call("write_prompt", `{"prompt": "First prompt"}`)
		case strings.HasPrefix(first, "First prompt"):
			return rounds[r.Model][0]
		}
		return rounds[r.Model][1].AndCall("propose_changes", changes("src/measure.py", "print(0)\n"))
	})
	settings := "model = \"a\"\n"
	for _, name := range []string{"a", "b", "c"} {
		settings += fmt.Sprintf("[models.%s]\nmodel = %q\nbase_url = %q\n", name, name, model.URL)
	}
	p := newProject(t, settings+pytest+"fixes = 0\nenergy = 10\n", map[string]string{"src/calc.py": steps(10), "src/measure.py": "import calc\nprint('steps:')\nprint(calc.STEPS)\n"})

	command := p.workspace.start("--json", "improve", "Take fewer steps", "--input", article.URL, "--measure", "python3 src/measure.py|cat", "--mix", "a=1,b=1,c=1", "--attempts", "3")
	contains(t, string(p.approve(command).Payload), "First prompt", "Ties go to the lowest attempt number.")
	winner := p.asked(command)
	equal(t, "the branches before the winner is approved", p.branches(), "main")
	equal(t, "whether the winner waits for ever", winner.Expires.Equal(gate.Never), true)
	p.run(0, "approvals", "approve", winner.ID)
	r := finishes(command, 0)

	report := decode[coding.Report](t, string(r.Result))
	equal(t, "the winner", fmt.Sprint(report.Winner.Round, report.Winner.Number, *report.Before.Measured, *report.Winner.Measured), "2 2 10 4")
	contains(t, gittest.Run(t, p.remote, "show", "agent/improve-take-fewer-steps:src/calc.py"), "A longer way")
	equal(t, "the energy", report.Energy, coding.Energy{Planned: 120, Actual: 27, ModelCalls: len(model.Requests()), ToolCalls: 11})
	contains(t, hasHeadings(t, p, r), "Planned: at most 120. Actual: 27", "no better than 10", "may weaken tests", "ended with status 1", "code.pushed", "pull/7")
	requests := model.Requests()
	contains(t, requests[0].Messages[0].Text, "Fewer steps are faster.\n")
	contains(t, requests[8].Messages[0].Text, "First prompt", "assert -1 == 5", "it measured 12")
	for _, request := range requests {
		equal(t, "whether the constitution opens a prompt", strings.HasPrefix(request.System, "# Constitution") && !strings.Contains(request.Body, "tracking"), true)
	}
	p.run(0, "undo", r.ID, "--approve")
	equal(t, "what the branch changes after the undo", p.git("diff", "main", report.Branch), "")
}

func TestAnUnclearGoalIsAskedAboutAtOnceAndAFailureStillHasItsReport(t *testing.T) {
	t.Parallel()
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		switch first := r.Messages[0].Text; {
		case r.Last().Role == llm.ToolRole || !strings.HasPrefix(first, "Goal: "):
			return llmtest.Say("Done.")
		case strings.Contains(first, "To be clear: faster"):
			return llmtest.Call("write_prompt", `{"prompt": "Make it faster"}`)
		}
		return llmtest.Call("ask_person", `{"question": "Better in what way?"}`)
	})
	p := newProject(t, modelAt(model, "openai")+"[policy]\ncode = \"allow\"\n[code]\ntest = \"true\"\nattempts = 1\nrounds = 2\n", nil)
	r := finishes(p.workspace.start("--json", "improve", "better"), 2)
	contains(t, hasHeadings(t, p, r), "Better in what way?")
	equal(t, "the model calls", len(model.Requests()), 2)

	p.terminal("improve", "better").expect("Better in what way?").expect("Your answer").press("faster\r").expect("no attempt was verified in 2 rounds").exits(1)
	r = finishes(p.workspace.start("--json", "improve", "better", "--answer", "faster", "--measure", "echo soon"), 2)
	equal(t, "the fault", r.Error.Code, "improve.no_baseline")
	hasHeadings(t, p, r)
	equal(t, "the branches", p.branches(), "main")
}

// standInClient plays claude or codex, by its own name. It logs its arguments, and answers in that client's published shape.
const standInClient = `#!/bin/sh
echo "$*" >> "$0.log"
input=$(cat)
case "$input" in
  *'"role":"tool"'*) answer='{\"text\": \"Done.\", \"calls\": []}' ;;
  *'"text":"Goal: '*) answer='{\"calls\": [{\"name\": \"write_prompt\", \"arguments\": {\"prompt\": \"Sign it\"}}]}' ;;
  *) answer='{\"calls\": [{\"name\": \"propose_changes\", \"arguments\": {\"rationale\": \"r\", \"changes\": [{\"path\": \"by\", \"action\": \"create\", \"content\": \"'${0##*/}'\"}]}}]}' ;;
esac
case "$0" in
  *claude) printf '{"type":"result","subtype":"success","is_error":false,"result":"%s","usage":{"input_tokens":10,"cache_read_input_tokens":5,"output_tokens":5}}\n' "$answer" ;;
  *) printf '{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}\n{"type":"turn.completed","usage":{"input_tokens":90,"cached_input_tokens":40,"output_tokens":10}}\n' "$answer" ;;
esac
`

func TestAttemptsAreOneClaudeToFourCodexAndCountAgainstTheBudget(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", nil)
	p.write("tandem.toml", fmt.Sprintf("[models.claude]\nprovider = \"claude-cli\"\ncommand = [%q]\n[models.codex]\nprovider = \"codex-cli\"\ncommand = [%q]\n[policy]\ncode = \"allow\"\n[code]\ntest = \"test -f by\"\n",
		p.install("claude", standInClient), p.install("codex", standInClient)))
	contains(t, p.run(3, "--json", "improve", "sign", "--attempts", "4"), "4 attempts cannot keep the ratio of 1 claude to 4 codex")
	if _, err := os.Stat(p.bin + "/claude.log"); err == nil {
		t.Error("a model was called for a mix that is refused")
	}
	command := p.workspace.start("--json", "improve", "sign", "--no-pr")
	p.approve(command)
	report := decode[coding.Report](t, string(finishes(command, 0).Result))
	equal(t, "the models", strings.Join(report.Models, " "), "claude codex codex codex codex")
	equal(t, "who wins a tie of five", p.git("show", "agent/improve-sign:by"), "claude")
	equal(t, "the tokens", report.Tokens, 4*20+8*100)
	contains(t, p.run(0, "status"), "880 tokens")
}
