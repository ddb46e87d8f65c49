package worktree

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/python"

	"tandem/internal/config"
	"tandem/internal/git"
	"tandem/internal/sandbox"
)

// tools is what a worktree's commands are given.
type tools struct{ folders, programs, env []string }

func hasPython(tree *git.Tree) bool {
	return slices.ContainsFunc(tree.Entries, func(e git.Entry) bool { return strings.HasSuffix(e.Path, ".py") })
}

func hasGo(tree *git.Tree) bool {
	return slices.ContainsFunc(tree.Entries, func(e git.Entry) bool { return path.Base(e.Path) == "go.mod" })
}

// TestCommand is code.test, or else what a commit's files suggest, or else "".
func (b *Bench) TestCommand(tree *git.Tree) string {
	pythonTest := func(e git.Entry) bool {
		return strings.HasSuffix(e.Path, "_test.py") || strings.HasPrefix(path.Base(e.Path), "test_") && strings.HasSuffix(e.Path, ".py")
	}
	switch {
	case b.Config.Code.Test != "":
		return b.Config.Code.Test
	case tree.Find("go.mod").Mode != 0:
		return "go test ./..."
	case slices.ContainsFunc(tree.Entries, pythonTest):
		return "python3 -m pytest -q"
	}
	return ""
}

// onHost runs one of the user's own toolchains, in a folder that holds nothing of the repository's making.
func (b *Bench) onHost(ctx context.Context, dir string, env []string, argv ...string) (string, error) {
	return b.Host.Output(ctx, sandbox.Command{Argv: argv, Dir: dir, Env: env}, largestLock)
}

// python is sandbox.python or, if that is left at its default, the Python beside the pytest on PATH.
func (b *Bench) python() string {
	name := b.Config.Sandbox.Python
	if name != config.Default().Sandbox.Python {
		if filepath.Base(name) != name {
			return b.Config.Path(name)
		}
		return name
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		_, noPytest := os.Stat(filepath.Join(folder, "pytest"))
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil && noPytest == nil && filepath.IsAbs(folder) {
			return filepath.Join(folder, name)
		}
	}
	return name
}

// toolchains finds the user's Go and Python. One that is missing is left out, and the tests then say so.
func (b *Bench) toolchains(ctx context.Context, home, folder string, tree *git.Tree) (t tools) {
	for _, name := range b.Config.Code.Read {
		t.folders, t.programs = append(t.folders, b.Config.Path(name)), append(t.programs, filepath.Join(b.Config.Path(name), "bin"))
	}
	commands := b.Config.Code.Setup + " " + b.Config.Code.Test
	if hasGo(tree) {
		var found struct{ GOROOT, GOMODCACHE string }
		if said, err := b.onHost(ctx, home, nil, "go", "env", "-json", "GOROOT", "GOMODCACHE"); err == nil && json.Unmarshal([]byte(said), &found) == nil {
			t.folders, t.programs = append(t.folders, found.GOROOT, found.GOMODCACHE), append(t.programs, filepath.Join(found.GOROOT, "bin"))
			t.env = append(t.env, "GOROOT="+found.GOROOT, "GOPROXY=off", "GOTOOLCHAIN=local", "GOFLAGS=-buildvcs=false")
			if _, err := os.Stat(found.GOMODCACHE); err == nil { // Go would fail at making one that is out of view
				t.env = append(t.env, "GOMODCACHE="+found.GOMODCACHE)
			}
		}
	}
	if hasPython(tree) || strings.Contains(commands, "py") {
		if found, err := python.Locate(ctx, b.Host, b.python(), home); err == nil {
			t.folders, t.programs = append(t.folders, found.Folders...), append(t.programs, filepath.Dir(found.Executable))
		}
		// An editable install points at the user's working tree, which is out of view.
		search := []string{folder, filepath.Join(folder, "src")}
		if fetched := b.fetched(ctx, home, tree); fetched != "" {
			search, t.folders, t.programs = append(search, fetched), append(t.folders, fetched), append(t.programs, filepath.Join(fetched, "bin"))
		}
		t.env = append(t.env, "PYTHONPATH="+strings.Join(search, ":"), "PIP_NO_INDEX=1")
	}
	return t
}
