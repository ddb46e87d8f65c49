// Package explore lets a model look at a draft. It reads a commit's objects, so it never sees an
// untracked or ignored file, nor anything outside the repository. Every answer is bounded.
package explore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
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

// secret reports whether a file is of a kind that holds keys, even though it was committed.
func secret(name string) bool {
	base := strings.ToLower(path.Base(name))
	return slices.Contains([]string{".env", ".netrc", "id_rsa", "id_ed25519"}, base) || slices.Contains([]string{".pem", ".key", ".p12"}, path.Ext(base)) ||
		strings.HasPrefix(base, ".env.") && !strings.Contains(base, "example")
}

// A Page is part of a file.
type Page struct {
	Text  string `json:"text"`
	Lines int    `json:"lines"`
	Next  int    `json:"continues_at_line,omitempty"`
}

// Read returns a file from a line on, counted from 1.
func Read(ctx context.Context, d *changeset.Draft, name string, from int) (page Page, err error) {
	if name, err = d.Resolve(ctx, name, true); err != nil {
		return page, err
	}
	e := d.Find(name)
	switch {
	case e.Mode == 0:
		return page, Unreadable.New("there is no file %s", name)
	case secret(name):
		return page, Unreadable.New("%s may hold secrets, and is not shown", name)
	case e.Size > largestFile:
		return page, Unreadable.New("%s is larger than %d MB", name, largestFile>>20)
	}
	text, err := d.Read(ctx, e)
	if err == nil && !changeset.IsText(text) {
		return page, Unreadable.New("%s is not UTF-8 text", name)
	}
	var shown strings.Builder
	for line := range strings.Lines(text) {
		switch page.Lines++; {
		case page.Lines < from || page.Next > 0:
		case shown.Len() > 0 && shown.Len()+len(line) > mostBytes:
			page.Next = page.Lines
		default:
			shown.WriteString(cut(line, mostBytes))
		}
	}
	page.Text = shown.String()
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
	Lines []string `json:"lines"`
	Note  string   `json:"note,omitempty"`
	size  int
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

var errEnough = errors.New("enough")

// Grep finds the lines that match a regular expression. It holds one file in memory at a time.
func Grep(ctx context.Context, d *changeset.Draft, pattern, name, glob string) (found Listing, err error) {
	wanted, err := regexp.Compile("(?m)" + pattern)
	if err != nil || pattern == "" {
		return found, Unreadable.New("%.100q is not a regular expression", pattern).WithHint("The syntax is RE2's.")
	}
	_, entries, err := within(ctx, d, name, glob)
	if err != nil {
		return found, err
	}
	var content []byte
	search := func(e git.Entry, from io.Reader) error {
		content = slices.Grow(content[:0], int(e.Size))[:e.Size]
		if _, err := io.ReadFull(from, content); err != nil || bytes.IndexByte(content[:min(len(content), 8000)], 0) >= 0 {
			return err
		}
		for number, rest := 1, content; len(rest) > 0; number++ {
			at := wanted.FindIndex(rest)
			if at == nil {
				break
			}
			start := bytes.LastIndexByte(rest[:at[0]], '\n') + 1
			number += bytes.Count(rest[:start], []byte("\n"))
			var line []byte
			line, rest, _ = bytes.Cut(rest[start:], []byte("\n"))
			text := cut(strings.TrimSuffix(string(line[:min(len(line), longestLine+2)]), "\r"), longestLine)
			if len(found.Lines) == mostMatches || !found.add(fmt.Sprintf("%s:%d: %s", e.Path, number, text)) {
				return errEnough
			}
		}
		return nil
	}
	stored, huge := entries[:0], 0
	for _, e := range entries {
		switch {
		case err != nil || e.Mode == git.Link || e.Mode == git.Submodule || secret(e.Path):
		case e.Size > largestFile:
			huge++
		case e.Blob == "":
			text, _ := d.Read(ctx, e) // it is in memory
			err = search(e, strings.NewReader(text))
		default:
			stored = append(stored, e)
		}
	}
	if err == nil {
		err = d.Tree.Each(ctx, stored, search)
	}
	if huge > 0 {
		found.Note = fmt.Sprintf("%d files of over %d MB were not searched.", huge, largestFile>>20)
	}
	if errors.Is(err, errEnough) {
		found.Note, err = strings.TrimSpace(found.Note+" There are more matches; narrow the search."), nil
	}
	return found, err
}
