package remote

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"tandem/internal/agent"
	"tandem/internal/app"
	"tandem/internal/compute"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/display"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/history"
	"tandem/internal/machine/logbook"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/server/access"
	"tandem/internal/server/api"
	"tandem/internal/task"
)

// Status implements app.Service.
func (c *Client) Status(ctx context.Context) (app.Status, error) {
	return get[app.Status](ctx, c, "status", nil)
}

// Get implements app.Service.
func (c *Client) Get(ctx context.Context, names []string) ([]channel.Reading, error) {
	return post[[]channel.Reading](ctx, c, "channels/read", api.Channels{Channels: names})
}

// Describe implements app.Service.
func (c *Client) Describe(ctx context.Context, names []string) ([]channel.Info, error) {
	return post[[]channel.Info](ctx, c, "channels/describe", api.Channels{Channels: names})
}

// Find implements app.Service.
func (c *Client) Find(ctx context.Context, s app.Search) (app.Found, error) {
	return get[app.Found](ctx, c, "catalog", query{"q": s.Text, "subsystem": s.Subsystem, "limit": int64(s.Limit),
		"families": s.Families, "browse": s.Browse, "refresh": s.Refresh})
}

// Limits implements app.Service.
func (c *Client) Limits(ctx context.Context, name string) (app.Limits, error) {
	return get[app.Limits](ctx, c, "limits", query{"channel": name})
}

// Writable implements app.Service.
func (c *Client) Writable(ctx context.Context, names []string) ([]string, error) {
	return post[[]string](ctx, c, "channels/writable", api.Channels{Channels: names})
}

// History implements app.Service.
func (c *Client) History(ctx context.Context, span history.Span) ([]history.Series, error) {
	return post[[]history.Series](ctx, c, "channels/history", span)
}

// Archived implements app.Service.
func (c *Client) Archived(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error) {
	return post[[]channel.Reading](ctx, c, "channels/archived", api.ChannelsAt{Channels: names, Time: at})
}

// Report implements app.Service.
func (c *Client) Report(ctx context.Context, since time.Time) (handover.Report, error) {
	return get[handover.Report](ctx, c, "report", query{"since": since.UTC().Format(time.RFC3339Nano)})
}

// CheckPlan implements app.Service.
func (c *Client) CheckPlan(ctx context.Context, p plan.Plan) (*plan.Proposal, error) {
	return post[*plan.Proposal](ctx, c, "plans/check", p)
}

func (c *Client) start(ctx context.Context, path string, q query, body any, how app.Start) (run.Run, error) {
	return call[run.Run](ctx, c, request{method: http.MethodPost, path: "/api/v1/" + path, query: q, body: body, key: how.Key})
}

// RunPlan implements app.Service.
func (c *Client) RunPlan(ctx context.Context, p plan.Plan, how app.Start) (run.Run, error) {
	return c.start(ctx, "plans", query{"approve": how.Approve, "project": how.Project}, p, how)
}

// Undo implements app.Service.
func (c *Client) Undo(ctx context.Context, id string, how app.Start) (run.Run, error) {
	return c.start(ctx, "runs/"+segment(id)+"/undo", query{"approve": how.Approve}, nil, how)
}

// Continue implements app.Service.
func (c *Client) Continue(ctx context.Context, id string, how app.Start) (run.Run, error) {
	return c.start(ctx, "runs/"+segment(id)+"/continue", query{"approve": how.Approve}, nil, how)
}

// PostToLogbook implements app.Service.
func (c *Client) PostToLogbook(ctx context.Context, r logbook.Request, how app.Start) (run.Run, error) {
	return c.start(ctx, "logbook", query{"project": how.Project}, r, how)
}

// SubmitTask implements app.Service.
func (c *Client) SubmitTask(ctx context.Context, r task.Request, how app.Start) (run.Run, error) {
	return c.start(ctx, "projects/"+segment(cmp.Or(how.Project, run.DefaultProject))+"/tasks", nil, r, how)
}

// SubmitJob implements app.Service.
func (c *Client) SubmitJob(ctx context.Context, r compute.JobRequest, how app.Start) (run.Run, error) {
	return c.start(ctx, "jobs", query{"project": how.Project}, r, how)
}

// AgentTypes implements app.Service.
func (c *Client) AgentTypes(ctx context.Context) (map[string]config.AgentType, error) {
	return get[map[string]config.AgentType](ctx, c, "agents", nil)
}

// OpenDisplay implements app.Service. No route opens a window.
func (c *Client) OpenDisplay(context.Context, display.Request, app.Start) (run.Run, error) {
	return run.Run{}, display.OnServer()
}

// Send implements app.Service.
func (c *Client) Send(ctx context.Context, turn agent.Turn, how app.Start) (run.Run, error) {
	return c.start(ctx, "messages", query{"project": how.Project}, turn, how)
}

// Runs implements app.Service.
func (c *Client) Runs(ctx context.Context, f run.Filter) ([]run.Run, error) {
	return list(ctx, c, "runs", query{"kind": f.Kind, "state": string(f.State), "open": f.Open, "effects": f.Effects, "project": f.Project,
		"thread_id": f.Thread, "parent": f.Parent, "root": f.Root, "subject": f.Subject, "since": f.Since, "before": f.Before},
		f.Limit, "before", func(r run.Run) int64 { return r.Seq })
}

// Run implements app.Service.
func (c *Client) Run(ctx context.Context, id string) (run.Run, error) {
	return get[run.Run](ctx, c, "runs/"+segment(id), nil)
}

