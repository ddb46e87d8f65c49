package plan

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"tandem/internal/machine/action"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/report"
	"tandem/internal/machine/snapshot"
	"tandem/internal/run"
	"tandem/internal/userfile"
)

// workspace implements action.Workspace.
type workspace struct{ *Machine }

func (w workspace) Snapshot(ctx context.Context, file string, names []string) (map[string]channel.Value, error) {
	path, err := userfile.Within(w.runs.Dir, file, snapshot.Endings...)
	if err != nil {
		return nil, action.Malformed.New(`"target" is text, so it must name a snapshot file: %s`, err)
	}
	saved, err := snapshot.Load(path)
	if err != nil {
		return nil, err
	}
	entries := map[string]snapshot.Entry{}
	for _, e := range saved.Entries {
		entries[e.Channel] = e
	}
	values := map[string]channel.Value{}
	for i, info := range w.Router.Resolve(ctx, names) {
		e, listed := entries[names[i]]
		if !listed || e.Disconnected || e.Invalid || info.Err != nil {
			continue
		}
		v, err := e.Value(info)
		if err == nil && (v.IsNumber() || v.Kind == channel.KindNumbers) {
			values[names[i]] = v
		}
	}
	return values, nil
}

func (w workspace) Response(ctx context.Context, id string) (report.Matrix, time.Time, error) {
	r, err := run.Get(w.runs.DB.Read(ctx), id)
	if err != nil {
		return nil, time.Time{}, err
	}
	// A correction that fell short has still measured its response.
	if r.State != run.Done && (r.Error == nil || !r.Error.Is(action.NotReached)) {
		return nil, time.Time{}, action.Malformed.New("run %s is %s, so its response cannot be relied on", id, r.State)
	}
	var result report.Result
	matrix := report.Matrix{}
	if r.Kind == Kind && json.Unmarshal(r.Result, &result) == nil {
		for _, table := range result.Tables {
			for knob, slopes := range table.Slopes {
				if matrix[knob] == nil {
					matrix[knob] = map[string]float64{}
				}
				maps.Copy(matrix[knob], slopes)
			}
		}
	}
	if len(matrix) == 0 {
		return nil, time.Time{}, action.Malformed.New("run %s measured no response", id).
			WithHint(`Name a scan, or a correction that had a "probe".`)
	}
	return matrix, r.Ended, nil
}

func (w workspace) Positions(ctx context.Context, names []string) []float64 {
	if w.Position == nil {
		return nil
	}
	positions := make([]float64, len(names))
	for i, name := range names {
		var known bool
		if positions[i], known = w.Position(ctx, name); !known {
			return nil
		}
	}
	return positions
}

func (w workspace) Declare(ctx context.Context, p *action.Procedure) error {
	return w.Procedures.Declare(ctx, p)
}

func (w workspace) Launch(ctx context.Context, p *action.Procedure, within *run.Active) (action.Program, error) {
	return w.Procedures.Launch(ctx, p, within)
}
