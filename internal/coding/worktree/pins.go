package worktree

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"tandem/internal/git"
)

const (
	uvLock     = "uv.lock"
	poetryLock = "poetry.lock"
)

var pinned = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z0-9][\w.-]*(\[[\w.,-]*\])?\s*==\s*[\w.+!]+(\s*;[\w\s.*'"<>=!~()]+)?(\s+--hash=\w+:[0-9a-f]+)*$`)
})

// isUniversal reports whether a lock is one that covers every platform, so that this host may have no use for some of it.
func isUniversal(name string) bool { return path.Base(name) == uvLock || path.Base(name) == poetryLock }

// pins returns the first of code.lock, uv.lock and poetry.lock that locks anything, and what it locks as pip's requirements.
func (b *Bench) pins(ctx context.Context, tree *git.Tree) (lock string, pins []string, err error) {
	for _, lock = range []string{b.Config.Code.Lock, uvLock, poetryLock} {
		text, err := readLock(ctx, tree, lock)
		if err == nil && isUniversal(lock) {
			text, err = requirementsOf(lock, text)
		}
		if pins = pinsIn(text); err != nil || len(pins) > 0 {
			return lock, pins, err
		}
	}
	return "", nil, nil
}

// pinsIn returns the requirements that name one exact version. Options, addresses and ranges are not locked, and are left out.
func pinsIn(requirements string) (pins []string) {
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\uFEFF", "").Replace(requirements)) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.Join(strings.Fields(line), " "); pinned().MatchString(line) {
			pins = append(pins, line)
		}
	}
	return pins
}

type lockedFile struct{ URL, Path, File, Hash string }

// A lockedPackage is a [[package]] of uv.lock or poetry.lock.
type lockedPackage struct {
	Name, Version string
	Source        map[string]any
	Wheels        []lockedFile // uv
	Forks         []string     `toml:"resolution-markers"`
	Files         []lockedFile // Poetry
	Markers       any          // text, or a table by group
}

// requirementsOf writes a lock's packages as requirements with their hashes. It leaves out the project
// itself, what comes from git, a folder or an address, and what has no wheel that Linux could use.
func requirementsOf(name, text string) (string, error) {
	var lock struct {
		Package  []lockedPackage
		Metadata struct{ Files map[string][]lockedFile } // before Poetry 1.3
	}
	if err := toml.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), &lock); err != nil {
		return "", BadLock.New("%s cannot be read: %w", name, err)
	}
	versions := map[string]int{}
	for _, p := range lock.Package {
		versions[p.Name]++
	}
	var lines []string
	for _, p := range lock.Package {
		var hashes string
		for _, f := range slices.Concat(p.Wheels, p.Files, lock.Metadata.Files[p.Name]) {
			file := path.Base(f.URL + f.Path + f.File)
			if f.Hash != "" && (strings.HasSuffix(file, "-any.whl") || strings.HasSuffix(file, ".whl") && strings.Contains(file, "linux")) {
				hashes += " --hash=" + f.Hash
			}
		}
		fromIndex := p.Source == nil || p.Source["registry"] != nil || p.Source["type"] == "legacy"
		if hashes == "" || !fromIndex {
			continue
		}
		line := p.Name + "==" + p.Version
		if markers := p.markers(); versions[p.Name] > 1 && len(markers) > 0 {
			line += " ; (" + strings.Join(markers, ") or (") + ")"
		}
		lines = append(lines, strings.Join(strings.Fields(line+hashes), " "))
	}
	return strings.Join(lines, "\n"), nil
}

// markers say where this version is the one to take.
func (p lockedPackage) markers() []string {
	all := slices.Clone(p.Forks)
	switch markers := p.Markers.(type) {
	case string:
		all = append(all, markers)
	case map[string]any:
		for _, marker := range markers {
			if text, isText := marker.(string); isText {
				all = append(all, text)
			}
		}
	}
	slices.Sort(all)
	return all
}
