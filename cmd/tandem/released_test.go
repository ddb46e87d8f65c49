//go:build linux

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/git/gittest"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
)

var freeze = flag.String("freeze", "", "add testdata/released/NAME: what this Tandem stores, and its references")

func releases(t *testing.T) []string {
	all, _ := filepath.Glob(filepath.Join(testenv.Root(), "cmd/tandem/testdata/released/*"))
	if *freeze != "" {
		all = []string{filepath.Join(testenv.Root(), "cmd/tandem/testdata/released", *freeze)}
	}
	if len(all) == 0 {
		t.Fatal("there is no released copy")
	}
	return all
}

// populate leaves something in every table, saves it as an archive, and returns what the commands then say.
func populate(t *testing.T, archive string, env ...string) string {
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		if r.Last().Text == "read the current" {
			return llmtest.Call("get_parameter", readCurrent)
		}
		return llmtest.Say("Noted.")
	})
	scratch := t.TempDir() // so that the audit log names nothing in the checkout
	for _, program := range []string{"pg_dump", "xtb"} {
		_ = os.Symlink(testenv.Program(t, program), filepath.Join(scratch, program))
	}
	w := newWorkspace(t, map[string]string{"scripts/fit.py": "open('fit.txt', 'w').write('2.5')", "long.yaml": `actions: [{type: scan, channel: "` + corrector + `", start: 0.1, stop: 0.2, steps: 5001, dwell: 0.02}]`,
		"write.yaml":  `actions: [{type: write, channel: "SR02A-PC-HSTR-01:SETI", value: 0.25}]`,
		"src/calc.py": brokenAdd, "backlog.yaml": oneTask, "changes.json": changes("src/calc.py", goodAdd)}, append(env, "PATH="+scratch+":/usr/bin:/bin")...).with(gittest.Env...)
	w.run(0, "init", "--demo")
	w.write("tandem.toml", modelAt(model, "openai")+"context_tokens = 1000\n[approval]\ntimeout = \"876000h\"\n[control]\ncatalog = [\"channels.csv\"]\n"+
		"[code]\nallow = [\"src/**\"]\ntest = \"grep + src/calc.py\"\n")
	gittest.Init(t, w.dir)
	w.run(0, "runs", "tag", ask[run.Run](w, 0, "plans", "run", "scan.yaml", "--approve").ID, "golden")
	w.run(0, "notes", "add", "Slow supply", "The first corrector lags.", "--approve")
	w.run(0, "watches", "add", "beam", "--channel", "SR-DI-DCCT-01:SIGNAL", "--above", "1")
	w.run(0, "watches", "add", "round", "--every", "720h", "--ask", "Is all well?", "--approve")
	w.write("scripts/broken.py", "{}['current']")
	w.run(1, "exec", "scripts/broken.py")
	w.run(0, "snapshots", "save", "good.snp", corrector)
	w.run(0, "exec", "scripts/fit.py")
	w.run(0, "modules", "new", "jitter")
	thread := ask[run.Run](w, 0, "ask", "read the current").Thread
	w.run(0, "ask", "--thread", thread, strings.Repeat("So long that it is compacted. ", 200))
	w.xtb(0, waterXYZ)
	w.run(0, "code", "run", "fix-add", "--plan-file", "changes.json", "--approve")
	for range 3 {
		w.run(1, "get", "NOPE")
	}
	w.run(0, "errors", "evolve")
	admin := &team{workspace: w, token: w.token("ada", "admin")}
	admin.serve()
	admin.call(200, "PUT", "/api/v1/budgets/optics", `{"daily_tokens": 4321}`)
	until(t, "the watch has fired", func() bool { return len(ask[[]any](w, 0, "watches", "firings")) > 0 })
	until(t, "there is a baseline", func() bool {
		p := w.start("changes")
		<-p.done
		return strings.Contains(p.out.String(), "from the baseline")
	})
	_ = admin.server.cmd.Process.Signal(os.Interrupt)
	<-admin.server.done
	crashed, _ := midScan(w)
	_ = crashed.cmd.Process.Kill()
	<-crashed.done
	w.run(0, "stop", "--reason", "a drill")
	w.run(0, "release")
	w.run(0, "tasks", "submit", "Sum up the shift.")
	waiting := w.start("plans", "run", "write.yaml")
	w.pending()
	_ = waiting.cmd.Process.Kill()
	w.write("token.txt", w.token("grace", "operator"))
	w.run(0, "backup", filepath.Join(scratch, "b.tar.gz"))
	testenv.WriteFiles(t, "/", map[string]string{archive: fileText(t, scratch, "b.tar.gz")})

	commands := []string{"runs list", "approvals list --all", "audit list --limit 1000", "audit verify", "threads", "threads " + thread, "tokens list", "modules list", "jobs list", "limits show " + corrector,
		"notes list", "watches firings", "runs list --tag golden"}
	for _, r := range ask[[]run.Run](w, 0, "runs", "list") {
		commands = append(commands, "runs show "+r.ID)
	}
	answers := map[string]json.RawMessage{}
	for _, command := range commands {
		answers[command] = ask[json.RawMessage](w, 0, strings.Fields(command)...)
	}
	text, _ := json.Marshal(answers)
	return string(text)
}

