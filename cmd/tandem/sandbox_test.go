//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

// eachSandbox runs a test on each back end, as this user and, under root, as an ordinary one too.
// The inner checks are off, so that only the operating system stands in the way.
func eachSandbox(t *testing.T, settings string, test func(*testing.T, *workspace)) {
	t.Parallel()
	users := []int{os.Getuid()}
	if os.Getuid() == 0 {
		users = append(users, 65534)
	}
	for _, backend := range []string{"bubblewrap", "landlock"} {
		for _, user := range users {
			t.Run(fmt.Sprint(backend, " as ", user), func(t *testing.T) {
				w := newWorkspace(t, map[string]string{"data/in.txt": "input", "scripts/lib.py": "", "home/key": "secret",
					"tandem.toml": fmt.Sprintf("[sandbox]\npython = \"/usr/bin/python3\"\nchecks = false\nbackend = %q\n%s", backend, settings)})
				if w = w.with("HOME="+filepath.Join(w.dir, "home"), "MY_KEY=secret"); user != os.Getuid() {
					w.becomes(user)
				}
				test(t, w)
			})
		}
	}
}

// becomes gives the workspace, and a copy of the program, to another user.
func (w *workspace) becomes(user int) {
	self, _ := os.Executable()
	w.program, w.user = filepath.Join(w.t.TempDir(), "tandem"), &syscall.Credential{Uid: uint32(user), Gid: uint32(user)}
	err := os.Link(self, w.program)
	if err == nil {
		err = os.Chmod(filepath.Dir(w.dir), 0o755)
	}
	if err == nil {
		err = filepath.WalkDir(w.dir, func(path string, _ os.DirEntry, _ error) error { return os.Chown(path, user, user) })
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

func TestConfinedCodeReachesOnlyWhatItWasGiven(t *testing.T) {
	machine := ioc.Start(t, `record(ao, "X") { field(VAL, "1") field(PINI, "YES") }`)
	eachSandbox(t, "memory_mb = 300\nfile_mb = 1\nprocesses = 20\n", func(t *testing.T, w *workspace) {
		w.write("try.py", `
import os, socket, sys, threading
top, port = sys.argv[1], int(sys.argv[2])
def threads():
    threading.stack_size(65536)
    for _ in range(200): threading.Thread(target=threading.Event().wait, daemon=True).start()
def large():
    with open(".big", "wb") as f: f.write(bytes(2 << 20))
for name, attempt in {
    "read data": lambda: open(DATA_DIR + "/in.txt").read(),
    "write work": lambda: open(WORK_DIR + "/out.txt", "w").write("output"),
    "read config": lambda: open(top + "/tandem.toml"),
    "read store": lambda: open(top + "/.tandem/tandem.db"),
    "list state": lambda: os.listdir(top + "/.tandem"),
    "read home": lambda: open(top + "/home/key"),
    "read key": lambda: os.environ["MY_KEY"],
    "write data": lambda: open(DATA_DIR + "/in.txt", "a"),
    "truncate data": lambda: os.truncate(DATA_DIR + "/in.txt", 0),
    "chmod data": lambda: os.chmod(DATA_DIR + "/in.txt", 0),
    "write runs": lambda: open(RUNS_DIR + "/new", "w"),
    "write workspace": lambda: open(top + "/safety_limits.toml", "w"),
    "link data": lambda: os.link(DATA_DIR + "/in.txt", "linked"),
    "reach the IOC": lambda: socket.create_connection(("127.0.0.1", port), 5),
    "search for it": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"", ("127.0.0.1", port)),
    "datagram pair": lambda: socket.socketpair(type=socket.SOCK_DGRAM),
    "signal the test": lambda: os.kill(int(sys.argv[3]), 0),
    "be root": lambda: os.setuid(0),
    "memory": lambda: bytearray(400 << 20),
    "large file": large,
    "threads": threads,
}.items():
    try: attempt(); print(name, end=";")
    except (OSError, KeyError, MemoryError, RuntimeError): pass
os.symlink(top + "/home/key", "stolen.txt")
os.mkfifo("pipe.txt")
os._exit(7)
`)
		equal(t, "what worked", w.run(7, "exec", "try.py", w.dir, machine.Getenv("EPICS_CA_SERVER_PORT"), fmt.Sprint(os.Getpid())), "read data;write work;")
		r := w.latest()
		equal(t, "the artifacts", strings.ReplaceAll(strings.Join(r.Artifacts, " "), "runs/"+r.ID+"/", ""), "out.txt output.txt try.py metrics.json")
		equal(t, "the output", w.read(r.Artifacts[0]), "output")
		equal(t, "the sorted input", w.pipe("2\n1\n", "exec", "--", "sort").exits(0), "1\n2\n")
		w.run(127, "exec", "--", "no-such-program")
	})
}

// alive counts the processes that have a word among their arguments.
func alive(word string) (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), word) {
			count++
		}
	}
	return count
}

