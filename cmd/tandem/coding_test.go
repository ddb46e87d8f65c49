//go:build unix

package main

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"tandem/internal/coding"
	"tandem/internal/coding/changeset"
	"tandem/internal/gate"
	"tandem/internal/git/gittest"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
	"tandem/internal/testenv"
)

const (
	brokenAdd = "def add(a, b):\n    return a - b\n"
	goodAdd   = "def add(a, b):\n    return a + b\n"
	addTest   = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
	oneTask   = "tasks:\n  - id: fix-add\n    title: Make add add\n    scope: [src, tests]\n"
	// standInGh records how it was called.
	standInGh = "#!/bin/sh\n{ printf '%s\\n' \"$@\"; cat; } >> \"$0.log\"\necho https://forge.example/pull/7\n"
)

// A project is a workspace that is also a repository, with a bare remote behind a stand-in for ssh, and one for gh.
type project struct {
	*workspace
	remote, bin, start string
}

// newProject commits a Python project whose one test fails. files add to it or, if empty, take away.
func newProject(t *testing.T, settings string, files map[string]string) *project {
	all := map[string]string{"src/calc.py": brokenAdd, "tests/test_calc.py": addTest, "backlog.yaml": oneTask,
		"tandem.toml": settings + "\n[sandbox]\npython = \"" + testenv.Program(t, "python3") + "\"\n"}
	maps.Copy(all, files)
	maps.DeleteFunc(all, func(_, text string) bool { return text == "" })
	p := &project{remote: t.TempDir(), bin: t.TempDir()}
	p.workspace = newWorkspace(t, all, append(gittest.Env, "PATH="+p.bin+":"+os.Getenv("PATH"))...)
	p.install("gh", standInGh)
	p.start = gittest.Init(t, p.dir)
	gittest.Run(t, p.remote, "init", "--quiet", "--bare")
	p.git("remote", "add", "origin", "git@work:lab/calc.git")              // an alias, which only ssh knows
	p.git("remote", "add", "upstream", "git@forge.example:other/calc.git") // which gh would prefer
	p.git("config", "core.sshCommand", p.install("ssh", "#!/bin/sh\n[ \"$*\" = '-G -- work' ] && exec echo hostname forge.example\nexec git receive-pack "+p.remote+"\n"))
	p.git("push", "--quiet", "origin", "main")
	return p
}

// pytest are the settings of a project that is tested by pytest, without the plugins that happen to be installed beside it.
const pytest = "\n[code]\nallow = [\"src/**\", \"tests/**\", \"pytest.ini\", \"requirements.txt\"]\ntest = \"pytest -q\"\nenv = {PYTEST_DISABLE_PLUGIN_AUTOLOAD = \"1\"}\n"

func (p *project) install(name, script string) string {
	syscall.ForkLock.RLock() // a child that inherited the open file would keep it from being run
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(filepath.Join(p.bin, name), []byte(script), 0o755); err != nil {
		p.t.Fatal(err)
	}
	return filepath.Join(p.bin, name)
}

func (p *project) git(args ...string) string {
	p.t.Helper()
	return gittest.Run(p.t, p.dir, args...)
}

func (p *project) branches() string {
	return strings.Join(strings.Fields(p.git("branch", "--format=%(refname:short)")), " ")
}

func (p *project) pushed() string {
	return strings.Join(strings.Fields(gittest.Run(p.t, p.remote, "branch", "--format=%(refname:short)")), " ")
}

func (p *project) ghLog() string {
	text, _ := os.ReadFile(filepath.Join(p.bin, "gh.log"))
	return string(text)
}

// changes is a change set of paths and contents in turn. No content deletes.
func changes(pairs ...string) string {
	set := changeset.Set{Rationale: "Because it was wrong."}
	for i := 0; i < len(pairs); i += 2 {
		change := changeset.Change{Path: pairs[i], Action: changeset.Delete}
		if pairs[i+1] != "" {
			change.Action, change.Content = changeset.CreateOrUpdate, &pairs[i+1]
		}
		set.Changes = append(set.Changes, change)
	}
	text, _ := json.Marshal(set)
	return string(text)
}

