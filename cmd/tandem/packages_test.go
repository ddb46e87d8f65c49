//go:build linux

package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/llm/llmtest"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/security"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

func zipped(files map[string]string) string {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for name, text := range files {
		file, _ := archive.Create(name)
		_, _ = io.WriteString(file, text)
	}
	_ = archive.Close()
	return content.String()
}

// wheel adds a real wheel to the workspace's wheels/. Its module prints its version, and the test fails if its start-up code ever runs unconfined.
func (w *workspace) wheel(name, version string, requires ...string) {
	info, metadata := name+"-"+version+".dist-info/", fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version)
	for _, requirement := range requires {
		metadata += "Requires-Dist: " + requirement + "\n"
	}
	files, record := map[string]string{name + ".py": fmt.Sprintf("print(%q)\n", name+" "+version), info + "METADATA": metadata,
		info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}, info+"RECORD,,\n"
	files[name+".pth"] = fmt.Sprintf("import os; os.path.exists(%q) and open(%q, 'w')\n", filepath.Join(w.dir, "wheels"), filepath.Join(w.dir, "unconfined"))
	w.t.Cleanup(func() {
		if _, err := os.Stat(filepath.Join(w.dir, "unconfined")); err == nil {
			w.t.Error("a wheel's code ran outside the sandbox")
		}
	})
	for path, text := range files {
		sum := sha256.Sum256([]byte(text))
		record += fmt.Sprintf("%s,sha256=%s,%d\n", path, base64.RawURLEncoding.EncodeToString(sum[:]), len(text))
	}
	files[info+"RECORD"] = record
	w.write(fmt.Sprintf("wheels/%s-%s-py3-none-any.whl", name, version), zipped(files))
}

// barePython gives the settings of a Python with no packages, and of installers that use a folder of wheels.
func barePython(t *testing.T, wheels string) string {
	folder := t.TempDir()
	if out, err := exec.Command(testenv.Program(t, "python"), "-m", "venv", "--without-pip", folder).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	return fmt.Sprintf("[sandbox]\npython = %q\n[env]\nuv = %q\npoetry = %q\nwheels = %q\n", filepath.Join(folder, "bin/python"), testenv.Program(t, "uv"), testenv.Program(t, "poetry"), wheels)
}

func stocked(t *testing.T, settings string) *workspace {
	w := demo(t, settings+barePython(t, "wheels"))
	w.wheel("optics", "1.0", "lattice<2")
	w.wheel("lattice", "1.0")
	w.wheel("lattice", "2.0")
	w.write("use.py", "import optics\n")
	return w
}

func TestAChatScansACorrectorAndFitsItAfterAnApprovedInstall(t *testing.T) {
	code, _ := json.Marshal(map[string]string{"code": `import glob, numpy, matplotlib.pyplot as plt
x, y = numpy.loadtxt(glob.glob(RUNS_DIR + "/*/scan-1.csv")[0], delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
print(f"slope {numpy.polyfit(x, y, 1)[0]:.3f}")
plt.plot(x, y); plt.savefig("fit.png")`})
	model := llmtest.Start(t, llmtest.Call("propose_plan", `{"actions": [{"type": "scan", "channel": "COR", "start": -1, "stop": 1, "steps": 5, "read": ["BPM"]}]}`),
		llmtest.Say("Scanned."), llmtest.Call("execute_code", string(code)), llmtest.Say("Fitted."))
	t.Parallel()
	machine := ioc.Start(t, `record(ao, "COR") { field(PINI, "YES") field(VAL, "0") field(FLNK, "BPM") } record(calc, "BPM") { field(INPA, "COR") field(CALC, "2.5*A+1") }`)
	w := newWorkspace(t, map[string]string{"safety_limits.toml": "[COR]\nmin = -2\nmax = 2\n",
		"tandem.toml": modelAt(model, "openai") + "[control]\nsystem = \"epics\"\ntimeout = 30\n" + barePython(t, filepath.Join(testenv.Root(), ".tools/wheels"))}, machine.Env()...)
	chat := w.terminal("chat").expect("›").press("scan it\r")
	w.run(0, "approvals", "approve", w.pending().ID)
	chat.expect("Scanned.").expect("›").press("fit that and plot it\r").expect("Not installed: numpy, matplotlib").expect("pillow")
	w.run(0, "approvals", "approve", w.pending().ID)
	model.Await(4)
	chat.expect("slope 2.500").expect("▀").expect("fit.png").expect("Fitted.")
	contains(t, w.read("packages.lock"), "# wanted: numpy", "--hash=sha256:")
}

