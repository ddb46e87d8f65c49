package app

import (
	"context"

	"tandem/internal/compute"
	"tandem/internal/run"
)

// SubmitJob implements Service.
func (s Session) SubmitJob(ctx context.Context, request compute.JobRequest, how Start) (run.Run, error) {
	spec, err := request.Spec()
	if err != nil {
		return run.Run{}, err
	}
	return s.App.Runs.Submit(ctx, s.Spec(spec, how))
}
