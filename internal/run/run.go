// Package run keeps every piece of work as a run: one table, one set of states
// and one stream of events.
//
// A run executes under a lease, and everything that it stores is fenced by that
// lease. A lapsed lease is never renewed. A run that waits holds no worker; it is
// queued again, and its function starts afresh from what is stored. One that waits
// for a time or a condition keeps its lease, and gives up its worker's slot.
//
// While its lease lasts, a run waits out a store that is away: Check holds, and Write
// and the reads under its contexts try again.
package run

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
)

// State is where a run stands.
type State string

// The first four states are open; a run in any other has ended for good.
const (
	Queued      State = "queued"
	Waiting     State = "waiting"
	Running     State = "running"
	Paused      State = "paused"
	Done        State = "done"
	Failed      State = "failed"
	Refused     State = "refused"
	Rejected    State = "rejected"
	Expired     State = "expired"
	Cancelled   State = "cancelled"
	Stopped     State = "stopped"
	Interrupted State = "interrupted"
)

// States lists every state.
var States = []State{Queued, Waiting, Running, Paused, Done, Failed, Refused, Rejected, Expired, Cancelled, Stopped, Interrupted}

// Conditions on the state column, to match Ended and Executing.
const (
	sqlOpen      = `state IN ('queued', 'waiting', 'running', 'paused')`
	sqlExecuting = `state IN ('running', 'paused')`
)

// Ended reports whether the run will never change state again.
func (s State) Ended() bool { return s != Queued && s != Waiting && !s.Executing() }

// Executing reports whether some process holds the run's lease.
func (s State) Executing() bool { return s == Running || s == Paused }

// A Request is what a person has asked of an open run. A later one overrides an
// earlier one, except that nothing overrides a stop, and only a stop a cancel.
type Request string

// The requests.
const (
	Carry  Request = ""
	Pause  Request = "pause"
	Cancel Request = "cancel"
	Stop   Request = "stop"
)

// Verb is the request as a person says it.
func (r Request) Verb() string { return cmp.Or(string(r), "resume") }

// Faults that decide the state in which a run ends. fault.Cancelled is another.
var (
	WasRejected = fault.Define("run.rejected", fault.Rejected, "Ask again with the changes that the reviewer wants.")
	WasShutDown = fault.Define("run.shut_down", fault.Rejected, "Start it again once Tandem is back, if it is still wanted.")
	WasExpired  = fault.Define("run.expired", fault.Rejected, "Ask again, or raise approval.timeout in tandem.toml.")
	WasStopped  = fault.Define("run.stopped", fault.Interrupted,
		"When it is safe: `tandem release`, then `tandem undo RUN` to go back or `tandem runs keep RUN` to stay.")
	WasInterrupted = fault.Define("run.interrupted", fault.Interrupted,
		"Look at the machine, then `tandem undo RUN` to go back or `tandem runs keep RUN` to stay.")
)

// Other faults of this package.
var (
	NotFound   = fault.Define("run.not_found", fault.NotFound, "List the runs with `tandem runs list`.")
	WrongState = fault.Define("run.wrong_state", fault.Conflict, "See where it stands with `tandem runs show`.")
	KeyReused  = fault.Define("run.key_reused", fault.Conflict, "Use a new idempotency key for each different request.")
)

// ErrWaiting is what a run's function returns once it has parked the run.
var ErrWaiting = errors.New("the run is waiting")

func stateAfter(err *fault.Error) State {
	switch {
	case err == nil:
		return Done
	case err.Is(WasStopped):
		return Stopped
	case err.Is(WasExpired):
		return Expired
	case err.Is(WasRejected):
		return Rejected
	case err.Kind == fault.Rejected:
		return Cancelled
	case err.Kind == fault.Interrupted:
		return Interrupted
	case err.Kind == fault.Refused:
		return Refused
	}
	return Failed
}

// A Person is who asks or decides.
type Person struct {
	Name     string `json:"name"`
	Login    string `json:"login"`    // how they were identified: a login name, or a token
	Verified bool   `json:"verified"` // by a personal token or single sign-on, not by their own word
}

// Tandem is the Person behind what the runtime does by itself.
var Tandem = Person{Name: "tandem"}

// A Run is one piece of work.
type Run struct {
	ID          string       `json:"id"`
	Seq         int64        `json:"seq" doc:"Its place in the order of creation."`
	Kind        string       `json:"kind"`
	State       State        `json:"state" enum:"queued,waiting,running,paused,done,failed,refused,rejected,expired,cancelled,stopped,interrupted"`
	Summary     string       `json:"summary"`
	Operator    string       `json:"operator"`
	Login       string       `json:"login,omitempty"`
	Parent      string       `json:"parent,omitempty"`
	Root        string       `json:"root" doc:"The run at the top of its tree, which may be itself."`
	Subject     string       `json:"subject,omitempty" doc:"The run that it undoes or continues."`
	Project     string       `json:"project"`
	Thread      string       `json:"thread_id,omitempty"`
	AgentType   string       `json:"agent_type,omitempty"`
	Request     Request      `json:"request,omitempty" doc:"A pause, cancel or stop that has been asked for."`
	RequestedBy string       `json:"requested_by,omitempty" doc:"Who asked for that."`
	Effects     bool         `json:"effects" doc:"It has begun to change something outside Tandem."`
	Created     time.Time    `json:"created"`
	Started     time.Time    `json:"started,omitzero"`
	Ended       time.Time    `json:"ended,omitzero"`
	Error       *fault.Error `json:"error,omitempty"`
	WaitsFor    *fault.Error `json:"waits_for,omitempty" doc:"The budget, stop or outage that a waiting task has met."`
	Artifacts   []string     `json:"artifacts" doc:"Paths within the workspace."`
	Tags        []string     `json:"tags,omitempty"`
	Outcome

	Input    json.RawMessage `json:"-"`
	Detached bool            `json:"-"` // it belongs to the queue, not to a foreground command

	lapses     int
	owner      string
	claim      string
	leaseUntil time.Time
}

// Outcome is what a run has to show.
type Outcome struct {
	Reply    string          `json:"reply,omitempty"`
	Rollback []Restoration   `json:"rollback,omitempty"`
	Sequel   *Sequel         `json:"sequel,omitempty" doc:"What became of its changes afterwards."`
	Scalars  map[string]any  `json:"scalars,omitempty"`
	Blocks   []block.Block   `json:"ui_blocks,omitempty"`
	Result   json.RawMessage `json:"result,omitempty" doc:"Its shape depends on the kind of run."`
}

// A Restoration says where a rollback left one channel.
type Restoration struct {
	Channel string `json:"channel"`
	Value   any    `json:"value" doc:"The value from before the run."`
	Now     any    `json:"now" doc:"The value at the last read."`
	State   string `json:"state" enum:"restored,failed,skipped,unknown"`
	Detail  string `json:"detail,omitempty"`
}

// Decode reads the run's input.
func (r Run) Decode(input any) error { return json.Unmarshal(r.Input, input) }

// Requester is who asked for the run.
func (r Run) Requester() Person { return Person{Name: r.Operator, Login: r.Login} }

// ExitStatus is the status of a command that waited for the run.
func (r Run) ExitStatus() int {
	if r.Error == nil {
		return 0
	}
	return r.Error.Kind.ExitStatus()
}
