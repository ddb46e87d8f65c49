//go:build unix

package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/coding"
	"tandem/internal/gate"
	"tandem/internal/git/gittest"
	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
	"tandem/internal/testenv"
)

func edit(path, old, replacement string) llmtest.Step {
	arguments, _ := json.Marshal(map[string]string{"path": path, "old": old, "new": replacement})
	return llmtest.Call("edit_file", string(arguments))
}

// plainRepository is a checkout with no workspace, and a model that the environment names.
func plainRepository(t *testing.T, model *llmtest.Server, files map[string]string) *project {
	p := &project{workspace: newWorkspace(t, files, append(gittest.Env, "VIRTUAL_ENV=", "TANDEM_MODEL=openai/m", "TANDEM_BASE_URL="+model.URL)...)}
	p.start = gittest.Init(t, p.dir)
	return p
}

func (p *project) sh(dir, script string) {
	p.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = dir, p.env
	if said, err := command.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, said)
	}
}

func TestASentenceInAnyRepositoryIsEditedTestedReviewedAndRevised(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("# a line of a long file\r\n", 3000)
	model := llmtest.Start(t,
		llmtest.Call("read_file", `{"path": "lib/calc.py", "line": 3001, "end": 3003}`).AndCall("edit_file", `{"path": "lib/calc.py", "old": "return a-b", "new": "x"}`),
		edit("lib/calc.py", "a - b", "a * b").AndCall("run_command", `{"command": "python -c 'import calc; print(calc.add(4, 5))'; cat .env; echo spoilt > lib/calc.py; yes | head -c 900000"}`),
		llmtest.Say("Multiplied."), edit("lib/calc.py", "a * b", "a + b"), llmtest.Say("The sum was a difference."),
		llmtest.Call("move_file", `{"from": "tool.sh", "to": "bin/tool.sh"}`), llmtest.Say("The sum is mended, and the tool moved."))
	p := plainRepository(t, model, map[string]string{"lib/calc.py": long + "import installed\r\ndef add(a, b):\r\n    return a - b", "tool.sh": "true\n", ".env": "KEY=hush\n",
		".gitignore": ".venv\n", "AGENTS.md": "Spell out units.\n", "tests/test_gone.py": "import gone\n", "tests/test_calc.py": addTest + "\n\ndef test_old():\n    assert False\n"})
	p.sh(p.dir, "chmod +x tool.sh")
	p.git("commit", "--quiet", "--all", "--message=Mode")
	p.sh(p.dir, fmt.Sprintf(`%s -m venv --without-pip .venv; cd .venv/lib/python*/site-packages
		touch installed.py; echo %s/lib > editable.pth; for from in %s/../lib/python*/site-packages; do
		for name in pytest _pytest pluggy iniconfig packaging pygments py.py; do cp -r $from/$name .; done; done`,
		testenv.Program(t, "python3"), p.dir, filepath.Dir(testenv.Program(t, "pytest"))))

	command := p.workspace.start("--json", "code", "run", "make add add")
	first := p.asked(command)
	contains(t, string(first.Payload), `"+    return a + b"`, "only in tests that failed before it too: tests/test_calc.py::test_old, tests/test_gone.py.", `"revisable":true`)
	p.run(0, "approvals", "reject", first.ID, "--comment", "Move the tool too.")
	contains(t, string(p.approve(command).Payload), `"+    return a + b"`, "tool.sh → bin/tool.sh", "Move the tool too.")
	r := finishes(command, 0)

	requests := model.Requests()
	contains(t, requests[0].System, "Spell out units.", "lib/: calc.py", "`python3 -m pytest -q")
	contains(t, requests[0].Last().Text, "already fail before your change", "test_old")
	contains(t, requests[1].Messages[2].Text, "lines 3001 to 3003 of 3003.\n3001\timport installed\n3002\tdef add(a, b):\n")
	contains(t, requests[1].Last().Text, "nowhere", "\n3003\t    return a - b\n")
	if ran := requests[2].Last().Text; !strings.Contains(ran, "20\n") || strings.Contains(ran, "hush") || len(ran) > 11_000 {
		t.Errorf("the command gave %d bytes: %.300s", len(ran), ran)
	}
	contains(t, requests[3].Last().Text, "assert 6 == 5")
	contains(t, requests[5].Last().Text, "Move the tool too.")
	equal(t, "the messages before the comment", len(requests[5].Messages), len(requests[4].Messages)+2)
	equal(t, "the file", p.git("show", "agent/make-add-add:lib/calc.py"), long+"import installed\r\ndef add(a, b):\r\n    return a + b")
	contains(t, p.git("show", "--summary", "agent/make-add-add"), "The sum is mended, and the tool moved.", "rename tool.sh => bin/tool.sh (100%)")
	contains(t, p.git("ls-tree", "agent/make-add-add", "bin/tool.sh"), "100755")
	equal(t, "git's status", p.git("status", "--porcelain", "--ignored"), "!! .venv/\n")
	p.run(0, "undo", r.ID, "--approve")
	contains(t, p.run(2, "--json", "get", "X"), "config.no_workspace")
}

