// Package limits reads safety_limits.toml and says what may be written to a channel.
//
// It fails closed: a channel that no table matches cannot be written, and a file
// with any fault in it yields no limits at all. The order of tables never matters.
package limits

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// FileName is the limits file of a workspace.
const FileName = "safety_limits.toml"

const largestFileMB = 64

// Faults of loading the file and of finding a channel's rule.
var (
	Bad       = fault.Define("limits.invalid", fault.Invalid, "Correct safety_limits.toml. Until then nothing can be written.")
	Conflict  = fault.Define("limits.conflict", fault.Invalid, "Correct safety_limits.toml. `tandem limits show CHANNEL` lists the tables that match.")
	NotListed = fault.Define("limits.not_listed", fault.Refused, "If the channel should be writable, add a table for it to safety_limits.toml.")
)

// A Set is a whole limits file. It never changes, and is safe for concurrent use.
type Set struct {
	system   string // of names without a scheme
	tables   []*table
	exact    map[place][]*table
	patterns []*table
}

// A place is where an exact table is filed: under its name without any TANGO host.
type place struct{ system, path, field string }

// A Table is one table of the file, as users are shown it.
type Table struct {
	Name    string         `json:"name"` // as written
	System  string         `json:"system"`
	Pattern bool           `json:"pattern"`
	Line    int            `json:"line"`
	Keys    map[string]any `json:"keys"` // a timeout is in seconds
}

// Load reads the limits file at path. With no such file, nothing is writable.
// Names without a scheme belong to system.
func Load(path, system string) (*Set, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return Parse("", system)
	}
	text, err := userfile.Read(path, largestFileMB)
	if err != nil {
		return nil, err
	}
	return Parse(text, system)
}

// Parse reads the text of a limits file. Names without a scheme belong to system.
func Parse(text, system string) (*Set, error) {
	tables, err := readTables(text)
	if err != nil {
		return nil, err
	}
	s := &Set{system: system, tables: tables, exact: make(map[place][]*table, len(tables))}
	stepped := slices.ContainsFunc(tables, func(t *table) bool { return t.get("max_step") != nil })
	for _, t := range tables {
		if err := t.compile(system); err != nil {
			return nil, err
		}
		// Where some table has a max_step, only a channel's merged rule can tell if it is missing.
		if rate := t.get("max_rate"); rate != nil && !stepped {
			return nil, faultAt(rate.line, "max_rate needs max_step")
		}
		if t.wild {
			s.patterns = append(s.patterns, t)
		} else {
			at := place{t.address.System(), t.target.path, t.target.field}
			s.exact[at] = append(s.exact[at], t)
		}
	}
	return s, nil
}

func faultAt(line int, format string, args ...any) error {
	return Bad.New("%s line %d: %s", FileName, line, fmt.Sprintf(format, args...))
}

// Tables lists every table, in the file's order.
func (s *Set) Tables() []Table {
	shown := make([]Table, len(s.tables))
	for i, t := range s.tables {
		shown[i] = t.shown()
	}
	return shown
}

// Explain lists the tables that match a channel, in the file's order. Its arguments are Rule's.
func (s *Set) Explain(system string, spellings ...string) []Table {
	matches, _ := s.find(system, spellings)
	shown := make([]Table, len(matches))
	for i, m := range matches {
		shown[i] = m.shown()
	}
	return shown
}

// ExactNames lists, sorted and in the form that channel.Normalize gives, the names
// of one system that have a table of their own.
func (s *Set) ExactNames(system string) []string {
	names := map[string]bool{}
	for _, t := range s.tables {
		if !t.wild && t.address.System() == system {
			names[t.target.String()] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Digest identifies what the file means. Comments, layout, the order of tables and
// keys, and the spelling of numbers and table names do not change it.
func (s *Set) Digest() string {
	meanings := make([]string, len(s.tables))
	for i, t := range s.tables {
		keys := make([]string, len(t.settings))
		for j, set := range t.settings {
			keys[j] = set.key + "=" + spell(set.value)
		}
		slices.Sort(keys)
		meanings[i] = fmt.Sprintf("%s %q %s", t.address.Scheme, t.target, strings.Join(keys, " "))
	}
	slices.Sort(meanings)
	sum := sha256.Sum256([]byte(strings.Join(meanings, "\n")))
	return hex.EncodeToString(sum[:])
}

// A match is a table, and the first spelling of the channel that it matched.
type match struct {
	*table
	spelling target
}

// find returns the tables that match, by line. If no spelling names a TANGO host,
// elsewhere is a table that would match on one particular host.
func (s *Set) find(system string, spellings []string) (matches []match, elsewhere *table) {
	hosted := false
	for _, spelling := range spellings {
		name := targetOf(system, spelling)
		hosted = hosted || name.host != ""
		for _, tables := range [][]*table{s.exact[place{system, name.path, name.field}], s.patterns} {
			for _, t := range tables {
				switch {
				case !t.matchesPath(system, name):
				case t.target.host != "" && !t.host.Match(name.host):
					elsewhere = t
				case !slices.ContainsFunc(matches, func(m match) bool { return m.table == t }):
					matches = append(matches, match{t, name})
				}
			}
		}
	}
	slices.SortFunc(matches, func(a, b match) int { return cmp.Compare(a.line, b.line) })
	if hosted {
		return matches, nil
	}
	return matches, elsewhere
}
