package env

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"tandem/internal/fault"
	"tandem/internal/sandbox"
)

// ProjectFile describes a Python project.
const ProjectFile = "pyproject.toml"

// NeedsBuild is the fault of a request that Poetry can resolve only by running a source package's code.
var NeedsBuild = fault.Define("env.needs_build", fault.Refused, "Choose a version that has a wheel, or set env.wheels_only = false.")

// noSuchCreator is given to virtualenv, without which Poetry cannot make the environment that it builds a source package in.
// Poetry has no setting against building while it resolves.
const noSuchCreator = "tandem-builds-nothing"

// notInProject comes before the names that Poetry cannot remove.
const notInProject = "The following packages were not found:"

// PoetryFiles are the texts of a Poetry project's two files. One that does not exist is "".
type PoetryFiles struct {
	Project string `json:"pyproject_toml"`
	Lock    string `json:"poetry_lock"`
}

// An Edit is a change to those files.
type Edit struct {
	Before PoetryFiles `json:"before"`
	After  PoetryFiles `json:"after"`
}

// Reversed is the edit that takes it back, and nil for nil.
func (e *Edit) Reversed() *Edit {
	if e == nil {
		return nil
	}
	return &Edit{Before: e.After, After: e.Before}
}

// Editing returns a builder that sees the project as an edit leaves it, and whose Apply makes that edit. It may be nil.
func (b Builder) Editing(edit *Edit) Builder {
	b.edit = edit
	return b
}

func readPoetryFiles(dir string) (PoetryFiles, error) {
	var texts [2]string
	for i, name := range []string{ProjectFile, poetryLock} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if texts[i] = string(text); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return PoetryFiles{}, NotBuilt.New("%w", err)
		}
	}
	return PoetryFiles{Project: texts[0], Lock: texts[1]}, nil
}

// write ends with the lock, since that is what decides the environment.
func (f PoetryFiles) write(dir string) error {
	if err := replace(filepath.Join(dir, ProjectFile), f.Project); err != nil {
		return err
	}
	if f.Lock == "" {
		return os.RemoveAll(filepath.Join(dir, poetryLock))
	}
	return replace(filepath.Join(dir, poetryLock), f.Lock)
}

