package app

import (
	"context"
	"io"
	"time"

	"tandem/internal/agent"
	"tandem/internal/agent/skills"
	"tandem/internal/compute"
	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/display"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/history"
	"tandem/internal/machine/limits"
	"tandem/internal/machine/logbook"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/task"
)

// A Service is Tandem as one person uses it, here or through a server.
// Work is started by one call, which returns its run at once, and is then followed.
type Service interface {
	Status(ctx context.Context) (Status, error)

	// Get reads channels and patterns afresh. One that cannot be read carries its own error.
	Get(ctx context.Context, names []string) ([]channel.Reading, error)
	// Watch sends the present reading of each channel and then its changes, until ctx ends. It takes no patterns.
	Watch(ctx context.Context, names []string) <-chan channel.Reading
	// Describe gives each channel's type and whether it can be written.
	Describe(ctx context.Context, names []string) ([]channel.Info, error)
	Find(ctx context.Context, search Search) (Found, error)
	Limits(ctx context.Context, name string) (Limits, error)
	// Writable keeps, of channels and patterns, the settings that the limits allow to be written
	// and written back. With no names it lists all that it knows.
	Writable(ctx context.Context, names []string) ([]string, error)
	History(ctx context.Context, span history.Span) ([]history.Series, error)
	// Archived gives the values that channels and patterns had at a past time.
	Archived(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error)
	Report(ctx context.Context, since time.Time) (handover.Report, error)

	CheckPlan(ctx context.Context, p plan.Plan) (*plan.Proposal, error)
	RunPlan(ctx context.Context, p plan.Plan, how Start) (run.Run, error)
	Undo(ctx context.Context, id string, how Start) (run.Run, error)
	Continue(ctx context.Context, id string, how Start) (run.Run, error)
	PostToLogbook(ctx context.Context, request logbook.Request, how Start) (run.Run, error)
	// OpenDisplay opens a window on this host. Through a server it is refused, since the screen there is someone else's.
	OpenDisplay(ctx context.Context, request display.Request, how Start) (run.Run, error)
	Send(ctx context.Context, turn agent.Turn, how Start) (run.Run, error)
	SubmitTask(ctx context.Context, request task.Request, how Start) (run.Run, error)
	SubmitJob(ctx context.Context, request compute.JobRequest, how Start) (run.Run, error)
	AgentTypes(ctx context.Context) (map[string]config.AgentType, error)

	// Follow passes on, from their start, the events of a run and of the runs below it, and
	// returns the run once they have all ended. Here it also executes those that are not
	// detached; if ctx ends first, they act as stopped.
	Follow(ctx context.Context, id string, see func(run.Event) error) (run.Run, error)
	Runs(ctx context.Context, filter run.Filter) ([]run.Run, error)
	Run(ctx context.Context, id string) (run.Run, error)
	Control(ctx context.Context, id string, request run.Request) (run.Run, error)
	Keep(ctx context.Context, id string) (run.Run, error)
	Artifact(ctx context.Context, id, name string) (io.ReadCloser, error)

	Threads(ctx context.Context) ([]agent.Thread, error)
	Thread(ctx context.Context, id string) (Conversation, error)
	Prompt(ctx context.Context) (Prompt, error)

	Approvals(ctx context.Context, filter gate.ApprovalFilter) ([]gate.Approval, error)
	Approval(ctx context.Context, id string) (gate.Approval, error)
	// Preview returns the approval as an edit would leave it, and decides nothing.
	Preview(ctx context.Context, id string, edit gate.Edit) (gate.Approval, error)
	Decide(ctx context.Context, id string, decision gate.Decision) (gate.Approval, error)

	Stop(ctx context.Context, reason string) (gate.StopReport, error)
	// Release lifts one stop or, with no id, all of them.
	Release(ctx context.Context, id string) ([]gate.Stop, error)
	Audit(ctx context.Context, filter gate.AuditFilter) ([]gate.Entry, error)
	VerifyAudit(ctx context.Context, anchor string) (gate.Head, error)
}

// Start says how work is started.
type Start struct {
	Approve bool   // the person approves in advance; it applies only to RunPlan, Undo and Continue
	Detach  bool   // a worker executes it, not Follow
	Project string // "" for the default
	Key     string // the same person gets the same run for the same key
}

// Status is what a shift needs to know at a glance.
type Status struct {
	Operator     string          `json:"operator"`
	System       string          `json:"system"`
	ReadOnly     bool            `json:"read_only"`
	SecondPerson bool            `json:"second_person"`
	Model        string          `json:"model" doc:"The default one."`
	Models       []ModelInfo     `json:"models"`
	Stopped      bool            `json:"stopped" doc:"The emergency stop is on."`
	Stops        []gate.Stop     `json:"stops"`
	Budgets      []gate.Meter    `json:"budgets"`
	Locks        []plan.Lock     `json:"locks"`
	Approvals    []gate.Approval `json:"approvals" doc:"The newest pending ones."`
	Runs         []run.Run       `json:"runs" doc:"The newest open ones."`
}

// ModelInfo names a model that can be chosen.
type ModelInfo struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	Model    string `json:"model"`
}

// A Search asks the catalog.
type Search struct {
	Text      string
	Subsystem string
	Limit     int
	Families  bool // group the hits that fit well, instead of listing them
	Browse    bool // list how names go on from Text
	Refresh   bool // read the catalog's sources again
}

// Found holds the one list that a Search asked for.
type Found struct {
	Hits     []catalog.Hit    `json:"hits,omitzero"`
	Families []catalog.Family `json:"families,omitzero"`
	Branches []catalog.Branch `json:"branches,omitzero"`
	Warning  string           `json:"warning,omitempty"`
}

// Limits explains what may be written to one channel.
type Limits struct {
	Channel string `json:"channel"`
	ID      string `json:"id" doc:"Its system and canonical name."`
	limits.Rule
	Tables []limits.Table `json:"tables" doc:"Those that match it."`
	Notes  []string       `json:"notes,omitempty"`
}

// A Conversation is a thread's messages, oldest first, and what they have cost.
type Conversation struct {
	ID       string        `json:"id"`
	Messages []agent.Entry `json:"messages"`
	Spent    gate.Cost     `json:"spent"`
}

// Prompt says what every conversation starts with.
type Prompt struct {
	Bytes   int            `json:"bytes"`
	Sources []agent.Source `json:"sources"`
	Tools   []string       `json:"tools"`
	Skills  []skills.Skill `json:"skills"`
}