func (p *project) plan(text string) string {
	return filepath.Join(testenv.WriteFiles(p.t, p.t.TempDir(), map[string]string{"plan.json": text}), "plan.json")
}

// finishes waits for longer than exits does: tests in the sandbox compile and start real toolchains.
func finishes(p *process, status int) run.Run {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(8 * patience):
	}
	return decode[run.Run](p.t, p.exits(status))
}

func (p *project) offline(status int, task, set string, more ...string) run.Run {
	p.t.Helper()
	return finishes(p.workspace.start(append([]string{"--json", "code", "run", task, "--plan-file", p.plan(set), "--approve"}, more...)...), status)
}

// asked waits for a command's next question, and returns it whole.
func (p *project) asked(command *process) gate.Approval {
	p.t.Helper()
	for end := time.After(8 * patience); strings.Count(command.log.String()[command.seen:], "`tandem approvals approve ") == 0; {
		select {
		case <-command.log.changed:
		case <-command.done:
			p.t.Fatalf("it ended without asking:\n%s", command.log)
		case <-end:
			p.t.Fatalf("it never asked:\n%s", command.log)
		}
	}
	command.expect("`tandem approvals approve ")
	id, _, _ := strings.Cut(command.log.String()[command.seen:], "`")
	return ask[gate.Approval](p.workspace, 0, "approvals", "show", id)
}

func (p *project) approve(command *process) gate.Approval {
	p.t.Helper()
	ap := p.asked(command)
	p.run(0, "approvals", "approve", ap.ID)
	return ap
}

// snapshot reads every file of the project, git's own included, apart from Tandem's records.
func (p *project) snapshot(withGit bool) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(p.dir), ".", func(path string, entry fs.DirEntry, _ error) error {
		if path == ".tandem" || path == "runs" || !withGit && path == ".git" {
			return fs.SkipDir
		} else if entry.Type().IsRegular() {
			files[path] = p.read(path)
		}
		return nil
	})
	files["the index"] = p.read(".git/index")
	return files
}

func fixesAdd(t *testing.T) *llmtest.Server {
	return llmtest.Start(t, llmtest.Call("list_files", `{}`).AndCall("grep", `{"pattern": "def add"}`).AndCall("read_file", `{"path": "src/calc.py"}`),
		llmtest.Call("propose_changes", changes("README.md", "out of bounds\n")), llmtest.Call("propose_changes", changes("src/calc.py", goodAdd)), llmtest.Say("Done."))
}

func TestAModelsChangeIsApprovedTestedPushedAndUndone(t *testing.T) {
	t.Parallel()
	model := fixesAdd(t)
	p := newProject(t, modelAt(model, "openai")+pytest, map[string]string{"CONSTITUTION.md": "Use SI units."})
	p.write("src/calc.py", "# half-written\n")
	p.write("src/staged.py", "staged\n")
	p.git("add", "src/staged.py")
	p.write("src/untracked.py", "def add_secret(): pass\n")
	before := p.snapshot(false)

	command := p.workspace.start("--json", "code", "run")
	ap := p.asked(command)
	equal(t, "the approval's kind", ap.Kind, "code")
	contains(t, string(ap.Payload), `"type":"diff","title":"src/calc.py"`, `"-    return a - b","+    return a + b"`)
	equal(t, "the branches before the approval", p.branches(), "main")
	p.run(0, "approvals", "approve", ap.ID)
	r := finishes(command, 0)

	change := decode[coding.Change](t, string(r.Result))
	equal(t, "the pull request", change.PullRequest, "https://forge.example/pull/7")
	equal(t, "the remote's file", gittest.Run(t, p.remote, "show", "agent/fix-add:src/calc.py"), goodAdd)
	equal(t, "the commit's files", p.git("diff", "--name-only", "main", "agent/fix-add"), "src/calc.py\n")
	equal(t, "main", strings.TrimSpace(p.git("rev-parse", "main")), p.start)
	equal(t, "whether the working tree is as it was", maps.Equal(p.snapshot(false), before), true)
	contains(t, p.ghLog(), "pr\ncreate\n--repo=https://forge.example/lab/calc\n--head=agent/fix-add\n--title=Make add add\n", "--base=main", "Because it was wrong.", "pytest -q")
	contains(t, p.read("runs/"+r.ID+"/tests.log"), "1 passed")
	requests := model.Requests()
	contains(t, requests[0].System[:len("# Constitution")], "# Constitution")
	contains(t, requests[0].System, "Use SI units.")
	contains(t, requests[1].Body, "src/calc.py:1: def add", "return a - b")
	contains(t, requests[2].Last().Text, "README.md is outside code.allow")
	equal(t, "whether the model saw uncommitted work", strings.Contains(requests[3].Body, "add_secret") || strings.Contains(requests[3].Body, "half-written"), false)
	contains(t, p.run(2, "--json", "code", "run"), "backlog.no_task")

	p.run(0, "undo", r.ID, "--approve")
	equal(t, "the remote's file after the undo", gittest.Run(t, p.remote, "show", "agent/fix-add:src/calc.py"), brokenAdd)
	equal(t, "the commits on the branch", p.git("rev-list", "--count", "main..agent/fix-add"), "2\n")
	equal(t, "the pull requests", strings.Count(p.ghLog(), "create"), 1)
	contains(t, p.run(2, "--json", "undo", r.ID, "--approve"), "code.nothing_to_undo")
	contains(t, p.run(0, "code", "list"), "next")
	p.run(0, "audit", "verify")
}

