package action

import (
	"context"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/report"
	"tandem/internal/run"
)

// A Workspace has what an action can refer to by name.
type Workspace interface {
	// Snapshot gives the values that a snapshot file has for some channels. It leaves out those for which it has no valid one.
	Snapshot(ctx context.Context, file string, names []string) (map[string]channel.Value, error)
	// Response gives the slopes that an earlier run measured, and when.
	Response(ctx context.Context, run string) (report.Matrix, time.Time, error)
	// Positions gives where channels lie along the machine, or nil unless the catalog places them all.
	Positions(ctx context.Context, names []string) []float64

	// Declare asks a procedure's code for its envelope, and fills in the defaults of its parameters.
	Declare(ctx context.Context, p *Procedure) error
	// Launch starts a declared procedure in the sandbox. Its output and its files belong to a run, or in a rehearsal to nil.
	Launch(ctx context.Context, p *Procedure, within *run.Active) (Program, error)
}

// A Preparer is an action that refers to something in the workspace. Prepare copies that
// into the action, once its patterns are expanded, so that an approval covers it as it was.
type Preparer interface {
	Prepare(context.Context, Workspace, Expander) error
}
