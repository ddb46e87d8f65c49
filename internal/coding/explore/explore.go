// Package explore lets a model look at a draft. It reads a commit's objects, so it never sees an
// untracked or ignored file, nor anything outside the repository. Every answer is bounded.
package explore

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/coding/changeset"
	"tandem/internal/fault"
	"tandem/internal/git"
)

// Bounds on one answer, and on a file that is looked into.
const (
	mostBytes   = 16 << 10
	mostMatches = 100
	longestLine = 300
	largestFile = 16 << 20
)

// Unreadable is the fault of a file that cannot be shown.
var Unreadable = fault.Define("code.unreadable", fault.Invalid, "list_files shows what there is.")

// noise is what a search leaves out unless it starts inside it.
var noise = []string{"node_modules", "vendor", "third_party", "dist", "__pycache__", ".venv", "venv", "go.sum", "package-lock.json", "yarn.lock", "uv.lock", "poetry.lock"}

// A Page is part of a file.
type Page struct {
	Text        string // each line after its number and a tab
	First, Last int
	Lines       int // of the whole file
	Next        int // where to go on, if not all that was asked for fits
}

// Whole returns a file that a model may see.
func Whole(ctx context.Context, d *changeset.Draft, name string) (string, error) {
	name, err := d.Resolve(ctx, name, true)
	if err != nil {
		return "", err
	}
	e := d.Find(name)
	switch {
	case e.Mode == 0:
		return "", Unreadable.New("there is no file %s", name)
	case changeset.Secret(name):
		return "", Unreadable.New("%s may hold secrets, and is not shown", name)
	case e.Size > largestFile:
		return "", Unreadable.New("%s is larger than %d MB", name, largestFile>>20)
	}
	text, err := d.Read(ctx, e)
	if err == nil && !changeset.IsText(text) {
		return "", Unreadable.New("%s is not UTF-8 text", name)
	}
	return text, err
}

// Read returns the lines of a file from one to another, counted from 1. With to at 0 it goes on to the end.
func Read(ctx context.Context, d *changeset.Draft, name string, from, to int) (page Page, err error) {
	text, err := Whole(ctx, d, name)
	var shown strings.Builder
	for line := range strings.Lines(text) {
		switch page.Lines++; {
		case page.Lines < from || page.Next > 0 || to > 0 && page.Lines > to:
		case shown.Len() > 0 && shown.Len()+len(changeset.Numbered(page.Lines, line)) > mostBytes:
			page.Next = page.Lines
		default:
			shown.WriteString(changeset.Numbered(page.Lines, cut(line, mostBytes)))
			page.First, page.Last = cmp.Or(page.First, page.Lines), page.Lines
		}
	}
	if page.Text = shown.String(); err == nil && page.Text == "" && text != "" {
		return page, Unreadable.New("%s has lines 1 to %d, and none is in that range", name, page.Lines).WithHint("Give a line, and an end that is not before it.")
	}
	return page, err
}

func cut(line string, most int) string {
	if len(line) <= most {
		return line
	}
	return block.Clip(line, most) + "[the line is cut]"
}

// A Listing is lines of an answer, and what it left out.
type Listing struct {
	Lines   []string
	Matches int
	Note    string
	size    int
}

func (l *Listing) add(line string) bool {
	if l.size += len(line) + 4; l.size <= mostBytes {
		l.Lines = append(l.Lines, line)
	}
	return l.size <= mostBytes
}

// within returns a file, or the files below a folder without the noise, that match a glob.
func within(ctx context.Context, d *changeset.Draft, name, glob string) (string, []git.Entry, error) {
	name, err := d.Resolve(ctx, name, true)
	if err != nil {
		return "", nil, err
	}
	if e := d.Find(name); e.Mode != 0 {
		return path.Dir(name), []git.Entry{e}, nil
	}
	entries := d.Under(name)
	if len(entries) == 0 {
		return "", nil, Unreadable.New("there is no file or folder %s", name)
	}
	return name, slices.DeleteFunc(entries, func(e git.Entry) bool {
		for part := range strings.SplitSeq(strings.TrimPrefix(e.Path, name+"/"), "/") {
			if slices.Contains(noise, part) {
				return true
			}
		}
		return glob != "" && !changeset.Matches(glob, e.Path) && !changeset.Matches(glob, path.Base(e.Path))
	}), nil
}

// List names the files below a folder or, if those are too many, only what lies directly in it.
func List(ctx context.Context, d *changeset.Draft, name, glob string) (Listing, error) {
	folder, entries, err := within(ctx, d, name, glob)
	var all Listing
	if !slices.ContainsFunc(entries, func(e git.Entry) bool { return !all.add(e.Path) }) {
		return all, err
	}
	top := Listing{Note: fmt.Sprintf("There are %d files, so folders are not opened.", len(entries))}
	for i, last := 0, ""; i < len(entries); i++ {
		first, _, deeper := strings.Cut(strings.TrimPrefix(entries[i].Path, folder+"/"), "/")
		if first = path.Join(folder, first); deeper {
			first += "/"
		}
		if first != last && !top.add(first) {
			top.Note += " The list is cut; give a glob."
			break
		}
		last = first
	}
	return top, nil
}
