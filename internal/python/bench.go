package python

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/machine/limits"
	"tandem/internal/machine/plan"
	"tandem/internal/python/env"
	"tandem/internal/run"
	"tandem/internal/sandbox"
	"tandem/internal/userfile"
)

//go:embed guard.py
var guard string

// mostArtifacts bounds the files that one run keeps. The rest stay in the work folder.
const mostArtifacts = 100

// A bench is a confined program, ready to run, and its work folder.
type bench struct {
	sandbox.Confined
	root     *os.Root // nothing that the code leaves there can lead out of it
	before   map[string]stamp
	began    time.Time
	planFile string
	reserved []string            // names of artifacts that are not the code's
	kept     map[string]keptFile // this run's artifacts, by their paths in the folder
	names    map[string]string   // what exceptions call the sandbox's files and folders
	close    func()
}

type stamp struct {
	size     int64
	modified time.Time
}

const systemPath = "/usr/local/bin:/usr/bin:/bin"

// Confine is the workspace's sandbox around a work folder, with nothing else in view yet. PATH is its first variable.
func (r *Runner) Confine(work string) sandbox.Confined {
	c, s := r.config, r.config.Sandbox
	home, _ := os.UserHomeDir() // with none, there is none to hide
	private := []string{c.Path(config.FileName), c.Path(limits.FileName), r.runs.State, cmp.Or(home, r.runs.State)}
	for _, path := range []string{c.Store.URL, c.Server.TLSKey} {
		if path != "" {
			private = append(private, c.Path(path))
		}
	}
	return sandbox.Confined{Work: work, Private: private, Backend: s.Backend,
		Limits: sandbox.Limits{Timeout: s.Timeout.Duration, MemoryMB: s.MemoryMB, Processes: s.Processes, FileMB: s.FileMB, DiskMB: s.DiskMB, OutputMB: s.OutputMB},
		// Numerical libraries would otherwise start a thread, and reserve memory, for every core.
		Env: []string{"PATH=" + systemPath, "WORK_DIR=" + work, "LANG=C.UTF-8", "MPLBACKEND=Agg",
			"OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1", "MALLOC_ARENA_MAX=2", "PYTHONUNBUFFERED=1", "PYTHONDONTWRITEBYTECODE=1"}}
}

// workFolder is that of a conversation, or of a run that has none.
// A conversation's id is its user's text, so it never names a folder as it stands.
func workFolder(workspace, id string) string {
	return filepath.Join(workspace, "work", fmt.Sprintf("%.8x", sha256.Sum256([]byte(id))))
}

// prepare sets a request up. A conversation keeps its work folder; any other run has one for its own length.
func (r *Runner) prepare(ctx context.Context, a *run.Active, request Request, python Interpreter) (b *bench, err error) {
	c := r.config
	sources := slices.Sorted(maps.Keys(request.Files))
	b = &bench{planFile: ".plan-" + a.ID, reserved: append([]string{request.Name, outputFile, run.MetricsFile}, sources...)}
	b.Confined, b.kept = r.Confine(workFolder(c.Dir, cmp.Or(a.Thread, a.ID))), map[string]keptFile{}
	if err = os.MkdirAll(b.Work, 0o755); err == nil {
		b.root, err = os.OpenRoot(b.Work)
	}
	if err != nil {
		return nil, run.ArtifactFailed.New("the work folder cannot be made: %w", err)
	}
	b.dropNotes() // of a try that was cut off
	shared := &sharedFolder{workspace: c.Dir, work: b.Work, root: b.root, user: b.User()}
	b.close = func() {
		defer b.root.Close()
		b.dropNotes()
		if a.Thread == "" {
			_ = os.RemoveAll(b.Work)
		} else {
			_ = shared.leave(b.kept) // then the files stay as they are, which costs only room
		}
	}
	if a.Thread != "" {
		if err := shared.enter(ctx); err != nil {
			b.close()
			return nil, cmp.Or(context.Cause(ctx), error(run.ArtifactFailed.New("the conversation's files cannot be put in its work folder: %w", err)))
		}
	}
	b.before, _ = b.files() // collect reports what cannot be listed
	b.began = time.Now()

	b.show(c, python, c.Path("scripts"))
	b.name(c.Dir+"/", "")
	if b.Argv = request.Args; request.Name == "" {
		return b, nil
	}
	script, err := keep(a, request.Name, strings.NewReader(request.Source))
	for i := 0; i < len(sources) && err == nil; i++ {
		_, err = keep(a, sources[i], strings.NewReader(request.Files[sources[i]]))
	}
	if err != nil {
		b.close()
		return nil, err
	}
	folder := filepath.Dir(c.Path(script)) + "/"
	b.name(folder, "")
	b.name(c.Path(script), r.knownAs(filepath.Join("scripts", request.Folder), request.Name, request.Source))
	for name, origin := range request.Origins {
		b.name(folder+name, origin)
	}
	b.Env = append(b.Env, "TANDEM_FOLDER="+request.Folder)
	b.load(c.Sandbox, python, append([]string{c.Path(script)}, request.Args...), sources)
	return b, nil
}

