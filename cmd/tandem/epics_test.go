//go:build unix

package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/snapshot"
	"tandem/internal/run"
	"tandem/internal/testenv/ioc"
)

const ringDB = `
record(ai, "DCCT") { field(VAL, "300") field(EGU, "mA") field(PINI, "YES") }
record(ao, "Q1:SETI") { field(VAL, "70") field(EGU, "A") field(PINI, "YES") field(FLNK, "Q1:I") }
record(calc, "Q1:I") { field(INPA, "Q1:SETI") field(CALC, "A") }
record(ao, "COR:SETI") { field(VAL, "0.25") field(EGU, "A") field(PINI, "YES") field(FLNK, "COR:I") }
record(calc, "COR:I") { field(INPA, "COR:SETI") field(CALC, "A") field(FLNK, "PEAK") }
record(calc, "PEAK") { field(INPA, "COR:I") field(CALC, "EXP(-8*(A-0.6)^2)") field(FLNK, "BPM:X") }
record(ai, "UNSET") {}
record(calc, "BPM:X") { field(INPA, "COR:I") field(CALC, "A*2") field(EGU, "mm") field(FLNK, "PUTS") }
record(calc, "PUTS") { field(CALC, "VAL+1") }
record(stringin, "NOTE") { field(VAL, "a\x1b[2Jb") field(PINI, "YES") }
`

const examplePlan = `{"description": "Scan a corrector against the orbit", "actions": [
  {"type": "read", "channels": ["DCCT"]},
  {"type": "write", "channel": "Q1:SETI", "value": 70.5},
  {"type": "wait", "seconds": 0.05},
  {"type": "SCAN", "channel": "COR:SETI", "start": -1, "stop": 1, "steps": 5, "dwell": 0.01, "read": ["BPM:X"]}]}`

const longScan = `actions: [{type: scan, channel: "COR:SETI", start: 1, stop: 2, steps: 5001, dwell: 0.02, read: ["BPM:X"]}]`

// ring is a workspace on a real IOC. settings go at the top of its tandem.toml.
func ring(t *testing.T, settings string) (*workspace, *ioc.IOC) {
	t.Parallel()
	machine := ioc.Start(t, ringDB)
	return newWorkspace(t, map[string]string{
		"tandem.toml":        settings + "\n[control]\nsystem = \"epics\"\ntimeout = 20\n",
		"safety_limits.toml": "[\"Q1:SETI\"]\nmin = 0\nmax = 100\nreadback = \"Q1:I\"\n[\"COR:SETI\"]\nmin = -5\nmax = 5\nreadback = \"COR:I\"\n",
		"plan.json":          examplePlan, "long.yaml": longScan,
	}, machine.Env()...), machine
}

// untimed is a table without its last column, which has the times.
func untimed(table string) string {
	return regexp.MustCompile(`(?m),(time|\d{4}-\d\d-\d\dT[\d:.]+Z)$`).ReplaceAllString(table, "")
}

func modelAt(server *llmtest.Server, provider string) string {
	return fmt.Sprintf("model = \"m\"\n[models.m]\nprovider = %q\nmodel = \"scripted\"\nbase_url = %q\n", provider, server.URL)
}

// midScan starts the long scan, and returns once it has stored some points.
func midScan(w *workspace) (*process, string) {
	p := w.start("plans", "run", "long.yaml", "--approve", "--json").expect("It writes")
	id := w.latest().ID
	until(w.t, "three points", func() bool {
		text, _ := os.ReadFile(w.dir + "/runs/" + id + "/scan-1.csv")
		return strings.Count(string(text), "\n") > 3
	})
	return p, id
}

func TestAPlanFileRunsOnAnIOC(t *testing.T) {
	w, machine := ring(t, "")
	r := ask[run.Run](w, 0, "plans", "run", "plan.json", "--approve")
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
	equal(t, "the table", untimed(w.read("runs/"+r.ID+"/scan-4.csv")), "COR:SETI,BPM:X\n-1,-2\n-0.5,-1\n0,0\n0.5,1\n1,2\n")
	contains(t, w.read("runs/"+r.ID+"/scan-4.png"), "\x89PNG")

	report := ask[handover.Report](w, 0, "report", "--since", "1h")
	equal(t, "the approver", report.Plans[0].ApprovedBy, "ada")
	equal(t, "the net change", *report.Channels[0].Change, 0.5)
	contains(t, w.run(0, "report", "--markdown"), "| Q1:SETI | 70 | 70.5 | +0.5 | A | ada |")

	w.run(0, "undo", r.ID, "--approve")
	equal(t, "the quadrupole after undo", machine.Get("Q1:SETI"), "70")
	w.run(0, "audit", "verify")
}

