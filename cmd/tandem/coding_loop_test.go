//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"tandem/internal/coding"
	"tandem/internal/gate"
	"tandem/internal/git/gittest"
	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
)

// wheels is a folder of real wheels, in place of a package index.
func wheels(t *testing.T, names ...string) []string {
	files := map[string]string{}
	for _, name := range names {
		info := name + "-1.0.dist-info/"
		files[name+"-1.0-py3-none-any.whl"] = zipped(map[string]string{name + ".py": "FACTOR = 1000\n", info + "RECORD": "",
			info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n", info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"})
	}
	return []string{"PIP_NO_INDEX=1", "PIP_FIND_LINKS=" + testenv.WriteFiles(t, t.TempDir(), files)}
}

// byTask is a model that has a list of answers for each task: one for the task, and one for each time that tests come back.
func byTask(t *testing.T, answers map[string][]llmtest.Step) *llmtest.Server {
	return llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if r.Last().Role == llm.ToolRole {
			return llmtest.Say("Done.")
		}
		task, _, _ := strings.Cut(strings.TrimPrefix(r.Messages[0].Text, "Task "), ":")
		asked := 0
		for _, m := range r.Messages[1:] {
			if m.Role == llm.User {
				asked++
			}
		}
		if len(answers[task]) == 0 {
			t.Errorf("the model was asked about %q", task)
			return llmtest.Fail(400, "")
		}
		return answers[task][min(asked, len(answers[task])-1)]
	})
}

func propose(pairs ...string) llmtest.Step { return llmtest.Call("propose_changes", changes(pairs...)) }

func stepsOf(t *testing.T, result []byte) (text string, ledger coding.Ledger) {
	ledger = decode[coding.Ledger](t, string(result))
	for _, step := range ledger.Steps {
		text += fmt.Sprintf("%s %s %d; ", step.Task, step.State, step.Fixes)
	}
	return text, ledger
}

func TestTheLoopMeetsAFailingTestAndAMissingDependency(t *testing.T) {
	t.Parallel()
	const list = `# The spring run
tasks:
  # Needs the units package.
  - id: convert
    title: Convert to metres
    depends_on: [fix-add]
    status: todo   # not begun

  - id: fix-add
    title: Make add add
    priority: 1
  - id: plot
    title: Plot it
    depends_on: [fix-add]
  - id: after-plot
    depends_on: plot
# the end
`
	missing := llmtest.Call("report_blocked", `{"cause": "environment", "reason": "a package is missing"}`)
	model := byTask(t, map[string][]llmtest.Step{
		"fix-add":  {propose("src/calc.py", "def add(a, b):\n    return a * b\n"), propose("src/calc.py", goodAdd)},
		"convert":  {propose("tests/test_units.py", "import labunits\n\n\ndef test_km():\n    assert labunits.FACTOR == 1000\n"), missing},
		"plot":     {propose("tests/test_plot.py", "import labplot\n", "requirements.txt", "labunits==1.0\nlabplot==1.0\n"), missing},
		"env-plot": {llmtest.Call("report_blocked", `{"cause": "person", "reason": "labplot is not locked"}`)}})
	p := newProject(t, modelAt(model, "openai")+pytest, map[string]string{"backlog.yaml": list, "requirements.txt": "labunits==1.0  # pinned\nlabplot>=1\n"})
	p.workspace = p.with(wheels(t, "labunits", "labplot")...)

	command := p.workspace.start("--json", "code", "loop")
	contains(t, string(p.approve(command).Payload), "3000000 tokens", "requirements.txt", "has no scope of its own")
	r := finishes(command, 1)
	contains(t, r.Error.Code+r.Error.Message, "code.unfinished", "env-plot, plot, after-plot")
	steps, ledger := stepsOf(t, r.Result)
	equal(t, "the steps", steps, "fix-add done 1; convert blocked 1; env-convert done 0; convert done 0; plot blocked 1; env-plot parked 0; ")
	equal(t, "the tokens", ledger.Tokens, int64(120*len(model.Requests())))
	contains(t, model.Requests()[2].Last().Text, "assert 6 == 5")
	contains(t, p.read("runs/"+r.ID+"/report.md"), "labplot is not locked", "Not finished: plot, after-plot.")
	_, kept, _ := strings.Cut(p.read("backlog.yaml"), "  # Needs")
	equal(t, "the rest of the list", "# The spring run\ntasks:\n  # Needs"+kept, strings.NewReplacer("status: todo", "status: done", "priority: 1\n", "priority: 1\n    status: done\n").Replace(list))
	contains(t, p.read("backlog.yaml"), "tasks:\n  - id: env-plot\n", "status: parked", "  - id: env-convert\n")
	equal(t, "what convert stands on", p.git("rev-parse", "agent/convert^"), p.git("rev-parse", "agent/fix-add"))
	equal(t, "what there is", p.branches()+"; "+p.pushed()+p.ghLog(), "agent/convert agent/fix-add main; main")

	// Both branches wait for ever, and the upper one cannot take the lower one along.
	waiting := ask[[]gate.Approval](p.workspace, 0, "approvals", "list")
	if len(waiting) != 2 || !waiting[0].Expires.Equal(gate.Never) {
		t.Fatalf("these wait: %+v", waiting)
	}
	p.run(3, "approvals", "approve", waiting[0].ID)
	equal(t, "the remote's branches", p.pushed(), "main")
	p.run(0, "approvals", "approve", waiting[1].ID)
	equal(t, "the remote's branches", p.pushed(), "agent/fix-add main")
	p.run(0, "approvals", "approve", p.pending().ID)
	contains(t, p.ghLog(), "--head=agent/convert\n--title=Convert to metres\n--body-file=-\n--base=agent/fix-add\n")
	p.run(0, "undo", ledger.Steps[3].Push, "--approve")
	equal(t, "what convert changes after its undo", gittest.Run(t, p.remote, "diff", "agent/fix-add", "agent/convert"), "")
	contains(t, p.run(0, "code", "loop"), "no task that can start")
}

