//go:build unix

package main

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/llm/llmtest"
	"tandem/internal/testenv"
)

const unitTests = `import unittest
from calc import add


class Sums(unittest.TestCase):
    def test_old(self):
        self.fail("an old failure")

    def test_zero(self):
        for a in (1, 2):
            with self.subTest(a=a):
                self.assertEqual(add(a, 0), a)
`

func TestUnittestRunsWithoutPytestAndOnlyItsNewFailuresCount(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t, edit("calc.py", "a - b", "1"), llmtest.Say("Done."), edit("calc.py", "return 1", "return a + b"), llmtest.Say("Mended."))
	p := plainRepository(t, model, map[string]string{"calc.py": brokenAdd, "tests/test_calc.py": unitTests, ".gitignore": ".venv\n"})
	p.sh(p.dir, testenv.Program(t, "python3")+" -m venv --without-pip .venv")
	command := p.workspace.start("--json", "code", "run", "make it add")
	shown := string(p.approve(command).Payload)
	finishes(command, 0)
	contains(t, model.Requests()[2].Last().Text, "these did not fail before: test_zero (test_calc.Sums", "(a=2)")
	contains(t, shown, "`python3 -m unittest discover -s tests` fails on it only in tests that failed before it too: test_old (")
	equal(t, "whether the old failure's output follows the diff", strings.Contains(shown, "an old failure"), false)
	contains(t, command.log.String(), "testing the base", "testing the change", "failed on the change, in test_old")
}

func TestTestsRunInTheEnvironmentThatPoetryKeepsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t, edit("calc.py", "a - b", "a + b"), llmtest.Say("Mended."))
	p := plainRepository(t, model, map[string]string{"calc.py": "import installed\n" + brokenAdd, "poetry.lock": "package = []\n",
		"test_calc.py":   "import unittest, calc\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5)\n",
		"pyproject.toml": "[tool.poetry]\nname = \"calc\"\nversion = \"1\"\npackage-mode = false\n"})
	bin, environments := t.TempDir(), t.TempDir()
	p.sh(bin, fmt.Sprintf("ln -s %s poetry; ln -s \"$(realpath %s)\" python", testenv.Program(t, "poetry"), testenv.Program(t, "python3")))
	p.workspace = p.with("PATH="+bin+":/usr/bin:/bin", "POETRY_VIRTUALENVS_PATH="+environments, "POETRY_KEYRING_ENABLED=false", "CONDA_PREFIX=",
		"POETRY_VIRTUALENVS_OPTIONS_NO_PIP=true", "VIRTUALENV_NO_PERIODIC_UPDATE=1")
	p.sh(p.dir, "poetry env use "+bin+"/python; cd "+environments+"/*/lib/python*/site-packages; touch installed.py")
	command := p.workspace.start("--json", "code", "run", "make it add")
	contains(t, string(p.approve(command).Payload), "has passed on it")
	finishes(command, 0)
}

func TestAReviewerIsToldOfNewTestsInAFileThatCannotBeLoaded(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(t, edit("tests/test_calc.py", "import gone\n", "import gone\n"+addTest), llmtest.Say("Done."))
	p := newProject(t, modelAt(model, "openai")+"[code]\nenv = {PYTEST_DISABLE_PLUGIN_AUTOLOAD = \"1\"}\n", map[string]string{"tests/test_calc.py": "import gone\n"})
	command := p.workspace.start("--json", "code", "run", "test add", "--no-push")
	contains(t, string(p.approve(command).Payload), "tests/test_calc.py cannot be loaded, so the tests that this change puts there were not run.")
	finishes(command, 0)
}

func TestTestsHaveALoopbackOfTheirOwnAndNotTheHosts(t *testing.T) {
	t.Parallel()
	const script = `import errno, socket
def attempt(name, do):
    try:
        do()
        print(name, "works")
    except OSError as error:
        print(name, errno.errorcode.get(error.errno))
def own():
    server = socket.create_server(("127.0.0.1", 0))
    socket.create_connection(("localhost", server.getsockname()[1]))
attempt("host", lambda: socket.create_connection(("127.0.0.1", %d)))
attempt("own", own)
attempt("udp", lambda: socket.socket(type=socket.SOCK_DGRAM).bind(("127.0.0.1", 0)))
attempt("unix", lambda: socket.socket(socket.AF_UNIX))
attempt("vsock", lambda: socket.socket(40))
attempt("sctp", lambda: socket.socket(proto=132))
attempt("pair", lambda: socket.socketpair(type=socket.SOCK_DGRAM))
`
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for backend, want := range map[string]string{"bubblewrap": "host ECONNREFUSED\nown works\nudp works\n", "landlock": "host EPERM\nown EPERM\nudp EPERM\n"} {
		p := newProject(t, "", map[string]string{"sockets.py": fmt.Sprintf(script, server.Addr().(*net.TCPAddr).Port),
			"tandem.toml": fmt.Sprintf("[code]\ntest = \"python3 sockets.py\"\n[sandbox]\nbackend = %q\npython = %q\n", backend, testenv.Program(t, "python3"))})
		r := p.offline(0, "fix-add", changes("src/calc.py", goodAdd))
		contains(t, p.read(filepath.Join("runs", r.ID, "tests.log")), want+"unix EPERM\nvsock EPERM\nsctp EPERM\npair EPERM\n")
	}
}

func TestALoopsBranchTakesCommentsInARepositoryWithNoRemote(t *testing.T) {
	t.Parallel()
	model := byTask(t, map[string][]llmtest.Step{"low": {propose("src/low", "1\n"), edit("src/low", "1", "2")}})
	p := newProject(t, modelAt(model, "openai")+"[policy]\ncode = \"allow\"\n[code]\ntest = \"true\"\n", map[string]string{"backlog.yaml": "- id: low\n"})
	p.git("remote", "rename", "origin", "later")
	finishes(p.workspace.start("--json", "code", "loop"), 0)
	waiting := func() gate.Approval { return ask[[]gate.Approval](p.workspace, 0, "approvals", "list")[0] }
	contains(t, waiting().Summary, "accept agent/low")
	contains(t, p.run(1, "--json", "code", "push", "low"), "has no remote origin")
	p.git("remote", "rename", "later", "origin") // the approval says that nothing leaves, and that must hold
	p.run(0, "approvals", "reject", waiting().ID, "--comment", "Make it two.")
	p.run(0, "approvals", "approve", waiting().ID)
	equal(t, "the branch, and what was pushed", p.git("show", "agent/low:src/low")+p.pushed(), "2\nmain")
}
