package worktree

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/git"
)

const (
	nodeManifest = "package.json"
	nodeLock     = "package-lock.json"
	nodeModules  = "node_modules"
	// withoutGuardPages keeps WebAssembly from reserving 10 GB of addresses, which code.memory_mb forbids.
	withoutGuardPages = "--disable-wasm-trap-handler"
)

// nodeProjects lists the folders of a commit that hold a package.json.
func nodeProjects(tree *git.Tree) (folders []string) {
	for _, e := range tree.Entries {
		if path.Base(e.Path) == nodeManifest && !strings.Contains(e.Path, nodeModules+"/") {
			folders = append(folders, path.Dir(e.Path))
		}
	}
	return folders
}

func hasNpmTest(ctx context.Context, tree *git.Tree) bool {
	var manifest struct{ Scripts struct{ Test string } }
	text, _ := readLock(ctx, tree, nodeManifest)                              // one that cannot be read names no test
	_ = json.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), &manifest) // likewise
	return manifest.Scripts.Test != "" && !strings.Contains(manifest.Scripts.Test, "no test specified")
}

// addNode gives the worktree the user's Node.js, and the packages that were fetched for its lock or else those of the checkout.
func (b *Bench) addNode(ctx context.Context, t *tools, home string, tree *git.Tree) {
	said, _ := b.onHost(ctx, home, nil, "node", "-p", `process.allowedNodeEnvironmentFlags.has("`+withoutGuardPages+`") + " " + process.execPath`)
	if knowsOption, program, found := strings.Cut(strings.TrimSpace(said), " "); found {
		bin := filepath.Dir(program)
		t.folders, t.programs = append(t.folders, bin, filepath.Join(filepath.Dir(bin), "lib")), append(t.programs, bin)
		if knowsOption == "true" {
			t.env = append(t.env, "NODE_OPTIONS="+withoutGuardPages)
		}
	}
	t.env = append(t.env, "npm_config_offline=true", "npm_config_update_notifier=false")
	source := tree.Dir()
	if fetched := fetchedModules(ctx, home, tree); fetched != "" {
		source = fetched
	}
	for _, project := range nodeProjects(tree) {
		name := path.Join(project, nodeModules)
		installed, err := filepath.EvalSymlinks(filepath.Join(source, name))
		if err == nil && tree.Untracked(ctx, name) {
			t.folders = append(t.folders, installed)
			t.linkModules(name, installed)
		}
	}
}

// linkModules mirrors a node_modules with a link for each package. So tools can write their caches there,
// and the relative links of a monorepo lead to the worktree's packages and not to the checkout's.
func (t *tools) linkModules(name, installed string) {
	entries, _ := os.ReadDir(installed) // the tests say what is missing
	for _, entry := range entries {
		link, target := path.Join(name, entry.Name()), filepath.Join(installed, entry.Name())
		switch own, notLink := os.Readlink(target); {
		case notLink == nil:
			t.links[link] = own
		case slices.Contains([]string{".cache", ".vite", ".vite-temp", ".vitest", ".tmp"}, entry.Name()):
		case entry.IsDir() && (entry.Name() == ".bin" || strings.HasPrefix(entry.Name(), "@")):
			t.linkModules(link, target)
		default:
			t.links[link] = target
		}
	}
}

// fetchedModules is the folder in which a commit's package-lock.json has been installed, or "".
func fetchedModules(ctx context.Context, home string, tree *git.Tree) string {
	have, err := os.ReadFile(filepath.Join(home, fetchedNode, nodeLock))
	if lock, _ := readLock(ctx, tree, nodeLock); err != nil || lock != string(have) { // the checkout fails likewise
		return ""
	}
	return filepath.Join(home, fetchedNode)
}

// fetchNode installs what package-lock.json locks, beside nothing but the manifests and with no package's scripts.
func (b *Bench) fetchNode(ctx context.Context, home, scratch string, tree *git.Tree) (string, error) {
	text, err := readLock(ctx, tree, nodeLock)
	if err != nil || text == "" {
		return "", err
	}
	count, err := countNodePackages(text)
	if err != nil || count == 0 {
		return "", err
	}
	folder := filepath.Join(scratch, fetchedNode)
	files := map[string]string{nodeLock: text}
	for _, project := range nodeProjects(tree) {
		if files[path.Join(project, nodeManifest)], err = readLock(ctx, tree, path.Join(project, nodeManifest)); err != nil {
			return "", err
		}
	}
	if err := writeFiles(folder, files); err != nil {
		return "", err
	}
	if _, err := b.onHost(ctx, folder, nil, "npm", "ci", "--ignore-scripts", "--include=dev", "--no-audit", "--no-fund"); err != nil {
		return "", err
	}
	return counted("the packages of "+nodeLock, count), replaceFolder(folder, filepath.Join(home, fetchedNode))
}

// A lockedNodePackage is an entry of package-lock.json. Version 1 nests them, and later versions list them by folder.
type lockedNodePackage struct {
	Version, Resolved string
	Link              bool
}

// countNodePackages refuses a lock with a package from git or from a file, since npm may run a script to pack one whatever it is told.
func countNodePackages(text string) (count int, err error) {
	type nested struct {
		lockedNodePackage
		Dependencies map[string]nested
	}
	var lock struct {
		Packages     map[string]lockedNodePackage
		Dependencies map[string]nested
	}
	if err := json.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), &lock); err != nil {
		return 0, BadLock.New("%s cannot be read: %w", nodeLock, err)
	}
	check := func(name string, p lockedNodePackage) {
		fromRegistry := p.Resolved == "" || strings.HasPrefix(p.Resolved, "http") && strings.HasSuffix(p.Resolved, ".tgz")
		if !fromRegistry || strings.Contains(p.Version, ":") && !strings.HasPrefix(p.Version, "npm:") {
			err = BadLock.New("%s takes %.100q from outside a registry, which could run its code on this host", nodeLock, name)
		}
		count++
	}
	for name, p := range lock.Packages {
		if strings.Contains(name, nodeModules+"/") && !p.Link {
			check(name, p)
		}
	}
	var walk func(map[string]nested)
	walk = func(all map[string]nested) {
		for name, p := range all {
			check(name, p.lockedNodePackage)
			walk(p.Dependencies)
		}
	}
	if lock.Packages == nil {
		walk(lock.Dependencies)
	}
	return count, err
}
