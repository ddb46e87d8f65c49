// Package worktree runs commands on a commit, in a checkout of its own and in the sandbox.
//
// A worktree is written afresh from the commit and thrown away. It has no .git, and nothing on the
// host ever opens a file in it, so whatever a test leaves there is neither run nor committed.
package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/git"
	"tandem/internal/sandbox"
)

// NotMade is the fault of a worktree that cannot be written.
var NotMade = fault.Define("code.no_worktree", fault.Failed, "Check that your cache folder can be written and has room.")

// buildCache is the one folder that outlasts a worktree, so that compilers need not start from nothing.
const buildCache = ".cache"

// The two places of a home in which worktrees are made. Each has a build cache of its own.
const (
	forChecks = "work"
	forModels = "commands"
)

// A Bench makes the worktrees of one workspace.
type Bench struct {
	Config *config.Config
	Host   sandbox.Host
	// Confine is the workspace's sandbox around a work folder. PATH is its first variable.
	Confine func(work string) sandbox.Confined
}

// A Worktree is a commit, checked out. It must be closed.
type Worktree struct {
	confined sandbox.Confined
	folder   string
	lock     *flock.Flock
}

// home lies outside the user's working tree, where no tool finds their files by looking upward.
func (b *Bench) home() (string, error) {
	cache, err := os.UserCacheDir()
	home := filepath.Join(cache, "tandem", "code", fmt.Sprintf("%.8x", sha256.Sum256([]byte(b.Config.Dir))))
	if err == nil {
		err = cmp.Or(os.MkdirAll(filepath.Join(home, forChecks), 0o755), os.MkdirAll(filepath.Join(home, forModels), 0o755))
	}
	if err != nil {
		return "", NotMade.New("there is no place for a worktree: %w", err)
	}
	return home, nil
}

// hold waits until nothing else of the workspace is using its home. Worktrees take turns, which keeps measurements apart.
func (b *Bench) hold(ctx context.Context) (string, *flock.Flock, error) {
	home, err := b.home()
	if err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(home, "lock"))
	if _, err := lock.TryLockContext(ctx, 25*time.Millisecond); err != nil {
		return "", nil, cmp.Or(context.Cause(ctx), error(NotMade.New("%w", err)))
	}
	return home, lock, nil
}

// Open checks a commit out, in a folder of the given name.
func (b *Bench) Open(ctx context.Context, name string, tree *git.Tree) (*Worktree, error) {
	return b.open(ctx, forChecks, name, tree)
}

// OpenForModel is Open for a model's own commands. Nothing that they write is in view of the checks.
func (b *Bench) OpenForModel(ctx context.Context, name string, tree *git.Tree) (*Worktree, error) {
	return b.open(ctx, forModels, name, tree)
}

func (b *Bench) open(ctx context.Context, place, name string, tree *git.Tree) (*Worktree, error) {
	if err := sandbox.Possible(); err != nil {
		return nil, err
	}
	home, lock, err := b.hold(ctx)
	if err != nil {
		return nil, err
	}
	code, work := b.Config.Code, filepath.Join(home, place)
	w := &Worktree{confined: b.Confine(work), folder: filepath.Join(work, name), lock: lock}
	c := &w.confined
	c.Limits.Timeout, c.Limits.MemoryMB, c.Limits.Processes = code.Timeout.Duration, code.MemoryMB, code.Processes
	c.Limits.DiskMB, c.Loopback = code.DiskMB, true
	tools := b.toolchains(ctx, home, w.folder, tree)
	c.ReadOnly = append(c.ReadOnly, tools.folders...)
	c.Env[0] = "PATH=" + strings.Join(append(tools.programs, strings.TrimPrefix(c.Env[0], "PATH=")), ":")
	c.Env = append(c.Env, tools.env...)
	for _, key := range slices.Sorted(maps.Keys(code.Env)) {
		c.Env = append(slices.DeleteFunc(c.Env, func(v string) bool { return strings.HasPrefix(v, key+"=") }), key+"="+code.Env[key])
	}
	if err = w.clear(); err == nil { // of what a crash left
		err = w.fill(ctx, tree, tools.links)
	}
	if err != nil {
		w.Close()
		return nil, cmp.Or(context.Cause(ctx), error(NotMade.New("the worktree cannot be made: %w", err)))
	}
	return w, nil
}

func (w *Worktree) fill(ctx context.Context, tree *git.Tree, links map[string]string) error {
	if err := os.Mkdir(w.folder, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(w.folder)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := tree.Checkout(ctx, root); err != nil {
		return err
	}
	for name, target := range links {
		if err := cmp.Or(root.MkdirAll(filepath.Dir(name), 0o755), root.Symlink(target, name)); err != nil {
			return err
		}
	}
	user := w.confined.User()
	if user == 0 {
		return nil
	}
	return filepath.WalkDir(w.folder, func(path string, _ fs.DirEntry, err error) error { return cmp.Or(err, os.Lchown(path, user, user)) })
}

func (w *Worktree) clear() error {
	_ = os.Chmod(w.confined.Work, 0o755) // it is the tests' home, which they can lock; ReadDir reports it if that stays so
	entries, err := os.ReadDir(w.confined.Work)
	for _, entry := range entries {
		if entry.Name() == buildCache {
			continue
		}
		left := filepath.Join(w.confined.Work, entry.Name())
		_ = filepath.WalkDir(left, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700) // tests leave folders that cannot be written; RemoveAll reports one that stays so
			}
			return nil
		})
		err = errors.Join(err, os.RemoveAll(left))
	}
	return err
}

// Close removes the worktree.
func (w *Worktree) Close() {
	_ = w.clear() // the next Open tries again, and reports it
	_ = w.lock.Close()
}

// Run runs a shell command in the worktree, and copies all that it prints to log.
func (w *Worktree) Run(ctx context.Context, command string, log io.Writer) (Verdict, error) {
	all, out := sandbox.Ends{Head: 2 << 10, Tail: 8 << 10}, sandbox.Ends{Tail: 8 << 10}
	c := w.confined
	c.Argv = []string{"sh", "-c", `cd "$1" && exec sh -c "$2"`, "sh", w.folder, command}
	v := Verdict{Command: command, CutShort: stopsEarly(command)}
	fromOut, fromErr := &failureReader{verdict: &v}, &failureReader{verdict: &v}
	c.Stdout, c.Stderr = io.MultiWriter(&all, &out, log, fromOut), io.MultiWriter(&all, log, fromErr)
	_, _ = fmt.Fprintf(log, "$ %s\n", command) // the command's own output fails likewise
	exit, err := c.Run(ctx)
	if errors.Is(err, sandbox.OverLimit) || errors.Is(err, sandbox.OverDisk) {
		_, _ = fmt.Fprintf(c.Stderr, "\nIt was ended, because %s.\n", strings.ReplaceAll(err.Error(), "sandbox.timeout", "code.timeout"))
		exit.Status, err = -1, nil
	}
	printed := strings.TrimSpace(out.Joined(""))
	fromOut.end()
	fromErr.end()
	v.Status, v.Last = exit.Status, printed[strings.LastIndexByte(printed, '\n')+1:]
	v.Output = all.Joined(fmt.Sprintf("\n[… %d bytes are left out …]\n", all.Lost()))
	if v.Green() {
		v.Failures = nil
	}
	return v, err
}
