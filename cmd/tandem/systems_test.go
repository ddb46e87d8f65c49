//go:build unix

package main

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
	"tandem/internal/testenv/tangoserver"
)

//go:embed testdata/magnet.py
var magnetScript string

const tangoSettings = "[control]\nsystem = \"tango\"\ntimeout = 20\ncatalog = [\"tango://\"]\n"

func startMagnets(t *testing.T, database *tangoserver.Database, devices ...string) *tangoserver.Server {
	return tangoserver.StartPython(t, database, magnetScript, "Magnet", devices...)
}

func scanOf(setting, read string) string {
	return fmt.Sprintf(`actions: [{type: scan, channel: %q, start: -1, stop: 1, steps: 5, read: [%q]}]`, setting, read)
}

func writeOf(name string, value any) string {
	return fmt.Sprintf(`{type: write, channel: %q, value: %v}`, name, value)
}

func ranged(name, more string) string {
	return fmt.Sprintf("[%q]\nmin = -5\nmax = 5\n%s\n", name, more)
}

func TestTheSameScanRunsOnEverySystem(t *testing.T) {
	const points = "\n-1,-2\n-0.5,-1\n0,0\n0.5,1\n1,2\n"
	scan := func(t *testing.T, env []string, setting, pattern, position, list string) {
		w := newWorkspace(t, map[string]string{"ring.db": ringDB, "scan.yaml": scanOf(setting, pattern), "safety_limits.toml": ranged(setting, ""),
			"tandem.toml": fmt.Sprintf("[control]\nsystem = \"epics\"\ntimeout = 20\ncatalog = [%q]\n", list)}, env...)
		r := ask[run.Run](w, 0, "plans", "run", "scan.yaml", "--approve")
		equal(t, "the table", untimed(w.read("runs/"+r.ID+"/scan-1.csv")), setting+","+position+points)
	}
	// Each server is reached by one protocol only, so neither can stand in for the other.
	for scheme, other := range map[string]string{"ca": "EPICS_PVA_ADDR_LIST=", "pva": "EPICS_CA_ADDR_LIST="} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			machine := ioc.Start(t, ringDB, ioc.PVA())
			get := machine.Get
			if scheme == "pva" {
				get = func(name string) string {
					_, value, _ := strings.Cut(machine.Client("pvget", "-M", "raw", name), "double value ")
					return strings.Fields(value)[0]
				}
			}
			equal(t, "the puts before", get("PUTS"), "1")
			scan(t, append(machine.Env(), other), scheme+"://COR:SETI", scheme+"://BPM:*", scheme+"://BPM:X", "ring.db")
			equal(t, "the corrector", get("COR:SETI"), "0.25")
			equal(t, "the puts", get("PUTS"), "7")
		})
	}
	t.Run("tango", func(t *testing.T) {
		t.Parallel()
		magnet := startMagnets(t, tangoserver.StartDatabase(t), "sr/cor/1")
		magnet.Put("Current", 0.25)
		scan(t, magnet.Env(), "tango://sr/cor/1/Current", "tango://SR/cor/*/x", "tango://sr/cor/1/X", "tango://")
		equal(t, "the writes", magnet.Get("Calls"), "0.25 -1 -0.5 0 0.5 1 0.25")
	})
}

