// Package env builds Python environments from locks, with uv, and with Poetry for a project that has its lock.
//
// An environment is never changed: each state of the locks has a folder of its own, which appears whole or
// not at all. It lies over the configured Python, whose own packages stay in view.
package env

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/sandbox"
	"tandem/internal/userfile"
)

// Folder holds a workspace's environments. It may be deleted: the locks rebuild it.
const Folder = ".venvs"

const (
	poetryLock = "poetry.lock"
	uvLock     = "uv.lock"
	mostLockMB = 32
	kept       = 3 // environments, so that code which runs in an older one can finish
)

// Faults of building.
var (
	NoInstaller = fault.Define("env.no_installer", fault.Failed, "Install it, with `pipx install uv` or `pipx install poetry`, or give its path in tandem.toml's [env] table.")
	NotBuilt    = fault.Define("env.not_built", fault.Failed, "The environment is as it was. Without a network, set env.wheels to a folder of wheels.")
)

// A State is all that decides what an environment holds.
type State struct {
	Managed bool `json:"managed"` // the workspace has a LockFile
	Lock
	Project     string `json:"project,omitempty"` // the project's own lock, which is installed first
	ProjectHash string `json:"project_hash,omitempty"`
	ProjectPins []Pin  `json:"project_pins,omitempty"`
}

// Versions maps each package to its version.
func (s State) Versions() map[string]string {
	versions := map[string]string{}
	for _, pin := range slices.Concat(s.ProjectPins, s.Pins) {
		versions[pin.Name] = pin.Version
	}
	return versions
}

// Key names the state.
func (s State) Key() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, s.Managed, s.Text(), s.ProjectHash)))
}

// A Builder makes a workspace's environments over one Python.
type Builder struct {
	Config *config.Config
	Host   sandbox.Host
	Python string
	Sites  []string // that Python's own packages

	edit *Edit
}

// Current reads the workspace's locks.
func (b Builder) Current() (s State, err error) {
	text, err := userfile.Read(b.Config.Path(LockFile), mostLockMB)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		s.Lock, err = ParseLock(text)
	}
	if err != nil {
		return s, err
	}
	return b.Manage(s.Lock)
}

