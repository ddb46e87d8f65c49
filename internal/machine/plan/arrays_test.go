package plan

import (
	"encoding/json"
	"fmt"
	"image/png"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"tandem/internal/block"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

// python runs checks in a copy of the run's folder, with numpy and pandas.
func (e ended) python(checks string) {
	e.rig.Helper()
	folder := filepath.Join(e.rig.TempDir(), "elsewhere")
	e.rig.ok(os.CopyFS(folder, os.DirFS(filepath.Join(e.rig.config.Dir, "runs", e.ID))))
	python := exec.Command(testenv.Program(e.rig, "python"), "-c", "import json, os, numpy\n"+checks)
	python.Dir = folder
	if output, err := python.CombinedOutput(); err != nil {
		e.rig.Fatalf("%v\n%s", err, output)
	}
}

// An acquisition takes 50 ms, counts itself, and then puts 10 times the knob plus that count into a waveform.
const acquiring = `
record(ao, "K") { field(VAL, "0") field(PINI, "YES") field(EGU, "A") }
record(bo, "CAM:Acquire") { field(ZNAM, "Done") field(ONAM, "Acquire") field(PINI, "YES") field(FLNK, "EXPOSE") }
record(calcout, "EXPOSE") { field(INPA, "CAM:Acquire") field(CALC, "A") field(OOPT, "When Non-zero") field(ODLY, "0.05") field(OUT, "COUNT.PROC") }
record(calc, "COUNT") { field(CALC, "VAL+1") field(FLNK, "PIXEL") }
record(calc, "PIXEL") { field(INPA, "K") field(INPB, "COUNT") field(CALC, "10*A+B") field(FLNK, "FILL") }
record(compress, "FILL") { field(INP, "PIXEL") field(ALG, "Circular Buffer") field(NSAM, "1") field(FLNK, "CAM:image") }
record(waveform, "CAM:image") { field(INP, "FILL") field(FTVL, "SHORT") field(NELM, "3") field(EGU, "counts") }
`

func TestATriggerAcquiresOnceForEachSampleOnARealIOC(t *testing.T) {
	for _, scheme := range []string{"ca://", "pva://"} {
		t.Run(scheme[:2], func(t *testing.T) {
			r := iocRig(t, acquiring, "[\"K\"]\nmin = -5\nmax = 5\n[\"CAM:Acquire\"]\nallowed = [\"Acquire\"]\n", ioc.PVA())
			r.ioc.Put("CAM:Acquire", "Acquire")
			scan := `[{type: scan, channel: K, values: [1, 2, 3], read: "%sCAM:image", samples: %d, trigger: {channel: "%[1]sCAM:Acquire", value: %[3]s}}]`
			r.start(fmt.Sprintf(scan, scheme, 1, "Done")).ends(run.Refused)
			r.wrote()
			j := r.propose(fmt.Sprintf(scan, scheme, 1, "Acquire"))
			_, p := j.asks()
			r.says(shown(p), "triggering "+scheme+"CAM:Acquire")
			j.approve().ends(run.Done).python(`
frames = numpy.load("scan-1-CAM_image.npy")
assert frames.dtype == "int16" and frames.tolist() == [[12], [23], [34]], frames`)
			r.start(fmt.Sprintf(scan, scheme, 2, "Acquire")).ends(run.Done).python(`
means, spreads = numpy.load("scan-1-CAM_image.npy"), numpy.load("scan-1-CAM_image_std.npy")
assert means.tolist() == [[15.5], [27.5], [39.5]] and numpy.allclose(spreads, 0.5 ** 0.5), (means, spreads)`)
			r.reads("COUNT", "10")
			r.reads("K", "0")
		})
	}
}

const camera = `
import sys, time, numpy
from p4p.nt import NTNDArray, NTScalar
from p4p.server import Server
from p4p.server.thread import SharedPV

def frame(k, rows=300, dtype="u2"):
    return (numpy.arange(rows * 400).reshape(rows, 400) % 100 + 10 * k).astype(dtype)

def compressed():
    value = NTNDArray().wrap(numpy.arange(6, dtype="u1").reshape(2, 3))
    value["codec.name"] = "blosc"
    return value

pvs = {"image": SharedPV(nt=NTNDArray(), initial=frame(0)), "roi": SharedPV(nt=NTNDArray(), initial=frame(0, 2, "f4")),
       "packed": SharedPV(initial=compressed()), "K": SharedPV(nt=NTScalar("d"), initial=0)}

@pvs["K"].put
def move(pv, op):
    k, now = float(op.value()), time.time()
    pv.post(k, timestamp=now)
    pvs["image"].post(frame(k), timestamp=now)
    pvs["roi"].post(frame(k, 3 if k == 2 else 2, "f4"), timestamp=now)
    op.done()

with Server(providers=[pvs]):
    print("serving")
    sys.stdin.read()
`

func cameraRig(t *testing.T, address string) *rig {
	server := ioc.StartPython(t, camera)
	return newRig(t, address, "pva", "[\"K\"]\nmin = -5\nmax = 5\n", epicsOpeners(server.Getenv))
}

const framesAre = `
def frames_are(name, ks):
    frames = numpy.load(name)
    assert frames.dtype == "uint16" and frames.shape == (len(ks), 300, 400), (frames.dtype, frames.shape)
    for frame, k in zip(frames, ks):
        assert (frame.ravel() == numpy.arange(120000) % 100 + 10 * k).all(), k
`

func TestFramesKeepTheirTypeAndShapeAndStayOutOfTheStore(t *testing.T) {
	t.Parallel()
	r := cameraRig(t, storetest.SQLite(t))
	r.start(`[{type: scan, channel: K, values: [1], read: packed}]`).ends(run.Failed, `compressed with "blosc"`)
	r.wrote()
	e := r.start(`[{type: scan, channel: K, values: [1, 2, 3], read: [image, roi], settle: false}, {type: read, channel: image, settle: false}]`).ends(run.Done)
	e.python(framesAre + `
frames_are("scan-1-image.npy", [1, 2, 3])
frames_are("read-2-image.npy", [0])
usual, taller = numpy.load("scan-1-roi.npy"), numpy.load("scan-1-roi.2.npy")
assert usual.dtype == "float32" and usual.shape == (2, 2, 400) and usual[1, 0, 0] == 30 and taller.shape == (1, 3, 400)`)
	if cells := e.column("scan-1.csv", 2); cells != "scan-1-roi.npy[0] scan-1-roi.2.npy[0] scan-1-roi.npy[1]" {
		t.Errorf("the cells are %s", cells)
	}
	r.says(fmt.Sprint(e.result.Warnings), "roi changed in size or type")

	events, err := run.Events(r.from(), run.EventFilter{Root: e.Root})
	r.ok(err)
	if stored, _ := json.Marshal([]any{events, e.Outcome}); len(stored) > 50_000 {
		t.Errorf("the store holds %d bytes of a run whose frames have 120,000 pixels each", len(stored))
	}
	shown := slices.IndexFunc(e.Blocks, func(b block.Block) bool { return b.Type == "image" })
	picture, err := os.Open(filepath.Join(r.config.Dir, e.Blocks[shown].Image.Path))
	r.ok(err)
	defer picture.Close()
	_, err = png.Decode(picture)
	r.ok(err)
}

func TestAnInterruptedScanKeepsItsFramesAndItsContinuationHasThemAll(t *testing.T) {
	t.Parallel()
	r := cameraRig(t, storetest.SQLite(t))
	request := r.inAdvance(`[{type: scan, channel: K, values: [1, 2, 3, 4], read: image, settle: false}]`)
	first := r.interrupt(request, 3, run.Stop).ends(run.Stopped)
	taken := len(first.table("scan-1.csv")) - 1
	first.python(framesAre + fmt.Sprintf(`assert %d >= 2; frames_are("scan-1-image.npy", [1, 2, 3][:%[1]d])`, taken))
	r.submit(first.ID, Request{Continue: true, ApprovedBy: &ada}).ends(run.Done).python(framesAre + `
frames_are("scan-1-image.npy", [1, 2, 3, 4])
assert json.load(open("run.json"))["continues"] == "` + first.ID + `"`)

	first = r.interrupt(request, 3, run.Stop).ends(run.Stopped)
	r.ok(os.Remove(filepath.Join(r.config.Dir, "runs", first.ID, "scan-1-image.npy")))
	rest := r.submit(first.ID, Request{Continue: true, ApprovedBy: &ada}).ends(run.Done)
	r.says(fmt.Sprint(rest.result.Warnings), "have no arrays here")
	if rows := rest.table("scan-1.csv"); rows[1][1] != "" || len(rows) != 5 {
		t.Errorf("without the first frames, the table is %v", rows)
	}
}

func TestAnOrbitWaveformGivesTheSlopesOfItsBPMs(t *testing.T) {
	r := simRig(t)
	e := r.start(`[{type: scan, for_each: [` + h1 + `, ` + h2 + `], values: [-0.5, 0.5], read: SR-DI-ORBIT-01:X}]`).ends(run.Done)
	if header := e.table("scan-1-slopes.csv")[0]; len(header) != 25 || header[24] != "SR-DI-ORBIT-01:X[23]" {
		t.Fatalf("the matrix has the columns %v", header)
	}
	for _, knob := range []string{h1, h2} {
		for i := range 24 {
			got := e.result.Tables[0].Slopes[knob][fmt.Sprintf("SR-DI-ORBIT-01:X[%d]", i)]
			if want := sim.Response(knob, fmt.Sprintf("SR%02dC-DI-EBPM-01:SA:X", i+1)); !(math.Abs(got-want) < 10*sim.BPMNoise) {
				t.Errorf("item %d against %s is %v, not %v", i, knob, got, want)
			}
		}
	}
}

func TestAFolderExplainsItselfToPandasAndNumpyHoweverItsPlanEnded(t *testing.T) {
	r := simRig(t)
	const opens = `
import pandas
account = json.load(open("run.json"))
for name in os.listdir():
    assert name == "run.json" or account["files"][name]["about"], name
    if name.endswith(".csv"):
        table = pandas.read_csv(name)
        described = [column["name"] for column in account["files"][name].get("columns", [])]
        assert list(table.columns)[-len(described):] == described or not described, (name, table.columns, described)
pandas.read_json("run.json")
assert account["requested_by"] == "ada" and pandas.Timestamp(account["created"]) <= pandas.Timestamp(account["ended"]), account
`
	scan := `{type: scan, for_each: [` + h1 + `, ` + h2 + `], values: [-0.5, 0.5], samples: 2, read: [` + bpm + `, SR-DI-ORBIT-01:X]}`
	failed := r.propose(list(`{type: read, channel: `+bpm+`}`, scan, giveUp)).approve().ends(run.Failed)
	failed.python(opens + `
assert (account["state"], account["approved_by"], account["plan"]["actions"][1]["type"]) == ("failed", "bob", "scan"), account
assert account["outcome"]["error"]["message"] and account["outcome"]["rollback"][0]["state"] == "restored", account
units = [column["units"] for column in account["files"]["scan-2.csv"]["columns"]]
assert units == ["", "A", "mm", "mm", "mm", "mm", "UTC"], units
orbit = account["files"]["scan-2-SR-DI-ORBIT-01_X.npy"]
assert (orbit["channel"], orbit["units"]) == ("SR-DI-ORBIT-01:X", "mm") and numpy.load("scan-2-SR-DI-ORBIT-01_X.npy").shape == (4, 24)
slopes = account["files"]["scan-2-slopes.csv"]
assert slopes["rows"][0]["units"] == "A" and slopes["columns"][-1] == {"name": "SR-DI-ORBIT-01:X[23]", "units": "mm"}, slopes
table = pandas.read_csv("scan-2.csv")
assert table["` + bpm + `"].dtype == float and pandas.to_datetime(table["time"]).is_monotonic_increasing`)

	refused := r.start(list(write(h1, "99"))).ends(run.Refused)
	refused.python(opens + `assert account["state"] == "refused" and "approved_by" not in account and account["plan"]["actions"][0]["value"] == 99`)
	if !slices.Contains(refused.Artifacts, "runs/"+refused.ID+"/run.json") {
		t.Errorf("the artifacts are %v", refused.Artifacts)
	}
}
