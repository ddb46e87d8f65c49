// Package epicsdb lists the names in an IOC's files: databases and substitutions files, as msi and
// dbLoadRecords would name their records, and the request files of autosave and BURT.
// A macro that has no value is an error wherever it would change a name.
package epicsdb

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tandem/internal/fault"
)

// Bad is the fault of a database that cannot be read.
var Bad = fault.Define("catalog.bad_database", fault.Invalid, "Correct the file, or the macros after its name.")

// A Record is a record or an alias of one.
type Record struct{ Name, Description, Units string }

// Read parses the database or the substitutions file at path with macros such as "P=SR:,R=cam1:".
// It gets that file, and those that it names, from read.
func Read(path, definitions string, read func(path string) (string, error)) (all []Record, warnings []string, err error) {
	l, f, err := newLoader(path, definitions, read)
	if err != nil {
		return nil, nil, err
	}
	db := &database{loader: l, records: map[string]*Record{}, warned: map[string]bool{}}
	if startsSubstitutions.MatchString(f.rest) {
		err = db.loadSubstitutions(f)
	} else {
		err = db.load(&scanner{db: db, open: []*file{f}, base: 1, macros: l.given.inner()})
	}
	if err != nil {
		return nil, nil, err
	}
	for name, r := range db.records {
		if r.Name != "" {
			all = append(all, Record{name, r.Description, r.Units})
		}
	}
	slices.SortFunc(all, func(a, b Record) int { return strings.Compare(a.Name, b.Name) })
	return all, db.warnings, nil
}

type database struct {
	*loader
	records  map[string]*Record // an alias shares its record's; a deleted record has no Name
	warnings []string
	warned   map[string]bool
}

// warn keeps the first warning of each kind.
func (db *database) warn(kind, format string, arguments ...any) {
	if !db.warned[kind] {
		db.warned[kind], db.warnings = true, append(db.warnings, fmt.Sprintf(format, arguments...))
	}
}

func (db *database) load(s *scanner) error {
	err := db.statements(s)
	if s.err != nil {
		err = s.err
	}
	return db.placed(err, s.open)
}

func (db *database) statements(s *scanner) (err error) {
	for err == nil && s.peek().kind != endOfFile {
		switch word := s.next(); {
		case word.kind != text:
			return fmt.Errorf("%s is out of place", word)
		case slices.Contains([]string{"include", "substitute", "path", "addpath"}, word.text):
			err = s.directive(word.text, s.next())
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
		case resolved(word.text) != nil:
			return resolved(word.text)
		default:
			return fmt.Errorf("%s is not record, alias or include", word)
		}
	}
	return err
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
		if err := resolved(word.text); err != nil {
			return err
		}
		if count == 0 {
			return fmt.Errorf("%s is not field, info, alias or the } of record %q", word, head[1])
		}
		values, err := s.arguments(word, count)
		switch {
		case err != nil:
		case word.text == "alias":
			err = db.alias(head[1], values[0])
		case word.text == "field" && values[0] == "DESC":
			r.Description = db.readable(values[1], s)
		case word.text == "field" && values[0] == "EGU":
			r.Units = db.readable(values[1], s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readable is a field's text, or "" and a warning if it is in another character set.
func (db *database) readable(value string, s *scanner) string {
	if isGarbled(value) {
		db.warn("charset", `%s is not in the character set of control.charset, so such descriptions and units were left out; `+
			`set it in tandem.toml, as in charset = "iso-8859-1"`, s.file().place())
		return ""
	}
	return shown(value)
}

func (db *database) named(name string) (*Record, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if len(db.records) > mostNames {
		return nil, tooManyNames()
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

func checkName(name string) error {
	if err := resolved(name); err != nil {
		return err
	}
	if isGarbled(name) {
		return errCharset
	}
	if name == "" || len(name) > longestName || strings.ContainsAny(name, ` "'.$`) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%.60q is not a record's name", name)
	}
	return nil
}
