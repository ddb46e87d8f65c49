//go:build unix

package main

import (
	"strings"
	"syscall"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/run"
)

func TestAKeyWorksAmongOthersThatArriveWithIt(t *testing.T) {
	for name, c := range map[string]struct {
		keys string
		exit int
	}{"Ctrl-X twice": {"\x18\x18", 5}, "Ctrl-X after Esc": {"\x1b\x18", 5}, "Esc twice": {"\x1b\x1b", 4}, "Ctrl-C among letters": {"a\x03b", 4}} {
		t.Run(name, func(t *testing.T) {
			w, _ := ring(t, "")
			w.terminal("plans", "run", "long.yaml", "--approve").expect("/5001").press(c.keys).exits(c.exit)
		})
	}
}

func TestAYesTypedAheadOfAFailedEditApprovesNothing(t *testing.T) {
	w, machine := ring(t, "")
	asker := w.terminal("plans", "run", "plan.json").expect("Approve?")
	// The spaces put the yes in a later read than the edit.
	asker.press("4.stop=9\r" + strings.Repeat(" ", 300) + "y\r").expect("stands as last shown").expect("Approve?").press("n\r").exits(4)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70")
}

func TestAnOnlookerWhoLeavesDoesNotCancelTheRun(t *testing.T) {
	w, _ := ring(t, "")
	scan, id := midScan(w)
	w.terminal("runs", "watch", id).expect("/5001").press("\x03").expect("goes on").exits(1)
	hungUp := w.terminal("runs", "watch", id).expect("/5001")
	if err := hungUp.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	hungUp.exits(1)
	equal(t, "the state", ask[run.Run](w, 0, "runs", "pause", id).State, run.Paused)
	w.run(0, "runs", "cancel", id)
	scan.exits(4)
}

func TestAnApproverHearsThatNothingWillExecuteTheRun(t *testing.T) {
	w, machine := ring(t, "")
	asker := w.start("plans", "run", "plan.json")
	ap := w.pending()
	if err := asker.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	<-asker.done
	w.start("approvals", "approve", ap.ID).expect("tandem runs watch " + ap.Run).exits(0)
	w.run(0, "runs", "watch", ap.Run)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
}

func TestAScriptsEmptyVariableNeverMeansAny(t *testing.T) {
	w, _ := ring(t, "")
	w.start("plans", "run", "plan.json")
	ap := w.pending()
	w.run(2, "approvals", "approve", ap.ID, "--hash", "")
	equal(t, "the pending approval", w.pending().ID, ap.ID)
	w.run(0, "stop")
	w.run(2, "release", "")
	contains(t, w.run(0, "status"), "THE EMERGENCY STOP IS ON")
}

func TestAnEditThatLosesTheTwinsBeamIsAskedAgainWithTheReason(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, nil)
	w.run(0, "init", "--demo")
	asker := w.terminal("ask", "set SR01A-PC-HSTR-01:SETI to 1").expect("Approve?").press("1.value=5\r").expect("WARNING").expect("Approve?").press("y\r")
	asker.expect("nothing was approved: the rehearsal now warns").expect("Approve?").press("n\r").exits(4)
}

func TestATokensRoleAndNameHoldAtALocalCommandsQuestion(t *testing.T) {
	w := demo(t, "[policy]\nexecute = \"ask\"\n")
	w.with("TANDEM_TOKEN="+w.token("grace", "operator")).terminal("exec", "--", "true").expect("Approve?").press("n\r").exits(4)
	equal(t, "who decided", ask[[]gate.Approval](w, 0, "approvals", "list", "--all")[0].DecidedBy, "grace")
	w.with("TANDEM_TOKEN="+w.token("bot", "agent")).terminal("exec", "--", "true").expect("Approve?").press("y\r").expect("may not approve")
	equal(t, "the agent's own request", w.pending().Authors[0], "bot")
}

func TestACancelledOrRejectedAskSaysSoOnce(t *testing.T) {
	w := demo(t, "")
	for keys, says := range map[string]string{"\x03": "cancelled by ada", "n\r": "rejected by ada"} {
		asking := w.terminal("ask", "set "+corrector+" to 0.1").expect("Approve?").press(keys)
		asking.exits(4)
		equal(t, "the times that it says "+says, strings.Count(asking.log.String(), says), 1)
	}
}
