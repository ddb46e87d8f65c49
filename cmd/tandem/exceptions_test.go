//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"tandem/internal/app"
	"tandem/internal/cli"
	"tandem/internal/fault"
	"tandem/internal/incident"
	"tandem/internal/llm/llmtest"
)

// places counts the remembered exceptions by their patterns' latest places.
func (w *workspace) places() (counts map[string]int, patterns map[string]incident.Pattern) {
	counts, patterns = map[string]int{}, map[string]incident.Pattern{}
	for _, p := range ask[[]incident.Pattern](w, 0, "errors", "list") {
		if e := p.Latest.Exception; e != nil {
			place := fmt.Sprintf("%s:%d %s", e.File, e.Line, e.Type)
			counts[place], patterns[place] = p.Count, p
		}
	}
	return counts, patterns
}

func TestExceptionsAreRememberedToldApartAndGivenToTheModel(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("read_records", `{"view": "errors"}`), llmtest.Say("Seen."))
	w := demo(t, modelAt(model, "openai")+"[sandbox]\nblocked_imports = []\n").with("LAB_TOKEN=plain-words-only")
	const fit = "import json, sys\nif sys.argv[1] == 'a':\n    {}[sys.argv[2]]\nif sys.argv[1] == 'b':\n    {}[sys.argv[2]]\n" +
		"json.loads({'password': 'hunter two'}['password'])\n"
	w.write("scripts/fit.py", fit)
	w.run(1, "exec", "scripts/fit.py", "a", "x")
	w.run(1, "exec", "scripts/fit.py", "b", "plain-words-only")
	w.run(1, "exec", "scripts/fit.py", "c")
	w.write("scripts/fit.py", "# an edit further up\n"+fit)
	w.run(1, "exec", "scripts/fit.py", "a", "y")
	w.write("bad.py", "x = 1\nif x\n")
	w.run(1, "exec", "bad.py")
	w.write("tool.py", "import subprocess\nsubprocess.run(['no-such-program'])\n")
	w.run(1, "exec", "tool.py")
	w.run(1, "exec", "--", "python3", "-c", "1 / 0")
	w.run(0, "modules", "new", "jitter")
	w.run(1, "modules", "run", "jitter", "values=[1]")
	w.write("procedures/p.py", "def envelope():\n    return {'channels': [{'channel': '"+corrector+"', 'min': -1, 'max': 1}], 'max_writes': 1, 'max_time': 60}\n"+
		"def run():\n    [][0]\n")
	w.run(1, "procedures", "run", "p", "--approve")

	counts, patterns := w.places()
	equal(t, "the patterns", fmt.Sprint(counts), "map[<string>:1 ZeroDivisionError:1 bad.py:2 SyntaxError:1 modules/jitter/main.py:8 StatisticsError:1 "+
		"procedures/p.py:4 IndexError:1 scripts/fit.py:4 KeyError:2 scripts/fit.py:5 KeyError:1 scripts/fit.py:6 JSONDecodeError:1 tool.py:2 FileNotFoundError:1]")
	recurring := patterns["scripts/fit.py:4 KeyError"]
	contains(t, w.run(0, "errors", "show", recurring.ID), `File "scripts/fit.py", line 4`, "KeyError: 'y'", "Look at scripts/fit.py line 4. That key is not there.")
	equal(t, "a missing program is a coding task", patterns["tool.py:2 FileNotFoundError"].Mendable(), false)
	if all := w.run(0, "--json", "errors", "list"); strings.Contains(all, "hunter") || strings.Contains(all, "plain-words") {
		t.Errorf("a secret is kept:\n%s", all)
	}
	equal(t, "the report holds source", strings.Contains(w.run(0, "--json", "errors", "report"), "sys.argv"), false)

	w.run(0, "ask", "what keeps failing?")
	contains(t, model.Requests()[1].Last().Text, "scripts/fit.py", "{}[sys.argv[2]]", "That key is not there")
}

func TestEvolveQuotesTheTraceback(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", nil)
	p.write("scripts/fit.py", "def mean(x):\n    return sum(x) / len(x)\nmean([])\n")
	p.run(1, "exec", "scripts/fit.py")
	p.run(0, "errors", "evolve", "--min", "1")
	contains(t, p.read("backlog.yaml"), "scripts/fit.py line 2 raised ZeroDivisionError", "return sum(x) / len(x)")
}

func TestAPanicThatEndsAProcessIsRememberedByTheNext(t *testing.T) {
	if dir := os.Getenv("CRASH_IN"); dir != "" {
		cli.Run(t.Context(), app.Kit{}, []string{"--dir", dir, "errors", "list"}, nil, os.Stdout, os.Stderr)
		go func() { _ = (*fault.Error)(nil).Error() }()
		select {}
	}
	t.Parallel()
	w := newWorkspace(t, map[string]string{"tandem.toml": ""})
	w.run(0, "status")
	crash := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	crash.Env = w.with("TANDEM_TEST_AS_MAIN=", "CRASH_IN="+w.dir).env
	out, _ := crash.CombinedOutput()
	contains(t, string(out), "panic: ")
	w.run(0, "status")
	crashed := w.patterns()["panicked"]
	equal(t, "the crashes", crashed.Count, 1)
	contains(t, crashed.Latest.Message, "internal/fault/fault.go line ", "nil pointer")
}
