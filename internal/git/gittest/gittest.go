// Package gittest makes real repositories for tests.
package gittest

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"tandem/internal/git"
	"tandem/internal/sandbox"
)

// Env keeps the user's own git settings out of a test.
var Env = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}

// Run runs git in a folder, and returns what it printed.
func Run(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=ada", "-c", "user.email=ada@example.org"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), Env...)
	said, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, said)
	}
	return string(said)
}

// Init makes a folder a repository, commits all that it holds to main, and returns the commit.
func Init(t testing.TB, dir string) string {
	t.Helper()
	Run(t, dir, "init", "--quiet", "--initial-branch=main")
	Run(t, dir, "add", "--all")
	Run(t, dir, "commit", "--quiet", "--message=Start")
	return strings.TrimSpace(Run(t, dir, "rev-parse", "HEAD"))
}

// Open returns a repository, and the tree of its present commit.
func Open(t testing.TB, dir string) (*git.Repo, *git.Tree) {
	t.Helper()
	repo, err := git.Open(t.Context(), sandbox.Host{Audit: func(context.Context, []string) error { return nil }}, dir)
	if err != nil {
		t.Fatal(err)
	}
	tree, err := repo.Tree(t.Context(), strings.TrimSpace(Run(t, dir, "rev-parse", "HEAD")))
	if err != nil {
		t.Fatal(err)
	}
	return repo, tree
}
