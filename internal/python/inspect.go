package python

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"tandem/internal/python/env"
	"tandem/internal/run"
)

//go:embed survey.py
var survey string

// An Inspection asks what the workspace's Python has.
type Inspection struct {
	Sources map[string]string // whose imports to look for, by any name
	Own     []string          // modules that those sources bring themselves
}

// Inspected is the answer.
type Inspected struct {
	Version   string
	Packages  map[string]string
	Missing   map[string][]string // by source
	Invalid   map[string]string   // by source: its syntax error
	Functions map[string][]struct{ Signature, Doc string }
}

// Ask runs one of Tandem's own scripts in the sandbox, with the workspace's Python and nothing else in view.
func (r *Runner) Ask(ctx context.Context, script string, question io.Reader, answer io.Writer, args ...string) (backend string, err error) {
	e, err := r.environment(ctx)
	if err != nil {
		return "", err
	}
	work, err := os.MkdirTemp("", "tandem-ask")
	if err != nil {
		return "", run.ArtifactFailed.New("%w", err)
	}
	defer os.RemoveAll(work)
	var complaints bytes.Buffer
	cell := r.Confine(work)
	cell.Argv, cell.ReadOnly, cell.Stdin, cell.Stdout, cell.Stderr = append([]string{e.Executable, "-I", "-c", script}, args...), e.Folders, question, answer, &complaints
	exit, err := cell.Run(ctx)
	if err == nil && exit.Status != 0 {
		err = NoPython.New("%s does not work: %.1000s", e.Executable, strings.TrimSpace(complaints.String()))
	}
	return exit.Backend, err
}

// Inspect runs in the sandbox, since even an idle Python runs code of the packages that it has.
func (r *Runner) Inspect(ctx context.Context, asked Inspection) (found Inspected, err error) {
	question, _ := json.Marshal(asked) // it holds only plain data
	var answer bytes.Buffer
	if _, err := r.Ask(ctx, survey, bytes.NewReader(question), &answer); err != nil {
		return found, err
	}
	if err := json.Unmarshal(answer.Bytes(), &found); err != nil {
		return found, NoPython.New("one of the Python's packages prints when it starts: %s", err)
	}
	packages := map[string]string{}
	for name, version := range found.Packages {
		packages[env.Normal(name)] = version
	}
	found.Packages = packages
	return found, nil
}

// Unmet lists the requirements that the environment does not meet.
func (r *Runner) Unmet(ctx context.Context, requirements []string) ([]string, error) {
	if len(requirements) == 0 {
		return nil, nil
	}
	found, err := r.Inspect(ctx, Inspection{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(requirements))), func(requirement string) bool { return env.Meets(found.Packages, requirement) }), nil
}

// Health is the state of the environment, and of the code that depends on it.
type Health struct {
	Python   string              `json:"python"`
	Version  string              `json:"version"`
	Managed  bool                `json:"managed"`
	Project  string              `json:"project,omitempty" doc:"The project's own lock."`
	Wanted   []string            `json:"wanted"`
	Packages map[string]string   `json:"packages"`
	Broken   []string            `json:"broken" doc:"What a rebuild mends."`
	Missing  map[string][]string `json:"missing" doc:"The modules that each file imports and the environment lacks."`
	Invalid  map[string]string   `json:"invalid" doc:"Files that cannot be read as Python."`
}

// Sound reports whether nothing is wrong.
func (h Health) Sound() bool { return len(h.Broken)+len(h.Missing)+len(h.Invalid) == 0 }

// Check verifies the environment against its lock, and looks for the imports of every script and of more sources.
func (r *Runner) Check(ctx context.Context, more Inspection) (Health, error) {
	e, err := r.environment(ctx)
	if err != nil {
		return Health{}, err
	}
	h := Health{Python: e.Executable, Managed: e.Managed, Project: e.Project, Wanted: append([]string{}, e.Wanted...), Broken: []string{}, Invalid: map[string]string{}}
	asked := Inspection{Sources: map[string]string{}, Own: more.Own}
	maps.Copy(asked.Sources, more.Sources)
	for _, name := range r.scriptFiles() {
		top, _, _ := strings.Cut(name, "/")
		request, err := r.FromFile(r.config.Path(path.Join("scripts", name)), nil)
		if asked.Sources["scripts/"+name], asked.Own = request.Source, append(asked.Own, top, strings.TrimSuffix(path.Base(name), ".py")); err != nil {
			h.Invalid["scripts/"+name] = err.Error()
		}
	}
	found, err := r.Inspect(ctx, asked)
	h.Version, h.Packages, h.Missing = found.Version, found.Packages, found.Missing
	maps.Copy(h.Invalid, found.Invalid)
	switch {
	case e.unbuilt:
		h.Broken = append(h.Broken, "no working environment has been built from "+cmp.Or(e.Project, env.LockFile)+" as it is now")
	case e.Managed && errors.Is(err, NoPython):
		h.Broken, err = append(h.Broken, err.Error()), nil
	default:
		for _, pin := range e.Pins {
			if h.Packages[pin.Name] != pin.Version {
				h.Broken = append(h.Broken, fmt.Sprintf("%s is locked, but %s is installed", pin, cmp.Or(h.Packages[pin.Name], "none")))
			}
		}
	}
	if err != nil || !e.Managed || e.unbuilt {
		return h, err
	}
	altered, err := e.builder.Altered(ctx, e.State)
	damaged := map[string]bool{}
	for _, a := range altered {
		damaged[cmp.Or(a.Package, "the environment")] = true
	}
	for _, name := range slices.Sorted(maps.Keys(damaged)) {
		h.Broken = append(h.Broken, "files of "+name+" have been changed, added or lost")
	}
	return h, err
}

// Altered lists the files that are not as they were installed: in the environment that Tandem has built, and in the Python below it.
func (r *Runner) Altered(ctx context.Context) (managed, configured []env.Alteration, err error) {
	e, err := r.environment(ctx)
	if err == nil && e.Managed && !e.unbuilt {
		managed, err = e.builder.Altered(ctx, e.State)
	}
	if err == nil {
		configured, err = env.AlteredIn(ctx, e.Sites)
	}
	return managed, configured, err
}
