package modules

import (
	"context"
	_ "embed"
	"encoding/json"
	"maps"
	"path"
	"strings"

	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/python"
	"tandem/internal/run"
)

//go:embed launch.py
var launch string

// A Shelf is a workspace's modules.
type Shelf struct {
	dir    string
	runs   *run.Runs
	gate   *gate.Gate
	python *python.Runner
}

// Register opens the shelf, and makes the proposal of a new module a kind of run.
func Register(runs *run.Runs, g *gate.Gate, c *config.Config, runner *python.Runner) *Shelf {
	s := &Shelf{dir: c.Path("modules"), runs: runs, gate: g, python: runner}
	runs.Kinds[Kind] = run.Kind{Run: s.propose, Policy: "code"}
	return s
}

// Call is the request that calls a module's run, with arguments that the caller has checked against its Schema.
func (s *Shelf) Call(name string, arguments json.RawMessage) (python.Request, error) {
	m, files, err := s.load(name)
	if err != nil {
		return python.Request{}, err
	}
	maps.DeleteFunc(files, func(file, _ string) bool { return file != "main.py" && !isNeeded(file, files) })
	return s.request(m, files, launch, "run", string(arguments))
}

// isNeeded reports whether a file other than main.py goes along when its module is called or used.
// One that is named like a test does only if the code mentions it, as it might a test_stand.py.
func isNeeded(file string, files map[string]string) bool {
	if file == "main.py" || file == "test.py" || file == "conftest.py" {
		return false
	}
	for other, source := range files {
		if !isTest(file) || !isTest(other) && strings.Contains(source, strings.TrimSuffix(file, ".py")) {
			return true
		}
	}
	return false
}

func (s *Shelf) load(name string) (Module, map[string]string, error) {
	m, err := s.Get(name)
	if err != nil {
		return m, nil, err
	}
	files, err := s.sources(name)
	return m, files, err
}

// request carries all the code with it, so that what was allowed is what runs. A module that is used goes by its name.
func (s *Shelf) request(m Module, own map[string]string, launcher string, args ...string) (python.Request, error) {
	request := python.Request{Name: "module-" + m.Name + ".py", Source: launcher, Args: args, Needs: m.Dependencies,
		Files: map[string]string{}, Origins: map[string]string{}}
	carry := func(as, module, file, source string) {
		request.Files[as], request.Origins[as] = source, path.Join("modules", module, file)
	}
	for file, source := range own {
		carry(file, m.Name, file, source)
	}
	used, err := s.Used(m)
	if err != nil {
		return request, err
	}
	for _, other := range used {
		files, err := s.sources(other.Name)
		if err != nil {
			return request, err
		}
		request.Needs = append(request.Needs, other.Dependencies...)
		for file, source := range files {
			as := file
			if file == "main.py" {
				as = other.Name + ".py"
			} else if !isNeeded(file, files) {
				continue
			}
			if _, taken := request.Files[as]; taken {
				return request, Unmet.New("%s and a module that it uses, %s, both have a %s", m.Name, other.Name, as).WithHint("Rename one of them.")
			}
			carry(as, other.Name, file, source)
		}
	}
	return request, nil
}

// CheckEnv checks the Python environment against every script and module.
func (s *Shelf) CheckEnv(ctx context.Context) (python.Health, error) {
	own, err := s.names()
	if err != nil {
		return python.Health{}, err
	}
	asked, unusable := python.Inspection{Sources: map[string]string{}, Own: own}, map[string]string{}
	for _, m := range s.List() {
		files, err := s.sources(m.Name)
		for name, source := range files {
			asked.Sources["modules/"+m.Name+"/"+name], asked.Own = source, append(asked.Own, strings.TrimSuffix(name, ".py"))
		}
		if m.Error != nil {
			err = m.Error
		}
		if err != nil {
			unusable["modules/"+m.Name] = err.Error()
		}
	}
	health, err := s.python.Check(ctx, asked)
	if err == nil {
		maps.Copy(health.Invalid, unusable)
	}
	return health, err
}
