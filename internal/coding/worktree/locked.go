package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/git"
)

// In a bench's home: the fetched Python packages, within them the list of their pins, and the fetched npm packages.
const (
	packages    = "packages"
	pinsFile    = "pins.txt"
	fetchedNode = "npm"
)

const largestLock = 32 << 20

// mostUnavailable bounds the packages of a universal lock that may turn out to have no wheel for this Python.
const mostUnavailable = 10

// BadLock is the fault of a lock file that cannot be followed.
var BadLock = fault.Define("code.bad_lock", fault.Invalid, "Install the project's dependencies in your checkout; the tests then use those.")

func readLock(ctx context.Context, tree *git.Tree, name string) (string, error) {
	e := tree.Find(name)
	if e.Mode != git.Plain && e.Mode != git.Executable || e.Size > largestLock {
		return "", nil
	}
	return tree.Read(ctx, e)
}

// fetchedPackages is the folder of Python packages, if a commit still pins all of them.
func (b *Bench) fetchedPackages(ctx context.Context, home string, tree *git.Tree) string {
	have, err := os.ReadFile(filepath.Join(home, packages, pinsFile))
	if err != nil {
		return ""
	}
	_, pins, _ := b.pins(ctx, tree) // a lock that cannot be read pins nothing
	if slices.ContainsFunc(strings.Split(string(have), "\n"), func(pin string) bool { return !slices.Contains(pins, pin) }) {
		return ""
	}
	return filepath.Join(home, packages)
}

// Fetch downloads what a commit locks for Go, Python and npm, and says what that was; one's failure does not hold the others up.
// It uses the network, but runs nothing that it downloads. The commit must be one that a person has approved.
func (b *Bench) Fetch(ctx context.Context, tree *git.Tree) (fetched []string, err error) {
	home, lock, err := b.hold(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	ctx, cancel := context.WithTimeout(ctx, b.Config.Code.Timeout.Duration)
	defer cancel()
	scratch := filepath.Join(home, "fetching")
	defer os.RemoveAll(scratch)
	if err := cmp.Or(os.RemoveAll(scratch), os.Mkdir(scratch, 0o755)); err != nil {
		return nil, err
	}
	for _, fetch := range []func(context.Context, string, string, *git.Tree) (string, error){b.fetchGo, b.fetchPython, b.fetchNode} {
		what, failed := fetch(ctx, home, scratch, tree)
		if err = errors.Join(err, failed); failed == nil && what != "" {
			fetched = append(fetched, what)
		}
	}
	return fetched, err
}

func (b *Bench) fetchGo(ctx context.Context, _, scratch string, tree *git.Tree) (string, error) {
	sums, err := readLock(ctx, tree, "go.sum")
	modules, described := versionsIn(sums)
	if err != nil || !tree.Has("go.mod") || len(modules) == 0 {
		return "", err
	}
	// The module's own go.mod may replace modules by folders that are not here; go.sum still checks every download.
	if err := writeFiles(scratch, map[string]string{"go.mod": "module locked\n", "go.sum": sums}); err != nil {
		return "", err
	}
	env := []string{"GOWORK=off", "GOTOOLCHAIN=local"}
	if _, err := b.onHost(ctx, scratch, env, append([]string{"go", "mod", "download"}, modules...)...); err != nil {
		return "", err
	}
	_, err = b.onHost(ctx, scratch, env, append([]string{"go", "list", "-m"}, described...)...)
	return counted("the modules of go.sum", len(modules)), err
}

func (b *Bench) fetchPython(ctx context.Context, home, scratch string, tree *git.Tree) (string, error) {
	lock, pins, err := b.pins(ctx, tree)
	if err != nil || len(pins) == 0 {
		return "", err
	}
	interpreter := b.python(ctx, tree)
	pip := []string{interpreter, "-I", "-m", "pip"}
	if _, err := b.onHost(ctx, scratch, nil, append(pip, "--version")...); err != nil { // uv's environments have none
		pip = []string{"python3", "-I", "-m", "pip", "--python", interpreter}
	}
	install := append(pip, "install", "--quiet", "--no-input", "--disable-pip-version-check",
		"--only-binary=:all:", "--no-deps", "--no-compile", "--target", packages, "--requirement", pinsFile)
	var unavailable []string
	for {
		if err := writeFiles(scratch, map[string]string{pinsFile: strings.Join(pins, "\n")}); err != nil {
			return "", err
		}
		if _, err = b.onHost(ctx, scratch, nil, install...); err == nil {
			break
		}
		_, named, _ := strings.Cut(err.Error(), "No matching distribution found for ")
		named, _, _ = strings.Cut(named, "\n")
		at := slices.IndexFunc(pins, func(pin string) bool { return strings.HasPrefix(pin, named+" ") })
		if at < 0 || !isUniversal(lock) || len(pins) == 1 || len(unavailable) == mostUnavailable {
			return "", err
		}
		unavailable, pins = append(unavailable, named), slices.Delete(pins, at, at+1)
	}
	what := counted("the pinned packages of "+lock, len(pins))
	if len(unavailable) > 0 {
		what += ", but not " + strings.Join(unavailable, ", ") + ", for which this Python found no wheel"
	}
	if err := writeFiles(filepath.Join(scratch, packages), map[string]string{pinsFile: strings.Join(pins, "\n")}); err != nil {
		return "", err
	}
	return what, replaceFolder(filepath.Join(scratch, packages), filepath.Join(home, packages))
}

func counted(what string, count int) string { return fmt.Sprintf("%s (%d)", what, count) }

func writeFiles(folder string, files map[string]string) error {
	for name, text := range files {
		if !filepath.IsLocal(name) {
			return BadLock.New("%.100q leads out of the repository", name)
		}
		name = filepath.Join(folder, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

func replaceFolder(from, to string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// versionsIn lists the module versions of a go.sum whose code a build may need, and those whose go.mod it may.
func versionsIn(sums string) (modules, described []string) {
	for line := range strings.Lines(sums) {
		f := strings.Fields(line)
		if len(f) != 3 || strings.HasPrefix(f[0], "-") {
			continue
		}
		if version, onlyDescribed := strings.CutSuffix(f[1], "/go.mod"); onlyDescribed {
			described = append(described, f[0]+"@"+version)
		} else {
			modules = append(modules, f[0]+"@"+version)
		}
	}
	return modules, described
}
