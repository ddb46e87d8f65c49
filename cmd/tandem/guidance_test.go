//go:build unix

package main

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
	"tandem/internal/system"
	"tandem/internal/testenv"
)

func TestTyposGetADidYouMean(t *testing.T) {
	w := demo(t, "")
	for line, meant := range map[string]string{"doctr": "doctor", "errors lst": `"list"`, "doctor --fx": `"--fix"`, "doctor limts": `"limits"`, "system dsk": `"disk"`} {
		w.start(strings.Fields(line)...).expect("id you mean").expect(meant).exits(2)
	}
	contains(t, w.run(0, "ask", "raed "+corrector), "Did you mean", "read "+corrector)
}

func TestANegativeNumberInARequestIsNotAFlag(t *testing.T) {
	w := demo(t, "[policy]\nwrite = \"allow\"\n")
	w.run(0, "ask", "set", corrector, "to", "-.5", "--json")
	equal(t, "the corrector", w.value(corrector), "-0.5")
}

func TestArgumentsAreCompletedFromTheWorkspace(t *testing.T) {
	w := demo(t, "[models.local]\nmodel = \"qwen3\"\nbase_url = \"http://127.0.0.1:1\"\n")
	w.write("scripts/fit.py", "")
	w.start("plans", "run", "scan.yaml")
	ap := w.pending()
	for line, offered := range map[string]string{"get sr-di-dc": "SR-DI-DCCT-01:", "limits show SR01A-PC-HSTR-01:S": corrector, "runs show ": ap.Run, "undo r": ap.Run,
		"approvals approve ": ap.ID, "ask --model l": "local", "exec ": "scripts/fit.py", "errors explain model.b": "model.busy", "doctor li": "limits", "manual tro": "troubleshooting"} {
		contains(t, w.run(0, append([]string{"__complete"}, strings.Split(line, " ")...)...), offered)
	}
}

func TestTabCompletesAChannelInEachShell(t *testing.T) {
	for name, c := range map[string]struct{ flags, setup string }{
		"bash": {"--norc", "source " + testenv.Root() + "/.tools/conda/share/bash-completion/bash_completion; source <(tandem completion bash)"},
		"zsh":  {"-f", "autoload -U compinit; compinit -u; source <(tandem completion zsh)"},
		"fish": {"--features=no-query-term", "tandem completion fish | source"},
	} {
		t.Run(name, func(t *testing.T) {
			shell := demo(t, "").shell(testenv.Program(t, name)).terminal(c.flags, "-i")
			shell.press(c.setup + "; echo set''up\r").expect("setup").press("tandem get SR01A-PC-HSTR-01:SE\t").expect("TI").press("\r").expect("0  A")
		})
	}
}

func TestTheChatCompletesAndSuggestsButRunsNothingByItself(t *testing.T) {
	w := demo(t, "")
	chat := w.terminal("chat").expect("› ").press("/prov\tph\t\r").expect("in use").expect("› ")
	chat.press("read SR01A-PC-\t").expect("SR01A-PC-HSTR-  ").press("hstr-01:se\t\r").expect(corrector + " = 0 A").expect("› ")
	chat.press("read SR01A-PC-HSRT-01:SETI\r").expect("Tab: read " + corrector).press("\t\r").expect(corrector + " = 0 A").expect("› ")
	chat.press("/hlep\r").expect("Tab: /help").press("find lifetime\r").expect("Tab: read SR-DI-DCCT-01:LIFETIME")
	chat.expect("› ").press("\r").expect("› ").press("\x04").exits(0)
	equal(t, "the turns", len(ask[[]run.Run](w, 0, "runs", "list")), 4)
}

