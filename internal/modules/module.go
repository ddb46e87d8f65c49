// Package modules keeps a workspace's reusable analysis code: a folder under modules/ with a
// function run in its main.py, a semantic version, tests, and the modules that it uses.
// Its code only ever runs in the sandbox.
package modules

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"

	"tandem/internal/fault"
	"tandem/internal/python"
	"tandem/internal/python/env"
	"tandem/internal/userfile"
)

const manifestFile = "pyproject.toml"

// Faults of modules.
var (
	NotFound = fault.Define("module.not_found", fault.NotFound, "List them with `tandem modules list`.")
	Bad      = fault.Define("module.invalid", fault.Invalid, "docs/modules.md describes a module, and `tandem modules new` writes one.")
	Exists   = fault.Define("module.exists", fault.Conflict, "Choose another name, or edit that module.")
	Unmet    = fault.Define("module.unmet", fault.Invalid, "Change [tool.tandem.uses] in the module's "+manifestFile+".")
)

// A Module is what its manifest says.
type Module struct {
	Name         string              `json:"name"`
	Version      string              `json:"version"`
	Description  string              `json:"description"`
	Dependencies []string            `json:"dependencies"` // Python packages
	Uses         map[string]string   `json:"uses"`         // modules, each with the oldest version that will do
	Arguments    map[string]Argument `json:"arguments"`
	Error        *fault.Error        `json:"error,omitempty"` // why it cannot be used
}

// An Argument is one parameter of a module's run.
type Argument struct {
	Type        string `json:"type" toml:"type"`
	Items       string `json:"items,omitempty" toml:"items,omitempty"` // the type of an array's; number by default
	Description string `json:"description,omitempty" toml:"description,omitempty"`
	Required    bool   `json:"required,omitempty" toml:"required,omitempty"`
}

type manifest struct {
	Project struct {
		Name         string   `toml:"name"`
		Version      string   `toml:"version"`
		Description  string   `toml:"description"`
		Dependencies []string `toml:"dependencies"`
	} `toml:"project"`
	Tool struct {
		Tandem struct {
			Uses      map[string]string   `toml:"uses"`
			Arguments map[string]Argument `toml:"arguments"`
		} `toml:"tandem"`
	} `toml:"tool"`
}

