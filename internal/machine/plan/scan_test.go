package plan

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tandem/internal/machine/driver/sim"
	"tandem/internal/run"
)

func number(text string) float64 {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.NaN()
	}
	return x
}

func TestRelativeMovesStartFromWhereThePlanHasLeftTheChannel(t *testing.T) {
	r := simRig(t)
	r.set(h1, 0.1)
	r.start(`[{type: write, channel: ` + h1 + `, value: 0.2, relative: true}, {type: scan, channel: ` + h1 + `, values: [-0.3, 0.1], relative: true}]`).ends(run.Done)
	r.wrote(h1+"=0.3", h1+"=0", h1+"=0.4", h1+"=0.3")
}

func TestAGridScansItsInnerChannelForEachOuterValue(t *testing.T) {
	r := simRig(t)
	e := r.start(`[{type: scan, channel: ` + h1 + `, values: [0.1, 0.2], outer: {channel: ` + h2 + `, start: -0.1, stop: 0.1, steps: 2}, read: ` + bpm + `}]`).ends(run.Done)
	r.wrote(h1+"=0.1", h2+"=-0.1", h1+"=0.2", h1+"=0.1", h2+"=0.1", h1+"=0.2", h1+"=0", h2+"=0")
	if rows := e.table("scan-1.csv"); !slices.Equal(rows[0], []string{h1, h2, bpm, "time"}) || e.column("scan-1.csv", 1) != "-0.1 -0.1 0.1 0.1" {
		t.Errorf("the table is %v", rows)
	}
}

func TestSamplesGiveAMeanAndASpread(t *testing.T) {
	r := simRig(t)
	rows := r.start(`[{type: scan, channel: ` + h1 + `, values: [0.5, 0], samples: 2000, read: [` + bpm + `, ` + fofb + `]}]`).ends(run.Done).table("scan-1.csv")
	mean, spread := number(rows[1][1])-number(rows[2][1]), number(rows[1][3])
	if rows[0][3] != bpm+" std" || !(math.Abs(mean-0.5*sim.Response(h1, bpm)) < sim.BPMNoise/4) || !(math.Abs(spread/sim.BPMNoise-1) < 0.15) || rows[1][2] != "Off" || rows[1][4] != "" {
		t.Errorf("the table is %v", rows)
	}
}

func TestOneActionMeasuresTheResponseMatrixWithinTheNoise(t *testing.T) {
	r := simRig(t)
	e := r.start(`[{type: scan, for_each: "SR*-PC-HSTR-01:SETI", relative: true, values: [-0.5, 0.5], read: "SR*-DI-EBPM-01:SA:?"}]`).ends(run.Done)
	matrix, squares := e.table("scan-1-slopes.csv"), 0.0
	if len(matrix) != 25 || len(matrix[0]) != 49 || len(e.table("scan-1.csv")) != 49 {
		t.Fatalf("the matrix is %d by %d", len(matrix), len(matrix[0]))
	}
	noise := sim.BPMNoise * math.Sqrt2 // of a difference of two readings 1 A apart
	for _, row := range matrix[1:] {
		for i := 1; i < len(row); i++ {
			off := (number(row[i]) - sim.Response(row[0], matrix[0][i])) / noise
			if squares += off * off; !(math.Abs(off) < 7) {
				t.Errorf("%s on %s is %.1f sigma off", row[0], matrix[0][i], off)
			}
		}
		r.reads(row[0], "0")
	}
	rms := math.Sqrt(squares / (24 * 48))
	if t.Logf("the residual is %.2f of the noise", rms); rms > 1.15 {
		t.Fail()
	}
}

func TestChannelsThatAreSetTogetherArriveTogether(t *testing.T) {
	r := simRig(t)
	r.start(`[{type: write, writes: [{channel: ` + h1 + `, value: 2}, {channel: ` + h2 + `, value: -1}]}]`).ends(run.Done)
	r.wrote(h1+"=0.5", h2+"=-0.25", h1+"=1", h2+"=-0.5", h1+"=1.5", h2+"=-0.75", h1+"=2", h2+"=-1")
}

func TestAWaitEndsWhenItsConditionComesAbout(t *testing.T) {
	r := simRig(t)
	j := r.start(list(`{type: wait, until: {channel: `+h3+`, above: 0.1, below: 0.3}, timeout: 1h}`, write(h1, "0.5")))
	j.at(1)
	r.wrote()
	r.set(h3, 0.2)
	j.ends(run.Done)
	r.wrote(h1 + "=0.5")
}

