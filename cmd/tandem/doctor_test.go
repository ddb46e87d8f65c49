//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tandem/internal/llm"
	"tandem/internal/llm/llmtest"
	"tandem/internal/security"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

// diagnoses requires exactly one fault, which is the one expected and has a fix.
func diagnoses(w *workspace, check, message, fix string) {
	w.t.Helper()
	checks := []string{"doctor", "config", "store", "control", "limits", "models", "services", "programs", "performance", check}
	faults := slices.DeleteFunc(ask[[]security.Finding](w, 1, checks...), func(f security.Finding) bool { return f.Verdict != security.Fail })
	if len(faults) != 1 || faults[0].Check != check {
		w.t.Fatalf("wanted one fault of %s, but got %+v", check, faults)
	}
	contains(w.t, faults[0].Message, message)
	contains(w.t, faults[0].Fix, fix)
}

func TestTheDoctorFindsNothingWrongWithTheDemo(t *testing.T) {
	found := ask[[]security.Finding](demo(t, ""), 0, "doctor")
	for _, check := range []string{"config", "store", "control", "limits", "models", "services", "sandbox", "programs", "performance"} {
		if !slices.ContainsFunc(found, func(f security.Finding) bool { return f.Check == check }) {
			t.Errorf("%s was not checked: %+v", check, found)
		}
	}
}

func TestEachBrokenWorkspaceGetsItsDiagnosis(t *testing.T) {
	nobody := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	refusing := llmtest.StartFunc(t, func(llmtest.Request) llmtest.Step { return llmtest.Fail(401, "") })
	const table = "[\"" + corrector + "\"]\nmin = -1\nmax = 1\n"
	for name, c := range map[string]struct{ file, text, check, message, fix string }{
		"a misspelt key":           {"tandem.toml", "[control]\nsytem = \"sim\"\n", "config", `did you mean "system"`, "tandem.toml"},
		"a key in the config":      {"tandem.toml", "# sk-abcdefghijklmnopqrstuvwx\n", "config", "line 1 holds a key", "environment variable"},
		"a missing context folder": {"tandem.toml", "[agent]\ncontext = [\"procedures\"]\n", "config", "procedures", " "},
		"a store that is down":     {"tandem.toml", "[store]\nurl = \"postgres://tandem@" + nobody + "/tandem\"\n", "store", "refused", "PostgreSQL"},
		"a store that is no store": {".tandem/tandem.db", strings.Repeat("not a database\n", 500), "store", "not a database", " "},
		"a missing catalog":        {"tandem.toml", "[control]\ncatalog = [\"gone.csv\"]\n", "control", "gone.csv", " "},
		"limits that do not parse": {"safety_limits.toml", table + "max_setp = 1\n", "limits", "max_step", "safety_limits.toml"},
		"a pattern for nothing":    {"safety_limits.toml", "[\"SR*-PC-HSRT-*:SETI\"]\nmin = -1\nmax = 1\n", "limits", "line 1: the pattern SR*-PC-HSRT-*:SETI matches no channel", "tandem find"},
		"a misspelt channel":       {"safety_limits.toml", strings.Replace(table, "HSTR", "HSRT", 1), "limits", `did you mean "` + corrector, "Correct the name"},
		"a dead readback":          {"safety_limits.toml", table + "readback = \"SR01A-PC-HSTR-01:RBV\"\n", "limits", "line 4: the readback does not connect: SR01A-PC-HSTR-01:RBV", "confirmed"},
		"a dead condition":         {"safety_limits.toml", table + "requires = [{channel = \"FOFB\", equals = \"Off\"}]\n", "limits", "condition does not connect: FOFB", "refused"},
		"other units":              {"safety_limits.toml", table + "units = \"mA\"\n", "limits", "in mA, but the device is in A", "Convert"},
		"a model without its key":  {"tandem.toml", modelAt(refusing, "openai") + "api_key_env = \"TANDEM_NO_KEY\"\n", "models", "TANDEM_NO_KEY", "Export"},
		"a key that is refused":    {"tandem.toml", modelAt(refusing, "anthropic"), "models", "401", "Check the key"},
		"a model that is down":     {"tandem.toml", "[models.m]\nmodel = \"m\"\nbase_url = \"http://" + nobody + "\"\n", "models", "no answer", "base_url"},
		"an archiver that is down": {"tandem.toml", "[archiver]\nurl = \"http://" + nobody + "\"\n", "services", "archiver.url does not answer", "start that service"},
		"no Python":                {"tandem.toml", "[sandbox]\npython = \"./python\"\n", "sandbox", "no code can be run", "sandbox.python"},
		"a missing package":        {"scripts/fit.py", "import tandem_has_no_such_module\n", "sandbox", "scripts/fit.py cannot import tandem_has_no_such_module", "env repair"},
		"a missing program":        {"tandem.toml", "[jobs]\nxtb = \"bin/xtb\"\n", "programs", "bin/xtb", "Install"},
	} {
		t.Run(name, func(t *testing.T) {
			w := demo(t, "")
			if w.write(c.file, c.text); strings.HasPrefix(c.file, ".tandem") && os.Chmod(filepath.Join(w.dir, ".tandem"), 0o700) != nil {
				t.Fatal("the state cannot be made private")
			}
			diagnoses(w, c.check, c.message, c.fix)
		})
	}
}

