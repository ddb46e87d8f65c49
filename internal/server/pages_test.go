package server

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/report"
	"tandem/internal/machine/restore"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/testenv"
)

const (
	secondCorrector = "SR02A-PC-HSTR-01:SETI"
	firstBPM        = "SR01C-DI-EBPM-01:SA:X"
)

func (u user) done(text string) run.Run {
	u.t.Helper()
	r := u.ended(must(u.RunPlan(u.ctx, parse(text), app.Start{Approve: true})).ID)
	if r.State != run.Done {
		u.t.Fatalf("the plan is %s: %v", r.State, r.Error)
	}
	return r
}

func layoutOf(l *lab) (layout app.Layout, tiles string) {
	layout = must(ops.GetLayout.Call(l.ctx, l.user("vic", access.Viewer).Service, ops.Nothing{}))
	for _, tile := range layout.Tiles {
		tiles += tile.Channel + " "
	}
	return layout, strings.TrimSpace(tiles)
}

func labWith(t *testing.T, catalog, settings string) *lab {
	files := map[string]string{"channels.csv": catalog, "tandem.toml": "control.catalog = [\"channels.csv\"]\n" + settings}
	return serve(t, testenv.WriteFiles(t, t.TempDir(), files), "", "127.0.0.1:0")
}

func TestTheMachinePageFillsItselfFromTheCatalog(t *testing.T) {
	t.Parallel()
	layout, tiles := layoutOf(newLab(t, "", ""))
	contains(t, tiles, "SR-DI-DCCT-01:SIGNAL SR-DI-DCCT-01:LIFETIME", "X:TUNE", "Y:TUNE", "X:RMS")
	equal(t, "showing a setting", strings.Contains(tiles, "SETI") || strings.Contains(tiles, "CMD"), false)
	equal(t, "the plots", len(layout.Profiles), 2)
	equal(t, "the horizontal orbit", fmt.Sprint(len(layout.Profiles[0].Channels), layout.Profiles[0].Channels[0]), "24"+firstBPM)
	equal(t, "the last vertical monitor", layout.Profiles[1].Channels[23], "SR24C-DI-EBPM-01:SA:Y")

	catalog := "name,description,units,position\n"
	for i := 1; i <= 5; i++ {
		catalog += fmt.Sprintf("R:BPM%d:PosX-Mon,,um,%d\nR:BPM%[1]d:OffsetX,,um,%[2]d\nR:BPM%[1]d:Sum,,,%[2]d\nR:BPM%[1]d:X-SP,,um,%[2]d\n", i, 60-10*i)
	}
	layout, _ = layoutOf(labWith(t, catalog, ""))
	equal(t, "another ring's orbit", fmt.Sprint(layout.Profiles),
		"[{Horizontal orbit [R:BPM5:PosX-Mon R:BPM4:PosX-Mon R:BPM3:PosX-Mon R:BPM2:PosX-Mon R:BPM1:PosX-Mon] [10 20 30 40 50]}]")

	layout, tiles = layoutOf(labWith(t, "name,description\nOVEN:T1,Heater\nOVEN:T2,Heater\nOVEN:T:SP,Wanted\nPUMP:P,Pressure\n", ""))
	equal(t, "a laboratory's tiles and plots", fmt.Sprint(tiles, len(layout.Profiles)), "PUMP:P OVEN:T10")
}

func TestAFacilitySetsItsMachinePage(t *testing.T) {
	t.Parallel()
	layout, tiles := layoutOf(newLab(t, "", `[console]
channels = ["SHUTTER:STA", "SR0[12]A-VA-IMG-01:P", "NOWHERE*"]
alarms = ["SR*:P"]
plots = { Vacuum = ["SR*-VA-IMG-01:P"] }`))
	equal(t, "the tiles", tiles, "SHUTTER:STA SR01A-VA-IMG-01:P SR02A-VA-IMG-01:P")
	equal(t, "the rest", fmt.Sprint(layout.Guessed, layout.Alarms, len(layout.Profiles), len(layout.Profiles[0].Channels)), "false [SR*:P] 1 24")
	contains(t, fmt.Sprint(layout.Warnings), "NOWHERE* of console.channels is left out")

	layout, tiles = layoutOf(newLab(t, "", "console = { channels = [], plots = {} }"))
	equal(t, "what is switched off", fmt.Sprint(tiles, len(layout.Profiles)), "0")
}

