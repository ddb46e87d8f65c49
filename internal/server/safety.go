package server

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/app"
	"tandem/internal/gate"
	"tandem/internal/server/access"
	"tandem/internal/server/api"
)

func (s *Server) addSafety() {
	answer(s, op{at: "GET /api/v1/status", id: "get-status", role: access.Viewer, tag: "safety", says: "See stops, budgets, locks and open work"},
		func(ctx context.Context, c caller, _ *nothing) (app.Status, error) { return c.Status(ctx) })
	s.addApprovals()
	s.addStop()
	s.addBudgets()
	s.addAudit()
}

func (s *Server) addApprovals() {
	route(s, op{at: "GET /api/v1/approvals", id: "list-approvals", role: access.Viewer, tag: "safety", says: "List the pending approvals, newest first"},
		func(ctx context.Context, c caller, in *struct {
			Paging
			All  bool   `query:"all" doc:"Decided ones too."`
			Run  string `query:"run"`
			Root string `query:"root" doc:"Those of this run and of the runs below it."`
		}) (*page[gate.Approval], error) {
			found, err := c.Approvals(ctx, gate.ApprovalFilter{All: in.All, Run: in.Run, Root: in.Root, Before: in.Before, Limit: in.Limit + 1})
			return pageOf(c, found, in.Limit, "before", func(ap gate.Approval) int64 { return ap.Seq }), err
		})
	answer(s, op{at: "GET /api/v1/approvals/{id}", id: "get-approval", role: access.Viewer, tag: "safety", says: "See all that an approval would run"},
		func(ctx context.Context, c caller, in *byID) (gate.Approval, error) { return c.Approval(ctx, in.ID) })
	answer(s, op{at: "POST /api/v1/approvals/{id}/preview", id: "preview-approval", role: access.Viewer, tag: "safety", says: "Check an edit, and decide nothing"},
		func(ctx context.Context, c caller, in *struct {
			ID   string `path:"id"`
			Body api.Changes
		}) (gate.Approval, error) {
			return c.Preview(ctx, in.ID, in.Body.Gate())
		})

	const hash = `"hash": "9f2c5e0d41b7a3c68e1f0b52d7a94c3e6f8b1d20a5c7e94f3b6d8a0c1e2f4b57"`
	examples(answer(s, op{at: "POST /api/v1/approvals/{id}/approve", id: "approve", role: access.Operator, tag: "safety", says: "Approve",
		more: "A subset or an edit is checked afresh. 409 once it is decided, or if the hash is stale. " +
			"Under `second_person` the asker gets 403, and an edit stays `pending` for someone else."},
		func(ctx context.Context, c caller, in *struct {
			ID   string `path:"id"`
			Body api.Approve
		}) (gate.Approval, error) {
			return c.Decide(ctx, in.ID, gate.Decision{Approve: true, Hash: in.Body.Hash, Edit: in.Body.Gate(), Comment: in.Body.Comment})
		}), "As shown", `{`+hash+`}`, "Only some actions", `{`+hash+`, "only": [1, 3]}`, "With fewer scan points", `{`+hash+`, "set": {"4.steps": 11}}`)
	examples(answer(s, op{at: "POST /api/v1/approvals/{id}/reject", id: "reject", role: access.Operator, tag: "safety", says: "Reject"},
		func(ctx context.Context, c caller, in *struct {
			ID   string `path:"id"`
			Body *api.Reject
		}) (gate.Approval, error) {
			var decision gate.Decision
			if no := in.Body; no != nil {
				decision = gate.Decision{Hash: no.Hash, Comment: no.Comment, Revise: no.Revise}
			}
			return c.Decide(ctx, in.ID, decision)
		}), "With a reason", `{"comment": "Not during injection."}`)
}

// Stops says what is stopped.
type Stops struct {
	Stopped bool        `json:"stopped" doc:"The emergency stop is on."`
	Stops   []gate.Stop `json:"stops" doc:"Automatic ones too."`
}

func (s *Server) addStop() {
	answer(s, op{at: "GET /api/v1/stop", id: "get-stop", role: access.Viewer, tag: "safety", says: "See the stops in force"},
		func(ctx context.Context, _ caller, _ *nothing) (Stops, error) {
			stops, err := s.app.Gate.Stops(s.app.DB.Read(ctx))
			return Stops{slices.ContainsFunc(stops, gate.Stop.Emergency), stops}, err
		})
	stop := answer(s, op{at: "POST /api/v1/stop", id: "stop", role: access.Viewer, tag: "safety", says: "Stop everything", urgent: true,
		more: "No further write begins, not even a rollback. It answers once every executing run has let go, or names those that have not. " +
			"No limit applies to it, and a body that cannot be read costs only the reason."},
		func(ctx context.Context, c caller, _ *nothing) (gate.StopReport, error) {
			return c.Stop(ctx, stopReason(c))
		})
	stop.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"application/json": {Schema: schemaOf[api.StopReason](s)}}}
	examples(stop, "With a reason", `{"reason": "Vacuum alarm in cell 3"}`)
	answer(s, op{at: "DELETE /api/v1/stop", id: "release", role: access.Operator, tag: "safety", says: "Release a stop", more: "It answers with the stops that it lifted."},
		func(ctx context.Context, c caller, in *struct {
			ID string `query:"id" minLength:"1" doc:"One stop. Without it, all are released."`
		}) ([]gate.Stop, error) {
			if in.ID == "" && c.request.URL.RawQuery != "" {
				return nil, BadRequest.New("id is empty: leave it out to release every stop")
			}
			return c.Release(ctx, in.ID)
		})
}

// stopReason is whatever can be made of the body at once.
func stopReason(c caller) string {
	// Once this deadline has passed, the connection would cancel every later request on it.
	c.writer.Header().Set("Connection", "close")
	_ = http.NewResponseController(c.writer).SetReadDeadline(time.Now().Add(200 * time.Millisecond)) // every real connection takes one
	var body api.StopReason
	_ = json.NewDecoder(io.LimitReader(c.request.Body, 64<<10)).Decode(&body)
	return body.Reason
}
