// Package epicsdb lists the records of an EPICS database file, as dbLoadRecords would name them.
package epicsdb

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"tandem/internal/fault"
)

// Bad is the fault of a database that cannot be read.
var Bad = fault.Define("catalog.bad_database", fault.Invalid, "Correct the file, or its macros in control.catalog.")

const (
	longestLine  = 1 << 20
	longestName  = 500
	mostIncludes = 5000
	deepest      = 20
)

// A Record is a record or an alias of one.
type Record struct{ Name, Description, Units string }

// Read parses the file at path with macros such as "P=SR:,R=cam1:". It gets that file,
// and those that it includes, from read.
func Read(path, definitions string, read func(path string) (string, error)) ([]Record, error) {
	m, err := macros(nil).with(definitions)
	if err != nil {
		return nil, Bad.New("%s: %w", path, err)
	}
	db := &database{read: read, macros: m, records: map[string]*Record{}}
	text, err := read(path)
	if err == nil {
		err = db.parse(path, text, 0)
	}
	if err != nil {
		return nil, err
	}
	var all []Record
	for name, r := range db.records {
		if r.Name != "" {
			all = append(all, Record{name, r.Description, r.Units})
		}
	}
	slices.SortFunc(all, func(a, b Record) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

type database struct {
	read     func(string) (string, error)
	macros   macros
	folders  []string           // from path and addpath
	records  map[string]*Record // an alias shares its record's; a deleted record has no Name
	includes int
}

func (db *database) parse(path, text string, depth int) error {
	s := &scanner{db: db, rest: text}
	err := db.statements(s, path, depth)
	if s.err != nil {
		err = s.err
	}
	if _, placed := errors.AsType[*fault.Error](err); err == nil || placed {
		return err
	}
	bad := Bad.New("%s line %d: %w", path, s.line, err)
	if name, ok := errors.AsType[undefined](err); ok {
		return bad.WithHint(`Give it after the file's name in control.catalog: "%s?%s=VALUE".`, filepath.Base(path), string(name))
	}
	return bad
}

func (db *database) statements(s *scanner, path string, depth int) (err error) {
	for err == nil && s.peek().kind != endOfFile {
		switch word := s.next(); {
		case word.kind != text:
			return fmt.Errorf("%s is out of place", word)
		case slices.Contains([]string{"include", "substitute", "path", "addpath"}, word.text):
			err = db.directive(word.text, s.next(), path, depth)
		case word.text == "record" || word.text == "grecord":
			err = db.record(s)
		case word.text == "alias":
			var names []string
			if names, err = s.arguments(word, 2); err == nil {
				err = db.alias(names[0], names[1])
			}
		case slices.Contains([]string{"breaktable", "menu", "recordtype", "device", "driver", "registrar", "function", "variable", "link"}, word.text):
			if _, err = s.arguments(word, -1); err == nil && s.peek().kind == '{' {
				err = s.skipNested(s.next())
			}
		default:
			return fmt.Errorf("%s is not record, alias or include", word)
		}
	}
	return err
}

func (db *database) directive(name string, argument token, path string, depth int) (err error) {
	if argument.kind != text {
		return fmt.Errorf("%s needs a quoted string", name)
	}
	switch name {
	case "substitute":
		db.macros, err = db.macros.with(argument.text)
		return err
	case "path", "addpath":
		db.folders = append(db.folders, filepath.SplitList(argument.text)...)
		return nil
	}
	if err := defined(argument.text); err != nil {
		return err
	}
	if db.includes++; depth >= deepest || db.includes > mostIncludes {
		return fmt.Errorf("%q includes itself, or there are more than %d includes", argument.text, mostIncludes)
	}
	from := func(folder, path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(folder, path)
	}
	for _, folder := range append([]string{"."}, db.folders...) {
		included := from(from(filepath.Dir(path), folder), argument.text)
		text, err := db.read(included)
		if err == nil {
			return db.parse(included, text, depth+1)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fmt.Errorf("the included file %q is not beside this one", argument.text)
}

func (db *database) record(s *scanner) error {
	head, err := s.arguments(token{text, "record"}, 2)
	if err != nil {
		return err
	}
	r, err := db.named(head[1])
	if err != nil {
		return err
	}
	if r.Name = head[1]; head[0] == "#" {
		r.Name = ""
		delete(db.records, head[1])
	}
	if s.peek().kind != '{' {
		return nil
	}
	s.next()
	for word := s.next(); word.kind != '}'; word = s.next() {
		count := map[string]int{"field": 2, "info": 2, "alias": 1}[word.text]
		if count == 0 {
			return fmt.Errorf("%s is not field, info, alias or the } of record %q", word, head[1])
		}
		values, err := s.arguments(word, count)
		switch {
		case err != nil:
		case word.text == "alias":
			err = db.alias(head[1], values[0])
		case word.text == "field" && values[0] == "DESC":
			r.Description = shown(values[1])
		case word.text == "field" && values[0] == "EGU":
			r.Units = shown(values[1])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (db *database) named(name string) (*Record, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if db.records[name] == nil {
		db.records[name] = &Record{Name: name}
	}
	return db.records[name], nil
}

// alias accepts a record that this file does not define, as the IOC may load it from another.
func (db *database) alias(record, alias string) error {
	r, err := db.named(record)
	if err == nil {
		err = checkName(alias)
	}
	if err == nil {
		db.records[alias] = r
	}
	return err
}

type undefined string

func (u undefined) Error() string { return fmt.Sprintf("the macro %s has no value", string(u)) }

func defined(s string) error {
	if _, rest, found := strings.Cut(s, undefinedStart); found {
		name, _, _ := strings.Cut(rest, undefinedEnd)
		return undefined(strings.Trim(name, undefinedStart))
	}
	return nil
}

func checkName(name string) error {
	if err := defined(name); err != nil {
		return err
	}
	if name == "" || len(name) > longestName || strings.ContainsAny(name, ` "'.$`) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%.60q is not a record's name", name)
	}
	return nil
}

func shown(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, undefinedStart, "$("), undefinedEnd, ")")
}
