package ops

import (
	"context"
	"encoding/json"
	"path/filepath"

	"tandem/internal/access"
	"tandem/internal/fault"
	"tandem/internal/modules"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/tools"
)

// Confined is the input that every operation embeds that starts confined code.
type Confined struct {
	Starting
	Project string `query:"project" maxLength:"100"`
	Stream  string // of this process, from Attach; without one, the output comes as events
}

func (s Session) confine(ctx context.Context, request python.Request, in Confined) (run.Run, error) {
	request.Stream = in.Stream
	return s.Start(ctx, request.Spec(), in.Starting, in.Project)
}

// Code is a Python script with its arguments or, with no name, a command.
type Code struct {
	Name   string   `json:"name,omitempty" maxLength:"200" doc:"Of the script's file. Without it, args is a command, which needs the operator role."`
	Source string   `json:"source,omitempty"`
	Args   []string `json:"args,omitempty"`
}

// Execution is the input of Exec.
type Execution struct {
	Confined
	Folder string // below scripts/, if that is where the script lies on this host
	Body   Code
}

// Exec runs code in the sandbox.
var Exec = define(Info{At: "POST /api/v1/exec", ID: "exec", Role: access.Agent, Tag: "analysis", Status: accepted,
	Says: "Run Python, or a command, in the sandbox", Examples: []string{"A script", `{"name": "sum.py", "source": "print(1 + 1)"}`}},
	func(ctx context.Context, s Session, in Execution) (run.Run, error) {
		code := in.Body
		switch {
		case code.Name == "" && (len(code.Args) == 0 || code.Source != ""):
			return run.Run{}, BadRequest.New("give a script's name and source, or else a command as args")
		case code.Name != "" && (!filepath.IsLocal(code.Name) || filepath.Base(code.Name) != code.Name):
			return run.Run{}, BadRequest.New("%.100q cannot be a script's name, which has no folder", code.Name)
		case len(code.Source) > python.MaxSourceMB<<20:
			return run.Run{}, BadRequest.New("a script has at most %d MB", python.MaxSourceMB)
		case code.Name == "" && s.Serving != nil && !s.Role.Includes(access.Operator): // a model, too, gets only Python
			return run.Run{}, s.Need(access.Operator, "run a command on a server")
		}
		return s.confine(ctx, python.Request{Name: code.Name, Source: code.Source, Args: code.Args, Folder: in.Folder}, in.Confined)
	})

// ListModules lists them, usable or not.
var ListModules = define(Info{At: "GET /api/v1/modules", ID: "list-modules", Role: access.Viewer, Tag: "analysis", Says: "List the modules"},
	func(_ context.Context, s Session, _ Nothing) ([]modules.Module, error) { return s.Modules.List(), nil })

// GetModule gives one by its name.
var GetModule = define(Info{At: "GET /api/v1/modules/{id}", ID: "get-module", Role: access.Viewer, Tag: "analysis", Says: "See a module"},
	func(_ context.Context, s Session, in ByID) (modules.Module, error) { return s.Modules.Get(in.ID) })

// A ModuleCall names a module, and gives its arguments by name.
type ModuleCall struct {
	Confined
	ID   string `path:"id" maxLength:"100"`
	Body json.RawMessage
}

// RunModule calls a module.
var RunModule = define(Info{At: "POST /api/v1/modules/{id}/run", ID: "run-module", Role: access.Agent, Tag: "analysis", Status: accepted,
	Says: "Call a module in the sandbox", More: "The body is its arguments, by name."},
	func(ctx context.Context, s Session, in ModuleCall) (run.Run, error) {
		m, err := s.Modules.Get(in.ID)
		if err != nil {
			return run.Run{}, err
		}
		request, err := tools.CallModule(s.Modules, m, in.Body)
		if err != nil {
			return run.Run{}, err
		}
		return s.confine(ctx, request, in.Confined)
	})

// A ModuleTest names a module.
type ModuleTest struct {
	Confined
	ID string `path:"id" maxLength:"100"`
}

// TestModule runs a module's tests.
var TestModule = define(Info{At: "POST /api/v1/modules/{id}/test", ID: "test-module", Role: access.Agent, Tag: "analysis", Status: accepted,
	Says: "Run a module's tests in the sandbox"},
	func(ctx context.Context, s Session, in ModuleTest) (run.Run, error) {
		request, err := s.Modules.Test(in.ID)
		if err != nil {
			return run.Run{}, err
		}
		return s.confine(ctx, request, in.Confined)
	})

// CheckEnv verifies the Python environment.
var CheckEnv = define(Info{At: "GET /api/v1/env", ID: "check-env", Role: access.Viewer, Tag: "analysis",
	Says: "Verify the Python environment, and the imports of every script and module"},
	func(ctx context.Context, s Session, _ Nothing) (python.Health, error) { return s.Modules.CheckEnv(ctx) })

// Packages is a change to the Python environment. With none, the environment is built afresh from its lock.
type Packages struct {
	Add     []string `json:"add,omitempty"`
	Remove  []string `json:"remove,omitempty"`
	Guessed bool     `json:"guessed,omitempty" doc:"The names come from imports, so nobody can have approved them in advance."`
}

// Installation is the input of ChangeEnv.
type Installation struct {
	Approving
	Project string `query:"project" maxLength:"100"`
	Body    Packages
}

// ChangeEnv proposes an install.
var ChangeEnv = define(Info{At: "POST /api/v1/env", ID: "change-env", Role: access.Agent, Tag: "analysis", Status: accepted,
	Says: "Propose to install or remove Python packages"},
	func(ctx context.Context, s Session, in Installation) (run.Run, error) {
		if len(in.Body.Add) > 0 && len(in.Body.Remove) > 0 {
			return run.Run{}, fault.Usage.New("add packages or remove them, one at a time")
		}
		by, err := s.approver(in.Approving)
		if err != nil {
			return run.Run{}, err
		}
		install := python.Install{Add: in.Body.Add, Remove: in.Body.Remove, Guessed: in.Body.Guessed, ApprovedBy: by}
		return s.Start(ctx, install.Spec(), in.Starting, in.Project)
	})