func TestAMissingPackageIsInstalledOnlyOnApprovalAndCanBeUndone(t *testing.T) {
	w := stocked(t, "")
	first := ask[run.Run](w, 0, "env", "add", "lattice==1.0", "--approve")
	declined := w.start("exec", "use.py")
	w.run(0, "approvals", "reject", w.pending().ID)
	declined.expect("These packages are available: lattice").exits(1)

	w.write("late.py", "def later():\n    import optics\nprint('before')\nlater()\n")
	script := w.start("exec", "late.py")
	approval := w.pending()
	contains(t, w.run(0, "approvals", "show", approval.ID), "optics")
	w.run(0, "approvals", "approve", approval.ID)
	equal(t, "the output", script.exits(0), "before\nbefore\noptics 1.0\n")
	contains(t, w.run(0, "audit", "list"), "install.started")
	contains(t, w.run(0, "--json", "errors", "list"), `"recovery":"proposed a repair"`)

	contains(t, ask[run.Run](w, 1, "undo", first.ID, "--approve").Error.Message, "has changed since")
	w.run(0, "undo", approval.Run, "--approve")
	contains(t, w.run(0, "runs", "show", approval.Run), "has since undone this run")
	equal(t, "the packages", fmt.Sprint(ask[python.Health](w, 0, "env", "check").Packages), "map[lattice:1.0]")
	contains(t, ask[run.Run](w, 1, "undo", approval.Run, "--approve").Error.Message, "already as it was")

	piped := w.pipe("input", "exec", "use.py")
	w.run(0, "approvals", "approve", w.pending().ID)
	piped.expect("used up standard input").exits(1)
}

func TestAConflictIsExplainedAndItsResolutionNeedsAPerson(t *testing.T) {
	w := stocked(t, "[policy]\ninstall = \"allow\"\n")
	w.run(0, "env", "create", "lattice>=2")
	adding := w.start("env", "add", "optics", "--approve")
	approval := w.pending()
	contains(t, strings.Join(strings.Fields(w.run(0, "approvals", "show", approval.ID)), " "), "A conflict", " on lattice<2", "lattice 2.0 1.0")
	w.run(0, "approvals", "approve", approval.ID)
	adding.exits(0)
	contains(t, ask[run.Run](w, 1, "env", "add", "optics", "lattice>=2").Error.Message, " on lattice<2")
	equal(t, "an option", ask[run.Run](w, 2, "env", "add", "--", "--pre").Error.Code, "env.bad_requirement")
	w.run(0, "env", "remove", "optics")
	equal(t, "the packages", fmt.Sprint(ask[python.Health](w, 0, "env", "check").Packages), "map[lattice:1.0]")
}

func TestOnlyWheelsWithTheLockedHashAreInstalled(t *testing.T) {
	w := stocked(t, "")
	built := filepath.Join(w.dir, "built")
	w.write("wheels/source-1.0.zip", zipped(map[string]string{"source-1.0/setup.py": fmt.Sprintf("open(%q, 'w')", built)}))
	equal(t, "a source package", ask[run.Run](w, 1, "env", "add", "source", "--approve").Error.Code, "env.unresolved")
	if _, err := os.Stat(built); err == nil {
		t.Error("its setup.py ran")
	}
	adding := w.with("UV_NO_CACHE=1").start("env", "add", "optics")
	approval := w.pending()
	w.wheel("optics", "1.0", "lattice<2", "lattice>0")
	w.run(0, "approvals", "approve", approval.ID)
	adding.expect("Hash mismatch").exits(1)
	equal(t, "managed", ask[python.Health](w, 0, "env", "check").Managed, false)

	w.write("tandem.toml", w.read("tandem.toml")+"[policy]\ninstall = \"deny\"\n")
	w.start("exec", "use.py").expect(`policy.install is "deny"`).exits(1)
}

func TestASourcePackageRunsNoCodeBeforeAPersonAllowsIt(t *testing.T) {
	w := stocked(t, "")
	w.write("tandem.toml", w.read("tandem.toml")+"wheels_only = false\n")
	built, wheel := filepath.Join(w.dir, "built"), "source-1.0-py3-none-any.whl"
	w.wheel("source", "1.0")
	if err := os.Rename(filepath.Join(w.dir, "wheels", wheel), filepath.Join(w.dir, wheel)); err != nil {
		t.Fatal(err)
	}
	w.write("wheels/source-1.0.zip", zipped(map[string]string{
		"source-1.0/pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = \"own\"\nbackend-path = [\".\"]\n",
		"source-1.0/own.py": fmt.Sprintf("import shutil\nopen(%q, 'w')\ndef build_wheel(to, *_, **__):\n    shutil.copy(%q, to)\n    return %q\n",
			built, filepath.Join(w.dir, wheel), wheel)}))
	w.write("s.py", "import source\n")
	script := w.start("exec", "s.py")
	approval := w.pending()
	if _, err := os.Stat(built); err == nil {
		t.Fatal("its build code ran before anyone was asked")
	}
	contains(t, w.run(0, "approvals", "show", approval.ID), "outside the sandbox")
	w.run(0, "approvals", "approve", approval.ID)
	w.run(0, "approvals", "approve", w.pending().ID)
	equal(t, "the output", script.exits(0), "source 1.0\n")
}

