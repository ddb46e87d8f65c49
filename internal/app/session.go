package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/user"
	"path"
	"slices"
	"strconv"
	"time"

	"tandem/internal/agent"
	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/store"
)

// statusLists bounds the lists in a Status.
const statusLists = 100

// A Session is the Service of an open workspace, for one person.
type Session struct {
	*App
	By run.Person
}

var _ Service = Session{}

// Login is the account that this process runs under.
func Login() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}

// Console is the session of whoever is at this process's terminal.
func (a *App) Console() Session {
	login := Login()
	return Session{a, run.Person{Name: cmp.Or(a.Config.Operator, login), Login: login}}
}

// itself is the session of what the runtime does unasked.
func (a *App) itself() Session { return Session{a, run.Person{Name: run.Tandem.Name, Login: Login()}} }

// Status implements Service.
func (s Session) Status(ctx context.Context) (Status, error) {
	from, c := s.read(ctx), s.Config
	status := Status{Operator: s.By.Name, System: c.Control.System, ReadOnly: c.Control.ReadOnly, SecondPerson: c.Approval.SecondPerson,
		Model: s.defaultModel(), Models: s.models()}
	var failed [5]error
	status.Stops, failed[0] = s.Gate.Stops(from)
	status.Budgets, failed[1] = s.Gate.Today(from)
	status.Locks, failed[2] = plan.Locks(from)
	status.Approvals, failed[3] = gate.Approvals(from, gate.ApprovalFilter{Limit: statusLists})
	status.Runs, failed[4] = run.List(from, run.Filter{Open: true, Limit: statusLists})
	status.Stopped = slices.ContainsFunc(status.Stops, gate.Stop.Emergency)
	return status, cmp.Or(failed[:]...)
}

// Report implements Service.
func (s Session) Report(ctx context.Context, since time.Time) (handover.Report, error) {
	return handover.Gather(s.read(ctx), s.Gate, since, func(names []string) []channel.Reading { return s.Machine.Router.Read(ctx, names) })
}

// CheckPlan implements Service.
func (s Session) CheckPlan(ctx context.Context, p plan.Plan) (*plan.Proposal, error) {
	return s.Machine.Check(ctx, p)
}

// AgentTypes implements Service.
func (s Session) AgentTypes(context.Context) (map[string]config.AgentType, error) {
	return s.Loop.Types(), nil
}

// Follow implements Service.
func (s Session) Follow(ctx context.Context, id string, see func(run.Event) error) (run.Run, error) {
	r, err := run.Brief(s.DB.Read(ctx), id)
	if err != nil {
		return r, err
	}
	// Only a failure to drive ends the watching: a watcher that loses the store must still hear the old values.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	driven := make(chan error, 1)
	go func() {
		err := s.App.Runs.Drive(ctx, r.Root)
		if driven <- err; err != nil {
			stopWatching()
		}
	}()
	watched := s.App.Runs.Follow(watching, r.Root, 0, see)
	err = <-driven
	if lost, ok := errors.AsType[*run.Unrecorded](err); ok {
		return lost.Run, nil
	}
	ended, failed := s.Run(s.App.Runs.Patient(watching), r.ID)
	if failed == nil && ended.State.Ended() {
		return ended, nil
	}
	return r, cmp.Or(err, watched, failed)
}

// Runs implements Service.
func (s Session) Runs(ctx context.Context, filter run.Filter) ([]run.Run, error) {
	return run.List(s.read(ctx), filter)
}

// Run implements Service. It also fetches the artifacts that another host made.
func (s Session) Run(ctx context.Context, id string) (run.Run, error) {
	from := s.read(ctx)
	r, err := run.Get(from, id)
	for i := 0; i < len(r.Artifacts) && s.DB.Postgres && r.State.Ended(); i++ {
		_, _ = s.App.Runs.Artifact(from, r.ID, path.Base(r.Artifacts[i])) // Artifact says why one is missing
	}
	return r, err
}

// Control implements Service.
func (s Session) Control(ctx context.Context, id string, request run.Request) (run.Run, error) {
	s.read(ctx)
	return s.Gate.Control(ctx, id, request, s.By)
}

// Keep implements Service.
func (s Session) Keep(ctx context.Context, id string) (run.Run, error) {
	s.read(ctx)
	return s.Plans.Keep(ctx, id, s.By)
}

// Artifact implements Service.
func (s Session) Artifact(ctx context.Context, id, name string) (io.ReadCloser, error) {
	return s.App.Runs.OpenArtifact(s.DB.Read(ctx), id, name)
}

// Threads implements Service.
func (s Session) Threads(ctx context.Context) ([]agent.Thread, error) {
	return agent.Threads(s.DB.Read(ctx), statusLists)
}

// Thread implements Service.
func (s Session) Thread(ctx context.Context, id string) (c Conversation, err error) {
	from := s.read(ctx)
	if c.Messages, err = agent.Transcript(from, id); err == nil && len(c.Messages) == 0 {
		err = agent.NoThread.New("there is no conversation %.60q", id)
	}
	if c.ID = id; err == nil {
		c.Spent, err = gate.Spent(from, id)
	}
	return c, err
}

// Prompt implements Service.
func (s Session) Prompt(context.Context) (Prompt, error) {
	text, sources, err := s.Loop.Prompt("")
	prompt := Prompt{Bytes: len(text), Sources: sources}
	for _, tool := range s.Loop.Offered() {
		prompt.Tools, prompt.Bytes = append(prompt.Tools, tool.Name), prompt.Bytes+len(tool.Description)+len(tool.Schema)
	}
	if err == nil {
		prompt.Skills, err = s.Loop.Skills()
	}
	return prompt, err
}

// Approvals implements Service.
func (s Session) Approvals(ctx context.Context, filter gate.ApprovalFilter) ([]gate.Approval, error) {
	return gate.Approvals(s.read(ctx), filter)
}

// Approval implements Service.
func (s Session) Approval(ctx context.Context, id string) (gate.Approval, error) {
	return gate.GetApproval(s.read(ctx), id)
}

// Preview implements Service.
func (s Session) Preview(ctx context.Context, id string, edit gate.Edit) (gate.Approval, error) {
	ap, err := s.Approval(ctx, id)
	if err != nil {
		return ap, err
	}
	revision, err := s.Gate.Preview(ctx, ap, edit)
	if err == nil {
		ap.Summary = revision.Summary
		ap.Payload, err = json.Marshal(revision.Payload)
	}
	return ap, err
}

// Decide implements Service.
func (s Session) Decide(ctx context.Context, id string, decision gate.Decision) (gate.Approval, error) {
	return s.Gate.Decide(ctx, id, s.By, decision)
}

// Stop implements Service.
func (s Session) Stop(ctx context.Context, reason string) (gate.StopReport, error) {
	return s.Gate.Stop(ctx, s.By, reason)
}

// Release implements Service.
func (s Session) Release(ctx context.Context, id string) ([]gate.Stop, error) {
	return s.Gate.Release(ctx, s.By, id)
}

// Audit implements Service.
func (s Session) Audit(ctx context.Context, filter gate.AuditFilter) ([]gate.Entry, error) {
	return gate.Entries(s.read(ctx), filter)
}

// VerifyAudit implements Service.
func (s Session) VerifyAudit(ctx context.Context, anchor string) (gate.Head, error) {
	return gate.Verify(s.DB.Read(ctx), anchor)
}

// Record audits something that this person does outside any run.
func (s Session) Record(ctx context.Context, action, summary string, detail any) error {
	return s.DB.Write(ctx, func(tx *store.Tx) error { return gate.Audit(tx, s.By, action, "", summary, detail) })
}
