// Package snapshot reads, writes and compares saved channel values, as BURT files
// and as the CSV files of Phoebus's Save and Restore. It writes to no channel.
//
// Entries keep their file's order. One that was disconnected, INVALID, read-only or
// unselected has an Obstacle, and must never be restored.
package snapshot

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/userfile"
)

// Faults of this package.
var (
	Bad      = fault.Define("snapshot.invalid", fault.Invalid, "Correct the file, or save it again as a BURT file or a Phoebus CSV file.")
	BadValue = fault.Define("snapshot.bad_value", fault.Invalid, "Correct the entry in the snapshot, or take it out.")
)

const largestFileMB = 64

// A Format is a kind of snapshot file.
type Format string

// The formats.
const (
	BURT    Format = "burt"
	Phoebus Format = "phoebus"
)

// Endings are those of the files that a plan or a model may name as a snapshot.
var Endings = []string{".snp", ".snap", ".csv"}

// FormatFor is the format in which to save at path: Phoebus for .csv, and otherwise BURT.
func FormatFor(path string) Format {
	if strings.EqualFold(filepath.Ext(path), ".csv") {
		return Phoebus
	}
	return BURT
}

// A Snapshot is the values of some channels at one time. A channel may come more than once.
type Snapshot struct {
	Time    time.Time `json:"time,omitzero"` // zero if the file gives none that can be read
	Author  string    `json:"author,omitempty"`
	Comment string    `json:"comment,omitempty"`
	Entries []Entry   `json:"entries"`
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

	info      channel.Info // as far as Take was told
	isLabel   bool         // the file says that Saved is an enum's label, so it is no index
	isText    bool         // or that it is text, so it is no byte
	mayBeChar bool         // the file's writer spells bytes as characters
}

// Obstacle says, as a clause, why the entry must not be restored. It is "" if it may be.
func (e Entry) Obstacle() string {
	switch {
	case e.Unarchived:
		return "the archiver has no value of it for that time"
	case e.Disconnected:
		return "it was disconnected"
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

// Load reads a snapshot file of either format, whatever its extension.
func Load(path string) (Snapshot, error) {
	text, err := userfile.Read(path, largestFileMB)
	if err != nil {
		return Snapshot{}, err
	}
	return Parse(text, path)
}

// Parse reads the text of a snapshot file of either format. Messages call the file name.
func Parse(text, name string) (Snapshot, error) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	parse := parseBURT
	if !slices.ContainsFunc(lines, startsHeader) && slices.ContainsFunc(lines, isPhoebusHeader) {
		parse = parsePhoebus
	}
	s, err := parse(lines)
	switch {
	case err != nil:
		return Snapshot{}, Bad.New("%s %w", name, err)
	case len(s.Entries) == 0:
		return Snapshot{}, Bad.New("%s has no entries", name)
	}
	return s, nil
}

// Encode writes a snapshot that Take made. Lost names the channels whose value or name the
// format cannot hold, such as a table or text of several lines: they can never be restored
// from the file, so tell the user.
func (s Snapshot) Encode(format Format) (text string, lost []string) {
	header, row := s.burtHeader, burtRow
	if format == Phoebus {
		header, row = s.phoebusHeader, s.phoebusRow
	}
	var out strings.Builder
	out.WriteString(header())
	for _, e := range s.Entries {
		line, whole := row(e)
		if !whole {
			lost = append(lost, e.Channel)
			line, whole = row(Entry{Channel: e.Channel, Disconnected: true})
		}
		if whole {
			out.WriteString(line + "\n")
		}
	}
	return out.String(), lost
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
