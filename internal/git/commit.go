package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"tandem/internal/fault"
)

// Conflict is the fault of two branches that cannot be merged.
var Conflict = fault.Define("git.conflict", fault.Conflict, "Merge one of them first, or make one task depend on the other.")

// An Edit puts one file into a commit or, with Mode 0, takes it out.
type Edit struct {
	Path    string `json:"path"`
	Mode    int    `json:"mode"`
	Content string `json:"content,omitempty"`
	Blob    string `json:"blob,omitempty"` // content that the repository already has
}

// Commit makes a commit of a parent and some edits. No branch moves.
func (r *Repo) Commit(ctx context.Context, parent string, edits []Edit, message string) (string, error) {
	folder, err := os.MkdirTemp("", "tandem-index-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	index := []string{"GIT_INDEX_FILE=" + filepath.Join(folder, "index")}
	var entries strings.Builder
	for _, e := range edits {
		if e.Mode == 0 {
			e.Blob = strings.Repeat("0", len(parent))
		} else if e.Blob == "" {
			if e.Blob, err = r.output(ctx, call{args: []string{"hash-object", "-w", "--no-filters", "--stdin"}, input: saying(e.Content)}); err != nil {
				return "", err
			}
		}
		fmt.Fprintf(&entries, "%o %s\t%s\x00", e.Mode, e.Blob, e.Path)
	}
	var tree string
	for _, step := range []call{{args: []string{"read-tree", "--no-sparse-checkout", parent}},
		{args: []string{"update-index", "-z", "--index-info"}, input: saying(entries.String())}, {args: []string{"write-tree"}}} {
		step.env = index
		if tree, err = r.output(ctx, step); err != nil {
			return "", err
		}
	}
	return r.commitTree(ctx, tree, message, parent)
}

// commitTree commits as the user, or as Tandem if git does not know who that is.
func (r *Repo) commitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	c := call{args: []string{"commit-tree", "--no-gpg-sign", tree}, input: saying(strings.ReplaceAll(message, "\x00", "") + "\n")}
	for _, parent := range parents {
		c.args = append(c.args, "-p", parent)
	}
	commit, err := r.output(ctx, c)
	if err != nil {
		c.env = []string{"GIT_AUTHOR_NAME=Tandem", "GIT_AUTHOR_EMAIL=tandem@localhost", "GIT_COMMITTER_NAME=Tandem", "GIT_COMMITTER_EMAIL=tandem@localhost"}
		return r.output(ctx, c)
	}
	return commit, nil
}

// Merge returns a commit that holds two others, which is one of them if it can be. No branch moves.
func (r *Repo) Merge(ctx context.Context, ours string, theirs Branch) (string, error) {
	for _, pair := range [][2]string{{ours, theirs.Commit}, {theirs.Commit, ours}} {
		if holds, err := r.Contains(ctx, pair[0], pair[1]); holds || err != nil {
			return pair[0], err
		}
	}
	text, err := r.git(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", ours, theirs.Commit)
	tree, conflicts, _ := strings.Cut(text, "\n")
	if conflicts != "" {
		return "", Conflict.New("%s conflicts with the work below it, in %s", theirs.Name, strings.ReplaceAll(conflicts, "\n", ", "))
	}
	if err != nil {
		return "", err
	}
	return r.commitTree(ctx, tree, "Merge "+theirs.Name, ours, theirs.Commit)
}