// show puts a Python, the workspace's data and a folder of scripts in view.
func (b *bench) show(c *config.Config, python Interpreter, scripts string) {
	b.ReadOnly = append([]string{c.Path("data"), scripts, c.Path("runs")}, python.Folders...)
	for _, folder := range c.Sandbox.Read {
		b.ReadOnly = append(b.ReadOnly, c.Path(folder))
	}
	b.Env = append(b.Env, "DATA_DIR="+c.Path("data"), "SCRIPTS_DIR="+scripts, "RUNS_DIR="+c.Path("runs"),
		"PLAN_FILE="+filepath.Join(b.Work, b.planFile))
	if python.Executable != "" {
		b.Env[0] = "PATH=" + filepath.Dir(python.Executable) + ":" + systemPath
	}
}

// load has the guard run a script with its arguments. beside are the files in the script's folder that it can import.
func (b *bench) load(s config.Sandbox, python Interpreter, script, beside []string) {
	if s.Checks {
		b.Env = append(b.Env, "TANDEM_CHECKS=on", "TANDEM_BLOCKED_IMPORTS="+strings.Join(s.BlockedImports, " "),
			"TANDEM_ALLOWED_IMPORTS="+strings.Join(s.AllowedImports, " "), "TANDEM_BLOCKED_CALLS="+strings.Join(s.BlockedCalls, " "))
	}
	b.Env = append(b.Env, "TANDEM_FILES="+strings.Join(beside, "\n"), "TANDEM_MACHINE="+machineModule)
	// bluesky imports ophyd wherever that is installed, which would otherwise fail for want of a network.
	b.Env = append(b.Env, "OPHYD_CONTROL_LAYER=dummy")
	b.Argv = append([]string{python.Executable, "-s", "-c", guard}, script...)
}

// dropNotes removes what the code has left for Tandem to read.
func (b *bench) dropNotes() {
	for _, note := range []string{"", ".refused", ".missing", ".raised"} {
		_ = b.root.Remove(b.planFile + note) // it may not exist
	}
}

// keep copies something into an artifact, and returns its path within the workspace.
func keep(a *run.Active, name string, content io.Reader) (string, error) {
	return a.Save(name, func(to io.Writer) error {
		_, err := io.Copy(to, content)
		return err
	})
}

// files lists the plain files of the work folder, without the hidden ones, which hold caches.
// If the list is not whole, unlisted says why.
func (b *bench) files() (files map[string]stamp, unlisted error) {
	files = map[string]stamp{}
	_ = fs.WalkDir(b.root.FS(), ".", func(path string, entry fs.DirEntry, err error) error { // it is told only to skip
		switch hidden := path != "." && strings.HasPrefix(filepath.Base(path), "."); {
		case len(files) > 100*mostArtifacts:
			unlisted = fmt.Errorf("there are more than %d", 100*mostArtifacts)
			return fs.SkipAll
		case err != nil:
			unlisted = err
			return fs.SkipDir
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil {
				files[path] = stamp{info.Size(), info.ModTime()}
			}
		}
		return nil
	})
	return files, unlisted
}

