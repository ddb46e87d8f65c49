package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// The modes of a tree's entries.
const (
	Plain      = 0o100644
	Executable = 0o100755
	Link       = 0o120000
	Submodule  = 0o160000
)

// An Entry is one file of a commit.
type Entry struct {
	Path, Blob string
	Size       int64
	Mode       int
}

// A Tree is the files of a commit, in the order of their paths.
type Tree struct {
	Commit  string
	Entries []Entry
	repo    *Repo
	unsaved map[string]string // the content, by path, of entries that have no Blob
}

// Dir is the top of the user's working tree.
func (t *Tree) Dir() string { return t.repo.Dir }

// Has reports whether there is a file or a folder at a path.
func (t *Tree) Has(name string) bool { return t.Find(name).Mode != 0 || len(t.Under(name)) > 0 }

// Untracked reports whether what the user's working tree has at a path is their own: neither this tree nor their index has anything there.
func (t *Tree) Untracked(ctx context.Context, name string) bool {
	if t.Has(name) {
		return false
	}
	tracked, err := t.repo.git(ctx, "ls-files", "--", ":(literal)"+name)
	return err == nil && tracked == ""
}

// With returns the tree as some edits would leave it. Nothing is written to the repository.
func (t *Tree) With(edits []Edit) *Tree {
	next := &Tree{Commit: t.Commit, repo: t.repo, unsaved: map[string]string{}}
	maps.Copy(next.unsaved, t.unsaved)
	edited := map[string]bool{}
	for _, edit := range edits {
		edited[edit.Path] = true
		entry := Entry{Path: edit.Path, Mode: edit.Mode, Size: int64(len(edit.Content))}
		if edit.Mode == 0 {
			continue
		}
		if i := slices.IndexFunc(t.Entries, func(e Entry) bool { return edit.Blob != "" && e.Blob == edit.Blob }); i >= 0 {
			entry.Blob, entry.Size = edit.Blob, t.Entries[i].Size
		}
		next.Entries, next.unsaved[edit.Path] = append(next.Entries, entry), edit.Content
	}
	for _, e := range t.Entries {
		if !edited[e.Path] {
			next.Entries = append(next.Entries, e)
		}
	}
	slices.SortFunc(next.Entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return next
}

// Tree lists a commit.
func (r *Repo) Tree(ctx context.Context, commit string) (*Tree, error) {
	t := &Tree{Commit: commit, repo: r}
	err := r.stream(ctx, call{args: []string{"ls-tree", "-r", "-z", "-l", "--full-tree", commit}}, func(from io.Reader) error {
		for lines := bufio.NewReaderSize(from, 64<<10); ; {
			line, err := lines.ReadSlice(0)
			if errors.Is(err, io.EOF) {
				return nil
			}
			head, name, _ := bytes.Cut(line, []byte("\t"))
			f := bytes.Fields(head)
			if err != nil || len(f) != 4 {
				return Failed.New("git ls-tree wrote %.100q", line)
			}
			mode, _ := strconv.ParseInt(string(f[0]), 8, 32)
			size, _ := strconv.ParseInt(string(f[3]), 10, 64) // a submodule has none
			t.Entries = append(t.Entries, Entry{Path: string(name[:len(name)-1]), Blob: string(f[2]), Size: size, Mode: int(mode)})
		}
	})
	return t, err
}

func (t *Tree) search(name string) (int, bool) {
	return slices.BinarySearchFunc(t.Entries, name, func(e Entry, name string) int { return strings.Compare(e.Path, name) })
}

// Find returns the entry at a path. Its Mode is 0 if there is none.
func (t *Tree) Find(name string) Entry {
	if i, found := t.search(name); found {
		return t.Entries[i]
	}
	return Entry{Path: name}
}

// Under returns the entries below a folder, or for "." all.
func (t *Tree) Under(folder string) []Entry {
	if folder == "." {
		return t.Entries
	}
	from, _ := t.search(folder + "/")
	to, _ := t.search(folder + "0") // the character after the slash
	return t.Entries[from:to]
}

// Each streams the content of some files, none of them a submodule, until visit fails.
func (t *Tree) Each(ctx context.Context, entries []Entry, visit func(Entry, io.Reader) error) error {
	ask := func(to io.Writer) {
		ids := bufio.NewWriter(to)
		for _, e := range entries {
			if e.Blob != "" {
				_, _ = ids.WriteString(e.Blob + "\n") // if git has gone, the reader says so
			}
		}
		_ = ids.Flush()
	}
	return t.repo.stream(ctx, call{args: []string{"cat-file", "--batch", "--buffer"}, input: ask}, func(from io.Reader) error {
		blobs := bufio.NewReaderSize(from, 256<<10)
		for _, e := range entries {
			if e.Blob == "" {
				if err := visit(e, strings.NewReader(t.unsaved[e.Path])); err != nil {
					return err
				}
				continue
			}
			if head, _ := blobs.ReadString('\n'); head != fmt.Sprintf("%s blob %d\n", e.Blob, e.Size) {
				return Failed.New("git cannot read %s: %.100q", e.Path, head)
			}
			content := &io.LimitedReader{R: blobs, N: e.Size}
			if err := visit(e, content); err != nil {
				return err
			}
			if _, err := blobs.Discard(int(content.N) + 1); err != nil {
				return Failed.New("git cannot read %s: %w", e.Path, err)
			}
		}
		return nil
	})
}

// Read returns one file's content. The caller has checked its size.
func (t *Tree) Read(ctx context.Context, e Entry) (string, error) {
	var text strings.Builder
	err := t.Each(ctx, []Entry{e}, func(_ Entry, content io.Reader) error {
		_, err := io.Copy(&text, content)
		return err
	})
	return text.String(), err
}

// Checkout writes the files into an empty folder, byte for byte as they are stored. Submodules are left out.
func (t *Tree) Checkout(ctx context.Context, into *os.Root) error {
	files := slices.DeleteFunc(slices.Clone(t.Entries), func(e Entry) bool { return e.Mode == Submodule })
	return t.Each(ctx, files, func(e Entry, content io.Reader) error {
		if err := into.MkdirAll(path.Dir(e.Path), 0o755); err != nil {
			return err
		}
		if e.Mode == Link {
			target, err := io.ReadAll(content)
			return cmp.Or(err, into.Symlink(string(target), e.Path))
		}
		file, err := into.OpenFile(e.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, os.FileMode(e.Mode)&0o755)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	})
}