func TestTheDoctorHoldsLimitsAgainstARealIOC(t *testing.T) {
	t.Parallel()
	machine := ioc.Start(t, inRepository(t, "examples/corrector.db"))
	w := newWorkspace(t, map[string]string{"tandem.toml": "[control]\nsystem = \"epics\"\ntimeout = 60\n",
		"safety_limits.toml": "[\"LAB:COR:SETI\"]\nmin = -5\nmax = 12\nreadback = \"LAB:COR:I\"\n"}, machine.Env()...)
	diagnoses(w, "limits", "line 3: the limits are wider than the device's own, -10 to 10: LAB:COR:SETI", "Narrow")
	machine.Stop()
	w.write("tandem.toml", "[control]\nsystem = \"epics\"\ntimeout = 0.2\n")
	diagnoses(w, "control", "epics: no channel answers", "EPICS_CA_ADDR_LIST (127.0.0.1)")
}

func TestTheDoctorNamesTheRunThatACrashLeftBehind(t *testing.T) {
	w, _ := ring(t, "")
	scan, id := midScan(w)
	if err := scan.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	<-scan.done
	diagnoses(w, "store", "still locks", "tandem undo "+id)
	contains(t, w.run(0, "errors", "list"), "run.interrupted", "critical")
	w.terminal("chat").expect("Tab: undo " + id).press("\t\r").expect("Approve?").press("y\r").expect("› ").press("/quit\r").exits(0)
	w.run(0, "doctor", "store")
}

func TestTheDoctorSeesAnAuditLogThatWasEdited(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		w := newWorkspace(t, map[string]string{"tandem.toml": ""}, "TANDEM_STORE_URL="+address)
		w.run(0, "stop")
		contains(t, w.run(0, "doctor", "store"), "a stop is in force")
		if _, err := storetest.Open(t, address).SQL.Exec(`UPDATE audit SET operator = 'mallory'`); err != nil {
			t.Fatal(err)
		}
		contains(t, w.run(1, "doctor", "store"), "FAULT", "audit")
	})
}