func TestTheLoopRepairsAConfigErrorParksWhatStaysRedAndFlagsWeakerTests(t *testing.T) {
	t.Parallel()
	const check = "grep -q good src/settings || { echo 'Unknown config option'; exit 4; }; ! grep -r hopeless src"
	model := byTask(t, map[string][]llmtest.Step{
		"first":     {propose("tests/test_calc.py", "def test_add():\n    pass\n")},
		"env-first": {propose("src/settings", "good\n")},
		"second":    {propose("src/settings", "good but hopeless\n")},
		"third":     {propose("src/settings", "good\n", "src/third", "3\n")},
		"fourth":    {propose("src/fourth", "4\n")}})
	p := newProject(t, modelAt(model, "openai")+"[policy]\ncode = \"allow\"\n[code]\nfixes = 1\ntest = \""+check+"\"\n", map[string]string{"backlog.yaml": "", "src/settings": "bad\n",
		"TODO.md": "# Plans\n\n- [ ] First\n- [ ] Second\n- [x] Old\n- [ ] Third\n- [ ] Fourth <!-- {depends_on: [first, third]} -->\n"})
	r := finishes(p.workspace.start("--json", "code", "loop"), 1)
	steps, _ := stepsOf(t, r.Result)
	equal(t, "the steps", steps, "first blocked 1; env-first done 0; first done 0; second parked 1; third done 0; fourth done 0; ")
	contains(t, p.read("runs/"+r.ID+"/report.md"), "These may weaken tests", "checks are removed or changed")
	contains(t, p.read("TODO.md"), "# Plans\n\n- [x] Repair the environment: Unknown config option <!--", "\n- [x] First\n- [ ] Second <!-- {status: parked, note: ", "\n- [x] Old\n- [x] Third\n")
	equal(t, "what fourth holds", p.git("diff", "--name-only", "main", "agent/fourth"), "src/fourth\nsrc/settings\nsrc/third\ntests/test_calc.py\n")
	equal(t, "the pushes that wait although policy allows code", len(ask[[]gate.Approval](p.workspace, 0, "approvals", "list")), 4)
}

func TestTheLoopResumesAfterACrashWithItsDraftAndItsApproval(t *testing.T) {
	t.Parallel()
	var crashed atomic.Bool
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		switch {
		case r.Last().Role == llm.User:
			return propose("src/calc.py", goodAdd)
		case !crashed.Load():
			return llmtest.Hang("Nearly", nil)
		}
		return llmtest.Say("Done.")
	})
	p := newProject(t, modelAt(model, "openai")+"[code]\ntest = \"grep + src/calc.py\"\n", nil)
	command := p.workspace.start("code", "loop")
	ap := p.approve(command)
	model.Await(2)
	_ = command.cmd.Process.Kill()
	<-command.done
	crashed.Store(true)
	r := finishes(p.workspace.start("--json", "code", "loop"), 0)
	equal(t, "the run", r.ID, ap.Run)
	equal(t, "the file", p.git("show", "agent/fix-add:src/calc.py"), goodAdd)
	equal(t, "the model calls", len(model.Requests()), 3)
}

func TestTheLoopStopsWhenItsBudgetEndsAndParksATaskWithoutEnergy(t *testing.T) {
	t.Parallel()
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		return llmtest.Call("grep", fmt.Sprintf(`{"pattern": "x%d"}`, len(r.Messages))).Using(llm.Usage{Input: 5000})
	})
	p := newProject(t, modelAt(model, "openai")+"[policy]\ncode = \"allow\"\n[code]\ntest = \"true\"\nenergy = 6\n", map[string]string{"backlog.yaml": "- id: a\n- id: b\n- id: c\n"})
	r := finishes(p.workspace.start("--json", "code", "loop", "--tokens", "25000"), 3)
	steps, ledger := stepsOf(t, r.Result)
	equal(t, "the end", r.Error.Code+": "+steps, "code.budget_spent: a parked 0; ")
	equal(t, "the tokens", ledger.Tokens, 20000)
	equal(t, "the model calls", len(model.Requests()), 4)
	contains(t, p.read("runs/"+r.ID+"/report.md"), "energy of 6", "Not finished: b, c.")
}