// Control implements app.Service.
func (c *Client) Control(ctx context.Context, id string, r run.Request) (run.Run, error) {
	return post[run.Run](ctx, c, "runs/"+segment(id)+"/"+r.Verb(), nil)
}

// Keep implements app.Service.
func (c *Client) Keep(ctx context.Context, id string) (run.Run, error) {
	return post[run.Run](ctx, c, "runs/"+segment(id)+"/keep", nil)
}

// Artifact implements app.Service.
func (c *Client) Artifact(ctx context.Context, id, name string) (io.ReadCloser, error) {
	response, err := c.do(ctx, request{method: http.MethodGet, path: "/api/v1/runs/" + segment(id) + "/artifacts/" + segment(name)})
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// Threads implements app.Service.
func (c *Client) Threads(ctx context.Context) ([]agent.Thread, error) {
	return get[[]agent.Thread](ctx, c, "threads", nil)
}

// Thread implements app.Service.
func (c *Client) Thread(ctx context.Context, id string) (app.Conversation, error) {
	return get[app.Conversation](ctx, c, "threads/"+segment(id), nil)
}

// Prompt implements app.Service.
func (c *Client) Prompt(ctx context.Context) (app.Prompt, error) {
	return get[app.Prompt](ctx, c, "prompt", nil)
}

// Approvals implements app.Service.
func (c *Client) Approvals(ctx context.Context, f gate.ApprovalFilter) ([]gate.Approval, error) {
	return list(ctx, c, "approvals", query{"all": f.All, "run": f.Run, "root": f.Root, "before": f.Before},
		f.Limit, "before", func(ap gate.Approval) int64 { return ap.Seq })
}

// Approval implements app.Service.
func (c *Client) Approval(ctx context.Context, id string) (gate.Approval, error) {
	return get[gate.Approval](ctx, c, "approvals/"+segment(id), nil)
}

// Preview implements app.Service.
func (c *Client) Preview(ctx context.Context, id string, edit gate.Edit) (gate.Approval, error) {
	return post[gate.Approval](ctx, c, "approvals/"+segment(id)+"/preview", api.Changes{Only: edit.Only, Set: edit.Set})
}

// Decide implements app.Service.
func (c *Client) Decide(ctx context.Context, id string, d gate.Decision) (gate.Approval, error) {
	if !d.Approve {
		return post[gate.Approval](ctx, c, "approvals/"+segment(id)+"/reject", api.Reject{Hash: d.Hash, Comment: d.Comment, Revise: d.Revise})
	}
	if d.Hash == "" {
		stored, err := c.Approval(ctx, id)
		if d.Hash = stored.Hash; err != nil {
			return stored, err
		}
	}
	return post[gate.Approval](ctx, c, "approvals/"+segment(id)+"/approve", api.Approve{Hash: d.Hash, Changes: api.Changes{Only: d.Only, Set: d.Set}, Comment: d.Comment})
}

// stopWithin is well above the time that a server gives runs to acknowledge.
const stopWithin = 15 * time.Second

// Stop implements app.Service. It never waits long in silence, and says plainly when it may not have latched.
func (c *Client) Stop(ctx context.Context, reason string) (gate.StopReport, error) {
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), stopWithin, Unreachable.New("no answer from %s in %s", c.URL, stopWithin))
	defer cancel()
	report, err := post[gate.StopReport](ctx, c, "stop", api.StopReason{Reason: run.Headline(reason)})
	if f := fault.From(err); err != nil {
		f.Message = "THE STOP IS NOT CONFIRMED: " + f.Message
		return report, f.WithHint("Use the hardware's own stop, or run `tandem stop` on the server's host.")
	}
	return report, nil
}

// Release implements app.Service.
func (c *Client) Release(ctx context.Context, id string) ([]gate.Stop, error) {
	return call[[]gate.Stop](ctx, c, request{method: http.MethodDelete, path: "/api/v1/stop", query: query{"id": id}})
}

// Audit implements app.Service.
func (c *Client) Audit(ctx context.Context, f gate.AuditFilter) ([]gate.Entry, error) {
	return list(ctx, c, "audit", query{"run": f.Run, "operator": f.Operator, "action": f.Action, "q": f.Text, "since": f.Since, "after": f.After, "before": f.Before, "oldest": f.Oldest},
		f.Limit, map[bool]string{true: "after", false: "before"}[f.Oldest], func(e gate.Entry) int64 { return e.Seq })
}

// VerifyAudit implements app.Service.
func (c *Client) VerifyAudit(ctx context.Context, anchor string) (gate.Head, error) {
	return get[gate.Head](ctx, c, "audit/verify", query{"anchor": anchor})
}

// CreateToken implements access.Service.
func (c *Client) CreateToken(ctx context.Context, wanted access.NewToken) (access.Issued, error) {
	return post[access.Issued](ctx, c, "tokens", wanted)
}

// Tokens implements access.Service.
func (c *Client) Tokens(ctx context.Context, f access.TokenFilter) ([]access.Token, error) {
	return list(ctx, c, "tokens", query{"all": f.All, "before": f.Before}, f.Limit, "before", func(t access.Token) int64 { return t.Seq })
}

// Revoke implements access.Service.
func (c *Client) Revoke(ctx context.Context, idOrName string) ([]access.Token, error) {
	return call[[]access.Token](ctx, c, request{method: http.MethodDelete, path: "/api/v1/tokens/" + segment(idOrName)})
}
