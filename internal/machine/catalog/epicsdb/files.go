package epicsdb

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/fault"
)

// The limits of one source, with all that it includes.
const (
	deepest        = 20
	mostExpandedMB = 1024
	mostNames      = 5_000_000
	longestName    = 500
)

// searchPathMacro stands among the macros for msi's and BURT's -I: folders, parted by colons.
const searchPathMacro = "-I"

// A file is a text with the place that has been reached in it.
type file struct {
	path, rest string
	line       int
}

func (f *file) nextLine() (line string) {
	line, f.rest, _ = strings.Cut(f.rest, "\n")
	f.line++
	return line
}

func (f *file) place() string { return fmt.Sprintf("%s line %d", f.path, f.line) }

// A loader finds and reads the files of one source, each once.
type loader struct {
	read     func(path string) (string, error)
	source   string
	given    *scope   // the macros that follow the source's name
	folders  []string // from -I, path and addpath
	found    map[[2]string]file
	expanded int
}

func newLoader(path, definitions string, read func(string) (string, error)) (*loader, *file, error) {
	l := &loader{read: read, source: path, given: (*scope)(nil).inner(), found: map[[2]string]file{}}
	if err := l.given.define(definitions); err != nil {
		return nil, nil, Bad.New("%s: %w", path, err)
	}
	l.addFolders(path, strings.Trim(l.given.values[searchPathMacro], `"'`))
	text, err := read(path)
	return l, &file{path: path, rest: withNewlines(text)}, err
}

func withNewlines(text string) string {
	if strings.Contains(text, "\n") {
		return text
	}
	return strings.ReplaceAll(text, "\r", "\n")
}

func within(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

func (l *loader) addFolders(from, list string) {
	for _, folder := range filepath.SplitList(list) {
		if folder = within(filepath.Dir(from), folder); !slices.Contains(l.folders, folder) {
			l.folders = append(l.folders, folder)
		}
	}
}

// charge counts text against the limit. A few small files can include each other without end.
func (l *loader) charge(bytes int) error {
	if l.expanded += bytes; l.expanded > mostExpandedMB<<20 {
		return fmt.Errorf("the files expand to more than the limit of %d MB", mostExpandedMB)
	}
	return nil
}

type notFound string

func (n notFound) Error() string {
	return fmt.Sprintf("the file %.200q is not beside this one, or in a folder of %s", string(n), searchPathMacro)
}

// open returns the file that another one names. depth is how many files are open already.
func (l *loader) open(name string, from *file, depth int) (*file, error) {
	if err := resolved(name); err != nil {
		return nil, err
	}
	if depth > deepest {
		return nil, fmt.Errorf("%.200q includes itself, or includes go deeper than %d files", name, deepest)
	}
	key := [2]string{name, from.path}
	f, known := l.found[key]
	if !known {
		var err error
		if f, err = l.find(name, filepath.Dir(from.path)); err != nil {
			return nil, err
		}
		l.found[key] = f
	}
	const leastCharge = 256 // so that empty files count too
	return &f, l.charge(max(len(f.rest), leastCharge))
}

func (l *loader) find(name, beside string) (file, error) {
	home := filepath.Dir(l.source)
	folders := append(slices.Clone(l.folders), beside, home)
	if strings.Contains(name, "/") { // such as db/x.db, from the top of an IOC, which is one or two folders up
		folders = append(folders, filepath.Join(home, ".."), filepath.Join(home, "..", ".."))
	}
	for _, folder := range folders {
		path := within(folder, name)
		text, err := l.read(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return file{path: path, rest: withNewlines(text)}, err
		}
	}
	return file{}, notFound(name)
}

// placed makes a fault of an error at the last of the open files, with a hint at what the source's name must add.
func (l *loader) placed(err error, open []*file) error {
	if _, isPlaced := errors.AsType[*fault.Error](err); err == nil || isPlaced {
		return err
	}
	place := open[len(open)-1].place()
	if len(open) > 1 {
		place += ", reached from " + open[0].place()
	}
	bad := Bad.New("%s: %w", place, err)
	source := filepath.Base(l.source)
	if name, ok := errors.AsType[undefined](err); ok {
		if _, holder := l.given.lookup(string(name)); holder != nil {
			return bad.WithHint("Pass it on in the line that names this file: %s=$(%[1]s).", string(name))
		}
		return bad.WithHint(`Give it after the file's name: "%s?%s=VALUE".`, source, string(name))
	}
	if _, ok := errors.AsType[notFound](err); ok {
		return bad.WithHint(`Give its folder after the file's name: "%s?%s=FOLDER:FOLDER".`, source, searchPathMacro)
	}
	return bad
}

var errCharset = errors.New("a name is not in the character set of control.charset, which is UTF-8 unless tandem.toml sets it")

func isGarbled(text string) bool { return strings.Contains(text, "\uFFFD") }

func tooManyNames() error { return fmt.Errorf("there are more than the limit of %d names", mostNames) }