func TestRampsKeepTheirRateOnTheWayOutAndBack(t *testing.T) {
	r := simRig(t)
	r.setLimits(sim.Limits())
	j := r.propose(list(write(h1, "1.5"), giveUp))
	if _, p := j.asks(); math.Abs(float64(p.Seconds)-0.15) > 1e-9 {
		t.Errorf("it is shown to take %s", p.Seconds)
	}
	j.approve().ends(run.Failed)
	puts := r.sent()
	for i := 1; i < 6; i++ {
		if gap := puts[i].at.Sub(puts[i-1].at); gap < 50*time.Millisecond {
			t.Errorf("put %d came after only %s", i+1, gap)
		}
	}
}

const magnet = "[\"*:SETI\"]\nmin = -2\nmax = 2\n"

func (r *rig) values() string {
	return strings.Join(cells(r.sent(), func(s sent) string { return s.value.String() }), " ")
}

func TestACycleDecaysAndEndsFromTheSideOfItsApproach(t *testing.T) {
	for side, want := range map[string]string{"below": "2 -2 1 -1 0", "above": "-2 2 -1 1 0"} {
		t.Run(side, func(t *testing.T) {
			r := simRig(t)
			r.setLimits(magnet + fmt.Sprintf("approach = %q", side))
			e := r.start(`[{type: cycle, channel: ` + h1 + `, cycles: 2, decay: 0.5}]`).ends(run.Done)
			if r.values() != want || e.result.NeedsCycling != nil {
				t.Errorf("it wrote %s, and reports %+v", r.values(), e.result)
			}
		})
	}
}

func TestAMagnetIsApproachedFromOneSideAndReportedWhenItNeedsCycling(t *testing.T) {
	r := simRig(t)
	r.setLimits(magnet + "approach = \"below\"\novershoot = 0.5")
	j := r.propose(list(write(h1, "1"), write(h1, "-1.75")))
	_, p := j.asks()
	r.says(shown(p), "-2 to -1.75, ends at -1.75")
	moved := j.approve().ends(run.Done)
	undone := r.undoNow(moved.ID).ends(run.Done)
	scanned := r.start(`[{type: scan, channel: ` + h1 + `, values: [1]}]`).ends(run.Done)
	failed := r.start(list(write(h1, "1"), giveUp)).ends(run.Failed)
	if r.values() != "1 -2 -1.75 0 1 -0.5 0 1 -0.5 0" || moved.result.NeedsCycling != nil {
		t.Errorf("it wrote %s, and reports %+v", r.values(), moved.result)
	}
	for _, e := range []ended{undone, scanned, failed} {
		r.says(fmt.Sprint(e.Blocks), "needs cycling before its field is the same: "+h1)
	}
}

func TestPointsTakenWithoutBeamAreFlaggedAndLeftOutOfTheSlope(t *testing.T) {
	r := simRig(t)
	e := r.start(`[{type: scan, channel: ` + h1 + `, values: [0, 1, 5], read: ` + bpm + `}]`).ends(run.Done)
	if slope := e.result.Tables[0].Slopes[h1][bpm]; math.Abs(slope-sim.Response(h1, bpm)) > 0.02 || fmt.Sprint(e.table("scan-1-flags.csv")[1:]) != "[[3 "+bpm+" invalid]]" {
		t.Errorf("the slope is %v, and the flags %v", slope, e.table("scan-1-flags.csv"))
	}
}

func TestTextInATableStaysTextInASpreadsheet(t *testing.T) {
	r := simRig(t)
	r.set("SR-CS-MSG-01:TEXT", "=1+1")
	if got := r.start(`[{type: scan, channel: ` + h1 + `, values: [-0.5], read: SR-CS-MSG-01:TEXT}]`).ends(run.Done).table("scan-1.csv")[1][:2]; !slices.Equal(got, []string{"-0.5", "'=1+1"}) {
		t.Errorf("the row is %q", got)
	}
}

func TestAPlanPastTheSizeLimitsIsRefused(t *testing.T) {
	r := simRig(t)
	r.start(`[{type: scan, channel: `+h1+`, start: 0, stop: 1, steps: 1000, outer: {channel: `+h2+`, start: 0, stop: 1, steps: 1000}}]`).ends(run.Failed, "more than 250000 points")
	r.setLimits(magnet + "max_step = 1e-9")
	r.start(two).ends(run.Refused, "in steps of 1e-09")
	r.start(`[{type: read, channel: "NO*"}]`).ends(run.Failed, "plan.no_match")
	r.wrote()
}
