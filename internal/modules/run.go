package modules

import (
	"context"
	_ "embed"
	"encoding/json"
	"maps"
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
	return s.stored(name, "run", string(arguments))
}

// Test is the request that runs each test_ function of a module's test.py.
func (s *Shelf) Test(name string) (python.Request, error) { return s.stored(name, "test") }

func (s *Shelf) stored(name string, args ...string) (python.Request, error) {
	m, err := s.Get(name)
	if err != nil {
		return python.Request{}, err
	}
	files, err := s.sources(name)
	if err != nil {
		return python.Request{}, err
	}
	return s.request(m, files, args...)
}

// request carries all the code with it, so that what was allowed is what runs. A module that is used goes by its name.
func (s *Shelf) request(m Module, own map[string]string, args ...string) (python.Request, error) {
	request := python.Request{Name: "module-" + m.Name + ".py", Source: launch, Args: args, Files: maps.Clone(own), Needs: m.Dependencies}
	if _, has := own["test.py"]; !has && args[0] == "test" {
		return request, Bad.New("modules/%s has no test.py", m.Name)
	} else if args[0] != "test" {
		delete(request.Files, "test.py")
	}
	used, err := s.Used(m)
	for i := 0; i < len(used) && err == nil; i++ {
		var files map[string]string
		if files, err = s.sources(used[i].Name); err != nil {
			break
		}
		files[used[i].Name+".py"], request.Needs = files["main.py"], append(request.Needs, used[i].Dependencies...)
		for name, source := range files {
			if _, taken := request.Files[name]; taken && name != "main.py" && name != "test.py" {
				err = Unmet.New("%s and a module that it uses, %s, both have a %s", m.Name, used[i].Name, name).WithHint("Rename one of them.")
			} else if name != "main.py" && name != "test.py" {
				request.Files[name] = source
			}
		}
	}
	return request, err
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
