package tango

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/tango/giop"
)

// A failure is a DevErrorList: the first cause, and then what each layer above added.
type failure []complaint

type complaint struct{ reason, description string }

func readFailure(d *giop.Decoder) failure {
	f := make(failure, d.Count(16))
	for i := range f {
		f[i].reason = d.Text()
		d.Long() // severity
		f[i].description = d.TextIn("")
		d.SkipTexts(1) // the origin, which is a place in the server's source
	}
	return f
}

func (f failure) Error() string {
	const mostShown, mostRunes = 3, 300
	var parts []string
	for _, c := range f[:min(len(f), mostShown)] {
		words := strings.FieldsFunc(c.description+" ("+c.reason+")", func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
		line := []rune(strings.Join(words, " "))
		if len(line) > mostRunes {
			line = slices.Concat(line[:mostRunes/2], []rune(" … "), line[len(line)-mostRunes/2:])
		}
		parts = append(parts, string(line))
	}
	return cmp.Or(strings.Join(parts, "; "), "the device gave no reason")
}

// because reports whether err is a failure with any of the reasons.
func because(err error, reasons ...string) bool {
	f, _ := errors.AsType[failure](err)
	return slices.ContainsFunc(f, func(c complaint) bool { return slices.Contains(reasons, c.reason) })
}

func isFailure(err error) bool {
	_, ok := errors.AsType[failure](err)
	return ok
}

func isException(err error, name string) bool {
	raised, ok := errors.AsType[*giop.SystemException](err)
	return ok && raised.Name == name
}

// unpack turns TANGO's two exceptions into a failure, and passes any other error on.
func unpack(err error) error {
	raised, ok := errors.AsType[*giop.UserException](err)
	if !ok {
		return err
	}
	var f failure
	switch d := raised.Body; raised.ID {
	case "IDL:Tango/DevFailed:1.0":
		f = readFailure(d)
	case "IDL:Tango/MultiDevFailed:1.0":
		for range d.Count(12) {
			d.SkipTexts(1)
			d.Long()
			f = append(f, readFailure(d)...)
		}
	default:
		return err
	}
	if err := raised.Body.Err(); err != nil {
		return err
	}
	return f
}

// readFault says why a channel could not be read or resolved.
func readFault(name string, err error) *fault.Error {
	known, isKnown := errors.AsType[*fault.Error](err)
	switch {
	case isKnown:
		named := *known
		if !strings.HasPrefix(named.Message, name) {
			named.Message = name + ": " + named.Message
		}
		return &named
	case because(err, "API_AttrNotFound", "API_CommandNotFound", "DB_DeviceNotDefined"):
		return channel.BadName.New("%s does not exist: %w", name, err)
	case isFailure(err), errors.Is(err, errChanged), errors.Is(err, giop.ErrMalformed):
		return channel.ReadFailed.New("%s could not be read: %w", name, err)
	case errors.Is(err, context.DeadlineExceeded):
		return channel.Unreachable.New("%s did not answer in time", name)
	}
	return channel.Unreachable.New("%s cannot be reached: %w", name, err)
}

// putFault calls a write refused only where the answer says so.
func putFault(name string, err error) error {
	err = unpack(err)
	raised, isRaised := errors.AsType[*giop.SystemException](err)
	_, moved := errors.AsType[*giop.Moved](err)
	switch {
	case err == nil:
		return nil
	case because(err, "API_DeviceTimedOut", "API_CommunicationFailed", "API_CorbaException"):
		return channel.Unanswered.New("the write to %s was passed on to a device that did not answer: %w", name, err)
	case isFailure(err), moved, isRaised && raised.NotStarted:
		return channel.PutFailed.New("the write to %s was refused: %w", name, err)
	}
	return channel.Unanswered.New("the write to %s got no clear answer: %w", name, err)
}
