package epicsdb

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// The syntax is msi's, with what dbLoadTemplate allows besides: single quotes, and definitions with no comma between them.
var (
	startsSubstitutions = regexp.MustCompile(`^(?:\s|#.*\n)*(?:(?:file|global|pattern)[\s"'{]|\{)`)

	valuePiece     = `"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|(?:\$\{[^\s{}]*\}|[^\s",{}'])(?:\$\{[^\s{}]*\}|[^\s",{}])*`
	nextValue      = regexp.MustCompile(`^(?:` + valuePiece + `)`)
	nextDefinition = regexp.MustCompile(`^("[^"\n]*"|[^\s",{}=]+)[ \t]*=([ \t]*)((?:` + valuePiece + `)*)`)
)

// substitutions reads a substitutions file, and loads a template for each of its rows.
type substitutions struct {
	*file
	db      *database
	globals *scope
}

func (db *database) loadSubstitutions(f *file) error {
	f.line = 1
	s := &substitutions{file: f, db: db, globals: db.given.inner()}
	return db.placed(s.blocks(), []*file{f})
}

// skip passes over spaces, commas and comments, and reports whether anything follows.
func (s *substitutions) skip() bool {
	for s.rest != "" {
		switch s.rest[0] {
		case '\n', '#':
			s.nextLine()
		case ' ', '\t', '\r', '\f', '\v', ',':
			s.rest = s.rest[1:]
		default:
			return true
		}
	}
	return false
}

// take passes over a mark or a keyword, if it is next.
func (s *substitutions) take(word string) bool {
	s.skip()
	rest, found := strings.CutPrefix(s.rest, word)
	if found && (len(word) == 1 || rest == "" || strings.ContainsAny(rest[:1], " \t\r\n\"'{,#")) {
		s.rest = rest
		return true
	}
	return false
}

func (s *substitutions) expected(what string) error {
	if !s.skip() {
		return fmt.Errorf("the file ends where %s should be", what)
	}
	line, _, _ := strings.Cut(s.rest, "\n")
	if strings.Count(line, `"`)%2 == 1 {
		return errors.New("a quotation mark is not closed")
	}
	return fmt.Errorf("%.40q stands where %s should be", strings.TrimSpace(line), what)
}

func (s *substitutions) value(what string) (string, error) {
	s.skip()
	value := nextValue.FindString(s.rest)
	if value == "" {
		return "", s.expected(what)
	}
	s.rest = s.rest[len(value):]
	return value, nil
}

func (s *substitutions) blocks() (err error) {
	for err == nil && s.skip() {
		switch {
		case s.take("global"):
			err = s.global()
		case s.take("file"):
			err = s.block()
		default:
			err = s.expected(`file "TEMPLATE" { or global {`)
		}
	}
	return err
}

func (s *substitutions) global() error {
	if !s.take("{") {
		return s.expected("{")
	}
	return s.definitions(s.globals)
}

// block reads what follows the word file.
func (s *substitutions) block() error {
	written, err := s.value("a file's name")
	if err != nil {
		return err
	}
	template, err := s.globals.expand(strings.Trim(written, `"'`))
	if err != nil {
		return err
	}
	if !s.take("{") {
		return s.expected("{")
	}
	var pattern []string
	hasPattern := false
	for err == nil && !s.take("}") {
		switch {
		case s.take("global"):
			err = s.global()
		case s.take("pattern"):
			if !s.take("{") {
				return s.expected("{")
			}
			pattern, err = s.values()
			hasPattern = true
		case s.take("{"):
			err = s.row(template, pattern, hasPattern)
		default:
			err = s.expected("a row, pattern or }")
		}
	}
	return err
}

func (s *substitutions) row(template string, pattern []string, hasPattern bool) (err error) {
	macros := s.globals.inner()
	if hasPattern {
		err = s.patternRow(macros, pattern)
	} else {
		err = s.definitions(macros)
	}
	if err != nil {
		return err
	}
	f, err := s.db.open(template, s.file, 1)
	if err != nil {
		return err
	}
	return s.db.load(&scanner{db: s.db, open: []*file{s.file, f}, base: 2, macros: macros, twice: true})
}

func (s *substitutions) patternRow(macros *scope, pattern []string) error {
	values, err := s.values()
	if len(values) > len(pattern) {
		s.db.warn("surplus", "%s has more values than its pattern has names; as in msi, the last are not used", s.place())
	}
	for i, value := range values[:min(len(values), len(pattern))] {
		macros.values[strings.Trim(pattern[i], `"'`)] = value
	}
	return err
}

// values reads up to a closing brace. Each keeps its quotes, which go when it is expanded.
func (s *substitutions) values() (values []string, err error) {
	for !s.take("}") {
		value, err := s.value("a value or }")
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// definitions reads NAME=VALUE up to a closing brace.
func (s *substitutions) definitions(into *scope) error {
	for !s.take("}") {
		parts := nextDefinition.FindStringSubmatch(s.rest)
		if parts == nil {
			return s.expected("NAME=VALUE or }")
		}
		whole, name, gap, value := parts[0], strings.Trim(parts[1], `"`), parts[2], parts[3]
		if gap != "" && strings.HasPrefix(value, "#") { // an empty value, and a comment
			whole, value = strings.TrimSuffix(whole, value), ""
		}
		if gap != "" && nextDefinition.MatchString(value) && value[0] != '$' {
			return fmt.Errorf(`%.60q could be one macro or two; write an empty value as ""`, whole)
		}
		into.values[name], s.rest = value, s.rest[len(whole):]
	}
	return nil
}
