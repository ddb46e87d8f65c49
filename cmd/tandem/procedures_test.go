//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/report"
	"tandem/internal/run"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

const centreProcedure = `"""Centres the beam on one BPM."""
from tandem import machine
from _gain import GAIN

def envelope(corrector: str, span: float) -> dict:
    return {"channels": [{"channel": corrector, "min": -span, "max": span, "relative": True}],
            "max_writes": 50, "max_time": "2m", "keep": True}

def run(corrector: str, bpm: str, span: float = 0.5, steps: int = 3) -> dict:
    for step in range(steps):
        x = machine.read([bpm])[bpm]
        machine.set({corrector: machine.read([corrector])[corrector] - GAIN * x})
        machine.record(step=step, x=x)
    print("centred")
    return {"x": machine.read(bpm)[bpm], "how": "well"}
`

// procedureWith has the corrector for 0.5 A either way, and a body.
func procedureWith(envelope, body string) string {
	return "import os, time\nfrom tandem import machine\ndef envelope():\n" +
		`    return {"channels": [{"channel": "COR:SETI", "min": -0.5, "max": 0.5, "relative": True}], ` + envelope + "}\n" +
		"def run():\n    " + strings.ReplaceAll(body, "\n", "\n    ") + "\n"
}

func centring(t *testing.T, settings string) (*workspace, *ioc.IOC) {
	w, machine := ring(t, settings)
	w.write("procedures/centre.py", centreProcedure)
	w.write("procedures/_gain.py", "GAIN = 0.25\n")
	return w, machine
}

func TestAProcedureRunsTheApprovedBytesAndCanBeUndone(t *testing.T) {
	w, machine := centring(t, "")
	running := w.start("--json", "procedures", "run", "centre", "corrector=COR:SETI", "bpm=BPM:X", "steps=2")
	approval := w.pending()
	contains(t, w.run(0, "approvals", "show", approval.ID), "- GAIN * x", "GAIN = 0.25", "within -0.25 to 0.75", "span=0.5",
		"at most 50 writes and 2m0s", "STAYS set")
	w.write("procedures/_gain.py", "GAIN = 0.5\n")
	w.write("procedures/centre.py", "")
	w.run(0, "approvals", "approve", approval.ID)
	r := decode[run.Run](t, running.exits(0))
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.0625")
	equal(t, "the scalars", fmt.Sprint(r.Scalars), "map[x:0.125]")
	result := decode[report.Result](t, string(r.Result))
	contains(t, string(result.Returned)+result.Output, `"well"`, "centred")
	contains(t, w.read("runs/"+r.ID+"/procedure-1.csv"), "step,x,time\n0,0.5,", "\n1,0.25,")
	equal(t, "the code that is kept", w.read("runs/"+r.ID+"/_gain.py"), "GAIN = 0.25\n")
	w.run(0, "undo", r.ID, "--approve")
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
}

func TestAProcedureThatMisbehavesIsEndedAndRolledBack(t *testing.T) {
	w, machine := ring(t, "")
	const move = "machine.set({'COR:SETI': 0.7})\n"
	caught := func(line string) string {
		return move + "try:\n    " + line + "\nexcept BaseException:\n    machine.set({'COR:SETI': 0.1})\nreturn 1"
	}
	for _, c := range []struct{ envelope, body, code, says string }{
		{"", caught("machine.set({'COR:SETI': 0.76})"), "plan.outside_envelope", "p.py line 8: COR:SETI = 0.76 A is outside the approved range"},
		{"", caught("machine.set({'COR:SETI': 0.3, 'Q1:SETI': 71})"), "plan.outside_envelope", "does not cover Q1:SETI"},
		{"", caught("machine.set({'COR:SETI': float('nan')})"), "plan.outside_envelope", "NaN"},
		{"", caught("machine.set({'COR:SETI': '0.3'})"), "plan.outside_envelope", `was given "0.3", which is not a number`},
		{`"max_writes": 1`, caught("machine.set({'COR:SETI': 0.6})"), "plan.outside_envelope", "1 writes are used up"},
		{`"max_time": 4`, move + "while True: pass", "plan.outside_envelope", "approved time of 4 s is used up"},
		{"", move + "1 / 0", "procedure.failed", "p.py line 7 raised ZeroDivisionError"},
		{"", move + "machine.read('NOWHERE:*')", "procedure.failed", "raised Error"},
		{"", move + "os.kill(os.getpid(), 9)", "procedure.failed", "killed by signal 9"},
		{"", move + "import threading\nt = threading.Thread(target=lambda: 1 / 0)\nt.start()\nt.join()", "procedure.failed", "ZeroDivisionError"},
		{"", move + "import threading\nthreading.Timer(3600, print).start()\nraise SystemExit", "procedure.failed", "SystemExit"},
		{"", move + "os._exit(0)", "procedure.failed", "before it had returned"},
		{"", move + "os.write(3, b'set it\\n'); time.sleep(60)", "execute.bad_call", "cannot be understood"},
		{"", move + "machine.record(time=1)", "plan.invalid", `"time"`},
	} {
		machine.Put("PUTS", 0)
		w.write("p.py", procedureWith(`"keep": True, `+c.envelope, c.body))
		running := w.start("--json", "procedures", "run", "p.py", "--approve")
		<-running.done
		r := decode[run.Run](t, running.out.String())
		if r.Error == nil || r.Error.Code != c.code || !strings.Contains(r.Error.Message, c.says) {
			t.Errorf("%s\nended with %+v", c.body, r.Error)
		}
		equal(t, "where it left the machine, and its puts", machine.Get("COR:SETI")+" "+machine.Get("Q1:SETI")+" "+machine.Get("PUTS"), "0.25 70 2")
	}
}

