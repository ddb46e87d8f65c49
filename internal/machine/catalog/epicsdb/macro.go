package epicsdb

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A macro that has no value stays in the text between two marks, as it matters only in a name.
const (
	undefinedStart = "\x0e"
	circularStart  = "\x10"
	unresolvedEnd  = "\x0f"
)

// The most that one line may expand to, and the most macros that it may take.
const (
	longestLine    = 1 << 20
	mostReferences = 1000
)

// A scope holds macros as they were written: they are expanded when used, as EPICS's macLib does.
// The nil scope is empty.
type scope struct {
	values map[string]string
	outer  *scope
}

func (s *scope) inner() *scope { return &scope{map[string]string{}, s} }

// lookup returns a macro's value and the scope that holds it, or nil.
func (s *scope) lookup(name string) (string, *scope) {
	for ; s != nil; s = s.outer {
		if value, defined := s.values[name]; defined {
			return value, s
		}
	}
	return "", nil
}

// define adds definitions such as P=SR:,R="a,b".
func (s *scope) define(definitions string) error {
	for rest := definitions; rest != ""; {
		var definition string
		definition, rest = cutAtComma(rest)
		name, value, ok := strings.Cut(definition, "=")
		if name = strings.Trim(name, " \t\"'"); !ok && name != "" {
			return fmt.Errorf("the macro %.60q has no value: write NAME=VALUE", name)
		}
		s.values[name] = strings.TrimSpace(value)
	}
	return nil
}

// cutAtComma cuts at the first comma that is neither quoted nor escaped.
func cutAtComma(s string) (before, after string) {
	var quote byte
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == ',':
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}

func hasReference(text string) bool {
	return strings.Contains(text, "$(") || strings.Contains(text, "${")
}

// expand replaces $(NAME), ${NAME}, $(NAME=default) and $(NAME,LOCAL=value) in a line, except within single quotes.
func (s *scope) expand(line string) (string, error) {
	if !hasReference(line) {
		return line, nil
	}
	x := &expansion{}
	expanded, _ := x.translate(s, line, "", true)
	if x.endless() {
		return "", errors.New("a macro expands without end")
	}
	return expanded, nil
}

// An expansion is the work on one line.
type expansion struct {
	active            []string // the macros whose values are being expanded
	skipping          int      // above 0 while only the end of a default is sought
	references, bytes int
}

func (x *expansion) endless() bool { return x.references > mostReferences || x.bytes > 16*longestLine }

// translate expands text up to the first of the stops, and returns the rest from that stop on.
// Quotes and backslashes stay in a file's own text, and are dropped from a macro's name and value.
func (x *expansion) translate(s *scope, text, stops string, keepQuotes bool) (expanded, rest string) {
	var out []byte
	var quote byte
	for text != "" && strings.IndexByte(stops, text[0]) < 0 && !x.endless() {
		c := text[0]
		if quote != '\'' && (strings.HasPrefix(text, "$(") || strings.HasPrefix(text, "${")) {
			var value string
			value, text = x.refer(s, text)
			out = append(out, value...)
			continue
		}
		text = text[1:]
		isMark := true
		switch {
		case c == '\\' && text != "":
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		default:
			isMark = false
		}
		if keepQuotes || !isMark {
			out = append(out, c)
		}
		if c == '\\' && isMark {
			out, text = append(out, text[0]), text[1:]
		}
	}
	x.bytes += len(out)
	return string(out), text
}

// refer expands the reference with which text begins.
func (x *expansion) refer(s *scope, text string) (value, rest string) {
	x.references++
	ends := ",)"
	if text[1] == '{' {
		ends = ",}"
	}
	name, rest := x.translate(s, text[2:], "="+ends, false)
	fallback, hasFallback := strings.CutPrefix(rest, "=")
	if hasFallback {
		x.skipping++
		_, rest = x.translate(s, fallback, ends, false)
		x.skipping--
	}
	if strings.HasPrefix(rest, ",") {
		s = s.inner()
	}
	for strings.HasPrefix(rest, ",") {
		var local string
		if local, rest = x.translate(s, rest[1:], "="+ends, false); strings.HasPrefix(rest, "=") {
			s.values[local], rest = x.translate(s, rest[1:], ends, false)
		}
	}
	if rest == "" { // the bracket is not closed, and takes the rest of the line
		return undefinedStart + name + unresolvedEnd, ""
	}
	written, holder := s.lookup(name)
	switch {
	case x.skipping > 0:
	case holder != nil && slices.Contains(x.active, name):
		value = circularStart + name + unresolvedEnd
	case holder != nil:
		value = x.valueOf(s, name, written)
	case hasFallback:
		value, _ = x.translate(s, fallback, ends, false)
	default:
		value = undefinedStart + name + unresolvedEnd
	}
	return value, rest[1:]
}

func (x *expansion) valueOf(s *scope, name, written string) string {
	x.active = append(x.active, name)
	value, _ := x.translate(s, written, "", false)
	x.active = x.active[:len(x.active)-1]
	if value == circularStart+name+unresolvedEnd {
		return "$(" + name + ")" // P=$(P) is how a substitutions file leaves P to the IOC
	}
	return value
}

type undefined string

func (u undefined) Error() string { return fmt.Sprintf("the macro %.60s has no value", string(u)) }

// resolved refuses text in which a macro had no value.
func resolved(text string) error {
	before, _, found := strings.Cut(text, unresolvedEnd)
	if !found {
		return nil
	}
	start := strings.LastIndexAny(before, undefinedStart+circularStart)
	if start >= 0 && before[start] == circularStart[0] {
		return fmt.Errorf("the macro %.60s refers to itself", before[start+1:])
	}
	return undefined(before[start+1:])
}

var unresolvedAsWritten = strings.NewReplacer(undefinedStart, "$(", circularStart, "$(", unresolvedEnd, ")")

// shown spells the macros that had no value as msi leaves them.
func shown(text string) string { return unresolvedAsWritten.Replace(text) }
