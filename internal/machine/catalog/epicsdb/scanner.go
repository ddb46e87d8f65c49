package epicsdb

import (
	"errors"
	"fmt"
	"strings"
)

// A token's kind is one of these, or its punctuation mark.
const (
	endOfFile = 0
	text      = 'a' // quoted or bare
)

type token struct {
	kind byte
	text string
}

func (t token) String() string {
	if t.kind == endOfFile {
		return "the end of the file"
	}
	return fmt.Sprintf("%.40q", shown(t.text))
}

// A scanner expands macros a line at a time, as an IOC does, so a macro can turn a line into a comment.
// After an error it is at the end of the file.
type scanner struct {
	db            *database
	rest, current string
	line          int
	ahead         *token
	err           error
}

func (s *scanner) peek() token {
	if s.ahead == nil {
		s.ahead = new(s.next())
	}
	return *s.ahead
}

func (s *scanner) next() token {
	if t := s.ahead; t != nil {
		s.ahead = nil
		return *t
	}
	for {
		s.current = strings.TrimLeft(s.current, " \t\r\f")
		if s.err != nil || s.current == "" && s.rest == "" {
			return token{}
		}
		if s.current != "" && s.current[0] != '#' {
			break
		}
		s.current, s.rest, _ = strings.Cut(s.rest, "\n")
		if s.line++; !strings.HasPrefix(strings.TrimSpace(s.current), "#") {
			s.current, s.err = s.db.macros.expand(s.current, new(1000))
		}
	}
	first := s.current[0]
	if first == '"' || first == '\'' {
		return s.quoted(first)
	}
	kind, end := byte(text), strings.IndexAny(s.current, "(){},\"'# \t\r\f")
	if end == 0 {
		kind, end = first, 1
	} else if end < 0 {
		end = len(s.current)
	}
	t := token{kind, s.current[:end]}
	s.current = s.current[end:]
	return t
}

func (s *scanner) quoted(quote byte) token {
	var value []byte
	for i := 1; i < len(s.current); i++ {
		c := s.current[i]
		if c == quote {
			s.current = s.current[i+1:]
			return token{text, string(value)}
		}
		if c == '\\' && i+1 < len(s.current) {
			if i++; strings.Contains("ntr", s.current[i:i+1]) {
				c = ' '
			} else {
				c = s.current[i]
			}
		}
		value = append(value, c)
	}
	s.err = errors.New("a quotation mark is not closed")
	return token{}
}

// arguments reads a bracketed list of count values, or of any number if count is negative.
// What follows the last comma of a field may be JSON, which is passed over.
func (s *scanner) arguments(of token, count int) ([]string, error) {
	if t := s.next(); t.kind != '(' {
		return nil, fmt.Errorf("%s is followed by %s, not (", of, t)
	}
	values, array := []string{""}, false
	for {
		switch t := s.next(); {
		case t.kind == ')' && (count < 0 || len(values) == count):
			return values, nil
		case t.kind == ')':
			return nil, fmt.Errorf("%s takes %d values, not %d", of, count, len(values))
		case t.kind == '{':
			if err := s.skipNested(t); err != nil {
				return nil, err
			}
		case array && (t.kind == ',' || t.kind == text):
		case t.kind == ',':
			values = append(values, "")
		case t.kind == text && values[len(values)-1] == "":
			values[len(values)-1], array = t.text, len(values) > 1 && strings.HasPrefix(t.text, "[")
		default:
			return nil, fmt.Errorf("%s is out of place in %s", t, of)
		}
	}
}

func (s *scanner) skipNested(opening token) error {
	for depth := 1; depth > 0; {
		switch s.next().kind {
		case '{':
			depth++
		case '}':
			depth--
		case endOfFile:
			return fmt.Errorf("%s is not closed", opening)
		}
	}
	return nil
}