func TestOnePlanMixesFourSystemsAndRollsBackAcrossThem(t *testing.T) {
	t.Parallel()
	machine := ioc.Start(t, ringDB+`record(ao, "STUCK:SETI") { field(PINI, "YES") }`, ioc.PVA())
	tango := tangoserver.Start(t, nil)
	tango.Put("ampli", 1.5)
	const property, file = "doocs://LAB/MAGNET/Q1/SP", "doocs/LAB.MAGNET.Q1.SP"
	ampli := "tango://" + tango.Name("ampli")
	writes := func(x float64) string {
		return strings.Join([]string{writeOf("COR:SETI", x), writeOf("pva://Q1:SETI", x), writeOf(ampli, x), writeOf(property, x)}, ", ")
	}
	w := newWorkspace(t, map[string]string{file: "4.0",
		"tandem.toml": fmt.Sprintf("[control]\nsystem = \"epics\"\ntimeout = 20\ndoocs_python = %q\n", testenv.Program(t, "python")),
		"safety_limits.toml": ranged("COR:SETI", "") + "[\"Q1:SETI\"]\nmin = 0\nmax = 100\n" + ranged("tango://sys/tg_test/1/ampli", "") + ranged(property, "") +
			ranged("STUCK:SETI", "readback = \"DCCT\"\ntimeout = 2"),
		"fails.yaml": "actions: [" + writes(2) + ", " + writeOf("STUCK:SETI", 1) + "]",
		"works.yaml": "actions: [" + writes(3) + "]",
	}, slices.Concat(machine.Env(), tango.Env(), []string{"PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH=" + filepath.Join(testenv.Root(), "cmd/tandem/testdata/doocs")})...)
	state := func() string {
		return strings.Join([]string{machine.Get("COR:SETI"), machine.Get("Q1:SETI"), tango.Get("ampli"), w.read(file)}, " | ")
	}

	r := ask[run.Run](w, 1, "plans", "run", "fails.yaml", "--approve")
	var back []string
	for _, channel := range r.Rollback[1:] {
		back = append(back, channel.Channel+" "+channel.State)
	}
	equal(t, "the rollback", strings.Join(back, ", "), property+" restored, "+ampli+" restored, pva://Q1:SETI restored, COR:SETI restored")
	equal(t, "the machine after the rollback", state(), "0.25 | 70 | 1.5 | 4.0 2.0 4.0")

	w.run(0, "runs", "keep", r.ID)
	r = ask[run.Run](w, 0, "plans", "run", "works.yaml", "--approve")
	equal(t, "the machine after the plan", state(), "3 | 3 | 3.0 | 4.0 2.0 4.0 3.0")
	w.run(0, "undo", r.ID, "--approve")
	equal(t, "the machine after the undo", state(), "0.25 | 70 | 1.5 | 4.0 2.0 4.0 3.0 4.0")
	if !slices.ContainsFunc(ask[[]gate.Entry](w, 0, "audit", "list"), func(e gate.Entry) bool { return e.Action == "program.started" && strings.Contains(e.Summary, "python") }) {
		t.Error("the start of the DOOCS bridge was not audited")
	}
}

func TestATangoFacility(t *testing.T) {
	t.Parallel()
	database := tangoserver.StartDatabase(t)
	magnet := startMagnets(t, database, "sr/cor/1", "sr/cor/2", "sr/cor/3", "sr/cor/4")
	calls := func(n int) string { return magnet.Get(fmt.Sprintf("sr/cor/%d/Calls", n)) }
	facility := func(t *testing.T, limits string) *workspace {
		return newWorkspace(t, map[string]string{"tandem.toml": tangoSettings, "safety_limits.toml": limits}, magnet.Env()...)
	}
	refused := func(w *workspace, action, why string) {
		w.t.Helper()
		w.write("plan.yaml", "actions: ["+action+"]")
		contains(w.t, ask[run.Run](w, 3, "plans", "run", "plan.yaml", "--approve").Error.Message, why)
	}

	t.Run("ACommandIsAGatedWrite", func(t *testing.T) {
		const on = `{type: write, channel: "sr/cor/1/On()"}`
		w := facility(t, "[\"sr/*\"]\nwritable = true\n"+ranged("sr/cor/1/*", ""))
		refused(w, on, "is not for commands")
		refused(w, writeOf("sr/cor/1/Ramp()", 1), "is not for commands")

		w.write("safety_limits.toml", "[\"sr/cor/*/On()\"]\nwritable = true\n")
		w.write("plan.yaml", "actions: ["+on+"]")
		p := w.start("plans", "run", "plan.yaml").expect("cannot be undone")
		w.run(0, "approvals", "reject", w.pending().ID)
		p.exits(4)
		equal(t, "the calls before any approval", calls(1), "")
		p = w.start("plans", "run", "plan.yaml")
		w.run(0, "approvals", "approve", w.pending().ID)
		p.exits(0)
		equal(t, "the calls", calls(1), "on")
	})

	t.Run("APlaceholderIsNeverWrittenNorRampedFrom", func(t *testing.T) {
		w := facility(t, ranged("sr/cor/2/*", "max_step = 0.5")+ranged("sr/cor/3/Current", "")+ranged("sr/cor/4/Current", ""))
		refused(w, writeOf("sr/cor/2/Current", 1), "until the first write")
		refused(w, `{type: write, channel: sr/cor/3/Current, value: 1, relative: true}`, "until the first write")

		w.write("plan.yaml", "actions: ["+writeOf("sr/cor/2/Trim", 1)+"]")
		w.run(0, "plans", "run", "plan.yaml", "--approve")
		equal(t, "a ramp from a set value that the read value bears out", calls(2), "trim:0.5 trim:1")

		w.write("scan.yaml", scanOf("sr/cor/3/Current", "sr/cor/3/X"))
		contains(t, w.run(0, "plans", "check", "scan.yaml"), "cannot be undone", "until the first write")
		r := ask[run.Run](w, 0, "plans", "run", "scan.yaml", "--approve")
		w.run(0, "undo", r.ID, "--approve")
		equal(t, "the scan and its undo", calls(3), "-1 -0.5 0 0.5 1")

		w.run(0, "snapshots", "save", "before.snp", "sr/cor/4/Current")
		w.write("plan.yaml", "actions: ["+writeOf("sr/cor/4/Current", 2)+", {type: wait, seconds: 600}]")
		p := w.start("plans", "run", "plan.yaml", "--approve", "--json")
		until(t, "the write", func() bool { return calls(4) == "2" })
		w.run(0, "runs", "cancel", w.latest().ID)
		equal(t, "the rollback", decode[run.Run](t, p.exits(4)).Rollback[0].State, "skipped")
		p = w.start("snapshots", "restore", "before.snp", "--approve")
		<-p.done
		contains(t, p.out.String()+p.log.String(), "sr/cor/4/Current", "INVALID")
		equal(t, "the cancelled plan and the restore", calls(4), "2")
	})

	t.Run("FindCoversTheDatabaseAndADbFileAndNamesSilentDevices", func(t *testing.T) {
		startMagnets(t, database, "br/cor/9").Stop()
		w := facility(t, "")
		w.write("tandem.toml", strings.Replace(tangoSettings, `"]`, `", "gauge.db?P=SR03"]`, 1))
		w.write("gauge.db", `record(ai, "$(P):CCG1:P") { field(DESC, "Cold cathode gauge pressure") field(EGU, "mbar") }`)
		for range 2 { // the second search uses the stored index
			p := w.start("find", "horizontal", "position", "of", "corrector", "3", "--json").expect("br/cor/9")
			equal(t, "the best hit", decode[[]catalog.Hit](t, p.exits(0))[0].Entry, catalog.Entry{Channel: "tango://sr/cor/3/X", Description: "Horizontal beam position", Subsystem: "sr/cor", Units: "mm"})
		}
		equal(t, "the best hit", ask[[]catalog.Hit](w, 0, "find", "vacum", "gauge")[0].Channel, "SR03:CCG1:P")
		contains(t, w.run(0, "get", "sr/cor/[12]/x"), "sr/cor/1/X", "sr/cor/2/X")
		w.with("TANGO_HOST=").run(1, "find", "corrector") // not the list of another database
	})
}

