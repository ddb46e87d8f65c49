package epics

import (
	"strings"

	"tandem/internal/machine/channel"
)

// A spelling is a name taken apart: RECORD.FIELD$[range]{filters}.
type spelling struct {
	record   string
	field    string // VAL if the name has none
	long     bool   // $ asks for text as an array of bytes
	filtered bool
}

// spell looks for modifiers only after the dot, since a record's own name may hold brackets.
func spell(name string) spelling {
	record, rest, _ := strings.Cut(name, ".")
	s := spelling{record: record, field: rest}
	if at := strings.IndexAny(rest, "[{"); at >= 0 {
		s.field, s.filtered = rest[:at], true
	}
	if s.field, s.long = strings.CutSuffix(s.field, "$"); s.field == "" {
		s.field = "VAL"
	}
	return s
}

// canonical names the same field of the real record or, if that is "", of the record as spelt.
func (s spelling) canonical(actual string) string {
	if actual == "" {
		actual = s.record
	}
	if s.field == "VAL" {
		return channel.Normalize("epics", actual)
	}
	return actual + "." + s.field
}

// IsLongText reports whether a name asks for text as an array of bytes.
func IsLongText(name string) bool { return spell(name).long }