// discard gives back the room of every file that the code wrote, hidden ones too.
func (b *bench) discard() {
	// A file's time comes from a clock that lags by up to a tick.
	since := b.began.Add(-10 * time.Millisecond)
	_ = fs.WalkDir(b.root.FS(), ".", func(path string, entry fs.DirEntry, err error) error { // what stays still counts against disk_mb
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // the rest can still go
		}
		info, err := entry.Info()
		if err != nil {
			return nil //nolint:nilerr // it has gone already
		}
		was, existed := b.before[path]
		if unchanged := existed && was.size == info.Size() && was.modified.Equal(info.ModTime()); !unchanged && info.ModTime().After(since) {
			_ = b.root.Remove(path)
		}
		return nil
	})
}

var errAbsent = errors.New("there is no such plain file")

// open never waits on a pipe that the code has left in a file's place.
func (b *bench) open(name string) (*os.File, error) {
	file, err := b.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, errAbsent
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(errAbsent, file.Close())
	}
	return file, nil
}

func (b *bench) read(name string, limitMB int) (string, error) {
	file, err := b.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return userfile.ReadFrom(file, name, limitMB)
}

// refused reports whether the guard turned the script away.
func (b *bench) refused() bool {
	_, err := b.root.Lstat(b.planFile + ".refused")
	return err == nil
}

// missing lists the packages for the modules that the guard did not find. The code could have written that note too.
func (b *bench) missing() (packages []string) {
	text, _ := b.read(b.planFile+".missing", 1) // with no note, nothing is missing
	for module := range strings.FieldsSeq(text) {
		if name, err := env.NameOf(env.ForImport(module)); err == nil && len(packages) < 20 && !slices.Contains(packages, name) {
			packages = append(packages, name)
		}
	}
	return packages
}

var planFiles = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((read|scan|optimize|correct|response|procedure)-\d|(run|plan)\.|README)`)
})

// ofPlan reports whether a name may be that of a file in which a plan records what it did, and which its procedure must not replace.
func ofPlan(a *run.Active, name string) bool {
	return a.Kind == plan.Kind && planFiles().MatchString(name)
}

// collect keeps the files that the code made or changed, and shows its pictures.
func (b *bench) collect(a *run.Active) error {
	var changed []string
	files, unlisted := b.files()
	if unlisted != nil {
		a.Blocks = append(a.Blocks, block.OfLines("", fmt.Sprintf("Not all of its files could be listed, so some may not be kept: %s.", unlisted)))
	}
	for path, now := range files {
		if was, existed := b.before[path]; !existed || was.size != now.size || !was.modified.Equal(now.modified) {
			changed = append(changed, path)
		}
	}
	if slices.Sort(changed); len(changed) > mostArtifacts {
		a.Blocks = append(a.Blocks, block.OfLines("", fmt.Sprintf("It left %d files, of which the first %d are kept.", len(changed), mostArtifacts)))
		changed = changed[:mostArtifacts]
	}
	for _, path := range changed {
		name := block.Line(strings.ReplaceAll(path, "/", "-"))
		for name = strings.ToValidUTF8(name[max(0, len(name)-200):], ""); slices.Contains(b.reserved, name) || ofPlan(a, name); {
			name = "_" + name
		}
		b.reserved = append(b.reserved, name)
		file, err := b.open(path)
		if err != nil {
			a.Blocks = append(a.Blocks, block.OfLines("", fmt.Sprintf("Its file %s cannot be read, so it is not kept.", name)))
			continue
		}
		info, err := file.Stat()
		var kept string
		if err == nil {
			kept, err = keep(a, name, file)
		}
		if _ = file.Close(); err != nil {
			return err
		}
		b.kept[path] = keptFile{Artifact: kept, Size: info.Size(), Modified: info.ModTime(), Mode: info.Mode().Perm()}
		if isFigure(path, changed) {
			a.Blocks = append(a.Blocks, block.Block{Type: "image", Image: &block.Image{Path: kept}})
		}
	}
	return nil
}
