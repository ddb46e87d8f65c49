package worktree

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/git"
	"tandem/internal/python"
)

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// python is sandbox.python or, if that is left at its default, the checkout's own environment, or else the Python beside the pytest on PATH.
func (b *Bench) python(ctx context.Context, tree *git.Tree) string {
	name := b.Config.Sandbox.Python
	if name != config.Default().Sandbox.Python {
		if filepath.Base(name) != name {
			return b.Config.Path(name)
		}
		return name
	}
	if environment := b.environment(ctx, tree); environment != "" {
		return filepath.Join(environment, "bin", "python")
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(folder) && exists(filepath.Join(folder, name)) && exists(filepath.Join(folder, "pytest")) {
			return filepath.Join(folder, name)
		}
	}
	return name
}

// environment finds the virtual environment that the user has made for the checkout, or "".
// Its Python is started on the host, so one that came with the repository is never taken.
func (b *Bench) environment(ctx context.Context, tree *git.Tree) string {
	usable := func(folder string) bool { return filepath.IsAbs(folder) && exists(filepath.Join(folder, "pyvenv.cfg")) }
	for _, name := range []string{".venv", "venv", "env"} {
		if folder := filepath.Join(tree.Dir(), name); usable(folder) && tree.Untracked(ctx, name) {
			return folder
		}
	}
	for _, variable := range []string{"UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"} {
		if usable(os.Getenv(variable)) {
			return os.Getenv(variable)
		}
	}
	// Poetry would load a project's own plugins, and start its .venv.
	if tree.Has(poetryLock) && tree.Untracked(ctx, ".poetry") && tree.Untracked(ctx, ".venv") && tree.Untracked(ctx, "poetry.toml") {
		said, _ := b.onHost(ctx, tree.Dir(), nil, b.Config.Env.Poetry, "--no-plugins", "env", "info", "--path") // with no answer, there is none
		if folder := strings.TrimSpace(said); usable(folder) {
			return folder
		}
	}
	return ""
}

// addPython puts the worktree's own code ahead of any installed copy of it.
func (b *Bench) addPython(ctx context.Context, t *tools, home, folder string, tree *git.Tree) {
	search := []string{folder, filepath.Join(folder, "src")}
	if found, err := python.Locate(ctx, b.Host, b.python(ctx, tree), home); err == nil {
		t.folders, t.programs = append(t.folders, found.Folders...), append(t.programs, filepath.Dir(found.Executable))
		for _, name := range editableFolders(found.Sites, tree.Dir()) {
			if name = filepath.Join(folder, name); !slices.Contains(search, name) {
				search = append(search, name)
			}
		}
	}
	if fetched := b.fetchedPackages(ctx, home, tree); fetched != "" {
		search, t.folders, t.programs = append(search, fetched), append(t.folders, fetched), append(t.programs, filepath.Join(fetched, "bin"))
	}
	t.env = append(t.env, "PYTHONPATH="+strings.Join(search, ":"), "PIP_NO_INDEX=1")
	for _, e := range tree.Entries { // setuptools-scm and hatch-vcs write this module when they install, and packages import it
		if name := path.Join(path.Dir(e.Path), "_version.py"); path.Base(e.Path) == "__init__.py" && !tree.Has(name) {
			if file, err := os.Lstat(filepath.Join(tree.Dir(), name)); err == nil && file.Mode().IsRegular() && tree.Untracked(ctx, name) {
				t.folders = append(t.folders, filepath.Join(tree.Dir(), name))
				t.links[name] = filepath.Join(tree.Dir(), name)
			}
		}
	}
}

// editableFolders lists the folders of a checkout, from its top, that editable installs import from. The checkout itself is out of view.
func editableFolders(sites []string, checkout string) (folders []string) {
	mentioned := regexp.MustCompile(regexp.QuoteMeta(checkout+"/") + `([^'"\r\n]+)`)
	for _, site := range sites {
		files, _ := os.ReadDir(site) // one that is missing holds no install
		for _, file := range files {
			isFinder := strings.HasPrefix(file.Name(), "__editable__") && strings.HasSuffix(file.Name(), "_finder.py")
			if !isFinder && !strings.HasSuffix(file.Name(), ".pth") {
				continue
			}
			text, _ := os.ReadFile(filepath.Join(site, file.Name())) // Python cannot use it either
			if isFinder {                                            // it maps each package to its own folder
				_, text, _ := strings.Cut(string(text), "MAPPING")
				text, _, _ = strings.Cut(text, "\n")
				for _, m := range mentioned.FindAllStringSubmatch(text, -1) {
					folders = append(folders, filepath.Dir(m[1]))
				}
				continue
			}
			for _, m := range mentioned.FindAllStringSubmatch(string(text), -1) {
				folders = append(folders, m[1])
			}
		}
	}
	return folders
}
