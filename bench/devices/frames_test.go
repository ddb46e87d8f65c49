//go:build linux

// Package devices measures whole tandem processes on cameras and on the virtual accelerator. Start it with bench/run devices.
package devices

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/ca"
	"tandem/internal/run"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ioc"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// output runs a program in a folder, where it can reach one server.
func output(b *testing.B, server *ioc.IOC, dir string, program string, args ...string) ([]byte, *os.ProcessState) {
	b.Helper()
	command := exec.Command(program, args...)
	var complaints bytes.Buffer
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), server.Env()...), &complaints
	text, err := command.Output()
	if err != nil {
		b.Fatalf("%s: %v\n%.2000s\n%.2000s", program, err, text, &complaints)
	}
	return text, command.ProcessState
}

func build(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "tandem")
	check(b, exec.Command("go", "build", "-buildvcs=false", "-o", binary, "tandem/cmd/tandem").Run())
	return binary
}

// scan runs the plan in a workspace's scan.yaml, which must end as done.
func scan(b *testing.B, tandem string, server *ioc.IOC, dir string) (done run.Run, process *os.ProcessState) {
	b.Helper()
	text, process := output(b, server, dir, tandem, "--json", "plans", "run", "scan.yaml", "--approve")
	check(b, json.Unmarshal(text, &done))
	return done, process
}

const (
	frames     = 1000
	frameBytes = 2_000_000
)

// iocCamera is a waveform of noise that is processed with each move.
func iocCamera(b *testing.B, ftvl string, item channel.Item) *ioc.IOC {
	pixels := make([]float64, frameBytes/item.Size())
	server := ioc.Start(b, fmt.Sprintf(`record(ao, "K") { field(PINI, "YES") field(VAL, "0") field(FLNK, "image") }
		record(waveform, "image") { field(FTVL, %q) field(NELM, "%d") }`, ftvl, len(pixels)), ioc.PVA())
	for i := range pixels {
		if pixels[i] = 100 * rand.Float64(); item != channel.Float32 {
			pixels[i] = math.Floor(pixels[i])
		}
	}
	driver, err := ca.Open(channel.Setup{Getenv: server.Getenv})
	check(b, err)
	defer driver.Close()
	driver.Read(b.Context(), []string{"image"})
	answer, err := driver.Put(b.Context(), "image", channel.Numbers(pixels))
	check(b, err)
	check(b, <-answer)
	return server
}

const p4pCamera = `
import sys, time, numpy
from p4p.nt import NTNDArray, NTScalar
from p4p.server import Server
from p4p.server.thread import SharedPV

noise = numpy.random.default_rng(1).integers(0, 100, (1000, 2000 // numpy.dtype("%s").itemsize), "%[1]s")
pvs = {"image": SharedPV(nt=NTNDArray(), initial=noise), "K": SharedPV(nt=NTScalar("d"), initial=0)}

@pvs["K"].put
def move(pv, op):
    frame, now = noise + int(op.value()) %% 100, time.time()
    pv.post(float(op.value()), timestamp=now)
    pvs["image"].post(frame, timestamp=now)
    op.done()

with Server(providers=[pvs]):
    print("serving")
    sys.stdin.read()
`

const checkFrames = `
import sys, numpy
frames = numpy.load("scan-1-image.npy", mmap_mode="r")
assert frames.dtype == sys.argv[1] and len(frames) == 1000 and frames[0].nbytes == 2_000_000, (frames.dtype, frames.shape)
first = numpy.array(frames[0])
for point in range(0, 1000, 37):
    assert first.std() > 20 and (frames[point] - first == (point % 100 if first.ndim == 2 else 0)).all(), point
`

// BenchmarkFrames scans 1,000 frames of 2 MB with the default settling. It fails at 200 MB of memory, or 20 ms of CPU for each.
func BenchmarkFrames(b *testing.B) {
	tandem := build(b)
	for _, camera := range []struct {
		scheme, ftvl string // with no FTVL, it is an NTNDArray
		item         channel.Item
	}{
		{"ca", "UCHAR", channel.Uint8}, {"ca", "SHORT", channel.Int16}, {"ca", "FLOAT", channel.Float32},
		{"pva", "USHORT", channel.Uint16}, {"pva", "", channel.Uint8}, {"pva", "", channel.Uint16},
	} {
		b.Run(fmt.Sprintf("%s/%s/%s", camera.scheme, cmp.Or(camera.ftvl, "NTNDArray"), camera.item), func(b *testing.B) {
			var server *ioc.IOC
			if camera.ftvl == "" {
				server = ioc.StartPython(b, fmt.Sprintf(p4pCamera, camera.item))
			} else {
				server = iocCamera(b, camera.ftvl, camera.item)
			}
			const plan = `actions: [{type: scan, channel: "%s://K", start: 100, stop: 1099, steps: 1000, read: "%[1]s://image"}]`
			dir := testenv.WriteFiles(b, b.TempDir(), map[string]string{
				"tandem.toml":        "[control]\nsystem = \"epics\"\ntimeout = 30\n",
				"safety_limits.toml": "[\"K\"]\nmin = 0\nmax = 2000\n",
				"scan.yaml":          fmt.Sprintf(plan, camera.scheme),
			})
			done, process := scan(b, tandem, server, dir)
			output(b, server, filepath.Join(dir, "runs", done.ID), testenv.Program(b, "python"), "-c", checkFrames, string(camera.item))
			megabytes := float64(process.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
			milliseconds := (process.UserTime() + process.SystemTime()).Seconds() * 1000 / frames
			b.ReportMetric(megabytes, "MB-at-peak")
			b.ReportMetric(milliseconds, "CPU-ms/frame")
			if megabytes >= 200 || milliseconds >= 20 {
				b.Errorf("it took %.0f MB, and %.1f ms of CPU for each frame", megabytes, milliseconds)
			}
		})
	}
}