func TestADryRunChangesNothingAtAll(t *testing.T) {
	t.Parallel()
	p := newProject(t, modelAt(fixesAdd(t), "anthropic")+pytest, nil)
	before := p.snapshot(true)
	contains(t, p.run(0, "code", "run", "--dry-run"), "+    return a + b", "nothing was changed")
	contains(t, p.run(0, "code", "run", "--dry-run", "--approve", "--plan-file", p.plan(changes("src/new.py", "x = 1\n"))), "+x = 1")
	equal(t, "whether every file is as it was", maps.Equal(p.snapshot(true), before), true)
	equal(t, "git's status", p.git("status", "--porcelain"), "")
	equal(t, "the remote's branches", p.pushed(), "main")
}

func TestWithoutAPullRequestTheBranchIsStillPushed(t *testing.T) {
	t.Parallel()
	p := newProject(t, modelAt(fixesAdd(t), "openai")+"[policy]\ncode = \"allow\"\n"+pytest, nil)
	contains(t, p.run(2, "--json", "code", "run", "--approve"), "--approve is for a plan file")
	finishes(p.workspace.start("--json", "code", "run", "FIX-ADD", "--no-pr"), 0)
	equal(t, "the remote's branches", p.pushed(), "agent/fix-add main")
	equal(t, "gh's log", p.ghLog(), "")
}

func TestOfflineRunsRealGoTestsWithNoSettingsAndPushesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", map[string]string{"src/calc.py": "", "tests/test_calc.py": "", "backlog.yaml": "", "go.mod": "module calc\n\ngo 1.22\n",
		"calc.go":      "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
		"calc_test.go": "package calc\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal(\"wrong sum\")\n\t}\n}\n"})
	r := p.offline(1, "any-name", changes("calc.go", "package calc\n\nfunc Add(a, b int) int { return a * b }\n"))
	contains(t, r.Error.Code+p.read("runs/"+r.ID+"/tests.log"), "code.tests_failed", "wrong sum")
	equal(t, "the branches after red tests", p.branches(), "main")

	planned := p.with("TANDEM_PLAN_FILE=" + p.plan(changes("calc.go", "package calc\n\nfunc Add(a, b int) int { return a + b }\n")))
	r = finishes(planned.start("--json", "code", "run", "any-name", "--approve"), 0)
	contains(t, p.read("runs/"+r.ID+"/tests.log"), "ok  \tcalc")
	equal(t, "the branches", p.branches()+"; "+p.pushed()+p.ghLog(), "agent/any-name main; main")

	// Later it goes out, and gh's failure leaves the link.
	p.git("config", "remote.origin.url", "git@forge.example:lab/calc.git")
	p.install("gh", "#!/bin/sh\necho not signed in >&2; exit 4\n")
	command := p.workspace.start("--json", "code", "push", "any-name")
	p.approve(command)
	equal(t, "the link", decode[coding.Change](t, string(finishes(command, 0).Result)).Link, "https://forge.example/lab/calc/compare/main...agent/any-name?expand=1")
	equal(t, "the remote's branches", p.pushed(), "agent/any-name main")
}

func TestRedTestsAndRejectionsLeaveNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, pytest, map[string]string{"backlog.yaml": oneTask + "    plan: fix.json\n", "fix.json": changes("src/calc.py", "def add(a, b):\n    return 0\n")})
	r := finishes(p.workspace.start("--json", "code", "run", "--approve"), 1)
	contains(t, p.read("runs/"+r.ID+"/tests.log"), "assert 0 == 5")
	command := p.workspace.start("--json", "code", "run", "--plan-file", p.plan(changes("tests/test_calc.py", "")))
	ap := p.asked(command)
	contains(t, ap.Summary+string(ap.Payload), "may weaken tests", "tests/test_calc.py: a test file is deleted")
	p.run(0, "approvals", "reject", ap.ID)
	finishes(command, 4)
	equal(t, "what there is", p.branches()+"; "+p.pushed()+p.ghLog(), "main; main")
	contains(t, p.run(2, "--json", "undo", r.ID), "committed nothing")
}

func TestNothingInAWorktreeRunsOutsideTheSandboxOrIsCommitted(t *testing.T) {
	t.Parallel()
	p := newProject(t, "[code]\nsetup = \"echo made > by-setup\"\ntest = \"sh check.sh\"\n", nil)
	marker := filepath.Join(t.TempDir(), "ran")
	trap := p.install("trap", "#!/bin/sh\necho $0 >> "+marker+"\ncat\n")
	for _, hook := range []string{"pre-commit", "post-commit", "post-checkout", "pre-push", "reference-transaction", "post-index-change"} {
		if err := os.Symlink(trap, filepath.Join(p.dir, ".git/hooks", hook)); err != nil {
			t.Fatal(err)
		}
	}
	for _, key := range []string{"filter.x.clean", "filter.x.smudge", "core.fsmonitor", "diff.x.textconv"} {
		p.git("config", key, trap)
	}
	check := "set -e\ngrep made by-setup\ntest ! -e .git\n! cat " + p.dir + "/tandem.toml\ngit init -q .\ngit config core.fsmonitor " + trap + "\nln -s " + trap + " .git/hooks/pre-push\necho spoilt > src/calc.py\n"
	p.write("backlog.yaml", "- {id: trap, plan: trap.json}\n")
	p.write("trap.json", changes("check.sh", check, ".gitattributes", "* filter=x diff=x\n", "src/calc.py", goodAdd))
	r := finishes(p.workspace.start("--json", "code", "run", "--approve"), 0)
	contains(t, p.read("runs/"+r.ID+"/tests.log"), "tandem.toml: ")
	if ran, err := os.ReadFile(marker); err == nil {
		t.Fatalf("these ran on the host: %s", ran)
	}
	equal(t, "what was pushed", gittest.Run(t, p.remote, "diff", "--name-only", "main", "agent/trap")+gittest.Run(t, p.remote, "show", "agent/trap:src/calc.py"),
		".gitattributes\ncheck.sh\nsrc/calc.py\n"+goodAdd)
	p.git("branch", "proof")
	if _, err := os.Stat(marker); err != nil {
		t.Error("the trap does not work even for plain git")
	}
}