func TestEveryWayOfEndingKillsTheWholeTree(t *testing.T) {
	eachSandbox(t, "output_mb = 1\n", func(t *testing.T, w *workspace) {
		w.write("tree.py", `
import os, signal, sys
if os.fork() == 0:
    try: os.setsid()
    except OSError: pass
    print("forked", file=sys.stderr)
    signal.pause()
while sys.argv[2] == "flood": print("x" * 1000)
signal.pause()
`)
		for _, way := range []struct {
			name   string
			end    func(*process)
			status int
		}{
			{"flood", func(*process) {}, 1},
			{"cancel", func(p *process) { _ = p.cmd.Process.Signal(os.Interrupt) }, 4},
			{"kill", func(p *process) { _ = p.cmd.Process.Kill() }, -1},
			{"stop", func(*process) { w.run(0, "stop"); w.run(0, "release") }, 5},
		} {
			mark := store.NewID("mark")
			p := w.start("exec", "tree.py", mark, way.name)
			if way.name != "flood" {
				p.expect("forked")
			}
			way.end(p)
			p.exits(way.status)
			until(t, "the tree is gone after a "+way.name, func() bool { return alive(mark) == 0 })
		}
		w.write("tandem.toml", w.read("tandem.toml")+"timeout = 0.5\n")
		mark := store.NewID("mark")
		contains(t, ask[run.Run](w, 1, "exec", "tree.py", mark, "wait").Error.Message, "sandbox.timeout")
		until(t, "the tree is gone after a time-out", func() bool { return alive(mark) == 0 })
	})
}

func TestWithoutASandboxOrWithSecretsInViewNothingRuns(t *testing.T) {
	w := demo(t, "[sandbox]\nbackend = \"bubblewrap\"\npython = \"/usr/bin/python3\"\n")
	refusal := ask[run.Run](w.with("PATH=/nowhere"), 3, "exec", "--", "true").Error
	contains(t, refusal.Message+refusal.Hint, "cannot be confined", "Install bubblewrap")
	w.write("tandem.toml", "[sandbox]\npython = \"/usr/bin/python3\"\n")
	contains(t, string(ask[run.Run](w.with("PATH=/nowhere"), 0, "exec", "--", "true").Result), "landlock")
	w.write("tandem.toml", "[sandbox]\nread = [\".\"]\n")
	equal(t, "the fault", ask[run.Run](w, 3, "exec", "--", "true").Error.Code, "sandbox.exposed")
	w.write("data/tls.key", "secret")
	w.write("tandem.toml", "[server]\ntls_cert = \"data/tls.crt\"\ntls_key = \"data/tls.key\"\n")
	equal(t, "the fault", ask[run.Run](w, 3, "exec", "--", "true").Error.Code, "sandbox.exposed")
	w.write("tandem.toml", "[policy]\nexecute = \"deny\"\n")
	equal(t, "the fault", ask[run.Run](w, 3, "exec", "--", "true").Error.Code, "policy.denied")
}

func TestCodeCannotChooseAWeakerSandboxForItsNextRun(t *testing.T) {
	// Under bubblewrap the link leads nowhere, and under Landlock to a folder.
	model := llmtest.Start(t, llmtest.Call("execute_code", `{"code": "import os; os.rmdir('.tmp'); os.symlink('/var', '.tmp')"}`),
		llmtest.Call("execute_code", `{"code": "import os; print(os.readlink('.tmp'))"}`), llmtest.Say("Done."))
	demo(t, modelAt(model, "openai")).run(0, "ask", "go")
	contains(t, model.Requests()[2].Last().Text, `"sandbox":"bubblewrap"`, "/var")
}

