// Package fault defines the errors that users see. Each has a stable code, a
// message that says what happened to what, and a hint that says what to do next.
package fault

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Kind groups codes by what a script should do about them.
type Kind string

// The kinds of fault.
const (
	Failed      Kind = "failed"      // the work was tried and did not succeed
	Invalid     Kind = "invalid"     // bad input or usage
	NotFound    Kind = "not_found"   // no such run, approval, thread or file
	Conflict    Kind = "conflict"    // someone else got there first
	Refused     Kind = "refused"     // a limit, policy, budget or stop said no
	Rejected    Kind = "rejected"    // a person said no, or never answered
	Interrupted Kind = "interrupted" // ended midway: the machine may be changed
)

// ExitStatus is the status with which a command ends on a fault of this kind.
func (k Kind) ExitStatus() int {
	switch k {
	case Invalid, NotFound:
		return 2
	case Refused:
		return 3
	case Rejected:
		return 4
	case Interrupted:
		return 5
	default:
		return 1
	}
}

// Severity says how urgently a person should look.
func (k Kind) Severity() string {
	switch k {
	case Interrupted:
		return "critical"
	case Failed:
		return "error"
	case Rejected:
		return "info"
	default:
		return "warning"
	}
}

// A Code is one cause of failure. Match it with errors.Is.
type Code struct {
	Name string
	Kind Kind
	Hint string
}

var codes = map[string]*Code{}

// Define registers a code. Call it only to initialise a package variable.
func Define(name string, kind Kind, hint string) *Code {
	if codes[name] != nil {
		panic("fault: code defined twice: " + name)
	}
	codes[name] = &Code{Name: name, Kind: kind, Hint: hint}
	return codes[name]
}

// Codes lists every defined code by name.
func Codes() []*Code {
	var all []*Code
	for _, name := range slices.Sorted(maps.Keys(codes)) {
		all = append(all, codes[name])
	}
	return all
}

func (c *Code) Error() string { return c.Name }

// New makes an error with this code. The format may wrap a cause with %w.
func (c *Code) New(format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	made := &Error{Code: c.Name, Message: cause.Error(), Hint: c.Hint, Kind: c.Kind, Severity: c.Kind.Severity(), cause: cause}
	if wrapped, ok := errors.AsType[*Error](cause); ok && wrapped != nil {
		made.Exception = wrapped.Exception
	}
	return made
}

// Error is a fault as users, scripts and models receive it.
type Error struct {
	Code     string `json:"code"`
	Message  string `json:"message"`
	Hint     string `json:"hint"`
	Kind     Kind   `json:"kind"`
	Severity string `json:"severity"`

	Exception *Exception `json:"exception,omitempty"`

	cause error
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.cause }

// Is matches by code, so it still holds after a trip through JSON.
func (e *Error) Is(target error) bool {
	code, ok := target.(*Code)
	return ok && code.Name == e.Code
}

// WithHint returns a copy whose hint fits this occurrence better than the code's own.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// Codes that belong to no one package.
var (
	Unexpected = Define("unexpected", Failed, "Try again. If it persists, report it with the command that caused it.")
	Usage      = Define("usage", Invalid, "Add --help to the command to see how it is used.")
	Cancelled  = Define("cancelled", Rejected, "Start it again if it is still wanted.")
)

// From returns err as a fault, or nil for nil. Context added by wrapping stays in the message.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		whole := *known
		whole.Message, whole.cause = err.Error(), err
		return &whole
	}
	if errors.Is(err, context.Canceled) {
		return Cancelled.New("cancelled")
	}
	return Unexpected.New("%w", err)
}
