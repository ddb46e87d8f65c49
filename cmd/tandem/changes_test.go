//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"tandem/internal/llm/llmtest"
	settings "tandem/internal/machine/changes"
	"tandem/internal/machine/restore"
	"tandem/internal/testenv/ioc"
	virtual "tandem/internal/testenv/ring"
)

// awaitBaseline returns once there is something to compare with.
func (w *workspace) awaitBaseline() {
	until(w.t, "a baseline", func() bool {
		p := w.start("changes")
		<-p.done
		return strings.Contains(p.out.String(), "from the baseline")
	})
}

func (w *workspace) changes(args ...string) (byName map[string]settings.Change, inShort string) {
	byName = map[string]settings.Change{}
	for _, c := range ask[[]settings.Change](w, 0, append([]string{"changes"}, args...)...) {
		byName[c.Channel] = c
		inShort += fmt.Sprintf("%s %s>%s %s; ", c.Channel, c.Before, c.Now, c.By)
	}
	return byName, inShort
}

func TestOneSentenceNamesAQuadrupoleAndASextupoleAndPutsTheQuadrupoleBack(t *testing.T) {
	t.Parallel()
	r := virtual.Start(t)
	quadrupole, sextupole := r.Channels("SR*-PC-Q1D-*:SETI")[0].Name, r.Channels("SR*-PC-S1D-*:SETI")[0].Name
	model := llmtest.StartFunc(t, func(request llmtest.Request) llmtest.Step {
		switch len(request.Messages) {
		case 1:
			return llmtest.Call("find_changes", `{}`)
		case 3:
			var writes []string
			summary := decode[struct{ Summary string }](t, request.Last().Text).Summary
			for _, found := range regexp.MustCompile(`(?m)^(\S+) was (\S+) and is \S+$`).FindAllStringSubmatch(summary, -1) {
				writes = append(writes, fmt.Sprintf(`{"type": "write", "channel": %q, "value": %s}`, found[1], found[2]))
			}
			return llmtest.Call("propose_plan", `{"actions": [`+strings.Join(writes, ",")+`]}`)
		}
		return llmtest.Say("That is all.")
	})
	files := r.Files()
	files["tandem.toml"] = modelAt(model, "openai") + files["tandem.toml"]
	w := newWorkspace(t, files, r.Env()...)
	was, sextupoleWas := r.Read(quadrupole)[0], r.Read(sextupole)[0]
	chat := w.terminal("chat").expect("› ")
	w.awaitBaseline()
	r.Put(quadrupole, was+0.5)
	r.Put(sextupole, sextupoleWas+3)

	chat.press("someone changed a magnet: find it and put it back\r").expect("Changed: 2 of").expect("Approve?").press("y\r").expect("That is all.")
	contains(t, model.Await(2).Last().Text, quadrupole, sextupole, "Tandem cannot put it back", `"by":"unknown"`, "from the baseline")
	equal(t, "the quadrupole", r.Read(quadrupole)[0], was)
	if left, all := w.changes(); len(left) != 1 || left[sextupole].Restorable {
		t.Errorf("still changed: %s", all)
	}
}

const settingsDB = `
record(ao, "A:SP") { field(VAL, "1") field(PINI, "YES") alias("OTHER:SP") }
record(ao, "B:SP") { field(VAL, "1") field(PINI, "YES") }
record(ao, "C:SP") { field(VAL, "1") field(PINI, "YES") }
record(ao, "WIDE:SP") { field(VAL, "1") field(PINI, "YES") field(DRVL, "0") field(DRVH, "1000") field(HIGH, "5") field(HSV, "MINOR") }
record(ao, "FINE:SP") { field(VAL, "1") field(PINI, "YES") field(PREC, "3") }
record(bo, "MODE:SP") { field(VAL, "0") field(PINI, "YES") field(ZNAM, "Off") field(ONAM, "On") }
record(stringout, "NAME:SP") { field(VAL, "one") field(PINI, "YES") }
record(waveform, "TABLE:SP") { field(FTVL, "DOUBLE") field(NELM, "1") field(INP, "[1]") field(PINI, "YES") }
record(ai, "A:RB") { field(INP, "A:SP CP") }
`

func settingsWorkspace(t *testing.T, more string) (*workspace, *ioc.IOC) {
	t.Parallel()
	server := ioc.Start(t, settingsDB)
	return newWorkspace(t, map[string]string{"all.db": settingsDB, "puts.log": "",
		"tandem.toml":        "[control]\nsystem = \"epics\"\ncatalog = [\"all.db\"]\ntimeout = \"20s\"\nsettings = [\"*:SP\"]\n[logs.puts]\npath = \"puts.log\"\n" + more,
		"safety_limits.toml": "[\"?:SP\"]\nmin = 0\nmax = 10\n[\"MODE:SP\"]\nallowed = [\"Off\", \"On\"]\n"}, server.Env()...), server
}

