package ops

import (
	"context"
	"path"

	"tandem/internal/access"
	"tandem/internal/gate"
	"tandem/internal/memory"
	"tandem/internal/run"
)

var listRuns = define(Info{At: "GET /api/v1/runs", ID: "list-runs", Role: access.Viewer, Tag: "runs", Says: "List runs, newest first", Paged: true},
	func(ctx context.Context, s Session, filter memory.RunFilter) ([]run.Run, error) {
		s.Read(ctx)
		return s.Memory.Runs(ctx, filter)
	})

// Runs lists runs, newest first.
func (s Service) Runs(ctx context.Context, filter run.Filter) ([]run.Run, error) {
	return s.FindRuns(ctx, memory.RunFilter{Filter: filter})
}

// FindRuns is Runs, also by words and by channel.
func (s Service) FindRuns(ctx context.Context, filter memory.RunFilter) ([]run.Run, error) {
	return listRuns.Call(ctx, s, filter)
}

var getRun = define(Info{At: "GET /api/v1/runs/{id}", ID: "get-run", Role: access.Viewer, Tag: "runs", Says: "See a run"},
	func(ctx context.Context, s Session, in ByID) (run.Run, error) {
		return s.Runs.Fetch(s.Read(ctx), in.ID)
	})

// Run returns one run, whole.
func (s Service) Run(ctx context.Context, id string) (run.Run, error) {
	return getRun.Call(ctx, s, ByID{id})
}

var _ = define(Info{At: "GET /api/v1/runs/{id}/artifacts", ID: "list-artifacts", Role: access.Viewer, Tag: "runs",
	Says: "List the names of a run's artifacts"},
	func(ctx context.Context, s Session, in ByID) (names []string, err error) {
		r, err := run.Get(s.Read(ctx), in.ID)
		for _, artifact := range r.Artifacts {
			names = append(names, path.Base(artifact))
		}
		return names, err
	})

var controls = map[run.Request]*Op[ByID, run.Run]{
	run.Pause:  control(run.Pause, "Hold a run before its next write"),
	run.Carry:  control(run.Carry, "Resume a paused run"),
	run.Cancel: control(run.Cancel, "Cancel a run, and roll back its changes"),
	run.Stop:   control(run.Stop, "Stop one run, with no rollback"),
}

func control(request run.Request, says string) *Op[ByID, run.Run] {
	verb := request.Verb()
	return define(Info{At: "POST /api/v1/runs/{id}/" + verb, ID: verb + "-run", Role: access.Agent, Tag: "runs", Says: says,
		More: "It covers the runs below this one. The agent role controls only the runs that its own token started."},
		func(ctx context.Context, s Session, in ByID) (run.Run, error) {
			s.Read(ctx)
			if err := s.mayControl(ctx, in.ID, request); err != nil {
				return run.Run{}, err
			}
			return s.Gate.Control(ctx, in.ID, request, s.By)
		})
}

// Control pauses, resumes, cancels or stops a run.
func (s Service) Control(ctx context.Context, id string, request run.Request) (run.Run, error) {
	return controls[request].Call(ctx, s, ByID{id})
}

// mayControl lets an agent control only the runs that it started with the
// same token, and never lift a pause that someone else asked for.
func (s Session) mayControl(ctx context.Context, id string, request run.Request) error {
	if s.Role.Includes(access.Operator) {
		return nil
	}
	from := s.DB.Read(ctx)
	r, err := run.Brief(from, id)
	switch {
	case err != nil:
		return err
	case r.Operator != s.By.Name || r.Login != s.By.Login:
		return s.Need(access.Operator, "control run "+r.ID+", which it did not start")
	case request != run.Carry:
		return nil
	}
	tree, err := run.List(from, run.Filter{Root: r.Root, Open: true})
	for i := 0; i < len(tree) && err == nil; i++ {
		var pauses []gate.Entry
		pauses, err = gate.Entries(from, gate.AuditFilter{Run: tree[i].ID, Action: "request.pause"})
		for _, pause := range pauses {
			if pause.Operator != s.By.Name || pause.Login != s.By.Login {
				return s.Need(access.Operator, "resume a run that "+pause.Operator+" has paused")
			}
		}
	}
	return err
}
