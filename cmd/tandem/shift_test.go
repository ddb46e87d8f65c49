//go:build unix

package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/run"
	"tandem/internal/testenv/ioc"
)

func TestAResponseMatrixOnTheSimulatorMatchesItsOptics(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, map[string]string{"matrix.yaml": `actions: [{type: scan, for_each: "SR0[1-4]A-PC-HSTR-01:SETI",
  relative: true, values: [-0.5, 0.5], read: "SR*-DI-EBPM-01:SA:X"}]`})
	w.run(0, "init", "--demo")
	r := ask[run.Run](w, 0, "plans", "run", "matrix.yaml", "--approve")
	rows, err := csv.NewReader(strings.NewReader(w.read("runs/" + r.ID + "/scan-1-slopes.csv"))).ReadAll()
	if err != nil || len(rows) != 5 || len(rows[0]) != 25 {
		t.Fatalf("the slopes are %v (%v)", rows, err)
	}
	for _, row := range rows[1:] {
		for i := 1; i < len(row); i++ {
			slope, err := strconv.ParseFloat(row[i], 64)
			if want := sim.Response(row[0], rows[0][i]); err != nil || math.Abs(slope-want) > 0.01 {
				t.Errorf("%s moves %s by %s, not %v", row[0], rows[0][i], row[i], want)
			}
		}
	}
}

func TestAPlanApprovedInAdvanceNeedsItsRehearsal(t *testing.T) {
	w, machine := ring(t, "")
	twin := ioc.Start(t, ringDB+`record(calc, "VA:BEAM") { field(INPA, "Q1:SETI CP") field(CALC, "A>80?0:300") field(PINI, "YES") }`)
	plain := strings.Replace(w.read("tandem.toml"), "timeout = 20", "timeout = 3", 1)
	twinWith := func(marker, beam string) {
		w.write("tandem.toml", fmt.Sprintf("%s[twin]\nsystem = \"epics\"\nmarker = %q\nbeam = %q\nenv = { EPICS_CA_ADDR_LIST = \"127.0.0.1:%s\" }\n",
			plain, marker, beam, twin.Getenv("EPICS_CA_SERVER_PORT")))
	}
	for _, names := range [][2]string{{"VA:MISSING", "VA:BEAM"}, {"VA:BEAM", "VA:MISSING"}} {
		twinWith(names[0], names[1])
		equal(t, "the fault", ask[run.Run](w, 3, "plans", "run", "plan.json", "--approve").Error.Code, "plan.not_rehearsed")
	}
	equal(t, "the count of puts", machine.Get("PUTS"), "1")

	// A person who sees that there is no prediction may still decide.
	w.terminal("plans", "run", "plan.json").expect("The rehearsal did not finish").expect("Approve?").press("y\r").exits(0)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70.5")
}

func TestARestoreFromTheArchiverWritesOnlyValidValuesAndOnlyOnceShown(t *testing.T) {
	at := time.Now().Add(-time.Hour).Truncate(time.Second).UTC()
	archiver := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/retrieval/data/getDataAtTime" || request.URL.Query().Get("at") != at.Format(time.RFC3339) {
			http.NotFound(reply, request)
			return
		}
		sample := func(value float64, severity int) map[string]any {
			return map[string]any{"secs": at.Unix() - 60, "nanos": 0, "val": value, "severity": severity, "status": 0}
		}
		_ = json.NewEncoder(reply).Encode(map[string]any{"Q1:SETI": sample(65, 0), "COR:SETI": sample(4, 3), "DCCT": sample(1, 0)})
	}))
	t.Cleanup(archiver.Close)
	w, machine := ring(t, fmt.Sprintf("[archiver]\nurl = %q\n", archiver.URL))
	restore := []string{"snapshots", "restore", "--at", at.Format(time.RFC3339), "Q1:SETI", "COR:SETI", "DCCT", "BPM:X"}

	w.run(2, append(restore, "--approve")...)
	asker := w.terminal(restore...).expect("65 A").expect("Approve?")
	contains(t, asker.log.String(), "leaves out", "COR:SETI", "DCCT", "BPM:X", "archiver has no value", "It writes 1 channel")
	asker.press("y\r").exits(0)
	equal(t, "the machine", machine.Get("Q1:SETI")+" "+machine.Get("COR:SETI")+" "+machine.Get("DCCT"), "65 0.25 300")
}

func TestARestoreNamesWhatIsStillNotAsSaved(t *testing.T) {
	w, machine := ring(t, "")
	w.run(0, "snapshots", "save", "good.snp")
	machine.Put("Q1:SETI", 60)
	restore := w.start("snapshots", "restore", "good.snp")
	ap := w.pending()
	machine.Put("COR:SETI", 1)
	w.run(0, "approvals", "approve", ap.ID)
	restore.expect("Still not as saved: COR:SETI.").exits(0)
}

func TestASnapshotOutlivesASaveThatReadsNothing(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, nil)
	w.run(0, "init", "--demo")
	w.run(1, "snapshots", "save", "good.snp", "SR01A-PC-Q1D-01:SETI", "GONE")
	contains(t, w.run(0, "snapshots", "diff", "good.snp"), "0 of 2 channels differ.", "1 cannot be compared.")
	good := w.read("good.snp")
	w.run(1, "snapshots", "save", "good.snp", "GONE", "--force")
	equal(t, "the file", w.read("good.snp"), good)
}

func TestAModelProposesARestoreAndHearsHowItEnded(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("restore_snapshot", `{"file": "../good.snp"}`), llmtest.Call("restore_snapshot", `{"file": "tandem.toml"}`),
		llmtest.Call("restore_snapshot", `{"file": "good.snp"}`), llmtest.Say("Restored."))
	w, machine := ring(t, modelAt(model, "openai"))
	w.start("snapshots", "save", "good.snp", "Q1:SETI", "DCCT").expect("leaves out DCCT").exits(0)
	machine.Put("Q1:SETI", 60)
	asker := w.start("ask", "go back to good.snp")
	ap := w.pending()
	equal(t, "the quadrupole before approval", machine.Get("Q1:SETI"), "60")
	if err := os.Remove(w.dir + "/good.snp"); err != nil {
		t.Fatal(err)
	}
	w.run(0, "approvals", "approve", ap.ID)
	asker.exits(0)
	equal(t, "the quadrupole", machine.Get("Q1:SETI"), "70")
	contains(t, model.Requests()[1].Last().Text, "not a path within the workspace")
	contains(t, model.Requests()[2].Last().Text, "does not end in")
	contains(t, model.Requests()[3].Last().Text, "is done", "leaves out DCCT")
}
