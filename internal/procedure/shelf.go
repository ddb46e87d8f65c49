// Package procedure keeps work that is done again and again: Python that drives a writer, and plans with parameters.
//
// Either kind runs as a plan. The code of a procedure gets no trust and needs none: it runs in the
// sandbox, and the worst that it can do is what its approved envelope covers, which is then rolled back.
package procedure

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/userfile"
)

// Folder holds a workspace's procedures.
const Folder = "procedures"

// Faults of this package.
var (
	NotFound      = fault.Define("procedure.not_found", fault.NotFound, "`tandem procedures list` shows those that there are.")
	Bad           = fault.Define("procedure.invalid", fault.Invalid, "Correct it. docs/procedures.md has an example of each kind.")
	BadParameters = fault.Define("procedure.bad_parameters", fault.Invalid, "`tandem procedures show NAME` lists what it takes.")
	Exists        = fault.Define("procedure.exists", fault.Invalid, "Choose another name.")
)

//go:embed shipped/*
var embedded embed.FS

var shipped, _ = fs.Sub(embedded, "shipped") // it is embedded

// The kinds of procedure, and the endings of their files.
const (
	Python = "python"
	Plan   = "plan"
)

// KindOf tells a procedure's kind by its file's name. It is "" for any other file.
func KindOf(file string) string {
	switch strings.ToLower(path.Ext(file)) {
	case ".py":
		return Python
	case ".yaml", ".yml", ".json":
		return Plan
	}
	return ""
}

// A Procedure is one file, as it is now.
type Procedure struct {
	Name        string       `json:"name"`
	Kind        string       `json:"kind" enum:"python,plan"`
	Shipped     bool         `json:"shipped" doc:"It comes with Tandem. A workspace's own of the same name takes its place."`
	Description string       `json:"description"`
	Parameters  []Parameter  `json:"parameters,omitempty"`
	Source      string       `json:"source,omitempty"`
	Error       *fault.Error `json:"error,omitempty" doc:"Why it cannot be used."`
}

// Gist is the first sentence or line of its description.
func (p Procedure) Gist() string {
	first, _, _ := strings.Cut(p.Description, "\n")
	first, _, cut := strings.Cut(first, ". ")
	if cut {
		first += "."
	}
	return first
}

// A Shelf is a workspace's procedures, and those that are shipped.
type Shelf struct {
	config *config.Config
	runs   *run.Runs
	gate   *gate.Gate
	python *python.Runner
}

// Register opens the shelf, and makes the proposal to save a procedure a kind of run.
func Register(runs *run.Runs, g *gate.Gate, c *config.Config, runner *python.Runner) *Shelf {
	s := &Shelf{config: c, runs: runs, gate: g, python: runner}
	runs.Kinds[KindSave] = run.Kind{Run: s.save, Policy: "code"}
	return s
}

