package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tandem/internal/git"
)

// In a bench's home, the fetched Python packages, and within them the list of their pins.
const (
	packages = "packages"
	pinsFile = "pins.txt"
)

const largestLock = 8 << 20

var pinned = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z0-9][\w.-]*(\[[\w.,-]*\])?\s*==\s*[\w.+!]+(\s*;[\w\s.'"<>=!~()]+)?(\s+--hash=\w+:[0-9a-f]+)*$`)
})

func readLock(ctx context.Context, tree *git.Tree, name string) (string, error) {
	e := tree.Find(name)
	if e.Mode != git.Plain && e.Mode != git.Executable || e.Size > largestLock {
		return "", nil
	}
	return tree.Read(ctx, e)
}

// pins returns the requirements that name one exact version. Options, addresses and ranges are not locked, and are left out.
func (b *Bench) pins(ctx context.Context, tree *git.Tree) (pins []string, err error) {
	text, err := readLock(ctx, tree, b.Config.Code.Lock)
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\uFEFF", "").Replace(text)) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.Join(strings.Fields(line), " "); pinned().MatchString(line) {
			pins = append(pins, line)
		}
	}
	return pins, err
}

// fetched is the folder of packages, if a commit still pins all of them.
func (b *Bench) fetched(ctx context.Context, home string, tree *git.Tree) string {
	have, err := os.ReadFile(filepath.Join(home, packages, pinsFile))
	if err != nil {
		return ""
	}
	pins, _ := b.pins(ctx, tree) // the checkout fails likewise
	if slices.ContainsFunc(strings.Split(string(have), "\n"), func(pin string) bool { return !slices.Contains(pins, pin) }) {
		return ""
	}
	return filepath.Join(home, packages)
}

// Fetch downloads what a commit locks: the modules of go.sum, and the wheels of code.lock. It uses the
// network, but runs nothing that it downloads. The commit must be one that a person has approved.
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
	write := func(name, text string) error { return os.WriteFile(filepath.Join(scratch, name), []byte(text), 0o644) }
	module, moduleErr := readLock(ctx, tree, "go.mod")
	sums, sumsErr := readLock(ctx, tree, "go.sum")
	pins, pinsErr := b.pins(ctx, tree)
	if err := cmp.Or(moduleErr, sumsErr, pinsErr, os.RemoveAll(scratch), os.Mkdir(scratch, 0o755)); err != nil {
		return nil, err
	}
	modules, described := versionsIn(sums)
	if module != "" && len(modules) > 0 {
		// The module's own go.mod may replace modules by folders that are not here; go.sum still checks every download.
		if err = cmp.Or(write("go.mod", "module locked\n"), write("go.sum", sums)); err == nil {
			_, err = b.onHost(ctx, scratch, []string{"GOWORK=off", "GOTOOLCHAIN=local"}, append([]string{"go", "mod", "download"}, modules...)...)
		}
		if err == nil {
			_, err = b.onHost(ctx, scratch, []string{"GOWORK=off", "GOTOOLCHAIN=local"}, append([]string{"go", "list", "-m"}, described...)...)
		}
		if err != nil {
			return nil, err
		}
		fetched = append(fetched, fmt.Sprintf("the modules of go.sum (%d)", len(modules)))
	}
	if len(pins) == 0 {
		return fetched, nil
	}
	if err = write(pinsFile, strings.Join(pins, "\n")); err == nil {
		_, err = b.onHost(ctx, scratch, nil, b.python(), "-I", "-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check",
			"--only-binary=:all:", "--no-deps", "--no-compile", "--target", packages, "--requirement", pinsFile)
	}
	if err == nil {
		err = cmp.Or(write(filepath.Join(packages, pinsFile), strings.Join(pins, "\n")), os.RemoveAll(filepath.Join(home, packages)),
			os.Rename(filepath.Join(scratch, packages), filepath.Join(home, packages)))
	}
	return append(fetched, fmt.Sprintf("the pinned packages of %s (%d)", b.Config.Code.Lock, len(pins))), err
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
