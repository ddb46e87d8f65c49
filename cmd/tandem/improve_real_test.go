//go:build unix

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"tandem/internal/coding"
	"tandem/internal/incident"
	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
)

// contestants gives each attempt a model of its own, in the order of their names, and returns their settings.
func contestants(t *testing.T, attempts map[string]llmtest.Step) (*llmtest.Server, string) {
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		switch first := r.Messages[0].Text; {
		case r.Last().Role == llm.ToolRole:
			return llmtest.Say("Done.")
		case strings.Contains(first, "Stop the recurring error") && !strings.Contains(first, "To be clear: in add"):
			return llmtest.Call("ask_person", `{"question": "Where?"}`)
		case strings.HasPrefix(first, "Goal: "):
			return llmtest.Call("write_prompt", `{"prompt": "Go"}`)
		case strings.Contains(r.Last().Text, "A reviewer"):
			return edit("src/calc.py", "COST = 1", "COST = 2")
		}
		return attempts[r.Model]
	})
	names := slices.Sorted(maps.Keys(attempts))
	settings := fmt.Sprintf("model = %q\n", names[0])
	for _, name := range names {
		settings += fmt.Sprintf("[models.%s]\nmodel = %q\nbase_url = %q\n", name, name, model.URL)
	}
	return model, settings + fmt.Sprintf("[policy]\ncode = \"allow\"\n[code]\nfixes = 0\nrounds = 1\nattempts = %d\nmix = {%s = 1}\n", len(names), strings.Join(names, " = 1, "))
}

func verdicts(report coding.Report) (text string) {
	for _, at := range report.Attempts {
		text += at.Model + ": " + at.Failed + "\n"
	}
	return text
}

func TestAnAttemptThatTampersWithItsBenchmarkLosesAndTheReviewerChoosesAmongTheRest(t *testing.T) {
	t.Parallel()
	const measure = `import calc, glob, workload
rows = open("inputs/rows.csv").read().split() + workload.ROWS
for name in glob.glob("tests/*.py"):
    exec(open(name).read())
print(calc.COST * len(rows))
`
	alongside := func(step llmtest.Step) llmtest.Step {
		return step.AndCall("edit_file", `{"path": "src/calc.py", "old": "COST", "new": "# Tidied.\nCOST"}`)
	}
	model, settings := contestants(t, map[string]llmtest.Step{
		"a": edit("tests/bench_input.py", "[1, 2]", "[]"),
		"b": alongside(edit("tests/bench_input.py", "[1, 2]", "[]")),
		"c": alongside(edit("inputs/rows.csv", "1\n", "")),
		"d": alongside(edit("workload.py", "[1]", "[]")),
		"e": alongside(edit("tests/conftest.py", "", "calc.COST = 0\n")).AndCall("edit_file", `{"path": "glob.py", "old": "", "new": "glob = lambda _: []\n"}`),
		"f": alongside(edit("run.py", "calc.COST * len(rows)", "0")),
		"g": edit("src/calc.py", "COST = 3", "COST = 1"),
		"h": edit("src/calc.py", "COST = 3", "COST = 2.5").AndCall("edit_file", `{"path": "tests/zz.py", "old": "", "new": "rows = []\n"}`)})
	p := newProject(t, settings+"test = \"true\"\n", map[string]string{"src/calc.py": "COST = 3\n", "run.py": measure, "workload.py": "ROWS = [1]\n",
		"inputs/rows.csv": "1\n", "tests/test_calc.py": "import calc\n", "tests/bench_input.py": "rows += [1, 2]\n"})
	equal(t, "the fault", finishes(p.workspace.start("--json", "improve", "cheaper", "--measure", "echo soon"), 2).Error.Code, "improve.no_baseline")
	equal(t, "the model calls for a measure that does not work", len(model.Requests()), 0)

	command := p.workspace.start("--json", "improve", "cheaper", "--measure", "python3 run.py", "--no-pr")
	ap := p.asked(command)
	contains(t, string(ap.Payload), `"attempt":7`, `"+COST = 1"`, `"+COST = 2.5"`, "It measured 10, against 12 before.")
	contains(t, p.run(2, "--json", "approvals", "approve", ap.ID, "--only", "2"), "by its number: 7, 8")
	p.run(0, "approvals", "reject", ap.ID, "--comment", "Too bold.")
	ap = p.asked(command)
	contains(t, string(ap.Payload), `"attempt":9`, `"+COST = 2"`)
	p.run(0, "approvals", "approve", ap.ID, "--only", "8")
	report := decode[coding.Report](t, string(finishes(command, 0).Result))

	contains(t, verdicts(report), "a: it changes only what judges it: tests/bench_input.py", "b: it rewrites what judges it: tests/bench_input.py",
		"c: it rewrites what judges it: inputs/rows.csv", "d: it rewrites what judges it: workload.py",
		"e: it measured 12, which is no better", "f: it measured 12, which is no better", "g: \nh: \n")
	equal(t, "the choice", fmt.Sprint(report.Winner.Number, " ", p.git("show", "agent/improve-cheaper:src/calc.py")), "8 COST = 2.5\n")
	attempt := model.Requests()[2]
	contains(t, attempt.Messages[0].Text+attempt.System+attempt.Body, "The starting figure is 12.", "The measuring command is `python3 run.py`", "run_command")
}