// A name also names a model's tool, and providers allow no more than this.
var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,49}$`) })

func checkName(name string) error {
	if !namePattern().MatchString(name) {
		return Bad.New("%.60q cannot name a procedure: use at most 50 letters, digits, _ and -", name)
	}
	return nil
}

// NameFor is the name under which a file runs: its own if that will do, and otherwise none.
func NameFor(file string) string {
	if name := strings.TrimSuffix(file, path.Ext(file)); checkName(name) == nil {
		return name
	}
	return ""
}

// An entry is where a procedure's file lies.
type entry struct {
	name, file string
	shipped    bool
	twin       string // another file of the same name
}

// entries lists the procedures by name. A file that starts with _ or . is only there to be imported.
func (s *Shelf) entries() ([]entry, error) {
	var all []entry
	for _, folder := range []fs.FS{os.DirFS(s.config.Path(Folder)), shipped} {
		files, err := fs.ReadDir(folder, ".")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, userfile.Unreadable.New("%s/ cannot be listed: %w", Folder, err)
		}
		for _, file := range files {
			e := entry{name: strings.TrimSuffix(file.Name(), path.Ext(file.Name())), file: file.Name(), shipped: folder == shipped}
			if file.IsDir() || KindOf(e.file) == "" || strings.ContainsAny(e.file[:1], "._") {
				continue
			}
			if at := slices.IndexFunc(all, func(other entry) bool { return other.name == e.name }); at < 0 {
				all = append(all, e)
			} else if !e.shipped {
				all[at].twin = e.file
			}
		}
	}
	slices.SortFunc(all, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
	return all, nil
}

// read gives a procedure's source and description, for which no Python is needed.
func (s *Shelf) read(e entry) (p Procedure, err error) {
	p = Procedure{Name: e.name, Kind: KindOf(e.file), Shipped: e.shipped}
	if e.twin != "" {
		return p, Bad.New("%s/ has both %s and %s", Folder, e.file, e.twin).WithHint("Rename one of them.")
	}
	if e.shipped {
		text, _ := fs.ReadFile(shipped, e.file) // it has just been listed
		p.Source = string(text)
	} else if p.Source, err = userfile.Read(s.config.Path(path.Join(Folder, e.file)), python.MaxSourceMB); err != nil {
		return p, err
	}
	if p.Kind == Python {
		p.Description = python.Docstring(p.Source)
		return p, checkName(p.Name)
	}
	t, err := parseTemplate(e.file, p.Source)
	p.Description, p.Parameters = t.description, t.parameters
	return p, cmp.Or(err, checkName(p.Name))
}

// find reads a procedure by its name, which may have its file's ending.
func (s *Shelf) find(name string) (Procedure, error) {
	all, err := s.entries()
	if err != nil {
		return Procedure{}, err
	}
	var names []string
	for _, e := range all {
		if e.name == name || e.file == name {
			return s.read(e)
		}
		names = append(names, e.name)
	}
	return Procedure{}, NotFound.New("there is no procedure %.60q%s", name, fault.DidYouMean(name, names))
}

// Get gives a procedure with its parameters.
func (s *Shelf) Get(ctx context.Context, name string) (Procedure, error) {
	p, err := s.find(name)
	if err == nil && p.Kind == Python {
		p.Parameters, err = s.parametersOf(ctx, p.Name+".py", p.Source)
	}
	return p, err
}

// Describe gives a file that is not on the shelf as Get would.
func (s *Shelf) Describe(ctx context.Context, file, source string) (p Procedure, err error) {
	p = Procedure{Name: strings.TrimSuffix(file, path.Ext(file)), Kind: KindOf(file), Source: source}
	if p.Kind == Python {
		p.Description = python.Docstring(source)
		p.Parameters, err = s.parametersOf(ctx, file, source)
		return p, err
	}
	t, err := parseTemplate(file, source)
	p.Description, p.Parameters = t.description, t.parameters
	return p, err
}

// List gives every procedure with its source. It starts no Python, so those in Python lack their parameters.
func (s *Shelf) List() ([]Procedure, error) {
	entries, err := s.entries()
	all := make([]Procedure, len(entries))
	for i, e := range entries {
		p, unusable := s.read(e)
		p.Error = fault.From(unusable)
		all[i] = p
	}
	return all, err
}

// Manual says in few words what a listed procedure takes and does.
func (p Procedure) Manual() string {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	if p.Kind == Python {
		_, signature, _ := strings.Cut(p.Source, "\ndef run(")
		signature, _, _ = strings.Cut(signature, ") ->")
		return p.Name + "(" + words(signature) + "): " + words(p.Description)
	}
	var signature []string
	notes := []string{words(p.Description)}
	for _, parameter := range p.Parameters {
		signature = append(signature, parameter.String())
		if parameter.Description != "" {
			notes = append(notes, parameter.Name+": "+parameter.Description)
		}
	}
	return p.Name + "(" + strings.Join(signature, ", ") + "): " + strings.Join(notes, " ")
}