func TestAModelsPlanRunsFromTheChatAsTheOperatorEditedIt(t *testing.T) {
	for _, provider := range []string{"openai", "anthropic"} {
		t.Run(provider, func(t *testing.T) {
			model := llmtest.Start(t, llmtest.Call("propose_plan", examplePlan), llmtest.Say("The orbit moves by **2 mm** an ampere."))
			w, machine := ring(t, modelAt(model, provider))
			chat := w.terminal().expect("LIVE machine").expect("› ").press("scan the corrector\r")
			chat.expect("The model's description: Scan a corrector").expect("70.5 A").expect("Approve?").press("4.stop=9\r")
			chat.expect("above its limit of 5").expect("Approve?").press("1,4 4.steps=3\r")
			chat.expect("[ ] 2.").expect("in 3 points").expect("Approve?").press("y\r")
			chat.expect("scan-4.csv").expect("2 mm an ampere").expect("› ").press("/history\r").expect("4 messages")
			chat.expect("› ").press("/context\r").expect("240 tokens").expect("› ").press("/quit\r").exits(0)

			equal(t, "the quadrupole, which was not chosen", machine.Get("Q1:SETI"), "70")
			equal(t, "the table", untimed(w.read("runs/"+w.latest().ID+"/scan-4.csv")), "COR:SETI,BPM:X\n-1,-2\n0,0\n1,2\n")
			contains(t, model.Requests()[1].Last().Text, `"skipped":[2,3]`, `"BPM:X":2`)
			approved := ask[[]gate.Entry](w, 0, "audit", "list", "--action", "approval.approved")
			equal(t, "the approver", approved[0].Operator, "ada")
			contains(t, string(approved[0].Detail), `"only":[1,4]`, `"4.steps":3`)
		})
	}
}

func TestWithNoTerminalAnotherProcessDecides(t *testing.T) {
	w, machine := ring(t, "")
	asker := w.pipe("y\n", "plans", "run", "plan.json", "--json")
	ap := w.pending()
	equal(t, "the quadrupole before approval", machine.Get("Q1:SETI"), "70")
	w.run(3, "approvals", "approve", ap.ID, "--set", "2.value=101")
	w.with("TANDEM_OPERATOR=grace").run(0, "approvals", "approve", ap.ID, "--only", "2", "--set", "2.value=71")
	equal(t, "the state", decode[run.Run](t, asker.exits(0)).State, run.Done)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "71")
	w.run(1, "approvals", "reject", ap.ID)

	asker = w.start("plans", "run", "plan.json", "--json")
	w.run(0, "approvals", "reject", w.pending().ID, "--comment", "not now")
	contains(t, decode[run.Run](t, asker.exits(4)).Error.Message, "rejected by ada: not now")
	contains(t, w.run(0, "audit", "export", "--format", "csv"), "grace", "approval.refused", "approval.rejected")
}

func TestThePromptGivesWayToADecisionFromElsewhere(t *testing.T) {
	w, machine := ring(t, "")
	asker := w.terminal("plans", "run", "plan.json").expect("Approve?")
	w.with("TANDEM_OPERATOR=grace").run(0, "approvals", "approve", w.pending().ID)
	asker.expect("approved by grace").exits(0)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
}

func TestUndoPutsTheCorrectorBackAfterAKill(t *testing.T) {
	w, machine := ring(t, "")
	scan, id := midScan(w)
	_ = scan.cmd.Process.Kill()
	scan.exits(-1)
	if machine.Get("COR:SETI") == "0.25" {
		t.Fatal("the scan never moved the corrector")
	}
	equal(t, "the state", ask[run.Run](w, 0, "runs", "show", id).State, run.Interrupted)
	contains(t, ask[run.Run](w, 3, "plans", "run", "plan.json", "--approve").Error.Message, "locked by run "+id)
	w.run(0, "undo", id, "--approve")
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
	w.run(0, "plans", "run", "plan.json", "--approve")
}

func TestAKilledScanCanBeContinued(t *testing.T) {
	w, machine := ring(t, "")
	w.write("long.yaml", strings.Replace(longScan, "5001", "201", 1))
	scan, id := midScan(w)
	_ = scan.cmd.Process.Kill()
	scan.exits(-1)
	rest := ask[run.Run](w, 0, "runs", "continue", id, "--approve")
	rows := strings.Fields(w.read("runs/" + rest.ID + "/scan-1.csv"))
	equal(t, "the number of distinct rows", len(slices.Compact(slices.Clone(rows))), 202)
	equal(t, "the number of rows", len(rows), 202)
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
	contains(t, w.run(0, "status", "--json"), `"locks":[]`)
}

func TestNoWriteBeginsAfterStopReturns(t *testing.T) {
	w, machine := ring(t, "")
	scan, id := midScan(w)
	w.run(0, "stop", "--reason", "smoke")
	puts := machine.Get("PUTS")
	stopped := decode[run.Run](t, scan.exits(5))
	equal(t, "the state", stopped.State, run.Stopped)
	equal(t, "the old value", stopped.Rollback[0].Value, any(0.25))
	w.run(3, "undo", id, "--approve")
	equal(t, "the count of puts", machine.Get("PUTS"), puts)
	w.run(0, "release")
	w.run(0, "undo", id, "--approve")
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
}

func TestStopWorksWithABrokenConfig(t *testing.T) {
	w, _ := ring(t, "")
	scan, _ := midScan(w)
	w.write("tandem.toml", "[contrl")
	w.run(0, "stop")
	scan.exits(5)
}

