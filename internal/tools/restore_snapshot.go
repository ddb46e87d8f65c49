package tools

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tandem/internal/agent"
	"tandem/internal/machine/history"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/restore"
	"tandem/internal/machine/snapshot"
)

type restoration struct {
	File, At string
	Channels plan.Names
}

// RestoreSnapshot proposes to write back a snapshot file of the workspace, or the archived values of a past time.
func RestoreSnapshot(machine restore.Machine, workspace string) agent.Tool {
	return define("restore_snapshot", "Propose to restore saved settings. The runtime derives the writes, and a person approves them.",
		`"file": {"type": "string", "description": "A snapshot's path in the workspace."},
		"at": {"type": "string", "description": "In place of file: an archived time, such as 2h or yesterday 14:00."},
		"channels": {"type": "array", "items": {"type": "string"}, "description": "With at; by default every writable one."}`, nil,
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
		})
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
	case !filepath.IsLocal(a.File):
		return p, agent.BadArguments.New("%.200q is not a path within the workspace", a.File)
	case !slices.Contains([]string{".snp", ".snap", ".csv"}, strings.ToLower(filepath.Ext(a.File))):
		// A parser's message quotes its input, and other files, such as tandem.toml, are not the model's to see.
		return p, agent.BadArguments.New("%.200q does not end in .snp, .snap or .csv", a.File)
	default:
		s, err = snapshot.Load(filepath.Join(workspace, a.File))
	}
	if err != nil {
		return p, err
	}
	return restore.Plan(ctx, machine, s, source)
}
