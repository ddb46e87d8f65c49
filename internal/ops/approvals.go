package ops

import (
	"context"
	"encoding/json"
	"errors"

	"tandem/internal/access"
	"tandem/internal/gate"
)

var listApprovals = define(Info{At: "GET /api/v1/approvals", ID: "list-approvals", Role: access.Viewer, Tag: "safety",
	Says: "List the pending approvals, newest first", Paged: true},
	func(ctx context.Context, s Session, filter gate.ApprovalFilter) ([]gate.Approval, error) {
		return gate.Approvals(s.Read(ctx), filter)
	})

// Approvals lists them, without their payloads.
func (s Service) Approvals(ctx context.Context, filter gate.ApprovalFilter) ([]gate.Approval, error) {
	return listApprovals.Call(ctx, s, filter)
}

var getApproval = define(Info{At: "GET /api/v1/approvals/{id}", ID: "get-approval", Role: access.Viewer, Tag: "safety",
	Says: "See all that an approval would run"},
	func(ctx context.Context, s Session, in ByID) (gate.Approval, error) {
		return gate.GetApproval(s.Read(ctx), in.ID)
	})

// Approval returns one, with its payload.
func (s Service) Approval(ctx context.Context, id string) (gate.Approval, error) {
	return getApproval.Call(ctx, s, ByID{id})
}

// about is an input that says something about one approval.
type about[T any] struct {
	ID   string `path:"id"`
	Body T
}

// Changes is a gate.Edit whose empty Only, which chooses no action, survives JSON.
type Changes struct {
	Only Actions        `json:"only,omitzero" nullable:"false" doc:"The actions to run, counted from 1."`
	Set  map[string]any `json:"set,omitempty" doc:"New values by ACTION.KEY, such as 4.steps."`
}

// Actions numbers some of a plan's actions.
type Actions []int

// UnmarshalJSON refuses null, which some clients send for "none" and which would otherwise approve all.
func (a *Actions) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return errors.New("only cannot be null: leave it out to choose every action")
	}
	return json.Unmarshal(data, (*[]int)(a))
}

func (c Changes) edit() gate.Edit { return gate.Edit{Only: c.Only, Set: c.Set} }

var previewApproval = define(Info{At: "POST /api/v1/approvals/{id}/preview", ID: "preview-approval", Role: access.Viewer, Tag: "safety",
	Says: "Check an edit, and decide nothing"},
	func(ctx context.Context, s Session, in about[Changes]) (gate.Approval, error) {
		ap, err := gate.GetApproval(s.Read(ctx), in.ID)
		if err != nil {
			return ap, err
		}
		revision, err := s.Gate.Preview(ctx, ap, in.Body.edit())
		if err != nil {
			return ap, err
		}
		ap.Summary = revision.Summary
		ap.Payload, err = json.Marshal(revision.Payload)
		return ap, err
	})

// Preview returns the approval as an edit would leave it, and decides nothing.
func (s Service) Preview(ctx context.Context, id string, edit gate.Edit) (gate.Approval, error) {
	return previewApproval.Call(ctx, s, about[Changes]{id, Changes{edit.Only, edit.Set}})
}

// Approve is a person's yes.
type Approve struct {
	Hash     string `json:"hash,omitempty" minLength:"1" doc:"The hash of the approval as it was shown."`
	Unedited bool   `json:"unedited,omitempty" doc:"In place of hash: approve it only if nobody has changed it since it was asked for."`
	Changes
	Comment string `json:"comment,omitempty" maxLength:"20000"`
}

const exampleHash = `"hash": "9f2c5e0d41b7a3c68e1f0b52d7a94c3e6f8b1d20a5c7e94f3b6d8a0c1e2f4b57"`

var approve = define(Info{At: "POST /api/v1/approvals/{id}/approve", ID: "approve", Role: access.Operator, Tag: "safety", Says: "Approve",
	More: "A subset or an edit is checked afresh. 409 once it is decided, or if the hash is stale. " +
		"Under `second_person` the asker gets 403, and an edit stays `pending` for someone else.",
	Examples: []string{"As shown", `{` + exampleHash + `}`, "Only some actions", `{` + exampleHash + `, "only": [1, 3]}`,
		"With fewer scan points", `{` + exampleHash + `, "set": {"4.steps": 11}}`}},
	func(ctx context.Context, s Session, in about[Approve]) (gate.Approval, error) {
		yes := in.Body
		if yes.Hash == "" && !yes.Unedited {
			return gate.Approval{}, BadRequest.New("the body needs the hash of the approval as it was shown")
		}
		return s.Gate.Decide(ctx, in.ID, s.By, gate.Decision{Approve: true, Hash: yes.Hash, Edit: yes.edit(), Comment: yes.Comment})
	})

// Reject is a person's no.
type Reject struct {
	Hash    string `json:"hash,omitempty" doc:"If given, it must still be the approval's hash. One that has been edited needs it."`
	Comment string `json:"comment,omitempty" maxLength:"20000" doc:"If the approval's payload is revisable, as a model's change to code is, a comment sends it back to the model."`
	Revise  bool   `json:"revise,omitempty" doc:"Sends a task's response back with the comment, instead of ending the task."`
}

var reject = define(Info{At: "POST /api/v1/approvals/{id}/reject", ID: "reject", Role: access.Operator, Tag: "safety", Says: "Reject",
	Examples: []string{"With a reason", `{"comment": "Not during injection."}`}},
	func(ctx context.Context, s Session, in about[*Reject]) (gate.Approval, error) {
		var decision gate.Decision
		if no := in.Body; no != nil {
			decision = gate.Decision{Hash: no.Hash, Comment: no.Comment, Revise: no.Revise}
		}
		return s.Gate.Decide(ctx, in.ID, s.By, decision)
	})

// Decide answers an approval.
func (s Service) Decide(ctx context.Context, id string, d gate.Decision) (gate.Approval, error) {
	if !d.Approve {
		return reject.Call(ctx, s, about[*Reject]{id, &Reject{d.Hash, d.Comment, d.Revise}})
	}
	yes := Approve{Hash: d.Hash, Unedited: d.Hash == "", Changes: Changes{d.Only, d.Set}, Comment: d.Comment}
	return approve.Call(ctx, s, about[Approve]{id, yes})
}
