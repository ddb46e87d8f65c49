package worktree

import (
	"context"
	"io"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tandem/internal/git"
	"tandem/internal/python"
)

// unittestCommand is for a project that uses unittest alone, on a Python without pytest. For any other it is "".
// The tests must all be in one folder, since unittest's discovery passes over other folders in silence.
func (b *Bench) unittestCommand(ctx context.Context, tree *git.Tree, tests []git.Entry) string {
	folder := path.Dir(tests[0].Path)
	isUndiscovered := func(e git.Entry) bool {
		return path.Dir(e.Path) != folder || !strings.HasPrefix(path.Base(e.Path), "test")
	}
	if slices.ContainsFunc(tests, isUndiscovered) || !regexp.MustCompile(`^[\w./]+$`).MatchString(folder) {
		return ""
	}
	if !onlyUnittest(ctx, tree, tests) || b.hasPytest(ctx, tree) {
		return ""
	}
	command := "python3 -m unittest discover -s " + folder
	if tree.Has(path.Join(folder, "__init__.py")) && path.Dir(folder) == "." {
		command += " -t ." // so that the tests can import one another as a package
	}
	return command
}

func onlyUnittest(ctx context.Context, tree *git.Tree, tests []git.Entry) bool {
	only, needsPytest := true, regexp.MustCompile(`(?m)pytest|^(async )?def test|^class Test\w*:`)
	err := tree.Each(ctx, tests, func(_ git.Entry, from io.Reader) error {
		text, err := io.ReadAll(io.LimitReader(from, largestLock))
		only = only && strings.Contains(string(text), "unittest") && !needsPytest.Match(text)
		return err
	})
	return only && err == nil
}

func (b *Bench) hasPytest(ctx context.Context, tree *git.Tree) bool {
	home, err := b.home()
	if err != nil {
		return false
	}
	found, _ := python.Locate(ctx, b.Host, b.python(ctx, tree), home) // a Python that is missing has none
	return slices.ContainsFunc(found.Sites, func(site string) bool { return exists(filepath.Join(site, "pytest")) })
}