func TestChangesAreRankedAndTheirWritersNamedOnlyWhileTheValueIsTheirs(t *testing.T) {
	w, server := settingsWorkspace(t, "")
	w.start("changes").expect("no baseline").exits(2)
	worker := w.start("worker")
	w.awaitBaseline()
	equal(t, "the signal", worker.cmd.Process.Signal(os.Interrupt), nil)
	worker.exits(0)
	logged := ""
	log := func(user, name, from, to string) {
		logged += fmt.Sprintf("%s desk %s %s.VAL new=%s old=%s\n", time.Now().Format("02-Jan-06 15:04:05"), user, name, to, from)
		w.write("puts.log", logged)
	}
	w.carryOut(0, `actions: [{type: write, channel: "A:SP", value: 2}, {type: write, channel: "B:SP", value: 2}, {type: write, channel: "C:SP", value: 2}]`)
	for _, name := range []string{"A:SP", "B:SP", "C:SP"} {
		log("tandem", name, "1", "2")
	}
	for name, value := range map[string]any{"B:SP": 4, "C:SP": 3.14159265, "WIDE:SP": 11, "FINE:SP": 1.0001, "MODE:SP": "On", "NAME:SP": "two"} {
		server.Put(name, value)
	}
	log("grace", "C:SP", "2", "3.14159")
	log("linus", "MODE:SP", "0", "1")
	log("linus", "WIDE:SP", "1", "7")
	// A scan returns its channel, so it is not what changed it.
	w.carryOut(0, `actions: [{type: scan, channel: "B:SP", start: 5, stop: 6, steps: 2, read: ["B:SP"], settle: false}]`)

	found, all := w.changes("--since", "1h")
	equal(t, "the changes", all, "MODE:SP Off>On linus@desk; NAME:SP one>two unknown; B:SP 1>4 unknown; C:SP 1>3.14159265 grace@desk; A:SP 1>2 ada; WIDE:SP 1>11 unknown; ")
	contains(t, found["B:SP"].Note, "ada (run "+found["A:SP"].Run+") set it to 2", "changed since")
	contains(t, w.run(0, "changes"), "Within their display precision (1): FINE:SP", "The oldest baseline is from")
	contains(t, w.run(0, "alarms", "W*", "?:SP"), "WIDE:SP", "MINOR", "In alarm: 1 of 4")

	w.run(0, "runs", "prune", "--before", "now", "--yes")
	_, all = w.changes("A*")
	equal(t, "the change of a pruned run", all, "A:SP 1>2 ada; ")
	w.terminal("changes", "--put-back", "MODE:SP", "C:SP", "NAME:SP").expect("leaves out NAME:SP").expect("Approve?").press("y\r").exits(0)
	equal(t, "what was put back", server.Get("MODE:SP")+server.Get("C:SP")+server.Get("B:SP"), "Off14")
}

func TestTheArchiverIsAskedFirstAndWhatItLacksIsSaid(t *testing.T) {
	archiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		events := map[string]any{}
		for name, value := range map[string]any{"A:SP": 3, "B:SP": 1, "MODE:SP": 0, "NAME:SP": "one", "TABLE:SP": 1} {
			events[name] = map[string]any{"secs": 1_700_000_000, "val": value}
		}
		_ = json.NewEncoder(w).Encode(events)
	}))
	t.Cleanup(archiver.Close)
	w, _ := settingsWorkspace(t, fmt.Sprintf("[archiver]\nurl = %q\n", archiver.URL))
	found, all := w.changes("?:SP", "MODE:SP", "NAME:SP", "TABLE:SP")
	equal(t, "the changes", all, "A:SP 3>1 unknown; C:SP >1 unknown; ")
	equal(t, "the source", found["A:SP"].Source, "archiver")
	contains(t, found["C:SP"].Problem, "no archiver or baseline")
}

func TestAModelSavesListsAndComparesSnapshots(t *testing.T) {
	use := func(tool, arguments string) llmtest.Step {
		return llmtest.Call("use_tool", fmt.Sprintf(`{"name": %q, "arguments": %s}`, tool, arguments))
	}
	model := llmtest.Start(t, use("save_snapshot", `{"name": "good", "comment": "before the shift"}`), llmtest.Say("Saved."),
		use("save_snapshot", `{"name": "good"}`), use("save_snapshot", `{"name": "../tandem"}`), use("save_snapshot", `{"name": "later.csv"}`),
		use("read_snapshots", `{}`), use("read_snapshots", `{"file": "snapshots/good.snp"}`),
		use("read_snapshots", `{"file": "snapshots/good.snp", "with": "snapshots/later.csv"}`), llmtest.Say("Done."))
	w := demo(t, modelAt(model, "openai"))
	w.run(0, "ask", "save the settings")
	w.carryOut(0, `actions: [{type: write, channel: "`+corrector+`", value: 0.1}]`)
	w.run(0, "ask", "what differs?")
	for request, want := range map[int]string{4: "exists already", 5: "cannot name a snapshot", 7: "before the shift", 8: `"summary":"1 of`, 9: `"summary":"1 of`} {
		contains(t, model.Await(request).Last().Text, want)
	}
	contains(t, model.Await(9).Last().Text, corrector)
	listed := ask[[]restore.Shelved](w, 0, "snapshots", "list")
	equal(t, "the snapshots", fmt.Sprint(len(listed), listed[0].Author), "2ada")
	contains(t, w.run(0, "snapshots", "diff", "snapshots/good.snp", "--with", "snapshots/later.csv"), corrector, "1 of")
}