func TestOnlyTheChosenChannelsAreRestoredOrPutBack(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", "")
	bo := l.user("bo", access.Operator)
	saved := must(ops.SaveSnapshot.Call(l.ctx, bo.Service, ops.Document[restore.Saving]{Body: restore.Saving{Name: "good"}}))
	since := time.Now()
	bo.done(`{"actions": [{"type": "write", "channel": "` + corrector + `", "value": 0.25},
		{"type": "write", "channel": "` + secondCorrector + `", "value": 0.25}]}`)
	writes := func(r run.Run, err error) (names []string) {
		is(t, err, nil)
		ap := must(gate.GetApproval(l.app.DB.Read(l.ctx), l.pending(r.ID).ID))
		for _, a := range must(plan.Shown(ap)).Actions {
			names = append(names, a.Writes[0].Channel+"="+a.Writes[0].New.String())
		}
		return names
	}
	restoring := func(channels []string) (run.Run, error) {
		return ops.RestoreSnapshot.Call(l.ctx, bo.Service, ops.WorkOf(restore.Restoring{File: saved.File, Channels: channels}, app.Start{}))
	}
	equal(t, "all", fmt.Sprint(writes(restoring(nil))), "["+corrector+"=0 "+secondCorrector+"=0]")
	equal(t, "one", fmt.Sprint(writes(restoring([]string{secondCorrector}))), "["+secondCorrector+"=0]")
	is(t, failure(restoring([]string{})), fault.Usage)
	is(t, failure(restoring([]string{firstBPM})), fault.Usage)
	back := ops.WorkOf(ops.PuttingBack{Since: since, Channels: []string{corrector}}, app.Start{})
	equal(t, "put back", fmt.Sprint(writes(ops.PutBack.Call(l.ctx, bo.Service, back))), "["+corrector+"=0]")
	equal(t, "the corrector, which nobody has approved", l.setpoint(), 0.25)
}

func TestARunsTablesMatricesAndArraysAreReadBack(t *testing.T) {
	t.Parallel()
	l := newLab(t, "", "")
	bo := l.user("bo", access.Operator)
	r := bo.done(`{"actions": [
		{"type": "scan", "channel": "` + corrector + `", "values": [0, 0.1, 0.2], "outer": {"channel": "` + secondCorrector + `", "values": [0, 0.3]},
		 "read": ["` + firstBPM + `", "SR02A-PC-HSTR-01:I", "SR-CS-FILL-01:PATTERN"]},
		{"type": "scan", "for_each": "SR0[12]A-PC-HSTR-01:SETI", "values": [-0.2, 0.2], "read": ["SR0[12]A-PC-HSTR-01:I"]},
		{"type": "scan", "channel": "` + corrector + `", "values": [0, 5], "read": ["` + firstBPM + `"], "settle": false}]}`)
	points := func(table, reading string) (text string) {
		p := must(ops.GetPoints.Call(l.ctx, bo.Service, ops.PointsOf{ID: r.ID, Name: table, Reading: reading}))
		for _, row := range p.Rows {
			text += fmt.Sprint(row.Values, row.Invalid)
		}
		return fmt.Sprint(p.Lead, p.Units, text)
	}
	equal(t, "a grid", points("scan-1", "SR02A-PC-HSTR-01:I"),
		"2 [A A A][0 0 0] [][0.1 0 0] [][0.2 0 0] [][0 0.3 0.3] [][0.1 0.3 0.3] [][0.2 0.3 0.3] []")
	contains(t, points("scan-3", ""), "1 [A mm]", "] [][5 0] [0]") // the beam is lost there
	is(t, failure(ops.GetPoints.Call(l.ctx, bo.Service, ops.PointsOf{ID: r.ID, Name: "scan-1", Reading: "none"})), fault.Usage)
	is(t, failure(ops.GetPoints.Call(l.ctx, bo.Service, ops.PointsOf{ID: r.ID, Name: "scan-9"})), run.NoArtifact)

	matrix := must(ops.GetMatrix.Call(l.ctx, bo.Service, ops.MatrixOf{ID: r.ID, Name: "scan-2-slopes.csv"}))
	equal(t, "the matrix", fmt.Sprintf("%v %v %.3f %.3f", matrix.Rows[1], matrix.Columns[0], *matrix.Cells[1][1], *matrix.Cells[1][0]),
		"{"+secondCorrector+" A} {SR01A-PC-HSTR-01:I A} 1.000 0.000")

	arrays := path.Base(decode[report.Result](string(r.Result)).Tables[0].Arrays[0])
	frame := must(ops.GetFrame.Call(l.ctx, bo.Service, ops.FrameOf{ID: r.ID, Name: arrays, Index: 5}))
	equal(t, "the last waveform", fmt.Sprint(frame.Of, frame.Line.Y), "6 [1 1 1 1 1 1 1 1]")
	is(t, failure(ops.GetFrame.Call(l.ctx, bo.Service, ops.FrameOf{ID: r.ID, Name: arrays, Index: 6})), fault.Usage)
	is(t, failure(ops.GetFrame.Call(l.ctx, bo.Service, ops.FrameOf{ID: r.ID, Name: "scan-1.csv"})), fault.Usage)
}
