package epicsdb

import (
	"errors"
	"fmt"
	"regexp"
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
	db      *database
	open    []*file  // the last is being read; each was named by the one before
	base    int      // how many are open while no include is
	resumed []string // for each include, what followed it on its line
	macros  *scope
	twice   bool // msi expands a template, and the IOC what msi has left
	current string
	ahead   *token
	err     error
}

// msiCommand is a line that msi obeys wherever it stands, even within a record.
var msiCommand = regexp.MustCompile(`^(include|substitute)\s*"((?:[^"\\]|\\.)*)"\s*(?:#.*)?$`)

func (s *scanner) file() *file { return s.open[len(s.open)-1] }

// advance moves to the next line, and reports whether there is one.
func (s *scanner) advance() bool {
	if s.file().rest == "" {
		if len(s.open) == s.base {
			return false
		}
		last := len(s.resumed) - 1
		s.open, s.current, s.resumed = s.open[:len(s.open)-1], s.resumed[last], s.resumed[:last]
		return true
	}
	s.current = ""
	line := strings.TrimSpace(s.file().nextLine())
	if line == "" || line[0] == '#' {
		return true
	}
	var command []string
	if line[0] == 'i' || line[0] == 's' {
		command = msiCommand.FindStringSubmatch(line)
	}
	if command == nil {
		s.current, s.err = s.expand(line)
		return true
	}
	name, argument := command[1], command[2]
	if name == "include" {
		argument, s.err = s.expand(argument)
	}
	if s.err == nil {
		s.err = s.directive(name, token{text, argument})
	}
	return true
}

func (s *scanner) expand(line string) (string, error) {
	expanded, err := s.macros.expand(line)
	if err == nil && s.twice {
		expanded, err = s.db.given.expand(expanded)
	}
	if err != nil {
		return "", err
	}
	return expanded, s.db.charge(max(0, len(expanded)-len(line)))
}

func (s *scanner) directive(name string, argument token) error {
	if argument.kind != text {
		return fmt.Errorf("%s needs a quoted string", name)
	}
	switch name {
	case "substitute":
		return s.macros.define(argument.text)
	case "path", "addpath":
		s.db.addFolders(s.file().path, argument.text)
		return nil
	}
	f, err := s.db.open(argument.text, s.file(), len(s.open))
	if err != nil {
		return err
	}
	s.open, s.resumed, s.current = append(s.open, f), append(s.resumed, s.current), ""
	return nil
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
		if s.err == nil && s.current != "" && s.current[0] != '#' {
			break
		}
		if s.err != nil || !s.advance() {
			return token{}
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