// lost names the first thing in an old document that a new one lacks or has changed. New fields are no loss.
func lost(old, now any, at string) string {
	switch old := old.(type) {
	case map[string]any:
		object, _ := now.(map[string]any)
		for key, value := range old {
			if what := lost(value, object[key], at+"."+key); what != "" {
				return what
			}
		}
	case []any:
		list, _ := now.([]any)
		if len(list) != len(old) {
			return fmt.Sprintf("%s has %d items, not %d", at, len(list), len(old))
		}
		for i := range old {
			if what := lost(old[i], list[i], fmt.Sprint(at, ".", i)); what != "" {
				return what
			}
		}
	default:
		if old != now {
			return fmt.Sprintf("%s is %v, not %v", at, now, old)
		}
	}
	return ""
}

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	for _, release := range releases(t) {
		for _, kind := range []string{"sqlite", "postgres"} {
			t.Run(filepath.Base(release)+" "+kind, func(t *testing.T) {
				archive, address := filepath.Join(release, kind+".tar.gz"), func() string { return "" }
				if kind == "postgres" {
					address = func() string { return storetest.Postgres(t) }
				}
				if *freeze != "" {
					testenv.WriteFiles(t, release, map[string]string{kind + ".json": populate(t, archive, "TANDEM_STORE_URL="+address())})
				}
				url := address()
				w := newWorkspace(t, unpack(t, archive), "TANDEM_STORE_URL="+url)
				if kind == "postgres" {
					if out, err := exec.Command(testenv.Program(t, "pg_restore"), "--no-owner", "--dbname", url, filepath.Join(w.dir, "store.pgdump")).CombinedOutput(); err != nil {
						t.Fatal(err, string(out))
					}
				}
				for command, old := range decode[map[string]any](t, fileText(t, release, kind+".json")) {
					if what := lost(old, ask[any](w, 0, strings.Fields(command)...), command); what != "" {
						t.Error(what)
					}
				}
				carryOn(t, w.with("TANDEM_TOKEN="+w.read("token.txt")))
			})
		}
	}
}

// carryOn finishes what the old release left open.
func carryOn(t *testing.T, w *workspace) {
	for _, r := range ask[[]run.Run](w, 0, "runs", "list", "--kind", "plan") {
		contains(t, w.runsWith("--search", r.Summary), r.ID)
	}
	equal(t, "a released run being found by its channel", w.runsWith("--channel", "*") != "", true)
	w.run(3, "plans", "run", "long.yaml", "--approve") // the crashed scan still holds its lock
	for _, r := range ask[[]run.Run](w, 0, "runs", "list") {
		if r.State == run.Interrupted {
			w.run(0, "undo", r.ID, "--approve")
		}
	}
	contains(t, w.run(0, "--json", "--project", "optics", "status"), "4321")
	contains(t, w.run(0, "errors", "report"), "not fixed yet")
	contains(t, w.run(0, "code", "list"), "fix-add", "error-")
	contains(t, w.run(0, "modules", "test", "jitter"), "1 of 1")
	w.run(0, "snapshots", "diff", "good.snp")
	approval := w.pending()
	w.run(0, "approvals", "approve", approval.ID)
	w.run(0, "runs", "watch", approval.Run)
	equal(t, "the value that the old approval wrote", w.value("SR02A-PC-HSTR-01:SETI"), "0.25")
	w.start("worker")
	equal(t, "what the old queue's task asks for", w.pending().Kind, "task")
	ask[gate.Head](w, 0, "audit", "verify")
}