var identifier = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z][a-z0-9_]{0,49}$`) })

func checkName(name string) error {
	if !identifier().MatchString(name) || name == "main" || name == "test" {
		return Bad.New("%.60q cannot name a module: others import it, so use lower-case letters, digits and _, and neither main nor test", name)
	}
	return nil
}

func parse(name, text string) (Module, error) {
	var file manifest
	err := toml.Unmarshal([]byte(text), &file)
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := at.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	own := file.Tool.Tandem
	m := Module{Name: name, Version: file.Project.Version, Description: file.Project.Description, Dependencies: file.Project.Dependencies, Uses: own.Uses, Arguments: own.Arguments}
	if err = cmp.Or(err, misspelt(text), m.validate()); err != nil {
		return m, Bad.New("modules/%s/%s: %s", name, manifestFile, err)
	}
	return m, nil
}

// misspelt finds an unknown key under [tool.tandem]. The rest of the file belongs to other tools.
func misspelt(text string) error {
	var file manifest
	unknown, is := errors.AsType[*toml.StrictMissingError](toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&file))
	for i := 0; is && i < len(unknown.Errors); i++ {
		if key := unknown.Errors[i].Key(); len(key) > 2 && key[0] == "tool" && key[1] == "tandem" {
			return fmt.Errorf("%s is not known%s", strings.Join(key, "."), fault.DidYouMean(key[len(key)-1], []string{"uses", "arguments", "type", "items", "description", "required"}))
		}
	}
	return nil
}

func (m Module) validate() error {
	faults := []error{checkName(m.Name), checkVersion(m.Version)}
	for _, requirement := range m.Dependencies {
		_, err := env.NameOf(requirement)
		faults = append(faults, err)
	}
	for name, version := range m.Uses {
		faults = append(faults, checkName(name), checkVersion(version))
	}
	types := []string{"string", "number", "integer", "boolean", "array", "object"}
	for name, argument := range m.Arguments {
		if !identifier().MatchString(strings.ToLower(name)) || !slices.Contains(types, argument.Type) || !slices.Contains(types, cmp.Or(argument.Items, "number")) {
			faults = append(faults, fmt.Errorf("argument %.60q needs a Python name, and a type among %s", name, strings.Join(types, ", ")))
		}
	}
	return cmp.Or(faults...)
}

// Schema is the JSON Schema of its arguments.
func (m Module) Schema() map[string]any {
	properties, required := map[string]any{}, []any{}
	for _, name := range slices.Sorted(maps.Keys(m.Arguments)) {
		argument := m.Arguments[name]
		property := map[string]any{"type": argument.Type, "description": argument.Description}
		if properties[name] = property; argument.Type == "array" {
			property["items"] = map[string]any{"type": cmp.Or(argument.Items, "number")}
		}
		if argument.Required {
			required = append(required, name)
		}
	}
	return map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func (s *Shelf) path(names ...string) string {
	return filepath.Join(append([]string{s.dir}, names...)...)
}

// names lists the modules' folders. With no modules/ folder, there are none.
func (s *Shelf) names() (names []string, err error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, userfile.Unreadable.New("modules/ cannot be listed: %w", err)
	}
	for _, entry := range entries {
		// Get says what is wrong with one that cannot be looked at.
		if info, err := os.Stat(s.path(entry.Name())); (err != nil || info.IsDir()) && !strings.ContainsAny(entry.Name()[:1], "._") {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Get reads one module's manifest.
func (s *Shelf) Get(name string) (Module, error) {
	all, err := s.names()
	if err != nil {
		return Module{Name: name}, err
	}
	if !slices.Contains(all, name) {
		return Module{Name: name}, NotFound.New("there is no module %.60q%s", name, fault.DidYouMean(name, all))
	}
	text, err := userfile.Read(s.path(name, manifestFile), 1)
	if err != nil {
		return Module{Name: name}, err
	}
	return parse(name, text)
}

// List returns every module by name. One that cannot be used says why.
func (s *Shelf) List() []Module {
	all := []Module{}
	names, err := s.names()
	if err != nil {
		return []Module{{Name: "*", Error: fault.From(err)}}
	}
	for _, name := range names {
		m, err := s.Get(name)
		if err == nil {
			_, err = s.Used(m)
		}
		m.Error = fault.From(err)
		all = append(all, m)
	}
	return all
}

// Used lists what a module uses, directly or not, each after those that it uses itself.
func (s *Shelf) Used(m Module) (used []Module, err error) {
	var visit func(m Module, above []string) error
	visit = func(m Module, above []string) error {
		above = append(above, m.Name)
		for _, name := range slices.Sorted(maps.Keys(m.Uses)) {
			if at := slices.Index(above, name); at >= 0 {
				return Unmet.New("modules use one another in a cycle: %s -> %s", strings.Join(above[at:], " -> "), name)
			}
			other, err := s.Get(name)
			switch {
			case err != nil:
				return Unmet.New("%s uses %s, but %s", m.Name, name, err)
			case !satisfies(other.Version, m.Uses[name]):
				return Unmet.New("%s needs %s %s or a compatible later version, and that is at %s", m.Name, name, m.Uses[name], other.Version)
			case slices.ContainsFunc(used, func(seen Module) bool { return seen.Name == name }):
				continue
			}
			if err := visit(other, above); err != nil {
				return err
			}
			used = append(used, other)
		}
		return nil
	}
	err = visit(m, nil)
	return used, err
}

// sources reads a module's Python files.
func (s *Shelf) sources(name string) (map[string]string, error) {
	found, err := doublestar.Glob(os.DirFS(s.path(name)), "*.py", doublestar.WithFailOnIOErrors())
	files := map[string]string{}
	for i := 0; i < len(found) && err == nil; i++ {
		files[found[i]], err = userfile.Read(s.path(name, found[i]), python.MaxSourceMB)
	}
	if _, has := files["main.py"]; !has && err == nil {
		err = Bad.New("modules/%s has no main.py", name)
	}
	return files, err
}
