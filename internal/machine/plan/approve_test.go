package plan

import (
	"slices"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
)

const example = `{"description": "Scan a corrector against the orbit",
 "actions": [
   {"type": "read",  "channels": ["SR-DI-DCCT-01:SIGNAL"]},
   {"type": "write", "channel": "SR01A-PC-Q1D-01:SETI", "value": 70.5},
   {"type": "wait",  "seconds": 0.01},
   {"type": "scan",  "channel": "SR01A-PC-HSTR-01:SETI", "start": -1, "stop": 1, "steps": 5,
    "dwell": 0.001, "read": ["SR01C-DI-EBPM-01:SA:X"]}]}`

func TestAPlanIsShownApprovedCarriedOutAndAudited(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		r := simRigAt(t, address)
		j := r.propose(example)
		_, p := j.asks()
		r.says(shown(p), "2 | "+quad+" | 70 A | 70.5 A | 50 to 90 A", "-1 to 1, ends at 0", "on the simulator")
		r.wrote()
		r.locked(0)

		e := j.approve().ends(run.Done)
		r.wrote(quad+"=70.5", h1+"=-0.5", h1+"=-1", h1+"=-0.5", h1+"=0", h1+"=0.5", h1+"=1", h1+"=0.5", h1+"=0")
		if rows := e.table("scan-4.csv"); !slices.Equal(rows[0], []string{h1, bpm}) || e.column("scan-4.csv", 0) != "-1 -0.5 0 0.5 1" {
			t.Errorf("the table is %v", rows)
		}
		if want := []string{"runs/" + e.ID + "/scan-4.csv", "runs/" + e.ID + "/scan-4.png"}; !slices.Equal(e.Artifacts, want) {
			t.Errorf("the artifacts are %v", e.Artifacts)
		}
		if len(e.result.Reads) != 1 || len(e.result.Writes) != 1 || e.result.Writes[0].State != "confirmed" {
			t.Errorf("the result is %+v", e.result)
		}
		r.says(r.audited(e.ID), "ada:approval.requested bob:approval.approved ada:plan.started ada:plan.action ada:plan.action ada:plan.ended ada:run.done")
		r.locked(0)
		_, err := gate.Verify(r.from(), "")
		r.ok(err)
	})
}
