package modules

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Kind is the kind of run, and of approval, in which a model proposes a module.
const Kind = "module"

// TestsFailed is the fault of a proposed module whose own tests do not pass.
var TestsFailed = fault.Define("module.tests_failed", fault.Failed, "Mend the code, and propose it again.")

var (
	//go:embed template/main.py
	exampleMain string
	//go:embed template/test.py
	exampleTest string
)

// A Draft is a module that does not exist yet.
type Draft struct {
	Name         string              `json:"name" jsonschema:"A lower-case Python name."`
	Description  string              `json:"description"`
	Arguments    map[string]Argument `json:"arguments,omitempty" jsonschema:"By name: {type, items, description, required}, with JSON's types."`
	Dependencies []string            `json:"dependencies,omitempty" jsonschema:"Python packages."`
	Uses         map[string]string   `json:"uses,omitempty" jsonschema:"Modules that it imports, each with its version."`
	Main         string              `json:"main_py" jsonschema:"Defines run(...), which takes the arguments by name and returns JSON data."`
	Test         string              `json:"test_py" jsonschema:"Has \"from main import run\", and test_ functions."`
}

// Spec describes the run that tests it, and adds it once a person approves.
func (d Draft) Spec() run.Spec {
	return run.Spec{Kind: Kind, Input: d, Summary: "add the module " + d.Name}
}

// New writes a small working module to start from.
func (s *Shelf) New(ctx context.Context, name, description string) (Module, error) {
	m, files, err := s.lay(Draft{Name: name, Description: cmp.Or(description, "Gives the mean and spread of some readings"), Main: exampleMain, Test: exampleTest,
		Arguments: map[string]Argument{"values": {Type: "array", Items: "number", Description: "The readings", Required: true}}})
	if err == nil {
		err = s.generate(ctx, m, files)
	}
	if err == nil {
		err = s.add(name, files)
	}
	return m, err
}

func (s *Shelf) lay(d Draft) (Module, map[string]string, error) {
	if err := cmp.Or(checkName(d.Name), s.vacant(d.Name)); err != nil {
		return Module{}, nil, err
	}
	var file manifest
	file.Project.Name, file.Project.Version, file.Project.Description, file.Project.Dependencies = d.Name, "0.1.0", d.Description, d.Dependencies
	file.Tool.Tandem.Uses, file.Tool.Tandem.Arguments = d.Uses, d.Arguments
	text, _ := toml.Marshal(file) // it holds only plain data
	m, err := parse(d.Name, string(text))
	return m, map[string]string{manifestFile: string(text), "main.py": d.Main, "test.py": d.Test}, err
}

func (s *Shelf) vacant(name string) error {
	if _, err := os.Lstat(s.path(name)); err == nil {
		return Exists.New("modules/%s exists already", name)
	}
	return nil
}

// add makes the folder appear whole.
func (s *Shelf) add(name string, files map[string]string) error {
	draft := s.path(store.NewID(".draft"))
	defer os.RemoveAll(draft)
	err := cmp.Or(s.vacant(name), os.MkdirAll(draft, 0o755))
	for file, text := range files {
		err = cmp.Or(err, os.WriteFile(filepath.Join(draft, file), []byte(text), 0o644))
	}
	if err == nil {
		err = os.Rename(draft, s.path(name))
	}
	return err
}

// proposal is the payload of the approval.
type proposal struct {
	Name   string            `json:"name"`
	Files  map[string]string `json:"files"`
	Blocks []block.Block     `json:"ui_blocks"`
}

func (s *Shelf) propose(ctx context.Context, a *run.Active) error {
	var p proposal
	grant, err := s.gate.Obtain(ctx, a, Kind, &p, func() (gate.Question, error) {
		tested, err := s.tested(ctx, a)
		return gate.Question{Summary: a.Summary, Payload: tested}, err
	})
	if err == nil {
		err = grant.Begin("module.added", nil)
	}
	if err == nil {
		err = s.add(p.Name, p.Files)
	}
	if err == nil {
		a.Reply = fmt.Sprintf("modules/%s is added, and offered as the tool module_%s.", p.Name, p.Name)
	}
	return err
}

// tested runs a draft's tests before anyone is asked to read it.
func (s *Shelf) tested(ctx context.Context, a *run.Active) (p proposal, err error) {
	var d Draft
	if err := a.Decode(&d); err != nil {
		return p, err
	}
	m, files, err := s.lay(d)
	if err != nil {
		return p, err
	}
	request, err := s.testRequest(m, map[string]string{"main.py": d.Main, "test.py": d.Test})
	if err != nil {
		return p, err
	}
	spec := request.Spec()
	spec.Key = "test"
	child, err := a.Await(spec)
	if err != nil {
		return p, err
	}
	var result python.Result
	if _ = json.Unmarshal(child.Result, &result); child.Error != nil { // one that never started has no result
		return p, TestsFailed.New("%s was not added: %s\n%s", d.Name, child.Error.Message, result.Output)
	}
	p = proposal{Name: d.Name, Files: files}
	err = s.generate(ctx, m, files)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		added := "+" + strings.ReplaceAll(strings.TrimSuffix(files[name], "\n"), "\n", "\n+")
		p.Blocks = append(p.Blocks, block.Block{Type: "diff", Title: "modules/" + d.Name + "/" + name, Lines: strings.Split(added, "\n")})
	}
	p.Blocks = append(p.Blocks, block.OfLines("Its own tests printed", strings.Split(strings.TrimSpace(result.Output), "\n")...))
	return p, err
}
