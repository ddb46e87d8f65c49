package ops

import (
	"context"
	"io"

	"tandem/internal/access"
	"tandem/internal/fault"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

func (s Session) stored(ctx context.Context, id string) report.Stored {
	return func(name string) (io.ReadCloser, error) { return s.Runs.OpenArtifact(s.DB.Read(ctx), id, name) }
}

// PointsOf is the input of GetPoints.
type PointsOf struct {
	ID      string `path:"id" maxLength:"100"`
	Name    string `path:"name" maxLength:"200" doc:"The table's file without .csv, such as scan-1."`
	Reading string `query:"reading" doc:"By default the first, or the figure that a search lowers."`
}

// GetPoints reads one reading of a run's table back.
var GetPoints = define(Info{At: "GET /api/v1/runs/{id}/points/{name}", ID: "get-points", Role: access.Viewer, Tag: "runs",
	Says: "See one reading of a run's table, with its units and flags"},
	func(ctx context.Context, s Session, in PointsOf) (report.Points, error) {
		return s.stored(ctx, in.ID).Points(in.Name, in.Reading)
	})

// MatrixOf is the input of GetMatrix.
type MatrixOf struct {
	ID   string `path:"id" maxLength:"100"`
	Name string `path:"name" maxLength:"200" doc:"A file such as scan-1-slopes.csv."`
}

// GetMatrix reads a run's response matrix back.
var GetMatrix = define(Info{At: "GET /api/v1/runs/{id}/matrices/{name}", ID: "get-matrix", Role: access.Viewer, Tag: "runs",
	Says: "See a run's response matrix"},
	func(ctx context.Context, s Session, in MatrixOf) (report.Grid, error) {
		return s.stored(ctx, in.ID).Matrix(in.Name)
	})

// FrameOf is the input of GetFrame.
type FrameOf struct {
	ID    string `path:"id" maxLength:"100"`
	Name  string `path:"name" maxLength:"200" doc:"A .npy file of a table."`
	Index int    `query:"index" minimum:"0" doc:"Counted from 0."`
}

// GetFrame reads one of a run's arrays back, at the size of a screen.
var GetFrame = define(Info{At: "GET /api/v1/runs/{id}/frames/{name}", ID: "get-frame", Role: access.Viewer, Tag: "runs",
	Says: "See one of a run's camera frames or waveforms"},
	func(ctx context.Context, s Session, in FrameOf) (report.Frame, error) {
		path, err := s.Runs.Artifact(s.DB.Read(ctx), in.ID, in.Name)
		if err != nil {
			return report.Frame{}, err
		}
		array, err := measure.ReadArray(path, in.Index)
		if err != nil {
			return report.Frame{}, fault.Usage.New("%.100s cannot be shown: %w", in.Name, err)
		}
		return report.FrameOf(array), nil
	})