func TestTheLoopFetchesTheModulesThatGoSumLocks(t *testing.T) {
	t.Parallel()
	const module = "module example.org/units\n"
	proxy := testenv.WriteFiles(t, t.TempDir(), map[string]string{"example.org/units/@v/v1.0.0.info": `{"Version": "v1.0.0"}`, "example.org/units/@v/v1.0.0.mod": module,
		"example.org/units/@v/v1.0.0.zip": zipped(map[string]string{"example.org/units@v1.0.0/go.mod": module, "example.org/units@v1.0.0/units.go": "package units\n"})})
	model := byTask(t, map[string][]llmtest.Step{"fix-add": {propose("src/use.go", "package src\n\nimport _ \"example.org/units\"\n")}})
	p := newProject(t, modelAt(model, "openai")+"[policy]\ncode = \"allow\"\n[code]\nfixes = 0\ntest = \"go list -deps ./src\"\n", map[string]string{
		"go.mod": "module lab\n\ngo 1.22\n\nrequire example.org/units v1.0.0\n", "go.sum": "example.org/units v1.0.0 h1:kRTc1ibwpl8rreKl2m6DdnN+iZVs/TueRvQbUJvYWzc=\n" +
			"example.org/units v1.0.0/go.mod h1:La0A2zP4BaJwS9BffLcVwgkSMAS74tzf8sPjbNErJFA=\n"})
	p.workspace = p.with("GOPROXY=file://"+proxy, "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOMODCACHE="+filepath.Join(t.TempDir(), "modules"))
	steps, _ := stepsOf(t, finishes(p.workspace.start("--json", "code", "loop"), 0).Result)
	equal(t, "the steps", steps, "fix-add blocked 0; env-fix-add done 0; fix-add done 0; ")
}

func TestTheLoopRunsForAnOrdinaryUserOnPostgreSQLWhateverItsTestsLeave(t *testing.T) {
	t.Parallel()
	const check = "grep -q good src/state && exit; printf 'a\\0b: not found\\n'; mkdir -p a/b; chmod 0 a/b a ..; exit 1\n"
	model := byTask(t, map[string][]llmtest.Step{"fix-add": {propose("src/state", "bad\n"), propose("src/state", "good\n")}, "b": {propose("src/state", "bad\n")},
		"env-b": {llmtest.Say("I see\x00nothing.")}})
	p := newProject(t, modelAt(model, "openai")+"[policy]\ncode = \"allow\"\n[code]\nfixes = 1\ntest = \"sh check.sh\"\n",
		map[string]string{"check.sh": check, "src/calc.py": "", "tests/test_calc.py": "", "backlog.yaml": oneTask + "  - id: b\n"})
	p.git("clone", "--quiet", "--bare", ".", "remote.git")
	p.git("remote", "set-url", "origin", filepath.Join(p.dir, "remote.git"))
	p.workspace = p.with("TANDEM_STORE_URL="+storetest.Postgres(t), "XDG_CACHE_HOME="+filepath.Join(p.dir, "cache"), "HOME="+filepath.Join(p.dir, "home"))
	if os.Getuid() == 0 {
		p.becomes(65534)
	}
	r := finishes(p.workspace.start("--json", "code", "loop", "--no-pr"), 1)
	if !r.Error.Is(coding.Unfinished) {
		t.Fatal(r.Error)
	}
	steps, _ := stepsOf(t, r.Result)
	equal(t, "the steps", steps, "fix-add done 1; b blocked 1; env-b parked 0; ")
	p.run(0, "approvals", "approve", p.pending().ID)
	equal(t, "what was pushed", p.git("--git-dir=remote.git", "show", "agent/fix-add:src/state"), "good\n")
	p.run(0, "audit", "verify")
}

func TestSplitAddsApprovedTasksToTheBacklog(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t, llmtest.Call("propose_tasks", `{"tasks": [{"id": "b", "title": "B", "depends_on": ["nothing"]}]}`),
		llmtest.Call("propose_tasks", `{"tasks": [{"id": "sub", "title": "Subtract: fast", "scope": ["src"], "depends_on": ["fix-add"], "done_when": "it does"}]}`), llmtest.Say("Done."))
	p := newProject(t, modelAt(model, "openai"), nil)
	command := p.workspace.start("--json", "code", "split", "a", "calculator")
	ap := p.asked(command)
	equal(t, "the list before the approval", p.read("backlog.yaml"), oneTask)
	p.run(0, "approvals", "approve", ap.ID)
	finishes(command, 0)
	contains(t, model.Requests()[1].Last().Text, "which is no task")
	equal(t, "the list", p.read("backlog.yaml"), oneTask+"  - id: sub\n    title: 'Subtract: fast'\n    depends_on: [fix-add]\n    scope: [src]\n    done_when: it does\n    status: todo\n")
}