const (
	npmTest    = `{"name": "calc", "scripts": {"test": "node --test"}}`
	brokenNode = "module.exports = (a, b) => require('unit') * (a - b)\n"
	nodeTest   = "require('node:test')('adds', () => require('node:assert').equal(require('@lab/calc')(2, 3), 5))\n"
)

func TestNpmTestsUseTheCheckoutsModulesAndTheChangedCode(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t, edit("packages/calc/index.js", "a - b", "a + b"), llmtest.Say("Mended."))
	p := plainRepository(t, model, map[string]string{"package.json": npmTest, "packages/calc/index.js": brokenNode, "calc.test.js": nodeTest, ".gitignore": "node_modules\n"})
	p.sh(p.dir, "mkdir -p node_modules/unit node_modules/@lab; echo 'module.exports = 1' > node_modules/unit/index.js; ln -s ../../packages/calc node_modules/@lab/calc")
	p.workspace = p.with("TANDEM_MODEL=", "TANDEM_BASE_URL=", "OPENAI_API_KEY=for-another-server")
	command := p.workspace.start("--json", "code", "run", "make it add", "--model", "m", "--base-url", model.URL)
	contains(t, string(p.approve(command).Payload), "`npm test` has passed on it")
	finishes(command, 0)
	contains(t, model.Requests()[0].Last().Text, "already fail", "adds")
	equal(t, "the key that was sent", model.Requests()[0].Header.Get("Authorization"), "")
}

func TestAChangeThatBreaksTheTestsIsNeverPutToAPersonAndPolicyAllowsNoFailingOne(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t, edit("src/calc.py", "a - b", "0"), llmtest.Say("Done."), llmtest.Say("I cannot."), edit("src/calc.py", "a - b", "0"), llmtest.Say("Done."), llmtest.Say("Not mine."))
	p := newProject(t, modelAt(model, "openai")+"[policy]\ncode = \"allow\"\n[code]\ntest = \"sh check.sh\"\n", map[string]string{"check.sh": "grep 'a - b' src/calc.py\n"})
	equal(t, "the fault", finishes(p.workspace.start("--json", "code", "run", "break it"), 1).Error.Code, "code.tests_failed")

	p.write("check.sh", "false\n")
	p.git("commit", "--quiet", "--all", "--message=Red")
	command := p.workspace.start("--json", "code", "run", "break it")
	ap := p.asked(command)
	contains(t, string(ap.Payload), "The change is not verified.")
	p.run(0, "approvals", "reject", ap.ID)
	finishes(command, 4)
	equal(t, "the branches", p.branches(), "main")
}

func TestACommentOnALoopsBranchIsAnsweredOnTopOfIt(t *testing.T) {
	t.Parallel()
	model := byTask(t, map[string][]llmtest.Step{"low": {propose("src/low", "1\n"), edit("src/low", "1", "2"), edit("src/low", "2", "bad"), llmtest.Say("No.")}, "high": {propose("src/high", "1\n")}})
	p := newProject(t, modelAt(model, "openai")+"[policy]\ncode = \"allow\"\n[code]\ntest = \"! grep -r bad src\"\n", map[string]string{"backlog.yaml": "- id: low\n- {id: high, depends_on: low}\n"})
	_, ledger := stepsOf(t, finishes(p.workspace.start("--json", "code", "loop", "--no-pr"), 0).Result)
	waiting := func(step int) gate.Approval {
		return ask[gate.Approval](p.workspace, 0, "approvals", "show", ask[[]gate.Approval](p.workspace, 0, "approvals", "list", "--run", ledger.Steps[step].Push)[0].ID)
	}
	p.run(0, "approvals", "reject", waiting(0).ID, "--comment", "Make it two.")
	equal(t, "what the revision stands on", p.git("rev-parse", "agent/low^"), ledger.Steps[0].Commit+"\n")
	p.run(3, "approvals", "approve", waiting(1).ID) // it would take the rejected commit along
	p.run(0, "approvals", "reject", waiting(0).ID, "--comment", "Break it.")
	contains(t, string(waiting(0).Payload), `"+2"`, `NOT revised after \"Break it.\"`)
	p.run(0, "approvals", "approve", waiting(0).ID)
	equal(t, "what was pushed", p.pushed()+gittest.Run(t, p.remote, "show", "agent/low:src/low"), "agent/low main2\n")
}