func TestAProcedureIsPausedByItsGuardAndGoesBackOnACancel(t *testing.T) {
	w, machine := ring(t, "")
	w.write("p.py", procedureWith(`"keep": True, "guards": [{"channel": "DCCT", "above": 10, "park": True}]`,
		"machine.set({'COR:SETI': 0.7})\nwhile True:\n    try:\n        time.sleep(60)\n    except BaseException:\n        pass"))
	at := func(value string) {
		until(t, "the corrector at "+value, func() bool { return machine.Get("COR:SETI") == value })
	}
	running := w.start("procedures", "run", "p.py", "--approve")
	at("0.7")
	machine.Put("DCCT", 0)
	at("0.25")
	machine.Put("DCCT", 300)
	at("0.7")
	w.run(0, "runs", "cancel", w.latest().ID)
	<-running.done
	equal(t, "the run", w.latest().State, run.Cancelled)
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
}

func TestAStoppedProcedureContinuesFromItsBeginning(t *testing.T) {
	w, machine := ring(t, "")
	w.write("p.py", procedureWith("", "start = machine.read('COR:SETI')['COR:SETI']\nmachine.set({'COR:SETI': start + 0.4})\n"+
		"while machine.read('DCCT')['DCCT'] > 1:\n    time.sleep(0.02)\nreturn {'start': start}"))
	running := w.start("procedures", "run", "p.py", "--approve")
	until(t, "the move", func() bool { return machine.Get("COR:SETI") == "0.65" })
	w.run(0, "stop")
	<-running.done
	equal(t, "the corrector after the stop", machine.Get("COR:SETI"), "0.65")
	w.run(0, "release")
	machine.Put("DCCT", 0)
	continued := ask[run.Run](w, 0, "runs", "continue", w.latest().ID, "--approve")
	equal(t, "where it began", fmt.Sprint(continued.Scalars), "map[start:0.25]")
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
}

func TestAProceduresParametersAndEnvelopeAreCheckedBeforeAnyoneIsAsked(t *testing.T) {
	w, machine := centring(t, "")
	refused := func(status int, says string, args ...string) {
		w.start(append([]string{"procedures", "run"}, args...)...).expect(says).exits(status)
	}
	refused(2, "centre.py needs bpm", "centre", "corrector=COR:SETI")
	refused(2, "where it takes a whole number", "centre", "corrector=COR:SETI", "bpm=BPM:X", "steps=1.5")
	refused(2, `did you mean "span"`, "centre", "corrector=COR:SETI", "bpm=BPM:X", "spam=1")
	equal(t, "the runs so far", len(ask[[]run.Run](w, 0, "runs", "list")), 0)
	refused(3, "limit of -5", "centre", "corrector=COR:SETI", "bpm=BPM:X", "span=6")
	w.write("early.py", "from tandem import machine\nmachine.set({'COR:SETI': 0.3})\ndef envelope(): return {}\ndef run(): pass\n")
	refused(1, "only the run function of a procedure can set", "early.py", "--approve")
	w.write("vague.py", "def envelope(): return {'channels': [{'channel': 'COR:SETI'}]}\ndef run(): pass\n")
	refused(2, `either a "min" below its "max"`, "vague.py")
	w.write("broken.py", "def run(:\n")
	refused(2, "broken.py: line 1", "broken.py")
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")
	contains(t, w.run(0, "procedures", "list"), "Centres the beam on one BPM.", "orbit_correction")
	contains(t, w.run(0, "procedures", "show", "centre"), "a whole number", "(needed)")
}

