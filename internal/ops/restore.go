package ops

import (
	"context"
	"time"

	"tandem/internal/access"
	"tandem/internal/machine/changes"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/restore"
	"tandem/internal/run"
	"tandem/internal/tools"
)

// RestoreSnapshot proposes to write back a snapshot of the workspace, or a part of it.
var RestoreSnapshot = define(Info{At: "POST /api/v1/snapshots/restore", ID: "restore-snapshot", Role: access.Agent, Tag: "runs", Status: accepted,
	Says: "Propose to restore a snapshot of the workspace", More: "The run is a plan of the writes that differ, and waits for approval."},
	func(ctx context.Context, s Session, in Work[restore.Restoring]) (run.Run, error) {
		p, err := s.Snapshots().Plan(ctx, in.Body)
		if err != nil {
			return run.Run{}, err
		}
		return s.Propose(ctx, tools.PlanSpec(plan.Request{Plan: &p}, ""), in.Starting, in.Project)
	})

// PuttingBack names the changes to take back.
type PuttingBack struct {
	Since    time.Time `json:"since" doc:"The time whose values are written."`
	Channels []string  `json:"channels" minItems:"1" doc:"Names and patterns."`
}

// PutBack proposes to write the values that settings had at an earlier time.
var PutBack = define(Info{At: "POST /api/v1/changes/put-back", ID: "put-back", Role: access.Agent, Tag: "runs", Status: accepted,
	Says: "Propose to put back settings that have changed", More: "The run is a plan of the writes, and waits for approval."},
	func(ctx context.Context, s Session, in Work[PuttingBack]) (run.Run, error) {
		if len(in.Body.Channels) == 0 || in.Body.Since.IsZero() {
			return run.Run{}, BadRequest.New("give the time, and name the channels to put back")
		}
		report, err := s.Changes().Find(ctx, changes.Query{Since: in.Body.Since, Channels: in.Body.Channels})
		if err != nil {
			return run.Run{}, err
		}
		p, err := report.PutBack()
		if err != nil {
			return run.Run{}, err
		}
		return s.Propose(ctx, tools.PlanSpec(plan.Request{Plan: &p}, ""), in.Starting, in.Project)
	})
