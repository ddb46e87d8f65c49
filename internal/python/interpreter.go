package python

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"tandem/internal/fault"
	"tandem/internal/python/env"
	"tandem/internal/sandbox"
)

// NoPython is the fault of a sandbox.python that does not work.
var NoPython = fault.Define("execute.no_python", fault.Failed, "Set sandbox.python in tandem.toml to a Python of version 3.9 or later.")

// An Interpreter is where a Python really lives, behind any launcher or virtual environment.
type Interpreter struct {
	Executable string
	Folders    []string // all that it needs in view
	Sites      []string // of its packages
}

const whereAmI = `import json, os, site, sys
folders = {sys.prefix, os.path.realpath(sys.prefix), sys.base_prefix, os.path.dirname(os.path.dirname(os.path.realpath(sys.executable)))} - {"/"}
print(json.dumps({"Executable": sys.executable, "Folders": sorted(folders), "Sites": site.getsitepackages()}))`

// Locate asks a Python on the host, which it starts in dir.
func Locate(ctx context.Context, host sandbox.Host, name, dir string) (found Interpreter, err error) {
	text, err := host.Output(ctx, sandbox.Command{Argv: []string{name, "-I", "-c", whereAmI}, Dir: dir}, 1<<16)
	if err == nil {
		err = json.Unmarshal([]byte(text), &found)
	} else if !errors.Is(err, sandbox.NotStarted) && !errors.Is(err, sandbox.ProgramFailed) {
		return found, err
	}
	if err != nil {
		return Interpreter{}, NoPython.New("%s does not say where it is installed: %s", name, err)
	}
	return found, nil
}

// configured locates sandbox.python, and remembers the answer for as long as that file exists.
func (r *Runner) configured(ctx context.Context) (found Interpreter, err error) {
	if err := sandbox.Possible(); err != nil {
		return found, err
	}
	name := r.config.Sandbox.Python
	memo := filepath.Join(r.runs.State, fmt.Sprintf("python-%.8x.json", sha256.Sum256([]byte(name+"\n"+os.Getenv("PATH")+whereAmI))))
	if text, err := os.ReadFile(memo); err == nil && json.Unmarshal(text, &found) == nil {
		if _, err := os.Stat(found.Executable); err == nil {
			return found, nil
		}
	}
	if found, err = Locate(ctx, r.host, name, r.config.Dir); err == nil {
		text, _ := json.Marshal(found)      // it holds only strings
		_ = os.WriteFile(memo, text, 0o664) // then it is asked again next time
	}
	return found, err
}

// An environment is the workspace's Python as it stands.
type environment struct {
	Interpreter // the managed one if that is built, and else the configured one
	env.State
	builder env.Builder
	unbuilt bool // there is a lock, but no working environment for it
}

func (r *Runner) environment(ctx context.Context) (e environment, err error) {
	if e.Interpreter, err = r.configured(ctx); err != nil {
		return e, err
	}
	e.builder = env.Builder{Config: r.config, Host: r.host, Python: e.Executable, Sites: e.Sites}
	if e.State, err = e.builder.Current(); err != nil || !e.Managed {
		return e, err
	}
	folder := e.builder.FolderOf(e.State)
	if _, missing := os.Stat(env.PythonIn(folder)); missing != nil {
		e.unbuilt = true
	} else {
		e.Executable, e.Folders = env.PythonIn(folder), append(e.Folders, folder)
	}
	return e, nil
}