func TestASuspendedProcessWritesNothingAfterItsRunWasUndone(t *testing.T) {
	w, machine := ring(t, "store.lease = 4")
	scan, id := midScan(w)
	w.run(0, "runs", "pause", id) // so that it is not caught holding the store's write lock for long
	w.run(0, "runs", "resume", id)
	until(t, "a suspension outside a transaction", func() bool {
		_ = scan.cmd.Process.Signal(syscall.SIGCONT)
		_ = scan.cmd.Process.Signal(syscall.SIGSTOP)
		probe := w.start("release")
		<-probe.done
		return probe.cmd.ProcessState.Success()
	})
	until(t, "the lease lapses", func() bool { return w.latest().State == run.Interrupted })
	w.run(0, "undo", id, "--approve")
	puts := machine.Get("PUTS")
	_ = scan.cmd.Process.Signal(syscall.SIGCONT)
	scan.exits(5)
	equal(t, "the count of puts", machine.Get("PUTS"), puts)
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
}

func TestAKeyAbortsAScanAndKeepsItsPoints(t *testing.T) {
	w, machine := ring(t, "")
	scan := w.terminal("plans", "run", "long.yaml").expect("Approve?").press("y\r")
	until(t, "points on the progress bar", func() bool {
		return !strings.Contains(scan.expect("/5001").log.String()[len(scan.log.String())-200:], " 0/5001")
	})
	scan.expect("left").press("\x1b").expect("restored").expect("scan-1.png").exits(4)
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
	contains(t, w.read("runs/"+w.latest().ID+"/scan-1.csv"), "\n1,2,")
}

func TestACancelTakesBackAPlanWhoseCommandWasKilledWhileItAskedAgain(t *testing.T) {
	w, machine := ring(t, "")
	w.write("slow.yaml", `{actions: [{type: write, channel: "COR:SETI", value: 1}, {type: wait, seconds: 1h}, {type: write, channel: "Q1:SETI", value: 71}]}`)
	plan := w.start("plans", "run", "slow.yaml")
	approval := w.pending()
	w.run(0, "approvals", "approve", approval.ID)
	until(t, "the first write", func() bool { return machine.Get("COR:SETI") == "1" })
	w.run(0, "runs", "pause", approval.Run)
	machine.Put("Q1:SETI", 69)
	w.run(0, "runs", "resume", approval.Run)
	<-plan.expect("Asking again").signal(syscall.SIGKILL).done

	equal(t, "the state", ask[run.Run](w, 0, "runs", "cancel", approval.Run).State, run.Cancelled)
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
}

func TestAnotherProcessPausesAndCancels(t *testing.T) {
	w, machine := ring(t, "")
	scan, id := midScan(w)
	equal(t, "the state", ask[run.Run](w, 0, "runs", "pause", id).State, run.Paused)
	puts := machine.Get("PUTS")
	equal(t, "the open run", w.latest().State, run.Paused)
	equal(t, "the count of puts", machine.Get("PUTS"), puts)
	equal(t, "the rollback", ask[run.Run](w, 0, "runs", "cancel", id).Rollback[0].State, "restored")
	scan.exits(4)
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
}

func TestReadOnlyShowsAPlanAndWritesNothing(t *testing.T) {
	w, machine := ring(t, "")
	w.write("tandem.toml", w.read("tandem.toml")+"read_only = true\n")
	contains(t, w.run(3, "plans", "run", "plan.json", "--approve"), "70.5 A")
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70")
}

func TestGetKeepsAChannelsControlCharactersOffTheTerminal(t *testing.T) {
	w, _ := ring(t, "")
	readings := decode[[]channel.Reading](t, w.pipe("# a list\r\nDCCT\r\n\r\nNOTE\r\n", "get", "-", "--json").exits(0))
	equal(t, "the current", readings[0].Value.String()+readings[0].Units, "300mA")
	equal(t, "the text", readings[1].Value.Text, "a\x1b[2Jb")
	if strings.Contains(w.run(0, "get", "NOTE"), "\x1b") {
		t.Error("an escape character reached the terminal")
	}
}

func TestASnapshotIsSavedComparedAndRestored(t *testing.T) {
	for _, file := range []string{"good.snp", "good.csv"} {
		t.Run(file, func(t *testing.T) {
			w, machine := ring(t, "")
			w.run(0, "snapshots", "save", file, "COR:SETI", "DCCT", "Q1:SETI")
			w.run(2, "snapshots", "save", file)
			for name, value := range map[string]float64{"COR:SETI": 1, "DCCT": 2, "Q1:SETI": 3} {
				machine.Put(name, value)
			}
			equal(t, "the differences", len(ask[[]snapshot.Difference](w, 0, "snapshots", "diff", file)), 3)
			contains(t, string(ask[run.Run](w, 0, "snapshots", "restore", file, "--approve").Result), `"action":1,"channel":"COR:SETI"`, `"action":2,"channel":"Q1:SETI"`)
			equal(t, "the machine", machine.Get("COR:SETI")+" "+machine.Get("DCCT")+" "+machine.Get("Q1:SETI"), "0.25 2 70")
		})
	}
}