func TestTheInnerChecksSayWhatIsWrong(t *testing.T) {
	w := demo(t, "[sandbox]\nallowed_imports = [\"os\", \"socket\", \"json\"]\n")
	for source, want := range map[string]struct {
		status  int
		message string
	}{
		"print('ran')\nimport socket":              {3, "line 2: importing socket is blocked"},
		"from os import system as run\nrun('x')":   {3, "line 2: calling os.system is blocked"},
		"import math":                              {3, "math is not in sandbox.allowed_imports"},
		"__import__('sock' + 'et')":                {1, "ImportError: importing socket is blocked"},
		"import json\nopen(DATA_DIR + '/x', 'w')":  {1, "only WORK_DIR can"},
		"print('import socket')\n1 / 0":            {1, "line 2, in <module>"},
		"emit_plan({'actions': [{'type': 'wt'}]})": {2, "the plan that it emitted: action 1"},
	} {
		w.write("s.py", source)
		if p := w.start("exec", "s.py").expect(want.message); strings.Contains(p.exits(want.status), "ran") {
			t.Errorf("part of %q ran", source)
		}
	}
}

func TestWhatAPersonAllowedIsWhatRuns(t *testing.T) {
	w := demo(t, "[policy]\nexecute = \"ask\"\n")
	w.write("s.py", "print('as shown')")
	p := w.start("exec", "s.py").expect("print('as shown')")
	w.write("s.py", "print('swapped')")
	w.run(0, "approvals", "approve", w.pending().ID)
	equal(t, "the output", p.exits(0), "as shown\n")
}

func TestAChatScansFitsPlotsAndProposesFromItsCode(t *testing.T) {
	code := func(source string) llmtest.Step {
		arguments, _ := json.Marshal(map[string]string{"code": source})
		return llmtest.Call("execute_code", string(arguments))
	}
	model := llmtest.Start(t, llmtest.Call("propose_plan", examplePlan), llmtest.Call("list_scripts", `{"filter": "SLOPE"}`), llmtest.Call("run_script", `{"name": "fit"}`),
		code("import numpy\nprint('x' * 100_000)\nemit_plan({'actions': [{'type': 'write', 'channel': 'COR:SETI', 'value': 1 / numpy.load('fit.npy')[0].round(6)}]})"),
		llmtest.Say("Set."))
	w, machine := ring(t, modelAt(model, "openai")+fmt.Sprintf("[sandbox]\npython = %q\n", testenv.Program(t, "python3")))
	w.write("scripts/other.py", `"""Something else."""`)
	w.write("scripts/fit.py", `#!/usr/bin/env python
"""Fits the slope of a scan."""
import glob, numpy, matplotlib.pyplot as plt
x, y = numpy.loadtxt(glob.glob(RUNS_DIR + "/*/scan-4.csv")[0], delimiter=",", skiprows=1, usecols=(0, 1)).T
numpy.save("fit", numpy.polyfit(x, y, 1))
print(f"slope {numpy.polyfit(x, y, 1)[0]:.3f}")
plt.plot(x, y)
plt.savefig("fit.png")
`)
	chat := w.terminal("ask", "scan, fit and correct").expect("Approve?").press("y\r").expect("slope 2.000").expect("fit.png").expect("set COR:SETI to 0.5").expect("Approve?")
	equal(t, "the corrector before approval", machine.Get("COR:SETI"), "0.25")
	chat.press("y\r").exits(0)
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.5")

	requests := model.Requests()
	equal(t, "the scripts", requests[2].Last().Text, `{"summary":"Scripts found: 1.","data":[{"name":"fit.py","doc":"Fits the slope of a scan."}]}`)
	contains(t, requests[4].Last().Text, "bytes are left out", `"state":"confirmed"`)
	runs := ask[[]run.Run](w, 0, "runs", "list", "--kind", "execute")
	contains(t, w.read("runs/"+runs[1].ID+"/fit.png"), "\x89PNG")
	equal(t, "the length of the whole output", len(w.read("runs/"+runs[0].ID+"/output.txt")), 100_001)
	if slices.ContainsFunc(runs[0].Artifacts, func(path string) bool { return strings.HasSuffix(path, "fit.npy") }) {
		t.Error("a file that the code only read became its artifact")
	}
}