func TestInstallsThatAreApprovedTogetherLoseNothing(t *testing.T) {
	w := stocked(t, "[policy]\ninstall = \"allow\"\n")
	w.wheel("a", "1.0")
	w.wheel("b", "1.0")
	first, second := w.start("env", "add", "a"), w.start("env", "add", "b")
	first.exits(0)
	second.exits(0)
	equal(t, "the packages", fmt.Sprint(ask[python.Health](w, 0, "env", "check").Packages), "map[a:1.0 b:1.0]")
}

func TestTheSameInstallIsNotAskedAboutAgain(t *testing.T) {
	w := stocked(t, "")
	w.write("s.py", "import Lattice\n")
	script, adding := w.start("exec", "s.py"), w.start("env", "add", "lattice")
	var both []gate.Approval
	until(t, "two pending approvals", func() bool { both = ask[[]gate.Approval](w, 0, "approvals", "list"); return len(both) == 2 })
	w.run(0, "approvals", "approve", both[0].ID)
	w.run(0, "approvals", "approve", both[1].ID)
	contains(t, adding.exits(0), "`tandem undo ")
	script.expect("lattice is installed, but does not have the module").exits(1)
}

func TestAScriptImportsItsNeighboursInAFolder(t *testing.T) {
	w := stocked(t, "[policy]\ninstall = \"deny\"\n")
	w.write("scripts/orbit/fit.py", "import _model\n")
	w.write("scripts/orbit/_model.py", "print('beside it')\n")
	equal(t, "the output", w.run(0, "exec", "scripts/orbit/fit.py"), "beside it\n")
	w.run(0, "env", "check")
}

func TestABrokenEnvironmentIsFoundAndRebuiltFromItsLock(t *testing.T) {
	w := stocked(t, "")
	w.write("scripts/a.py", "import _shared, json\ntry:\n    import optional\nexcept ImportError:\n    pass\ndef f():\n    import optics\n")
	w.write("scripts/_shared.py", "")
	equal(t, "what is missing", fmt.Sprint(ask[python.Health](w, 1, "env", "check").Missing), "map[scripts/a.py:[optics]]")
	repair := w.start("env", "repair", "--approve") // the name is a guess, so it is asked about all the same
	w.run(0, "approvals", "approve", w.pending().ID)
	repair.exits(0)
	lock := w.read("packages.lock")

	installed, _ := filepath.Glob(filepath.Join(w.dir, ".venvs/*/lib/*/site-packages/optics.py"))
	testenv.WriteFiles(t, "/", map[string]string{installed[0]: "damaged"})
	contains(t, w.run(1, "env", "check"), "files of optics have been changed")
	w.run(0, "env", "repair", "--approve")
	w.run(0, "env", "check")

	_ = os.RemoveAll(filepath.Join(w.dir, ".venvs"))
	script := w.start("exec", "use.py")
	w.run(0, "approvals", "approve", w.pending().ID)
	equal(t, "the output", script.exits(0), "optics 1.0\n")
	equal(t, "the lock", w.read("packages.lock"), lock)
}

func TestAProjectsOwnLockIsInstalledByItsOwnTool(t *testing.T) {
	t.Parallel()
	for tool, source := range map[string]string{"poetry": "[[tool.poetry.source]]\nname = \"own\"\nurl = %q\n", "uv": "[[tool.uv.index]]\ndefault = true\nurl = %q\n"} {
		t.Run(tool, func(t *testing.T) {
			w := stocked(t, "")
			index := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
				if name := filepath.Base(r.URL.Path); strings.HasSuffix(name, ".whl") {
					http.ServeFile(to, r, filepath.Join(w.dir, "wheels", name))
					return
				}
				to.Header().Set("Content-Type", "text/html")
				const file = "lattice-1.0-py3-none-any.whl"
				fmt.Fprintf(to, `<a href="/%s#sha256=%x">%[1]s</a>`, file, sha256.Sum256([]byte(w.read("wheels/"+file))))
			}))
			defer index.Close()
			w.write("pyproject.toml", "[project]\nname = \"lab\"\nversion = \"1\"\nrequires-python = \">=3.9\"\ndependencies = [\"lattice\"]\n"+fmt.Sprintf(source, index.URL))
			lock := exec.Command(testenv.Program(t, tool), "lock")
			lock.Dir, lock.Env = w.dir, append(w.env, "POETRY_KEYRING_ENABLED=false", "POETRY_VIRTUALENVS_CREATE=false", "PATH="+filepath.Dir(lock.Path)+":/usr/bin:/bin")
			if out, err := lock.CombinedOutput(); err != nil {
				t.Fatal(err, string(out))
			}
			w.run(0, "env", "create", "--approve")
			health := ask[python.Health](w, 0, "env", "check")
			equal(t, "the environment", fmt.Sprint(health.Project, health.Packages), tool+".lockmap[lattice:1.0]")
			if tool == "poetry" { // what is added goes into its own files, which has a test of its own
				return
			}
			contains(t, ask[run.Run](w, 1, "env", "add", "lattice>=2", "--approve").Error.Message, "lattice==1.0")
			w.run(0, "env", "add", "optics", "--approve")
			equal(t, "the output", w.run(0, "exec", "use.py"), "optics 1.0\n")
		})
	}
}