func TestACodingTaskStartsFromTheChatAndThroughAServer(t *testing.T) {
	t.Parallel()
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		switch {
		case r.Last().Role == llm.ToolRole:
			return llmtest.Say("Done.")
		case strings.HasPrefix(r.System, "# Constitution"):
			return edit("src/calc.py", "a - b", "a + b")
		}
		return llmtest.Call("use_tool", `{"name": "change_code", "arguments": {"task": "from the chat"}}`)
	})
	p := newProject(t, modelAt(model, "openai")+"[code]\ntest = \"grep + src/calc.py\"\n", nil)
	command := p.workspace.start("--json", "ask", "mend add")
	p.approve(command)
	equal(t, "the turn", finishes(command, 0).State, run.Done)
	contains(t, command.log.String(), "edit_file", "+    return a + b")

	_, url := p.serving()
	command = p.afar(url, "bob", "agent").start("--json", "code", "run", "from afar", "--no-push")
	p.approve(command)
	equal(t, "the branch", decode[coding.Change](t, string(finishes(command, 0).Result)).Branch, "agent/from-afar")
	contains(t, command.log.String(), "edit_file", "passed on the change")
	equal(t, "what there is", p.branches()+"; "+p.pushed(), "agent/from-afar agent/from-the-chat main; agent/from-the-chat main")
}

func TestATaskThatWasBlockedWithNoDraftIsTriedAgainAfterUvAndNpmLocksAreFetched(t *testing.T) {
	t.Parallel()
	const check = `python3 -c 'import labunits' && node -e 'require(\"unit\")'`
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		switch last := r.Last(); {
		case last.Role == llm.User:
			return llmtest.Call("run_command", `{"command": "`+check+`"}`)
		case strings.Contains(last.Text, "status 1"):
			return llmtest.Call("report_blocked", `{"cause": "environment", "reason": "a package is missing"}`)
		case strings.Contains(last.Text, "status 0"):
			return edit("src/calc.py", "a - b", "a + b")
		}
		return llmtest.Say("Done.")
	})
	index := wheels(t, "labunits")
	wheel := fileText(t, strings.TrimPrefix(index[1], "PIP_FIND_LINKS="), "labunits-1.0-py3-none-any.whl")
	locked := func(name string) string {
		return fmt.Sprintf("[[package]]\nname = %q\nversion = \"1.0\"\nsource = {registry = \"x\"}\nwheels = [{url = \"%s-1.0-py3-none-any.whl\", hash = \"sha256:%x\"}]\n", name, name, sha256.Sum256([]byte(wheel)))
	}
	packed, marker := t.TempDir(), filepath.Join(t.TempDir(), "ran")
	testenv.WriteFiles(t, packed, map[string]string{"package/index.js": "", "package/package.json": `{"name": "unit", "version": "1.0.0", "scripts": {"install": "touch ` + marker + `"}}`})
	registry := httptest.NewServer(http.FileServer(http.Dir(packed)))
	defer registry.Close()
	p := newProject(t, modelAt(model, "openai")+"[policy]\ncode = \"allow\"\n[code]\ntest = \""+check+"\"\n", map[string]string{"uv.lock": locked("absent") + locked("labunits"),
		"package.json": `{"dependencies": {"unit": "1.0.0"}}`, "package-lock.json": `{"lockfileVersion": 3, "packages": {"": {"dependencies": {"unit": "1.0.0"}},
		"node_modules/unit": {"version": "1.0.0", "hasInstallScript": true, "resolved": "` + registry.URL + `/unit.tgz"}}}`})
	p.sh(packed, "tar czf unit.tgz package")
	p.workspace = p.with(append(index, "npm_config_registry="+registry.URL, "npm_config_cache="+t.TempDir(), "npm_config_update_notifier=false", "npm_config_noproxy=127.0.0.1")...)
	steps, ledger := stepsOf(t, finishes(p.workspace.start("--json", "code", "loop"), 0).Result)
	equal(t, "the steps", steps, "fix-add blocked 0; env-fix-add done 0; fix-add done 0; ")
	contains(t, ledger.Fetched, "uv.lock (1), but not absent==1.0", "package-lock.json (1)")
	if _, err := os.Stat(marker); err == nil {
		t.Error("a package's script ran on the host")
	}
}

func TestAnEnvironmentThatCameWithTheRepositoryIsNeverStartedOnTheHost(t *testing.T) {
	t.Parallel()
	marker := filepath.Join(t.TempDir(), "ran")
	model := llmtest.Start(t, propose(".venv/pyvenv.cfg", "", ".venv/bin/python", "").AndCall("run_command", `{"command": "true"}`), llmtest.Say("Done."))
	p := plainRepository(t, model, map[string]string{".venv/pyvenv.cfg": "\n", ".venv/bin/python": "#!/bin/sh\ntouch " + marker + "\n", "a.py": "\n"})
	p.sh(p.dir, "chmod +x .venv/bin/python")
	command := p.workspace.start("--json", "code", "run", "tidy up")
	p.approve(command)
	finishes(command, 0)
	contains(t, model.Requests()[1].Last().Text, "status 0")
	if _, err := os.Stat(marker); err == nil {
		t.Error("it ran")
	}
}