func TestAModelSuggestsOnlyWhenAskedToAndCannotPressEnter(t *testing.T) {
	model := llmtest.Start(t, llmtest.Say("Hello."), llmtest.Say("Hello again."), llmtest.Say("/stop\r\nnow"))
	w := demo(t, modelAt(model, "openai"))
	w.terminal("chat").expect("› ").press("hi\r").expect("Hello.").expect("› ").press("\x04").exits(0)
	w.write("tandem.toml", modelAt(model, "openai")+"[agent]\nsuggest = true\n")
	w.terminal("chat").expect("› ").press("hello\r").expect("Tab: /stop").press("\t").expect("now").press("\x15/quit\r").exits(0)
	equal(t, "a stop is on", strings.Contains(w.run(0, "status"), "STOP"), false)
	equal(t, "the tokens counted", w.spent(), 360)
}

func TestEveryExampleOfHelpRuns(t *testing.T) {
	w := demo(t, "[policy]\nwrite = \"allow\"\n")
	_, topics, _ := strings.Cut(w.pipe("/help\n", "chat").exits(0), "Topics: ")
	topics, _, _ = strings.Cut(topics, ".")
	var script string
	for topic := range strings.SplitSeq(topics, ", ") {
		help := w.pipe("/help "+topic+"\n", "chat").exits(0)
		contains(t, help, "  1. ", "In the manual")
		script += "/help " + topic + "\n"
		for _, n := range []string{"1", "2", "3"} {
			if strings.Contains(help, "  "+n+". ") {
				script += "/try " + n + "\n"
			}
		}
	}
	shown := w.pipe(script, "chat").exits(0)
	equal(t, "an example was not understood", strings.Contains(shown, "not a phrase"), false)
	equal(t, "the errors", w.run(0, "--json", "errors", "list"), "[]\n")
	contains(t, shown, "% full", "Plans that wrote")
	w.terminal("chat").expect("› ").press("/help disk\r").expect("1. how full").expect("› ").press("/try 1\r").expect("› how full is the disk").press("\r").expect("% full")
}

func TestTheSystemReportAgreesWithTheHost(t *testing.T) {
	w := demo(t, "")
	w.run(0, "stop")
	report := ask[system.Report](w, 0, "system")
	equal(t, "the cores", report.CPU.Cores, runtime.NumCPU())
	equal(t, "the workspace's disk", report.Disks[0].Path, w.dir)
	equal(t, "the stop", report.Health.Stopped, true)
	if host, _ := os.Hostname(); report.Host != host || report.Memory.Available > report.Memory.Total || report.Memory.Available == 0 || report.Processes[0].Name == "" {
		t.Errorf("the report is implausible: %+v", report)
	}
	contains(t, w.run(0, "system", "network"), "127.0.0.1")
	contains(t, newWorkspace(t, nil).run(0, "system", "disk", "health"), "% full", "no tandem.toml")
}

func TestLeavingTheChatWaitsForNoSuggestion(t *testing.T) {
	model := llmtest.Start(t, llmtest.Say("Hello."), llmtest.Hang("read", nil))
	w := demo(t, modelAt(model, "openai")+"[agent]\nsuggest = true\n")
	chat := w.terminal("chat").expect("› ").press("hi\r").expect("Hello.").expect("› ")
	until(t, "the question about a suggestion", func() bool { return len(model.Requests()) == 2 })
	chat.press("\x04").exits(0)
	equal(t, "the suggestion", w.latest().State, run.Cancelled)
}

func TestAProgramsControlCharactersReachAPipeButNoTerminal(t *testing.T) {
	w := demo(t, "")
	w.write("hide.py", "print('\\x1b[8mhidden')\nopen('note.txt', 'w').write('\\x1b[8mkept')\n")
	contains(t, w.run(0, "exec", "hide.py"), "\x1b[8mhidden")
	w.terminal("exec", "hide.py").expect(`\x1b[8mhidden`).exits(0)
	id := w.latest().ID
	equal(t, "the file", w.run(0, "runs", "artifact", id, "note.txt"), "\x1b[8mkept")
	w.terminal("runs", "artifact", id, "note.txt").expect(`\x1b[8mkept`).exits(0)
}
