//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"tandem/internal/run"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

// The frame is empty until the magnet first moves. From then on it is 2 MB, so nothing can foresee how much room a scan will need.
const growingCamera = `
import sys, time, numpy
from p4p.nt import NTNDArray, NTScalar
from p4p.server import Server
from p4p.server.thread import SharedPV

pvs = {"image": SharedPV(nt=NTNDArray(), initial=numpy.zeros((0, 0), "u2")), "K": SharedPV(nt=NTScalar("d"), initial=0)}

@pvs["K"].put
def move(pv, op):
    k = float(op.value())
    pv.post(k, timestamp=time.time())
    pvs["image"].post(numpy.full((1000, 1000), k, "u2"), timestamp=time.time())
    op.done()

with Server(providers=[pvs]):
    print("serving")
    sys.stdin.read()
`

func withCamera(w *workspace) *workspace {
	w.write("tandem.toml", "[control]\nsystem = \"epics\"\ntimeout = 30\n")
	w.write("safety_limits.toml", "[\"K\"]\nmin = 0\nmax = 1000\n")
	w.write("scan.yaml", `actions: [{type: scan, channel: "pva://K", start: 1, stop: 200, steps: 200,
  read: "pva://image", dwell: 0.02, settle: false}]`)
	return w.with(ioc.StartPython(w.t, growingCamera).Env()...)
}

// holdsItsFrames checks, with numpy, that a run's folder has a frame for each row of its table, and says what they are.
func (w *workspace) holdsItsFrames(id, state string) {
	python := exec.Command(testenv.Program(w.t, "python"), "-c", `
import json, sys, numpy
frames, rows, account = numpy.load("scan-1-image.npy"), open("scan-1.csv").readlines()[1:], json.load(open("run.json"))
assert len(rows) > 1 and len(frames) - len(rows) in (0, 1), (len(frames), len(rows))
assert all((frame == k).all() for k, frame in enumerate(frames, 1))
assert account["state"] == sys.argv[1] and account["files"]["scan-1.csv"]["columns"][1]["name"] == "pva://image", account`, state)
	python.Dir = filepath.Join(w.dir, "runs", id)
	if output, err := python.CombinedOutput(); err != nil {
		w.t.Fatalf("%v\n%s", err, output)
	}
}

func TestAKilledScanLeavesItsFramesAndAnAccountOfThem(t *testing.T) {
	w := withCamera(newWorkspace(t, nil))
	scan := w.start("plans", "run", "scan.yaml", "--approve")
	var folder string
	until(t, "some frames are saved", func() bool {
		files, _ := filepath.Glob(filepath.Join(w.dir, "runs", "*", "scan-1-image.npy"))
		if len(files) == 0 {
			return false
		}
		folder = filepath.Dir(files[0])
		info, err := os.Stat(files[0])
		return err == nil && info.Size() > 20e6
	})
	equal(t, "the error", scan.cmd.Process.Kill(), nil)
	scan.exits(-1)
	w.holdsItsFrames(filepath.Base(folder), "running")
	until(t, "the run is found dead", func() bool { return w.latest().State == run.Interrupted })
	w.holdsItsFrames(filepath.Base(folder), "interrupted")
}

func TestFramesNeverFillTheDiskOrStrandTheMagnet(t *testing.T) {
	w := withCamera(onSmallDisk(t))
	midway := ask[run.Run](w, 1, "plans", "run", "scan.yaml", "--approve")
	contains(t, midway.Error.Message, "too little for 1.9 MiB more")
	equal(t, "the rollback", midway.Rollback[0].State, "restored")
	w.holdsItsFrames(midway.ID, "failed")

	// Now that the size of a frame is known, the magnet does not move at all.
	foreseen := ask[run.Run](w, 1, "plans", "run", "scan.yaml", "--approve")
	contains(t, foreseen.Error.Message, "too little for 38")
	contains(t, string(foreseen.Result), `"puts":0`)
}
