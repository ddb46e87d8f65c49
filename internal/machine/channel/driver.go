// Package channel is the vocabulary that Tandem shares with every control
// system: names, values, readings, and the Driver that each system implements.
package channel

import (
	"context"
	"io"
	"time"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// A Driver speaks one protocol. It takes names without their scheme, connects on
// first use and again after a loss, and is safe for concurrent use.
//
// Read and Resolve answer every name, in order, by ctx's deadline: a name that
// fails carries its own Err and costs the others nothing.
type Driver interface {
	// Read asks the server now. It never answers from a cache or a monitor.
	Read(ctx context.Context, names []string) []Reading

	// Resolve finds out, afresh, what must be known before a write.
	Resolve(ctx context.Context, names []string) []Info

	// Put sends one write with completion to a channel that Resolve or Read has
	// connected. The value has passed Info.Fit. Put never waits for a connection,
	// queues or retries: on return the request has left this process or, with an
	// error, certainly has not and never will.
	//
	// The returned channel is buffered and gets exactly one answer, however late
	// and whatever becomes of ctx: nil, a PutFailed fault if the server said no,
	// or an Unanswered fault if the connection ended first.
	Put(ctx context.Context, name string, value Value) (<-chan error, error)

	// Watch sends each channel's present reading and then its changes, until ctx
	// ends and it closes the result. A lost or absent connection is a reading with
	// Err, and a reconnection sends the present reading again. A slow receiver may
	// miss readings, but never a channel's latest, and never holds up other calls.
	Watch(ctx context.Context, names []string) <-chan Reading

	Close() error
}

type everyChangeKey struct{}

// WithEveryChange asks Driver.Watch to keep a bounded backlog of scalar readings for its receiver,
// so that a change is not lost when the next one follows it at once.
func WithEveryChange(ctx context.Context) context.Context {
	return context.WithValue(ctx, everyChangeKey{}, true)
}

// WantsEveryChange reports whether ctx comes from WithEveryChange.
func WantsEveryChange(ctx context.Context) bool { return ctx.Value(everyChangeKey{}) != nil }

// An Aliaser is a Driver whose channels can have several names.
type Aliaser interface {
	// Aliases maps the Canonical name of each of names, which are resolved, to those
	// of candidates that are other names for it. A candidate that does not exist
	// costs no time-out.
	Aliases(ctx context.Context, names, candidates []string) (map[string][]string, error)
}

// Faults that drivers report.
var (
	Unreachable = fault.Define("channel.unreachable", fault.Failed,
		"Check the name with `tandem find`, that its server is up, and the address settings of its control system.")
	BadName    = fault.Define("channel.bad_name", fault.Invalid, "Look the name up with `tandem find`.")
	ReadFailed = fault.Define("channel.read_failed", fault.Failed, "Check the channel with the control system's own tools.")
	PutFailed  = fault.Define("channel.put_failed", fault.Failed, "The server refused the write. Check the device's state and access rules.")
	Unanswered = fault.Define("channel.unanswered", fault.Failed,
		"The write may still land. Look at the device, then use `tandem undo` or `tandem runs keep`.")
)

// Severity is a reading's alarm level.
type Severity string

// The severities, which every system's own are mapped to.
const (
	NoAlarm Severity = "NO_ALARM"
	Minor   Severity = "MINOR"
	Major   Severity = "MAJOR"
	Invalid Severity = "INVALID"
)

// A Reading is a channel's state at one moment.
type Reading struct {
	Channel  string       `json:"channel"` // as it was asked for
	Value    Value        `json:"value"`
	Units    string       `json:"units"`
	Severity Severity     `json:"severity"`
	Time     time.Time    `json:"time"`               // the server's stamp; zero if it has none
	Status   string       `json:"status,omitempty"`   // the server's word for the alarm's cause
	Disabled bool         `json:"disabled,omitempty"` // the server is not acting on writes
	Set      Value        `json:"set_value,omitzero"` // only where the system reports it beside the value
	Unset    bool         `json:"unset,omitempty"`    // Set is what the server reports until the first write, and Value does not bear it out
	Shape    []int        `json:"shape,omitempty"`    // of an array with several axes, the slowest first: an image's rows, then its columns
	Item     Item         `json:"-"`                  // of an array of numbers
	Server   string       `json:"-"`                  // whose clock Time is on; "" if the driver cannot tell
	Instant  bool         `json:"-"`                  // it is worked out when it is read, so it cannot lag a write
	Err      *fault.Error `json:"error,omitempty"`

	// Precision is 0 too for a record that sets none, so that says nothing.
	Precision int `json:"precision,omitempty" doc:"The decimal places with which its server would have it shown."`
}

// Places is a server's display precision as a reading holds it: 0 unless a float64 can have so many places.
func Places(precision float64) int {
	if precision >= 1 && precision <= 17 {
		return int(precision)
	}
	return 0
}

// Setpoint is the value that a write replaces, and that undoing it writes back.
func (r Reading) Setpoint() Value {
	if r.Set.IsZero() {
		return r.Value
	}
	return r.Set
}

// Failure is the reading of a channel that could not be read.
func Failure(name string, err error) Reading {
	return Reading{Channel: name, Severity: Invalid, Err: fault.From(err)}
}

// A Range includes both of its ends.
type Range struct {
	Min float64 `json:"min"`
	Max float64 `json:"max"`
}

// Info describes a channel as its server sees it.
type Info struct {
	// Canonical is the same for every spelling and alias of the channel within its
	// system, whichever protocol asked. It is in the form that Normalize gives.
	Canonical string `json:"canonical,omitempty"`
	Server    string `json:"server,omitempty"` // the address that serves it, as ip:port

	Kind     Kind     `json:"kind,omitempty"`      // the zero Kind is a command that takes no argument
	Integer  *Range   `json:"integer,omitempty"`   // for whole-number types, what the type holds exactly
	Single   bool     `json:"single,omitempty"`    // numbers are stored as 32-bit floats
	Labels   []string `json:"labels,omitempty"`    // an enum's states by index; "" is a gap
	MaxItems int      `json:"max_items,omitempty"` // an array's capacity; 0 if unknown
	MaxBytes int      `json:"max_bytes,omitempty"` // the longest text that arrives whole; 0 if unlimited
	Chars    bool     `json:"chars,omitempty"`     // an array of bytes, which also takes and gives text
	Units    string   `json:"units,omitempty"`
	Drive    *Range   `json:"drive,omitempty"` // the device clamps or refuses values outside; nil if unknown

	DriveCause string `json:"drive_cause,omitempty"` // what sets Drive, as a clause, where that is not plain
	Motor      *Motor `json:"motor,omitempty"`       // nil unless a write moves an EPICS motor record
	State      string `json:"state,omitempty"`       // the full name of its TANGO device's State
	ReadsBack  bool   `json:"reads_back,omitempty"`  // a reading's Value comes from the hardware, and its Set from the last write

	Command  bool   `json:"command,omitempty"`  // an action with no state: never read back or undone
	Obstacle string `json:"obstacle,omitempty"` // why a write would not take effect, as a clause; "" if none is known
	Caveat   string `json:"caveat,omitempty"`   // what the approver should know about a write, as a clause

	Charset Charset `json:"charset,omitempty"` // in which its server keeps text

	Err *fault.Error `json:"error,omitempty"`
}

// A Charset names the character set in which a server keeps text.
type Charset = userfile.Charset

// Setup is what a workspace gives a driver to start with.
type Setup struct {
	StateDir string              // a folder for files that outlast the process
	Getenv   func(string) string // the only way that a driver reads its environment
	Charset  Charset             // of the control system's own text

	// Start runs a program on the host, audited, until ctx ends. It is nil where none may run.
	Start  func(ctx context.Context, argv []string) (Program, error)
	Python string // the interpreter that has the site's DOOCS module
}

// A Program is a child process: Write goes to its input, Read comes from its output, and Close kills it.
type Program interface {
	io.ReadWriteCloser
	// Wait returns once it has ended, with the cause if that was a failure.
	Wait() error
}
