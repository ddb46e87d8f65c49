package coding

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"tandem/internal/coding/backlog"
	"tandem/internal/coding/changeset"
	"tandem/internal/git"
)

// A site is the repository as a run finds it.
type site struct {
	*git.Repo
	branches map[string]git.Branch
	base     git.Branch // without a name, if no branch is checked out
}

func (e *Engine) repo(ctx context.Context) (*git.Repo, error) {
	return git.Open(ctx, e.bench.Host, e.config.Path(cmp.Or(e.config.Code.Repo, ".")))
}

func (e *Engine) site(ctx context.Context) (s site, err error) {
	if s.Repo, err = e.repo(ctx); err != nil {
		return s, err
	}
	if s.branches, err = s.Branches(ctx); err != nil {
		return s, err
	}
	s.base.Name = e.config.Code.Base
	for name, b := range s.branches {
		if name == e.config.Code.Base || b.Current && e.config.Code.Base == "" {
			s.base = b
		}
	}
	if s.base.Commit == "" {
		s.base.Commit, err = s.Resolve(ctx, cmp.Or(s.base.Name, "HEAD"))
	}
	return s, err
}

// built reports whether a task has a branch whose work has not been undone.
func (s site) built(t backlog.Task) bool {
	b, exists := s.branches[branchPrefix+t.ID]
	return exists && !strings.HasPrefix(b.Subject, revertPrefix)
}

// writable refuses a branch that is protected, or that somebody is working on.
func (e *Engine) writable(s site, branch string) error {
	switch guarded := slices.ContainsFunc(e.config.Code.Protected, func(pattern string) bool { return changeset.Matches(pattern, branch) }); {
	case guarded || !strings.HasPrefix(branch, branchPrefix) || branch == e.config.Code.Base:
		return Protected.New("the branch %s is protected", branch)
	case s.branches[branch].InUse:
		return Protected.New("the branch %s is checked out, or stands for another", branch).WithHint("Switch to another branch first: Tandem never touches your working tree.")
	}
	return nil
}

// footing returns the commit that a task starts from, and the branch that it is to be merged into. That is
// its own branch if it has one, or else the base with the branches of all that it needs.
func (s site) footing(ctx context.Context, list *backlog.List, t backlog.Task, mayMerge bool) (commit, into string, err error) {
	commit, into = s.base.Commit, s.base.Name
	for _, needed := range list.Needs(t) {
		below, next := s.branches[branchPrefix+needed.ID], commit
		switch {
		case !s.built(needed) && needed.Status != backlog.Done:
			return "", "", backlog.NoTask.New("%s needs %s, which is not done", t.ID, needed.ID)
		case !s.built(needed):
		case mayMerge:
			next, err = s.Merge(ctx, commit, below)
		default: // a merge writes objects
			if holds, failed := s.Contains(ctx, commit, below.Commit); !holds {
				next, err = below.Commit, failed
			}
		}
		if err != nil {
			return "", "", err
		}
		if next != commit {
			commit, into = next, below.Name
		}
	}
	if own, exists := s.branches[branchPrefix+t.ID]; exists {
		if merged, err := s.Contains(ctx, commit, own.Commit); !merged {
			return own.Commit, into, err
		}
	}
	return commit, into, nil
}
