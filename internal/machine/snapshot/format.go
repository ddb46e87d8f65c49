package snapshot

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

const largestFileMB = 64

// A Format is a kind of snapshot file.
type Format string

// The formats.
const (
	BURT     Format = "burt"
	Phoebus  Format = "phoebus"
	Autosave Format = "autosave"
	SDDS     Format = "sdds"
)

// Endings are those of the files that a plan or a model may name as a snapshot.
var Endings = []string{".snp", ".snap", ".csv", ".sav", ".sdds"}

// An encoder writes one format. row fails for an entry that the format cannot hold. file puts a header around count rows.
type encoder struct {
	row  func(e Entry) (line string, whole bool)
	file func(rows string, count, disconnected int) string
}

func (s Snapshot) encoders() map[Format]encoder {
	return map[Format]encoder{
		BURT:     {burtRow, s.burtFile},
		Phoebus:  {s.phoebusRow, s.phoebusFile},
		Autosave: {autosaveRow, s.autosaveFile},
		SDDS:     {sddsRowOf, s.sddsFile},
	}
}

// FormatNamed reads the name of a format, in any letter case.
func FormatNamed(name string) (Format, error) {
	format := Format(strings.ToLower(name))
	if _, known := (Snapshot{}).encoders()[format]; !known {
		return "", fault.Usage.New("%.40q is not a format of snapshots: those are burt, phoebus, autosave and sdds", name)
	}
	return format, nil
}

// FormatFor is the format in which to save at path. It is BURT unless the ending is that of another.
func FormatFor(path string) Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".csv":
		return Phoebus
	case ".sav":
		return Autosave
	case ".sdds":
		return SDDS
	}
	return BURT
}

// Load reads a snapshot file of any format, whatever its extension.
func Load(path string) (Snapshot, error) {
	text, err := userfile.Read(path, largestFileMB)
	if err != nil {
		return Snapshot{}, err
	}
	s, err := Parse(text, path)
	s.Digest = fmt.Sprintf("%.16x", sha256.Sum256([]byte(text)))
	return s, err
}

// Parse reads the text of a snapshot file of any format. Messages call the file name.
func Parse(text, name string) (Snapshot, error) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	s, err := parserFor(lines)(lines)
	switch {
	case err != nil:
		return Snapshot{}, Bad.New("%s %w", name, err)
	case len(s.Entries) == 0:
		return Snapshot{}, Bad.New("%s has no entries", name)
	}
	return s, nil
}

// parserFor goes by the first line that marks a format, since a later one may be a value or a comment.
func parserFor(lines []string) func([]string) (Snapshot, error) {
	for _, line := range lines {
		switch {
		case startsHeader(line):
			return parseBURT
		case startsSDDS(line):
			return parseSDDS
		case startsAutosave(line) || endsAutosave(line):
			return parseAutosave
		}
	}
	if slices.ContainsFunc(lines, isPhoebusHeader) {
		return parsePhoebus
	}
	return parseBURT
}

// Encode writes a snapshot that Take made. Lost names the channels whose value or name the
// format cannot hold, such as a table or text of several lines: they can never be restored
// from the file, so tell the user.
func (s Snapshot) Encode(format Format) (text string, lost []string) {
	to := s.encoders()[format]
	var rows strings.Builder
	var count, disconnected int
	for _, e := range s.Entries {
		line, whole := to.row(e)
		if !whole {
			lost, e = append(lost, e.Channel), Entry{Channel: e.Channel, Disconnected: true}
			line, whole = to.row(e)
		}
		if e.Disconnected {
			disconnected++
		}
		if whole {
			rows.WriteString(line + "\n")
			count++
		}
	}
	return to.file(rows.String(), count, disconnected), lost
}
