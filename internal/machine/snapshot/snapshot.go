// Package snapshot reads, writes and compares saved channel values, as the files of BURT, autosave,
// SDDS and Phoebus's Save and Restore. It writes to no channel.
//
// Entries keep their file's order. One that was disconnected, INVALID, read-only or
// unselected has an Obstacle, and must never be restored.
package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// Faults of this package.
var (
	Bad      = fault.Define("snapshot.invalid", fault.Invalid, "Correct the file, or save it again as a BURT, autosave, ASCII SDDS or Phoebus CSV file.")
	BadValue = fault.Define("snapshot.bad_value", fault.Invalid, "Correct the entry in the snapshot, or take it out.")
)

// A Snapshot is the values of some channels at one time. A channel may come more than once.
type Snapshot struct {
	Name    string    `json:"name,omitempty"` // only Phoebus keeps one
	Time    time.Time `json:"time,omitzero"`  // zero if the file gives none that can be read
	Author  string    `json:"author,omitempty"`
	Comment string    `json:"comment,omitempty"`
	Entries []Entry   `json:"entries"`
	Digest  string    `json:"-"` // of the text that Load read
}

// An Entry is one saved value.
type Entry struct {
	Channel string `json:"channel"`
	// Saved is as it was read from the channel or, from a file, text or a list of texts.
	// Value gives it the channel's type.
	Saved channel.Value `json:"saved"`
	Line  int           `json:"line,omitempty"` // in the file

	Disconnected bool `json:"disconnected,omitempty"`
	Invalid      bool `json:"invalid,omitempty"`
	ReadOnly     bool `json:"read_only,omitempty"`
	Unselected   bool `json:"unselected,omitempty"`
	Unarchived   bool `json:"unarchived,omitempty"` // with Disconnected, which a file says for it

	info    channel.Info // as far as Take was told
	absence string       // why a Disconnected entry has no value, if not for that

	// What the file says about the meaning of Saved.
	isLabel   bool // it is an enum's label, so it is no index
	isIndex   bool // if it is a number, it is an enum's index, so it is no label
	isText    bool // it is text, so it is no byte
	isEncoded bool // it is in the server's character set
	rounded   bool // a double has 14 digits, and a float 7

	characters     []byte // what the entry means if its channel holds bytes; nil unless they are spelled as characters
	onlyCharacters bool   // it can mean nothing else
	digitsAreBytes bool   // the file shows that its writer spells bytes as characters, so 0 is not zero
}

// Obstacle says, as a clause, why the entry must not be restored. It is "" if it may be.
func (e Entry) Obstacle() string {
	switch {
	case e.Unarchived:
		return "the archiver has no value of it for that time"
	case e.Disconnected:
		return cmp.Or(e.absence, "it was disconnected")
	case e.Invalid:
		return "its value was INVALID"
	case e.ReadOnly:
		return "it is marked read-only"
	case e.Unselected:
		return "it is not selected"
	}
	return ""
}

// Take makes a snapshot of readings, live or archived, in their order. Infos is nil or
// has one Info for each; it marks the channels that cannot be written, and commands, read-only.
func Take(readings []channel.Reading, infos []channel.Info) Snapshot {
	s := Snapshot{Time: time.Now(), Entries: make([]Entry, len(readings))}
	for i, r := range readings {
		e := Entry{Channel: r.Channel, Disconnected: r.Err != nil || r.Setpoint().IsZero()}
		if infos != nil {
			e.info = infos[i]
		}
		if !e.Disconnected {
			e.Saved = r.Setpoint()
			noState := e.Saved.Kind == channel.KindEnum && e.Saved.Text == "" && slices.ContainsFunc(e.info.Labels, func(label string) bool { return label != "" })
			e.Invalid = r.Severity == channel.Invalid || r.Unset || noState
			e.ReadOnly = e.info.Obstacle != "" || e.info.Command
		}
		s.Entries[i] = e
	}
	return s
}

// Channels lists the entries' channels, in order.
func (s Snapshot) Channels() []string {
	names := make([]string, len(s.Entries))
	for i, e := range s.Entries {
		names[i] = e.Channel
	}
	return names
}

// items spells a value's items, and fails for a table and for text that is not one line of UTF-8.
func items(v channel.Value) (texts []string, array, ok bool) {
	switch v.Kind {
	case channel.KindTable:
		return nil, false, false
	case channel.KindTexts:
		texts, array = slices.Clone(v.Texts), true
	case channel.KindNumbers:
		for _, x := range v.Numbers {
			texts = append(texts, channel.FormatNumber(x))
		}
		array = true
	default:
		texts = []string{v.String()}
	}
	return texts, array, !slices.ContainsFunc(texts, func(s string) bool { return strings.ContainsAny(s, "\r\n\x00\uFFFD") })
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func faultAt(index int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", index+1, fmt.Sprintf(format, args...))
}
