package server

import (
	"context"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/app"
	"tandem/internal/machine/logbook"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/server/access"
)

// Approving is the input that the routes embed whose work can be approved in advance.
type Approving struct {
	Starting
	Approve bool `query:"approve" doc:"I wrote or read this, and I approve it. It needs the operator role, and second_person disables it."`
}

func (in Approving) start(project string) app.Start {
	how := in.Starting.start(project)
	how.Approve = in.Approve
	return how
}

// takesPlan describes the raw body of a route as a plan. plan.Parse reads it, and is more lenient than the schema.
func (s *Server) takesPlan(o *huma.Operation) {
	schema := schemaOf[plan.Plan](s)
	o.RequestBody.Content = map[string]*huma.MediaType{"application/json": {Schema: schema}, "application/yaml": {Schema: schema}}
	examples(o, "A write", `{"description": "Trim a corrector", "actions": [{"type": "write", "channel": "SR01A-PC-HSTR-01:SETI", "value": 0.5}]}`,
		"Scan a corrector", `{"actions": [{"type": "scan", "channel": "SR01A-PC-HSTR-01:SETI", "start": -1, "stop": 1, "steps": 21, "read": ["SR01C-DI-EBPM-01:SA:X"]}]}`)
}

func (s *Server) addRuns() {
	s.takesPlan(starts(s, op{at: "POST /api/v1/plans", id: "run-plan", role: access.Agent, tag: "runs", says: "Propose a plan",
		more: "The run checks the plan, and then waits for approval or ends as `refused`."},
		func(ctx context.Context, c caller, in *struct {
			Approving
			Project string `query:"project" maxLength:"100"`
			RawBody []byte
		}) (run.Run, error) {
			p, err := plan.Parse(string(in.RawBody))
			if err != nil {
				return run.Run{}, err
			}
			return c.RunPlan(ctx, p, in.start(in.Project))
		}))
	s.takesPlan(answer(s, op{at: "POST /api/v1/plans/check", id: "check-plan", role: access.Viewer, tag: "runs", says: "Check a plan, and start nothing"},
		func(ctx context.Context, c caller, in *struct{ RawBody []byte }) (*plan.Proposal, error) {
			p, err := plan.Parse(string(in.RawBody))
			if err != nil {
				return nil, err
			}
			return c.CheckPlan(ctx, p)
		}))

	route(s, op{at: "GET /api/v1/runs", id: "list-runs", role: access.Viewer, tag: "runs", says: "List runs, newest first"},
		func(ctx context.Context, c caller, in *struct {
			Paging
			Kind    string    `query:"kind"`
			State   string    `query:"state" enum:"queued,waiting,running,paused,done,failed,refused,rejected,expired,cancelled,stopped,interrupted"`
			Open    bool      `query:"open" doc:"Only those that have not ended."`
			Effects bool      `query:"effects" doc:"Only those that have changed something."`
			Project string    `query:"project"`
			Thread  string    `query:"thread_id"`
			Parent  string    `query:"parent"`
			Root    string    `query:"root"`
			Subject string    `query:"subject"`
			Since   time.Time `query:"since" doc:"Only those still open at this time or later."`
		}) (*page[run.Run], error) {
			found, err := c.Runs(ctx, run.Filter{Kind: in.Kind, State: run.State(in.State), Open: in.Open, Effects: in.Effects, Project: in.Project,
				Thread: in.Thread, Parent: in.Parent, Root: in.Root, Subject: in.Subject, Since: in.Since, Before: in.Before, Limit: in.Limit + 1})
			return pageOf(c, found, in.Limit, "before", func(r run.Run) int64 { return r.Seq }), err
		})
	answer(s, op{at: "GET /api/v1/runs/{id}", id: "get-run", role: access.Viewer, tag: "runs", says: "See a run"},
		func(ctx context.Context, c caller, in *byID) (run.Run, error) { return c.Run(ctx, in.ID) })
	s.addControls()
	s.addArtifacts()
}

