package worktree

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/git"
	"tandem/internal/sandbox"
)

// tools is what a worktree's commands are given.
type tools struct {
	folders, programs, env []string
	links                  map[string]string // from paths in the worktree to what is installed
}

func hasPython(tree *git.Tree) bool {
	return slices.ContainsFunc(tree.Entries, func(e git.Entry) bool { return strings.HasSuffix(e.Path, ".py") })
}

func hasGo(tree *git.Tree) bool {
	return slices.ContainsFunc(tree.Entries, func(e git.Entry) bool { return path.Base(e.Path) == "go.mod" })
}

func isPythonTest(name string) bool {
	return strings.HasSuffix(name, "_test.py") || strings.HasPrefix(path.Base(name), "test_") && strings.HasSuffix(name, ".py")
}

// pytest goes on past a file that cannot be imported, so that one old failure does not keep every other test from running.
const pytest = "python3 -m pytest -q --continue-on-collection-errors"

// TestCommand is code.test, or else what a commit's files suggest, or else "".
func (b *Bench) TestCommand(ctx context.Context, tree *git.Tree) string {
	pythonTests := slices.DeleteFunc(slices.Clone(tree.Entries), func(e git.Entry) bool { return !isPythonTest(e.Path) })
	hasPythonTests := len(pythonTests) > 0
	isPythonProject := slices.ContainsFunc([]string{"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"}, tree.Has)
	switch {
	case b.Config.Code.Test != "":
		return b.Config.Code.Test
	case tree.Find("go.mod").Mode != 0:
		return "go test ./..."
	case hasNpmTest(ctx, tree) && (!isPythonProject || !hasPythonTests):
		return "npm test"
	case hasPythonTests:
		return cmp.Or(b.unittestCommand(ctx, tree, pythonTests), pytest)
	case tree.Has("tests.py"):
		return cmp.Or(b.unittestCommand(ctx, tree, []git.Entry{tree.Find("tests.py")}), pytest+" tests.py")
	}
	return ""
}

// onHost runs one of the user's own toolchains, in a folder that holds nothing of the repository's making.
func (b *Bench) onHost(ctx context.Context, dir string, env []string, argv ...string) (string, error) {
	return b.Host.Output(ctx, sandbox.Command{Argv: argv, Dir: dir, Env: env}, largestLock)
}

// toolchains finds the user's Go, Python and Node.js. One that is missing is left out, and the tests then say so.
func (b *Bench) toolchains(ctx context.Context, home, folder string, tree *git.Tree) (t tools) {
	t.links = map[string]string{}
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
		b.addPython(ctx, &t, home, folder, tree)
	}
	if len(nodeProjects(tree)) > 0 || strings.Contains(commands, "node") {
		b.addNode(ctx, &t, home, tree)
	}
	return t
}