func TestAProcedureIsRehearsedAndMovesCombinedKnobsAndStates(t *testing.T) {
	w := demo(t, "")
	w.write("knobs.toml", "[pair]\nunits = \"mm\"\nmoves = { \"SR0[12]A-PC-HSTR-01:SETI\" = 0.5 }\n")
	w.write("p.py", `from tandem import machine
def envelope(far):
    return {"channels": [{"channel": "knob://pair", "min": 0, "max": far}, {"channel": "SR-CS-MSG-01:TEXT", "values": ["Machine studies"]}]}
def run(far=0.3):
    machine.set({"knob://pair": 0.1 + 0.2 if far < 1 else far, "SR-CS-MSG-01:TEXT": "Machine studies"})
    machine.record(a=1)
    machine.record(a=2, b="late")
    return machine.read(["knob://pair", "SR0[12]A-PC-HSTR-01:SETI", "SR-CS-MSG-01:TEXT"])
`)
	w.start("procedures", "run", "p.py", "far=10", "--approve").expect("loses the beam on the twin").exits(3)
	r := ask[run.Run](w, 0, "procedures", "run", "p.py", "--approve")
	equal(t, "the scalars", fmt.Sprint(r.Scalars), "map[SR01A-PC-HSTR-01:SETI:0.15 SR02A-PC-HSTR-01:SETI:0.15 knob://pair:0.3]")
	contains(t, string(r.Result), "Machine studies")
	contains(t, w.read("runs/"+r.ID+"/procedure-1.csv"), "a,b,time\n1,,", "\n2,late,")
	equal(t, "where it left them", w.value("SR02A-PC-HSTR-01:SETI")+" "+w.value("SR-CS-MSG-01:TEXT"), "0 User beam")
}

func TestAProcedureMovesACombinedKnobOnlyAsAWholeAndAlsoBesideAChannel(t *testing.T) {
	w, machine := ring(t, "")
	w.write("knobs.toml", "[kick]\nmoves = { \"COR:SETI\" = 0.5 }\n")
	w.write("p.py", `from tandem import machine
def envelope():
    return {"channels": [{"channel": "knob://kick", "min": 0.5, "max": 1}, {"channel": "Q1:SETI", "min": 69, "max": 71}]}
def run(name: str, values: list[float]):
    seen = []
    for value in values:
        machine.set({name: value})
        seen.append(machine.read("COR:SETI")["COR:SETI"])
    return seen
`)
	r := ask[run.Run](w, 0, "procedures", "run", "p.py", "name=knob://kick", "values=1,0", "--approve")
	equal(t, "what it saw", fmt.Sprint(decode[[]float64](t, string(decode[report.Result](t, string(r.Result)).Returned))), "[0.75 0.25]")
	machine.Put("PUTS", 0)
	w.start("procedures", "run", "p.py", "name=COR:SETI", "values=0.6", "--approve").expect("does not cover COR:SETI by itself").exits(3)
	equal(t, "its puts", machine.Get("PUTS"), "0")
}

func TestEachProcedureOfAPlanKeepsWhatItReturned(t *testing.T) {
	w := demo(t, "")
	w.write("procedures/echo.py", "def envelope(): return {}\ndef run(x: int): return {'x': x}\n")
	r := w.carryOut(0, `actions: [{type: procedure, name: echo, parameters: {x: 1}}, {type: procedure, name: echo, parameters: {x: 2}}]`)
	for _, number := range []int{1, 2} {
		equal(t, "what it returned", decode[map[string]int](t, w.read(fmt.Sprintf("runs/%s/procedure-%d-returned.json", r.ID, number)))["x"], number)
	}
}

func TestCodeNeverGetsTheAnswerToAnotherCall(t *testing.T) {
	w, _ := ring(t, "[sandbox]\nblocked_calls = []\n")
	w.write("p.py", `import os, signal
from tandem import machine
def envelope(): return {}
def run():
    if os.fork() == 0:
        try:
            machine.read("DCCT")
        except machine.Error:
            os._exit(7)
        os._exit(0)
    child = os.WEXITSTATUS(os.wait()[1])
    signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        while True:
            machine.read("DCCT")
    except ZeroDivisionError:
        return {"child": child, **machine.read("COR:SETI")}
`)
	equal(t, "the scalars", fmt.Sprint(ask[run.Run](w, 0, "procedures", "run", "p.py").Scalars), "map[COR:SETI:0.25 child:7]")
}

func TestAPolicyAboutCodeBindsProcedures(t *testing.T) {
	w, machine := centring(t, "[policy]\nexecute = \"ask\"\n")
	running := w.start("procedures", "run", "centre", "corrector=COR:SETI", "bpm=BPM:X", "steps=1")
	first := w.pending()
	contains(t, first.Kind+w.run(0, "approvals", "show", first.ID), "execute", "GAIN = 0.25")
	w.write("procedures/_gain.py", "GAIN = 0.5\n")
	w.run(0, "approvals", "approve", first.ID)
	w.run(0, "approvals", "approve", w.pending().ID)
	running.exits(0)
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.125")
	w.start("procedures", "check", "procedures/centre.py", "corrector=COR:SETI", "bpm=BPM:X").expect("policy.execute is ask").exits(3)

	w.write("tandem.toml", strings.Replace(w.read("tandem.toml"), `"ask"`, `"deny"`, 1))
	w.start("procedures", "run", "centre", "corrector=COR:SETI", "bpm=BPM:X", "--approve").expect("execute").exits(3)
}