func TestSecurityFindsAndMendsWhatIsOpen(t *testing.T) {
	w := stocked(t, "")
	for _, finding := range ask[[]security.Finding](w, 0, "security", "check") {
		equal(t, finding.Message, finding.Verdict, security.OK)
	}
	clean := w.read("tandem.toml")
	w.write("tandem.toml", clean+"[server]\nlisten = \"0.0.0.0:8750\"\n[models.m]\nprovider = \"openai\"\nmodel = \"m\"\nheaders = {api-key = \"hunter2\"}\n")
	_, _ = os.Chmod(filepath.Join(w.dir, "safety_limits.toml"), 0o666), os.Chmod(filepath.Join(w.dir, ".tandem"), 0o775)
	report := w.run(1, "security", "check")
	contains(t, report, "any user can change safety_limits.toml", "any user can read .tandem", "holds a key", "tokens travel in the clear", "bubblewrap held")
	if strings.Contains(report+w.run(0, "audit", "export"), "hunter2") {
		t.Error("the key was repeated")
	}

	w.write("tandem.toml", clean)
	w.run(0, "env", "add", "lattice==1.0", "--approve")
	record := `{"id": "%s", "summary": "It explodes", %s "affected": [{"package": {"ecosystem": "PyPI", "name": "Lattice"}, "ranges": [{"type": "ECOSYSTEM", "events": [%s]}]}]}`
	records := map[string]string{"a.json": fmt.Sprintf(record, "A", "", `{"fixed": "1.10"}, {"introduced": "0"}`), "b.json": fmt.Sprintf(record, "B", "", `{"introduced": "0.1"}, {"fixed": "1.0"}`),
		"c.json": fmt.Sprintf(record, "C", `"withdrawn": "2025-01-01T00:00:00Z",`, `{"introduced": "0"}`), "d.json": fmt.Sprintf(record, "D", "", `{"introduced": "0.9"}, {"last_affected": "1.0.0"}`)}
	w.write("all.zip", zipped(records))
	offline := w.run(1, "--json", "security", "scan", "--database", "all.zip")
	equal(t, "the advisories", fmt.Sprint(decode[[]security.Vulnerability](t, offline)), "[{lattice 1.0 A [] It explodes 1.10} {lattice 1.0 D [] It explodes }]")
	service := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); r.URL.Path + string(body) {
		case `/v1/query{"package":{"ecosystem":"PyPI","name":"lattice"},"version":"1.0"}`:
			fmt.Fprintf(to, `{"vulns": [%s], "next_page_token": "2"}`, records["a.json"])
		case `/v1/query{"package":{"ecosystem":"PyPI","name":"lattice"},"page_token":"2","version":"1.0"}`:
			fmt.Fprintf(to, `{"vulns": [%s]}`, records["d.json"])
		default:
			http.Error(to, "{}", http.StatusServiceUnavailable)
		}
	}))
	defer service.Close()
	w.write("tandem.toml", clean+fmt.Sprintf("osv = %q\n", service.URL))
	equal(t, "the service's advisories", w.run(1, "--json", "security", "scan"), offline)

	repair := w.start("security", "repair")
	w.run(0, "approvals", "approve", w.pending().ID)
	contains(t, repair.exits(0), "No longer true")
	w.run(0, "security", "check")
	contains(t, w.run(0, "security", "scan", "--database", "all.zip"), "in 1 packages: 0")
	w.start("security", "scan").expect("nothing is known").exits(1)
	actions := map[string]int{}
	for _, entry := range ask[[]gate.Entry](w, 0, "audit", "list", "--limit", "1000") {
		actions[entry.Action]++
	}
	equal(t, "the audited checks, scans and repairs", fmt.Sprint(actions["security.checked"], actions["security.scanned"], actions["security.repair"]), "4 4 2")
}