func (s *Server) addControls() {
	for request, says := range map[run.Request]string{run.Pause: "Hold a run before its next write", run.Carry: "Resume a paused run",
		run.Cancel: "Cancel a run, and roll back its changes", run.Stop: "Stop one run, with no rollback"} {
		verb := request.Verb()
		answer(s, op{at: "POST /api/v1/runs/{id}/" + verb, id: verb + "-run", role: access.Agent, tag: "runs", says: says,
			more: "It covers the runs below this one. The agent role controls only the runs that its own token started."},
			func(ctx context.Context, c caller, in *byID) (run.Run, error) { return c.Control(ctx, in.ID, request) })
	}
	answer(s, op{at: "POST /api/v1/runs/{id}/keep", id: "keep-run", role: access.Operator, tag: "runs", says: "Keep what a run left, and free its locks"},
		func(ctx context.Context, c caller, in *byID) (run.Run, error) { return c.Keep(ctx, in.ID) })

	type sequel struct {
		Approving
		ID string `path:"id"`
	}
	starts(s, op{at: "POST /api/v1/runs/{id}/undo", id: "undo-run", role: access.Agent, tag: "runs", says: "Propose the way back from a run"},
		func(ctx context.Context, c caller, in *sequel) (run.Run, error) {
			return c.Undo(ctx, in.ID, in.start(""))
		})
	starts(s, op{at: "POST /api/v1/runs/{id}/continue", id: "continue-run", role: access.Agent, tag: "runs", says: "Propose the rest of a run that was cut short"},
		func(ctx context.Context, c caller, in *sequel) (run.Run, error) {
			return c.Continue(ctx, in.ID, in.start(""))
		})
	starts(s, op{at: "POST /api/v1/logbook", id: "post-to-logbook", role: access.Agent, tag: "runs", says: "Propose to post a run's report to the logbook"},
		func(ctx context.Context, c caller, in *struct {
			Starting
			Project string `query:"project" maxLength:"100"`
			Body    logbook.Request
		}) (run.Run, error) {
			return c.PostToLogbook(ctx, in.Body, in.start(in.Project))
		})
}

// artifactType is never one that a browser would execute: HTML and SVG are plain bytes.
func artifactType(name string) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".png":
		return "image/png"
	case ".jpg", ".jpeg":
		return "image/jpeg"
	case ".json":
		return "application/json"
	case ".csv":
		return "text/csv; charset=utf-8"
	case ".txt", ".log", ".md":
		return "text/plain; charset=utf-8"
	}
	return "application/octet-stream"
}

func (s *Server) addArtifacts() {
	answer(s, op{at: "GET /api/v1/runs/{id}/artifacts", id: "list-artifacts", role: access.Viewer, tag: "runs", says: "List the names of a run's artifacts"},
		func(ctx context.Context, c caller, in *byID) (names []string, err error) {
			r, err := c.Run(ctx, in.ID)
			for _, artifact := range r.Artifacts {
				names = append(names, path.Base(artifact))
			}
			return names, err
		})
	download := route(s, op{at: "GET /api/v1/runs/{id}/artifacts/{name}", id: "get-artifact", role: access.Viewer, tag: "runs", says: "Download an artifact"},
		func(ctx context.Context, c caller, in *struct {
			ID   string `path:"id"`
			Name string `path:"name"`
		}) (*huma.StreamResponse, error) {
			file, err := c.Artifact(ctx, in.ID, in.Name)
			return &huma.StreamResponse{Body: func(huma.Context) {
				defer file.Close()
				c.writer.Header().Set("Content-Type", artifactType(in.Name))
				c.writer.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": in.Name}))
				if _, err := io.Copy(c.writer, file); err != nil {
					panic(http.ErrAbortHandler) // so that a part is not taken for the whole
				}
			}}, err
		})
	download.Responses["200"] = &huma.Response{Description: "The file", Content: map[string]*huma.MediaType{"*/*": {}}}
}
