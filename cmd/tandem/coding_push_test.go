//go:build unix

package main

import (
	"testing"
	"time"

	"tandem/internal/git/gittest"
	"tandem/internal/llm/llmtest"
)

func TestAChangeNeverLeavesInsideAnothersPush(t *testing.T) {
	t.Parallel()
	p := newProject(t, "[code]\ntest = \"true\"\n", map[string]string{"backlog.yaml": "- id: low\n- {id: high, depends_on: low}\n"})
	low := p.offline(0, "low", changes("src/low", "not to be sent\n"))
	p.offline(0, "high", changes("src/high", "fine\n"))
	push := p.workspace.start("--json", "code", "push", "high")
	ap := p.asked(push)

	// Looking at a branch does not let it go.
	p.git("switch", "--quiet", "--create", "review", "agent/high")
	p.run(3, "approvals", "approve", ap.ID)
	equal(t, "the fault", finishes(push, 3).Error.Code, "code.out_of_turn")
	p.git("switch", "--quiet", "main")

	// Nor does moving it on.
	p.run(0, "undo", low.ID, "--approve")
	p.run(3, "approvals", "approve", p.pending().ID)
	equal(t, "the remote's branches", p.pushed(), "main")

	p.git("merge", "--quiet", "agent/low")
	p.run(0, "approvals", "approve", p.pending().ID)
	equal(t, "the remote's branches once a person has merged the lower one", p.pushed(), "agent/high main")
}

func TestAPushShowsAllThatItSendsAndAnUndoVoidsIt(t *testing.T) {
	t.Parallel()
	p := newProject(t, "[code]\ntest = \"sh check.sh\"\n", map[string]string{"check.sh": "false\n", "backlog.yaml": "- {id: a, plan: a.json}\n", "a.json": changes("src/second", "2\n")})
	p.offline(0, "a", changes("check.sh", "true\n"))
	second := finishes(p.workspace.start("--json", "code", "run", "a", "--approve"), 0)
	equal(t, "the remote's branches after a change on top of an offline one", p.pushed(), "main")

	push := p.workspace.start("--json", "code", "push", "a")
	ap := p.asked(push)
	contains(t, string(ap.Payload), `"title":"check.sh"`, `"title":"src/second"`, "check.sh: it decides how the tests are run")
	p.run(0, "undo", second.ID, "--approve")
	p.run(1, "approvals", "approve", ap.ID)
	equal(t, "the fault", finishes(push, 1).Error.Code, "code.moved")
	equal(t, "what has left", p.pushed()+p.ghLog(), "main")

	push = p.workspace.start("--json", "code", "push", "a")
	p.approve(push)
	finishes(push, 0)
	equal(t, "what was pushed", gittest.Run(t, p.remote, "diff", "--name-only", "main", "agent/a"), "check.sh\n")
}

func TestARemoteThatIsAFolderGetsNoPullRequestElsewhere(t *testing.T) {
	t.Parallel()
	p := newProject(t, "[code]\ntest = \"true\"\nremote = \"shelf\"\n", map[string]string{"backlog.yaml": "- {id: a, plan: a.json}\n", "a.json": changes("src/new", "1\n")})
	p.git("remote", "add", "shelf", p.remote)
	contains(t, p.run(0, "code", "run", "a", "--approve"), "The remote has no web page")
	equal(t, "what has left", p.pushed()+p.ghLog(), "agent/a main")
}

func TestAKeptBranchIsPushedThroughAServer(t *testing.T) {
	t.Parallel()
	p := newProject(t, "[code]\ntest = \"true\"\n", nil)
	p.offline(0, "kept", changes("src/new", "1\n"))
	_, url := p.serving()
	afar := p.afar(url, "grace", "operator")
	contains(t, afar.run(2, "--json", "code", "push", "lost"), "there is no branch agent/lost")
	push := afar.start("--json", "code", "push", "kept")
	ap := p.asked(push)
	equal(t, "the remote's branches before the approval", p.pushed(), "main")
	afar.run(0, "approvals", "approve", ap.ID)
	finishes(push, 0)
	equal(t, "the remote's branches", p.pushed(), "agent/kept main")
}

func TestPruningKeepsTheConversationOfAPushThatWaits(t *testing.T) {
	t.Parallel()
	model := byTask(t, map[string][]llmtest.Step{"fix-add": {propose("src/calc.py", goodAdd), propose("src/calc.py", goodAdd+"# sum\n")}})
	p := newProject(t, modelAt(model, "openai")+"[code]\ntest = \"true\"\n", nil)
	change := p.workspace.start("--json", "code", "run", "fix-add", "--no-push")
	p.approve(change)
	finishes(change, 0)
	push := p.workspace.start("--json", "code", "push", "fix-add")
	ap := p.asked(push)

	contains(t, p.run(0, "runs", "prune", "--before", time.Now().Format(time.RFC3339Nano), "--yes"), "Old, but kept", "Runs removed: 0")
	p.run(0, "approvals", "reject", ap.ID, "--comment", "Say what it is.")
	p.approve(push)
	finishes(push, 0)
	contains(t, gittest.Run(t, p.remote, "show", "agent/fix-add:src/calc.py"), "# sum")
}
