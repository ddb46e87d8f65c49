package server

import (
	"context"
	"fmt"

	"tandem/internal/compute"
	"tandem/internal/run"
	"tandem/internal/server/access"
)

func jobGuide() string {
	guide := "A payload that is wrong is refused at once. The ended run has `scalars`, a `result` and artifacts."
	for _, kind := range compute.Kinds() {
		guide += fmt.Sprintf("\n\n**%s**. %s.\n", kind.Name, kind.About)
		for _, o := range kind.Options() {
			guide += fmt.Sprintf("\n- `%s` (%s): %s", o.Name, o.Type, o.Doc)
		}
	}
	return guide
}

func (s *Server) addJobs() {
	examples(starts(s, op{at: "POST /api/v1/jobs", id: "submit-job", role: access.Agent, tag: "runs", says: "Queue a job", more: jobGuide()},
		func(ctx context.Context, c caller, in *struct {
			Starting
			Project string `query:"project" maxLength:"100"`
			Body    compute.JobRequest
		}) (run.Run, error) {
			return c.SubmitJob(ctx, in.Body, in.start(in.Project))
		}), "Water's orbitals", `{"kind": "xtb", "payload": {"xyz": "3\nwater\nO 0 0 0.117\nH 0 0.757 -0.469\nH 0 -0.757 -0.469", "opt": true, "cubes": true}}`,
		"Hydrogen in air", `{"kind": "cj", "payload": {"fuel": "H2", "oxidizer": "air", "phi": 1}}`)
	answer(s, op{at: "GET /api/v1/jobs/{id}", id: "get-job", role: access.Viewer, tag: "runs", says: "See a job"},
		func(ctx context.Context, c caller, in *byID) (run.Run, error) {
			r, err := c.Run(ctx, in.ID)
			if err == nil && r.Kind != compute.Kind {
				err = run.NotFound.New("run %s is not a job", r.ID)
			}
			return r, err
		})
}
