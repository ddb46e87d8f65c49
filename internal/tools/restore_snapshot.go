package tools

import (
	"context"
	"time"

	"tandem/internal/agent"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/restore"
	"tandem/internal/machine/snapshot"
)

type restoration struct {
	File     string        `json:"file,omitempty" jsonschema:"A snapshot's path in the workspace."`
	At       string        `json:"at,omitempty" jsonschema:"In place of file: an archived time, such as 2h or yesterday 14:00."`
	Channels channel.Names `json:"channels,omitempty" jsonschema:"With at; by default every writable one."`
}

// RestoreSnapshot proposes to write back a snapshot file of the workspace, or the archived values of a past time.
func RestoreSnapshot(machine restore.Machine, workspace string) agent.Tool {
	return agent.Define("restore_snapshot", "Propose to restore saved settings. The runtime derives the writes, and a person approves them.",
		func(ctx context.Context, call agent.Call, a restoration) (agent.Output, error) {
			var p plan.Plan
			var err error
			// Once the run exists, its result must reach the model whatever has become of the file or the machine.
			if !call.Started {
				if p, err = a.plan(ctx, machine, workspace); err != nil {
					return agent.Output{}, err
				}
			}
			r, err := call.Start(PlanSpec(plan.Request{Plan: &p, ByModel: true}, ""))
			if err != nil {
				return agent.Output{}, err
			}
			output := Outcome(r)
			var asked plan.Request
			if r.Decode(&asked) == nil && asked.Plan != nil {
				output.Summary += " Its plan was: " + asked.Plan.Description
			}
			return output, nil
		}).OnDemand("restore saved or archived settings")
}

func (a restoration) plan(ctx context.Context, machine restore.Machine, workspace string) (p plan.Plan, err error) {
	var s snapshot.Snapshot
	source := a.File
	switch {
	case (a.File == "") == (a.At == "") || a.File != "" && len(a.Channels) > 0:
		return p, agent.BadArguments.New("give either a file, or a time with any channels")
	case a.At != "":
		var at time.Time
		if at, err = history.ParseTime(a.At, time.Now()); err == nil {
			source = restore.Archive(at)
			s, err = restore.Take(ctx, machine, a.Channels, at)
		}
	default:
		var path string
		if path, err = namedFile(workspace, a.File, snapshot.Endings...); err == nil {
			s, err = snapshot.Load(path)
		}
	}
	if err != nil {
		return p, err
	}
	return restore.Plan(ctx, machine, s, source)
}
