//go:build linux

package devices

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"tandem/internal/machine/report"
	"tandem/internal/testenv"
	"tandem/internal/testenv/ring"
)

// A response is the measurement of 8 correctors against 173 BPMs, each to either side of where it is.
type response struct {
	*ring.Ring
	b          *testing.B
	tandem     string
	step       string
	correctors []string
	truth      report.Matrix
}

func script(name string) string { return filepath.Join(testenv.Root(), "bench", "devices", name) }

func newResponse(b *testing.B, step string) *response {
	r := &response{b: b, tandem: build(b), Ring: ring.Start(b), step: step}
	for cell := 1; cell <= 8; cell++ {
		r.correctors = append(r.correctors, fmt.Sprintf("SR%02dA-PC-HSTR-01:SETI", cell))
	}
	python := filepath.Join(testenv.Root(), ".tools", "ring", "bin", "python")
	text, _ := output(b, r.IOC, r.Dir, python, slices.Concat([]string{script("lattice.py"), step}, r.correctors)...)
	check(b, json.Unmarshal(text, &r.truth))
	if len(r.truth) != 8 || len(r.truth[r.correctors[0]]) != 173 {
		b.Fatalf("the lattice gave %.500s", text)
	}
	plan := fmt.Sprintf("actions: [{type: scan, for_each: [%s], relative: true, values: [-%s, %[2]s], read: %q}]",
		strings.Join(r.correctors, ", "), step, ring.HorizontalBPMs)
	testenv.WriteFiles(b, r.Dir, map[string]string{"scan.yaml": plan})
	return r
}

// distance is how far the worst corrector's slopes are from the lattice's own, as a share of their size.
func (r *response) distance(slopes report.Matrix) (worst float64) {
	for corrector, column := range r.truth {
		var off, size float64
		for bpm, want := range column {
			miss := slopes[corrector][bpm] - want
			off, size = off+miss*miss, size+want*want
		}
		worst = max(worst, math.Sqrt(off/size))
	}
	return worst
}

// byTandem fails unless the matrix is within 5%.
func (r *response) byTandem() (seconds, distance float64) {
	began := time.Now()
	done, _ := scan(r.b, r.tandem, r.IOC, r.Dir)
	seconds = time.Since(began).Seconds()
	var result report.Result
	check(r.b, json.Unmarshal(done.Result, &result))
	distance = r.distance(result.Tables[0].Slopes)
	if r.b.Logf("Tandem: %.1f s, off by %.2g %v", seconds, distance, result.Notes); !(distance <= 0.05) {
		r.b.Fail()
	}
	return seconds, distance
}

func (r *response) byBluesky(dwell float64) (seconds, distance float64) {
	args := slices.Concat([]string{script("dwell.py"), fmt.Sprint(dwell), r.step}, r.correctors)
	text, _ := output(r.b, r.IOC, r.Dir, testenv.Program(r.b, "python"), args...)
	var answer struct {
		Seconds float64
		Slopes  report.Matrix
	}
	check(r.b, json.Unmarshal(text, &answer))
	distance = r.distance(answer.Slopes)
	r.b.Logf("bluesky with %.1f s: %.1f s, off by %.2g", dwell, answer.Seconds, distance)
	return answer.Seconds, distance
}

// BenchmarkMatrixTenTimes fails unless every matrix is within 5% of the lattice's own. The limits make the move
// across the middle a ramp of two puts, so the BPMs first show an orbit that belongs to neither point.
func BenchmarkMatrixTenTimes(b *testing.B) {
	for name, spinners := range map[string]int{"idle": 0, "busy": runtime.NumCPU()} {
		b.Run(name, func(b *testing.B) {
			r := newResponse(b, "0.2")
			for range spinners { // the benchmark's context ends them
				check(b, exec.CommandContext(b.Context(), "sh", "-c", "while :; do :; done").Start())
			}
			var total, worst float64
			for range 10 {
				seconds, distance := r.byTandem()
				total, worst = total+seconds, max(worst, distance)
			}
			b.ReportMetric(total/10, "seconds")
			b.ReportMetric(100*worst, "worst-%-off")
		})
	}
}

// BenchmarkMatrixBesideBluesky looks for the shortest fixed dwell with which bluesky is within 5% three times in a row.
// Every move is a single put, so both make the same ones.
func BenchmarkMatrixBesideBluesky(b *testing.B) {
	r := newResponse(b, "0.1")
	var ours, theirs []float64
	dwell := 0.6
	for len(theirs) < 3 {
		if dwell > 10 {
			b.Fatal("no dwell makes bluesky right")
		}
		seconds, distance := r.byBluesky(dwell)
		if !(distance <= 0.05) {
			ours, theirs, dwell = nil, nil, dwell*1.2
			continue
		}
		theirs = append(theirs, seconds)
		seconds, _ = r.byTandem()
		ours = append(ours, seconds)
	}
	slices.Sort(ours)
	slices.Sort(theirs)
	b.ReportMetric(dwell, "bluesky-dwell")
	b.ReportMetric(theirs[1], "bluesky-seconds")
	b.ReportMetric(ours[1], "tandem-seconds")
	b.ReportMetric(ours[1]/theirs[1], "times-bluesky")
}