// promises lists the rows of a reference page without their descriptions, each under its heading.
func promises(page string) map[string]bool {
	found, heading := map[string]bool{}, ""
	for line := range strings.Lines(page) {
		if cells := strings.Split(strings.ReplaceAll(line, `\|`, "/"), "|"); strings.HasPrefix(line, "#") {
			heading = strings.TrimSpace(line)
		} else if strings.HasPrefix(line, "| `") {
			found[heading+":"+strings.Join(cells[1:len(cells)-2], "|")] = true
		}
	}
	return found
}

func TestNoCommandKeyCodeOrRouteOfAReleaseHasBroken(t *testing.T) {
	t.Parallel()
	reference := filepath.Join(testenv.Root(), "docs/reference")
	for _, release := range releases(t) {
		for _, page := range []string{"commands.md", "config.md", "errors.md", "openapi.json"} {
			if *freeze != "" {
				testenv.WriteFiles(t, release, map[string]string{page: fileText(t, reference, page)})
			}
			old, now := promises(fileText(t, release, page)), promises(fileText(t, reference, page))
			for promise := range old {
				if !now[promise] {
					t.Errorf("%s of release %s no longer holds: %s", page, filepath.Base(release), promise)
				}
			}
			if len(old) < 50 && filepath.Ext(page) == ".md" {
				t.Errorf("only %d rows were found in %s", len(old), page)
			}
		}
		equal(t, "what breaks in the API", apiBreaks(t, release, fileText(t, reference, "openapi.json")), "")
	}
}

// apiBreaks says what an OpenAPI document breaks of a release's. Left to itself, oasdiff only warns of
// a parameter or a request's field that has gone, and passes over a response's optional one.
func apiBreaks(t *testing.T, release, document string) string {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"now.json": document, "levels": "response-optional-property-removed err\nrequest-parameter-default-value-changed err\n"})
	out, err := exec.Command(testenv.Program(t, "oasdiff"), "breaking", "--format", "json", "--severity-levels", filepath.Join(dir, "levels"),
		filepath.Join(release, "openapi.json"), filepath.Join(dir, "now.json")).Output()
	if err != nil {
		t.Fatal(err)
	}
	var breaks strings.Builder
	for _, change := range decode[[]struct{ ID, Text, Path string }](t, string(out)) {
		if !slices.ContainsFunc(widenings, func(text string) bool { return strings.Contains(change.Text, text) }) {
			breaks.WriteString(change.Path + ": " + change.ID + ": " + change.Text + "\n")
		}
	}
	return breaks.String()
}

// widenings are the responses that can now hold more than they did. CHANGELOG.md gives the upgrade step of each.
var widenings = []string{
	"chart/series/items/y/items` became nullable",
	"removed the enum constraint from the `plan/actions/items/type` response property",
	"the `plan/actions/items/until` response's property `type` changed from `object` to `any`",
}

func TestARenamedRouteParameterOrFieldIsReportedAsABreak(t *testing.T) {
	t.Parallel()
	release := releases(t)[0]
	document := fileText(t, release, "openapi.json")
	for name, report := range map[string]string{
		`"/api/v1/stop"`: "api-path-removed", `"name": "limit"`: "request-parameter-removed", `"revise"`: "request-property-removed", `"rollback"`: "response-optional-property-removed",
	} {
		contains(t, apiBreaks(t, release, strings.ReplaceAll(document, name, name[:len(name)-1]+`2"`)), report)
	}
}