func TestFixMendsOnlyWhatIsSafe(t *testing.T) {
	w := demo(t, "[jobs]\nxtb = \"bin/xtb\"\n")
	w.write(".git/HEAD", "")
	w.write(".gitignore", "*.log")
	if err := os.Chmod(filepath.Join(w.dir, "safety_limits.toml"), 0o666); err != nil {
		t.Fatal(err)
	}
	contains(t, w.run(1, "doctor", "config"), "any user can change safety_limits.toml", "doctor --fix")
	contains(t, w.run(1, "doctor", "config", "programs", "--fix"), "mended: any user", "mended: .gitignore", "FAULT    programs")
	contains(t, w.run(0, "doctor", "config"), "is sound")
	equal(t, "the config", w.read("tandem.toml"), "[jobs]\nxtb = \"bin/xtb\"\n")
	equal(t, ".gitignore", w.read(".gitignore"), "*.log\n.tandem/\n")
	contains(t, w.run(0, "audit", "list"), "doctor.repair")
}

func TestAdviceNamesPoorCachingAndCostlyTools(t *testing.T) {
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		step := llmtest.Say("Done.")
		if n := len(r.Messages); n < 12 {
			step = llmtest.Call("load_skill", fmt.Sprintf(`{"name": "lore", "file": "%d.txt"}`, n/2))
		}
		return step.Using(llm.Usage{Input: 9000, CacheRead: 1000, Output: 10})
	})
	w := demo(t, modelAt(model, "openai"))
	w.write("skills/lore/SKILL.md", "---\ndescription: All that is known.\n---\n")
	for i := range 6 {
		w.write(fmt.Sprintf("skills/lore/%d.txt", i), strings.Repeat("lore ", 2000))
	}
	contains(t, w.run(0, "doctor", "performance"), "nothing stands out")
	w.run(0, "ask", "look around")
	contains(t, w.run(0, "doctor", "performance"), "model m has poor cache hits: 10%", "the tool load_skill is costly: 6 calls")
}

func TestAdviceNamesASlowChannel(t *testing.T) {
	t.Parallel()
	machine := ioc.Start(t, `record(ao, "SLOW") { field(VAL, "0") field(PINI, "YES") field(OUT, "DELAY.A PP") }
record(calcout, "DELAY") { field(CALC, "A") field(ODLY, "0.3") }`)
	w := newWorkspace(t, map[string]string{"tandem.toml": "[control]\nsystem = \"epics\"\ntimeout = 60\n", "safety_limits.toml": "[SLOW]\nmin = 0\nmax = 9\n",
		"scan.yaml": "actions: [{type: scan, channel: SLOW, start: 1, stop: 5, steps: 5, dwell: 0, read: [DELAY]}]"}, machine.Env()...)
	machine.Put("DELAY.A", 0) // waits out the delay that the IOC's start began, during which writes would complete at once
	w.run(0, "plans", "run", "scan.yaml", "--approve")
	contains(t, w.run(0, "doctor", "performance"), "SLOW is slow")
}

func TestFixTouchesNothingThatOthersShare(t *testing.T) {
	w, elsewhere := demo(t, ""), newWorkspace(t, map[string]string{"shared": "# .tandem/\n"})
	shared := filepath.Join(elsewhere.dir, "shared")
	w.write(".git/HEAD", "")
	for _, name := range []string{"AGENT.md", ".gitignore"} {
		if err := errors.Join(os.RemoveAll(filepath.Join(w.dir, name)), os.Symlink(shared, filepath.Join(w.dir, name))); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(os.Chmod(shared, 0o666), os.Chmod(w.dir, 0o777|os.ModeSticky)); err != nil {
		t.Fatal(err)
	}
	contains(t, w.run(1, "doctor", "config", "--fix"), "any user can change AGENT.md", "no repair touches it", ".gitignore lacks", "could not be mended")
	equal(t, "the other file", elsewhere.read("shared"), "# .tandem/\n")
	for _, path := range []string{shared, w.dir} {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o002 == 0 {
			t.Errorf("%s was closed: %v", path, err)
		}
	}
	if err := os.Chmod(w.dir, 0o777); err != nil {
		t.Fatal(err)
	}
	contains(t, w.run(1, "doctor", "config", "--fix"), "mended: any user can change "+w.dir)
}