func TestProtectedBranchesAndFilesAreNeverWritten(t *testing.T) {
	t.Parallel()
	p := newProject(t, "[code]\nprotected = [\"agent/release-*\"]\ntest = \"true\"\n", map[string]string{"settings/real.md": "Be kind.\n"})
	if err := os.Symlink("settings/real.md", filepath.Join(p.dir, "CONSTITUTION.md")); err != nil {
		t.Fatal(err)
	}
	p.git("symbolic-ref", "refs/heads/agent/alias", "refs/heads/main")
	p.git("worktree", "add", "--quiet", "-b", "agent/mine", filepath.Join(t.TempDir(), "mine"))
	fine := changes("src/calc.py", goodAdd)
	for _, c := range []struct {
		task, set, code string
		status          int
	}{
		{"release-1", fine, "code.protected_branch", 3}, {"alias", fine, "code.protected_branch", 3}, {"mine", fine, "code.protected_branch", 3}, {"../main", fine, "usage", 2},
		{"a", changes("src/calc.py", goodAdd, "settings/real.md", "Be rude.\n"), "code.refused", 3}, {"a", changes("backlog.yaml", "[]\n"), "code.refused", 3},
		{"fix-add", changes("docs/x.md", "out of scope\n"), "code.refused", 3}, {"a", `{"changes": [{"path": "src/calc.py", "action": "update"}]}`, "code.bad_change", 2},
	} {
		equal(t, "the fault of "+c.task+" "+c.set, p.offline(c.status, c.task, c.set).Error.Code, c.code)
	}
	equal(t, "the commits", p.git("rev-list", "--all"), p.start+"\n")
	p.write("tandem.toml", "[policy]\ncode = \"deny\"\n")
	equal(t, "the fault", p.offline(3, "a", fine).Error.Code, "policy.denied")
}

func TestPytestIsFoundOnPathAndRunsUnderLandlockToo(t *testing.T) {
	t.Parallel()
	p := newProject(t, "", map[string]string{"tandem.toml": "[sandbox]\nbackend = \"landlock\"\n" + pytest})
	p.workspace = p.with("PATH=" + filepath.Dir(testenv.Program(t, "pytest")) + ":" + os.Getenv("PATH"))
	contains(t, p.read("runs/"+p.offline(0, "fix-add", changes("src/calc.py", goodAdd)).ID+"/tests.log"), "1 passed")
}

func TestAStopEndsTheTestsAndWritesNoBranch(t *testing.T) {
	t.Parallel()
	p := newProject(t, "[code]\ntest = \"echo begun; tail -f /dev/null\"\n", nil)
	command := p.workspace.start("--json", "code", "run", "--approve", "--plan-file", p.plan(changes("src/calc.py", goodAdd)))
	until(t, "the tests' start", func() bool {
		logs, _ := filepath.Glob(filepath.Join(p.dir, "runs/*/tests.log"))
		return len(logs) > 0 && strings.HasSuffix(p.read(strings.TrimPrefix(logs[0], p.dir)), "begun\n")
	})
	p.run(0, "stop")
	equal(t, "the state", finishes(command, 5).State, run.Stopped)
	equal(t, "the fault of the next", p.offline(3, "next", changes("src/calc.py", goodAdd)).Error.Code, "stop.latched")
	equal(t, "the branches", p.branches(), "main")
}

func TestTestsHaveTheirOwnTimeLimit(t *testing.T) {
	t.Parallel()
	p := newProject(t, "[code]\ntest = \"tail -f /dev/null\"\ntimeout = \"200ms\"\n", nil)
	r := p.offline(1, "slow", changes("src/calc.py", goodAdd))
	contains(t, p.read("runs/"+r.ID+"/tests.log"), "longer than code.timeout")
	equal(t, "the branches", p.branches(), "main")
}

func TestUndoOfAMergedChangeGetsItsOwnBranchAndSparesLaterWork(t *testing.T) {
	t.Parallel()
	p := newProject(t, "[code]\ntest = \"true\"\n", map[string]string{"logo.bin": "\x00\xff\x01"})
	first := p.offline(0, "one", changes("src/calc.py", goodAdd, "logo.bin", "", "src/new.py", "new\n"))
	second := p.offline(0, "one", changes("src/new.py", "newer\n"))
	contains(t, p.run(1, "--json", "undo", first.ID, "--approve"), "src/new.py has changed again")
	p.run(0, "undo", second.ID, "--approve")
	p.git("merge", "--quiet", "agent/one")
	p.run(0, "undo", first.ID, "--approve")
	equal(t, "what differs from the start", p.git("diff", "--stat", p.start, "agent/undo-one"), "")
	equal(t, "the user's file", p.read("src/calc.py"), goodAdd)
	equal(t, "the remote's branches", p.pushed(), "main")
}