func TestAServerThatRestartsMidPlanIsNotRampedFromItsPlaceholder(t *testing.T) {
	t.Parallel()
	magnet := startMagnets(t, nil, "sr/cor/1")
	magnet.Put("Current", 2)
	machine := ioc.Start(t, ringDB)
	w := newWorkspace(t, map[string]string{"tandem.toml": "[control]\nsystem = \"epics\"\ntimeout = 20\n",
		"safety_limits.toml": ranged("COR:SETI", "") + ranged("tango://sr/cor/1/Current", "max_step = 0.5"),
		"plan.yaml":          "actions: [" + writeOf("COR:SETI", 1) + `, {type: wait, timeout: 600, until: {channel: "Q1:SETI", above: 80}}, ` + writeOf("tango://"+magnet.Name("Current"), 3) + "]",
	}, append(machine.Env(), magnet.Env()...)...)
	p := w.start("plans", "run", "plan.yaml", "--approve", "--json")
	until(t, "the first write", func() bool { return machine.Get("COR:SETI") == "1" })
	magnet.Restart()
	machine.Put("Q1:SETI", 90)
	contains(t, decode[run.Run](t, p.exits(1)).Error.Message, "may have restarted")
	equal(t, "the writes since the restart", w.value("tango://"+magnet.Name("Calls")), channel.Text("").String())
}

func TestAFamilyThatFitsInPartIsOfferedAfterTheBest(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("search_device", `{"query": "cavity fault"}`), llmtest.Say("Found."))
	w := demo(t, modelAt(model, "openai")+"[control]\ncatalog = [\"list.csv\"]\n")
	w.write("list.csv", "name,description\nCAV1:FLT,cavity fault\nCAV2:FLT,cavity fault\nCAV1:PWR,cavity power\nCAV2:PWR,cavity power\nIP1:FLT,pump fault\nIP1:P,pump pressure\nGV1:FLT,valve fault\n")
	families := ask[[]catalog.Family](w, 0, "find", "--families", "cavity", "fault")
	if len(families) < 2 || families[0].Pattern != "CAV[12]:FLT" || families[1].Pattern != "CAV[12]:PWR" || families[1].Score >= 0.75 {
		t.Errorf("the families are %+v", families)
	}
	w.run(0, "ask", "is the RF well?")
	contains(t, model.Requests()[1].Last().Text, `"CAV2:FLT cavity fault"`, `"weaker_matches":["CAV[12]:PWR cavity power"`)
}
