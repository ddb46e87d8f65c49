//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"tandem/internal/llm/llmtest"
	"tandem/internal/modules"
	"tandem/internal/python"
)

func TestANewModulePassesItsTestsAndIsCalledByTheAgent(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("module_jitter", `{"values": "many"}`).AndCall("module_jitter", `{"values": [2, 4, 6]}`), llmtest.Say("Done."))
	w := stocked(t, modelAt(model, "openai"))
	w.run(0, "modules", "new", "jitter", "--description", "Measures jitter")
	contains(t, w.read("modules/jitter/Dockerfile"), "COPY jitter/")
	contains(t, w.run(0, "modules", "test", "jitter"), "1 of 1 tests passed")
	equal(t, "its output", w.run(0, "modules", "run", "jitter", "values=[1, 3]"), `{"mean": 2.0, "spread": 1.4142135623730951}`+"\n")
	w.run(0, "ask", "how steady is it?")
	second := model.Requests()[1]
	contains(t, second.Body, "Measures jitter")
	contains(t, second.Messages[2].Text, "do not fit module jitter")
	contains(t, second.Messages[3].Text, `\"spread\": 2.0`)

	w.write("modules/jitter/README.md", "Mine, above.\n"+w.read("modules/jitter/README.md")+"Mine, below.\n")
	w.write("modules/jitter/main.py", "def run(values):\n    'Counts them.'\n    return len(values)\n")
	contains(t, w.run(1, "modules", "test", "jitter"), "FAIL test_mean_and_spread")
	w.run(0, "modules", "docs", "jitter")
	contains(t, w.read("modules/jitter/README.md"), "Mine, above.", "### `run(values)`\n\nCounts them.", "| values | array | yes |", "Mine, below.")
	w.write("modules/jitter/test.py", "async def test_it():\n    assert False\n")
	contains(t, w.run(1, "modules", "test", "jitter"), "must be a plain function")
	w.write("modules/jitter/test.py", "")
	contains(t, w.run(1, "modules", "test", "jitter"), "no test_ function")
	w.write("modules/jitter/main.py", "import socket\n")
	w.start("modules", "run", "jitter", "values=[]").expect("main.py line 1: importing socket is blocked").exits(3)
	w.start("modules", "new", "jitter").expect("exists already").exits(1)
	w.start("modules", "new", "../out").expect("cannot name a module").exits(2)
}

func TestModulesUseOneAnotherByVersionAndCyclesAreReported(t *testing.T) {
	w := stocked(t, "")
	write := func(name, rest, code string) {
		w.write("modules/"+name+"/pyproject.toml", fmt.Sprintf("\ufeff# since 1.2.0\r\n[project]\r\nname = %q\r\nversion = \"1.2.0\" # mine\r\n%s", name, rest))
		w.write("modules/"+name+"/main.py", code)
	}
	write("base", "dependencies = [\"lattice<2\"]\n", "import lattice\ndef run():\n    return 21\n")
	write("top", "[tool.tandem.uses]\nbase = \"1.1.0\"\n", "import base\ndef run():\n    return 2 * base.run()\n")
	equal(t, "what is missing", fmt.Sprint(ask[python.Health](w, 1, "env", "check").Missing), "map[modules/base/main.py:[lattice]]")
	calling := w.start("modules", "run", "top")
	w.run(0, "approvals", "approve", w.pending().ID)
	equal(t, "the output", calling.exits(0), "lattice 1.0\n42\n")
	contains(t, w.run(0, "modules", "deps", "top"), "base", "lattice<2")

	equal(t, "the version", w.run(0, "modules", "version", "base", "minor"), "base 1.3.0\n")
	contains(t, w.read("modules/base/pyproject.toml"), "# since 1.2.0\r\n", `"1.3.0" # mine`)
	w.start("modules", "version", "base", "1.0.0").expect("only rises").exits(2)
	w.start("modules", "version", "base", "major").expect("accepts 2.0.0: top").exits(0)
	w.start("modules", "run", "top").expect("top needs base 1.1.0").exits(2)

	write("base", "[tool.tandem.uses]\ntop = \"1.2.0\"\n", "")
	w.start("modules", "deps", "top").expect("cycle: top -> base -> top").exits(2)
	write("base", "[tool.tandem]\nuse = {}\n", "")
	contains(t, w.run(0, "modules", "list"), "UNUSABLE", "uses")
}

func TestTheAgentsModuleIsTestedThenApprovedThenOffered(t *testing.T) {
	propose := func(answer string) llmtest.Step {
		text, _ := json.Marshal(modules.Draft{Name: "double", Description: "Doubles", Main: "def run(x):\n    return " + answer + "\n",
			Test: "from main import run\ndef test_it():\n    assert run(x=2) == 4\n", Arguments: map[string]modules.Argument{"x": {Type: "number"}}})
		return llmtest.Call("propose_module", string(text))
	}
	model := llmtest.Start(t, propose("3 * x"), propose("2 * x"), llmtest.Call("module_double", `{"x": 21}`), llmtest.Say("Done."))
	w := stocked(t, modelAt(model, "openai"))
	turn := w.start("ask", "keep that as a module")
	approval := w.pending()
	contains(t, w.run(0, "approvals", "show", approval.ID), "+    return 2 * x", "1 of 1 tests passed")
	equal(t, "the modules before approval", strings.TrimSpace(w.run(0, "--json", "modules", "list")), "[]")
	w.run(0, "approvals", "approve", approval.ID)
	turn.exits(0)
	contains(t, model.Requests()[1].Last().Text, "was not added", "FAIL test_it")
	contains(t, model.Requests()[3].Last().Text, `"output":"42\n"`)
}

func TestAModulesArgumentsKeepTheirLetterCase(t *testing.T) {
	w := demo(t, "")
	w.write("modules/echo/pyproject.toml", "[project]\nname = \"echo\"\nversion = \"1.0.0\"\n[tool.tandem.arguments.byName]\ntype = \"object\"\n")
	w.write("modules/echo/main.py", "def run(byName):\n    return byName\n")
	equal(t, "its output", w.run(0, "modules", "run", "echo", `byName={"SR01:X": 1, "sr01:x": null}`), `{"SR01:X": 1, "sr01:x": null}`+"\n")
}
