package channel

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"tandem/internal/fault"
)

// Systems are the control systems, as control.system names them.
var Systems = []string{"sim", "epics", "tango", "doocs"}

// systemOf maps a scheme to its system. Schemes of one system reach the same channels.
var systemOf = map[string]string{"sim": "sim", "ca": "epics", "pva": "epics", "tango": "tango", "doocs": "doocs"}

const longestName = 500

// An Address is a channel's name split from its scheme.
type Address struct {
	Scheme string
	Name   string
}

// Parse splits a name or a pattern. One without a scheme belongs to system.
func Parse(name, system string) (Address, error) {
	scheme, rest, explicit := strings.Cut(name, "://")
	if scheme = strings.ToLower(scheme); !explicit {
		scheme, rest = system, name
		if system == "epics" {
			scheme = "ca"
		}
	}
	switch {
	case len(rest) > longestName:
		return Address{}, BadName.New("the channel name %.40q… is longer than %d bytes", name, longestName)
	case systemOf[scheme] == "":
		return Address{}, BadName.New("%q has an unknown scheme%s", name, fault.DidYouMean(scheme, slices.Sorted(maps.Keys(systemOf))))
	case rest == "" || rest != strings.TrimSpace(rest) || strings.ContainsFunc(rest, unicode.IsControl):
		return Address{}, BadName.New("%q is not a channel name", name)
	}
	for _, r := range rest {
		if what := lookalike(r); what != "" {
			return Address{}, BadName.New("%+q is not a channel name: it has %s; type it again", name, what)
		}
	}
	return Address{Scheme: scheme, Name: rest}, nil
}

// lookalike describes a character that documents and spreadsheets leave in a name, which then reads as
// another channel's and matches none. A table of limits under such a name would protect nothing.
func lookalike(r rune) string {
	switch {
	case r <= unicode.MaxASCII:
		return ""
	case r == unicode.ReplacementChar:
		return "a character that was not saved as UTF-8"
	case unicode.In(r, unicode.Cf, unicode.Z):
		return "an invisible character"
	case unicode.In(r, unicode.Dash, unicode.Quotation_Mark):
		return "a typographic dash or quotation mark"
	}
	return ""
}

// System is the control system that the address belongs to.
func (a Address) System() string { return systemOf[a.Scheme] }

// Normalize removes the differences in spelling that can be told without asking a
// server: EPICS's value field, and TANGO's letter case and "#dbase=" suffix.
// It applies to patterns as well as names.
func Normalize(system, name string) string {
	switch system {
	case "epics":
		for _, suffix := range []string{".VAL$", ".VAL", ".$", "."} {
			if record, ok := strings.CutSuffix(name, suffix); ok && !strings.Contains(record, ".") {
				return record
			}
		}
	case "tango":
		name, _, _ = strings.Cut(strings.ToLower(name), "#dbase=")
	}
	return name
}
