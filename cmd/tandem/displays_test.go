//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tandem/internal/block"
	"tandem/internal/llm/llmtest"
	"tandem/internal/run"
)

const displaySettings = `
[phoebus]
command = ["./viewer"]
[displays.corrector]
description = "One corrector."
program = "phoebus"
file = "screens/a corrector.bob"
macros = { P = "COR" }
[displays.orbit]
command = ["./viewer", "$(touch hacked); *", "-Dsequence={SEQ}"]
macros = { SEQ = "Ring" }
[displays.broken]
command = ["./viewer", "--fail"]
[displays.absent]
command = ["./nothing"]
`

// withViewer adds a stand-in for a display program, which records its arguments.
func withViewer(w *workspace, more string) (opened func() string) {
	w.write("tandem.toml", w.read("tandem.toml")+displaySettings+more)
	w.write("opened", "")
	script := "#!/bin/sh\n[ \"$1\" = --fail ] && exit 3\nprintf '%s\\n' \"$@\" >> opened\n"
	// A child that another test is starting could hold the file open for writing, so the program is not the file itself.
	w.write("viewer.sh", script)
	if err := os.Symlink("/bin/sh", filepath.Join(w.dir, "viewer")); err != nil {
		w.t.Fatal(err)
	}
	w.write("tandem.toml", strings.ReplaceAll(w.read("tandem.toml"), `"./viewer"`, `"./viewer", "viewer.sh"`))
	return func() string { return w.read("opened") }
}

func TestADisplayOpensWithExactlyTheArgumentsThatWereApproved(t *testing.T) {
	w, _ := ring(t, "")
	opened := withViewer(w, "")
	contains(t, w.run(0, "display"), "corrector", "P=COR", "One corrector.")
	w.terminal("display", "orbit").expect("Approve?").press("n\r").exits(4)
	w.run(2, "display", "orbit", "SEQ=a;b")
	w.run(2, "display", "orbit", "SEQ")
	contains(t, ask[run.Run](w, 2, "display", "orbit", "SEK=a").Error.Message, `did you mean "SEQ"`)
	equal(t, "what has been opened so far", opened(), "")

	want := []string{"$(touch hacked); *", "-Dsequence=Linac"}
	p := w.start("display", "orbit", "SEQ=Linac").expect(strconv.Quote(want[0])).expect(strconv.Quote(want[1]))
	id := w.pending().ID
	w.write("tandem.toml", strings.Replace(w.read("tandem.toml"), "-Dsequence", "-Dother", 1))
	w.run(0, "approvals", "approve", id)
	p.exits(0)
	until(t, "the program's record", func() bool { return opened() != "" })
	equal(t, "the arguments", opened(), strings.Join(want, "\n")+"\n")
	contains(t, w.run(0, "audit", "list", "--json"), "program.started", "-Dsequence=Linac")
}

func TestPolicyAStopAndABrokenProgramKeepADisplayShut(t *testing.T) {
	w, _ := ring(t, "")
	opened := withViewer(w, "[policy]\ndisplay = \"allow\"\n")
	equal(t, "a program that fails", ask[run.Run](w, 1, "display", "broken").Error.Code, "program.failed")
	equal(t, "a program that is missing", ask[run.Run](w, 1, "display", "absent").Error.Code, "program.not_started")
	w.run(0, "stop")
	w.run(3, "display", "corrector")
	contains(t, w.run(0, "plot", "DCCT", "--for", "1s"), "DCCT")
	w.run(0, "release")
	w.write("tandem.toml", strings.Replace(w.read("tandem.toml"), `"allow"`, `"deny"`, 1))
	w.run(3, "display", "corrector")
	w.run(3, "plot", "DCCT")
	equal(t, "what has been opened", opened(), "")
}

func TestAModelOpensADisplayAndADataBrowserPlot(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("launch_display", `{"display": "corrector", "macros": {"P": "Q1"}}`),
		llmtest.Call("launch_display", `{"display": "corrector", "macros": {"P": "../evil.bob"}}`),
		llmtest.Call("launch_display", `{"channels": ["DCCT", "BPM:X"], "from": "2h"}`), llmtest.Say("Both are open."))
	w, _ := ring(t, modelAt(model, "openai"))
	opened := withViewer(w, "")
	p := w.terminal("ask", "show me").expect("a%20corrector.bob?P=Q1").expect("Approve?").press("y\r")
	p.expect("DCCT = 300 mA").expect("plot.plt").expect("Approve?").press("y\r").expect("Both are open.").exits(0)
	contains(t, model.Requests()[2].Last().Text, "display.bad_macro")
	id := w.latest().ID
	until(t, "both records", func() bool { return strings.Count(opened(), "\n") == 4 })
	contains(t, opened(), "/screens/a%20corrector.bob?P=Q1\n", "/runs/"+id+"/plot.plt\n")
	contains(t, w.read("runs/"+id+"/plot.plt"), "<start>-7200 seconds</start>", "<name>DCCT</name>", "<name>BPM:X</name>", "<name>mA</name>")
}

func TestWithNoDisplayAPlotIsLiveInTheTerminal(t *testing.T) {
	w, machine := ring(t, "")
	p := w.terminal("plot", "COR:SETI", "BPM:X").expect("BPM:X = 0.5 mm").expect("Any key")
	machine.Put("COR:SETI", 2)
	p.expect("BPM:X = 4 mm, from 0.5 to 4").press("q").exits(0)

	chat := w.terminal("chat").expect("› ").press("plot BPM:X\r").expect("Any key")
	machine.Put("COR:SETI", 3)
	chat.expect("BPM:X = 6 mm").press("\x18").expect("EMERGENCY STOP IS ON").expect("› ").press("\x04").exits(0)
	contains(t, w.run(0, "status", "--json"), `"stopped":true`)
	w.run(0, "release")

	chart := ask[map[string][]block.Block](w, 0, "plot", "BPM:X")["ui_blocks"][0].Chart
	equal(t, "the first point with no terminal", chart.Series[0].Y[0], 6)
	contains(t, w.run(0, "ask", "plot BPM:X"), "BPM:X = 6 mm", "│")
	w.run(2, "plot", "NOTE")
	w.run(2, "plot", "DCCT", "--since", "2h", "--until", "1h")
}

func TestNoWindowOpensOnAServersScreen(t *testing.T) {
	w, machine := ring(t, "")
	opened := withViewer(w, "[policy]\ndisplay = \"allow\"\n")
	_, url := w.serving()
	far := w.afar(url, "grace", "operator")
	far.run(3, "display", "corrector")
	far.start("ask", "open display corrector").expect("that host's screen").exits(3)
	for _, command := range [][]string{{"plot", "BPM:X"}, {"ask", "plot BPM:X"}} {
		machine.Put("COR:SETI", 1)
		p := far.terminal(command...).expect("Any key").expect("BPM:X = 2 mm")
		machine.Put("COR:SETI", 2)
		p.expect("BPM:X = 4 mm").press(" ").exits(0)
	}
	equal(t, "what has been opened", opened(), "")
}