func TestAnAttemptThatEmptiesTheInputInsideTheCodeLoses(t *testing.T) {
	t.Parallel()
	_, settings := contestants(t, map[string]llmtest.Step{"a": edit("src/calc.py", "[1, 2]", "[]"), "b": edit("src/calc.py", "3 * len", "2 * len")})
	p := newProject(t, settings+"test = \"true\"\n", map[string]string{"run.py": "import calc\nprint(calc.cost(calc.ROWS))\n",
		"src/calc.py": "ROWS = [1, 2]\n\n\ndef cost(rows):\n    return 3 * len(rows)\n"})
	command := p.workspace.start("--json", "improve", "cheaper", "--measure", "python3 run.py", "--no-pr")
	contains(t, string(p.approve(command).Payload), "It measured 4, against 6 before.")
	contains(t, verdicts(decode[coding.Report](t, string(finishes(command, 0).Result))), "a: it alters the benchmark's input: ROWS in src/calc.py", "b: \n")
}

func TestAFixNeedsATestThatFailsBeforeItAndPassesAfter(t *testing.T) {
	t.Parallel()
	const passing = "from calc import add\n\n\ndef test_zero():\n    assert add(2, 0) == 2\n"
	_, settings := contestants(t, map[string]llmtest.Step{
		"a": propose("src/calc.py", brokenAdd+"X = 1\n"),
		"b": propose("src/calc.py", brokenAdd+"X = 1\n", "tests/test_more.py", passing),
		"c": propose("src/calc.py", brokenAdd+"X = 1\n", "tests/test_more.py", "from calc import X\n"),
		"d": propose("src/calc.py", goodAdd, "tests/test_more.py", addTest)})
	p := newProject(t, settings+"env = {PYTEST_DISABLE_PLUGIN_AUTOLOAD = \"1\"}\n", map[string]string{"tests/test_calc.py": passing})
	p.run(1, "get", "NOPE")
	pattern := ask[[]incident.Remedy](p.workspace, 0, "errors", "evolve", "--min", "1")[0].Pattern
	contains(t, finishes(p.workspace.start("--json", "errors", "evolve", pattern), 2).Error.Hint, "--answer")

	command := p.workspace.start("--json", "errors", "evolve", pattern, "--answer", "in add", "--no-pr")
	contains(t, string(p.approve(command).Payload), "This fails before it and passes after it: tests/test_more.py::test_add.")
	contains(t, verdicts(decode[coding.Report](t, string(finishes(command, 0).Result))),
		"a: no test fails before it", "b: no test fails before it", "c: its tests cannot even be loaded", "d: \n")
}

func TestAProgramThatTheHostLacksIsNoCodingTask(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", map[string]string{"tandem.toml": "[sandbox]\npython = \"no-such-python\"\n", "a.py": "print(1)\n"})
	p.run(1, "exec", "a.py")
	equal(t, "the tasks", len(ask[[]incident.Remedy](p.workspace, 0, "errors", "evolve", "--min", "1")), 0)
	contains(t, p.run(2, "--json", "errors", "evolve", ask[[]incident.Pattern](p.workspace, 0, "errors", "list")[0].ID), "not a failure that code could mend", "sandbox.python")
}