// Manage is the state that a lock gives together with the project's own, if it has one.
func (b Builder) Manage(lock Lock) (State, error) {
	s := State{Managed: true, Lock: lock}
	for _, name := range []string{poetryLock, uvLock} {
		text, err := b.projectLock(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var locked struct {
			Package []struct {
				Pin
				Source struct{ Type, Virtual, Editable string }
			}
		}
		if err = cmp.Or(err, toml.Unmarshal([]byte(text), &locked)); err != nil {
			return s, BadLock.New("%s: %s", name, err).WithHint("Lock the project again with its own tool.")
		}
		for _, p := range locked.Package {
			if b.Config.Env.WheelsOnly && p.Source.Type != "" && p.Source.Type != "legacy" {
				return s, BadLock.New("%s takes %s from a %s, not from an index's wheels", name, p.Name, p.Source.Type).WithHint("Set env.wheels_only = false to let it be built.")
			}
			if p.Source.Virtual != "." && p.Source.Editable != "." {
				s.ProjectPins = append(s.ProjectPins, Pin{Name: Normal(p.Name), Version: p.Version})
			}
		}
		s.Project, s.ProjectHash = name, fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		break
	}
	return s, nil
}

// projectLock reads one of the project's locks, as the edit leaves it if there is one.
func (b Builder) projectLock(name string) (string, error) {
	switch {
	case b.edit == nil || name != poetryLock:
		return userfile.Read(b.Config.Path(name), mostLockMB)
	case b.edit.After.Lock == "":
		return "", fs.ErrNotExist
	}
	return userfile.ReadFrom(strings.NewReader(b.edit.After.Lock), name, mostLockMB)
}

// makeEdit writes the project's files, unless somebody has changed them while the environment was being built.
func (b Builder) makeEdit() error {
	if b.edit == nil {
		return nil
	}
	if !b.EditFits() {
		return fmt.Errorf("%s or %s has been edited in the meantime", ProjectFile, poetryLock)
	}
	return b.edit.After.write(b.Config.Dir)
}

// FolderOf is where a state's environment is, once it is built.
func (b Builder) FolderOf(s State) string {
	return filepath.Join(b.Config.Path(Folder), fmt.Sprintf("%s-%.4x", s.Key(), sha256.Sum256([]byte(b.Python))))
}

// PythonIn is an environment's interpreter.
func PythonIn(folder string) string { return filepath.Join(folder, "bin", "python") }

// Apply builds a state's environment afresh, and only then makes it the workspace's.
func (b Builder) Apply(ctx context.Context, s State) error {
	if !s.Managed {
		if err := b.makeEdit(); err != nil {
			return NotBuilt.New("%w", err)
		}
		return os.RemoveAll(b.Config.Path(LockFile))
	}
	top := b.Config.Path(Folder)
	if err := os.MkdirAll(top, 0o755); err != nil {
		return NotBuilt.New("%w", err)
	}
	scratch, err := os.MkdirTemp(top, ".draft")
	if err != nil {
		return NotBuilt.New("%w", err)
	}
	defer os.RemoveAll(scratch)
	draft, lock := filepath.Join(scratch, "env"), filepath.Join(scratch, LockFile)
	if err = cmp.Or(os.WriteFile(filepath.Join(top, ".gitignore"), []byte("*\n"), 0o644), os.WriteFile(lock, []byte(s.Text()), 0o644)); err == nil {
		err = b.build(ctx, s, draft, lock)
	}
	if err == nil {
		err = b.adopt(ctx, draft, lock, b.FolderOf(s))
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, NoInstaller) {
		return NotBuilt.New("the packages could not be installed: %s", err)
	}
	b.prune(top)
	return err
}

// adopt makes a built draft the workspace's environment. The lock comes last, since it is what names the folder.
func (b Builder) adopt(ctx context.Context, draft, lock, folder string) error {
	if err := b.saveManifest(ctx, draft, folder); err != nil {
		return err
	}
	_ = os.Rename(folder, filepath.Join(filepath.Dir(draft), "broken")) // mostly there is none
	if err := os.Rename(draft, folder); err != nil {
		return err
	}
	if err := b.makeEdit(); err != nil {
		return err
	}
	return os.Rename(lock, b.Config.Path(LockFile))
}

func (b Builder) build(ctx context.Context, s State, folder, lock string) error {
	settings := b.Config.Env
	_, err := b.uv(ctx, "venv", "--relocatable", "--no-project", "--python", b.Python, folder)
	switch {
	case err != nil:
	case s.Project == poetryLock:
		err = b.installPoetryLock(ctx, folder)
	case s.Project == uvLock:
		command := sandbox.Command{Env: []string{"UV_PROJECT_ENVIRONMENT=" + folder}, Dir: b.Config.Dir,
			Argv: []string{settings.UV, "sync", "--quiet", "--frozen", "--no-install-project", "--link-mode", "copy", "--python", PythonIn(folder)}}
		if settings.WheelsOnly {
			command.Argv = append(command.Argv, "--no-build")
		}
		_, err = b.start(ctx, command)
	}
	if err == nil && len(s.Pins) > 0 { // copies, since damage to a linked file would reach the cache that repairs it
		into := []string{"--python", PythonIn(folder)}
		if s.Project != "" { // uv starts the Python that it is given, which would run the .pth files of the project's packages
			into = []string{"--python", b.Python, "--prefix", folder}
		}
		_, err = b.uv(ctx, slices.Concat([]string{"pip", "install", "--require-hashes", "--no-deps", "--link-mode", "copy", "--requirements", lock}, into, b.sources(!settings.WheelsOnly))...)
	}
	sites, _ := filepath.Glob(filepath.Join(escapeGlob(folder), "lib", "*", "site-packages"))
	if err != nil || len(sites) == 0 {
		return cmp.Or(err, errors.New("the new environment has no site-packages"))
	}
	// The sandbox cannot write compiled files. This Python compiles them without running anything that was installed.
	_, _ = b.start(ctx, sandbox.Command{Argv: []string{b.Python, "-I", "-S", "-m", "compileall", "-qq", "-j", "0", "-x", "/tests/", sites[0]}}) // it fails on any one odd file
	var below strings.Builder
	for _, site := range b.Sites {
		fmt.Fprintf(&below, "import site; site.addsitedir(%+q)\n", site)
	}
	return cmp.Or(context.Cause(ctx), os.WriteFile(filepath.Join(sites[0], "zz_configured_python.pth"), []byte(below.String()), 0o644))
}

func escapeGlob(path string) string {
	return strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path)
}

func (b Builder) prune(top string) {
	entries, _ := os.ReadDir(top) // what stays is only space
	var built []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !strings.HasPrefix(entry.Name(), ".") {
			built = append(built, info)
		}
	}
	slices.SortFunc(built, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range built[min(kept, len(built)):] {
		_ = os.RemoveAll(filepath.Join(top, old.Name()))
		_ = os.Remove(b.manifestPath(old.Name()))
	}
}

func (b Builder) sources(build bool) (options []string) {
	settings := b.Config.Env
	if !build {
		options = append(options, "--no-build")
	}
	if settings.Wheels != "" {
		return append(options, "--no-index", "--offline", "--find-links", b.Config.Path(settings.Wheels))
	}
	if settings.Index != "" {
		options = append(options, "--default-index", settings.Index)
	}
	return options
}

// uv runs outside the workspace, so that no file there can change its settings.
func (b Builder) uv(ctx context.Context, args ...string) (string, error) {
	program := b.Config.Env.UV
	if filepath.Base(program) != program {
		program = b.Config.Path(program)
	}
	return b.start(ctx, sandbox.Command{Argv: append([]string{program, "--quiet", "--color", "never", "--no-python-downloads"}, args...), Dir: "/"})
}

func (b Builder) start(ctx context.Context, command sandbox.Command) (string, error) {
	text, err := b.Host.Output(ctx, command, mostLockMB<<20)
	if errors.Is(err, sandbox.NotStarted) {
		return "", NoInstaller.New("%s", err)
	}
	return text, err
}
