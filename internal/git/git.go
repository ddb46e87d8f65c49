// Package git reads and writes a repository's objects and branches through the git program.
//
// It never runs git inside a checkout that it made, never writes the user's index or working tree, and
// runs no hook or filter: commits are built from bytes, and checkouts are written by Tandem itself.
package git

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/sandbox"
)

// Faults of this package.
var (
	NoRepository = fault.Define("git.no_repository", fault.Invalid, "Work in a git repository that has a commit, or set code.repo in tandem.toml.")
	Failed       = fault.Define("git.failed", fault.Failed, "Git's own message says why.")
)

// settings switch off all that would run another program, and keep git's memory small on a large repository.
var settings = []string{"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "core.splitIndex=false", "merge.renormalize=false",
	"core.packedGitLimit=16m", "core.packedGitWindowSize=4m", "core.deltaBaseCacheLimit=8m"}

// A Repo is a repository on this host.
type Repo struct {
	Dir  string // the top of the user's working tree
	host sandbox.Host
}

// Open finds the repository that holds a folder.
func Open(ctx context.Context, host sandbox.Host, dir string) (*Repo, error) {
	r := &Repo{Dir: dir, host: host}
	top, err := r.git(ctx, "rev-parse", "--show-toplevel")
	if err != nil && fault.From(err).Is(Failed) {
		return nil, NoRepository.New("%s is not in a git repository: %s", dir, err)
	}
	r.Dir = top
	return r, err
}

// A call is one use of git.
type call struct {
	args  []string
	env   []string
	input func(io.Writer)
}

// stream hands git's output to read, which need not read it all.
func (r *Repo) stream(ctx context.Context, c call, read func(io.Reader) error) error {
	argv := []string{"git"}
	for _, setting := range settings {
		argv = append(argv, "-c", setting)
	}
	process, err := r.host.Start(ctx, sandbox.Command{Argv: append(argv, c.args...), Dir: r.Dir, Env: append(c.env, "GIT_TERMINAL_PROMPT=0")})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer process.Close()
	go func() {
		if c.input != nil {
			c.input(process)
		}
		_ = process.CloseInput()
	}()
	if err := read(process); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := process.Wait(); err != nil {
		_, said, _ := strings.Cut(err.Error(), "\n")
		return cmp.Or(context.Cause(ctx), error(Failed.New("git %s: %s", c.args[0], cmp.Or(said, err.Error()))))
	}
	return nil
}

func (r *Repo) output(ctx context.Context, c call) (string, error) {
	var text strings.Builder
	err := r.stream(ctx, c, func(from io.Reader) error {
		_, err := io.Copy(&text, from)
		return err
	})
	return strings.TrimRight(text.String(), "\n"), err
}

func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	return r.output(ctx, call{args: args})
}

// saying gives git some input. If it stops reading, its status says why.
func saying(text string) func(io.Writer) {
	return func(to io.Writer) { _, _ = io.WriteString(to, text) }
}

// A Branch is a local branch.
type Branch struct {
	Name, Commit, Subject string
	Current               bool // the user's working tree is on it
	InUse                 bool // some working tree is on it, or it is another branch's alias
}

// Branches returns the local branches by name.
func (r *Repo) Branches(ctx context.Context) (map[string]Branch, error) {
	text, err := r.git(ctx, "for-each-ref", "--format=%(refname:lstrip=2)%00%(objectname)%00%(subject)%00%(HEAD)%00%(if)%(worktreepath)%(symref)%(then)used%(end)", "refs/heads")
	all := map[string]Branch{}
	for line := range strings.SplitSeq(text, "\n") {
		if f := strings.Split(line, "\x00"); len(f) == 5 {
			all[f[0]] = Branch{Name: f[0], Commit: f[1], Subject: f[2], Current: f[3] == "*", InUse: f[4] != ""}
		}
	}
	return all, err
}

// Resolve returns the commit that a name stands for.
func (r *Repo) Resolve(ctx context.Context, name string) (string, error) {
	commit, err := r.git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
	if err != nil && fault.From(err).Is(Failed) {
		return "", NoRepository.New("%s has no commit at %s", r.Dir, name)
	}
	return commit, err
}

// Contains reports whether a commit is in the history of another.
func (r *Repo) Contains(ctx context.Context, tip, commit string) (bool, error) {
	missing, err := r.git(ctx, "rev-list", "--max-count=1", commit, "^"+tip, "--")
	return missing == "", err
}

// MoveBranch points a branch at a commit, only if it is still at from, which is "" for a new one.
func (r *Repo) MoveBranch(ctx context.Context, name, from, to string) error {
	_, err := r.git(ctx, "update-ref", "--no-deref", "-m", "tandem", "refs/heads/"+name, to, from)
	return err
}

// RemoteURL is where a remote is pushed to, or "" if there is no such remote.
func (r *Repo) RemoteURL(ctx context.Context, remote string) (string, error) {
	remotes, err := r.git(ctx, "remote")
	if err != nil || !slices.Contains(strings.Fields(remotes), remote) {
		return "", err
	}
	return r.git(ctx, "remote", "get-url", "--push", "--", remote)
}

// Unpushed describes the newest commits of a history that a remote is not known to have.
func (r *Repo) Unpushed(ctx context.Context, remote, commit string) ([]string, error) {
	text, err := r.git(ctx, "log", "--no-show-signature", "--format=%h %s", "--max-count=10", commit, "--not", "--remotes="+remote, "--")
	return strings.FieldsFunc(text, func(c rune) bool { return c == '\n' }), err
}

// OnlyHere lists the commits of a history, oldest first, that are neither in some others nor known to be at a remote.
func (r *Repo) OnlyHere(ctx context.Context, remote, commit string, others []string) ([]string, error) {
	var without strings.Builder
	for _, other := range others {
		without.WriteString("^" + other + "\n")
	}
	text, err := r.output(ctx, call{args: []string{"rev-list", "--topo-order", "--reverse", "--ignore-missing", "--stdin", commit, "--not", "--remotes=" + remote, "--"}, input: saying(without.String())})
	return strings.Fields(text), err
}

// Push sends one commit to one branch of a remote, and never by force.
func (r *Repo) Push(ctx context.Context, remote, commit, branch string) error {
	_, err := r.git(ctx, "push", "--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--", remote, commit+":refs/heads/"+branch)
	return err
}
