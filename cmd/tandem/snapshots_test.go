//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"

	"tandem/internal/machine/report"
	"tandem/internal/machine/snapshot"
	"tandem/internal/run"
	"tandem/internal/testenv/ioc"
)

const savedDB = `
record(ao, "A") { field(VAL, "1") field(PINI, "YES") field(DESC, "5 \"inch\"") }
record(ao, "B") { field(VAL, "2") field(PINI, "YES") }
record(ao, "BLIND") { field(VAL, "3") field(PINI, "YES") }
record(ao, "FRESH") {}
record(mbbo, "MODE") { field(ZRST, "1") field(ONST, "Top up") field(VAL, "1") field(PINI, "YES") }
record(waveform, "WAVE") { field(FTVL, "DOUBLE") field(NELM, "4") field(INP, "[1, 2.5]") field(PINI, "YES") }
record(waveform, "PATH") { field(FTVL, "CHAR") field(NELM, "16") field(INP, "[111, 107, 32, 37, 0]") field(PINI, "YES") }
`

func savedMachine(t *testing.T) (*workspace, *ioc.IOC) {
	t.Parallel()
	machine := ioc.Start(t, savedDB)
	limits := "[MODE]\nallowed = [\"1\", \"Top up\"]\n[\"A.DESC\"]\nallowed = ['5 \"inch\"', 'other']\n" +
		"[BLIND]\nmin = 0\nmax = 9\nreadback = \"BLIND:RB\"\n"
	for _, name := range []string{"A", "B", "FRESH", "WAVE", "PATH"} {
		limits += fmt.Sprintf("[%s]\nmin = 0\nmax = 255\n", name)
	}
	return newWorkspace(t, map[string]string{
		"tandem.toml": "[control]\nsystem = \"epics\"\ntimeout = 2\n", "safety_limits.toml": limits,
	}, machine.Env()...), machine
}

func TestARestoreListsEveryDeadChannelAndTheApproverDecidesAboutTheRest(t *testing.T) {
	w, machine := savedMachine(t)
	dead := []string{"D1", "D2", "D3", "D4", "D5", "D6"}
	w.write("a.snap", "A 1 5\n"+strings.Join(dead, " 1 0\n")+" 1 0\nBLIND 1 7\nB 1 6\n")
	dead = append(dead, "BLIND") // its readback is
	state := func() string { return machine.Get("A") + " " + machine.Get("B") + " " + machine.Get("BLIND") }

	inAdvance := w.start("snapshots", "restore", "a.snap", "--approve")
	inAdvance.exits(3)
	contains(t, inAdvance.out.String()+inAdvance.log.String(), strings.Join(dead, ", "), "Nothing was written", "--partial")
	equal(t, "the machine", state(), "1 2 3")

	restore := w.start("snapshots", "restore", "a.snap", "--json")
	ap := w.pending()
	contains(t, w.run(0, "approvals", "show", ap.ID), strings.Join(dead, ", "), "It writes 2 channels")
	w.run(0, "approvals", "approve", ap.ID)
	r := decode[run.Run](t, restore.exits(1))
	equal(t, "the end", fmt.Sprint(r.State, " ", r.Error.Code), "failed plan.incomplete")
	equal(t, "what was left out", fmt.Sprint(decode[report.Result](t, string(r.Result)).Unreachable), fmt.Sprint(dead))
	equal(t, "the machine", state(), "5 6 3")

	w.run(0, "undo", r.ID, "--approve")
	equal(t, "the machine after the undo", state(), "1 2 3")
}

func TestAPartialRestoreCanBeApprovedInAdvanceAndIsNeverDone(t *testing.T) {
	w, machine := savedMachine(t)
	w.write("a.snap", "A 1 5\nDEAD 1 0\n")
	for _, what := range []string{"with a write", "with nothing left to write"} {
		r := ask[run.Run](w, 1, "snapshots", "restore", "a.snap", "--approve", "--partial")
		equal(t, what, r.Error.Code+" "+machine.Get("A"), "plan.incomplete 5")
	}
}

func TestARestoreWritesAChannelThatOnlySeemsToHaveItsSavedValue(t *testing.T) {
	w, machine := savedMachine(t)
	w.write("a.sav", "FRESH.PREC 0\nFRESH.VAL 0\nA.VAL 5\n<END>\n")
	w.run(0, "snapshots", "restore", "a.sav", "--approve")
	equal(t, "the machine", machine.Get("FRESH.UDF")+" "+machine.Get("A"), "0 5")
}

func TestAutosaveAndSDDSFilesBringAnIOCBack(t *testing.T) {
	w, _ := savedMachine(t)
	w.write("other.snap", "A 1 9\nA.DESC 1 other\nMODE 1 1\nWAVE 3 7 8 9\nPATH 16 n o   g o \x00\n")
	for _, file := range []string{"good.sav", "good.sdds"} {
		w.run(0, "snapshots", "save", file, "A", "A.DESC", "MODE", "WAVE", "PATH")
		w.run(0, "snapshots", "restore", "other.snap", "--approve")
		equal(t, "the differences", len(ask[[]snapshot.Difference](w, 0, "snapshots", "diff", file)), 5)
		contains(t, w.run(0, "get", "PATH"), "no go")
		w.run(0, "snapshots", "restore", file, "--approve")
		contains(t, w.run(0, "snapshots", "diff", file), "0 of 5 channels differ")
		contains(t, w.run(0, "get", "A.DESC", "MODE", "PATH"), `5 "inch"`, "Top up", "ok %")
	}
	w.run(0, "snapshots", "save", "burt.sav", "A", "--format", "burt")
	contains(t, w.read("burt.sav"), "Start BURT header")
}
