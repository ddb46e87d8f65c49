package changeset

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"tandem/internal/git"
)

// largestShown bounds a file whose content is read in order to show its change.
const largestShown = 4 << 20

// A File is one checked change, beside what it replaces.
type File struct {
	git.Edit
	From    string `json:"-"` // the path that it was moved from, whose content Old then is
	Old     string `json:"-"`
	Existed bool   `json:"-"`
	WasMode int    `json:"-"` // of the file whose content Old is
	Opaque  bool   `json:"-"` // it is binary or huge, so Old and Content say nothing

	source string // From, also where the file takes the place of another and so is shown as a change to that
}

// A Draft is a commit with the change sets that have been accepted so far.
type Draft struct {
	Tree      *git.Tree
	Rules     Rules
	Rationale string
	files     map[string]File
}

// Files returns all that differs from the commit, by path.
func (d *Draft) Files() []File {
	return slices.SortedFunc(maps.Values(d.files), func(a, b File) int { return strings.Compare(a.Path, b.Path) })
}

// Find is git.Tree.Find with the draft's changes. An entry that they made has no Blob.
func (d *Draft) Find(name string) git.Entry {
	if f, changed := d.files[name]; changed && f.Blob != "" {
		return git.Entry{Path: name, Mode: f.Mode, Blob: f.Blob, Size: d.Tree.Find(f.source).Size}
	} else if changed {
		return git.Entry{Path: name, Mode: f.Mode, Size: int64(len(f.Content))}
	}
	return d.Tree.Find(name)
}

// Under is git.Tree.Under with the draft's changes.
func (d *Draft) Under(folder string) []git.Entry {
	entries := slices.DeleteFunc(slices.Clone(d.Tree.Under(folder)), func(e git.Entry) bool { _, changed := d.files[e.Path]; return changed })
	for name, f := range d.files {
		if f.Mode != 0 && (folder == "." || strings.HasPrefix(name, folder+"/")) {
			entries = append(entries, d.Find(name))
		}
	}
	slices.SortFunc(entries, func(a, b git.Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries
}

// Read returns the content of an entry from Find or Under.
func (d *Draft) Read(ctx context.Context, e git.Entry) (string, error) {
	if e.Blob == "" {
		return d.files[e.Path].Content, nil
	}
	return d.Tree.Read(ctx, e)
}

// Add accepts a change set whole, or changes nothing.
func (d *Draft) Add(ctx context.Context, set Set) error {
	tooMany := Refused.New("a change set may touch at most %d files (code.max_files)", d.Rules.MaxFiles).WithHint("Split the task.")
	if len(set.Changes) > d.Rules.MaxFiles {
		return tooMany
	}
	next := &Draft{Tree: d.Tree, Rules: d.Rules, Rationale: cmp.Or(d.Rationale, set.Rationale), files: map[string]File{}}
	maps.Copy(next.files, d.files)
	seen := map[string]bool{}
	for _, change := range set.Changes {
		f, err := next.check(ctx, change, seen)
		if err != nil {
			return err
		}
		next.files[f.Path] = f
		if was := d.Tree.Find(f.Path); f.Mode == was.Mode && f.Content == f.Old && (f.Blob == "" || f.Blob == was.Blob) {
			delete(next.files, f.Path)
		}
	}
	size := 0
	for _, f := range next.files {
		size += len(f.Content)
	}
	switch {
	case len(next.files) > d.Rules.MaxFiles:
		return tooMany
	case size > d.Rules.MaxKB<<10:
		return Refused.New("the changes hold more than %d kB (code.max_kb)", d.Rules.MaxKB).WithHint("Split the task.")
	}
	*d = *next
	return nil
}

func (d *Draft) check(ctx context.Context, c Change, seen map[string]bool) (f File, err error) {
	action := strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(c.Action)))
	if !slices.Contains([]string{Create, Update, CreateOrUpdate, Delete}, action) {
		return f, Bad.New("the action for %.100q is %.30q, and must be create, update, create_or_update or delete", c.Path, c.Action)
	}
	name, err := d.Resolve(ctx, strings.TrimSpace(c.Path), action != Delete)
	if err != nil {
		return f, err
	}
	if name == "." {
		return f, Bad.New("a change needs the path of a file")
	}
	if err := d.Rules.permit(name); err != nil {
		return f, err
	}
	now := d.Find(name)
	switch exists := now.Mode != 0; {
	case seen[name] || action != Delete && seen[folded(name)]:
		return f, Bad.New("%s is changed twice", name)
	case len(d.Under(name)) > 0:
		return f, Bad.New("%s is a folder", name)
	case exists && action == Create:
		return f, Bad.New("%s cannot be created, because it exists", name)
	case !exists && (action == Update || action == Delete):
		return f, Bad.New("there is no %s to %s", name, action).WithHint("Only committed files count.")
	case action == Delete || c.Content == nil && c.MovedFrom != "":
	case c.Content == nil:
		return f, Bad.New("the change to %s has no content", name)
	case len(*c.Content) > d.Rules.MaxFileKB<<10:
		return f, Refused.New("%s would be larger than %d kB (code.max_file_kb)", name, d.Rules.MaxFileKB).WithHint("Split the file.")
	case !IsText(*c.Content):
		return f, Bad.New("the content of %s is not text", name)
	}
	seen[name] = true
	if action != Delete { // a deletion makes room for the same name in another case
		seen[folded(name)] = true
	}
	was := d.Tree.Find(name)
	f = File{Edit: git.Edit{Path: name}, Existed: was.Mode != 0, WasMode: was.Mode}
	if f.Old, f.Opaque, err = textOf(ctx, d.Tree, was); err != nil || action == Delete {
		return f, err
	}
	if was.Mode == git.Link { // an earlier set deleted it; as one set, the change would go to the link's target
		return f, Bad.New("%s was a symbolic link, and cannot become a file in the same commit", name)
	}
	if c.MovedFrom = cmp.Or(c.MovedFrom, d.files[name].source); c.MovedFrom != "" {
		return d.moved(ctx, f, c)
	}
	if f.Opaque {
		return f, unsafeToRewrite(name)
	}
	if f.Mode, f.Content = git.Plain, inManner(f.Old, *c.Content); was.Mode == git.Executable {
		f.Mode = was.Mode
	}
	return f, nil
}

