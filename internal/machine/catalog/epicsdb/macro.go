package epicsdb

import (
	"errors"
	"fmt"
	"maps"
	"strings"
)

// An undefined macro's name stays in the text between these marks, as it matters only in a record's name.
const undefinedStart, undefinedEnd = "\x0e", "\x0f"

type macros map[string]string

// with adds definitions such as P=SR:,R="a,b".
func (m macros) with(definitions string) (macros, error) {
	all := macros{}
	maps.Copy(all, m)
	for rest := definitions; rest != ""; {
		var definition string
		definition, rest = cutOutside(rest, ',')
		name, value, ok := strings.Cut(definition, "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); !ok && name != "" {
			return nil, fmt.Errorf("the macro %q has no value: write NAME=VALUE", name)
		}
		all[name] = unquoted(value)
	}
	return all, nil
}

func unquoted(s string) string {
	if len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && s[len(s)-1] == s[0] {
		return s[1 : len(s)-1]
	}
	return s
}

// cutOutside cuts at the first mark that is in no brackets or quotes. With none, before is all of s.
func cutOutside(s string, mark byte) (before, after string) {
	depth, quoted := 0, false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == mark && depth == 0:
			return s[:i], s[i+1:]
		case c == '(' || c == '{':
			depth++
		case (c == ')' || c == '}') && depth > 0:
			depth--
		}
	}
	return s, ""
}

// expand replaces $(NAME), ${NAME}, $(NAME=default) and $(NAME,LOCAL=value), at any depth.
// Each replacement uses up some of allowance, which ends macros that refer to themselves.
func (m macros) expand(s string, allowance *int) (string, error) {
	var out strings.Builder
	for {
		at := strings.IndexByte(s, '$')
		if at < 0 || at+1 == len(s) {
			return out.String() + s, nil
		}
		out.WriteString(s[:at])
		closer := map[byte]byte{'(': ')', '{': '}'}[s[at+1]]
		reference, rest := cutOutside(s[at+2:], closer)
		if *allowance--; *allowance < 0 || out.Len() > longestLine {
			return "", errors.New("a macro refers to itself, or expands without end")
		}
		if closer == 0 || len(reference) == len(s[at+2:]) {
			out.WriteByte('$')
			s = s[at+1:]
			continue
		}
		value, err := m.valueOf(reference, allowance)
		if err != nil {
			return "", err
		}
		out.WriteString(value)
		s = rest
	}
}

func (m macros) valueOf(reference string, allowance *int) (value string, err error) {
	reference, locals := cutOutside(reference, ',')
	if locals != "" {
		if m, err = m.with(locals); err != nil {
			return "", err
		}
	}
	written, fallback := cutOutside(reference, '=')
	name, err := m.expand(written, allowance)
	value, defined := m[name]
	switch {
	case err != nil:
		return "", err
	case defined:
		return m.expand(value, allowance)
	case written != reference:
		return m.expand(unquoted(fallback), allowance)
	}
	return undefinedStart + name + undefinedEnd, nil
}