// replace makes a file's new text appear whole, and keeps its mode and any link to it.
func replace(path, text string) error {
	mode := fs.FileMode(0o644)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	draft := path + ".draft"
	defer os.Remove(draft)
	if err := os.WriteFile(draft, []byte(text), mode); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// EditFits reports whether each file is still as the edit found it, or already as it leaves it.
func (b Builder) EditFits() bool {
	if b.edit == nil {
		return true
	}
	now, err := readPoetryFiles(b.Config.Dir)
	before, after := b.edit.Before, b.edit.After
	return err == nil && slices.Contains([]string{before.Project, after.Project}, now.Project) && slices.Contains([]string{before.Lock, after.Lock}, now.Lock)
}

// poetryProject is the part of pyproject.toml that tells whose project it is, and where its packages come from.
type poetryProject struct {
	Build struct {
		Backend string `toml:"build-backend"`
	} `toml:"build-system"`
	Tool struct {
		Poetry *struct{ Source []struct{ URL string } }
	}
}

// editable returns the project's files if packages are to be added to them. Poetry cannot lock from a folder
// of wheels, so with env.wheels a project that names no source of its own is left alone.
func (b Builder) editable() (files PoetryFiles, is bool, err error) {
	if files, err = readPoetryFiles(b.Config.Dir); err != nil || files.Project == "" {
		return files, false, err
	}
	var project poetryProject
	if err := toml.Unmarshal([]byte(strings.TrimPrefix(files.Project, "\ufeff")), &project); err != nil && files.Lock != "" {
		return files, false, BadLock.New("%s: %s", ProjectFile, err).WithHint("Mend that file.")
	}
	_, noUV := os.Stat(b.Config.Path(uvLock))
	own := project.Tool.Poetry
	is = files.Lock != "" || noUV != nil && (own != nil || strings.HasPrefix(project.Build.Backend, "poetry."))
	if own == nil || len(own.Source) == 0 {
		return files, is && b.Config.Env.Wheels == "", nil
	}
	for _, source := range own.Source {
		if address, err := url.Parse(source.URL); is && err == nil && address.User != nil {
			return files, false, BadLock.New("a source in %s has credentials in its URL, which the approval would show to everyone", ProjectFile).
				WithHint("Give them to Poetry with `poetry config http-basic.NAME`.")
		}
	}
	return files, is, nil
}

// ResolveInProject is Resolve, except that in a Poetry project it has Poetry change a copy of the project's own files.
func (b Builder) ResolveInProject(ctx context.Context, from State, add, remove []string, build bool) (r Resolution, err error) {
	if len(add)+len(remove) == 0 {
		return b.Resolve(ctx, from, add, remove, build)
	}
	before, isPoetry, err := b.editable()
	if err != nil {
		return r, err
	}
	left, _, overlaid, err := without(from.Wanted, slices.Concat(add, remove))
	if err != nil {
		return r, err
	}
	own := slices.DeleteFunc(slices.Clone(remove), func(requirement string) bool { return slices.Contains(overlaid, nameOf(requirement)) })
	if !isPoetry || len(add)+len(own) == 0 {
		return b.Resolve(ctx, from, add, remove, build)
	}
	locked, err := b.Manage(from.Lock)
	if err != nil {
		return r, err
	}
	after, err := b.askPoetry(ctx, before, add, own, build)
	if err != nil {
		return r, err
	}
	edit := &Edit{Before: before, After: after}
	edited := b.Editing(edit)
	if r.State, err = edited.Manage(Lock{}); err == nil && len(left) > 0 { // what lies over the project must fit its new versions
		r.State.Lock, err = edited.compile(ctx, from.Lock, left, onlyOnce(r.State.ProjectPins), build)
	}
	if errors.Is(err, sandbox.ProgramFailed) {
		return r, Unresolved.New("%s does not fit the project's new packages: %s", LockFile, err).WithHint("Take what conflicts out with `tandem env remove`.")
	}
	r.Edit, r.Conflict = edit, moved(locked.Versions(), r.State.Versions(), add)
	return r, err
}

// nameOf is NameOf for a requirement that has been checked.
func nameOf(requirement string) string {
	name, _ := NameOf(requirement)
	return name
}

// moved says which packages get another version although nobody asked, or "".
func moved(before, after map[string]string, add []string) string {
	var names []string
	for name, version := range after {
		asked := slices.ContainsFunc(add, func(requirement string) bool { return nameOf(requirement) == name })
		if before[name] != "" && before[name] != version && !asked {
			names = append(names, name)
		}
	}
	if slices.Sort(names); len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("Poetry cannot keep %s as locked.", strings.Join(names, ", "))
}

func (b Builder) askPoetry(ctx context.Context, before PoetryFiles, add, remove []string, build bool) (PoetryFiles, error) {
	scratch, err := os.MkdirTemp("", "tandem-poetry")
	if err != nil {
		return before, NotBuilt.New("%w", err)
	}
	defer os.RemoveAll(scratch)
	project, blank := filepath.Join(scratch, "project"), filepath.Join(scratch, "env")
	if err := b.mirror(project, before); err != nil {
		return before, err
	}
	if _, err := b.uv(ctx, "venv", "--no-project", "--python", b.Python, blank); err != nil {
		return before, err
	}
	for _, step := range [][]string{append([]string{"remove"}, remove...), append([]string{"add"}, add...)} {
		if len(step) == 1 {
			continue
		}
		command := b.poetry(project, blank, step[0], "--lock")
		for _, requirement := range step[1:] {
			if step[0] == "remove" {
				requirement = nameOf(requirement)
			}
			command.Argv = append(command.Argv, strings.ReplaceAll(requirement, " ", ""))
		}
		if !build {
			command.Env = append(command.Env, "VIRTUALENV_CREATOR="+noSuchCreator)
		}
		switch _, err := b.start(ctx, command); {
		case err != nil && strings.Contains(err.Error(), noSuchCreator):
			return before, NeedsBuild.New("to %s, Poetry would have to run a source package's code", strings.Join(step, " "))
		case err != nil && step[0] == "remove" && strings.Contains(err.Error(), notInProject):
			_, names, _ := strings.Cut(err.Error(), notInProject)
			return before, Unresolved.New("%s does not ask for %s", ProjectFile, strings.TrimSpace(names)).
				WithHint("Check the name. A package that another one needs goes when that one is removed.")
		case errors.Is(err, sandbox.ProgramFailed):
			return before, Unresolved.New("Poetry cannot %s: %s", strings.Join(step, " "), fault.Redact(err.Error())).
				WithHint("Check the name and the versions, and that the sources in %s have them.", ProjectFile)
		case err != nil:
			return before, err
		}
	}
	return readPoetryFiles(project)
}

// mirror lays out a stand-in for the project: the two files as given, and links to the rest, which pyproject.toml may name.
func (b Builder) mirror(folder string, files PoetryFiles) error {
	var lock struct {
		Package []struct {
			Name   string
			Source struct{ Type string }
		}
	}
	_ = toml.Unmarshal([]byte(files.Lock), &lock) // Manage has read it
	for _, p := range lock.Package {
		if p.Source.Type == "directory" || p.Source.Type == "file" {
			return NotBuilt.New("the project takes %s from a path, so it cannot be changed from a copy", p.Name).
				WithHint("Use `poetry add --lock`, and then `tandem env create`.")
		}
	}
	entries, err := os.ReadDir(b.Config.Dir)
	err = cmp.Or(err, os.Mkdir(folder, 0o700))
	for _, entry := range entries {
		if name := entry.Name(); err == nil && name != ProjectFile && name != poetryLock && !strings.HasPrefix(name, ".") {
			err = os.Symlink(b.Config.Path(name), filepath.Join(folder, name))
		}
	}
	if err == nil {
		err = files.write(folder)
	}
	if err != nil {
		return NotBuilt.New("%w", err)
	}
	return nil
}

// poetry is a command of Poetry's, for a project and an environment.
func (b Builder) poetry(project, environment string, args ...string) sandbox.Command {
	program := b.Config.Env.Poetry
	if filepath.Base(program) != program {
		program = b.Config.Path(program)
	}
	command := sandbox.Command{Argv: slices.Concat([]string{program, "--no-plugins", "--no-interaction"}, args), Dir: project,
		Env: []string{"VIRTUAL_ENV=" + environment, "POETRY_KEYRING_ENABLED=false"}}
	if b.Config.Env.WheelsOnly {
		command.Env = append(command.Env, "POETRY_INSTALLER_ONLY_BINARY=:all:")
	}
	return command
}

// installPoetryLock installs the project's lock into a draft: the edited one, if there is an edit.
func (b Builder) installPoetryLock(ctx context.Context, draft string) error {
	project := b.Config.Dir
	if b.edit != nil {
		project = filepath.Join(filepath.Dir(draft), "project")
		if err := b.mirror(project, b.edit.After); err != nil {
			return err
		}
	}
	_, err := b.start(ctx, b.poetry(project, draft, "install", "--no-root", "--quiet"))
	return err
}