func TestAModelWritesAProcedureRunsItAndSavesIt(t *testing.T) {
	code := strings.Replace(centreProcedure, "from _gain import GAIN", "GAIN = 0.25", 1)
	call, _ := json.Marshal(map[string]any{"code": code, "parameters": map[string]any{"corrector": "COR:SETI", "bpm": "BPM:X", "steps": 1}})
	model := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
		switch len(r.Messages) {
		case 1:
			return llmtest.Call("run_procedure", string(call))
		case 3:
			return llmtest.Call("save_procedure", `{"name": "centre", "run": "`+strings.Fields(r.Last().Text)[1]+`"}`)
		case 5:
			return llmtest.Call("procedure_centre", `{"corrector": "COR:SETI", "bpm": "BPM:X", "steps": 1}`)
		}
		return llmtest.Say("Done.")
	})
	w, machine := ring(t, modelAt(model, "openai"))
	turn := w.start("ask", "centre the beam, and keep how")
	for range 3 {
		w.run(0, "approvals", "approve", w.pending().ID)
	}
	turn.exits(0)
	equal(t, "the file", w.read("procedures/centre.py"), code)
	contains(t, model.Requests()[1].Last().Text, `"x":0.25`)
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.0625")
}

func TestAnMCPClientProposesAProcedureByItsName(t *testing.T) {
	self, _ := os.Executable()
	w := demo(t, "")
	w.write("procedures/centre.py", strings.Replace(centreProcedure, "from _gain import GAIN", "GAIN = 0.25", 1))
	c := w.mcpClient("auto", self, "mcp")
	contains(t, c.call(true, "run_procedure", `{"name": "centre"}`), "needs corrector, bpm")
	c.call(false, "run_procedure", `{"name": "centre", "parameters": {"corrector": "SR01A-PC-HSTR-01:SETI", "bpm": "SR01C-DI-EBPM-01:SA:X"}}`)
	approval := w.pending()
	w.run(0, "approvals", "approve", approval.ID)
	contains(t, c.call(false, "get_run", `{"run": "`+approval.Run+`", "wait_seconds": 50}`), "done", "well")
}

func TestAnalysisCodeReadsGentlyAndCannotSet(t *testing.T) {
	w := demo(t, "")
	w.write("look.py", `import time
from tandem import machine
bpms = machine.find("horizontal BPM position")
print(len(machine.read(bpms, samples=2)), bpms[0].units)
began = time.monotonic()
for _ in range(50):
    machine.read(bpms[0])
print(time.monotonic() - began)
try:
    machine.set({"SR01A-PC-HSTR-01:SETI": 1})
except machine.Error as error:
    print(error)
`)
	lines := strings.Split(w.run(0, "exec", "look.py"), "\n")
	equal(t, "what it read", lines[0], "24 mm")
	if took, err := time.ParseDuration(lines[1] + "s"); err != nil || took < time.Second {
		t.Errorf("50 reads took only %s s", lines[1])
	}
	contains(t, lines[2], "only the run function of a procedure")
	equal(t, "the corrector", w.value("SR01A-PC-HSTR-01:SETI"), "0")
}

func TestBlueskysOwnPlansRunInsideAProcedure(t *testing.T) {
	w, machine := ring(t, fmt.Sprintf("[sandbox]\npython = %q\n", testenv.Program(t, "python")))
	for _, name := range []string{"bluesky_scan.py", "bluesky_tune_centroid.py"} {
		w.write(name, inRepository(t, "examples/procedures/"+name))
	}
	r := ask[run.Run](w, 0, "procedures", "run", "bluesky_scan.py", "motor=COR:SETI", "detector=BPM:X", "start=-1", "stop=1", "points=5", "--approve")
	contains(t, w.read("runs/"+r.ID+"/procedure-1.csv"), "COR:SETI,BPM:X,time\n-1,-2,", "\n0.5,1,")
	equal(t, "the corrector", machine.Get("COR:SETI"), "0.25")

	r = ask[run.Run](w, 0, "procedures", "run", "bluesky_tune_centroid.py", "motor=COR:SETI", "detector=PEAK", "start=-1", "stop=2", "--approve")
	if found := r.Scalars["centre"].(float64); found < 0.57 || found > 0.63 || !strings.HasPrefix(machine.Get("COR:SETI"), fmt.Sprint(found)[:4]) {
		t.Errorf("the peak at 0.6 was found at %v, and the corrector is at %s", found, machine.Get("COR:SETI"))
	}
}