// folded stands for every spelling of a path, and is itself no path.
func folded(name string) string { return "/" + strings.ToLower(name) }

// moved completes the change to a file that takes another's place.
func (d *Draft) moved(ctx context.Context, f File, c Change) (File, error) {
	source := d.Tree.Find(c.MovedFrom)
	old, opaque, err := textOf(ctx, d.Tree, source)
	switch {
	case err != nil:
		return f, err
	case source.Mode != git.Plain && source.Mode != git.Executable:
		return f, Bad.New("%.100q cannot be moved: it is not a committed file, or it is a link", c.MovedFrom)
	case Secret(source.Path):
		return f, Refused.New("%s may hold secrets, and is not moved", source.Path).WithHint("A person moves that by hand.")
	case opaque && c.Content != nil:
		return f, unsafeToRewrite(f.Path)
	case f.Existed && source.Path != f.Path && (opaque || f.Opaque):
		return f, unsafeToRewrite(f.Path)
	}
	f.Mode, f.Content, f.source = source.Mode, old, source.Path
	if c.Content != nil {
		f.Content = inManner(old, *c.Content)
	}
	if opaque {
		f.Blob = source.Blob
	}
	if !f.Existed { // a file that takes the place of another is shown as a change to that
		f.From, f.Old, f.Opaque, f.WasMode = source.Path, old, opaque, source.Mode
	}
	return f, nil
}

func unsafeToRewrite(name string) error {
	return Refused.New("%s is huge, or is not UTF-8 text, so rewriting it could damage it", name).WithHint("Change it by hand.")
}

// IsText reports whether content is UTF-8 without a NUL.
func IsText(content string) bool {
	return utf8.ValidString(content) && !strings.Contains(content, "\x00")
}

func textOf(ctx context.Context, tree *git.Tree, e git.Entry) (text string, opaque bool, err error) {
	if e.Mode == 0 || e.Mode == git.Submodule || e.Size > largestShown {
		return "", e.Mode != 0, nil
	}
	if text, err = tree.Read(ctx, e); !IsText(text) {
		return "", true, err
	}
	return text, false, err
}

// Between returns the changes that turn one commit into another.
func Between(ctx context.Context, from, to *git.Tree) (files []File, err error) {
	var names []string
	for _, e := range slices.Concat(from.Entries, to.Entries) {
		if from.Find(e.Path) != to.Find(e.Path) {
			names = append(names, e.Path)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		was, now := from.Find(name), to.Find(name)
		old, oldOpaque, oldErr := textOf(ctx, from, was)
		content, opaque, err := textOf(ctx, to, now)
		if err = cmp.Or(oldErr, err); err != nil {
			return nil, err
		}
		edit := git.Edit{Path: name, Mode: now.Mode, Blob: now.Blob, Content: content}
		files = append(files, File{Edit: edit, Old: old, Existed: was.Mode != 0, WasMode: was.Mode, Opaque: oldOpaque || opaque})
	}
	findRenames(files, func(name string) string { return from.Find(name).Blob })
	return files, nil
}

// Edits is what git needs of some files.
func Edits(files []File) (edits []git.Edit) {
	for _, f := range files {
		edits = append(edits, f.Edit)
	}
	return edits
}

// Set returns the draft as one change set, which gives the same files again.
func (d *Draft) Set() Set {
	set, files := Set{Rationale: d.Rationale}, d.Files()
	slices.SortStableFunc(files, func(a, b File) int { return min(a.Mode, 1) - min(b.Mode, 1) }) // deletions make room first
	for _, f := range files {
		change := Change{Path: f.Path, Action: CreateOrUpdate, Content: &f.Content, MovedFrom: f.source}
		if f.Mode == 0 {
			change.Action, change.Content = Delete, nil
		} else if f.Opaque {
			change.Content = nil
		}
		set.Changes = append(set.Changes, change)
	}
	return set
}
