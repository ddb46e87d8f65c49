package python

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/sandbox"
)

// NoPython is the fault of a sandbox.python that does not work.
var NoPython = fault.Define("execute.no_python", fault.Failed, "Set sandbox.python in tandem.toml to a Python of version 3.9 or later.")

// An Interpreter is where a Python really lives, behind any launcher or virtual environment.
type Interpreter struct {
	Executable string
	Folders    []string
}

const whereAmI = `import json, os, sys
folders = {sys.prefix, sys.base_prefix, os.path.dirname(os.path.dirname(os.path.realpath(sys.executable)))} - {"/"}
print(json.dumps({"Executable": sys.executable, "Folders": sorted(folders)}))`

// interpreter asks the configured Python, on the host, and remembers the answer for as long as that file exists.
func (r *Runner) interpreter(ctx context.Context) (found Interpreter, err error) {
	name := r.config.Sandbox.Python
	memo := filepath.Join(r.runs.State, fmt.Sprintf("python-%.8x.json", sha256.Sum256([]byte(name+"\n"+os.Getenv("PATH")))))
	if text, err := os.ReadFile(memo); err == nil && json.Unmarshal(text, &found) == nil {
		if _, err := os.Stat(found.Executable); err == nil {
			return found, nil
		}
	}
	process, err := r.host.Start(ctx, sandbox.Command{Argv: []string{name, "-I", "-c", whereAmI}, Dir: r.config.Dir})
	if err != nil {
		return Interpreter{}, NoPython.New("%s", err)
	}
	defer process.Close()
	text, _ := io.ReadAll(io.LimitReader(process, 1<<16)) // Wait says what went wrong
	if err = process.Wait(); err == nil {
		err = json.Unmarshal(text, &found)
	}
	if err != nil {
		return Interpreter{}, NoPython.New("%s does not say where it is installed: %s", name, err)
	}
	_ = os.WriteFile(memo, text, 0o664) // then it is asked again next time
	return found, nil
}

// Need returns a Python that can import a module.
func (r *Runner) Need(ctx context.Context, _ *run.Active, module, requirement string) (Interpreter, error) {
	python, err := r.interpreter(ctx)
	if err != nil {
		return python, err
	}
	process, err := r.host.Start(ctx, sandbox.Command{Argv: []string{python.Executable, "-I", "-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))", module}})
	if err != nil {
		return python, err
	}
	defer process.Close()
	if process.Wait() != nil {
		return python, NoPython.New("%s lacks %s", python.Executable, requirement)
	}
	return python, nil
}
